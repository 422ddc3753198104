"""Learning from a tagger's own confident guesses, which never become labels.

With partial annotation, people label only the doubtful words of a sentence. The others still teach
the encoder, as pseudo-labels (Zhang et al., 2023).
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from geiton.document import Sentence, wording
from geiton.engines.base import Words
from geiton.results import Prediction
from geiton.tagger import Tagger

MIN_CONFIDENCE = 0.8


class SelfTeacher:
    """A teacher for `Tagger.fit` that gives only confident tags, and only in some sentences."""

    def __init__(self, tagger: Tagger, sentences: Sequence[Sentence]) -> None:
        self._tagger = tagger.for_corpus()
        self._wordings = {wording(sentence.forms) for sentence in sentences}

    def predict(self, sentences: Words) -> Prediction:
        lengths = np.array([len(forms) for forms in sentences], np.int64)
        taught = np.array([wording(forms) in self._wordings for forms in sentences], bool)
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
    """Let a tagger teach its successor the words that partly labelled sentences leave open."""
    partly_labelled = [s for s in sentences if s.labelled and None in s.tags]
    return SelfTeacher(tagger, partly_labelled) if tagger and partly_labelled else None
