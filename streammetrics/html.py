"""Any result as one HTML page that needs no network and no scripts."""

import io
import math
import re
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files
from itertools import count
from typing import Any, NamedTuple

import numpy as np

try:
    import jinja2
    import matplotlib.style
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "streammetrics.html needs matplotlib and Jinja: pip install matplotlib jinja2, "
        'or pip install ".[plot]" in a clone of streammetrics',
        name=error.name,
    ) from error

from streammetrics.plots import calibration, canvas, curves, heat_map, noise, slices
from streammetrics.plots.times import time_order
from streammetrics.results import JackknifeResult, NoIntervalError, text
from streammetrics.results.base import PerLabel, Result
from streammetrics.results.calibration import CalibrationResult
from streammetrics.results.classification import MAIN_RATES
from streammetrics.results.confusion import ConfusionResult
from streammetrics.results.containers import CollectionResult, GroupedResult
from streammetrics.results.containers.keys import key_text
from streammetrics.results.containers.table import GroupTable, Heading
from streammetrics.results.multilabel import MultilabelConfusionResult
from streammetrics.results.rates import AVERAGES
from streammetrics.results.records import Reading
from streammetrics.results.roc import ClassROCResult
from streammetrics.results.roc.ranking import METRICS
from streammetrics.results.roc.result import ROCResult, bounds_text
from streammetrics.results.spans import SpanResult

_MOST_ROWS = 1_000
_MOST_DETAILED = 24
_INTERVALS = noise.Request(most=slices.MOST_GROUPS)  # a page has many plots, and each takes time
_MOST_COUNTED_CLASSES = 30  # past this the cells are too small for numbers, so colour by share
_NAMES = {
    "auc": "AUC",
    "macro_auc": "Macro AUC",
    "macro_f1": "Macro F1",
    "samples_f1": "Samples F1",
    "ovo_macro_auc": "One-against-one AUC",
    "f1": "F1",
    "fpr": "FPR",
    "mcc": "MCC",
    "ks": "KS",
    "eer": "EER",
    "ece": "ECE",
    "predicted_to_observed": "Predicted / observed",
}
# matplotlib's settings are global, and each picture changes them while it is drawn.
_DRAWING = threading.Lock()


def page(
    result: Result,
    *,
    title: str,
    notes: Sequence[tuple[str, str]] = (),
    over_time: bool = False,
    other_groups: Sequence[GroupedResult[Any] | JackknifeResult[Any]] = (),
) -> str:
    """The figures, tables and plots of a result. Write the text to a file as UTF-8.

    Args:
        notes: (name, text) facts to show at the top.
        over_time: Draw groups whose keys are ISO 8601 times as a line.
        other_groups: The same rows grouped in other ways. Each adds a section of its groups.
    """
    if not isinstance(result, Result):
        raise TypeError(f"page needs a result from compute(), got {type(result).__name__}")
    options = _Options(over_time)
    section = _section(result, options)
    section.parts += [_groups(canvas.opened(grouped), options) for grouped in other_groups]
    if result.crowded and "crowded" not in dict(notes):
        notes = [*notes, ("crowded", f"some metrics are ranges: {result.remedy()}")]
    numbers = count()
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"text": text.printable, "svg": lambda plot: _svg(plot, next(numbers))}
    template = files("streammetrics").joinpath("page.html.jinja").read_text("utf-8")
    return environment.from_string(template).render(title=title, notes=notes, section=section)


class _Options(NamedTuple):
    over_time: bool
    in_group: bool = False  # one group's details have no plots, and no details of their own


class _Card(NamedTuple):
    name: str
    value: str
    remarks: Sequence[str] = ()
    metric: str | None = None  # its key, if it may have an interval


class _Plot(NamedTuple):
    draw: Callable[[Axes], Any]
    size: canvas.Inches


class _Table(NamedTuple):
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    totals: Sequence[Sequence[Any]] = ()
    text_columns: int = 1


@dataclass
class _Section:
    heading: Any = None
    cards: list[_Card] = field(default_factory=list)
    plots: list[_Plot] = field(default_factory=list)
    tables: list[_Table] = field(default_factory=list)
    parts: list["_Section"] = field(default_factory=list)
    folded: bool = False


