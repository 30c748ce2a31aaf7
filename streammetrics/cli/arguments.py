"""How the values of flags are read."""

import argparse
import csv
import re
from collections.abc import Sequence
from typing import Any


class Once(argparse.Action):
    """Stores a value, and refuses another where argparse would let the last one win."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("given", {})
        if given.setdefault(self.dest, value) != value:
            parser.error(f"{flag} is given twice, as {given[self.dest]!r} and as {value!r}")
        setattr(namespace, self.dest, value)


def with_negatives(argv: Sequence[str]) -> list[str]:
    """argparse would take the value in `--labels -1,1` or `--threshold -1e-3` for a flag."""
    joined: list[str] = []
    for argument in argv:
        takes_value = joined[-1:] in (["--labels"], ["--ignore"], ["--threshold"], ["--focus"])
        if takes_value and re.match(r"-[\d.]", argument):
            joined[-1] += f"={argument}"
        else:
            joined.append(argument)
    return joined


def listed(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True)) or [""]
