"""The estimate of any metric of any result: the parts that it reads decide the method."""

from functools import partial
from typing import Any

import numpy as np

from streammetrics.inputs.arrays import Array
from streammetrics.results.base import Reader, Result, fraction
from streammetrics.results.containers import CollectionResult, GroupedResult
from streammetrics.results.intervals import NoIntervalError, require_known_weights
from streammetrics.results.metrics import lookup
from streammetrics.results.metrics.lookup import Metric
from streammetrics.results.records import UNDEFINED, Reading
from streammetrics.results.uncertainty import bias
from streammetrics.results.uncertainty.estimate import (
    NO_VARIATION,
    Estimate,
    Interval,
    why_unbounded,
    why_undefined,
)
from streammetrics.results.uncertainty.jackknife.intervals import Design, Jackknifed, jackknifed
from streammetrics.results.uncertainty.jackknife.replicates import halves, replicate_of
from streammetrics.results.uncertainty.jackknife.result import JackknifeResult
from streammetrics.results.uncertainty.resampling import resampled
from streammetrics.results.uncertainty.samples import Question
from streammetrics.results.uncertainty.views import (
    Path,
    is_container,
    unwrapped,
    view,
    without_jackknife,
)

_NOISY_PAIRS = 16  # of opposite noises, from which the bias of a function of groups is found


def reader_for(metric: Metric, samples: Any) -> Reader:
    """A name is looked up in the results, and a function is tried on them without any Jackknife."""
    return lookup.reader(
        metric, samples if isinstance(metric, str) else map(without_jackknife, samples)
    )


def interval_of(
    result: Result, metric: Metric, level: float, weights: str | None, reader: Reader | None = None
) -> Interval:
    level = fraction("level", level, ends=False)
    return estimate_of(result, metric, weights, reader).interval(level)


def estimate_of(
    result: Result, metric: Metric, weights: str | None, reader: Reader | None = None
) -> Estimate:
    """With a `reader` from another result, a group or class that this one lacks is undefined."""
    require_known_weights(weights)
    reader = reader or reader_for(metric, [result])
    for step in reader.steps:
        try:
            result = step(result)
        except KeyError:
            return Estimate(reading=UNDEFINED, quantity=reader.quantity, reason="there are no rows")
    name = (reader.name or metric) if isinstance(metric, str) else None
    reader = Reader(reader.quantity, reader.innermost or reader.read)
    if isinstance(result, JackknifeResult):
        result = result.inside
    if is_container(result):
        return _of_container(result, reader, weights)
    if name is None:
        return _of_part(result, Question(reader, None), weights)
    if (key := ("estimate", name, weights)) not in result._memo:
        result._memo[key] = _of_part(result, Question(reader, name), weights)
    estimate: Estimate = result._memo[key]
    return estimate


def _of_part(result: Result, question: Question, weights: str | None) -> Estimate:
    if isinstance(result, JackknifeResult) and result._replicates is not None:
        return jackknifed(result.overall, result._replicates, question)
    return resampled(result, question, weights)


