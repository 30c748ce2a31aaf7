"""RegressionAccumulator against scikit-learn, and against exact fractions where that rounds."""

import math
import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import streammetrics as sm
from streammetrics.counting.products import pieces

PEERS = {
    "mae": sk.mean_absolute_error,
    "mse": sk.mean_squared_error,
    "rmse": sk.root_mean_squared_error,
    "r2": sk.r2_score,
    "explained_variance": sk.explained_variance_score,
}


def fitted(*batch, **settings):
    return sm.RegressionAccumulator(**settings).update(*batch).compute()


def sample(shape, offset=0.0, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=shape) * 3 + offset
    return truth, truth + rng.normal(0.3, 1, shape), rng.pareto(2, shape[0]) + 0.01


@pytest.mark.parametrize("shape", [(20,), (20_000,), (30, 3), (9000, 2), (100, 200)])
@pytest.mark.parametrize("offset", [0, 1e9, -1e9])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_equals_scikit_learn(shape, offset, weighted):
    truth, predicted, weights = sample(shape, offset)
    weights = weights if weighted else None
    result = fitted(truth, predicted, weights)
    for name, peer in PEERS.items():
        each = peer(truth, predicted, sample_weight=weights, multioutput="raw_values")
        assert [getattr(result[x], name) for x in result] == pytest.approx(each, rel=1e-9)
        assert getattr(result, name) == pytest.approx(each.mean(), rel=1e-9)
    pooled = sk.r2_score(truth, predicted, sample_weight=weights, multioutput="variance_weighted")
    assert result.variance_weighted_r2 == pytest.approx(pooled, rel=1e-9)
    assert result.bias == pytest.approx(np.average(predicted - truth, 0, weights).mean())


@pytest.mark.parametrize("rows", [10, 300])
def test_r2_is_exact_where_targets_differ_in_their_last_bits(rows):
    rng = np.random.default_rng(0)
    truth, predicted = 1e15 + rng.integers(5, size=(2, rows)) / 8
    weights = rng.random(rows)
    y, p, w = (np.array(list(map(Fraction, x))) for x in (truth, predicted, weights))
    spread = (w * (y - (w * y).sum() / w.sum()) ** 2).sum()
    wanted = float(1 - (w * (y - p) ** 2).sum() / spread)
    assert fitted(truth, predicted, weights).r2 == pytest.approx(wanted, rel=1e-14)


@given(st.floats(1e-100, 1e100), st.floats(1e-100, 1e100))
def test_the_pieces_of_a_product_add_up_to_it(first, second):
    found = [piece.item() for piece in pieces(np.array([first]), np.array([second]))]
    assert min(found) >= 0
    assert sum(map(Fraction, found)) == Fraction(first) * Fraction(second)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ([2, 2, 2], [2, 2, 2]),
        ([2, 2, 2], [2, 2, 3]),
        ([2, 2, 2], [3, 3, 3]),
        ([1, 2, 3], [3, 2, 1]),
        ([[1, 5], [1, 6]], [[1, 5], [1, 8]]),
        ([[1, 5], [1, 5]], [[1, 5], [1, 8]]),
        ([True, False], [0.5, 0.25]),
    ],
)
def test_edge_cases_are_those_of_scikit_learn(truth, predicted):
    result = fitted(truth, predicted)
    for name, peer in PEERS.items():
        assert getattr(result, name) == pytest.approx(peer(truth, predicted)), name
    pooled = sk.r2_score(truth, predicted, multioutput="variance_weighted")
    assert result.variance_weighted_r2 == pytest.approx(pooled)


def test_one_row_has_no_r2_and_a_constant_is_known_exactly():
    with warnings.catch_warnings(action="ignore"):
        assert math.isnan(sk.r2_score([1], [2]))
    assert math.isnan(fitted([1], [2]).r2)
    assert fitted([1], [2]).mae == 1
    assert fitted([0.1] * 3, [0.1, 0.1, 0.2], [0.1, 0.7, 1e-9]).r2 == 0


def _wide(rng, shape):
    return rng.normal(size=shape) * 10.0 ** rng.integers(-320, 90, shape)


DRAWS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "float32": lambda rng, shape: rng.normal(size=shape).astype(np.float32),
    "far": lambda rng, shape: rng.normal(size=shape) + 1e9,
    "counts": lambda rng, shape: rng.poisson(0.5, shape),
    "full": lambda rng, shape: np.full(shape, 2 - 2.0**-52),
    "nearly full": lambda rng, shape: rng.uniform(1.99, 2, shape) * rng.choice([-1, 1], shape),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-160,
    "spread": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-9, 9, shape),
    "wide": _wide,
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("shape", [(9000,), (4200, 9), (8192, 3), (300, 40)])
@pytest.mark.parametrize("weigh", [None, DRAWS["normal"], DRAWS["counts"], _wide])
def test_whole_blocks_and_single_rows_give_the_same_bytes(draw, shape, weigh):
    rng = np.random.default_rng(0)
    batch = draw(rng, shape), draw(rng, shape), weigh and abs(weigh(rng, shape[0]))
    whole = sm.RegressionAccumulator().update(*batch)
    groups = sm.Grouped(whole).update(*batch, by=np.arange(shape[0]) % 2)
    pooled = whole.empty().replace_state(groups.state()["groups"].whole())
    assert pooled == whole == sm.from_bytes(whole.to_bytes())


