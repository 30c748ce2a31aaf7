"""Formats that are read whole, and tables in memory."""
