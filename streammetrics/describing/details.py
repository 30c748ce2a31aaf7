"""The section of each member, with all its figures and tables."""

import math
from collections.abc import Sequence
from typing import Any

from streammetrics.describing.classes import class_table
from streammetrics.describing.measures import Measure
from streammetrics.describing.model import (
    Cell,
    Figure,
    Section,
    Table,
    View,
    count_figure,
    title_of,
)
from streammetrics.describing.names import name_of
from streammetrics.describing.task import Task
from streammetrics.results import (
    CalibrationResult,
    ClassROCResult,
    ConfusionResult,
    MultilabelConfusionResult,
    ROCResult,
    TopKResult,
    text,
)
from streammetrics.results.records import Member, Reading
from streammetrics.results.regression import RegressionResult
from streammetrics.results.roc.applied import AppliedPoint, AppliedPoints
from streammetrics.results.spans import SpanResult

_WIDEST_MATRIX = 100
_MOST_MATRIX_CLASSES = 16
_POINT_RATES = ("precision", "recall", "fpr", "f1")
_OUTCOMES = {
    "tp": "True positives",
    "fp": "False positives",
    "fn": "False negatives",
    "tn": "True negatives",
}
# For each kind: its heading, and the metrics that it has beyond those of a table of groups.
_KINDS: dict[Any, tuple[str, Sequence[str]]] = {
    ConfusionResult: ("Predictions", ("balanced_accuracy", "mcc", "kappa")),
    MultilabelConfusionResult: ("Predictions", ("samples_f1",)),
    ROCResult: ("Ranking by score", ("ks", "eer")),
    ClassROCResult: ("Ranking by score", ()),
    TopKResult: ("Top-k accuracy", ()),
    CalibrationResult: ("Calibration", ("normalized_entropy", "predicted_to_observed")),
    SpanResult: ("Spans", ("token_accuracy",)),
    RegressionResult: ("Errors", ("mse", "explained_variance")),
    AppliedPoint: ("Operating point", ("f1", "accuracy", "selection_rate")),
    AppliedPoints: ("Operating points", ("macro_f1",)),
    object: ("Metrics", ()),
}


def member_section(task: Task, member: Member, view: View) -> Section:
    part, result = task.members[member], task[member]
    heading, more = next(about for kind, about in _KINDS.items() if isinstance(result, kind))
    is_one_of_several = sum(type(task[other]) is type(result) for other in task.members) > 1
    if is_one_of_several or (member and heading == "Metrics"):
        heading = f"{heading}: {'.'.join(member)}"
    keys = [*result.headline(), *(key for key in more if _has(result, key))]
    figures = [_with_bounds(Measure(name_of(key), member, key), result) for key in keys]
    # A picture of the nearest counts would pass for the exact ones.
    subject = None if getattr(result, "corners", ()) else part
    return Section(heading, figures, _tables(task, member, view) if result.n else [], [], subject)


def _has(result: Any, key: str) -> bool:
    return key in result.scalars() if key in ("samples_f1", "predicted_to_observed") else True


def _with_bounds(measure: Measure, result: Any) -> Figure:
    """Bounds that are too narrow to make a range are still told."""
    figure = measure.figure(result)
    is_binned = isinstance(result, ROCResult | ClassROCResult)
    if not is_binned or figure.reading.is_range or math.isnan(figure.reading.value):
        return figure
    if result.exact:
        return figure._replace(remark="exact")
    if isinstance(result, ROCResult):
        low, high = getattr(result, f"{measure.key}_bounds")
    else:
        average, _, metric = measure.key.partition("macro_")
        low, high = getattr(getattr(result, f"{average}macro"), f"{metric}_bounds")
    return figure._replace(remark=f"exact value between {text.span(low, high, 6, 'and')}")


