"""Write a prediction log: python make_predictions.py [predictions.csv]

A logistic regression tells malignant tumours (1) from benign ones (0) in the Wisconsin breast
cancer data that scikit-learn bundles. It sees only the texture and shape of the cell nuclei, and
each row's score comes from a model that was fitted without that row. `size` is the third of the
data that the nuclei's mean radius falls in: something to slice by.
"""

import csv
import sys

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FEATURES = ["mean texture", "mean smoothness", "mean compactness", "mean symmetry"]

data = load_breast_cancer()
column = dict(zip(data.feature_names, data.data.T, strict=True))
malignant = 1 - data.target
model = make_pipeline(StandardScaler(), LogisticRegression())
folds = StratifiedKFold(5, shuffle=True, random_state=0)
features = np.column_stack([column[name] for name in FEATURES])
scores = cross_val_predict(model, features, malignant, cv=folds, method="predict_proba")[:, 1]
radius = column["mean radius"]
thirds = np.digitize(radius, np.quantile(radius, [1 / 3, 2 / 3]))

path = sys.argv[1] if len(sys.argv) > 1 else "predictions.csv"
with open(path, "w", newline="") as file:
    log = csv.writer(file, lineterminator="\n")
    log.writerow(["id", "size", "label", "prediction", "score"])
    for row, (third, label, score) in enumerate(zip(thirds, malignant, scores, strict=True), 1):
        size = ("small", "medium", "large")[third]
        log.writerow([row, size, label, int(score >= 0.5), f"{score:.6f}"])
print(f"wrote {len(scores)} rows to {path}")
