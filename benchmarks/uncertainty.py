"""Intervals: their speed as a suite, and their coverage and false alarms by seeded simulation.

Run `python -m benchmarks uncertainty` for the times, and `python -m benchmarks.uncertainty
[TRIALS]` for the simulation, which prints the table in docs/interval-methods.md.
"""

import sys
from collections import Counter

import numpy as np
from scipy import stats
from sklearn import metrics

import streammetrics as sm
from benchmarks import data
from benchmarks.harness import Case, run, sliced

COVERAGE, FALSE_ALARMS = (0.92, 0.97), (0.03, 0.07)
TEMPLATE = sm.Collection(
    roc=sm.ROCAccumulator(),
    at=sm.ConfusionAccumulator(threshold=0.5),
    calibration=sm.CalibrationAccumulator(),
)
# Each metric's path, and scikit-learn's function for its value in the population.
METRICS = {
    "AUC": ("roc.auc", metrics.roc_auc_score),
    "AP": ("roc.average_precision", metrics.average_precision_score),
    "F1": ("at.f1_1", lambda y, p, **weights: metrics.f1_score(y, p >= 0.5, **weights)),
    "MCC": ("at.mcc", lambda y, p, **weights: metrics.matthews_corrcoef(y, p >= 0.5, **weights)),
    "Log loss": ("calibration.log_loss", metrics.log_loss),
}
_POPULATION = 2000  # times the size of a sample


def two_models(random, truth, units, share, offset):
    """Two equally good models whose errors are alike. A unit's rows have a `share` in common."""

    def noise():
        own, common = random.normal(size=len(truth)), random.normal(size=units[-1] + 1)[units]
        return np.sqrt(1 - share) * own + np.sqrt(share) * common

    signal = 1.3 * truth + 0.8 * noise()
    return [1 / (1 + np.exp(offset - 1.3 * (signal + 0.6 * noise()))) for _ in range(2)]


def independent(random, times=1):
    """2,000 rows, 30% positive."""
    units = np.arange(2000 * times)
    truth = random.random(len(units)) < 0.3
    return truth, two_models(random, truth, units, 0, 1.6), None, units


def clustered(random, times=1):
    """300 users of 1 to 19 rows each. Each has its own rate of positives and its own errors."""
    units = np.arange(300 * times).repeat(random.integers(1, 20, 300 * times))
    truth = random.random(len(units)) < random.beta(0.3, 0.7, units[-1] + 1)[units]
    return truth, two_models(random, truth, units, 0.6, 1.6), None, units


def weighted(random, times=1):
    """About 2,800 of 10,000 rows: the 20% that are positive, and one negative in ten."""
    truth = random.random(10_000 * times) < 0.2
    truth = truth[truth | (random.random(len(truth)) < 0.1)]
    units = np.arange(len(truth))
    return truth, two_models(random, truth, units, 0, 2), np.where(truth, 1, 10), units


DESIGNS = {"Independent": independent, "Clustered": clustered, "Sampling weights": weighted}


def simulate(design, trials, seed=0, population=_POPULATION):
    """For each metric and check, the share of trials that cover the truth or raise an alarm."""
    random, counts = np.random.default_rng(seed), Counter()
    truth, (scores, _), weights, _ = design(random, population)
    true = {name: of(truth, scores, sample_weight=weights) for name, (_, of) in METRICS.items()}
    for trial in range(trials):
        truth, models, weights, units = design(random)
        units = units + (trial << 20)  # new ids, which fall into other buckets
        a, b = (
            sm.Jackknife(TEMPLATE).update(truth, scores, weights, unit=units).compute()
            for scores in models
        )
        plain = TEMPLATE.empty().update(truth, models[0], weights).compute()
        for name, (path, _) in METRICS.items():
            low, high = a.interval(path)
            counts[name, "coverage"] += low <= true[name] <= high
            counts[name, "false alarms"] += sm.compare(a, b, path).p_value < 0.05
            if not path.startswith("calibration"):
                low, high = plain.interval(path, weights="counts")
                counts[name, "as independent rows"] += low <= true[name] <= high
    return {key: count / trials for key, count in counts.items()}


def main(trials):
    print("| Rows | Metric | Coverage | False alarms | Coverage without `Jackknife` |")
    print("|---|---|---|---|---|")
    missed = []
    for title, design in DESIGNS.items():
        shares = simulate(design, trials)
        for name in METRICS:
            checks = {"coverage": COVERAGE, "false alarms": FALSE_ALARMS}
            cells = [shares.get((name, check)) for check in (*checks, "as independent rows")]
            shown = "".join(" |" if x is None else f" {x:.1%} |" for x in cells)
            print(f"| {title} | {name} |{shown}", flush=True)
            checks |= {"as independent rows": COVERAGE} if design is independent else {}
            missed += [
                f"{check} of {name}, {title.lower()}"
                for check, (low, high) in checks.items()
                if not low <= shares.get((name, check), low) <= high
            ]
    print("\nMissed: " + "; ".join(missed) if missed else "\nEvery target was met.")


def counted(batches):
    accumulator = sm.Jackknife(sm.ROCAccumulator())
    for truth, scores, units in batches:
        accumulator.update(truth, scores, unit=units)
    return accumulator.compute()


def counting(rows, batch, dtype, ids="integer"):
    """The plain accumulator is the peer, so at most 4 times its time is a ratio of 0.25."""
    truth, scores = data.binary(rows, dtype)
    units = np.random.default_rng(1).integers(rows // 10, size=rows)
    units = units if ids == "integer" else np.char.add("user-", units.astype("U8"))
    with_units, plain = (
        sliced(truth, scores, units, batch=batch),
        sliced(truth, scores, batch=batch),
    )
    jobs = {"plain ROCAccumulator": lambda: run(sm.ROCAccumulator(), plain).auc}
    title = f"Jackknife ROC, {rows:,} {dtype} rows with {ids} ids in batches of {batch:,}"

    def ours():
        return counted(with_units).overall.auc

    if ids != "integer":
        return Case(title, rows, ours, {}, others=jobs)
    return Case(title, rows, ours, jobs, 0.25, tolerance=1e-12)


def against_bootstrap(rows, resamples=1000):
    """The answer is the interval's width. Each side's has a sampling error of about 4%."""
    truth, scores = data.binary(rows)
    batches = sliced(truth, scores, np.arange(rows), batch=65_536)

    def ours():
        low, high = counted(batches).interval("auc")
        return high - low

    def bootstrap():
        low, high = stats.bootstrap(
            (truth, scores),
            metrics.roc_auc_score,
            n_resamples=resamples,
            batch=1,
            vectorized=False,
            paired=True,
            method="percentile",
            rng=0,
        ).confidence_interval
        return high - low

    title = f"Counting {rows:,} rows, and a 95% interval for their AUC"
    peers = {f"scipy.stats.bootstrap, {resamples:,} resamples": bootstrap}
    return Case(title, rows, ours, peers, 200, tolerance=0.2 * ours())


def cases():
    for rows in (1_000_000, 10_000_000):
        for batch in (4096, 1_000_000):
            for dtype in ("float32", "float64"):
                yield counting(rows, batch, dtype)
    yield counting(1_000_000, 4096, "float32", "text")
    yield against_bootstrap(1_000_000)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
