"""What the parts of a tokenizer share in learning from a corpus: counts, and a linear model.

The model makes yes-or-no decisions from named features. Decisions that stand in a row form a
linear-chain conditional random field (Lafferty et al., 2001). For one alone, that is logistic
regression.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import count, pairwise, repeat
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from geiton.document import Sentence
from geiton.kernels.compiler import one_thread

Choice = TypeVar("Choice")
_Weight = Annotated[int, Meta(ge=-(10**6), le=10**6)]
_Floats = NDArray[np.float64]

SCALE = 100
"""Weights are whole hundredths of a logit, so that every machine adds them up alike."""
_MIN_WEIGHT = 2
_MAX_ITERATIONS = 60
_MIN_POSITIVES = 3
_MIN_POSITIVE_RATIO = 0.01
_NEVER_AFTER_A_SPACE = frozenset(".,")


def with_real_text(sentences: Sequence[Sentence]) -> list[bool]:
    """Tell the sentences whose text is as it was written from those that came as bare words.

    The second kind shows which words exist, but nothing about where a text is cut.
    """
    glued = [
        any(left[1] == right[0] for left, right in pairwise(sentence.spans))
        for sentence in sentences
    ]
    spaced = [
        not is_glued and not _NEVER_AFTER_A_SPACE.isdisjoint(sentence.forms[1:])
        for sentence, is_glued in zip(sentences, glued, strict=True)
    ]
    if sum(glued) <= sum(spaced):
        return glued
    return [not is_spaced for is_spaced in spaced]


def clear_winner(votes: Counter[Choice], usual: Choice, margin: int) -> Choice | None:
    """Give the commonest choice, if it leads the usual one by at least `margin`."""
    winner, count = votes.most_common(1)[0]
    return winner if count - votes[usual] >= margin else None


def frequent_kinds(answers: Counter[tuple[str, bool]]) -> frozenset[str]:
    """From counts of (kind, answer), give the kinds where yes is common enough to learn."""
    return frozenset(
        kind
        for (kind, answer), count in answers.items()
        if answer and count >= max(_MIN_POSITIVES, _MIN_POSITIVE_RATIO * answers[kind, False])
    )


class Decision(NamedTuple):
    """A training example."""

    features: Sequence[str]
    answer: bool
    prior: float = 0
    """The logit before any feature counts: what the rules say."""
    follows: bool = False
    """Whether it is next in a chain to the example before it."""


class LinearModel(Struct, frozen=True):
    """A weight for each feature. Stored models hold these fields."""

    weights: dict[str, _Weight] = {}
    transition: _Weight = 0
    """What a yes adds to the logit of a yes next to it."""

    def logit(self, features: Iterable[str]) -> float:
        return sum(map(self.weights.get, features, repeat(0))) / SCALE

    def decode(self, logits: Iterable[float]) -> list[bool]:
        """Give a chain's likeliest answers, by the Viterbi algorithm on the odds of a yes."""
        transition = self.transition / SCALE
        leads, carried = [], 0.0
        for logit in logits:
            lead = logit + carried
            carried = max(lead + transition, 0) - max(lead, 0)
            leads.append(lead)
        answers = [False]
        for lead in reversed(leads):
            answers.append((lead + transition if answers[-1] else lead) > 0)
        return answers[:0:-1]


def fit(decisions: Iterable[Decision], l2_penalty: float) -> LinearModel:
    """Fit a model by L-BFGS, and drop the weights that round to almost nothing."""
    # SciPy is slow to import, and tagging does not need it.
    from scipy.optimize import minimize
    from scipy.sparse import csr_array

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
    kept = {name: weight for name, weight in named if abs(weight) >= _MIN_WEIGHT}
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
    from scipy.special import expit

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
