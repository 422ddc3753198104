"""The tokenizer's learned yes-or-no decisions: a linear model over named features.

Decisions that stand in a row form a linear-chain conditional random field (Lafferty et al., 2001).
For a lone decision, that is logistic regression. `training` fits the weights.
"""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

SCALE = 100
"""Weights are whole hundredths of a logit, so that every machine adds them up alike."""

_Weight = Annotated[int, Meta(ge=-(10**6), le=10**6)]


class Decision(NamedTuple):
    """A training example."""

    features: Sequence[str]
    answer: bool
    prior: float = 0
    """The logit before any feature counts: what the rules say."""
    follows: bool = False
    """Whether it is next in a chain to the example before it."""


class LinearModel(Struct, frozen=True):
    """Stored models hold these fields."""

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
            answers.append(lead + transition * answers[-1] > 0)
        return answers[:0:-1]
