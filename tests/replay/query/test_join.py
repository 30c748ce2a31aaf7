import json
import os
import random
import tempfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streammetrics.replay import BadRowError, replay
from streammetrics.replay.query.joining import records
from tests.replay.helpers import command, replayed, write

COUNTS = ("rows", "duplicates", "duplicate_labels", "unlabelled", "unmatched_labels", "filtered")


def joined(log, truth, **options):
    options.setdefault("id", "id")
    return replay(write("log.csv", log), truth=write("truth.csv", truth), **options)


def counts(report):
    summary = report.to_dict()
    return {name: summary[name] for name in COUNTS if summary[name]}


def csv(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def parquet(name, **columns):
    pq.write_table(pa.table(columns), name)
    return name


@pytest.mark.parametrize("seed", range(9))
def test_a_join_equals_one_made_with_dictionaries(seed, small_chunks, monkeypatch):
    monkeypatch.setattr("streammetrics.replay.query.joining.join.BYTES_AT_ONCE", 2000)
    rng, keep = random.Random(seed), (None, "first", "last")[seed % 3]
    spell = [int, "request-{:020}".format, lambda n: n if n % 2 else f"r{n}"][seed // 3]

    def deliveries(make):
        said = {n: make() for n in range(-20, 130)}
        numbers = rng.choices(list(said), k=200)
        return [(spell(n), *(make() if keep else said[n])) for n in numbers]

    log = deliveries(lambda: (round(rng.random(), 3), rng.choice("abx")))
    truth = deliveries(lambda: (rng.randrange(2), rng.randint(1, 3)))
    wanted = [row for row in log if row[2] != "x"]
    rows, labels = (
        {row[0]: row[1:] for row in (side if keep == "last" else reversed(side))}
        for side in (wanted, truth)
    )
    options = {"by": "site", "weight": "w"}
    report = joined(
        csv("id,score,site", log),
        csv("id,label,w", truth),
        keep=keep,
        where="site != 'x'",
        **options,
    )
    expected = [(*rows[id_], *labels[id_]) for id_ in rows if id_ in labels]
    assert (
        report.accumulator == replayed(csv("score,site,label,w", expected), **options).accumulator
    )
    assert counts(report) == {
        "rows": len(expected),
        "duplicates": len(wanted) - len(rows),
        "duplicate_labels": len(truth) - len(labels),
        "unlabelled": len(rows) - len(expected),
        "unmatched_labels": len(labels.keys() - {row[0] for row in log}),
        "filtered": len(log) - len(wanted),
    }


def test_ids_that_share_half_a_key_stay_apart():
    keys = np.array([(5, 1), (5, 3), (9, 1), (5, 1), (5, 0), (5, 3)], records.KEY)
    (first, second), count = records.number_ids([keys[:3], keys[3:]])
    assert (first.tolist(), second.tolist(), count) == ([1, 2, 3], [1, 0, 2], 4)


def test_repeats_that_agree_count_once_however_they_are_spelled():
    text = "id,label,score,note\n7,1,0.5,a\n8,0,0.2,\n 7 ,1.0,.50,b\n7.0,true,5e-1,c\n007,0,0.9,\n"
    assert counts(replayed(text, id="id")) == {"rows": 3, "duplicates": 2}


@pytest.mark.parametrize("id_", ["-7", "request-7", "123456789012345678901234567890"])
def test_repeats_that_disagree_name_the_id_and_both_places(id_, small_chunks):
    others = csv("id,label,score", [(n, n % 2, 0.5) for n in range(100, 300)])
    logs = [
        write("a.csv", f"{others}\n{id_},1,0.9\n"),
        write("b.csv", f"id,label,score\n{id_},1,.2"),
    ]
    with pytest.raises(ValueError, match="--keep") as error:
        replay(logs, id="id", skip_bad_rows=True)
    assert str(error.value).startswith(
        f"the id '{id_}' is on rows that disagree: a.csv, line 203, column 'score' is '0.9', "
        "but b.csv, line 2, column 'score' is '0.2'"
    )
    matrices = [replay(logs, id="id", keep=keep)["confusion"].matrix for keep in ("first", "last")]
    assert [matrix[1].tolist() for matrix in matrices] == [[0, 101], [1, 100]]


def test_repeats_must_agree_on_their_group_and_period():
    text = "id,label,pred,g,t\n1,1,1,a,2024-01-31T10:00Z\n1,1,1,b,2024-01-31T11:00Z\n"
    assert replayed(text, id="id", time="t", every="1d").rows == 1
    with pytest.raises(ValueError, match=r"line 3, column 't' \(in '2024-01-31T11:00:00Z'\)"):
        replayed(text, id="id", time="t", every="1h")
    with pytest.raises(ValueError, match=r"line 2, column 'g' \(in 'a'\), but .* \(in 'b'\)"):
        replayed(text, id="id", by="g")


def test_labels_that_disagree():
    with pytest.raises(ValueError, match=r"truth.csv, line 2, .* 'cat', but truth.csv, line 4"):
        joined("id,pred\n1,cat\n", "id,label\n1,cat\n2,dog\n1,dog\n")


@pytest.mark.parametrize(("keep", "accuracy"), [("first", 1), ("last", 0)])
def test_one_id_on_a_great_many_rows(keep, accuracy):
    text = csv("id,label,pred", [(n % 2, 1, int(n < 2)) for n in range(1000)])
    report = replayed(text, id="id", keep=keep)
    assert counts(report) == {"rows": 2, "duplicates": 998}
    assert report["confusion"].accuracy == accuracy
    with pytest.raises(ValueError, match=r"'0' is on .* line 2, .* line 4, "):
        replayed(text, id="id")


def test_every_byte_of_an_id_counts(small_chunks):
    ids = ["é" * 200 + end for end in "ab"] + ["a\0", "a\0\0"]
    ids += [
        "a" * n + "b" * (n < size) + "a" * (size - n - 1)
        for size in range(1, 20)
        for n in range(size + 1)
    ]
    log = pd.DataFrame({"id": ids, "pred": ids})
    truth = write(
        "truth.jsonl", "".join(json.dumps({"id": x, "label": x}) + "\n" for x in ids[::-1])
    )
    report = replay(log, truth=truth, id="id")
    assert (counts(report), report["confusion"].accuracy) == ({"rows": len(ids)}, 1)


@pytest.mark.parametrize("usual", ["{}", "r{}", "{:024}"])
@pytest.mark.parametrize("late", ["0", "-5", "1e3", "+7", "x", "7 "])
def test_an_id_does_not_depend_on_its_neighbours(usual, late, small_chunks):
    ids = [usual.format(n) for n in range(1000, 1300)]
    log = csv("id,pred", [(id_, 1) for id_ in [*ids, late]])
    report = joined(log, csv("id,label", [(late.strip(), 1), (ids[0], 1), ("a.b", 1)]))
    assert counts(report) == {"rows": 2, "unlabelled": 299, "unmatched_labels": 1}


def test_an_id_of_several_columns():
    text = 'a,b,label,pred\n"1,2",3,1,1\n1,"2,3",0,1\n1,23,1,1\n12,3,0,0\n12.0,3,0,0\n'
    assert counts(replayed(text, id="a,b")) == {"rows": 4, "duplicates": 1}


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([7, 8], pa.int8()),
        pa.array([2**63 - 1, 2**63 - 2]),
        pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
        pa.array([Decimal(10**30 + 1), Decimal(10**30)]),
        pa.array([7.0, 8.0]),
        pa.array(["7", "8"]),
    ],
)
def test_an_id_is_the_same_in_every_format(ids):
    numbers = list(map(int, ids.to_pylist()))
    truth = parquet("truth.parquet", id=ids, label=["cat", "dog"])
    rows = list(zip(numbers, ["cat", "dog"], strict=True))[::-1]
    lines = "".join(json.dumps({"id": id_, "pred": pred}) + "\n" for id_, pred in rows)
    for log in (write("log.csv", csv("id,pred", rows)), write("log.jsonl", lines)):
        report = replay(log, truth=truth, id="id")
        assert (counts(report), report["confusion"].accuracy) == ({"rows": 2}, 1)


