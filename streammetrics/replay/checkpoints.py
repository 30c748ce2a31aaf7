"""Taking up a checkpoint: is it free, and are the options still those that it was written with?"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from streammetrics import state_format
from streammetrics.parts.histograms import DEFAULT_BINS
from streammetrics.replay import state as states
from streammetrics.replay.options import Options
from streammetrics.replay.sources.tracking import START_OVER
from streammetrics.storage import from_bytes


@contextmanager
def checkpoint_state(
    path: str, options: Options, logs: Sequence[str]
) -> Iterator[states.ReplayState | None]:
    """The checkpoint's state, if it exists yet. No other replay can take it up meanwhile."""
    import filelock  # most runs need none

    lock = filelock.FileLock(lock_of(path))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another replay is using the checkpoint {path}") from None
    try:
        # An empty file is one that was only reserved, as by mktemp.
        is_written = os.path.exists(path) and os.path.getsize(path)
        yield _read(path, options, logs) if is_written else None
    finally:
        lock.release()


def _read(path: str, options: Options, logs: Sequence[str]) -> states.ReplayState:
    state = states.read(path, logs)
    state.written = os.stat(path).st_mtime_ns
    before, now = state.flags, options.flags()
    if before is None:
        raise ValueError(f"{path} is a saved state, and not a checkpoint; choose another name")
    for flag in sorted(before.keys() | now.keys()):
        # Until a row has been skipped, that flag has made no difference.
        if before.get(flag) != now.get(flag) and (
            flag != "--skip-bad-rows" or state.accounts.skipped
        ):
            raise ValueError(
                f"the options have changed since the checkpoint {path} was written: {flag} was "
                f"{before.get(flag, 'not set')} and is {now.get(flag, 'not set')}. {START_OVER}"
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


def lock_of(path: str) -> str:
    return os.path.realpath(path) + ".lock"
