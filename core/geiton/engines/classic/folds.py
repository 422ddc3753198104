"""Cross-validation by sentence, for choosing k, the method and the features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from geiton.corpus import Sentence
from geiton.engines.base import Examples
from geiton.engines.classic.model import ClassicModel
from geiton.engines.classic.training import Training
from geiton.features.extraction import EncodedWords, Extractor
from geiton.labels import agree, is_whole
from geiton.settings import Settings
from geiton.settings.classic import ClassicOptions
from geiton.settings.features import Feature

MOST_SCORED_WORDS = 9_000
_RUNS = 60


@dataclass(frozen=True)
class Fold:
    """Sentences to learn from, and others to score on."""

    training: Training
    held_out: Examples
    words: EncodedWords
    """The held-out sentences' words, labelled or not."""


class Folds:
    """Labelled sentences dealt into folds. With fewer than two distinct ones, there are none.

    Results have one entry per scored word, fold after fold. Each fold learns from all the
    others, but in a large corpus only enough are scored to reach `MOST_SCORED_WORDS`.
    """

    def __init__(self, sentences: Sequence[Sentence], settings: Settings, count: int) -> None:
        self.settings = settings
        labelled = [sentence for sentence in sentences if sentence.labelled]
        self.names = Examples.of(labelled).labels
        hands = _deal(labelled, count, settings.seed)
        extractor = Extractor(settings)
        self.folds: list[Fold] = []
        for hand in hands if len(hands) > 1 else ():
            if sum(len(fold.held_out) for fold in self.folds) >= MOST_SCORED_WORDS:
                break
            others = [sentence for other in hands if other is not hand for sentence in other]
            held_out = Examples.of(first_words(hand, MOST_SCORED_WORDS // 2), self.names)
            training = Training.of(Examples.of(others, self.names), extractor)
            self.folds.append(Fold(training, held_out, extractor.words(held_out.words)))

    @cached_property
    def gold(self) -> NDArray[np.int32]:
        return np.concatenate([np.zeros(0, np.int32), *(f.held_out.label for f in self.folds)])

    def model(
        self, fold: Fold, features: Sequence[Feature], options: ClassicOptions
    ) -> ClassicModel:
        return ClassicModel.learn(fold.training, features, options, self.settings.seed)

    def predict(self, features: Sequence[Feature], options: ClassicOptions) -> NDArray[np.int32]:
        """Tag every scored word with a model that has not seen its sentence."""
        tags = (
            self.model(fold, features, options).tag(fold.words).classes[fold.held_out.position, 0]
            for fold in self.folds
        )
        return np.concatenate([np.zeros(0, np.int32), *tags])

    def right(
        self, predicted: NDArray[np.int32], gold: NDArray[np.int32] | None = None
    ) -> NDArray[np.bool_]:
        """Mark the tags that agree with the label, in so far as both go."""
        gold = self.gold if gold is None else gold
        right: NDArray[np.bool_] = predicted == gold
        if self._has_partial_labels:
            for word in np.flatnonzero(~right):
                right[word] = agree(self.names[gold[word]], self.names[predicted[word]])
        return right

    @cached_property
    def _has_partial_labels(self) -> bool:
        return not all(map(is_whole, self.names))


def shuffled_runs(sentences: Sequence[Sentence], seed: int) -> list[list[Sentence]]:
    """Cut a corpus into runs of sentences, in a random order.

    Sentences of one document share their rare words, and copies share all: held out apart from
    each other, they would make unknown words seem fewer than they are.
    """
    copies: dict[tuple[str, ...], list[Sentence]] = {}
    for sentence in sentences:
        copies.setdefault(sentence.forms, []).append(sentence)
    groups, length = list(copies.values()), len(copies) // _RUNS + 1
    starts = np.random.default_rng(seed).permutation(range(0, len(groups), length))
    return [list(chain.from_iterable(groups[start : start + length])) for start in starts]


def first_words(sentences: Sequence[Sentence], limit: int) -> Sequence[Sentence]:
    """Take sentences until they hold so many labelled words."""
    so_far = np.cumsum([sentence.labelled for sentence in sentences])
    return sentences[: int(np.searchsorted(so_far, limit)) + 1]


def _deal(sentences: Sequence[Sentence], count: int, seed: int) -> list[list[Sentence]]:
    runs = shuffled_runs(sentences, seed)
    return [list(chain.from_iterable(runs[hand::count])) for hand in range(min(count, len(runs)))]
