"""Frozen results: formulas over counted state, and their text."""
