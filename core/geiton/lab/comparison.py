"""Training several methods on one corpus, and scoring them with bootstrap intervals."""

import os
import random
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Literal, NamedTuple

import numpy as np
from more_itertools import split_into
from msgspec import Struct
from numpy.typing import NDArray

from geiton import entities
from geiton.document import LEMMAS, Sentence
from geiton.errors import InvalidInputError, LimitError
from geiton.evaluation import Evaluation, score, span_counts
from geiton.lab.methods import FOR_GENERATED, FOR_TEXT, METHODS, Trial, check_methods
from geiton.lab.synthetic import Window
from geiton.labels import is_whole, parse
from geiton.layers import in_main_layer
from geiton.lemmas import Lemmatizer
from geiton.memory import is_among, keys_of
from geiton.progress import Progress, portion, silent
from geiton.results import Prediction
from geiton.settings import BUILT_IN_LAYERS, Settings
from geiton.vocabulary import Vocabulary

Tags = Sequence[Sequence[str]]
Counts = NDArray[np.float64]
"""(sentences, 2): each sentence's share of a score's numerator and of its denominator."""
Measure = Literal["accuracy", "span_f1"]

RESAMPLES = 1_000
MAX_LABELS = 40
OTHERS = "(others)"
MAX_SIZES = 20
TEST_SHARE = 0.2


class Estimate(Struct, frozen=True):
    """A score from 0 to 1, or a difference of two, and its 95% interval."""

    value: float
    low: float
    high: float


class ConfusionMatrix(Struct, frozen=True):
    """`counts[i][j]` words that are `labels[i]` were tagged `labels[j]`."""

    labels: list[str]
    counts: list[list[int]]


class Point(Struct, frozen=True):
    """The score after training on so many words."""

    words: int
    score: Estimate


class Result(Struct, frozen=True):
    """How one method did with the whole training set, and its `curve` on the way there."""

    method: str
    title: str
    score: Estimate
    """By the comparison's `measure`."""
    gap: Estimate
    """The best method's score less this one's. It is not significant if its interval holds 0."""
    evaluation: Evaluation
    """The figures of `geiton evaluate`: known and unknown words, attributes, commonest errors."""
    cpu_seconds: float
    """For training and tagging together."""
    confusion: ConfusionMatrix
    """Of the tags without their features."""
    curve: list[Point]


class Comparison(Struct, frozen=True):
    """What `compare` finds."""

    measure: Measure
    training_words: int
    test_words: int
    held_out: bool
    """Whether the test sentences were drawn from the training corpus."""
    skipped_sentences: int
    """Those with a word that has no whole label. Most of the methods could not learn from them."""
    results: list[Result]
    """Best first."""


