"""The classic engine's settings."""

import sys
from typing import Annotated, Literal

from msgspec import Meta, Struct

from geiton.settings.features import Feature

MAX_K = 1_000
MAX_VALUE_DISTANCES = 20_000

Weights = Literal["none", "information_gain", "gain_ratio"]
Votes = Literal["majority", "inverse", "linear", "exponential"]
Ties = Literal["frequency", "proportional", "order"]
Count = Annotated[int, Meta(ge=1, le=MAX_K)]
Pruning = Annotated[float, Meta(ge=0, le=4)]
Positive = Annotated[float, Meta(gt=0, le=1_000)]


class Method(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How to find neighbours and count their votes. The defaults are TiMBL's."""

    metric: Literal["overlap", "mvdm"] = "overlap"
    min_count: Annotated[int, Meta(ge=1, le=1_000_000)] = 1
    """Under MVDM, a value that is rarer than this is at distance 1 from every other."""
    weights: Weights = "gain_ratio"
    k: Count = 1
    k_counts: Literal["distances", "neighbors"] = "distances"
    """Either way, all the examples at the last distance vote."""
    votes: Votes = "majority"
    smoothing: Positive = sys.float_info.epsilon
    """An `inverse` vote is 1 / (distance + smoothing)."""
    decay: Positive = 1.0
    power: Positive = 1.0
    """An `exponential` vote is exp(-decay × distance ** power)."""
    ties: Ties = "order"
    """What settles a tie that k + 1 does not. `frequency`: the commoner class, then chance.
    `order`: the commoner class, then the first. `proportional`: chance, by class frequency."""
    pruning: Pruning = 0.0
    """0 searches exactly. More gives up sooner on examples that differ in the heavy features."""

    def __post_init__(self) -> None:
        # Python callers pass no other check, and compiled code would trust the number.
        if not 1 <= self.k <= MAX_K:
            raise ValueError(f"k is {self.k}, and must be from 1 to {MAX_K:,}")


class ValueDistance(Struct, frozen=True, forbid_unknown_fields=True):
    """A distance between two values of one feature, in place of the metric's."""

    feature: Feature
    values: tuple[str, str]
    distance: Annotated[float, Meta(ge=0, le=1)]

    def __post_init__(self) -> None:
        if self.values[0] == self.values[1]:
            raise ValueError(f"a value is at distance 0 from itself; {self.values[0]!r} is twice")
        if self.feature.kind == "length":
            raise ValueError("lengths are numbers, and take no table of value distances")


class ClassicOptions(Method, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The method, with defaults that suit tagging."""

    metric: Literal["overlap", "mvdm"] = "mvdm"
    k: Count = 15
    k_counts: Literal["distances", "neighbors"] = "neighbors"
    votes: Votes = "linear"
    smoothing: Positive = 0.01
    decay: Positive = 7.0
    pruning: Pruning = 0.5
    ties: Ties = "frequency"
    rare: Annotated[int, Meta(ge=1)] = 5
    """Words with up to this many labelled examples make the memory for unknown words."""
    settled: Annotated[int, Meta(ge=1)] | None = 10
    """A form with this many examples, all with one tag, takes that tag without a search."""
    tune: Literal["none", "k", "all"] = "none"
    """What cross-validation chooses: k alone, or the metric, weights and votes too."""
    folds: Annotated[int, Meta(ge=2, le=10)] = 5
    value_distances: Annotated[tuple[ValueDistance, ...], Meta(max_length=MAX_VALUE_DISTANCES)] = ()
