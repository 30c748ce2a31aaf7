"""Keys, steps, units and losses go with whole sequences."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import strategies as st
from seqeval.metrics import f1_score

import streammetrics as sm
from streammetrics import testing
from tests.spans.tagged import RAGGED, TAGS, logits, padded, sequences, words

TRUTH, PREDICTED = sequences(300)
KEYS = np.arange(300) % 5


@dataclass
class Ragged(testing.Subject):
    def batch(self, rows):
        """The two sequences of a row are drawn apart, so each is cut to the shorter."""
        batch = super().batch(rows)
        lengths = [min(len(row["y_true"]), len(row["y_pred"])) for row in rows]
        for name in ("y_true", "y_pred"):
            batch[name] = [tags[:n] for tags, n in zip(batch[name], lengths, strict=True)]
        return batch


@pytest.mark.parametrize("law", testing.LAWS)
def test_the_laws_hold_for_ragged_lists(law):
    tags = st.lists(
        st.sampled_from(["O", "B-a", "I-a", "E-a", "S-猫", "I"]), min_size=1, max_size=5
    )
    law(Ragged(sm.SpanAccumulator, {"y_true": tags, "y_pred": tags}, {"y_pred": "ORG"}))


def peer(chosen):
    return f1_score(
        *([words(ids)[i] for i in np.flatnonzero(chosen)] for ids in (TRUTH, PREDICTED))
    )


def test_groups_and_windows():
    template = sm.SpanAccumulator(TAGS)
    grouped = sm.Grouped(template).update(padded(TRUTH), logits(padded(PREDICTED, 0)), by=KEYS)
    assert grouped == grouped.empty().update(TRUTH, PREDICTED, by=KEYS)
    wanted, result = [peer(key == KEYS) for key in range(5)], grouped.compute()
    assert result.column("micro_f1") == pytest.approx(wanted)
    assert result.worst("micro_f1") == np.argmin(wanted)
    for name in result.overall.scalars().keys() - {"n"}:
        column = template.column(grouped.state()["groups"].inner, name, 0.0)
        assert column == pytest.approx([group.scalars()[name] for group in result.values()])
    window = sm.Window(template, 2).update(TRUTH, PREDICTED, step=KEYS)
    assert window.compute().micro.f1 == pytest.approx(peer(KEYS > 2))
    with pytest.raises(ValueError, match="by has shape"):
        grouped.update(padded(TRUTH), padded(PREDICTED), by=padded(TRUTH))


def test_a_jackknife_resamples_units_and_compares_taggers():
    def counted(predicted, copies=1):
        jackknife = sm.Jackknife(sm.SpanAccumulator(TAGS))
        return jackknife.update(TRUTH * copies, predicted * copies, unit=[*range(300)] * copies)

    low, high = counted(PREDICTED).compute().interval("micro_f1")
    assert low < peer(KEYS >= 0) < high < low + 0.12
    assert tuple(counted(PREDICTED, 3).compute().interval("micro_f1")) == pytest.approx((low, high))
    assert counted(PREDICTED).compute().interval("f1_PER").low > 0.6


@pytest.mark.parametrize("convert", RAGGED.values(), ids=RAGGED)
def test_a_loss_counts_once_for_each_sequence(convert):
    both = sm.Collection(spans=sm.SpanAccumulator(TAGS), loss=sm.MeanAccumulator("loss"))
    assert both.update(convert(TRUTH), convert(PREDICTED), loss=0.5).compute()["loss"].sum == 150


def test_a_rare_type_has_as_wide_an_interval_as_a_rare_class():
    truth = ["B-PER"] * 500 + ["B-LOC"] * 3
    predicted, unit = ["O", *truth[1:]], np.arange(503)
    spans = sm.Jackknife(sm.SpanAccumulator())
    result = spans.update([[x] for x in truth], [[x] for x in predicted], unit=unit).compute()
    assert result.interval("recall_LOC") == pytest.approx((0.44, 1), abs=0.005)  # Wilson's
    tokens = sm.Jackknife(sm.ConfusionAccumulator()).update(truth, predicted, unit=unit).compute()
    expected = tokens.without("O").interval("macro_recall")
    assert result.interval("macro_recall") == pytest.approx(expected) and expected.low < 0.75
    assert result.without("LOC").interval("macro_recall") == result.interval("recall_PER")
