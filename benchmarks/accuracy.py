"""AUC and average-precision errors at default settings, beside fixed-threshold binning.

Run `python -m benchmarks.accuracy [ROWS]`.
"""

import sys

import torch
from sklearn.metrics import average_precision_score, roc_auc_score
from torchmetrics.classification import BinaryAUROC

from benchmarks.harness import run, sliced
from streammetrics import ROCAccumulator
from tests.core.shapes import SHAPES, sample


def main(rows):
    print("| Scores | AUC error | Bounds width | AP error | 200 thresholds | 2,000 thresholds |")
    print("|---|---|---|---|---|---|")
    for shape in SHAPES:
        truth, scores = sample(shape, rows, seed=7)
        result = run(ROCAccumulator(), sliced(truth, scores, batch=65536))
        auc, (low, high) = roc_auc_score(truth, scores), result.auc_bounds
        tensors = torch.from_numpy(scores), torch.from_numpy(truth).long()
        fixed = [run(BinaryAUROC(thresholds=t), sliced(*tensors, batch=4096)) for t in (200, 2000)]
        errors = [
            result.auc - auc,
            high - low,
            result.average_precision - average_precision_score(truth, scores),
            *(float(value) - auc for value in fixed),
        ]
        print(f"| {shape} |" + "".join(f" {abs(error):.0e} |" for error in errors), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
