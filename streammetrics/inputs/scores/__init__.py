"""Scores: one for each row, each class or each label."""
