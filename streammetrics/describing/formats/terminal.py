"""A description as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from streammetrics.describing.model import Description, Fact, Figure, Section, Table
from streammetrics.results import text

_WIDTH = 80
_WIDEST_TABLE = 100


def as_text(description: Description) -> str:
    """The first screen, and then the details. Control characters are escaped."""
    blocks = [
        _heading(description.title, "=") + _facts(description.facts),
        _wrapped(description.verdict),
        [x for warning in description.warnings for x in _wrapped(warning, "Warning: ")],
        _figures(description.figures) + [x for each in description.remarks for x in _wrapped(each)],
        *map(_table, description.tables),
        *(block for section in description.sections for block in _section(section)),
    ]
    if description.background:
        blocks.append(_heading("How the rows were read", "-") + _facts(description.background))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _heading(title: str, rule: str) -> list[str]:
    title = text.printable(title)
    return [title, rule * min(text.width(title), _WIDTH)]


def _wrapped(sentence: str, first: str = "") -> list[str]:
    """Names stay whole, and advice that ends in flags has its own line, to be copied."""
    sentence, indent = text.printable(sentence), " " * text.width(first)
    start, _, advice = sentence.rpartition("; ")
    if start and " --" in advice and len(first + sentence) > _WIDTH and advice[-1] != ".":
        return [*_wrapped(f"{start};", first), indent + advice]
    return textwrap.wrap(
        sentence,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _facts(facts: Sequence[Fact]) -> list[str]:
    names = [text.printable(name) for name, _ in facts]
    room = max(map(text.width, names), default=0) + 2
    pairs = zip(names, facts, strict=True)
    return [line for name, (_, fact) in pairs for line in _wrapped(fact, text.left(name, room))]


def _figures(figures: Sequence[Figure]) -> list[str]:
    rows = [[x.name, x.value_text(), x.interval_text(), x.remark_text()] for x in figures]
    if any(figure.interval for figure in figures):
        rows.insert(0, ["", "", "95% interval", ""])
    columns = [list(map(text.printable, x)) for x in zip(*rows, strict=True) if any(x)]
    return text.grid(list(zip(*columns, strict=True)), len(columns)).splitlines()


def _table(table: Table) -> list[str]:
    rows = [list(map(text.printable, row)) for row in table.text_rows()]
    lines = text.grid(rows, table.text_columns).split("\n")
    if text.width(lines[0]) > _WIDEST_TABLE - 20 and table.text_columns:
        lines = text.grid([*_in_two_lines(rows), *rows[1:]], table.text_columns).split("\n")
    return [text.printable(table.title), *lines * bool(table.rows), *_wrapped(table.note)]


def _in_two_lines(rows: list[list[str]]) -> list[list[str]]:
    """The headings, with any that are wider than their cells broken at a space."""
    pairs = []
    for heading, *cells in zip(*rows, strict=True):
        first, _, rest = heading.partition(" ")
        is_wider = text.width(heading) > max(map(text.width, cells), default=0)
        pairs.append((first, rest) if rest and is_wider else ("", heading))
    return [list(line) for line in zip(*pairs, strict=True) if any(line)]


def _section(section: Section) -> Iterator[list[str]]:
    blocks = [*filter(None, [_figures(section.figures)]), *map(_table, section.tables)]
    yield _heading(section.heading, "-") + (blocks[0] if blocks else [])
    yield from blocks[1:]
    for part in section.parts:
        yield from _section(part)
