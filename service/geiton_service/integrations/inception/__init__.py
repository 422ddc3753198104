"""INCEpTION: an external recommender."""
