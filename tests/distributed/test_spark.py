import sys

import numpy as np
import pytest

import streammetrics as sm
from tests.distributed.engines import BIG, DataFrameTests, cut, pa, run_with_a_kind_in_main, table
from tests.distributed.rows import BINARY, ROWS, arguments, columns
from tests.spans.tagged import sequences, words

pyspark = pytest.importorskip("pyspark")

from pyspark.errors import PythonException  # noqa: E402
from pyspark.ml.functions import vector_to_array  # noqa: E402
from pyspark.ml.linalg import Vectors  # noqa: E402
from pyspark.sql import SparkSession, functions  # noqa: E402
from pyspark.sql.pandas.types import from_arrow_schema  # noqa: E402

from streammetrics.integrations import spark as integration  # noqa: E402


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # Two threads, and two tries for each task.
        with SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate() as spark:
            spark.sparkContext.setLogLevel("OFF")
            yield spark


@pytest.fixture(scope="module")
def accumulate():
    return integration.accumulate


@pytest.fixture(scope="module")
def frame(spark):
    def frame(tables):
        parts = [[tuple(row.values()) for row in part.to_pylist()] for part in tables]
        rows = spark.sparkContext.parallelize(parts, len(parts)).flatMap(lambda part: part)
        return spark.createDataFrame(rows, from_arrow_schema(tables[0].schema)).cache()

    return frame


class TestDataFrames(DataFrameTests):
    pass


def test_a_kind_that_is_defined_in_main(spark, tmp_path):
    """The script has a session of its own, under the environment that the fixture sets."""
    setup = """
    from pyspark.sql import SparkSession
    from streammetrics.integrations.spark import accumulate
    settings = {"spark.ui.enabled": "false", "spark.driver.bindAddress": "127.0.0.1"}
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    data = spark.createDataFrame(rows).repartition(2)"""
    run_with_a_kind_in_main(tmp_path, setup)


def test_vectors_dense_sparse_and_null(accumulate, spark):
    rows = [(0, Vectors.dense(0.9, 0.1), 1), (1, Vectors.sparse(2, {1: 1}), 2), (1, None, 0)]
    data = spark.createDataFrame(rows, ["label", "probability", "weight"])
    roles = {"y_true": "label", "y_score": "probability"}
    template = sm.MulticlassROCAccumulator()
    merged = accumulate(template, data, **roles, sample_weight="weight")
    assert merged == template.empty().update([0, 1], [[0.9, 0.1], [0, 1]], [1, 2])
    with pytest.raises(ValueError, match=r"y_score\[2, 0\] is nan.*'probability'"):
        accumulate(template, data.coalesce(1), **roles)
    positive = vector_to_array("probability")[1]
    merged = accumulate(sm.ROCAccumulator(), data.dropna(), y_true="label", y_score=positive)
    assert merged == sm.ROCAccumulator().update([0, 1], [0.1, 1])


