"""How sure a number is: intervals from resampled counts or from a jackknife, and comparisons."""
