"""Is one classifier better than another? Two separate runs each save a state, and no rows.

The data is scikit-learn's copy of the UCI handwritten digits (E. Alpaydin and C. Kaynak). The task
is to tell odd digits from even ones.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

import streammetrics as sm


def evaluate(model, path):
    """One run: train, score the test images in batches, and save what was counted."""
    images, digits = load_digits(return_X_y=True)
    train, test = train_test_split(np.arange(len(digits)), train_size=300, random_state=0)
    model.fit(images[train], digits[train] % 2)
    metrics = sm.Collection(
        roc=sm.ROCAccumulator(),
        labels=sm.ConfusionAccumulator(threshold=0.5),
        calibration=sm.CalibrationAccumulator(),
    )
    by_digit = sm.Jackknife(sm.Grouped(metrics, key="digit"))
    for rows in np.array_split(test, 10):
        scores = model.predict_proba(images[rows])[:, 1]
        by_digit.update(digits[rows] % 2, scores, digit=digits[rows], unit=rows)
    by_digit.save(path)


with TemporaryDirectory() as folder:
    a, b = Path(folder, "forest.state"), Path(folder, "svm.state")
    evaluate(RandomForestClassifier(random_state=0), a)
    evaluate(CalibratedClassifierCV(SVC(C=10), ensemble=False), b)

    # From here on, only the two files are used.
    print("A is a random forest, and B a support vector machine.\n")
    for name, path in ("A", a), ("B", b):
        print(f"Accuracy of {name}: {sm.load(path).compute().interval('labels.accuracy')}")
    for metric in ("labels.accuracy", "roc.auc", "calibration.log_loss"):
        print(f"\n{sm.compare(a, b, metric)}")
    print(f"\n{sm.compare_groups(a, b, 'calibration.brier')}")