def test_an_id_that_has_lost_digits_or_is_missing_is_a_bad_row():
    with pytest.raises(BadRowError, match=r"line 3, column 'id' is '1.23457E\+17'.* lost digits"):
        joined("id,pred\n1,1\n", "id,label\n1,1\n1.23457E+17,0\n")
    log = parquet("log.parquet", id=[1.0, 2.0**53, None], label=[1] * 3, pred=[1] * 3)
    with pytest.raises(BadRowError, match=r"row 2, column 'id'.* lost digits"):
        replay(log, id="id")
    assert replay(log, id="id", skip_bad_rows=True).skipped == 2
    with pytest.raises(BadRowError, match=r"log.csv, line 3, column 'id' is '': the id is missing"):
        joined("id,pred\n1,1\n,0\n", "id,label\n1,1\n")


def test_a_label_that_has_not_come_is_no_error():
    log = "id,score\n1,0.9\n2,0.1\n3,?\n4,0.3\n"
    report = joined(log, "id,label\n1,\n2,0\n3,NA\n1,1\n,\n")
    assert counts(report) == {"rows": 2, "unlabelled": 2}
    assert report["roc"].auc == 1


def test_ids_that_never_match_are_refused():
    with pytest.raises(ValueError, match=r"such as 'img_1', .* such as '1'"):
        joined("id,pred\nimg_1,1\n", "id,label\n1,1\n")


