"""The three ideas of "near". `base` says what an engine must provide."""
