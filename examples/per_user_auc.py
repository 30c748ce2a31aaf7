"""Per-user AUC of a recommender. The clicks and scores are made up, from a fixed seed."""

import numpy as np

from streammetrics import Grouped, ROCAccumulator

USERS = 20_000

rng = np.random.default_rng(0)
eagerness = rng.normal(size=USERS)


def batch(rows=100_000):
    """The model knows who clicks a lot, and only a little of what each user likes."""
    user, appeal = (USERS * rng.random(rows) ** 3).astype(int), rng.normal(size=rows)
    clicked = eagerness[user] + appeal + rng.logistic(size=rows) > 2
    score = eagerness[user] + 0.4 * appeal + 0.5 * rng.normal(size=rows)
    return {"y_true": clicked, "y_score": score, "user": user}


per_user = Grouped(ROCAccumulator(), key="user")
for _ in range(5):
    per_user.update(batch())

result = per_user.compute()
defined = np.count_nonzero(~np.isnan(result.column("auc")))
print(f"{result.n:,} rows from {len(result):,} users; {defined:,} of them have both outcomes")
print(f"AUC of all rows pooled      {result.overall.auc:.3f}")
print(f"mean AUC per user           {result.mean('auc'):.3f}")
print(f"the same, weighted by rows  {result.mean('auc', weight='n'):.3f}")

user = result.worst("auc", min_rows=200)
print(f"The worst of the users with 200 rows or more is {user}, at {result[user].auc:.3f}")
