"""Each row of the input is counted once, or is accounted for by reason, or the run stops.

Every row is its own group, so a report shows how often each was counted.
Set RULE_ROUNDS for a longer search.
"""

import gzip
import json
import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from streammetrics.replay import BadRowError, replay
from streammetrics.replay.sources import following, homes, logs
from streammetrics.replay.sources.streams import zstd
from tests.replay.helpers import append, write
from tests.replay.scripts import followed

ROUNDS = int(os.environ.get("RULE_ROUNDS", "10"))
NAMES = ("row", "label", "score", "kind", "note")
OPTIONS = {"by": "row", "ignore": "9", "where": "kind = 'real'"}
NOTES = ["", "plain", "é ü", 'a 5" nail', "a,b;c\td", 'say "hi"', "two\nlines", "x" * 300]
FATES = ["counted"] * 12 + ["left_out", "filtered"]
DAMAGE = ["no number", "out of range", "no label", "too few cells", "too many cells"]


class Writer:
    """Makes the text of rows in one format, and knows what should become of each."""

    def __init__(self, rng, damage):
        self.rng, self.damage = rng, damage
        self.separator = rng.choice([",", "\t", ";", None])  # None for JSON Lines
        self.end = rng.choice(["\n", "\n", "\r\n"])
        self.header = self.separator.join(NAMES) + self.end if self.separator else ""
        self.fates = {}

    def rows(self, count):
        return [self._row() for _ in range(count)]

    def _row(self):
        rng, name = self.rng, f"r{len(self.fates)}"
        is_first = not self.fates
        damage = rng.choice(DAMAGE) if rng.random() < self.damage and not is_first else None
        fate = "skipped" if damage else "counted" if is_first else rng.choice(FATES)
        self.fates[name] = fate
        label = {"left_out": 9}.get(fate, "" if damage == "no label" else rng.randrange(2))
        score = {"no number": "high", "out of range": 1.5}.get(damage, round(rng.random(), 5))
        cells = [name, label, score, "test" if fate == "filtered" else "real", rng.choice(NOTES)]
        blank = self.end * (rng.random() < 0.03)
        if self.separator is None:
            line = json.dumps(dict(zip(NAMES, cells, strict=True)), ensure_ascii=False)
            line = {"too few cells": line[:-9], "too many cells": line + " x"}.get(damage, line)
            return line + self.end + blank
        cells = {"too few cells": cells[:2], "too many cells": [*cells, "x"]}.get(damage, cells)
        return self.separator.join(map(self._cell, cells)) + self.end + blank

    def _cell(self, value):
        text = str(value)
        if self.separator in text or "\n" in text or '"hi"' in text or self.rng.random() < 0.02:
            return '"' + text.replace('"', '""').replace("\n", self.end) + '"'
        return text

    def check(self, report):
        counted = {name: 1 for name, fate in self.fates.items() if fate == "counted"}
        facts, fates = report.to_dict(), Counter(self.fates.values())
        assert {name: group["rows"] for name, group in facts["groups"].items()} == counted
        for fate in ("skipped", "left_out", "filtered"):
            assert facts[fate] == fates[fate], fate


def cut_at_random(monkeypatch, rng):
    monkeypatch.setattr(logs, "HEAD_BYTES", rng.choice([2000, 128 << 10]))
    monkeypatch.setattr(logs, "CHUNK_BYTES", rng.choice([900, 3001, 4 << 20]))


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_damaged_logs_in_any_chunks(seed, monkeypatch):
    rng = random.Random(seed)
    cut_at_random(monkeypatch, rng)
    writer = Writer(rng, damage=rng.choice([0, 0.02, 0.15]))
    for number in range(rng.randint(1, 3)):
        data = (writer.header + "".join(writer.rows(rng.choice([30, 120])))).encode()
        data = rng.choice([data, data.rstrip(b"\r\n")])
        write(f"{number}.log", rng.choice([bytes, gzip.compress, zstd.compress])(data))
        if rng.random() < 0.3:
            write(f"{number}.log.bak", data)
    writer.check(replay("*.log*", skip_bad_rows=True, **OPTIONS))
    if "skipped" in writer.fates.values():
        with pytest.raises(BadRowError):
            replay("*.log*", **OPTIONS)


class Rotator:
    """A program that writes app.log, and the tools that rotate it, a small step at a time."""

    def __init__(self, rng, writer):
        self.rng, self.writer = rng, writer
        self.rotations = 0
        self.rows = writer.rows(30)
        self.was_rewritten = False
        write("app.log", self.text())

    def text(self):
        return (self.writer.header + "".join(self.rows)).encode()

    def slowly(self, path, data):
        cut = self.rng.randrange(len(data) + 1)
        append(path, data[:cut])
        yield
        append(path, data[cut:])
        yield

    def grow(self):
        rows = self.writer.rows(self.rng.choice([1, 5, 40]))
        self.rows += rows
        yield from self.slowly("app.log", "".join(rows).encode())

    def rotate(self):
        self.rotations += 1
        older, way = f"app.log.{self.rotations}", self.rng.choice(["rename", "copy", "compress"])
        if way == "rename":
            os.rename("app.log", older)
        elif way == "copy":
            yield from self.slowly(older, self.text())
        else:
            yield from self.slowly(older + ".gz", gzip.compress(self.text()))
            os.remove("app.log")
        yield
        damage, self.writer.damage = self.writer.damage, 0  # its first rows show its layout
        self.rows, self.writer.damage = self.writer.rows(3), damage
        write("app.log", "")
        yield from self.slowly("app.log", self.text())

    def back_up(self):
        shutil.copy("app.log", f"app.log.{self.rotations}.{len(self.rows)}.bak")
        yield

    def write_again(self):
        self.rows += self.writer.rows(3)
        if self.rng.random() < 0.5:
            os.replace(write("next", self.text()), "app.log")
        else:
            write("app.log", "")
            yield from self.slowly("app.log", self.text())
        yield

    def rewrite(self):
        if self.rng.random() > 0.1 or len(self.rows) < 20:
            return
        self.was_rewritten = True
        if self.rng.random() < 0.5:
            del self.rows[: len(self.rows) // 2]
        else:
            place = self.rng.randrange(len(self.rows))
            self.rows[place] = self.rows[place].replace("0.", "0.0")
        os.replace(write("next", self.text()), "app.log")
        yield

    def steps(self, count):
        for _ in range(count):
            actions = [self.grow] * 4 + [self.rotate] * 3 + [self.back_up, self.write_again]
            for _ in self.rng.choice(actions)():
                if self.rng.random() < 0.6:  # else the next step comes before the next look
                    yield
        yield


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_logs_that_are_rotated_and_resumed(seed, monkeypatch):
    rng = random.Random(seed)
    cut_at_random(monkeypatch, rng)
    monkeypatch.setattr(following, "SETTLING_SECONDS", 1e9)
    monkeypatch.setattr(homes, "MOST_OPEN", rng.choice([1, 128]))
    writer = Writer(rng, damage=rng.choice([0, 0.05]))
    rotator = Rotator(rng, writer)
    options = OPTIONS | {"skip_bad_rows": True, "checkpoint": "checkpoint"}

    def steps():
        yield from rotator.steps(4)
        yield from rotator.rewrite()

    try:
        for _ in range(2):
            writer.check(followed("app.log*", lambda reports: steps(), **options))
            list(rotator.steps(2))  # while nothing is running
            writer.check(replay("app.log*", **options))
            list(rotator.rewrite())
    except ValueError as error:
        assert rotator.was_rewritten, sorted(map(str, Path().iterdir()))
        assert "edited" in str(error) or "share rows" in str(error)
