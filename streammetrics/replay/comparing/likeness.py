"""Whether two sides measure the same thing, and whether their rows can be paired."""

from typing import NamedTuple

from streammetrics.accumulators.class_roc import MulticlassROCAccumulator, MultilabelROCAccumulator
from streammetrics.accumulators.multilabel_confusion import MultilabelConfusionAccumulator
from streammetrics.accumulators.roc import ROCAccumulator
from streammetrics.accumulators.support.nesting import leaves
from streammetrics.describing.measures import members_of, plain
from streammetrics.replay.comparing.sides import Side, Sides
from streammetrics.replay.counting.plan import IMPLIED_UNITS, NO_ANSWER
from streammetrics.replay.counting.slices import Slices
from streammetrics.replay.reading.columns import listing
from streammetrics.results import ConfusionResult
from streammetrics.results.uncertainty.jackknife.intervals import Design

_WITH_CLASS_COLUMNS = (
    MulticlassROCAccumulator,
    MultilabelConfusionAccumulator,
    MultilabelROCAccumulator,
)


class Pairing(NamedTuple):
    """`by` is what pairs the rows, such as "row"; or None, and then `why_not` says how to."""

    by: str | None
    why_not: str | None = None


def common_members(sides: Sides, a: Slices, b: Slices) -> tuple[list[str], list[str]]:
    """The members that can be compared, and warnings. ValueError if the sides are too unlike."""
    _require_same_settings(sides)
    mine, theirs = a.overall(), b.overall()
    common = [x for x in mine if x in theirs and type(plain(mine[x])) is type(plain(theirs[x]))]
    if not common:
        raise ValueError(
            f"A and B have no metric in common: A has {', '.join(mine)}, and B has "
            f"{', '.join(theirs)}. Both need scores, or both need predicted labels"
        )
    warnings = [
        f"Only {name} has {' and '.join(own)}, so those metrics are not compared."
        for name, members in (("A", mine), ("B", theirs))
        if (own := [member for member in members if member not in common])
    ]
    for name in common:
        if isinstance(plain(mine[name]), ConfusionResult):
            warnings += _class_warnings(sides, plain(mine[name]), plain(theirs[name]))
    wheres = [side.state.accounts.meaning.get("where") for side in sides[:2]]
    if wheres[0] != wheres[1]:
        warnings.append("A and B were counted with different --where conditions.")
    return common, warnings


def _require_same_settings(sides: Sides) -> None:
    mine, theirs = map(_settings, sides[:2])
    for what in mine.keys() & theirs.keys():
        if mine[what] != theirs[what]:
            raise ValueError(
                f"A and B cannot be compared, as {what}: "
                f"A has {mine[what] or 'none'}, and B has {theirs[what] or 'none'}"
            )


def _settings(side: Side) -> dict[str, str]:
    """What must be the same for a metric to mean the same, under the words for a mismatch."""
    accounts, found = side.state.accounts, {}
    if accounts.columns:
        found["only one has --weight"] = "weights" * ("weight" in accounts.columns)
    for leaf in leaves(side.state.accumulator):
        own = leaf.settings
        if "ignore" in own:
            ignored = sorted(set(own["ignore"]) - {NO_ANSWER}, key=str)
            found["they ignore different labels"] = listing(ignored)
        if type(leaf) is ROCAccumulator:
            positive = 1 if own["pos_label"] is None else own["pos_label"]
            found["their positive labels differ"] = repr(positive)
            found["their scores are for different classes"] = "one score"
        elif type(leaf) in _WITH_CLASS_COLUMNS and own.get("labels"):
            labels = listing(sorted(own["labels"], key=str))
            found["their scores are for different classes"] = labels
    return found


