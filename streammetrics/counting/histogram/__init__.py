"""Scores into bins: `levels` and `cuts` say which, and the rest get rows there quickly."""
