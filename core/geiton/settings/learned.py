"""The learned engine's part of a model's settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class LearnedOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Options of the learned engine. The defaults serve every language."""

    passes: Annotated[int, Meta(ge=1, le=200)] | None = None
    """Passes over the corpus. Left out, they follow from its size."""
    search: Literal["condensed", "exact"] = "condensed"
    """`exact` compares each word with every example, which is much slower and no better."""
