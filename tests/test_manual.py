"""The manual's snippets print what it shows, its links lead somewhere, and the examples run."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OPTIONAL = (
    "accelerate dask duckdb ignite jax keras lightgbm lightning matplotlib pyspark "
    "pytorch_lightning tensorboard torch torchmetrics transformers xgboost"
)


# A block of text that directly follows a snippet is what the snippet prints.
SNIPPET = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.M)
END = "-- end of snippet --"


def snippets(page):
    return SNIPPET.findall(page.read_text())


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text().lower(), flags=re.DOTALL | re.M)
    titles = re.findall(r"^#+ (.*)", prose, re.M)
    return [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def require_target(target, anchor):
    assert target.exists(), f"there is no {target}"
    assert not anchor or anchor in anchors(target), f"{target.name} has no heading #{anchor}"


def run(script, folder):
    code = script.read_text()
    for package in OPTIONAL.split():
        if re.search(rf"^\s*(from|import) .*\b{package}\b", code, re.M) and not find_spec(package):
            pytest.skip(f"needs {package}")
    done = subprocess.run(
        [sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", list(filter(snippets, PAGES)), ids=lambda page: page.name)
def test_snippets_run(page, tmp_path):
    script = tmp_path / "snippets.py"
    script.write_text("".join(f"{code}\nprint({END!r})\n" for code, _ in snippets(page)))
    outputs = run(script, tmp_path).split(END)[:-1]
    for (_, shown), printed in zip(snippets(page), outputs, strict=True):
        if shown:
            assert shown.split() == printed.split(), printed  # a page may wrap a long line


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(example, tmp_path):
    assert run(example, tmp_path) or any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        require_target(page.parent / name if name else page, anchor)


def test_the_pages_that_the_source_names_exist():
    folders = "streammetrics", "examples", "benchmarks"
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    text = "".join(path.read_text() for path in [*sources, ROOT / "CHANGELOG.md"])
    named = re.findall(r"\b(docs/[\w/-]+\.md)#?([\w-]*)", text)
    assert named
    for name, anchor in named:
        require_target(ROOT / name, anchor)


def test_the_index_leads_to_every_page():
    index = ROOT / "docs" / "index.md"
    linked = set(re.findall(r"\]\(([^)#]+)", index.read_text()))
    assert {page.name for page in index.parent.glob("*.md")} - linked == {index.name}
