"""Where logs are after rotations that renumber them all: app.log.1 to app.log.2, and so on.

Content alone cannot place a short log, since several files may start with its few rows. But each
rotation adds one to the number of every file, so the logs are placed together.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate

from streammetrics.replay.sources.identity import names
from streammetrics.replay.sources.identity.fingerprints import Source
from streammetrics.replay.sources.logs import is_in, text_of


def renumbered(
    sources: Iterable[Source], paths: Iterable[str], encoding: str | None
) -> Iterator[tuple[Source, str | None]]:
    """Each source that rotations have moved, oldest first, with its new path or None if gone."""
    counted: dict[str, dict[int, Source]] = {}
    for source in sources:
        live, age = names.live_and_age(source.path)
        counted.setdefault(live, {})[age] = source
    files: dict[str, dict[int, str]] = {}
    for path in paths:
        live, age = names.live_and_age(os.path.abspath(path))
        files.setdefault(live, {}).setdefault(age, path)
    for live, by_age in counted.items():
        has_older_files = max(files.get(live, [0])) > 0
        is_in_doubt = has_older_files and any(source.may_recur for source in by_age.values())
        if is_in_doubt and (rotations := _rotations(by_age, files[live], encoding)):
            for age in sorted(by_age, reverse=True):
                yield by_age[age], files[live].get(age + rotations)


def _rotations(sources: dict[int, Source], files: dict[int, str], encoding: str | None) -> int:
    """The number that best explains the files. A log that was already rotated seldom grows."""
    best, best_fit = 0, (-len(sources), 0)
    for rotations in range(max(files) - min(sources) + 1):
        ages = [age for age in sources if age + rotations in files]
        if (len(ages), 0) <= best_fit:
            continue
        found = [age for age in ages if is_in(sources[age], files[age + rotations], encoding)]
        grown = sum(_has_more(sources[x], files[x + rotations], encoding) for x in found if x)
        misfits = len(ages) - len(found)
        fit = len(found) - misfits - grown, -grown
        if found and fit > best_fit:
            best, best_fit = rotations, fit
    return best


def _has_more(source: Source, path: str, encoding: str | None) -> bool:
    with suppress(OSError, ValueError):  # a damaged file is reported when it is read
        return any(size > source.size for size in accumulate(map(len, text_of(path, encoding))))
    return False
