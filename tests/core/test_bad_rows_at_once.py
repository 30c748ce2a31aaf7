"""A refusal names every row that fails its check, so that they can be dropped in one step."""

import numpy as np
import pytest

import streammetrics as sm

NAN = np.nan


@pytest.mark.parametrize(
    ("accumulator", "truth", "values"),
    [
        (sm.ROCAccumulator(ignore=9), [9, 1, 0, 1, 0], [NAN, NAN, 0.5, NAN, 0.5]),
        (sm.ROCAccumulator(ignore=9), [9, 2, 0, 3, 1], [0.5] * 5),
        (sm.ROCAccumulator(ignore=9), [9, 0.5, 0, 0.25, 1], [0.5] * 5),
        (sm.CalibrationAccumulator(ignore=9), [9, 1, 0, 1, 0], [7, 1.5, 0.5, -1, 0.5]),
        (sm.ConfusionAccumulator([0, 1], ignore=9), [9, 1, 0, 1, 0], [5, 5, 0, 7, 1]),
        (sm.ConfusionAccumulator(ignore="-"), list("-abab"), [None, None, "a", None, "b"]),
        (
            sm.MulticlassROCAccumulator(ignore=9),
            [9, 1, 0, 1, 0],
            [[NAN, 0], [NAN, NAN], [0, 1], [0, NAN], [1, 0]],
        ),
    ],
)
def test_rows_are_those_of_the_batch_as_it_was_passed(accumulator, truth, values):
    with pytest.raises(sm.BadValueError) as refusal:
        accumulator.update(truth, values)
    assert refusal.value.rows.tolist() == [1, 3]
    assert accumulator.update(truth[::2], values[::2]).compute().n == 2
