"""What training shows the network: a `Schedule` of sentences, in batches with features hidden."""

import math
from collections.abc import Iterator
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples
from geiton.engines.learned.features import FIRST_OWN_COLUMN, FeatureIndex, Featuriser
from geiton.features import encode
from geiton.kernels import Floats, Offsets
from geiton.kernels.hashing import BARE_FORM, NO_FEATURE, SHAPE

EPOCHS = 12
BATCH_WORDS = 400
REFERENCE_WORDS = 40_000
"""The size of corpus that gets EPOCHS and BATCH_WORDS. A smaller one gets more, smaller steps."""
FEWEST_EPOCHS = 8
BASE_RATIO = 1.0
"""The base's words in an epoch, for each of the user's. An encoder that has learned the base goes
on seeing a sample of it, or it would forget (mixed fine-tuning; Chu et al., 2017)."""
FEWEST_BASE_WORDS = 1_000
LABELLED_SHARE = 0.15
"""The least share of an epoch that goes to labelled sentences, beside a teacher's guesses."""
MOST_REPEATS = 8
MOST_GUESSED_WORDS = 4_000_000
"""The guessed words that a whole fit may show, counting each showing."""

FEATURE_DROPOUT = 0.15
WORD_DROPOUT = 1.0
"""A form with n examples is hidden, so that it looks unknown, a / (a + n) of the time, where a is
this (Kiperwasser and Goldberg, 2016)."""
BLANKING = 0.6
"""The share of hidden words that keep only their shape, when the tags are entities: a name's
spelling is easy to memorise, but it is context that finds the next name."""
FEWEST_GUESSES = 3
"""A feature that only guessed words have must occur so often, or rare ones would fill the model."""
CAPITALS = 0.02
"""The share of sentences that are shown in capitals."""
ENTITY_CAPITALS, ENTITY_LOWER_CASE = 0.04, 0.08
"""The shares in capitals and in lower case when the tags are entities, or the network would know
a name by its capital letter alone (Mayhew et al., 2019). More costs accuracy as written."""
FEWEST_WORDS_TO_RECASE = 40_000
"""With fewer labels, a model cannot spare that clue: it would miss names as written."""
GUESSES_PER_LABEL = 5
"""So many guesses count as one of those labels."""


class Schedule(NamedTuple):
    """How long to train, and how often each sentence is shown."""

    repeats: NDArray[np.float64]
    """(sentences,): the times that each is shown in an epoch, on average."""
    epochs: int
    batch_words: int
    dropout_scale: float
    """Below 1 with many labels or guesses: a small network then underfits more than it overfits."""


def plan_schedule(
    examples: Examples, supervised: NDArray[np.bool_], passes: int | None, effort: float
) -> Schedule:
    """Choose a schedule by the corpus's size, with `effort` times the usual epochs or `passes`.

    `supervised` is (sentences,): whether each has a label or a teacher's guess.
    """
    lengths = np.array([len(sentence.forms) for sentence in examples.sentences])
    labelled = np.array([bool(sentence.labelled) for sentence in examples.sentences])
    of_base = np.array([name is not None for name in examples.source or [None] * len(lengths)])
    own, guessed = labelled & ~of_base, supervised & ~labelled
    own_words, guessed_words = lengths[own].sum(), lengths[guessed].sum()

    repeats = (own | guessed).astype(np.float64)
    if own_words and guessed_words:
        repeats[own] = np.clip(LABELLED_SHARE * guessed_words / own_words, 1, MOST_REPEATS)
    if of_base.any():
        wanted = max(BASE_RATIO * (repeats[own] @ lengths[own]), FEWEST_BASE_WORDS)
        repeats[of_base] = min(wanted / lengths[of_base].sum(), 1)
    scale = (repeats @ lengths) / REFERENCE_WORDS
    epochs = passes or min(max(EPOCHS * scale**-0.25, FEWEST_EPOCHS), 60)
    if guessed_words and not passes:
        epochs = min(epochs, max(MOST_GUESSED_WORDS / guessed_words, 2))
    batch_words = int(min(max(BATCH_WORDS * scale**0.5, 50), BATCH_WORDS))
    plenty = max(guessed_words, own_words / 2, REFERENCE_WORDS)
    dropout_scale = max((REFERENCE_WORDS / plenty) ** 0.4, 0.3)
    return Schedule(repeats, math.ceil(effort * epochs), batch_words, float(dropout_scale))


