"""Every format of a report, from its description, its JSON entries and its records."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any, Self

from streammetrics.describing.formats import summary
from streammetrics.describing.formats.markdown import as_markdown
from streammetrics.describing.formats.terminal import as_text
from streammetrics.describing.model import MOST_PAGE_ROWS, Description, View
from streammetrics.files import FilePath, write_atomically
from streammetrics.inputs import settings
from streammetrics.replay.reporting import spreadsheet, tree
from streammetrics.replay.reporting.gates import Outcome
from streammetrics.results.records import LongTable

_MOST_MARKDOWN_ROWS = 20  # a comment on GitHub holds 65,536 characters


class Shown(ABC):
    """What a report and a comparison share.

    Attributes:
        view: What `with_options` has chosen.
        gates: The `Outcome` of each gate that was checked.
    """

    view = View(names_flags=True)
    gates: Sequence[Outcome] = ()

    @abstractmethod
    def description(self, view: View) -> Description:
        """Internal: what it says, apart from the format."""

    @abstractmethod
    def notes(self) -> list[tuple[str, str]]:
        """What was read, how, and what was not counted, as pairs of a name and a text."""

    @abstractmethod
    def _entries(self) -> tree.Entries: ...

    def _long_table(self) -> LongTable:
        raise NotImplementedError

    def _inputs(self) -> list[str]:
        """The paths of the files that it was made from."""
        return []

    def with_options(
        self,
        *,
        title: str | None = None,
        metrics: str | Sequence[str] | None = None,
        at: str | None = None,
        min_rows: int | None = None,
    ) -> Self:
        """A copy that is shown in another way. An option that is None stays as it was.

        Args:
            title: The heading of the text, the Markdown and the page.
            metrics: The columns of the tables of groups, as in `["auc", "recall"]`.
            at: The rule for an operating point, as in `"max_fpr=0.01"`.
            min_rows: The least size of a group that may be listed among the worst.

        Raises:
            ValueError: There is no such metric or rule, or `at` has no scores to work on.
        """
        if min_rows is not None:
            min_rows = settings.whole_number("min_rows", min_rows, 0, 1 << 62)
        if metrics is not None:
            metrics = tuple(metrics.split(",") if isinstance(metrics, str) else metrics)
        given: dict[str, Any] = {"title": title, "metrics": metrics, "at": at, "min_rows": min_rows}
        chosen = {name: value for name, value in given.items() if value is not None}
        return self._with_view(replace(self.view, **chosen))

    def _with_view(self, view: View) -> Self:
        """A copy. A subclass applies here what the view asks of its results."""
        changed = copy(self)
        changed.view = view
        return changed

    def __str__(self) -> str:
        return as_text(self.description(self.view))

    def markdown(self) -> str:
        """What --markdown prints, for a pull request. Labels stay text."""
        return as_markdown(self.description(replace(self.view, most_rows=_MOST_MARKDOWN_ROWS)))

    def to_dict(self) -> dict[str, Any]:
        """What --json prints."""
        return tree.as_dict(self._entries())

    def json_pieces(self, first: dict[str, Any] | None = None) -> Iterator[str]:
        """The JSON text of `to_dict()` in pieces, which holds only a few groups at a time.

        Args:
            first: Entries to go before the report's own.
        """
        return tree.as_json(chain((first or {}).items(), self._entries()))

    def _summary(self) -> dict[str, Any]:
        return summary.as_dict(self.description(replace(self.view, most_rows=0, in_full=True)))

    def html(self) -> str:
        """One self-contained page. It needs matplotlib and Jinja."""
        from streammetrics.html import render  # matplotlib takes long to import

        view = replace(self.view, most_rows=MOST_PAGE_ROWS, in_full=True)
        return render(self.description(view))

    def save_html(self, path: FilePath) -> None:
        """Write `html()` to a file.

        Args:
            path: It is replaced atomically.

        Raises:
            ValueError: It is one of the logs.
        """
        spreadsheet.check_outputs({"--html": os.fspath(path)}, self._inputs(), ())
        write_atomically(path, self.html().encode(errors="backslashreplace"))

    def csv_rows(self) -> Iterable[Sequence[Any]]:
        """Internal: the headings of `save_csv`, and then its rows."""
        return spreadsheet.rows_of(self._long_table())

    def save_csv(self, path: FilePath) -> None:
        """Write a row for each number, in which no text is a formula to a spreadsheet.

        Args:
            path: It is replaced atomically.

        Raises:
            ValueError: It is one of the logs, or is named as a log and is no earlier table.
        """
        spreadsheet.check_outputs({"--csv": os.fspath(path)}, self._inputs(), ())
        write_atomically(path, *spreadsheet.as_csv(self.csv_rows()))
