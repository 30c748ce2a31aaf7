"""The first screen of a description as JSON-ready values."""

from typing import Any

from streammetrics.describing.model import Description, Figure, Table
from streammetrics.results.uncertainty.estimate import finite_or_none


def as_dict(description: Description) -> dict[str, Any]:
    """Figures go by their paths. The rows of tables that share a key are listed together."""
    summary: dict[str, Any] = {
        **({"verdict": description.verdict} if description.verdict else {}),
        "warnings": list(description.warnings),
        "figures": {x.path or x.name: _figure(x) for x in description.figures},
    }
    details = (table for section in description.sections for table in section.tables)
    for table in (*description.tables, *details):
        if table.key:
            summary.setdefault(table.key, []).extend(_rows(table))
    return summary


def _figure(figure: Figure) -> dict[str, Any]:
    value, *bounds = map(finite_or_none, figure.reading)
    found = {
        "name": figure.name,
        "value": value,
        "bounds": bounds if figure.reading.is_range else None,
        "interval": figure.interval and list(map(finite_or_none, figure.interval)),
        "baseline": figure.baseline and figure.baseline._asdict(),
        "remark": figure.remark or None,
    }
    return {key: x for key, x in found.items() if x is not None or key in ("value", "interval")}


def _rows(table: Table) -> list[dict[str, Any]]:
    rows = []
    names = table.row_keys or [str(row[0]) for row in table.rows]
    for name, (_, *cells) in zip(names, table.rows, strict=True):
        row: dict[str, Any] = {"by": table.columns[0], "name": name, "figures": {}}
        for heading, cell in zip(table.columns[1:], cells, strict=True):
            if isinstance(cell, Figure):
                row["figures"][cell.path or heading] = _figure(cell)
            else:
                row[heading.lower().replace(" ", "_")] = cell
        rows.append(row)
    return rows
