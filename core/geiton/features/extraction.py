"""From sentences to one column of values per feature.

A value is worked out once per distinct form, and spread over the words by array look-ups.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.features.spelled import Spellings
from geiton.settings import Settings
from geiton.settings.features import Feature
from geiton.text.spelling import Speller

EDGE = "<edge>"
"""The value of a feature of a place past the end of the sentence. Only a length is 0 there."""


class Column(NamedTuple):
    """One feature of many words: word i has the value `values[codes[i]]`."""

    values: list[str]
    codes: NDArray[np.int32]


def encode(values: Iterable[str]) -> Column:
    """Number the distinct values in the order in which they come."""
    numbers: dict[str, int] = {}
    codes = [numbers.setdefault(value, len(numbers)) for value in values]
    return Column(list(numbers), np.array(codes, dtype=np.int32))


def spread(values: Iterable[str], codes: NDArray[np.int32]) -> Column:
    """Make the column in which word i has `values[codes[i]]`, where values may repeat."""
    distinct, numbers = encode(values)
    return Column(distinct, numbers[codes])


class EncodedWords:
    """Sentences laid end to end. Word i has the form `spellings.forms[forms[i]]`."""

    def __init__(self, spellings: Spellings, forms: NDArray[np.int32], lengths: list[int]) -> None:
        self.spellings = spellings
        self.forms = forms
        self.offsets = np.cumsum([0, *lengths], dtype=np.int64)
        self.sentence = np.repeat(np.arange(len(lengths)), lengths)
        self.position = np.arange(len(forms)) - self.offsets[self.sentence]
        self._after = np.array(lengths, dtype=np.int64)[self.sentence] - self.position - 1
        self._columns: dict[Feature, Column] = {}

    def __len__(self) -> int:
        return len(self.forms)

    def shift(self, codes: NDArray[np.int32], offset: int, edge: int) -> NDArray[np.int32]:
        """Give each word the code of the word `offset` places on, or `edge` where there is none."""
        if offset == 0:
            return codes
        inside = self.position >= -offset if offset < 0 else self._after >= offset
        return np.where(inside, np.roll(codes, -offset), np.int32(edge))

    def moved(self, column: Column, offset: int, edge: str = EDGE) -> Column:
        """Turn a column about each word itself into one about the word `offset` places on."""
        if offset == 0:
            return column
        values = column.values if edge in column.values else [*column.values, edge]
        return Column(values, self.shift(column.codes, offset, values.index(edge)))

    def column(self, feature: Feature) -> Column:
        """Extract a feature that follows from spelling alone."""
        itself = feature.at(0)
        if itself not in self._columns:
            self._columns[itself] = spread(self.spellings.values(itself), self.forms)
        edge = "0" if feature.kind == "length" else EDGE
        return self.moved(self._columns[itself], feature.offset, edge)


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

    def words(self, sentences: Sequence[Sequence[str]]) -> EncodedWords:
        forms, codes = encode(f for words in sentences for f in self._speller.sentence(words))
        return EncodedWords(self.spellings(forms), codes, [len(words) for words in sentences])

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
    return tuple(dict.fromkeys(source(f) if f.reads_tags else f.unrestricted for f in declared))


def source(feature: Feature) -> Feature:
    """Name the spelling that an ambitag or a tag belongs to: an ending, or the whole form."""
    return Feature("ending" if feature.size else "form", feature.offset, feature.size)
