"""Results as matplotlib pictures. Each function takes a result and an optional `ax`."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "streammetrics.plots needs matplotlib: pip install matplotlib, "
        'or pip install ".[plot]" in a clone of streammetrics',
        name=error.name,
    ) from error

from streammetrics.plots.calibration import reliability
from streammetrics.plots.curves import det, pr, roc
from streammetrics.plots.forest import differences
from streammetrics.plots.heat_map import confusion
from streammetrics.plots.slices import by_group, over_time

__all__ = ["by_group", "confusion", "det", "differences", "over_time", "pr", "reliability", "roc"]