def test_struct_fields_and_expressions(accumulate, frame):
    data = frame([table()]).select(functions.struct("flag", "score").alias("model"), "Day")
    merged = accumulate(
        sm.Grouped(sm.ROCAccumulator(), key="week"),
        data,
        y_true="model.flag",
        y_score="model.score",
        by={"week": functions.floor(functions.col("day") / 7)},
    )
    rows = columns()
    expected = merged.empty().update(rows["flag"], rows["score"], by={"week": rows["day"] // 7})
    assert merged.compute().n == ROWS
    assert merged == expected


def test_tokens_in_array_columns(accumulate, frame):
    truth = [[BIG + 1, None], None, [BIG, BIG + 1]]
    scores = [[[0.9, 0.1], None], None, [[0.2, 0.8], [0.3, 0.7]]]
    keep = [[True, False], [False, False], [True, True]]
    data = frame([pa.table({"truth": truth, "scores": scores, "keep": keep})])
    template = sm.ConfusionAccumulator(labels=[BIG, BIG + 1])
    merged = accumulate(template, data, y_true="truth", y_score="scores", sample_weight="keep")
    assert merged.compute().matrix.tolist() == [[0, 1], [1, 1]]


def test_a_batch_of_null_lists_takes_its_shape_from_the_other_columns(accumulate, frame):
    tokens = pa.table({"y": [[0, 1], [-100, -100]], "s": [[[0.9, 0.1], [0.2, 0.8]], None]})
    template = sm.ConfusionAccumulator(ignore=-100)
    assert accumulate(template, frame(cut(tokens, 1)), y_true="y", y_score="s").compute().n == 2
    tags = frame(cut(pa.table({"y": [[0, 1], None], "s": [[0.2, 0.7]] * 2}), 1))
    with pytest.raises(ValueError, match=r"^y_true\[0, 0\] is None.*in partition 1"):
        accumulate(sm.MultilabelROCAccumulator(), tags, y_true="y", y_score="s")


def test_array_columns_of_uneven_length_are_refused(accumulate, frame):
    data = frame([pa.table({"y": [0, 1], "s": [[0.5, 0.5], [0.2, 0.3, 0.5]]})])
    with pytest.raises(ValueError, match=r"several lengths: \[2, 3\]"):
        accumulate(sm.ConfusionAccumulator(), data, y_true="y", y_score="s")


def test_a_bad_row_is_numbered_across_arrow_batches(accumulate, spark):
    data = spark.range(0, 2000, 1, 1).selectExpr("id % 2 AS y", "nullif(id, 1234) AS s")
    with pytest.raises(ValueError, match=r"^y_score\[1234\] is .* \(y_score='s', in partition 0\)"):
        accumulate(sm.ROCAccumulator(), data, y_true="y", y_score="s")


def test_a_data_frame_with_no_partitions(accumulate, spark):
    data = spark.createDataFrame(spark.sparkContext.emptyRDD(), "flag int, score double")
    assert accumulate(sm.ROCAccumulator(), data, **BINARY) == sm.ROCAccumulator()


def test_a_stream_is_refused(accumulate, spark):
    stream = spark.readStream.format("rate").load()
    with pytest.raises(ValueError, match="foreachBatch"):
        accumulate(sm.ROCAccumulator(), stream, y_true="value", y_score="value")


def test_many_partitions_merge_on_the_executors(accumulate, spark, monkeypatch):
    data = spark.range(0, 13_000, 1, 130).selectExpr("id % 2 AS flag", "id AS score")
    collect, collected = type(data).collect, []
    monkeypatch.setattr(
        type(data), "collect", lambda d: collected.append(collect(d)) or collected[-1]
    )
    merged = accumulate(sm.ROCAccumulator(), data, **BINARY)
    assert merged == sm.ROCAccumulator().update(np.arange(13_000) % 2, np.arange(13_000))
    assert [[row.state for row in rows] for rows in collected] == [[merged.to_bytes()]]


def test_a_task_that_fails_part_way_is_counted_once(accumulate, frame, tmp_path):
    def flaky(batches):
        yield from batches
        context = pyspark.TaskContext.get()
        if (context.partitionId(), context.attemptNumber()) == (1, 0):
            (tmp_path / "failed").touch()
            raise OSError("a passing fault")

    data = frame(cut(table(), 700, 2500))
    merged = accumulate(sm.ROCAccumulator(), data.mapInArrow(flaky, data.schema), **BINARY)
    assert (tmp_path / "failed").exists()
    assert merged.compute().n == ROWS
    assert merged == sm.ROCAccumulator().update(**arguments(BINARY, columns()))


def test_other_failures_are_left_as_they_are(accumulate, frame):
    def broken(batches):
        raise ValueError("not ours")

    data = frame([table()])
    with pytest.raises(PythonException, match="not ours"):
        accumulate(sm.ROCAccumulator(), data.mapInArrow(broken, data.schema), **BINARY)


def test_arrays_of_tags_may_differ_in_length(frame, accumulate):
    truth, predicted = map(words, sequences())
    rows = pa.table({"tags": truth, "guess": predicted})
    found = accumulate(
        sm.SpanAccumulator(), frame([rows[:25], rows[25:]]), y_true="tags", y_pred="guess"
    )
    assert found == sm.SpanAccumulator().update(truth, predicted)
