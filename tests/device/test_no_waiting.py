"""`update` reads no value, and little leaves the device."""

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.engine import device as device_path
from streammetrics.inputs import arrays
from streammetrics.inputs.arrays import ops
from tests.device.cases import CASES, fed, tensors, torch, weighted


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("weights", [None, "mask", "amounts"])
@pytest.mark.parametrize("reduced_from", [0, 1 << 30])
def test_update_takes_tensors_that_have_no_values(case, weights, reduced_from, monkeypatch):
    monkeypatch.setattr(device_path, "REDUCED_FROM", reduced_from)
    template, batch = CASES[case]
    accumulator = fed(template, tensors(weighted(batch, weights), "meta"), 4)
    with pytest.raises((NotImplementedError, RuntimeError), match=r"(?i)meta|data-dependent"):
        accumulator.compute()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("reduced_from", [0, 1 << 30])
def test_cuda_agrees_that_update_does_not_wait(case, device, reduced_from, monkeypatch):
    monkeypatch.setattr(device_path, "REDUCED_FROM", reduced_from)
    template, batch = CASES[case]
    batch = tensors(weighted(batch, "amounts"), device)
    forbid_waiting = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda mode: None
    forbid_waiting("error")
    try:
        accumulator = fed(template, batch, 4)
    finally:
        forbid_waiting("default")
    assert accumulator.compute().n


def test_logits_larger_than_the_room_are_reduced_in_pieces():
    """Meta tensors take no memory, so these have a real vocabulary's size."""
    truth = torch.empty((4, 2048), dtype=torch.int64, device="meta")
    logits = torch.empty((4, 2048, 250_000), dtype=torch.bfloat16, device="meta")
    accumulator = sm.Collection(
        accuracy=sm.ConfusionAccumulator(ignore=-100),
        top=sm.TopKAccumulator(ignore=-100),
        loss=sm.CalibrationAccumulator(scale="logit", ignore=-100),
    )
    largest = [0]

    class Sizes(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), named=None):
            result = function(*arguments, **named or {})
            if torch.is_tensor(result) and result._base is None and result is not logits:
                largest[0] = max(largest[0], result.nbytes)
            return result

    with Sizes():
        accumulator.update(truth, logits)
    assert 0 < largest[0] <= device_path.ROOM


def test_no_logits_reach_the_host(device, staging, monkeypatch):
    moved, from_tensor = [], arrays.from_tensor

    def recording(tensor):
        moved.append(tensor.numel())
        return from_tensor(tensor)

    monkeypatch.setattr(ops, "from_tensor", recording)
    rng = np.random.default_rng(0)
    batch = {"y_true": rng.integers(30, size=5000), "y_score": rng.normal(size=(5000, 30))}
    template = sm.Collection(
        accuracy=sm.ConfusionAccumulator(),
        top=sm.TopKAccumulator(),
        loss=sm.CalibrationAccumulator(scale="logit"),
        roc=sm.MulticlassROCAccumulator(scale="logit", max_bins=16),
    )
    assert fed(template, tensors(batch, device)).compute().n == 5000
    assert 0 < max(moved) < 5000  # not even one number for each row


def test_what_waits_is_bounded(device, monkeypatch):
    monkeypatch.setattr(device_path, "ROOM", 1 << 20)
    accumulator, counted = sm.ROCAccumulator(), []
    truth, scores = torch.ones(10_000, device=device), torch.ones(10_000, device=device)
    count = accumulator.count
    accumulator.count = lambda rows, state: (counted.append(rows.count), count(rows, state))
    for _ in range(100):
        accumulator.update(truth, scores)
    assert 1_000_000 - sum(counted) < (1 << 20) / 8
    assert accumulator.compute().n == 1_000_000


def test_a_mean_beside_them_leaves_the_logits_on_the_device(device, staging, monkeypatch):
    moved, from_tensor = [], arrays.from_tensor
    monkeypatch.setattr(ops, "from_tensor", lambda x: moved.append(x.numel()) or from_tensor(x))
    batch = {"y_true": np.zeros(50), "y_score": np.ones((50, 30)), "loss": 2.0}
    accumulator = sm.Collection(top=sm.TopKAccumulator(), loss=sm.MeanAccumulator("loss"))
    assert accumulator.update(tensors(batch, device)).compute()["loss"].sum == 100
    assert max(moved) <= 50
