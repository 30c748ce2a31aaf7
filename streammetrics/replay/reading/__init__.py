"""Bytes to rows: the layout of each format, and the SQL that reads it."""
