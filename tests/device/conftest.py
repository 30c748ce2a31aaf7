"""CPU tensors are sent down the device path, so that all of it runs without a GPU."""

import pytest

from streammetrics.engine import device as device_path
from streammetrics.inputs.scores import class_scores


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        import torch

        # CUDA is an extra case where there is one, so that nothing skips.
        metafunc.parametrize("device", ["cpu", "cuda"][: 1 + torch.cuda.is_available()])


@pytest.fixture(autouse=True)
def _every_tensor_is_on_a_device(monkeypatch):
    monkeypatch.setattr(device_path, "is_on_device", lambda tensor: True)


@pytest.fixture(params=["copied", "reduced", "short of room"])
def staging(request, monkeypatch):
    """Small batches take the ways that large ones do."""
    if request.param != "copied":
        monkeypatch.setattr(device_path, "REDUCED_FROM", 0)
        monkeypatch.setattr(class_scores, "DEVICE_CHUNK", 200)
    if request.param == "short of room":
        monkeypatch.setattr(device_path, "ROOM", 80_000)
    return request.param
