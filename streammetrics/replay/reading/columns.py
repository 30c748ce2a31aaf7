"""Which of a log's columns plays which role."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from streammetrics.inputs.labels.columns import Label, sort_labels
from streammetrics.replay.options import Options
from streammetrics.replay.reading.entries import Entry
from streammetrics.replay.reading.spelling import label_named, trimmed

USUAL_NAMES = {
    "true": ("label", "y_true", "true_label", "target", "actual"),
    "pred": ("y_pred", "pred", "prediction", "pred_label", "predicted"),
    "score": ("score", "y_score", "prob", "probability"),
}
ROLES = ("true", "pred", "score", "weight", "by", "time", "id")
NUMBER_ROLES = ("score", "weight")
_MOST_LISTED = 60


@dataclass(frozen=True)
class Column:
    """A column of a log, or an `entry` in each of its cells.

    `key` is its place in a line of text, or its path in a record. A column that comes from a
    folder's name has no key, and is `constant`. It may also be called by its `alias`.
    """

    name: str
    key: tuple[int | str, ...]
    type: str = "VARCHAR"
    length: int | None = None
    element: int | None = None
    entry: Entry | None = None
    constant: str | None = None
    alias: str | None = None

    @property
    def title(self) -> str:
        if self.element is not None:
            return f"{self.name}[{self.element}]"
        return self.name + (self.entry.title() if self.entry else "")


@dataclass(frozen=True)
class Columns:
    """The columns to read, each with its role.

    Several score columns have `classes`. If they are `multilabel`, so have the truth and the
    predictions. `by_names` are the options' names of the group columns that this log has.
    """

    used: tuple[tuple[str, Column], ...]
    classes: tuple[Label, ...] | None
    multilabel: bool = False
    side: str = "both"
    by_names: tuple[str, ...] = ()

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where in `used` each role is."""
        places: dict[str, list[int]] = {}
        for place, (role, _) in enumerate(self.used):
            places.setdefault(role, []).append(place)
        return places

    def names(self) -> dict[str, str]:
        """The columns of each role, for the report."""
        names = {}
        for role, places in self.places.items():
            columns = [self.used[place][1] for place in places]
            entries_of_one = len(columns) > len({column.key for column in columns}) == 1
            titles = (c.name if entries_of_one and role != "by" else c.title for c in columns)
            names[role] = ", ".join(dict.fromkeys(titles))
        return names


class ColumnError(ValueError):
    """The columns found do not fill the roles."""


def choose(found: Sequence[Column], options: Options) -> Columns:
    """Fill each role with the column that the options name, or else the one with a usual name."""
    try:
        return _choose(found, options)
    except ColumnError as error:
        raise ColumnError(f"{error}. The columns are {listing(c.name for c in found)}") from None


def listing(values: Iterable[Label]) -> str:
    shown = [repr(value[:80] if isinstance(value, str) else value) for value in values]
    more = len(shown) - _MOST_LISTED
    return ", ".join(shown[:_MOST_LISTED]) + f" and {more:,} more" * (more > 0)


def _choose(found: Sequence[Column], options: Options) -> Columns:
    given = {role: getattr(options, role) for role in ("true", "pred", "weight", "by", "time")}
    roles = {
        role: [_named(found, str(name), role)]
        for role, name in given.items()
        if name not in (None, "")
    }
    names: list[str] = []
    if options.score:
        roles["score"], names = _score_columns(found, options.score)
    taken = {column for role in USUAL_NAMES for column in roles.get(role, ())}
    for role, usual in USUAL_NAMES.items():
        if getattr(options, role) is None and not (
            role == "pred" and options.threshold is not None
        ):
            matches = [c for c in found if _loosely(c.name) in usual and c not in taken]
            if len(matches) > 1:
                raise ColumnError(
                    f"{listing(c.name for c in matches)} could each be --{role}; choose one"
                )
            if matches:
                roles[role] = matches
    if "true" not in roles:
        raise ColumnError("name the column of true labels with --true")
    if "pred" not in roles and "score" not in roles:
        raise ColumnError("name the predicted labels with --pred, or the scores with --score")
    if roles["true"][0] in (*roles.get("pred", ()), *roles.get("score", ())):
        raise ColumnError(f"{roles['true'][0].name!r} cannot be both the truth and a prediction")
    roles = {role: _entries(columns, role) for role, columns in roles.items()}
    classes = None
    if len(roles.get("score", ())) > 1:
        classes, roles["score"] = _classes(roles["score"], names, options)
    return Columns(tuple((role, c) for role in ROLES for c in roles.get(role, ())), classes)


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", trimmed(name).casefold())


def _matches(found: Sequence[Column], name: str) -> list[Column]:
    """The columns that fit the name best, so that `C` and `c` can still be told apart."""
    name = name.strip()
    for form in (str, str.casefold, _loosely):
        wanted = form(name)
        if matches := [column for column in found if form(column.name) == wanted]:
            return matches
    return []


def _named(found: Sequence[Column], name: str, role: str) -> Column:
    matches = _matches(found, name)
    if len(matches) != 1:
        problem = f"matches {len(matches)} columns" if matches else "is not a column"
        raise ColumnError(f"--{role} {name!r} {problem}")
    return matches[0]


def _score_columns(
    found: Sequence[Column], given: str | Sequence[str]
) -> tuple[list[Column], list[str]]:
    """The columns, and the class that each one's name suggests."""
    if isinstance(given, str | int):
        given = [str(given)] if _matches(found, str(given)) else str(given).split(",")
    named: list[tuple[Column, str]] = []
    for name in map(str, given):
        if "*" not in name or _matches(found, name):
            column = _named(found, name, "score")
            named.append((column, column.name))
            continue
        before, _, after = map(re.escape, name.strip().partition("*"))
        pattern = re.compile(f"{before}(.+){after}", re.IGNORECASE)
        matched = [(c, match[1]) for c in found if (match := pattern.fullmatch(c.name))]
        if len(matched) < 2:
            raise ColumnError(f"--score {name!r} must match a column for each of several classes")
        named += matched
    return [column for column, _ in named], [name for _, name in named]


def _entries(columns: list[Column], role: str) -> list[Column]:
    """The columns, with an array replaced by its entries."""
    array = next((column for column in columns if column.length is not None), None)
    if array is None:
        return columns
    if not array.length or len(columns) > 1 or (role != "score" and array.length > 1):
        raise ColumnError(f"{array.name!r} holds arrays, and --{role} needs one value per row")
    return [replace(array, element=index) for index in range(array.length)]


def _classes(
    columns: list[Column], names: list[str], options: Options
) -> tuple[tuple[Label, ...], list[Column]]:
    """The classes, and the score columns in their order."""
    is_array = columns[0].element is not None
    unnamed = is_array or options.no_header
    classes = list(range(len(columns))) if unnamed else [label_named(name) for name in names]
    if len(set(classes)) < len(classes) or len(set(columns)) < len(columns):
        raise ColumnError("--score names a class twice")
    if options.labels is None:
        # Sorted, so that logs whose columns are in another order still merge.
        order = sort_labels(classes) if "*" in str(options.score) else classes
    elif len(options.labels) != len(columns):
        raise ColumnError(f"--labels has {len(options.labels)} classes for {len(columns)} scores")
    elif unnamed or set(options.labels) != set(classes):
        return tuple(options.labels), columns
    else:
        order = list(options.labels)
    column_of = dict(zip(classes, columns, strict=True))
    return tuple(order), [column_of[label] for label in order]
