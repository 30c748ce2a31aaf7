"""Bad input gets an error that names the cause, and changes nothing."""

import pickle
import re
from math import inf, nan

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streammetrics as sm
from streammetrics import ConfusionAccumulator as Confusion
from streammetrics import ROCAccumulator as ROC
from streammetrics.inputs.labels import codebook, keys

TABLE = [[0.2, 0.8], [0.6, 0.4]]
SWAPPED = pd.DataFrame({"b": [1], "a": [0]})
BATCHES = [
    (ROC(), ([0, 1, 0, 1], [0.1, 0.8, nan, 0.6]), "y_score[2] is nan"),
    (ROC(), ([0, 1, 0], [0.1, None, nan], [0, 1, 1]), "y_score[1] is None"),
    (ROC(), ([0, 1], ["0.1", "0.2"]), "y_score[0] is '0.1'"),
    (ROC(), ([0, 1], [1j, 2j]), "y_score[0] is 1j"),
    (ROC(), ([0, 1], np.ma.array([1, 2], mask=[0, 1])), "y_score[1] is None"),
    (
        ROC(),
        ([0.05, 0.95], [0, 1]),
        "y_true[0] is 0.05: it must be an integer or a string; y_true comes first",
    ),
    (ROC(), ([1, 2], [0, 1]), "y_true[1] is 2: without pos_label="),
    (ROC(), (["a", "b"], [0, 1]), "y_true[0] is 'a': without pos_label="),
    (ROC(), ([1, 0, -1], [0, 1, 2]), "y_true[2] is -1: truth has both 0 and -1"),
    (ROC().update([-1], [0]), ([1, 0], [0, 1]), "y_true[1] is 0: truth has both 0 and -1"),
    (ROC("1"), ([1, 0], [0, 1]), "pos_label is '1'; use numbers or strings"),
    (ROC(1), (["1", 0], [0, 1]), "y_true[0] is '1': pos_label is 1"),
    (ROC(), ([0, 1], TABLE), "pass the positive class's score alone"),
    (ROC(), {"y_true": [0], "y_pred": [0]}, "no y_score"),
    (ROC(), ([0, 1], [0.5]), "y_score has shape (1,), but the rows of y_true have shape (2,)"),
    (ROC(), ([], [0.5]), "y_score has shape (1,)"),
    (Confusion(), ([0, 1], [[0.1, 0.2, 0.9], [0.1, nan, 0.9]]), "y_pred[1, 1] is nan"),
    (Confusion(), ([0, 1, 1], [0, 1, 1], [1, 3, -1]), "sample_weight[2] is -1"),
    (Confusion(), ([0, 1], [0, 1], [1, inf]), "sample_weight[1] is inf"),
    (Confusion(), ([0, 1], [0, 1], [nan, 1]), "sample_weight[0] is nan"),
    (Confusion(), ([0, 1], [0, 1], [1]), "sample_weight has shape (1,)"),
    (Confusion(), ([3, 7, 7], ["3", "7", "7"]), "y_true holds numbers and y_pred holds strings"),
    (Confusion(), (["a"], [0]), "y_true holds strings and y_pred holds numbers"),
    (Confusion().update([3], [3]), (["a", "3"], ["a", "a"]), "y_true[1] is '3': 3 is also one"),
    (Confusion().update(["3"], ["3"]), ([1, 2], [2, 3]), "y_pred[1] is 3: '3' is also one"),
    (Confusion(ignore="-100"), ([-100], [1]), "ignore has '-100'"),
    (
        Confusion(),
        ([0, 1], [0.2, 0.9]),
        "y_pred[0] is 0.2: it must be an integer or a string; for one score per row set thresh",
    ),
    (Confusion(), ([0.05, 0.95], [0, 1]), "y_true comes first"),
    (Confusion(), ([[0, 1], [2, nan]], [[0, 1], [2, 3]]), "y_true[1, 1] is nan: it is missing"),
    (Confusion(), (["a", None], ["a", "b"]), "y_true[1] is None: it is missing"),
    (Confusion(), (pd.Series(["a", None]), ["a", "b"]), "y_true[1] is None: it is missing"),
    (Confusion(), (pd.array([1, None]), [1, 1]), "y_true[1] is None: it is missing"),
    (Confusion(), (pd.Series([1, pd.NA]), [1, 1]), "y_true[1] is <NA>: it is missing"),
    (Confusion(), (["a", "b"], pl.Series(["a", None])), "y_pred[1] is None: it is missing"),
    (Confusion(), (pa.array([None, 1]), [1, 1]), "y_true[0] is None: it is missing"),
    (Confusion(), ([b"a"], [b"a"]), "y_true[0] is b'a'"),
    (Confusion(), ([{}], [1]), "y_true[0] is {}"),
    (Confusion(), (np.array(["2020-01-01"], "M8[ns]"), [1]), "must be an integer or a string"),
    (Confusion(), ([1], [inf]), "y_pred[0] is inf"),
    (
        Confusion(),
        ([1], [0, 1, 1]),
        "y_pred has shape (3,), but the rows of y_true have shape (1,)",
    ),
    (Confusion(), (["a"], pd.Series(["a", "b"])), "y_pred has shape (2,)"),
    (Confusion(), ([[0, 1], [2]], [0, 1]), "y_true is not an array with one shape"),
    (Confusion([0, 1]), ([0, 1, 1], [1, 5, 2]), "y_pred[1] is 5: it is not in labels=[0, 1]"),
    (Confusion([0, 1]), ([0, -1], [1, 1]), "y_true[1] is -1: it is not in labels"),
    (
        Confusion(["a", "b", "c"]),
        (["a", "b"], TABLE),
        "got 2 class columns, but labels calls for 3",
    ),
    (Confusion(), ([0, -100], TABLE), "y_true[1] is -100: the scores have classes 0 to 1"),
    (Confusion(), (["a", "b"], TABLE), "name other classes with labels="),
    (Confusion(threshold=0.5), ([0, 1], TABLE), "threshold= takes one score per row"),
    (ROC(1, ignore="-1"), ([0, -1], [0, 1]), "y_true[1] is -1: ignore has '-1'"),
    (sm.TopKAccumulator(ignore="0"), ([1, 0], TABLE), "y_true[1] is 0: ignore has '0'"),
    (Confusion(ignore=-100), (["a", "-100"], ["a", "a"]), "y_true[1] is '-100': ignore has -100"),
    (Confusion(), (pd.Series([["a", nan]]), [["a", "b"]]), "y_true[0, 1] is nan: it is missing"),
    (Confusion(["a", "b"]), (["a"], SWAPPED), "put them in the order ['a', 'b']"),
    (sm.MulticlassROCAccumulator(["a", "b"]), (["a"], SWAPPED), "put them in the order"),
    (sm.MultilabelROCAccumulator(), (SWAPPED[["a", "b"]], SWAPPED), "y_score has the columns"),
    (sm.MultilabelConfusionAccumulator(["a", "b"]), (SWAPPED, [[0, 1]]), "y_true has the columns"),
    (
        sm.Window(ROC(), 2),
        {"y_true": [0], "y_score": [0], "step": np.array([1], "m8[ns]")},
        "step[0]",
    ),
    (Confusion(), ["cat", "dog"], "a lone list of values"),
    (Confusion(), [0, 1, 1, 0], "the batch has 4 items"),
    (Confusion(), np.zeros((2, 5)), "the batch is a lone ndarray"),
    (Confusion(), {"label": [0], "y_pred": [0]}, "the batch has ['label', 'y_pred']"),
    (
        sm.MulticlassROCAccumulator(),
        ([0], [[0.5, 2]]),
        "y_score[0, 1] is 2.0: a probability is between 0 and 1; for other scores set scale=",
    ),
    (sm.MulticlassROCAccumulator(), ([0, 1], [0.5, 0.5]), "class scores need"),
    (sm.TopKAccumulator().update([0], [[1, 2, 3]]), ([0, 1], TABLE), "earlier rows had 3"),
    (sm.TopKAccumulator(), ([0, 1], [[1, 2], [nan, 0]]), "y_score[1, 0] is nan"),
    (sm.CalibrationAccumulator(), ([0], [-0.1]), "y_score[0] is -0.1"),
    (sm.CalibrationAccumulator(), ([0], [[0.9, 0.9]]), "must sum to 1"),
    (sm.CalibrationAccumulator().update([0], [0.5]), ([0, 1], TABLE), "earlier rows had one score"),
    (sm.MultilabelROCAccumulator(), ([0, 1], [0.5, 0.5]), "multilabel truth is (rows, labels)"),
    (sm.MultilabelROCAccumulator(), ([[0, 1], [2, 1]], TABLE), "y_true[1, 0] is 2"),
    (sm.MultilabelConfusionAccumulator(), ([[0, 1], [1, 1]], TABLE), "for scores, set threshold="),
    (sm.Grouped(Confusion()), ([0], [0]), "update(batch, by=keys)"),
    (sm.Grouped(Confusion()), {"y_true": [0], "y_pred": [0], "by": [None]}, "by[0] is None"),
    (sm.Grouped(Confusion()), {"y_true": [0], "y_pred": [0], "by": [1, 2]}, "by has shape (2,)"),
    (sm.Grouped(ROC(), "site"), {"y_true": [0], "y_score": [0], "by": [1]}, "a column 'site'"),
    (sm.Window(Confusion(), 2), ([0], [0]), "update(batch, step=steps)"),
    (sm.Window(Confusion(), 2), {"y_true": [0], "y_pred": [0], "step": 0.5}, "step[0] is 0.5"),
]


