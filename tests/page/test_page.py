import os
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from tests.results.helpers import Given

matplotlib = pytest.importorskip("matplotlib")
pytest.importorskip("jinja2")

from streammetrics.html import page  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore::streammetrics.CrowdedScoresWarning"
)

ODD_LABELS = ["<b>", "$x$", "猫", "_a&amp;", "</svg><i>", "{{ 1 }}"]
RNG = np.random.default_rng(0)
TRUTH = RNG.random(300) < 0.4
SCORES = 1 / (1 + np.exp(-RNG.normal(2.0 * TRUTH - 1)))
CLASSES, CLASS_SCORES = RNG.integers(3, size=300), RNG.dirichlet(np.ones(3), 300)


class Page(HTMLParser):
    """`texts[tag]` has the text directly inside each such element; `rows` has the tables."""

    def __init__(self, source):
        super().__init__()
        self.texts, self.attributes, self.rows = defaultdict(list), defaultdict(list), []
        self._tag = None
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self._tag = tag
        self.texts[tag].append("")
        for name, value in attrs:
            self.attributes[name].append(value)
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if self._tag:
            self.texts[self._tag][-1] += data

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self.rows[-1].append(self.texts[tag][-1])
        self._tag = None


def read(acc, **options):
    return Page(page(acc.compute(), title="Report", **options))


@pytest.fixture(scope="module")
def odd_page():
    members = {
        "<b>": sm.ConfusionAccumulator(labels=ODD_LABELS),
        "roc": sm.MulticlassROCAccumulator(ODD_LABELS),
    }
    acc = sm.Grouped(sm.Collection(**members))
    acc.update(ODD_LABELS, np.eye(len(ODD_LABELS)), by=ODD_LABELS)
    return page(acc.compute(), title="</title><b>", notes=[("<i>", "<script>\x1b\udcff")])


def assert_labels_are_text(seen):
    assert not {"b", "i", "script"} & set(seen.texts)
    assert seen.texts["title"] == seen.texts["h1"] == ["</title><b>"]
    assert r"<script>\x1b\udcff" in seen.texts["dd"]
    for tag in ("td", "summary", "text"):
        assert set(ODD_LABELS) <= set(seen.texts[tag])
    assert "<b>: Accuracy" in seen.texts["th"]
    assert {f"AUC 1.000: {label}" for label in ODD_LABELS} <= set(seen.texts["text"])


def test_labels_are_text_in_tables_and_plots(odd_page):
    assert_labels_are_text(Page(odd_page))


def test_labels_are_text_in_a_browser(odd_page, tmp_path):
    browser = shutil.which("chromium")
    if browser is None:
        pytest.skip("needs chromium on PATH")
    path = tmp_path / "report.html"
    path.write_text(odd_page, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, path.as_uri()], capture_output=True, check=True, timeout=120)
    assert_labels_are_text(Page(done.stdout.decode()))


def test_page_refers_only_to_itself(odd_page):
    attributes = Page(odd_page).attributes
    ids = attributes["id"]
    assert len(ids) == len(set(ids))
    links = [*attributes["src"], *attributes["href"], *attributes["xlink:href"]]
    links += re.findall(r"url\((.*?)\)", odd_page)
    assert {link for link in links if not link.startswith("data:")} <= {f"#{id}" for id in ids}


