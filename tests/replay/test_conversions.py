"""A log beside the same rows in another format."""

import os

import pandas as pd
import pytest

from streammetrics.replay import merge, replay
from tests.replay.helpers import HEADER, lines, write


@pytest.fixture(autouse=True)
def both_formats(in_empty_folder):
    os.mkdir("logs")
    pd.read_csv(write("logs/a.csv", HEADER + lines(50))).to_parquet("logs/a.parquet")


@pytest.mark.parametrize("options", [{}, {"checkpoint": "kept"}])
def test_they_do_not_count_twice(options):
    for _ in range(2):  # a checkpoint must not have taken in the second
        with pytest.raises(ValueError, match="one log in two formats"):
            replay("logs", **options)


def test_their_states_do_not_merge():
    replay("logs/a.csv", save="1.sm")
    replay("logs/a.parquet", save="2.sm")
    with pytest.raises(ValueError, match="would count twice"):
        merge(["1.sm", "2.sm"])


def test_other_rows_under_one_name_count():
    assert replay("logs", allow_repeats=True).rows == 100
    write("logs/a.csv", HEADER + lines(70, seed=1))
    assert replay("logs").rows == 120
