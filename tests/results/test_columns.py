"""A fast column agrees with each group's own result, and that with the group's rows alone."""

import numpy as np
import pytest
from scipy.special import softmax

import streammetrics as sm
from streammetrics.results.metrics import lookup
from streammetrics.results.metrics.names import dotted_paths

pytestmark = pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning")

ROWS, GROUPS = 120, 20
WEIGHTS = {
    "none": lambda rng: np.ones(ROWS),
    "fractional": lambda rng: rng.random(ROWS) * 10.0 ** rng.integers(-20, 20, ROWS),
    "huge": lambda rng: rng.random(ROWS) * 1e300,
}


def labelled(labels):
    def draw(rng):
        truth, other = rng.choice(np.array(labels, object), (2, ROWS))
        return {"y_true": truth, "y_pred": np.where(rng.random(ROWS) < 0.5, truth, other)}

    return draw


def binary(rng):
    return {"y_true": rng.integers(2, size=ROWS), "y_score": rng.random(ROWS).round(2)}


def infinite_logits(rng):
    logits = np.where(rng.random(ROWS) < 0.03, np.inf, rng.normal(size=ROWS))
    return {"y_true": rng.integers(2, size=ROWS), "y_score": logits}


def classes(count):
    def draw(rng):
        scores = softmax(rng.normal(size=(ROWS, count)), axis=1)
        return {"y_true": rng.integers(count, size=ROWS), "y_score": scores}

    return draw


def unseen_class(rng):
    """Class 1 has a column of scores, but is never true and never predicted."""
    scores = rng.random((ROWS, 3)) * [1, 0, 1]
    return {"y_true": 2 * rng.integers(2, size=ROWS), "y_score": scores}


def multilabel(rng):
    truth = rng.choice([-1, 0, 1], (ROWS, 3), p=[0.1, 0.7, 0.2])
    return {"y_true": truth, "y_score": rng.random((ROWS, 3)) ** 3}


KINDS = {
    "confusion": (sm.ConfusionAccumulator([0, 1]), labelled([0, 1])),
    "odd labels": (
        sm.ConfusionAccumulator([7, "a.b", "猫"], ignore="a.b"),
        labelled([7, "a.b", "猫"]),
    ),
    "found labels": (sm.ConfusionAccumulator(), labelled([-1, 2, 3])),
    "many labels": (sm.ConfusionAccumulator(range(60), ignore=3), labelled(range(60))),
    "threshold": (sm.ConfusionAccumulator(threshold=0.5), binary),
    "argmax": (sm.ConfusionAccumulator(), unseen_class),
    "multilabel": (sm.MultilabelConfusionAccumulator(threshold=0.5, ignore=-1), multilabel),
    "roc": (sm.ROCAccumulator(), binary),
    "crowded roc": (sm.ROCAccumulator(max_bins=4), binary),
    "class roc": (sm.MulticlassROCAccumulator(ignore=2), classes(3)),
    "crowded label roc": (sm.MultilabelROCAccumulator(max_bins=4, ignore=-1), multilabel),
    "calibration": (sm.CalibrationAccumulator(5, scale="logit"), infinite_logits),
    "calibration of 2": (sm.CalibrationAccumulator(5), classes(2)),
    "calibration of 4": (sm.CalibrationAccumulator(5), classes(4)),
    "top k": (sm.TopKAccumulator([1, 3]), classes(4)),
    "mean": (sm.MeanAccumulator(), lambda rng: {"values": rng.normal(size=ROWS)}),
}
# Each wraps a template, and has the prefix of its metrics' names.
CONTAINERS = {
    "collection": (lambda inner: sm.Collection(a=inner, b=sm.MeanAccumulator("loss")), "a_"),
    "window": (lambda inner: sm.Window(inner, 2), ""),
    "groups": (lambda inner: sm.Grouped(inner, "inner"), ""),
    "all": (lambda inner: sm.Window(sm.Collection(a=sm.Grouped(inner, "inner")), 2), "a."),
}


