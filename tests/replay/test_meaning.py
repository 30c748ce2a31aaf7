"""Which columns and labels a log has, and what the options make of them."""

import pytest

from streammetrics.replay.counting import labels
from tests.replay.helpers import HEADER, lines, replayed, state_of


def pairs(truth, predicted):
    return "label,pred\n" + "".join(f"{t},{p}\n" for t, p in zip(truth, predicted, strict=True))


def test_label_spellings():
    truth = ["1", "1.0", "+1", " TRUE ", "007", "T", "C", "c", "2E1", "e\u0301", "-3", "9" * 30]
    predicted = [*"1111", "007", "T", "C", "c", "2E1", "é", "-3.00", "9" * 30]
    report = replayed(pairs(truth, predicted))
    assert report["confusion"].labels == (-3, 1, int("9" * 30), "007", "2E1", "C", "T", "c", "é")
    assert report["confusion"].accuracy == 1
    assert "'C', 'c' look alike" in str(report)


@pytest.mark.parametrize("cell", ["", "NA", "NaN", "null", "n/a", "?", "0.5"])
def test_a_missing_or_fractional_label_counts_only_if_listed(cell):
    text = pairs(["a", cell], ["a", "a"])
    with pytest.raises(ValueError, match="line 3, column 'label'"):
        replayed(text)
    assert replayed(text, labels=["a", cell])["confusion"].matrix.tolist() == [[1, 0], [1, 0]]
    assert replayed(text, ignore=[cell]).to_dict()["left_out"] == 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("kind,pred\n1,1\n", {}, "--true. The columns are 'kind', 'pred'"),
        ("label,confidence\n1,1\n", {}, "--score. The columns are 'label', 'confidence'"),
        ("label,target,pred\n1,1,1\n", {}, "'label', 'target' could each be --true"),
        ("label,pred\n1,1\n", {"by": "city"}, "--by 'city' is not a column"),
        ("label,pred,pred\n1,1,1\n", {"pred": "pred"}, "matches 2 columns"),
        ("label,pred\n1,1\n", {"pred": "label", "true": "label"}, "cannot be both"),
        (pairs("ab", "01"), {}, "share no label"),
        (pairs("ab", "ab"), {"pos_label": "A"}, "'A' never occurs in 'label'; the labels are"),
        ("label,score\nham,0.1\n", {"pos_label": "spam"}, "never occurs"),
        ("label,score\nham,0.1\n", {}, "line 2.*--pos-label"),
        ("label,score\n1,1.5\n", {}, "line 2.*--scale"),
        ("label,score\n1,2\n0,-2\n1,0.5\n", {"skip_bad_rows": True}, "most rows.*--scale"),
        ("label,score\nham,0.1\n", {"skip_bad_rows": True}, "every row is bad"),
        ("label,score\n0,0.1\n-1,0.1\n", {}, "line 3.*both 0 and -1"),
        ("label,a,b\nc,0.5,0.5\n", {"score": "a,b"}, "line 2.*classes 'a', 'b'"),
        ("label,a,b\na,0.9,0.9\n", {"score": "a,b"}, "line 2.*sum to 1"),
        ("label,a,b\na,0.5,0.5\n", {"score": "a,b", "threshold": 0.5}, "one column"),
        (pairs("ab", "ac"), {"labels": ["a", "b"]}, "line 3, column 'pred' is 'c'"),
        (HEADER, {"pred": "pred", "threshold": 0.5}, "pass one"),
        (HEADER, {"time": "t"}, "go together"),
        (HEADER, {"time": "t", "every": "hourly"}, "duration"),
        (HEADER, {"time": "t", "every": "2h", "last": "3h"}, "multiple"),
        (HEADER, {"encoding": "hex"}, "unknown"),
        ("", {}, "is empty"),
        (b"PK\x03\x04\x00\x00", {}, "not CSV"),
        (HEADER, {"time": "t", "every": "1mo", "last": "60d"}, "multiple"),
        (HEADER, {"time": "t", "every": "1d", "tz": "Berlin"}, "zone like Europe/Berlin"),
        (HEADER, {"tz": "UTC"}, "need --time"),
        (HEADER, {"bands": "score=2,1"}, "rising numbers"),
        (HEADER, {"bands": ["score=1", "Score=2"]}, "twice"),
        (HEADER, {"by": "pred,pred"}, "different columns"),
        (HEADER, {"keep": "last"}, "needs --id"),
        (HEADER, {"top_k": 0}, "whole numbers"),
        (HEADER, {"top_k": 2}, "a --score for each class"),
        (HEADER, {"pred": "", "score_is_confidence": True}, "needs --pred"),
        (HEADER, {"pred": "", "no_answer_is_wrong": True}, "needs --pred"),
    ],
)
def test_mistakes_are_named(text, options, message):
    with pytest.raises(ValueError, match=message):
        replayed(text, **options)


