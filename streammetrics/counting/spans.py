"""The spans that sequences of tags spell, found for all the sequences at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streammetrics.inputs.arrays import Array


class Scheme(NamedTuple):
    """The prefixes that it has, and those with which a span may begin and end."""

    prefixes: str
    first: str
    last: str


# Every scheme cuts a sequence at the same places. A strict one then drops ill-formed spans.
SCHEMES = {
    None: Scheme("BIES", "BIES", "BIES"),
    "IOB2": Scheme("BI", "B", "BI"),
    "IOE2": Scheme("IE", "IE", "E"),
    "IOBES": Scheme("BIES", "BS", "ES"),
    "BILOU": Scheme("BILU", "BU", "LU"),
}
_GOES_ON, _FOLLOWS = "BI", "IEL"


def why_not_a_tag(tag: str, scheme: str | None) -> str | None:
    prefixes = SCHEMES[scheme].prefixes
    if tag == "O" or (tag and tag[0] in prefixes and tag[1:2] in ("", "-")):
        return None
    *some, last = (f"{prefix}-" for prefix in prefixes)
    reason = f'a tag is "O", or a type after {", ".join(some)} or {last}'
    if scheme is not None:
        return f"in {scheme}, {reason}"
    return f'{reason}; set scheme="BILOU"' if tag[:2] in ("L-", "U-") else reason


class Spans(NamedTuple):
    """Each span's first and last token, and the index of its type. They are in order."""

    first: Array
    last: Array
    types: Array

    def matches(self, others: "Spans") -> tuple[Array, Array]:
        """A mask of those that the others have too, and the same of the others."""
        mine, theirs = np.zeros(len(self.first), bool), np.zeros(len(others.first), bool)
        if len(theirs):
            near = others.first.searchsorted(self.first).clip(max=len(theirs) - 1)
            mine = np.all([x == y.take(near) for x, y in zip(self, others, strict=True)], 0)
            theirs[near[mine]] = True
        return mine, theirs


class Grammar:
    """Finds spans among the codes of `tags`. `types` names them, and a non-tag is outside."""

    def __init__(self, tags: Sequence[str], scheme: str | None) -> None:
        rules = SCHEMES[scheme]
        prefixes = ["O" if why_not_a_tag(tag, scheme) else tag[0] for tag in tags]
        # As in seqeval, whose strict mode drops hyphens around a type.
        names = [(tag[2:].strip("-") if scheme else tag[2:]) or "_" for tag in tags]
        self.types = sorted({x for x, prefix in zip(names, prefixes, strict=True) if prefix != "O"})
        index = {name: place for place, name in enumerate(self.types)}
        self._types = np.array([index.get(name, 0) for name in names], np.int16)
        self._inside, goes_on, follows, self._opens, self._closes = (
            np.array([prefix in some for prefix in prefixes], bool)
            for some in (rules.prefixes, _GOES_ON, _FOLLOWS, rules.first, rules.last)
        )
        # Two tokens are in one span if what the first offers is what the second takes.
        self._offers = np.where(goes_on, self._types, -1)
        self._takes = np.where(follows, self._types, -2)

    def spans(self, codes: Array, is_first: Array) -> Spans:
        """`is_first` marks the first token of each sequence."""
        places = self._inside.take(codes).nonzero()[0]
        tags = codes.take(places).astype(np.intp)
        is_cut = np.ones(len(places) + 1, bool)
        is_cut[1:-1] = (
            (self._offers.take(tags[:-1]) != self._takes.take(tags[1:]))
            | (places[1:] - places[:-1] > 1)
            | is_first.take(places[1:])
        )
        cuts = is_cut.nonzero()[0]
        first, last = cuts[:-1], cuts[1:] - 1
        is_whole = self._opens.take(tags.take(first)) & self._closes.take(tags.take(last))
        if not is_whole.all():
            first, last = first[is_whole], last[is_whole]
        return Spans(places.take(first), places.take(last), self._types.take(tags.take(first)))