@pytest.mark.parametrize(
    ("acc", "rows", "plots"),
    [
        (sm.ConfusionAccumulator(), (CLASSES, CLASS_SCORES), 1),
        (sm.ROCAccumulator(), (TRUTH, SCORES), 4),
        (sm.ROCAccumulator(), (TRUTH, 100 * SCORES), 3),
        (sm.CalibrationAccumulator(), (TRUTH, SCORES), 1),
        (sm.MulticlassROCAccumulator(), (CLASSES, CLASS_SCORES), 3),
        (sm.MultilabelROCAccumulator(), (np.eye(3)[CLASSES], CLASS_SCORES), 3),
        (sm.MultilabelConfusionAccumulator(threshold=0.5), (np.eye(3)[CLASSES], CLASS_SCORES), 0),
        (sm.TopKAccumulator(k=(1, 2)), (CLASSES, CLASS_SCORES), 0),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_every_result_shows_its_headline_also_when_empty(acc, rows, plots):
    empty = read(sm.Collection(only=acc))
    assert set(empty.texts["dd"]) == {"0", "undefined"}
    seen = read(acc.update(*rows))
    assert {f"{value:.4f}" for value in acc.compute().headline().values()} <= set(seen.texts["dd"])
    assert len(seen.texts["svg"]) == plots


def test_class_table_is_scikit_learns():
    seen = read(sm.ConfusionAccumulator().update(CLASSES, CLASS_SCORES))
    *rates, support = metrics.precision_recall_fscore_support(
        CLASSES, CLASS_SCORES.argmax(1), average=None
    )
    assert seen.rows[0] == ["Class", "Precision", "Recall", "F1", "Specificity", "Support"]
    for label, row in enumerate(seen.rows[1:4]):
        assert row[:4] == [str(label), *(f"{rate[label]:.4f}" for rate in rates)]
        assert row[5] == str(support[label])


@pytest.mark.parametrize("max_bins", [16, 65_536])
def test_an_inexact_auc_comes_with_bounds(max_bins):
    figures = "\n".join(
        read(sm.ROCAccumulator(max_bins=max_bins).update(TRUTH, SCORES)).texts["dd"]
    )
    bounds = re.search(r"between (\S+) and (\S+)", figures)
    assert bool(bounds) == (max_bins == 16)
    assert not bounds or float(bounds[1]) <= metrics.roc_auc_score(TRUTH, SCORES) <= float(
        bounds[2]
    )


def test_each_inexact_class_has_bounds():
    row = read(sm.MulticlassROCAccumulator(max_bins=16).update(CLASSES, CLASS_SCORES)).rows[1]
    _, low, _, high = row[2].split()
    assert float(low) <= metrics.roc_auc_score(CLASSES == 0, CLASS_SCORES[:, 0]) <= float(high)


@pytest.mark.parametrize(("weight", "intervals"), [(1, True), (0.3, False)])
def test_fractional_weights_have_no_interval(weight, intervals):
    acc = sm.Collection(confusion=sm.ConfusionAccumulator(threshold=0.5), roc=sm.ROCAccumulator())
    seen = read(acc.update(TRUTH, SCORES, np.full(300, weight)))
    assert any("95% interval" in text for text in seen.texts["dd"]) == intervals


def test_a_roc_result_has_its_deciles_and_calibration_its_ratios():
    acc = sm.Collection(roc=sm.ROCAccumulator(), p=sm.CalibrationAccumulator()).update(
        TRUTH, SCORES
    )
    seen, result = read(acc), acc.compute()
    assert all(line in seen.rows for line in result["roc"].quantiles().cells()[1:])
    assert {"Normalized entropy", "Predicted / observed"} <= set(seen.texts["dt"])
    assert f"{result['p'].normalized_entropy:.4f}" in seen.texts["dd"]


@pytest.mark.parametrize("is_outside", [True, False])
def test_a_jackknife_gives_the_page_its_intervals(is_outside):
    both = sm.Collection(p=sm.CalibrationAccumulator(), roc=sm.ROCAccumulator())
    acc = sm.Jackknife(sm.Grouped(both)) if is_outside else sm.Grouped(sm.Jackknife(both))
    result = acc.update(TRUTH, SCORES, by=CLASSES, unit=np.arange(300) // 10).compute()
    seen = Page(page(result, title="Report", other_groups=[result]))
    figures, plain = set(seen.texts["dd"]), both.update(TRUTH, SCORES).compute()
    for metric in ("roc_auc", "roc_average_precision", "p_log_loss"):
        assert "95% interval {:.4f} to {:.4f}".format(*result.interval(metric)) in figures
    assert "95% interval {:.4f} to {:.4f}".format(*plain["roc"].auc_interval()) not in figures
    assert seen.texts["h2"] == ["roc", "p", "Slices", "Slices"]
    assert seen.texts["text"].count("Lines: 95% intervals") == 10


def test_one_class_is_undefined_not_a_number():
    seen = read(sm.ROCAccumulator().update([0, 0], [0.2, 0.7]))
    assert seen.texts["dd"] == ["2", *["undefined"] * 4]


def test_nested_groups_are_times_only_where_the_keys_are():
    acc = sm.Grouped(sm.Grouped(sm.TopKAccumulator(k=1), key="site"), key="time")
    times = ["2026-03-01T00:00:00Z", "2026-03-01T00:00:00Z", "2026-03-01T01:00:00+05:00"]
    acc.update([0, 1, 0], [[0.9, 0.1]] * 3, by={"time": times, "site": ["a", "b", "b"]})
    seen = read(acc, over_time=True)
    assert seen.texts["h2"] == ["Slices by site", "Over time"]
    assert {"Top 1 by group", "Top 1 over time", "Time (UTC)"} <= set(seen.texts["text"])
    assert seen.rows[5:7] == [[times[2], "1", "1.0000"], [times[0], "2", "0.5000"]]
    assert seen.rows[-3:-1] == [["a", "1", "1.0000"], ["b", "1", "0.0000"]]
    assert read(acc).texts["h2"] == ["Slices by site", "Slices by time"]


def test_no_groups_yet():
    seen = read(sm.Grouped(sm.TopKAccumulator(k=1)), over_time=True)
    assert seen.texts["dd"] == ["0", "undefined"] and not seen.rows


def test_long_tables_keep_the_largest_and_say_so():
    labels = np.append(np.arange(1500), 1499)
    seen = read(sm.Grouped(sm.ConfusionAccumulator()).update(labels, labels, by=labels))
    captions = [f"The 1,000 largest of 1,500 {noun}" for noun in ("classes", "groups")]
    assert seen.texts["caption"] == captions
    assert seen.rows[-2] == ["1499", "2", "1.0000", "1.0000"]


def test_page_ignores_and_keeps_the_callers_style():
    result = sm.CalibrationAccumulator().update(TRUTH, SCORES).compute()
    plain = page(result, title="Report")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(lambda _: page(result, title="Report"), range(3))) == {plain}
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_page_never_loads_pyplot():
    done = run(
        "import sys, streammetrics as sm; from streammetrics.html import page;"
        "acc = sm.Collection(a=sm.ConfusionAccumulator(threshold=0.5), b=sm.ROCAccumulator());"
        "page(sm.Grouped(acc).update([0, 1], [0.2, 0.7], by='猫').compute(), title='');"
        "print('matplotlib.pyplot' in sys.modules)"
    )
    assert done.stdout == "False\n" and "Warning" not in done.stderr


@pytest.mark.parametrize("missing", ["matplotlib", "jinja2"])
def test_import_says_what_to_install(missing):
    done = run(f"import sys; sys.modules['{missing}'] = None; import streammetrics.html")
    assert 'pip install ".[plot]"' in done.stderr.splitlines()[-1]


def test_an_accumulator_is_refused():
    with pytest.raises(TypeError, match=r"compute\(\), got ROCAccumulator"):
        page(sm.ROCAccumulator(), title="Report")


def test_results_of_any_kind_are_shown_as_text():
    acc = sm.Grouped(sm.Collection(**{"a.b": Given(["<i>猫"])}), ["<script>", "age"])
    result = acc.update({"<i>猫": [0.25], "<script>": ["<b>"], "age": [30]}).compute()
    seen = Page(page(result, title="Report"))
    assert not {"b", "i", "script"} & set(seen.texts)
    assert seen.rows[0][0] == "<script>, age" and "0.2500" in seen.texts["dd"]
    assert seen.rows[1:] == [["<b>, 30", "1", "0.2500"], ["overall", "1", "0.2500"]]


def test_many_groups_list_their_inner_groups_in_the_table():
    acc = sm.Grouped(sm.Grouped(sm.TopKAccumulator(k=1), key="site"), key="user")
    acc.update([0] * 30, [[0.9, 0.1]] * 30, by={"user": range(30), "site": ["a"] * 30})
    assert read(acc).rows[3:6] == [
        ["user / site", "Rows", "Top 1"],
        ["0", "1", "1.0000"],
        ["  a", "1", "1.0000"],
    ]
