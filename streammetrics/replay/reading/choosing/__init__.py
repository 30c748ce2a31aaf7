"""Which of a log's columns plays which role."""
