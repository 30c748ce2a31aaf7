"""The SQL stage: rows to the columns that are counted."""
