"""The pretrained engine's part of a model's settings."""

from typing import Annotated

from msgspec import Meta, Struct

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