@pytest.mark.parametrize(
    ("accumulator", "batch", "message"), BATCHES, ids=[b[2][:40] for b in BATCHES]
)
def test_a_bad_batch(accumulator, batch, message):
    before = accumulator.to_bytes()
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        accumulator.update(batch)
    assert accumulator.to_bytes() == before
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("classes", [3, 30, 300])
@pytest.mark.parametrize("make", [Confusion, sm.TopKAccumulator])
def test_a_nan_deep_in_a_large_batch(make, classes):
    scores = np.random.default_rng(0).random((9000, classes), np.float32)
    scores[8123, 2] = -nan
    with pytest.raises(sm.BadValueError) as caught:
        make().update(np.zeros(9000, int), scores)
    assert caught.value.position == (8123, 2)


@pytest.mark.parametrize(
    "template",
    [Confusion(range(3), ignore=1), Confusion(threshold=0.5), ROC(ignore=1), ROC()],
    ids=repr,
)
@pytest.mark.parametrize("truth", [[0, 1], [0, 2], [0, -1], [0, 3], [0.0, 0.5], [True, False], [0]])
@pytest.mark.parametrize("values", [[0, 2], [0, 3], [-1, 0], [0.0, 0.7], [0.0, nan]])
def test_the_shortcut_for_bare_arrays_takes_and_refuses_the_same(template, truth, values):
    def outcome(batch):
        try:
            return template.empty().update([0], [0]).update(batch).to_bytes()
        except ValueError as error:
            return str(error)

    truth, values = np.array(truth), np.array(values)
    assert outcome((truth, values)) == outcome([truth, values])


