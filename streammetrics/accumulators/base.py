"""The contract: what a kind of accumulator says, so that the engine can do the rest."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from streammetrics.engine.operations import Operations
from streammetrics.engine.screen import Screen
from streammetrics.inputs.arguments import TRUTH_AND_PREDICTIONS
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Part, State
from streammetrics.results.base import Result

R_co = TypeVar("R_co", bound=Result, covariant=True)


class Accumulator(Operations[R_co]):
    """Metrics that build up over batches and shards, to a state that depends on the rows alone.

    A new kind sets `kind`, passes its constructor's arguments to `super().__init__` by name, and
    writes `start`, `check`, `count` and `result`. None of those may change the accumulator. The
    engine adds `update`, `merge`, `compute` and saving, and makes it work in every container.

    Attributes:
        kind: Its name in saved state, which no other class may have.
        positional: The columns that `update` takes by position, before `sample_weight`.
        columns_needed: The other columns that it reads from a batch, by name.
        keys_needed: Which of the `update` arguments "by", "step" and "unit" it reads.
        works_on_device: Whether `check` and `count` take tensors. If not, they get NumPy arrays.
    """

    positional: tuple[str, ...] = TRUTH_AND_PREDICTIONS
    columns_needed: Collection[str] = frozenset()
    keys_needed: frozenset[str] = frozenset()
    works_on_device = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "check" in vars(cls) or "count" in vars(cls):  # what held for a parent's may not now
            for name in {"screen", "works_on_device"} - vars(cls).keys():
                setattr(cls, name, vars(Accumulator)[name])

    @abstractmethod
    def start(self) -> Mapping[str, Part]:
        """The empty parts of the state, by name. Each part knows how to merge and save itself."""

    @abstractmethod
    def check(self, batch: Batch) -> Rows | Sequence[Rows] | None:
        """The rows of a batch that count, or a ValueError. This is the only step that may refuse.

        It must treat each row on its own, as it may see several batches at once, or one twice.
        """

    @abstractmethod
    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        """Add checked rows to the drafts of the parts, as in `state["name"].add(rows, ...)`.

        The rows may come from many batches and many groups. The parts keep the groups apart.
        """

    @abstractmethod
    def result(self, state: State, zero_division: float) -> R_co:
        """The metrics of a state with one slot, which may have no rows."""

    # The rest is optional.

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        """A metric for all the slots of a state at once; or None, to read them one by one."""
        return None

    def memory(self) -> Any:
        """A new object in which `check` can note earlier rows, as `batch.memory`.

        It is only a cache: the engine may drop it at any time and `admit` the state to a new one.
        """
        return None

    def admit(self, state: State, memory: Any) -> None:
        """Note a state's rows as `check` would, or raise ValueError if they clash with others."""

    def screen(self, memory: Any) -> Screen | None:
        """Which pairs of flat arrays `check` is now sure to take. Small ones are checked later."""
        return None
