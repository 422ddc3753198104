"""The classic engine's part of a model's settings."""

from msgspec import Struct


class ClassicOptions(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Options of the classic engine."""
