"""One training set and one test set, in the shapes that the methods need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from geiton.corpus import Sentence
from geiton.features.extraction import EncodedWords, Extractor, encode, spelled_features
from geiton.lab.synthetic import Window
from geiton.labels import parse
from geiton.settings import Settings
from geiton.settings.features import Feature

Codes = NDArray[np.int32]

FOLDS = 10
FORM, SHAPE = Feature("form"), Feature("shape")
ENDINGS = tuple(Feature("ending", size=size) for size in (5, 4, 3, 2, 1))
SPELLING = (
    FORM,
    SHAPE,
    *ENDINGS,
    *(Feature("beginning", size=size) for size in (1, 2, 3)),
    *(FORM.at(offset) for offset in (-2, -1, 1, 2)),
    *(Feature("ending", offset, size) for offset in (-1, 1) for size in (2, 3)),
    *(SHAPE.at(offset) for offset in (-1, 1)),
)
PAIRED = (
    *((FORM, FORM.at(offset)) for offset in (-1, 1)),
    *((ENDINGS[3], other) for other in (FORM.at(-1), ENDINGS[3].at(-1), ENDINGS[3].at(1))),
)


@dataclass(frozen=True)
class Trial:
    """Arrays hold the training words first, then the test words. No test label is in reach."""

    train: Sequence[Sentence]
    """Every word has a whole label."""
    test: Sequence[Sequence[str]]
    settings: Settings
    window: Window | None = None
    """For generated sentences: the features, in place of those of real words."""

    @cached_property
    def tags(self) -> list[str]:
        """In alphabetical order, which keeps the tags of one part of speech together."""
        return sorted({tag for sentence in self.train for tag in sentence.tags if tag})

    @cached_property
    def labels(self) -> Codes:
        """(training words,): indices into `tags`."""
        numbers = {tag: number for number, tag in enumerate(self.tags)}
        return np.array([numbers[t] for s in self.train for t in s.tags if t], dtype=np.int32)

    @cached_property
    def heads(self) -> Codes:
        """(tags,): the number of each tag's part of speech."""
        return encode(parse(tag).head or "" for tag in self.tags).codes

    @cached_property
    def words(self) -> EncodedWords:
        return Extractor(self.settings).words(self._forms)

    @property
    def spans(self) -> tuple[list[slice], list[slice]]:
        """Where each training sentence, and each test sentence, lies in the arrays."""
        spans = [slice(*ends) for ends in pairwise(self.words.offsets.tolist())]
        return spans[: len(self.train)], spans[len(self.train) :]

    @cached_property
    def features(self) -> Codes:
        """(words, features): what follows from spelling, or the window's inputs."""
        if self.window:
            columns = self.window.columns(self._forms)
        else:
            chosen = dict.fromkeys([*SPELLING, *spelled_features(self.settings)])
            columns = [self.words.column(feature) for feature in chosen]
        return np.column_stack([column.codes for column in columns])

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The columns of `features` that are worth reading together."""
        if self.window:
            return self.window.pairs
        return [(SPELLING.index(one), SPELLING.index(other)) for one, other in PAIRED]

    @cached_property
    def first_guess(self) -> Codes:
        """(words,): the commonest tag of the form, else of the longest known ending or the shape.

        Endings stand in for unknown words, so they count each form once, and capitals apart.
        """
        capital = self.words.column(Feature("capital")).codes
        cased = encode(self.words.spellings.normal).codes[self.words.forms]
        guess = np.full(len(self.words), np.bincount(self.labels).argmax(), dtype=np.int32)
        endings = [2 * self.words.column(ending).codes + capital for ending in reversed(ENDINGS)]
        for codes in (self.words.column(SHAPE).codes, *endings):
            guess = _over(guess, self.usual_tag(codes, self._once_per_form))
        for codes in (self.words.column(FORM).codes, cased):
            guess = _over(guess, self.usual_tag(codes))
        return guess

    @cached_property
    def guesses(self) -> Codes:
        """(words, 3): the first guesses for the word and the next two, or -1 past the end."""
        return np.column_stack([self.words.shift(self.first_guess, step, -1) for step in range(3)])

    def with_heads(self, tags: Codes) -> Codes:
        """Make features of columns of tags: their parts of speech, then the tags. 0 is no word."""
        return np.hstack([np.where(tags < 0, -1, self.heads[tags]), tags], dtype=np.int32) + 1

    def named(self, labels: Codes) -> list[str]:
        return [self.tags[label] for label in labels]

    def usual_tag(self, codes: Codes, weights: NDArray[np.float64] | None = None) -> Codes:
        """Give each word the commonest tag of its code in training, or -1 for a new code.

        A training word is judged by the other folds, or its own label would give it away.
        """
        known = len(self.labels)
        weights = np.ones(known) if weights is None else weights
        folds = self.words.sentence % FOLDS
        folds[known:] = FOLDS
        usual = np.empty_like(codes)
        for fold in range(FOLDS + 1):
            others = np.flatnonzero(folds[:known] != fold)
            # Column 0 stays empty, so it wins only for a code that the others lack.
            cells = (weights[others], (codes[others], self.labels[others] + 1))
            counts = sparse.csr_array(cells, shape=(codes.max() + 1, len(self.tags) + 1))
            usual[folds == fold] = _largest_in_rows(counts)[codes[folds == fold]] - 1
        return usual

    @property
    def _forms(self) -> list[Sequence[str]]:
        return [*(sentence.forms for sentence in self.train), *self.test]

    @cached_property
    def _once_per_form(self) -> NDArray[np.float64]:
        forms = self.words.forms[: len(self.labels)]
        return 1 / np.bincount(forms)[forms]


def _over(earlier: Codes, later: Codes) -> Codes:
    return np.where(later < 0, earlier, later)


def _largest_in_rows(counts: sparse.csr_array) -> Codes:
    # scipy's own argmax loops over the rows in Python.
    cells = counts.tocoo()
    order = np.argsort(cells.data, kind="stable")
    rows, last = np.unique(cells.row[order][::-1], return_index=True)
    largest = np.zeros(counts.shape[0], dtype=np.int32)
    largest[rows] = cells.col[order][::-1][last]
    return largest
