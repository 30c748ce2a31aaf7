"""The contract: what a kind of accumulator says, so that the engine can do the rest."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from streammetrics.engine.operations import Operations
from streammetrics.engine.running import Running
from streammetrics.engine.screen import Screen
from streammetrics.inputs.arguments import TRUTH_AND_PREDICTIONS
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Part, State
from streammetrics.results.base import Result

R_co = TypeVar("R_co", bound=Result, covariant=True)

_SHORTCUTS = {
    "screen": ("check", "count"),
    "works_on_device": ("check", "count"),
    "running": ("check", "count", "result"),
}


class Accumulator(Operations[R_co]):
    """The base of all accumulators, whose state depends only on which rows they have seen.

    To use one, call `update`, `merge` and `compute`. To write a new kind, set `kind`, pass the
    constructor's arguments to `super().__init__` by name, and write `start`, `check`, `count` and
    `result`. None of those may change the accumulator. It then merges, saves, and works in every
    container.

    Args:
        **settings: The subclass's arguments: numbers, strings, None, and lists of those.

    Attributes:
        kind: Its name in saved state, which no other class may have.
        positional: The columns that `update` takes by position, before `sample_weight`.
        columns_needed: The other columns that it reads from a batch, by name.
        keys_needed: Which of the `update` arguments "by", "step" and "unit" it reads.
        works_on_device: Whether `check` and `count` take tensors. If not, they get NumPy arrays.

    Raises:
        TypeError: `kind` is missing or taken, or a setting cannot be saved.

    Examples:
        >>> import streammetrics as sm
        >>> from streammetrics.parts import Totals
        >>> class Overshoots(sm.Accumulator):
        ...     kind = "overshoots"
        ...
        ...     def start(self):
        ...         return {"over": Totals()}
        ...
        ...     def check(self, batch):
        ...         selection = batch.select("y_true")
        ...         over = selection.numbers("y_pred") > selection.numbers("y_true")
        ...         return selection.keep(over=over)
        ...
        ...     def count(self, rows, state):
        ...         state["over"].add(rows, rows["over"])
        ...
        ...     def result(self, state, zero_division):
        ...         return sm.Metrics(state.n, overshoots=float(state["over"]))
        >>> Overshoots().update([1, 2, 3], [2, 2, 5]).compute().overshoots
        2.0
    """

    positional: tuple[str, ...] = TRUTH_AND_PREDICTIONS
    columns_needed: Collection[str] = frozenset()
    keys_needed: frozenset[str] = frozenset()
    works_on_device = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A parent's shortcuts may not hold for methods that are written anew, here or in a mixin.
        for name, methods in _SHORTCUTS.items():
            latest = next(base for base in cls.__mro__ if vars(base).keys() & {name, *methods})
            if name not in vars(latest):
                setattr(cls, name, vars(Accumulator)[name])

    @abstractmethod
    def start(self) -> Mapping[str, Part]:
        """Return the empty parts of the state, by name. The engine calls this."""

    @abstractmethod
    def check(self, batch: Batch) -> Rows | Sequence[Rows] | None:
        """Select and check the rows of a batch. The engine calls this for `update`.

        It must treat each row on its own, as it may see several batches at once, or one twice.

        Args:
            batch: The columns as they were passed.

        Returns:
            The rows that count, from `Selection.keep`, or None if there are none.

        Raises:
            ValueError: The batch is refused. No other step may refuse one.
        """

    @abstractmethod
    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        """Add checked rows to the state. The engine calls this.

        Args:
            rows: What `check` kept. They may come from many batches and many groups.
            state: A draft of each part, by name, to call as in `state["name"].add(rows, ...)`.
        """

    @abstractmethod
    def result(self, state: State, zero_division: float) -> R_co:
        """Return the metrics of a state. The engine calls this for `compute`.

        Args:
            state: The finished parts, by name. It has one slot, which may have no rows.
            zero_division: What an undefined value counts as in averages.
        """

    # The rest is optional.

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        """Read one metric for many groups at once. The engine calls this optional method.

        Args:
            state: The finished parts, with a slot for each group.
            metric: The metric's name.
            zero_division: What an undefined value counts as in averages.

        Returns:
            A value for each slot, or None to have them read one by one with `result`.
        """
        return None

    def memory(self) -> Any:
        """Return a new object for notes on earlier rows. The engine calls this optional method.

        `check` gets it as `batch.memory`. It is only a cache: the engine may drop it at any time
        and `admit` the state to a new one.
        """
        return None

    def admit(self, state: State, memory: Any) -> None:
        """Note a state's rows as `check` would. The engine calls this optional method.

        Args:
            state: A state that is being merged, loaded or recalled.
            memory: What `memory()` made.

        Raises:
            ValueError: The state's rows clash with those noted before.
        """

    def screen(self, memory: Any) -> Screen | None:
        """Say which small batches may be checked later. The engine calls this optional method.

        Args:
            memory: What `memory()` made, with the notes so far.

        Returns:
            A description of the arrays that `check` is now sure to take, or None.
        """
        return None

    def running(self, state: State) -> Running | None:
        """Let a read after each batch skip the fold. The engine calls this optional method.

        Args:
            state: A state with one slot.

        Returns:
            What gives the same as `result`, and can follow further rows more cheaply; or None.
        """
        return None
