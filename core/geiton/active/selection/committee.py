"""Query by bagging (Abe and Mamitsuka, 1998): taggers trained on samples vote on the pool."""

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.active.predictions import CorpusPredictions
from geiton.active.stages import stage
from geiton.active.words import FlatCorpus
from geiton.runtime.progress import Progress
from geiton.settings import Settings
from geiton.tagger import Tagger

MEMBERS = 3
SAMPLE_SHARE = 0.7
MAX_SAMPLE_WORDS = 20_000
MAX_VOTED_WORDS = 50_000


def votes(
    predictions: CorpusPredictions,
    uncertainty: NDArray[np.float32],
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> NDArray[np.int32]:
    """Give (words, voters) tag numbers. The tagger behind `predictions` votes first.

    The others read only the most uncertain sentences, and are taken to agree on the rest.
    """
    words = predictions.words
    member_tags = np.repeat(predictions.candidates[:, :1], MEMBERS + 1, axis=1)
    labelled = np.flatnonzero([sentence.labelled for sentence in words.sentences])
    if not len(labelled):
        return member_tags
    peak = np.zeros(len(words.sentences), np.float32)
    np.maximum.at(peak, words.sentence, uncertainty)
    voted = _first(np.argsort(-peak, kind="stable"), words, MAX_VOTED_WORDS)
    positions = words.of_sentences(voted)
    member_predictions = CorpusPredictions(words, 1, predictions.tags)
    for member in range(MEMBERS):
        drawn = rng.permutation(labelled)[: int(np.ceil(SAMPLE_SHARE * len(labelled)))]
        tagger = Tagger.fit(
            [words.sentences[index] for index in _first(drawn, words, MAX_SAMPLE_WORDS)],
            structs.replace(settings, seed=int(rng.integers(2**32))),
            progress=stage(
                progress, member / MEMBERS, (member + 1) / MEMBERS, "Training a committee"
            ),
            quick=True,
        )
        member_predictions.fill(tagger.for_corpus(), voted)
        member_tags[positions, member + 1] = member_predictions.candidates[positions, 0]
    return member_tags


def _first(sentences: NDArray[np.int64], words: FlatCorpus, limit: int) -> NDArray[np.int64]:
    """Keep the leading sentences, up to the one that reaches a number of words."""
    lengths = np.diff(words.offsets)[sentences]
    return sentences[: np.searchsorted(np.cumsum(lengths), limit) + 1]
