"""Choose a threshold on validation rows, read it on test rows, and look at the top of the ranking.

python examples/rare_positives.py
"""

from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import streammetrics as sm

# Made-up rows, of which 0.5% are positive.
features, truth = make_classification(150_000, weights=[0.995], flip_y=0, random_state=0)
train, validation, test = (slice(start, start + 50_000) for start in (0, 50_000, 100_000))
model = LogisticRegression().fit(features[train], truth[train])


def evaluated(rows):
    metrics = sm.Collection(roc=sm.ROCAccumulator(), calibration=sm.CalibrationAccumulator())
    return metrics.update(truth[rows], model.predict_proba(features[rows])[:, 1]).compute()


chosen = evaluated(validation)["roc"].best_threshold("mcc")
result = evaluated(test)
applied, top = result["roc"].at(threshold=chosen.threshold), result["roc"].at(top=0.01)

print(
    f"Threshold {chosen.threshold:.3f}. MCC: validation {chosen.mcc:.3f}, test {applied.mcc:.3f}."
)
print(f"The top 1% of the rows hold {top.recall:.0%} of the positives, a lift of {top.lift:.0f}.\n")
print(
    result["roc"].quantiles([0.001, 0.003, 0.01, 0.03, 0.1, 0.3]), result["calibration"], sep="\n\n"
)
