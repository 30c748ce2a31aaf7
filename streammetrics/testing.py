"""The laws that every accumulator obeys, to run on your own. It needs Hypothesis.

`check_laws` runs them all. `LAWS` lists them, for `pytest.mark.parametrize`. Each law takes a
`Subject`, and raises AssertionError with the smallest rows that break it. States are compared on
bytes, with no tolerance. The Hypothesis profile sets the number of examples.
"""

import copy
import json
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np

from streammetrics import Accumulator, BadValueError, Collection, Grouped, Result, Window
from streammetrics.storage import from_bytes

try:
    from hypothesis import HealthCheck, given, note, settings
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "streammetrics.testing needs Hypothesis: pip install 'streammetrics[laws]'", name=error.name
    ) from error

Row: TypeAlias = dict[str, Any]
Law: TypeAlias = Callable[["Subject"], None]

WEIGHTS = (
    st.just(1.0)
    | st.integers(0, 3).map(float)
    | st.floats(0, 1e300)
    | st.floats(0, 2)
    | st.sampled_from([0.1, 0.2, 5e-324, 2.0**32])
)
LAWS: list[Law] = []

_GROUP = "law_group"
_WINDOW_SIZE = 3
_MOST_METRICS = 8  # in one example


@dataclass
class Subject:
    """An accumulator under test, and the rows that it takes.

    Args:
        make: Gives a new, empty accumulator.
        columns: For each column of a batch, a strategy for one row's value.
        bad_values: For any of the columns, a value that must be refused.
        weights: A strategy for one row's weight.

    Examples:
        >>> from hypothesis import strategies as st
        >>> import streammetrics as sm
        >>> from streammetrics import testing
        >>> subject = testing.Subject(sm.MeanAccumulator, {"values": st.floats(-9, 9)})
        >>> testing.any_batching_equals_one_pass(subject)
    """

    make: Callable[[], Accumulator[Any]]
    columns: Mapping[str, st.SearchStrategy[Any]]
    bad_values: Mapping[str, Any] = field(default_factory=dict)
    weights: st.SearchStrategy[float] = WEIGHTS

    def rows(self, min_size: int = 0, max_size: int = 25) -> st.SearchStrategy[list[Row]]:
        """Return a strategy for lists of `min_size` to `max_size` rows, with weights or without."""
        plain, weighted = (
            st.lists(
                st.fixed_dictionaries({**self.columns, "sample_weight": weights}),
                min_size=min_size,
                max_size=max_size,
            )
            for weights in (st.just(1.0), self.weights)
        )
        return plain | weighted

    def batch(self, rows: Sequence[Row]) -> Any:
        """Return `rows` as the argument of `update`. Override it to try another type of array."""
        batch = {name: [row[name] for row in rows] for name in [*self.columns, "sample_weight"]}
        if set(batch["sample_weight"]) <= {1.0}:  # no weights must equal weights of 1
            del batch["sample_weight"]
        return batch

    def fed(self, *parts: Sequence[Row]) -> Accumulator[Any]:
        """Return a new accumulator that has had each of `parts`, a list of rows, as a batch."""
        accumulator = self.make()
        for rows in parts:
            accumulator.update(self.batch(rows))
        return accumulator

    def spoiled(self, row: Row, name: str) -> Row:
        """Return `row` with the bad value of the column `name` in each of that column's entries."""
        bad = np.full(np.shape(row[name]), self.bad_values[name]).tolist()
        return {**row, name: bad, "sample_weight": 1.0}

    def inside(self, wrap: Callable[[Accumulator[Any]], Accumulator[Any]], **keys: Any) -> Self:
        """Return this subject in a container.

        Args:
            wrap: Makes the container around an accumulator.
            **keys: A strategy for each column that the container adds.
        """
        return replace(self, make=lambda: wrap(self.make()), columns={**keys, **self.columns})


def check_laws(
    make: Callable[[], Accumulator[Any]],
    columns: Mapping[str, st.SearchStrategy[Any]],
    *,
    bad_values: Mapping[str, Any] | None = None,
    weights: st.SearchStrategy[float] = WEIGHTS,
) -> None:
    """Run all the `LAWS` on one kind of accumulator.

    Args:
        make: Gives a new, empty accumulator. A law pickles it, so define its class at the top
            level of a module.
        columns: For each column of a batch, a strategy for one row's value.
        bad_values: For any of the columns, a value that must be refused.
        weights: A strategy for one row's weight. By default weights range up to 1e300.

    Raises:
        AssertionError: A law is broken. The notes give the smallest rows that break it.

    Examples:
        >>> import math
        >>> from hypothesis import strategies as st
        >>> import streammetrics as sm
        >>> from streammetrics.testing import check_laws
        >>> columns = {"values": st.floats(-9, 9)}
        >>> check_laws(sm.MeanAccumulator, columns, bad_values={"values": math.nan})
    """
    for law in LAWS:
        law(Subject(make, columns, bad_values or {}, weights))