def _class_warnings(sides: Sides, *matrices: ConfusionResult) -> list[str]:
    mine, theirs = ({x.labels[place] for place in x.cells()[0].tolist()} for x in matrices)
    has_threshold = any("threshold" in side.state.accounts.meaning for side in sides[:2])
    if mine == theirs or (has_threshold and max(len(mine), len(theirs)) <= 2):
        return []
    only_a, only_b = (listing(sorted(x, key=str)) for x in (mine - theirs, theirs - mine))
    if has_threshold or not mine & theirs:
        a, b = (listing(sorted(labels, key=str)) for labels in (mine, theirs))
        raise ValueError(f"A and B have different true classes: A has {a}, and B has {b}")
    parts = [f"only {name} has {x}" for name, x in (("A", only_a), ("B", only_b)) if x]
    return [f"Of the true classes, {' and '.join(parts)}, so their averages are not alike."]


def pairing_of(sides: Sides, a: Slices, b: Slices) -> Pairing:
    """ValueError if saved states have the same ids with other true labels or weights."""
    units = [_unit_of(side, slices) for side, slices in zip(sides[:2], (a, b), strict=True)]
    if sides.in_one_log:
        return Pairing(units[0] or "row")
    if None in units:
        return Pairing(None, _how_to_pair(sides, units))
    if (overlap := sides.overlap) and not overlap.is_most:
        shared = f"only {overlap.shared:,} of their ids" if overlap.shared else "no id"
        return Pairing(None, f"A and B share {shared}.")
    (buckets, rows), (other_buckets, other_rows) = _design(a), _design(b)
    if buckets != other_buckets:
        return Pairing(None, f"A has {buckets:,} buckets of units, and B has {other_buckets:,}.")
    advice = "Compare the logs with --id COL to pair the rows that they share."
    if rows != other_rows:
        return Pairing(None, f"A and B do not hold the same rows for each {units[0]}. {advice}")
    if noun := _other_truth(sides):
        columns = [side.state.accounts.columns for side in sides[:2]]
        if all(own.get("unit", own.get("id")) == own.get("id") for own in columns):
            raise ValueError(
                f"A and B hold the same ids, but disagree on the {noun} of some; "
                "compare their logs with --id to see which"
            )
        return Pairing(None, f"A and B have other {noun}s for some {units[0]}. {advice}")
    return Pairing(units[0])


def _unit_of(side: Side, slices: Slices) -> str | None:
    """None unless its buckets are those of ids that the other side could have too."""
    columns, meaning = side.state.accounts.columns, side.state.accounts.meaning
    if not slices.has_units:
        return None
    return columns.get("id") if IMPLIED_UNITS in meaning else columns.get("unit", "unit")


def _how_to_pair(sides: Sides, units: list[str | None]) -> str:
    named = zip("AB", sides[:2], units, strict=True)
    lacking = [(name, side) for name, side, unit in named if unit is None]
    if saved := [name for name, side in lacking if side.files]:
        subject = f"{saved[0]} was" if len(saved) == 1 else "A and B were"
        return f"{subject} saved with no units. Save both with --id COL or --unit COL to pair them."
    for side, unit in zip(sides[:2], units, strict=True):
        if unit is not None:
            flag = "--id" if IMPLIED_UNITS in side.state.accounts.meaning else "--unit"
            return f"Only {side.name} has units. Pass {flag} {unit} to pair the log with it."
    return "Pass --id COL or --unit COL to pair their rows, which finds far smaller differences."


def _design(slices: Slices) -> tuple[int, object]:
    member = next(iter(members_of(slices.first).values()))
    design = Design.of([member._replicates.buckets])
    return design.buckets, design.units


def _other_truth(sides: Sides) -> str | None:
    """Only a replay keeps these checksums."""
    a, b = (side.state.accounts for side in sides[:2])
    if a.columns and b.columns and a.checksums.get("unit") == b.checksums.get("unit"):
        for name, noun in (("truth", "true label"), ("weight", "weight")):
            if a.checksums.get(name) != b.checksums.get(name):
                return noun
    return None
