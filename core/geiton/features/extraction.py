"""From sentences to one column of values per feature.

A value is worked out once per distinct form, and spread over the words by array look-ups.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.features.declaration import Feature
from geiton.features.spelled import Spellings
from geiton.settings import Settings
from geiton.spelling import Speller

EDGE = "<edge>"
"""The value of any feature of a place past the end of the sentence."""


class Column(NamedTuple):
    """One feature of many words: word i has the value `values[codes[i]]`."""

    values: list[str]
    codes: NDArray[np.int32]


def encode(values: Iterable[str]) -> Column:
    """Number the distinct values in the order in which they come."""
    numbers: dict[str, int] = {}
    codes = [numbers.setdefault(value, len(numbers)) for value in values]
    return Column(list(numbers), np.array(codes, dtype=np.int32))


class Words:
    """Sentences laid end to end. Word i has the form `spellings.forms[forms[i]]`."""

    def __init__(self, spellings: Spellings, forms: NDArray[np.int32], lengths: list[int]) -> None:
        self.spellings = spellings
        self.forms = forms
        self.offsets = np.cumsum([0, *lengths], dtype=np.int64)
        self.sentence = np.repeat(np.arange(len(lengths)), lengths)
        self.position = np.arange(len(forms)) - self.offsets[self.sentence]
        self._after = np.array(lengths, dtype=np.int64)[self.sentence] - self.position - 1

    def __len__(self) -> int:
        return len(self.forms)

    def shift(self, codes: NDArray[np.int32], offset: int, edge: int) -> NDArray[np.int32]:
        """Give each word the code of the word `offset` places on, or `edge` where there is none."""
        if offset == 0:
            return codes
        inside = self.position >= -offset if offset < 0 else self._after >= offset
        return np.where(inside, np.roll(codes, -offset), np.int32(edge))

    def moved(self, column: Column, offset: int) -> Column:
        """Turn a column about each word itself into one about the word `offset` places on."""
        if offset == 0:
            return column
        return Column([*column.values, EDGE], self.shift(column.codes, offset, len(column.values)))

    def column(self, feature: Feature) -> Column:
        """Extract a feature that follows from spelling alone."""
        values, codes = encode(self.spellings.values(feature))
        return self.moved(Column(values, codes[self.forms]), feature.offset)


class Extractor:
    """Reads words by one model's spelling rules and word lists."""

    def __init__(self, settings: Settings) -> None:
        self._speller = Speller(settings.language)
        self._word_lists = {
            name: frozenset(self._speller.bare(word.strip()) for word in words)
            for name, words in settings.word_lists.items()
        }

    def spellings(self, forms: list[str]) -> Spellings:
        return Spellings(forms, self._speller, self._word_lists)

    def words(self, sentences: Sequence[Sequence[str]]) -> Words:
        forms, codes = encode(f for words in sentences for f in self._speller.sentence(words))
        return Words(self.spellings(forms), codes, [len(words) for words in sentences])

    def columns(
        self, features: Iterable[Feature], sentences: Sequence[Sequence[str]]
    ) -> list[Column]:
        """Extract features that follow from spelling alone, as `spelled_features` gives them."""
        words = self.words(sentences)
        return [words.column(feature) for feature in features]


def added_features(settings: Settings) -> tuple[Feature, ...]:
    """List what any engine uses beside its own features: the extra ones, and one per word list."""
    listed = (Feature("word_list", word_list=name) for name in settings.word_lists)
    return tuple(dict.fromkeys([*settings.extra_features, *listed]))


def spelled_features(settings: Settings) -> tuple[Feature, ...]:
    """List the declared features for an engine that learns its own vectors from spelling.

    Such an engine has no tags to read. A feature that reads them gives way to the spelling that
    they were looked up by, whose learned vector comes to say the same.
    """
    declared = (*(settings.features or ()), *added_features(settings))
    return tuple(dict.fromkeys(source(f) if f.reads_tags else f for f in declared))


def source(feature: Feature) -> Feature:
    """Name the spelling that an ambitag or a tag belongs to: an ending, or the whole form."""
    return Feature("ending" if feature.size else "form", feature.offset, feature.size)
