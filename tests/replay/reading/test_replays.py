"""What the reader takes gives the right numbers in a whole replay."""

import json

import pyarrow as pa
import pytest

from streammetrics.replay import BadRowError, replay
from tests.replay.helpers import replayed, state_of, write
from tests.replay.reading.helpers import as_parquet
from tests.replay.reading.test_text import TAGGED
from tests.replay.reading.test_whole import LOGS, ROWS


@pytest.mark.parametrize("name", LOGS)
def test_every_kind_of_table_gives_the_state_of_its_rows(name):
    log = LOGS[name]()
    log = write("log", log) if isinstance(log, str | bytes) else log
    text = "label,score\n" + "".join(f"{label},{score}\n" for label, score in ROWS)
    assert replay(log, pos_label="cat").accumulator == state_of(text, pos_label="cat")


@pytest.mark.parametrize("separator", "\t ")
def test_a_taggers_output(separator):
    report = replayed(TAGGED.replace(" ", separator))
    assert (report.rows, report["confusion"].accuracy) == (5, 0.6)


@pytest.mark.parametrize("closing", ['x"', "x"])
@pytest.mark.parametrize("checkpoint", [None, "state.sm"])
def test_an_open_quote_loses_no_row(closing, checkpoint):
    cells = ["x"] * 100_000
    cells[100], cells[90_000] = '"x', closing
    text = "label,pred,note\n" + "".join(f"1,1,{cell}\n" for cell in cells)
    assert replayed(text, checkpoint=checkpoint).rows == 100_000


def test_fields_and_classes_that_appear_after_the_first_rows():
    first = json.dumps({"label": "a", "p": {"a": 0.6, "b": 0.4}}) + "\n"
    late = json.dumps({"label": "a", "p": {"a": 0.06, "b": 0.04, "c": 0.9}, "site": "x"}) + "\n"
    text = first * 4000 + late * 4000
    with pytest.raises(BadRowError, match=r"line 4001 .*a class that the first rows lack"):
        replayed(text, score="p.*")
    report = replayed(text, score="p.b", pos_label="a", by="site").to_dict()
    assert {key: group["rows"] for key, group in report["groups"].items()} == {
        "(missing)": 4000,
        "x": 4000,
    }


def test_a_part_with_no_rows_shows_no_classes_and_does_no_harm():
    table = pa.table({"label": [0, 1], "score": [[0.75, 0.25], [0.75, 0.25]]})
    write("a.parquet", as_parquet(table[:0]))
    write("b.parquet", as_parquet(table))
    write("c.csv", "label,score\n")
    assert replay(["?.parquet", "c.csv"])["confusion"].accuracy == 0.5
    with pytest.raises(ValueError, match="no rows"):
        replay("c.csv")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a_t,b_t,a_p,b_p\n1,1,1,0\n0,1,0,1\n", {"true": "*_t", "pred": "*_p"}),
        ('{"label": ["a", "b"], "pred": ["a"]}\n{"label": ["b"], "pred": ["b"]}\n', {}),
        ('label,pred\n"[1, 1]","[1, 0]"\n"[0, 1]","[0, 1]"\n', {}),
    ],
)
def test_multilabel_rows(text, options):
    assert replayed(text, labels=["a", "b"], **options).value("confusion.micro.f1") == 0.8
