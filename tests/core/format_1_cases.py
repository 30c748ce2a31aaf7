"""The awkward states in saved/format_1_cases/, which release 0.1.0 wrote by running this file.

Beside each is what that release read from it, and read again after the second batch.
"""

import json
import pickle
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import streammetrics as sm

FOLDER = Path(__file__).with_name("saved") / "format_1_cases"


def batch(rows, seed, *, weighted=False, **changes):
    """Arithmetic, since NumPy's random streams may change between its releases."""
    index = np.arange(rows) + 1000 * seed
    columns = {
        "y_true": index * 7 % 11 % 2,
        "y_score": index * 7919 % 1021 / 1021,
        "by": index % 18,
        "step": index % 5 + seed,
    }
    columns |= {"sample_weight": (index % 4 + 1) / 10} if weighted else {}
    return columns | {name: change(columns) for name, change in changes.items()}


def case(template, rows, **options):
    return template, batch(rows, 0, **options), batch(rows or 9, 1, **options)


def table(columns):
    scores = columns["y_score"]
    return np.stack([scores / 2, 1 - scores, scores / 2], 1)


def binary():
    return sm.Collection(
        roc=sm.ROCAccumulator(),
        calibration=sm.CalibrationAccumulator(3),
        confusion=sm.ConfusionAccumulator(threshold=0.5, ignore=-1),
    )


def multiclass():
    return sm.Collection(
        roc=sm.MulticlassROCAccumulator(max_bins=3),
        calibration=sm.CalibrationAccumulator(3),
        confusion=sm.ConfusionAccumulator(),
        top=sm.TopKAccumulator([1, 2]),
    )


def multilabel():
    return sm.Collection(
        roc=sm.MultilabelROCAccumulator(max_bins=3, ignore=-1),
        confusion=sm.MultilabelConfusionAccumulator(threshold=0.3, ignore=-1),
    )


def cases():
    """Each is a template, the batch that was saved, and a second batch."""
    # Where the key is the truth, the members that ignore it have no rows.
    partly_empty = sm.Collection(
        all=sm.ROCAccumulator(max_bins=3),
        roc=sm.ROCAccumulator(ignore=0),
        confusion=sm.ConfusionAccumulator(threshold=0.5, ignore=[0, 1]),
        calibration=sm.CalibrationAccumulator(2, ignore=1),
    )
    two_keys = {"by": lambda x: x["by"] % 2}
    return {
        "coarse": case(sm.ROCAccumulator(max_bins=256), 600),
        "coarse_groups": case(sm.Grouped(sm.ROCAccumulator(max_bins=3)), 150, weighted=True),
        "default_groups": case(sm.Grouped(sm.ROCAccumulator()), 40),
        "empty_member": case(sm.Grouped(sm.Window(partly_empty, 3)), 30, by=lambda x: x["y_true"]),
        "minus_one": case(
            sm.Grouped(binary()), 12, y_true=lambda x: 2 * x["y_true"] - 1, **two_keys
        ),
        "infinite_loss": case(binary(), 12, weighted=True, y_score=lambda x: x["y_score"].round()),
        "multiclass": case(sm.Window(sm.Grouped(multiclass()), 3), 30, y_score=table, **two_keys),
        "multilabel": case(
            sm.Grouped(multilabel()),
            20,
            weighted=True,
            y_true=lambda x: np.stack([x["y_true"], x["by"] % 3 - 1, -(x["by"] % 2)], 1),
            y_score=table,
            **two_keys,
        ),
        "words": case(
            sm.Grouped(sm.ConfusionAccumulator()),
            9,
            y_true=lambda x: np.array(["猫", "dog", "7"])[x["by"] % 3],
            y_pred=lambda x: np.array(["dog", "owl"])[x["step"] % 2],
            by=lambda x: np.array(["b", "a", "é"])[x["by"] % 3],
        ),
        "empty_binary": case(binary(), 0),
        "empty_multiclass": case(multiclass(), 0, y_score=table),
        "empty_nested": case(sm.Grouped(sm.Window(binary(), 2)), 0, **two_keys),
    }


def facts(result):
    """Every curve and count of a result, and its metrics, as a flat dict of lists."""
    own = {"n": [result.n]}
    if hasattr(result, "roc_curve") and result.n:
        own |= dict(zip(("fpr", "tpr", "thresholds"), result.roc_curve(), strict=True))
        # Inside a shared bin the releases estimate precision differently, within the same bounds.
        own |= {"auc": [result.auc], "average_precision": result.average_precision_bounds}
    if hasattr(result, "matrix"):
        own["matrix"] = np.ravel(result.matrix)
    inside = dict(result) if isinstance(result, Mapping) else {}
    if hasattr(result, "overall"):
        inside["overall"] = result.overall
    elif hasattr(result, "macro") and hasattr(result.macro, "auc"):
        inside = {label: result[label] for label in result.labels}
    elif not inside and not hasattr(result, "roc_curve"):
        own |= {name: [value] for name, value in result.scalars().items()}
    found = {name: [float(f"{x:.12g}") for x in values] for name, values in own.items()}
    for key, part in inside.items():
        found |= {f"{key}/{name}": values for name, values in facts(part).items()}
    return found


if __name__ == "__main__":
    assert sm.state_format.VERSION == 1
    FOLDER.mkdir(exist_ok=True)
    for name, (accumulator, first, second) in cases().items():
        if len(first["y_true"]):
            accumulator.update(first)
        accumulator.save(FOLDER / f"{name}.state")
        if name == "empty_member":
            (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(accumulator))
        expected = [facts(accumulator.compute()), facts(accumulator.update(second).compute())]
        (FOLDER / f"{name}.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
