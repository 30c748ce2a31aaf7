"""What became of every row of the logs, and what the rows that counted were taken to mean."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from streammetrics.state_format import require

# The reasons for which the SQL stage takes rows out, as --json names them.
TAKEN_OUT = ("filtered", "duplicates", "unlabelled", "unmatched_labels", "duplicate_labels")
CHECKSUM_MASK = 0xFFFF  # enough to tell other rows apart, and too little to give an id away


@dataclass(kw_only=True)
class Accounts:
    """Each row is in exactly one of `counted`, `left_out`, `skipped` and `taken_out`.

    Attributes:
        columns: The names of the columns, by role.
        meaning: The settings that the accumulator does not show, such as the length of a period.
        counted: The rows that the accumulator took, including those that have left its window.
        left_out: The rows that are ignored, or weigh nothing.
        skipped: The bad rows, by reason.
        taken_out: The rows that are fine but do not count, by the reasons in `TAKEN_OUT`.
        negative: How a truth of 0/1 or -1/+1 spells negative, once that is known.
        has_positive: Whether the positive label has occurred.
        negatives: With a positive label, every other true label that was counted.
        extremes: With predictions and one score, the "lowest" score, and by what was predicted
            the "lowest positive" (1 if none) and the "highest negative" (0 if none).
        checksums: With units, sums of a hash of each row's "unit", and of that with its "truth"
            and its "weight". They show whether two states hold the same rows. A 0 is left out.
    """

    columns: dict[str, str] = field(default_factory=dict)
    meaning: dict[str, str | int | float] = field(default_factory=dict)
    counted: int = 0
    left_out: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    taken_out: dict[str, int] = field(default_factory=dict)
    negative: int | None = None
    has_positive: bool = False
    negatives: list[str] = field(default_factory=list)
    extremes: dict[str, float] = field(default_factory=dict)
    checksums: dict[str, int] = field(default_factory=dict)

    def add(self, other: "Accounts") -> None:
        """Add the accounts of other rows; ValueError if those were read in another way."""
        if self.columns and other.columns:
            theirs = other._comparable()
            for what, mine in self._comparable().items():
                require(
                    mine == theirs[what], f"their {what} differs: {theirs[what]!r} and {mine!r}"
                )
            for name in ("truth", "where"):  # shards may well differ in these
                if self.meaning.get(name) != other.meaning.get(name):
                    self.meaning = self.meaning | {name: "(not the same for all rows)"}
        if None not in (self.negative, other.negative):
            same = self.negative == other.negative
            require(same, "one has 0 as its negative label, and one has -1")
        self.negative = other.negative if self.negative is None else self.negative
        self.columns = self.columns or other.columns
        self.meaning = self.meaning or other.meaning
        self.counted += other.counted
        self.left_out += other.left_out
        self.skipped = _summed(self.skipped, other.skipped)
        self.taken_out = _summed(self.taken_out, other.taken_out)
        self.has_positive |= other.has_positive
        self.negatives = sorted({*self.negatives, *other.negatives})
        self.extremes = _widest([*self.extremes.items(), *other.extremes.items()])
        sums = _summed(self.checksums, other.checksums).items()
        self.checksums = {
            name: total & CHECKSUM_MASK for name, total in sums if total & CHECKSUM_MASK
        }

    def _comparable(self) -> dict[str, object]:
        """The accumulators compare their own settings; these are the rest."""
        meaning = self.meaning
        return {
            "--every in seconds": meaning.get("every"),
            "--every in months": meaning.get("months"),
            "--tz": meaning.get("tz", "UTC"),
            "--scale": meaning.get("scale"),
            "--by": self.columns.get("by", "").lower(),
            "--bands": str(meaning.get("bands", "")).lower(),
            "use of --weight": "weight" in self.columns,
            "use of --unit": "unit" in self.columns,
            "use of --pred": "pred" in self.columns,
        }

    def is_empty(self) -> bool:
        """Whether the logs had no rows at all."""
        return not (self.counted or self.left_out or self.skipped or self.taken_out)

    def is_consistent(self) -> bool:
        """Whether accounts that were read from a file could have been counted."""
        counts = [self.counted, self.left_out, *self.skipped.values(), *self.taken_out.values()]
        return all(0 <= count < 1 << 63 for count in counts) and self.negative in (None, 0, -1)


def _summed(first: Mapping[str, int], second: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted((Counter(first) + Counter(second)).items()))


def _widest(extremes: Iterable[tuple[str, float]]) -> dict[str, float]:
    widest: dict[str, float] = {}
    for name, score in sorted(extremes):
        if name.startswith("highest") or name not in widest:
            widest[name] = score
    return widest
