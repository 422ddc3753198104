"""The query strategies. `STRATEGIES` is the one list that the API, commands and page read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from geiton.active import reasons
from geiton.active.selection import committee, uncertainty
from geiton.active.selection.acquisition import (
    EXPONENTS,
    FIRST_BATCH,
    AcquisitionScore,
    ExpectedErrorScore,
    StaticScore,
)
from geiton.active.selection.pool import Pool
from geiton.active.selection.uncertainty import WordScores
from geiton.active.words import Positions
from geiton.runtime.progress import portion

_TIE_BREAK = 1e-4


class Ranking(NamedTuple):
    """How a strategy orders a pool."""

    acquisition: AcquisitionScore
    note: Callable[[Positions], str] = lambda _: ""
    """Gives what a question's reason says beyond the tagger's confidence."""


class Strategy(NamedTuple):
    """A way of choosing questions."""

    title: str
    description: str
    """Completes "Asks first about"."""
    rank: Callable[[Pool], Ranking]
    uses_tagger: bool = True
    """If so, `cold_start` stands in until there is a tagger, and reasons quote its confidence."""


def uncertainty_sampling(measure: Callable[[WordScores], WordScores]) -> Callable[[Pool], Ranking]:
    """Rank words by a measure of their (words, candidates) probabilities (Lewis and Gale, 1994)."""

    def rank(pool: Pool) -> Ranking:
        return Ranking(StaticScore(_untied(measure(pool.predictions.probabilities), pool.rng)))

    return rank


def expected_errors(pool: Pool) -> Ranking:
    """Rank words by the errors that their label should mend, theirs and those of like words."""
    words, predictions = pool.words, pool.predictions
    predicted = predictions.candidates[:, 0]
    errors = _untied(1 - pool.confidence, pool.rng)
    errors[predicted < 0] = 0
    tags = np.where(pool.labelled, predictions.labels(), predicted) + 1
    score = ExpectedErrorScore(words, errors, tags, pool.labelled, EXPONENTS[pool.unit])

    def note(targets: Positions) -> str:
        unchecked = reasons.from_base(words, targets[pool.base_errors[targets] > 0])
        return f"{unchecked} {reasons.frequency(words, targets)}".strip()

    return Ranking(score, note)


def random_sampling(pool: Pool) -> Ranking:
    """Rank words, or whole sentences, by lot: the baseline of passive learning."""
    words = pool.words
    draws = pool.rng.random(max(len(words), len(words.sentences)), np.float32)
    scores = draws[words.sentence] if pool.unit in ("sentence", "partial") else draws
    return Ranking(StaticScore(scores), lambda _: reasons.AT_RANDOM)


def query_by_committee(pool: Pool) -> Ranking:
    """Rank words by the vote entropy of several taggers (Dagan and Engelson, 1995)."""
    predictions = pool.predictions
    margin = uncertainty.margin(predictions.probabilities)
    margin[pool.labelled | (predictions.candidates[:, 0] < 0)] = 0
    if pool.unit == "lemma":  # The members vote on tags, so they have nothing to add.
        return Ranking(StaticScore(_untied(margin, pool.rng)))
    training = portion(pool.progress, 0.5, 1)
    votes = committee.votes(predictions, margin, pool.settings, pool.rng, training)
    # So few members tie often, and then the tagger's own margin decides.
    scores = 0.9 * uncertainty.vote_entropy(votes) + 0.1 * margin
    return Ranking(
        StaticScore(_untied(scores, pool.rng)),
        lambda targets: reasons.disagreement(pool.words, targets, votes),
    )


def cold_start(pool: Pool) -> Ranking:
    """With no tagger, take every word to be equally uncertain: common and varied ones lead."""
    words = pool.words
    errors = _untied(np.ones(len(words), np.float32), pool.rng)
    score = ExpectedErrorScore(words, errors, np.zeros_like(words.form), pool.labelled, FIRST_BATCH)
    return Ranking(score, lambda targets: reasons.cold_start(words, targets))


def _untied(scores: WordScores, rng: np.random.Generator) -> WordScores:
    """Settle ties by the seed, not by the order of the corpus."""
    return scores * (1 - _TIE_BREAK) + _TIE_BREAK * rng.random(len(scores), np.float32)


STRATEGIES: dict[str, Strategy] = {
    "default": Strategy(
        "Default",
        "uncertain words whose label would also settle similar words",
        expected_errors,
    ),
    "random": Strategy("Random", "anything: passive learning", random_sampling, uses_tagger=False),
    "least-confidence": Strategy(
        "Least confidence",
        "the lowest probability of the chosen tag",
        uncertainty_sampling(uncertainty.least_confidence),
    ),
    "margin": Strategy(
        "Margin",
        "the narrowest lead over the runner-up",
        uncertainty_sampling(uncertainty.margin),
    ),
    "entropy": Strategy(
        "Entropy",
        "the most evenly spread probabilities",
        uncertainty_sampling(uncertainty.entropy),
    ),
    "committee": Strategy(
        "Committee",
        "the most divided vote of the tagger and three others, trained on samples of the labels",
        query_by_committee,
    ),
}
