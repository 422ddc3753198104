"""How much a feature says about the class: information gain and gain ratio, in bits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geiton.settings.classic import Weights

BINS = 20
_NOISE = 1e-12

Codes = NDArray[np.integer]
Floats = NDArray[np.float64]


class _Sums(NamedTuple):
    """Sums of n·log(n) over the counts of values, of classes and of their pairs."""

    rows: int
    values: Floats
    classes: Floats
    pairs: Floats

    def weight(self, scheme: Weights) -> Floats:
        whole = _n_log_n(self.rows)
        split = (whole - self.values) / self.rows
        gain = split - (self.classes - self.pairs) / self.rows
        gain = np.where(gain > _NOISE, gain, 0.0)
        return gain if scheme == "information_gain" else gain / np.maximum(split, _NOISE)


def weight(values: Codes, classes: Codes, scheme: Weights) -> float:
    """Weigh one feature, given every example's value and class as small whole numbers."""
    if scheme == "none":
        return 1.0
    sums = (_n_log_n(_counts(codes)).sum() for codes in (values, classes, _pairs(values, classes)))
    return float(_Sums(len(values), *sums).weight(scheme))


def weights_without_each(values: Codes, classes: Codes, scheme: Weights) -> Floats:
    """Weigh one feature as if each example in turn were not there."""
    if scheme == "none":
        return np.ones(len(values))
    sums = map(_sum_without_each, (values, classes, _pairs(values, classes)))
    return _Sums(len(values) - 1, *sums).weight(scheme)


def bins(numbers: Floats) -> Codes:
    """Put numbers in bins that hold equally many distinct ones, as TiMBL does."""
    distinct, rank = np.unique(numbers, return_inverse=True)
    return np.searchsorted(_bin_edges(len(distinct)), rank, side="right") - 1


def binned_weights_without_each(numbers: Floats, classes: Codes, scheme: Weights) -> Floats:
    """Do as `weights_without_each`. Where a number goes with its example, the bins move."""
    weights = weights_without_each(bins(numbers), classes, scheme)
    if scheme == "none":
        return weights
    _, rank, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    edges = _bin_edges(len(counts) - 1)
    ranked = np.sort(classes.astype(np.int64) * len(counts) + rank)
    class_starts = np.arange(classes.max() + 1)[:, None] * len(counts)
    for row in np.flatnonzero(counts[rank] == 1):
        moved = np.append((edges + (edges > rank[row]))[:-1], len(counts))
        table = np.diff(np.searchsorted(ranked, class_starts + moved))
        table[classes[row], np.searchsorted(moved, rank[row], side="right") - 1] -= 1
        sums = (_n_log_n(part).sum() for part in (table.sum(axis=0), table.sum(axis=1), table))
        weights[row] = _Sums(len(numbers) - 1, *sums).weight(scheme)
    return weights


def _bin_edges(distinct: int) -> NDArray[np.int64]:
    each, extra = divmod(distinct, BINS)
    number = np.arange(BINS + 1)
    return number * each + np.minimum(number, extra)


def _pairs(values: Codes, classes: Codes) -> Codes:
    return values.astype(np.int64) * (int(classes.max()) + 1) + classes


def _counts(codes: Codes) -> Codes:
    return np.unique_counts(codes).counts


def _sum_without_each(codes: Codes) -> Floats:
    _, group, counts = np.unique(codes, return_inverse=True, return_counts=True)
    terms = _n_log_n(counts)
    without: Floats = (terms.sum() - terms + _n_log_n(counts - 1))[group]
    return without


def _n_log_n(counts: ArrayLike) -> Floats:
    terms: Floats = np.multiply(counts, np.log2(np.maximum(counts, 1)))
    return terms
