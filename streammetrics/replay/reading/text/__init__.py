"""Formats that are read as their bytes arrive: text with a separator, and JSON Lines."""
