"""The `to_dict()` of the binary ROC or calibration result of each slot of a state."""

from typing import Any

import numpy as np

from streammetrics.accumulators import calibration
from streammetrics.accumulators.base import Accumulator
from streammetrics.counting.histogram.bins import Bins
from streammetrics.inputs.arrays import Array
from streammetrics.parts import State
from streammetrics.replay.reporting.blocks.columns import as_rows, listed
from streammetrics.results.base import ratio
from streammetrics.results.roc.areas.ranking import Ranking
from streammetrics.results.roc.areas.segments import Segments


def roc_dicts(state: State) -> list[Any]:
    """None for a slot whose scores share bins. Such a slot has many rows, so there are few."""
    bins: Bins = state["scores"].to_bins(state.fractional)
    ranking, count = Ranking(bins), len(state.rows)
    metrics = {"auc": ranking.auc, "average_precision": ranking.average_precision}
    columns: dict[str, Any] = {"n": state.rows, "support": ranking.support}
    columns |= {"exact": [True] * count, "crowded": [[] for _ in range(count)]}
    for name, values in (metrics | _from_curves(bins)).items():
        columns |= {name: values, f"{name}_bounds": np.stack([values, values], 1)}
    is_binned = Segments(bins.starts).max(bins.low != bins.high).tolist()
    return [None if x else row for x, row in zip(is_binned, as_rows(columns), strict=True)]


@np.errstate(all="ignore")
def _from_curves(bins: Bins) -> dict[str, Array]:
    """KS and EER, from the point that takes in each bin and all those above it."""
    histograms, size = Segments(bins.starts), len(bins.low)
    firsts, sizes = bins.starts[:-1], np.diff(bins.starts)

    def outcomes(limb: Array) -> Array:
        found = []
        for own in (limb[::2], limb[1::2]):
            below = own.cumsum() - own
            below -= below[firsts].repeat(sizes)
            found += [below, histograms.sum(own).repeat(sizes) - below]
        return np.concatenate(found)

    tn, fp, fn, tp = bins.tally.apply(outcomes, 4 * size).floats().reshape(4, -1)
    fpr, tpr = fp / (fp + tn), tp / (tp + fn)
    excess = fpr - fn / (fn + tp)
    after = firsts + (histograms.sum(excess >= 0) - 1).clip(0)
    has_before = after + 1 < bins.starts[1:]  # or else it is the point that takes in nothing
    before = (after + 1).clip(max=size - 1)
    share = excess[after] / (excess[after] - np.where(has_before, excess[before], -1))
    eer = fpr[after] - share * (fpr[after] - np.where(has_before, fpr[before], 0))
    return {"ks": histograms.max(abs(tpr - fpr)), "eer": eer}


def calibration_dicts(accumulator: Accumulator[Any], state: State) -> list[Any]:
    names = [x for x in accumulator.result(state.take(np.arange(1)), 0.0).scalars() if x != "n"]
    totals = calibration.totals_of(state)
    weights = totals.hits + totals.misses
    used = weights > 0
    ends = used.sum(1).cumsum().tolist()

    def of_slots(table: Array) -> list[Any]:
        values = listed(table[used])
        return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    curves = (of_slots(ratio(table, weights)) for table in (totals.hits, totals.confidence))
    return as_rows(
        {
            "n": state.rows,
            **{name: accumulator.column(state, name, 0.0) for name in names},
            "reliability_curve": list(map(list, zip(*curves, strict=True))),
            "bin_support": of_slots(weights),
        }
    )
