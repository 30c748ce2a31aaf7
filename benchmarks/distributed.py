"""Shards: what merging costs, how workers scale, and Spark beside MLlib.

Set STREAMMETRICS_BENCHMARK_ROWS for a smaller or larger run.
"""

import os
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from pyspark.ml.evaluation import BinaryClassificationEvaluator
from pyspark.sql import SparkSession
from sklearn.metrics import roc_auc_score

from benchmarks import data
from benchmarks.harness import Case
from streammetrics import ROCAccumulator, from_bytes
from streammetrics.integrations import dask, spark

ROWS = int(os.environ.get("STREAMMETRICS_BENCHMARK_ROWS", 10_000_000))
FILES = 8
STATES = 1000
COLUMNS = {"y_true": "label", "y_score": "score"}


def full_states():
    """Ten different states. Scores that span one power of two fill all 65,536 bins."""
    scores = np.random.default_rng(0).uniform(0.25, 0.5, (10, 1_000_000))
    truth, _ = data.binary(1_000_000)
    return [ROCAccumulator().update(truth, shard).to_bytes() for shard in scores]


def merge(states, count=STATES):
    total = ROCAccumulator()
    for state in islice(cycle(states), count):
        total.merge(from_bytes(state))
    return total.to_bytes()


def write_files(folder):
    """Write the rows as Parquet files, and return their exact AUC."""
    truth, scores = data.binary(ROWS, "float64")
    frame = pd.DataFrame({"label": truth, "score": scores})
    for part in range(FILES):
        frame[part::FILES].to_parquet(Path(folder, f"{part}.parquet"), index=False)
    return roc_auc_score(truth, scores)


def dask_client(workers):
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )
    return cluster, Client(cluster, set_as_default=False)


def on_dask(client, folder):
    with client.as_current():
        return dask.accumulate(ROCAccumulator(), dd.read_parquet(folder), **COLUMNS).compute().auc


def scaling(folder):
    clusters, clients = zip(dask_client(1), dask_client(2), strict=True)
    with clusters[0], clusters[1], clients[0] as one, clients[1] as two:
        title = f"Dask, {ROWS:,} rows of Parquet, two workers against one"
        alone = {"one worker": lambda: on_dask(one, folder)}
        yield Case(title, ROWS, lambda: on_dask(two, folder), alone, traced=False)


def spark_session():
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.log.level": "ERROR",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def beside_mllib(folder, exact):
    with spark_session() as session:
        frame = session.read.parquet(folder)
        evaluator = BinaryClassificationEvaluator(rawPredictionCol="score")

        def ours():
            return spark.accumulate(ROCAccumulator(), frame, **COLUMNS).compute()

        # These runs also warm up the JVM for both.
        result, theirs = ours(), evaluator.evaluate(frame)
        peers = {"MLlib BinaryClassificationEvaluator": lambda: evaluator.evaluate(frame)}
        title = f"Spark local[2], {ROWS:,} rows of Parquet"
        yield Case(title, ROWS, lambda: ours().auc, peers, 2, traced=False)
    low, high = result.auc_bounds
    print(
        f"AUC error against scikit-learn's {exact:.9f}:\n"
        f"    streammetrics  {abs(result.auc - exact):.1e}, within bounds {high - low:.1e} wide\n"
        f"    MLlib          {abs(theirs - exact):.1e}"
    )


def cases():
    states = full_states()
    title = f"Reading and merging {STATES:,} full ROC states (a row is a state)"
    yield Case(title, STATES, lambda: merge(states), {}, tolerance=None)
    with tempfile.TemporaryDirectory() as folder:
        exact = write_files(folder)
        yield from scaling(folder)
        yield from beside_mllib(folder, exact)
