import os
import signal
from functools import partial

import numpy as np
import pytest

import streammetrics as sm
from tests.distributed.engines import (
    BIG,
    DataFrameTests,
    cut,
    fail_once,
    pa,
    run_with_a_kind_in_main,
    table,
)
from tests.distributed.rows import BINARY, CASES, ROWS, arguments, columns, one_pass

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")
pd = pytest.importorskip("pandas")
parquet = pytest.importorskip("pyarrow.parquet")

from streammetrics.integrations import dask as integration  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    # Left to itself, Dask turns a column of lists into text.
    keep_objects = dask.config.set({"dataframe.convert-string": False})
    with cluster, distributed.Client(cluster) as client, keep_objects:
        yield client


@pytest.fixture(scope="module")
def accumulate():
    return integration.accumulate


@pytest.fixture(scope="module")
def frame():
    def frame(tables):
        return dd.from_map(lambda part: part.to_pandas(types_mapper=pd.ArrowDtype), tables)

    return frame


class TestDataFrames(DataFrameTests):
    pass


def test_a_kind_that_is_defined_in_main(client, tmp_path):
    setup = f"""
    import dask.dataframe, distributed
    from streammetrics.integrations.dask import accumulate
    client = distributed.Client({client.scheduler.address!r})
    data = dask.dataframe.from_pandas(rows, npartitions=3)"""
    run_with_a_kind_in_main(tmp_path, setup)


def test_a_named_key_that_may_have_been_rounded_is_refused(accumulate):
    data = dd.from_dict({"values": [1.0], "user": [float(BIG)]}, npartitions=1)
    with pytest.raises(ValueError, match=r"'user' .* rounded"):
        accumulate(sm.Grouped(sm.MeanAccumulator(), "user"), data)


def binary_one_pass():
    return sm.ROCAccumulator().update(**arguments(BINARY, columns()))


@pytest.mark.parametrize("case", CASES)
def test_parquet_files_with_numpy_types(accumulate, tmp_path, case):
    for number, part in enumerate(cut(table(), 700, 701, 2000)):
        parquet.write_table(part, tmp_path / f"{number}.parquet")
    template, roles = CASES[case]
    assert accumulate(template, dd.read_parquet(tmp_path), **roles) == one_pass(case)


def test_categories_that_differ_between_partitions_or_never_occur(accumulate, frame):
    data = frame(cut(table(), 700, 2000)).astype({"animal": "category"})
    data["guess"] = data["guess"].astype(pd.CategoricalDtype(["owl", "猫", "dog", "cat"]))
    template, roles = CASES["confusion"]
    assert accumulate(template, data, **roles) == one_pass("confusion")


def test_large_integers_that_pandas_has_rounded_are_refused(accumulate, tmp_path):
    rows = {"id": [BIG, BIG + 1, None], "keep": [True, True, False]}
    parquet.write_table(pa.table(rows), tmp_path / "0.parquet")
    roles = {"y_true": "id", "y_pred": "id", "sample_weight": "keep"}
    with pytest.raises(ValueError, match=r"column 'id' .* rounded; .*dtype_backend"):
        accumulate(sm.ConfusionAccumulator(), dd.read_parquet(tmp_path), **roles)
    for backend in ("pyarrow", "numpy_nullable"):
        data = dd.read_parquet(tmp_path, dtype_backend=backend)
        merged = accumulate(sm.ConfusionAccumulator(), data, **roles)
        assert merged == sm.ConfusionAccumulator().update([BIG, BIG + 1], [BIG, BIG + 1])


def test_lists_that_dask_has_turned_into_text_are_not_taken_for_labels(accumulate):
    template, roles = CASES["multiclass"]
    with dask.config.set({"dataframe.convert-string": True}):
        data = dd.from_pandas(table().to_pandas(), npartitions=2)
        with pytest.raises(ValueError, match=r"y_score='probabilities' holds text.*convert-string"):
            accumulate(template, data, **roles)


def test_persisted_partitions_serve_several_templates_unchanged(accumulate, frame):
    data = frame(cut(table(), 1000)).persist()
    for max_bins in (256, 512, 256):
        template = sm.ROCAccumulator(max_bins=max_bins)
        expected = template.empty().update(**arguments(BINARY, columns()))
        assert accumulate(template, data, **BINARY) == expected


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_schedulers_that_share_memory(accumulate, frame, scheduler):
    with dask.config.set(scheduler=scheduler):
        merged = accumulate(sm.ROCAccumulator(), frame(cut(table(), 10, 2000)), **BINARY)
    assert merged == binary_one_pass()


