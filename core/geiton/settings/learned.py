"""The learned engine's part of a model's settings."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_VOTERS = 32
"""The most neighbours that vote for one word, so that a reply can list them all."""

Votes = Literal["exponential", "inverse", "majority"]


class LearnedOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Options of the learned engine. The defaults serve every language."""

    passes: Annotated[int, Meta(ge=1, le=200)] | None = None
    """Passes over the corpus. Left out, they follow from its size."""
    search: Literal["condensed", "exact"] = "condensed"
    """`exact` compares each word with every example, which is much slower and no better."""
    k: Annotated[int, Meta(ge=1, le=MAX_VOTERS)] = 12
    """The number of nearest examples that vote."""
    votes: Votes = "exponential"
    """A vote at cosine distance d is exp(-decay × d), 1 / (d + 0.01), or 1."""
    decay: Annotated[float, Meta(gt=0, le=1_000)] = 40.0

    def __post_init__(self) -> None:
        # Python callers pass no other check, and compiled code would trust the number.
        if not 1 <= self.k <= MAX_VOTERS:
            raise ValueError(f"k is {self.k}, and must be from 1 to {MAX_VOTERS}")
