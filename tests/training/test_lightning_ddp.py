import numpy as np
import pytest

pytest.importorskip("lightning")

import torch
from lightning.fabric.utilities.distributed import DistributedSamplerWrapper
from torch.utils.data import DataLoader, DistributedSampler

from streammetrics import ConfusionAccumulator
from streammetrics.integrations.lightning_common.repeats import find_padding
from tests.training.lightning_models import (
    Classifier,
    assert_logged,
    dataset,
    expected,
    expected_of,
)
from tests.training.lightning_ranks import scenarios
from tests.training.ranks import on_each_rank


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    """What each of two real DDP processes saw in each scenario."""
    return on_each_rank(scenarios, tmp_path_factory.mktemp("ddp"))


def of_rows(rows):
    _, truth, scores = np.array(rows).T
    return expected("train", truth, scores)


def test_an_odd_validation_set_is_counted_once(ranks):
    for seen in ranks:
        assert seen["fit"]["logged"]["val_roc_n"] == 1001
        assert_logged(seen["fit"]["logged"], seen["fit"]["wanted"])


def test_monitors_agree_on_every_rank(ranks):
    for seen in ranks:
        assert seen["fit"]["epochs"] == 2
        assert seen["fit"]["best"] == ranks[0]["fit"]["logged"]["val_roc_auc"]
        assert not [warning for warning in seen["fit"]["warnings"] if "sync_dist" in warning]


def test_a_shuffled_training_epoch_is_counted_once(ranks):
    *rows, repeat = ranks[0]["fit"]["last_epoch"] + ranks[1]["fit"]["last_epoch"]
    assert sorted(row[0] for row in rows) == list(range(101))
    assert repeat[0] == rows[0][0]
    for seen in ranks:
        assert_logged(seen["fit"]["logged"], of_rows(rows))


def test_running_values_have_every_ranks_rows_so_far(ranks):
    first, second = (seen["running"]["seen"] for seen in ranks)
    assert [found["train_running_roc_n"] for found, _ in first] == [52, 52, 101]
    for step in (0, 2):
        rows = (first[step][1] + second[step][1])[:101]  # the second rank's last is a repeat
        _, truth, scores = np.array(rows).T
        assert first[step][0] == second[step][0]
        assert_logged(first[step][0], expected("train_running", truth, scores))
    assert ranks[0]["running"]["figures"]["train_labels_matrix"] == [3]


def test_a_resumed_epoch_has_each_ranks_earlier_batches_once(ranks):
    rows = ranks[0]["resume"]["rows"] + ranks[1]["resume"]["rows"]
    assert len(rows) == 2 * 6 * 10  # the loader starts again, and does not reach its short batch
    for seen in ranks:
        assert_logged(seen["resume"]["logged"], of_rows(rows))


def test_a_checkpoint_written_on_an_exception_yields_no_part_of_an_epoch(ranks):
    for seen in ranks:
        assert seen["exception"]["val_roc_n"] == 101
        assert not [key for key in seen["exception"] if key.startswith("train")]


@pytest.mark.parametrize(
    "scenario",
    [
        *(f"batches of {size}" for size in (1, 7, 50, 500)),
        "shuffled",
        "wrapped sampler",
        "unpadded",
        "own shards",
        "one seed",
        "sorting collate, unpadded",
        "sorting collate, lone repeat",
        "ordered collate",
        "pytorch_lightning",
    ],
)
def test_equals_scikit_learn_on_the_whole_set(ranks, scenario):
    for seen in ranks:
        assert_logged(seen[scenario], expected_of(Classifier(), "val", dataset(101)))


