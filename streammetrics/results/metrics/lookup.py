"""A metric, however it is named, as a way to read it from any result of one kind."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from streammetrics.results.base import Reader, Result, UnknownKeyError
from streammetrics.results.metrics.facts import direction, known_direction
from streammetrics.results.records import UNDEFINED, Reading, UndefinedError

# A key of scalars(), a dotted path into to_dict(), or a function of a result.
Metric: TypeAlias = str | Callable[[Any], float]


def reader(metric: Metric, samples: Iterable[Result]) -> Reader:
    """How to read a metric that at least one of the samples has; else UnknownKeyError.

    The reader gives NaN for a result that lacks the metric, as a group may lack a class,
    or the positive rows that choosing a threshold needs.
    """
    if not (isinstance(metric, str) or callable(metric)):
        raise TypeError(f"a metric is a name or a function of a result, got {metric!r}")
    refusal = None
    for sample in samples:
        try:
            return _reader_for(metric, sample)
        except (UnknownKeyError, UndefinedError) as error:
            refusal = refusal or error
    raise refusal or UnknownKeyError(metric, "metric", ())


def _reader_for(metric: Metric, sample: Result) -> Reader:
    if isinstance(metric, str):
        found = sample._reader(metric)
        if found is None:
            raise UnknownKeyError(metric, "metric", sample.scalars())
        return found

    def read(result: Result) -> Reading:
        try:
            return Reading(float(metric(result)))
        except UndefinedError:
            return UNDEFINED
        except UnknownKeyError as error:
            if error.noun not in ("label", "group"):
                raise
            return UNDEFINED

    metric(sample)  # a class that no sample has is a mistake, and not an undefined value
    return Reader("", read)


def read(result: Result, metric: Metric) -> Reading:
    """The value of a metric, with its bounds if the result is crowded."""
    return reader(metric, [result]).read(result)


def is_higher_better(metric: Metric, samples: Iterable[Result], given: bool | None = None) -> bool:
    """What the caller has `given`, or else what is known of the metric; ValueError if neither."""
    known = known_direction(reader(metric, samples).quantity) if given is None else None
    return direction(known, given, metric)


def name_of(metric: Metric) -> str:
    """The metric's name for a title. A lambda has none."""
    if isinstance(metric, str):
        return metric
    return str(getattr(metric, "__name__", "")).replace("<lambda>", "")
