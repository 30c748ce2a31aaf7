"""The files that a command reads and writes."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from streammetrics.files import FilePath
from streammetrics.replay.sources import folders

STANDARD_INPUT = "-"
_LOG_ENDINGS = (
    *(".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".gz", ".zst", ".log"),
    *(".json", ".xlsx", ".xls", ".xlsb", ".ods", ".arrow", ".feather"),
)
_STATE_FLAGS = ("--save", "--checkpoint")


def as_list(given: FilePath | Iterable[FilePath]) -> list[str]:
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return [os.fspath(path) for path in paths]


def shown(path: str) -> str:
    return "standard input" if path == STANDARD_INPUT else path.removeprefix(os.getcwd() + os.sep)


def matching(pattern: str, exclude: Iterable[str] = (), *, states: bool = False) -> list[str]:
    """The file of that very name if there is one; else the files of a folder or a pattern.

    Args:
        exclude: Files that a folder or a pattern does not give.
        states: Whether a folder gives its saved states, in place of its logs.
    """
    if pattern == STANDARD_INPUT or (os.path.exists(pattern) and not os.path.isdir(pattern)):
        return [pattern]
    found = [pattern] if os.path.isdir(pattern) else sorted(glob.glob(pattern, recursive=True))
    files = []
    for path in found:
        if not os.path.isdir(path):
            files.append(path)
        elif not _is_hidden_from(pattern, path):
            files += folders.data_files(path, states=states)
    excluded = set(map(identity, exclude))
    return [path for path in dict.fromkeys(files) if not excluded or identity(path) not in excluded]


def _is_hidden_from(pattern: str, folder: str) -> bool:
    return folder != pattern and folders.is_hidden(os.path.basename(folder))


def expand(
    patterns: Sequence[str], exclude: Sequence[str] = (), *, states: bool = False
) -> list[str]:
    """The files of all the patterns, each of which must have one."""
    if not patterns:
        raise ValueError("name at least one file")
    paths = []
    for pattern in patterns:
        if not (found := matching(pattern, exclude, states=states)):
            problem = f"the folder has no {'saved states' if states else 'data files'}"
            raise ValueError(
                f"{pattern}: {problem if os.path.isdir(pattern) else 'there is no such file'}"
            )
        paths += found
    return paths


def identity(path: str) -> object:
    """Equal for two paths to one file, even if it does not exist yet."""
    try:
        return identity_of(os.stat(0 if path == STANDARD_INPUT else path))
    except OSError:
        return os.path.realpath(path)


def identity_of(status: os.stat_result) -> object:
    return status.st_dev, status.st_ino


class Stamp(NamedTuple):
    """It differs once a file has been written to or renamed."""

    inode: int
    size: int
    written: int
    changed: int

    def has_content_of(self, other: "Stamp") -> bool:
        return self._replace(changed=other.changed) == other


def stamp_of(status: os.stat_result) -> Stamp:
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def status_of(path: str | None) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return os.stat(path) if path else None
    return None


def neighbours(
    path: str, is_wanted: Callable[[str], bool] = bool
) -> Iterator[tuple[str, os.stat_result]]:
    """The files in the same folder, of those whose names are wanted."""
    folder = os.path.dirname(path)
    with suppress(OSError):
        for name in filter(is_wanted, os.listdir(folder or os.curdir)):
            other = os.path.join(folder, name)
            if os.path.isfile(other) and (status := status_of(other)):
                yield other, status


def require_distinct(paths: Sequence[str]) -> None:
    seen: dict[object, str] = {}
    for path in paths:
        if identity(path) in seen:
            raise ValueError(
                f"{seen[identity(path)]} and {path} are one file; it would count twice"
            )
        seen[identity(path)] = path


def has_bytes(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def set_aside(pattern: str) -> list[str]:
    """The files that its folders do not give, although they are named like logs and have bytes."""
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
    shown_folders = (x for x in found if os.path.isdir(x) and not _is_hidden_from(pattern, x))
    others = {path for folder in shown_folders for path in folders.other_files(folder)}
    return sorted(path for path in others if _has_log_ending(path) and has_bytes(path))


def _has_log_ending(path: str) -> bool:
    """Even if another follows it, as in `day.csv.part`."""
    return any(ending in _LOG_ENDINGS for ending in PurePath(path.lower().rstrip("~")).suffixes)


def _lost_by_writing(flag: str, path: str) -> str | None:
    if folders.is_saved_state(path):
        return None if flag in _STATE_FLAGS else "a saved state"
    if path.lower().endswith(_LOG_ENDINGS) and os.path.exists(path):
        return "a log"
    return "a file that is no saved state" if flag == "--save" and has_bytes(path) else None


def check_outputs(
    outputs: Mapping[str, FilePath | None], inputs: Iterable[str], other_outputs: Iterable[str] = ()
) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy something."""
    taken = {identity(path): "an input" for path in inputs}
    taken |= {identity(path): "another output" for path in other_outputs}
    for flag, given in outputs.items():
        if given is None:
            continue
        path = os.fspath(given)
        folder = os.path.dirname(os.path.realpath(path))
        if path in ("", STANDARD_INPUT) or os.path.isdir(path):
            raise ValueError(f"{flag} needs the name of a file, got {path!r}")
        if identity(path) in taken:
            raise ValueError(f"{flag} {path} is also {taken[identity(path)]}; choose another name")
        if lost := _lost_by_writing(flag, path):
            raise ValueError(f"{flag} {path} would overwrite {lost}; choose another name")
        if not os.access(folder, os.W_OK):
            problem = "is read-only" if os.path.isdir(folder) else "does not exist"
            raise ValueError(f"{flag} {path}: its folder {problem}")
        taken[identity(path)] = flag
