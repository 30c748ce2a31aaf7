"""A result's matrix and curves as figures in TensorBoard. Importing this needs matplotlib."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from streammetrics import plots  # isort: skip (first, as its error says what to install)

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streammetrics.integrations.lightning_common.tasks import Figures
from streammetrics.plots import canvas, curves, heat_map
from streammetrics.results import (
    CalibrationResult,
    ClassROCResult,
    CollectionResult,
    ConfusionResult,
    GroupedResult,
    Result,
    ROCResult,
)
from streammetrics.results.metrics.names import logger_key


def write(writers: list[Any], result: Result, choice: Figures[Any], stem: str, step: int) -> None:
    for name, figure in _chosen(choice(result)) if callable(choice) else _usual(result):
        for writer in writers:
            writer.add_figure(logger_key(stem + name), figure, step)  # which also closes it


def _usual(given: Result) -> Iterator[tuple[str, Figure]]:
    result = canvas.opened(given)
    match result:
        case CollectionResult():
            for member, part in result.items():
                yield from ((f"{member}_{name}", figure) for name, figure in _usual(part))
        case GroupedResult():
            yield from _usual(result.overall)
        case ConfusionResult():
            yield "matrix", _drawn(plots.confusion, result, heat_map.figure_size(result))
        case ROCResult() | ClassROCResult():
            yield "roc_curve", _drawn(plots.roc, result, curves.figure_size(result))
            yield "pr_curve", _drawn(plots.pr, result, curves.figure_size(result))
        case CalibrationResult():
            yield "reliability", _drawn(plots.reliability, result, canvas.SQUARE)


def _drawn(plot: Callable[..., Axes], result: Result, size: canvas.Inches) -> Figure:
    figure = Figure(size, dpi=150, layout="constrained")
    plot(result, figure.add_subplot())
    return figure


def _chosen(pictures: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(pictures, Mapping) or not all(
        isinstance(picture, Axes | Figure) for picture in pictures.values()
    ):
        raise ValueError(
            "figures must return a dict of matplotlib figures or axes, "
            'as in figures=lambda result: {"det": plots.det(result)}'
        )
    for name, picture in pictures.items():
        yield str(name), picture.figure if isinstance(picture, Axes) else picture
