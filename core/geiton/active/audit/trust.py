"""Weighing a tagger's guesses and a corpus's clues into the chance that each label is wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from geiton import labels
from geiton.active.audit.clues import Options, Table, clues, slip_chances
from geiton.active.guesses import Guesses
from geiton.active.words import Positions

USUAL_SLIPS = np.array([0.012, 0.006, 0.002], np.float32)
"""The share of labels that each kind of slip is taken to spoil, until the corpus says more."""
LEAST_PROBABILITY = 1e-4
MAX_FITTED_WORDS = 40_000
STIFFNESS = 10.0
"""Keeps the weights near "believe the tagger" in a corpus too small to teach better ones."""
_ROUNDS = 8


@dataclass(frozen=True)
class Verdicts:
    """For each labelled word: the chance that its label is wrong, and the best other tag."""

    positions: Positions
    scores: NDArray[np.float32]
    suggestions: NDArray[np.int32]
    """Indices into the guesses' tags; -1 where every guess agrees with the label."""


def weigh(guesses: Guesses) -> Verdicts:
    """Judge every label by out-of-fold guesses, whose tags must include all of the labels."""
    options, fits = _options(guesses)
    guessed = np.pad(guesses.probabilities[options.positions], ((0, 0), (0, 1)))
    signals = np.stack([np.log(guessed + LEAST_PROBABILITY), *clues(options)], axis=2)
    chances = slip_chances(options)
    barred = np.where(options.tags < 0, -np.inf, 0).astype(np.float32)
    # The last column exists only because it is the label, and would teach just that.
    fair = np.flatnonzero(fits[:, :-1].any(axis=1))
    fair = fair[:: 1 + len(fair) // MAX_FITTED_WORDS]
    slip = USUAL_SLIPS @ chances[:, fair]
    weights = _fit(signals[fair, :-1], barred[fair, :-1], fits[fair, :-1], slip)
    belief = softmax(signals @ weights + barred, axis=1)
    rivals = np.where(fits | (options.tags < 0), -1, belief)
    scores = _chance_of_slip(
        (belief * fits).sum(axis=1), chances * np.maximum(rivals, 0).sum(axis=1)
    )
    best = options.tags[np.arange(len(rivals)), rivals.argmax(axis=1)]
    return Verdicts(options.positions, scores, np.where(rivals.max(axis=1) < 0, -1, best))


def _chance_of_slip(right: NDArray[np.float32], wrong: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply Bayes's rule, estimating by EM how often this corpus slips in each way.

    `right` is (words,) and `wrong` is (kinds, words): how well each account explains the label.
    """
    rates = USUAL_SLIPS
    for _ in range(_ROUNDS):
        blame = rates[:, None] * wrong / (rates @ wrong + right)
        rates = (USUAL_SLIPS + 2 * blame.mean(axis=1)) / 3
    scores: NDArray[np.float32] = blame.sum(axis=0)
    return scores


def _options(guesses: Guesses) -> tuple[Options, NDArray[np.bool_]]:
    """Give each word's guesses, then its label if they lack it; mark those that fit the label."""
    words, names = guesses.words, guesses.tags
    positions = np.flatnonzero(words.tagged(bool))
    label = guesses.labels()[positions]
    candidates = guesses.candidates[positions]
    pairs, inverse = np.unique(
        label[:, None] * (len(names) + 1) + candidates + 1, return_inverse=True
    )
    agreeing = [
        guess > 0 and labels.agree(names[given], names[guess - 1])
        for given, guess in zip(*np.divmod(pairs, len(names) + 1), strict=True)
    ]
    fits = np.array(agreeing)[inverse]
    missed = ~fits.any(axis=1)
    fits = np.column_stack([fits, missed])
    tags = np.column_stack([candidates, np.where(missed, label, -1)]).astype(np.int32)
    return Options(words, positions, names, tags, fits.argmax(axis=1)), fits


def _fit(
    signals: NDArray[np.float32], barred: Table, fits: NDArray[np.bool_], slip: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Find the weights that make the labels likeliest, allowing that some are slips."""
    start: NDArray[np.float64] = np.eye(signals.shape[2])[0]
    if not len(signals):
        return start.astype(np.float32)
    flat = signals.reshape(-1, len(start))

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = (flat @ weights.astype(np.float32)).reshape(fits.shape)
        belief = softmax(odds + barred, axis=1)
        right = (belief * fits).sum(axis=1)
        likelihood = right + slip * (1 - right)
        pull = belief * (fits - right[:, None]) * ((1 - slip) / likelihood)[:, None]
        drift = weights - start
        value = STIFFNESS * drift @ drift / 2 - np.log(likelihood).sum(dtype=float)
        return float(value), STIFFNESS * drift - pull.ravel() @ flat

    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    weights: NDArray[np.float32] = found.x.astype(np.float32)
    return weights
