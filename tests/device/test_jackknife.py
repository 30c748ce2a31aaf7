"""Units on the device: the host's buckets, with no wait in `update`."""

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.engine import device as device_path
from streammetrics.inputs import arrays
from streammetrics.inputs.arrays import ops
from tests.device.cases import EXACT, fed, tensors, torch, weighted

NAMES = ["roc", "argmax of tokens", "collection with a mean", "grouped window", "multilabel roc"]


def with_units(name):
    template, batch = EXACT[name]
    units = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, len(batch["y_true"]))
    return sm.Jackknife(template), weighted(batch, "amounts") | {"unit": units}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("ids", [np.int64, str])
def test_the_host_has_the_same_bytes(name, ids, device, staging):
    template, batch = with_units(name)
    batch["unit"] = batch["unit"].astype(ids)
    assert fed(template, tensors(batch, device), 3) == fed(template, batch)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("reduced_from", [0, 1 << 30])
def test_update_takes_units_that_have_no_values(name, reduced_from, monkeypatch):
    monkeypatch.setattr(device_path, "REDUCED_FROM", reduced_from)
    template, batch = with_units(name)
    accumulator = fed(template, tensors(batch, "meta"), 4)
    with pytest.raises((NotImplementedError, RuntimeError), match=r"(?i)meta|data-dependent"):
        accumulator.compute()


def test_no_ids_reach_the_host(device, monkeypatch):
    moved, from_tensor = [], arrays.from_tensor
    monkeypatch.setattr(ops, "from_tensor", lambda x: moved.append(x.numel()) or from_tensor(x))
    units = torch.arange(50_000, device=device)
    accumulator = sm.Jackknife(sm.ConfusionAccumulator()).update(units % 2, units % 3, unit=units)
    assert accumulator.compute().n == 50_000 and max(moved) < 5000


def test_a_bad_id_leaves_its_batch_out(device):
    truth, accumulator = torch.ones(2, device=device), sm.Jackknife(sm.ROCAccumulator())
    for units in ([1.0, 2.0], [3.0, np.nan]):
        accumulator.update(truth, truth, unit=torch.tensor(units, device=device))
    with pytest.raises(sm.BadValueError, match=r"batch 1 .*unit\[1\] is nan: it is missing"):
        accumulator.compute()
    assert accumulator == accumulator.empty().update([1, 1], [1, 1], unit=[1, 2])


def test_each_mean_loss_goes_to_the_first_unit_of_its_batch(device):
    template = sm.Jackknife(sm.Collection(roc=sm.ROCAccumulator(), loss=sm.MeanAccumulator("loss")))
    on_host, on_device = template.empty(), template.empty()
    for step in range(4):
        batch = {"y_true": np.arange(6) % 2, "y_score": np.arange(6.0), "unit": np.arange(6) + step}
        on_host.update(batch, loss=step / 4)
        on_device.update(tensors(batch, device), loss=torch.tensor(step / 4, device=device))
    assert on_device == on_host
    assert on_device.compute().interval("loss.mean").degrees_of_freedom == 3
