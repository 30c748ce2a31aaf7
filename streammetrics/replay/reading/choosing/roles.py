"""Filling the roles from the options and the columns' names, before any cell has been read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from streammetrics.replay.reading.choosing.names import (
    MissingColumnError,
    by_pattern,
    loosely,
    matches,
    named,
    usual_role,
)
from streammetrics.replay.reading.columns import Column, ColumnError, listing
from streammetrics.replay.reading.request import Request

OUTCOME_ROLES = ("true", "pred", "score")
ANSWER = "answer"  # the role of a submission's column, until its cells show which it is

# Next to one of these, a column called `label` may well be the model's label.
_MAYBE_TRUTH = re.compile(
    r"(true|gold|gt|groundtruth|expected|reference|observed|actual)(labels?|class|category|value)?"
    r"|(correct|human|real|annotated)(label|class|category)"
)


@dataclass
class Roles:
    """The columns of each role. For those that a pattern matched, `stars` has what `*` was."""

    columns: dict[str, list[Column]] = field(default_factory=dict)
    stars: dict[str, list[str]] = field(default_factory=dict)
    patterns: list[str] = field(default_factory=list)
    by_names: list[str] = field(default_factory=list)
    second: "Roles | None" = None  # those of a second model

    def of(self, *roles: str) -> list[Column]:
        return [column for role in roles for column in self.columns.get(role, ())]


def name_roles(
    found: Sequence[Column],
    request: Request,
    structs: Sequence[Column] = (),
    *,
    has_schema: bool = True,
) -> Roles:
    """Fill each role with the columns that the options name, or else the one with a usual name.

    The fields of `structs` are among the columns. Naming one as the score names all its fields.
    Without a schema, the names are only a line of text that may be the header.
    """
    try:
        roles = _Naming(found, request, structs, has_schema).roles
        if request.options.has_two_models and request.side != "truth":
            second = replace(request, options=request.options.of_model("b"))
            roles.second = _Naming(found, second, structs, has_schema).roles
        return roles
    except ColumnError as error:
        raise with_columns(error, found) from None


def with_columns(error: ColumnError, found: Sequence[Column]) -> ColumnError:
    return type(error)(f"{error}. The columns are {listing(column.name for column in found)}")


class _Naming:
    def __init__(
        self, found: Sequence[Column], request: Request, structs: Sequence[Column], has_schema: bool
    ) -> None:
        self._found = found
        self._structs = structs
        self._options = request.options
        self._side = request.side
        self._has_schema = has_schema
        self.roles = Roles()
        wanted = {"both": OUTCOME_ROLES, "log": ("pred", "score"), "truth": ("true",)}[self._side]
        self._name_context()
        given = {role: getattr(self._options, role) for role in wanted}
        # The narrower pattern goes first, so that `*` leaves it `*_pred`.
        for role in sorted(wanted, key=lambda role: -len(str(given[role]))):
            if given[role] not in (None, ""):
                self._name(role, given[role])
        is_multilabel = len(self.roles.of("true")) > 1
        for role in wanted:
            set_aside = role == "pred" and self._options.threshold is not None
            if given[role] is None and not set_aside and not is_multilabel:
                self._name_usual(role)
        self._require_truth()
        self._require_answer()

    def _name_context(self) -> None:
        """With --truth, either side may have the weights, groups, times and units."""
        options = self._options
        names = [("id", name) for name in options.id_columns]
        names += [("unit", name) for name in options.unit_columns]
        names += [("by", name) for name in options.by_columns]
        names += [("weight", options.weight or ""), ("time", options.time or "")]
        for role, name in names:
            if name == "":
                continue
            try:
                column = named(self._found, str(name), f"--{role}")
            except MissingColumnError:
                if self._side == "both" or role == "id":
                    raise
                continue
            self.roles.columns.setdefault(role, []).append(column)
            self.roles.by_names += [name] * (role == "by")
        if len(self.roles.of("unit")) < len(options.unit_columns):  # the other side may have all
            self.roles.columns.pop("unit", None)

    def _name(self, role: str, given: Any) -> None:
        if isinstance(given, str | int):
            given = [str(given)] if matches(self._found, str(given)) else str(given).split(",")
        flag = "--true" if role == ANSWER else f"--{role}"
        columns: list[Column] = []
        stars: list[str] = []
        for name in map(str, given):
            whole = name.removesuffix(".*")
            if not matches(self._found, name) and (structs := matches(self._structs, name)):
                is_spark_vector = matches(self._found, f"{structs[0].name}.values")
                name = f"{structs[0].name}.{'values' if is_spark_vector else '*'}"
            if "*" not in name or matches(self._found, name):
                columns.append(named(self._found, name, flag))
                stars.append(columns[-1].title)
                continue
            matched = by_pattern(self._free(), name)
            if not matched and matches(self._found, whole):  # a map in each cell
                return self._name(role, [whole])
            if len(matched) < 2:
                raise MissingColumnError(
                    f"{flag} {name!r} must match a column for each of several classes"
                )
            columns += matched
            stars += matched.values()
            self.roles.patterns.append(name)
            self.roles.stars[role] = stars
        self.roles.columns[role] = columns
        return None

    def _free(self) -> list[Column]:
        taken = set(self.roles.of(*self.roles.columns))
        return [c for c in self._found if c.key and c.name and c not in taken]

    def _name_usual(self, role: str) -> None:
        taken = {column.key for column in self.roles.of(*OUTCOME_ROLES)}
        usual = [c for c in self._found if usual_role(c.name) == role and c.key not in taken]
        # A folder such as score=0.91 says little of its rows, but label=cat may be all there is.
        usual = [column for column in usual if column.key] or (usual if role == "true" else [])
        if role == "true" and [loosely(column.name) for column in usual] == ["label"]:
            usual += self._rivals_of_label()
        if len(usual) > 1:
            raise ColumnError(
                f"{listing(column.name for column in usual)} could each be --{role}; choose one"
                + ", and name a prediction with --pred" * (role == "true" and self._side == "both")
            )
        if usual:
            self.roles.columns[role] = usual
        elif role == "score" and not self.roles.of("pred"):
            for struct in [each for each in self._structs if usual_role(each.name) == role][:1]:
                self._name(role, [struct.name])

    def _rivals_of_label(self) -> list[Column]:
        if self._options.pred or any(usual_role(c.name) == "pred" for c in self._found):
            return []
        return [column for column in self._free() if _MAYBE_TRUTH.fullmatch(loosely(column.name))]

    def _only_column_left(self) -> list[Column]:
        """It needs no usual name, unless that is all that would tell a header from a row."""
        free = self._free()
        is_named = (
            any(c.key for c in self.roles.of(*self.roles.columns))
            or self._options.no_header
            or self._has_schema
        )
        return free if len(free) == 1 and is_named else []

    def _require_truth(self) -> None:
        if self._side == "log" or self.roles.of("true"):
            return
        if self._side == "both" or not (only := self._only_column_left()):
            raise MissingColumnError("name the column of true labels with --true")
        self.roles.columns["true"] = only

    def _require_answer(self) -> None:
        answers = self.roles.of("pred", "score")
        if shared := set(answers).intersection(self.roles.of("true")):
            raise ColumnError(f"{shared.pop().name!r} cannot be both the truth and a prediction")
        if answers or self._side == "truth":
            return None
        if self._side == "log":
            # A submission names its columns as the solution does.
            true = str(self._options.true or "")
            if "*" in true or (true and matches(self._found, true.split(",")[0])):
                return self._name(ANSWER, true)
            like_truth = [column for column in self._free() if usual_role(column.name) == "true"]
            if len(only := like_truth or self._only_column_left()) == 1:
                self.roles.columns[ANSWER] = only
                return None
        raise MissingColumnError(
            "name the predicted labels with --pred, or the scores with --score"
        )
