"""Gates: a report's numbers by their dotted paths, and whether they keep a limit."""

from streammetrics.replay.reporting.gates.judging import Gate, gates_of
from streammetrics.replay.reporting.gates.mistakes import require_plausible
from streammetrics.replay.reporting.gates.outcomes import Outcome, describe
from streammetrics.replay.reporting.gates.paths import Matches, Numbers

__all__ = ["Gate", "Matches", "Numbers", "Outcome", "describe", "gates_of", "require_plausible"]
