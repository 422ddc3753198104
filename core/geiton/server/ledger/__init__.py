"""A corpus as the sum of an append-only list of changes, so that no label is ever lost."""
