"""Every way of passing the same rows gives the same state."""

import enum
import math
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streammetrics as sm
from streammetrics import ConfusionAccumulator, ROCAccumulator


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


CONTAINERS = {
    "tuple": tuple,
    "numpy": read_only,
    "strided": lambda v: np.repeat(v, 2)[::2],
    "column": lambda v: np.array(v)[:, None],
    "object": lambda v: np.array(v, object),
    "big-endian": lambda v: np.array(v).astype(np.array(v).dtype.newbyteorder(">")),
    "masked array": np.ma.array,
    "pandas": lambda v: pd.Series(v, index=range(len(v), 0, -1)),
    "pandas index": pd.Index,
    "pandas nullable": lambda v: pd.Series(v).convert_dtypes(),
    "pandas arrow": lambda v: pd.Series(v).convert_dtypes(dtype_backend="pyarrow"),
    "pandas category": lambda v: pd.Series(v, dtype="category"),
    "pandas categorical": pd.Categorical,
    "pandas frame": pd.DataFrame,
    "polars": pl.Series,
    "polars frame": lambda v: pl.DataFrame({"a": v}),
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:1], v[1:]]),
    "arrow dictionary": lambda v: pa.chunked_array(
        [pa.array(p).dictionary_encode() for p in (v[:1], v[1:])]
    ),
}


@pytest.mark.parametrize("repeats", [1, 300])
@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
@pytest.mark.parametrize("labels", [(0, 1, 2), (-5, 2**60 + 1, 2**60), ("b", "猫", "a b")], ids=str)
def test_containers(labels, wrap, repeats):
    a, b, c = labels
    truth, predicted = [a, b, c, b] * repeats, [b, b, c, a] * repeats
    scores, weights = [0.5, 0.25, -3.0, 0.1] * repeats, [1.5, 2.0, 0.0, 0.1] * repeats
    for make, values in ((ConfusionAccumulator, predicted), (lambda: ROCAccumulator(b), scores)):
        expected = sm.Grouped(make()).update(truth, values, weights, by=predicted)
        actual = sm.Grouped(make()).update(
            wrap(truth), wrap(values), wrap(weights), by=wrap(predicted)
        )
        assert actual == expected
    assert expected.compute().n == 3 * repeats


@pytest.mark.parametrize(
    "wrap",
    [
        lambda v: pl.Series(v, dtype=pl.Categorical),
        lambda v: pl.Series(v, dtype=pl.Enum(["unused", "b", "a"])),
        lambda v: pd.Categorical(v, ["unused", "b", "a"]),
        lambda v: np.array(v, np.dtypes.StringDType()),
        lambda v: pa.array(v, pa.large_string()),
        lambda v: [enum.Enum("Pet", {x: x}, type=str)(x) for x in v],
    ],
)
def test_kinds_of_text(wrap):
    accumulator = ConfusionAccumulator().update(wrap(list("abba")), wrap(list("abaa")))
    assert accumulator == ConfusionAccumulator().update(list("abba"), list("abaa"))
    assert [type(label) for label in accumulator.compute().labels] == [str, str]


@pytest.mark.parametrize("dtype", list("?bBhHiIlLefdg"))
@pytest.mark.parametrize("repeats", [1, 5000])
def test_one_label_whatever_its_dtype(dtype, repeats):
    truth, values = np.tile([0, 1, 1, 0], repeats), np.tile([0, 1, 0, 1], repeats)
    table = np.eye(2, dtype=int)[values]
    for template, given in (
        (ConfusionAccumulator(), values),
        (ConfusionAccumulator([1, 0], ignore=-100), values),
        (ConfusionAccumulator([0, 1]), table),
        (ROCAccumulator(), values),
        (ROCAccumulator(1000), values),
        (sm.MulticlassROCAccumulator([0, 1]), table),
        (sm.TopKAccumulator(1), table),
        (sm.CalibrationAccumulator(labels=[0, 1]), table),
    ):
        nested = sm.Grouped(sm.Window(template, 5))
        expected = nested.empty().update(truth, given, by=values, step=truth)
        typed = [column.astype(dtype) for column in (truth, given, np.ones(len(truth)), values)]
        assert nested.update(*typed[:3], by=typed[3], step=typed[0]) == expected


