"""AUC, average precision and other numbers that sum up a whole curve, with their bounds."""
