"""A log beside the same rows in another format."""

import io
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


def frame(count, seed):
    return pd.read_csv(io.StringIO(HEADER + lines(count, seed)))


FORMS = {
    "parquet": lambda rows, name: rows.to_parquet(name),
    "32 bits": lambda rows, name: rows.astype({"score": "f4", "label": bool}).to_parquet(name),
    "sorted": lambda rows, name: rows.sort_values("score").to_parquet(name),
    "json lines": lambda rows, name: rows.to_json(name, orient="records", lines=True),
    "other columns": lambda rows, name: rows.iloc[:, ::-1].to_csv(name, sep=";"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("count", [20, 3000])
def test_the_same_rows_are_known_under_any_name(form, count):
    write("one", HEADER + lines(count, 5))
    FORMS[form](frame(count, 5), "two")
    for options in ({}, {"checkpoint": "kept"}, {"checkpoint": "kept"}):
        with pytest.raises(ValueError, match="one and two share rows"):
            replay(["one", "two"], **options)
    if form != "sorted":  # which shows only in the sum of all the rows
        assert merge("kept").rows == count
    replay("two", save="two.sm")
    with pytest.raises(ValueError, match="count twice"):
        merge(["kept", "two.sm"])


@pytest.mark.parametrize("form", ["parquet", "json lines"])
@pytest.mark.parametrize("part", [slice(900), slice(1000, 1600), slice(2950, None)])
def test_some_of_the_rows_are_known_in_another_format(form, part):
    frame(3000, 5).to_parquet("one")
    FORMS[form](pd.concat([frame(3000, 5)[part], frame(0 if part.stop else 3000, 6)]), "two")
    with pytest.raises(ValueError, match="share rows"):
        replay(["one", "two"])


def test_text_logs_that_differ_in_an_unused_column_both_count():
    for day in (1, 2):
        frame(3000, 5).assign(day=day).to_csv(f"{day}.csv", index=False)
    assert replay("?.csv").rows == 6000


def test_the_same_warm_up_is_no_overlap():
    for seed in (1, 2):
        pd.concat([frame(200, 0), frame(2000, seed)]).to_parquet(f"{seed}.parquet")
    assert replay("?.parquet").rows == 4400