def _of_container(result: Result, reader: Reader, weights: str | None) -> Estimate:
    """A first reading shows which parts the metric depends on."""
    parts, pooled = dict[Path, Result](), dict[Path, Result]()

    def noted(found: dict[Path, Result], part: Result, path: Path) -> Result:
        return unwrapped(found.setdefault(path, part))

    def noted_column(grouped: GroupedResult[Any], path: Path, metric: str) -> Array | None:
        column = grouped._fast_column(metric)
        if column is not None and metric not in ("n", "crowded"):
            _read_every_part(view(grouped.overall, partial(noted, pooled), path=(*path, None)))
        return column

    reading = reader.read(view(result, partial(noted, parts), noted_column))
    if len(parts) == 1 and not pooled:
        [(path, part)] = parts.items()
        alone = Reader(reader.quantity, partial(_read_with, reader, result, path))
        return _of_part(part, Question(alone, None), weights)
    used: list[Any] = [*parts.values(), *pooled.values()]
    reason = why_undefined(reading.value, result.n)
    if not used:
        return Estimate(reading=reading, quantity=reader.quantity, reason=reason or NO_VARIATION)
    if not all(isinstance(part, JackknifeResult) for part in used):
        raise NoIntervalError(
            "this metric reads several members or groups, which can be resampled together only "
            "in one Jackknife: count them with Jackknife(container) and update(batch, unit=ids)"
        )
    buckets = [part._replicates.buckets for part in used]
    if len({part.count for part in buckets}) > 1:
        raise NoIntervalError("this metric reads Jackknife members whose buckets= differ")
    if pooled or any(part.crowded for part in used):
        reason = reason or why_unbounded(result, None)
    design, question = Design.of(buckets), Question(reader, None)
    views = (_without(result, parts, bucket) for bucket in design.numbers.tolist())
    estimate = Jackknifed(reading=reading, quantity=reader.quantity, design=design, reason=reason)
    estimate.leave_out(lambda: np.array([question.of(each) for each in views]))
    if not estimate.reason:
        estimate.bias = reading.value - question.of(view(result, _without_noise))
        # Noise in the columns would not reach a group that is read on its own.
        if pooled and not any(isinstance(step, int) for path in parts for step in path):
            lean = _mean_with_noise(result, question, design) - reading.value
            estimate.bias += bias.from_lean(lean)
        else:
            values = [question.of(_without(result, parts, x)) for x in halves(design.buckets)]
            estimate.allow_for_choice(values, question.of(view(result, _on_shared_cuts)))
    return estimate


def _on_shared_cuts(part: Any, path: Path) -> Result:
    coarse: Result = part._replicates.coarse
    return coarse


def _without_noise(part: Any, path: Path) -> Result:
    return bias.without_noise_in_ece(part.overall, part._replicates.buckets)


def _mean_with_noise(container: Result, question: Question, design: Design) -> float:
    """The metric's mean if each column of groups had its own noise once more.

    A mean of groups stays as it is, but a gap between them grows.
    """
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(design.numbers), _NOISY_PAIRS))
    signs -= signs.mean(0)  # which cancels what all replicates have in common
    noises = dict[tuple[Path, str], Array]()

    def column(
        pair: int, side: int, grouped: GroupedResult[Any], path: Path, metric: str
    ) -> Array | None:
        values = grouped._fast_column(metric)
        if values is None or metric in ("n", "crowded"):
            return values
        if (path, metric) not in noises:
            noise = noises[path, metric] = np.zeros((_NOISY_PAIRS, len(values)))
            for bucket, own in zip(design.numbers.tolist(), signs, strict=True):
                change = grouped._fast_column(replicate_of(metric, bucket)) - values
                noise += np.outer(own, np.nan_to_num(change, posinf=0, neginf=0))
        noisy: Array = values + side * noises[path, metric][pair]
        return noisy

    columns = (partial(column, pair, side) for pair in range(_NOISY_PAIRS) for side in (-1, 1))
    return float(np.mean([question.of(view(container, unwrapped, x)) for x in columns]))


def _read_every_part(result: Result) -> None:
    """A view is lazy, so it notes a part only when that is read."""
    if isinstance(result, GroupedResult):
        _read_every_part(result.overall)
    elif isinstance(result, CollectionResult):
        for member in result.values():
            _read_every_part(member)


def _read_with(reader: Reader, container: Result, path: Path, variant: Result) -> Reading:
    """The metric of a container in which one part has been replaced."""
    return reader.read(view(container, lambda x, at: variant if at == path else unwrapped(x)))


def _without(container: Result, known: dict[Path, Any], bucket: int) -> Any:
    """The container's result on the rows outside a bucket. `known` parts keep their replicates."""

    def replicate(part: Any, path: Path) -> Result:
        result: Result = known.setdefault(path, part)._replicates.without(bucket)
        return result

    def column(grouped: GroupedResult[Any], path: Path, metric: str) -> Array | None:
        return None if metric == "crowded" else grouped._fast_column(replicate_of(metric, bucket))

    return view(container, replicate, column)
