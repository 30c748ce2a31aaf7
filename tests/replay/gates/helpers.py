from pathlib import Path

import numpy as np
import pandas as pd

# The AUC is 1 in de, 0.75 in fr and 0.25 in br. Peru has no positives.
COUNTRIES = """label,score,country
1,.9,de
0,.1,de
1,.9,fr
1,.3,fr
0,.4,fr
0,.1,fr
1,.1,br
1,.6,br
0,.2,br
0,.7,br
0,.1,pe
0,.2,pe
0,.3,pe
"""


def sliced_log(kind="binary", rows=400):
    """Some keys hold dots, some are numbers, and the smaller groups lack a class."""
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(
        {
            "site": rng.choice(["a.b", "c", "7"], rows, p=[0.6, 0.38, 0.02]),
            "age": rng.choice([30, 40], rows),
            "ts": 1_709_251_200 + 86_400 * rng.integers(2, size=rows),
        }
    )
    if kind == "binary":
        frame["label"] = (rng.random(rows) < 0.15).astype(int)
        frame["score"] = (rng.random(rows) + 0.4 * frame["label"]) / 1.4
    elif kind == "classes":
        frame["label"] = rng.choice(["cat", "d.g", "emu"], rows, p=[0.6, 0.3, 0.1])
        frame[["p_cat", "p_d.g", "p_emu"]] = rng.dirichlet([1, 1, 1], rows)
    else:
        frame[["x_true", "y_true"]] = (rng.random((rows, 2)) < 0.2).astype(int)
        frame[["x_score", "y_score"]] = rng.random((rows, 2))
    frame.to_csv("log.csv", index=False)
    columns = {"classes": {"score": "p_*"}, "tags": {"true": "*_true", "score": "*_score"}}
    return columns.get(kind, {})


def documented(start):
    """The block of YAML in the manual that starts so."""
    page = (Path(__file__).parents[3] / "docs" / "replay-gates.md").read_text()
    return start + page.partition(f"```yaml\n{start}")[2].partition("```")[0]
