"""The same counts read another way: under names for the classes, or with some left out."""

from streammetrics.results.labelling.applying import named, without
from streammetrics.results.labelling.changes import Names

__all__ = ["Names", "named", "without"]
