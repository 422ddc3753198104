"""The words that may be asked about, and all that a strategy knows of them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.active.predictions import CorpusPredictions, LemmaPredictions
from geiton.active.selection.base_errors import base_error_probabilities
from geiton.active.selection.units import Unit
from geiton.active.stages import stage
from geiton.active.words import FlatCorpus, Places, Positions, check_places
from geiton.corpus import Sentence, wording
from geiton.errors import InvalidInputError
from geiton.runtime.progress import Progress
from geiton.settings import Settings
from geiton.tagger import Tagger

SAMPLE_WORDS = 100_000
"""One batch is chosen from a random sample of about this many words."""
_CANDIDATES = 5


class Pool:
    """A corpus as one batch sees it. Arrays have an entry for each of its `words`."""

    def __init__(
        self,
        tagger: Tagger | None,
        sentences: Sequence[Sentence],
        settings: Settings,
        *,
        unit: Unit,
        exclude: Places,
        within: Collection[int] | None,
        seed: int,
        sample_words: int,
        progress: Progress,
    ) -> None:
        self.tagger, self.settings, self.unit, self.progress = tagger, settings, unit, progress
        check_places(sentences, exclude)
        allowed = range(len(sentences)) if within is None else sorted(set(within))
        if allowed and not 0 <= allowed[0] <= allowed[-1] < len(sentences):
            raise InvalidInputError(f"`within` must index the {len(sentences):,} sentences from 0.")
        unfinished = [index for index in allowed if _has_open_word(sentences[index], unit)]
        # A later batch with the same seed must not repeat the draws of an earlier one.
        state = [
            len(sentences),
            sum(s.labelled for s in sentences),
            sum(map(len, exclude.values())),
        ]
        self.rng = np.random.default_rng([seed, len(unfinished), *state])
        sampled = _sample(sentences, unfinished, sample_words, self.rng)
        self.indices = [
            index
            for index, sentence in enumerate(sentences)
            if index in sampled or index in exclude or sentence.labelled or sentence.lemmas
        ]
        """Where each sentence of `words` is in the corpus that was given."""
        self.words = FlatCorpus([sentences[index] for index in self.indices], settings.language)
        self.labelled = (
            self.words.lemmatised if unit == "lemma" else self.words.tagged(labels.is_whole)
        )
        self.asked = self.words.mark(
            {number: exclude[i] for number, i in enumerate(self.indices) if i in exclude}
        )
        in_sample = np.array([index in sampled for index in self.indices], bool)
        self.positions: Positions = np.flatnonzero(
            _open_words(self.words, self.labelled | self.asked, in_sample)
        )
        """The words that may be asked about."""

    @cached_property
    def predictions(self) -> CorpusPredictions:
        """The tagger's view of the pool's tags, or of its lemmas if the unit is `lemma`."""
        kind = LemmaPredictions if self.unit == "lemma" else CorpusPredictions
        predictions = kind(self.words, _CANDIDATES)
        if self.tagger:
            waiting = np.flatnonzero(self.asked & ~self.labelled)
            sentences = np.unique(self.words.sentence[np.append(self.positions, waiting)])
            predictions.fill(
                self.tagger, sentences, stage(self.progress, 0, 0.5, "Tagging the pool")
            )
        return predictions

    @cached_property
    def base_errors(self) -> NDArray[np.float32]:
        """The probability that the user would overrule a base's tag for each word."""
        if self.tagger and self.tagger.base_examples and self.unit != "lemma":
            return base_error_probabilities(self.tagger, self.predictions)
        return np.zeros(len(self.words), np.float32)

    @cached_property
    def confidence(self) -> NDArray[np.float32]:
        """The probability that each word's prediction is right by the user's conventions."""
        return self.predictions.probabilities[:, 0] * (1 - self.base_errors)


def _has_open_word(sentence: Sentence, unit: Unit) -> bool:
    if unit == "lemma":
        return None in sentence.word_lemmas
    return None in sentence.tags or not all(labels.is_whole(str(tag)) for tag in sentence.tags)


def _sample(
    sentences: Sequence[Sentence], unfinished: list[int], size: int, rng: np.random.Generator
) -> set[int]:
    lengths = np.array([len(sentences[index].forms) for index in unfinished], np.int64)
    if lengths.sum() <= size:
        return set(unfinished)
    order = rng.permutation(len(unfinished))
    count = int(np.searchsorted(np.cumsum(lengths[order]), size)) + 1
    return {unfinished[number] for number in order[:count].tolist()}


def _open_words(
    words: FlatCorpus, settled: NDArray[np.bool_], in_sample: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Ask in one copy of a repeated sentence, and only about words that no copy has settled."""
    is_open: NDArray[np.bool_] = ~settled & in_sample[words.sentence]
    copies = defaultdict(list)
    for number, sentence in enumerate(words.sentences):
        copies[wording(sentence.forms)].append(number)
    for numbers in copies.values():
        if len(numbers) > 1:
            positions = words.of_sentences(np.array(numbers)).reshape(len(numbers), -1)
            first = in_sample[numbers].argmax()
            still_open = is_open[positions[first]] & ~settled[positions].any(axis=0)
            is_open[positions] = False
            is_open[positions[first]] = still_open
    return is_open
