"""What the audit's models of tags and of trees share: learning from labels that may be noise."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from geiton import labels
from geiton.active.corpus import encode

PRIOR_RATES = np.array([0.012, 0.006, 0.002], np.float32)
"""The share of labels that each kind of noise is taken to spoil, until the corpus says more."""
L2_PENALTY = 10.0
"""Keeps the weights near the prior ones in a corpus too small to teach better ones."""
MAX_ATTRIBUTES = 16
_EM_ITERATIONS = 8


def fit_weights(
    features: NDArray[np.float32],
    mask: NDArray[np.float32],
    fits: NDArray[np.bool_],
    noise: NDArray[np.float32],
    prior: Sequence[float] = (),
) -> NDArray[np.float32]:
    """Find the weights that make the labels likeliest, allowing that some are noise.

    `features` is (words, candidates, features). `prior` has the first weights; the others are 0.
    """
    from scipy.optimize import minimize
    from scipy.special import softmax

    start = np.zeros(features.shape[2])
    start[: len(prior)] = prior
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


def posterior_error(right: NDArray[np.float32], wrong: NDArray[np.float32]) -> NDArray[np.float32]:
    """Apply Bayes's rule, estimating by EM the rate of each kind of noise in this corpus.

    `right` is (words,) and `wrong` is (kinds, words): the label's likelihood in each case.
    """
    rates = PRIOR_RATES
    for _ in range(_EM_ITERATIONS):
        responsibilities = rates[:, None] * wrong / (rates @ wrong + right)
        rates = (PRIOR_RATES + 2 * responsibilities.mean(axis=1)) / 3
    scores: NDArray[np.float32] = responsibilities.sum(axis=0)
    return scores


def attributes(names: Sequence[str]) -> NDArray[np.int64]:
    """Give (attributes, tags) codes for the commonest attributes; 0 where a tag has no value."""
    features = [dict(labels.parse(name).features) for name in names]
    commonest = Counter(name for tag in features for name in tag).most_common(MAX_ATTRIBUTES)
    return np.array(
        [encode([None, *(tag.get(name) for tag in features)])[0][1:] for name, _ in commonest]
    )
