"""Run the benchmarks: each suite is a module with a `cases()` generator."""

import argparse
import importlib
import logging
import re
import sys
import warnings

from benchmarks.harness import measure

SUITES = [
    "roc",
    "confusion",
    "multiclass",
    "spans",
    "regression",
    "containers",
    "averages",
    "thresholds",
    "uncertainty",
    "wide",
    "replay",
    "reports",
    "comparing",
    "training",
    "distributed",
]


def cases_of(suite, times):
    cases = importlib.import_module(f"benchmarks.{suite}").cases
    return cases(*(rows * times for rows in cases.__defaults__ or ()))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--only", default="", help="a pattern that case titles must match")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--times", type=int, default=1, help="multiply the rows, in suites that have one size"
    )
    parser.add_argument("--memory", action="store_true", help="also trace our peak memory")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    sys.stdout.reconfigure(line_buffering=True)
    missed = [
        case.title
        for suite in arguments.suites or SUITES
        for case in cases_of(suite, arguments.times)
        if re.search(arguments.only, case.title)
        and not measure(case, arguments.rounds, arguments.memory)
    ]
    print("\nMissed: " + "; ".join(missed) if missed else "\nEvery target was met.")


if __name__ == "__main__":
    main()
