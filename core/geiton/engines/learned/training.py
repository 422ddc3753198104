"""Training the encoder as a softmax classifier over the tags. `train` is the way in.

A `Schedule` says how often each sentence is shown, `TrainingBatches` serves them with some features
hidden, the `Objective` gives the loss's gradients, and the `Trainer` updates the weights.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples
from geiton.engines.learned.encoder import (
    Encoder,
    SourceEmbeddings,
    TagEmbeddings,
    components,
    forward,
    initial_std,
    quantise,
    weight_shapes,
)
from geiton.engines.learned.features import FIRST_OWN_COLUMN, FeatureIndex, Featuriser
from geiton.entities import OUTSIDE
from geiton.features import encode
from geiton.kernels import Floats, Offsets
from geiton.kernels.encoder import WIDTH, adam, add_rows, update_rows
from geiton.kernels.hashing import BARE_FORM, NO_FEATURE, SHAPE
from geiton.kernels.search import EMBEDDING_SIZE
from geiton.progress import Progress
from geiton.voting import TagSet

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

GUESS_WEIGHT = 0.5
"""What a teacher's guess counts for, beside a label."""
PARTIAL_WEIGHT = np.float32(0.15)
"""What a partial label counts for. Many at full weight would crowd out what they do not say."""
MANY_ENTITY_WORDS = 20_000
"""From so many on, the encoder also learns where entities end. With fewer, that costs accuracy."""
_LOGIT_FLOOR = -30
"""Logits further below the best teach nothing, and would give slow denormal numbers."""

LEARNING_RATE = 0.003
TABLE_LEARNING_RATE = 0.03
WEIGHT_DECAY = 0.02
DROPOUT = 0.2
ADVERSARIAL_EPSILON = 0.1
"""The length of the perturbation of a word's input vector, as a share of the vector's."""
ADAPTING_EPSILON = 0.25
"""The same, when a base is fine-tuned on few labels, which are easily memorised."""
FEW_LABELS = 5_000
FINE_TUNING_ADAGRAD_STATE = 1.0
"""The AdaGrad state of features taken from another model, since a model file does not keep it."""
SOURCE_SCALE = np.float32(4)
"""A source's embedding is this times its weights, so it learns so much faster than they do."""
_WARM_UP_STEPS = 20
_INITIAL_ADAGRAD_STATE = 1e-4
_STEPS_PER_REPORT = 16
_INITIAL_TABLE_STD = np.float32(0.05)
_INITIAL_STD = {"attributes": 0.03, "profiles": 0.0, "sources": 0.0}
_REFIT_LEARNING_RATE_SCALE = 0.5


class Trained(NamedTuple):
    """All that training gives, and that a later training can start from."""

    encoder: Encoder
    tag_embeddings: TagEmbeddings
    sources: SourceEmbeddings
    adagrad_state: Floats | None = None
    """(features,): each one's sum of squared gradients, for a refit on much the same corpus."""

    def knows(self, examples: Examples) -> bool:
        """Tell whether it has learned all the examples' bases, so that less training will do."""
        return all(name in self.sources for name in set(examples.source) - {None})


def train(
    examples: Examples,
    featuriser: Featuriser,
    *,
    passes: int | None,
    effort: float,
    seed: int,
    progress: Progress,
    spans: bool = False,
    start: Trained | None = None,
) -> Trained:
    """Train an encoder from scratch, or on from `start`. The same seed gives the same weights.

    It makes `effort` times as many epochs as `passes`, or as the corpus's size calls for. With
    `spans`, the labels are the IOB2 tags of a span layer.
    """
    rng = np.random.default_rng([seed, start is not None])
    objective = Objective(examples, spans=spans)
    lengths = np.array(list(map(len, examples.words)))
    supervised = objective.weight > 0
    by_sentence = np.logical_or.reduceat(supervised, np.cumsum(lengths) - lengths)
    schedule = plan_schedule(examples, by_sentence, passes, effort)
    data = TrainingBatches(
        examples,
        schedule,
        supervised,
        featuriser,
        entities=spans,
        known=start.encoder.feature_index if start else None,
        with_sources=bool(examples.source or (start and start.sources)),
    )
    few = objective.weight.sum() - (~examples.own).sum() <= FEW_LABELS  # Guesses count too.
    adapting = start and examples.source and few
    epsilon = ADAPTING_EPSILON if adapting else ADVERSARIAL_EPSILON
    trainer = Trainer(data, objective, DROPOUT * schedule.dropout_scale, epsilon, rng)
    if start:
        trainer.resume(start)
    peak = _REFIT_LEARNING_RATE_SCALE if start and start.knows(examples) else 1
    for epoch in range(schedule.epochs):
        for share, batch in data.batches(rng):
            done = (epoch + share) / schedule.epochs
            if trainer.steps % _STEPS_PER_REPORT == 0:
                progress(done, "training")
            trainer.step(batch, (1 - done) * peak)
    return trainer.finish(featuriser)


