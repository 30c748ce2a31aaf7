"""Which sample of a rank's DataLoader is only there to make the ranks equally long."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from lightning.fabric.utilities.distributed import DistributedSamplerWrapper
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset

from streammetrics.integrations.torch import UnpaddedSampler

_COLUMNS = ("y_true", "y_pred", "y_score", "sample_weight", "by", "step")


def cannot_tell(cause: str) -> ValueError:
    return ValueError(
        f"cannot tell which samples the ranks repeat: {cause}. Give the DataLoader "
        "sampler=streammetrics.integrations.torch.UnpaddedSampler(dataset) for evaluation, or, if "
        "no sample reaches two ranks, pass MetricsCallback(..., drop_repeats=False)"
    )


@dataclass(frozen=True)
class Padding:
    """A padded sampler. It adds fewer samples than there are ranks, so a rank's last at most."""

    batch_size: int
    length: int  # of this rank's share
    own: int  # how much of that is no repeat

    def without_repeat(self, columns: Mapping[str, Any], index: int) -> Mapping[str, Any] | None:
        """The columns of batch number `index` less the repeat, or None if it was all there was."""
        start = index * self.batch_size
        size = min(self.batch_size, self.length - start)
        # A repeat that is a batch by itself goes whole, whatever shape the step gives it. Any
        # other is cut off the first axis, so check that axis in every batch and on every rank.
        if (self.length - 1) % self.batch_size:
            shape = tuple(np.shape(columns["y_true"]))
            if shape[:1] != (size,) and not (size == 1 and not shape):
                raise cannot_tell(
                    f"a batch of {size} samples gave y_true of shape {shape}; keep the samples on "
                    "the first axis, and drop tokens with ignore= rather than by flattening"
                )
        if start + size <= self.own:
            return columns
        if size == 1:
            return None
        return {name: _all_but_last(columns[name]) for name in _COLUMNS if name in columns}


def _all_but_last(column: Any) -> Any:
    if isinstance(column, Mapping):
        return {name: _all_but_last(part) for name, part in column.items()}
    return column[:-1] if np.ndim(column) else column  # a lone key stands for the whole batch


def find_padding(loader: Any, rank: int, world_size: int) -> Padding | None:
    """How a loader is padded, or None if no rank repeats a sample. Raises if that is unknown."""
    if not isinstance(loader, DataLoader):
        raise cannot_tell(f"the batches come from a {type(loader).__name__}, not a DataLoader")
    if isinstance(loader.dataset, IterableDataset):
        raise cannot_tell("the data set is iterable, so every rank may read all of it")
    batches: Any = loader.batch_sampler
    if batches is not None and type(batches).__iter__ is not BatchSampler.__iter__:
        raise cannot_tell(f"the loader has its own batch sampler, {type(batches).__name__}")
    sampler: Any = loader.sampler if batches is None else batches.sampler
    _require_known_split(sampler, rank, world_size)
    total = len(sampler.dataset)
    if isinstance(sampler, UnpaddedSampler) or len(sampler) * world_size <= total:
        return None
    if loader.num_workers and not getattr(loader, "in_order", True):
        raise cannot_tell("the loader has in_order=False")
    own = len(range(rank, total, world_size))
    return Padding(1 if batches is None else batches.batch_size, len(sampler), own)


def _require_known_split(sampler: Any, rank: int, world_size: int) -> None:
    known = DistributedSampler, DistributedSamplerWrapper, UnpaddedSampler
    if not any(type(sampler).__iter__ is kind.__iter__ for kind in known):
        raise cannot_tell(f"the loader's sampler is a {type(sampler).__name__}")
    if (sampler.rank, sampler.num_replicas) != (rank, world_size):
        raise cannot_tell(
            f"on rank {rank} of {world_size}, the sampler is set to "
            f"rank {sampler.rank} of {sampler.num_replicas}"
        )
    if isinstance(sampler, DistributedSamplerWrapper):
        wrapped = sampler.dataset._sampler  # type: ignore[attr-defined]
        if hasattr(wrapped, "num_replicas"):
            raise cannot_tell(
                f"Lightning split a {type(wrapped).__name__} among the ranks a second time, "
                "which Trainer(use_distributed_sampler=False) prevents"
            )
