"""A device counts what the host counts."""

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from streammetrics.counting.histogram import scored_rows
from streammetrics.engine import device as device_path
from streammetrics.engine import folding
from tests.core.shapes import SHAPES, sample
from tests.device.cases import CASES, EXACT, ROUNDED, TABLE, fed, tensors, torch, weighted

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")
WEIGHTS = [None, "mask", "amounts"]
DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16]


@pytest.mark.parametrize("case", EXACT)
def test_the_same_bytes(case, device, staging):
    template, batch = EXACT[case]
    for weights in WEIGHTS:
        expected = fed(template, weighted(batch, weights))
        assert expected.compute().n
        for dtype, pieces in zip(DTYPES, [1, 2, 5, 3], strict=True):
            on_device = tensors(weighted(batch, weights), device, dtype)
            assert fed(template, on_device, pieces) == expected


@pytest.mark.parametrize("case", ROUNDED)
def test_a_softmax_is_close_and_does_not_depend_on_the_batching(case, device, staging):
    template, batch = ROUNDED[case]
    for weights in WEIGHTS:
        on_device = tensors(weighted(batch, weights), device, torch.bfloat16)
        whole = fed(template, on_device)
        assert fed(template, on_device, 7) == whole
        expected = fed(template, weighted(batch, weights)).compute().scalars()
        assert whole.compute().scalars() == pytest.approx(expected, rel=1e-9, nan_ok=True)


@pytest.mark.parametrize("classes", [2, 33, 1001, 50_257])
def test_a_sum_over_classes_is_the_same_alone_and_in_a_batch(classes, device):
    rng = np.random.default_rng(0)
    batch = {"y_true": rng.integers(classes, size=40), "y_score": rng.normal(size=(40, classes))}
    template = sm.CalibrationAccumulator(scale="logit")
    for dtype in (torch.float32, torch.bfloat16):
        on_device = tensors(batch, device, dtype)
        rows = [{name: column[i : i + 1] for name, column in on_device.items()} for i in range(40)]
        whole = fed(template, on_device)
        assert sum(fed(template, row) for row in rows) == whole
        on_host = fed(template, {k: v.double().cpu().numpy() for k, v in on_device.items()})
        assert whole.compute().scalars() == pytest.approx(
            on_host.compute().scalars(), rel=1e-6, nan_ok=True
        )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_16_bit_logits_of_any_size(dtype, device):
    sizes = [1e-7, 1, 100, 4e3, 1.5e4] + [1e5, 1e30] * (dtype == torch.bfloat16)
    rng = np.random.default_rng(0)
    logits = [size * (rng.normal(size=600) / 20 + mean) for size in sizes for mean in (-4, 0, 4)]
    scores = torch.tensor(np.array(logits), device=device).to(dtype)
    template, rows = sm.Grouped(sm.CalibrationAccumulator(scale="logit")), np.arange(len(scores))
    found = template.empty().update(scores.argmax(1), scores, by=rows).compute()
    expected = template.update(scores.argmax(1).tolist(), scores.tolist(), by=rows).compute()
    for metric in ("log_loss", "brier", "ece"):
        assert found.column(metric) == pytest.approx(expected.column(metric), rel=1e-6, abs=1e-6)


def test_infinite_logits_among_many_classes(device):
    logits = np.zeros((5, 600))
    logits[0, 0], logits[1, 0], logits[2], logits[3, :2] = np.inf, -np.inf, -np.inf, np.inf
    template = sm.Grouped(sm.CalibrationAccumulator(scale="logit"))
    batch = {"y_true": np.zeros(5, int), "y_score": logits, "by": np.arange(5)}
    found = fed(template, tensors(batch, device, torch.bfloat16)).compute().scalars()
    assert found == pytest.approx(fed(template, batch).compute().scalars(), rel=1e-6, nan_ok=True)


