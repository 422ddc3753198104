"""Out-of-fold predictions, as a filter for label noise (Brodley and Friedl, 1999).

A tagger memorises the errors that it learns from, so it judges only sentences that it has not seen.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton.active.predictions import CorpusPredictions
from geiton.active.stages import stage
from geiton.active.words import FlatCorpus, encode
from geiton.corpus import Sentence
from geiton.results import Neighbor
from geiton.runtime.progress import Progress
from geiton.settings import Settings
from geiton.tagger import Tagger

FOLDS = 5
_CANDIDATES = 8
_NEIGHBORS = 10
_SENTENCES_AT_ONCE = 200


class OutOfFold:
    """A tagger for each fold of the labelled sentences, trained on the other folds."""

    def __init__(self, words: FlatCorpus, settings: Settings, progress: Progress) -> None:
        self.words = words
        self.predictions = CorpusPredictions(words, _CANDIDATES)
        self._folds = _folds(words.sentences, settings.seed)
        self._taggers: list[Tagger] = []
        count = int(self._folds.max(initial=0)) + 1
        for fold in range(count if count > 1 else 0):
            rest = np.flatnonzero((self._folds >= 0) & (self._folds != fold))
            name = f"Training without part {fold + 1} of {count}"
            tagger = Tagger.fit(
                [words.sentences[index].with_lemmas(()) for index in rest.tolist()],
                settings,
                progress=stage(progress, fold / count, (fold + 1) / count, name),
                quick=True,
            ).for_corpus()
            self.predictions.fill(tagger, np.flatnonzero(self._folds == fold))
            self._taggers.append(tagger)

    def unseen_label_probabilities(self) -> NDArray[np.float32]:
        """Give the probability of each label that its fold's tagger never saw, and 0 for the rest.

        Such a tagger cannot propose the label, so its silence says little. The labels that it lacks
        share the Good-Turing estimate of meeting a new one (Good, 1953).
        """
        label, folds = self.predictions.labels(), self._folds[self.words.sentence]
        probabilities = np.zeros(len(label), np.float32)
        for fold in range(len(self._taggers)):
            seen = label[(folds != fold) & (label >= 0)]
            counts = np.bincount(seen, minlength=len(self.predictions.tags))
            unseen = (folds == fold) & (label >= 0) & (counts[label] == 0)
            novelty = (np.count_nonzero(counts == 1) + 1) / (len(seen) + 1)
            probabilities[unseen] = novelty / max(len(np.unique(label[unseen])), 1)
        return probabilities

    def neighbors(
        self, positions: Sequence[int], progress: Progress
    ) -> dict[int, tuple[Neighbor, ...]]:
        """Find the examples in other folds that voted on these words."""
        words = self.words
        found: dict[int, tuple[Neighbor, ...]] = dict.fromkeys(positions, ())
        wanted = defaultdict(list)
        for sentence, index in map(words.place, positions):
            wanted[sentence].append(index)
        for fold, tagger in enumerate(self._taggers):
            progress(fold / len(self._taggers), "")
            own = [sentence for sentence in wanted if self._folds[sentence] == fold]
            for first in range(0, len(own), _SENTENCES_AT_ONCE):
                chunk = own[first : first + _SENTENCES_AT_ONCE]
                forms = [words.sentences[sentence].forms for sentence in chunk]
                tagged = tagger.tag(forms, neighbors=_NEIGHBORS)
                for sentence, row in zip(chunk, tagged, strict=True):
                    for index in wanted[sentence]:
                        found[int(words.offsets[sentence]) + index] = row[index].neighbors
        return found


def _folds(sentences: Sequence[Sentence], seed: int) -> NDArray[np.int64]:
    """Give each sentence a fold, or -1 if it has no label. Copies of a sentence stay together."""
    labelled = [index for index, sentence in enumerate(sentences) if sentence.labelled]
    copies, keys = encode(sentences[index].key for index in labelled)
    folds = np.full(len(sentences), -1)
    folds[labelled] = np.random.default_rng(seed).permutation(len(keys))[copies] % FOLDS
    return folds
