"""A replay's counts with their provenance, as saved files and checkpoints hold them."""

import os
import typing
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from streammetrics import state_format
from streammetrics.accumulators.base import Accumulator
from streammetrics.files import FilePath, write_atomically
from streammetrics.replay.counting import plan
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.sources.identity.fingerprints import Source
from streammetrics.replay.sources.identity.overlaps import Index
from streammetrics.state_format import require
from streammetrics.storage import from_bytes

VERSION = 2
_DAMAGED = "its replay entry is damaged"


@dataclass
class State:
    """docs/replay-state.md describes how the fields are saved.

    Attributes:
        copies: For each file that was passed over, the path of the log that has its rows.
        waiting: The files that were only half written, and are not counted yet.
        focus: The scores that were added to the focus unasked, by reading the logs again.
        flags: In a checkpoint, the options that are not at their defaults.
    """

    accumulator: Accumulator[Any]
    accounts: Accounts
    sources: list[Source] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)
    focus: list[float] = field(default_factory=list)
    flags: dict[str, str] | None = None

    def write(self, path: FilePath, flags: dict[str, str] | None = None) -> None:
        """The accumulator's own document, with one more entry, which `load` passes over."""
        entry = vars(self) | {
            "version": VERSION,
            "accounts": vars(self.accounts),
            "sources": list(map(vars, self.sources)),
            "flags": flags,
        }
        del entry["accumulator"]
        # Not by way of `to_bytes`, as copies of a large state would double a replay's memory.
        document = state_format.decode(self.accumulator.empty().to_bytes())
        document |= {"state": self.accumulator.state(), "replay": entry}
        write_atomically(path, *state_format.pieces(document))


def read(path: str) -> State:
    """A file from --save, --checkpoint or an accumulator's `save`, which is its own source."""
    with open(path, "rb") as file:
        data = file.read(len(state_format.MAGIC))
        if data == state_format.MAGIC:  # a log passed by mistake may be huge
            data += file.read()
    try:
        entry = state_format.decode(data).get("replay") if data else None
        accumulator = from_bytes(data)
        if entry is not None:
            return _state(accumulator, entry)
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    source, rows = Source(os.path.abspath(path)), accumulator.state().n
    source.extend(data[:-4] if rows else b"")  # with its own CRC, every file has the same one
    return State(accumulator, Accounts(counted=rows), [source])


def _state(accumulator: Accumulator[Any], entry: Any) -> State:
    require(isinstance(entry, dict), _DAMAGED)
    version = entry.pop("version", None)
    require(type(version) is int and version >= 1, "its replay entry has no version")
    require(version <= VERSION, "a newer release wrote it; upgrade streammetrics")
    if version == 1:
        entry = _upgraded(entry)
    require(isinstance(entry.get("accounts"), dict), _DAMAGED)
    entry["accounts"] = vars(Accounts()) | entry["accounts"]  # an account that is newer is empty
    state = State(accumulator, **_fields(entry, State, but_for="accumulator"))
    parts: list[Accounts | Source] = [state.accounts, *state.sources]
    require(all(part.is_consistent() for part in parts), _DAMAGED)
    return state


def _upgraded(entry: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had the accounts at the top, and notes by which it skipped a log's checksum."""
    sources, flags = entry.pop("sources", None), entry.pop("flags", None)
    require(type(sources) is list and all(type(each) is dict for each in sources), _DAMAGED)
    for source in sources:
        for name in ("tail", "stamp", "finished"):
            source.pop(name, None)
        source |= {"opening": None, "ending": None, "samples": [], "partition": {}}
    added: dict[str, Any] = {"copies": {}, "waiting": [], "focus": []}
    return {"accounts": entry, "sources": sources, "flags": flags} | added


def _fields(value: Any, class_: Any, but_for: str = "") -> dict[str, Any]:
    types = {each.name: each.type for each in fields(class_) if each.name != but_for}
    require(isinstance(value, dict) and value.keys() == types.keys(), "a field is missing")
    return {name: _typed(value[name], types[name]) for name in types}


def _typed(value: Any, type_: Any) -> Any:
    """Decoded JSON as the annotated type, which a valid checksum does not prove it to be."""
    origin, parts = typing.get_origin(type_), typing.get_args(type_)
    if isinstance(type_, type) and is_dataclass(type_):
        return type_(**_fields(value, type_))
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
    """The sum of saved states. One file at a time is in memory, beside the total."""
    total = read(paths[0])
    index, saved_in = Index(total.sources), dict.fromkeys(total.sources, paths[0])
    for path in paths[1:]:
        state = read(path)
        try:
            total.accumulator = plan.merged(total.accumulator, state.accumulator)
            total.accounts.add(state.accounts)
        except ValueError as error:
            raise ValueError(f"cannot merge {path} with {paths[0]}: {error}") from error
        for source in () if allow_repeats else state.sources:
            for other in index.overlapping(source, strict=True):
                names = " and ".join(dict.fromkeys((other.path, source.path)))
                raise ValueError(
                    f"{saved_in[other]} and {path} both count rows of the same source ({names}), "
                    "so those would count twice. If they are different sources that read alike, "
                    "pass --allow-repeats"
                )
        for source in state.sources:
            index.add(source)
            saved_in[source] = path
        if "id" in state.accounts.columns and total.sources and state.sources:
            total.accounts.meaning["ids_by_shard"] = 1  # for the report, as states keep no ids
        total.sources += state.sources
        total.copies |= state.copies
        total.waiting += state.waiting
        total.focus = [score for score in total.focus if score in state.focus]  # as the bins do
    return total
