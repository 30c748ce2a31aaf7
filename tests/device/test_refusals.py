"""A bad value is raised later, as the host words it, and its batch alone is left out."""

import pickle
from math import nan

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from tests.core.test_refusals import BATCHES
from tests.device.cases import CASES, fed, tensors, torch


def is_numeric(column):
    try:
        return isinstance(column, list | float) and np.asarray(column).dtype.kind in "if"
    except ValueError:
        return False


def on(device, batch):
    def convert(column):
        return torch.from_numpy(np.asarray(column)).to(device) if is_numeric(column) else column

    if isinstance(batch, dict):
        return {name: convert(column) for name, column in batch.items()}
    return tuple(map(convert, batch))


def has_tensors(batch):
    columns = batch.values() if isinstance(batch, dict) else batch
    plain = type(batch) in (dict, tuple) and all(type(x) in (list, float) for x in columns)
    return plain and any(map(is_numeric, columns))


REFUSED = [case for case in BATCHES if has_tensors(case[1])]


@pytest.mark.parametrize(("start", "batch", "words"), REFUSED, ids=[x[2][:40] for x in REFUSED])
def test_the_hosts_refusals(start, batch, words, device, staging):
    with pytest.raises(ValueError) as on_host:
        start.copy().update(batch)
    accumulator = start.copy()
    with pytest.raises(ValueError) as on_device:
        accumulator.update(on(device, batch)).compute()
    assert accumulator == start
    assert words in str(on_device.value)
    assert isinstance(on_device.value, sm.BadValueError) == isinstance(
        on_host.value, sm.BadValueError
    )


@pytest.mark.parametrize("case", [name for name in CASES if "y_score" in CASES[name][1]])
def test_every_other_batch_counts(case, device, staging):
    template, batch = CASES[case]
    pieces = [{name: column[i::6] for name, column in batch.items()} for i in range(6)]
    bad = pieces[3] | {"y_score": np.full_like(pieces[3]["y_score"], nan)}
    with pytest.raises(sm.BadValueError) as on_host:
        template.empty().update(bad)
    accumulator, errors = template.empty(), []
    for piece in [*pieces[:3], bad, *pieces[3:], None]:
        try:
            accumulator.compute() if piece is None else accumulator.update(tensors(piece, device))
        except sm.BadValueError as error:
            errors.append(pickle.loads(pickle.dumps(error)))
    assert [str(error) for error in errors] == [
        f"batch 3 (counting from 0) was left out: {on_host.value}"
    ]
    assert (errors[0].batch, errors[0].position) == (3, on_host.value.position)
    assert accumulator == fed(template, tensors(batch, device))


def test_shapes_are_refused_at_once(device):
    truth, table = torch.zeros(4, dtype=int, device=device), torch.zeros((4, 3), device=device)
    for template, arguments, keys, words in [
        (sm.ROCAccumulator(), (truth, table), {}, "positive class's score alone"),
        (sm.ROCAccumulator(), (truth, truth, truth[:2]), {}, "sample_weight has shape"),
        (sm.TopKAccumulator(labels=[0, 1]), (truth, table), {}, "labels calls for 2"),
        (sm.TopKAccumulator().update([0], [[1, 2]]), (truth, table), {}, "earlier rows had 2"),
        (sm.TopKAccumulator(), (truth, truth), {}, "class scores need"),
        (sm.MultilabelROCAccumulator(), (truth, truth), {}, "multilabel truth is"),
        (sm.Grouped(sm.ROCAccumulator()), (truth, truth), {"by": truth[:3]}, "by has shape"),
        (sm.Window(sm.MeanAccumulator(), 2), (truth,), {"step": [1, 2]}, "step has shape"),
    ]:
        with pytest.raises(ValueError, match=words):
            template.update(*arguments, **keys)