def test_a_refused_batch_teaches_nothing():
    confusion, roc, top = Confusion(), sm.Grouped(ROC()), sm.TopKAccumulator()
    for refused in (
        lambda: confusion.update([3, 5], [3, 0.5]),
        lambda: roc.update([-1, 1], [0, nan], by=[3, 3]),
        lambda: top.update([0], [[nan, 0, 0]]),
    ):
        with pytest.raises(ValueError):
            refused()
    assert confusion.update(["3"], ["5"]).compute().labels == ("3", "5")
    assert roc.update([0], [1], by="3").compute().n == top.update([0, 1], TABLE).compute().n - 1


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (ROC(max_bins=5), ROC(max_bins=6), "max_bins differs: 5 and 6"),
        (Confusion([0, 1]), Confusion([1, 0]), "labels differs: (0, 1) and (1, 0)"),
        (Confusion(), ROC(), "a ConfusionAccumulator with a ROCAccumulator"),
        (Confusion(), b"bytes", "with a bytes"),
        (sm.Collection(a=ROC()), sm.Collection(b=ROC()), "members differ: ['a'] and ['b']"),
        (
            sm.Grouped(sm.Collection(a=ROC())),
            sm.Grouped(sm.Collection(a=ROC(1))),
            "template.a.pos_label differs: None and 1",
        ),
        (Confusion().update([3], [3]), Confusion().update(["0", "3"], ["0", "0"]), "3 is also one"),
        (ROC().update([0], [0]), ROC().update([-1], [0]), "both 0 and -1"),
        (
            sm.CalibrationAccumulator().update([0], [0]),
            sm.CalibrationAccumulator().update([-1], [0]),
            "both 0 and -1",
        ),
    ],
)
def test_a_bad_merge(first, second, message):
    before = first.to_bytes()
    with pytest.raises(ValueError, match=re.escape(message)):
        first.merge(second)
    assert first.to_bytes() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Confusion(10), "labels=range(10)"),
        (lambda: Confusion({"a", "b"}), "in order"),
        (lambda: Confusion({"dog": 1, "cat": 0}), "in order"),
        (lambda: Confusion().update([1, 0, 1], None), "y_pred or y_score is missing"),
        (lambda: Confusion([1, 1.0]), "1 more than once"),
        (lambda: Confusion([1, "1"]), "both 1 and '1'"),
        (lambda: Confusion([]), "between 1 and"),
        (lambda: Confusion(range(10**12)), "between 1 and 1,000,000"),
        (lambda: Confusion([0.5]), "integers or strings"),
        (lambda: Confusion([0, 1, 2], threshold=0.5), "[negative, positive]"),
        (lambda: Confusion(threshold=nan), "must be a number"),
        (lambda: ROC(max_bins=0), "max_bins must be an integer"),
        (lambda: ROC(1, ignore=1), "also in ignore"),
        (lambda: sm.CalibrationAccumulator(scale="raw"), "'probability', 'logit'"),
        (lambda: sm.TopKAccumulator(0), "k must be"),
        (lambda: sm.Window(ROC(), 0), "size must be"),
        (lambda: sm.Grouped(ROC), "must be an accumulator"),
        (lambda: sm.Collection(), "needs members"),
        (lambda: Confusion().update([0], [0], by=[1]), "Grouped"),
        (lambda: Confusion().update([0], [0], step=1), "Window"),
        (lambda: Confusion().update(y_true=[0]), "y_pred or y_score is missing"),
        (lambda: Confusion().update(([0], [0], [1]), sample_weight=[1]), "given twice"),
        (lambda: Confusion().compute(zero_division="warn"), "0, 1 or nan"),
        (lambda: Confusion().load_state_dict(ROC().state_dict()), "cannot combine"),
        (lambda: Confusion().load_state_dict({}), "state_dict()"),
        (lambda: Confusion(range(20_000)).compute().matrix, "past the limit"),
    ],
)
def test_a_bad_call(call, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        call()


def test_row_ids_as_labels_or_groups(monkeypatch):
    ids, zeros = np.arange(3 * codebook.MAX_LABELS), np.zeros(3 * codebook.MAX_LABELS, int)
    with pytest.raises(ValueError, match=r"more than 1,000,000 distinct labels.*row ids"):
        Confusion().update(ids, zeros)
    assert keys.MAX_GROUPS == 50_000_000
    monkeypatch.setattr(keys, "MAX_GROUPS", 1_000_000)
    with pytest.raises(ValueError, match=r"more than 1,000,000 distinct groups.*row ids"):
        sm.Grouped(Confusion()).update(zeros, zeros, by=ids)


def test_endless_nesting():
    accumulator = ROC()
    with pytest.raises(ValueError, match="nest at most 16 deep"):
        for _ in range(17):
            accumulator = sm.Collection(inner=accumulator)


def test_ignore_is_checked_against_the_labels_that_a_threshold_implies():
    with pytest.raises(ValueError, match="ignore has '1' but labels has 1"):
        sm.ConfusionAccumulator(threshold=0.5, ignore="1")