def test_every_type_of_column_gives_the_same_bytes():
    truth, predicted, _ = sample((50, 2))
    wanted = sm.RegressionAccumulator().update(truth[:, 0], predicted[:, 0])
    for convert in (list, pd.Series, pl.Series, pa.array, lambda x: x[:, None]):
        assert wanted.empty().update(convert(truth[:, 0]), predicted[:, 0]) == wanted
    wanted = sm.RegressionAccumulator(["a", "b"]).update(truth, predicted)
    for frame in (pd.DataFrame, pl.DataFrame, pa.table):
        frames = [frame({"a": x[:, 0], "b": x[:, 1]}) for x in (truth, predicted)]
        assert wanted.empty().update(*frames) == wanted
    assert wanted.compute().scalars()["rmse_b"] == wanted.compute()["b"].rmse


def test_more_axes_need_outputs():
    truth, predicted, _ = sample((4, 5, 3))
    with pytest.raises(ValueError, match="set outputs=1 to count each entry"):
        fitted(truth, predicted)
    mask = truth > 0
    pixels = fitted(truth, predicted, mask, outputs=1)
    assert pixels.to_dict() == fitted(truth[mask], predicted[mask]).to_dict()
    steps = fitted(truth, predicted, outputs=3)
    assert steps.to_dict() == fitted(truth.reshape(-1, 3), predicted.reshape(-1, 3)).to_dict()


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        (([1, 2], [1, np.nan]), r"y_pred\[1\] is nan: values must be numbers"),
        (([1, None], [1, 2]), r"y_true\[1\] is None"),
        ((["1", "2"], [1, 2]), r"y_true\[0\] is '1'"),
        (([1, 2], np.float32([1, np.inf])), r"y_pred\[1\] is inf: values must be finite"),
        (([[1, 2], [3, -1e200]], [[1, 2], [3, 4]]), r"y_true\[1, 1\] is -1e\+200"),
        (([1, 2], [1, 2], [1, 1e200]), r"sample_weight\[1\]"),
        (([1, 2], [[1, 2], [3, 4]]), r"y_pred has shape \(2, 2\), but y_true has shape \(2,\)"),
        (([[1, 2]], [[1, 2]], [[1, 2]]), r"sample_weight\[0, 1\] is 2: a row has one weight"),
        (([[1, 2]], [[1, 2]]), "outputs is 2, but earlier rows had 1"),
    ],
)
def test_a_bad_batch_is_refused_whole(batch, message):
    accumulator = sm.RegressionAccumulator().update([1], [2])
    before = accumulator.to_bytes()
    with pytest.raises(ValueError, match=message):
        accumulator.update(*batch)
    assert accumulator.to_bytes() == before


def test_outputs_cannot_be_mixed_up():
    frame = pd.DataFrame({"price": [1.0, 2.0], "units": [30.0, 40.0]})
    swapped = frame[["units", "price"]]
    with pytest.raises(ValueError, match="put them in the order"):
        fitted(frame, swapped)
    with pytest.raises(ValueError, match="put them in the order"):
        fitted(swapped, swapped.to_numpy(), outputs=["price", "units"])
    seen = sm.RegressionAccumulator().update(frame, frame)
    with pytest.raises(ValueError, match="give them in one order"):
        seen.merge(seen.empty().update(swapped, swapped))
    with pytest.raises(ValueError, match="earlier rows had 2"):
        seen.merge(seen.empty().update([1], [1]))


@pytest.mark.parametrize("shape", [(40,), (40, 3)])
def test_a_loss_counts_once_for_each_sample(shape):
    truth, predicted, _ = sample(shape)
    both = sm.Collection(fit=sm.RegressionAccumulator(), loss=sm.MeanAccumulator("loss"))
    for part in (slice(33), slice(33, None)):
        both.update(truth[part], predicted[part], loss=((truth - predicted)[part] ** 2).mean())
    result = both.compute()
    assert result["loss"].mean == pytest.approx(result["fit"].mse)


def test_groups_read_as_columns_and_know_which_way_is_better():
    truth, predicted, _ = sample((600, 2), 1e9)
    shops = np.arange(600) % 3
    predicted[shops == 1] += 5
    template = sm.RegressionAccumulator(["price", "units"])
    grouped = sm.Grouped(template).update(truth, predicted, by=shops)
    result = grouped.compute()
    for name in result.overall.scalars().keys() - {"n"}:
        column = template.column(grouped.state()["groups"].inner, name, 0.0)
        assert column.tolist() == [group.scalars()[name] for group in result.values()]
    assert {result.worst(name) for name in ("mae", "mse", "rmse", "r2", "rmse_units")} == {1}
    with pytest.raises(ValueError, match="higher_is_better"):
        result.worst("bias")


def test_a_jackknife_gives_the_usual_interval_of_a_mean():
    truth, predicted, _ = sample((4000,), 1e9)
    jackknife = sm.Jackknife(sm.RegressionAccumulator())
    result = jackknife.update(truth, predicted, unit=np.arange(4000)).compute()
    low, high = result.interval("bias")
    assert (high - low) / 2 == pytest.approx(1.96 / 4000**0.5, rel=0.15)
    low, high = result.interval("r2")
    assert 0.86 < low < sk.r2_score(truth, predicted) < high < 0.9