def test_python_numbers_of_any_kind():
    accumulator = ConfusionAccumulator().update([1, 1.0, True, Decimal(1)], [np.int8(1)] * 4)
    assert accumulator.compute().labels == (1,)
    huge = [2**53 + 1, 2**70, 1.0]
    assert ConfusionAccumulator().update(huge, huge).compute().labels == (1, 2**53 + 1, 2**70)
    top = np.array([2**64 - 1, 2**63], np.uint64)
    assert ConfusionAccumulator().update(top, top).compute().labels == (2**63, 2**64 - 1)


def test_numbers_sort_before_strings():
    labels = ["b", 10, "7", 2]
    assert ConfusionAccumulator().update(labels, labels).compute().labels == (2, 10, "7", "b")


def test_ways_to_spell_a_batch():
    y, p, s, w = [0, 1, 1], [0, 1, 0], [0.9, 0.1, 0.2], [1, 2, 3]
    columns = {"y_true": y, "y_pred": p, "y_score": s, "sample_weight": w, "id": ["a", "b", "c"]}
    expected = ConfusionAccumulator().update(y, p, w)
    named = namedtuple("Named", "y_pred y_true sample_weight")(p, y, w)
    frames = [columns, pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
    for batch in [(y, p, w), [y, p, w], named, *frames]:
        assert ConfusionAccumulator().update(batch) == expected
    assert ConfusionAccumulator().update(y_true=y, y_pred=p, sample_weight=w) == expected
    assert ConfusionAccumulator().update(y, y_pred=p, sample_weight=w) == expected
    assert ConfusionAccumulator().update((y, p), sample_weight=w) == expected
    assert ROCAccumulator().update(columns) == ROCAccumulator().update(y, s, w)
    at_half = ConfusionAccumulator(threshold=0.5)
    assert at_half.empty().update(columns) == at_half.update(y, s, w)
    assert ConfusionAccumulator().update("a", "b") == ConfusionAccumulator().update(["a"], ["b"])
    assert ROCAccumulator().update(1, 0.5) == ROCAccumulator().update([1], [0.5])


CLASS_SCORES = [
    ConfusionAccumulator,
    lambda **s: sm.TopKAccumulator([1, 2], **s),
    lambda **s: sm.MulticlassROCAccumulator(scale="logit", **s),
    lambda **s: sm.CalibrationAccumulator(scale="logit", **s),
]


@pytest.mark.parametrize("make", CLASS_SCORES)
@pytest.mark.parametrize(
    "shape", [(2, 3, 4, 5), (2, 3, 1, 1), (1, 3, 4, 1), (3, 5, 200, 150), (2, 300, 9, 9)]
)
def test_pixels_are_rows(make, shape):
    rng = np.random.default_rng(0)
    logits = rng.integers(4, size=shape).astype(np.float32)  # with ties
    masks = rng.integers(-1, shape[1], size=(shape[0], *shape[2:]))
    flat = make(ignore=-1).update(masks.ravel(), np.moveaxis(logits, 1, -1).reshape(-1, shape[1]))
    for truth in (masks, masks[:, None]):
        pixels = make(ignore=-1, class_axis=1).update(truth, logits)
        assert pixels.compute().to_dict() == flat.compute().to_dict()


@pytest.mark.parametrize("classes", [2, 10, 24, 25, 100, 300])
@pytest.mark.parametrize("rows", [1, 7, 20_000])
def test_the_first_of_tied_classes_wins(classes, rows):
    rng = np.random.default_rng(0)
    scores = rng.choice(
        [-np.inf, -0.0, 0.0, 1, np.inf], (rows, classes), p=[0.3, 0.3, 0.3, 0.09, 0.01]
    )
    truth, labels = rng.integers(classes, size=rows), range(classes)
    by_argmax = ConfusionAccumulator(labels).update(truth, scores.argmax(1))
    assert ConfusionAccumulator(labels).update(truth, scores) == by_argmax
    order = np.argsort(-scores, axis=1, kind="stable")
    result = sm.TopKAccumulator([1, 2, 5]).update(truth, scores).compute()
    assert result.accuracy == tuple(
        (order[:, :k] == truth[:, None]).any(1).mean() for k in result.k
    )


@pytest.mark.parametrize("make", CLASS_SCORES)
def test_class_scores_as_columns_of_lists_or_frames(make):
    table = [[0.1, 0.7, 0.2], [0.5, 0.3, 0.2]]
    expected = make().update([1, 2], table)
    fixed = pl.Series(table, dtype=pl.Array(pl.Float64, 3))
    for scores in (pd.Series(table), pl.Series(table), fixed, pa.array(table), pd.DataFrame(table)):
        assert make().update([1, 2], scores) == expected


def test_score_columns_are_classes_even_if_they_never_occur():
    accumulator = ConfusionAccumulator().update([2], [[0, 0, 1, 0]]).update([-1], [7])
    assert sm.from_bytes(accumulator.to_bytes()).compute().labels == (-1, 0, 1, 2, 3, 7)
    named = ConfusionAccumulator(["z", "a"]).update(["a"], [[0.9, 0.1]]).compute()
    assert named.top_confusions() == [("a", "z", 1)]


@pytest.mark.parametrize("make", [*CLASS_SCORES, ROCAccumulator])
def test_dropped_rows_are_not_checked(make):
    good, bad = ([0.2], [None]) if make is ROCAccumulator else ([[0.2, 0.8]], [[math.nan, 1]])
    expected = make(ignore=-100).update([1], good)
    assert make(ignore=-100).update([1, -100], good + bad, [1, math.nan]) == expected
    assert make(ignore=-100).update([1, None], good + bad, [True, False]) == expected
    assert make(ignore=-100).update([1, 0.5], good + bad, [1, 0]) == expected


@pytest.mark.parametrize("make", [*CLASS_SCORES, sm.MultilabelROCAccumulator])
@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.list_(pa.float64()))])
def test_a_dropped_row_may_lack_its_whole_list(make, dtype):
    scores = pd.Series([[0.2, 0.8], None], dtype=dtype)
    truth = pd.Series([[0, 1] if make is sm.MultilabelROCAccumulator else 1, None])
    expected = make().update(truth[:1], scores[:1])
    assert make().update(truth, scores, [1, 0]) == expected
    assert make().update(truth[1:], scores[1:], [0]) == make()


