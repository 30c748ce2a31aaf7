"""The pages of logs: what they lead with, and how a browser lays them out."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import streammetrics as sm
from streammetrics.html import page
from streammetrics.replay import compare, replay
from tests.page.reading import Page, ends, measured

PHONE, DESKTOP = 390, 1280
LONG = "a_name_with_no_spaces_" * 6


@pytest.fixture(scope="module")
def fraud():
    """Positives are rare, and the model is poor in one region and on one day."""
    rng, rows = np.random.default_rng(0), 12_000
    region, day = rng.choice(["north", "south", "west", LONG], rows), rng.integers(1, 21, rows)
    truth, noise = rng.random(rows) < 0.04, rng.normal(size=rows)
    skill = np.where(region == "west", 1.0, 2.5) * (day != 17)
    score = 1 / (1 + np.exp(5 - 2 * (noise + skill * truth)))
    better = 1 / (1 + np.exp(5 - 2 * (noise + 3 * truth)))
    times = [f"2026-03-{each:02}T12:00:00Z" for each in day]
    columns = {"score": score, "better": better, "region": region, "ts": times}
    return pd.DataFrame({"label": truth.astype(int), **columns})


@pytest.fixture(scope="module")
def log(fraud, tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "fraud.csv"
    fraud.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def report(log):
    return replay(log, by="region", time="ts", every="1d").with_options(at="max_fpr=0.01")


@pytest.fixture(scope="module")
def fraud_page(report):
    return report.html()


@pytest.fixture(scope="module")
def classes_page():
    rng, names = np.random.default_rng(0), np.array([f"{i} {LONG}" for i in range(40)])
    truth, scores = rng.integers(40, size=800), rng.random((800, 40))
    scores[np.arange(800), truth] += 0.5
    frame = pd.DataFrame(scores / scores.sum(1, keepdims=True), columns=[f"p_{x}" for x in names])
    return replay(frame.assign(label=names[truth]), score="p_*").with_options(title=LONG).html()


@pytest.fixture(scope="module")
def comparison(fraud):
    frame = fraud.rename(columns={"better": LONG})
    return compare(frame, score="score", score_b=LONG, by="region").html()


@pytest.fixture(scope="module")
def trend_pages():
    """Each span of time spells its axis in another way."""
    pages, truth = {}, np.arange(400) % 3 == 0
    for step in ("7s", "1min", "1h", "3h", "1D", "9D", "40D", "400D"):
        times = pd.date_range("2026-12-31 21:00", periods=20, freq=step).map(pd.Timestamp.isoformat)
        acc = sm.Grouped(sm.MeanAccumulator()).update(truth * -1234.5, by=np.tile(times, 20))
        pages[step] = page(acc.compute(), title=step, over_time=True)
    return pages


def first_screen(source):
    return Page(source.partition("</header>")[0])


def test_the_first_screen_has_the_answer(fraud, fraud_page):
    seen, flagged = first_screen(fraud_page), fraud.score >= 0.5
    expected = {
        "AUC": metrics.roc_auc_score(fraud.label, fraud.score),
        "Average precision": metrics.average_precision_score(fraud.label, fraud.score),
        "Precision": metrics.precision_score(fraud.label, flagged),
        "Recall": metrics.recall_score(fraud.label, flagged),
        "Accuracy": metrics.accuracy_score(fraud.label, flagged),
    }
    for name, value in expected.items():
        low, high = ends(seen.figure(name)["interval"])
        assert seen.figure(name)["value"] == f"{value:.4f}" and low < value < high
    assert seen.figures[0]["name"] == "AUC"
    assert f"{1 - fraud.label.mean():.4f}" in seen.figure("Accuracy")["remark"]
    assert all(figure["meaning"] for figure in seen.figures)
    facts = " ".join(seen.texts["dd"])
    assert all(fact in facts for fact in ("12,000", "2026-03-01", f"{fraud.label.mean():.2%}"))
    slices, periods = seen.tables.values()
    assert slices[1][0] == "west" and periods[1][0].startswith("2026-03-17")


def test_the_pages_figures_and_intervals_are_in_the_json(report, fraud_page):
    numbers = map(float, re.findall(r"-?\d+\.\d+(?:e-?\d+)?", json.dumps(report.to_dict())))
    # JSON has each period inside each region, so not the folded details of one over all regions.
    folded = r'<details class="group"><summary>2026-.*?</details>'
    known, seen = np.array(list(numbers)), Page(re.sub(folded, "", fraud_page, flags=re.S))
    parts = [x.get(part, "") for x in seen.figures for part in ("value", "interval", "remark")]
    deciles = {cell for row in seen.tables["Deciles of the score"] for cell in row}
    cells = [cell for cell in seen.texts["td"] if cell not in deciles]  # those have fewer digits
    shown = ends(" ".join([*parts, *cells, *seen.texts["small"], *seen.attributes["title"]]))
    assert len(shown) > 1000
    assert [number for number in shown if abs(known - number).min() > 1.01e-4] == []
    summary = report.to_dict()["summary"]
    assert (len(summary["slices"]), len(summary["periods"])) == (4, 20)
    west = summary["slices"][0]
    span = pytest.approx(ends(seen.texts["small"][0]), abs=1e-4)
    assert (west["name"], west["figures"]["roc.auc"]["interval"]) == ("west", span)


def test_headings_are_for_people_and_no_folder_is_named(log, fraud_page):
    seen = Page(fraud_page)
    assert seen.texts["h2"][:2] == ["Slices by region", "Over time"]
    words = (text for tag in ("h2", "h3", "th", "dt", "div", "text") for text in seen.texts[tag])
    assert not [text for text in words if re.search(r"\w_\w|^(roc|confusion|at)[:.]", text)]
    assert log.name in fraud_page and log.parent.name not in fraud_page


def test_bars_place_the_numbers_of_their_cells(fraud_page):
    table = fraud_page.partition("</header>")[2].partition("</table>")[0]
    cells = re.findall(r'lead">([\d.]+)<span class="bar" style="(.*?)" title="(.*?)"', table)
    numbers = np.array([[*ends(interval), float(value)] for value, _, interval in cells])
    places = np.array([ends(style) for _, style, _ in cells])
    [rows] = Page(table).tables.values()
    overall = float(rows[-1][3])
    numbers = np.column_stack([numbers, np.full(len(cells), overall)])
    assert len(cells) >= 4
    np.testing.assert_allclose(places, 100 * (numbers - numbers.min()) / np.ptp(numbers), atol=0.2)
    assert re.findall(r'<td class="name">(\w+)</td>.*"bad lead"', table) == ["west"]


def test_trends_have_intervals_and_curves_have_the_operating_point(fraud_page):
    captions = Page(fraud_page).texts["figcaption"]
    assert "95% intervals. Ringed" in captions[0]
    assert sum("The dot is the operating point" in caption for caption in captions) == 2


def test_a_comparison_leads_with_its_verdict_and_overlays_the_curves(fraud, comparison):
    seen, top = Page(comparison), first_screen(comparison)
    assert top.texts["strong"] == ["B is better than A:"]
    assert "verdict good" in top.attributes["class"]
    a, b = (metrics.roc_auc_score(fraud.label, fraud[name]) for name in ("score", "better"))
    assert top.tables["Differences"][1][:4] == ["AUC", f"{a:.4f}", f"{b:.4f}", f"{b - a:+.4f}"]
    meaning, interval = top.texts["small"][:2]
    assert "positive" in meaning and 0 < ends(interval)[0] < b - a < ends(interval)[1]
    assert len(seen.texts["svg"]) == 3
    for summary in ("AUC", "AP", "ECE"):
        entries = [text for text in seen.texts["text"] if text.startswith(f"{summary} ")]
        assert [entry.partition(": ")[2][0] for entry in entries] == ["A", "B"]


def test_models_of_many_classes_are_overlaid_with_their_classes_pooled():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=300)
    logs = [
        pd.DataFrame(rng.dirichlet(np.ones(3), 300), columns=["p_0", "p_1", "p_2"]) for _ in "AB"
    ]
    seen = Page(compare(*(log.assign(label=truth) for log in logs), score="p_*").html())
    assert {"ROC curve, all classes pooled", "Reliability"} <= set(seen.texts["div"])
    legend = [text[:9] for text in seen.texts["text"] if text.startswith("AUC")]
    pooled = (metrics.roc_auc_score(np.eye(3)[truth], log, average="micro") for log in logs)
    assert legend == [f"AUC {auc:.3f}" for auc in pooled]


@pytest.mark.parametrize(("limit", "style"), [(0.5, "good"), (0.999, "bad")])
def test_a_failed_gate_is_red(fraud, limit, style):
    guesses = fraud[["label"]].assign(pred=(fraud.score > 0.5).astype(int))
    checked = replay(guesses).checked(fail_under={"confusion.accuracy": limit})
    styles = first_screen(checked.html()).attributes["class"]
    assert f"name {style}" in styles and ("verdict bad" in styles) == (style == "bad")


@pytest.fixture(scope="module")
def layouts(fraud_page, classes_page, comparison, trend_pages, tmp_path_factory):
    pages = {"fraud": fraud_page, "classes": classes_page, "comparison": comparison}
    cases = [(name, width) for name in pages for width in (PHONE, DESKTOP)]
    cases += [(name, PHONE) for name in trend_pages]
    pages |= trend_pages
    found = measured([(pages[x], width) for x, width in cases], tmp_path_factory.mktemp("browser"))
    return dict(zip(cases, found, strict=True))


def test_pages_fit_their_screens_with_every_fold_open(layouts):
    for (name, width), seen in layouts.items():
        assert seen["width"] == width, name
        assert 10 <= seen["smallestPlotText"] < 20, name
        assert seen["cutPlotText"] == seen["coveredPlotText"] == [], name


def test_the_headline_needs_no_scrolling_and_long_tables_start_folded(layouts):
    assert layouts["classes", DESKTOP]["lastValue"] < 800
    assert layouts["classes", PHONE]["allRows"] - layouts["classes", PHONE]["visibleRows"] == 2 * 28
