"""scikit-learn's partial_fit: score each batch before learning from it, and watch for drift."""

import numpy as np
from sklearn.linear_model import SGDClassifier

from streammetrics import Collection, ROCAccumulator, Window

rng = np.random.default_rng(0)


def batch(step):
    """At step 60 the label starts to follow another feature."""
    features = rng.normal(size=(200, 5))
    signal = features[:, 0 if step < 60 else 1]
    return features, np.where(signal + rng.normal(scale=0.5, size=200) > 0, "spam", "ham")


model = SGDClassifier(loss="log_loss", learning_rate="constant", eta0=0.002, random_state=0)
model.partial_fit(*batch(0), classes=["ham", "spam"])

roc = ROCAccumulator(pos_label="spam")
metrics = Collection(ever=roc, lately=Window(roc, size=10))
for step in range(1, 101):
    features, truth = batch(step)
    metrics.update(truth, model.decision_function(features), step=step)
    model.partial_fit(features, truth)
    if step % 10 == 0:
        result = metrics.compute()
        print(f"step {step:3}: AUC {result['ever'].auc:.3f}, lately {result['lately'].auc:.3f}")
