"""A corpus as arrays, with its sentences laid end to end."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.text.spelling import Speller

Codes = NDArray[np.int64]
"""Numbers from 0 that stand for values: equal values have equal codes."""
Positions = NDArray[np.int64]
"""Places of words in the corpus, counted from 0 across sentences."""
Places = Mapping[int, Collection[int]]
"""Words by the index of their sentence and their index in it."""

T = TypeVar("T", bound=Hashable)
_DIGITS = re.compile(r"\d+")


class FlatCorpus:
    """Each word's sentence and spelling. Letter case and the values of numbers are ignored."""

    def __init__(self, sentences: Sequence[Sentence], language: str | None) -> None:
        self.sentences = sentences
        lengths = np.array([len(sentence.forms) for sentence in sentences], np.int64)
        self.offsets = np.concatenate([[0], np.cumsum(lengths)])
        self.sentence = np.repeat(np.arange(len(sentences)), lengths)
        self._speller = Speller(language)
        typed, forms = encode(chain.from_iterable(sentence.forms for sentence in sentences))
        spelled, self._spellings = encode(map(self._spell, forms))
        self.form = spelled[typed]

    def _spell(self, form: str) -> str:
        return _DIGITS.sub("0", self._speller.lower(form))

    def code_of(self, form: str) -> int | None:
        """Give the code that a form has in `form`, if the corpus has it."""
        return self._codes.get(self._spell(form))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {spelling: code for code, spelling in enumerate(self._spellings)}

    def __len__(self) -> int:
        return len(self.form)

    @cached_property
    def tags(self) -> tuple[Codes, list[str | None]]:
        return encode(chain.from_iterable(sentence.tags for sentence in self.sentences))

    @cached_property
    def frequency(self) -> NDArray[np.int64]:
        """How often each code of `form` occurs."""
        return np.bincount(self.form)

    @cached_property
    def parts_of_speech(self) -> Codes:
        """The code of each word's label without its features."""
        codes, tags = self.tags
        return encode(tag and labels.parse(tag).head for tag in tags)[0][codes]

    @cached_property
    def lemmas(self) -> tuple[Codes, list[str | None]]:
        return encode(chain.from_iterable(sentence.word_lemmas for sentence in self.sentences))

    @property
    def lemmatised(self) -> NDArray[np.bool_]:
        codes, lemmas = self.lemmas
        return np.array([lemma is not None for lemma in lemmas], bool)[codes]

    @cached_property
    def _bare(self) -> list[str]:
        return [self._speller.bare(spelling) for spelling in self._spellings]

    def ending(self, size: int) -> Codes:
        return encode(spelling[-size:] for spelling in self._spellings)[0][self.form]

    def beginning(self, size: int) -> Codes:
        """Leave accents out, since they move as a word inflects."""
        return encode(spelling[:size] for spelling in self._bare)[0][self.form]

    def tagged(self, test: Callable[[str], bool]) -> NDArray[np.bool_]:
        """Mark the words that have a label which passes the test."""
        codes, tags = self.tags
        return np.array([tag is not None and test(tag) for tag in tags], bool)[codes]

    def beside(self, codes: Codes, offset: int) -> Codes:
        """Give one more than the code of the word at an offset, or 0 past the sentence's ends."""
        there = np.arange(len(self)) + offset
        inside = (there >= self.offsets[self.sentence]) & (there < self.offsets[self.sentence + 1])
        return np.where(inside, np.roll(codes, -offset) + 1, 0)

    def window(self, reach: int) -> Codes:
        """Give one code to the same word amid the same words."""
        sides = (self.beside(self.form, offset) for offset in range(-reach, reach + 1) if offset)
        return joint(self.form, *sides)

    def place(self, position: int) -> tuple[int, int]:
        """Give the index of a word's sentence, and its index in it."""
        sentence = int(self.sentence[position])
        return sentence, int(position - self.offsets[sentence])

    def text(self, position: int) -> str:
        sentence, index = self.place(position)
        return self.sentences[sentence].forms[index]

    def of_sentences(self, sentences: NDArray[np.int64]) -> Positions:
        return ranges(self.offsets[sentences], self.offsets[sentences + 1])

    def mark(self, places: Places) -> NDArray[np.bool_]:
        check_places(self.sentences, places)
        marked = np.zeros(len(self), bool)
        for sentence, indices in places.items():
            if indices:
                marked[self.offsets[sentence] + np.fromiter(indices, np.int64)] = True
        return marked


def check_places(sentences: Sequence[Sentence], places: Places) -> None:
    for sentence, indices in places.items():
        length = len(sentences[sentence].forms) if 0 <= sentence < len(sentences) else 0
        for index in indices:
            if not 0 <= index < length:
                raise InvalidInputError(
                    f"The corpus has no word {index} in sentence {sentence}; both count from 0."
                )


def encode(values: Iterable[T]) -> tuple[Codes, list[T]]:
    """Number values in the order in which they first appear."""
    numbers: dict[T, int] = {}
    codes = np.fromiter((numbers.setdefault(value, len(numbers)) for value in values), np.int64)
    return codes, list(numbers)


def joint(first: Codes, *others: Codes) -> Codes:
    """Give each combination of codes a code of its own."""
    for other in others:
        first = np.unique(first * (other.max(initial=0) + 1) + other, return_inverse=True)[1]
    return first


def ranges(starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """Join `arange(start, end)` for each start and end."""
    sizes = ends - starts
    return np.arange(sizes.sum()) + np.repeat(ends - np.cumsum(sizes), sizes)