class Schedule(NamedTuple):
    """How long to train, and how often each sentence is shown."""

    repeats: NDArray[np.float64]
    """(sentences,): the times that each is shown in an epoch, on average."""
    epochs: int
    batch_words: int
    dropout_scale: float
    """Below 1 with many guesses: a small network then underfits more than it overfits."""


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
    dropout_scale = max((REFERENCE_WORDS / max(guessed_words, REFERENCE_WORDS)) ** 0.4, 0.3)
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
        self.feature_index = FeatureIndex(hashes[hashes != NO_FEATURE])
        self._rows = self.feature_index.rows(np.concatenate([own, capitals]))
        """(2 * forms, slots): each form as it is spelled, and then each in capitals."""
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
        in_capitals = np.repeat(rng.random(len(sentences)) < CAPITALS, lengths)
        spellings = np.where(in_capitals, forms + len(self._word_dropout), forms)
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


class Objective:
    """Cross-entropy against whole labels, partial labels and a teacher's guesses."""

    def __init__(self, examples: Examples, *, spans: bool = False) -> None:
        tagset = TagSet(examples.labels, np.ones(len(examples.labels), np.int64))
        self.tags = tagset.tags
        label = np.full(sum(map(len, examples.words)), -1, np.int32)
        label[examples.position] = examples.label
        self._partial, self._fitting = tagset.row_of[label], tagset.fitting
        self._targets = np.where(self._partial < 0, tagset.tag_of[label], -1)[:, None]
        self._shares = (self._targets >= 0).astype(np.float32)
        if (guesses := examples.guesses) is not None:
            numbers = np.array(
                [*(tagset.numbers.get(tag, -1) for tag in guesses.tags), -1], np.int32
            )
            rest = (0, len(label) - len(guesses.candidates)), (0, 0)  # The bases' words follow.
            candidates = np.pad(guesses.candidates, rest, constant_values=-1)
            guessed = np.where(label[:, None] < 0, numbers[candidates], -1)
            shares = np.pad(guesses.probabilities, rest) * np.float32(GUESS_WEIGHT)
            shares[guessed < 0] = 0
            self._targets = np.hstack([self._targets, guessed])
            self._shares = np.hstack([self._shares, shares])
        self.weight: Floats = self._shares.sum(axis=1)
        """(words,): each word's weight in the loss; 0 for one that is only context."""
        self.weight[self._partial >= 0] += PARTIAL_WEIGHT

        sums = [components(tag) for tag in self.tags]
        self._continues = None
        inside = np.array([*(tag != OUTSIDE for tag in self.tags), False])[self._targets[:, 0]]
        if spans and inside.sum() >= MANY_ENTITY_WORDS:
            self._continues = _continues(self.tags, self._targets[:, 0])
            sums = [
                terms | _boundary_components(tag, sign)
                for sign in (-1, 1)
                for tag, terms in zip(self.tags, sums, strict=True)
            ]
        self.names = sorted({name for terms in sums for name in terms})
        columns = {name: column for column, name in enumerate(self.names)}
        cells = np.array([(row, columns[name]) for row, r in enumerate(sums) for name in r])
        amounts = np.array([amount for terms in sums for amount in terms.values()], np.float32)
        from scipy import sparse  # Slow to import, and tagging has no need of it.

        self._composition = sparse.csr_array((amounts, tuple(cells.T)))
        self._composition_t = self._composition.T.tocsr()

    def gradients(
        self, embeddings: Floats, words: NDArray[np.int64], attributes: Floats
    ) -> tuple[Floats, Floats]:
        """Give the loss's gradients for `embeddings` and for `attributes`, in their shapes.

        `embeddings` is (words, EMBEDDING_SIZE), and `words` are their places in the corpus.
        `attributes` is (names, EMBEDDING_SIZE): the components of the tags' embeddings.
        """
        supervised = np.flatnonzero(self.weight[words])
        words, own = words[supervised], embeddings[supervised]
        tag_embeddings = self._composition @ attributes
        gradient = own @ tag_embeddings.T
        gradient -= gradient.max(axis=1, keepdims=True)
        np.exp(np.maximum(gradient, _LOGIT_FLOOR, out=gradient), out=gradient)
        gradient *= self.weight[words, None] / gradient.sum(axis=1, keepdims=True)
        if len(partial := np.flatnonzero(self._partial[words] >= 0)):
            # Any tag that fits will do, so the target is the model's own belief among them.
            fits = self._fitting[self._partial[words[partial]]]
            fitting = gradient[partial] * np.tile(fits, gradient.shape[1] // len(self.tags))
            gradient[partial] -= fitting * (PARTIAL_WEIGHT / fitting.sum(axis=1, keepdims=True))
        self._subtract_targets(gradient, words)
        d_embeddings = np.zeros_like(embeddings)
        d_embeddings[supervised] = gradient @ tag_embeddings
        return d_embeddings, self._composition_t @ (gradient.T @ own)

    def _subtract_targets(self, gradient: Floats, words: NDArray[np.int64]) -> None:
        rows, targets, shares = np.arange(len(words)), self._targets[words].T, self._shares[words].T
        if self._continues is None:
            for target, share in zip(targets, shares, strict=True):
                gradient[rows, target] -= share
            return
        ends, continuing = np.split(gradient, 2, axis=1)
        # Where the next word has no label, either form of the tag will do.
        continues = self._continues[words]
        beliefs = continuing[rows, targets] / (ends[rows, targets] + continuing[rows, targets])
        for target, share, belief in zip(targets, shares, beliefs, strict=True):
            part = share * np.where(continues < 0, belief, continues)
            ends[rows, target] -= share - part
            continuing[rows, target] -= part


def _boundary_components(tag: str, sign: int) -> dict[str, float]:
    """Give what tells a tag at a name's last word (`sign` is -1) from that tag elsewhere (1).

    IOB2 does not say where a name ends. Learning that too, as from BIOES tags (Ratinov and Roth,
    2009), sharpens the boundaries. The tag's own embedding lies midway between the two.
    """
    return {f"|continues|{tag}": sign} | ({} if tag == OUTSIDE else {"|continues|": 1.5 * sign})


def _continues(tags: Sequence[str], targets: NDArray[np.int32]) -> NDArray[np.int8]:
    """Give 1 for each word whose entity goes on, 0 for the others, and -1 where it is not known."""
    is_inside = np.array([*(tag.startswith("I-") for tag in tags), -1], np.int8)
    return np.where(targets < 0, np.int8(-1), is_inside[np.append(targets[1:], -1)])


class _Dropout:
    """Masks, cut at random from one long draw: drawing each anew would cost far more."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self._rate, self._rng = rate, rng
        self._pool = np.empty(0, np.float32)

    def __call__(self, shape: tuple[int, ...]) -> Floats:
        size = math.prod(shape)
        if len(self._pool) <= 2 * size:
            kept = self._rng.random(4 * size + 1, np.float32) >= self._rate
            self._pool = np.divide(kept, 1 - self._rate, dtype=np.float32)
        start = self._rng.integers(len(self._pool) - size)
        return self._pool[start : start + size].reshape(shape)


class Trainer:
    """The weights in training: AdamW for the network, AdaGrad for the feature embeddings."""

    def __init__(
        self,
        data: TrainingBatches,
        objective: Objective,
        dropout: float,
        epsilon: float,
        rng: np.random.Generator,
    ) -> None:
        self._feature_index, self._sources = data.feature_index, data.sources
        self._objective, self._dropout = objective, _Dropout(dropout, rng)
        self._epsilon = epsilon
        shapes = weight_shapes(data.dense.shape[1])
        shapes["attributes"] = (len(objective.names), EMBEDDING_SIZE)
        shapes["profiles"] = (data.profiles.shape[1], WIDTH)
        shapes["sources"] = (len(data.sources), WIDTH)
        size = sum(map(math.prod, shapes.values()))
        self._flat, self._gradient, self._mean, self._square = np.zeros((4, size), np.float32)
        self.weights, self._gradients = _views(self._flat, shapes), _views(self._gradient, shapes)
        for name, shape in shapes.items():
            std = _INITIAL_STD[name] if name in _INITIAL_STD else initial_std(name, shape)
            self.weights[name][:] = rng.standard_normal(shape, np.float32) * std
        self._table = rng.standard_normal((len(self._feature_index), WIDTH), np.float32)
        self._table *= _INITIAL_TABLE_STD
        self._adagrad_state = np.full(len(self._table), _INITIAL_ADAGRAD_STATE, np.float32)
        self._perturbation = np.zeros((len(objective.weight), WIDTH), np.int8)
        self.steps = 0

    def resume(self, earlier: Trained) -> None:
        """Take over all that was learned before, perhaps with fewer features, inputs and tags."""
        encoder = earlier.encoder
        for name, value in {**encoder.weights, "profiles": encoder.featuriser.projection}.items():
            self.weights[name][: len(value)] = value
        for name, row in zip(self._objective.names, self.weights["attributes"], strict=True):
            row[:] = earlier.tag_embeddings.of_attributes.get(name, row)
        for source, row in zip(self._sources, self.weights["sources"], strict=True):
            row[:] = earlier.sources[source] / SOURCE_SCALE
        rows = self._feature_index.rows(encoder.feature_index.hashes)
        self._table[rows] = encoder.table
        state = earlier.adagrad_state
        self._adagrad_state[rows] = FINE_TUNING_ADAGRAD_STATE if state is None else state

    def step(self, batch: TrainingBatch, learning_rate_scale: float) -> None:
        """Update all the weights on one batch."""
        vectors = np.zeros((len(batch.words), WIDTH), np.float32)
        add_rows(self._table, batch.rows, vectors)
        inputs = {
            name: values * self._dropout(values.shape)
            for name, values in (("dense", batch.dense), ("profiles", batch.profiles))
            if values.size
        }
        if self._sources:
            inputs["sources"] = np.eye(len(self._sources), dtype=np.float32)[batch.source]
            inputs["sources"] *= SOURCE_SCALE
        for name, values in inputs.items():
            vectors += values @ self.weights[name]
        # Adversarial training (Miyato et al., 2017) for free: a word's gradient from the
        # epoch before is still nearly the worst perturbation.
        size = _norms(vectors) * np.float32(self._epsilon / 127)
        vectors += self._perturbation[batch.words] * size
        embeddings, backward = forward(self.weights, vectors, batch.offsets, self._dropout)
        gradient, self._gradients["attributes"][:] = self._objective.gradients(
            embeddings, batch.words, self.weights["attributes"]
        )
        gradient = backward(gradient, self._gradients)
        self._perturbation[batch.words] = np.rint(gradient * (127 / (_norms(gradient) + 1e-12)))
        for name, values in inputs.items():
            np.matmul(values.T, gradient, out=self._gradients[name])
        self.steps += 1
        scale = learning_rate_scale * min(self.steps / _WARM_UP_STEPS, 1)
        table = self._table, self._adagrad_state
        update_rows(*table, batch.rows, gradient, TABLE_LEARNING_RATE * scale)
        moments = self._mean, self._square, self.steps
        adam(self._flat, self._gradient, *moments, LEARNING_RATE * scale, WEIGHT_DECAY)

    def finish(self, featuriser: Featuriser) -> Trained:
        """Copy the weights out, into an encoder that reads words with this featuriser."""
        weights = {name: value.copy() for name, value in self.weights.items()}
        objective = self._objective
        tag_embeddings = TagEmbeddings(objective.names, weights.pop("attributes"), objective.tags)
        sources = SourceEmbeddings(self._sources, weights.pop("sources") * SOURCE_SCALE)
        featuriser = featuriser.with_weights(weights.pop("profiles"), sources[None])
        # Rounded now as the model file will round it, so that a loaded tagger is identical.
        encoder = Encoder(featuriser, self._feature_index, quantise(self._table), weights)
        return Trained(encoder, tag_embeddings, sources, self._adagrad_state)


def _norms(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    return lengths[:, None]


def _views(flat: Floats, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Floats]:
    pieces = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)}
