"""What the names of two files suggest about their rows."""

import os
import re
from collections.abc import Sequence

_COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd)$", re.IGNORECASE)
_FORMAT = re.compile(
    r"\.(csv|tsv|jsonl?|ndjson|parquet|pq|arrow|feather|xls[xb]?|ods)$", re.IGNORECASE
)
_ROTATED = re.compile(r"(.*[A-Za-z])[.-](\d[\d_-]*)(\.gz|\.zst)?", re.DOTALL)
_NUMBERED = re.compile(r"(.*)\.(\d{1,3})(\.gz|\.zst)?", re.DOTALL)
_BACKUP = re.compile(
    r"~$|^(copy|backup)( of |[_-])|[-_. ]+(bak|backup|copy|old|orig|tmp|\(\d+\))(?=$|\.)",
    re.IGNORECASE,
)


def original(path: str) -> str:
    """The path without the marks of a compressed or backup copy: a.csv for a_old.csv.gz."""
    folder, name = os.path.split(path)
    return os.path.join(folder, _COMPRESSED.sub("", _BACKUP.sub("", name)))


def are_copies(first: str, second: str) -> bool:
    """Whether they are named as a file and its copy are, such as a.csv and a.csv.bak."""
    return first != second and original(first) == original(second)


def without_format(path: str) -> str:
    """The original path without its format's ending: a for a.csv.gz, and for a.parquet."""
    return _FORMAT.sub("", original(path))


def are_conversions(first: str, second: str) -> bool:
    """Whether they are named as one table is in two formats, such as a.csv and a.parquet."""
    have_formats = all(_FORMAT.search(original(path)) for path in (first, second))
    is_one_table = have_formats and without_format(first) == without_format(second)
    return is_one_table and original(first) != original(second)


def oldest_first(paths: Sequence[str]) -> list[str]:
    """As their names suggest: part-2 before part-10, and app.log.2, app.log.1, app.log."""
    present = set(paths)

    def by_numbers(text: str) -> list[int | str]:
        return [int(x) if at % 2 else x for at, x in enumerate(re.split(r"(\d+)", text))]

    def place(path: str) -> tuple[list[int | str], bool, list[int | str]]:
        older = _ROTATED.fullmatch(path)
        if not older or older[1] not in present:
            return by_numbers(path), True, []
        is_date = len(older[2]) > 3 or not older[2].isdigit()  # else its age, in rotations
        age: list[int | str] = by_numbers(older[2]) if is_date else ["", -int(older[2])]
        return by_numbers(older[1]), False, age

    return sorted(paths, key=place)


def live_and_age(path: str) -> tuple[str, int]:
    """The live log's path, and the rotations since: app.log and 2 for app.log.2.gz."""
    older = _NUMBERED.fullmatch(path)
    return (older[1], int(older[2])) if older else (path, 0)


def is_renumbered(path: str, former: str) -> bool:
    """Whether later rotations would give a file this name: app.log.2.gz for app.log.1."""
    (live, age), (former_live, former_age) = map(live_and_age, map(os.path.abspath, (path, former)))
    return live == former_live and age > former_age


def is_backup(path: str) -> bool:
    """Whether it is named as a backup of some file, as a.csv.0131.bak is."""
    return path.lower().endswith((".bak", ".backup", ".orig", "~"))


def is_moved(path: str, former: str) -> bool:
    """Whether it has the same name in another folder."""
    return path != former and os.path.basename(path) == os.path.basename(former)


def is_rotated(path: str, live: str) -> bool:
    """Whether it is named as an older part of the live log, as app.log.1 or app-0131.log is."""
    stem = re.sub(r"\.[A-Za-z]+$", "", os.path.basename(original(live)))
    name = os.path.basename(path)
    return name != os.path.basename(live) and bool(re.match(re.escape(stem) + r"[-_.]", name))
