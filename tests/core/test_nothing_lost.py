"""Whatever stops a call, an accumulator has the finished batches, and the last whole or not at all.

INTERRUPTS sets the signals per job; with TRACE_STRIDE=1 every line is tried.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import count, cycle
from pathlib import Path

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.counting import threads
from streammetrics.counting.histogram.scored_rows import ScoredRows
from streammetrics.engine import ledger

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")

INTERRUPTS = int(os.environ.get("INTERRUPTS", 40))
TRACE_STRIDE = int(os.environ.get("TRACE_STRIDE", 97))
PACKAGE = str(Path(sm.__file__).parent)


def pairs(*sizes):
    rng = np.random.default_rng(0)
    return [(rng.integers(2, size=size), rng.random(size)) for size in sizes]


def new_labels(*sizes):
    rng = np.random.default_rng(0)
    return [tuple(rng.integers(3 + 2 * i, size=(2, size))) for i, size in enumerate(sizes)]


def keyed(*sizes):
    return [
        {"y_true": truth, "y_score": scores, "loss": scores - 0.5, "step": step}
        | {"by": np.arange(len(truth)) % (20 + step)}
        for step, (truth, scores) in enumerate(pairs(*sizes))
    ]


def nested():
    members = sm.Collection(roc=sm.ROCAccumulator(), loss=sm.MeanAccumulator("loss"))
    return sm.Collection(groups=sm.Grouped(members), latest=sm.Window(members, 3))


def update(accumulator, batch):
    accumulator.update(batch)


def update_and_read(accumulator, batch):
    accumulator.update(batch).compute()


def merge(accumulator, batch):
    accumulator.merge(accumulator.empty().update(batch))


def coarse_roc():
    return sm.ROCAccumulator(max_bins=512)


# Each job is an accumulator, the batches that it takes in turn, and how it takes one.
JOBS = {
    "small scores": (coarse_roc, pairs(1, 64, 7, 300), update),
    "small labels": (sm.ConfusionAccumulator, new_labels(1, 64, 7, 300), update),
    "large": (coarse_roc, pairs(70_000, 50, 20_000), update),
    "reads": (coarse_roc, pairs(64, 900), update_and_read),
    "merges": (sm.ConfusionAccumulator, new_labels(30, 5, 200), merge),
    "nested": (nested, keyed(50, 300, 3, 100), update),
    "nested reads": (nested, keyed(50, 300, 3, 100), update_and_read),
    "threads": (lambda: sm.Grouped(sm.ROCAccumulator()), keyed(6000, 4000), update_and_read),
}


@pytest.fixture(params=JOBS)
def job(request, monkeypatch):
    monkeypatch.setattr(ledger, "room_for", lambda state: 1 << 14)  # so that updates often fold
    if request.param == "threads":
        monkeypatch.setattr(threads, "WORTH_THREADS", 1)
        monkeypatch.setattr(ScoredRows, "HOST_BLOCK", 2000)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    return JOBS[request.param]


def fed(make, batches, number):
    """The first `number` of the batches in turn."""
    accumulator = make()
    for index in range(number):
        accumulator.update(batches[index % len(batches)])
    return accumulator


def assert_whole_batches(accumulator, make, batches, finished):
    """It has the finished batches and perhaps the next, and it goes on counting."""
    expected = fed(make, batches, finished)
    if accumulator != expected:
        assert accumulator == expected.update(batches[finished % len(batches)])
    assert accumulator.update(batches[0]) == expected.update(batches[0])


@contextlib.contextmanager
def alarm(handler, seconds, interval=0.0):
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, interval)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def is_free(accumulator):
    """Whether another thread can read it. The lock lets its own thread in again."""
    reader = threading.Thread(target=accumulator.state, daemon=True)
    reader.start()
    reader.join(30)
    return not reader.is_alive()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_random_times(job):
    make, batches, take = job
    for delay in np.random.default_rng(0).uniform(1e-4, 0.02, INTERRUPTS):
        accumulator, finished, deadline = make(), 0, time.monotonic() + 0.5
        with contextlib.suppress(KeyboardInterrupt), alarm(signal.default_int_handler, delay):
            while time.monotonic() < deadline:  # Python drops an interrupt within a finalizer
                take(accumulator, batches[finished % len(batches)])
                finished += 1
        assert is_free(accumulator)
        assert_whole_batches(accumulator, make, batches, finished)


def test_a_signal_handler_saves_during_updates(job, tmp_path):
    make, batches, take = job
    accumulator, finished, saves = make(), 0, []
    delays = iter(np.random.default_rng(0).uniform(1e-5, 1e-3, INTERRUPTS))

    def save(*_):
        accumulator.save(tmp_path / str(len(saves)))
        saves.append(finished)
        signal.setitimer(signal.ITIMER_REAL, next(delays) if len(saves) < INTERRUPTS else 0)

    with alarm(save, next(delays)):
        while len(saves) < INTERRUPTS:
            take(accumulator, batches[finished % len(batches)])
            finished += 1
    expected = make()
    for number in range(finished + 1):
        following = expected.copy().update(batches[number % len(batches)])
        for index in np.flatnonzero(np.equal(saves, number)):
            assert sm.load(tmp_path / str(index)) in (expected, following)
        if number == finished:
            assert accumulator == expected
        expected = following


def at_line(number, action, work, folder=""):
    """Do the work, with `action` just before the n-th line that it runs. True if it got there."""
    lines = count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(os.path.join(PACKAGE, folder)):
            return None
        if event == "line" and next(lines) == number:
            action()
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            work()
    finally:
        sys.settrace(previous)
    return next(lines) > number


def interrupt():
    raise KeyboardInterrupt


def each_line(make, action, work, folder, stride=1):
    """An accumulator for each line, whose work met the action there."""
    for number in count(0, stride):
        one = make()
        if not at_line(number, lambda: action(one), lambda: work(one), folder):  # noqa: B023
            assert number > 5
            return
        yield one


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("job", sorted(JOBS.keys() - {"large", "threads"}), indirect=True)
@pytest.mark.parametrize(("folder", "stride"), [("engine", 1), ("", TRACE_STRIDE)])
def test_ctrl_c_at_each_line(job, folder, stride):
    make, batches, take = job
    before, after = (fed(make, batches, number) for number in (3, 4))
    last = batches[3 % len(batches)]
    for accumulator in each_line(
        lambda: fed(make, batches, 3),
        lambda _: interrupt(),
        lambda x: take(x, last),
        folder,
        stride,
    ):
        assert accumulator in (before, after)
        assert (accumulator.update(last) if accumulator == before else accumulator) == after


@pytest.mark.parametrize("job", sorted(JOBS.keys() - {"large", "threads", "nested"}), indirect=True)
def test_a_save_at_each_line(job):
    make, batches, take = job
    before, after = (fed(make, batches, number).to_bytes() for number in (3, 4))
    last, saves = batches[3 % len(batches)], set()
    for accumulator in each_line(
        lambda: fed(make, batches, 3),
        lambda accumulator: saves.add(accumulator.to_bytes()),
        lambda accumulator: take(accumulator, last),
        "engine",
    ):
        assert accumulator.to_bytes() == after
    assert saves <= {before, after}


@pytest.mark.parametrize("action", [lambda _: interrupt(), sm.Accumulator.to_bytes])
def test_a_merge_that_drops_a_focus_happens_whole_or_not_at_all(action):
    mine, theirs = pairs(1500, 1400)
    other = coarse_roc().update(theirs)

    def focused():
        return sm.ROCAccumulator(max_bins=512, focus=0.3).update(mine)

    before, after = focused(), coarse_roc().update(mine).update(theirs)
    other.state()
    for accumulator in each_line(focused, action, lambda x: x.merge(other), "engine"):
        assert accumulator in (before, after)


def test_a_read_that_runs_out_of_memory_changes_nothing():
    code = """if True:
        import resource, numpy as np, streammetrics as sm
        rng = np.random.default_rng(0)
        rows = {"y_true": rng.integers(2, size=10**6), "y_score": rng.random(10**6)}
        rows["by"] = rng.integers(1000, size=10**6)
        tried, spared = (sm.Grouped(sm.ROCAccumulator()).update(rows) for _ in range(2))
        # NumPy crashes if a ufunc cannot get its small buffer, so the heap has holes for those.
        between_holes = [bytearray(100_000) for _ in range(400)][::2]
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        for failures in range(1000):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (failures << 22), hard))
            try:
                tried.compute()
                break
            except MemoryError:
                pass
            finally:
                resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
        assert failures and tried == spared
    """
    one_heap = os.environ | {"MALLOC_ARENA_MAX": "1"}  # for all threads
    command = [sys.executable, "-c", code]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120, env=one_heap)
    assert run.returncode == 0, run.stderr


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning", "ignore:.*fork.*:RuntimeWarning")
def test_a_child_forked_while_another_thread_updates(job):
    make, batches, take = job
    for delay in np.random.default_rng(0).uniform(0, 0.01, 4):
        accumulator, finished, stop = make(), [], threading.Event()

        def work(accumulator=accumulator, finished=finished, stop=stop):
            for batch in cycle(batches):
                take(accumulator, batch)
                finished.append(batch)
                if stop.is_set():
                    return

        worker = threading.Thread(target=work)
        worker.start()
        time.sleep(delay)
        if not (child := os.fork()):
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(60)  # which ends a child that hangs
                assert_whole_batches(accumulator, make, batches, len(finished))
                os._exit(0)
            finally:
                os._exit(1)
        stop.set()
        worker.join()
        assert os.waitpid(child, 0)[1] == 0
        assert accumulator == fed(make, batches, len(finished))
