"""Each id once, and labels from other files, in memory that does not grow with the rows."""
