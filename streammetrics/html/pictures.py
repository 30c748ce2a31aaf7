"""Which plots a section has, and the words that go with them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from streammetrics.describing.model import Slicing
from streammetrics.html.svg import WIDTH, Picture
from streammetrics.plots import calibration, canvas, curves, noise, slices
from streammetrics.results import CalibrationResult, ClassROCResult, Result, ROCResult

_INTERVALS = noise.Request(most=40)  # a page has many plots, and each interval takes time
_TREND_SIZE = (WIDTH, 2.3)
_LEGEND_LINE = 0.18  # inches

_ROC = (
    "ROC curve",
    "Positives found against false alarms, as the threshold falls. "
    "Nearer the top left is better, and the dotted line is chance.",
)
_PR = (
    "Precision and recall",
    "How precision falls as more of the positives are found. Higher is better.",
)
_RELIABILITY = (
    "Reliability",
    "Whether the scores can be read as probabilities. On the dotted line, they can.",
)


def of(subject: Any) -> list[Picture]:
    """For the `subject` of a section."""
    if isinstance(subject, Slicing):
        return _trends(subject) if subject.over_time else []
    if isinstance(subject, Result):
        return _curves({None: subject})
    return _overlays(subject) if isinstance(subject, Mapping) else []


def _trends(slicing: Slicing) -> list[Picture]:
    names, metrics = zip(*slicing.metrics, strict=True)
    series = slices.series_of(slicing.grouped, list(slicing.listed), metrics, _INTERVALS)
    return [
        Picture(f"{name} over time", "", partial(_draw_trend, each), _TREND_SIZE)
        for name, each in zip(names, series, strict=True)
    ]


def _draw_trend(series: slices.Series, ax: Axes) -> list[str]:
    slices.draw_line(series, ax)
    axis, *remarks = ax.get_xlabel().split("\n")
    ax.set_xlabel(axis)
    return remarks


def _curves(results: Mapping[str | None, Result]) -> list[Picture]:
    """Each curve that all these results have, on shared axes."""
    plain = [canvas.opened(result) for result in results.values()]
    if not all(result.n for result in plain):
        return []

    def picture(words: tuple[str, str], plot: Callable[..., Axes], lines: int = 0) -> Picture:
        def draw(ax: Axes) -> None:
            for name, result in results.items():
                plot(result, ax, label=name)

        return Picture(*words, draw, (WIDTH, 3.3 + _LEGEND_LINE * lines))

    if all(isinstance(result, ClassROCResult) for result in plain):
        lines = curves.legend_lines(plain[0])
        return [picture(_ROC, curves.roc, lines), picture(_PR, curves.pr, lines)]
    reliability = [picture(_RELIABILITY, calibration.reliability)]
    if all(isinstance(result, ROCResult) for result in plain):
        are_chances = all(result.quantiles().are_probabilities for result in plain)
        return [picture(_ROC, curves.roc), picture(_PR, curves.pr), *reliability * are_chances]
    return reliability * all(isinstance(result, CalibrationResult) for result in plain)


def _overlays(models: Mapping[str, Mapping[str, Result]]) -> list[Picture]:
    """The curves of several models. With many classes, each model has the curve of them pooled."""

    def members(name: str) -> dict[str | None, Any]:
        found = {model: each[name] for model, each in models.items() if name in each}
        return dict(found) if len(found) == len(models) else {}

    ranked, calibrated = members("roc"), members("calibration")
    if not any(isinstance(canvas.opened(each), ClassROCResult) for each in ranked.values()):
        return _curves(ranked or calibrated) if ranked or calibrated else []
    pooled = _curves({model: canvas.opened(each).micro for model, each in ranked.items()})[:2]
    pooled = [each._replace(title=f"{each.title}, all classes pooled") for each in pooled]
    return pooled + (_curves(calibrated) if calibrated else [])
