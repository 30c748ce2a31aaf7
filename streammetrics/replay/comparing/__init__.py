"""Two models, from their logs or saved states, to a verdict."""
