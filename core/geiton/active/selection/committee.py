"""Query by committee: taggers that learn from different samples vote on the pool."""

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from geiton.active.guesses import Guesses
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
    guesses: Guesses,
    doubt: NDArray[np.float32],
    settings: Settings,
    chance: np.random.Generator,
    progress: Progress,
) -> NDArray[np.int32]:
    """Give (words, voters) tag numbers. The tagger behind `guesses` votes first.

    The others read only the sentences most in doubt, and are taken to agree on the rest.
    """
    words = guesses.words
    ballots = np.repeat(guesses.candidates[:, :1], MEMBERS + 1, axis=1)
    labelled = np.flatnonzero([sentence.labelled for sentence in words.sentences])
    if not len(labelled):
        return ballots
    peak = np.zeros(len(words.sentences), np.float32)
    np.maximum.at(peak, words.sentence, doubt)
    voted = _first(np.argsort(-peak, kind="stable"), words, MAX_VOTED_WORDS)
    positions = words.of_sentences(voted)
    opinion = Guesses(words, 1, guesses.tags)
    for member in range(MEMBERS):
        drawn = chance.permutation(labelled)[: int(np.ceil(SAMPLE_SHARE * len(labelled)))]
        tagger = Tagger.fit(
            [words.sentences[index] for index in _first(drawn, words, MAX_SAMPLE_WORDS)],
            structs.replace(settings, seed=int(chance.integers(2**32))),
            progress=stage(
                progress, member / MEMBERS, (member + 1) / MEMBERS, "Training a committee"
            ),
            quick=True,
        )
        opinion.fill(tagger, voted)
        ballots[positions, member + 1] = opinion.candidates[positions, 0]
    return ballots


def _first(sentences: NDArray[np.int64], words: FlatCorpus, limit: int) -> NDArray[np.int64]:
    """Keep the leading sentences, up to the one that reaches a number of words."""
    lengths = np.diff(words.offsets)[sentences]
    return sentences[: np.searchsorted(np.cumsum(lengths), limit) + 1]
