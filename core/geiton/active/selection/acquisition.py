"""Acquisition scores: the value of labelling each word, given those asked about already."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from geiton.active.selection.uncertainty import WordScores
from geiton.active.selection.units import Unit
from geiton.active.words import Codes, FlatCorpus, Positions, joint


class Exponents(NamedTuple):
    """The powers to which the three factors of `ExpectedErrorScore` are raised."""

    uncertainty: float
    density: float
    diversity: float


FIRST_BATCH = Exponents(uncertainty=1, density=1, diversity=0)
EXPONENTS: dict[Unit, Exponents] = {
    "word": Exponents(uncertainty=1, density=0.5, diversity=0.2),
    "lemma": Exponents(uncertainty=1, density=0.5, diversity=0.2),
    "partial": Exponents(uncertainty=1, density=0.5, diversity=0.2),
    # Every word of a sentence is paid for, so many fairly uncertain ones beat one very uncertain.
    "sentence": Exponents(uncertainty=0.5, density=0.2, diversity=0.2),
}

_GROUP_WEIGHTS = np.array([1, 0.3, 1], np.float32)
_ASKED_WEIGHT = 2
"""A question counts for more than a label, since no uncertainty reflects its answer yet."""


class AcquisitionScore(Protocol):
    def of(self, positions: Positions) -> NDArray[np.float32]:
        """Score words. A score never rises."""

    def mark_asked(self, positions: Positions) -> None:
        """Take note that these words will get a label."""


class StaticScore:
    """Scores that take no account of the rest of the batch."""

    def __init__(self, scores: WordScores) -> None:
        self._scores = scores

    def of(self, positions: Positions) -> NDArray[np.float32]:
        return self._scores[positions]

    def mark_asked(self, positions: Positions) -> None:
        pass


class ExpectedErrorScore:
    """Uncertainty times density (Settles and Craven, 2008) times diversity within the batch.

    Density is the expected errors among like words, as in Chaudhary et al. (2021). A word is in
    three groups: its form, its stem, and its ending with its likely tag. A group's errors count for
    less with each label or question that it has, so a common and neglected group scores highest.
    """

    def __init__(
        self,
        words: FlatCorpus,
        uncertainty: WordScores,
        tags: Codes,
        labelled: NDArray[np.bool_],
        exponents: Exponents,
    ) -> None:
        groups = [words.form, words.beginning(5), joint(words.ending(3), tags)]
        firsts = np.cumsum([0, *(codes.max() + 1 for codes in groups)])
        self._groups = (np.array(groups) + firsts[:-1, None]).astype(np.int32)
        self._exponents = exponents
        # Saying a word again and again in one sentence does not make it matter.
        in_sentence = joint(words.form, words.sentence)
        repeats = np.bincount(in_sentence)[in_sentence]
        self._uncertainty = np.where(labelled, 0, uncertainty / repeats**0.5).astype(np.float32)
        self._errors = _totals(groups, self._uncertainty)
        self._labels = _totals(groups, labelled.astype(np.float32))
        self._asked = np.zeros_like(self._labels)

    def of(self, positions: Positions) -> NDArray[np.float32]:
        groups, uncertainty = self._groups[:, positions], self._uncertainty[positions]
        asked, exponents = self._asked[groups], self._exponents
        others = np.maximum(self._errors[groups] - uncertainty, 0)
        density = 1 + _GROUP_WEIGHTS @ (
            others / (1 + self._labels[groups] + _ASKED_WEIGHT * asked) ** 2
        )
        acquisition: NDArray[np.float32] = (
            uncertainty**exponents.uncertainty
            * density**exponents.density
            / (1 + asked[0]) ** exponents.diversity
        )
        return acquisition

    def mark_asked(self, positions: Positions) -> None:
        np.add.at(self._asked, self._groups[:, positions].ravel(), 1)


def _totals(groups: list[Codes], amounts: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.concatenate([np.bincount(codes, amounts) for codes in groups]).astype(np.float32)
