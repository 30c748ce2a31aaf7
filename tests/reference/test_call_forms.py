"""Each `update` takes the calls that its signature and docstring show, at the engine's cost."""

import inspect
import pickle
import re

import pandas as pd
import pytest

import streammetrics as sm
from streammetrics.engine.operations import Operations

TRUTH, SCORES, TABLE = [0, 1], [0.2, 0.9], [[0.8, 0.2], [0.1, 0.9]]
TAGS, MARKS = [["B-PER"], ["O"]], [[1, 0], [0, 1]]
CASES = [
    (sm.ROCAccumulator(), TRUTH, SCORES),
    (sm.CalibrationAccumulator(), TRUTH, SCORES),
    (sm.MulticlassROCAccumulator(), TRUTH, TABLE),
    (sm.MultilabelROCAccumulator(), MARKS, TABLE),
    (sm.TopKAccumulator(1), TRUTH, TABLE),
    (sm.ConfusionAccumulator(), TRUTH, TABLE),
    (sm.MultilabelConfusionAccumulator(threshold=0.5), MARKS, TABLE),
    (sm.RegressionAccumulator(), TRUTH, SCORES),
    (sm.SpanAccumulator(), TAGS, TAGS),
    (sm.MeanAccumulator("loss"), TRUTH, SCORES),
]
KEYS = {"by": ["a", "b"], "step": [1, 2], "unit": [7, 8]}


def shown_calls(accumulator):
    calls = re.findall(r"^ +(update\(.*)$", inspect.getdoc(accumulator.update), re.MULTILINE)
    assert len(calls) >= 5
    return calls


def run(call, accumulator, truth, values):
    """Make the call, once it is known to fit the signature."""

    def update(*positional, **named):
        inspect.signature(accumulator.update).bind(*positional, **named)
        return accumulator.update(*positional, **named)

    columns = {"y_true": truth, "y_pred": values, "y_score": values, "loss": values} | KEYS
    names = dict.fromkeys(["y_pred_or_score", "scores", "labels", "values"], values)
    names |= {"weights": [1, 1], "keys": KEYS["by"], "ids": KEYS["unit"]}
    return eval(call, columns | names | {"frame": pd.DataFrame(columns), "update": update})


@pytest.mark.parametrize(("blank", "truth", "values"), CASES, ids=[x[0].kind for x in CASES])
def test_every_form_that_is_shown_counts_the_same_rows(blank, truth, values):
    first, *others = (run(call, blank.empty(), truth, values) for call in shown_calls(blank))
    assert first.compute().n == 2
    assert all(other == first for other in others)


def test_every_form_that_a_container_shows_is_taken():
    roc = sm.ROCAccumulator()
    containers = {
        "by=": sm.Grouped(roc),
        "step=": sm.Window(roc, 5),
        '"unit"': sm.Jackknife(roc),
        "loss=": sm.Collection(roc=roc, loss=sm.MeanAccumulator("loss")),
    }
    for call in shown_calls(sm.Grouped(roc)):
        fitting = (container for word, container in containers.items() if word in call)
        container = next(fitting, sm.Collection(roc=roc)).empty()
        assert run(call, container, TRUTH, SCORES).compute().n == 2


def test_no_accumulator_wraps_the_engines_update():
    exported = [getattr(sm, name) for name in sm.__all__]
    kinds = [x for x in exported if isinstance(x, type) and issubclass(x, sm.Accumulator)]
    assert len(kinds) > len(CASES)
    for kind in kinds:
        assert kind.update.__code__ is Operations.update.__code__
        assert (
            kind is sm.Accumulator or "sample_weight" in inspect.signature(kind.update).parameters
        )
        assert pickle.loads(pickle.dumps(kind.update)) is kind.update