@pytest.mark.parametrize("shape", list(SHAPES)[::2])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16], ids=str)
def test_long_streams_reach_the_same_cuts(shape, dtype, device, monkeypatch):
    monkeypatch.setattr(device_path, "ROOM", 1 << 20)
    truth, scores = sample(shape, 150_000)
    batch = tensors({"y_true": truth, "y_score": scores}, device, dtype)
    batch["y_score"][:4] = torch.tensor([0.0, -0.0, np.inf, 1e-42])
    template = sm.ROCAccumulator(max_bins=1024, focus=float(np.median(scores)))
    on_host = {"y_true": truth, "y_score": batch["y_score"].double().cpu().numpy()}
    assert fed(template, batch, 9) == fed(template, on_host)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_a_large_batch_of_16_bit_scores(dtype, device):
    truth, scores = sample("logits", 600_001)
    batch = tensors({"y_true": truth, "y_score": scores}, device, dtype)
    on_host = {"y_true": truth, "y_score": batch["y_score"].double().cpu().numpy()}
    assert fed(sm.ROCAccumulator(), batch) == fed(sm.ROCAccumulator(), on_host)


def test_many_probabilities_for_each_bin(device):
    truth, scores = sample("logits", 300_001)
    batch = {"y_true": truth, "y_score": (1 / (1 + np.exp(-scores))).astype(np.float32)}
    batch["y_score"][:1000] = np.resize([0, 1, 1e-42, 0.25], 1000)
    for template in (sm.ROCAccumulator(max_bins=512), sm.ROCAccumulator(max_bins=1 << 20)):
        assert fed(template, tensors(batch, device)) == fed(template, batch)


@pytest.mark.parametrize("weight", [1, 0.5, 2**32 - 1, 2**40])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_probabilities_join_earlier_bins(weight, dtype, device):
    rng = np.random.default_rng(0)
    for trial in range(12):
        template = sm.ROCAccumulator(max_bins=[8, 512, 4096][trial % 3], focus=[0.3][: trial % 2])
        found, expected = template.empty(), template.empty()
        for turn, rows in enumerate(rng.integers(1, 2000, 4)):
            truth, scores = rng.random(rows) < 0.4, rng.beta(*rng.uniform(0.05, 3, 2), rows)
            if not turn:
                for accumulator in (found, expected):
                    accumulator.update(truth, scores.astype(dtype), np.full(rows, weight))
            batch = {"y_true": ~truth, "y_score": scores.astype(np.float32)}
            assert found.update(tensors(batch, device)) == expected.update(batch)


