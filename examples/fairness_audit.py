"""A fairness audit by sex and age band. The people and scores are made up, from a fixed seed."""

from pathlib import Path

import numpy as np
import pandas as pd

from streammetrics import Collection, ConfusionAccumulator, Grouped, ROCAccumulator
from streammetrics.html import page

rng = np.random.default_rng(0)


def batch(rows=10_000):
    """A screening model that has been built to miss more of the women over 65."""
    sex, age = rng.choice(["female", "male"], rows), rng.integers(18, 100, rows)
    ill = rng.random(rows) < age / 300
    signal = np.where((sex == "female") & (age > 65), 1.5, 2.5)
    risk = 1 / (1 + np.exp(1.25 - signal * ill - rng.normal(size=rows)))
    bands = pd.cut(age, [17, 40, 65, 100])
    return pd.DataFrame({"y_true": ill, "y_score": risk, "sex": sex, "age": bands})


metrics = Collection(decision=ConfusionAccumulator(threshold=0.5), roc=ROCAccumulator())
audit = Grouped(metrics, key=["sex", "age"])
for _ in range(5):
    audit.update(batch())

result = audit.compute()
print(result, end="\n\n")
for name, metric in [("Recall", "decision_recall_1"), ("FPR", "decision.classes.1.fpr")]:
    sex, age = result.worst(metric, min_rows=100)
    print(f"{name} differs by up to {result.gap(metric, min_rows=100):.3f}; worst: {sex}, {age}")

Path("fairness.html").write_text(page(result, title="Fairness audit of made-up data"), "utf-8")
print("Wrote fairness.html")