def batch_of(kind, weights="none"):
    rng = np.random.default_rng(0)
    batch = KINDS[kind][1](rng) | {"sample_weight": WEIGHTS[weights](rng)}
    # Squared, so that some groups are large and others have a single row.
    keys = {"user": (GROUPS * rng.random(ROWS) ** 2).astype(int), "inner": np.arange(ROWS) % 2}
    return batch | keys | {"step": rng.integers(3, size=ROWS), "loss": rng.random(ROWS)}


def assert_columns_agree(result, parts, names):
    """Returns the names that have a fast column."""
    fast = [name for name in names if result._fast_column(name) is not None]
    for name, column in zip(fast, result.bounded_columns(fast), strict=True):
        expected = list(map(lookup.reader(name, result.representatives()).read, parts))
        np.testing.assert_allclose(np.array(column).T, expected, 1e-9, 1e-12, err_msg=name)
    return set(fast)


def metric_names(template, batch):
    result = template.empty().update(batch).compute()
    ends = {f"{name}_{end}" for name in result.bounds() for end in ("low", "high")}
    return result, [name for name in result.scalars() if name not in ends][:40]


@pytest.mark.parametrize(
    ("weights", "zero_division"), [("none", 0), ("fractional", np.nan), ("huge", 1)]
)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind(kind, weights, zero_division):
    template, batch = KINDS[kind][0], batch_of(kind, weights)
    result = sm.Grouped(template, "user").update(batch).compute(zero_division)
    alone = [
        template.empty()
        .update({name: column[batch["user"] == key] for name, column in batch.items()})
        .compute(zero_division)
        for key in result
    ]
    assert [part.to_dict() for part in result.values()] == [part.to_dict() for part in alone]
    overall, names = metric_names(template, batch)
    if weights == "fractional" and kind != "many labels":  # reading a path from each group is slow
        names += dotted_paths(overall.to_dict())
    assert assert_columns_agree(result, alone, names) >= {"n", *overall.headline()}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_in_a_container(kind, container):
    (wrap, prefix), template, batch = CONTAINERS[container], KINDS[kind][0], batch_of(kind)
    steps = {"step": batch.pop("step")} if container in ("window", "all") else {}
    result = sm.Grouped(wrap(template), "user").update(batch, **steps).compute()
    overall, names = metric_names(template, batch)
    fast = assert_columns_agree(result, list(result.values()), [prefix + name for name in names])
    assert fast >= {prefix + name for name in overall.headline()}


@pytest.mark.parametrize("kind", KINDS)
def test_groups_inside_containers(kind):
    template, batch = KINDS[kind][0], batch_of(kind)
    inner = sm.Collection(users=sm.Grouped(template, "user"))
    accumulator = sm.Window(sm.Grouped(inner, "inner"), 2)
    result = accumulator.update(batch, step=batch.pop("step")).compute()
    for part in (result[0], result.overall):
        users = part["users"]
        assert assert_columns_agree(users, list(users.values()), metric_names(template, batch)[1])


def test_a_group_in_which_a_member_has_no_rows():
    members = {
        "at": sm.ConfusionAccumulator(threshold=0.5, ignore=-1),
        "roc": sm.ROCAccumulator(ignore=-1),
        "p": sm.CalibrationAccumulator(ignore=-1),
        "score": sm.MeanAccumulator("y_score"),
    }
    batch = {"y_true": [0, 1, -1], "y_score": [0.2, 0.7, 0.5]}
    result = sm.Grouped(sm.Collection(**members)).update(batch, by=[1, 1, 2]).compute()
    names = list(result.overall.scalars())
    assert assert_columns_agree(result, list(result.values()), names) == set(names)


@pytest.mark.parametrize("kind", KINDS)
def test_an_unknown_metric_has_no_column(kind):
    result = sm.Grouped(KINDS[kind][0], "user").update(batch_of(kind)).compute()
    for name in ("f1_99", "classes.99.f1", "classes.0.acu", "accuracy_low", "top_2", "macro_acu"):
        with pytest.raises(KeyError, match="no metric"):
            result.column(name)


@pytest.mark.parametrize("kind", KINDS)
def test_no_groups_have_empty_columns(kind):
    result = sm.Grouped(KINDS[kind][0]).compute()
    assert all(result.column(name).shape == (0,) for name in result.overall.scalars())