@pytest.mark.parametrize("case", CASES)
def test_arrays_with_chunks_that_do_not_line_up(accumulate, case):
    arrays = {
        name: da.from_array(column, chunks=(500 + 37 * place, 2)[: column.ndim])
        for place, (name, column) in enumerate(columns().items())
    }
    template, roles = CASES[case]
    assert accumulate(template, **arguments(roles, arrays)) == one_pass(case)
    assert accumulate(template, arrays, **roles) == one_pass(case)


def test_pixels_with_a_numpy_key_for_each_image(accumulate):
    rng = np.random.default_rng(0)
    masks, logits = rng.integers(3, size=(6, 8, 8)), rng.normal(size=(6, 3, 8, 8))
    site = np.array(list("aabbcc"))
    template = sm.Grouped(sm.ConfusionAccumulator(class_axis=1))
    merged = accumulate(
        template, y_true=da.from_array(masks, 4), y_score=da.from_array(logits, 2), by=site
    )
    assert merged == template.empty().update(masks, logits, by=site)
    assert merged.compute().n == 6 * 8 * 8


def test_chunks_of_unknown_size(accumulate):
    rows = columns()
    flag, score = da.from_array(rows["flag"], 500), da.from_array(rows["score"], 500)
    high, kept = score > 0, rows["score"] > 0
    merged = accumulate(sm.ROCAccumulator(), y_true=flag[high], y_score=score[high])
    assert merged == sm.ROCAccumulator().update(rows["flag"][kept], rows["score"][kept])
    with pytest.raises(ValueError, match="has shape"):
        accumulate(sm.ROCAccumulator(), y_true=flag[high], y_score=score)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        accumulate(sm.ROCAccumulator(), y_true=flag[high], y_score=score.rechunk(-1))


def test_masked_arrays_keep_their_mask(accumulate):
    scores = da.ma.masked_equal(da.from_array(np.array([[0.9, 0.1], [0.5, 0.5]]), 1), 0.5)
    with pytest.raises(ValueError, match=r"y_score\[0, 0\] is None.*\(in partition 1\)"):
        accumulate(sm.MulticlassROCAccumulator(), y_true=np.array([0, 1]), y_score=scores)


def test_empty_and_unusable_arrays(accumulate, frame):
    template = sm.ROCAccumulator()
    assert accumulate(template, y_true=da.zeros(0), y_score=da.zeros(0)) == template
    with pytest.raises(ValueError, match=r"as many rows .* \[3, 4\]"):
        accumulate(template, y_true=da.zeros(3), y_score=da.zeros(4))
    data = frame([table()])
    with pytest.raises(ValueError, match=r"got a dask\.Series; for a data frame"):
        accumulate(template, y_true=data["flag"], y_score=data["score"])
    with pytest.raises(ValueError, match="give columns by name"):
        accumulate(template, data, y_true=data["flag"], y_score="score")


def test_many_partitions_merge_in_a_tree_and_one_state_comes_back(accumulate, client):
    arrays = {name: da.from_array(columns()[name], 10) for name in BINARY.values()}
    graphs = []

    def scheduler(graph, keys, **options):
        graphs.append((graph.__dask_graph__(), keys))
        return client.get(graph, keys, **options)

    with dask.config.set(scheduler=scheduler):
        assert accumulate(sm.ROCAccumulator(), arrays, **BINARY) == binary_one_pass()
    ((graph, keys),) = graphs
    assert len(list(dask.core.flatten(keys))) == 1
    assert max(len(dask.core.get_dependencies(graph, key)) for key in graph) == 16


def test_a_task_that_fails_once_is_counted_once(accumulate, frame, client, tmp_path):
    def flaky(part):
        if len(part) == 1300:
            fail_once(tmp_path / "failed")
        return part

    data = frame(cut(table(), 700, 2000))
    with dask.config.set(scheduler=partial(client.get, retries=1)):
        merged = accumulate(sm.ROCAccumulator(), data.map_partitions(flaky), **BINARY)
    assert (tmp_path / "failed").exists()
    assert merged.compute().n == ROWS
    assert merged == binary_one_pass()


def test_a_worker_killed_mid_run_loses_nothing(accumulate, frame, client, tmp_path):
    def die_once(part):
        # It dies holding the states of earlier partitions, which must then be counted again.
        log = tmp_path / f"{os.getpid()}.log"
        with log.open("a") as file:
            file.write(".")
        if log.read_text() == "....":
            try:
                (tmp_path / "killed").touch(exist_ok=False)
            except FileExistsError:
                return part
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    data = frame(cut(table(), *range(250, ROWS, 250)))
    data = data.map_partitions(die_once, meta=data)
    merged = accumulate(sm.ROCAccumulator(), data, **BINARY)
    assert (tmp_path / "killed").exists()
    assert sum(len(log.read_text()) for log in tmp_path.glob("*.log")) > data.npartitions + 1
    assert merged.compute().n == ROWS
    assert merged == binary_one_pass()
    client.wait_for_workers(2)
