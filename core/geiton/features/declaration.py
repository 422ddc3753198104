"""A named feature of a word in its sentence, declared as data."""

from msgspec import Struct


class Feature(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One property, `kind`, of the word that stands `offset` places from the one to tag."""

    kind: str
    offset: int = 0
    size: int | None = None
