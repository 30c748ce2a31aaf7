"""The keys of groups as steps or times."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import numpy as np


def time_order(keys: Sequence[Any]) -> list[int]:
    """The indices that sort the keys. ValueError unless they are all numbers or all times."""
    places = keys if are_steps(keys) else [as_time(key) for key in keys]
    return sorted(range(len(keys)), key=places.__getitem__)


def are_steps(keys: Sequence[Any]) -> bool:
    return all(isinstance(key, int | float | np.number) for key in keys)


def as_time(key: Any) -> datetime:
    spelled = key.isoformat() if isinstance(key, date) else key
    try:
        moment = datetime.fromisoformat(_start_of_period(spelled))
    except (TypeError, ValueError):
        raise ValueError(
            f"over_time needs keys that are all numbers or all ISO 8601 times, got {key!r}; "
            "by_group draws other keys"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _start_of_period(spelled: str) -> str:
    """The first day of a year, quarter, month or week as pandas spells it. Other text stays."""
    if quarter := re.fullmatch(r"(\d{4})Q([1-4])", spelled):
        return f"{quarter[1]}-{3 * int(quarter[2]) - 2:02}-01"
    if re.fullmatch(r"\d{4}(-\d\d)?", spelled):
        return f"{spelled}-01-01"[:10]
    return spelled.partition("/")[0]
