"""Operating points: the counts at each threshold, and choosing among them."""
