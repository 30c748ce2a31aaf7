import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import metrics

import streammetrics as sm
from tests.page.reading import Page, ends, measured
from tests.results.helpers import Given

matplotlib = pytest.importorskip("matplotlib")
pytest.importorskip("jinja2")

from streammetrics.html import page  # noqa: E402

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore::streammetrics.CrowdedScoresWarning"
)

ODD_LABELS = ["<b>", "$x$", "猫", "_a&amp;", "</svg><i>", "{{ 1 }}", '"  0.12345']
RNG = np.random.default_rng(0)
TRUTH = RNG.random(300) < 0.4
SCORES = 1 / (1 + np.exp(-RNG.normal(2.0 * TRUTH - 1)))
CLASSES, CLASS_SCORES = RNG.integers(3, size=300), RNG.dirichlet(np.ones(3), 300)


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


def test_labels_are_text_in_tables_and_plots(odd_page):
    seen = Page(odd_page)
    assert not {"b", "i", "script"} & set(seen.texts)
    assert seen.texts["title"] == seen.texts["h1"] == ["</title><b>"]
    assert r"<script>\x1b\udcff" in seen.texts["dd"]
    for tag in ("td", "summary", "span"):
        assert set(ODD_LABELS) <= set(seen.texts[tag])
    assert {f"AUC 1.000: {label}" for label in ODD_LABELS} <= set(seen.texts["text"])


def test_labels_are_text_in_a_browser(odd_page, tmp_path):
    [seen] = measured([(odd_page, 390)], tmp_path)
    assert not {"b", "i", "script"} & set(seen["tags"])
    legend = [f"AUC 1.000: {label}" for label in ODD_LABELS]
    assert {"</title><b>", r"<script>\x1b\udcff", *ODD_LABELS, *legend} <= set(seen["words"])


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
        (sm.ConfusionAccumulator(), (CLASSES, CLASS_SCORES), 0),
        (sm.ROCAccumulator(), (TRUTH, SCORES), 3),
        (sm.ROCAccumulator(), (TRUTH, 100 * SCORES), 2),
        (sm.CalibrationAccumulator(), (TRUTH, SCORES), 1),
        (sm.MulticlassROCAccumulator(), (CLASSES, CLASS_SCORES), 2),
        (sm.MultilabelROCAccumulator(), (np.eye(3)[CLASSES], CLASS_SCORES), 2),
        (sm.MultilabelConfusionAccumulator(threshold=0.5), (np.eye(3)[CLASSES], CLASS_SCORES), 0),
        (sm.TopKAccumulator(k=(1, 2)), (CLASSES, CLASS_SCORES), 0),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_every_result_shows_its_headline_also_when_empty(acc, rows, plots):
    empty = read(sm.Collection(only=acc))
    assert set(empty.values()) == {"undefined"}
    seen = read(acc.update(*rows))
    assert {f"{value:.4f}" for value in acc.compute().headline().values()} <= set(seen.values())
    assert all("meaning" in figure for figure in seen.figures)
    assert len(seen.texts["svg"]) == plots


def test_class_table_is_scikit_learns():
    seen = read(sm.ConfusionAccumulator().update(CLASSES, CLASS_SCORES))
    *rates, support = metrics.precision_recall_fscore_support(
        CLASSES, CLASS_SCORES.argmax(1), average=None
    )
    headings, *rows = seen.tables["Classes, worst first"]
    assert headings == ["Class", "Support", "Precision", "Recall", "F1", "Specificity"]
    for label, row in zip(rates[2].argsort(), rows[:3], strict=True):
        assert row[:5] == [str(label), str(support[label]), *(f"{x[label]:.4f}" for x in rates)]
    matrix = metrics.confusion_matrix(CLASSES, CLASS_SCORES.argmax(1))
    assert [row[1:] for row in seen.tables["Confusion matrix"][1:]] == matrix.astype(str).tolist()


def test_the_matrix_of_many_classes_has_the_largest_mistakes():
    truth, predicted = np.append(np.arange(500), [70] * 3), np.append(np.arange(500), [499] * 3)
    seen = read(sm.ConfusionAccumulator().update(truth, predicted))
    headings, *rows = seen.tables["The 12 most confused of 500 classes"]
    assert headings[-2:] == ["70", "499"] and rows[-2][-2:] == ["1", "3"]
    assert f"--share:{0.75**0.5:.2f}" in seen.attributes["style"]


@pytest.mark.parametrize("max_bins", [16, 64])
def test_an_inexact_auc_comes_with_bounds(max_bins):
    seen = read(sm.ROCAccumulator(max_bins=max_bins).update(TRUTH, SCORES))
    auc = [figure for figure in seen.figures if figure["name"] == "AUC"][-1]
    low, high = ends(auc.get("remark", auc["value"]))
    assert low <= metrics.roc_auc_score(TRUTH, SCORES) <= high


def test_each_inexact_class_has_bounds():
    seen = read(sm.MulticlassROCAccumulator(max_bins=16).update(CLASSES, CLASS_SCORES))
    for label, _, auc, *_ in seen.tables["Classes, worst first"][1:4]:
        low, high = ends(auc)
        exact = metrics.roc_auc_score(int(label) == CLASSES, CLASS_SCORES[:, int(label)])
        assert low <= exact <= high


