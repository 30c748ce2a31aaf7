"""Three gloo processes run every scenario once; each test reads what all of them got."""

import os
import pickle
from datetime import timedelta

import pytest

import streammetrics as sm
from tests.distributed.rows import CASES, one_pass

torch = pytest.importorskip("torch")
dist = torch.distributed

from streammetrics.integrations.torch import (  # noqa: E402
    UnpaddedSampler,
    _children,
    _parent,
    all_merge,
)

RANKS = 3
SHARDS = [slice(0, 700), slice(700, 701), slice(701, None)]


def refusal(accumulator, group=None):
    try:
        all_merge(accumulator, group)
    except ValueError as error:
        return str(error)


def evaluate_with_a_model(samples):
    """The loop that the docs give, with a model whose wrapper would sync buffers at each call."""
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 3))
    data = torch.utils.data.TensorDataset(torch.randn(samples, 4), torch.arange(samples) % 3)
    if dist.is_initialized():
        model = torch.nn.parallel.DistributedDataParallel(model).module
    model.eval()
    seen = sm.ConfusionAccumulator()
    with torch.inference_mode():
        for x, y in torch.utils.data.DataLoader(data, 2, sampler=UnpaddedSampler(data)):
            seen.update(y, model(x))
        return all_merge(seen)


def scenarios(rank, early_sampler):
    got = {case: all_merge(one_pass(case, SHARDS[rank])) for case in CASES}

    local = sm.ConfusionAccumulator().update([rank], [0])
    got["twice"] = [all_merge(local), all_merge(local), local]

    sparse = sm.ROCAccumulator()
    got["no rows"] = all_merge(sparse)
    if rank:
        sparse.update(*[([], []), ([0, 1], [0.2, 0.7])][rank - 1])
    got["one rank has rows"] = all_merge(sparse)

    got["settings"] = refusal(sm.ROCAccumulator(max_bins=512 if rank == 2 else 1024))
    got["kinds"] = refusal(sm.ROCAccumulator() if rank else sm.ConfusionAccumulator())
    got["no accumulator"] = refusal(None if rank == 1 else local)
    label = "3" if rank == 1 else 3
    got["labels"] = refusal(sm.ConfusionAccumulator().update([label], [label]))
    got["after refusals"] = all_merge(local)

    pair = dist.new_group([1, 2])
    got["group"] = all_merge(local, pair) if rank else refusal(local, pair)
    got["alone"] = all_merge(local, dist.new_subgroups(1)[0]), local
    got["group samples"] = list(UnpaddedSampler(range(5), pair)) if rank else None

    got["samples"] = list(early_sampler), len(early_sampler)
    predictions = [[0, 1, 1, 1, 1][index] for index in early_sampler]
    got["padding"] = all_merge(
        sm.ConfusionAccumulator().update([1] * len(predictions), predictions)
    )
    got["model"] = [evaluate_with_a_model(samples) for samples in (2, 13)]
    return got


def run_rank(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    early_sampler = UnpaddedSampler(range(5))
    rendezvous = (folder / "rendezvous").as_uri()
    dist.init_process_group("gloo", rendezvous, timedelta(seconds=120), RANKS, rank)
    (folder / str(rank)).write_bytes(pickle.dumps(scenarios(rank, early_sampler)))
    dist.barrier()
    dist.destroy_process_group()
    os._exit(0)  # Gloo's threads can abort Python as it shuts down


@pytest.fixture(scope="module")
def got(tmp_path_factory):
    """For each scenario, the outcome on each rank."""
    folder = tmp_path_factory.mktemp("gloo")
    torch.multiprocessing.spawn(run_rank, (folder,), RANKS)
    ranks = [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(RANKS)]
    return {name: [outcomes[name] for outcomes in ranks] for name in ranks[0]}


@pytest.mark.parametrize("case", CASES)
def test_every_rank_gets_the_bytes_of_one_pass(got, case):
    expected = one_pass(case)
    assert [merged.to_bytes() for merged in got[case]] == [expected.to_bytes()] * RANKS


def test_the_local_state_is_left_alone_so_a_second_call_counts_nothing_twice(got):
    for outcomes in got["twice"]:
        assert [accumulator.compute().n for accumulator in outcomes] == [3, 3, 1]


def test_ranks_without_rows(got):
    assert got["no rows"] == [sm.ROCAccumulator()] * RANKS
    assert got["one rank has rows"] == [sm.ROCAccumulator().update([0, 1], [0.2, 0.7])] * RANKS


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("settings", ["ranks 0 and 2", "max_bins differs: 1024 and 512"]),
        ("kinds", ["ranks 0 and 1", "ConfusionAccumulator with a ROCAccumulator"]),
        ("no accumulator", ["rank 1", "got a NoneType"]),
        ("labels", ["ranks 0 and 1", "'3'"]),
    ],
)
def test_every_rank_raises_the_same_error(got, scenario, words):
    (message,) = set(got[scenario])
    assert all(word in message for word in words), message


def test_the_group_still_works_after_errors(got):
    assert [merged.compute().n for merged in got["after refusals"]] == [3, 3, 3]


def test_a_group_merges_its_members_only(got):
    outsider, *members = got["group"]
    assert outsider == "rank 0 is not a member of the group"
    assert members == [sm.ConfusionAccumulator().update([1, 2], [0, 0])] * 2
    assert got["group samples"] == [None, [0, 2, 4], [1, 3]]


def test_a_group_of_one(got):
    assert all(merged == local and merged is not local for merged, local in got["alone"])


def test_a_sampler_made_before_the_process_group_gives_each_sample_once(got):
    assert got["samples"] == [([0, 3], 2), ([1, 4], 2), ([2], 1)]
    assert [(r.n, r.accuracy) for r in (a.compute() for a in got["padding"])] == [(5, 0.8)] * RANKS


def test_ranks_with_fewer_batches_or_none(got):
    expected = [evaluate_with_a_model(samples) for samples in (2, 13)]
    assert [accumulator.compute().n for accumulator in expected] == [2, 13]
    assert got["model"] == [expected] * RANKS


def test_without_a_process_group():
    local = one_pass("confusion")
    merged = all_merge(local)
    assert merged == local
    merged.reset()
    assert local == one_pass("confusion")
    assert list(UnpaddedSampler("abc")) == [0, 1, 2]


def test_wrong_arguments():
    with pytest.raises(ValueError, match="expected an accumulator, got a dict"):
        all_merge({})
    with pytest.raises(ValueError, match="needs a data set with a length"):
        UnpaddedSampler(iter([1]))


@pytest.mark.parametrize("size", [*range(1, 20), 10_000])
def test_each_rank_but_the_first_sends_to_one_rank_that_expects_it(size):
    expected = [(child, rank) for rank in range(size) for child in _children(rank, size)]
    assert sorted(expected) == [(rank, _parent(rank)) for rank in range(1, size)]
    assert max(len(_children(rank, size)) for rank in range(size)) <= size.bit_length()
