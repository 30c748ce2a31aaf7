"""Evaluate a model on several ranks, counting each sample once.

    torchrun --nproc-per-node 3 --master-addr 127.0.0.1 examples/torchrun_evaluation.py

Under plain `python` it runs as one process and prints the same report.
"""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, TensorDataset

from streammetrics import ConfusionAccumulator
from streammetrics.integrations.torch import UnpaddedSampler, all_merge


def evaluate(model, dataset):
    # Ranks may have different numbers of batches, so nothing in the loop may communicate.
    # The wrapper does, to share buffers; the module inside it does not.
    module = model.module if isinstance(model, DistributedDataParallel) else model
    module.eval()
    accumulator = ConfusionAccumulator()
    with torch.inference_mode():
        for inputs, truth in DataLoader(dataset, batch_size=50, sampler=UnpaddedSampler(dataset)):
            accumulator.update(truth, module(inputs))
    return all_merge(accumulator).compute()


def main():
    torch.manual_seed(0)
    model = torch.nn.Linear(8, 3)
    inputs = torch.randn(1051, 8)  # on three ranks, the first has one more batch
    truth = (model(inputs) + 0.3 * torch.randn(len(inputs), 3)).argmax(1)
    launched = dist.is_torchelastic_launched()
    if launched:
        dist.init_process_group("gloo")
        model = DistributedDataParallel(model)
    result = evaluate(model, TensorDataset(inputs, truth))
    assert result.n == len(inputs)
    if not launched or dist.get_rank() == 0:
        print(result.report())
    if launched:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
