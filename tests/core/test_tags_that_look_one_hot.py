import numpy as np
import pytest

import streammetrics as sm

RANDOM = np.random.default_rng(0)
SINGLE, SCORES = np.eye(10)[RANDOM.integers(10, size=32)], RANDOM.random((32, 10))


def with_first_row(value):
    truth = SINGLE.copy()
    truth[0] = value
    return truth


@pytest.mark.parametrize(
    "template", [sm.ROCAccumulator(), sm.Collection(c=sm.ConfusionAccumulator(threshold=0.5))]
)
def test_tags_go_on_once_a_row_has_had_several(template):
    tags = template.empty().update(with_first_row(1), SCORES).update(SINGLE, SCORES)
    assert tags.compute().n == 640
    with pytest.raises(ValueError, match="is one-hot"):
        tags.reset().update(SINGLE, SCORES)


def test_padding_does_not_excuse_one_hot_truth():
    padded = sm.ROCAccumulator().update(with_first_row(0), SCORES)
    with pytest.raises(ValueError, match="is one-hot"):
        padded.update(SINGLE, SCORES)
