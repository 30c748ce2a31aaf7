"""SpanAccumulator: how well a tagger finds whole spans, such as named entities."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.call_forms import TakesPredictions
from streammetrics.counting.spans import SCHEMES, Grammar, why_not_a_tag
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.batch import Batch
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.readers.sequences import SequenceReader
from streammetrics.inputs.rows import Rows
from streammetrics.parts import Pairs, Part, State, Totals
from streammetrics.results.spans import NO_SPAN, SpanCounts, SpanResult

_TOKENS_AT_A_TIME = 1 << 18


class SpanAccumulator(TakesPredictions, Accumulator[SpanResult]):
    """Precision, recall and F1 of spans, for each type and averaged, as seqeval gives them.

    A row is a whole sequence. Pass `update` lists of tags such as "B-PER", or padded ids or logits
    with `labels`. A predicted span is right if a true one has its type, first token and last
    token. `compute` gives a `SpanResult`.

    Args:
        labels: The tag of each id and logit: a list, or a mapping such as `id2label`.
        scheme: "IOB2", "IOE2", "IOBES" or "BILOU", to count only the spans that are well formed
            in it, as seqeval's strict mode does. By default a span may begin with I- too.
        ignore: One or more true ids or tags, such as padding, whose tokens are dropped.
        class_axis: Where padded logits have their class axis.

    Raises:
        ValueError: A setting is invalid, such as a label that is no tag of the scheme.

    Examples:
        >>> import streammetrics as sm
        >>> truth, predicted = [["B-PER", "I-PER"], ["B-LOC"]], [["B-PER", "O"], ["B-LOC"]]
        >>> result = sm.SpanAccumulator().update(truth, predicted).compute()
        >>> result.micro.f1, result["LOC"].f1
        (0.5, 1.0)
    """

    kind = "spans"
    works_on_device = True

    def __init__(
        self,
        labels: Iterable[str] | Mapping[Any, str] | None = None,
        *,
        scheme: str | None = None,
        ignore: Label | Iterable[Label] | None = -100,
        class_axis: int = -1,
    ) -> None:
        self._scheme = getattr(scheme, "__name__", scheme)  # seqeval's are classes
        if not isinstance(self._scheme, str | None) or self._scheme not in SCHEMES:
            raise ValueError(f"scheme must be one of {list(SCHEMES)}, got {scheme!r}")
        self._why_not = partial(why_not_a_tag, scheme=self._scheme)
        self._reading = SequenceReader(labels, ignore, class_axis, self._why_not).settings
        ids = dict(enumerate(self._reading["labels"] or ()))
        for label in self._reading["ignore"]:
            if isinstance(tag := ids.get(label, label), str) and not self._why_not(tag):
                raise ValueError(
                    f"ignore has {label!r}, which would drop every true {tag!r} and hide the "
                    "mistakes there; mark padding with -100, or pass a mask as sample_weight"
                )
        super().__init__(scheme=self._scheme, **self._reading)

    def start(self) -> Mapping[str, Part]:
        return {"spans": Pairs(), "tokens": Totals(2)}

    def check(self, batch: Batch) -> Rows:
        reader: SequenceReader = batch.memory
        selection, truth, predicted = reader.read(batch)
        return selection.keep(truth=truth, predicted=predicted, reader=reader)

    def count(self, rows: Rows, state: Mapping[str, Any]) -> None:
        grammar = Grammar(rows["reader"].tags, self._scheme)
        size = rows.count * _TOKENS_AT_A_TIME // len(rows["truth"].values)
        for part in rows.chunks(max(size, 1)):
            _count(part, grammar, state)

    def result(self, state: State, zero_division: float) -> SpanResult:
        counts = SpanCounts(state["spans"], state["tokens"], state.fractional)
        return SpanResult(state.n, counts, zero_division)

    def column(self, state: State, metric: str, zero_division: float) -> Array | None:
        return SpanCounts(state["spans"], state["tokens"]).column(metric, zero_division)

    def memory(self) -> SequenceReader:
        return SequenceReader(**self._reading, why_not=self._why_not)

    def admit(self, state: State, memory: SequenceReader) -> None:
        first, *types = state["spans"].labels
        _, true, predicted = state["spans"].coordinates()
        is_mixed = ((true != predicted) & (true * predicted > 0)).any()
        if first != NO_SPAN or is_mixed or not all(isinstance(name, str) for name in types):
            raise ValueError("its spans are invalid")


def _count(rows: Rows, grammar: Grammar, state: Mapping[str, Any]) -> None:
    truth, predicted = rows["truth"], rows["predicted"]
    starts, is_first = truth.starts, np.zeros(len(truth.values), bool)
    is_first[starts] = True
    true, made = (grammar.spans(column.values, is_first) for column in (truth, predicted))
    labels = (NO_SPAN, *grammar.types)

    def add(places: Array, first: Array, second: Array) -> None:
        """A pair of labels for each place, with the weight and group of its sequence."""
        each = np.diff(places.searchsorted(starts), append=len(places))
        state["spans"].add(rows.repeated(each), first, second, labels)

    is_found, is_true = true.matches(made)
    add(true.first, true.types + 1, (true.types + 1) * is_found)
    false = np.flatnonzero(~is_true)
    add(made.first.take(false), np.zeros(len(false), np.int16), made.types.take(false) + 1)
    # Pairs has a cell for every slot with rows, so each sequence is also one with no span.
    nothing = np.zeros(rows.count, np.int16)
    state["spans"].add(rows, nothing, nothing, labels)
    right = np.add.reduceat(truth.values == predicted.values, starts, dtype=np.intp)
    state["tokens"].add(rows, right, cells=0)
    state["tokens"].add(rows, truth.lengths, cells=1)