def test_bad_rows_keep_their_file_and_line(small_chunks):
    log = csv("id,score", [(n, 0.5) for n in range(200)])
    truth = csv("id,label", [(n, n % 2) for n in range(200)]) + "\n"
    with pytest.raises(BadRowError, match=r"log.csv, line 203, column 'score' is '\?'"):
        joined(log + "5,0.5\n200,?\n", truth + "200,1\n")
    with pytest.raises(BadRowError, match=r"log.csv, line 202, column 'score' is '1.5'"):
        joined(log + "200,1.5\n", truth + "200,1\n")
    with pytest.raises(BadRowError, match=r"truth.csv, line 203, column 'label' is '0.5'"):
        joined(log + "200,0.5\n", truth + "200,0.5\n")
    with pytest.raises(BadRowError, match=r"truth.csv, line 203 is '1,1,1'"):
        joined(log, truth + "1,1,1\n")


def test_a_solution_has_columns_of_its_own():
    submission = "Id,Target\n3,0.2\n1,0.9\n2,0.4\n4,0.8\n"
    solution = "Id,Target,Usage\n1,1,Public\n2,0,Public\n3,1,Private\n4,0,Private\n"
    report = joined(submission, solution, by="usage")
    assert [report.value(f"groups.{key}.roc.auc") for key in ("Public", "Private")] == [1, 0]
    report = joined(submission, solution, where="Usage = 'Public' AND Id < 4")
    assert (counts(report), report["roc"].auc) == ({"rows": 2, "filtered": 2}, 1)
    with pytest.raises(ValueError, match="--by 'site' is a column neither"):
        joined(submission, solution, by="site")
    with pytest.raises(ValueError, match="--where 'site' is a column neither"):
        joined(submission, solution, where="site = 1")
    with pytest.raises(ValueError, match="mixes the columns"):
        joined("id,score\n1,0.5\n", solution, where="score > 0 OR usage = 'Public'")


def test_times_and_bands_may_come_with_the_labels():
    truth = "id,label,t,size\n1,1,2024-01-31,5\n2,0,2024-02-01,50\n3,0,soon,5\n"
    options = {"time": "t", "every": "1mo", "bands": "size=10"}
    report = joined("id,pred\n2,1\n1,1\n", truth, **options)
    assert report.value("groups.[10, inf).groups.2024-02.confusion.accuracy") == 0
    with pytest.raises(BadRowError, match=r"truth.csv, line 4, column 't' is 'soon'"):
        joined("id,pred\n3,1\n", truth, **options)


