"""Small batches wait behind a screen, and must count, or be refused, as the full check has it."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streammetrics as sm
from streammetrics.engine.ledger import Ledger
from streammetrics.engine.screen import tests_for as screen_tests
from streammetrics.inputs.scores import ranking
from streammetrics.parts import Totals

KINDS = {
    "labels": (sm.ConfusionAccumulator, lambda rng, n: rng.integers(2, size=n)),
    "reversed labels": (
        lambda: sm.ConfusionAccumulator([1, 0]),
        lambda rng, n: rng.integers(2, size=n),
    ),
    "from 1": (lambda: sm.ConfusionAccumulator([1, 2]), lambda rng, n: rng.integers(1, 3, n)),
    "roc": (sm.ROCAccumulator, lambda rng, n: rng.normal(size=n)),
    "calibration": (sm.CalibrationAccumulator, lambda rng, n: rng.random(n)),
    "class calibration": (sm.CalibrationAccumulator, lambda rng, n: rng.dirichlet([1] * 3, n)),
    "top-k": (lambda: sm.TopKAccumulator(2), lambda rng, n: rng.normal(size=(n, 3))),
}
WRAPPERS = [
    np.asarray,
    pd.Series,
    lambda x: pd.Series(x, index=x.argsort()),
    lambda x: pd.Series(x).convert_dtypes(),
    lambda x: pl.Series(x, nan_to_null=True),
    lambda x: pa.array(x, from_pandas=True),
]
ODD_VALUES = [-1, -0.0, 0.5, 1.5, 2, 3, 200, 257, np.nan, np.inf]


def outcome(accumulator, batch, weights):
    try:
        accumulator.update(*batch, sample_weight=weights)
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("kind", KINDS)
@np.errstate(invalid="ignore")
def test_the_screen_changes_nothing(kind, monkeypatch):
    (make, draw), rng, batches = KINDS[kind], np.random.default_rng(0), []
    for _ in range(100):
        dtype = rng.choice(["i8", "i1", "u8", "?", "f4", "f8", ">i4"])
        is_column, is_weighted = rng.random(2) < 0.3
        wrap = rng.choice(WRAPPERS)
        for size in rng.integers(1, 4, 8):
            columns = [rng.integers(2, size=size), draw(rng, size), rng.random(size)]
            if rng.random() < 0.25:
                place = rng.integers(3)
                columns[place] = columns[place].astype(float)
                columns[place].flat[-1] = rng.choice(ODD_VALUES)
            truth, values = columns[0].astype(dtype), columns[1]
            truth = truth[:, None] if is_column else truth
            values = values[:, None] if is_column and values.ndim == 1 else values
            if values.ndim == truth.ndim == 1 and truth.dtype.isnative:
                truth, values = wrap(truth), wrap(values)
            batches.append(((truth, values), columns[2] if is_weighted else None))
    screened, checked = make(), make()
    outcomes = [outcome(screened, *batch) for batch in batches]
    monkeypatch.setattr(Ledger, "add_screened", lambda *_: False)
    assert outcomes == [outcome(checked, *batch) for batch in batches]
    assert 0 < outcomes.count(None) < len(outcomes)
    assert screened.to_bytes() == checked.to_bytes()


@pytest.mark.parametrize("lead", [0, 9])
@pytest.mark.parametrize("classes", [3, 24, 25, 255, 256, 600])
def test_places_with_ties_and_infinities(classes, lead):
    rng = np.random.default_rng(classes)
    truth = rng.integers(classes, size=900)
    for values in ([-1, -0.0, 0, 1e-45, 1], [-np.inf, 0, np.inf], rng.normal(size=9999)):
        table = rng.choice(values, (len(truth), classes)).astype(np.float32)
        table[np.arange(len(truth)), truth] += lead * (rng.random(len(truth)) < 0.8)
        order = (-table).argsort(1, kind="stable")
        assert (ranking.places(table, truth) == (order == truth[:, None]).argmax(1)).all()
        table[700, truth[700] - 1] = np.nan
        assert (ranking.places(table, truth) < 0).nonzero()[0].tolist() == [700]


@pytest.mark.parametrize("k", [[1], [2, 5, 70_000], range(1, 12)])
@pytest.mark.parametrize("classes", [6, 30, 300])
def test_top_k_of_a_long_batch(classes, k):
    rng = np.random.default_rng(classes)
    truth, table = rng.integers(classes, size=30_000), rng.integers(50, size=(30_000, classes))
    places = ((-table).argsort(1, kind="stable") == truth[:, None]).argmax(1)
    result = sm.TopKAccumulator(k).update(truth, table.astype(np.float32)).compute()
    assert [result[each] for each in k] == [(places < each).mean() for each in k]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("steps", [3, 10**6])
@pytest.mark.parametrize("classes", [2, 24, 25, 255, 256])
def test_the_earlier_of_two_top_probabilities_is_the_forecast(classes, steps, dtype):
    rng = np.random.default_rng(classes)
    table = rng.integers(1, steps, size=(700, classes)) * np.ones(classes)
    table[::2, -1] = -0.0
    table = (table / table.sum(1, keepdims=True)).astype(dtype)
    truth = np.where(rng.random(700) < 0.5, table.argmax(1), rng.integers(classes, size=700))
    top = sm.CalibrationAccumulator().update(table.argmax(1) == truth, table.max(1)).compute()
    for given in (table, np.asfortranarray(table)):
        assert sm.CalibrationAccumulator().update(truth, given).compute().ece == top.ece


@pytest.mark.parametrize("dtype", ["Int64", "UInt8", "Float32", "boolean", "int64[pyarrow]"])
def test_a_nullable_column_is_screened_unless_it_has_a_gap(dtype):
    column = pd.Series([0, 1, 1, 0], dtype=dtype)
    accumulator = sm.ConfusionAccumulator().update(column, column).update(column, column)
    with pytest.raises(sm.BadValueError, match=r"y_true\[2\]"):
        accumulator.update(column.where(column.index != 2), column)
    assert accumulator.compute().matrix.tolist() == [[4, 0], [0, 4]]


class Drift(sm.Accumulator):
    kind = "screened_drift"

    def start(self):
        return {"drift": Totals()}

    def check(self, batch):
        selection = batch.select()
        return selection.keep(drift=batch["y_pred"] - batch["y_true"])

    def count(self, rows, state):
        state["drift"].add(rows, rows["drift"])

    def result(self, state, zero_division):
        raise NotImplementedError

    def screen(self, memory):
        return sm.Screen(truth=5, labels=5)


@pytest.mark.parametrize("dtype", ["i8", "i1", "f4"])
def test_a_users_check_gets_the_types_that_were_passed(dtype):
    metrics = sm.Collection(drift=Drift(), confusion=sm.ConfusionAccumulator())
    for _ in range(3):
        metrics.update(np.array([1, 2], dtype), np.array([0, 1], dtype))
    assert float(metrics.state()["drift"]["drift"]) == -6


def test_a_third_positional_column_is_not_taken_for_weights(monkeypatch):
    monkeypatch.setattr(Drift, "positional", ("y_true", "y_pred", "cost"))
    drift = Drift()
    for _ in range(3):
        drift.update(np.array([0]), np.array([1]), np.array([10.0]))
    assert float(drift.state()["drift"]) == 3


def test_a_needed_column_is_missed_at_once(monkeypatch):
    monkeypatch.setattr(Drift, "columns_needed", ("cost",))
    monkeypatch.setattr(Drift, "check", lambda _, batch: batch.select().keep(drift=batch["cost"]))
    ones = np.ones(2, int)
    drift = Drift().update(ones, ones, cost=ones)
    with pytest.raises(ValueError, match="has no cost"):
        drift.update(ones, ones)
    assert float(drift.state()["drift"]) == 2


def test_rows_that_must_sum_to_one_are_tested_without_probabilities():
    screen = sm.Screen(truth=2, columns=2, sum_to_one=True)
    _, scores = screen_tests(screen, (np.array([0]), np.zeros((1, 2))))
    assert scores.passes(np.array([[0.5, 0.5]]))
    assert not scores.passes(np.array([[0.9, 0.9]]))


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_batches_of_changing_types_wait_in_bounded_memory():
    confusion = sm.ConfusionAccumulator().update([0, 1], [0, 1])
    batches = [np.ones(1, dtype) for dtype in ("i8", "i4")] * 4000
    assert peak_bytes(lambda: all(confusion.update(x, x) for x in batches)) < 4 << 20
    assert confusion.compute().n == 8002


@pytest.mark.parametrize(
    "make", [sm.ConfusionAccumulator, sm.TopKAccumulator, sm.CalibrationAccumulator]
)
def test_a_read_only_table_is_not_copied(make):
    table, truth = np.full((8000, 500), 1 / 500, np.float32), np.zeros(8000, int)
    table.flags.writeable = False  # as a file that is mapped into memory is
    assert peak_bytes(lambda: make().update(truth, table)) < table.nbytes / 3


def test_nothing_as_long_as_a_large_batch_outlives_it():
    scores, truth = np.zeros((400_000, 25), np.float32), np.zeros(400_000, int)
    sm.ConfusionAccumulator().update(truth[:10], y_score=scores[:10]).compute()  # for its imports
    tracemalloc.start()
    try:
        sm.ConfusionAccumulator().update(truth, y_score=scores)
        assert tracemalloc.get_traced_memory()[0] < len(truth)
    finally:
        tracemalloc.stop()
