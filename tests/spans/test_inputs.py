"""Every form of a batch gives the same bytes, and a bad one is refused by its position."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import streammetrics as sm
from tests.spans.tagged import RAGGED, TAGS, logits, padded, sequences, words

TRUTH, PREDICTED = sequences()
TEMPLATE = sm.SpanAccumulator(TAGS)
WEIGHTS = np.arange(len(TRUTH)) % 4 / 2


@pytest.fixture(autouse=True, params=["short", "long"])
def _columns_are_read_as_if_they_were(request, monkeypatch):
    if request.param == "long":
        monkeypatch.setattr("streammetrics.inputs.readers.lists._FEW_FOR_POLARS", 0)
        monkeypatch.setattr("streammetrics.inputs.readers.vocabulary._ITEMS_AT_A_TIME", 7)


def fed(*batch, template=TEMPLATE, **columns):
    return template.empty().update(*batch, **columns)


WANTED, WEIGHTED = fed(TRUTH, PREDICTED), fed(TRUTH, PREDICTED, WEIGHTS)


@pytest.mark.parametrize("convert", RAGGED.values(), ids=RAGGED)
def test_ragged_columns(convert):
    truth, predicted = convert(words(TRUTH)), convert(words(PREDICTED))
    assert fed(truth, predicted) == fed(convert(TRUTH), predicted) == WANTED
    assert fed(truth, convert(PREDICTED), WEIGHTS) == WEIGHTED
    assert fed(convert(padded(TRUTH).tolist()), padded(PREDICTED, 0)) == WANTED
    undeclared = fed(truth, predicted, template=sm.SpanAccumulator())
    assert undeclared.compute().to_dict() == WANTED.compute().to_dict()


@pytest.mark.parametrize("form", ["lists", "pandas", "Arrow", "Arrow chunks", "Polars"])
def test_a_missing_sequence_or_tag_is_refused_unless_it_has_no_weight(form):
    good = [["B-PER"]] * 8
    for bad, place in ((None, "8"), ([None], "8, 0"), (["O", "O"], "8")):
        column = RAGGED[form]([*good, bad, ["O"]])
        others = [*good, ["O"], ["O"]]
        for name, batch in (("y_true", (column, others)), ("y_pred", (others, column))):
            with pytest.raises(ValueError, match=rf"{name}\[{place}\]"):
                fed(*batch)
            assert fed(*batch, [1] * 8 + [0, 1]) == fed(*[[*good, ["O"]]] * 2)


def test_padded_ids_tags_and_logits():
    truth, predicted = padded(TRUTH), padded(PREDICTED, 2)
    scores = logits(predicted)
    scores[truth == -100] = np.nan
    fixed = pa.array(truth.tolist(), pa.list_(pa.int64(), 20)), pl.Series(truth)
    for given in (truth, truth.astype(np.int8), truth * 1.0, truth[..., None], *fixed):
        assert fed(given, predicted) == fed(given, scores) == WANTED
    assert fed(truth, padded(PREDICTED)) == fed(truth, np.array(TAGS)[predicted]) == WANTED
    assert fed(y_true=truth, y_score=scores.tolist(), sample_weight=WEIGHTS) == WEIGHTED
    assert fed(TRUTH, [logits(np.array(row, int)) for row in PREDICTED], WEIGHTS) == WEIGHTED
    first = fed(truth, scores.swapaxes(1, 2), template=sm.SpanAccumulator(TAGS, class_axis=1))
    assert first.compute().to_dict() == WANTED.compute().to_dict()


def test_weights_for_tokens_are_a_mask():
    mask, truth, scores = padded(TRUTH) >= 0, padded(TRUTH, 1), logits(padded(PREDICTED, 3))
    assert fed(truth, scores, mask) == fed(truth, scores, mask.astype(int)) == WANTED
    assert fed(truth, scores, mask * WEIGHTS[:, None]) == WEIGHTED
    with pytest.raises(sm.BadValueError, match=r"sample_weight\[0, 1\] is 2: a sequence has one"):
        fed([[0, 1]], [[0, 1]], [[1, 2]])


def test_a_whole_weight_repeats_its_sequence():
    times = (WEIGHTS * 2).astype(int)
    repeated = [np.fromiter(rows, object).repeat(times) for rows in (TRUTH, PREDICTED)]
    assert fed(TRUTH, PREDICTED, times).compute().report(9) == fed(*repeated).compute().report(9)


def test_labels_may_be_a_mapping_and_may_have_padding():
    assert sm.SpanAccumulator({str(i): tag for i, tag in reversed([*enumerate(TAGS)])}) == TEMPLATE
    for ignore in (0, "[PAD]"):
        template = sm.SpanAccumulator(["[PAD]", "B-A", "I-A"], ignore=ignore)
        for truth in (np.array([[1, 2, 0]]), [[1, 2, 0]], [["B-A", "I-A", "[PAD]"]]):
            part = fed(truth, [[1, 0, 1]], template=template).compute()["A"]
            assert (part.tp, part.fp, part.fn) == (0, 1, 1)
    pieces = fed(
        [["B-A", "X", "I-A"]], [["B-A", "O", "I-A"]], template=sm.SpanAccumulator(ignore="X")
    )
    assert pieces.compute().micro.f1 == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": ["LABEL_0", "LABEL_1"]}, "labels has 'LABEL_0': a tag is"),
        ({"labels": {"O": 0, "B-A": 1}}, "map each id from 0 up to its tag"),
        ({"labels": range(3)}, "tags as text"),
        ({"labels": ["O", "S-A"], "scheme": "IOB2"}, "in IOB2"),
        ({"labels": TAGS, "ignore": 0}, "would drop every true 'O'"),
        ({"ignore": "O"}, "would drop every true 'O'"),
        ({"scheme": "strict"}, "scheme must be one of"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        sm.SpanAccumulator(**settings)


@pytest.mark.parametrize(
    ("labels", "truth", "predicted", "message"),
    [
        (None, ["O", "B"], ["O", "B"], r"y_true\[0\] is 'O': each row must be a sequence"),
        (None, pa.array(["O"]), ["O"], "each row must be a sequence"),
        (TAGS, np.zeros(4, int), np.zeros((4, 5)), "each row must be a sequence"),
        (None, [["O"], ["O", "ORG"]], [["O"], ["O", "O"]], r"y_true\[1, 1\] is 'ORG': a tag is"),
        (None, [["O"]], [["U-A"]], 'set scheme="BILOU"'),
        (None, [[0]], [[0]], "ids need their tags"),
        (None, np.zeros((1, 2), int), np.zeros((1, 2), int), "ids need their tags"),
        (None, [["O"]], np.zeros((1, 1, 5)), "need the tag of each column"),
        (None, [["O"]], [["O"], ["O"]], "y_pred has 2 sequences, but y_true has 1"),
        (TAGS, [["O"]], [["B-ORG"]], "not in labels"),
        (
            TAGS,
            np.array([[-100, -1]]),
            [[0, 0]],
            r"y_true\[0, 1\] is -1: labels has the ids 0 to 4",
        ),
        (TAGS, [[0, 0]], [[0, -100]], r"y_pred\[0, 1\] is -100: it marks padding"),
        (TAGS, [[0, 0]], np.array([[0, 0.7]]), r"y_pred\[0, 1\] is 0.7"),
        (TAGS, [[0, 0]], np.zeros((1, 2, 3)), "got 3 class columns, but labels calls for 5"),
        (TAGS, [[0, 0]], np.zeros((1, 3, 5)), r"y_pred has shape \(1, 3, 5\)"),
        (TAGS, np.zeros((2, 3), int), np.zeros((3, 2), int), r"y_pred has shape \(3, 2\)"),
        (TAGS, [[0, 0], [0]], np.zeros((2, 2, 5)), "pad them too"),
        (TAGS, np.zeros((1, 2, 5)), [[0, 0]], "the truth comes first"),
        (TAGS, [[-100, 0]], np.full((1, 2, 5), np.nan), r"y_pred\[0, 1, 0\] is nan"),
        (TAGS, [[0], [0]], [np.ones((1, 5)), np.full((1, 5), np.nan)], r"y_pred\[1, 0, 0\] is nan"),
    ],
)
def test_a_bad_batch_is_refused_whole(labels, truth, predicted, message):
    accumulator = sm.SpanAccumulator(labels).update([["B-PER"]], [["B-PER"]])
    before = accumulator.to_bytes()
    with pytest.raises(ValueError, match=message):
        accumulator.update(truth, predicted)
    assert accumulator.to_bytes() == before


def test_inputs_are_not_kept_and_empty_ones_leave_no_trace():
    truth = np.array([[1, 2]], np.int16)
    accumulator = fed(truth, truth)
    truth[:] = 0
    for nothing in ([], [[]], np.empty((0, 4), int), np.full((2, 3), -100), pa.array([[]])):
        accumulator.update(nothing, nothing)
    assert accumulator == fed([[1, 2]], [[1, 2]])
