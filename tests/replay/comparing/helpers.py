"""Seeded logs of two models."""

import json

import numpy as np
import pandas as pd

from streammetrics.cli import main
from tests.uncertainty.helpers import two_models

BOTH = {"score": "old", "score_b": "new"}
TWICE = "log.csv --score old --score new"


def frame(count=1200, seed=0, gain=0.3):
    truth, old, new = two_models(count, seed, gain)
    place = np.arange(count)
    return pd.DataFrame(
        {
            "id": place,
            "user": place // 4,
            "label": truth,
            "old": old.round(6),
            "new": new.round(6),
            "region": np.array(["east", "north", "west"])[place // 4 % 3],
            "ts": 1_700_006_400 + 180 * place,
        }
    )


def csv(name, rows):
    rows.to_csv(name, index=False)
    return name


def side(rows, model):
    return rows.drop(columns=["old", "new"]).assign(score=rows[model])


def two_logs(rows):
    return csv("a.csv", side(rows, "old")), csv("b.csv", side(rows, "new"))


def spoiled(rows, where):
    """With B's scores the wrong way round on some rows."""
    return rows.assign(new=np.where(where, 1 - rows.new, rows.new).round(6))


def run(capsys, command):
    """The exit status, and what was printed on standard output and standard error."""
    status = main(command.split())
    return status, *capsys.readouterr()


def printed_json(capsys, command):
    status, output, errors = run(capsys, f"{command} --json")
    assert status == 0, errors
    return json.loads(output)
