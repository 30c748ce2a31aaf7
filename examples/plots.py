"""Stream a digit classifier's predictions, then draw them and write an HTML page.

python examples/plots.py [FOLDER]

Writes digits.png and digits.html to FOLDER, or to a new temporary folder.
"""

import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from streammetrics import (
    CalibrationAccumulator,
    Collection,
    ConfusionAccumulator,
    MulticlassROCAccumulator,
    plots,
)
from streammetrics.html import page

images, digits = load_digits(return_X_y=True)
model = LogisticRegression(max_iter=1000).fit(images[:400] / 16, digits[:400])

metrics = Collection(
    confusion=ConfusionAccumulator(),
    roc=MulticlassROCAccumulator(),
    calibration=CalibrationAccumulator(),
)
for start in range(400, len(digits), 128):
    batch = slice(start, start + 128)
    metrics.update(digits[batch], model.predict_proba(images[batch] / 16))
result = metrics.compute()

figure = Figure(figsize=(13.5, 3.8), layout="constrained")
figure.get_layout_engine().set(wspace=0.05)
left, middle, right = figure.subplots(1, 3)
plots.confusion(result["confusion"], left)
plots.pr(result["roc"], middle)
plots.reliability(result["calibration"], right)

folder = Path(sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp())
folder.mkdir(parents=True, exist_ok=True)
figure.savefig(folder / "digits.png", dpi=90)
notes = [("Model", "logistic regression, trained on the first 400 images")]
report = page(result, title="Handwritten digits", notes=notes)
(folder / "digits.html").write_text(report, encoding="utf-8")
print(f"Wrote digits.png and digits.html to {folder}")
