"""--unit: a replay's intervals are those of the library's Jackknife, however the rows come."""

import json
import threading
import uuid

import numpy as np
import pandas as pd
import pytest

import streammetrics as sm
from streammetrics.cli import main
from streammetrics.replay import BadRowError, follow, merge, replay
from tests.replay.helpers import append, columns, write


def frame(count=600, seed=0):
    truth, _, scores = columns(count, seed)
    place = np.arange(count)
    return pd.DataFrame(
        {
            "id": place,
            "user": place // 5,
            "label": truth,
            "score": scores,
            "w": 0.5 + place % 3,
            "region": np.array(["east", "west"])[place // 5 % 2],
            "ts": 1_700_000_000 + 600 * place,
        }
    )


def csv(name, rows):
    rows.to_csv(name, index=False)
    return name


def expected(rows, units=None, **more):
    units = rows.user if units is None else units
    roc = sm.Jackknife(sm.ROCAccumulator()).update(rows.label, rows.score, unit=units, **more)
    return roc.compute().interval("auc")


def test_intervals_are_the_library_s_with_slices_periods_and_weights(small_chunks):
    rows = frame()
    options = {"by": "region", "time": "ts", "every": "1d", "weight": "w"}
    report = replay(csv("log.csv", rows), unit="user", **options)
    assert report["roc"].interval("auc") == expected(rows, sample_weight=rows.w)
    east = rows[rows.region == "east"]
    found = report.result["east"].overall["roc"].interval("auc")
    assert found == pytest.approx(expected(east, sample_weight=east.w))
    assert report.value("roc.auc") == replay("log.csv", **options).value("roc.auc")
    assert report.to_dict()["columns"]["unit"] == "user"
    assert report.accumulator == replay(rows, unit="user", **options).accumulator


def test_a_unit_is_the_same_in_any_format():
    rows = frame(200)
    wanted = replay(rows, unit="user").accumulator
    rows.assign(user=rows.user * 1.0).to_parquet("floats.parquet")
    rows.assign(user=rows.user.astype(str)).to_json("text.jsonl", orient="records", lines=True)
    csv("floats.csv", rows.assign(user=rows.user * 1.0))
    csv("padded.csv", rows.assign(user=[f" {user} " for user in rows.user]))
    for log in ("floats.parquet", "text.jsonl", "floats.csv", "padded.csv"):
        assert replay(log, unit="user").accumulator == wanted


@pytest.mark.parametrize(
    "spell",
    [
        "user-{}".format,
        lambda n: "é猫🙂"[: n % 4] + f"x{n}",
        lambda n: str(uuid.UUID(int=n * 7**40)),
        lambda n: str(2**63 + n) if n % 2 else str(-n),
    ],
)
def test_text_units_hash_as_in_the_library(spell, small_chunks):
    rows = frame(200)
    rows["user"] = list(map(spell, rows.user.tolist()))
    report = replay(csv("log.csv", rows), unit="user", where="id % 7 > 0")
    assert report["roc"].interval("auc") == expected(rows[rows.id % 7 > 0])


def test_a_missing_or_rounded_unit_is_a_bad_row():
    write("log.csv", "user,label,score\na,1,0.9\n,0,0.2\n1.2E+17,0,0.3\nb,0,0.1\n")
    with pytest.raises(BadRowError, match="line 3, column 'user' is '': the unit is missing"):
        replay("log.csv", unit="user")
    report = replay("log.csv", unit="user", skip_bad_rows=True)
    assert (report.rows, report.skipped) == (2, 2)
    with pytest.raises(ValueError, match="--unit 'person' is not a column"):
        replay("log.csv", unit="person")


def test_shards_checkpoints_and_following_give_the_same_state():
    rows = frame()
    options = {"unit": "user", "by": "region"}
    whole = replay(csv("all.csv", rows), **options)
    replay(csv("1.csv", rows[:302]), save="1.sm", **options)
    replay(csv("2.csv", rows[302:]), save="2.sm", **options)
    assert merge(["1.sm", "2.sm"]).to_dict() == whole.to_dict()
    replay("1.csv", checkpoint="live.sm", **options)
    append("1.csv", rows[302:].to_csv(index=False, header=False))
    assert replay("1.csv", checkpoint="live.sm", **options).accumulator == whole.accumulator
    stop = threading.Event()
    followed = follow("all.csv", lambda _: stop.set(), stop=stop, **options)
    assert followed.accumulator == whole.accumulator
    replay("2.csv", by="region", save="plain.sm")
    with pytest.raises(ValueError, match="only one has the buckets of --unit"):
        merge(["1.sm", "plain.sm"])


@pytest.mark.parametrize("in_log", [["user"], []])
def test_the_unit_may_be_on_either_side_of_a_join(in_log):
    rows = frame().assign(user=lambda x: "u" + x.user.astype(str))
    csv("log.csv", rows[["id", "score", *in_log]])
    csv("truth.csv", rows[["id", "label", *{"user"} - set(in_log)]][::-1])
    report = replay("log.csv", truth="truth.csv", id="id", unit="user")
    assert report["roc"].interval("auc") == expected(rows)


def test_crowded_scores_are_read_again_with_their_units():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=6000)
    scores = np.where(np.arange(6000) < 3000, rng.random(6000), 0.3 + 1e-9 * rng.random(6000))
    rows = pd.DataFrame({"label": truth, "score": scores + 1e-9 * truth, "user": np.arange(6000)})
    report, plain = replay(rows, unit="user", max_bins=1024), replay(rows, max_bins=1024)
    assert "read again" in report.to_dict()["notes"]
    assert report["roc"].auc == plain["roc"].auc
    assert report["roc"].interval("auc").low < plain["roc"].auc


def test_a_group_with_one_class_has_no_averages_with_units_either():
    rows = frame()
    rows.loc[rows.region == "east", "label"] = 0
    report = replay(rows, unit="user", by="region")
    assert np.isnan(report.value("groups.east.confusion.mcc"))
    assert np.isnan(report.result.column("confusion.macro.f1")).tolist() == [True, False]


def test_saving_with_an_id_keeps_buckets_and_leaves_the_report_as_it_is():
    csv("log.csv", frame())
    plain = replay("log.csv", id="id", by="region")
    saved = replay("log.csv", id="id", by="region", save="a.sm")
    assert (saved.to_dict(), str(saved)) == (plain.to_dict(), str(plain))
    assert "unit" in sm.load("a.sm").keys_needed
    replay("log.csv", id="id", by="region", unit="", save="a.sm")
    assert sm.load("a.sm") == plain.accumulator


def test_the_command_takes_a_unit_of_several_columns(capsys):
    csv("log.csv", frame())
    assert main(["replay", "log.csv", "--unit", "region,user", "--json", "--html", "a.html"]) == 0
    interval = json.loads(capsys.readouterr().out)["roc"]["intervals"]["auc"]
    assert interval["low"] < interval["value"] < interval["high"]
    assert interval["degrees_of_freedom"] < 120
