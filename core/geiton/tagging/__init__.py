"""From an engine's neighbours to tags: the memory, the vote, confidence and decoding."""