def compare(
    train: Sequence[Sentence],
    test: Sequence[Sentence] | None,
    settings: Settings,
    *,
    methods: Sequence[str] | None = None,
    sizes: Sequence[int] | None = None,
    window: Window | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Train several methods on `train`, and score them on `test`, in the layer `settings.task`.

    `methods` are names from `METHODS`; most need the `compare` extra. Each is trained on the whole
    training set and, for its learning curve, on random parts of `sizes` words: by default an
    eighth, a quarter and a half. Without `test`, a fifth of the sentences are held out. Sentences
    that are not wholly labelled are skipped, and copies of test sentences are not learned.
    Generated ones need the `window` that features are taken from.

    >>> from geiton import demo
    >>> sentences, greek = demo.sentences()[:100], Settings(language="el")
    >>> found = compare(sentences, None, greek, methods=["most-frequent", "classic"], sizes=[])
    >>> [result.method for result in found.results]  # The best comes first.
    ['classic', 'most-frequent']
    """
    defaults = FOR_GENERATED if window else FOR_TEXT
    names = check_methods(defaults if methods is None else methods)
    given, held_out = len(train) + len(test or ()), not test
    train, settings = in_main_layer(train, settings)
    test, of_test = in_main_layer(test or (), settings)
    if of_test.layer().kind != settings.layer().kind:  # Entities cannot score other tags.
        test = [sentence.view(settings.task) for sentence in test]
    train = _wholly_labelled(train, "training")
    train, test = (train, _wholly_labelled(test, "test")) if test else _split(train, settings.seed)
    skipped = given - len(train) - len(test)
    train = train if window else _without_copies(train, test)  # Generated ones may well recur.
    parts = _training_sets(train, sizes, settings.seed)
    scorer = _Scorer(train, test, settings)

    runs: dict[str, list[_Run]] = {name: [] for name in names}
    done, total = 0, len(names) * sum(map(_words, parts))
    for part in parts:
        for name in names:
            share = portion(progress, done / total, (done + _words(part)) / total)
            trial = Trial(part, [sentence.forms for sentence in test], settings, window)
            runs[name].append(_run(name, trial, share))
            done += _words(part)

    best = max((run[-1].tags for run in runs.values()), key=lambda tags: scorer.score(tags).value)
    results = [scorer.result(name, runs[name], list(map(_words, parts)), best) for name in names]
    results.sort(key=lambda result: -result.score.value)
    return Comparison(scorer.measure, _words(train), _words(test), held_out, skipped, results)


class _Run(NamedTuple):
    tags: Tags
    cpu_seconds: float


def _run(name: str, trial: Trial, progress: Progress) -> _Run:
    step = f"{METHODS[name].title} on {_words(trial.train):,} words"
    progress(0, step)
    before = sum(os.times()[:4])
    if len(trial.tags) == 1:  # Nothing to learn, and some libraries refuse to try.
        tags = trial.tags * sum(map(len, trial.test))
    else:
        tags = METHODS[name].run(trial, lambda done, _: progress(done, step))
    seconds = round(sum(os.times()[:4]) - before, 2)
    return _Run(list(split_into(tags, map(len, trial.test))), seconds)


class _Scorer:
    """Scores the methods' tags. It holds the test labels, which no method sees."""

    def __init__(
        self, train: Sequence[Sentence], test: Sequence[Sentence], settings: Settings
    ) -> None:
        self._gold = [[tag or "" for tag in sentence.tags] for sentence in test]
        self._seed = settings.seed
        self._test = test
        forms = {form for sentence in train for form in sentence.forms}
        self._known = [form in forms for sentence in test for form in sentence.forms]
        self._layer = settings.layer()
        has_spans = self._layer.kind == "span" and any(map(entities.spans, self._gold))
        self.measure: Measure = "span_f1" if has_spans else "accuracy"
        self._count = span_counts if has_spans else _word_counts
        self._vocabulary = Vocabulary(settings.language)
        speller = self._vocabulary.speller
        self._lemmatizer = Lemmatizer.fit(train, (), settings.task, lambda _: [], speller, None)

    def _evaluation(self, tags: Tags) -> Evaluation:
        """Score tags, and the lemmas that follow from them. All methods share one lemmatizer."""
        scores = score(self._test, tags, self._layer, known=self._known)
        if not (self._lemmatizer and any(sentence.lemmas for sentence in self._test)):
            return scores
        batch = self._vocabulary.look_up([sentence.forms for sentence in self._test])
        lemmas = self._lemmatizer.predict(batch, Prediction.of(tags)).chosen()
        gold = [sentence.view(LEMMAS) for sentence in self._test]
        found = score(gold, lemmas, BUILT_IN_LAYERS[LEMMAS], known=self._known)
        return scores.with_layers({scores.layer: scores, LEMMAS: found})

    def score(self, tags: Tags) -> Estimate:
        return estimate(self._count(self._gold, tags), self._seed)

    def result(self, name: str, runs: Sequence[_Run], sizes: Sequence[int], best: Tags) -> Result:
        (tags, seconds), gold = runs[-1], self._gold
        curve = [Point(size, self.score(run.tags)) for size, run in zip(sizes, runs, strict=True)]
        return Result(
            method=name,
            title=METHODS[name].title,
            score=curve[-1].score,
            gap=estimate(self._count(gold, best), self._seed, minus=self._count(gold, tags)),
            evaluation=self._evaluation(tags),
            cpu_seconds=seconds,
            confusion=confusion(_heads(gold), _heads(tags)),
            curve=curve,
        )


def _words(sentences: Sequence[Sentence]) -> int:
    return sum(len(sentence.forms) for sentence in sentences)


def _wholly_labelled(sentences: Sequence[Sentence], role: str) -> list[Sentence]:
    kept = [s for s in sentences if s.tags and all(tag and is_whole(tag) for tag in s.tags)]
    if not kept:
        raise InvalidInputError(
            f"No {role} sentence has a whole label on every word, as a comparison needs. Label "
            "some sentences in full, or check that the task names the column with the labels."
        )
    return kept


def _without_copies(train: Sequence[Sentence], test: Sequence[Sentence]) -> list[Sentence]:
    keys = keys_of(test)
    if not (kept := [sentence for sentence in train if not is_among(sentence, keys)]):
        raise InvalidInputError(
            "Every training sentence is also a test sentence. Give another test set, or none."
        )
    return kept


def _split(sentences: Sequence[Sentence], seed: int) -> tuple[list[Sentence], list[Sentence]]:
    """Hold out a random share. Duplicates of a sentence stay on one side."""
    keys = list(dict.fromkeys(sentence.key for sentence in sentences))
    if len(keys) < 2:
        raise InvalidInputError("One sentence cannot both train and test. Add more, or a test set.")
    chosen = set(random.Random(seed).sample(keys, max(1, round(TEST_SHARE * len(keys)))))
    return [s for s in sentences if s.key not in chosen], [s for s in sentences if s.key in chosen]


def _training_sets(
    train: Sequence[Sentence], sizes: Sequence[int] | None, seed: int
) -> list[Sequence[Sentence]]:
    """Give training sets of whole sentences, each within the next, and last of all `train`."""
    total = _words(train)
    if sizes is None:
        sizes = [total // 8, total // 4, total // 2]
    elif len(sizes) > MAX_SIZES:
        raise LimitError("The number of training sizes", len(sizes), MAX_SIZES, "Give fewer.")
    elif wrong := [size for size in sizes if not 1 <= size <= total]:
        raise InvalidInputError(
            f"There is no training set of {wrong[0]:,} words. Give sizes from 1 to {total:,}."
        )
    order = random.Random(seed).sample(range(len(train)), len(train))
    ends = list(accumulate(len(train[index].forms) for index in order))
    counts = {max(1, bisect_right(ends, size)) for size in sizes} | {len(train)}
    return [[train[index] for index in sorted(order[:count])] for count in sorted(counts)]


def _word_counts(gold: Tags, predicted: Tags) -> Counts:
    """Give (sentences, 2), for accuracy: the words that are right, and all words."""
    rows = zip(gold, predicted, strict=True)
    return np.array([(sum(map(str.__eq__, *pair)), len(pair[0])) for pair in rows], dtype=float)


def estimate(counts: Counts, seed: int, *, minus: Counts | None = None) -> Estimate:
    """Find a score, or its lead over another, and resample the sentences for its interval.

    Sentences are drawn and not words, because the errors in a sentence go together. Two scores
    are taken on the same draws, which tells them apart far better than their own intervals do.
    """

    def score(weights: NDArray[np.int64]) -> float:
        return _ratio(counts, weights) - (0 if minus is None else _ratio(minus, weights))

    random, size = np.random.default_rng(seed), len(counts)
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    low, high = np.quantile([score(draw) for draw in draws], [0.025, 0.975])
    return Estimate(score(np.ones(size, dtype=np.int64)), float(low), float(high))


def _ratio(counts: Counts, weights: NDArray[np.int64]) -> float:
    numerator, denominator = weights @ counts
    return float(numerator / denominator) if denominator else 0.0


def _heads(tags: Tags) -> list[list[str]]:
    """Drop the features, which leaves a treebank's parts of speech."""
    return [[parse(tag).head or tag for tag in sentence] for sentence in tags]


def confusion(gold: Tags, predicted: Tags) -> ConfusionMatrix:
    """Count the confusions among the commonest labels. The rest share a row and a column."""
    pairs = Counter(zip(chain(*gold), chain(*predicted), strict=True))
    frequency = Counter(chain(*gold))
    ranked = sorted({tag for pair in pairs for tag in pair}, key=lambda tag: (-frequency[tag], tag))
    labels = sorted(ranked[:MAX_LABELS])
    places = {label: place for place, label in enumerate(labels)}
    if len(ranked) > MAX_LABELS:
        labels.append(OTHERS)
    counts = [[0] * len(labels) for _ in labels]
    for (right, given), count in pairs.items():
        counts[places.get(right, -1)][places.get(given, -1)] += count
    return ConfusionMatrix(labels, counts)
