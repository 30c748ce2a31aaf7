"""The results of a Collection and of a Grouped."""

from streammetrics.results.containers.collection import CollectionResult
from streammetrics.results.containers.grouped import GroupedResult

__all__ = ["CollectionResult", "GroupedResult"]
