"""Several metrics for an MLlib model's predictions, in one pass over a Spark data frame."""

import os
import sys

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import SparkSession

from streammetrics import CalibrationAccumulator, Collection, ConfusionAccumulator, ROCAccumulator
from streammetrics.integrations.spark import accumulate


def main(spark):
    rows = spark.range(0, 100_000, numPartitions=4).selectExpr("int(rand(0) < 0.3) AS label")
    rows = rows.selectExpr("label", "randn(100) + 1.5 * label AS signal")
    rows = VectorAssembler(inputCols=["signal"], outputCol="features").transform(rows)
    predictions = LogisticRegression(maxIter=5).fit(rows).transform(rows)

    template = Collection(
        calibration=CalibrationAccumulator(),
        confusion=ConfusionAccumulator(),
        roc=ROCAccumulator(),
    )
    merged = accumulate(
        template,
        predictions,
        y_true="label",
        y_pred="prediction",
        y_score=vector_to_array("probability")[1],  # the positive class
    )
    print(merged.compute())


if __name__ == "__main__":
    os.environ["PYSPARK_PYTHON"] = sys.executable  # the executors need streammetrics too
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    local = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    with SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as session:
        main(session)
