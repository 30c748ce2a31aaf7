"""A folder as a source: its data files, and the columns that its sub-folders name."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from urllib.parse import unquote

from streammetrics import state_format

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_TABLE_FORMATS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
# Any other file is read, so that a log with an odd name stops the run and is not lost.
_NOT_DATA = re.compile(
    r"^[._]|^~\$|~$|_\$folder\$$"
    r"|^((readme|licen[cs]e)(\.txt)?|manifest(\.json)?|thumbs\.db|desktop\.ini)$"
    r"|\.(crc|md5|sha\d+|lock|tmp|temp|part|partial|crdownload|inprogress|_copying_|swp|bak|orig"
    r"|md|rst|html?|prom|pdf|png|jpe?g|svg|ya?ml|toml|py|ipynb|sh|sql)$",
    re.IGNORECASE,
)
_BESIDE_A_LOG = re.compile(r"^\._|^~\$|\.(crc|md5|sha\d+|lock|swp)$", re.IGNORECASE)


def data_files(folder: str, *, states: bool = False) -> list[str]:
    """Its logs, or its saved states, at any depth. Markers, notes and uploads are left out."""
    files = (path for path in _walk(folder, ()) if not _NOT_DATA.search(os.path.basename(path)))
    return sorted(path for path in files if is_saved_state(path) == states)


def other_files(folder: str) -> list[str]:
    """Those that `data_files` leaves out, but for checksums and locks."""
    files = (path for path in _walk(folder, ()) if _NOT_DATA.search(os.path.basename(path)))
    return [path for path in files if not _BESIDE_A_LOG.search(os.path.basename(path))]


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # a link that leads back up
        return
    entries = []
    with suppress(FileNotFoundError), os.scandir(folder) as listing:  # it may have just gone
        entries = list(listing)
    for entry in entries:
        if entry.name in _TABLE_FORMATS:
            raise ValueError(
                f"{folder} is a {_TABLE_FORMATS[entry.name]} table, whose files also hold rows "
                "that were deleted or replaced; export it, or pass it to replay() as a table"
            )
        if entry.is_dir():
            if not is_hidden(entry.name):
                yield from _walk(entry.path, (*above, real))
        elif entry.is_file() or entry.is_symlink():
            yield entry.path


def is_hidden(folder_name: str) -> bool:
    """Whether a sub-folder is for a writer's own use, as _temporary is."""
    return folder_name.startswith((".", "_")) and "=" not in folder_name


def is_saved_state(path: str) -> bool:
    """Whether a file is from --save or --checkpoint, which people keep beside their logs."""
    if not os.path.isfile(path):
        return False
    with suppress(FileNotFoundError), open(path, "rb") as file:
        return file.read(len(state_format.MAGIC)) == state_format.MAGIC
    return False


def partition_of(path: str) -> dict[str, str | None]:
    """The columns that the `name=value` folders of a path give, as Hive and Spark write them."""
    pairs = (folder.partition("=") for folder in PurePath(path).parent.parts)
    return {
        unquote(name): None if value == _NO_VALUE else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }
