"""However a log was saved, it gives the clean file's state."""

import csv
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics.replay import replay
from streammetrics.replay.reading.whole import sizes
from streammetrics.replay.sources.streams import zstd
from tests.replay.helpers import HEADER, columns, lines, replayed, rows, state_of, write

COUNT = 300
CLEAN = HEADER + lines(COUNT)
FIRST, SECOND = "".join(CLEAN.splitlines(True)[:150]), "".join(CLEAN.splitlines(True)[150:])


def each_row(pattern):
    return "".join(pattern.format(*row) for row in rows(COUNT))


def as_parquet(table, **options):
    sink = io.BytesIO()
    pq.write_table(pa.table(table), sink, **options)
    return sink.getvalue()


def expected():
    truth, predicted, scores = columns(COUNT)
    collection = sm.Collection(
        confusion=sm.ConfusionAccumulator(),
        roc=sm.ROCAccumulator(),
        calibration=sm.CalibrationAccumulator(),
    )
    return collection.update(y_true=truth, y_pred=predicted, y_score=scores)


TABLE = dict(zip(("label", "pred", "score"), columns(COUNT), strict=True))
RECORDS = each_row('{{"label": {}, "pred": {}, "score": {}}}\n')
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  label   pred  score\n" + each_row("{:6} {:6} {:<12}\n"),
    "savetxt": "# label pred score\n" + each_row("{:.18e} {:.18e} {:.18e}\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": HEADER + each_row('{}|{}|"{}"\n').replace(".", ",").replace("|", ","),
    "percent": HEADER + "".join(f"{t},{p},{s * 100:.3f}%\n" for t, p, s in rows(COUNT)),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": FIRST.replace("\n", "\r\n") + SECOND,
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "titles": 'sep=,\nRun 7: label, pred and score\n"v2",,\n\n' + CLEAN,
    "title over spaces": "label and score by run\n" + CLEAN.replace(",", " "),
    "blank rows": "\n,,\n" + FIRST + "\n,,\n   \n,\n" + SECOND + ",,\n\n",
    "joined with cat": FIRST + "\ufeff" + HEADER + SECOND,
    "header case and spaces": " LABEL , Pred,Score \n" + lines(COUNT),
    "spaced usual names": "True Label,Pred-Label,Probability\n" + lines(COUNT),
    "index column": "," + HEADER + each_row("7,{},{},{}\n"),
    "separator at the end": CLEAN.replace("\n", ",\n"),
    "padded": HEADER + each_row("{} , {} ,  {}\n"),
    "padded quotes": HEADER + each_row('"{}" ,   "{}", "{}"\n'),
    "label spellings": HEADER + "".join(f"{bool(t)},+{p}.0,{s}\n" for t, p, s in rows(COUNT)),
    "line ends in quotes": "text," + HEADER + each_row('"a,""b""\n1,1,1,0.5\n",{},{},{}\n'),
    "quotes in words": "text," + HEADER + each_row('a 5" nail,{},{},{}\n'),
    "bare quotes": ("text," + HEADER + each_row('"Hi" he said,{},{},{}\n')).replace(",", "\t"),
    "unused latin-1": ("text," + HEADER + each_row("é,{},{},{}\n")).encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": gzip.compress(FIRST.encode()) + gzip.compress(SECOND.encode()),
    "zstd frames": zstd.compress(FIRST.encode()) + zstd.compress(SECOND.encode()),
    "json": RECORDS,
    "json, windows": "\ufeff" + RECORDS.replace("\n", "\r\n\r\n"),
    "json text": each_row('{{"Label": "{}", "pred": {}.0, "score": " {}", "x": [1]}}\n'),
    "json gzip": gzip.compress(RECORDS.encode()),
    "parquet": as_parquet(TABLE, row_group_size=70),
    "parquet gzip": gzip.compress(as_parquet(TABLE)),
    "parquet bool, float": as_parquet(
        TABLE | {"label": TABLE["label"] == 1, "pred": TABLE["pred"] * 1.0}
    ),
    "parquet text": as_parquet({name: column.astype(str) for name, column in TABLE.items()}),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.parametrize("chunked", [False, True])
def test_a_log_gives_the_state_of_its_rows(name, chunked, request, monkeypatch):
    if chunked:
        request.getfixturevalue("small_chunks")
        monkeypatch.setattr(sizes, "CHUNK_CELLS", 90)
    assert state_of(SAME[name]) == expected()


def test_metrics_match_scikit_learn():
    truth, _, scores = columns(COUNT)
    weights = np.random.default_rng(1).lognormal(size=COUNT)
    body = "".join(f"{t},{s},{w}\n" for t, s, w in zip(truth, scores, weights, strict=True))
    report = replayed("y_true,prob,w\n" + body, weight="w", threshold=0.6)
    for path, metric, values in [
        ("confusion.accuracy", metrics.accuracy_score, scores >= 0.6),
        ("roc.auc", metrics.roc_auc_score, scores),
        ("calibration.log_loss", metrics.log_loss, scores),
    ]:
        assert report.value(path) == pytest.approx(metric(truth, values, sample_weight=weights))


@pytest.mark.parametrize("row", ["{},{}\n", '{{"label": {}, "score": {}}}\n'])
def test_a_late_fraction_is_not_rounded_to_the_type_of_the_first_rows(row):
    body = (row.format(0, 0) + row.format(1, 1)) * 30_000 + row.format(1, 0.4)
    report = replayed("label,score\n" * (row[1] == "}") + body)
    assert report["roc"].roc_curve()[2].tolist() == [np.inf, 1, 0.4, 0]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_without_a_header_columns_are_numbers(separator):
    text = lines(COUNT).replace(",", separator)
    text = text.replace(".", ",") if separator == ";" else text
    assert state_of(text, no_header=True, true=1, pred="2", score="3") == expected()
    with pytest.raises(ValueError, match="--no-header"):
        replayed(text)


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_nested_fields_and_score_arrays(kind):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(3, size=60), rng.dirichlet([1, 1, 1], 60)
    records = [
        {"y": {"it's": "abc"[t]}, "out": {"p": s, "by": dict(zip("abc", s, strict=True))}}
        for t, s in zip(truth, scores.tolist(), strict=True)
    ]
    content = "".join(json.dumps(record) + "\n" for record in records)
    content = content if kind == "json" else as_parquet(pa.Table.from_pylist(records))
    array = replayed(content, true="Y.it's", score="out.p", labels=list("abc"))
    assert array.accumulator == state_of(content, true="y.it's", score="out.by.*")
    assert array["roc"].macro.auc == pytest.approx(
        metrics.roc_auc_score(truth, scores, multi_class="ovr")
    )
    assert array["confusion"].accuracy == (scores.argmax(1) == truth).mean()


def test_names_with_quotes_and_brackets_are_just_names():
    names = ["a\"b'); DROP--", "p[0].x", "s, *"]
    options = dict(zip(("true", "pred", "score"), names, strict=True))
    text = io.StringIO()
    csv.writer(text).writerows([names, *rows(COUNT)])
    records = "".join(json.dumps(dict(zip(names, r, strict=True))) + "\n" for r in rows(COUNT))
    write("it's 1.log", "decoy")
    for content in (
        text.getvalue(),
        records,
        as_parquet(dict(zip(names, TABLE.values(), strict=True))),
    ):
        assert replay(write("it's [1].log", content), **options).accumulator == expected()


def test_several_logs_may_differ_in_format_and_column_order():
    write("a.csv", HEADER + lines(20, 1))
    write("b.csv", "score;y_true;pred\n" + "".join(f"{s};{t};{p}\n" for t, p, s in rows(9, 2)))
    write("empty.csv", "")
    write("header.csv", HEADER)
    write("c.parquet", as_parquet(TABLE))
    whole = state_of(HEADER + lines(20, 1) + lines(9, 2) + lines(COUNT))
    assert replay(["*.csv", "c.parquet"]).accumulator == whole
    with pytest.raises(ValueError, match=r"d\.csv has other columns"):
        replay(["a.csv", write("d.csv", "label,score\n1,0.5\n")])
    with pytest.raises(ValueError, match="count twice"):
        replay(["a.csv", "./a.*"])


def test_many_labels_that_keep_arriving(small_chunks, monkeypatch):
    monkeypatch.setattr("streammetrics.replay.query.labels._MOST_KNOWN", 50)
    truth = [f"c'{row // 4}" for row in range(600)]
    predicted = [f"c'{row % 97}" for row in range(600)]
    body = "".join(f"{t},{p}\n" for t, p in zip(truth, predicted, strict=True))
    wanted = sm.Collection(confusion=sm.ConfusionAccumulator()).update(truth, predicted)
    assert state_of("label,pred\n" + body) == wanted


def test_another_encoding_must_be_named():
    content = "label,pred\nthé,thé\ncafé,thé\n".encode("cp1252")
    with pytest.raises(ValueError, match=r"line 2 .*--encoding"):
        replayed(content)
    assert replayed(content, encoding="cp1252")["confusion"].labels == ("café", "thé")


@pytest.mark.parametrize(
    ("scores", "weights", "total"),
    [
        (("0.25", "0.5"), ("1,200", "1,250.5"), 2450.5),
        (("0,25", "0,5"), ("1.200", "1.250,5"), 2450.5),
        (("0,25", "0,5"), ("1,200", "1\xa0250,5"), 1251.7),
        (("0.25", "0.5"), ("1.200", "TRUE"), 2.2),
    ],
)
def test_thousands_follow_the_decimal_mark_of_the_log(scores, weights, total):
    body = "".join(f"1;{s};{w}\n" for s, w in zip(scores, weights, strict=True))
    assert replayed("label;score;w\n" + body, weight="w")["roc"].support == total


def test_a_number_that_could_be_thousands_is_refused():
    with pytest.raises(ValueError, match=r"line 2, column 'w' is '1,200'.*thousands"):
        replayed("label;pred;w\n1;1;1,200\n", weight="w")


@pytest.mark.parametrize("name", ["gzip", "zstd frames", "parquet"])
def test_a_file_that_was_cut_short_is_refused(name):
    with pytest.raises(ValueError, match=r"content\.txt"):
        replayed(SAME[name][:-20])
