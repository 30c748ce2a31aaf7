"""Release 0.1.0 named a group of a Parquet float by its text, `1.0`, where it is now 1."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import duckdb

from streammetrics import state_format
from streammetrics.accumulators.base import Accumulator
from streammetrics.accumulators.support.nesting import pattern_of
from streammetrics.inputs.labels.columns import Coded, Label
from streammetrics.parts.keyed import Groups, Keyed
from streammetrics.parts.part import Layout
from streammetrics.parts.state import FIRST_SLOT, State
from streammetrics.replay.query.keys import FRACTIONAL_TYPES, key_of_number
from streammetrics.replay.query.parser import connect
from streammetrics.replay.reading import sql
from streammetrics.replay.reading.duck import path_of
from streammetrics.replay.sources.identity.fingerprints import Source
from streammetrics.replay.sources.logs import text_of
from streammetrics.replay.sources.tracking import START_OVER
from streammetrics.storage import from_bytes


def with_typed_groups(
    accumulator: Accumulator[Any], by: str, sources: Sequence[Source], logs: Sequence[str]
) -> Accumulator[Any]:
    """Only the files can show that `1.0` was a number, and not text such as a version.

    Args:
        logs: Those of a replay that resumes. A source may have been renamed to one of them.
    """
    state = accumulator.state()
    renamed = _renamed(state) if state.n else None
    were_floats = {_was_float(x, by, logs) for x in sources} if renamed else set()
    if renamed is None or True not in were_floats:
        return accumulator
    if False in were_floats:
        if logs:
            raise ValueError(
                f"release 0.1.0 counted the numbers and the text of {by!r} into the same groups, "
                f"which are now kept apart. {START_OVER}"
            )
        return accumulator
    draft = pattern_of(accumulator).draft(Layout.apart(1))
    draft.absorb(renamed, FIRST_SLOT)  # which sorts the groups, and joins equal ones
    document = state_format.decode(accumulator.empty().to_bytes())
    return from_bytes(state_format.encode(document | {"state": draft.finish()}))


def _was_float(source: Source, column: str, logs: Sequence[str]) -> bool | None:
    """None if its file is gone."""
    if source.start:
        return False  # it has a header
    for path in filter(os.path.isfile, [source.path, *logs]):
        if os.path.getsize(path) >= source.size and source.is_start_of(text_of(path, None)):
            with suppress(duckdb.Error), connect() as database, open(path, "rb") as file:
                table = database.sql(f"FROM read_parquet({sql.literal(path_of(file))})")
                field = sql.field([column] if column in table.columns else column.split("."))
                return str(table.select(field).types[0]).startswith(FRACTIONAL_TYPES)
            return False
    return None


def _renamed(state: State) -> State | None:
    """None if no name changes. The outermost groups are those of --by, inside any window."""
    ((name, part),) = state.parts.items()
    assert isinstance(part, Keyed)
    if not isinstance(part, Groups):
        inner = _renamed(part.inner)
        return inner and replace(state, parts={name: replace(part, inner=inner)})
    (keys,) = part.keys
    coded: Any = Coded(keys.codes, list(map(_typed, keys.values.tolist())))
    is_same = coded.values == keys.values.tolist()
    return None if is_same else replace(state, parts={name: replace(part, keys=(coded,))})


def _typed(key: Label) -> Label:
    with suppress(ArithmeticError):
        return key_of_number(str(key))
    return key
