"""Each row of the manual's table from torchmetrics gives torchmetrics' own number."""

import re
from pathlib import Path

import numpy as np
import pytest

import streammetrics as sm

torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")

PAGE = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text()
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(4, size=200)
CHANCES = torch.tensor(RNG.normal(size=(200, 4)) + np.eye(4)[TRUTH]).softmax(1)
TASKS = {
    "Multiclass": ({"num_classes": 4}, TRUTH, CHANCES),
    "Multilabel": ({"num_labels": 4}, np.eye(4, dtype=int)[TRUTH], CHANCES),
    "Binary": ({}, (TRUTH == 1).astype(int), CHANCES[:, 1]),
    "": ({}, TRUTH / 4, CHANCES[:, 3]),
}


def rows():
    accumulator = None
    for theirs, ours, read in re.findall(
        r"^\| `(.*?)` \|[^|]*\| ([^|]*) \| `(.*)` \|$", PAGE, re.M
    ):
        if theirs[0].isupper():
            accumulator = accumulator if ours == "the same" else ours.strip("`")
            yield theirs, accumulator, read


def test_the_table_is_read_whole():
    assert len(list(rows())) == 20


@pytest.mark.parametrize(("theirs", "ours", "read"), list(rows()))
def test_a_row(theirs, ours, read):
    sizes, truth, predictions = next(TASKS[task] for task in TASKS if theirs.startswith(task))
    names = vars(torchmetrics) | vars(torchmetrics.classification) | {"sizes": sizes}
    wanted = eval(theirs.replace("(", "(**sizes, "), names)(predictions, torch.tensor(truth))
    result = eval(f"sm.{ours}", {"sm": sm}).update(truth, predictions).compute()
    np.testing.assert_allclose(eval(read, {"r": result}), wanted, atol=1e-6)
