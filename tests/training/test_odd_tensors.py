"""Tensors and JAX arrays that are not plain blocks of numbers end right, or are refused."""

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("jax")

import jax
import torch
from jax.experimental import sparse

from streammetrics import (
    ConfusionAccumulator,
    MultilabelROCAccumulator,
    ROCAccumulator,
    TopKAccumulator,
)
from tests.core.test_misreads import BY_CLASS, TABLE, refused


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_masked_and_nested_tensors():
    table, row = torch.tensor([[1, 0, 1], [0, 1, 0]]), torch.tensor([0, 1])
    expected = MultilabelROCAccumulator().update(table, table)
    assert (
        MultilabelROCAccumulator().update(table.to_sparse(), table.bfloat16().to_sparse_csr())
        == expected
    )
    assert ROCAccumulator().update(row.to_sparse(), row.to_sparse()) == ROCAccumulator().update(
        row, row
    )
    masked = torch.masked.masked_tensor(row.float(), torch.tensor([True, False]))
    refused(ROCAccumulator(), "y_score[1] is None", row, masked)
    nested = torch.nested.nested_tensor([row, row[:1]], layout=torch.jagged)
    refused(ConfusionAccumulator(), "a nested tensor", nested, nested)


def test_jax_tracers_and_sparse_arrays():
    for make in BY_CLASS:
        jax.jit(lambda scores, make=make: refused(make(), "a JAX tracer", [0, 1], scores))(TABLE)
    jax.jit(lambda truth: refused(ROCAccumulator(), "a JAX tracer", truth, [0, 1]))(np.arange(2))
    assert (
        ConfusionAccumulator().update([0, 1], sparse.BCOO.fromdense(TABLE)).compute().accuracy == 1
    )


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_a_strided_nested_tensor_is_refused_by_name():
    nested = torch.nested.nested_tensor([torch.ones(2), torch.ones(1)])
    refused(ConfusionAccumulator(), "y_true cannot be read: a nested tensor", nested, nested)


def test_ties_at_zero_while_torch_flushes_tiny_floats():
    torch.set_flush_denormal(True)
    try:
        top = TopKAccumulator([100, 101]).update([100] * 4, torch.zeros(4, 300)).compute()
    finally:
        torch.set_flush_denormal(False)
    assert (top[100], top[101]) == (0, 1)
