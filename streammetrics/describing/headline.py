"""The figures that lead a report, beside what a model that has learnt nothing would score."""

import math
import re
from typing import Any

from streammetrics.describing.measures import Measure
from streammetrics.describing.model import (
    Baseline,
    Description,
    Fact,
    Figure,
    View,
    count_text,
    share_text,
)
from streammetrics.describing.task import Task
from streammetrics.inputs.errors import shorten
from streammetrics.results import (
    CalibrationResult,
    ClassROCResult,
    ConfusionResult,
    JackknifeResult,
    MultilabelConfusionResult,
    ROCResult,
)
from streammetrics.results.intervals import Weighting

UNIT_FLAG, UNIT_CLASS = "--unit COL", "a Jackknife"
_FEW_POSITIVES = 30


def add_headline(description: Description, task: Task, view: View) -> None:
    measures = [measure for member in task.members for measure in task.headline(member)]
    description.figures += [headline_figure(task, measure) for measure in measures]
    description.facts += _facts(task)
    description.warnings += _warnings(task, description.figures)
    description.remarks += _remarks(task, description.figures, view)


def headline_figure(task: Task, measure: Measure) -> Figure:
    part = task.members[measure.member]
    figure = measure.figure(part, measure.interval(part, resample=True))
    figure = figure._replace(name=re.sub("^FPR", "False positive rate", figure.name))
    guess = _guess(task, measure) if math.isfinite(figure.reading.value) else None
    if guess is None or not math.isfinite(guess[1]):
        return figure
    (name, baseline), sign = guess, 1 if measure.higher_is_better else -1
    ends = figure.reading[1:] if figure.reading.is_range else figure.reading[:1]
    is_beaten = any(sign * (end - baseline) > 1e-12 for end in ends)
    low, high = figure.interval or (min(ends), max(ends))
    remark = "too close to call" if is_beaten and low <= baseline <= high else ""
    return figure._replace(baseline=Baseline(name, baseline, is_beaten), remark=remark)


def _guess(task: Task, measure: Measure) -> tuple[str, float] | None:
    """The best answer that does not look at the row, and its score."""
    result, key = task[measure.member], measure.key
    if isinstance(result, ConfusionResult) and key == "accuracy":
        commonest = int(result._support.argmax())
        share = result._support[commonest] / task.weight(measure.member)
        return f"always {shorten(repr(result.labels[commonest]))}", float(share)
    if isinstance(result, ROCResult) and key == "average_precision":
        share = result.support / task.weight(measure.member)
        return ("chance", share) if share < 1 else None
    if isinstance(result, ROCResult | ClassROCResult) and key in ("auc", "macro_auc"):
        return "chance", 0.5
    if isinstance(result, CalibrationResult) and key == "log_loss" and result.normalized_entropy:
        return "the base rates", result.log_loss / result.normalized_entropy
    return None


def _facts(task: Task) -> list[Fact]:
    if positives := task.positives:
        count = positives.reading(task[positives.member]).value
        if not (total := task.weight(positives.member)):
            return []
        amount = "of the weight" if task.is_weighted(positives.member) else f"({count_text(count)})"
        label = "" if task.positive in (None, 1) else f", labelled {shorten(repr(task.positive))}"
        return [("Positives", f"{share_text(count / total)} {amount}{label}")]
    if task.confusion is not None:
        return [("Classes", f"{int((task[task.confusion]._support > 0).sum()):,}")]
    if (member := task.first((MultilabelConfusionResult, ClassROCResult))) is not None:
        noun = "Classes" if isinstance(task[member], ClassROCResult) else "Labels"
        return [(noun, f"{len(task[member].labels):,}")]
    return []


def _warnings(task: Task, figures: list[Figure]) -> list[str]:
    warnings = []
    if (positives := task.positives) and task[positives.member].n:
        count = positives.reading(task[positives.member]).value
        rest = task.weight(positives.member) - count
        noun, least = ("positive", count) if count <= rest else ("negative", rest)
        if not least:
            return [f"No row is {noun}, so these rows cannot show how the classes are told apart."]
        if least < _FEW_POSITIVES and not task.is_weighted(positives.member):
            amount = "1 row is" if least == 1 else f"{count_text(least)} rows are"
            warnings.append(f"Only {amount} {noun}, so the figures are rough.")
    for figure in figures:
        if figure.baseline and not figure.baseline.is_beaten:
            guess = figure.baseline.name.replace("always", "always answering", 1)
            guess = guess.replace("the base", "forecasting the base", 1)
            warnings.append(f"{figure.name} is no better than {guess}.")
    return warnings


def _remarks(task: Task, figures: list[Figure], view: View) -> list[str]:
    """Why any intervals are missing."""
    parts: list[Any] = list(task.members.values())
    if any(isinstance(part, JackknifeResult) for part in parts):
        return ["The intervals allow for rows that share a unit."]
    remedy = UNIT_FLAG if view.names_flags else UNIT_CLASS
    if any(_weighting(part) in (Weighting.WHOLE, Weighting.FRACTIONAL) for part in parts):
        return [f"Weighted rows have no intervals without {remedy}. Counts are totals of weight."]
    defined = [figure for figure in figures if math.isfinite(figure.reading.value)]
    if not any(figure.interval for figure in defined):
        return [f"Count with {remedy} for intervals."] * bool(defined)
    also = ", and gives every figure an interval" * (not all(x.interval for x in defined))
    return [
        f"The intervals assume independent rows. Counting with {remedy} allows for rows that "
        f"belong together, such as one user's{also}."
    ]


def _weighting(part: Any) -> Weighting | None:
    is_multilabel = isinstance(part, MultilabelConfusionResult)
    weighting: Weighting | None = part._row_weighting if is_multilabel else part._weighting()
    return weighting
