from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streammetrics.replay import BadRowError, replay
from tests.replay.helpers import replayed


def sizes(report):
    return [(key, report.result[key].n) for key in report.result]


def parquet(name, values):
    pq.write_table(
        pa.table({"g": values, "label": [1] * len(values), "pred": [1] * len(values)}), name
    )
    return name


def log_of(cells):
    return "g;label;pred\n" + "".join(f"{cell};1;1\n" for cell in cells)


def test_a_typed_number_is_one_group_whatever_its_type():
    columns = [
        pa.array([1, 100]),
        pa.array([1.0, 0.1, None, float("nan")]),
        pa.array([1.0, 0.1], pa.float32()),
        pa.array([Decimal("1.00"), Decimal("0.10"), Decimal("100.00")]),
    ]
    logs = [parquet(f"{number}.parquet", column) for number, column in enumerate(columns)]
    assert sizes(replay(logs, by="g")) == [(1, 4), (100, 2), ("(missing)", 2), ("0.1", 3)]


def test_text_keeps_its_spelling():
    assert list(replayed(log_of(["1.10", "1.1", "it's"]), by="g").result) == ["1.1", "1.10", "it's"]


def test_bands_hold_their_lower_edge_and_sort_by_it(small_chunks):
    cells = [-3, 2.5, 9.99, 10, "1e2", 20] * 50 + ["", "NA"]
    assert sizes(replayed(log_of(cells), bands="g=2.5,10,100")) == [
        ("[-inf, 2.5)", 50),
        ("[2.5, 10)", 100),
        ("[10, 100)", 100),
        ("[100, inf)", 50),
        ("(missing)", 2),
    ]


def test_an_edge_has_the_precision_of_the_cells():
    log = parquet("log.parquet", pa.array([0.7], pa.float32()))
    assert sizes(replay(log, bands={"g": [0.7]})) == [("[0.7, inf)", 1)]


def test_a_cell_that_is_in_no_band_is_a_bad_row():
    with pytest.raises(BadRowError, match="line 3, column 'g' is 'many': expected a number"):
        replayed(log_of([1, "many"]), bands="g=10", by="label")


def test_bands_cross_with_other_columns():
    text = "site,label,score\na,1,0.9\na,0,0.2\nb,0,0.7\n"
    report = replayed(text, by="site,score", bands="score=0.5")
    assert list(report.result) == [("a", "[-inf, 0.5)"), ("a", "[0.5, inf)"), ("b", "[0.5, inf)")]
