"""The first screen in a few sentences."""

import math
from collections.abc import Sequence

from streammetrics.describing.model import Description, Figure, Table, share_text
from streammetrics.describing.slices import STANDS_OUT
from streammetrics.describing.task import Task
from streammetrics.inputs.errors import shorten
from streammetrics.results.spans import SpanResult


def verdict_of(description: Description, task: Task) -> str:
    """Only what the figures and the tables above the details bear out."""
    measures = (measure for member in task.members for measure in task.headline(member))
    figures: dict[str, Figure] = {}
    for measure, figure in zip(measures, description.figures, strict=False):
        if figure.reading.is_range or not math.isnan(figure.reading.value):
            figures.setdefault(measure.key, figure)
    overall, spots = _overall(figures, task), _weak_spots(description.tables)
    subject = "It" if "he model" in overall else "The model"
    return f"{overall} {subject} does clearly worse {spots}.".lstrip() if spots else overall


def _overall(figures: dict[str, Figure], task: Task) -> str:
    entries = "true labels" if task.first(SpanResult) is None else "spans"
    for prefix, noun in (("", "positives"), ("micro_", entries)):
        if (recall := figures.get(f"{prefix}recall")) is None:
            continue
        subject = "At the operating point, the model" if "fpr" in figures else "The model"
        finds = f"{subject} finds {_share(recall)} of the {noun}"
        if (precision := figures.get(f"{prefix}precision")) is None:
            return f"{finds}, as it flags nothing."
        return f"{finds}, and {_share(precision)} of what it flags is right."
    if (accuracy := figures.get("accuracy")) and accuracy.baseline:
        guess = accuracy.baseline.name.replace("always", "always answering", 1)
        score = share_text(accuracy.baseline.value)
        return f"The model is right on {_share(accuracy)} of the rows; {guess} gives {score}."
    if auc := figures.get("auc"):
        return f"A positive row outscores a negative one {_share(auc)} of the time."
    return ""


def _share(figure: Figure) -> str:
    reading = figure.reading
    return " to ".join(map(share_text, reading[1:] if reading.is_range else reading[:1]))


def _weak_spots(tables: Sequence[Table]) -> str:
    slices, periods = [], []
    for table in tables:
        for name, *cells in table.rows:
            if not any(isinstance(cell, Figure) and cell.remark == STANDS_OUT for cell in cells):
                continue
            if table.key == "worst_periods":
                periods.append(str(name))
            else:
                slices.append(_slice_name(str(name), table.columns[0]))
    spots = [f"{word} {_listed(x)}" for word, x in (("for", slices), ("in", sorted(periods))) if x]
    return ", and ".join(spots)


def _slice_name(key: str, column: str) -> str:
    """A word speaks for itself, where a number or a band needs its column."""
    if ", " in column:
        return f"({shorten(key)})"
    return shorten(key) if key[:1].isalpha() else f"{column} {shorten(key)}"


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
