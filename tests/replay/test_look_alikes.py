"""Honest logs that look alike all count, while copies of such logs are still refused."""

import numpy as np
import pandas as pd
import pytest

from streammetrics.replay import merge, replay

WRITERS = {
    "csv": lambda rows, name: rows.to_csv(name, index=False),
    "jsonl": lambda rows, name: rows.to_json(name, orient="records", lines=True),
    "parquet": lambda rows, name: rows.to_parquet(name),
}
each_format = pytest.mark.parametrize("form", WRITERS)


def written(tables, form):
    for number, table in enumerate(tables):
        WRITERS[form](table, f"part{number}.{form}")
    return [f"part{number}.{form}" for number in range(len(tables))]


def predictions(seed, classes=10, errors=0.02, count=3000):
    """Each seed is another model on the same test set."""
    truth = np.random.default_rng(0).integers(classes, size=count)
    is_wrong = np.random.default_rng(seed).random(count) < errors
    return pd.DataFrame({"label": truth, "pred": (truth + is_wrong) % classes})


@each_format
@pytest.mark.parametrize("classes", [2, 10])
@pytest.mark.parametrize("extra", [{}, {"text": [f"text {n * 7}" for n in range(3000)]}])
def test_good_models_of_one_test_set_all_count(form, classes, extra):
    logs = written([predictions(seed, classes).assign(**extra) for seed in (1, 2, 3)], form)
    assert replay(logs).rows == replay(logs, checkpoint="kept").rows == 9000
    for log in logs:
        replay(log, save=log + ".sm")
    assert merge([log + ".sm" for log in logs]).rows == 9000


def test_frames_of_good_models_all_count():
    assert replay([predictions(seed) for seed in (1, 2, 3)]).rows == 9000


@each_format
@pytest.mark.parametrize("checkpoint", [None, "kept"])
def test_shards_of_row_numbers_and_a_rare_class_all_count(form, checkpoint):
    rng = np.random.default_rng(0)
    truths = [(rng.random(120) < 0.01).astype(int) for _ in range(12)]
    assert sum(not truth.any() for truth in truths) > 1  # so some files are equal
    ids = {} if form == "parquet" else {"id": range(120)}
    logs = written([pd.DataFrame(ids | {"label": x, "pred": x}) for x in truths], form)
    assert replay(logs, checkpoint=checkpoint).rows == 12 * 120


def edited(rows):
    return rows.assign(pred=rows.pred.where(rows.index != 500, 77))


REPEATS = {
    "equal": lambda rows: (rows, rows),
    "short and equal": lambda rows: (rows[:100], rows[:100]),
    "edited": lambda rows: (rows, edited(rows)),
    "start": lambda rows: (rows, rows[:1000]),
    "equally long exports": lambda rows: (rows[:1600], rows[1400:]),
}


@each_format
@pytest.mark.parametrize("ids", [{}, {"id": range(3000)}])
@pytest.mark.parametrize("repeat", REPEATS)
def test_labels_that_do_come_twice_are_refused(form, ids, repeat):
    logs = written(REPEATS[repeat](predictions(1).assign(**ids)), form)
    for step in (1, -1):
        with pytest.raises(ValueError, match="share rows"):
            replay(logs[::step])


def test_files_with_one_header_line_are_each_read_by_their_own_rows():
    for name, score in (("a.csv", "0.25"), ("b.csv", "0,75")):
        with open(name, "w") as file:
            file.write(f"label;score\n{int(name == 'b.csv')};{score}\n")
    assert replay("?.csv").value("roc.auc") == 1
