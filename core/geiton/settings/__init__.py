"""What a tagger learns and how. Settings are plain data, and every version stores its own."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from geiton.errors import InvalidInputError
from geiton.settings.classic import ClassicOptions
from geiton.settings.features import Feature
from geiton.settings.learned import LearnedOptions
from geiton.settings.pretrained import PretrainedOptions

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
