"""The source papers' comparisons: other tagging methods, made-up corpora, scores and plots."""
