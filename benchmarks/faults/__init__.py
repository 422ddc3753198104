"""Runs real processes under steady traffic, breaks them, and checks that nothing was lost."""
