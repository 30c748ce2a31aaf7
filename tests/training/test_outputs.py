"""The helpers that run on every batch. A `meta` tensor has no values, so reading one raises."""

import numpy as np
import pytest

pytest.importorskip("accelerate")
pytest.importorskip("lightning")
pytest.importorskip("transformers")

import torch
from torch._subclasses import FakeTensorMode
from transformers import EvalPrediction

import streammetrics as sm
from streammetrics.integrations import gathered
from streammetrics.integrations.lightning_common.reordering import StepOrder
from streammetrics.integrations.lightning_common.repeats import Padding
from streammetrics.integrations.outputs import OutputReader
from streammetrics.integrations.transformers import mask_padding


def meta(*shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device="meta")


def meta_shapes(columns):
    assert all(column.is_meta for column in columns.values())
    return {name: tuple(column.shape) for name, column in columns.items()}


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.bfloat16])
def test_one_hot_truth_and_the_margin_stay_on_the_device(dtype):
    outputs = meta(8, 5, 2, dtype=torch.bfloat16)
    columns = OutputReader(sm.ROCAccumulator()).columns(meta(8, 5, 2, dtype=dtype), outputs)
    rows = dict.fromkeys(["y_true", "y_score", "sample_weight"], (8, 5))
    assert meta_shapes(columns) == rows | {"y_pred": (8, 5, 2)}
    assert columns["y_pred"] is outputs
    assert columns["y_score"].dtype == torch.float64


def test_other_tensors_are_passed_on_as_they_are():
    truth, outputs = meta(8, 5, 5), meta(8, 5, 5)
    columns = OutputReader(sm.ROCAccumulator()).columns(truth, outputs)
    assert columns["y_true"] is truth
    assert columns["y_score"] is outputs


def test_the_margin_is_float32_on_apples_gpu():
    with FakeTensorMode():
        truth, outputs = torch.empty(8, device="mps"), torch.empty(8, 2, device="mps")
        margin = OutputReader(sm.ROCAccumulator()).columns(truth, outputs)["y_score"]
    assert (margin.device.type, margin.dtype) == ("mps", torch.float32)


def test_padded_tokens_are_masked_on_the_device():
    columns = {"y_true": meta(8, 5, dtype=torch.int64), "loss": meta(8, 5)}
    for weights in ({}, {"sample_weight": meta(8, 5, 1)}):
        masked = mask_padding(columns | weights, -100, multilabel=False)
        assert meta_shapes(masked) == dict.fromkeys(["y_true", "loss", "sample_weight"], (8, 5))


def test_gathered_samples_are_joined_on_the_device():
    prediction = EvalPrediction(list(meta(8, 2)), list(meta(8)))
    (batch,) = gathered.batches(prediction)
    assert batch.predictions.is_meta
    assert len(batch.label_ids) == gathered.count_samples(prediction) == 8


def test_a_repeat_is_cut_from_every_column_on_the_device():
    columns = {"y_true": meta(3), "y_score": meta(3, 4), "sex": meta(3), "loss": meta()}
    kept = Padding(batch_size=8, length=3, own=2).without_repeat(columns, 0)
    assert meta_shapes(kept) == {"y_true": (2,), "y_score": (2, 4), "sex": (2,), "loss": ()}
    StepOrder().watch(meta(3), [meta(3, 4), meta(3)])


def test_a_batch_without_truth_needs_some_column_with_an_entry_for_each_sample():
    padding = Padding(batch_size=8, length=3, own=2)
    assert padding.without_repeat({"loss": [1, 2, 3]}, 0) == {"loss": [1, 2]}
    with pytest.raises(ValueError, match="no column of that length"):
        padding.without_repeat({"loss": meta()}, 0)


def test_a_field_that_once_has_the_truths_values_by_chance_is_no_reordering():
    order = StepOrder()
    order.watch(torch.tensor([0, 1, 1]), [torch.tensor([1, 1, 0])])
    order.watch(torch.tensor([0, 0, 1]), [torch.tensor([1, 1, 0])])
    order.confirm()


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_padding_marks_and_smoothing_in_one_hot_truth(array):
    truth = [[0, 1, 0], [-100, -100, -100], [0, 0, 0], [-1, -1, 1], [0.9, 0.05, 0.05]]
    reader = OutputReader(sm.ConfusionAccumulator())
    columns = reader.columns(array(truth), array([[0.2, 0.3, 0.5]] * 5))
    reader.confirm()
    assert columns["y_true"][columns["sample_weight"]].tolist() == [1, 2, 0]


def test_two_scores_are_not_two_classes():
    scores = np.array([0.2, 0.7])
    columns = OutputReader(sm.ROCAccumulator()).columns(np.array([[0], [1]]), scores)
    assert columns["y_score"] is scores
