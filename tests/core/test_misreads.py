"""Input that is easy to misread ends right, or is refused with its real cause."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streammetrics as sm
from streammetrics import CalibrationAccumulator as Calibration
from streammetrics import ConfusionAccumulator as Confusion
from streammetrics import MulticlassROCAccumulator as MulticlassROC
from streammetrics import MultilabelConfusionAccumulator as MultilabelConfusion
from streammetrics import MultilabelROCAccumulator as MultilabelROC
from streammetrics import ROCAccumulator as ROC
from streammetrics import TopKAccumulator as TopK

BY_ENTRY = [Confusion, lambda: Confusion(threshold=0.5), ROC, Calibration]
BY_CLASS = [Confusion, MulticlassROC, TopK, Calibration]
TABLE = np.array([[0.7, 0.2, 0.1], [0.1, 0.6, 0.3]])
BIG = 2**60


def refused(accumulator, cause, *batch, **columns):
    before = accumulator.to_bytes()
    with pytest.raises(ValueError, match=re.escape(cause)):
        accumulator.update(*batch, **columns)
    assert accumulator.to_bytes() == before


def dictionary_chunks(values):
    return pa.chunked_array([pa.array(values).dictionary_encode()] * 2).slice(0, len(values) + 1)


TOO_PRECISE = {
    "int64": np.array([BIG, BIG + 1]),
    "negative": np.array([-BIG, -BIG - 1]),
    "uint64": np.array([2**63, 2**64 - 1], np.uint64),
    "int128": pl.Series([2**70, 2**70 + 1], dtype=pl.Int128),
    "int": [2**70, 2**70 + 1],
    "int beside a float": [0.5, BIG + 1],
    "decimal": [Decimal("0.1"), Decimal("0.10000000000000000001")],
    "longdouble": np.array([1, 1 + np.finfo(np.longdouble).eps], np.longdouble),
}


@pytest.mark.parametrize("kind", TOO_PRECISE)
def test_scores_that_float64_cannot_tell_apart(kind):
    if kind == "longdouble" and np.finfo(np.longdouble).nmant == 52:
        pytest.skip("longdouble is float64 here")
    scores, cause = TOO_PRECISE[kind], "float64 cannot tell it from"
    for accumulator in (ROC(), Confusion(threshold=0.5)):
        refused(accumulator, cause, [0, 1], scores)
    refused(ROC().update([0], scores[:1]), cause, [1], scores[1:])
    for accumulator in (Confusion(), TopK(1), MulticlassROC(scale="raw")):
        refused(accumulator, cause, [1], [scores])
    refused(MultilabelROC(), cause, [[0, 1]], [scores])
    assert ROC().update([0, 1], scores, [1, 0]).compute().n == 1


@pytest.mark.parametrize(
    "scores",
    [
        np.array([BIG, 2 * BIG]),
        [Decimal("0.1"), Decimal("0.30")],
        [Decimal("-Infinity"), Decimal.from_float(0.1)],
        np.array([0.1, 0.3], np.longdouble),
        np.array(["0.1", "0.3"], np.longdouble),
    ],
)
def test_wide_scores_that_float64_can_tell_apart(scores):
    assert ROC().update([0, 1], scores).compute().auc == 1


@pytest.mark.parametrize(
    "wrap", [list, lambda v: pd.Series(v, dtype="Int64"), pl.Series, pa.array, dictionary_chunks]
)
def test_a_null_does_not_hide_that_scores_were_rounded(wrap):
    scores = wrap([BIG, BIG + 1, None])[:3]
    refused(ROC(), "float64 cannot tell", [0, 1, 1], scores, [1, 1, 0])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_floats_does_not_hide_that_scores_were_rounded(frame):
    refused(TopK(1), "float64 cannot tell", [1], frame({"a": [BIG], "b": [BIG + 1], "c": [0.5]}))


@pytest.mark.parametrize("make", BY_ENTRY)
@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        np.ndarray.tolist,
        lambda v: v.astype(bool),
        lambda v: pd.DataFrame(v).astype("Int64"),
        lambda v: v[..., None],
        lambda v: v.T.reshape(1, 10, 2, 5),
    ],
)
def test_one_hot_truth(make, wrap):
    truth, predicted = wrap(np.eye(10)), wrap(np.roll(np.eye(10), 1, 1))
    refused(make(), "is one-hot; pass y_true.argmax(1)", truth, predicted)
    assert make().update(np.ravel(truth), np.ravel(predicted)).compute().n == 100


@pytest.mark.parametrize("rows", [1, 2, 8])
def test_a_stream_of_small_one_hot_batches(rows):
    rng, accumulator = np.random.default_rng(0), Confusion()
    with pytest.raises(ValueError, match="is one-hot"):
        for _ in range(24 // rows):
            accumulator.update(*np.eye(10)[rng.integers(10, size=(2, rows))])


def test_masks_that_are_often_one_hot_by_chance():
    accumulator, one_hot = Confusion(), np.eye(4, dtype=int)[:2]
    for step in range(100):
        accumulator.update(one_hot | (step == 3), one_hot)
    assert accumulator.compute().n == 800


def test_one_hot_truth_with_logits():
    rng = np.random.default_rng(0)
    truth = np.eye(2)[rng.integers(2, size=32)]
    refused(ROC(), "one-hot", truth, rng.normal(size=truth.shape))
    assert MultilabelROC().update(truth, truth).compute().n == 32


@pytest.mark.parametrize("make", BY_ENTRY)
@pytest.mark.parametrize("shape", [(1, 2), (4, 2), (8, 3), (32, 10), (2, 8, 8), (2, 1, 8, 8)])
def test_masks_tags_and_chance_batches_count_by_entry(make, shape):
    rng, accumulator = np.random.default_rng(0), make()
    for _ in range(200):
        accumulator.update(*(rng.random((2, *shape)) < 1 / shape[-1]))
    assert accumulator.compute().n == 200 * np.prod(shape)
    assert make().update(np.eye(3), np.roll(np.eye(3), 1, 1)).compute().n == 9


@pytest.mark.parametrize("make", BY_CLASS)
@pytest.mark.parametrize(
    ("labels", "columns"),
    [
        ([0, 1], [1, 0]),
        ([1, 0], [0, 1]),
        (None, [1, 0]),
        (None, [True, False]),
        (None, ["p_1", "p_0"]),
        ([0, "cat"], ["cat", "other"]),
    ],
)
def test_score_columns_in_another_order(make, labels, columns):
    scores = pd.DataFrame([[0.1, 0.9]], columns=columns)
    refused(make(labels=labels), "put them in the order", [0], scores)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, lambda c: pl.DataFrame(c).to_struct()])
def test_score_columns_named_by_text(frame):
    refused(Confusion([0, 1]), "put them in the order", [0], frame({"1": [0.1], "0": [0.9]}))
    assert Confusion([0, 1]).update([0], frame({"0": [0.9], "1": [0.1]})).compute().accuracy == 1


def test_rows_of_scores_that_are_series():
    right, wrong = pd.Series({"a": 0.9, "b": 0.1}), pd.Series({"b": 0.1, "a": 0.9})
    refused(Confusion(["a", "b"]), "put them in the order", ["a", "a"], [right, wrong])
    refused(Confusion(["a", "b"]), "put them in the order", "a", wrong)
    assert Confusion(["a", "b"]).update(["a"], [right]).update("a", right).compute().accuracy == 1


def test_column_names_that_say_nothing():
    for columns in ([1, 2, 3], ["z", "y", "x"]):
        scores = pd.DataFrame(TABLE, columns=columns)
        assert Confusion().update([0, 1], scores).compute().accuracy == 1


def test_frames_of_entries_with_columns_in_another_order():
    truth = pd.DataFrame({"a": [0, 1], "b": [1, 1]})
    for make in (*BY_ENTRY, MultilabelROC, MultilabelConfusion):
        refused(make(), "put them in the order ['a', 'b']", truth, truth[["b", "a"]])
    refused(ROC(), "sample_weight has the columns", truth, truth, truth[["b", "a"]])


@pytest.mark.parametrize("role", ["y_true", "y_score", "sample_weight", "by", "step"])
def test_one_index_in_different_orders(role):
    column = pd.Series([0, 1, 1], index=["a", "b", "c"])
    batch = dict.fromkeys(["y_true", "y_score", "sample_weight", "by", "step"], column)
    batch[role] = column[::-1]
    accumulator = sm.Window(sm.Grouped(ROC()), 5)
    refused(accumulator, "one index in different orders", batch)
    refused(accumulator, ".to_numpy()", **batch)


def test_index_order_in_frames_and_named_keys():
    truth, scores = pd.Series([0, 1]), pd.DataFrame(TABLE)
    refused(Confusion(), "align them", truth, scores[::-1])
    refused(sm.Grouped(TopK(), "site"), "by['site']", [0, 1], scores, by={"site": truth[::-1]})


def test_unrelated_indexes_go_by_position():
    truth = pd.Series([0, 1, 1], index=[7, 2, 0])
    assert ROC().update(truth, pd.Series([0.1, 0.8, 0.9])).compute().auc == 1


WITH_A_NULL = {
    "list": list,
    "masked": lambda v: np.ma.array([x or 0 for x in v], mask=[x is None for x in v]),
    "list of masked": lambda v: [np.ma.array([x or 0], mask=[x is None]) for x in v],
    "masked second": lambda v: [np.ma.array([1], mask=[1]) if x is None else [x] for x in v],
    "masked constant": lambda v: [np.ma.masked if x is None else x for x in v],
    "pandas": pd.Series,
    "pandas nullable": lambda v: pd.Series(v, dtype="Int64"),
    "pandas boolean": lambda v: pd.Series(v, dtype="boolean"),
    "pandas category": lambda v: pd.Series(v, dtype="category"),
    "pandas sparse": lambda v: pd.Series(v, dtype="Sparse[float]"),
    "pandas frame": lambda v: pd.DataFrame({"a": v}, dtype="Int64"),
    "pandas dictionary": lambda v: pd.Series(
        pd.arrays.ArrowExtensionArray(dictionary_chunks(v[:-1]))
    ),
    "pandas dictionary frame": lambda v: pd.DataFrame(
        {"a": pd.arrays.ArrowExtensionArray(dictionary_chunks(v[:-1]))}
    ),
    "polars": pl.Series,
    "polars boolean": lambda v: pl.Series(v).cast(pl.Boolean),
    "polars frame": lambda v: pl.DataFrame({"a": v}),
    "polars lists": lambda v: pl.Series([[x] for x in v]),
    "polars arrays": lambda v: pl.Series(
        [None if x is None else [x] for x in v], dtype=pl.Array(pl.Int64, 1)
    ),
    "arrow": pa.array,
    "arrow scalars": lambda v: list(pa.array(v)),
    "arrow lists": lambda v: pa.array([[x] for x in v]),
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
    "arrow null in the dictionary": lambda v: pa.array(v).dictionary_encode("encode"),
    "arrow dictionary chunks": lambda v: dictionary_chunks(v[:-1]),
    "arrow dictionary table": lambda v: pa.table({"a": dictionary_chunks(v[:-1])}),
}


@pytest.mark.parametrize("role", ["y_true", "y_pred", "y_score", "sample_weight", "by", "step"])
@pytest.mark.parametrize("wrap", WITH_A_NULL.values(), ids=WITH_A_NULL)
def test_a_null_is_refused_unless_its_row_is_dropped(wrap, role):
    template = sm.Window(sm.Grouped(sm.Collection(at=Confusion(), roc=ROC())), 5)
    batch = {name: [1, 1, 0, 1] for name in ("y_true", "y_pred", "y_score", "by", "step")}
    with_null = {**batch, role: wrap([1, None, 0, 1])}
    refused(template, f"{role}[1", with_null)
    if role != "sample_weight":
        mask = [True, False, True, True]
        expected = template.empty().update(batch, sample_weight=mask)
        assert template.update(with_null, sample_weight=mask) == expected


def test_masks_in_nested_lists():
    row = np.ma.array([0.2, 0.8], mask=[0, 1])
    refused(ROC(), "y_score[0, 0, 1] is None", [[[0, 1]]], [[row]])
    refused(TopK(), "y_score[0, 1] is None", [0], pd.Series([row]))


@pytest.mark.parametrize("kind", ["csr_matrix", "csc_array", "coo_array", "dok_matrix"])
@pytest.mark.parametrize("make", [MultilabelConfusion, MultilabelROC])
def test_scipy_sparse(make, kind):
    sparse = getattr(pytest.importorskip("scipy.sparse"), kind)
    truth, predicted = np.array([[1, 0, 1], [0, 1, 0]]), np.array([[1, 1, 0], [0, 1, 0]])
    assert make().update(sparse(truth), sparse(predicted)) == make().update(truth, predicted)


def test_collections_that_are_not_arrays():
    refused(ROC(), "a generator is not an array", [0, 1], (x for x in (0.1, 0.2)))
    refused(TopK(), "a dict is not an array", [0], {0: [0.9], 1: [0.1]})
    refused(ROC(), "call collect()", [0], pl.LazyFrame({"a": [0.5]}))


@pytest.mark.parametrize("make", [*BY_CLASS, ROC, lambda: Confusion(threshold=0.5)])
@pytest.mark.parametrize(
    ("truth", "predictions", "cause"),
    [
        (TABLE, [0, 1], "y_true comes first"),
        (TABLE, TABLE, "soft labels"),
        (np.eye(2)[[0, 1, 1]], [0.2, 0.7, 0.9], "is one-hot"),
        (np.ones((2, 4, 5), int), np.full((2, 1, 4, 5), 0.5), "pass scores[:, 0]"),
        (np.ones((2, 1, 4, 5), int), np.full((2, 4, 5), 0.5), "pass y_true[:, 0]"),
    ],
)
def test_advice_names_the_real_cause(make, truth, predictions, cause):
    refused(make(), cause, truth, predictions)


def test_advice_for_soft_and_one_hot_truth():
    for make in (Confusion, ROC, Calibration):
        refused(make(), "soft labels", [0.1, 0.9], [0.2, 0.7])
        refused(make(), "is one-hot", np.eye(3)[:2], TABLE, [1, 2])
    for make in (Confusion, MulticlassROC, TopK):
        refused(make(), "is one-hot; pass y_true.argmax(1)", np.eye(3)[:2], TABLE)
    refused(MultilabelROC(), "soft labels", TABLE, TABLE)
    refused(MultilabelROC(), "y_true comes first", TABLE, np.eye(3)[:2])


def test_a_mapping_means_the_same_once_batches_are_checked_in_bulk():
    truth, scores = np.array([0, 1, 1]), np.array([0.2, 0.4, 0.9])
    weights, labels = np.array([1.0, 2.0, 3.0]), np.array([1, 1, 1])
    roc, confusion = ROC(), Confusion()
    for _ in range(3):
        roc.update({"y_true": truth, "y_score": scores, "sample_weight": weights, "loss": 0.5})
        confusion.update({"y_true": truth, "y_pred": labels, "y_score": truth})
        refused(roc, "no y_score", {"y_true": truth, "y_pred": scores})
        refused(roc, "the batch has ['y_score']", {"y_score": scores})
        refused(roc, "y_score[1] is nan", {"y_true": truth, "y_score": scores * [1, np.nan, 1]})
    assert roc == ROC().update(*(np.tile(column, 3) for column in (truth, scores, weights)))
    assert confusion == Confusion().update(np.tile(truth, 3), np.tile(labels, 3))