def _law(check: Callable[[Subject, st.DataObject], None]) -> Law:
    """Turns a check of one example into a search for one that fails."""

    def law(subject: Subject) -> None:
        @settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))
        @given(st.data())
        def example(data: st.DataObject) -> None:
            note(f"The law: {check.__name__}")
            check(subject, data)

        example()

    law.__name__, law.__qualname__, law.__doc__ = check.__name__, check.__name__, check.__doc__
    LAWS.append(law)
    return law


@_law
def any_batching_equals_one_pass(subject: Subject, data: st.DataObject) -> None:
    """Check that `subject` has one state for any order, batching and tree of merges."""
    rows = data.draw(subject.rows())
    whole = subject.fed(rows)
    _require(subject.fed(*_split(data, rows)) == whole, "the state depends on the batching")
    shards = [subject.fed(part) for part in _split(data, rows)]
    while len(shards) > 1:
        other = shards.pop(data.draw(st.integers(0, len(shards) - 1)))
        shards[data.draw(st.integers(0, len(shards) - 1))].merge(other)
    _require(shards[0] == whole, "merged shards differ from one pass")


@_law
def adding_is_associative_and_commutative(subject: Subject, data: st.DataObject) -> None:
    """Check that `+` takes shards of `subject` in any order, and leaves them alone."""
    a, b, c = shards = [subject.fed(data.draw(subject.rows(max_size=8))) for _ in range(3)]
    before = [shard.to_bytes() for shard in shards]
    _require(a + a.empty() == a.empty() + a == a, "adding an empty one changes the state")
    _require(a + b == b + a, "a + b differs from b + a")
    _require((a + b) + c == a + (b + c) == sum(shards), "(a + b) + c differs from a + (b + c)")
    doubled = a.copy()
    _require(doubled.merge(doubled) == a + a, "a.merge(a) differs from a + a")
    # Later changes to a sum must not reach the operands either.
    (a.empty() + b).update(subject.batch(data.draw(subject.rows(max_size=3)))).to_bytes()
    _require([shard.copy().to_bytes() for shard in shards] == before, "adding changed an operand")


@_law
def reading_or_saving_changes_nothing(subject: Subject, data: st.DataObject) -> None:
    """Check that every kind of copy of `subject` reads the same and goes on counting alike."""
    first, second = data.draw(subject.rows(max_size=12)), data.draw(subject.rows(max_size=12))
    accumulator = subject.fed(first)
    result = accumulator.compute()
    shown = _as_json(result)
    _require(str(result) and repr(result) and repr(accumulator), "it prints as nothing")
    is_loggable = all(key.isascii() and type(x) is float for key, x in result.scalars().items())
    _require(is_loggable, "scalars() must be Python floats under ASCII keys")
    versions = {
        "reading": accumulator,
        "from_bytes": from_bytes(accumulator.to_bytes()),
        "pickle": pickle.loads(pickle.dumps(accumulator)),
        "deepcopy": copy.deepcopy(accumulator),
        "load_state_dict": subject.fed(second).load_state_dict(accumulator.state_dict()),
    }
    unread, whole = accumulator.compute(), subject.fed(first + second)
    for name, version in versions.items():
        _require(_as_json(version.compute()) == shown, f"the result differs after {name}")
        _require(version.update(subject.batch(second)) == whole, f"it counts wrongly after {name}")
    _require(_as_json(pickle.loads(pickle.dumps(unread))) == shown, "an update changed a result")
    _require(accumulator.reset() == subject.make(), "reset() leaves something behind")


@_law
def a_refused_batch_changes_nothing(subject: Subject, data: st.DataObject) -> None:
    """Check that `subject` refuses each bad value and a negative weight, and stays as it was."""
    first, second = data.draw(subject.rows(max_size=8)), data.draw(subject.rows(min_size=1))
    bad_rows = {name: subject.spoiled(second[0], name) for name in subject.bad_values}
    accumulator = subject.fed(first)
    if subject.fed(second[:1]).state().n:  # the weight of an ignored row is never read
        bad_rows["sample_weight"] = {**second[0], "sample_weight": -1.0}
    for name, row in bad_rows.items():
        try:
            accumulator.update(subject.batch([*second, row]))
        except BadValueError as error:
            is_right = (error.argument, error.position[0]) == (name, len(second))
            _require(is_right, f"{name}[{len(second)}] is bad, but the error is: {error}")
        except ValueError:
            pass
        else:
            raise AssertionError(f"update() took {row[name]!r} as {name}")
    _require(accumulator == subject.fed(first), "a refused batch changed the state")
    accumulator.update(subject.batch(second))
    _require(accumulator == subject.fed(first + second), "it counts wrongly after a refusal")


