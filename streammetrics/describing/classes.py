"""The tables that have a row for each class, worst first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streammetrics.describing.measures import Measure, plain
from streammetrics.describing.model import Cell, Figure, Table, count_figure, title_of
from streammetrics.describing.names import name_of
from streammetrics.describing.task import Task
from streammetrics.inputs.arrays import Array
from streammetrics.results import (
    ClassROCResult,
    ConfusionResult,
    MultilabelConfusionResult,
)
from streammetrics.results.classification import MAIN_RATES, ClassificationResult
from streammetrics.results.rates import AVERAGES, Rates, evaluate
from streammetrics.results.records import Member, Reading
from streammetrics.results.regression import RegressionResult
from streammetrics.results.roc.areas.ranking import METRICS
from streammetrics.results.spans import SpanResult

_WORST_LISTED = 5
_LEAST_SUPPORT = 5
_NOUNS: dict[Any, tuple[str, str]] = {
    MultilabelConfusionResult: ("Label", "labels"),
    SpanResult: ("Type", "types"),
    RegressionResult: ("Output", "outputs"),
}


def worst_classes(task: Task) -> list[Table]:
    """For the first screen. The headline has all there is to say of a positive class."""
    member = task.first((ClassificationResult, SpanResult, ClassROCResult))
    if member is None or task.is_binary or len(task[member].labels) < 2:
        return []
    part, result = task.members[member], task[member]
    merits, supports = _merits(result)
    judged = ~np.isnan(merits) & (supports > 0)
    is_weighted = isinstance(result, ConfusionResult) and task.is_weighted(member)
    sizeable = judged & (supports >= _LEAST_SUPPORT)
    is_narrowed = not is_weighted and _WORST_LISTED <= sizeable.sum() < judged.sum()
    candidates = np.flatnonzero(sizeable if is_narrowed else judged)
    listed = candidates[np.lexsort((-supports[candidates], merits[candidates]))[:_WORST_LISTED]]
    keys = METRICS if isinstance(result, ClassROCResult) else MAIN_RATES
    rows = [_row(part, member, i, keys, ("recall", "auc")) for i in listed.tolist()]
    (noun, nouns), last = _nouns(task, result), []
    if isinstance(result, ConfusionResult) and not getattr(result, "corners", ()):
        last = ["Often taken for"]
        rows = [[*row, _taken_for(result, i)] for row, i in zip(rows, listed, strict=True)]
    table = Table(
        f"Worst {nouns} (lowest {'AUC' if keys == METRICS else 'F1'})",
        [noun, "Support", *map(name_of, keys), *last],
        rows,
        note=f"Of the {nouns} with a support of {_LEAST_SUPPORT} or more." * bool(is_narrowed),
        key="worst_classes",
    )
    return [table] * bool(rows)


def class_table(task: Task, member: Member, most: int) -> Table:
    part, result = task.members[member], task[member]
    noun, nouns = _nouns(task, result)
    if isinstance(result, RegressionResult):
        errors = list(result.headline())
        outputs = [_row(part, member, i, errors) for i in range(len(result.labels))[:most]]
        title = title_of(nouns, len(outputs), len(result.labels), "first")
        return Table(title, [noun, *map(name_of, errors)], outputs)
    keys: Sequence[str] = METRICS if isinstance(result, ClassROCResult) else MAIN_RATES
    keys = [*keys, *["specificity"] * isinstance(result, ClassificationResult)]
    merits, supports = _merits(result)
    listed = np.lexsort((-supports, merits))[:most].tolist()
    totals: list[list[Cell]] = []
    for average in AVERAGES:
        figures = (_average(result, member, average, key) for key in keys)
        totals.append([f"{average.capitalize()} average", "", *figures])
    title = title_of(nouns, len(listed), len(result.labels), "worst")
    return Table(
        title + ", worst first" * (len(listed) == len(result.labels)),
        [noun, "Support", *map(name_of, keys)],
        [_row(part, member, index, keys) for index in listed],
        totals,
        note=result._unaveraged_note().replace("; a", "A", 1),
    )


def _average(result: Any, member: Member, average: str, key: str) -> Figure:
    measure = Measure(name_of(key), member, f"{average}_{key}")
    if getattr(result, "corners", ()):
        return measure._replace(key=f"{average}.{key}").figure(result)
    part = getattr(result, average)
    # Pooling joins the bins that overlap, so the micro average can be crowded on its own.
    is_crowded = result.crowded or getattr(part, "crowded", ())
    bounds = getattr(part, f"{key}_bounds") if is_crowded else ()
    return Figure(measure.name, Reading(getattr(part, key), *bounds), measure.path)


def _row(
    part: Any, member: Member, index: int, keys: Sequence[str], with_intervals: Sequence[str] = ()
) -> list[Cell]:
    result = plain(part)
    label = result.labels[index]
    row: list[Cell] = [str(label)]
    if not isinstance(result, RegressionResult):
        path = Measure("", member, "support", label).path
        row.append(count_figure("Support", result[label].support, path))
    for measure in (Measure(name_of(key), member, key, label) for key in keys):
        interval = measure.interval(part) if measure.key in with_intervals else None
        row.append(measure.figure(part, interval))
    return row


def _merits(result: Any) -> tuple[Array, Array]:
    """Each class's F1 or AUC, and its support. A class that averages leave out has NaN."""
    if isinstance(result, ClassROCResult):
        merits, supports = map(result._classes.of_classes, ("auc", "support"))
    elif isinstance(result, ClassificationResult):
        merits, supports = evaluate(Rates.f1.of, result._outcomes), result._support
    else:
        parts = [result[label] for label in result]
        merits, supports = np.array([(x.f1, x.support) for x in parts]).reshape(-1, 2).T
    merits = np.array(merits, np.float64)
    merits[[result._indices[label] for label in result._ignore if label in result]] = np.nan
    return merits, np.asarray(supports, np.float64)


def _taken_for(result: ConfusionResult, index: int) -> str:
    rows, columns, totals = result.cells()
    wrong = np.flatnonzero((rows == index) & (columns != index))
    return str(result.labels[columns[wrong[totals[wrong].argmax()]]]) if len(wrong) else ""


def _nouns(task: Task, result: Any) -> tuple[str, str]:
    if isinstance(result, ClassROCResult) and task.first(MultilabelConfusionResult) is not None:
        return _NOUNS[MultilabelConfusionResult]
    return _NOUNS.get(type(result), ("Class", "classes"))
