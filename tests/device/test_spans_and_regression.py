"""Sequences and targets on a device: the host's state, with no wait and no logits moved."""

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.engine import device as device_path
from streammetrics.inputs import arrays
from streammetrics.inputs.arrays import ops
from tests.device.cases import eighths, fed, tensors, torch
from tests.spans.tagged import TAGS, logits, padded, sequences, words

TRUTH, PREDICTED = sequences()
SPANS, KEYS = sm.SpanAccumulator(TAGS), np.arange(len(TRUTH))
IDS = {"y_true": padded(TRUTH), "y_pred": padded(PREDICTED, 0)}
LOGITS = {"y_true": IDS["y_true"], "y_score": logits(IDS["y_pred"])}
TARGETS = {"y_true": eighths(60, 3), "y_pred": eighths(60, 3)}
CASES = {
    "ids": (SPANS, IDS),
    "logits": (SPANS, LOGITS),
    "weights": (SPANS, LOGITS | {"sample_weight": KEYS % 3 / 2}),
    "mask": (SPANS, LOGITS | {"y_true": padded(TRUTH, 1), "sample_weight": IDS["y_true"] >= 0}),
    "classes first": (
        sm.SpanAccumulator(TAGS, class_axis=1),
        LOGITS | {"y_score": LOGITS["y_score"].swapaxes(1, 2)},
    ),
    "containers": (
        sm.Jackknife(sm.Window(sm.Grouped(SPANS), 3), 4),
        LOGITS | {"by": np.array(list("abc") * 20), "step": KEYS // 10, "unit": KEYS},
    ),
    "collection": (
        sm.Collection(
            spans=SPANS,
            tokens=sm.ConfusionAccumulator(ignore=-100),
            loss=sm.MeanAccumulator("loss"),
        ),
        LOGITS | {"loss": eighths(60)},
    ),
    "regression": (sm.Grouped(sm.RegressionAccumulator()), TARGETS | {"by": KEYS % 4}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_state_is_the_hosts_and_no_logits_move(case, device, staging, monkeypatch):
    template, batch = CASES[case]
    moved, from_tensor = [], arrays.from_tensor
    monkeypatch.setattr(ops, "from_tensor", lambda x: moved.append(x.numel()) or from_tensor(x))
    found = fed(template, tensors(batch, device, torch.bfloat16), 4)
    assert found == fed(template, batch)
    assert 0 < max(moved) <= batch["y_true"].size


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("reduced_from", [0, 1 << 30])
def test_update_takes_tensors_that_have_no_values(case, reduced_from, monkeypatch):
    monkeypatch.setattr(device_path, "REDUCED_FROM", reduced_from)
    template, batch = CASES[case]
    accumulator = fed(template, tensors(batch, "meta"), 4)
    with pytest.raises((NotImplementedError, RuntimeError), match=r"(?i)meta|data-dependent"):
        accumulator.compute()


def test_batches_may_be_padded_to_their_own_widths(device, staging):
    accumulator = sm.Grouped(SPANS)
    for row, tags in enumerate(TRUTH):
        batch = {name: x[row : row + 1, : 2 * len(tags) + 1] for name, x in LOGITS.items()}
        accumulator.update(tensors(batch, device), by=row % 2)
    assert accumulator == sm.Grouped(SPANS).update(TRUTH, PREDICTED, by=KEYS % 2)


def test_some_columns_may_be_on_the_host(device, staging):
    wanted, given = SPANS.empty().update(IDS), tensors(LOGITS, device)
    assert SPANS.empty().update(IDS["y_true"].tolist(), given["y_score"]) == wanted
    assert SPANS.empty().update(given["y_true"], IDS["y_pred"]) == wanted
    ones = torch.ones(len(TRUTH), device=device)
    assert SPANS.empty().update(words(TRUTH), words(PREDICTED), ones) == wanted
    assert (
        SPANS.empty().update(TRUTH, [torch.tensor(x, device=device) for x in PREDICTED]) == wanted
    )
    fit = sm.RegressionAccumulator().update(TARGETS["y_true"], tensors(TARGETS, device)["y_pred"])
    assert fit == sm.RegressionAccumulator().update(TARGETS)


def test_a_bad_batch_is_left_out_and_named(device, staging):
    spoiled = LOGITS["y_score"].copy()
    spoiled[:, 0] = spoiled[1, 3, 2] = np.nan  # the first token of each sequence is ignored
    accumulator = SPANS.empty()
    with pytest.raises(sm.BadValueError, match=r"batch 1 .* y_score\[1, 3, 2\] is nan"):
        for scores in (LOGITS["y_score"], spoiled):
            accumulator.update(tensors(LOGITS | {"y_score": scores}, device))
        accumulator.compute()
    assert accumulator == SPANS.empty().update(LOGITS)
    with pytest.raises(ValueError, match="got 3 class columns"):
        accumulator.update(tensors(LOGITS | {"y_score": spoiled[..., :3]}, device))
