"""A read after each batch follows the new rows without a fold, and must equal one that folds."""

import pickle

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.engine.folding import Fold

NAMES = np.array(["pear", "apple", "fig", "kiwi", "lime", "date"], object)


def labels(rng, size, classes):
    return tuple(rng.integers(classes, size=(2, size)))


def class_scores(rng, size, classes):
    return rng.integers(classes, size=size), rng.random((size, classes))


def one_score(rng, size, classes):
    return rng.integers(2, size=size), rng.random(size)


def any_form(rng, size, classes):
    truth, predicted = rng.choice([labels, class_scores])(rng, size, classes)
    truth = truth.astype(rng.choice([np.int64, np.uint8]))
    weights = rng.choice([0, 0.5, 1, 2**40], size) if rng.random() < 0.1 else None
    return truth, predicted, weights


STREAMS = {
    "labels": ({}, labels),
    "labels with gaps": ({}, lambda *given: tuple(3 * x for x in labels(*given))),
    "text": ({}, lambda *given: tuple(NAMES[x] for x in labels(*given))),
    "declared": ({"labels": [5, 3, 1, 0, 2, 4]}, labels),
    "ignored": ({"ignore": 1}, labels),
    "class scores": ({}, class_scores),
    "threshold": ({"threshold": 0.4}, one_score),
    "any form": ({}, any_form),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("stream", STREAMS)
def test_each_read_equals_a_fresh_count(stream, seed):
    (settings, draw), rng = STREAMS[stream], np.random.default_rng(seed)
    followed, folded = sm.ConfusionAccumulator(**settings), sm.ConfusionAccumulator(**settings)
    reads = []
    for step in range(90):
        batch = draw(rng, rng.integers(1, 9), min(2 + step // 15, 6))
        for accumulator in (followed, folded):
            if step == 70:
                accumulator.merge(accumulator.empty().update(*batch))
            elif step == 80:
                accumulator.reset()
            accumulator.update(*batch)
        if rng.random() < 0.7:
            got, wanted = followed.compute(step % 2), folded.copy().compute(step % 2)
            assert repr(got.scalars()) == repr(wanted.scalars())
            reads.append((got, wanted))
    for got, wanted in reads:  # later rows have not changed them
        assert repr(pickle.loads(pickle.dumps(got)).to_dict()) == repr(wanted.to_dict())
    assert followed.to_bytes() == folded.to_bytes()


def test_reads_of_known_labels_need_no_fold(monkeypatch):
    accumulator = sm.ConfusionAccumulator().update(np.arange(3), np.arange(3))
    accumulator.compute()
    monkeypatch.setattr(Fold, "run", None)
    for step in range(1, 1000):
        result = accumulator.update(np.array([0]), np.array([2])).compute()
        assert result[0].recall == 1 / (1 + step)
    assert result.matrix.tolist() == [[1, 0, 999], [0, 1, 0], [0, 0, 1]]


def test_a_subclass_keeps_its_own_result():
    class Errors(sm.ConfusionAccumulator):
        def result(self, state, zero_division):
            return sm.Metrics(state.n, errors=state.n - super().result(state, 0).correct)

    accumulator = Errors()
    assert [accumulator.update([0, 1], [1, 1]).compute().errors for _ in range(3)] == [1, 2, 3]


def test_no_batch_is_missed_when_a_large_matrix_joins_its_waiting_tables():
    random = np.random.default_rng(0)
    confusion = sm.ConfusionAccumulator().update(*random.integers(1000, size=(2, 1_000_000)))
    few, listed = random.integers(1000, size=(2, 4)), random.integers(1000, size=(2, 16_000))
    rows = confusion.compute().n
    for _ in range(80):
        for _ in range(5):
            confusion.update(*few)
        confusion.compute()
        confusion.update(*listed.tolist()).update(*few)
        rows += 6 * 4 + 16_000
        assert confusion.compute().n == rows


def test_a_mixin_decides_the_result():
    class Counting:
        def result(self, state, zero_division):
            return sm.Metrics(state.n, doubled=2.0 * state.n)

    class Mixed(Counting, sm.ConfusionAccumulator):
        pass

    assert Mixed().update([0, 1], [1, 1]).compute().doubled == 4
