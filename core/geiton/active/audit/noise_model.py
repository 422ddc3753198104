"""The probability that each label is wrong.

A log-linear model over the tagger's probabilities and the context gives each word's true tag. Its
label is that tag, or else noise, as in robust logistic regression (Bootkrajang and Kabán, 2012).
"""

from collections.abc import Sequence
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
    pmi,
)
from geiton.active.predictions import CorpusPredictions
from geiton.active.words import Codes, Positions, joint

PRIOR_NOISE_RATES = np.array([0.012, 0.006, 0.002], np.float32)
"""The share of labels that each kind of noise is taken to spoil, until the corpus says more."""
LEAST_PROBABILITY = 1e-4
RULED_OUT = 0.01
UNLIKELY = 0.05
NEW_TAG_NOISE_RATE = 0.01
COMMON_FORM = 10
MAX_FITTED_WORDS = 40_000
PRIOR_WEIGHTS = (1.0, 0.5)
"""Of the tagger's log probability, and of the form's labels elsewhere. Other features have 0."""
L2_PENALTY = 10.0
"""Keeps the weights near the prior ones in a corpus too small to teach better ones."""
_EM_ITERATIONS = 8


@dataclass(frozen=True)
class LabelErrors:
    """For each labelled word: the probability that its label is wrong, and the best other tag."""

    positions: Positions
    scores: NDArray[np.float32]
    suggestions: NDArray[np.int32]
    """Indices into the predictions' tags; -1 where every candidate agrees with the label."""


def estimate_errors(
    predictions: CorpusPredictions,
    unseen: NDArray[np.float32],
    cue_sets: Sequence[Sequence[Codes]] = (),
) -> LabelErrors:
    """Judge every label by out-of-fold predictions, whose tags must include all of the labels.

    `unseen` is the probability of each label that the tagger could not have proposed. Each set of
    cues gives one more model, with those cues as features too, and the models are averaged.
    """
    options, fits = _options(predictions)
    here = options.positions
    tagger = np.column_stack([predictions.probabilities[here], unseen[here]])
    shared = [np.log(tagger + LEAST_PROBABILITY), *context_features(options)]
    likelihoods = noise_likelihoods(options)
    new_for_form = _new_tag_error(options)
    is_rival = ~fits & (options.tags >= 0)
    scores, rivals, blind_spot = [], [], None
    for cues in ((), *cue_sets):
        features = np.stack([*shared, *(pmi(options, c[here], options.tags) for c in cues)], axis=2)
        probabilities = _true_tag_probabilities(features, options, fits, likelihoods)
        right, rival = (probabilities * fits).sum(axis=1), probabilities * is_rival
        if blind_spot is None:
            blind_spot = _blind_spot(options, right) * likelihoods.mean(axis=0)
        posterior = _posterior_error(right + blind_spot, likelihoods * rival.sum(axis=1))
        scores.append(np.maximum(posterior, new_for_form * (right < UNLIKELY)))
        rivals.append(rival)
    best = options.tags[np.arange(len(here)), np.where(is_rival, sum(rivals), -1).argmax(axis=1)]
    return LabelErrors(here, np.mean(scores, axis=0), np.where(is_rival.any(axis=1), best, -1))


def _true_tag_probabilities(
    features: NDArray[np.float32],
    options: CandidateTags,
    fits: NDArray[np.bool_],
    likelihoods: NDArray[np.float32],
) -> FeatureMatrix:
    mask = np.where(options.tags < 0, -np.inf, 0).astype(np.float32)
    # The last column exists only because it is the label, and would teach just that.
    fair = np.flatnonzero(fits[:, :-1].any(axis=1))
    fair = fair[:: 1 + len(fair) // MAX_FITTED_WORDS]
    noise = PRIOR_NOISE_RATES @ likelihoods[:, fair]
    weights = _fit(features[fair, :-1], mask[fair, :-1], fits[fair, :-1], noise)
    probabilities: FeatureMatrix = softmax(features @ weights + mask, axis=1)
    return probabilities


def _blind_spot(options: CandidateTags, right: NDArray[np.float32]) -> NDArray[np.float32]:
    """Estimate, for each word, how often the model all but rules out a label that is right.

    Noise strikes rare and common forms alike, so what rare ones have more of is the model's fault.
    """
    form = options.words.form[options.positions]
    counts, ruled_out = np.bincount(form)[form], right < RULED_OUT
    rare, common = (
        ruled_out[some].sum() / (some.sum() + 1) for some in (counts == 1, counts > COMMON_FORM)
    )
    rates: NDArray[np.float32] = (max(rare - common, 0) / counts**2).astype(np.float32)
    return rates


def _new_tag_error(options: CandidateTags) -> NDArray[np.float32]:
    """Doubt a tag that a form has only once, the more so the less often the form takes a new one.

    That rate is Witten and Bell's (1991): its other tags, out of those and its other uses.
    """
    form = options.words.form[options.positions]
    pairs = joint(form, options.label)
    other_tags = np.bincount(form[np.unique(pairs, return_index=True)[1]])[form] - 1
    novelty = other_tags / np.maximum(other_tags + np.bincount(form)[form] - 1, 1)
    lone = (np.bincount(pairs)[pairs] == 1) & (other_tags > 0)
    return np.where(lone, NEW_TAG_NOISE_RATE / (NEW_TAG_NOISE_RATE + novelty), 0).astype(np.float32)


def _posterior_error(right: NDArray[np.float32], wrong: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply Bayes's rule, estimating by EM the rate of each kind of noise in this corpus.

    `right` is (words,) and `wrong` is (kinds, words): how well each account explains the label.
    """
    rates = PRIOR_NOISE_RATES
    for _ in range(_EM_ITERATIONS):
        responsibilities = rates[:, None] * wrong / (rates @ wrong + right)
        rates = (PRIOR_NOISE_RATES + 2 * responsibilities.mean(axis=1)) / 3
    scores: NDArray[np.float32] = responsibilities.sum(axis=0)
    return scores


def _options(predictions: CorpusPredictions) -> tuple[CandidateTags, NDArray[np.bool_]]:
    """Give each word's candidates, then its label if they lack it; mark those that fit it."""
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
    """Find the weights that make the labels likeliest, allowing that some are noise."""
    start = np.zeros(features.shape[2])
    start[: len(PRIOR_WEIGHTS)] = PRIOR_WEIGHTS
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
