"""What the classic engine learns about each feature: its weight, and its values' distances.

The weight is the feature's information gain or gain ratio, in bits. Two values are compared by
overlap, by the modified value difference metric (MVDM), as numbers, or by a user's own table.
A `Scale` holds both for one feature, and `join` lays several out for the compiled search.
"""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geiton.errors import LimitError
from geiton.features import Column
from geiton.kernels.classic import MVDM, NUMERIC, OVERLAP, UNTABLED, Metric, all_distances
from geiton.settings import Method, Weights

Codes = NDArray[np.integer]
Floats = NDArray[np.float64]
Kind = Literal["overlap", "mvdm", "numeric"]
ValueDistances = Mapping[tuple[str, str], float]
"""A user's own distances between pairs of values."""

BINS = 20
"""A numeric feature is put in so many bins to be weighted."""
MAX_GIVEN_VALUES = 1_000
_TABLED_VALUES = 256
_ROUNDING_ERROR = 1e-12
_KINDS = {"overlap": OVERLAP, "mvdm": MVDM, "numeric": NUMERIC}


@dataclass(frozen=True)
class Scale:
    """One feature: its weight, and how far apart its values are."""

    weight: float
    spread: float
    """What value distances are divided by: the range of numbers, else 1."""
    codes: dict[str, int]
    """The number of each value that was seen or given. Empty for a numeric feature."""
    metric: Metric

    @classmethod
    def learn(
        cls, column: Column, classes: Codes, kind: Kind, method: Method, given: ValueDistances
    ) -> Self:
        """Learn from the examples' values and classes. `given` distances override the metric."""
        if kind == "numeric":
            numbers = np.array(column.values, dtype=np.float64)[column.codes]
            weight = feature_weight(bins(numbers), classes, method.weights)
            return cls.of_numbers(weight, float(np.ptp(numbers)) or 1.0, method)
        codes = _number_values(column, given)
        values = np.array([codes.get(value, -1) for value in column.values])[column.codes]
        metric = _metric_of_one(
            _KINDS[kind], values, classes, len(codes), _given_table(codes, given), method
        )
        return cls(feature_weight(values, classes, method.weights), 1.0, codes, metric)

    @classmethod
    def of_numbers(cls, weight: float, spread: float, method: Method) -> Self:
        """Make a numeric feature's scale: a distance is `weight * abs(difference) / spread`."""
        unused = np.zeros(0, np.int64)
        metric = _metric_of_one(NUMERIC, unused, unused, 0, np.zeros((0, 0)), method)
        return cls(weight, spread, {}, metric)

    @property
    def numeric(self) -> bool:
        return bool(self.metric.kind[0] == NUMERIC)

    def encode(self, values: Sequence[str]) -> Floats:
        """Give (values,) for the search. An unseen value gets a hash above the known codes."""
        if self.numeric:
            return np.array(values, dtype=np.float64)
        codes, past = self.codes, len(self.codes)
        return np.array(
            [
                codes[v] if v in codes else past + zlib.crc32(v.encode(errors="surrogatepass"))
                for v in values
            ],
            dtype=np.float64,
        )

    def tabulated(self) -> Self:
        """Work out the MVDM of the commonest values once, as they have the most classes."""
        if self.metric.kind[0] != MVDM:
            return self
        given = int(self.metric.side[0])
        side = max(given, min(len(self.codes), _TABLED_VALUES))
        table = all_distances(self.metric, side)
        metric = self.metric._replace(side=np.array([side]), table=table.ravel())
        return replace(self, metric=metric)


def _number_values(column: Column, given: ValueDistances) -> dict[str, int]:
    """Number the user's values first and the others by frequency, so both fall in the table."""
    counts = np.bincount(column.codes, minlength=len(column.values))
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    ordered = [*(v for pair in given for v in pair), *(column.values[i] for i in commonest)]
    return {value: code for code, value in enumerate(dict.fromkeys(ordered))}


def _given_table(codes: dict[str, int], given: ValueDistances) -> Floats:
    side = len({value for pair in given for value in pair})
    if side > MAX_GIVEN_VALUES:
        subject = "The number of values in one feature's table of distances"
        raise LimitError(subject, side, MAX_GIVEN_VALUES, "Leave the rare ones to the metric.")
    table = np.full((side, side), UNTABLED)
    for (one, other), distance in given.items():
        table[codes[one], codes[other]] = table[codes[other], codes[one]] = distance
    return table