def _section(given: Result, options: _Options) -> _Section:
    result = canvas.opened(given)
    if isinstance(result, GroupedResult):
        section = _section(result.overall, options)
        section.parts.append(_groups(result, options))
        return section
    match result:
        case CollectionResult():
            section = _collection(result, options)
        case ConfusionResult():
            section = _confusion(result)
        case MultilabelConfusionResult():
            samples = ["samples_f1"] if "samples_f1" in result.scalars() else []
            cards = [_Card(_name(x), _number(result.samples.f1), (), x) for x in samples]
            section = _Section(cards=[*_headline(result), *cards], tables=[_rates_table(result)])
        case SpanResult():
            section = _Section(cards=_headline(result), tables=[_rates_table(result, MAIN_RATES)])
        case ROCResult():
            section = _roc(result, given)
        case ClassROCResult():
            section = _class_roc(result)
        case CalibrationResult():
            section = _calibration(result)
        case _:
            section = _Section(cards=_headline(result))
    cards = [
        card._replace(remarks=[*card.remarks, *_interval(given, card)]) for card in section.cards
    ]
    section.cards = [_Card("Rows", f"{result.n:,}"), *cards]
    return replace(section, plots=[]) if options.in_group else section


def _collection(result: CollectionResult, options: _Options) -> _Section:
    parts = [replace(_section(result[name], options), heading=name) for name in _members(result)]
    # Each member's first figure after its rows, so that the top of the page sums up the rest.
    cards = [
        card._replace(name=f"{part.heading}: {card.name}", metric=None)
        for part in parts
        for card in part.cards[1:2]
    ]
    return _Section(cards=cards, parts=parts)


def _members(result: CollectionResult) -> list[str]:
    """The names in reading order: calibration, then slices, come after the main figures."""
    ranks: dict[type, int] = {CalibrationResult: 1, GroupedResult: 2}
    return sorted(result, key=lambda name: ranks.get(type(canvas.opened(result[name])), 0))


def _confusion(result: ConfusionResult) -> _Section:
    cards = [
        *_headline(result),
        *_cards(result, ("balanced_accuracy", "mcc", "kappa")),
    ]
    normalize = "true" if len(result.labels) > _MOST_COUNTED_CLASSES else None
    draw = partial(heat_map.confusion, result, normalize=normalize)
    mistakes = [(true, pred, _total(total)) for true, pred, total in result.top_confusions()]
    tables = [
        _rates_table(result),
        _Table("Most frequent mistakes", ("Actual", "Predicted", "Count"), mistakes, (), 2),
    ]
    return _Section(cards=cards, plots=[_Plot(draw, heat_map.figure_size(result))], tables=tables)


def _rates_table(
    result: PerLabel[Any], rates: Sequence[str] = (*MAIN_RATES, "specificity")
) -> _Table:
    return _class_table(result, rates, lambda part: [_number(getattr(part, r)) for r in rates])


def _class_table(
    result: PerLabel[Any], metrics: Sequence[str], cells: Callable[[Any], list[str]]
) -> _Table:
    supports = np.array([result[label].support for label in result], np.float64)
    labels = [result.labels[index] for index in slices.largest(supports, _MOST_ROWS)]
    rows = [(label, *cells(result[label]), _total(result[label].support)) for label in labels]
    totals = [(f"{name} average", *cells(getattr(result, name)), "") for name in AVERAGES]
    caption = _caption("classes", len(rows), len(result.labels), "largest")
    caption += result._unaveraged_note()
    return _Table(caption, ("Class", *map(_name, metrics), "Support"), rows, totals)


def _roc(result: ROCResult, given: Any) -> _Section:
    """`given` is the result, or the Jackknife's that holds it."""
    rates = ("precision", "recall", "fpr", "f1")
    rows = []
    if not math.isnan(result.auc):
        for name, metric in (("Best F1", "f1"), ("Best MCC", "mcc"), ("Best Youden's J", "youden")):
            point = result.best_threshold(metric)
            rows.append((name, repr(point.threshold), *(_number(getattr(point, r)) for r in rates)))
    caption = "Thresholds (positive at or above)"
    bands, plots = result.quantiles(), _curves(result)
    headings, *lines = bands.cells()
    if result.n and bands.are_probabilities:
        plots.append(_Plot(partial(calibration.reliability, given), canvas.SQUARE))
    return _Section(
        cards=[
            *_ranking_cards(result, result, ""),
            *(_Card(_name(m), _figure(result, m, result)) for m in ("ks", "eer")),
        ],
        plots=plots,
        tables=[
            _Table(caption, ("Choice", "Threshold", *map(_name, rates)), rows),
            _Table("Deciles of the score", list(map(_name, headings)), lines, (), 0),
        ],
    )


