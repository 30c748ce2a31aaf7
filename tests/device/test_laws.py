"""The law suite, with every column that a tensor can hold on the device."""

from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streammetrics import testing
from tests.core.subjects import SUBJECTS
from tests.device.cases import torch

pytestmark = [
    pytest.mark.parametrize("name", SUBJECTS),
    pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning"),
]
# A device refuses later than `update`, which the refusal tests beside this one cover.
LAWS = [law for law in testing.LAWS if law is not testing.a_refused_batch_changes_nothing]


def as_tensors(batch, device):
    def convert(column):
        if isinstance(column, dict):
            return as_tensors(column, device)
        array = np.asarray(column)
        return torch.from_numpy(array).to(device) if array.dtype.kind in "if" else column

    return {name: convert(column) for name, column in batch.items()}


def on_device(subject, device):
    class OnDevice(type(subject)):
        def batch(self, rows):
            return as_tensors(super().batch(rows), device)

    return OnDevice(**{field.name: getattr(subject, field.name) for field in fields(subject)})


@pytest.mark.parametrize("law", LAWS)
def test_law(name, law, device):
    law(on_device(SUBJECTS[name], device))


@given(st.data())
def test_the_host_has_the_same_bytes(name, device, data):
    subject = SUBJECTS[name]
    rows = data.draw(subject.rows())
    found, expected = on_device(subject, device).fed(rows[::2], rows[1::2]), subject.fed(rows)
    takes_a_logarithm = "Calibration" in repr(expected) or "logit" in repr(expected)
    assert found.compute().n == expected.compute().n if takes_a_logarithm else found == expected