@_law
def a_row_without_weight_leaves_no_trace(subject: Subject, data: st.DataObject) -> None:
    """Check that `subject` neither counts nor checks a row of weight 0."""
    rows, extra = data.draw(subject.rows(max_size=8)), data.draw(subject.rows(max_size=4))
    spoiled = [subject.spoiled(row, name) for row in extra for name in subject.bad_values]
    masked = [{**row, "sample_weight": 0.0} for row in extra + spoiled]
    _require(subject.fed(masked + rows) == subject.fed(rows), "a row of weight 0 was counted")


@_law
def any_history_equals_one_pass(subject: Subject, data: st.DataObject) -> None:
    """Check that `subject` can be updated, merged, reloaded, read and reset in any order."""
    shards, seen = [subject.make() for _ in range(3)], list[list[Row]]([[], [], []])
    actions = st.sampled_from(["update", "update", "merge", "reload", "compute", "reset"])
    steps = st.tuples(actions, st.integers(0, 2), st.integers(0, 2))
    for action, own, other in data.draw(st.lists(steps, min_size=4, max_size=12)):
        if action == "update":
            rows = data.draw(subject.rows(max_size=4))
            shards[own].update(subject.batch(rows))
            seen[own] = seen[own] + rows
        elif action == "merge":
            shards[own].merge(shards[other])
            seen[own] = seen[own] + seen[other]
        elif action == "reload":
            shards[own] = from_bytes(shards[own].to_bytes())
        elif action == "compute":
            shards[own].compute()
        else:
            shards[own].reset()
            seen[own] = []
        if own == 0:  # the others stay unread, with rows still waiting
            _require(shards[0] == subject.fed(seen[0]), f"the state is wrong after {action}")
    _require(sum(shards) == subject.fed(*seen), "the shards do not add up to one pass")


@_law
def a_group_equals_its_rows_alone(subject: Subject, data: st.DataObject) -> None:
    """Check that `subject` works in `Grouped`, and that its `column` agrees with its `result`."""
    grouped = subject.inside(lambda x: Grouped(x, _GROUP), **{_GROUP: st.integers(0, 2)})
    rows = data.draw(grouped.rows())
    accumulator = grouped.fed(*_split(data, rows))
    _require(from_bytes(accumulator.to_bytes()) == accumulator, "groups differ after from_bytes")
    result = accumulator.compute()
    _require(_as_json(result.overall) == _as_json(subject.fed(rows).compute()), "overall is wrong")
    alone = {
        key: subject.fed([row for row in rows if row[_GROUP] == key]).compute() for key in range(3)
    }
    alone = {key: own for key, own in alone.items() if own.n}
    _require(list(result) == list(alone), "the groups are not those of the rows")
    for key, own in alone.items():
        _require(_as_json(result[key]) == _as_json(own), f"group {key} differs from its rows alone")
    scalars = [own.scalars() for own in alone.values()]
    metrics = sorted(set.intersection(*map(set, scalars))) if scalars else []
    for metric in data.draw(st.permutations(metrics))[:_MOST_METRICS]:
        wanted = [own[metric] for own in scalars]
        is_close = np.allclose(result.column(metric), wanted, 1e-9, 1e-12, equal_nan=True)
        _require(is_close, f"column({metric!r}) differs from the groups' results")


@_law
def a_window_equals_its_latest_rows(subject: Subject, data: st.DataObject) -> None:
    """Check that `subject` works in `Window`, however late the rows come."""
    window = subject.inside(lambda x: Window(x, _WINDOW_SIZE), step=st.integers(0, 5))
    rows = data.draw(window.rows())
    counted = (row["step"] for row in rows if subject.fed([row]).state().n)
    expired = max(counted, default=0) - _WINDOW_SIZE
    latest = subject.fed([row for row in rows if row["step"] > expired]).compute()
    result = window.fed(*_split(data, rows)).compute()
    _require(_as_json(result) == _as_json(latest), "a window differs from its latest rows alone")


@_law
def a_member_equals_itself_alone(subject: Subject, data: st.DataObject) -> None:
    """Check that `subject` works in `Collection`, whose members share the work on each batch."""
    rows = data.draw(subject.rows())
    pair = subject.inside(lambda x: Collection(first=x, second=x))
    result, alone = pair.fed(*_split(data, rows)).compute(), _as_json(subject.fed(rows).compute())
    is_same = _as_json(result["first"]) == _as_json(result["second"]) == alone
    _require(is_same, "a member of a collection differs from itself alone")


def _split(data: st.DataObject, rows: list[Row]) -> list[list[Row]]:
    """The rows in any order, cut into parts, some of them empty."""
    rows = data.draw(st.permutations(rows))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=5)))
    return [rows[start:end] for start, end in zip([0, *cuts], [*cuts, len(rows)], strict=True)]


def _as_json(result: Result) -> str:
    return json.dumps(result.to_dict(), allow_nan=False)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)
