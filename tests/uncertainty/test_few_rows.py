import pytest

import streammetrics as sm


@pytest.mark.parametrize("each", [1, 2, 3, 5, 10])
def test_a_perfect_sample_of_two_small_classes_is_as_doubtful_as_by_wilsons_rule(each):
    truth = [0] * each + [1] * each
    wilson = 2 * each / (2 * each + 1.96**2)
    confusion = sm.ConfusionAccumulator().update(truth, truth).compute()
    assert confusion.interval("balanced_accuracy").low == pytest.approx(wilson, abs=1e-3)
    roc = sm.ROCAccumulator().update(truth, range(2 * each)).compute()
    assert roc.interval("auc").low < each / (each + 1.96**2) + 1e-3
    assert roc.interval("average_precision").low < wilson + 0.01
