"""A corpus and its history: every label keeps the change that gave it, so any can be undone."""
