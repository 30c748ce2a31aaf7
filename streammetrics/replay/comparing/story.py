"""A comparison's description: its verdict, the account of its rows, and its tables."""

from collections.abc import Iterator, Sequence

from streammetrics.describing.model import (
    Cell,
    Description,
    Fact,
    Section,
    Table,
    View,
    count_figure,
    title_of,
)
from streammetrics.describing.names import in_a_sentence
from streammetrics.replay.comparing import verdicts
from streammetrics.replay.comparing.differences import Difference
from streammetrics.replay.comparing.findings import Findings
from streammetrics.replay.comparing.places import MOST_SLICES, ComparedSlicing
from streammetrics.replay.comparing.sides import Sides
from streammetrics.replay.reading.columns import OF_B
from streammetrics.replay.reporting.notes import counted
from streammetrics.results.uncertainty.comparison import p_text

_FIRST_SCREEN_SLICES = 5
_NUMBERS = ("A", "B", "B - A (95% interval)", "p")


def describe_comparison(
    sides: Sides,
    own: Sequence[Description],
    findings: Findings,
    view: View,
    warnings: Sequence[str],
) -> Description:
    """`own` are the sides' descriptions, and `warnings` say how their metrics and slices differ."""
    description = Description(
        view.title or f"{sides.b.name} against {sides.a.name}",
        verdicts.verdict_text(findings),
        facts=[("A", sides.a.name), ("B", sides.b.name), *_facts(sides, findings, own)],
        warnings=[*_row_warnings(sides, findings), *warnings, *_merged_warnings(own)],
        background=merged(*(each.background for each in own)),
        tone=verdicts.tone_of(findings),
    )
    shown = len(findings.headline)
    note = (
        f"The verdict is about {in_a_sentence(findings.primary.name)}; --metrics chooses another "
        "metric. The others are marked better or worse only if p is under "
        f"0.05 / {len(findings.overall) - 1}, as one of several may differ by chance."
    )
    note += " Weights are taken as sampling weights." * ("weight" in sides.a.state.accounts.columns)
    description.tables.append(_of_metrics("Differences", findings.overall[:shown], note))
    if view.most_rows:
        description.sections += _slice_sections(findings, view)
    if sum(len(slicing.places) for slicing in findings.slicings) > _FIRST_SCREEN_SLICES:
        description.tables += _clear_slices(findings)
    if view.in_full:
        names = (f"A ({sides.a.name})", f"B ({sides.b.name})")
        wholes = dict(zip(names, findings.places.wholes, strict=True))
        if any(name in wholes[names[0]] for name in ("roc", "calibration")):
            description.sections.append(Section("Curves", subject=wholes))
    if others := findings.overall[shown:]:
        description.sections.append(
            Section("Other metrics", tables=[_of_metrics("Differences", others)])
        )
    return description


def _facts(sides: Sides, findings: Findings, own: Sequence[Description]) -> Iterator[Fact]:
    by = findings.pairing.by
    if by is not None:
        yield "Paired", f"by {by}"
    else:
        yield "Unpaired", "A and B are taken as independent samples"
    for name, fact in merged(*(each.facts for each in own)):
        for role in ("score", "pred") if sides.in_one_log and name == "Skipped" else ():
            fact = fact.replace(f"({role}:", f"(A's {role}:")
            fact = fact.replace(f"({role}{OF_B}:", f"(B's {role}:")
        yield name, fact + ", for both models" * (sides.in_one_log and name == "Skipped")
    if sides.overlap and by is not None:
        for name, other, count in zip("AB", "BA", sides.overlap[1:], strict=True):
            if count:
                yield (
                    f"Only in {name}",
                    f"{counted(count, 'row')} (left out, as {other} did not count the id)",
                )
    if thresholds := findings.questions.thresholds:
        points = ([("At point", f"positive when the score is at least {x!r}")] for x in thresholds)
        yield from merged(*points)


def merged(a: Sequence[Fact], b: Sequence[Fact]) -> list[Fact]:
    """What both say is said once."""
    facts = []
    for name in dict.fromkeys(name for name, _ in (*a, *b)):
        mine, theirs = ([text for key, text in own if key == name] for own in (a, b))
        if mine == theirs:
            facts += [(name, text) for text in mine]
        else:
            pairs = (("A", mine), ("B", theirs))
            facts += [(f"{name} ({side})", text) for side, texts in pairs for text in texts]
    return facts


def _merged_warnings(own: Sequence[Description]) -> list[str]:
    a, b = (each.warnings for each in own)
    alone = [
        f"{side}: {x}"
        for side, mine, theirs in (("A", a, b), ("B", b, a))
        for x in mine
        if x not in theirs
    ]
    return [x for x in a if x in b] + alone


