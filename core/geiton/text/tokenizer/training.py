"""Fitting a `LinearModel` by L-BFGS. Cutting text needs none of this module's libraries."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit

from geiton.runtime.compiled import one_thread
from geiton.text.tokenizer.linear import SCALE, Decision, LinearModel

_MAX_ITERATIONS = 60
_SMALLEST_WEIGHT = 2

_Floats = NDArray[np.float64]


def fit(decisions: Iterable[Decision], l2_penalty: float) -> LinearModel:
    columns: defaultdict[str, int] = defaultdict(count().__next__)
    indices, row_ends, rows = array("i"), array("i", [0]), array("d")
    for features, answer, prior, follows in decisions:
        indices.extend(map(columns.__getitem__, features))
        row_ends.append(len(indices))
        rows.extend((answer, prior, follows))
    answers, priors, linked = np.asarray(rows).reshape(-1, 3).T
    matrix = csr_array((np.ones(len(indices)), indices, row_ends), (len(answers), len(columns)))
    steps = _steps(linked > 0)
    gold_pairs = float((answers[1:] * answers[:-1] * linked[1:]).sum())

    def loss(parameters: _Floats) -> tuple[float, _Floats]:
        logits, transition = matrix @ parameters[:-1] + priors, parameters[-1]
        log_partition, marginals, pairs = forward_backward(logits, transition, steps)
        value = log_partition - logits @ answers - transition * gold_pairs
        gradient = np.append(matrix.T @ (marginals - answers), pairs - gold_pairs)
        return value + l2_penalty / 2 * parameters @ parameters, gradient + l2_penalty * parameters

    options = {"maxiter": _MAX_ITERATIONS, "maxcor": 5, "ftol": 1e-5}
    with one_thread():
        best = minimize(
            loss, np.zeros(len(columns) + 1), jac=True, method="L-BFGS-B", options=options
        )
    *weights, transition = np.rint(best.x * SCALE).astype(int).tolist()
    named = zip(columns, weights, strict=True)
    kept = {name: weight for name, weight in named if abs(weight) >= _SMALLEST_WEIGHT}
    return LinearModel(kept, transition)


def _steps(linked: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """Give the second decision of every chain, then every third one, and so on."""
    linked = np.append(linked, False)
    steps, reached = [], np.flatnonzero(~linked[:-1])
    while (reached := reached[linked[reached + 1]] + 1).size:
        steps.append(reached)
    return steps


def forward_backward(
    logits: _Floats, transition: float, steps: list[NDArray[np.intp]]
) -> tuple[float, _Floats, float]:
    """Give the log partition function, each chance of a yes, and the expected pairs of yeses."""

    def message(odds: _Floats) -> _Floats:
        return np.logaddexp(0, odds + transition) - np.logaddexp(0, odds)

    forward, backward = logits.copy(), np.zeros_like(logits)
    for step in steps:
        forward[step] += message(forward[step - 1])
    for step in reversed(steps):
        backward[step - 1] = message(logits[step] + backward[step])
    marginals = expit(forward + backward)
    pairs = sum(marginals[step] @ expit(forward[step - 1] + transition) for step in steps)
    return float(np.logaddexp(0, forward).sum()), marginals, float(pairs)
