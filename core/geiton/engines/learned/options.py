"""The learned engine's part of a model's settings."""

from msgspec import Struct


class LearnedOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Options of the learned engine."""