def _tables(task: Task, member: Member, view: View) -> list[Table]:
    result = task[member]
    if isinstance(result, ROCResult):
        return _thresholds(result) + ([_deciles(result)] if view.most_rows else [])
    if not view.most_rows:
        return []
    if isinstance(result, ConfusionResult):
        matrix = _matrix(result, member)
        is_drawn = view.in_full and not getattr(result, "corners", ())
        mistakes = _mistakes(result) if len(result.labels) > 2 else []
        return [*([] if is_drawn else matrix), class_table(task, member, view.most_rows), *mistakes]
    if isinstance(result, AppliedPoint):
        counts = [Measure(name, member, key).figure(result) for key, name in _OUTCOMES.items()]
        return [Table("Outcomes", list(_OUTCOMES.values()), [counts], text_columns=0)]
    if isinstance(result, AppliedPoints):
        return [_points(result, member, view.most_rows)]
    if isinstance(result, CalibrationResult):
        return [_reliability(result, view.most_rows)]
    has_classes = isinstance(result, MultilabelConfusionResult | ClassROCResult | SpanResult)
    if has_classes or (isinstance(result, RegressionResult) and len(result.labels) > 1):
        return [class_table(task, member, view.most_rows)]
    return []


def _matrix(result: ConfusionResult, member: Member) -> list[Table]:
    """If it fits in a terminal."""
    if len(result.labels) > _MOST_MATRIX_CLASSES:
        return []
    names, corners = list(map(str, result.labels)), getattr(result, "corners", ())

    def cell(row: int, column: int) -> Figure:
        ends = [corner.matrix.item(row, column) for corner in corners] or [math.nan]
        reading = Reading(result.matrix.item(row, column), min(ends), max(ends))
        return Figure(names[column], reading, style="count")

    places = range(len(names))
    rows: list[list[Cell]] = [[names[i], *(cell(i, j) for j in places)] for i in places]
    table = Table("Confusion matrix", ["Actual \\ predicted", *names], rows)
    fits = text.width(text.grid(table.text_rows()).partition("\n")[0]) <= _WIDEST_MATRIX
    return [table] * (fits or len(names) <= 2)


def _mistakes(result: ConfusionResult) -> list[Table]:
    rows: list[list[Cell]] = [
        [str(true), str(predicted), count_figure("Count", total)]
        for true, predicted, total in result.top_confusions()
    ]
    table = Table("Most frequent mistakes", ("Actual", "Predicted", "Count"), rows, text_columns=2)
    return [table] * bool(rows)


def _threshold(value: float) -> Figure:
    return Figure("Threshold", Reading(value), "threshold", style="score")


def _thresholds(result: ROCResult) -> list[Table]:
    if math.isnan(result.auc):
        return []
    points = {metric: result.best_threshold(metric) for metric in ("f1", "mcc", "youden")}
    rows: list[list[Cell]] = []
    for metric, point in points.items():
        rates = (Figure(name_of(x), Reading(getattr(point, x)), x) for x in _POINT_RATES)
        rows.append([f"Best {name_of(metric)}", _threshold(point.threshold), *rates])
    is_unsure = any(point.crowded for point in points.values())
    table = Table(
        "Thresholds (positive at or above)",
        ("Choice", "Threshold", *map(name_of, _POINT_RATES)),
        rows,
        note="Crowded scores may hide a better threshold." * is_unsure,
        key="best_thresholds",
    )
    return [table]


def _deciles(result: ROCResult) -> Table:
    bands = result.quantiles()
    headings, *lines = bands.cells()
    lines = [[cell.replace("nan", "undefined") for cell in line] for line in lines]
    return Table("Deciles of the score", list(map(name_of, headings)), lines, text_columns=0)


def _points(result: AppliedPoints, member: Member, most: int) -> Table:
    rows: list[list[Cell]] = []
    for label, applied in list(result.points.items())[:most]:
        paths = {x: Measure("", member, x, label).path for x in _POINT_RATES}
        rates = (Figure(name_of(x), applied.reading(x), path) for x, path in paths.items())
        rows.append([str(label), _threshold(applied.threshold), *rates])
    title = title_of("classes", len(rows), len(result.points), "first")
    return Table(title, ("Class", "Threshold", *map(name_of, _POINT_RATES)), rows)


def _reliability(result: CalibrationResult, most: int) -> Table:
    columns = (*result.reliability_curve(), result.bin_support)
    rows: list[list[Cell]] = [
        [
            Figure("Predicted", Reading(forecast)),
            Figure("Observed", Reading(seen)),
            count_figure("Support", total),
        ]
        for seen, forecast, total in zip(*(x[:most].tolist() for x in columns), strict=True)
    ]
    title = title_of("bins of probability", len(rows), len(result.bin_support), "lowest")
    return Table(title, ("Predicted", "Observed", "Support"), rows, text_columns=0)
