import re
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "streammetrics" / "replay"
STAGES = [
    *("spelling", "options", "reading", "sources", "query", "counting"),
    *("state", "checkpoints", "reporting", "report", "feeding", "lookahead", "passes", "run"),
    *("comparing", "__init__"),
]
_IMPORT = r"^\s*(?:from streammetrics\.replay import |(?:from|import) streammetrics\.replay\.)(\w+)"


def test_imports_between_stages_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        stage = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        text = path.read_text().removeprefix('"""').partition('"""')[2]  # past its docstring
        for name in re.findall(_IMPORT, text, re.M):
            assert STAGES.index(name) <= STAGES.index(stage), f"{path.name} imports {name}"
