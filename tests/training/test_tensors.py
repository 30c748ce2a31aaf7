"""Host tensors and JAX arrays give the bytes that the same numbers give as NumPy arrays."""

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("jax")

import jax
import torch

from streammetrics import (
    BadValueError,
    CalibrationAccumulator,
    Collection,
    ConfusionAccumulator,
    Grouped,
    MeanAccumulator,
    MulticlassROCAccumulator,
    MultilabelConfusionAccumulator,
    MultilabelROCAccumulator,
    ROCAccumulator,
    TopKAccumulator,
    Window,
)
from streammetrics.engine import device as device_path
from streammetrics.inputs import arrays
from streammetrics.inputs.scores import class_scores, ranking

RNG = np.random.default_rng(0)
ROWS, CLASSES = 300, 7


def eighths(*shape):
    """Scores that bfloat16 and float16 hold exactly, with many ties."""
    return (RNG.integers(-16, 16, shape) / 8).astype(np.float32)


def with_padding(truth):
    return np.where(RNG.random(truth.shape) < 0.2, -100, truth)


BINARY = {"y_true": RNG.integers(2, size=ROWS), "y_score": eighths(ROWS)}
TABLE = {"y_true": RNG.integers(CLASSES, size=ROWS), "y_score": eighths(ROWS, CLASSES)}
LABELS = {"y_true": TABLE["y_true"], "y_pred": RNG.integers(CLASSES, size=ROWS)}
TAGS = {"y_true": RNG.integers(2, size=(ROWS, 3)).astype(np.float32), "y_score": eighths(ROWS, 3)}
TOKENS = {
    "y_true": with_padding(RNG.integers(CLASSES, size=(6, 20))),
    "y_score": eighths(6, 20, CLASSES),
}
PIXELS = {
    "y_true": with_padding(RNG.integers(CLASSES, size=(3, 8, 5))),
    "y_score": eighths(3, CLASSES, 8, 5),
}

