"""Tensors on a GPU, beside torchmetrics on the same card, with answers compared.

Run `python -m benchmarks.gpu [PATTERN]`. With `--device cpu` it is a small dry run.
"""

import argparse
import math
import re
import statistics
import time
import warnings
from dataclasses import dataclass
from functools import partial

import torch
from torchmetrics import MetricCollection
from torchmetrics import classification as tm

import streammetrics as sm
from streammetrics.engine import device as device_path

DEVICE, SCALE = "cuda", 1


@dataclass
class Case:
    """`theirs(**options)` makes the peer, and `to_peer` turns our arguments into its own."""

    title: str
    batches: object  # a function that gives a list of (truth, scores)
    ours: object
    answer: object
    theirs: object
    their_answer: object = float
    to_peer: object = lambda truth, scores: (scores, truth)


def synchronize():
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def timed(job):
    synchronize()
    start = time.perf_counter()
    answer = job()
    synchronize()
    return time.perf_counter() - start, answer


def feed(metric, batches):
    for batch in batches:
        metric.update(*batch)
    return metric


def waits_and_peak(make, batches, read):
    """How often an update waits for the device, and the peak MB beyond the input."""
    if DEVICE != "cuda":
        return 0, 0
    metric, before = make(), torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    with warnings.catch_warnings(record=True) as waits:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        feed(metric, batches)
        torch.cuda.set_sync_debug_mode("default")
    read(metric.compute())
    count = sum("synchronizing CUDA" in str(wait.message) for wait in waits)
    return count / len(batches), (torch.cuda.max_memory_allocated() - before) / 1e6


def compare(case, rounds):
    batches = case.batches()
    swapped = [case.to_peer(*batch) for batch in batches]
    sides = {
        "streammetrics": (case.ours, batches, case.answer),
        "torchmetrics": (lambda: case.theirs().to(DEVICE), swapped, case.their_answer),
        "checks off": (
            lambda: case.theirs(validate_args=False).to(DEVICE),
            swapped,
            case.their_answer,
        ),
    }
    times, answers = {name: [] for name in sides}, {}
    for _ in range(rounds + 1):
        for name, side in sides.items():
            seconds, answers[name] = timed(partial(whole_run, *side))
            times[name].append(seconds)
    ours = statistics.median(times["streammetrics"][1:])
    print(f"{case.title}, {len(batches):,} updates")
    for name, side in sides.items():
        seconds, (waits, peak) = statistics.median(times[name][1:]), waits_and_peak(*side)
        print(
            f"  {name:14}{seconds * 1e3:8.1f} ms{seconds / ours:6.2f}x"
            f"{waits:8.3f} waits{peak:7.0f} MB  {answers[name]:.6f}"
        )
    # The peer takes its softmax in the logits' own type, which may have three digits.
    agree = (math.isclose(x, answers["streammetrics"], rel_tol=5e-3) for x in answers.values())
    assert all(agree), f"{case.title}: the answers differ"


def whole_run(make, batches, read):
    return read(feed(make(), batches).compute())


