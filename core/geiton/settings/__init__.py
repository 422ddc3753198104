"""What a tagger learns and how. Settings are plain data, and every version stores its own."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from geiton.errors import InvalidInputError
from geiton.settings.features import Feature

# The learned engine's part of a model's settings.


MAX_VOTERS = 32
"""The most neighbours that vote for one word, so that a reply can list them all."""

LearnedVotes = Literal["exponential", "inverse", "majority"]


class LearnedOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Options of the learned engine. The defaults serve every language."""

    passes: Annotated[int, Meta(ge=1, le=200)] | None = None
    """Passes over the corpus. Left out, they follow from its size."""
    search: Literal["condensed", "exact"] = "condensed"
    """`exact` compares each word with every example, which is much slower and no better."""
    k: Annotated[int, Meta(ge=1, le=MAX_VOTERS)] = 12
    """The number of nearest examples that vote."""
    votes: LearnedVotes = "exponential"
    """A vote at cosine distance d is exp(-decay × d), 1 / (d + 0.01), or 1."""
    decay: Annotated[float, Meta(gt=0, le=1_000)] = 40.0

    def __post_init__(self) -> None:
        # Python callers pass no other check, and compiled code would trust the number.
        if not 1 <= self.k <= MAX_VOTERS:
            raise ValueError(f"k is {self.k}, and must be from 1 to {MAX_VOTERS}")


# The classic engine's settings.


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


# The pretrained engine's part of a model's settings.


MAX_LAYER = 100
Layer = Annotated[int, Meta(ge=0, le=MAX_LAYER)]


class PretrainedOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Options of the pretrained engine. The `learned` options apply to it too."""

    encoder: Annotated[str, Meta(min_length=1, max_length=1_000)] = "FacebookAI/xlm-roberta-base"
    """A Hugging Face encoder's name, or a folder that holds one."""
    revision: Annotated[str, Meta(pattern=r"^\w[\w:-]*([./][\w-]+)*$", max_length=200)] | None = (
        None
    )
    """A branch, tag or commit; for a folder, its checksum. A trained model has the exact one."""
    layers: Annotated[tuple[Layer, ...], Meta(min_length=1, max_length=MAX_LAYER)] | None = None
    """The layers whose mean is used; 0 is the embeddings. Left out, they follow from the depth."""
    quantised: bool | None = None
    """Whether a CPU that is quick at it encodes in 8 bits. Left out, it does."""


Task = Literal["morphology", "upos", "xpos", "entities"]
EngineName = Literal["learned", "classic", "pretrained"]
LANGUAGE_PATTERN = r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}$"
MAX_FEATURES = 200
ListName = Annotated[str, Meta(min_length=1, max_length=100)]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A tagger's settings. Read untrusted values with `read_settings`, which checks them."""

    language: Annotated[str, Meta(pattern=LANGUAGE_PATTERN)] | None = None
    """Chooses tokenising and spelling rules, and nothing else."""
    task: Task = "morphology"
    """The label: UPOS with features, UPOS alone, XPOS, or named entities in IOB2."""
    column: Annotated[str, Meta(min_length=1, max_length=100)] | None = None
    """Takes the label from this column, or MISC key, in place of the task's usual one."""
    engine: EngineName = "learned"
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    features: Annotated[tuple[Feature, ...], Meta(max_length=MAX_FEATURES)] | None = None
    """The classic engine's features, in place of its default set."""
    extra_features: Annotated[tuple[Feature, ...], Meta(max_length=MAX_FEATURES)] = ()
    """Features that any engine uses beside its own. Accepted suggestions go here."""
    word_lists: Annotated[dict[ListName, tuple[str, ...]], Meta(max_length=MAX_FEATURES)] = {}
    """Named lists of words. Being on a list is a feature for any engine."""
    learned: LearnedOptions = field(default_factory=LearnedOptions)
    classic: ClassicOptions = field(default_factory=ClassicOptions)
    pretrained: PretrainedOptions = field(default_factory=PretrainedOptions)

    def __post_init__(self) -> None:
        for feature in (*(self.features or ()), *self.extra_features):
            if feature.word_list is not None and feature.word_list not in self.word_lists:
                raise InvalidInputError(
                    f"The settings have no word list {feature.word_list!r}. Add it to `word_lists`."
                )


def read_settings(values: Mapping[str, Any]) -> Settings:
    """Make settings from plain data, such as parsed JSON, and check them."""
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"The settings are not valid: {error}.") from error
