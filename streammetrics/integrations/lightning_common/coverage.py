"""Whether Lightning's evaluation loaders give every sample, and every rank a batch."""

from collections.abc import Callable, Sized
from typing import TYPE_CHECKING, Any

from torch.utils.data import DataLoader, DistributedSampler, IterableDataset

from streammetrics.integrations.lightning_common.packages import sized_len
from streammetrics.integrations.lightning_common.repeats import own_sampler, sampler_of
from streammetrics.integrations.torch import from_each_rank

if TYPE_CHECKING:
    from lightning.pytorch import Trainer


def require_whole_set(loader: Any, batches_run: float) -> None:
    """Refuse a loader that drops or repeats samples, unless the user limits its batches anyway."""
    if not isinstance(loader, DataLoader) or batches_run < (sized_len(loader) or 0):
        return
    sampler = sampler_of(loader)
    if getattr(own_sampler(loader), "replacement", False):
        raise _not_whole("its sampler draws with replacement", "Remove the sampler")
    if _batches_drop_samples(loader):
        raise _not_whole("the loader has drop_last=True", "Set it to False")
    drops = isinstance(sampler, DistributedSampler) and sampler.drop_last
    if drops and len(sampler.dataset) % sampler.num_replicas:
        raise _not_whole("its DistributedSampler has drop_last=True", "Set it to False")


def _batches_drop_samples(loader: DataLoader[Any]) -> bool:
    size = getattr(loader.batch_sampler, "batch_size", None)
    if not (size and getattr(loader.batch_sampler, "drop_last", False)):
        return False
    samples = loader.dataset if isinstance(loader.dataset, IterableDataset) else sampler_of(loader)
    return not isinstance(samples, Sized) or len(samples) % size > 0


def require_equal_lengths(loaders: list[Any], mode: str) -> None:
    """Of loaders that are read side by side, Lightning repeats the shorter or cuts the longer."""
    if mode != "max_size" and len(set(map(sized_len, loaders))) > 1:
        cause = f"a CombinedLoader in mode {mode!r} has loaders of different lengths"
        raise _not_whole(cause, 'Use the mode "sequential" or "max_size"')


def _not_whole(cause: str, remedy: str) -> ValueError:
    return ValueError(
        f"evaluation would not see each sample once: {cause}. {remedy}, "
        "or pass MetricsCallback(..., drop_repeats=False) to count the rows as they come"
    )


class StandInLoader(DataLoader[Any]):
    """One sample that does not count, for a rank that has none of its own."""


def give_each_rank_a_batch(trainer: "Trainer") -> None:
    """A rank with no batches would skip evaluation, hooks and all, and leave the others waiting.

    No callback hook runs between making the loaders and that choice, but this method does.
    """
    strategy = trainer.strategy
    process: Callable[[object], object] = type(strategy).process_dataloader.__get__(strategy)

    def process_dataloader(dataloader: object) -> object:
        evaluating = trainer.evaluating or trainer.sanity_checking
        return process(_with_a_batch(dataloader) if evaluating else dataloader)

    vars(strategy)["process_dataloader"] = process_dataloader


def restore_strategy(trainer: "Trainer") -> None:
    vars(trainer.strategy).pop("process_dataloader", None)


def _with_a_batch(loader: Any) -> Any:
    is_empty = sized_len(loader) == 0
    indexed = isinstance(loader, DataLoader) and not isinstance(loader.dataset, IterableDataset)
    is_stuck = is_empty and not (indexed and sized_len(loader.dataset))
    empty, stuck = zip(*from_each_rank((is_empty, is_stuck)), strict=True)
    if all(empty):
        return loader
    if any(stuck):
        raise ValueError(
            f"rank {stuck.index(True)} has no data to evaluate, so the others would wait for it; "
            "give every rank the whole data set, with sampler=UnpaddedSampler(dataset)"
        )
    if not is_empty:
        return loader
    size = None if loader.batch_sampler is None else 1
    return StandInLoader(loader.dataset, size, sampler=[0], collate_fn=loader.collate_fn)
