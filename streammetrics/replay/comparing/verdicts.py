"""What the differences mean, in plain sentences."""

import math
from collections.abc import Sequence

from streammetrics.describing.model import Figure, Tone
from streammetrics.describing.names import in_a_sentence
from streammetrics.inputs.errors import shorten
from streammetrics.replay.comparing.differences import Difference
from streammetrics.replay.comparing.findings import Findings
from streammetrics.replay.reporting.notes import counted
from streammetrics.results.records import Reading
from streammetrics.results.uncertainty.comparison import p_text
from streammetrics.results.uncertainty.estimate import digits_for

CLEAR = ("worse", "better", "lower", "higher")
_MOST_NAMED = 3


def change_figure(difference: Difference) -> Figure:
    """B less A, which is a range if crowded bins leave either in doubt."""
    comparison, (a, b) = difference.comparison, map(_ends, difference.readings)
    reading = Reading(comparison.difference)
    if any(each.is_range for each in difference.readings):
        reading = Reading(comparison.difference, b[0] - a[1], b[1] - a[0])
    interval = None if comparison.reason else (comparison.low, comparison.high)
    remark = difference.verdict if difference.verdict in CLEAR else ""
    name, path = difference.question.name, difference.path
    return Figure(name, reading, path, interval, remark=remark, style="change")


def _ends(reading: Reading) -> tuple[float, float]:
    return reading[1:] if reading.is_range else (reading.value, reading.value)


def value_texts(difference: Difference) -> list[str]:
    """Those of A and B, with as many digits as the difference has."""
    digits = digits_for(difference.comparison.high - difference.comparison.low)
    return [reading.shown(digits, "undefined") for reading in difference.readings]


def evidence(difference: Difference) -> str:
    """Such as "0.78 for B and 0.76 for A, a difference of +0.02 (95% interval ..., p = 0.01)"."""
    (a, b), change = value_texts(difference), change_figure(difference)
    values = f"{b} for B and {a} for A"
    undefined = [
        x for x, own in zip("AB", difference.readings, strict=True) if math.isnan(own.value)
    ]
    if undefined:
        return "undefined for both" if len(undefined) == 2 else values
    if reason := difference.comparison.reason:
        return f"{values}, but {reason}"
    p_value = p_text(difference.comparison.p_value, "= ")
    interval = f"95% interval {change.interval_text()}, p {p_value}"
    return f"{values}, a difference of {change.value_text()} ({interval})"


def some(names: Sequence[str]) -> str:
    listed = [shorten(name, 60) for name in names[:_MOST_NAMED]]
    listed += [f"{len(names) - _MOST_NAMED:,} more"] * (len(names) > _MOST_NAMED)
    return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))


def worst_first(differences: Sequence[Difference]) -> list[Difference]:
    """Those where B is clearly worse, then those in doubt by how strongly they speak against B."""

    def urgency(each: Difference) -> tuple[int, float]:
        if each.verdict in CLEAR:
            return 0 if each.gain < 0 else 2, each.gain
        if each.comparison.reason:
            return 3, -max(each.place.rows)
        return 1, math.copysign(1 - each.comparison.p_value, each.gain)

    return sorted(differences, key=urgency)


def tone_of(findings: Findings) -> Tone:
    """It is mixed if a slice clearly goes against all the rows."""
    overall, [slices] = findings.overall[0].verdict, findings.in_slices([findings.primary])
    if overall not in ("better", "worse"):
        return ""
    if any({each.verdict, overall} == {"better", "worse"} for each in slices):
        return "mixed"
    return "good" if overall == "better" else "bad"


def verdict_text(findings: Findings) -> str:
    first, *others = findings.overall
    [slices] = findings.in_slices([findings.primary])
    leads = {
        "unclear": "No clear difference between A and B",
        "unknown": "Cannot tell whether B differs from A",
    }
    lead = leads.get(first.verdict, f"B is {first.verdict} than A")
    if tone_of(findings) == "mixed":
        lead = f"Overall, {lead}"
    elif first.verdict == "unclear" and any(each.verdict in CLEAR for each in slices):
        lead = f"{lead} overall"
    sentences = [f"{lead}: {in_a_sentence(first.question.name)} is {evidence(first)}."]
    sentences += _of_slices(slices, first.verdict)
    worse = [in_a_sentence(each.question.name) for each in others if each.verdict == "worse"]
    if worse and first.verdict != "worse":
        sentences.append(f"Among the other metrics, B is clearly worse in {some(worse)}.")
    return " ".join(sentences)


def _of_slices(slices: Sequence[Difference], overall: str) -> list[str]:
    tested = [each for each in slices if not each.comparison.reason]
    if not tested:
        return ["No slice has enough rows to tell."] * bool(slices)
    parts = []
    for verdict in CLEAR:
        if own := [x.place.title for x in worst_first(tested) if x.verdict == verdict]:
            names = f" ({some(own[::-1] if verdict == 'better' else own)})" * (verdict != overall)
            parts.append(f"{verdict} in {len(own):,}{names}")
    if not any(part.startswith(("worse", "lower", "higher")) for part in parts):
        parts += ["worse in none"] if parts else []
    found = f"B is clearly {' and '.join(parts)}" if parts else "none shows a clear difference"
    allowance = ", allowing for their number" * (len(tested) > 1)
    which = counted(len(tested), "slice") + " with enough rows" * (len(tested) < len(slices))
    return [f"Of {which}, {found}{allowance}."]