@pytest.mark.parametrize("read", [sm.Accumulator.compute, sm.Accumulator.to_bytes, pickle.dumps])
def test_several_bad_batches_are_reported_once(read, device):
    accumulator = sm.ROCAccumulator()
    for score in [0.1, nan, 0.2, nan, nan]:
        accumulator.update(*tensors({"y_true": [1], "y_score": [score]}, device).values())
    assert "2 rows" in repr(accumulator)  # which neither raises nor hides the error
    with pytest.raises(sm.BadValueError, match="batch 1 ") as caught:
        read(accumulator)
    assert caught.value.__notes__ == ["These batches were left out too: 3, 4"]
    assert accumulator.compute().n == 2


def test_a_refused_batch_teaches_nothing(device):
    accumulator = sm.ROCAccumulator()
    for truth, score in [(-1, nan), (0, 0.5), (-1, 0.5), (1, 0.7)]:
        accumulator.update(*tensors({"y_true": [truth], "y_score": [score]}, device).values())
    with pytest.raises(sm.BadValueError, match="batch 0 "):
        accumulator.compute()
    assert accumulator == sm.ROCAccumulator().update([0, 1], np.float32([0.5, 0.7]))


@pytest.mark.parametrize("make", [sm.ConfusionAccumulator, sm.TopKAccumulator])
def test_a_dropped_row_is_not_checked(make, device, staging):
    batch = {
        "y_true": [1.0, -100, nan, 2, 0],
        "y_score": [[0, 1, 0], [nan, 0, 0], [0, nan, 0], [0, 0, 1], [0, 0, nan]],
        "sample_weight": [1, nan, 0, 1, 0],
    }
    assert fed(make(ignore=-100), tensors(batch, device)) == fed(make(ignore=-100), batch)
    batch["sample_weight"][4] = 1
    with pytest.raises(sm.BadValueError, match=r"y_score\[4, 2\] is nan"):
        fed(make(ignore=-100), tensors(batch, device)).compute()


def test_one_hot_truth_is_refused(device):
    truth = torch.eye(10, device=device).repeat(3, 1)
    with pytest.raises(ValueError, match="is one-hot"):
        sm.ConfusionAccumulator().update(truth, truth.roll(1, 1)).compute()


def test_a_frame_beside_a_tensor_keeps_its_column_names(device):
    truth, scores = torch.tensor([0, 1], device=device), pd.DataFrame(np.eye(2), columns=[1, 0])
    for given in (scores, [row for _, row in scores.iterrows()]):
        with pytest.raises(ValueError, match="put them in the order"):
            sm.ConfusionAccumulator([0, 1]).update(truth, given).compute()
    tags, scores = pd.DataFrame(np.eye(2), columns=["a", "b"]), torch.eye(2, device=device)
    with pytest.raises(ValueError, match="give them in one order"):
        sm.MultilabelROCAccumulator().update(tags, scores).update(tags[["b", "a"]], scores).state()


def test_a_huge_unsigned_step_does_not_wrap(device):
    truth, steps = torch.ones(1, device=device), np.array([2**64 - 1], np.uint64)
    with pytest.raises(sm.BadValueError, match="steps must be"):
        sm.Window(sm.ROCAccumulator(), 2).update(truth, truth, step=steps).compute()


def test_a_batch_that_waits_does_not_vouch_for_host_batches(device):
    """Its shape may be all that is known of it, and a screened batch can never be refused."""
    accumulator = sm.ConfusionAccumulator().update([0, "2"], [0, "2"])
    accumulator.update(torch.zeros(1, device=device), torch.ones((1, 3), device=device))
    with pytest.raises(ValueError, match="use one type for both"):
        accumulator.update(np.zeros(1, int), np.ones((1, 3)))
    with pytest.raises(ValueError, match="batch 1 "):
        accumulator.compute()
    assert accumulator.compute().n == 2


def test_a_screen_does_not_outlive_its_memory(device):
    accumulator = sm.TopKAccumulator(1, ignore=-1)
    for truth, classes in [(-1, 4), (-1, 5), (0, 4)]:
        accumulator.update(*tensors({"a": [truth], "b": np.ones((1, classes))}, device).values())
    assert accumulator.compute().n == 1
    with pytest.raises(ValueError, match="earlier rows had 4"):
        accumulator.update(np.zeros(1, int), np.ones((1, 5)))
    assert accumulator.compute().n == 1
