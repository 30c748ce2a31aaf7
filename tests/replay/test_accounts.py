"""Every row is counted, or accounted for under one reason, however the log is cut into chunks."""

import re
from collections import Counter

import numpy as np
import pytest

from streammetrics.replay import BadRowError, replay
from streammetrics.replay.counting import sieve
from tests.replay.helpers import replayed, write

HEADER = "label,pred,score,w,env\n"
# Each is bad in the way that its key says, and some in later ways too.
KINDS = {
    "counted": ["1,1,0.9,1,live", "0,0,0.2,2,live", "0,1,0.6,1,live"],
    "left_out": ["9,,?,1,live", "x,y,z,0,live"],
    "filtered": ["1,1,0.9,1,test", "x,,7,-1,test"],
    "weight: weights must be": ["1,1,0.9,-1,live", ",1,7,inf,live", "1,1,0.9,heavy,live"],
    "true: the label is missing": [",1,0.9,1,live", "NA,,7,1,live"],
    "true: a label cannot be a fraction": ["0.5,1,0.9,1,live"],
    "pred: the label is missing": ["1,,0.9,1,live", "2,null,?,1,live"],
    "score: expected a number": ["1,1,?,1,live", "-1,1,,1,live"],
    "score: a probability is": ["1,1,7,1,live", "2,1,-1,1,live"],
    "true: with one score": ["2,1,0.9,1,live", "yes,1,0.9,1,live"],
    "true: the truth has both": ["-1,1,0.9,1,live"],
    "the row should have": ["1,1"],
}
OPTIONS = {"weight": "w", "ignore": 9, "where": "env = 'live'"}


def mixed_log(seed):
    rng = np.random.default_rng(seed)
    kinds = ["counted"] * 300 + rng.choice(list(KINDS), 300).tolist()
    rows = [(kind, rng.choice(KINDS[kind])) for kind in rng.permutation(kinds).tolist()]
    return [("counted", KINDS["counted"][1])] * 3 + rows


def text_of(rows):
    return HEADER + "".join(f"{line}\n" for _, line in rows)


@pytest.mark.parametrize("in_chunks", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_each_row_has_one_reason(seed, in_chunks, request):
    if in_chunks:
        request.getfixturevalue("small_chunks")
    rows = mixed_log(seed)
    report = replayed(text_of(rows), skip_bad_rows=True, **OPTIONS)
    summary, found = report.to_dict(), Counter()
    for reason, count in summary["skipped_by_reason"].items():
        found[next(kind for kind in KINDS if reason.startswith(kind))] += count
        assert ("skipped", f"{count} rows ({reason})") in report.notes()
    found.update(
        counted=summary["rows"], left_out=summary["left_out"], filtered=summary["filtered"]
    )
    assert found == Counter(kind for kind, _ in rows)
    good = [row for row in rows if row[0] == "counted"]
    assert report.accumulator == replayed(text_of(good), **OPTIONS).accumulator

    first = next(i for i, (kind, _) in enumerate(rows) if " " in kind)
    reason = re.escape(rows[first][0].rpartition(": ")[2])
    with pytest.raises(BadRowError, match=f"line {first + 2}[ ,].*{reason}"):
        replayed(text_of(rows), **OPTIONS)


@pytest.mark.parametrize("bad", ["a,?,1,0", "a,2,0,0", "a,0.1,0.1,0.1", "z,1,0,0", ",1,0,0"])
def test_many_bad_rows_go_in_one_step(bad, monkeypatch):
    steps, keep = [], sieve._Remaining.keep
    monkeypatch.setattr(sieve._Remaining, "keep", lambda *given: steps.append(keep(*given)))
    text = "label,a,b,c\n" + f"b,0,1,0\nc,0,0,1\n{bad}\n" * 500
    report = replayed(text, score="a,b,c", skip_bad_rows=True)
    assert (report.rows, report.skipped) == (1000, 500) and len(steps) < 4


def test_late_labels_are_accounted_for_in_every_output():
    log = write("log.csv", "id,score\n1,.9\n1,.9\n2,.2\n3,.4\n4,.5\n")
    labels = write("labels.csv", "id,label\n1,1\n2,0\n7,1\n8,0\n9,1\n")
    report = replay(log, truth=labels, id="id")
    counts = {"rows": 2, "duplicates": 1, "unlabelled": 2, "unmatched_labels": 3}
    assert report.to_dict().items() >= counts.items()
    for shown in (str(report), report.html()):
        assert "1 row (another" in shown and "2 rows (no label" in shown and "3 labels (" in shown
    assert not report.is_at_most("unlabelled", 1)
