"""Each refusal of the library that the command rewords, so that neither can change unnoticed."""

import pytest

from tests.replay.helpers import replayed

SCORES = {"score": "a,b"}
REFUSALS = [
    ("label,score\n1,0.5\n0,7\n", {}, "pass --scale logit or --scale raw"),
    ("label,a,b\na,0.5,0.5\nb,0.1,0.1\n", SCORES, "sum to 1; for other scores pass --scale raw"),
    ("label,score\n1,0.5\ncat,0.5\n", {}, "name the positive label with --pos-label"),
    ("label,score\n0,0.5\n-1,0.5\n", {}, "pass --pos-label 1, or drop one with --ignore"),
    ("label,pred\na,a\nb,a\n", {"labels": ["a", "c"]}, "the label is not in --labels"),
    ("label,a,b\na,0.5,0.5\nc,0.5,0.5\n", SCORES, "the score columns are for the classes"),
]


@pytest.mark.parametrize(("log", "options", "advice"), REFUSALS)
def test_a_refusal_names_flags_and_not_arguments(log, options, advice):
    with pytest.raises(ValueError, match=advice):
        replayed(log, **options)
