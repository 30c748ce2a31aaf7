"""Any result as one HTML page that needs no network and no scripts."""

from collections.abc import Sequence
from typing import Any

try:
    import jinja2  # noqa: F401
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "streammetrics.html needs matplotlib and Jinja: pip install matplotlib jinja2, "
        'or pip install ".[plot]" in a clone of streammetrics',
        name=error.name,
    ) from error

from streammetrics.describing.model import MOST_PAGE_ROWS, View
from streammetrics.describing.results import describe
from streammetrics.html.rendering import render
from streammetrics.results import GroupedResult, JackknifeResult, Result

__all__ = ["page", "render"]


def page(
    result: Result,
    *,
    title: str,
    notes: Sequence[tuple[str, str]] = (),
    over_time: bool = False,
    other_groups: Sequence[GroupedResult[Any] | JackknifeResult[Any]] = (),
) -> str:
    """A page that leads with a result's main figures and weak spots, and then has its details.

    Args:
        result: What any accumulator's `compute()` returns.
        title: The heading.
        notes: (name, text) facts to show under the heading.
        over_time: Draw groups whose keys are ISO 8601 times as a line.
        other_groups: The same rows grouped in other ways. Each adds a section of its groups.

    Returns:
        The page's text. Write it to a file as UTF-8.

    Raises:
        TypeError: `result` is not a result.
    """
    if not isinstance(result, Result):
        raise TypeError(f"page needs a result from compute(), got {type(result).__name__}")
    view = View(most_rows=MOST_PAGE_ROWS, in_full=True)
    description = describe(
        result, title=title, view=view, over_time=over_time, other_groups=other_groups
    )
    description.facts += notes
    return render(description)
