import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streammetrics as sm
from streammetrics import Collection, ConfusionAccumulator, Grouped, ROCAccumulator, Window
from streammetrics.inputs.labels import codebook
from tests.core.subjects import SUBJECTS


@given(SUBJECTS["grouped"].rows())
def test_a_group_is_its_rows_alone(rows):
    result = SUBJECTS["grouped"].fed(rows).compute()
    alone = SUBJECTS["confusion"].fed
    assert list(result) == sorted({row["by"] for row in rows if row["sample_weight"]})
    assert result.overall.to_dict() == alone(rows).compute().to_dict()
    for key, group in result.items():
        assert group.to_dict() == alone([r for r in rows if r["by"] == key]).compute().to_dict()


@given(SUBJECTS["window"].rows(), st.booleans())
def test_a_window_is_its_latest_steps_alone(rows, read):
    window = SUBJECTS["window"].make()
    for row in rows:
        window.update(SUBJECTS["window"].batch([row]))
        if read:
            window.compute()
    last = max((row["step"] for row in rows if row["sample_weight"]), default=0)
    live = [row for row in rows if row["step"] > last - 3]
    assert window == SUBJECTS["window"].fed(live)
    assert window.compute().to_dict() == SUBJECTS["confusion"].fed(live).compute().to_dict()


def test_a_collection_takes_a_batch_in_every_member_or_in_none():
    collection = Collection(confusion=ConfusionAccumulator(), roc=ROCAccumulator())
    collection.update({"y_true": [0, 1], "y_pred": [0, 0], "y_score": [0.1, 0.4]})
    before = collection.to_bytes()
    with pytest.raises(ValueError, match=r"y_score\[0\]"):
        collection.update({"y_true": [1], "y_pred": [7], "y_score": [np.nan]})
    assert collection.to_bytes() == before
    scalars = collection.compute().scalars()
    assert (scalars["confusion_accuracy"], scalars["roc_auc"], scalars["roc_n"]) == (0.5, 1, 2)


def test_containers_leave_what_they_were_given_alone():
    member = ROCAccumulator().update([1], [0.5])
    assert Collection(roc=member).update([0], [0.1]).compute()["roc"].n == 2
    assert Grouped(member).update([0], [0.1], by="a").compute().n == 1
    assert member.compute().n == 1


def test_members_may_have_any_name():
    names = ["self", "kind", "array", "猫"]
    collection = Collection(**dict.fromkeys(names, ROCAccumulator())).update([1], [0.5])
    assert set(sm.from_bytes(collection.to_bytes()).compute()) == set(names)


def test_keys_per_sample_cover_its_tokens():
    truth = np.array([[0, 1, -100], [1, -100, -100]])
    grouped = Grouped(ConfusionAccumulator(ignore=-100)).update(truth, truth, by=["en", "fr"])
    assert {key: part.n for key, part in grouped.compute().items()} == {"en": 2, "fr": 1}


def test_slicing_in_several_ways():
    roc = ROCAccumulator()
    slices = Collection(
        site=Grouped(roc, key="site"), both=Grouped(Grouped(roc, key="age"), key="site")
    )
    keys = pd.DataFrame({"site": ["a", "a", "b"], "age": [20, 30, 20]})
    result = slices.update([0, 1, 1], [0.1, 0.2, 0.3], by=keys).compute()
    assert (result["site"]["a"].n, result["both"]["a"][30].n) == (2, 1)
    assert result["both"].overall[20].n == 2


def test_a_window_forgets_labels_and_groups_that_have_left_it(monkeypatch):
    monkeypatch.setattr(codebook, "MAX_LABELS", 10)
    window = Window(Grouped(ConfusionAccumulator()), 2)
    for step in range(50):
        window.update([step], [step], by=f"user {step}", step=step)
    assert list(window.compute()) == ["user 48", "user 49"]


def test_a_group_does_not_store_classes_that_it_never_saw():
    scores = np.eye(200, 50_000, dtype=np.float32)
    grouped = Grouped(ConfusionAccumulator()).update(range(200), scores, by=range(200))
    assert len(grouped.to_bytes()) < 50_000
    assert len(grouped.compute()[7].labels) == 50_000


def peak_bytes(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("template", [ROCAccumulator(), ConfusionAccumulator(range(1000))])
def test_memory_for_small_groups_follows_their_rows(template):
    rng = np.random.default_rng(0)
    batch, keys = (
        (rng.integers(2, size=50_000), rng.integers(1000, size=50_000)),
        np.arange(50_000) // 5,
    )
    assert peak_bytes(lambda: Grouped(template).update(batch, by=keys).compute()) < 30e6


def test_a_window_holds_only_its_steps():
    rng, window = np.random.default_rng(0), Window(ROCAccumulator(), 4)

    def stream():
        for step in range(400):
            window.update(rng.integers(2, size=5000), rng.random(5000), step=step)

    assert peak_bytes(stream) < 8e6
    assert window.compute().n == 20_000


def test_a_thousand_class_roc_stays_under_200_mb():
    rng, accumulator = np.random.default_rng(0), sm.MulticlassROCAccumulator()

    def stream():
        for _ in range(40):
            accumulator.update(rng.integers(1000, size=500), rng.random((500, 1000)) ** 8)
        assert accumulator.compute().scalars()["n"] == 20_000

    assert peak_bytes(stream) < 200e6


def test_memory_is_flat_in_a_long_stream():
    rng, collection = np.random.default_rng(0), SUBJECTS["collection"].make()
    collection = Collection(small=collection, roc=ROCAccumulator())
    truth = rng.integers(2, size=100_000)

    def stream(batches):
        for _ in range(batches):
            collection.update(truth, rng.random(len(truth)))
        assert collection.compute().n % len(truth) == 0

    assert peak_bytes(lambda: stream(300)) < 1.5 * peak_bytes(lambda: stream(30))
