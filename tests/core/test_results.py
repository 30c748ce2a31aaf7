"""How results behave as values, and how they print."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest

import streammetrics as sm
from streammetrics.results import text
from tests.core.subjects import SUBJECTS


def confusion(truth, predicted, **settings):
    return sm.ConfusionAccumulator(**settings).update(truth, predicted).compute()


@pytest.mark.parametrize("subject", SUBJECTS.values(), ids=SUBJECTS)
def test_every_metric_of_an_empty_accumulator_is_nan(subject):
    result = subject.make().compute()
    assert result.n == 0
    for key, value in result.scalars().items():
        assert value == 0 if key.split("_")[-1] in ("n", "sum") else math.isnan(value), key


def test_a_result_is_frozen_and_owns_its_arrays():
    accumulator = sm.Collection(at=sm.ConfusionAccumulator(), roc=sm.ROCAccumulator())
    result = accumulator.update([0, 1], [0, 1]).compute()
    before, shown = accumulator.copy(), result.to_dict()
    with pytest.raises(AttributeError, match="frozen"):
        result["at"].n = 5
    with pytest.raises(ValueError, match="read-only"):
        result["at"].matrix[0, 0] = 5
    roc = result["roc"]
    for array in (*roc.roc_curve(), *roc.pr_curve(), *roc.det_curve(), *result["at"].cells()):
        array[...] = 7
    assert result.to_dict() == shown == before.compute().to_dict()
    assert accumulator == before


def test_unknown_keys_name_the_known_ones():
    grouped = sm.Grouped(sm.Collection(top=sm.TopKAccumulator(1), at=sm.ConfusionAccumulator()))
    result = grouped.update([0], [[1, 0]], by="a").compute()
    for ask, message in (
        (lambda: result["b"], r"no group 'b'; this result has \['a'\]"),
        (lambda: result["a"]["roc"], r"no member 'roc'; this result has \['at', 'top'\]"),
        (lambda: result["a"]["top"][5], r"no k 5; this result has \[1\]"),
        (lambda: result["a"]["at"]["0"], r"no label '0'; this result has \[0, 1\]"),
    ):
        with pytest.raises(KeyError, match=message):
            ask()


def test_scalar_keys_are_unique_ascii():
    labels = ["猫", "狗", "u732b", "a b", "a_b", "a/b"]
    scalars = confusion(labels, labels).scalars()
    assert sum(key.startswith("f1_") for key in scalars) == len(labels)
    assert all(key.isascii() for key in scalars)
    assert {"n", "accuracy", "macro_f1", "f1_u72d7", "f1_a/b"} <= scalars.keys()


@pytest.mark.parametrize(
    ("label", "key"),
    [
        ("N/A", "f1_N/A"),
        ("/m/01g317", "f1_/m/01g317"),
        ("(50, 80]", "f1_50_to_80"),
        ("[-0.5, inf)", "f1_-0.5_to_inf"),
        ("age (18, 30]", "f1_age_18_to_30"),
        ("(a, b)", "f1_u0028au002c_bu0029"),
        # As paths, these would not be what they seem.
        ("a//b", "f1_au002f/b"),
        ("a/../b", "f1_au002f..u002fb"),
        ("a/", "f1_au002f"),
    ],
)
def test_scalar_keys_keep_slashes_and_bands_readable(label, key):
    both = sm.Collection(own=sm.ConfusionAccumulator()).update([label, "z"], [label, label])
    result = both.compute()
    assert result["own"].scalars()[key] == result.scalars()[f"own_{key}"] == result["own"][label].f1


def test_to_dict_is_keyed_by_attribute_with_null_for_nan():
    fields = json.loads(json.dumps(confusion([0, 0], [0, 1]).to_dict(), allow_nan=False))
    assert (fields["matrix"], fields["macro"]["recall"]) == ([[1, 1], [0, 0]], 0.25)
    assert (fields["classes"][1]["label"], fields["classes"][1]["recall"]) == (1, None)
    many = confusion([1500], [3], labels=range(2000)).to_dict()
    assert (many["matrix"], many["cells"]) == (None, [[1500], [3], [1]])
    assert [part["label"] for part in many["classes"]] == [3, 1500]


def test_top_confusions():
    result = confusion(list("aaabbbc"), list("bbcabcc"))
    assert result.top_confusions(2) == [("a", "b", 2), ("a", "c", 1)]
    assert len(result.top_confusions(100)) == 4


def test_auc_averages_skip_classes_that_lack_an_outcome():
    scores = [[0.8, 0.1, 0.1], [0.3, 0.6, 0.1]]
    result = sm.MulticlassROCAccumulator().update([0, 1], scores).compute()
    assert math.isnan(result[2].auc)
    assert (result.macro.auc, result.weighted.auc, result.macro.auc_bounds) == (1, 1, (1, 1))


def test_the_bounds_of_averages_hold_the_exact_values():
    rng = np.random.default_rng(0)
    batch = rng.integers(4, size=500), rng.dirichlet(np.ones(4), 500)
    exact, coarse = (
        sm.MulticlassROCAccumulator(max_bins=bins).update(batch).compute() for bins in (None, 20)
    )
    assert exact.exact and not coarse.exact
    for average in ("macro", "weighted", "micro"):
        for name in ("auc", "average_precision"):
            low, high = getattr(getattr(coarse, average), f"{name}_bounds")
            assert low < getattr(getattr(exact, average), name) < high


@pytest.mark.parametrize("classes", [3, 12, 100])
@pytest.mark.parametrize("stem", ["", "类别", "a fairly long class name "])
def test_tables_fit_a_terminal_and_name_every_class(classes, stem):
    rng, names = np.random.default_rng(0), np.array([f"{stem}{i}" for i in range(classes)])
    lines = confusion(*rng.choice(names, (2, 5000))).table().split("\n")
    assert len(lines) == classes + 1 and "actual" in lines[0] and "predicted" in lines[0]
    assert all(name in line for name, line in zip(sorted(names), lines[1:], strict=True))
    if classes < 100:
        assert len({text.width(line) for line in lines}) == 1
    assert max(map(text.width, lines)) <= 120


def test_labels_cannot_act_on_a_terminal_or_a_notebook():
    labels = ["\x1b[2J", "a\nb", "\u202ex", "<script>", "\ud800"]
    grouped = sm.Grouped(sm.ConfusionAccumulator()).update(labels, labels, by=labels)
    assert sm.from_bytes(grouped.to_bytes()) == grouped
    for result in (grouped.compute(), grouped.compute().overall):
        shown = str(result)
        assert "\\x1b[2J" in shown and "a\\nb" in shown and shown.replace("\n", "").isprintable()
        assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()


def test_a_printout_stays_short_with_many_classes_or_groups():
    labels = np.arange(5000)
    grouped = sm.Grouped(sm.ConfusionAccumulator()).update(labels, labels, by=labels).compute()
    assert str(grouped).count("\n") < 110 and str(grouped.overall).count("\n") < 20
    assert len(grouped.scalars()) < 30


def test_importing_needs_numpy_alone():
    code = (
        "import sys, numpy; before = set(sys.modules); import streammetrics;"
        "added = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(added - sys.stdlib_module_names - {'numpy'})"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert loaded.stdout.strip() == "{'streammetrics'}"
