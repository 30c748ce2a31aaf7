"""A report's description, filled into the template."""

import re
from functools import cache
from importlib.resources import files
from itertools import count

import jinja2

from streammetrics.describing.model import Description
from streammetrics.html import matrix, meanings, pictures, svg, tables
from streammetrics.results import text


def render(description: Description) -> str:
    """Internal: the page of a description. It works out no figure, and draws what is there."""
    numbers = count()
    return _template().render(
        report=description,
        pictures=pictures.of,
        drawn=lambda picture: svg.drawn(picture, next(numbers)),
    )


def _verdict(words: str) -> tuple[str, str]:
    """Its first clause, and the rest."""
    lead = re.split(r"(?<=[.:]) ", words, maxsplit=1)[0]
    return lead, words[len(lead) :]


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["text"] = text.printable
    folder = files("streammetrics.html")
    environment.globals |= {
        "style": folder.joinpath("page.css").read_text("utf-8"),
        "laid_out": tables.laid_out,
        "tone": tables.tone,
        "verdict": _verdict,
        "matrix_of": matrix.of,
        "meaning": meanings.of,
    }
    return environment.from_string(folder.joinpath("page.html.jinja").read_text("utf-8"))
