"""Results as matplotlib pictures. Each function takes a result and an optional `ax`."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "streammetrics.plots needs matplotlib: pip install matplotlib, "
        'or pip install ".[plot]" in a clone of streammetrics',
        name=error.name,
    ) from error

from streammetrics.plots.curves import det, pr, reliability, roc
from streammetrics.plots.heat_map import confusion
from streammetrics.plots.slices import by_group, over_time

__all__ = ["by_group", "confusion", "det", "over_time", "pr", "reliability", "roc"]
