"""What a state is made of. Each part is exact, merges in any order, and holds groups as columns."""

from streammetrics.parts.histograms import Histograms
from streammetrics.parts.marks import Marks
from streammetrics.parts.moments import Moments
from streammetrics.parts.pairs import Pairs
from streammetrics.parts.part import Draft, Layout, Part
from streammetrics.parts.state import State
from streammetrics.parts.totals import Totals

__all__ = ["Draft", "Histograms", "Layout", "Marks", "Moments", "Pairs", "Part", "State", "Totals"]
