"""Taking up a checkpoint: are the options and the logs still those that it counted?"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from streammetrics import state_format
from streammetrics.parts.histograms import DEFAULT_BINS
from streammetrics.replay import state as states
from streammetrics.replay.options import Options
from streammetrics.replay.sources.fingerprints import Source
from streammetrics.replay.sources.logs import Log, stamp
from streammetrics.storage import from_bytes

_START_OVER = "To start over, delete the checkpoint"


@contextmanager
def checkpoint_state(path: str, options: Options) -> Iterator[states.State | None]:
    """The checkpoint's state, if it exists yet. No other replay can take it up meanwhile."""
    import filelock  # most runs need none

    lock = filelock.FileLock(os.path.realpath(path) + ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another replay is using the checkpoint {path}") from None
    try:
        # An empty file is one that was only reserved, as by mktemp.
        yield _read(path, options) if os.path.exists(path) and os.path.getsize(path) else None
    finally:
        lock.release()


def _read(path: str, options: Options) -> states.State:
    state = states.read(path)
    before, now = state.record.flags, options.flags()
    if before is None:
        raise ValueError(f"{path} is a saved state, and not a checkpoint; choose another name")
    for flag in sorted(before.keys() | now.keys()):
        # Until a row has been skipped, that flag has made no difference.
        if before.get(flag) != now.get(flag) and (
            flag != "--skip-bad-rows" or state.record.skipped
        ):
            raise ValueError(
                f"the options have changed since the checkpoint {path} was written: {flag} was "
                f"{before.get(flag, 'not set')} and is {now.get(flag, 'not set')}. {_START_OVER}"
            )
    if options.max_bins == DEFAULT_BINS:
        # Format 1 saved the default as this number, so it is read as the default.
        document = state_format.decode(state.accumulator.to_bytes())
        _set_max_bins(document["accumulator"], DEFAULT_BINS)
        state.accumulator = from_bytes(state_format.encode(document))
    return state


def _set_max_bins(description: dict[str, Any], max_bins: int) -> None:
    for setting in description["settings"]:
        if setting[0] == "max_bins":
            setting[1] = max_bins
        elif isinstance(setting[1], dict):
            _set_max_bins(setting[1], max_bins)


def is_unchanged(source: Source, path: str) -> bool:
    return source.path == os.path.abspath(path) and source.stamp == stamp(os.stat(path))


def pair_up(
    paths: Sequence[str], sources: Sequence[Source], open_log: Callable[[str], Log]
) -> dict[str, Source]:
    """The source that each log begins with. A log may have been renamed or compressed since."""

    def begins_with(path: str, source: Source) -> bool:
        if is_unchanged(source, path):
            return True
        with open_log(path) as log:
            return log.skip(source)

    pairs: dict[str, Source] = {}
    left = {id(source): source for source in sources if source.marks}
    # A source that was rotated away has no stamp, and its path belongs to its successor.
    by_path = {source.path: source for source in left.values() if source.stamp}
    for path in paths:
        source = by_path.get(os.path.abspath(path))
        if source and begins_with(path, source):
            pairs[path] = left.pop(id(source))
    for path in paths:
        if path in pairs or not left:
            continue
        with open_log(path) as log:
            likely = [s for s in left.values() if s.path != log.source.path and log.resembles(s)]
        for source in sorted(likely, key=lambda source: (source.rotated, -source.size)):
            if begins_with(path, source):
                pairs[path] = left.pop(id(source))
                source.rotated = True
                break
    for source in left.values():
        if not source.rotated:
            raise lost(source, among_logs=source.path in map(os.path.abspath, paths))
    return pairs


def lost(source: Source, *, among_logs: bool = True) -> ValueError:
    if not among_logs:
        return ValueError(
            f"the checkpoint has counted {source.path}, which is not among the logs. {_START_OVER}"
        )
    return ValueError(
        f"{source.path} has been replaced or truncated since the checkpoint counted it. If it was "
        f"rotated, name the older file too. {_START_OVER}"
    )
