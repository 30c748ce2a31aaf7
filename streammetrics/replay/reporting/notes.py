"""The lines at the top of a report: what was read, how, and what was not counted."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from streammetrics.inputs.errors import shorten
from streammetrics.replay.counting.accounts import Accounts
from streammetrics.replay.counting.labels import look_alikes
from streammetrics.replay.counting.plan import NO_ANSWER
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reading.columns import ROLES, listing
from streammetrics.replay.sources.paths import shown
from streammetrics.replay.state import ReplayState
from streammetrics.results import Result
from streammetrics.results.roc.applied import AppliedPoints

Note: TypeAlias = tuple[str, str]
# Gives the name under which a file is mentioned.
Naming: TypeAlias = Callable[[str], str]

_LOGS_NAMED = 3
_TAKEN_OUT = {
    "filtered": ("filtered", "row", "did not meet --where"),
    "duplicates": ("duplicates", "row", "another with the same id was taken"),
    "unlabelled": ("unlabelled", "row", "no label in --truth"),
    "unmatched_labels": ("unmatched", "label", "in --truth, with no prediction"),
    "duplicate_labels": ("repeated", "label", "in --truth, and another with the same id was taken"),
}


def all_notes(state: ReplayState, slices: Slices, doubts: dict[str, str]) -> list[Note]:
    accounts, rows = state.accounts, slices.result.n
    source, *read = how_read(state)
    return [
        source,
        ("rows", f"{rows:,}" + " (the logs have no rows)" * accounts.is_empty()),
        *read,
        *doubts.items(),
        *not_counted(accounts, rows),
        *not_read(state),
    ]


def how_read(state: ReplayState, named: Naming = shown) -> list[Note]:
    return [
        ("source", _some([named(source.name) for source in state.sources])),
        *((role, shorten(name)) for role, name in columns_of(state.accounts).items()),
        *_meaning(state.accounts, named),
    ]


def columns_of(accounts: Accounts) -> dict[str, str]:
    return {role: accounts.columns[role] for role in ROLES if role in accounts.columns}


def expired(accounts: Accounts, rows: int) -> int:
    """The rows that were counted, and have since left the window of --last."""
    return max(accounts.counted - rows, 0)


def remedy_flags(result: Result) -> str:
    focus, max_bins = result.remedy()
    flags = [f"--focus {','.join(map(repr, focus))}"] * bool(focus)
    return " ".join(flags + [f"--max-bins {max_bins}"] * bool(max_bins))


def _meaning(accounts: Accounts, named: Naming) -> Iterator[Note]:
    meaning = accounts.meaning
    if "truth" in meaning:
        files = (each.rstrip("/") for each in str(meaning["truth"]).split(", "))
        yield "truth", shorten(", ".join(map(named, files)))
    for name in ("where", "bands"):
        if name in meaning:
            yield name, shorten(str(meaning[name]))
    if "tz" in meaning:
        yield "zone", f"periods are in {meaning['tz']}; a time with no offset is read as UTC"
    if meaning.get("scale", "probability") != "probability":
        yield "scale", str(meaning["scale"])
    if "confidence" in meaning:
        yield "confidence", "the score is for the predicted label; 1 - score, if that is negative"
    if "pos_label" in meaning:
        renamed = accounts.negative == -1 and "threshold" in meaning
        yield "positive", f"{meaning['pos_label']}" + " (-1 is shown as 0)" * renamed
    if accounts.negatives:
        yield "negative", listing(accounts.negatives)
    if "threshold" in meaning:
        yield "threshold", f"positive when the score is at least {meaning['threshold']}"
    elif "scale" in meaning and "pred" not in accounts.columns and not _has_classes(accounts):
        yield "threshold", "none; pass --threshold for a confusion matrix"


def _has_classes(accounts: Accounts) -> bool:
    return accounts.meaning.keys().isdisjoint(("pos_label", "multilabel"))


def doubts_about(state: ReplayState, slices: Slices) -> dict[str, str]:
    """What a reader should know before trusting the numbers."""
    accounts, doubts = state.accounts, {}
    if state.focus:
        scores = ",".join(map(repr, state.focus))
        doubts["read again"] = f"scores shared bins, so the logs were reread with --focus {scores}"
    if slices.result.crowded:
        advice = f"replay again with {remedy_flags(slices.result)}"
        doubts["crowded"] = f"scores share bins, so some metrics are ranges; {advice}"
    if min(accounts.extremes.get(name, 0) for name in ("lowest", "highest negative")) > 0.5:
        doubts["high scores"] = (
            "even negative predictions all score over 0.5; "
            "if the score is the winner's confidence, pass --score-is-confidence"
        )
    if "ids_by_shard" in accounts.meaning:
        doubts["ids"] = "the shards may share ids, and an id that is in two shards counts twice"
    confusion: Any = slices.overall().get("confusion")
    labels = getattr(confusion, "labels", ())
    if any(getattr(x, "corners", ()) for x in _applied(slices)):
        doubts["threshold"] = (
            "the threshold falls among scores that share a bin, so its metrics are ranges; "
            "replay with --threshold for exact ones"
        )
    if NO_ANSWER in labels and (missing := confusion[NO_ANSWER].fp):
        weighed = "weight" in accounts.columns
        amount = f"rows of weight {missing:g}" if weighed else counted(int(missing), "row")
        doubts["no answer"] = f"{amount} (no prediction, counted as wrong)"
    for name, alike in (("labels", look_alikes(labels)), ("groups", _groups_alike(slices))):
        if alike:
            doubts[name] = f"{listing(alike)} look alike, and count as different"
    return doubts


def _applied(slices: Slices) -> Iterator[Any]:
    for member in slices.overall().values():
        yield from member.points.values() if isinstance(member, AppliedPoints) else [member]


def _groups_alike(slices: Slices) -> list[Any]:
    columns = (x for grouped in slices.slicings.values() for x in grouped.group_keys.columns)
    keys = (dict.fromkeys(column.tolist()) for column in columns if column.dtype == object)
    return list(dict.fromkeys(key for each in keys for key in look_alikes(each)))


def not_counted(accounts: Accounts, rows: int) -> Iterator[Note]:
    for why, count in accounts.skipped.items():
        yield "skipped", f"{counted(count, 'row')} ({why})"
    if accounts.left_out:
        yield "left out", f"{counted(accounts.left_out, 'row')} (ignored, or of weight 0)"
    for reason, (name, noun, why) in _TAKEN_OUT.items():
        if count := accounts.taken_out.get(reason, 0):
            yield name, f"{counted(count, noun)} ({why})"
    if count := expired(accounts, rows):
        yield "expired", f"{counted(count, 'row')} (older than --last)"


def not_read(state: ReplayState, named: Naming = shown) -> Iterator[Note]:
    if state.copies:
        pairs = [f"{named(copy)} (as {named(log)})" for copy, log in state.copies.items()]
        yield "copies", f"{_some(pairs)}, whose rows count once"
    if state.set_aside:
        names = _some([named(path) for path in state.set_aside])
        yield "not read", f"{names}, being hidden, unfinished or a backup; to count one, name it"
    if unfinished := [named(source.name) for source in state.sources if source.held_back]:
        yield "held back", f"the unfinished last line of {_some(unfinished)}"
    if state.waiting:
        yield "held back", f"{_some(list(map(named, state.waiting)))}, still being written"


def _some(names: list[str]) -> str:
    more = len(names) - _LOGS_NAMED
    return ", ".join(names[:_LOGS_NAMED]) + f" and {more:,} more" * (more > 0)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
