"""What reads a column of its own on a device: a threshold for each label, and a second class."""

import numpy as np
import pytest

import streammetrics as sm
from tests.device.cases import fed, tensors, torch

RNG = np.random.default_rng(0)
THRESHOLDS = [0.1, 0.7, 0.3]
TAGS = {"y_true": RNG.integers(-1, 2, (200, 3)), "y_score": RNG.random((200, 3)).round(1)}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_scores_meet_their_thresholds_in_float64(device, staging, dtype):
    template = sm.MultilabelConfusionAccumulator(threshold=THRESHOLDS, ignore=-1)
    batch = tensors(TAGS, device, dtype)
    widened = TAGS | {"y_score": batch["y_score"].double().cpu().numpy()}
    assert fed(template, batch, 5) == fed(template, widened)


def test_update_reads_no_value_and_refuses_other_columns_at_once():
    given = torch.tensor(THRESHOLDS)
    waiting = fed(sm.MultilabelConfusionAccumulator(threshold=given), tensors(TAGS, "meta"), 3)
    with pytest.raises((NotImplementedError, RuntimeError), match=r"(?i)meta|data-dependent"):
        waiting.compute()
    with pytest.raises(ValueError, match="3 label columns, but threshold has 2"):
        sm.MultilabelConfusionAccumulator(threshold=given[:2]).update(tensors(TAGS, "meta"))


@pytest.mark.parametrize("scale", ["probability", "logit"])
def test_two_class_scores_give_the_hosts_calibration(device, staging, scale):
    chances = RNG.integers(1, 16, 200) / 16
    batch = {"y_true": TAGS["y_true"][:, 0], "y_score": np.c_[1 - chances, chances]}
    template = sm.CalibrationAccumulator(scale=scale, ignore=-1)
    found = fed(template, tensors(batch, device, torch.bfloat16), 4).compute().scalars()
    assert found == pytest.approx(fed(template, batch).compute().scalars())
    fed(template, tensors(batch, "meta"), 2)
