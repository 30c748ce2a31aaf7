"""Finding a column by its name."""

import re
from collections.abc import Sequence
from dataclasses import replace

from streammetrics.replay.reading.columns import Column, ColumnError
from streammetrics.replay.reading.entries import Element, Field
from streammetrics.replay.spelling import trimmed

USUAL_NAMES = {
    "true": (
        *("label", "y_true", "true_label", "target", "actual", "truth", "ground_truth"),
        *("true_class", "actual_label", "actual_class", "gold_label"),
    ),
    "pred": (
        *("y_pred", "pred", "prediction", "pred_label", "predicted", "predicted_label"),
        *("predictions", "predicted_class", "pred_class"),
    ),
    "score": ("score", "y_score", "prob", "probability"),
}


class MissingColumnError(ColumnError):
    """No column has the name, or a usual name for the role."""


def loosely(name: str) -> str:
    """The same for `True Label`, `true_label` and `trueLabel`."""
    return re.sub(r"[\s_-]+", "", trimmed(name).casefold())


_USUAL_ROLES = {loosely(name): role for role, names in USUAL_NAMES.items() for name in names}


def usual_role(name: str) -> str | None:
    return _USUAL_ROLES.get(loosely(name))


def matches(found: Sequence[Column], name: str) -> list[Column]:
    """The columns that fit the name best, so that `C` and `c` can still be told apart."""
    name = name.strip()
    for form in (str, str.casefold, loosely):
        wanted = form(name)
        fitting = [c for c in found if form(c.name) == wanted]
        if fitting := fitting or [c for c in found if c.alias and form(c.alias) == wanted]:
            return fitting if wanted else []
    return []


def named(found: Sequence[Column], name: str, flag: str) -> Column:
    """The column of that name, or else a part of a column's cells: `p.1`, `p[1]`, `out.label`."""
    fitting = matches(found, name) or _parts(found, name)
    if not fitting:
        raise MissingColumnError(f"{flag} {name!r} is not a column")
    if len(fitting) > 1:
        raise ColumnError(f"{flag} {name!r} matches {len(fitting)} columns")
    return fitting[0]


def _parts(found: Sequence[Column], name: str) -> list[Column]:
    steps = re.sub(r"\[(\d+)\]", r".\1", name.strip()).split(".")
    for end in range(len(steps) - 1, 0, -1):
        if wholes := matches(found, ".".join(steps[:end])):
            path = tuple(steps[end:])
            is_place = len(path) == 1 and re.fullmatch(r"[0-9]{1,9}", path[0])
            entry = Element(int(path[0])) if is_place else Field(path)
            return [replace(column, entry=entry) for column in wholes if column.key]
    return []


def by_pattern(found: Sequence[Column], pattern: str) -> dict[Column, str]:
    """The columns that match, each with what `*` stands for."""
    before, _, after = map(re.escape, pattern.strip().partition("*"))
    regex = re.compile(f"{before}(.+){after}", re.IGNORECASE | re.DOTALL)
    fitting = ((c, regex.fullmatch(c.alias or "") or regex.fullmatch(c.name)) for c in found)
    return {column: match[1] for column, match in fitting if match and column.key}
