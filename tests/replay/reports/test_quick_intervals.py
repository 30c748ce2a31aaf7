import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score

from streammetrics import ConfusionAccumulator, ROCAccumulator
from streammetrics.replay import replay
from streammetrics.results.uncertainty.counts import ScoreCounts
from streammetrics.results.uncertainty.macro import macro_interval
from tests.replay.reports.logs import fraud

SCORERS = {"precision": precision_score, "recall": recall_score, "f1": f1_score}


def guesses(classes, rows, seed=0, right=0.7):
    rng = np.random.default_rng(seed)
    label = rng.integers(classes, size=rows)
    return label, np.where(rng.random(rows) < right, label, rng.integers(classes, size=rows))


@pytest.mark.parametrize("rows", [40, 5000])
def test_resampled_curves_have_the_metrics_of_their_own_results(rows):
    frame = fraud(rows, 0.3)
    counts = ScoreCounts(ROCAccumulator().update(frame.label, frame.score).compute(), fine=False)
    table = np.random.default_rng(0).standard_gamma(counts.totals, (60, len(counts.totals)))
    samples = counts.samples(table)
    results = [samples.result_at(line) for line in range(len(table))]
    for name in ("auc", "average_precision", "ks"):
        assert samples.column(name) == pytest.approx([getattr(x, name) for x in results], abs=1e-12)


@pytest.mark.parametrize("rate", SCORERS)
def test_a_macro_interval_is_that_of_leaving_out_each_row(rate):
    label, pred = guesses(8, 300)
    result = ConfusionAccumulator().update(label, pred).compute()
    cells, counts = np.unique(label * 8 + pred, return_counts=True)
    places = [np.flatnonzero(label * 8 + pred == cell)[0] for cell in cells]
    value = SCORERS[rate](label, pred, average="macro")
    without = [SCORERS[rate](*np.delete([label, pred], x, 1), average="macro") for x in places]
    changes = np.repeat(without, counts) - value
    spread, bias = 1.959964 * changes.std() * np.sqrt(300), changes.sum()
    expected = value - spread - max(bias, 0), value + spread + max(-bias, 0)
    assert macro_interval(result, rate, 0.95) == pytest.approx(expected, abs=1e-6)


def test_a_macro_interval_allows_for_mistakes_that_were_not_seen():
    result = ConfusionAccumulator().update(*guesses(8, 300, right=1)).compute()
    low, high = macro_interval(result, "recall", 0.95)
    assert 0.97 < low < 0.99 and high == 1


def test_many_classes_have_macro_intervals_like_those_of_resampling():
    label, pred = guesses(40, 4000)
    frame = pd.DataFrame({"label": label, "pred": pred, "w": 1 + label % 2})
    report = replay(frame)
    figure = report.to_dict()["summary"]["figures"]["confusion.macro.f1"]
    (low, high), resampled = figure["interval"], report["confusion"].interval("macro_f1")
    assert low < figure["value"] < high
    assert 1 <= (high - low) / (resampled.high - resampled.low) < 1.15  # it allows for the bias
    weighted = replay(frame, weight="w").to_dict()["summary"]["figures"]
    assert weighted["confusion.macro.f1"]["interval"] is None


@pytest.mark.parametrize(
    "limits",
    [
        {"fail_over": {"calibration.ece": 5}},
        {"fail_over": {"groups.*.confusion.classes.1.fpr": 2}},
        {"fail_under": {"roc.auc": -0.8}},
    ],
)
def test_a_limit_that_no_value_could_break_is_refused(limits):
    with pytest.raises(ValueError, match="would pass any model"):
        replay(fraud(200), by="region").checked(**limits)
