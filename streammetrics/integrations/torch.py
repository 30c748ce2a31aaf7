"""torch.distributed: merge the ranks' accumulators, and give each sample to exactly one rank."""

from collections.abc import Iterator, Sized
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch.utils.data import DistributedSampler

from streammetrics.accumulators.base import Accumulator
from streammetrics.storage import from_bytes

__all__ = ["UnpaddedSampler", "all_merge"]

A = TypeVar("A", bound=Accumulator[Any])

# What ranks send each other: a state, or the reason why there is none. A rank that raised at once
# would leave the others waiting, so a failure travels with the states until every rank has it.
_Message = bytes | str


def all_merge(accumulator: A, group: "dist.ProcessGroup | None" = None) -> A:
    """Merge the accumulators of all ranks. Every rank must call it, with or without rows.

    Args:
        accumulator: This rank's accumulator, which does not change.
        group: The process group. By default it is all the ranks.

    Returns:
        A new accumulator with the rows of every rank, which is the same on each of them. Without a
        process group, it is a copy.

    Raises:
        ValueError: The accumulators cannot be merged, as when their settings differ. Every rank
            raises it.

    Examples:
        >>> import streammetrics as sm
        >>> from streammetrics.integrations.torch import all_merge
        >>> all_merge(sm.ROCAccumulator().update([0, 1], [0.2, 0.7])).compute().auc
        1.0
    """
    if not _is_distributed():
        return _checked(accumulator).copy()
    rank, size = _rank_and_size(group)
    group = group or dist.group.WORLD
    assert group is not None
    ranks = dist.get_process_group_ranks(group)
    # Gloo's threads may not write to tensors that were made in inference mode.
    with torch.inference_mode(False):
        children = [_receive(ranks[child], group) for child in _children(rank, size)]
        messages: list[Any] = [_combine(accumulator, children, ranks[rank])]
        if rank:
            dist.send_object_list(messages, ranks[_parent(rank)], group)
        dist.broadcast_object_list(messages, ranks[0], group)
    if isinstance(messages[0], str):
        raise ValueError(messages[0])
    return accumulator.empty().merge(from_bytes(messages[0]))  # type: ignore[arg-type]


def _parent(rank: int) -> int:
    """States flow to rank 0 up a binomial tree, so no rank holds more than log2(size) of them."""
    return rank & (rank - 1)


def _children(rank: int, size: int) -> list[int]:
    candidates = (rank + (1 << bit) for bit in range(size.bit_length()))
    return [child for child in candidates if child < size and _parent(child) == rank]


def _receive(sender: int, group: "dist.ProcessGroup") -> tuple[int, _Message]:
    messages: list[Any] = [None]
    dist.recv_object_list(messages, sender, group)
    return sender, messages[0]


def _combine(accumulator: Any, children: list[tuple[int, _Message]], rank: int) -> _Message:
    where = f"rank {rank}"
    try:
        total: Accumulator[Any] = _checked(accumulator).copy()
        for sender, message in children:
            if isinstance(message, str):
                return message
            where = f"ranks {rank} and {sender}"
            total.merge(from_bytes(message))
        return total.to_bytes()
    except Exception as error:
        return f"all_merge failed at {where}: {error}"


def _checked(accumulator: A) -> A:
    if not isinstance(accumulator, Accumulator):
        raise ValueError(f"expected an accumulator, got a {type(accumulator).__name__}")
    return accumulator


def world_size() -> int:
    return _rank_and_size(None)[1]


def from_each_rank(value: Any) -> list[Any]:
    """Every rank's `value`, which should be small. Every rank must call it."""
    values = [None] * dist.get_world_size()
    with torch.inference_mode(False):
        dist.all_gather_object(values, value)
    return values


def _is_distributed() -> bool:
    return dist.is_available() and dist.is_initialized()


def _rank_and_size(group: "dist.ProcessGroup | None") -> tuple[int, int]:
    if not _is_distributed():
        return 0, 1
    rank = dist.get_rank(group)
    if rank < 0:
        raise ValueError(f"rank {dist.get_rank()} is not a member of the group")
    return rank, dist.get_world_size(group)


# It extends DistributedSampler because Lightning would split any other sampler a second time.
class UnpaddedSampler(DistributedSampler[int]):
    """Gives rank r of W the samples r, r + W, r + 2W, ..., and repeats none to even them out.

    Ranks may get different numbers of batches, so the loop over them must not communicate: call
    the model itself, not its DistributedDataParallel wrapper. The rank is looked up at each use,
    so the sampler may be made before the process group. Without one it gives every sample.

    Args:
        dataset: A data set with a length.
        group: The process group. By default it is all the ranks.

    Raises:
        ValueError: The data set has no length.

    Examples:
        >>> from torch.utils.data import DataLoader
        >>> from streammetrics.integrations.torch import UnpaddedSampler
        >>> samples = [10, 20, 30]
        >>> list(DataLoader(samples, batch_size=2, sampler=UnpaddedSampler(samples)))
        [tensor([10, 20]), tensor([30])]
    """

    def __init__(self, dataset: Sized, group: "dist.ProcessGroup | None" = None) -> None:
        if not isinstance(dataset, Sized):
            raise ValueError(
                f"UnpaddedSampler needs a data set with a length, got a {type(dataset).__name__}; "
                "an iterable data set must split its own rows among the ranks"
            )
        self.dataset: Any = dataset
        self.group = group
        self.shuffle = self.drop_last = False
        self.epoch = self.seed = 0

    @property
    def rank(self) -> int:  # type: ignore[override]
        """This process's rank in the group, or 0 without one."""
        return _rank_and_size(self.group)[0]

    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        """The number of ranks in the group, or 1 without one."""
        return _rank_and_size(self.group)[1]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices())

    def __len__(self) -> int:
        return len(self._indices())

    def _indices(self) -> range:
        return range(self.rank, len(self.dataset), self.num_replicas)
