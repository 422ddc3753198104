"""What a tagger learns and how. Settings are plain data, and every version stores its own."""

import keyword
import re
import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec
from more_itertools import duplicates_everseen
from msgspec import Meta, Struct, field, structs

from geiton.document import ENTITIES, LEMMAS, MORPHOLOGY, SYNTAX, UNNAMED, UPOS, XPOS
from geiton.errors import InvalidInputError, hinted
from geiton.settings.features import Feature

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


MAX_LAYER = 100
_EncoderLayer = Annotated[int, Meta(ge=0, le=MAX_LAYER)]


class PretrainedOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Options of the pretrained engine. The `learned` options apply to it too."""

    encoder: Annotated[str, Meta(min_length=1, max_length=1_000)] = "FacebookAI/xlm-roberta-base"
    """A Hugging Face encoder's name, or a folder that holds one."""
    revision: Annotated[str, Meta(pattern=r"^\w[\w:-]*([./][\w-]+)*$", max_length=200)] | None = (
        None
    )
    """A branch, tag or commit; for a folder, its checksum. A trained model has the exact one."""
    layers: (
        Annotated[tuple[_EncoderLayer, ...], Meta(min_length=1, max_length=MAX_LAYER)] | None
    ) = None
    """The layers whose mean is used; 0 is the embeddings. Left out, they follow from the depth."""
    quantised: bool | None = None
    """Whether a CPU that is quick at it encodes in 8 bits. Left out, it does."""


KindName = Literal["tag", "span", "lemma", "arc"]
EngineName = Literal["learned", "classic", "pretrained"]
_PARSING_ENGINES = ("learned", "pretrained")
LANGUAGE_PATTERN = r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,4}$"
MAX_FEATURES = 200
ListName = Annotated[str, Meta(min_length=1, max_length=100)]

MAX_LAYERS = 20
ColumnName = Annotated[str, Meta(min_length=1, max_length=100)]
CONLLU_COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
# A layer's name is also a field of each word, in a reply and in Python.
_LAYER_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
_RESERVED_ENDINGS = ("_confidence", "_alternatives", "_neighbors", "_decided_by")
_RESERVED_NAMES = (
    *("form", "start", "end", "token", "tag", "tags", "feats", "lemma", "entity", "head", "deprel"),
    *("confidence", "uncertainty", "known", "alternatives", "neighbors", "decided_by", "foreign"),
    *("parts", "id", "sentence", "suggestion", "prediction"),
)


class Layer(Struct, frozen=True, forbid_unknown_fields=True):
    """One kind of annotation. `geiton.layers` has the rules that go with each `kind`."""

    name: str
    kind: KindName = "tag"
    """`tag` gives each word one label. `span` marks runs of words, with IOB2 tags."""
    column: ColumnName | None = None
    """The column or key of MISC that holds its labels in a file. By default it is the name."""

    @property
    def is_tagged(self) -> bool:
        """Whether its labels come from a tag set, as those of the kinds `tag` and `span` do."""
        return self.kind in ("tag", "span")

    @property
    def conllu_columns(self) -> tuple[str, ...]:
        """The columns of CoNLL-U that hold its labels, or else its key in MISC."""
        # A number counts the columns of a column file, and says nothing of CoNLL-U.
        if self.column is None or self.column.isdecimal():
            return _USUAL_COLUMNS.get(self.name) or _conllu_column(self.name)
        return _conllu_column(self.column)


def _conllu_column(name: str) -> tuple[str]:
    if name.upper() in ("ID", "FORM", "MISC", "SPACEAFTER"):
        raise InvalidInputError(
            f"{name!r} cannot hold the labels. Name one of {', '.join(CONLLU_COLUMNS[2:-1])}, "
            "or a key in MISC such as NER."
        )
    return (name.upper() if name.upper() in CONLLU_COLUMNS else re.sub(r"[\s|=]", "_", name),)


