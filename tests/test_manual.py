"""The README's and the docs' Python snippets run, their links lead somewhere, and examples run."""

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


def snippets(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.M))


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
    script.write_text(snippets(page))
    run(script, tmp_path)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run(example, tmp_path):
    assert run(example, tmp_path) or any(tmp_path.iterdir())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in headings]
