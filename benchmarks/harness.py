"""Times a case beside its peers in one run, and prints the ratio."""

import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field

Job = Callable[[], object]


@dataclass
class Case:
    """`target` is the least wanted ratio of the fastest peer's time to ours.

    `others` are shown but not held against the target: floors, and peers with checks turned off.
    """

    title: str
    rows: int
    ours: Job
    peers: dict[str, Job]
    target: float = 1
    others: dict[str, Job] = field(default_factory=dict)
    traced: bool = True  # False if the work happens in other processes
    tolerance: float | None = None  # if set, each peer's answer must be this near to ours


def feed(metric, *columns, batch):
    """Update a metric with slices of the columns, then compute it."""
    for start in range(0, len(columns[0]), batch):
        metric.update(*[column[start : start + batch] for column in columns])
    return metric.compute()


def sliced(*columns, batch):
    """Batches cut ahead of time, so that slicing is in nobody's time."""
    starts = range(0, len(columns[0]), batch)
    return [tuple(column[start : start + batch] for column in columns) for start in starts]


def run(metric, batches):
    for batch in batches:
        metric.update(*batch)
    return metric.compute()


def best_times(jobs: dict[str, Job], rounds: int) -> dict[str, float]:
    """Jobs take turns, so that a slow spell of the machine hits them all."""
    times = {name: [] for name in jobs}
    for round_ in range(rounds):
        for name, job in jobs.items():
            if round_ >= 2 and sum(times[name]) > 2:
                continue
            gc.collect()
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    return {name: min(values) for name, values in times.items()}


def peak_megabytes(job: Job) -> float:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure(case: Case, rounds: int, memory: bool) -> bool:
    """Print one case, and return whether it met its target."""
    for name, peer in case.peers.items() if case.tolerance else ():
        assert abs(peer() - case.ours()) <= case.tolerance, f"{case.title}: {name} disagrees"
    times = best_times({"streammetrics": case.ours, **case.peers, **case.others}, rounds)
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
