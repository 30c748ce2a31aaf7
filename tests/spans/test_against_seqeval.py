"""The real seqeval is the reference, on any tags in any order."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval import metrics as seqeval
from seqeval import scheme as schemes

import streammetrics as sm

pytestmark = pytest.mark.filterwarnings("ignore:::seqeval")
PREFIXES = {None: "BIES", "IOB2": "BI", "IOE2": "IE", "IOBES": "BIES", "BILOU": "BILU"}


def tags_of(scheme, types=("-PER", "-LOC")):
    return ["O", *(prefix + name for prefix in PREFIXES[scheme] for name in types)]


def assert_agrees(truth, predicted, scheme, zero_division=0):
    mode = {"mode": "strict", "scheme": getattr(schemes, scheme)} if scheme else {}
    accumulator = sm.SpanAccumulator(scheme=mode.get("scheme"))
    result = accumulator.update(truth, predicted).compute(zero_division)
    assert result.token_accuracy == pytest.approx(seqeval.accuracy_score(truth, predicted))
    assert result.micro.f1 == pytest.approx(seqeval.f1_score(truth, predicted, **mode))
    if not result.labels:  # seqeval has no report then
        return None
    report = seqeval.classification_report(
        truth, predicted, output_dict=True, zero_division=zero_division, **mode
    )
    assert [*result.labels, "micro avg", "macro avg", "weighted avg"] == list(report)
    for name, wanted in report.items():
        part = result[name] if name in result else getattr(result, name.split()[0])
        rates = np.nan_to_num([part.precision, part.recall, part.f1], nan=zero_division)
        assert [*rates, part.support] == pytest.approx(list(wanted.values())), name
    return result, mode


@pytest.mark.parametrize("scheme", PREFIXES)
@settings(max_examples=3 * settings().max_examples)
@given(data=st.data())
def test_any_short_sequences(scheme, data):
    tags = st.sampled_from(tags_of(scheme, ("-A", "-a-b", "", "-", "-A-", "-猫")))
    tokens = st.tuples(tags, tags) | tags.map(lambda tag: (tag, tag))
    rows = data.draw(st.lists(st.lists(tokens, max_size=7), min_size=1, max_size=4).filter(any))
    assert_agrees(*([[token[side] for token in row] for row in rows] for side in (0, 1)), scheme)


@pytest.mark.parametrize("scheme", PREFIXES)
def test_many_sequences_and_the_text_of_the_report(scheme, monkeypatch):
    monkeypatch.setattr("streammetrics.accumulators.spans._TOKENS_AT_A_TIME", 300)
    rng, tags = np.random.default_rng(0), np.array(tags_of(scheme))
    truth = [rng.choice(tags, length) for length in rng.integers(12, size=400)]
    predicted = [np.where(rng.random(len(x)) < 0.8, x, rng.choice(tags, len(x))) for x in truth]
    truth, predicted = ([row.tolist() for row in rows] for rows in (truth, predicted))
    result, mode = assert_agrees(truth, predicted, scheme)
    assert result.report(3) == seqeval.classification_report(truth, predicted, digits=3, **mode)


def test_zero_division():
    result, _ = assert_agrees([["B-A", "B-B", "O"]], [["B-A", "O", "B-C"]], None, 1)
    assert result.macro.precision == 2 / 3


def test_fbeta():
    truth, predicted = [["B-A", "B-A", "B-B", "O"]], [["B-A", "O", "B-B", "O"]]
    result = sm.SpanAccumulator().update(truth, predicted).compute()
    for name in ("micro", "macro", "weighted"):
        wanted = seqeval.sequence_labeling.precision_recall_fscore_support(
            truth, predicted, average=name, beta=2
        )
        assert getattr(result, name).fbeta(2) == pytest.approx(wanted[2])
    assert result["A"].fbeta(2) == pytest.approx(5 / 9)
