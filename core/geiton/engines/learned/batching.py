"""A corpus as arrays of features, served in shuffled batches with some features hidden."""

import math
from collections.abc import Iterator
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples
from geiton.engines.learned.hashing import BARE_FORM, NO_FEATURE, SHAPE, Vocabulary
from geiton.engines.learned.kernels import Floats, Offsets
from geiton.engines.learned.profiles import OF_THE_FORM_ITSELF
from geiton.engines.learned.reader import Featuriser
from geiton.engines.learned.schedule import Schedule
from geiton.features.extraction import encode

FEATURE_DROPOUT = 0.15
WORD_DROPOUT = 1.0
"""A form with n examples poses as an unknown word a / (a + n) of the time, where a is this
(Kiperwasser and Goldberg, 2016)."""
BLANKING = 0.6
"""The share of those poses in which it keeps only its shape, when the tags are entities: a name's
spelling is easy to learn by heart, but it is context that finds the next name."""
FEWEST_GUESSES = 3
"""A feature that only guessed words have needs so many, or rare ones would fill the model."""
CAPITALS = 0.02
"""The share of sentences that are shown in capitals."""


class Batch(NamedTuple):
    words: NDArray[np.int64]
    """(words,): their places in the corpus."""
    offsets: Offsets
    rows: NDArray[np.int32]
    """(words, slots): their features' rows, or -1."""
    dense: Floats
    """(words, 0 or more): their vectors from a pretrained encoder."""
    profiles: Floats
    """(words, 0 or more): what raw text and a word list say about their forms."""
    source: NDArray[np.int64]
    """(words,): an index into the sources."""


class TrainingBatches:
    def __init__(
        self,
        examples: Examples,
        schedule: Schedule,
        supervised: NDArray[np.bool_],
        featuriser: Featuriser,
        *,
        entities: bool,
        known: Vocabulary | None,
        with_sources: bool,
    ) -> None:
        """`supervised` marks the words that have something to teach; the rest are only context.

        The features that are `known` from an earlier training stay in the vocabulary.
        """
        self._entities = entities
        self._schedule, useful = schedule, schedule.repeats > 0
        lengths = np.array([len(words) for words in examples.words])
        sentences = list(compress(examples.words, useful))
        self._words = np.flatnonzero(np.repeat(useful, lengths))
        self._lengths, self._repeats = lengths[useful], schedule.repeats[useful]
        self._starts = np.cumsum(self._lengths) - self._lengths
        no_vectors = np.empty((len(self._words), 0), np.float32)
        self.dense = featuriser.dense(sentences) if featuriser.dense else no_vectors
        names = list(compress(examples.source or [None] * len(lengths), useful))
        self.sources = list(dict.fromkeys([None, *names])) if with_sources else []
        self._source = np.array([self.sources.index(n) if n else 0 for n in names], np.int64)

        forms, self._form = encode(chain.from_iterable(sentences))
        supervised = supervised[self._words]
        own, declared = featuriser.of_forms(forms), featuriser.of_words(sentences)
        capitals = featuriser.of_forms([featuriser.in_capitals(form) for form in forms])
        self.profiles = featuriser.profiles_of(forms).astype(np.float16)
        # A feature that only context has would look known in tagging, yet say nothing of a tag.
        counts = np.bincount(self._form[supervised], minlength=len(forms))
        labelled = np.isin(self._words, examples.position)
        self._guessed = supervised & ~labelled
        evidence = np.bincount(
            self._form[supervised], np.where(labelled, FEWEST_GUESSES, 1)[supervised], len(forms)
        )
        hashes, feature = np.unique(own.ravel(), return_inverse=True)
        enough = np.bincount(feature, np.repeat(evidence, own.shape[1])) >= FEWEST_GUESSES
        seen = [hashes[enough], capitals[:, SHAPE], declared[supervised].ravel()]
        hashes = np.unique(np.concatenate([*seen, known.hashes] if known else seen))
        self.vocabulary = Vocabulary(hashes[hashes != NO_FEATURE])
        self._rows = self.vocabulary.rows(np.concatenate([own, capitals]))
        self._declared = self.vocabulary.rows(declared)
        self._plan_word_dropout(np.unique(own[:, BARE_FORM], return_inverse=True)[1], counts)

    def _plan_word_dropout(self, word_type: NDArray[np.int64], counts: NDArray[np.int64]) -> None:
        """A hidden form loses every feature that no other has, and so looks as a new word would."""
        supervised = np.flatnonzero(counts)
        one_of_each = supervised[np.unique(word_type[supervised], return_index=True)[1]]
        rows = self._rows[one_of_each]
        shared = np.bincount(rows[rows >= 0], minlength=len(self.vocabulary)) > 1
        self._hidden_rows = np.where(shared[self._rows], self._rows, np.int32(-1))
        self._word_dropout = WORD_DROPOUT / (
            WORD_DROPOUT + np.maximum(np.bincount(word_type, counts), 1)[word_type]
        )

    def batches(self, rng: np.random.Generator) -> Iterator[tuple[float, Batch]]:
        """Make one epoch, in batches of about one size, each with the share done before it."""
        times = self._repeats.astype(np.int64)
        if (chances := self._repeats - times).any():
            times += rng.random(len(times)) < chances
        order = rng.permutation(np.repeat(np.arange(len(times)), times))
        ends = np.cumsum(self._lengths[order])
        count = math.ceil(ends[-1] / self._schedule.batch_words)
        cuts = np.unique(np.searchsorted(ends, np.arange(1, count) * ends[-1] / count))
        done = 0
        for chosen in np.split(order, cuts[cuts > 0]):
            batch = self._batch(chosen, rng)
            yield done / ends[-1], batch
            done += len(batch.words)

    def _batch(self, sentences: NDArray[np.int64], rng: np.random.Generator) -> Batch:
        lengths = self._lengths[sentences]
        offsets = np.append(0, np.cumsum(lengths))
        words = np.repeat(self._starts[sentences] - offsets[:-1], lengths) + np.arange(offsets[-1])
        forms = self._form[words]
        hidden = rng.random(len(words)) < self._word_dropout[forms]
        shouted = np.repeat(rng.random(len(sentences)) < CAPITALS, lengths)
        spellings = forms + len(self._word_dropout) * shouted
        rows = np.where(hidden[:, None], self._hidden_rows[spellings], self._rows[spellings])
        if self._entities:
            rows[hidden & (rng.random(len(words)) < BLANKING)] = -1
        rows = np.hstack([rows, self._declared[words]])
        rate = FEATURE_DROPOUT * self._schedule.dropout_scale
        np.putmask(rows, rng.random(rows.shape, np.float32) < rate, -1)
        rows[:, SHAPE] = self._rows[spellings, SHAPE]  # The only sign of a capital letter.
        profiles = self.profiles[forms].astype(np.float32)
        # A guessed word is in the raw text itself, which a new word is not.
        profiles[hidden & self._guessed[words], OF_THE_FORM_ITSELF:] = 0
        source = np.repeat(self._source[sentences], lengths)
        return Batch(self._words[words], offsets, rows, self.dense[words], profiles, source)
