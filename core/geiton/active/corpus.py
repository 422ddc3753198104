"""A corpus as flat arrays with an entry for each word, and a tagger's predictions for it."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np
from more_itertools import constrained_batches
from numpy.typing import NDArray

from geiton import labels
from geiton.document import LEMMAS, SYNTAX, Sentence
from geiton.errors import InvalidInputError
from geiton.layers import in_main_layer, with_named_tags
from geiton.progress import Progress, silent
from geiton.results import Prediction
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton.text.spelling import Speller
from geiton.vocabulary import Words

Codes = NDArray[np.int64]
"""Numbers from 0 that stand for values: equal values have equal codes."""
Positions = NDArray[np.int64]
"""Places of words in the corpus, counted from 0 across sentences."""
Places = Mapping[int, Collection[int]]
"""Words by the index of their sentence and their index in it."""
T = TypeVar("T", bound=Hashable)

_DIGITS = re.compile(r"\d+")
_BATCH_WORDS = 20_000


def in_layer(
    sentences: Iterable[Sentence], settings: Settings, layer: str | None
) -> tuple[list[Sentence], Settings]:
    """Give sentences whose `tags` are of a layer, and the settings for a model of only that one.

    With no `layer`, `in_main_layer` chooses it.
    """
    if not layer:
        return in_main_layer(sentences, settings)
    viewed = [sentence.view(layer) for sentence in with_named_tags(sentences, settings)]
    return viewed, settings.for_layer(layer)


class FlatCorpus:
    """Sentences laid end to end.

    `sentence` is the index of each word's sentence, and `form` is the code of its spelling, without
    regard to letter case or the values of numbers. Sentence i is `offsets[i]:offsets[i + 1]`.
    """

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
        """The code of each word's label, and the label or None that each code stands for."""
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
        return encode(chain.from_iterable(sentence.labels(LEMMAS) for sentence in self.sentences))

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
        """Code each word's prefix. Accents are left out, since they move as a word inflects."""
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
        """Code each word together with `reach` words on each side of it."""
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


class CorpusPredictions:
    """Each word's likeliest tags. Several taggers may each fill in their own sentences."""

    def __init__(self, words: FlatCorpus, width: int, tags: Sequence[str] = ()) -> None:
        self.words = words
        self.tags = list(dict.fromkeys([*tags, *filter(None, words.tags[1])]))
        """The given tags, the corpus's labels, and whatever else the taggers know."""
        self.candidates = np.full((len(words), width), -1, np.int32)
        """(words, width): indices into `tags`, the chosen tag first; -1 pads."""
        self.probabilities = np.zeros((len(words), width), np.float32)

    def fill(
        self, tagger: Tagger, sentences: NDArray[np.int64], progress: Progress = silent
    ) -> None:
        """Tag the sentences that have these indices, in batches so that memory stays small."""
        done = 0
        forms = [self.words.sentences[index].forms for index in sentences.tolist()]
        for batch in constrained_batches(forms, _BATCH_WORDS, strict=False):
            progress(done / len(sentences), "Tagging")
            self._store(tagger, batch, self.words.of_sentences(sentences[done : done + len(batch)]))
            done += len(batch)

    def _predict(self, tagger: Tagger, sentences: Words) -> Prediction:
        return tagger.predict(sentences)

    def _store(self, tagger: Tagger, sentences: Words, positions: Positions) -> None:
        prediction = self._predict(tagger, sentences)
        width = min(self.candidates.shape[1], prediction.candidates.shape[1])
        numbers = self._numbers(prediction.tags)
        self.candidates[positions, :width] = numbers[prediction.candidates[:, :width]]
        self.probabilities[positions, :width] = prediction.probabilities[:, :width]

    def labels(self) -> Codes:
        """Give each word's own label as an index into `tags`, or -1."""
        codes, labels = self.words.tags
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        return np.array([numbers[label] if label else -1 for label in labels], np.int64)[codes]

    @cached_property
    def guesses(self) -> NDArray[np.object_]:
        """Each word's predicted label, or None. Read it only after `fill`."""
        known = [None if tag == labels.NOTHING else tag for tag in self.tags]
        return np.array([*known, None], object)[self.candidates[:, 0]]

    def tag(self, position: int, rank: int = 0) -> str | None:
        number = self.candidates[position, rank]
        return self.tags[number] if number >= 0 else None

    def _numbers(self, tags: Sequence[str]) -> NDArray[np.int32]:
        """Map another tag set onto ours. The last entry maps the pad -1 to itself."""
        self.tags = list(dict.fromkeys([*self.tags, *tags]))
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        return np.array([*(numbers[tag] for tag in tags), -1], np.int32)


class ArcPredictions(CorpusPredictions):
    """Each word's likeliest arcs. Those that were chosen make a tree."""

    def _predict(self, tagger: Tagger, sentences: Words) -> Prediction:
        given = list(map(Sentence.of, sentences))
        return tagger.analyse(given, [SYNTAX], split_tokens=False).layers[SYNTAX]


class LemmaPredictions(CorpusPredictions):
    """Each word's chosen tag, with the probability of its lemma: 0 where there is none to give."""

    @cached_property
    def guesses(self) -> NDArray[np.object_]:
        return np.full(len(self.words), None, object)

    def _store(self, tagger: Tagger, sentences: Words, positions: Positions) -> None:
        tagged = [word for sentence in tagger.tag(sentences) for word in sentence]
        self.candidates[positions, 0] = self._numbers([word.tag for word in tagged])[:-1]
        self.probabilities[positions, 0] = [word.lemma_confidence or 0 for word in tagged]
        self.guesses[positions] = [word.lemma for word in tagged]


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