SUBJECTS = {
    "labels": (ConfusionAccumulator(), LABELS),
    "threshold": (ConfusionAccumulator(threshold=0.25), BINARY),
    "argmax": (ConfusionAccumulator(), TABLE),
    "argmax of tokens": (ConfusionAccumulator(range(CLASSES), ignore=-100), TOKENS),
    "argmax of pixels": (ConfusionAccumulator(ignore=-100, class_axis=1), PIXELS),
    "top k": (TopKAccumulator([1, 3]), TABLE),
    "top k of tokens": (TopKAccumulator([1, 3], ignore=-100), TOKENS),
    "top k of pixels": (TopKAccumulator([1, 3], ignore=-100, class_axis=1), PIXELS),
    "roc": (ROCAccumulator(), BINARY),
    "multiclass roc": (MulticlassROCAccumulator(scale="logit"), TABLE),
    "multilabel roc": (MultilabelROCAccumulator(), TAGS),
    "multilabel confusion": (MultilabelConfusionAccumulator(threshold=0), TAGS),
    "calibration": (CalibrationAccumulator(scale="logit"), BINARY),
    "class calibration": (CalibrationAccumulator(scale="logit"), TABLE),
    "collection": (Collection(a=ConfusionAccumulator(), b=TopKAccumulator(2)), TABLE),
    "grouped": (Grouped(ROCAccumulator()), BINARY | {"by": RNG.integers(3, size=ROWS)}),
    "window": (Window(ConfusionAccumulator(), 4), TABLE | {"step": np.arange(ROWS) // 30}),
}
REDUCED = [name for name in SUBJECTS if name.startswith(("argmax", "top k"))]


def tensor(dtype=torch.float32, grad=False, strided=False):
    def convert(array):
        values = torch.tensor(array)
        if values.is_floating_point():
            values = values.to(dtype).requires_grad_(grad) * 1
        if strided:
            values = torch.stack([values, torch.zeros_like(values)], -1)[..., 0]
            assert not values.is_contiguous()
        return values

    return convert


def jax_array(dtype):
    return lambda array: jax.numpy.asarray(array, dtype if array.dtype.kind == "f" else None)


JAX_KINDS = {f"jax {dtype}": jax_array(dtype) for dtype in ("float32", "float16", "bfloat16")}
KINDS = JAX_KINDS | {
    "float64": tensor(torch.float64),
    "float16": tensor(torch.float16),
    "bfloat16": tensor(torch.bfloat16),
    "needing grad": tensor(grad=True),
    "non-contiguous": tensor(strided=True),
    "all at once": tensor(torch.bfloat16, grad=True, strided=True),
}


def assert_same_bytes(subject, kind, weights):
    template, batch = SUBJECTS[subject]
    if weights:
        rows = batch["y_true"].shape[:1] if batch is TAGS else batch["y_true"].shape
        amounts = np.random.default_rng(1).integers(4, size=rows).astype(np.float32) / 4
        batch = batch | {"sample_weight": amounts > 0 if weights == "mask" else amounts}
    wanted = template.empty().update(batch)
    found = template.empty().update({name: KINDS[kind](column) for name, column in batch.items()})
    assert wanted.compute().n > 0
    assert found.to_bytes() == wanted.to_bytes()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("subject", SUBJECTS)
def test_same_bytes_as_numpy(subject, kind):
    for weights in (None, "mask", "amounts"):
        assert_same_bytes(subject, kind, weights)


@pytest.fixture
def moved(monkeypatch):
    """Treats JAX arrays as if they were on an accelerator, and lists the sizes that leave it."""
    sizes = []

    def to_array(values, name):
        if isinstance(values, jax.Array):
            sizes.append(int(np.prod(values.shape)))
        return arrays.to_array(values, name)

    monkeypatch.setattr(class_scores, "on_jax_device", lambda values: isinstance(values, jax.Array))
    monkeypatch.setattr(class_scores, "to_array", to_array)
    monkeypatch.setattr(ranking, "to_array", to_array)
    return sizes


@pytest.mark.parametrize("kind", JAX_KINDS)
@pytest.mark.parametrize("subject", REDUCED)
def test_only_one_number_per_row_leaves_a_jax_device(subject, kind, moved):
    for weights in (None, "mask"):
        assert_same_bytes(subject, kind, weights)
    assert len(moved) == 2
    assert max(moved) <= SUBJECTS[subject][1]["y_true"].size


@pytest.mark.parametrize("kind", JAX_KINDS)
@pytest.mark.parametrize("template", [ConfusionAccumulator(), TopKAccumulator(1)], ids=repr)
def test_nan_on_a_jax_device_is_refused_unless_its_row_is_dropped(template, kind, moved):
    table = np.array([[0, 1, 0], [1, np.nan, 2], [-np.inf, 0, np.inf]], np.float32)
    accumulator, truth = template.empty(), [1, 0, 2]
    with pytest.raises(BadValueError) as refusal:
        accumulator.update(truth, KINDS[kind](table))
    assert refusal.value.position == (1, 1)
    assert accumulator == template
    accumulator.update(truth, KINDS[kind](table), [True, False, True])
    assert accumulator == template.empty().update([1, 2], table[[0, 2]])


def test_only_an_accelerator_counts_as_a_device():
    assert class_scores.on_jax_device(jax.numpy.ones(1)) == (jax.default_backend() != "cpu")
    assert not device_path.is_on_device(torch.ones(1))
    assert device_path.is_on_device(torch.ones(1, device="meta"))


def test_update_inside_compiled_code():
    accumulator = ROCAccumulator()

    @torch.compile(backend="eager")
    def step(truth, scores):
        accumulator.update(truth, scores * 1)
        accumulator.update(truth.numpy(), scores.numpy())

    for _ in range(2):
        step(*map(torch.tensor, BINARY.values()))
    assert accumulator == sum([ROCAccumulator().update(BINARY)] * 4)


@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_tensor_is_neither_changed_nor_kept(subject):
    template, batch = SUBJECTS[subject]
    tensors = {name: torch.tensor(column) for name, column in batch.items()}
    accumulator = template.empty().update(tensors)
    for name, values in tensors.items():
        assert np.array_equal(values.numpy(), batch[name])
        values.zero_()
    assert accumulator == template.empty().update(batch)


def test_gradients_still_flow():
    logits = torch.tensor([[0.0, 1.0], [2.0, 0.5]], requires_grad=True)
    doubled = logits * 2
    assert ConfusionAccumulator().update([1, 0], doubled).compute().accuracy == 1
    doubled.sum().backward()
    assert logits.grad.tolist() == [[2, 2], [2, 2]]


def test_a_mean_reads_a_tuple_alike_from_any_library():
    for convert in (torch.tensor, np.array):
        batch = convert([1.0, 5.0]), convert([3.0, 1.0])
        assert MeanAccumulator().update(batch).compute().mean == 2  # values and their weights
        assert MeanAccumulator().update((convert(1.0), convert(5.0))).compute().mean == 3
