"""A replay's counts with their provenance, as saved files and checkpoints hold them."""

import os
import typing
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import numpy as np

from streammetrics import state_format
from streammetrics.accumulators.base import Accumulator
from streammetrics.engine import saving
from streammetrics.files import FilePath, write_atomically
from streammetrics.inputs.arrays import Array
from streammetrics.replay.counting import plan
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.saved.truths import Truth
from streammetrics.replay.counting.saved.upgrading import with_typed_groups
from streammetrics.replay.sources.identity.fingerprints import Source
from streammetrics.replay.sources.identity.ids import MERGED_IDS, SAVED_IDS, IdSample
from streammetrics.replay.sources.identity.overlaps import Index
from streammetrics.replay.sources.identity.samples import RowSamples, Values
from streammetrics.state_format import require

VERSION = 2
_NOT_SAVED = ("written", "set_aside")
_DAMAGED = "its replay entry is damaged"


@dataclass
class ReplayState:
    """docs/replay-state.md describes how the fields are saved.

    Attributes:
        copies: For each file that was passed over, the path of the log that has its rows.
        waiting: The files that were only half written, and are not counted yet.
        focus: The scores that were added to the focus unasked, by reading the logs again.
        ids: A sample of the ids, with --id.
        truths: With --id, the accounts of each set of truth files, by a digest of their content.
        written: When the file that it was read from was written, in nanoseconds. It is not saved.
        set_aside: Files of folders that are named like logs but were not read. It is not saved.
        flags: In a checkpoint, the options that are not at their defaults.
    """

    accumulator: Accumulator[Any]
    accounts: Accounts
    sources: list[Source] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)
    focus: list[float] = field(default_factory=list)
    ids: IdSample = field(default_factory=IdSample)
    truths: dict[str, Truth] = field(default_factory=dict)
    flags: dict[str, str] | None = None
    written: int = 0
    set_aside: list[str] = field(default_factory=list)

    def write(self, path: FilePath, flags: dict[str, str] | None = None) -> None:
        """The accumulator's own document, with one more entry, which `load` passes over."""
        entry = vars(self) | {
            "version": VERSION,
            "accounts": vars(self.accounts),
            "sources": [vars(x) | {"values": vars(x.values)} for x in self.sources],
            "ids": vars(self.ids),
            "truths": {digest: vars(truth) for digest, truth in self.truths.items()},
            "flags": flags,
        }
        for name in ("accumulator", *_NOT_SAVED):
            del entry[name]
        # Not by way of `to_bytes`, as copies of a large state would double a replay's memory.
        document = state_format.decode(self.accumulator.empty().to_bytes())
        document |= {"state": self.accumulator.state(), "replay": entry}
        write_atomically(path, *state_format.pieces(document))


def read(path: str, logs: Sequence[str] = ()) -> ReplayState:
    """A file from --save, --checkpoint or an accumulator's `save`, which is its own source.

    Args:
        logs: Those that a checkpoint is to go on with.
    """
    with open(path, "rb") as file:
        try:
            version, document = state_format.read(file)
            blank, counts = saving.restored(version, document)
            accumulator = blank.replace_state(counts)
            if (entry := document.get("replay")) is not None:
                return _state(accumulator, entry, logs)
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from error
        del document
        source = Source(os.path.abspath(path))
        if counts.n:  # less its own CRC, with which every file has the same one
            is_file = file.seekable() and file.seek(0) == 0
            source.extend((file.read() if is_file else accumulator.to_bytes())[:-4])
    return ReplayState(accumulator, Accounts(counted=counts.n), [source])


