"""Lines that read like a header, in the middle of a log."""

import pytest

from tests.replay.helpers import replayed


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("second", ["id,pred,label", "uid,label,pred", "day,id,Label,Pred"])
def test_a_header_of_other_columns_stops_the_run(second, skip):
    with pytest.raises(ValueError, match=r"line 4 .* a second header has other columns"):
        replayed(f"id,label,pred\n1,a,a\n2,b,b\n{second}\n3,b,a\n", skip_bad_rows=skip)


def test_labels_may_be_spelled_like_their_columns():
    report = replayed("A,B\nA,A\nB,B\nA,B\nB,A\nC,C\n", true="A", pred="B")
    assert (report.rows, report["confusion"].accuracy) == (5, 0.6)


def test_text_may_mention_the_columns():
    assert replayed("text,label,pred\nthe label and the pred,a,a\n").rows == 1


PETS = "cat,cat\ndog,dog\ncat,dog\n"
NUMBERED = "".join(f"{n},{row}\n" for n, row in enumerate(PETS.split()))
JOINED = {
    "worded": f"label,pred\n{PETS}gold,guess\n{PETS}",
    "swapped": f"label,pred\n{PETS}modelOutput,TRUE\n{PETS}",
    "one subject": f"label,pred\n{PETS}gold_pet,pred_pet\n{PETS}",
    "twice": f"label,pred\n{PETS}y_true,y_hat\n{PETS}y_true,y_hat\n{PETS}",
    "numbers": f"n,label,pred\n{NUMBERED}nr,tier,tipp\n{NUMBERED}",
    "few classes": f"label,pred\n{PETS * 100}tier,tipp\n{PETS}",
    "far down": f"label,pred\n{PETS * 9000}tier,tipp\n{PETS * 50}",
}


@pytest.mark.parametrize("name", JOINED)
def test_a_header_of_wholly_other_names_stops_the_run(name):
    with pytest.raises(ValueError, match=r"line \d+ is .* a second header has other columns"):
        replayed(JOINED[name], skip_bad_rows=True)


@pytest.mark.parametrize(
    "rows",
    [
        PETS + "owl,bat\n",
        "LABEL_0,model_a\nLABEL_1,LABEL_1\n",
        "".join(f"c{n},c{n}\n" * 3 for n in range(100)) + "owl,bat\n",
        PETS * 100 + "owl,bat\nbat,bat\n",
        PETS + "class_schedule,answer_question\n",
    ],
    ids=["short", "worded", "sorted", "seen again", "intents"],
)
def test_rare_classes_are_no_header(rows):
    assert replayed("label,pred\n" + rows).rows == rows.count("\n")


def test_listed_labels_are_no_header():
    assert replayed(JOINED["worded"], labels=["cat", "dog", "gold", "guess"]).rows == 7
