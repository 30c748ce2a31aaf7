"""Which columns fill the roles, and what cells with several values stand for."""

import csv
import io
import json

import pandas as pd
import pyarrow as pa
import pytest

from tests.replay.reading.helpers import as_parquet, read


def as_csv(records, spell):
    file = io.StringIO()
    cells = ([spell(v) if isinstance(v, list | dict) else v for v in r.values()] for r in records)
    csv.writer(file).writerows([list(records[0]), *cells])
    return file.getvalue()


FORMS = {
    "json lines": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "csv of json": lambda records: as_csv(records, json.dumps),
    "csv of python": lambda records: as_csv(records, repr),
    "parquet": lambda records: as_parquet(pa.Table.from_pylist(records)),
    "arrow": pa.Table.from_pylist,
    "pandas": pd.DataFrame,
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def texts(result):
    return [tuple(cell if cell is None else str(cell) for cell in row) for row in result.rows]


@pytest.mark.parametrize(
    "header", ["truth,predicted_label", "ground_truth,predictions", "trueLabel,Predicted Class"]
)
def test_usual_names(header):
    assert read(header + "\na,b\n").rows == [("a", "b")]


@pytest.mark.parametrize("rival", ["groundtruth", "Ground Truth", "expected", "gold", "y_true"])
def test_two_columns_that_could_be_the_truth_are_refused(rival):
    text = f"label,probability,{rival}\n1,.9,1\n1,.7,0\n"
    with pytest.raises(ValueError, match=f"'label', '{rival}' could each be --true"):
        read(text)
    assert read(text, true=rival).rows == [("1", 0.9), ("0", 0.7)]


@pytest.mark.parametrize("form", ["json lines", "parquet", "arrow", "pandas"])
def test_names_that_differ_in_case_are_told_apart(form):
    record = {"Label": "A", "label": "a", "s": {"P": "B", "p": "b"}, "file_row_number": 7}
    log = FORMS[form]([record] * 2)
    assert texts(read(log, true="label", pred="s.p", by="file_row_number")) == [("a", "b", "7")] * 2
    assert texts(read(log, true="Label", pred="s.P")) == [("A", "B")] * 2


@every_form
def test_an_array_of_scores(form):
    log = form([{"label": "b", "score": s} for s in ([0.25, 0.75], [0.5, 0.5], [0.5, 0.25, 0.25])])
    result = read(log)
    assert result.rows == [("b", 0.25, 0.75), ("b", 0.5, 0.5), ("b", None, None)]
    assert (result.columns.classes, result.columns.names()["score"]) == ((0, 1), "score")
    for name in ("score.1", "score[1]"):
        assert read(log, score=name).rows == [("b", 0.75), ("b", 0.5), ("b", 0.25)]
    with pytest.raises(ValueError, match=r"'score\[7\]' is not a column"):
        read(log, score="score.7")


@pytest.mark.parametrize("cell", ["[0.25 0.75]", '"[ 2.5e-1\n 0.75 ]"', '"tensor([.25, .75])"'])
def test_arrays_as_numpy_and_torch_print_them(cell):
    assert read(f"label,predictions\n1,{cell}\n").rows == [("1", 0.25, 0.75)]


@every_form
def test_objects_of_label_and_score(form):
    ranked = [[("é", 0.75), ("a", 0.25)], [("a", 0.5), ("é", 0.5)], [("a", 1.0)]]
    outputs = [[{"label": name, "score": s} for name, s in each] for each in ranked]
    log = form([{"label": "a", "out": each} for each in outputs])
    result = read(log, score="out")
    assert result.columns.classes == ("a", "é")
    assert result.rows == [("a", 0.25, 0.75), ("a", 0.5, 0.5), ("a", None, None)]
    assert read(log, pred="out.0.label").rows == [("a", "é"), ("a", "a"), ("a", "a")]


@every_form
@pytest.mark.parametrize("score", ["p", "p.*"])
def test_a_map_of_class_to_score(form, score):
    log = form([{"label": "a", "p": p} for p in ({"b": 0.75, "a": 0.25}, {"a": 1.0, "b": 0.0})])
    result = read(log, score=score)
    assert (result.columns.classes, result.rows) == (("a", "b"), [("a", 0.25, 0.75), ("a", 1, 0)])


def test_a_vector_as_spark_saves_it():
    vector = {"type": 1, "size": 2, "indices": [0, 1], "values": [0.25, 0.75]}
    assert read(as_parquet({"label": [1], "probability": [vector]})).rows == [(1, 0.25, 0.75)]


def test_a_typed_map():
    scores = pa.array([[(2, 0.75), (1, 0.25)]], pa.map_(pa.int8(), pa.float32()))
    result = read(as_parquet({"label": ["1"], "score": scores}))
    assert (result.columns.classes, result.rows) == ((1, 2), [("1", 0.25, 0.75)])


def test_multilabel_columns_match_by_what_the_star_stands_for():
    text = "b_true,a_true,a_pred,b_pred,p_b,p_a\n1,0,1,0,0.75,0.25\n"
    result = read(text, true="*_true", pred="*_pred", score="p_*")
    assert (result.columns.multilabel, result.columns.classes) == (True, ("a", "b"))
    assert result.rows == [("0", "1", "1", "0", 0.25, 0.75)]
    listed = read(text, true="b_true,a_true", score="p_b,p_a", labels=["b", "a"])
    assert listed.rows == [("1", "0", 0.75, 0.25)]
    with pytest.raises(ValueError, match="--score must have the labels of --true, 'a', 'b'"):
        read(text.replace("p_b", "p_c"), true="*_true", score="p_*")
    with pytest.raises(ValueError, match="order of --score is in doubt"):
        read(text, true="*_true", score="p_b,p_a")
    broad = read("id,a,b,a_p,b_p\n7,1,0,0.5,0.25\n", true="*", score="*_p", id="id")
    assert broad.rows == [("1", "0", 0.5, 0.25, "7")]


@every_form
def test_lists_of_labels(form):
    pairs = [(["a", "c"], ["a"]), (["b"], []), (["b"], ["z"])]
    log = form([{"label": true, "pred": pred} for true, pred in pairs])
    result = read(log, labels=["a", "b", "c"])
    assert result.columns.multilabel
    assert texts(result) == [tuple("101100"), tuple("010000"), (*"010", None, None, None)]
    with pytest.raises(ValueError, match=r"holds lists.*--labels"):
        read(log)


@every_form
def test_arrays_of_zeros_and_ones(form):
    marks = read(form([{"label": [1, 1], "score": [0.5, 0.25]}] * 2))
    assert (marks.columns.multilabel, texts(marks)) == (True, [("1", "1", "0.5", "0.25")] * 2)
    one_hot = read(form([{"label": [0, 1], "score": [0.5, 0.5]}] * 2))
    assert (one_hot.columns.multilabel, one_hot.rows[0]) == (False, ("1", 0.5, 0.5))


def test_bracketed_labels_are_only_labels():
    assert read("label,pred\n[PAD],[CLS]\n").rows == [("[PAD]", "[CLS]")]
    bands = 'label,pred\n"[0, 10)","[10, 20)"\n'
    assert read(bands).rows == [("[0, 10)", "[10, 20)")]


@pytest.mark.parametrize(
    ("text", "side", "options", "names"),
    [
        ("id,target\n7,0.5\n", "log", {"id": "id"}, {"score": "target", "id": "id"}),
        ("id,Survived\n7,1\n", "log", {"id": "id"}, {"pred": "Survived", "id": "id"}),
        ("id,label,x\n7,cat,1\n", "log", {"id": "id", "by": "city"}, {"pred": "label", "id": "id"}),
        ("id,b,a\n7,.5,.5\n", "log", {"id": "id", "true": "*"}, {"score": "a, b", "id": "id"}),
        ("id,Survived\n7,1\n", "truth", {"id": "id"}, {"true": "Survived", "id": "id"}),
        ("label,pred,w\n1,1,1\n", "truth", {"weight": "w"}, {"true": "label", "weight": "w"}),
        ("y_true\nNew York\nSan Jose\n", "truth", {}, {"true": "y_true"}),
        ("0.5\n0.25\n", "log", {"no_header": True}, {"score": "1"}),
    ],
)
def test_each_side_of_a_join_has_its_own_roles(text, side, options, names):
    assert read(text, side=side, **options).columns.names() == names


def test_one_column_keeps_its_first_row_and_its_gaps():
    with pytest.raises(ValueError, match="--no-header"):
        read("cat\ndog\n", side="truth")
    for step in (1, 100):
        result = read("cat\n\ndog\n\n\n", side="truth", no_header=True, step=step)
        assert result.rows == [("cat",), (None,), ("dog",)]


def test_folder_names_are_columns_unless_the_log_has_its_own():
    constants = {"day": "it's", "City": "x", "site": None, "score": "0.91", "target": "gpu"}
    result = read("label,pred,city\n1,1,Oslo\n", by=["day,city", "site"], constants=constants)
    assert result.rows == [("1", "1", "it's", "Oslo", None)]