def _metric_of_one(
    kind: int, values: Codes, classes: Codes, size: int, table: Floats, method: Method
) -> Metric:
    width = int(classes.max(initial=0)) + 1
    pairs, counts = np.unique_counts(values.astype(np.int64) * width + classes)
    signature = np.zeros(size, np.int64)
    np.bitwise_or.at(signature, pairs // width, 1 << (pairs % width % 63))
    return Metric(
        kind=np.array([kind]),
        first_value=np.array([0, size]),
        total=np.bincount(values, minlength=size),
        signature=signature,
        first_class=np.searchsorted(pairs, np.arange(size + 1) * width),
        classes=(pairs % width).astype(np.int32),
        counts=counts.astype(np.int32),
        side=np.array([len(table)]),
        first_cell=np.array([0]),
        table=table.ravel(),
        min_count=method.min_count,
    )


def join(scales: Sequence[Scale], method: Method) -> Metric:
    """Lay the features' metrics end to end, in the order given."""
    parts = [scale.metric for scale in scales]

    def chain(field: str, kind: type[np.generic]) -> NDArray[Any]:
        return np.concatenate([np.zeros(0, kind), *(getattr(part, field) for part in parts)])

    def starts(field: str) -> NDArray[np.int64]:
        return np.cumsum([0, *(len(getattr(part, field)) for part in parts)], dtype=np.int64)

    offsets = starts("classes")
    shifted = [part.first_class[:-1] + at for part, at in zip(parts, offsets, strict=False)]
    return Metric(
        kind=chain("kind", np.int64),
        first_value=starts("total"),
        total=chain("total", np.int64),
        signature=chain("signature", np.int64),
        first_class=np.concatenate([*shifted, offsets[-1:]]),
        classes=chain("classes", np.int32),
        counts=chain("counts", np.int32),
        side=chain("side", np.int64),
        first_cell=starts("table"),
        table=chain("table", np.float64),
        min_count=method.min_count,
    )


class _EntropySums(NamedTuple):
    """Sums of n·log(n) over the counts of values, of classes and of their pairs."""

    rows: int
    values: Floats
    classes: Floats
    pairs: Floats

    def weight(self, scheme: Weights) -> Floats:
        whole = _n_log_n(self.rows)
        split = (whole - self.values) / self.rows
        gain = split - (self.classes - self.pairs) / self.rows
        gain = np.where(gain > _ROUNDING_ERROR, gain, 0.0)
        return gain if scheme == "information_gain" else gain / np.maximum(split, _ROUNDING_ERROR)


def feature_weight(values: Codes, classes: Codes, scheme: Weights) -> float:
    """Weight one feature, given (examples,) values and classes as small whole numbers."""
    if scheme == "none":
        return 1.0
    columns = values, classes, _pairs(values, classes)
    sums = (_n_log_n(np.unique_counts(codes).counts).sum() for codes in columns)
    return float(_EntropySums(len(values), *sums).weight(scheme))


def weights_without_each(values: Codes, classes: Codes, scheme: Weights) -> Floats:
    """Give (examples,): one feature's weight when each example in turn is left out."""
    if scheme == "none":
        return np.ones(len(values))
    sums = map(_sum_without_each, (values, classes, _pairs(values, classes)))
    return _EntropySums(len(values) - 1, *sums).weight(scheme)


def bins(numbers: Floats) -> Codes:
    """Give each number's bin. Bins hold equally many distinct numbers, as in TiMBL."""
    distinct, rank = np.unique(numbers, return_inverse=True)
    return np.searchsorted(_bin_edges(len(distinct)), rank, side="right") - 1


def binned_weights_without_each(numbers: Floats, classes: Codes, scheme: Weights) -> Floats:
    """Do as `weights_without_each` for numbers. Leaving out a unique one moves the bins' edges."""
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
        weights[row] = _EntropySums(len(numbers) - 1, *sums).weight(scheme)
    return weights


def _bin_edges(distinct: int) -> NDArray[np.int64]:
    each, extra = divmod(distinct, BINS)
    number = np.arange(BINS + 1)
    return number * each + np.minimum(number, extra)


def _pairs(values: Codes, classes: Codes) -> Codes:
    return values.astype(np.int64) * (int(classes.max()) + 1) + classes


def _sum_without_each(codes: Codes) -> Floats:
    _, group, counts = np.unique(codes, return_inverse=True, return_counts=True)
    terms = _n_log_n(counts)
    without: Floats = (terms.sum() - terms + _n_log_n(counts - 1))[group]
    return without


def _n_log_n(counts: ArrayLike) -> Floats:
    terms: Floats = np.multiply(counts, np.log2(np.maximum(counts, 1)))
    return terms
