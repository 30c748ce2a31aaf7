"""Labels and keys: their one spelling, their codes, and which may meet."""