def _row_warnings(sides: Sides, findings: Findings) -> Iterator[str]:
    if why_not := findings.pairing.why_not:
        yield f"The comparison is unpaired. {why_not}"
        return
    if sides.overlap and (sides.overlap.only_a or sides.overlap.only_b):
        yield (
            f"A and B did not count the same ids, so only the {sides.overlap.shared:,} that they "
            "share are compared. This says nothing of the rows that a model failed to answer."
        )
    [slices] = findings.in_slices([findings.primary])
    if others := [each.place.title for each in slices if not each.comparison.paired]:
        yield (
            f"A and B put other rows in {counted(len(others), 'slice')} "
            f"({verdicts.some(others)}), which are compared unpaired."
        )


def _cells(difference: Difference) -> list[Cell]:
    p_value = p_text(difference.comparison.p_value)
    return [*verdicts.value_texts(difference), verdicts.change_figure(difference), p_value]


def _of_metrics(title: str, differences: Sequence[Difference], note: str = "") -> Table:
    rows = [[each.question.name, *_cells(each)] for each in differences]
    named = [(each.question.name, each) for each in differences]
    return Table(
        title, ["Metric", *_NUMBERS], rows, note=" ".join([note, *_reasons(named)]).strip()
    )


def _reasons(named: Sequence[tuple[str, Difference]]) -> list[str]:
    """A sentence for each reason for which an interval is missing."""
    names: dict[str, list[str]] = {}
    for name, each in named:
        if reason := each.comparison.reason:
            names.setdefault(reason, []).append(name)
    return [f"No interval for {verdicts.some(own)}: {reason}." for reason, own in names.items()]


def _slice_row(name: str, difference: Difference) -> list[Cell]:
    a, b = difference.place.rows
    return [
        name,
        count_figure("Rows", a, "rows") if a == b else f"{a:,} / {b:,}",
        *_cells(difference),
    ]


def _clear_slices(findings: Findings) -> list[Table]:
    """For the first screen. Slices that only chance sets apart would mislead there."""
    [slices] = findings.in_slices([findings.primary])
    overall = findings.overall[0].verdict
    expected = ("better", "higher") if overall in ("better", "higher") else ()
    clear = [x for x in slices if x.verdict in verdicts.CLEAR and x.verdict not in expected]
    listed = verdicts.worst_first(clear)[:_FIRST_SCREEN_SLICES]
    rows = [_slice_row(each.place.title, each) for each in listed]
    kind = "go the other way" if expected else "clearly differ"
    title = f"Slices that {kind} in {in_a_sentence(findings.primary.name)}"
    note = f"And {len(clear) - len(listed):,} more." * (len(clear) > len(listed))
    return [Table(title, ["Slice", "Rows", *_NUMBERS], rows, note=note)] * bool(rows)


def _slice_sections(findings: Findings, view: View) -> Iterator[Section]:
    families, start = findings.in_slices(findings.chosen), 0
    for slicing in findings.slicings:
        own = slice(start, start := start + len(slicing.places))
        tables = [
            _of_slices(slicing, family[own], family, view, question.name, findings.min_rows)
            for question, family in zip(findings.chosen, families, strict=True)
        ]
        yield Section(
            "Over time" if slicing.over_time else f"Slices by {slicing.title}", tables=tables
        )


def _of_slices(
    slicing: ComparedSlicing,
    differences: Sequence[Difference],
    family: Sequence[Difference],
    view: View,
    metric: str,
    min_rows: int,
) -> Table:
    if slicing.over_time:
        listed, order = differences[-view.most_rows :], "latest"
    else:
        listed, order = verdicts.worst_first(differences)[: view.most_rows], "worst"
    noun = "periods" if slicing.over_time else "slices"
    title = f"{title_of(noun, len(listed), len(differences), order)}: {in_a_sentence(metric)}"
    if len(listed) == len(differences):
        title = f"{metric}, {'oldest' if slicing.over_time else 'worst'} first"
    tested = sum(not each.comparison.reason for each in family)
    notes = [
        f"The intervals hold for all {tested:,} slices at once, at 95%; p is not adjusted."
    ] * (tested > 1)
    notes += _reasons([(each.place.name, each) for each in listed])
    if slicing.too_small:
        notes.append(f"Left out: {slicing.too_small:,} with under {min_rows:,} rows.")
    if beyond := slicing.total - slicing.too_small - len(slicing.places):
        notes.append(f"Left out: {beyond:,} that are not among the {MOST_SLICES:,} largest.")
    rows = [_slice_row(each.place.name, each) for each in listed]
    return Table(title, [slicing.title, "Rows", *_NUMBERS], rows, note=" ".join(notes))
