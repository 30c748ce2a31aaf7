"""What every data frame engine must do. A subclass supplies `accumulate` and `frame`."""

import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import streammetrics as sm
from tests.distributed.rows import (
    BINARY,
    CASES,
    CLASSES,
    ROWS,
    arguments,
    columns,
    one_pass,
    slices,
)

pa = pytest.importorskip("pyarrow")

BIG = 2**53


def table():
    return pa.table({name: column.tolist() for name, column in columns().items()})


def cut(whole, *rows):
    """The table in partitions that start at the given rows."""
    return [whole.slice(a, b - a) for a, b in zip((0, *rows), (*rows, len(whole)), strict=True)]


def fail_once(marker):
    if not marker.exists():
        marker.touch()
        raise OSError("a passing fault")


def run_with_a_kind_in_main(folder, setup):
    """Run a script that defines its own kind, and then again with another state, as in a notebook.

    `setup` makes `accumulate`, and `data` from the pandas frame `rows`.
    """
    definition = (Path(__file__).parents[1] / "training" / "own_kinds.py").read_text()
    definition = definition.replace('"absolute_error"', '"in_main"')
    check = """
if __name__ == "__main__":
    for template in AbsoluteError(1), sm.Grouped(sm.Collection(own=AbsoluteError()), "site"):
        merged = accumulate(template, data, y_true="y_true", y_pred="y_pred")
        assert type(merged) is type(template) and merged == template.empty().update(rows)
"""
    rows = 'pd.DataFrame({"y_true": range(9), "y_pred": 2.5, "site": list("abc" * 3)})'
    start = f'import pandas as pd\nrows = {rows}\nif __name__ == "__main__":{setup}'
    script = [start, definition, check, definition.replace('"close"', '"near"'), check]
    (folder / "job.py").write_text("\n".join(script))
    run = subprocess.run(
        [sys.executable, "job.py"], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr


class DataFrameTests:
    """`frame(tables)` makes the engine's data frame, with one partition for each Arrow table."""

    @pytest.fixture(scope="class")
    @staticmethod
    def data(frame):
        return frame(cut(table(), 0, 700, 701, 701, 2000))  # two partitions are empty

    @pytest.mark.parametrize("case", CASES)
    def test_the_bytes_of_one_pass(self, accumulate, data, case):
        template, roles = CASES[case]
        merged = accumulate(template, data, **roles)
        assert type(merged) is type(template)
        assert merged.to_bytes() == one_pass(case).to_bytes()
        assert template.compute().n == 0

    def test_only_the_settings_of_the_template_are_used(self, accumulate, data):
        template = sm.ROCAccumulator().update([0, 1], [0.2, 0.7])
        before = template.to_bytes()
        assert accumulate(template, data, **BINARY).compute().n == ROWS
        assert template.to_bytes() == before

    def test_an_empty_data_set(self, accumulate, frame):
        template, roles = CASES["multiclass"]
        assert accumulate(template, frame([table().slice(0, 0)]), **roles) == template

    def test_class_scores_in_several_columns_with_awkward_names(self, accumulate, frame):
        rows = columns()
        names = ["p.cat", " p `dog`", "p[猫]"]
        scores = dict(zip(names, rows["probabilities"].T, strict=True))
        data = frame(cut(pa.table({"animal": rows["animal"], **scores}), 1000))
        template = sm.MulticlassROCAccumulator(labels=CLASSES)
        merged = accumulate(template, data, y_true="animal", y_score=names)
        assert merged == template.empty().update(rows["animal"], rows["probabilities"])

    def test_a_list_of_names_feeds_named_groups(self, accumulate, data):
        merged = accumulate(slices(), data, **BINARY, by=["device", "country"])
        assert merged == one_pass("named keys")

    def test_one_name_feeds_a_group_of_that_name(self, accumulate, data):
        template = sm.Grouped(sm.ROCAccumulator(), key="country")
        rows = columns()
        expected = template.empty().update(rows["flag"], rows["score"], by=rows)
        assert accumulate(template, data, **BINARY, by="country") == expected

    def test_other_columns_are_found_by_their_own_names(self, accumulate, data):
        rows, mean = columns(), sm.MeanAccumulator("weight")
        assert accumulate(mean, data) == mean.empty().update(rows)
        members = sm.Collection(mean=mean, roc=sm.ROCAccumulator())
        batch = rows | arguments(BINARY, rows)
        for key in ("country", ["country", "device"]):
            template = sm.Grouped(members, key)
            assert accumulate(template, data, **BINARY) == template.empty().update(batch)

    def test_units_fall_into_the_buckets_of_one_pass(self, accumulate, data):
        rows, template = columns(), sm.Jackknife(sm.ROCAccumulator())
        for name in ("day", "country"):
            expected = template.empty().update(rows["flag"], rows["score"], unit=rows[name])
            assert accumulate(template, data, **BINARY, unit=name) == expected

    def test_one_column_in_several_roles(self, accumulate, data):
        template = sm.Grouped(sm.ConfusionAccumulator())
        flag = columns()["flag"]
        merged = accumulate(template, data, y_true="flag", y_pred="flag", by="flag")
        assert merged == template.empty().update(flag, flag, by=flag)

    def test_large_integers_stay_exact_beside_masked_nulls(self, accumulate, frame):
        ids = [BIG + 1, None, BIG, BIG + 1, None, BIG + 3]
        keep = [value is not None for value in ids]
        data = frame(cut(pa.table({"id": ids, "keep": keep}), 3, 4, 5))
        template = sm.Grouped(sm.Window(sm.ConfusionAccumulator(), size=10))
        roles = dict.fromkeys(["y_true", "y_pred", "by", "step"], "id")
        result = accumulate(template, data, **roles, sample_weight="keep").compute()
        assert result.n == 4
        assert list(result.overall.labels) == [BIG, BIG + 1, BIG + 3]
        assert result[BIG + 1].n == 2

    @pytest.mark.parametrize("mask", ["weight", "ignore"])
    def test_masked_rows_may_lack_class_scores(self, accumulate, frame, mask):
        rows = {"y": [0, -1, -1, 1], "s": [[0.9, 0.1], None, None, [0.6, 0.4]], "w": [1, 0, 0, 1]}
        data = frame(cut(pa.table(rows), 2, 3))  # the second partition has no scores at all
        ignore, weight = (-1, None) if mask == "ignore" else (None, "w")
        template = sm.Collection(
            argmax=sm.ConfusionAccumulator(ignore=ignore),
            roc=sm.MulticlassROCAccumulator(ignore=ignore),
            top=sm.TopKAccumulator(k=1, ignore=ignore),
        )
        merged = accumulate(template, data, y_true="y", y_score="s", sample_weight=weight)
        assert merged == template.empty().update([0, 1], [[0.9, 0.1], [0.6, 0.4]])

    def test_masked_rows_may_lack_their_list_of_labels(self, accumulate, frame):
        rows = {"y": [[0, 1], None, None, [1, 1]], "s": [[0.2, 0.7]] * 4, "w": [1, 0, 0, 1]}
        data = frame(cut(pa.table(rows), 2, 3))  # the second partition has no truth at all
        template = sm.MultilabelROCAccumulator()
        merged = accumulate(template, data, y_true="y", y_score="s", sample_weight="w")
        assert merged == template.empty().update([[0, 1], [1, 1]], [[0.2, 0.7]] * 2)

    def test_booleans_decimals_and_float32(self, accumulate, frame):
        scores = np.float32([0.1, 0.7, 0.4])
        rows = {"y": [False, True, True], "s": scores, "w": list(map(Decimal, ["0.1", "2", "0.3"]))}
        data = frame(cut(pa.table(rows), 1))
        merged = accumulate(sm.ROCAccumulator(), data, y_true="y", y_score="s", sample_weight="w")
        assert merged == sm.ROCAccumulator().update([0, 1, 1], scores, [0.1, 2, 0.3])

    @pytest.mark.parametrize(
        ("role", "name"),
        [("y_true", "flag"), ("y_score", "score"), ("sample_weight", "day"), ("by", "country")],
    )
    def test_a_null_is_refused_with_its_column_partition_and_row(
        self, accumulate, frame, role, name
    ):
        rows = table().slice(100, 10).to_pydict()
        rows[name][7] = None
        roles = {**BINARY, "sample_weight": "day", "by": "country"}
        expected = rf"^{role}\[2\] is .* \({role}='{name}', in partition 1\)$"
        with pytest.raises(ValueError, match=expected):
            accumulate(sm.Grouped(sm.ROCAccumulator()), frame(cut(pa.table(rows), 5)), **roles)

    def test_partitions_that_disagree_are_refused(self, accumulate, frame):
        data = frame(cut(pa.table({"y": [0, 1, -1, 1], "s": [0.1, 0.2, 0.3, 0.4]}), 2))
        with pytest.raises(ValueError, match=r"^the partitions do not agree: .*-1"):
            accumulate(sm.ROCAccumulator(), data, y_true="y", y_score="s")

    @pytest.mark.parametrize(
        ("template", "roles", "message"),
        [
            (sm.ROCAccumulator, BINARY, "template must be an accumulator"),
            (sm.ROCAccumulator(), {"y_true": "flag"}, "needs y_true=, and y_pred= or y_score="),
            (sm.ROCAccumulator(), {"y_true": "flag", "y_pred": "score"}, "y_score"),
            (sm.ROCAccumulator(), {**BINARY, "y_true": "nope"}, "no column 'nope'; it has .*'day'"),
            (sm.ROCAccumulator(), {**BINARY, "y_true": "*"}, r"no column '\*'"),
            (sm.ROCAccumulator(), {**BINARY, "y_score": []}, "a list of columns is empty"),
            (sm.ROCAccumulator(), {**BINARY, "y_true": np.ones(3)}, "name"),
            (sm.ROCAccumulator(), {**BINARY, "by": "country"}, "by= needs .* Grouped"),
            (sm.Grouped(sm.ROCAccumulator()), BINARY, "Grouped needs the group"),
            (sm.Window(sm.ROCAccumulator(), 3), BINARY, "Window needs the step"),
            (sm.Jackknife(sm.ROCAccumulator()), BINARY, "Jackknife needs the unit"),
            (slices(), {**BINARY, "by": "country"}, "a column 'device'"),
            (slices(), {**BINARY, "by": ["country", 0]}, "a list of names"),
            (sm.Grouped(sm.ROCAccumulator(), "sex"), BINARY, "no column 'sex'"),
            (sm.MeanAccumulator("loss"), {}, "no column 'loss'"),
        ],
    )
    def test_wrong_arguments_are_refused_before_any_task_runs(
        self, accumulate, data, template, roles, message
    ):
        with pytest.raises(ValueError, match=message) as caught:
            accumulate(template, data, **roles)
        assert "partition" not in str(caught.value)

    def test_a_local_data_frame_is_refused(self, accumulate):
        with pytest.raises(ValueError, match=r"data must be a .*pandas"):
            accumulate(sm.ROCAccumulator(), table().to_pandas(), **BINARY)
