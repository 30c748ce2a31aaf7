"""What a check remembers of earlier rows follows from the state alone."""

import pickle

import numpy as np
import pytest

import streammetrics as sm

pd = pytest.importorskip("pandas")


def outcome(accumulator, batch):
    try:
        return accumulator.update(batch, step=9).to_bytes()
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("is_read", [False, True])
@pytest.mark.parametrize("has_expired", [False, True])
@pytest.mark.parametrize(
    ("make", "old", "usual", "clashing"),
    [
        (sm.ConfusionAccumulator, ([7], [7]), (["a"], ["a"]), (["7"], ["7"])),
        (sm.ROCAccumulator, ([-1], [0.2]), ([1], [0.5]), ([0], [0.2])),
        (sm.CalibrationAccumulator, ([0], [0.2]), ([1], [0.5]), ([-1], [0.2])),
    ],
)
def test_a_window_and_its_equal_copy_act_alike(make, old, usual, clashing, has_expired, is_read):
    window = sm.Window(make(), 3).update(old, step=0 if has_expired else 8)
    if is_read:
        window.compute()
    window.update(usual, step=9)
    equal = sm.Window(make(), 3).update(usual, step=9)
    if not has_expired:
        equal.update(old, step=8)
    copies = [equal.copy(), sm.from_bytes(equal.to_bytes()), pickle.loads(pickle.dumps(equal))]
    found = outcome(window, clashing)
    assert [outcome(each, clashing) for each in copies] == [found] * 3
    assert isinstance(found, bytes if has_expired else str)


def frames(names, multilabel):
    scores = pd.DataFrame({"cat": [0.7, 0.1], "dog": [0.2, 0.3], "owl": [0.1, 0.6]})[names]
    return (scores > 0.5) if multilabel else np.array([0, 2]), scores


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: sm.Collection(member=x)])
@pytest.mark.parametrize(
    ("make", "multilabel"),
    [
        (sm.MultilabelROCAccumulator, True),
        (lambda: sm.MultilabelConfusionAccumulator(threshold=0.5), True),
        (sm.MulticlassROCAccumulator, False),
        (lambda: sm.TopKAccumulator(2), False),
        (sm.CalibrationAccumulator, False),
        (sm.ConfusionAccumulator, False),
    ],
)
def test_columns_that_change_their_order_are_refused(make, multilabel, wrap):
    first = frames(["cat", "dog", "owl"], multilabel)
    second = frames(["owl", "dog", "cat"], multilabel)
    accumulator, shard = wrap(make()).update(first), wrap(make()).update(second)
    for each in (accumulator, sm.from_bytes(wrap(make()).update(first).to_bytes())):
        with pytest.raises(ValueError, match="one order"):
            each.update(second)
        with pytest.raises(ValueError, match="one order"):
            each.merge(shard)
        assert each.update(first) == wrap(make()).update(first).update(first)
