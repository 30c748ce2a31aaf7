"""A fast column agrees with each group's own result."""

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.counting import losses
from streammetrics.counting.tally import Tally
from streammetrics.inputs.labels import Coded
from streammetrics.inputs.rows import Rows
from streammetrics.results.calibration import calibration_column
from streammetrics.results.confusion import confusion_column
from streammetrics.results.metrics import lookup
from streammetrics.results.metrics.names import dotted_paths
from streammetrics.results.top_k import top_k_column

GROUPS = 25  # the last has no rows
WEIGHTS = {
    "none": lambda rng, n: np.ones(n),
    "fractional": lambda rng, n: rng.random(n) * 10.0 ** rng.integers(-20, 20, n),
    "huge": lambda rng, n: rng.random(n) * 1e305,
}


def assert_agrees(column_of, names, overall, parts):
    for name in names:
        read = lookup.reader(name, [overall]).read
        expected = [read(part).value for part in parts]
        np.testing.assert_allclose(column_of(name), expected, 1e-9, 1e-12, err_msg=name)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    ("labels", "ignore", "zero_division", "declared"),
    [
        ([0, 1], [], 0.0, True),
        ([7, "a.b", "猫"], ["a.b"], 1.0, False),
        ([-1, 2, 3], [], np.nan, False),
        (list(range(60)), [3], np.nan, True),
    ],
)
def test_confusion(labels, ignore, zero_division, declared, weights):
    rng, side = np.random.default_rng(0), len(labels)
    slots = rng.integers(GROUPS - 1, size=80)
    rows = rng.choice([i for i in range(side) if labels[i] not in ignore], 80)
    columns = np.where(rng.random(80) < 0.5, rows, rng.integers(side, size=80))
    weight = WEIGHTS[weights](rng, 80)

    def own(kept):
        accumulator = sm.ConfusionAccumulator(labels if declared else None, ignore=ignore)
        truth, predicted = (Coded(codes[kept], labels, mixed=True) for codes in (rows, columns))
        accumulator.update(truth, predicted, weight[kept])
        return accumulator.compute(zero_division)

    cells, inverse = np.unique((slots * side + rows) * side + columns, return_inverse=True)
    tally = Tally(len(cells))
    tally.add(inverse, weight)
    sparse = (*np.unravel_index(cells, (GROUPS, side, side)), tally.carried(), GROUPS)

    def column_of(name):
        return confusion_column(name, labels, *sparse, ignore, zero_division, declared=declared)

    overall = own(slots >= 0)
    paths = [path for path in dotted_paths(overall.to_dict()) if path != "correct"]
    paths = [path for path in paths if path.startswith("classes") or "support" not in path]
    names = [name for name in (*overall.scalars(), *paths) if name != "n"]
    if side > 10 or weights != "fractional":  # reading a path from each group is slow
        names = [name for name in names if not name.startswith("classes")][:40]
    assert_agrees(column_of, names, overall, [own(slots == slot) for slot in range(GROUPS)])
    for name in ("auc", "f1_99", "classes.99.f1", f"classes.{labels[0]}.auc", "accuracy_low"):
        assert column_of(name) is None


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "micro_f1", "mcc"])
def test_confusion_of_no_groups(metric):
    none = np.empty(0, np.int64)
    assert confusion_column(metric, (), none, none, none, Tally(0), 0, (), 0.0).shape == (0,)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_calibration(classes):
    rng, parts, totals = np.random.default_rng(0), [], []
    for slot in range(GROUPS):
        truth, weights = rng.integers(classes or 2, size=slot), rng.random(slot)
        logits = rng.normal(size=(slot, classes) if classes else slot)
        tally = Tally(losses.size(5))
        if slot == 9 and not classes:
            logits[0] = -np.inf if truth[0] else np.inf
        if slot:
            losses.add(Rows(truth, logits, weights, {}, classes), tally, 5, logits=True)
        totals.append(tally.carried().floats())
        parts.append(sm.CalibrationAccumulator(5, scale="logit").update(truth, logits, weights))

    def column_of(name):
        return calibration_column(name, classes, np.array(totals))

    results = [part.compute() for part in parts]
    assert_agrees(column_of, ("log_loss", "brier", "ece"), results[-1], results)
    assert column_of("bin_support.0") is None


def test_top_k():
    totals = np.array([[1.0, 2, 5], [0, 0, 0], [0.5, 0, 0]])
    scores = [[4, 3, 2, 1]] * 3
    parts = [sm.TopKAccumulator([1, 3]).update([0, 2, 3], scores, row).compute() for row in totals]
    names = ("top_1", "top_3", "accuracy.1")
    assert_agrees(lambda name: top_k_column(name, (1, 3), totals), names, parts[0], parts)
    assert top_k_column("top_2", (1, 3), totals) is None
