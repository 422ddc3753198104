"""Active learning: find wrong labels, suggest features, and ask for the best examples."""
