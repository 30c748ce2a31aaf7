"""From named roles and their first cells to the columns that are read, class by class."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from streammetrics.inputs.labels.columns import Label, sort_labels
from streammetrics.replay.reading.choosing.names import loosely
from streammetrics.replay.reading.choosing.roles import ANSWER, OUTCOME_ROLES, Roles
from streammetrics.replay.reading.columns import ROLES, Column, ColumnError, Columns, listing
from streammetrics.replay.reading.entries import (
    ClassScore,
    Element,
    Membership,
    OneHot,
    is_nested,
)
from streammetrics.replay.reading.numbers import looks_like_number
from streammetrics.replay.reading.request import Request
from streammetrics.replay.spelling import label_named

_CLASS_FIELDS = ("label", "class", "classname", "name", "category", "tag")
_SEVERAL = re.compile(
    r"""\s*(\[\s*(([-+\d.'"{]|true|false).*)?\]|\{\s*['"].*\}|(tensor|array)\(\[.*\]\))\s*""",
    re.DOTALL,
)
_SCORE_FIELDS = ("score", "prob", "probability", "confidence", "logit", "value")


class FirstCells(NamedTuple):
    """For a column, its first cells as text, and those of them that are lists."""

    cells: Callable[[Column], list[str]]
    lists: Callable[[Column], list[list[Any]]]


class _Spread(NamedTuple):
    """A role's columns. With several, `names` are their classes, if the log gives any."""

    columns: list[Column]
    names: list[Label] | None = None
    is_ordered: bool = True  # by the user or the array, and not by the chance of a file's layout


def arrange(roles: Roles, samples: FirstCells, request: Request) -> Columns:
    return _Arrangement(roles, samples, request).columns()


class _Arrangement:
    def __init__(self, roles: Roles, samples: FirstCells, request: Request) -> None:
        self._roles = roles
        self._samples = samples
        self._options = request.options
        self._side = request.side
        self._answers = request.answers

    def columns(self) -> Columns:
        named = dict(self._roles.columns)
        self._require_entries(named)
        stars = dict(self._roles.stars)
        if ANSWER in named:
            role = "score" if self._are_scores(named[ANSWER]) else "pred"
            named[role] = named.pop(ANSWER)
            stars |= {role: stars[ANSWER]} if ANSWER in stars else {}
        elif "score" not in named and not self._options.pred:
            found = named.get("pred", [])  # `predictions` is also a usual name for class scores
            if found and self._holds_several(found[0]) and self._are_scores(found):
                named["score"] = named.pop("pred")
        spreads: dict[str, _Spread] = {}
        for role in reversed(OUTCOME_ROLES):  # scores may name the classes for the others
            if role in named:
                spreads[role] = self._spread(role, named[role], stars.get(role), spreads)
        labelled = [role for role in ("true", "pred") if role in spreads]
        if any(len(spreads[role].columns) > 1 for role in labelled):
            # The other role may have had one label in each of its first lists only by chance.
            model = spreads.get("score") or max(map(spreads.__getitem__, labelled), key=_size)
            for role in labelled:
                if _size(spreads[role]) == 1 and self._holds_several(named[role][0]):
                    spreads[role] = self._spread_labels(role, named[role][0], model, several=True)
        multilabel = self._is_multilabel(spreads)
        classes, are_ordered = None, True
        if multilabel or len(spreads.get("score", _Spread([])).columns) > 1:
            several = {r: s for r, s in spreads.items() if multilabel or r == "score"}
            classes, are_ordered = self._classes(several), _leading(several)[1].is_ordered
            spreads |= {role: _in_order(role, s, several, classes) for role, s in several.items()}
        named |= {role: spread.columns for role, spread in spreads.items()}
        for role in ("weight", "by", "time", "id"):
            named[role] = [self._single(role, column) for column in named.get(role, ())]
        used = tuple((role, column) for role in ROLES for column in named.get(role, ()))
        by_names = tuple(self._roles.by_names)
        return Columns(used, classes, multilabel, self._side, by_names, are_ordered)

    def _require_entries(self, named: dict[str, list[Column]]) -> None:
        """Any name with a dot might be a part of a cell, so a slip would otherwise go unnoticed."""
        for role, columns in named.items():
            for column in columns:
                whole = replace(column, entry=None)
                if column.entry and self._samples.cells(whole) and not self._samples.cells(column):
                    raise ColumnError(
                        f"--{role} {column.title!r} is not a column, "
                        f"nor a part of the first cells of {column.name!r}"
                    )

    def _holds_several(self, column: Column) -> bool:
        """Whether the cells are arrays or maps. Labels such as `[PAD]` and `[0, 10)` are not."""
        if column.entry is not None:
            return False
        cells = self._samples.cells(column)
        listed, text = self._options.labels or (), "".join(cells)
        likely = cells if "[" in text or "{" in text else ()
        several = [cell for cell in filter(_SEVERAL.fullmatch, likely) if cell not in listed]
        return (bool(cells) and is_nested(column.type)) or 2 * len(several) > len(cells)

    def _are_scores(self, columns: Sequence[Column]) -> bool:
        cells = [cell for column in columns for cell in self._samples.cells(column)]
        if self._holds_several(columns[0]):
            return any(re.search(r"\.\d*[1-9]|\de-\d", cell) for cell in cells)
        listed = self._options.labels or ()
        labels = (label_named(cell) for cell in cells if re.search(r"[.,%]|e-", cell))
        return any(isinstance(x, str) and x not in listed and looks_like_number(x) for x in labels)

    def _single(self, role: str, column: Column) -> Column:
        """The column, or the only element of its arrays."""
        if role != "weight" and not is_nested(column.type):
            return column
        if not self._holds_several(column):
            return column
        if _usual_length(self._samples.lists(column)) != 1:
            raise ColumnError(
                f"{column.name!r} holds several values, and --{role} needs one for each row; "
                f"name it as in {column.name}.0"
            )
        return replace(column, entry=Element(0, 1))

    def _spread(
        self, role: str, columns: list[Column], stars: list[str] | None, others: dict[str, _Spread]
    ) -> _Spread:
        if len(columns) > 1:
            if len(set(columns)) < len(columns):
                raise ColumnError(f"--{role} names a class twice")
            if self._options.no_header or all(isinstance(c.entry, Element) for c in columns):
                return _Spread(columns)
            names = [label_named(name) for name in stars or (c.title for c in columns)]
            if len(set(names)) < len(names):
                raise ColumnError(f"--{role} names a class twice")
            return _Spread(columns, names, is_ordered=stars is None)
        column = columns[0]
        if not self._holds_several(column):
            return _Spread(columns)
        if role == "score":
            return self._spread_scores(column)
        return self._spread_labels(role, column, others.get("score") or self._spread_of_logs())

    def _spread_of_logs(self) -> _Spread | None:
        """For a truth file, the class scores that are in the logs."""
        answers = self._answers
        if not (answers and answers.classes and "score" in answers.places):
            return None
        return _Spread(answers.of("score"), list(answers.classes), answers.are_ordered)

    def _spread_scores(self, column: Column) -> _Spread:
        values = [_parsed(cell) for cell in self._samples.cells(column)]
        maps = [value for value in values if isinstance(value, dict)]
        arrays = (value for value in values if isinstance(value, list))
        objects = [item for array in arrays for item in array if isinstance(item, dict)]
        if not maps and not objects:
            return _elements(column, _usual_length(self._samples.lists(column)))
        fields = _class_and_score_fields(column, objects[0]) if objects else None
        names = [name for each in maps for name in each]
        if fields:
            found = (each[fields[0]] for each in objects if fields[0] in each)
            names = [name if isinstance(name, str) else json.dumps(name) for name in found]
        names = list(dict.fromkeys(names))
        if len(names) < 2:
            raise ColumnError(f"{column.name!r} must have a score for each of several classes")
        columns = [replace(column, entry=ClassScore(name, len(names), fields)) for name in names]
        return self._spread("score", columns, names, {})

    def _spread_labels(
        self, role: str, column: Column, scores: _Spread | None, *, several: bool = False
    ) -> _Spread:
        lists = self._samples.lists(column)
        labels = [[label_named(str(item)) for item in each] for each in lists]
        lengths = {len(each) for each in labels}
        known = self._options.labels or (scores and scores.names)
        count = len(scores.columns) if scores else len(known or ())
        if lengths == {1} and not several:
            return _Spread([replace(column, entry=Element(0, 1))])
        length = _usual_length(lists)
        usual = [each for each in labels if len(each) == length]
        are_marks = all({0, 1}.issuperset(each) for each in usual) and count in (0, length)
        if length > 1 and are_marks and 10 * len(usual) >= 9 * len(labels):
            if several or any(sum(map(int, each)) != 1 for each in usual):
                return _elements(column, length)
            in_order = self._options.labels or (scores and scores.is_ordered and scores.names)
            return _Spread([replace(column, entry=OneHot(_texts(in_order or range(length))))])
        if not known and count < 2:
            raise ColumnError(
                f"{column.name!r} holds lists. For multilabel rows, name every label with "
                f"--labels; for one element, pass --{role} {column.name}.0"
            )
        names: list[Label] = list(known or range(count))
        texts = _texts(names)
        columns = [replace(column, entry=Membership(text, texts)) for text in texts]
        return _Spread(columns, names, is_ordered=scores.is_ordered if scores else True)

    def _is_multilabel(self, spreads: dict[str, _Spread]) -> bool:
        """Class scores alone do not say, so with --truth it is for the truth files to settle."""
        widths = {role: _size(spread) for role, spread in spreads.items()}
        if self._side == "log":
            return widths.get("pred", 0) > 1
        if self._answers:
            widths |= {role: len(places) for role, places in self._answers.places.items()}
        if widths["true"] == 1 < widths.get("pred", 0):
            raise ColumnError("--pred has several labels for each row, and --true has one")
        for role in ("pred", "score") if self._answers and widths["true"] > 1 else ():
            if widths.get(role, widths["true"]) != widths["true"]:
                raise ColumnError(
                    f"--true has {widths['true']} labels for each row, "
                    f"and the logs' --{role} has {widths[role]}"
                )
        return widths["true"] > 1

    def _classes(self, spreads: dict[str, _Spread]) -> tuple[Label, ...]:
        role, first = _leading(spreads)
        labels, count = self._options.labels, len(first.columns)
        if labels is not None:
            if len(labels) != count:
                what = "scores" if role == "score" else f"columns of --{role}"
                raise ColumnError(f"--labels has {len(labels)} classes for {count} {what}")
            return tuple(labels)
        if self._answers:
            return _classes_of(self._answers, first)
        if first.names is None:
            return tuple(range(count))
        # Sorted, so that logs whose columns are in another order still merge.
        return tuple(first.names if first.is_ordered else sort_labels(first.names))


def _classes_of(answers: Columns, truth: _Spread) -> tuple[Label, ...]:
    """The logs' classes, if the truth has the same names, or each side has an order to go by."""
    classes = answers.classes or ()
    if set(truth.names or ()) != set(classes) and not (truth.is_ordered and answers.are_ordered):
        has = listing(truth.names) if truth.names else "no names"
        raise ColumnError(
            f"--true must have the labels of the logs, {listing(classes)}, and has {has}; "
            "or list the columns of both in one order"
        )
    return classes


def _size(spread: _Spread) -> int:
    return len(spread.columns)


def _leading(spreads: dict[str, _Spread]) -> tuple[str, _Spread]:
    """The role whose columns name the classes."""
    roles = [role for role in OUTCOME_ROLES if role in spreads]
    role = next((role for role in roles if spreads[role].names), roles[0])
    return role, spreads[role]


def _in_order(
    role: str, spread: _Spread, spreads: dict[str, _Spread], classes: tuple[Label, ...]
) -> _Spread:
    """The columns in the order of the classes: by name where the names allow it, else by place."""
    leading_role, leading = _leading(spreads)
    order: Sequence[Label] = classes
    if leading.names and set(leading.names) != set(classes):  # --labels renames them
        order = leading.names
    if spread.names and set(spread.names) == set(order):
        column_of = dict(zip(spread.names, spread.columns, strict=True))
        return spread._replace(columns=[column_of[name] for name in order])
    if len(spread.columns) != len(classes) or (spread.names and not spread.is_ordered):
        has = listing(spread.names) if spread.names else f"{len(spread.columns)}"
        raise ColumnError(
            f"--{role} must have the labels of --{leading_role}, {listing(order)}, and has {has}"
        )
    if not leading.is_ordered and list(order) != leading.names:
        raise ColumnError(
            f"the order of --{role} is in doubt; give it a pattern, or list the columns of "
            f"--{leading_role} in the same order"
        )
    if leading.names and list(order) != leading.names:
        return _in_order(role, spread._replace(names=leading.names), spreads, classes)
    return spread


def _elements(column: Column, length: int) -> _Spread:
    if not length:
        raise ColumnError(f"the first cells of {column.name!r} hold no values")
    return _Spread([replace(column, entry=Element(index, length)) for index in range(length)])


def _usual_length(lists: Sequence[Sequence[Any]]) -> int:
    lengths = [len(each) for each in lists if each]
    return max(dict.fromkeys(lengths), key=lengths.count, default=0)


def _texts(labels: Any) -> tuple[str, ...]:
    return tuple(map(str, labels))


def _parsed(cell: str) -> Any:
    for text in (cell, cell.replace("'", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def _class_and_score_fields(column: Column, first: dict[str, Any]) -> tuple[str, str]:
    name, score = (
        [key for key in first if loosely(key) in usual] for usual in (_CLASS_FIELDS, _SCORE_FIELDS)
    )
    if len(name) != 1 or len(score) != 1:
        raise ColumnError(
            f"{column.name!r} holds objects with {listing(first)}, and class scores need one "
            "field such as 'label' and one such as 'score'"
        )
    return name[0], score[0]
