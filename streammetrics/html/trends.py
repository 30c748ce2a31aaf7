"""A line over time for each metric in a table of periods."""

import math
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from streammetrics.describing.model import Figure, Slicing, Table
from streammetrics.describing.slices import STANDS_OUT
from streammetrics.html.svg import WIDTH, Picture
from streammetrics.plots import slices
from streammetrics.plots.noise import Noise
from streammetrics.results.containers.summaries import BoundedColumn
from streammetrics.results.records import UNDEFINED, Reading

_SIZE = (WIDTH, 2.3)


def of(slicing: Slicing, table: Table) -> list[Picture]:
    """The points, intervals and rings are the table's own, so the two cannot disagree."""
    keys, names = slicing.grouped.group_keys.take(list(slicing.listed)), dict(slicing.metrics)
    lines = []
    for name, overall, *cells in zip(table.columns, table.totals[0], *table.rows, strict=True):
        figures = [cell for cell in cells if isinstance(cell, Figure)]
        if name in names and isinstance(overall, Figure):
            usual = UNDEFINED if overall.style == "count" else Reading(*overall.reading)
            column = BoundedColumn.of([figure.reading for figure in figures])
            lines.append(slices.Series(name, keys, column, usual, _noise(figures)))
    caption = f"{table.title}." if len(keys) < len(slicing.grouped) else ""
    return [Picture(f"{x.name} over time", caption, partial(_draw, x), _SIZE) for x in lines]


def _noise(figures: Sequence[Figure]) -> Noise:
    low, high = np.array([figure.interval or (np.nan, np.nan) for figure in figures]).T
    stands_out = np.array([figure.remark == STANDS_OUT for figure in figures])
    barred = sum(figure.interval is not None for figure in figures)
    defined = sum(math.isfinite(figure.reading.value) for figure in figures)
    some = f" of {barred:,} of the periods" * (barred < defined)
    remarks = [f"Upright lines: 95% intervals{some}"] * bool(barred)
    remarks += ["Ringed: clearly worse than all rows"] * bool(stands_out.any())
    return Noise(low, high, np.zeros(len(figures), bool), stands_out, remarks)


def _draw(series: slices.Series, ax: Axes) -> list[str]:
    slices.draw_line(series, ax)
    axis, *remarks = re.split("\n|; ", ax.get_xlabel())
    ax.set_xlabel(axis, loc="left")  # the date stands at the right
    remarks = [remark[0].upper() + remark[1:] for remark in remarks]
    is_dotted = math.isfinite(series.overall.value) and not series.overall.is_range
    return [*["Dotted: all rows"] * is_dotted, *remarks]
