"""Which plots a section has, and the words that go with them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from matplotlib.axes import Axes
from matplotlib.ticker import SymmetricalLogLocator

from streammetrics.describing.model import Figure, Section, Slicing
from streammetrics.html import trends
from streammetrics.html.svg import WIDTH, Picture
from streammetrics.plots import calibration, canvas, curves
from streammetrics.results import CalibrationResult, ClassROCResult, Result, ROCResult

# The results whose curves share axes, by the names of their models. A lone one has None.
_Models: TypeAlias = Mapping[str | None, Any]

_HEIGHT, _LEGEND_LINE = 3.3, 0.15  # inches
_LONGEST_NAME = 20  # of a model, in a legend that must fit inside the axes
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


def of(section: Section, headline: Sequence[Figure]) -> list[Picture]:
    subject = section.subject
    if isinstance(subject, Slicing):
        return trends.of(subject, section.tables[0]) if subject.over_time else []
    if isinstance(subject, Result):
        return _curves({None: subject}, _operating_point(headline))
    return _overlays(subject) if isinstance(subject, Mapping) else []


def _operating_point(headline: Sequence[Figure]) -> dict[str, float]:
    """Its rates, by name, if there is one and crowded scores leave no doubt of them."""
    return {
        figure.path.removeprefix("at."): figure.reading.value
        for figure in headline
        if figure.path.startswith("at.") and not figure.reading.is_range
    }


def _overlays(models: Mapping[str, Mapping[str, Result]]) -> list[Picture]:
    """The curves of several models. With many classes, each model has the curve of them pooled."""

    def members(name: str) -> _Models:
        found = {model: each[name] for model, each in models.items() if name in each}
        return dict(found.items()) if len(found) == len(models) else {}

    ranked, calibrated = members("roc"), members("calibration")
    if not any(isinstance(canvas.opened(each), ClassROCResult) for each in ranked.values()):
        pictures = _curves(ranked, {})
    else:
        pooled = _curves({model: canvas.opened(each).micro for model, each in ranked.items()}, {})
        pictures = [x._replace(title=f"{x.title}, all classes pooled") for x in pooled[:2]]
    has_reliability = any(picture.title == _RELIABILITY[0] for picture in pictures)
    return pictures if has_reliability else pictures + _curves(calibrated, {})


def _curves(models: _Models, point: Mapping[str, float]) -> list[Picture]:
    """Each curve that all these results have."""
    results = [canvas.opened(result) for result in models.values()]
    if not results or not all(result.n for result in results):
        return []

    def are(kind: type) -> bool:
        return all(isinstance(result, kind) for result in results)

    def picture(
        words: tuple[str, str], plot: Callable[..., Axes], x: str = "", y: str = ""
    ) -> Picture:
        def draw(ax: Axes) -> list[str]:
            for name, result in models.items():
                plot(result, ax, label=name and canvas.cut(name, _LONGEST_NAME))
            _in_percent(ax)
            if x not in point or y not in point or not are(ROCResult):
                return []
            ax.plot(point[x], point[y], "o", color="C1", gid="operating point")
            return ["The dot is the operating point"]

        lines = curves.legend_lines(results[0]) if are(ClassROCResult) else 0
        return Picture(*words, draw, (WIDTH, _HEIGHT + _LEGEND_LINE * lines), bool(lines))

    pictures = []
    if are(ROCResult) or are(ClassROCResult):
        pictures.append(picture(_ROC, curves.roc, "fpr", "recall"))
        pictures.append(picture(_PR, curves.pr, "recall", "precision"))
    are_chances = are(ROCResult) and all(x.quantiles().are_probabilities for x in results)
    if are_chances or are(CalibrationResult):
        pictures.append(picture(_RELIABILITY, calibration.reliability))
    return pictures


def _in_percent(ax: Axes) -> None:
    """More readers know 0.1% than a power of ten."""
    for axis in (ax.xaxis, ax.yaxis):
        locator = axis.get_major_locator()
        if isinstance(locator, SymmetricalLogLocator):
            low, high = axis.get_view_interval()
            powers = [tick for tick in locator() if max(low, 0) < tick <= high]
            # From the top, and few enough for their names to stay apart.
            axis.set_ticks([0, *powers[:0:-1][:: 1 + len(powers) // 6]])
            axis.set_ticks([], minor=True)
        axis.set_major_formatter(lambda value, _: f"{100 * value:g}%")
