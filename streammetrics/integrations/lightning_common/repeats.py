"""Which sample of a rank's DataLoader is only there to make the ranks equally long."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset, Subset

from streammetrics.integrations.lightning_common.packages import sampler_wrappers
from streammetrics.integrations.torch import UnpaddedSampler


def cannot_tell(cause: str) -> ValueError:
    return ValueError(
        f"cannot tell which samples the ranks repeat: {cause}. Give the DataLoader "
        "sampler=streammetrics.integrations.torch.UnpaddedSampler(dataset) for evaluation, or, if "
        "no sample reaches two ranks, pass MetricsCallback(..., drop_repeats=False)"
    )


@dataclass(frozen=True)
class Padding:
    """A padded sampler. It adds under one sample a rank, so only a rank's last may repeat."""

    batch_size: int
    length: int  # of this rank's share
    own: int  # how much of that is no repeat

    @property
    def shares_a_batch(self) -> bool:
        """Whether a repeat must be cut off its batch. One that is a batch by itself goes whole."""
        return (self.length - 1) % self.batch_size > 0

    def without_repeat(self, columns: Mapping[str, Any], index: int) -> Mapping[str, Any] | None:
        """The columns of batch number `index` less the repeat, or None if it was all there was."""
        start = index * self.batch_size
        size = min(self.batch_size, self.length - start)
        if self.shares_a_batch:  # checked in every batch and on every rank, to fail early
            _require_samples_first(columns, size)
        if start + size <= self.own:
            return columns
        return None if size == 1 else _all_but_last(columns, size)


def _require_samples_first(columns: Mapping[str, Any], size: int) -> None:
    if "y_true" not in columns:
        if size not in map(_length, columns.values()):
            raise cannot_tell(f"a batch of {size} samples gave no column of that length")
    elif _length(truth := columns["y_true"]) != size:
        shape = tuple(getattr(truth, "shape", [_length(truth)]))
        raise cannot_tell(
            f"a batch of {size} samples gave y_true of shape {shape}; keep the samples on "
            "the first axis, and drop tokens with ignore= rather than by flattening"
        )


def _all_but_last(column: Any, size: int) -> Any:
    """Anything without an entry for each sample, such as a lone key, stands for the whole batch."""
    if isinstance(column, Mapping):
        return {name: _all_but_last(part, size) for name, part in column.items()}
    return column[:-1] if _length(column) == size else column


def _length(column: Any) -> int | None:
    if isinstance(column, list | tuple):
        return len(column)
    return next(iter(getattr(column, "shape", ())), None)


def sampler_of(loader: DataLoader[Any]) -> Any:
    return getattr(loader.batch_sampler, "sampler", loader.sampler)


def own_sampler(loader: DataLoader[Any]) -> Any:
    """The user's sampler, which Lightning may have wrapped to split it among the ranks."""
    sampler = sampler_of(loader)
    if isinstance(sampler, sampler_wrappers()):
        return sampler.dataset._sampler  # nothing public leads to it
    return sampler


def find_padding(loader: Any, rank: int, world_size: int) -> Padding | None:
    """How a loader is padded, or None if no rank repeats a sample. Raises if that is unknown."""
    if not isinstance(loader, DataLoader):
        raise cannot_tell(f"the batches come from a {type(loader).__name__}, not a DataLoader")
    if isinstance(loader.dataset, IterableDataset):
        raise cannot_tell("the data set is iterable, so every rank may read all of it")
    batches: Any = loader.batch_sampler
    if batches is not None and type(batches).__iter__ is not BatchSampler.__iter__:
        raise cannot_tell(f"the loader has its own batch sampler, {type(batches).__name__}")
    sampler = sampler_of(loader)
    _require_known_split(loader, rank, world_size)
    total = len(sampler.dataset)
    if isinstance(sampler, UnpaddedSampler) or len(sampler) * world_size <= total:
        return None
    if loader.num_workers and not getattr(loader, "in_order", True):
        raise cannot_tell("the loader has in_order=False")
    own = len(range(rank, total, world_size))
    return Padding(1 if batches is None else batches.batch_size, len(sampler), own)


def _require_known_split(loader: DataLoader[Any], rank: int, world_size: int) -> None:
    sampler = sampler_of(loader)
    known: Any = DistributedSampler, UnpaddedSampler, *sampler_wrappers()
    if not any(type(sampler).__iter__ is kind.__iter__ for kind in known):
        raise cannot_tell(f"the loader's sampler is a {type(sampler).__name__}")
    if (sampler.rank, sampler.num_replicas) != (rank, world_size):
        raise cannot_tell(
            f"on rank {rank} of {world_size}, the sampler is set to "
            f"rank {sampler.rank} of {sampler.num_replicas}"
        )
    wrapped = own_sampler(loader)
    if wrapped is not sampler and hasattr(wrapped, "num_replicas"):
        raise cannot_tell(
            f"Lightning split a {type(wrapped).__name__} among the ranks a second time, "
            "which Trainer(use_distributed_sampler=False) prevents"
        )


def describe_order(loader: DataLoader[Any]) -> dict[str, Any]:
    """What decides the list of samples that a loader splits. Its pass must have begun."""
    sampler, wrapped = sampler_of(loader), own_sampler(loader)
    total = len(sampler.dataset)
    order: dict[str, Any] = {"the number of samples": total}
    dataset, subsets = loader.dataset, []
    while isinstance(dataset, Subset):
        subsets.append(_checksum(dataset.indices))
        dataset = dataset.dataset
    order["the Subset's indices, as random_split draws them"] = subsets
    # Draws with replacement are as good from one stream of random numbers as from several.
    if not getattr(wrapped, "replacement", False):
        order["the seed of the shuffle"] = sampler.seed + sampler.epoch if sampler.shuffle else None
        if wrapped is not sampler:
            drawn = [sampler.dataset[place] for place in range(total)]
            order[f"the order that the {type(wrapped).__name__} gives"] = _checksum(drawn)
    return order


def require_one_order(orders: list[dict[str, Any]]) -> None:
    """Ranks take turns through one list of samples, so they must all hold the same list."""
    for aspect, value in orders[0].items() if orders else ():
        if any(order.get(aspect) != value for order in orders):
            raise ValueError(
                f"the ranks repeat some samples and miss others, because they differ in {aspect}. "
                "Give every rank the same data and call lightning.seed_everything with one seed, "
                "or pass MetricsCallback(..., drop_repeats=False) to count the rows as they come"
            )


def _checksum(indices: Any) -> int:
    plain = [index.tolist() if hasattr(index, "tolist") else index for index in indices]
    return zlib.crc32(repr(plain).encode())