def _state(accumulator: Accumulator[Any], entry: Any, logs: Sequence[str]) -> ReplayState:
    require(isinstance(entry, dict), _DAMAGED)
    version = entry.pop("version", None)
    require(type(version) is int and version >= 1, "its replay entry has no version")
    require(version <= VERSION, "a newer release wrote it; upgrade streammetrics")
    if version == 1:
        entry = _upgraded(entry)
    require(isinstance(entry.get("accounts"), dict), _DAMAGED)
    entry["accounts"] = vars(Accounts()) | entry["accounts"]  # an account that is newer is empty
    entry.setdefault("truths", {})
    entry.setdefault("ids", vars(IdSample(is_whole=False)))
    sources = entry.get("sources")
    require(type(sources) is list and all(type(each) is dict for each in sources), _DAMAGED)
    blank = vars(RowSamples()) | {"is_numbered": False, "values": vars(Values())}
    entry["sources"] = [blank | source for source in sources]
    state = ReplayState(
        accumulator, **_fields(entry, ReplayState, but_for=("accumulator", *_NOT_SAVED))
    )
    parts: list[Accounts | IdSample | Source] = [state.accounts, state.ids, *state.sources]
    require(all(part.is_consistent() for part in parts), _DAMAGED)
    if version == 1 and (by := state.accounts.columns.get("by")):
        state.accumulator = with_typed_groups(accumulator, by, state.sources, logs)
    return state


def _upgraded(entry: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had the accounts at the top, and notes by which it skipped a log's checksum."""
    sources, flags = entry.pop("sources", None), entry.pop("flags", None)
    require(type(sources) is list and all(type(each) is dict for each in sources), _DAMAGED)
    for source in sources:
        for name in ("tail", "stamp", "finished"):
            source.pop(name, None)
        source |= {"opening": None, "ending": None, "partition": {}}
    added: dict[str, Any] = {"copies": {}, "waiting": [], "focus": []}
    return {"accounts": entry, "sources": sources, "flags": flags} | added


def _fields(value: Any, class_: Any, but_for: Sequence[str] = ()) -> dict[str, Any]:
    types = {each.name: each.type for each in fields(class_) if each.name not in but_for}
    require(isinstance(value, dict) and value.keys() == types.keys(), "a field is missing")
    return {name: _typed(value[name], types[name]) for name in types}


def _typed(value: Any, type_: Any) -> Any:
    """Decoded JSON as the annotated type, which a valid checksum does not prove it to be."""
    origin, parts = typing.get_origin(type_), typing.get_args(type_)
    if isinstance(type_, type) and is_dataclass(type_):
        return type_(**_fields(value, type_))
    if type(value) is np.ndarray and type_ == Array:
        return value
    if origin is list and type(value) is list:
        return [_typed(item, parts[0]) for item in value]
    if origin is dict and type(value) is dict:
        return {key: _typed(item, parts[1]) for key, item in value.items()}
    for part in parts if origin not in (None, list, dict) else ():  # a union
        if type(value) is (typing.get_origin(part) or part):
            return _typed(value, part)
    require(type(value) is type_, "a field has the wrong type")
    return value


def merged(paths: Sequence[str], *, allow_repeats: bool) -> ReplayState:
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
        _add_ids(total, state, path, allow_repeats=allow_repeats)
        for digest in total.truths.keys() & state.truths.keys():
            state.truths[digest].take_from(total.accounts)
        total.truths |= state.truths
        total.sources += state.sources
        total.copies |= state.copies
        total.waiting += state.waiting
        total.focus = [score for score in total.focus if score in state.focus]  # as the bins do
    total.ids = IdSample().joined(total.ids, SAVED_IDS)
    return total


def _add_ids(total: ReplayState, state: ReplayState, path: str, *, allow_repeats: bool) -> None:
    shared = total.ids.shared_with(state.ids)
    is_exact = total.ids.is_whole and state.ids.is_whole
    if shared and not allow_repeats:
        raise ValueError(
            f"{path} shares {'' if is_exact else 'at least '}{shared:,} of its ids with the states "
            "before it, so those rows would count twice. Replay their logs together; or if an id "
            "is unique only within its shard, pass --allow-repeats"
        )
    has_ids = "id" in total.accounts.columns or "id" in state.accounts.columns
    is_in_doubt = shared or not is_exact or "ids_by_shard" in state.accounts.meaning
    if has_ids and is_in_doubt and total.sources and state.sources:
        total.accounts.meaning["ids_by_shard"] = 1  # for the report
    total.ids = total.ids.joined(state.ids, MERGED_IDS)
