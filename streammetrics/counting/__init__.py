"""State that depends only on which rows were added, never on their order."""
