"""AUC by country from a Dask data frame, and a confusion matrix from Dask arrays."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from streammetrics import ConfusionAccumulator, Grouped, ROCAccumulator
from streammetrics.integrations.dask import accumulate


def read_day(day, rows=50_000):
    """Made-up predictions, in place of one Parquet file."""
    rng = np.random.default_rng(day)
    clicked = rng.random(rows) < 0.1
    country = rng.choice(["de", "jp", "us"], rows)
    score = rng.normal(clicked * np.where(country == "jp", 0.7, 1.5))
    return pd.DataFrame({"clicked": clicked, "score": score, "country": country})


def main():
    log = dd.from_map(read_day, range(8))
    template = Grouped(ROCAccumulator())
    print(accumulate(template, log, y_true="clicked", y_score="score", by="country").compute())

    rng = da.random.default_rng(0)
    truth = rng.integers(3, size=200_000, chunks=30_000)
    logits = rng.normal(size=(200_000, 3), chunks=(50_000, 3)) + 2 * da.eye(3)[truth]
    print()
    print(accumulate(ConfusionAccumulator(), y_true=truth, y_score=logits).compute().report())


if __name__ == "__main__":
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster):
        main()
