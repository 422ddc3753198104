"""Scores with bootstrap intervals, and confusion matrices."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from geiton.labels import entities, parse

RESAMPLES = 1_000
MAX_LABELS = 40
OTHERS = "(others)"

Tags = Sequence[Sequence[str]]
Counts = NDArray[np.float64]
"""(sentences, 2): each sentence's share of a score's numerator and of its denominator."""


class Estimate(Struct, frozen=True):
    """A score from 0 to 1, or a difference of two, and its 95% interval."""

    value: float
    low: float
    high: float


class ConfusionMatrix(Struct, frozen=True):
    """`counts[i][j]` words that are `labels[i]` were tagged `labels[j]`."""

    labels: list[str]
    counts: list[list[int]]


def word_counts(gold: Tags, predicted: Tags) -> Counts:
    """Count for accuracy."""
    rows = zip(gold, predicted, strict=True)
    return np.array([(sum(map(str.__eq__, *pair)), len(pair[0])) for pair in rows], dtype=float)


def span_counts(gold: Tags, predicted: Tags) -> Counts:
    """Count for F1, which is twice the shared spans over the spans of both sides."""
    rows = []
    for right, given in zip(gold, predicted, strict=True):
        true, found = set(entities.spans(right)), set(entities.spans(given))
        rows.append((2 * len(true & found), len(true) + len(found)))
    return np.array(rows, dtype=float)


def estimate(counts: Counts, seed: int, *, minus: Counts | None = None) -> Estimate:
    """Find a score, or its lead over another, and resample the sentences for its interval.

    Sentences are drawn and not words, because the errors in a sentence go together. Two scores
    are taken on the same draws, which tells them apart far better than their own intervals do.
    """

    def score(weights: NDArray[np.int64]) -> float:
        return _ratio(counts, weights) - (0 if minus is None else _ratio(minus, weights))

    random, size = np.random.default_rng(seed), len(counts)
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    low, high = np.quantile([score(draw) for draw in draws], [0.025, 0.975])
    return Estimate(score(np.ones(size, dtype=np.int64)), float(low), float(high))


def heads(tags: Tags) -> list[list[str]]:
    """Drop the features, which leaves a treebank's parts of speech."""
    return [[parse(tag).head or tag for tag in sentence] for sentence in tags]


def confusion(gold: Tags, predicted: Tags) -> ConfusionMatrix:
    """Cross the commonest labels; the rest share a row and a column."""
    pairs = Counter(
        pair for both in zip(gold, predicted, strict=True) for pair in zip(*both, strict=True)
    )
    frequency = Counter(tag for sentence in gold for tag in sentence)
    ranked = sorted({tag for pair in pairs for tag in pair}, key=lambda tag: (-frequency[tag], tag))
    labels = sorted(ranked[:MAX_LABELS])
    places = {label: place for place, label in enumerate(labels)}
    labels += [OTHERS] * (len(ranked) > MAX_LABELS)
    counts = [[0] * len(labels) for _ in labels]
    for (right, given), count in pairs.items():
        counts[places.get(right, -1)][places.get(given, -1)] += count
    return ConfusionMatrix(labels, counts)


def _ratio(counts: Counts, weights: NDArray[np.int64]) -> float:
    numerator, denominator = weights @ counts
    return float(numerator / denominator) if denominator else 0.0
