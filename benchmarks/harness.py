"""Times a case beside its peers in one run, compares their answers, and prints the ratios."""

import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

Job = Callable[[], object]


@dataclass
class Case:
    """Each job returns its answer: a number, or an array or list of them.

    `target` is the least wanted ratio of the fastest peer's time to ours. `others` are shown but
    not held against it, and their answers are compared if they give any.
    """

    title: str
    rows: int
    ours: Job
    peers: dict[str, Job]
    target: float = 1
    others: dict[str, Job] = field(default_factory=dict)
    traced: bool = True  # False if the work happens in other processes
    # Peers mostly read their result in float32. None is for a suite that compares by itself.
    tolerance: float | None = 1e-5


def sliced(*columns, batch):
    """Batches cut ahead of time, so that slicing is in nobody's time."""
    starts = range(0, len(columns[0]), batch)
    return [tuple(column[start : start + batch] for column in columns) for start in starts]


def run(metric, batches):
    for batch in batches:
        metric.update(*batch)
    return metric.compute()


def best_times(jobs: dict[str, Job], rounds: int) -> tuple[dict[str, float], dict[str, object]]:
    """Times and answers. Jobs take turns, so that a slow spell of the machine hits them all."""
    times, answers = {name: [] for name in jobs}, {}
    for round_ in range(rounds):
        for name, job in jobs.items():
            if sum(times[name]) > (2 if round_ >= 2 else 30):
                continue
            gc.collect()
            start = time.perf_counter()
            answers[name] = job()
            times[name].append(time.perf_counter() - start)
    return {name: min(values) for name, values in times.items()}, answers


def require_agreement(case: Case, answers: dict[str, object]) -> None:
    ours = np.asarray(answers["streammetrics"], float)
    given = [*case.peers, *(name for name in case.others if answers[name] is not None)]
    for name in given:
        theirs = np.asarray(answers[name], float)
        agrees = theirs.shape == ours.shape and (abs(theirs - ours) <= case.tolerance).all()
        assert agrees, f"{case.title}: we have {ours}, and {name} has {theirs}"


def peak_megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(case: Case, rounds: int, memory: bool) -> bool:
    """Print one case, and return whether it met its target."""
    times, answers = best_times({"streammetrics": case.ours, **case.peers, **case.others}, rounds)
    if case.tolerance is not None:
        require_agreement(case, answers)
    ours = times["streammetrics"]
    lead = min((times[name] for name in case.peers), default=float("inf")) / ours
    met = lead >= case.target
    verdict = f"{lead:.1f}x, target {case.target:g}x{'' if met else '  MISSED'}"
    peak = f", peak {peak_megabytes(case.ours):.0f} MB" if memory and case.traced else ""
    print(f"{case.title}: {verdict if case.peers else 'no peer'}{peak}")
    for name, seconds in times.items():
        per_row = seconds / case.rows * 1e9
        print(f"    {name:44}{seconds * 1e3:10.1f} ms{per_row:11.1f} ns/row{seconds / ours:8.2f}x")
    return met
