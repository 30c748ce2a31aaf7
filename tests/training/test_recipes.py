"""The code of docs/recipes.md, as it stands there, against scikit-learn's numbers."""

import os
import re
from pathlib import Path

import pytest
from sklearn import metrics
from sklearn.model_selection import GridSearchCV, StratifiedKFold

torch = pytest.importorskip("torch")

from tests.training.ranks import RANKS, on_each_rank  # noqa: E402

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
ON_RANKS = "Accelerate", "Fabric", "Ignite"


def after_running(*headings):
    """The variables that the snippets under these headings leave."""
    variables = {}
    for heading in headings:
        pattern = rf"^#+ {heading}$.*?^```python\n(.*?)^```"
        exec(re.search(pattern, PAGE, re.DOTALL | re.M)[1], variables)
    return variables


def on_ranks(folder):
    # What each library's own launcher would set.
    os.environ.update(ACCELERATE_USE_CPU="true", LT_DEVICES=str(RANKS), LT_STRATEGY="ddp")
    seen = {}
    for name in ON_RANKS:
        found = after_running("PyTorch libraries", name)
        batches = found["state"].dataloader if name == "Ignite" else found["loader"]
        seen[name] = found["result"].scalars(), sum(len(truth) for _, truth in batches)
    return seen


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    return on_each_rank(on_ranks, tmp_path_factory.mktemp("recipes"))


@pytest.mark.parametrize("name", ON_RANKS)
def test_two_ranks_count_each_sample_once(ranks, name):
    given = after_running("PyTorch libraries")
    inputs, truth = given["dataset"].tensors
    chances = given["model"](inputs).detach().double().softmax(1)
    wanted = {
        "labels_n": 101,
        "labels_macro_f1": metrics.f1_score(truth, chances.argmax(1), average="macro"),
        "roc_macro_auc": metrics.roc_auc_score(truth, chances, multi_class="ovr"),
    }
    for seen in ranks:
        assert {key: seen[name][0][key] for key in wanted} == pytest.approx(wanted, abs=1e-12)
    # The samples really were split: Accelerate pads the ranks, and the others leave them uneven.
    assert [seen[name][1] for seen in ranks] == ([64, 64] if name == "Accelerate" else [51, 50])


def ranking(truth, scores, weights=None):
    fpr, tpr, _ = metrics.roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    auc = metrics.roc_auc_score(truth, scores, sample_weight=weights)
    return {"auc": auc, "recall_at_5": tpr[fpr <= 0.05].max()}


def test_the_scorer():
    found = after_running("Tabular libraries", "scikit-learn")
    x, y, model = found["x"], found["y"], found["LogisticRegression"]()
    for fold, (train, test) in enumerate(StratifiedKFold(3).split(x, y)):
        wanted = ranking(y[test], model.fit(x[train], y[train]).predict_proba(x[test])[:, 1])
        assert {key: found["folds"][f"test_{key}"][fold] for key in wanted} == pytest.approx(wanted)
    search = GridSearchCV(model, {"C": [1]}, scoring=found["scorer"], refit="recall_at_5", cv=3)
    search.fit(x, [("no", "yes")[label] for label in y])
    assert search.best_score_ == pytest.approx(found["folds"]["test_recall_at_5"].mean())


def test_xgboost():
    found = after_running("Tabular libraries", "XGBoost")
    booster, history, truth = found["booster"], found["history"]["val"], found["y"][700:]
    scores = booster.predict(found["held_out"])
    wanted = ranking(truth, scores, found["weights"][700:])
    assert {key: history[key][-1] for key in wanted} == pytest.approx(wanted, abs=1e-6)
    assert booster.best_score == max(history["recall_at_5"])
    unweighted = found["xgboost"].DMatrix(found["x"][700:], truth)
    assert dict(found["xgboost_metrics"](scores, unweighted)) == pytest.approx(
        ranking(truth, scores)
    )


def test_lightgbm():
    found = after_running("Tabular libraries", "LightGBM")
    booster, x, truth = found["booster"], found["x"][700:], found["y"][700:]
    scores = booster.predict(x)
    assert booster.best_score["val"] == pytest.approx(
        ranking(truth, scores, found["weights"][700:])
    )
    unweighted = found["lightgbm"].Dataset(x, truth, params={"verbose": -1}).construct()
    values = {name: value for name, value, _ in found["lightgbm_metrics"](scores, unweighted)}
    assert values == pytest.approx(ranking(truth, scores))
