"""The jackknife: its replicates, the intervals that follow from them, and its result."""