def _class_roc(result: ClassROCResult) -> _Section:
    def cells(part: Any) -> list[str]:
        bounds = [] if result.exact else ["".join(_bounds(*part.auc_bounds))]
        return [_figure(part, "auc", result), *bounds, _figure(part, "average_precision", result)]

    metrics = ("auc", *(() if result.exact else ("exact_auc",)), "average_precision")
    cards = _ranking_cards(result, result.macro, "macro_")
    if "ovo_macro_auc" in result.headline():
        cards += _ranking_cards(result, result.ovo_macro, "ovo_macro_", ["auc"])
    return _Section(
        cards=cards,
        plots=_curves(result),
        tables=[_class_table(result, metrics, cells)],
    )


def _ranking_cards(
    result: ROCResult | ClassROCResult, part: Any, prefix: str, metrics: Sequence[str] = METRICS
) -> list[_Card]:
    def card(metric: str) -> _Card:
        bounds = [] if result.exact else _bounds(*getattr(part, f"{metric}_bounds"))
        remarks = [f"exact value {between}" for between in bounds]
        return _Card(
            _name(prefix + metric), _figure(part, metric, result), remarks, prefix + metric
        )

    return list(map(card, metrics))


def _figure(part: Any, metric: str, whole: Result) -> str:
    """A ranking metric of a class, an average or a whole result; its range if that is crowded."""
    crowded = whole.crowded or (isinstance(part, Result) and part.crowded)
    bounds = getattr(part, f"{metric}_bounds") if crowded else ()
    return Reading(getattr(part, metric), *bounds).shown(undefined="undefined")


def _curves(result: ROCResult | ClassROCResult) -> list[_Plot]:
    size = curves.figure_size(result)
    return [_Plot(partial(draw, result), size) for draw in (curves.roc, curves.pr, curves.det)]


def _calibration(result: CalibrationResult) -> _Section:
    columns = (*result.reliability_curve(), result.bin_support)
    bins = zip(*(column[:_MOST_ROWS].tolist() for column in columns), strict=True)
    rows = [(_number(forecast), _number(seen), _total(total)) for seen, forecast, total in bins]
    caption = _caption("bins", len(rows), len(result.bin_support), "lowest")
    return _Section(
        cards=_cards(result, [name for name in result.scalars() if name != "n"]),
        plots=[_Plot(partial(calibration.reliability, result), canvas.SQUARE)],
        tables=[_Table(caption, ("Predicted", "Observed", "Support"), rows, (), 0)],
    )


def _groups(result: GroupedResult[Any], options: _Options) -> _Section:
    def choose(grouped: GroupedResult[Any], most: int) -> list[int]:
        return _times(grouped, options)[-most:] or slices.largest(grouped.column("n"), most)

    listed, times = choose(result, _MOST_ROWS), _times(result, options)
    detailed = len(listed) <= _MOST_DETAILED and not options.in_group
    # Inner groups are in each group's own section if it has one, and else in this table.
    groups = GroupTable.of(result, choose, _MOST_ROWS, nested=not detailed)
    headings = _in_reading_order(result, groups.headings)
    title = "Group" if groups.title == "group" else groups.title
    noun, order = ("periods", "latest") if times else ("groups", "largest")
    table = _Table(
        _caption(noun, len(listed), len(result), order),
        ("Time" if times else title, "Rows", *map(_column_name, headings)),
        # The caption says how many of the outermost groups are left out.
        [
            line.cells(headings, "undefined")
            for line in groups.groups
            if line.depth or line.n is not None
        ],
        [groups.overall[0].cells(headings, "undefined")],
    )
    # Nested groups have a section for each level, which only the keys' names tell apart.
    heading = "Slices" if result.names == ("by",) else f"Slices by {', '.join(result.names)}"
    section = _Section("Over time" if times else heading, tables=[table])
    if listed and not options.in_group:
        of_all_rows = [heading for heading in headings if heading in groups.overall[0].readings]
        section.plots = _group_plots(result, of_all_rows, times)
    if detailed:
        inner = options._replace(in_group=True)
        section.parts = [
            replace(_section(result.result_at(index), inner), heading=key_text(key), folded=True)
            for key, index in zip(result.group_keys.take(listed), listed, strict=True)
        ]
    return section


