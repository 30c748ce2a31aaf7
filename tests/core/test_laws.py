"""The laws of every accumulator, compared on bytes with no tolerance."""

import copy
import json
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)

import streammetrics as sm
from tests.core.subjects import SUBJECTS, spoiled

pytestmark = pytest.mark.parametrize("subject", SUBJECTS.values(), ids=SUBJECTS)


def split(data, rows):
    """The rows in any order, cut into parts, some of them empty."""
    rows = data.draw(st.permutations(rows))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=5)))
    return [rows[start:end] for start, end in zip([0, *cuts], [*cuts, len(rows)], strict=True)]


@given(st.data())
def test_any_batching_and_any_merge_tree_equal_one_pass(subject, data):
    rows = data.draw(subject.rows())
    whole = subject.fed(rows).to_bytes()
    assert subject.fed(*split(data, rows)).to_bytes() == whole
    shards = [subject.fed(part) for part in split(data, rows)]
    while len(shards) > 1:
        other = shards.pop(data.draw(st.integers(0, len(shards) - 1)))
        data.draw(st.sampled_from(shards)).merge(other)
    assert shards[0].to_bytes() == whole


@given(st.data())
def test_adding_is_associative_and_commutative_and_leaves_operands_alone(subject, data):
    a, b, c = shards = [subject.fed(data.draw(subject.rows(max_size=8))) for _ in range(3)]
    before = [shard.to_bytes() for shard in shards]
    assert (a + a.empty()).to_bytes() == (a.empty() + a).to_bytes() == before[0]
    assert (a + b).to_bytes() == (b + a).to_bytes()
    assert ((a + b) + c).to_bytes() == (a + (b + c)).to_bytes() == sum(shards).to_bytes()
    assert a.copy().merge(a).to_bytes() == (lambda twin: twin.merge(twin))(a.copy()).to_bytes()
    # Later changes to a sum must not reach the operands either.
    (a.empty() + b).update(subject.batch(data.draw(subject.rows(max_size=3)))).to_bytes()
    assert [shard.copy().to_bytes() for shard in shards] == before


@given(st.data())
def test_reading_or_saving_at_any_point_changes_nothing(subject, data):
    first, second = data.draw(subject.rows(max_size=12)), data.draw(subject.rows(max_size=12))
    accumulator = subject.fed(first)
    result = accumulator.compute()
    shown = json.dumps(result.to_dict(), allow_nan=False)
    assert str(result) and repr(result) and repr(accumulator)
    assert all(key.isascii() and type(x) is float for key, x in result.scalars().items())
    versions = [
        accumulator,
        sm.from_bytes(accumulator.to_bytes()),
        pickle.loads(pickle.dumps(accumulator)),
        copy.deepcopy(accumulator),
        subject.fed(second).load_state_dict(accumulator.state_dict()),
    ]
    unread = accumulator.compute()
    whole = subject.fed(first + second).to_bytes()
    assert [version.update(subject.batch(second)).to_bytes() for version in versions] == [whole] * 5
    assert json.dumps(pickle.loads(pickle.dumps(unread)).to_dict()) == shown
    assert accumulator.reset().to_bytes() == subject.make().to_bytes()


@given(st.data())
def test_a_refused_batch_changes_nothing(subject, data):
    first, second = data.draw(subject.rows(max_size=8)), data.draw(subject.rows(min_size=1))
    accumulator = subject.fed(first)
    with pytest.raises(ValueError, match=rf"y_true\[{len(second)}\b"):
        accumulator.update(subject.batch([*second, spoiled(second[0])]))
    assert accumulator.to_bytes() == subject.fed(first).to_bytes()
    assert accumulator.update(subject.batch(second)) == subject.fed(first + second)


@given(st.data())
def test_a_row_without_weight_leaves_no_trace(subject, data):
    rows, extra = data.draw(subject.rows(max_size=8)), data.draw(subject.rows(max_size=4))
    masked = [{**row, "sample_weight": 0.0} for row in [*extra, *map(spoiled, extra)]]
    assert subject.fed(masked + rows).to_bytes() == subject.fed(rows).to_bytes()


def test_any_history_equals_one_pass(subject):
    shard = st.integers(0, 2)

    class Shards(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.accumulators = [subject.make() for _ in range(3)]
            self.rows = [[], [], []]

        @rule(index=shard, rows=subject.rows(max_size=4))
        def update(self, index, rows):
            self.accumulators[index].update(subject.batch(rows))
            self.rows[index] = self.rows[index] + rows

        @rule(index=shard, other=shard)
        def merge(self, index, other):
            self.accumulators[index].merge(self.accumulators[other])
            self.rows[index] = self.rows[index] + self.rows[other]

        @rule(index=shard)
        def save_and_load(self, index):
            self.accumulators[index] = sm.from_bytes(self.accumulators[index].to_bytes())

        @rule(index=shard)
        def compute(self, index):
            assert self.accumulators[index].compute().n <= len(self.rows[index])

        @rule(index=shard)
        def reset(self, index):
            self.accumulators[index].reset()
            self.rows[index] = []

        @invariant()
        def first_shard_matches(self):  # the others stay unread, with rows still waiting
            assert self.accumulators[0].to_bytes() == subject.fed(self.rows[0]).to_bytes()

        def teardown(self):
            assert sum(self.accumulators) == subject.fed(*self.rows)

    examples = settings().max_examples // 4
    run_state_machine_as_test(
        Shards, settings=settings(max_examples=examples, stateful_step_count=12)
    )