def test_the_first_of_equal_scores_wins_in_a_long_row(device):
    rng, classes = np.random.default_rng(0), 50_257
    scores = np.zeros((2, 40, classes), np.float32)
    edges = (np.arange(40) * (classes // 32) + rng.integers(-2, 20, (2, 40))).clip(0, classes - 1)
    for places in (edges, rng.integers(classes // 2, classes, (2, 40))):
        np.put_along_axis(scores, places[..., None], 1, 2)
    scores[0, 0], scores[0, 1] = 0, np.arange(classes) == classes - 1
    batch = {"y_true": scores.argmax(2), "y_score": scores}
    assert fed(sm.ConfusionAccumulator(), tensors(batch, device)).compute().accuracy == 1
    scores[1, 3, [classes - 2, classes - 1]] = np.nan
    with pytest.raises(ValueError, match=rf"\[1, 3, {classes - 2}\] is nan"):
        fed(sm.ConfusionAccumulator(), tensors(batch, device)).compute()


def test_a_table_is_counted_in_blocks(device, monkeypatch):
    monkeypatch.setattr(scored_rows, "DEVICE_CHUNK", 5000)
    monkeypatch.setattr(folding, "_DEVICE_BYTES", 200_000)
    rng = np.random.default_rng(0)
    batch = {
        "y_true": rng.integers(40, size=3000),
        "y_score": rng.random((3000, 40), np.float32) ** 6,
        "by": rng.integers(20, size=3000) ** 2 // 100,
    }
    roc = sm.MulticlassROCAccumulator(max_bins=256)
    template = sm.Collection(all=roc, sliced=sm.Grouped(roc))
    assert fed(template, tensors(batch, device), 4) == fed(template, batch)


@pytest.mark.parametrize("case", CASES)
def test_a_device_without_float64_is_counted_on_the_host(case, device, staging, monkeypatch):
    monkeypatch.setattr(device_path, "has_float64", lambda device: False)
    template, batch = CASES[case]
    batch = weighted(batch, "amounts")
    assert fed(template, tensors(batch, device), 3) == fed(template, batch)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical])
def test_some_columns_may_be_on_the_host(wrap, device, staging):
    names = list("gfedcba")
    truth = [names[label] for label in TABLE["y_true"]]
    members = {"matrix": sm.ConfusionAccumulator(names), "top": sm.TopKAccumulator(2, names)}
    template = sm.Window(sm.Grouped(sm.Collection(**members)), 2)
    found, expected = template.empty(), template.empty()
    for step, part in enumerate([slice(100), slice(100, 130), slice(130, 300)]):
        scores, weights = TABLE["y_score"][part], [1, 0] * (len(truth[part]) // 2)
        keys = {"by": wrap(truth[part][::-1]), "step": step}
        expected.update(truth[part], scores, weights, **keys)
        found.update(wrap(truth[part]), torch.tensor(scores, device=device), weights, **keys)
    assert found == expected


def test_one_value_for_a_whole_batch(device):
    members = {"loss": sm.MeanAccumulator("loss"), "top": sm.TopKAccumulator(1)}
    template = sm.Window(sm.Grouped(sm.Collection(**members)), 2)
    found, expected = template.empty(), template.empty()
    for step, rows in enumerate([5, 1, 9, 9]):
        batch = {name: column[:rows] for name, column in TABLE.items()}
        batch |= {"loss": step / 4, "step": step, "by": "ab"[step % 2]}
        expected.update(batch)
        found.update(tensors(batch, device))
    assert found == expected
    losses = sm.MeanAccumulator()
    for loss, size in [(1.0, 3), (3.0, 1)]:
        losses.update(torch.tensor(loss, device=device), size)
    assert losses.compute().mean == 1.5


def test_batches_that_cannot_be_joined(device):
    """Here the first axis is classes, and is as long as the rows."""
    scores = np.random.default_rng(0).random((3, 4, 4))
    template = sm.ConfusionAccumulator(class_axis=0)
    found, expected = template.empty(), template.empty()
    for table in scores:
        expected.update(np.arange(4), table).update(2, table[0])
        table = torch.tensor(table, device=device)
        found.update(torch.arange(4, device=device), table).update(2, table[0])
    assert found == expected


@pytest.mark.parametrize("truth_type", [torch.bool, torch.int16, torch.int64, torch.half], ids=str)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
def test_small_batches_of_any_types_and_strides(truth_type, dtype, device):
    torch.manual_seed(0)
    truth = (torch.rand(40, 3, device=device) < 0.5).to(truth_type)
    scores = torch.randn(3, 40, device=device).to(dtype).T
    weights = torch.full((1,), 0.1, dtype=torch.float64, device=device).expand(40, 3)
    found, expected = sm.ROCAccumulator(), sm.ROCAccumulator()
    parts = [np.s_[1:8, 0], np.s_[8:15, 1], np.s_[3:4, 2], np.s_[::2, 1], np.s_[1:8, 2], np.s_[5:]]
    for part in parts:
        found.update(truth[part], scores[part]).update(truth[part], scores[part], weights[part])
        on_host = [column[part].double().cpu().numpy() for column in (truth, scores, weights)]
        expected.update(*on_host[:2]).update(*on_host)
    assert found == expected


def test_small_integers_do_not_wrap(device):
    truth = torch.tensor([156, 1], dtype=torch.uint8, device=device)  # -100 as a byte
    assert sm.ConfusionAccumulator(ignore=-100).update(truth, truth).compute().labels == (1, 156)
    assert sm.ROCAccumulator(-100).update(truth, truth).compute().support == 0


@pytest.mark.parametrize("case", CASES)
def test_a_tensor_is_neither_changed_nor_kept(case, device, staging):
    template, batch = CASES[case]
    columns = tensors(batch, device, torch.float64)
    expected = fed(template, tensors(batch, device, torch.float64))
    for column in columns.values():
        if torch.is_tensor(column) and column.is_floating_point():
            column.requires_grad_()
    accumulator = template.empty().update(columns)
    for name, column in columns.items():
        if torch.is_tensor(column):
            assert np.array_equal(column.detach().cpu(), batch[name])
            column.detach().zero_()
    assert accumulator == expected


def test_inference_mode_and_autocast(device):
    template, batch = ROUNDED["calibration of tokens"]
    with torch.inference_mode(), torch.autocast(device):
        inside, unread = (
            fed(template, tensors(batch, device)),
            fed(template, tensors(batch, device)),
        )
        inside.compute()
    assert inside == unread == fed(template, tensors(batch, device))


def test_update_inside_compiled_code(device):
    accumulator = sm.Collection(at=sm.ConfusionAccumulator(), top=sm.TopKAccumulator(2))

    @torch.compile(backend="eager")
    def step(truth, scores):
        doubled = scores * 2
        accumulator.update(truth, doubled)
        accumulator.update({"y_true": truth, "y_score": doubled})
        return doubled.sum()

    for _ in range(3):
        step(*tensors(TABLE, device).values())
    assert accumulator == sum([accumulator.empty().update(TABLE)] * 6)


def test_a_single_value_beside_a_column_counts_once(device):
    accumulator = sm.Collection(each=sm.MeanAccumulator("each"), lone=sm.MeanAccumulator("lone"))
    for rows, lone in [(1, 1.0), (3, 5.0), (3, 6.0)]:
        accumulator.update(tensors({"each": np.ones(rows), "lone": lone}, device))
    result = accumulator.compute()["lone"]
    assert (result.n, result.mean) == (3, 4)


def test_keys_beside_tensors_keep_their_meaning(device):
    polars, pyarrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    months = pyarrow.array(pd.period_range("2024-01", periods=2, freq="M"))
    instants = polars.Series(np.array([1, 2], "datetime64[ns]"))
    for keys in (months, instants):
        template, values = sm.Grouped(sm.MeanAccumulator()), np.array([1.0, 2.0])
        on_device = template.empty().update(torch.tensor(values, device=device), by=keys)
        assert on_device == template.update(values, by=keys)


def test_an_array_of_the_other_byte_order_beside_a_tensor(device):
    scores = np.array([0.25, 0.75], np.dtype(float).newbyteorder())
    assert (
        sm.ROCAccumulator().update(torch.tensor([0, 1], device=device), scores).compute().auc == 1
    )


def test_predictions_that_were_once_the_scores(device):
    accumulator, truth = sm.ROCAccumulator(), torch.tensor([0.0, 1], device=device)
    first, second = truth.clone(), 1 - truth
    accumulator.update(y_pred=first, y_true=truth, y_score=first)
    accumulator.update(y_pred=first, y_true=truth, y_score=second)
    assert accumulator.compute().auc == 0.5


class FirstScore(sm.MeanAccumulator):
    """A user's kind that takes tensors, and reads the class scores themselves."""

    works_on_device = True

    def check(self, batch):
        selection = batch.select("y_true")
        return selection.keep(values=selection.take_table(batch["y_score"])[:, 0])


def test_scores_are_not_reduced_under_a_users_kind(device, staging):
    accumulator = sm.Collection(top=sm.TopKAccumulator(1), first=FirstScore("y_score"))
    accumulator.update(tensors({"y_true": [0, 1], "y_score": [[1.0, 0], [2, 5]]}, device))
    assert accumulator.compute()["first"].sum == 3
