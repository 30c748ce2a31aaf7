"""The rows behind the files in saved/. Released files are never rewritten.

`python -m tests.core.saved_states` writes those that the current format version still lacks.
"""

import json
from pathlib import Path

import streammetrics as sm
from streammetrics.state_format import VERSION

FOLDER = Path(__file__).with_name("saved")
TRUTH = [0, 1, 2, 1, 0, 2]
TABLE = [
    [0.7, 0.2, 0.1],
    [0.1, 0.6, 0.3],
    [0.4, 0.4, 0.2],
    [0.5, 0.3, 0.2],
    [0.9, 0.0, 0.1],
    [0.2, 0.2, 0.6],
]
BITS = [0, 1, 1, 1, 0, 0]
SCORES = [0.1, 0.9, 0.4, 0.999, 0.45, -3.0]
MARKS = [[1, 0, -1], [0, 1, 1], [1, 1, 0], [0, -1, 0], [1, 0, 0], [0, 0, 1]]
WEIGHTS = [0.1, 2.0, 1e-20, 3.5, 1.0, 2.0**40]
WORDS = ["猫", "dog", "dog", "猫", "猫", "dog"]


def accumulators():
    pair = sm.Collection(at=sm.ConfusionAccumulator(threshold=0.5), roc=sm.ROCAccumulator())
    return [
        sm.ConfusionAccumulator(ignore=-100).update(WORDS, WORDS[::-1], WEIGHTS).update([7], [7]),
        sm.ROCAccumulator(max_bins=4).update(BITS, SCORES, WEIGHTS),
        sm.MulticlassROCAccumulator([2, 0, 1]).update(TRUTH, TABLE),
        sm.MultilabelROCAccumulator(ignore=-1, max_bins=3).update(MARKS, TABLE),
        sm.MultilabelConfusionAccumulator(threshold=0.3, ignore=-1).update(MARKS, TABLE, WEIGHTS),
        sm.TopKAccumulator([1, 2]).update(TRUTH, TABLE),
        sm.CalibrationAccumulator(4).update(TRUTH, TABLE),
        sm.MeanAccumulator().update(SCORES, WEIGHTS),
        sm.RegressionAccumulator(["a", "b", "c"]).update(MARKS, TABLE, WEIGHTS),
        sm.SpanAccumulator(["O", "B-猫", "I-猫"]).update([TRUTH, BITS], [BITS, BITS], [0.1, 2]),
        pair.copy().update(BITS, SCORES),
        sm.Grouped(pair).update(BITS, SCORES, by=WORDS),
        sm.Window(sm.ConfusionAccumulator(), 2).update(TRUTH, TABLE, step=[1, 2, 3, 3, 2, 3]),
        sm.Jackknife(pair).update(BITS, SCORES, unit=[7, "7", -1, 2**63, "猫", "user-12"]),
    ]


if __name__ == "__main__":
    for accumulator in accumulators():
        path = FOLDER / f"v{VERSION}" / f"{accumulator.kind}.state"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            accumulator.save(path)
            path.with_suffix(".json").write_text(json.dumps(accumulator.compute().scalars()) + "\n")