@pytest.mark.parametrize(("weight", "intervals"), [(1, True), (0.3, False)])
def test_fractional_weights_have_no_interval(weight, intervals):
    acc = sm.Collection(confusion=sm.ConfusionAccumulator(threshold=0.5), roc=sm.ROCAccumulator())
    seen = read(acc.update(TRUTH, SCORES, np.full(300, weight)))
    assert {"interval" in seen.figure(name) for name in ("AUC", "Accuracy")} == {intervals}


def test_a_roc_result_has_its_deciles_and_calibration_its_ratios():
    acc = sm.Collection(roc=sm.ROCAccumulator(), p=sm.CalibrationAccumulator())
    seen, result = read(acc.update(TRUTH, SCORES)), acc.compute()
    assert seen.tables["Deciles of the score"][1:] == result["roc"].quantiles().cells()[1:]
    assert seen.figure("Normalized entropy")["value"] == f"{result['p'].normalized_entropy:.4f}"
    assert "Predicted / observed" in seen.texts["dt"]


@pytest.mark.parametrize("is_outside", [True, False])
def test_a_jackknife_gives_the_page_its_intervals(is_outside):
    both = sm.Collection(p=sm.CalibrationAccumulator(), roc=sm.ROCAccumulator())
    acc = sm.Jackknife(sm.Grouped(both)) if is_outside else sm.Grouped(sm.Jackknife(both))
    result = acc.update(TRUTH, SCORES, by=CLASSES, unit=np.arange(300) // 10).compute()
    seen = Page(page(result, title="Report", other_groups=[result]))
    names = {"roc_auc": "AUC", "roc_average_precision": "Average precision"}
    for metric, name in (names | {"p_log_loss": "Log loss"}).items():
        assert seen.figure(name)["interval"] == result.interval(metric).span()
    assert result[0].interval("roc_auc").span() in seen.texts["small"]
    assert seen.texts["h2"].count("Slices by group") == 2


def test_regression_and_spans_lead_with_their_own_figures():
    errors = read(sm.RegressionAccumulator().update([1.0, 2.0, 6.0], [1.0, 3.0, 4.0]))
    assert errors.figure("MAE")["value"] == "1.0000"
    truth, tags = [["B-PER", "O", "B-LOC"]], [["B-PER", "O", "O"]]
    spans = read(sm.SpanAccumulator().update(truth, tags))
    worst, *_ = spans.tables.values()
    assert [row[0] for row in worst[1:3]] == ["LOC", "PER"]
    assert all("meaning" in figure for figure in (*errors.figures, *spans.figures))


def test_one_class_is_undefined_not_a_number():
    assert set(read(sm.ROCAccumulator().update([0, 0], [0.2, 0.7])).values()) == {"undefined"}


def test_nested_groups_are_times_only_where_the_keys_are():
    acc = sm.Grouped(sm.Grouped(sm.TopKAccumulator(k=1), key="site"), key="time")
    times = ["2026-03-01T00:00:00Z", "2026-03-01T00:00:00Z", "2026-03-01T01:00:00+05:00"]
    acc.update([0, 1, 0], [[0.9, 0.1]] * 3, by={"time": times, "site": ["a", "b", "b"]})
    seen = read(acc, over_time=True)
    assert seen.texts["h2"][:2] == ["Slices by site", "Over time"]
    assert "Top-1 accuracy over time" in seen.texts["div"] and "Time (UTC)" in seen.texts["text"]
    assert [row[1:] for row in seen.tables["Oldest first"][1:3]] == [
        ["1", "1.0000"],
        ["2", "0.5000"],
    ]
    assert read(acc).texts["h2"][:2] == ["Slices by time", "Slices by site"]


def test_no_groups_yet():
    seen = read(sm.Grouped(sm.TopKAccumulator(k=1)), over_time=True)
    assert set(seen.values()) == {"undefined"} and not seen.tables


def test_long_tables_are_cut_and_say_so():
    labels = np.append(np.arange(1500), 1499)
    seen = read(sm.Grouped(sm.ConfusionAccumulator()).update(labels, labels, by=labels))
    assert len(seen.tables["The 1,000 worst of 1,500 classes"]) == 1 + 1000 + 3
    assert seen.tables["The 1,000 largest of 1,500 slices"][1][:3] == ["1499", "2", "1.0000"]
    assert seen.texts["summary"] == ["988 more rows"] * 2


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
    assert seen.values()[0] == "0.2500" and "meaning" not in seen.figures[0]
    headings, *rows = seen.tables["Largest first"]
    assert headings[0] == "<script>, age"
    assert rows == [["<b>, 30", "1", "0.2500"], ["All rows", "1", "0.2500"]]


def test_many_groups_list_their_inner_groups_in_a_table():
    acc = sm.Grouped(sm.Grouped(sm.TopKAccumulator(k=1), key="site"), key="user")
    acc.update([0] * 30, [[0.9, 0.1]] * 30, by={"user": range(30), "site": ["a"] * 30})
    assert read(acc).tables["By user and site"][:2] == [
        ["user", "site", "Rows", "Top-1 accuracy"],
        ["0", "a", "1", "1.0000"],
    ]
