"""The options that say what a log's rows mean."""

import codecs
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from streammetrics.inputs import settings
from streammetrics.inputs.labels.columns import Label
from streammetrics.inputs.scores.checks import SCALES
from streammetrics.replay.reading.spelling import label_named

_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


@dataclass
class Options:
    """Each field is the command's flag of the same name; docs/replay.md describes them."""

    true: str | None = None
    pred: str | None = None
    score: str | Sequence[str] | None = None
    weight: str | None = None
    scale: str = "probability"
    threshold: float | None = None
    pos_label: Label | None = None
    labels: Sequence[Label] | None = None
    ignore: Label | Sequence[Label] | None = None
    max_bins: int | None = None
    focus: float | Sequence[float] | None = None
    no_header: bool = False
    encoding: str | None = None
    skip_bad_rows: bool = False
    by: str | None = None
    time: str | None = None
    time_format: str | None = None
    every: str | None = None
    last: str | None = None

    def __post_init__(self) -> None:
        settings.choice("--scale", self.scale, SCALES)
        self.threshold = settings.optional_threshold(self.threshold)
        if self.pos_label is not None:
            self.pos_label = label_named(str(self.pos_label))
        if self.labels is not None:
            self.labels = settings.declared_labels(_labels(self.labels))
        self.ignore = settings.ignored_labels(_labels(self.ignore))
        self.focus = _scores(self.focus)
        if self.encoding is not None:
            try:
                self.encoding = codecs.lookup(self.encoding).name
                "".encode(self.encoding)  # some codecs are not for text
            except LookupError:
                raise ValueError(f"--encoding {self.encoding!r} is unknown") from None
        self._check_together()

    def _check_together(self) -> None:
        if self.threshold is not None:
            if self.pred:
                raise ValueError("--pred and --threshold both say what was predicted; pass one")
            if self.scale == "probability" and not 0 <= self.threshold <= 1:
                raise ValueError("--threshold is outside 0..1; pass --scale logit or --scale raw")
        if self.labels and self.pos_label is not None and self.pos_label not in self.labels:
            raise ValueError(f"--pos-label {self.pos_label!r} is not in --labels")
        if bool(self.time) != bool(self.every):
            raise ValueError("--time and --every go together, as in --time timestamp --every 1h")
        if (self.last or self.time_format) and not self.time:
            raise ValueError("--last and --time-format need --time and --every")
        if self.period and self.last and seconds(self.last, "--last") % self.period:
            raise ValueError(f"--last {self.last} is not a multiple of --every {self.every}")

    @property
    def period(self) -> int | None:
        """`every` in seconds."""
        return seconds(self.every, "--every") if self.every else None

    @property
    def ignored(self) -> tuple[Label, ...]:
        return settings.ignored_labels(self.ignore)

    def flags(self) -> dict[str, str]:
        """The flags that differ from their defaults, to compare with a checkpoint's."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            f"--{field.name.replace('_', '-')}": _shown(value)
            for field, value in values
            if value != field.default and value != ()
        }


def seconds(duration: str, flag: str) -> int:
    match = re.fullmatch(r"([1-9]\d{0,6}) ?(s|m|min|h|d|w)", str(duration).strip())
    if not match:
        raise ValueError(f"{flag} takes a duration like 30s, 15m, 1h, 7d or 1w, got {duration!r}")
    return int(match[1]) * _SECONDS[match[2]]


def _listed(given: Any) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)


def _labels(given: Any) -> list[Label]:
    return [label_named(str(label)) for label in _listed(given)]


def _scores(given: Any) -> tuple[float, ...]:
    """In one order and spelling, so that a checkpoint's compare equal."""
    with suppress(TypeError, ValueError):
        scores = {float(score) + 0.0 for score in _listed(given)}  # -0.0 is 0.0
        if all(map(math.isfinite, scores)):
            return tuple(sorted(scores))
    raise ValueError(f"--focus takes finite scores, as in --focus 0.3,0.5, got {given!r}")


def _shown(value: Any) -> str:
    return repr(list(value) if isinstance(value, tuple) else value)