def _group_plots(
    result: GroupedResult[Any], headings: list[Heading], times: list[int]
) -> list[_Plot]:
    sizes = result.column("n")
    drawn = times or slices.largest(sizes, slices.MOST_GROUPS)
    paths = [".".join((*member, metric)) for member, metric in headings]
    plots = []
    for heading, series in zip(
        headings, slices.series_of(result, drawn, paths, _INTERVALS), strict=True
    ):
        series = series._replace(name=_column_name(heading))
        if times:
            plots.append(_Plot(partial(slices.draw_line, series), slices.LINE_SIZE))
        else:
            rows = sizes[drawn].astype(np.int64).tolist()
            draw = partial(slices.draw_dots, series, rows=rows, groups=len(result))
            plots.append(_Plot(draw, slices.dots_size(series.keys)))
    return plots


def _times(result: GroupedResult[Any], options: _Options) -> list[int]:
    """The groups in order if their keys are times. In a nested result only some levels may be."""
    if options.over_time and all(isinstance(key, str) for key in result):
        with suppress(ValueError):
            return time_order(list(result))
    return []


def _in_reading_order(result: Result, headings: list[Heading]) -> list[Heading]:
    while isinstance(result, GroupedResult):
        result = canvas.opened(result.overall)
    if not isinstance(result, CollectionResult):
        return headings
    return [pair for name in _members(result) for pair in headings if pair[0][0] == name]


def _column_name(heading: Heading) -> str:
    member, metric = heading
    return ": ".join((*member, _name(metric)))


def _headline(result: Result) -> list[_Card]:
    return [
        _Card(_name(record.metric), record.reading.shown(undefined="undefined"), (), record.metric)
        for record in result.headline_records()
    ]


def _cards(result: Result, metrics: Iterable[str]) -> list[_Card]:
    return [_Card(_name(name), _number(getattr(result, name)), (), name) for name in metrics]


def _interval(result: Result, card: _Card) -> list[str]:
    """A Jackknife's, or else one of the two that need no resampling."""
    low = high = math.nan
    with suppress(NoIntervalError):  # weighted rows have none
        if isinstance(result, JackknifeResult) and card.metric:
            low, high = result.interval(card.metric)
        elif isinstance(result, ConfusionResult) and card.metric == "accuracy":
            low, high = result.accuracy_interval()
        elif isinstance(result, ROCResult) and card.metric == "auc":
            low, high = result.auc_interval()
    return [] if math.isnan(low) else [f"95% interval {low:.4f} to {high:.4f}"]


def _bounds(low: float, high: float) -> list[str]:
    return [] if math.isnan(low) else [bounds_text(low, high)]


def _caption(noun: str, listed: int, total: int, order: str) -> str:
    return noun.capitalize() if listed == total else f"The {listed:,} {order} of {total:,} {noun}"


def _name(metric: str) -> str:
    return _NAMES.get(metric) or metric.replace("_", " ").capitalize().replace("auc", "AUC")


def _number(value: float) -> str:
    return Reading(value).shown(undefined="undefined")


def _total(value: float) -> str:
    return f"{int(value):,}" if value == int(value) and value < 1e18 else text.count(value)


def _svg(plot: _Plot, number: int) -> str:
    # Text stays text, so the browser finds fonts for what matplotlib's fonts lack.
    style = {"svg.fonttype": "none", "svg.hashsalt": str(number)}
    drawing = io.StringIO()
    with _DRAWING, matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure = Figure(plot.size, layout="constrained")
        plot.draw(figure.add_subplot())
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawing, format="svg", metadata=metadata, bbox_inches="tight")
    svg = drawing.getvalue()
    # Every picture numbers its groups from 1, and ids on a page must differ.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
