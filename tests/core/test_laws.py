"""The laws of `streammetrics.testing`, on every accumulator."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streammetrics.testing import LAWS
from tests.core.subjects import SUBJECTS

pytestmark = [
    pytest.mark.parametrize("subject", SUBJECTS.values(), ids=SUBJECTS),
    pytest.mark.filterwarnings("ignore::streammetrics.CrowdedScoresWarning"),
]


@pytest.mark.parametrize("law", LAWS)
def test_law(subject, law):
    law(subject)


@given(st.data())
def test_rows_are_counted_once_and_a_bad_one_is_named(subject, data):
    rows = data.draw(subject.rows(min_size=1, max_size=8))
    assert subject.fed(rows).compute().n <= len(rows)
    for name in subject.bad_values:
        with pytest.raises(ValueError, match=rf"{name}\[{len(rows)}\b"):
            subject.fed([*rows, subject.spoiled(rows[0], name)])
