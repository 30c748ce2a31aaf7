"""Tell a real change from noise: by score quantile, by day, and between two models.

python examples/incidents.py [FOLDER]

Writes decisions.png to FOLDER, or to a new temporary folder. The rows are made up.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import streammetrics as sm
from streammetrics import plots

rng = np.random.default_rng(0)
figure = Figure(figsize=(13.5, 3.8), layout="constrained")
left, middle, right = figure.subplots(1, 3, width_ratios=[1, 1.4, 0.8])

# With 0.5% positives, bins of equal width would draw these two models alike.
chances = 1 / (1 + np.exp(-rng.normal(-6.4, 1.5, 200_000)))
clicks = rng.random(len(chances)) < chances
for name, scores in {"perfect": chances, "shuffled": rng.permutation(chances)}.items():
    plots.reliability(sm.ROCAccumulator().update(clicks, scores).compute(), left, label=name)

# Weekends have few rows, so their AUC swings. Only on the 18th is the model really worse.
rng = np.random.default_rng(1)
days = np.arange("2026-03-02", "2026-03-30", dtype="datetime64[D]")
days = days.repeat(np.where(np.is_busday(days), 1500, 30))
truth = rng.random(len(days)) < 0.3
old = rng.normal(truth * np.where(days == np.datetime64("2026-03-18"), 1.05, 1.5))
plots.over_time(sm.Grouped(sm.ROCAccumulator()).update(truth, old, by=days).compute(), middle)

# The new model is better overall, but worse in the west.
sites = rng.choice(
    ["east", "north", "south", "west", "islands"], len(days), p=[0.3, 0.3, 0.24, 0.15, 0.01]
)
new = old + rng.normal(truth * np.where(sites == "west", -0.05, 0.12), 0.2)
template, ids = sm.Jackknife(sm.Grouped(sm.ROCAccumulator())), np.arange(len(days))
a, b = (template.empty().update(truth, scores, by=sites, unit=ids) for scores in (old, new))
plots.differences(sm.compare_groups(a, b, "auc"), right)

folder = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp())
folder.mkdir(parents=True, exist_ok=True)
figure.savefig(folder / "decisions.png", dpi=90)
print(f"Wrote decisions.png to {folder}")
