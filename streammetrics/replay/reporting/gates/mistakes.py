"""Whether a path that names no number is a mistake or only early, and what is nearest to it."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import islice
from typing import Any

from streammetrics.accumulators.calibration import CalibrationAccumulator
from streammetrics.accumulators.class_roc import MulticlassROCAccumulator
from streammetrics.accumulators.confusion import ConfusionAccumulator
from streammetrics.accumulators.multilabel_confusion import MultilabelConfusionAccumulator
from streammetrics.accumulators.roc import ROCAccumulator
from streammetrics.inputs.errors import shorten
from streammetrics.replay.reporting.gates.levels import ANY, GROUPS, Keys, PathLevel
from streammetrics.replay.reporting.gates.metrics import leaves
from streammetrics.results import CollectionResult
from streammetrics.results.base import PerLabel
from streammetrics.results.metrics.facts import known_direction
from streammetrics.results.metrics.names import dotted_paths

_MOST_SUGGESTED = 4
_MOST_COMPARED = 10_000
_GROWING = ("skipped_by_reason.", "summary.worst_")
_FIGURE = re.compile(r"summary\.figures\.(.+?)\.((baseline\.)?value|(interval|bounds)\.[01])")
_SELDOM_MEANT = re.compile(r"\.(exact|\w+_bounds\.\d|reliability_curve\..*|bin_support\..*)$")


class AbsentError(ValueError):
    """A path is sound, but the rows so far do not have its group or its class."""


@cache
def _specimens() -> list[dict[str, Any]]:
    """Between them they have every metric that a replay can give, but for top-k."""
    classes = [ANY, "other"]
    kinds: list[dict[str, Any]] = [
        {"roc": ROCAccumulator(), "calibration": CalibrationAccumulator()},
        {"roc": MulticlassROCAccumulator(classes), "confusion": ConfusionAccumulator(classes)},
        {"confusion": MultilabelConfusionAccumulator(classes).update([[0, 1]], [[0, 1]])},
    ]
    return [{name: each.compute() for name, each in kind.items()} for kind in kinds]


@cache
def _specimen_paths() -> list[str]:
    trees = ({name: member.to_dict() for name, member in each.items()} for each in _specimens())
    paths = dict.fromkeys(path for tree in trees for path in dotted_paths(tree))
    return [path for path in paths if ".other." not in path]


def require_plausible(path: str) -> None:
    """Before any log is opened, refuse a metric that no replay has, whatever its columns."""
    names = path.split(".")
    members = {name for each in _specimens() for name in each}
    first = 2 if path.startswith(GROUPS) else 0  # past a key
    starts = [place for place, name in enumerate(names) if name in members and place >= first]
    if first == 0 and any(known.endswith(f".{path}") for known in _specimen_paths()):
        starts = [0]  # it lacks its member
    tails = [".".join(names[place:]) for place in starts]
    if not starts or names[-1] == "rows" or "interval" in path or (first == 0 and starts[0]):
        return
    if not any(could_have(tail, each, {}) for tail in tails for each in _specimens()):
        raise unknown(path, path.removesuffix(tails[0]), tails[0], _specimen_paths())


def could_have(name: str, members: Mapping[str, Any], extras: Mapping[str, Any]) -> bool:
    """Whether a report of these members has a number, or could have it after more rows."""
    if name == "rows" or CollectionResult(0, members)._reader(name):
        return True
    if figure := _FIGURE.fullmatch(name):  # the summary has more of them once there are rows
        return bool(extras) and could_have(figure[1], members, {})
    for path, member in ((x, each) for x, each in leaves(members) if isinstance(each, PerLabel)):
        if name.startswith(tuple(f"{path}_{metric}_" for metric in member._label_metrics)):
            return True
        if name.startswith(f"{path}.classes."):
            like = (x for each in _specimens() for x in each.values() if type(x) is type(member))
            fields = dotted_paths(next(like, member)._fields().get("classes", [])[:1])
            return any(name.endswith(field[field.index(".") :]) for field in fields)
    return name.startswith(_GROWING) or _may_hold(extras, name)


def _may_hold(tree: Any, name: str) -> bool:
    """Whether nested dicts have a path, or are still empty on the way to it."""
    if name in dotted_paths(tree, name):
        return True
    steps = (key for key in tree if name.startswith(f"{key}.")) if isinstance(tree, Mapping) else ()
    return any(tree[x] in (None, {}, []) or _may_hold(tree[x], name[len(x) + 1 :]) for x in steps)


def unknown(path: str, prefix: str, name: str, known: list[str]) -> ValueError:
    """For a path whose last part, `name`, is none of those that are `known` after its `prefix`."""
    if name.startswith("at.") and not any(each.startswith("at.") for each in known):
        return ValueError(f"{_message(path, [])}; pass --at for an operating point")
    if "interval" in name and not any("interval" in each for each in known):
        where = "summary.figures.roc.auc.interval.0, or with --unit roc.intervals.auc.low"
        return ValueError(f"{_message(path, [])}; the low end of an interval is named like {where}")
    return ValueError(_message(path, [prefix + each for each in _nearest_paths(name, known)]))


def absent(
    path: str, level: PathLevel | None, keys: Keys, name: str, known: list[str]
) -> AbsentError:
    """For a sound path whose group, or else whose class, has no rows."""
    prefix = path.removesuffix(name)
    if level is not None and not len(level.grouped):
        return AbsentError(f"{_message(path, [])}, as no group has rows")
    if null := next((each for each in known if name.startswith(f"{each}.")), None):
        return AbsentError(f"{_message(path, [])}, as these rows leave {prefix}{null} undefined")
    if level is None or len(level.indices(keys, wild=True)):
        return AbsentError(_message(path, [prefix + x for x in _nearest_paths(name, known)]))
    groups = {".".join(x): x for x in map(level.keys, range(len(level.grouped))[:_MOST_COMPARED])}
    near = _nearest(".".join(keys), groups) or list(groups)[:_MOST_SUGGESTED]
    return AbsentError(_message(path, [level.prefix(groups[key]) + name for key in near]))


def misplaced(
    path: str, levels: list[PathLevel], known_in: Callable[[PathLevel], list[str]]
) -> ValueError:
    """For a path into groups that has the wrong keys for any slicing, or no metric after them."""
    if not levels:
        return ValueError(f"the report has no groups for {shorten(path)!r}; pass --by or --every")
    known = known_in(levels[0])
    if name := next((x for x in known if "." in x and path.endswith(f".{x}")), None):
        forms = " or ".join(level.prefix(("KEY",) * sum(level.widths))[:-1] for level in levels)
        return ValueError(f"{_message(path, [name])} under {forms}, where a KEY may be {ANY}")
    readings = [(x, *each) for x in levels for each in x.readings(path)]
    rests = [rest for x, keys, rest in readings if len(x.indices(keys, wild=True))]
    name = min(rests, key=len) if rests else ".".join(path.split(".")[2:][-2:])
    return unknown(path, path.removesuffix(name) if name else f"{GROUPS}{ANY}.", name, known)


def _nearest_paths(name: str, known: list[str]) -> list[str]:
    """Those that it begins or ends, else those spelled like it, else a few of any kind."""
    if f".{ANY}." in name:
        parts = (path.partition(".classes.") for path in known)
        known = list({f"{a}.classes.{ANY}.{c.rpartition('.')[2]}" if b else a for a, b, c in parts})
        known.sort()
    shallow = sorted((x for x in known if not _SELDOM_MEANT.search(x)), key=_remoteness)
    around = [x for x in shallow if x.endswith(f".{name}") or x.startswith(f"{name}.")]
    same_end = [x for x in shallow if x.endswith("." + name.rpartition(".")[2])]
    near = around or [*_nearest(name, shallow), *same_end]
    if not near:  # one of each member, and a metric sooner than a count
        rated = (x for x in shallow[::-1] if known_direction(x.rpartition(".")[2]) is not None)
        near = list({x.partition(".")[0]: x for x in rated}.values())[::-1] or shallow
    return list(dict.fromkeys(near))[:_MOST_SUGGESTED]


def _remoteness(path: str) -> int:
    return path.count(".") + 2 * bool(re.search(r"\.(micro|weighted|samples)\.", path))


def _nearest(name: str, known: Iterable[str]) -> list[str]:
    spellings = {each.lower(): each for each in islice(known, _MOST_COMPARED)}
    near = difflib.get_close_matches(shorten(name).lower(), spellings, _MOST_SUGGESTED - 1, 0.7)
    return [spellings[each] for each in near]


def _message(path: str, near: list[str]) -> str:
    return f"the report has no {shorten(path)!r}" + f"; it has {', '.join(near)}" * bool(near)
