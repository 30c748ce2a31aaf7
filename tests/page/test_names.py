"""Names, classes left out and the further averages reach plots and the page, as text."""

from matplotlib.figure import Figure

import streammetrics as sm
from streammetrics import html, plots
from tests.results.test_class_names import TAGS, fed

NAMES = ["negative", "neutral", "<b>positive"]


def test_plots_show_the_names():
    ax = plots.confusion(fed(sm.ConfusionAccumulator()).compute(names=NAMES), Figure().gca())
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES
    ax = plots.roc(fed(sm.MulticlassROCAccumulator()).compute(names=NAMES), Figure().gca())
    assert any("neutral" in entry.get_text() for entry in ax.get_legend().get_texts())


def test_the_page_shows_names_pairs_and_what_is_left_out():
    result = fed(sm.MulticlassROCAccumulator(ovo=True)).compute(names=NAMES).without("negative")
    page = html.page(result, title="Reviews")
    assert "&lt;b&gt;positive" in page and "<b>positive" not in page
    assert "Averages leave out negative" in page
    assert "One-against-one AUC" in page and f"{result.ovo_macro.auc:.4f}" in page


def test_the_page_has_the_samples_average_where_there_is_one():
    result = fed(sm.MultilabelConfusionAccumulator(threshold=0.25), TAGS).compute()
    assert f"{result.samples.f1:.4f}" in html.page(result, title="Tags")
    assert "Samples F1" not in html.page(result.without(0), title="Tags")
