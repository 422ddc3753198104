"""What a label on each word would be worth, given the words that are asked about already."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from geiton.active.doubt import Scores
from geiton.active.words import Codes, Positions, Words, joint

OWN_WORTH = 1.0
DOUBT_POWER = 1.0
REACH_POWER = 1.0
ASKED_WEIGHT = 2.0
"""A word in the batch counts for more than a label: the doubts don't reflect its answer yet."""
WEIGHTS = [1.0, 0.5, 0.3, 0.3, 0.3]


class Worth(Protocol):
    def of(self, positions: Positions) -> NDArray[np.float32]:
        """Score words. A score never rises."""

    def ask(self, positions: Positions) -> None:
        """Take note that these words will get a label."""


class FixedWorth:
    """Scores that take no account of the rest of the batch."""

    def __init__(self, scores: Scores) -> None:
        self._scores = scores

    def of(self, positions: Positions) -> NDArray[np.float32]:
        return self._scores[positions]

    def ask(self, positions: Positions) -> None:
        pass


class SharedWorth:
    """A word's own doubt, times the doubt about other words that its label would help to settle.

    A word belongs to several groups, such as its form and its ending. A group's expected errors
    are shared among the labels that it has, so a common and neglected group is worth most, and
    each question makes its like worth less. This extends the expected errors per form of
    Chaudhary et al. (TACL 2021). With every word equally in doubt, it picks a varied sample.
    """

    def __init__(
        self, words: Words, doubt: Scores, tags: Codes, labelled: NDArray[np.bool_]
    ) -> None:
        groups = _groups(words, tags)
        firsts = np.cumsum([0, *(codes.max() + 1 for codes in groups)])
        self._groups = (np.array(groups) + firsts[:-1, None]).astype(np.int32)
        self._weights = np.array(WEIGHTS, np.float32)
        # Saying a word again and again in one sentence does not make it matter.
        in_sentence = joint(words.form, words.sentence)
        self._doubt = np.where(labelled, 0, doubt / np.bincount(in_sentence)[in_sentence] ** 0.5)
        self._doubt = self._doubt.astype(np.float32)
        self._errors = _totals(groups, self._doubt)
        self._labels = _totals(groups, labelled.astype(np.float32))

    def of(self, positions: Positions) -> NDArray[np.float32]:
        groups, doubt = self._groups[:, positions], self._doubt[positions]
        shares = np.maximum(self._errors[groups] - doubt, 0) / (1 + self._labels[groups])
        worth: NDArray[np.float32] = (
            doubt**DOUBT_POWER * (OWN_WORTH + self._weights @ shares) ** REACH_POWER
        )
        return worth

    def ask(self, positions: Positions) -> None:
        np.add.at(self._labels, self._groups[:, positions].ravel(), ASKED_WEIGHT)


def _groups(words: Words, tags: Codes) -> list[Codes]:
    return [
        words.form,
        words.beginning(5),
        joint(words.ending(3), tags),
        joint(words.beside(words.form, -1), tags),
        joint(words.ending(1), tags),
    ]


def _totals(groups: list[Codes], amounts: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.concatenate([np.bincount(codes, amounts) for codes in groups]).astype(np.float32)
