"""What the containers share: how they take in the accumulators that they wrap."""

from typing import Any

from streammetrics.accumulators.base import Accumulator

MAX_DEPTH = 16


def adopt(container: Accumulator[Any], members: dict[str, Any], key: str | None = None) -> None:
    """Check a container's members, and note which keys it needs and how deep it is."""
    for name, member in members.items():
        if not isinstance(member, Accumulator):
            raise ValueError(
                f"{name} must be an accumulator, such as ConfusionAccumulator(), got {member!r}"
            )
    container._keys = frozenset([key] if key else []).union(*(m._keys for m in members.values()))
    container._depth = 1 + max(member._depth for member in members.values())
    if container._depth > MAX_DEPTH:
        raise ValueError(f"containers nest at most {MAX_DEPTH} deep; is one wrapped in a loop?")
