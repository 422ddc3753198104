"""How long to train, and how often each sentence is shown."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geiton.engines.base import Examples

EPOCHS = 12
BATCH_WORDS = 400
USUAL_WORDS = 40_000
"""The size of corpus that gets EPOCHS and BATCH_WORDS. A smaller one gets more, smaller steps."""
BASE_RATIO = 1.0
"""The base's words in an epoch, for each of the user's. An encoder that has learned the base goes
on seeing a sample of it, or it would forget (mixed fine-tuning; Chu et al., 2017)."""
FEWEST_BASE_WORDS = 1_000
LABELLED_SHARE = 0.15
"""The least share of an epoch that goes to labelled sentences, beside a teacher's guesses."""
MOST_REPEATS = 8
MOST_GUESSED_WORDS = 4_000_000
"""The guessed words that a whole fit may show, counting each showing."""
FEWEST_EPOCHS = 8


class Schedule(NamedTuple):
    repeats: NDArray[np.float64]
    """(sentences,): the times that each is shown in an epoch, on average."""
    epochs: int
    batch_words: int
    dropout_scale: float
    """Below 1 with many guesses: a small network then underfits more than it overfits."""


def plan(
    examples: Examples, guessed: NDArray[np.bool_], passes: int | None, effort: float
) -> Schedule:
    """`guessed` marks the sentences for which a teacher has something to say."""
    lengths = np.array([len(sentence.forms) for sentence in examples.sentences])
    labelled = np.array([bool(sentence.labelled) for sentence in examples.sentences])
    of_base = np.array([name is not None for name in examples.source or [None] * len(lengths)])
    own, guessed = labelled & ~of_base, guessed & ~labelled
    own_words, guessed_words = lengths[own].sum(), lengths[guessed].sum()

    repeats = (own | guessed).astype(np.float64)
    if own_words and guessed_words:
        repeats[own] = np.clip(LABELLED_SHARE * guessed_words / own_words, 1, MOST_REPEATS)
    if of_base.any():
        wanted = max(BASE_RATIO * (repeats[own] @ lengths[own]), FEWEST_BASE_WORDS)
        repeats[of_base] = min(wanted / lengths[of_base].sum(), 1)
    scale = (repeats @ lengths) / USUAL_WORDS
    epochs = passes or min(max(EPOCHS * scale**-0.25, FEWEST_EPOCHS), 60)
    if guessed_words and not passes:
        epochs = min(epochs, max(MOST_GUESSED_WORDS / guessed_words, 2))
    batch_words = int(min(max(BATCH_WORDS * scale**0.5, 50), BATCH_WORDS))
    dropout_scale = max((USUAL_WORDS / max(guessed_words, USUAL_WORDS)) ** 0.4, 0.3)
    return Schedule(repeats, math.ceil(effort * epochs), batch_words, float(dropout_scale))
