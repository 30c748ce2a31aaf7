"""A plain PyTorch loop: a running training accuracy that survives a checkpoint, and epoch AUC."""

import tempfile
from pathlib import Path

import torch

from streammetrics import ConfusionAccumulator, MulticlassROCAccumulator, Window

STEPS_PER_EPOCH = 30


def batches(count, seed):
    generator = torch.Generator().manual_seed(seed)
    for _ in range(count):
        features = torch.randn(64, 8, generator=generator)
        yield features, (features[:, :3] + torch.randn(64, 3, generator=generator) / 2).argmax(1)


def start():
    """An accumulator is saved and loaded as a model or an optimizer is."""
    torch.manual_seed(0)
    model = torch.nn.Linear(8, 3)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    return {"model": model, "optimizer": optimizer, "recent": Window(ConfusionAccumulator(), 50)}


def run_epoch(epoch, model, optimizer, recent):
    steps = enumerate(batches(STEPS_PER_EPOCH, seed=epoch), start=epoch * STEPS_PER_EPOCH)
    for step, (features, truth) in steps:
        logits = model(features)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, truth).backward()
        optimizer.step()
        recent.update(truth, logits, step=step)  # no detach() or cpu() is needed

    validation = MulticlassROCAccumulator(scale="logit")
    with torch.no_grad():
        for features, truth in batches(10, seed=1000):
            validation.update(truth, model(features))
    running = recent.compute()
    print(
        f"epoch {epoch}: accuracy {running.accuracy:.3f} on the last {running.n:,} training rows, "
        f"validation AUC {validation.compute().macro.auc:.3f}"
    )


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "checkpoint.pt"
    parts = start()
    for epoch in (0, 1):
        run_epoch(epoch, **parts)
    torch.save({name: part.state_dict() for name, part in parts.items()}, path)

    print("resuming from the checkpoint")
    parts = start()
    for name, state in torch.load(path, weights_only=True).items():
        parts[name].load_state_dict(state)
    for epoch in (2, 3):
        run_epoch(epoch, **parts)