_USUAL_COLUMNS = {
    MORPHOLOGY: ("UPOS", "FEATS"),
    LEMMAS: ("LEMMA",),
    ENTITIES: ("NER",),
    SYNTAX: ("HEAD", "DEPREL"),
}
BUILT_IN_LAYERS = {
    layer.name: layer
    for layer in (
        Layer(MORPHOLOGY),
        Layer(UPOS),
        Layer(LEMMAS, "lemma"),
        Layer(XPOS),
        Layer(ENTITIES, "span"),
        Layer(SYNTAX, "arc"),
    )
}


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, dict=True):
    """A tagger's settings. Read untrusted values with `read_settings`, which checks them."""

    language: Annotated[str, Meta(pattern=LANGUAGE_PATTERN)] | None = None
    """Chooses tokenising and spelling rules, and nothing else."""
    task: str = MORPHOLOGY
    """The main layer: `morphology` (UPOS with features), `upos`, `xpos`, `entities` or your own."""
    column: ColumnName | None = None
    """Takes the main layer's labels from this column, or MISC key, in place of its usual one."""
    layers: Annotated[tuple[str | Layer, ...], Meta(max_length=MAX_LAYERS)] = ()
    """Declares layers of your own. Plain names limit a model to those, your own and the main one;
    without any, it learns every layer that its corpus has."""
    engine: EngineName = "learned"
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    features: Annotated[tuple[Feature, ...], Meta(max_length=MAX_FEATURES)] | None = None
    """The classic engine's features, in place of its default set."""
    extra_features: Annotated[tuple[Feature, ...], Meta(max_length=MAX_FEATURES)] = ()
    """Features that any engine uses beside its own. Accepted suggestions go here."""
    word_lists: Annotated[dict[ListName, tuple[str, ...]], Meta(max_length=MAX_FEATURES)] = {}
    """Named lists of words or longer names. Being on a list is a feature for any engine."""
    learned: LearnedOptions = field(default_factory=LearnedOptions)
    classic: ClassicOptions = field(default_factory=ClassicOptions)
    pretrained: PretrainedOptions = field(default_factory=PretrainedOptions)

    def __post_init__(self) -> None:
        for feature in (*(self.features or ()), *self.extra_features):
            if feature.word_list is not None and feature.word_list not in self.word_lists:
                raise InvalidInputError(
                    f"The settings have no word list {feature.word_list!r}. Add it to `word_lists`."
                )
        self._check_layers()

    def _check_layers(self) -> None:
        own = [layer for layer in self.layers if isinstance(layer, Layer)]
        for layer in own:
            is_taken = layer.name in _RESERVED_NAMES or layer.name in BUILT_IN_LAYERS
            is_taken |= keyword.iskeyword(layer.name) or layer.name.endswith(_RESERVED_ENDINGS)
            if is_taken or not _LAYER_NAME.fullmatch(layer.name):
                raise InvalidInputError(
                    f"{layer.name[:60]!r} cannot name a layer of your own. Use lower-case Latin "
                    "letters, digits and underscores, and no name that a layer or a word's field "
                    "has already."
                )
            if not layer.is_tagged:
                raise InvalidInputError(f"The kind of {layer.name!r} must be `tag` or `span`.")
        for names in (layer.name for layer in own), (o.conllu_columns[0].upper() for o in own):
            for name in duplicates_everseen(names):
                raise InvalidInputError(f"Two layers have the name or the column {name!r}.")
        if not self.layer(self.task).is_tagged:
            raise InvalidInputError(f"The task is a layer of tags or spans, not {self.task!r}.")
        for name in self._listed:
            self.layer(name)

    @property
    def _listed(self) -> list[str]:
        return [name for name in self.layers if isinstance(name, str)]

    @cached_property
    def _layers(self) -> dict[str, Layer]:
        known = BUILT_IN_LAYERS | {own.name: own for own in self.layers if isinstance(own, Layer)}
        if self.column and self.task in known:
            known[self.task] = structs.replace(known[self.task], column=self.column)
        return known

    def layer(self, name: str | None = None) -> Layer:
        """Give the layer of this name, or the main one."""
        name = self.task if name in (None, UNNAMED) else str(name)
        if name not in self._layers:
            raise InvalidInputError(
                hinted(
                    f"There is no layer {name[:60]!r}. Choose from {', '.join(self._layers)}, or "
                    "declare your own.",
                    'Put it in the setting `layers`, as in {"name": "chunk", "kind": "tag"}.',
                )
            )
        return self._layers[name]

    @cached_property
    def stored_layers(self) -> tuple[Layer, ...]:
        """The layers that are read from files and kept, the main one first.

        Of two that would share a column, the first has it. With `column`, the other usual layers
        of tags are read only if `layers` names them.
        """
        own = [layer.name for layer in self.layers if isinstance(layer, Layer)]
        usual = (LEMMAS, SYNTAX) if self.column else BUILT_IN_LAYERS
        found: list[Layer] = []
        taken: set[str] = set()
        for layer in map(self.layer, dict.fromkeys([self.task, *own, *self._listed, *usual])):
            if taken.isdisjoint(columns := [column.upper() for column in layer.conllu_columns]):
                found.append(layer)
                taken.update(columns)
        return tuple(found)

    @cached_property
    def learned_layers(self) -> tuple[Layer, ...]:
        """The layers that a model learns, where it has labels for them.

        The classic engine cannot parse, so its models have syntax only if `layers` names it.
        """
        unwanted = set() if self.engine in _PARSING_ENGINES else {SYNTAX}
        if self._listed:
            unwanted = BUILT_IN_LAYERS.keys() - {self.task, *self._listed}
        return tuple(layer for layer in self.stored_layers if layer.name not in unwanted)

    def entity_layer(self, among: Iterable[str]) -> str | None:
        """Name the layer whose spans are shown as entities: `entities`, or else the first such."""
        spanning = [name for name in among if self.layer(name).kind == "span"]
        return ENTITIES if ENTITIES in spanning else next(iter(spanning), None)

    def with_layers_of(self, other: "Settings") -> tuple[str | Layer, ...]:
        """Give `layers` with the declarations added that only another model's settings have."""
        own = (layer for layer in other.layers if isinstance(layer, Layer))
        return (*self.layers, *(layer for layer in own if layer.name not in self._layers))

    def for_layer(self, name: str) -> Self:
        """Give the settings of a model that has only this layer."""
        layer = self.layer(name)
        if not layer.is_tagged:
            engine = self.engine if self.engine in _PARSING_ENGINES else "learned"
            return structs.replace(
                self, task=MORPHOLOGY, column=None, layers=(name,), engine=engine
            )
        own = () if layer.name in BUILT_IN_LAYERS else (layer,)
        column = self.column if layer.name == self.task else None
        return structs.replace(self, task=layer.name, column=column, layers=(layer.name, *own))


def main_layer_among(layers: Iterable[object]) -> str:
    """Choose the task of a model that is limited to these layers, and was given no task."""
    names = [name for name in layers if isinstance(name, str) and name not in (LEMMAS, SYNTAX)]
    return MORPHOLOGY if MORPHOLOGY in names or not names else names[0]


def read_settings(values: Mapping[str, Any]) -> Settings:
    """Make settings from plain data, such as parsed JSON, and check them."""
    try:
        return msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"The settings are not valid: {error}.") from error
