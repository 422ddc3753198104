"""doccano: auto-labelling, and its JSONL files in both directions."""