def test_predictions_and_labels_in_one_log():
    events = [
        {"event": "prediction", "id": "a", "score": 0.9},
        {"event": "prediction", "id": "b", "score": 0.2},
        {"event": "start"},
        {"event": "feedback", "id": "a", "label": 1},
    ]
    log = write("events.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    report = replay(log, truth=log, id="id", where="event = 'prediction'")
    assert counts(report) == {"rows": 1, "unlabelled": 1, "filtered": 2}


def test_multilabel_truth():
    log = "id,a_pred,b_pred\n1,1,0\n2,1,1\n"
    report = joined(log, "b_true,a_true,id\n1,0,2\n0,1,1\n", true="*_true", pred="*_pred")
    whole = "a_true,b_true,a_pred,b_pred\n1,0,1,0\n0,1,1,1\n"
    assert report.accumulator == replayed(whole, true="*_true", pred="*_pred").accumulator
    other = write("other.csv", "id,a_true,c_true\n3,1,1\n")
    with pytest.raises(ValueError, match="labels of the logs, 'a', 'b', and has 'a', 'c'"):
        replay("log.csv", truth=["truth.csv", other], id="id", true="*_true", pred="*_pred")


def test_every_log_has_the_same_columns():
    logs = [write("a.csv", "id,pred,g\n1,1,a\n"), write("b.csv", "id,pred\n2,1\n")]
    truth = write("truth.csv", "id,label,g\n1,1,a\n2,0,b\n")
    for flag, value in (("by", "g"), ("where", "g = 'a'")):
        with pytest.raises(ValueError, match=f"only some of the logs .* --{flag}"):
            replay(logs, truth=truth, id="id", **{flag: value})


def test_frames_join_too():
    log = pd.DataFrame({"id": ["7", "x"], "score": [0.9, 0.1]})
    report = replay(log, truth=pd.DataFrame({"id": [7, 8], "label": [1, 0]}), id="id")
    assert counts(report) == {"rows": 1, "unlabelled": 1, "unmatched_labels": 1}


def test_line_by_line(small_chunks):
    pairs = [(f"c{n % 7}", f"c{n % 5}") for n in range(500)]
    log, truth = ("".join(f"{pair[side]}\n" for pair in pairs) for side in (1, 0))
    expected = replayed(csv("label,pred", pairs)).accumulator
    assert joined(log, truth + "\n", id=None, no_header=True).accumulator == expected
    assert joined("pred\n" + log, "label\n" + truth, id=None).accumulator == expected
    with pytest.raises(ValueError, match="500 rows of predictions and 501 of --truth"):
        joined(log, truth + "c1\n", id=None, no_header=True)


def test_rows_that_do_not_count_keep_their_place():
    log, truth = "pred,on\na,1\nb,0\nc,1,1\nd,1\ne,1\n", "label\na\nb\nc\nNA\ne\n"
    report = joined(log, truth, id=None, where='"on"', skip_bad_rows=True)
    assert (report.rows, report["confusion"].accuracy) == (2, 1)


def test_line_by_line_refuses_what_would_shift_rows():
    with pytest.raises(BadRowError, match=r"log.csv, line 3, column 'pred' is ''"):
        joined("pred\na\n\nb\nc\n", "label\na\nb\n\nc\n", id=None)
    log = "id,pred\n1,a\n2,b\n"
    assert joined(log, "id,label\n1,a\n2,b\n", id=None).rows == 2
    with pytest.raises(ValueError, match=r"log.csv, line 2 has another 'id'.* --id id"):
        joined(log, "id,label\n2,b\n1,a\n", id=None)


def test_nothing_is_left_in_the_temporary_folder(monkeypatch):
    os.mkdir("scratch")
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath("scratch"))
    seen = []
    joined(
        "id,pred\n1,1\n", "id,label\n1,1\n", progress=lambda *_: seen.extend(os.listdir("scratch"))
    )
    with pytest.raises(ValueError, match="disagree"):
        joined("id,pred\n1,1\n1,0\n", "id,label\n1,1\n")
    assert seen + os.listdir("scratch") == []


def test_the_command_joins_a_pipe():
    truth = write("truth.csv", "id,label\na,1\nb,0\n")
    flags = ["--truth", truth, "--id", "id", "--json"]
    done = command("replay", "-", *flags, input=b"id,score\nb,0.1\na,0.9\nb,0.1\nc,0.5\n")
    summary = json.loads(done.stdout)
    assert [summary[key] for key in ("rows", "duplicates", "unlabelled")] == [2, 1, 1]
