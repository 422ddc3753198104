"""From an engine's scores to probabilities that mean what they say.

This is temperature scaling (Guo et al., 2017) with two additions. The temperature depends on how
familiar the word is, and some probability is kept for a tag that no neighbour suggested.
"""

import math
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct, structs
from numpy.typing import NDArray

from geiton.engines.base import Matches
from geiton.runtime.compiled import kernel

_LARGEST_WEIGHT = 30.0
_Weight = Annotated[float, Meta(ge=-_LARGEST_WEIGHT, le=_LARGEST_WEIGHT)]
_Weights = tuple[_Weight, _Weight, _Weight, _Weight]
_PRIOR_STRENGTH = 1.0


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Two linear functions of a word's predictors: a constant, unknown, rarity, and distance."""

    sharpness: _Weights = (0.0, 0.0, 0.0, 0.0)
    """The logarithm of the inverse temperature."""
    elsewhere: _Weights = (-7.0, 1.0, 2.0, 0.0)
    """The log odds of "none of these" against the best label."""
    say: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """The probabilities' say in the tag, beside the vote's. It is 1 in models of format 1."""

    def of_format_1(self) -> Self:
        """Keep the tags and confidences that a model had when the likeliest tag always won."""
        return structs.replace(self, say=1.0)

    @classmethod
    def fit(cls, matches: Matches, seen: NDArray[np.float32], right: NDArray[np.bool_]) -> Self:
        """Fit by likelihood. `right` is (words, width); a weak prior steadies small samples."""
        from scipy.optimize import minimize  # Slow to import, and tagging has no need of it.

        default = cls()
        prior = np.array([*default.sharpness, *default.elsewhere])
        predictors = np.array(list(map(_predictors, seen.tolist(), matches.distance.tolist())))
        gaps = _gaps(matches)
        outcomes = np.column_stack([right, ~right.any(axis=1)])

        def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            sharpness, elsewhere = np.clip(weights.reshape(2, -1) @ predictors.T, -30, 30)
            scaled = gaps * np.exp(sharpness)[:, None]
            odds = np.column_stack([np.exp(scaled) * (matches.labels >= 0), np.exp(elsewhere)])
            wanted = (odds + 1e-12) * outcomes
            total, hit = odds.sum(axis=1, keepdims=True), wanted.sum(axis=1, keepdims=True)
            d_logits = odds / total - odds * outcomes / hit
            gradient = (
                np.stack([(d_logits[:, :-1] * scaled).sum(axis=1), d_logits[:, -1]]) @ predictors
            )
            drift = weights - prior
            value = np.log(total / hit).sum() + _PRIOR_STRENGTH * drift @ drift / 2
            return value, gradient.ravel() + _PRIOR_STRENGTH * drift

        bounds = [(-_LARGEST_WEIGHT, _LARGEST_WEIGHT)] * len(prior)
        found = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds).x
        sharpness, elsewhere = found.round(4).reshape(2, -1).tolist()
        return cls(tuple(sharpness), tuple(elsewhere))

    def probabilities(self, matches: Matches, seen: NDArray[np.float32]) -> NDArray[np.float32]:
        """Give (words, width). `seen` counts each word's form among the examples."""
        shares = np.empty(matches.labels.shape, np.float32)
        _softmax(*matches[:3], seen, self.sharpness, self.elsewhere, shares)
        return shares


def uncertainty(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    """Score words by how narrowly their tag won: (words, width) -> (words,), from 0 to 1."""
    doubt: NDArray[np.float32] = 1 - probabilities[:, 0] + probabilities[:, 1]
    return np.maximum(np.minimum(doubt, 1), 0)


@kernel
def _predictors(seen: float, distance: float) -> _Weights:
    return 1.0, 1.0 if seen == 0 else 0.0, 1 / math.sqrt(1.0 + seen), min(distance, 2.0)


@kernel
def _softmax(
    labels: NDArray[np.int32],
    scores: NDArray[np.float32],
    distance: NDArray[np.float32],
    seen: NDArray[np.float32],
    sharpness: _Weights,
    elsewhere: _Weights,
    shares: NDArray[np.float32],
) -> None:
    for word in range(len(labels)):
        predictors, sharp, other = _predictors(seen[word], distance[word]), 0.0, 0.0
        for k in range(len(predictors)):
            sharp, other = (
                sharp + predictors[k] * sharpness[k],
                other + predictors[k] * elsewhere[k],
            )
        factor, total = np.float32(math.exp(min(sharp, 30))), math.exp(min(other, 30)) + 1e-30
        for k in range(labels.shape[1]):
            gap = scores[word, k] - scores[word, 0]
            shares[word, k] = math.exp(gap * factor) if labels[word, k] >= 0 else 0
            total += shares[word, k]
        for k in range(labels.shape[1]):
            shares[word, k] /= total


def _gaps(matches: Matches) -> NDArray[np.float32]:
    scores = np.where(matches.labels >= 0, matches.scores, np.float32(-1e4))
    gaps: NDArray[np.float32] = scores - scores[:, :1]
    return gaps
