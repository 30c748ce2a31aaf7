"""Truth and predictions whose rows are more than one value, read for any accumulator."""
