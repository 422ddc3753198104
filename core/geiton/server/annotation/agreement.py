"""How far annotators agree on the words that several of them have labelled."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct


class Agreement(Struct):
    """Agreement between annotators. The figures are null until a word has two answers."""

    words: int
    observed: float | None
    """The share of pairs of answers that gave the same tag."""
    alpha: float | None
    """Krippendorff's alpha: 1 is full agreement, 0 is chance."""


def measure_agreement(words: Iterable[Sequence[str]]) -> Agreement:
    """Measure agreement from the tags that each word was given."""
    totals: Counter[str] = Counter()
    compared, matching = 0, 0.0
    for tags in words:
        if len(tags) > 1:
            compared += 1
            totals.update(tags)
            matching += sum(n * (n - 1) for n in Counter(tags).values()) / (len(tags) - 1)
    if not compared:
        return Agreement(0, None, None)
    answers = totals.total()
    observed = matching / answers
    expected = sum(n * (n - 1) for n in totals.values()) / (answers * (answers - 1))
    alpha = None if expected == 1 else (observed - expected) / (1 - expected)
    return Agreement(compared, observed, alpha)
