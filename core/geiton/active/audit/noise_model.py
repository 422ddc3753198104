"""Weighing a tagger's guesses and a corpus's clues into the chance that each label is wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

from geiton import labels
from geiton.active.audit.context_features import (
    CandidateTags,
    FeatureMatrix,
    context_features,
    noise_likelihoods,
)
from geiton.active.predictions import CorpusPredictions
from geiton.active.words import Positions

PRIOR_NOISE_RATES = np.array([0.012, 0.006, 0.002], np.float32)
"""The share of labels that each kind of slip is taken to spoil, until the corpus says more."""
LEAST_PROBABILITY = 1e-4
MAX_FITTED_WORDS = 40_000
L2_PENALTY = 10.0
"""Keeps the weights near "believe the tagger" in a corpus too small to teach better ones."""
_EM_ITERATIONS = 8


@dataclass(frozen=True)
class LabelErrors:
    """For each labelled word: the chance that its label is wrong, and the best other tag."""

    positions: Positions
    scores: NDArray[np.float32]
    suggestions: NDArray[np.int32]
    """Indices into the guesses' tags; -1 where every guess agrees with the label."""


def estimate_errors(predictions: CorpusPredictions) -> LabelErrors:
    """Judge every label by out-of-fold guesses, whose tags must include all of the labels."""
    options, fits = _options(predictions)
    guessed = np.pad(predictions.probabilities[options.positions], ((0, 0), (0, 1)))
    features = np.stack([np.log(guessed + LEAST_PROBABILITY), *context_features(options)], axis=2)
    likelihoods = noise_likelihoods(options)
    mask = np.where(options.tags < 0, -np.inf, 0).astype(np.float32)
    # The last column exists only because it is the label, and would teach just that.
    fair = np.flatnonzero(fits[:, :-1].any(axis=1))
    fair = fair[:: 1 + len(fair) // MAX_FITTED_WORDS]
    noise = PRIOR_NOISE_RATES @ likelihoods[:, fair]
    weights = _fit(features[fair, :-1], mask[fair, :-1], fits[fair, :-1], noise)
    probabilities = softmax(features @ weights + mask, axis=1)
    rivals = np.where(fits | (options.tags < 0), -1, probabilities)
    scores = _posterior_error(
        (probabilities * fits).sum(axis=1), likelihoods * np.maximum(rivals, 0).sum(axis=1)
    )
    best = options.tags[np.arange(len(rivals)), rivals.argmax(axis=1)]
    return LabelErrors(options.positions, scores, np.where(rivals.max(axis=1) < 0, -1, best))


def _posterior_error(right: NDArray[np.float32], wrong: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply Bayes's rule, estimating by EM how often this corpus slips in each way.

    `right` is (words,) and `wrong` is (kinds, words): how well each account explains the label.
    """
    rates = PRIOR_NOISE_RATES
    for _ in range(_EM_ITERATIONS):
        responsibilities = rates[:, None] * wrong / (rates @ wrong + right)
        rates = (PRIOR_NOISE_RATES + 2 * responsibilities.mean(axis=1)) / 3
    scores: NDArray[np.float32] = responsibilities.sum(axis=0)
    return scores


def _options(predictions: CorpusPredictions) -> tuple[CandidateTags, NDArray[np.bool_]]:
    """Give each word's guesses, then its label if they lack it; mark those that fit the label."""
    words, names = predictions.words, predictions.tags
    positions = np.flatnonzero(words.tagged(bool))
    label = predictions.labels()[positions]
    candidates = predictions.candidates[positions]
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
    return CandidateTags(words, positions, names, tags, fits.argmax(axis=1)), fits


def _fit(
    features: NDArray[np.float32],
    mask: FeatureMatrix,
    fits: NDArray[np.bool_],
    noise: NDArray[np.float32],
) -> NDArray[np.float32]:
    """Find the weights that make the labels likeliest, allowing that some are slips."""
    start: NDArray[np.float64] = np.eye(features.shape[2])[0]
    if not len(features):
        return start.astype(np.float32)
    flat = features.reshape(-1, len(start))

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = (flat @ weights.astype(np.float32)).reshape(fits.shape)
        probabilities = softmax(logits + mask, axis=1)
        right = (probabilities * fits).sum(axis=1)
        likelihood = right + noise * (1 - right)
        d_logits = probabilities * (fits - right[:, None]) * ((1 - noise) / likelihood)[:, None]
        drift = weights - start
        value = L2_PENALTY * drift @ drift / 2 - np.log(likelihood).sum(dtype=float)
        return float(value), L2_PENALTY * drift - d_logits.ravel() @ flat

    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    weights: NDArray[np.float32] = found.x.astype(np.float32)
    return weights
