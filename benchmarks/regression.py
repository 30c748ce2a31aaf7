"""MAE, MSE, RMSE and R² from one pass. Each library gets its own array type."""

import numpy as np
import torch
import torchmetrics
from sklearn import metrics as sklearn

from benchmarks.harness import Case, run, sliced
from streammetrics import Grouped, RegressionAccumulator


def targets(shape, dtype=np.float64, offset=0):
    rng = np.random.default_rng(0)
    truth = rng.normal(offset, 3, shape)
    return truth.astype(dtype), (truth + rng.normal(size=shape)).astype(dtype)


def ours(batches):
    result = run(RegressionAccumulator(), batches)
    return result.mae + result.mse + result.r2


def with_torchmetrics(batches):
    """The RMSE follows from the MSE, so it is not counted again."""
    metrics = torchmetrics.MeanAbsoluteError, torchmetrics.MeanSquaredError, torchmetrics.R2Score
    metrics = [metric() for metric in metrics]
    for batch in batches:
        for metric in metrics:
            metric.update(*batch)
    return sum(metric.compute().item() for metric in metrics)


def streamed(shape, batch, dtype):
    truth, predicted = targets(shape, dtype)
    arrays = sliced(truth, predicted, batch=batch)
    tensors = sliced(torch.from_numpy(predicted), torch.from_numpy(truth), batch=batch)
    swapped = [pair[::-1] for pair in tensors]
    outputs = f"{shape[1]} outputs, " if shape[1:] else ""
    return Case(
        f"Regression, {outputs}{shape[0]:,} rows of {np.dtype(dtype)} in batches of {batch:,}",
        shape[0],
        lambda: ours(arrays),
        {"torchmetrics": lambda: with_torchmetrics(tensors)},
        others={"streammetrics, given tensors": lambda: ours(swapped)},
        tolerance=1e-3,  # it sums in float32
    )


def against_scikit_learn(title, *columns):
    batches, weights = sliced(*columns, batch=65536), columns[2] if columns[2:] else None
    peers = sklearn.mean_absolute_error, sklearn.mean_squared_error, sklearn.r2_score

    def peer():
        return sum(metric(*columns[:2], sample_weight=weights) for metric in peers)

    return Case(
        title, len(columns[0]), lambda: ours(batches), {"scikit-learn": peer}, tolerance=1e-9
    )


def grouped(rows, groups):
    truth, predicted = targets(rows)
    keys = np.random.default_rng(1).integers(groups, size=rows)

    def r2_of_each():
        accumulator = Grouped(RegressionAccumulator()).update(truth, predicted, by=keys)
        return accumulator.compute().column("r2")

    return Case(
        f"Regression, R² of {groups:,} groups in {rows:,} rows",
        rows,
        r2_of_each,
        {},
        tolerance=None,
    )


def cases(rows=4_000_000):
    for dtype in (np.float32, np.float64):
        for count, batch in ((rows // 40, 32), (rows // 8, 256), (rows, 4096), (rows, 65536)):
            yield streamed((count,), batch, dtype)
        yield streamed((rows,), rows // 4, dtype)
    yield streamed((rows // 16, 8), 256, np.float32)
    yield against_scikit_learn("Regression, targets near 1e9", *targets(rows, offset=1e9))
    weights = np.random.default_rng(1).random(rows)
    yield against_scikit_learn("Weighted regression", *targets(rows), weights)
    yield grouped(rows // 4, rows // 40)
