"""A page as its source says, and as a browser lays it out."""

import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from html import escape
from html.parser import HTMLParser

import pytest


class Page(HTMLParser):
    """What a page says.

    Attributes:
        texts: For each tag, the text that opens each such element.
        figures: Each figure's "name", and its "value", "interval" and so on, in order.
        tables: For each title, the rows of the first table that has it.
    """

    def __init__(self, source):
        super().__init__()
        self.texts, self.attributes = defaultdict(list), defaultdict(list)
        self.figures, self.tables, self._rows = [], {}, []
        self._tag = self._part = None
        self.feed(source)

    def figure(self, name):
        return next(figure for figure in self.figures if figure["name"] == name)

    def values(self):
        return [figure["value"] for figure in self.figures]

    def handle_starttag(self, tag, attrs):
        self._tag, self._part = tag, dict(attrs).get("class", "").partition(" ")[0]
        self.texts[tag].append("")
        for name, value in attrs:
            self.attributes[name].append(value)
        if tag == "table":
            self._rows = []
            self.tables.setdefault(dict(attrs)["aria-label"], self._rows)
        elif tag == "tr":
            self._rows.append([])

    def handle_data(self, data):
        if self._tag:
            self.texts[self._tag][-1] += data

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._rows[-1].append(self.texts[tag][-1])
        elif tag == "dd" and self._part:
            if self._part == "value":
                self.figures.append({"name": self.texts["dt"][-1]})
            self.figures[-1][self._part] = self.texts[tag][-1]
        self._tag = None


def ends(span):
    """The two numbers of a text such as "0.1 to 0.2"."""
    return [float(number) for number in re.findall(r"-?\d+\.\d+", span)]


# A page allows no scripts, so one around it does the measuring. A frame can also be narrower than
# the browser's smallest window.
_MEASURE = """
function measure(frame) {
  const page = frame.contentDocument, all = (css) => [...page.querySelectorAll(css)];
  const box = (node) => node.getBoundingClientRect();
  const visibleRows = all("tbody tr").filter((row) => row.checkVisibility()).length;
  const lastValue = Math.max(...all("header .value").map((node) => box(node).bottom));
  all("details").forEach((details) => details.open = true);
  const words = all("svg text").filter((text) => text.textContent.trim());
  const size = (text) => {
    const scale = text.getScreenCTM();
    return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(scale.a, scale.b);
  };
  const isCut = (text) => {
    const own = box(text), whole = box(text.closest("svg"));
    return Math.max(whole.left - own.left, own.right - whole.right, own.bottom - whole.bottom) > 2;
  };
  const touch = (a, b) =>
    Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top - 4, b.bottom - a.top - 4) > 0;
  const boxes = words.map(box);
  const isCovered = (_, i) => boxes.some((other, j) => i < j && touch(boxes[i], other));
  return {
    width: page.documentElement.scrollWidth,
    visibleRows,
    allRows: all("tbody tr").filter((row) => row.checkVisibility()).length,
    lastValue,
    smallestPlotText: Math.min(99, ...words.map(size)),
    cutPlotText: words.filter(isCut).map((text) => text.textContent),
    coveredPlotText: words.filter(isCovered).map((text) => text.textContent),
    tags: [...new Set(all("*").map((node) => node.localName))],
    words: [...all("h1, td, summary, dd"), ...words].map((node) => node.textContent),
  };
}
onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(measure);
  document.documentElement.replaceChildren(document.createElement("output"));
  document.querySelector("output").textContent = JSON.stringify(found);
};
"""


def measured(pages, folder):
    """What a browser makes of each (page, width)."""
    browser = shutil.which("chromium")
    if browser is None:
        pytest.skip("needs chromium on PATH")
    frames = [f'<iframe width={width} srcdoc="{escape(page)}"></iframe>' for page, width in pages]
    path = folder / "frames.html"
    path.write_text(f"<meta charset=utf-8><script>{_MEASURE}</script>{''.join(frames)}", "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update", "--hide-scrollbars"]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    done = subprocess.run([*command, path.as_uri()], capture_output=True, check=True, timeout=120)
    return json.loads(Page(done.stdout.decode()).texts["output"][0])
