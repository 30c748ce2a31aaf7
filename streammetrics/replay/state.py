"""A replay's counts with their provenance, as saved files and checkpoints hold them."""

import os
import typing
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from streammetrics import state_format
from streammetrics.accumulators.base import Accumulator
from streammetrics.files import FilePath, write_atomically
from streammetrics.replay.sources.fingerprints import Source, repeated
from streammetrics.state_format import require
from streammetrics.storage import from_bytes

VERSION = 1


@dataclass
class Record:
    """All but the metrics. docs/replay.md describes the fields."""

    sources: list[Source] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    meaning: dict[str, str | int | float] = field(default_factory=dict)
    counted: int = 0
    left_out: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    negative: int | None = None
    has_positive: bool = False
    flags: dict[str, str] | None = None  # only a checkpoint has them

    def add_skipped(self, skipped: dict[str, int]) -> None:
        self.skipped = dict(sorted((Counter(self.skipped) + Counter(skipped)).items()))


@dataclass
class State:
    accumulator: Accumulator[Any]
    record: Record

    def write(self, path: FilePath, flags: dict[str, str] | None = None) -> None:
        """The accumulator's own document, with one more entry, which `load` passes over."""
        document = state_format.decode(self.accumulator.to_bytes())
        sources = [vars(source) for source in self.record.sources]
        entry = vars(self.record) | {"version": VERSION, "sources": sources, "flags": flags}
        write_atomically(path, state_format.encode(document | {"replay": entry}))


def read(path: str) -> State:
    """A file from --save, --checkpoint or an accumulator's `save`, which is its own source."""
    with open(path, "rb") as file:
        data = file.read(len(state_format.MAGIC))
        if data == state_format.MAGIC:  # a log passed by mistake may be huge
            data += file.read()
    try:
        accumulator = from_bytes(data)
        entry = state_format.decode(data).get("replay")
        if entry is not None:
            return State(accumulator, _record(entry))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    source, rows = Source(os.path.abspath(path), finished=True), accumulator.state().n
    source.extend(data[:-4] if rows else b"")  # with its own CRC, every file has the same one
    return State(accumulator, Record([source], counted=rows))


def _record(entry: Any) -> Record:
    require(isinstance(entry, dict), "its replay entry is damaged")
    version = entry.pop("version", None)
    require(type(version) is int and version >= 1, "its replay entry has no version")
    require(version <= VERSION, "a newer release wrote it; upgrade streammetrics")
    record: Record = _typed(entry, Record)
    counts = [record.counted, record.left_out, *record.skipped.values()]
    counts += [n for s in record.sources for n in (s.start, s.lines, s.checksum, s.tail, *s.marks)]
    valid = all(0 <= count < 1 << 63 for count in counts) and record.negative in (None, 0, -1)
    require(valid and all(s.is_consistent() for s in record.sources), "its replay entry is damaged")
    return record


def _typed(value: Any, type_: Any) -> Any:
    """Decoded JSON as the annotated type, which a valid checksum does not prove it to be."""
    origin, parts = typing.get_origin(type_), typing.get_args(type_)
    if type_ in (Record, Source):
        types = {each.name: each.type for each in fields(type_)}
        require(isinstance(value, dict) and value.keys() == types.keys(), "a field is missing")
        return type_(**{name: _typed(value[name], types[name]) for name in types})
    if origin is list and type(value) is list:
        return [_typed(item, parts[0]) for item in value]
    if origin is dict and type(value) is dict:
        return {key: _typed(item, parts[1]) for key, item in value.items()}
    for part in parts if origin not in (None, list, dict) else ():  # a union
        if type(value) is (typing.get_origin(part) or part):
            return _typed(value, part)
    require(type(value) is type_, "a field has the wrong type")
    return value


def merged(paths: Sequence[str], *, allow_repeats: bool) -> State:
    """One file at a time is in memory, beside the total."""
    total = read(paths[0])
    sources = [total.record.sources]
    for path in paths[1:]:
        state = read(path)
        try:
            total.accumulator.merge(state.accumulator)
            _add(total.record, state.record)
        except ValueError as error:
            raise ValueError(f"cannot merge {path} with {paths[0]}: {error}") from error
        sources.append(state.record.sources)
    if not allow_repeats and (repeat := repeated(sources)):
        (first, short), (second, long) = sorted(repeat, key=lambda pair: pair[0])
        names = " and ".join(dict.fromkeys((short.path, long.path)))
        raise ValueError(
            f"{paths[first]} and {paths[second]} both count the same source ({names}), so its rows "
            "would count twice. If they are different sources that read alike, pass --allow-repeats"
        )
    total.record.sources = [source for part in sources for source in part]
    return total


def _add(total: Record, part: Record) -> None:
    """The accumulators have compared their settings; these are the rest."""
    if total.columns and part.columns:
        for what, mine, theirs in [
            ("--every in seconds", total.meaning.get("every"), part.meaning.get("every")),
            ("--scale", total.meaning.get("scale"), part.meaning.get("scale")),
            ("--by", total.columns.get("by", "").lower(), part.columns.get("by", "").lower()),
            ("use of --weight", "weight" in total.columns, "weight" in part.columns),
            ("use of --pred", "pred" in total.columns, "pred" in part.columns),
        ]:
            require(mine == theirs, f"their {what} differs: {theirs!r} and {mine!r}")
    if None not in (total.negative, part.negative):
        require(total.negative == part.negative, "one has 0 as its negative label, and one has -1")
    total.negative = part.negative if total.negative is None else total.negative
    total.columns = total.columns or part.columns
    total.meaning = total.meaning or part.meaning
    total.counted += part.counted
    total.left_out += part.left_out
    total.has_positive |= part.has_positive
    total.add_skipped(part.skipped)
