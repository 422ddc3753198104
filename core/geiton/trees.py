"""Dependency trees. An arc is a word's head, counted from 1, and its relation, as in `3:nsubj`."""

Arc = tuple[int, str]
ROOT = 0


def parse_arc(label: str) -> Arc:
    head, _, relation = label.partition(":")
    return int(head), relation


def universal(relation: str) -> str:
    """Drop a relation's subtype: `nsubj:pass` gives `nsubj`."""
    return relation.partition(":")[0]
