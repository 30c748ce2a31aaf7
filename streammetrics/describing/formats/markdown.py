"""A description as GitHub's Markdown, in which every name stays text."""

import re
from collections.abc import Iterator, Sequence

from streammetrics.describing.model import Description, Fact, Figure, Section, Table
from streammetrics.results.text import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$!#]")
# GitHub finds these after escapes are undone, so only a code span keeps them from being links:
# mentions, issues, addresses, emoji and commits.
_LINKED = re.compile(
    r"@|#\d|://|www\.|\bGH-\d|:[\w+-]*[a-z][\w+-]*:|:[+-]?1\d*:(?!\d)"
    r"|(?<![\w.])(?=\d*[a-f])[0-9a-f]{7,40}\b",
    re.IGNORECASE,
)
_STARTS_BLOCK = re.compile(r"^(\d*)([-+=.)])(?=\s|$|[-=])")


def as_markdown(description: Description) -> str:
    """The first screen, and then the details under their headings."""
    blocks = [
        f"## {escaped(description.title)}",
        _paragraph(description.verdict),
        _facts(description.facts),
        *(f"> **Warning:** {escaped(warning)}" for warning in description.warnings),
        _figures(description.figures),
        *map(_paragraph, description.remarks),
        *map(_table, description.tables),
        *(block for section in description.sections for block in _section(section)),
    ]
    if description.background:
        blocks += ["### How the rows were read", _facts(description.background)]
    return "\n\n".join(filter(None, blocks))


def escaped(text: str, *, in_table: bool = False) -> str:
    """Markdown that shows this very text."""
    words = printable(text).strip().split(" ")
    return " ".join(
        _code(word, in_table) if _LINKED.search(word) else _MARKUP.sub(r"\\\g<0>", word)
        for word in words
    )


def _code(word: str, in_table: bool) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    if in_table:  # a table is cut at bars before its code spans are read
        word = re.sub(r"(\\*)\|", lambda found: "\\" * (len(found[1]) | 1) + "|", word)
    return f"{fence} {word} {fence}" if "`" in word else f"{fence}{word}{fence}"


def _paragraph(sentence: str) -> str:
    return _STARTS_BLOCK.sub(r"\1\\\2", escaped(sentence))


def _facts(facts: Sequence[Fact]) -> str:
    return "\n".join(f"- **{escaped(name)}:** {escaped(fact)}" for name, fact in facts)


def _grid(rows: Sequence[Sequence[str]], are_text: Sequence[bool]) -> str:
    first, *others = ([escaped(cell, in_table=True) for cell in row] for row in rows)
    rule = [":--" if is_text else "--:" for is_text in are_text]
    return "\n".join(f"| {' | '.join(row)} |" for row in (first, rule, *others))


def _figures(figures: Sequence[Figure]) -> str:
    rows = [[x.name, x.value_text(), x.interval_text(), x.remark_text()] for x in figures]
    headings = ["Metric", "Value", "95% interval", "Note"]
    used = [place for place in range(len(headings)) if any(row[place] for row in rows)]
    lines = [[row[place] for place in used] for row in (headings, *rows)]
    return _grid(lines, [place in (0, 3) for place in used]) if figures else ""


def _table(table: Table) -> str:
    rows = table.text_rows()
    grid = _grid(rows, [place < table.text_columns for place in range(len(rows[0]))])
    blocks = f"#### {escaped(table.title)}", grid * bool(table.rows), _paragraph(table.note)
    return "\n\n".join(filter(None, blocks))


def _section(section: Section) -> Iterator[str]:
    yield f"### {escaped(section.heading)}"
    yield _figures(section.figures)
    yield from map(_table, section.tables)
    for part in section.parts:
        yield from _section(part)
