"""Multilabel tensors with labels on any axis, and classes ranked one against one."""

import numpy as np
import pytest

import streammetrics as sm
from tests.device.cases import GROUPS, PIXELS, TABLE, eighths, fed, tensors, weighted

RNG = np.random.default_rng(0)
MASKS = {"y_true": RNG.integers(-1, 2, (12, 3, 6, 5)), "y_score": eighths(12, 3, 6, 5)}


def multilabel(axis):
    return sm.Collection(
        roc=sm.MultilabelROCAccumulator(ignore=-1, class_axis=axis),
        at=sm.MultilabelConfusionAccumulator(threshold=0, ignore=-1, class_axis=axis),
    )


@pytest.mark.parametrize("extra", [{}, {"sample_weight": abs(eighths(12, 6, 5))}])
def test_channels_first_gives_the_hosts_state(device, staging, extra):
    batch = MASKS | extra | {"by": np.arange(12) % 3}
    for template in (multilabel(1), sm.Grouped(multilabel(1))):
        assert fed(template, tensors(batch, device), 4) == fed(template, batch)


def test_update_reads_no_value():
    waiting = fed(multilabel(1), tensors(MASKS, "meta"), 2)
    with pytest.raises((NotImplementedError, RuntimeError), match=r"(?i)meta|data-dependent"):
        waiting.compute()


def test_batches_with_labels_on_the_first_axis_are_not_joined_along_it(device, staging):
    waiting, on_host = multilabel(0), multilabel(0)
    for truth, scores in zip(*MASKS.values(), strict=True):
        waiting.update(tensors({"y_true": truth, "y_score": scores}, device))
        on_host.update(truth, scores)
    assert waiting == on_host


def test_a_bad_entry_is_placed_as_it_was_passed(device):
    batch = tensors(MASKS, device)
    batch["y_true"][4, 2, 0, 1] = 7
    with pytest.raises(sm.BadValueError, match=r"y_true\[4, 2, 0, 1\] is 7"):
        multilabel(1).update(batch).compute()


@pytest.mark.parametrize("weights", [None, "amounts"])
def test_pairs_give_the_hosts_state(device, staging, weights):
    pairs = sm.MulticlassROCAccumulator(scale="raw", max_bins=9, ovo=True)
    pixels = sm.MulticlassROCAccumulator(scale="raw", ignore=-100, class_axis=1, ovo=True)
    for template, rows in ((pairs, TABLE), (sm.Grouped(pairs), TABLE | GROUPS), (pixels, PIXELS)):
        batch = weighted(rows, weights)
        assert fed(template, tensors(batch, device), 3) == fed(template, batch)
