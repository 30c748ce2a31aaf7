"""The parts of a report: its notes, its JSON, and the numbers that gates read."""
