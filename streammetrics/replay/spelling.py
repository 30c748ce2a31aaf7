"""What the text of a label or group cell stands for."""

import re
import unicodedata
from decimal import Decimal

from streammetrics.inputs.labels.columns import Label, other_spelling

NO_GROUP = "(missing)"

_MISSING = frozenset(["", "na", "nan", "null", "n/a", "#n/a", "<na>", "?"])
_BOOLEANS = {"false": 0, "true": 1}
# A leading zero (007), or an exponent without a point (2E1), makes a code and not a number.
_NUMBER = re.compile(
    r"[+-]?(?:0|[1-9]\d{0,39})(?:\.\d+(?:[eE][+-]?\d\d?)?|\.|,0{1,2}|,0{4,})?", re.A
)
_FRACTION = re.compile(r"[+-]?(?:\d*\.\d+(?:[eE][+-]?\d+)?|0,\d+|\de-\d+)", re.A)


def trimmed(text: str) -> str:
    """Without spaces around it, and with one spelling for each accented letter."""
    return unicodedata.normalize("NFC", text.strip())


def label_named(text: str) -> Label:
    """The one label behind `1`, `1.0`, `+1` and `true`; other text stands for itself."""
    text = trimmed(text)
    digits = text.replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(digits):
        number = Decimal(digits.replace(",", "."))
        if number == int(number):
            return int(number)
    return _BOOLEANS.get(text.lower(), text)


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def is_fraction(text: str) -> bool:
    return bool(_FRACTION.fullmatch(text))


def group_named(text: str) -> Label:
    """Groups keep their spelling: `NA` may be a region, and `1.10` a version."""
    text = trimmed(text) or NO_GROUP
    number = other_spelling(text)
    return text if number is None else number