class TrainingBatch(NamedTuple):
    """Whole sentences for one training step, with their words laid end to end."""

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
    """A corpus as arrays of features, served in shuffled batches with some features hidden."""

    def __init__(
        self,
        examples: Examples,
        schedule: Schedule,
        supervised: NDArray[np.bool_],
        featuriser: Featuriser,
        *,
        entities: bool,
        known: FeatureIndex | None,
        with_sources: bool,
    ) -> None:
        """`supervised` marks the words that have a label or a guess; the rest are only context.

        The features that are `known` from an earlier training stay in the feature index.
        """
        self._entities = entities
        self._schedule, shown = schedule, schedule.repeats > 0
        lengths = np.array([len(words) for words in examples.words])
        sentences = list(compress(examples.words, shown))
        self._words = np.flatnonzero(np.repeat(shown, lengths))
        self._lengths, self._repeats = lengths[shown], schedule.repeats[shown]
        self._starts = np.cumsum(self._lengths) - self._lengths
        no_vectors = np.empty((len(self._words), 0), np.float32)
        self.dense = featuriser.dense(sentences) if featuriser.dense else no_vectors
        names = list(compress(examples.source or [None] * len(lengths), shown))
        self.sources = list(dict.fromkeys([None, *names])) if with_sources else []
        self._source = np.array([self.sources.index(n) if n else 0 for n in names], np.int64)

        forms, self._form = encode(chain.from_iterable(sentences))
        supervised = supervised[self._words]
        own, declared = featuriser.of_forms(forms), featuriser.of_words(sentences)
        cases = {featuriser.in_capitals: CAPITALS}
        guesses = supervised.sum() - len(examples)
        if entities and len(examples) + guesses / GUESSES_PER_LABEL >= FEWEST_WORDS_TO_RECASE:
            cases[featuriser.in_capitals] = ENTITY_CAPITALS
            cases[featuriser.in_lower_case] = ENTITY_LOWER_CASE
        self._case_bounds = np.cumsum(list(cases.values()))
        recased = featuriser.of_forms([recase(form) for recase in cases for form in forms])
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
        seen = [hashes[enough], recased[:, SHAPE], declared[supervised].ravel()]
        hashes = np.unique(np.concatenate([*seen, known.hashes] if known else seen))
        self.feature_index = FeatureIndex(hashes[hashes != NO_FEATURE])
        self._rows = self.feature_index.rows(np.concatenate([own, recased]))
        """(spellings * forms, slots): each form as it is written, and then in each other case."""
        self._declared = self.feature_index.rows(declared)
        self._plan_word_dropout(np.unique(own[:, BARE_FORM], return_inverse=True)[1], counts)

    def _plan_word_dropout(self, word_type: NDArray[np.int64], counts: NDArray[np.int64]) -> None:
        """A hidden form loses every feature that no other has, and so looks as a new word would."""
        supervised = np.flatnonzero(counts)
        one_of_each = supervised[np.unique(word_type[supervised], return_index=True)[1]]
        rows = self._rows[one_of_each]
        shared = np.bincount(rows[rows >= 0], minlength=len(self.feature_index)) > 1
        self._hidden_rows = np.where(shared[self._rows], self._rows, np.int32(-1))
        self._word_dropout = WORD_DROPOUT / (
            WORD_DROPOUT + np.maximum(np.bincount(word_type, counts), 1)[word_type]
        )

    def batches(self, rng: np.random.Generator) -> Iterator[tuple[float, TrainingBatch]]:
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

    def _batch(self, sentences: NDArray[np.int64], rng: np.random.Generator) -> TrainingBatch:
        lengths = self._lengths[sentences]
        offsets = np.append(0, np.cumsum(lengths))
        words = np.repeat(self._starts[sentences] - offsets[:-1], lengths) + np.arange(offsets[-1])
        forms = self._form[words]
        hidden = rng.random(len(words)) < self._word_dropout[forms]
        # 0 is as written, 1 in capitals and 2 in lower case.
        draws = rng.random(len(sentences))
        case = np.where(draws < self._case_bounds[-1], 1 + self._case_bounds.searchsorted(draws), 0)
        spellings = forms + np.repeat(case, lengths) * len(self._word_dropout)
        rows = np.where(hidden[:, None], self._hidden_rows[spellings], self._rows[spellings])
        if self._entities:
            rows[hidden & (rng.random(len(words)) < BLANKING)] = -1
        rows = np.hstack([rows, self._declared[words]])
        rate = FEATURE_DROPOUT * self._schedule.dropout_scale
        np.putmask(rows, rng.random(rows.shape, np.float32) < rate, -1)
        rows[:, SHAPE] = self._rows[spellings, SHAPE]  # The only sign of a capital letter.
        profiles = self.profiles[forms].astype(np.float32)
        # A guessed word is in the raw text itself, which a new word is not.
        profiles[hidden & self._guessed[words], FIRST_OWN_COLUMN:] = 0
        source = np.repeat(self._source[sentences], lengths)
        return TrainingBatch(self._words[words], offsets, rows, self.dense[words], profiles, source)
