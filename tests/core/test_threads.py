import sys
import threading
from functools import partial

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.counting import threads


@pytest.fixture(autouse=True)
def _switch_threads_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def run_in_eight_threads(work):
    errors = []

    def guarded(index):
        try:
            work(index)
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=guarded, args=(i,), daemon=True) for i in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(120)
    assert not any(thread.is_alive() for thread in threads), "deadlock"
    assert not errors


def template():
    members = {"at": sm.ConfusionAccumulator(), "roc": sm.ROCAccumulator(1, max_bins=64)}
    return sm.Collection(**members, groups=sm.Grouped(sm.Window(sm.Collection(**members), 3)))


def batches(seed):
    rng = np.random.default_rng(seed)
    for size in rng.choice([1, 50, 9000], 25):
        truth, predicted = rng.integers(2 + 10 * seed, size=(2, size))
        yield {
            "y_true": truth,
            "y_pred": predicted,
            "y_score": rng.random(size),
            "by": seed % 3,
            "step": truth % 4,
        }


def test_threads_that_update_merge_and_compute_lose_no_row():
    shared = template()

    def work(seed):
        for count, batch in enumerate(batches(seed)):
            if count % 3:
                shared.update(batch)
            else:
                shared.merge(template().update(batch))
            if count % 5 == 0:
                result = shared.compute()
                assert result["at"].n == result["roc"].n == result["at"].matrix.sum()

    run_in_eight_threads(work)
    assert shared == sum(template().update(batch) for seed in range(8) for batch in batches(seed))


def test_merging_both_ways_never_deadlocks():
    pair = [sm.ConfusionAccumulator().update([label], [label]) for label in (0, 1)]

    def work(index):
        for _ in range(30):
            pair[index % 2].merge(pair[1 - index % 2])

    run_in_eight_threads(work)
    assert all(accumulator.compute().accuracy == 1 for accumulator in pair)


def test_strict_floating_point_settings_do_not_stop_a_count():
    with np.errstate(all="raise"):
        accumulator = sm.CalibrationAccumulator(scale="logit").update([0, 1], [[0, -1e4], [1, 2]])
        assert accumulator.compute().n == 2


def test_tasks_finish_even_if_their_threads_die_before_they_begin(monkeypatch):
    monkeypatch.setattr(threads, "start_new_thread", lambda *_: None)
    tasks = [partial(pow, 2, power) for power in range(9)]
    assert list(threads.side_by_side(tasks, threads.WORTH_THREADS)) == [task() for task in tasks]
