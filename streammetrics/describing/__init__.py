"""What a report says, apart from its format, and that description as text, Markdown and JSON."""
