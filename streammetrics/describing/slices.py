"""The tables of groups and periods. They are ranked by columns, and only those listed are read."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from streammetrics.describing.measures import LEVEL, Measure, members_of, opened
from streammetrics.describing.model import (
    MOST_PAGE_ROWS,
    Cell,
    Section,
    Slicing,
    Table,
    View,
    count_figure,
    title_of,
)
from streammetrics.describing.names import in_a_sentence
from streammetrics.describing.task import Task
from streammetrics.inputs.arrays import Array
from streammetrics.inputs.labels.columns import Label
from streammetrics.results import ConfusionResult, GroupedResult, ROCResult
from streammetrics.results.caching import cached_property
from streammetrics.results.containers.keys import key_text
from streammetrics.results.containers.times import time_order
from streammetrics.results.records import Reading

STANDS_OUT = "stands out"
LEAST_ROWS = 30
_LEAST_OF_EACH_OUTCOME = 5
_ROWS_WITH_INTERVALS = 12
_PERIODS_WITH_INTERVALS = 100
_MIDNIGHT = "T00:00:00"
_FEWEST_INNER_GROUPS = 3
_MOST_WORST_COLUMNS = 4
_MOST_CROSSED_COLUMNS = 5
_MOST_GROUPS_PER_ROW = 10
_READ_AS_COLUMNS = {ConfusionResult, ROCResult}


class SlicedRows:
    """One slicing of the rows.

    Attributes:
        name: What its keys are, such as "region".
        periods: The indices of the groups in order of time; empty unless the keys are times.
    """

    def __init__(
        self,
        grouped: GroupedResult[Any],
        name: str,
        view: View,
        *,
        over_time: bool,
        positive: Label | None,
    ) -> None:
        self.grouped, self.name, self._view = grouped, name, view
        self.periods = _periods(grouped) if over_time else []
        self._task = Task(grouped, positive)
        self._columns = self._task.columns(view.metrics)
        self._lead = self._task.lead(self._columns, are_chosen=bool(view.metrics))
        self._noun = "periods" if self.periods else "slices"

    @cached_property
    def _sizes(self) -> Array:
        return self.grouped.column("n")

    def _column(self, measure: Measure, indices: Array) -> Array:
        fast = self.grouped._fast_column(measure.path)
        if fast is not None:
            return np.asarray(fast, np.float64)[indices]
        parts = (members_of(self.grouped.result_at(index)) for index in indices.tolist())
        return np.array([measure.reading(part[measure.member]).value for part in parts], np.float64)

    @property
    def _needs_both_outcomes(self) -> bool:
        positives = self._task.positives
        is_default = self._view.min_rows is None
        return is_default and positives is not None and not self._task.is_weighted(positives.member)

    @property
    def _least_rows(self) -> int:
        return LEAST_ROWS if self._view.min_rows is None else self._view.min_rows

    @cached_property
    def _ranked(self) -> Array:
        """The groups that are large enough to be judged, worst first."""
        judged = np.flatnonzero(self._sizes >= self._least_rows)
        if len(judged) and self._needs_both_outcomes and self._task.positives:
            positives = np.nan_to_num(self._column(self._task.positives, judged))
            fewer = np.minimum(positives, self._sizes[judged] - positives)
            judged = judged[fewer >= _LEAST_OF_EACH_OUTCOME]
        if self._lead is None or not len(judged):
            return judged[:0]
        merits = self._column(self._lead, judged) * (1 if self._lead.higher_is_better else -1)
        order = np.lexsort((-self._sizes[judged], merits))
        ranked: Array = judged[order[: np.count_nonzero(~np.isnan(merits))]]
        return ranked

    def worst(self, most: int) -> list[Table]:
        """For the first screen."""
        lead, count = self._lead, len(self.grouped)
        if lead is None or count < 2:
            return []
        others = [x for x in self._columns if x != lead and x.key != "average_precision"]
        counts = [x for x in others if x.key == "support"]
        columns = [*counts, lead, *(x for x in others if x not in counts)][:_MOST_WORST_COLUMNS]
        listed = self._ranked[:most].tolist()
        which = "periods" if self.periods else f"slices by {self.name}"
        end = "lowest" if lead.higher_is_better else "highest"
        table = Table(
            f"Worst {which} ({end} {in_a_sentence(lead.name)})",
            self._headings(columns),
            [self._row(index, columns, [lead]) for index in listed],
            [self._totals(columns)] * bool(listed),
            note=self._unjudged(),
            key=f"worst_{self._noun}",
            row_keys=list(map(key_text, self.grouped.group_keys.take(listed))),
        )
        return [table]

    def _unjudged(self) -> str:
        count = len(self.grouped) - len(self._ranked)
        if not count or self._lead is None:
            return ""
        least = f"{self._least_rows:,} rows"
        if self._needs_both_outcomes:
            least += f", {_LEAST_OF_EACH_OUTCOME} positives or {_LEAST_OF_EACH_OUTCOME} negatives"
        elif self._lead and (self._sizes >= self._least_rows).sum() > len(self._ranked):
            least += f", or no {in_a_sentence(self._lead.name)}"
        remedy = " --min-rows sets another limit." * self._view.names_flags
        share = f"{count:,} of {len(self.grouped):,}"
        return f"Not ranked: {share}, for having under {least}.{remedy}"

    def _headings(self, columns: Sequence[Measure]) -> list[str]:
        return ["Period" if self.periods else self.name, "Rows", *(x.name for x in columns)]

    def _totals(self, columns: Sequence[Measure]) -> list[Cell]:
        return ["All rows", *_cells(self.grouped.overall, columns)]

    @cached_property
    def _are_days(self) -> bool:
        return bool(self.periods) and all(_MIDNIGHT in key for key in self.grouped)

    def _key_text(self, key: Any) -> str:
        return str(key).partition(_MIDNIGHT)[0] if self._are_days else key_text(key)

    def _row(
        self, index: int, columns: Sequence[Measure], with_intervals: Sequence[Measure] = ()
    ) -> list[Cell]:
        [key], group = self.grouped.group_keys.take([index]), self.grouped.result_at(index)
        cells = _cells(group, columns, with_intervals)
        if self._lead in with_intervals and index in self._ranked and self._stands_out(group):
            place = 1 + columns.index(self._lead)
            cells[place] = cells[place]._replace(remark=STANDS_OUT)
        return [self._key_text(key), *cells]

    def _rows_from_columns(self, listed: list[int]) -> list[list[Cell]] | None:
        """Far quicker than a result for each group, if most are listed and no value is a range."""
        kinds = {type(self._task[measure.member]) for measure in self._columns}
        is_worthwhile = len(self.grouped) <= _MOST_GROUPS_PER_ROW * len(listed)
        if not (is_worthwhile and kinds <= _READ_AS_COLUMNS) or self.grouped.crowded:
            return None
        keys, sizes = self.grouped.group_keys.take(listed), self._sizes[listed].tolist()
        rows: list[list[Cell]] = [
            [self._key_text(key), count_figure("Rows", size, "rows")]
            for key, size in zip(keys, sizes, strict=True)
        ]
        for measure in self._columns:
            if (column := self.grouped._fast_column(measure.path)) is None:
                return None
            values = np.nan_to_num(column[listed]) if measure.key == "support" else column[listed]
            overall = measure.figure(self._task[measure.member])
            for row, value in zip(rows, values.tolist(), strict=True):
                row.append(overall._replace(reading=Reading(value)))
        return rows

    def _stands_out(self, group: Any) -> bool:
        """Whether it is worse than all the rows by an interval that holds for all the groups."""
        lead = self._lead
        if lead is None or lead.key in ("ece", "ks"):  # chance alone raises those in small groups
            return False
        level = 1 - (1 - LEVEL) / len(self._ranked)
        interval = lead.interval(members_of(group)[lead.member], level)
        overall = lead.reading(self._task[lead.member])
        ends = overall[1:] if overall.is_range else overall[:1]
        if interval is None:
            return False
        return interval[1] < min(ends) if lead.higher_is_better else interval[0] > max(ends)

    def _listed(self, most: int) -> tuple[list[int], str]:
        """The groups in a table of the details, and a word for them."""
        if self.periods:
            return self.periods[-most:], "latest"
        if len(self.grouped) <= most and any(map(_is_band, self.grouped)):
            return list(range(len(self.grouped))), "lowest"
        listed = self._ranked[:most].tolist()
        if len(listed) < most:
            sizes = self._sizes.copy()
            sizes[self._ranked] = -1
            listed += np.argsort(-sizes, kind="stable")[
                : min(most, len(sizes)) - len(listed)
            ].tolist()
        if len(self._ranked) >= most:
            return listed, "worst"
        return listed, "worst or largest" if len(self._ranked) else "largest"

    def section(self) -> Section:
        columns, (listed, order) = self._columns, self._listed(self._view.most_rows)
        barred = self._with_intervals(listed) if self._view.in_full else {}
        rows = None if barred else self._rows_from_columns(listed)
        rows = rows or [self._row(index, columns, barred.get(index, ())) for index in listed]
        totals = self._totals(columns)
        title = title_of(self._noun, len(listed), len(self.grouped), order)
        if len(listed) == len(self.grouped):  # the heading says what they are
            title = "Oldest first" if self.periods else f"{order.split()[0].capitalize()} first"
        drawn = [(x.name, x.path) for x in columns if x.key != "support"]
        return Section(
            "Over time" if self.periods else f"Slices by {self.name}",
            tables=[Table(title, self._headings(columns), rows, [totals], note=_on_ranges(rows))],
            subject=Slicing(self.grouped, drawn, listed, bool(self.periods)),
        )

    def intervals(self) -> Table:
        """Only the rows of a page's table that have intervals."""
        listed, _ = self._listed(MOST_PAGE_ROWS)
        barred = self._with_intervals(listed)
        listed = [index for index in listed if index in barred]
        return Table(
            self._noun.capitalize(),
            self._headings(self._columns),
            [self._row(index, self._columns, barred[index]) for index in listed],
            key=self._noun,
            row_keys=list(map(key_text, self.grouped.group_keys.take(listed))),
        )

    def _with_intervals(self, listed: list[int]) -> dict[int, Sequence[Measure]]:
        """The columns in which each group gets an interval. A Jackknife's take far longer."""
        if not self.periods:
            return dict.fromkeys(listed[:_ROWS_WITH_INTERVALS], self._columns)
        has_units = any(part._has_intervals() for part in members_of(self.grouped).values())
        latest = listed[-(_ROWS_WITH_INTERVALS if has_units else _PERIODS_WITH_INTERVALS) :]
        worst = self._ranked[:_ROWS_WITH_INTERVALS].tolist()
        return dict.fromkeys([*latest, *worst], self._columns)

    def crossed_with(self, inner: "SlicedRows") -> Table:
        """The groups of the next level inside each of those that are listed."""
        listed, _ = self._listed(max(self._view.most_rows // _FEWEST_INNER_GROUPS, 1))
        room = max(self._view.most_rows // len(listed), _FEWEST_INNER_GROUPS)
        columns = self._columns if self._view.metrics else self._columns[:_MOST_CROSSED_COLUMNS]
        rows: list[list[Cell]] = []
        is_whole = len(listed) == len(self.grouped)
        for key, index in zip(self.grouped.group_keys.take(listed), listed, strict=True):
            own = opened(self.grouped.result_at(index))
            chosen = _periods(own)[-room:] if inner.periods else list(range(len(own))[:room])
            is_whole &= len(chosen) == len(own)
            for inner_key, place in zip(own.group_keys.take(chosen), chosen, strict=True):
                cells = _cells(own.result_at(place), columns)
                rows.append([self._key_text(key), inner._key_text(inner_key), *cells])
        order = "latest" if inner.periods else "first"
        return Table(
            f"By {self.name} and {'period' if inner.periods else inner.name}",
            [self.name, *inner._headings(columns)],
            rows,
            text_columns=2,
            note=""
            if is_whole
            else f"Up to the {room} {order} for each of {len(listed):,} slices.",
        )


def _cells(
    group: Any, columns: Sequence[Measure], with_intervals: Sequence[Measure] = ()
) -> list[Any]:
    members = members_of(group)
    figures = [count_figure("Rows", group.n, "rows")]
    for measure in columns:
        part = members[measure.member]
        interval = measure.interval(part) if measure in with_intervals else None
        figures.append(measure.figure(part, interval))
    return figures


def _on_ranges(rows: list[list[Cell]]) -> str:
    has_ranges = any(not isinstance(x, str) and x.reading.is_range for row in rows for x in row)
    return "Where scores share bins, a range holds the exact value." * has_ranges


def _periods(grouped: GroupedResult[Any]) -> list[int]:
    """In a nested result, only some levels may have times for keys."""
    if len(grouped.names) == 1 and grouped.group_keys.columns[0].dtype == object:
        with suppress(ValueError):
            return time_order(list(grouped))
    return []


def _is_band(key: Any) -> bool:
    return isinstance(key, str) and key[:1] in "[(" and key[-1:] in ")]" and ", " in key
