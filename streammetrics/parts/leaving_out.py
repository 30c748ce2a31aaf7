"""For each slot of a state, the state of all the other slots that have its parent.

Totals are exact, so that is the parent's total less the slot's own. Histograms thereby keep the
cuts of their parent's, and differ only by the rows that were left out.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from streammetrics.counting.histogram.bins import Bins, paired
from streammetrics.counting.runs import lengths_of, offsets
from streammetrics.counting.sparse import Sparse
from streammetrics.counting.tally import Tally
from streammetrics.inputs.arrays import Array
from streammetrics.parts.histograms import Histograms
from streammetrics.parts.marks import Marks
from streammetrics.parts.moments import Moments
from streammetrics.parts.pairs import Pairs
from streammetrics.parts.part import Layout, Part
from streammetrics.parts.state import State
from streammetrics.parts.totals import Totals


def without_each(state: State, parents: Array, pooled: State, chosen: Array) -> State:
    """A slot for each of the `chosen`, which rise. `pooled` has a slot for each parent."""
    sources, parts = parents.take(chosen), dict[str, Part]()
    for name, total in pooled.parts.items():
        own = state[name]
        if type(total) is Marks:  # facts about the whole stream, such as its number of classes
            parts[name] = total.take(sources)
        elif type(total) is Totals:
            parts[name] = _totals(total.take(sources), own.take(chosen))
        elif type(total) is Moments:
            parts[name] = Moments(_totals(total.totals.take(sources), own.totals.take(chosen)))
        elif type(total) is Pairs:
            cells = len(total.labels) ** 2
            left = _sparse(total.totals.take(sources, cells), own.totals.take(chosen, cells))
            parts[name] = replace(total, totals=left).compacted()
        elif isinstance(total, Histograms):
            parts[name] = replace(total, bins=_bins(total, own.take(chosen).bins, sources))
        else:
            parts[name] = _by_adding(own, parents, chosen)
    rows = pooled.rows.take(sources) - state.rows.take(chosen)
    return State(rows, pooled.has_fractions.take(sources), parts)


def _less(total: Tally, cells: Array, own: Tally) -> Tally:
    """It takes over the dict of limbs in `total`, but changes none of its arrays."""
    for place, limb in own.limbs.items():
        if place not in total.limbs:
            total.limbs[place] = np.zeros(total.size, np.int64)
        total.limbs[place] = total.limbs[place].astype(np.int64)
        np.subtract.at(total.limbs[place], cells, limb.astype(np.int64))
    return total.carried()


def _sparse(total: Sparse, own: Sparse) -> Sparse:
    kept, tally = _less(total.tally, total.keys.searchsorted(own.keys), own.tally).sparse()
    return Sparse(total.keys.take(kept), tally)


def _totals(total: Totals, own: Totals) -> Totals:
    sums = {x: _sparse(part, own.sums.get(x, Sparse.empty())) for x, part in total.sums.items()}
    return replace(total, sums={name: part for name, part in sums.items() if len(part.keys)})


def _bins(pooled: Histograms, own: Bins, sources: Array) -> Bins:
    histograms = (sources[:, None] * pooled.width + np.arange(pooled.width)).ravel()
    every, total = pooled.bins, pooled.bins.take(histograms)
    wanted = _ordered(histograms, own)
    places = _ordered(np.arange(len(every.rows)), every).searchsorted(wanted, "right") - 1
    places += (total.starts[:-1] - every.starts.take(histograms)).repeat(lengths_of(own.starts))
    tally = _less(Tally(total.tally.size, dict(total.tally.limbs)), paired(places), own.tally)
    occupied = tally.occupied()
    is_kept = occupied[::2] | occupied[1::2]
    total = replace(total, tally=tally, rows=total.rows - own.rows)
    if is_kept.all():
        return total
    kept = np.flatnonzero(is_kept)
    low = total.low.take(kept)
    high = low if total.high is total.low else total.high.take(kept)
    starts = offsets(is_kept).take(total.starts)
    return replace(total, starts=starts, low=low, high=high, tally=tally.take(paired(kept)))


def _ordered(histograms: Array, bins: Bins) -> Array:
    """A key for each bin. Complex numbers sort by their real part, and then by the other."""
    keys = np.empty(len(bins.low), np.complex128)
    keys.real, keys.imag = histograms.repeat(lengths_of(bins.starts)), bins.low
    return keys


def _by_adding(part: Any, parents: Array, chosen: Array) -> Part:
    """For a part of the user's own, which can only add: each round adds one sibling to each."""
    first = parents.searchsorted(parents.take(chosen))
    sizes = parents.searchsorted(parents.take(chosen), "right") - first
    draft = part.draft(Layout.apart(len(chosen)))
    for shift in range(1, sizes.max(initial=0)):
        targets = np.flatnonzero(sizes > shift)
        siblings = (first + (chosen - first + shift) % sizes).take(targets)
        order = siblings.argsort()
        draft.absorb(part.take(siblings.take(order)), targets.take(order))
    finished: Part = draft.finish()
    return finished