def binary(shape, count, dtype=torch.float32):
    def one():
        truth = (torch.rand(shape, device=DEVICE) < 0.3).long()
        return truth, (torch.randn(shape, device=DEVICE) + 1.5 * truth - 1).sigmoid().to(dtype)

    return [one() for _ in range(max(count // SCALE, 2))]


def logits(shape, axis, count, dtype, lead=3, distinct=None):
    def one():
        scores = torch.randn(shape, device=DEVICE, dtype=dtype)
        truth = torch.randint(shape[axis], scores.select(axis, 0).shape, device=DEVICE)
        bonus = (torch.rand(truth.shape, device=DEVICE) * 2 * lead).to(dtype).unsqueeze(axis)
        return truth, scores.scatter_add_(axis, truth.unsqueeze(axis), bonus)

    count = max(count // SCALE, 2)
    pool = [one() for _ in range(distinct or count)]
    return [pool[index % len(pool)] for index in range(count)]


def binary_cases():
    roc = sm.ROCAccumulator, lambda result: result.auc, tm.BinaryAUROC
    for rows, count in ((256, 2000), (4096, 1000), (65_536, 300)):
        yield Case(f"AUC, batches of {rows:,}", partial(binary, (rows,), count), *roc)
    for dtype in (torch.float32, torch.bfloat16):
        pixels = partial(binary, (4, 1024 // SCALE, 2048), 16, dtype)
        yield Case(f"AUC of 8 million pixels, {str(dtype)[6:]}", pixels, *roc)
    yield Case(
        "mAP of 80 labels, batches of 256",
        partial(binary, (256, 80), 160),
        sm.MultilabelROCAccumulator,
        lambda result: result.macro.average_precision,
        partial(tm.MultilabelAveragePrecision, 80),
    )


def class_cases():
    # Even a dry run needs a row of every class, as the peer gives an absent one an AUC of 0.
    batches = partial(logits, (256, 1000), 1, max(200, 40 * SCALE), torch.bfloat16)
    members = {
        "matrix": (
            sm.ConfusionAccumulator,
            lambda result: result.matrix.trace(),
            partial(tm.MulticlassConfusionMatrix, 1000),
            lambda matrix: float(matrix.trace()),
        ),
        "top-5": (
            sm.TopKAccumulator,
            lambda result: result[5],
            partial(tm.MulticlassAccuracy, 1000, top_k=5, average="micro"),
        ),
        "AUC": (
            partial(sm.MulticlassROCAccumulator, scale="logit"),
            lambda result: result.macro.auc,
            partial(tm.MulticlassAUROC, 1000),
        ),
        "calibration": (
            partial(sm.CalibrationAccumulator, scale="logit"),
            lambda result: result.ece,
            partial(tm.MulticlassCalibrationError, 1000),
        ),
    }
    for name, member in members.items():
        yield Case(f"{name} of 1,000 bfloat16 logits, batches of 256", batches, *member)
    yield Case(
        "all four of 1,000 bfloat16 logits, batches of 256",
        batches,
        lambda: sm.Collection(**{name: member[0]() for name, member in members.items()}),
        lambda result: [member[1](result[name]) for name, member in members.items()][2],
        lambda **options: MetricCollection({k: v[2](**options) for k, v in members.items()}),
        lambda values: float(values["AUC"]),
    )


def large_cases():
    yield Case(
        "IoU of (4, 19, 1024, 2048) logits",
        partial(logits, (4, 19, 1024 // SCALE, 2048), 1, 24, torch.float32, distinct=4),
        partial(sm.ConfusionAccumulator, ignore=255, class_axis=1),
        lambda result: result.macro.jaccard,
        partial(tm.MulticlassJaccardIndex, 19, ignore_index=255),
    )
    words = 50_257
    tokens = partial(logits, (4, 1024 // SCALE, words), 2, 24, torch.bfloat16, 8, distinct=4)

    def flat(truth, scores):
        return scores.reshape(-1, words), truth.reshape(-1)

    yield Case(
        "accuracy of (4, 1024, 50257) bfloat16 logits",
        tokens,
        partial(sm.ConfusionAccumulator, ignore=-100),
        lambda result: result.accuracy,
        partial(tm.MulticlassAccuracy, words, average="micro", ignore_index=-100),
        to_peer=flat,
    )
    yield Case(
        "calibration of (4, 1024, 50257) bfloat16 logits",
        tokens,
        partial(sm.CalibrationAccumulator, scale="logit", ignore=-100),
        lambda result: result.ece,
        partial(tm.MulticlassCalibrationError, words, ignore_index=-100),
        to_peer=flat,
    )


def resnet():
    """ResNet-50 on batches of 128 images, with the matrix and top-5."""
    from transformers import ResNetConfig, ResNetForImageClassification

    layout, (count, side) = torch.channels_last, (128, 224) if SCALE == 1 else (8, 64)
    images = torch.randn(count, 3, side, side, device=DEVICE).to(memory_format=layout)
    model = ResNetForImageClassification(ResNetConfig(num_labels=1000))  # which has 50 layers
    model.to(DEVICE, memory_format=layout).register_forward_hook(lambda *call: call[-1].logits)
    truth = torch.randint(1000, (len(images),), device=DEVICE)

    def ours():
        return sm.Collection(matrix=sm.ConfusionAccumulator(), top=sm.TopKAccumulator())

    def theirs(**options):
        top = tm.MulticlassAccuracy(1000, top_k=5, average="micro", **options)
        return MetricCollection([tm.MulticlassConfusionMatrix(1000, **options), top])

    step = training_step(model, images, truth, torch.nn.functional.cross_entropy, lambda x: x)
    return step, max(30 // SCALE, 2), ours, theirs


def click_model():
    """26 embedded features and three layers, on batches of 4,096, with the AUC."""
    nn = torch.nn
    layers = nn.Linear(26 * 16, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 1)
    model = nn.Sequential(nn.Embedding(100_000, 16), nn.Flatten(), *layers, nn.Flatten(0))
    features = torch.randint(100_000, (4096, 26), device=DEVICE)
    truth = (torch.rand(4096, device=DEVICE) < 0.2).long()

    def loss(outputs, truth):
        return nn.functional.binary_cross_entropy_with_logits(outputs, truth.float())

    step = training_step(model.to(DEVICE), features, truth, loss, lambda x: x.float().sigmoid())
    return step, 300 // SCALE, sm.ROCAccumulator, tm.BinaryAUROC


def training_step(model, inputs, truth, loss, scores):
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)

    def step():
        with torch.autocast(DEVICE, torch.bfloat16):
            outputs = model(inputs)
            value = loss(outputs, truth)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        return truth, scores(outputs.detach())

    return step


def added_time(setup, rounds):
    """An epoch of training with one read at its end, against the same with no metric."""
    step, steps, ours, theirs = setup()

    def epoch(make, order):
        metric = make()
        for _ in range(steps):
            batch = step()[::order]
            if metric is not None:
                metric.update(*batch)
        return metric is not None and metric.compute()

    jobs = {
        "no metric": partial(epoch, lambda: None, 1),
        "streammetrics": partial(epoch, ours, 1),
        "torchmetrics": partial(epoch, lambda: theirs().to(DEVICE), -1),
        "checks off": partial(epoch, lambda: theirs(validate_args=False).to(DEVICE), -1),
    }
    times = {name: [] for name in jobs}
    for turn in range(rounds * 2 + 1):
        for name in list(jobs)[:: 1 if turn % 2 else -1]:
            times[name].append(timed(jobs[name])[0] / steps)
    print(f"{setup.__doc__} {steps:,} steps")
    for name, own in times.items():
        added = statistics.median(
            a / b - 1 for a, b in zip(own[1:], times["no metric"][1:], strict=True)
        )
        print(f"  {name:14}{statistics.median(own[1:]) * 1e3:8.3f} ms a step{added:+8.1%}")


def main():
    global DEVICE, SCALE
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="that titles must match")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.device == "cpu":
        DEVICE, SCALE, device_path.is_on_device = "cpu", 64, lambda tensor: True
    else:
        print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    for case in (*binary_cases(), *class_cases(), *large_cases()):
        if re.search(arguments.pattern, case.title):
            compare(case, arguments.rounds)
    for setup in (resnet, click_model):
        if re.search(arguments.pattern, setup.__doc__):
            added_time(setup, arguments.rounds)


if __name__ == "__main__":
    main()
