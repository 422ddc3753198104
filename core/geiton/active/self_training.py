"""Self-training: a tagger's confident predictions as pseudo-labels for its successor.

With partial annotation, people label only the uncertain words of a sentence. The others still train
the encoder (Zhang et al., 2023), but never become labels.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from geiton.active.corpus import in_layer
from geiton.document import Sentence, spelled_out
from geiton.memory import Keys
from geiton.results import Prediction
from geiton.tagger import Tagger
from geiton.vocabulary import Words

MIN_CONFIDENCE = 0.8


class SelfTeacher:
    """A teacher for `Tagger.fit` that gives only confident tags, and only in some sentences."""

    def __init__(self, tagger: Tagger, sentences: Sequence[Sentence]) -> None:
        self._tagger = tagger.for_corpus()
        self._taught = {spelled_out(sentence.forms) for sentence in sentences}

    def seen_keys(self) -> Keys:
        return self._tagger.seen_keys(self._tagger.settings.task)

    def predict(self, sentences: Words) -> Prediction:
        lengths = np.array([len(forms) for forms in sentences], np.int64)
        taught = np.array([spelled_out(forms) in self._taught for forms in sentences], bool)
        found = self._tagger.predict(list(compress(sentences, taught)))
        confident = found.probabilities[:, 0] >= MIN_CONFIDENCE
        positions = np.flatnonzero(np.repeat(taught, lengths))[confident]
        candidates = np.full((lengths.sum(), 1), -1, np.int32)
        candidates[positions, 0] = found.candidates[confident, 0]
        guessed = candidates >= 0
        return Prediction(
            found.tags,
            offsets=np.append(0, np.cumsum(lengths)),
            candidates=candidates,
            probabilities=guessed.astype(np.float32),
            uncertainty=(~guessed[:, 0]).astype(np.float32),
            known=guessed[:, 0],
        )


def self_teacher(tagger: Tagger | None, sentences: Sequence[Sentence]) -> SelfTeacher | None:
    """Make a teacher for the unlabelled words of those `sentences` that are partly labelled.

    It teaches the main layer of `tagger`. The result is None if there is nothing to teach.

        successor = Tagger.fit(corpus, settings, teacher=self_teacher(tagger, corpus))
    """
    if not (tagger and tagger.tags):
        return None
    sentences, _ = in_layer(sentences, tagger.settings, tagger.settings.task)
    partly_labelled = [s for s in sentences if s.labelled and None in s.tags]
    return SelfTeacher(tagger, partly_labelled) if partly_labelled else None
