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
