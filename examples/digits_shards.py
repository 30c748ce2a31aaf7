"""Stream a k-nearest-neighbours classifier's predictions through two shards, then merge them."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import streammetrics
from streammetrics import ConfusionAccumulator, ROCAccumulator

DIGIT = 8
BATCH = 64


def evaluate(model, images, digits):
    """One worker's job. It returns bytes, which is all that would cross a network."""
    confusion, roc = ConfusionAccumulator(), ROCAccumulator(pos_label=DIGIT)
    for start in range(0, len(digits), BATCH):
        truth = digits[start : start + BATCH]
        probabilities = model.predict_proba(images[start : start + BATCH])
        confusion.update(truth, probabilities)
        roc.update(truth, probabilities[:, DIGIT])
    return confusion.to_bytes(), roc.to_bytes()


def main():
    train_images, images, train_digits, digits = train_test_split(
        *load_digits(return_X_y=True), test_size=0.8, random_state=0
    )
    model = KNeighborsClassifier(15, weights="distance").fit(train_images, train_digits)
    halves = np.array_split(np.arange(len(digits)), 2)
    shards = [evaluate(model, images[half], digits[half]) for half in halves]
    confusion, roc = (
        sum(map(streammetrics.from_bytes, states)).compute() for states in zip(*shards, strict=True)
    )
    print(confusion.table(), confusion.report(), sep="\n\n")
    low, high = roc.auc_bounds
    print(
        f"AUC of digit {DIGIT}: {roc.auc:.6f}, bounds {low:.6f} to {high:.6f}, exact: {roc.exact}"
    )


if __name__ == "__main__":
    main()