@pytest.mark.parametrize(
    ("scenario", "counts"),
    [
        ("kept", {"val_roc_n": 102}),
        ("limited", {"val_roc_n": 40}),
        ("one sample", {"val_roc_n": 1}),
        ("two loaders", {"val_0_roc_n": 101, "val_1_roc_n": 40}),
        ("own templates", {"val_0_roc_n": 101, "val_1_n": 41}),
        ("spans", {"val_spans_micro_recall": 100 / 101, "val_loss_mean": 50}),
        ("regression", {"val_n": 101, "val_mae": 50}),
        ("idle rank", {"val_roc_n": 1}),
        ("idle rank, kept", {"val_roc_n": 1}),
        ("idle rank, fit", {"val_roc_n": 1}),
        ("skipping rank", {"val_roc_n": 51}),
        ("weighted draws", {"train_roc_n": 60}),
        ("tokens", {"val_roc_n": 303}),
        ("flat tokens, no repeat", {"val_roc_n": 300}),
        ("groups", {"val_even_roc_n": 51, "val_odd_roc_n": 50}),
    ],
)
def test_counts(ranks, scenario, counts):
    for seen in ranks:
        assert_logged(seen[scenario], counts)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("flat tokens", "a batch of 8 samples gave y_true of shape (24,)"),
        ("iterable", "the data set is iterable"),
        ("unsplit", "sampler is a SequentialSampler"),
        ("combined", "combines several loaders"),
        ("two seeds", "differ in the order that the SubsetRandomSampler gives"),
        ("two seeds, training", "differ in the order that the SubsetRandomSampler gives"),
        ("two sampler seeds", "differ in the seed of the shuffle"),
        ("two splits", "differ in the Subset's indices"),
        ("two data sets", "differ in the number of samples"),
        ("sorting collate", "collate_fn changes the order"),
        ("sorting collate, training", "collate_fn changes the order"),
        ("sorting step", "the step returns the samples in another order"),
        ("sampler drops", "its DistributedSampler has drop_last=True"),
        ("one rank drops", "the loader has drop_last=True"),
    ],
)
def test_every_rank_refuses_when_the_repeats_are_unknown(ranks, scenario, cause):
    for seen in ranks:
        assert cause in seen[scenario]
        assert "drop_repeats=False" in seen[scenario]


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("nan", "not NaN"),
        ("unreadable", "a bad value"),
        ("logged twice", "'val_roc_auc' is also logged"),
        ("no data", "rank 1 has no data"),
    ],
)
def test_a_fault_on_one_rank_is_raised_on_all(ranks, scenario, cause):
    for seen in ranks:
        assert cause in seen[scenario]


def test_extra_columns_reach_a_users_own_kind_without_the_repeat(ranks):
    for seen in ranks:
        assert seen["extra columns"] == [[number, str(number), "a", 1] for number in range(101)]


def test_trying_the_collate_function_leaves_the_random_numbers_alone(ranks):
    for seen in ranks:
        without, with_callback = seen["random numbers"]
        assert without == with_callback


def kept_by_all_ranks(samples, world_size, batch_size, **options):
    for rank in range(world_size):
        sampler = DistributedSampler(samples, world_size, rank, **options)
        loader = DataLoader(samples, batch_size, sampler=sampler)
        padding = find_padding(loader, rank, world_size)
        for index, columns in enumerate(loader):
            kept = columns if padding is None else padding.without_repeat(columns, index)
            if kept is not None:
                yield kept


@pytest.mark.parametrize("world_size", [2, 3, 4, 8])
@pytest.mark.parametrize("batch_size", [None, 1, 2, 3, 5])
def test_each_sample_is_kept_once(world_size, batch_size):
    for total in range(1, 26):
        samples = [{"y_true": torch.tensor(number)} for number in range(total)]
        kept = [
            part["y_true"].reshape(-1)
            for part in kept_by_all_ranks(samples, world_size, batch_size)
        ]
        assert sorted(torch.cat(kept).tolist()) == list(range(total))


def test_five_samples_on_four_ranks():
    samples = [{"y_true": 1, "y_pred": predicted} for predicted in (0, 1, 1, 1, 1)]
    accumulator = ConfusionAccumulator()
    for batch in kept_by_all_ranks(samples, 4, 2, shuffle=False):
        accumulator.update(batch)
    assert (accumulator.compute().n, accumulator.compute().accuracy) == (5, 0.8)


def unknown_loaders():
    data = range(11)
    split = DistributedSampler(data, 2, 0)
    twice = DistributedSamplerWrapper(split, num_replicas=2, rank=0)

    class Reversed(DistributedSampler):
        def __iter__(self):
            return reversed(list(super().__iter__()))

    return {
        "not a DataLoader": [data],
        "its own batch sampler": DataLoader(data, batch_sampler=[[0, 1], [2]]),
        "sampler is a Reversed": DataLoader(data, sampler=Reversed(data, 2, 0)),
        "set to rank 0 of 1": DataLoader(data, sampler=DistributedSampler(data, 1, 0)),
        "a second time": DataLoader(data, sampler=twice),
        "in_order=False": DataLoader(data, sampler=split, num_workers=1, in_order=False),
    }


@pytest.mark.parametrize("cause", unknown_loaders())
def test_an_unknown_order_is_refused(cause):
    with pytest.raises(ValueError, match=f"cannot tell which samples the ranks repeat: .*{cause}"):
        find_padding(unknown_loaders()[cause], 0, 2)
