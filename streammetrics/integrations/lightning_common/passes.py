"""One rank's rows from one pass over a Lightning loader, and how the ranks fail together."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from streammetrics.accumulators.base import Accumulator
from streammetrics.integrations import templates
from streammetrics.integrations.lightning_common import repeats
from streammetrics.integrations.lightning_common.coverage import StandInLoader
from streammetrics.integrations.lightning_common.reordering import (
    StepOrder,
    require_ordered_collate,
)
from streammetrics.integrations.lightning_common.tasks import LoaderTask
from streammetrics.integrations.torch import all_merge, from_each_rank
from streammetrics.results.base import Result

R = TypeVar("R", bound=Result)


class Ranks:
    """The ranks of one Trainer. Each must make the same calls, in the same order."""

    def __init__(self, rank: int, size: int) -> None:
        self.rank = rank
        self.size = size

    def gather(self, value: Any) -> list[Any]:
        return from_each_rank(value) if self.size > 1 else [value]

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """An error on one rank is raised on all, or the others would wait for it."""
        try:
            yield
        except Exception as error:
            self.gather(f"{error} (on rank {self.rank})")
            raise
        for failure in filter(None, self.gather(None)):
            raise ValueError(failure)


class LoaderPass(Generic[R]):
    """One rank's rows of one loader. `place` is the stage, and its name if there are several."""

    def __init__(self, task: LoaderTask[R], place: tuple[str, ...], loader: Any = None) -> None:
        self.task = task
        self.accumulator = task.template.empty()
        self.place = place
        self.loader = loader
        self.has_outputs = False
        self.has_skipped = False
        self.failure: ValueError | None = None
        self._is_split = False
        self._padding: repeats.Padding | None = None
        self._step_order: StepOrder | None = None

    def find_repeats(self, ranks: Ranks) -> None:
        """From now on, drop what the loader repeats. Raises if that cannot be told."""
        if isinstance(self.loader, StandInLoader):
            return
        padding = self._padding = repeats.find_padding(self.loader, ranks.rank, ranks.size)
        self._is_split = True
        if padding is not None and padding.shares_a_batch:
            require_ordered_collate(self.loader)
            self._step_order = StepOrder()

    def add(self, outputs: Any, batch: Any, index: int, step: int) -> None:
        columns = self.task.columns(outputs, batch, self.place[0])
        self.has_outputs = True
        if isinstance(self.loader, StandInLoader):
            return
        kept = columns if self._padding is None else self._padding.without_repeat(columns, index)
        if self._step_order is not None:
            self._step_order.watch(columns.get("y_true"), batch)
        if kept is not None:
            templates.add_batch(self.accumulator, kept, step)

    def is_all_skipped(self, ranks: Ranks) -> bool:
        outputs, skipped = zip(*ranks.gather((self.has_outputs, self.has_skipped)), strict=True)
        return any(skipped) and not any(outputs)

    def require_one_order(self, ranks: Ranks) -> None:
        order = repeats.describe_order(self.loader) if self._is_split else None
        repeats.require_one_order(list(filter(None, ranks.gather(order))))

    def merged(self, ranks: Ranks) -> Accumulator[R]:
        """Every rank's rows. Reading them also raises for a bad value that a device still held."""
        return all_merge(self.accumulator) if ranks.size > 1 else self.accumulator.copy()

    def require_no_failure(self, ranks: Ranks) -> None:
        with ranks.failing_together():
            if self.failure is not None:
                raise self.failure
            if self._step_order is not None:
                self._step_order.confirm()


class TrainingPass(LoaderPass[R]):
    """`earlier` has all ranks' rows from before a resume, or is None if they are lost."""

    def __init__(
        self, task: LoaderTask[R], earlier: Accumulator[R] | None, next_batch: int
    ) -> None:
        super().__init__(task, ("train",))
        self.earlier = earlier
        self.next_batch = next_batch
        self.has_outputs = next_batch > 0
        self.started = False
        self.first_batch = 0  # the number that Lightning gives to the loader's first batch
        self.step = 0

    def total(self, ranks: Ranks) -> Accumulator[R] | None:
        """The epoch so far on all ranks, if it is known."""
        return None if self.earlier is None else self.earlier.copy().merge(self.merged(ranks))
