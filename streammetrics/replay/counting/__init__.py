"""Columns to accumulators, with every row accounted for."""
