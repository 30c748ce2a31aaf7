"""Evaluate a fraud model from its logs, whose labels arrive weeks later in another file.

The payments are made up, from a fixed seed. This writes the logs as a service might, and then does
what this command does:

    streammetrics replay logs --truth chargebacks.csv --id payment --pos-label fraud \\
        --where "env = 'live'" --by region --bands amount=20,200 --html fraud.html
"""

import json
from pathlib import Path

import numpy as np

from streammetrics.replay import replay

rng = np.random.default_rng(0)
labels = ["payment,label"]
for day in range(1, 15):
    lines = []
    for number in range(1000):
        payment, is_fraud = f"{day:02}-{number}", rng.random() < 0.08
        event = {
            "payment": payment,
            "score": round(1 / (1 + np.exp(3.5 - 3.5 * is_fraud - 1.5 * rng.normal())), 4),
            "amount": round(rng.lognormal(4, 1.2), 2),
            "region": rng.choice(["americas", "asia", "europe"]),
            "env": "live" if rng.random() < 0.95 else "test",
        }
        # A queue delivers some events twice, and the latest payments have no verdict yet.
        lines += [json.dumps(event)] * (2 if rng.random() < 0.02 else 1)
        if day <= 11 and event["env"] == "live":
            labels.append(f"{payment},{'fraud' if is_fraud else 'ok'}")
    folder = Path("logs", f"date=2024-03-{day:02}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "events.jsonl").write_text("\n".join(lines) + "\n")
Path("chargebacks.csv").write_text("\n".join(labels) + "\n")

report = replay(
    "logs",
    truth="chargebacks.csv",
    id="payment",
    pos_label="fraud",
    where="env = 'live'",
    by="region",
    bands={"amount": [20, 200]},
)
print(report)
report.save_html("fraud.html")

assert report.rows == len(labels) - 1
