"""The rows of many small groups, put in order by one sort of plain integers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.counting.sorting import in_order, sort_scores, tied_runs
from streammetrics.inputs.arrays import Array, chunks, largest, smallest


class PackedRows:
    """A key holds a row's group, score and outcome.

    Where those need more than 64 bits, or there are weights, it holds the top of the score and
    the row's index instead, and `between` looks the rest up.
    """

    def __init__(self, pieces: Sequence[tuple[Array, Array, Array, Any]], groups: int) -> None:
        """Each piece has groups, scores, outcomes and weights. The pieces are of one kind."""
        _, scores, _, weights = zip(*pieces, strict=True)
        rows = sum(map(len, scores))
        self._scores = self._weights = None
        self._index_bits, self._shift, self._low, score_bits = 0, 0, 0, 32
        if scores[0].dtype != np.float32 or weights[0] is not None:
            self._scores = _joined(scores)
            self._weights = None if weights[0] is None else _joined(weights)
            self._index_bits = rows.bit_length()
            score_bits = 61 - groups.bit_length() - self._index_bits
            ends = np.array([smallest(self._scores), largest(self._scores)], self._scores.dtype)
            low, high = in_order(ends).tolist()
            self._shift = max((high - low + 2).bit_length() - score_bits + 1, 0)
            self._low = (low - 1) >> self._shift  # -0.0 may be one lower than the least score
        self._keys, start = np.empty(rows, np.int64), 0
        for own_groups, own_scores, outcomes, _ in pieces:
            for part in chunks(len(outcomes)):
                stop = start + len(outcomes[part])
                keys = np.left_shift(
                    own_groups[part], score_bits, self._keys[start:stop], dtype=np.int64
                )
                self._add_scores(keys, in_order(own_scores[part]), start)
                keys += keys
                keys += outcomes[part].view(np.uint8)
                start = stop
        self._keys.sort()

    def _add_scores(self, keys: Array, scores: Array, start: int) -> None:
        if self._scores is None:
            keys += scores
            return
        keys += scores >> min(self._shift, 8 * scores.itemsize - 1)
        keys -= self._low
        keys <<= self._index_bits
        keys += np.arange(start, start + len(keys))

    def between(self, start: int, stop: int) -> tuple[Array, Array, Any]:
        """The sorted scores, outcomes and weights of a run of whole groups."""
        keys = self._keys[start:stop]
        outcomes, rest = (keys.astype(np.uint8) & 1).view(bool), keys >> 1
        if self._scores is None:
            return in_order(rest.astype(np.int32)).view(np.float32), outcomes, None
        rows = rest & (1 << self._index_bits) - 1
        scores = self._scores.take(rows)
        rest >>= self._index_bits
        places, runs = tied_runs(rest, (scores[1:] < scores[:-1]) & (rest[1:] == rest[:-1]))
        if len(places):
            scores[places], order = sort_scores(runs, scores.take(places))
            outcomes[places], rows[places] = outcomes[places[order]], rows[places[order]]
        return scores, outcomes, None if self._weights is None else self._weights.take(rows)


def _joined(columns: Sequence[Array]) -> Array:
    return columns[0] if len(columns) == 1 else np.concatenate(columns)
