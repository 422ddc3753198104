"""The usual measures of uncertainty (Settles, 2009, "Active Learning Literature Survey").

Each maps (words, candidates) probabilities, the chosen tag first, to (words,) scores from 0 to 1.
Higher always means "show this to a person sooner".
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

WordScores = NDArray[np.float32]


def least_confidence(probabilities: WordScores) -> WordScores:
    """The probability that the chosen tag is wrong (Culotta and McCallum, 2005)."""
    return 1 - probabilities[:, 0]


def margin(probabilities: WordScores) -> WordScores:
    """How narrowly the chosen tag won (Scheffer et al., 2001)."""
    runner_up = probabilities[:, 1:].max(axis=1, initial=0)
    scores: WordScores = 1 - np.maximum(probabilities[:, 0] - runner_up, 0)
    return scores


def entropy(probabilities: WordScores) -> WordScores:
    """Shannon's entropy, normalised. What the candidates leave is one more outcome."""
    rest = np.maximum(1 - probabilities.sum(axis=1), 0)
    spread = entr(probabilities).sum(axis=1) + entr(rest)
    scores: WordScores = (spread / np.log(probabilities.shape[1] + 1)).astype(np.float32)
    return scores


def vote_entropy(votes: NDArray[np.int32]) -> WordScores:
    """How divided a committee of two or more is: (words, members) -> (words,)."""
    share = (votes[:, :, None] == votes[:, None, :]).mean(axis=2)
    scores: WordScores = (np.log(1 / share).mean(axis=1) / np.log(votes.shape[1])).astype(
        np.float32
    )
    return scores
