"""A description as text for a terminal, as Markdown and as JSON-ready values."""