def test_the_exact_name_wins_and_a_role_can_be_turned_off():
    report = replayed("C,c,score\na,b,7\n", true="C", pred="c", score="")
    assert report.to_dict()["columns"] == {"true": "C", "pred": "c"}
    assert report["confusion"].matrix.tolist() == [[0, 1], [0, 0]]


def test_scales_and_their_thresholds():
    text = "label,score\n0,-1\n1,0\n1,0.25\n0,3\n"
    logit = replayed(text, scale="logit").to_dict()
    assert (logit["threshold"], logit["confusion"]["matrix"]) == (0, [[1, 1], [0, 2]])
    assert "calibration" in logit
    raw = replayed(text, scale="raw").to_dict()
    assert raw["roc"]["auc"] == 0.5
    assert not {"confusion", "calibration"} & raw.keys()
    assert replayed(text, scale="raw", threshold=0.25)["confusion"].accuracy == 0.5


def test_a_threshold_takes_the_place_of_a_usual_prediction_column():
    assert replayed(HEADER + "1,0,0.3\n", threshold=0.3)["confusion"].accuracy == 1


@pytest.mark.parametrize(
    ("negative", "positive", "options", "labels"),
    [
        ("-1", "+1", {}, (0, 1)),
        ("-1", "1", {"labels": [1, -1]}, (-1, 1)),
        ("1", "0", {"pos_label": "false"}, ("not 0", 0)),
        ("ham", "spam", {"pos_label": "spam"}, ("not spam", "spam")),
        ("ham", "spam", {"labels": ["ham", "spam"]}, ("ham", "spam")),
        ("3", "x", {"labels": ["x", 3], "pos_label": "x"}, (3, "x")),
    ],
)
def test_one_score_with_any_two_labels(negative, positive, options, labels):
    report = replayed(f"label,score\n{negative},0.2\n{positive},0.4\n{positive},0.5\n", **options)
    assert report["confusion"].labels == labels
    assert report["confusion"].matrix.tolist() == [[1, 0], [1, 1]]
    assert report["roc"].auc == 1


def test_score_columns_name_the_classes():
    text = "label,prob_dog,prob_cat\ncat,0.1,0.9\ndog,0.4,0.6\n"
    assert replayed(text, score="prob_*")["confusion"].matrix.tolist() == [[1, 0], [1, 0]]
    in_order = state_of(text, score="prob_*", labels=["dog", "cat"])
    assert in_order == state_of(text, score="prob_dog,prob_cat", labels=["dog", "cat"])
    assert in_order == state_of(text.replace("prob_", ""), score=["dog", "cat"])


def test_rows_that_are_left_out_are_not_checked():
    text = "label,pred,score,w\n1,1,0.9,2\n-100,,?,1\nx,y,z,0\n0,0,0.1,1\n"
    report = replayed(text, weight="w", ignore=-100)
    assert (report.rows, report.skipped, report.to_dict()["left_out"]) == (2, 0, 2)


def test_each_group_has_the_metrics_of_its_rows():
    parts = {"NA": lines(30, 1), "1.10": lines(20, 2), "7": lines(9, 3), "": lines(15, 4)}
    body = "".join(f"{key},{line}" for key, part in parts.items() for line in part.splitlines(True))
    report = replayed("g," + HEADER + body, by="g").to_dict()
    assert list(report["groups"]) == ["7", "(missing)", "1.10", "NA"]
    for key, part in parts.items():
        alone = replayed(HEADER + part).to_dict()
        assert report["groups"][key or "(missing)"].items() <= alone.items()
    assert report["roc"] == replayed(HEADER + "".join(parts.values())).to_dict()["roc"]


def test_a_column_whose_name_has_a_comma_goes_in_quotes():
    report = replayed('label,pred,"City, State"\n1,1,Reno\n', by='"City, State"')
    assert list(report.result) == ["Reno"]


def test_a_row_id_is_refused_as_a_label():
    body = "".join(f"{row},1,1\n" for row in range(labels.MAX_LABELS + 1))
    with pytest.raises(ValueError, match=r"--true has more than.*row ids"):
        replayed("id,label,pred\n" + body, true="id")
