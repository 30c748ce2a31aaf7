import json

import numpy as np
import pandas as pd

from streammetrics.cli import main


def fraud(rows=4000, share=0.04, seed=0):
    """Scores say little in the south, and the region "tiny" has only a few rows."""
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < share).astype(int)
    region = rng.choice(["east", "west", "south"], rows).astype(object)
    margin = rng.normal(size=rows) - 3.5 + label * np.where(region == "south", 0.3, 3)
    frame = pd.DataFrame({"label": label, "score": (1 / (1 + np.exp(-margin))).round(6)})
    frame["region"], frame["user"] = region, rng.integers(rows // 10, size=rows)
    frame["ts"] = 1_709_251_200 + rng.integers(3 * 86_400, size=rows)  # from 1 March 2024
    frame.loc[:3, ["label", "score", "region"]] = [[1, 0.1, "tiny"], [0, 0.9, "tiny"]] * 2
    return frame


def classes(count, rows=2000, seed=0):
    """The first class is the hardest."""
    rng = np.random.default_rng(seed)
    label, scores = rng.integers(count, size=rows), rng.normal(size=(rows, count))
    scores[np.arange(rows), label] += np.where(label == 0, -1, 4)
    scores = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    frame = pd.DataFrame(scores.round(6), columns=[f"p_c{index}" for index in range(count)])
    return frame.assign(label=[f"c{x}" for x in label], user=rng.integers(150, size=rows))


def tags(rows=600, seed=0):
    rng, columns = np.random.default_rng(seed), {}
    for name, strength in (("news", 3), ("art", 0.5), ("law", 2)):
        columns[f"{name}_true"] = truth = (rng.random(rows) < 0.3).astype(int)
        columns[f"{name}_score"] = 1 / (1 + np.exp(1.5 - strength * truth - rng.normal(size=rows)))
    return pd.DataFrame(columns).round(6).assign(user=rng.integers(120, size=rows))


def saved(frame, name="log.csv"):
    frame.to_csv(name, index=False)
    return name


def printed(capsys, *arguments, status=0):
    assert main(list(map(str, arguments))) == status
    captured = capsys.readouterr()
    return captured.err if status else captured.out


def as_json(capsys, *arguments):
    return json.loads(printed(capsys, *arguments, "--json"))
