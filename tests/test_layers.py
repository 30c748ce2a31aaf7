import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "streammetrics"
LAYERS = [
    *("lazy", "files", "state_format", "inputs", "counting", "parts", "results", "engine"),
    *("accumulators", "storage", "comparing", "describing"),
    *("__init__", "testing", "plots", "html", "replay", "integrations", "cli", "__main__"),
]


def test_imports_point_one_way():
    pattern = r"^\s*(?:from streammetrics import |(?:from|import) streammetrics\.)(\w+)"
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in re.findall(pattern, path.read_text(), re.M):
            imported = name if name in LAYERS else "__init__"
            assert LAYERS.index(imported) <= LAYERS.index(layer), f"{path.name} imports {name}"
