"""Shards that were counted with --id must not share ids."""

import numpy as np
import pandas as pd
import pytest

from streammetrics.replay import merge, replay, state
from streammetrics.replay.sources.identity.ids import SAVED_IDS
from tests.replay.helpers import command, write


def log(name, ids):
    rng = np.random.default_rng(list(name.encode()))
    frame = pd.DataFrame({"id": ids, "label": rng.integers(2, size=len(ids))})
    frame["score"] = rng.random(len(ids)).round(3)
    frame.to_parquet(name) if name.endswith("parquet") else frame.to_csv(name, index=False)
    return name


def shard(name, ids, **options):
    replay(log(name, ids), id="id", save=f"{name}.sm", **options)
    return f"{name}.sm"


def test_one_shared_id_is_refused_in_any_format_and_after_a_merge():
    a, b = shard("a.csv", range(500)), shard("b.csv", range(500, 900))
    assert "ids" not in merge([a, b], save="ab.sm").to_dict()["notes"]
    c = shard("c.parquet", np.array([7.0, 1000, 1001]))
    for states in ([a, b, c], [c, "ab.sm"]):
        with pytest.raises(ValueError, match=r"shares 1 of its ids.*--allow-repeats"):
            merge(states)
    report = merge([a, b, c], allow_repeats=True)
    assert (report.rows, "ids" in report.to_dict()["notes"]) == (903, True)


def test_text_ids_are_known_across_processes():
    first = shard("a.csv", ["ann", "bob"])
    done = command("replay", log("b.csv", ["cy", "bob", "3"]), "--id", "id", "--save", "b.sm")
    assert done.returncode == 0
    with pytest.raises(ValueError, match="shares 1 of its ids"):
        merge([first, "b.sm"])


def test_filtered_ids_are_in_no_shard():
    a = shard("a.csv", range(20), where="id < 10")
    assert merge([a, shard("b.csv", range(20), where="id >= 10")]).rows == 20


def test_large_shards_are_compared_by_a_bounded_sample():
    a = shard("a.parquet", np.arange(200_000))
    with pytest.raises(ValueError, match="shares at least"):
        merge([a, shard("b.parquet", np.arange(199_950, 300_000))])
    report = merge([a, shard("c.parquet", np.arange(200_000, 300_000))], save="all.sm")
    assert "ids" in report.to_dict()["notes"]
    assert len(state.read("all.sm").ids.hashes) == SAVED_IDS


def test_truth_files_that_all_shards_read_are_accounted_for_once():
    write("truth.csv", "id,label\n" + "".join(f"{n},{n % 2}\n" for n in [*range(12), 3]) + ",1\n")
    options = {"truth": "truth.csv", "id": "id", "skip_bad_rows": True}
    for part in range(3):
        rows = "".join(f"{n},0.{n + 10}\n" for n in range(3 * part, 3 * part + 3))
        replay(write(f"{part}.log", "id,score\n" + rows), save=f"{part}.sm", **options)
    merge(["0.sm", "1.sm"], save="both.sm")
    merged = merge(["2.sm", "both.sm"]).to_dict()
    assert merged == replay("?.log", **options).to_dict()
    assert [merged[name] for name in ("unmatched_labels", "duplicate_labels", "skipped")] == [
        3,
        1,
        1,
    ]