@pytest.mark.parametrize("wrap", [lambda v: pd.array(v, "Int64"), pl.Series, pa.array])
def test_large_integers_stay_exact_beside_a_masked_null(wrap):
    labels = wrap([2**60 + 1, None])
    assert ConfusionAccumulator().update(labels, labels, [1, 0]).compute().labels == (2**60 + 1,)


def test_an_ignored_class_can_be_predicted_but_is_not_averaged():
    result = ConfusionAccumulator(ignore=0).update([0, 1, 1, 2], [1, 1, 0, 2]).compute()
    assert (result.n, result.labels, result.accuracy) == (3, (0, 1, 2), 2 / 3)
    assert (result.macro.recall, result.micro.precision) == (0.75, 1)


def test_large_logits_keep_their_order():
    logits = [[900, 0, 0], [1000, 0, 0], [-900, 0, 0], [-1000, 0, -np.inf]]
    result = sm.MulticlassROCAccumulator(scale="logit").update([1, 0, 0, 2], logits).compute()
    assert result[0].auc == 0.75
    loss = sm.CalibrationAccumulator(scale="logit")
    assert loss.empty().update([1, 0], np.float16([-1000, -1000])).compute().log_loss == 500
    assert loss.empty().update([1], [[1000, 0]]).compute().log_loss == 1000
    assert loss.empty().update([1], [[0, -np.inf]]).compute().log_loss == math.inf
    assert loss.empty().update([1, 0], [np.inf, -np.inf]).compute().log_loss == 0


def test_multilabel_entries_are_ignored_one_by_one():
    truth, scores = (
        [[1, -1], [0, 1], [-1, -1], [1, 0]],
        [[0.9, None], [0.6, 0.8], [0, 0], [0.7, 0.1]],
    )
    roc = sm.MultilabelROCAccumulator(["a", "b"], ignore=-1).update(truth, scores).compute()
    assert (roc.n, roc["a"].n, roc["b"].n, roc.macro.auc) == (3, 3, 2, 1)
    at_half = sm.MultilabelConfusionAccumulator(threshold=0.5, ignore=-1).update(truth, scores)
    assert (at_half.compute().subset_accuracy, at_half.compute().hamming_loss) == (2 / 3, 1 / 5)


def test_a_trailing_axis_of_one_is_dropped_beside_a_class_axis():
    table = np.eye(3)
    for make in (sm.MultilabelConfusionAccumulator, sm.MultilabelROCAccumulator):
        assert make().update(table[..., None], table[..., None]) == make().update(table, table)
    for make in CLASS_SCORES:
        assert make().update([[0], [1], [1]], table[..., None]) == make().update([0, 1, 1], table)


def test_lists_of_tags_keep_their_numbers():
    tags = pd.Series([["B", -100]])
    assert ConfusionAccumulator(ignore=-100).update(tags, [["B", "O"]]).compute().n == 1
