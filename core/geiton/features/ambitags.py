"""Ambitags: the tags that have been seen with a form, or with an ending."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.features.extraction import Column, encode
from geiton.settings.features import HEAD

UNKNOWN = "<unknown>"
"""The ambitag of a spelling that has no labelled example, and the tag of an unlabelled word."""
MIN_SHARE = 0.02
"""A rarer tag is left out of an ambitag, so that one slip does not make a new one."""


def part(tag: str, attribute: str | None) -> str:
    """Take one attribute's value from a tag, or the whole tag for None."""
    if attribute is None:
        return tag
    label = labels.parse(tag)
    if attribute == HEAD:
        return label.head or UNKNOWN
    return dict(label.features).get(attribute, UNKNOWN if label.open else labels.NOTHING)


def ambitag(counts: Mapping[str, int], without: str | None = None) -> str:
    """List the tags in sorted order, disregarding one example of the tag `without`."""
    total = sum(counts.values()) - (without is not None)
    if total <= 0:
        return UNKNOWN
    least = MIN_SHARE * total
    return " ".join(sorted(tag for tag, n in counts.items() if n - (tag == without) >= least))


@dataclass(frozen=True)
class AmbitagLexicon:
    """How often each spelling has each tag. Changes lie over the counts, which are shared."""

    counts: Mapping[str, Mapping[str, int]]
    ambitags: Mapping[str, str]
    changed: Mapping[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def count(cls, spellings: Column, tags: Column) -> Self:
        """Count the words that are labelled. The others have the tag code -1."""
        counts: dict[str, dict[str, int]] = {}
        pairs, times = np.unique_counts(_pairs(spellings, tags)[tags.codes >= 0])
        for pair, count in zip(pairs.tolist(), times.tolist(), strict=True):
            spelling, tag = divmod(pair, len(tags.values) + 1)
            counts.setdefault(spellings.values[spelling], {})[tags.values[tag - 1]] = count
        return cls(counts, {spelling: ambitag(seen) for spelling, seen in counts.items()})

    def ambitag(self, spelling: str) -> str:
        if spelling in self.changed:
            return ambitag(self.changed[spelling])
        return self.ambitags.get(spelling, UNKNOWN)

    def seen(self, spelling: str) -> Mapping[str, int]:
        return self.changed[spelling] if spelling in self.changed else self.counts.get(spelling, {})

    def commonest(self, spelling: str) -> str:
        seen = self.seen(spelling)
        return max(seen, key=seen.__getitem__) if seen else UNKNOWN

    def without_each(self, spellings: Column, tags: Column) -> Column:
        """Give each counted word the ambitag that the other words give it, as a new word has."""
        pairs, pair_of = np.unique_inverse(_pairs(spellings, tags))
        own = [None, *tags.values]
        values, codes = encode(
            ambitag(self.counts.get(spellings.values[spelling], {}), own[tag])
            for spelling, tag in (divmod(pair, len(own)) for pair in pairs.tolist())
        )
        return Column(values, codes[pair_of])

    def amend(self, changes: Iterable[tuple[str, str, int]]) -> Self:
        """Add to the count of each (spelling, tag), or take from it."""
        fresh: dict[str, Counter[str]] = {}
        for spelling, tag, change in changes:
            if spelling not in fresh:
                fresh[spelling] = Counter(self.seen(spelling))
            fresh[spelling][tag] += change
        left = {spelling: +counts for spelling, counts in fresh.items()}  # Without the zeros.
        return type(self)(self.counts, self.ambitags, {**self.changed, **left})


def _pairs(spellings: Column, tags: Column) -> NDArray[np.int64]:
    return spellings.codes.astype(np.int64) * (len(tags.values) + 1) + tags.codes + 1
