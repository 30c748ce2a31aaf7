"""Labels and numbers as text that is safe in a terminal and lines up there."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

from streammetrics.inputs.settings import whole_number

_HIDDEN = ("Cc", "Cs", "Zl", "Zp")
_REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def printable(value: Any) -> str:
    """The text of a label, with control characters escaped so that they cannot act."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if _acts_on_terminal(char) else char for char in text)


def _acts_on_terminal(char: str) -> bool:
    return unicodedata.category(char) in _HIDDEN or unicodedata.bidirectional(char) in _REORDERING


def width(text: str) -> int:
    """The terminal columns that text takes: two for a Chinese character, none for an accent."""
    if text.isascii():
        return len(text)
    return sum(
        1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
        if unicodedata.category(char) not in ("Mn", "Me", "Cf")
    )


def right(text: str, columns: int) -> str:
    return " " * (columns - width(text)) + text


def left(text: str, columns: int) -> str:
    return text + " " * (columns - width(text))


def grid(rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """Rows as columns: the first `text_columns` flush left, the others flush right."""
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            (left if index < text_columns else right)(cell, widths[index])
            for index, cell in enumerate(row)
        ).rstrip()
        for row in rows
    )
    return "\n".join(lines)


def report(sections: Sequence[Sequence[tuple[Any, Any, float]]], digits: int) -> str:
    """The layout of `classification_report`. A line has a name, three rates, and a support."""
    digits = whole_number("digits", digits, 0, 30)
    columns = max(digits, *(width(printable(line[0])) for lines in sections for line in lines))

    def shown(name: Any, rates: Any, support: float) -> str:
        cells = ["" if rate is None else f"{rate:.{digits}f}" for rate in rates]
        total = support if isinstance(support, int) else float(f"{support:.8g}")
        return f"{right(printable(name), columns)} {''.join(f' {c:>9}' for c in [*cells, total])}\n"

    titles = "".join(f" {title:>9}" for title in ("precision", "recall", "f1-score", "support"))
    blocks = ("".join(shown(*line) for line in lines) for lines in sections)
    return "\n".join([f"{' ' * columns} {titles}\n", *blocks])


def count(value: float) -> str:
    """A count in full, or a total of weights to six digits."""
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def metric(value: float, digits: int = 4) -> str:
    """Fixed decimals, unless they would round a small value to zero or spell out a huge one."""
    is_small = 1e-12 < abs(value) < 0.5 * 10**-digits  # any smaller is taken for rounding error
    return f"{value:.2e}" if is_small or abs(value) >= 1e15 else f"{value:.{digits}f}"


def span(low: float, high: float, digits: int = 4, word: str = "to") -> str:
    """Rounded outward, so that the printed range still holds the exact value."""
    scale = 10**digits
    low = math.floor(low * scale) / scale if math.isfinite(low * scale) else low
    high = math.ceil(high * scale) / scale if math.isfinite(high * scale) else high
    return f"{low:.{digits}f} {word} {high:.{digits}f}"
