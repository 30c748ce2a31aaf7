"""The `to_dict()` of the confusion result of each slot of a state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.counting.cells import outcome_tallies
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.parts import State
from streammetrics.replay.reporting.blocks.columns import as_rows, listed
from streammetrics.results.base import ratio
from streammetrics.results.confusion import formulas
from streammetrics.results.rates import RATES, Outcomes, evaluate

MOST_CLASSES = 32  # as each slot gets a dense matrix


def confusion_dicts(state: State, ignore: Sequence[Label], *, is_binary: bool) -> list[Any]:
    """If all the rows together are `is_binary`, a slot with one true class has no macro average."""
    pairs, count = state["pairs"], len(state.rows)
    labels, side, tally = (
        pairs.labels,
        len(pairs.labels),
        pairs.totals.tally.with_fractional(state.fractional),
    )
    slots, rows, columns = pairs.coordinates()

    def per_slot(limb: Array) -> Array:
        totals: Array = limb.reshape(count, side).sum(1)
        return totals

    tallies = outcome_tallies(
        tally,
        slots * side + rows,
        slots * side + columns,
        count * side,
        lambda limb: per_slot(limb).repeat(side),
    )
    outcomes = Outcomes(*tallies.values().reshape(4, count, side))
    support = tally.regroup(slots * side + rows, count * side).values().reshape(count, side)
    occurs = (support > 0) | (outcomes.fp > 0)
    averaged = occurs & np.array([label not in ignore for label in labels])
    total = tally.regroup(slots, count).values()
    correct = tally.regroup(2 * slots + (rows == columns), 2 * count).values()[1::2]
    counted = tally.regroup(2 * slots + averaged[slots, rows], 2 * count).values()[1::2]
    undefined = np.where(is_binary & ((support > 0).sum(1) == 1), np.nan, 0)

    rates = {name: evaluate(rate.of, outcomes) for name, rate in RATES.items()}
    summed = Outcomes(*((column * averaged).sum(1, np.float64) for column in outcomes))
    weights = support * averaged
    weights = np.where(weights.any(1, keepdims=True), weights, averaged)
    averages = {
        "macro": {x: _mean(rates[x], averaged) + undefined for x in RATES},
        "weighted": {x: _mean(rates[x], weights) for x in RATES},
        "micro": {
            name: _mean(evaluate(rate.of, summed)[:, None], averaged.any(1, keepdims=True))
            for name, rate in RATES.items()
        },
    }
    shares = Outcomes(*(ratio(column, total[:, None].astype(np.float64)) for column in outcomes))
    matrices = np.zeros((count, side, side), total.dtype)
    matrices[slots, rows, columns] = tally.values()

    # Unless the labels were declared, a slot has only those that occur in it.
    shown = occurs | pairs.declared
    own = {"label": np.array(labels, object)[shown.nonzero()[1]]}
    own |= {x: y[shown] for x, y in (rates | {"support": support} | outcomes._asdict()).items()}
    classes, ends = as_rows(own), shown.sum(1).cumsum().tolist()
    classes_of = [classes[start:end] for start, end in zip([0, *ends], ends, strict=False)]
    tables = listed(matrices)
    for slot in np.flatnonzero(~shown.all(1)).tolist():
        tables[slot] = matrices[slot][shown[slot]][:, shown[slot]].tolist()
    return as_rows(
        {
            "n": state.rows,
            "labels": [[each["label"] for each in part] for part in classes_of],
            "correct": correct,
            "matrix": tables,
            "accuracy": ratio(correct, total),
            "balanced_accuracy": _mean(rates["recall"], support > 0) + undefined,
            "mcc": formulas.mcc(shares, _over_classes) + undefined,
            "kappa": formulas.kappa(shares, _over_classes),
            **{name: as_rows(part | {"support": counted}) for name, part in averages.items()},
            "classes": classes_of,
        }
    )


def _over_classes(values: Array) -> Array:
    totals: Array = values.sum(1)
    return totals


@np.errstate(all="ignore")
def _mean(values: Array, weights: Array) -> Array:
    """For each slot. An undefined rate counts as 0, as in every report."""
    weights = weights.astype(np.float64)
    weights = np.ldexp(weights, -np.frexp(weights.max(1, keepdims=True))[1])
    terms = np.where((weights > 0) & ~np.isnan(values), values * weights, 0)
    means: Array = terms.sum(1) / weights.sum(1)
    return means
