"""Where a word's label stands in a CoNLL-U row, for reading it and for writing it."""

import re
from functools import lru_cache
from typing import Protocol

from geiton import labels
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING, REST_UNKNOWN
from geiton.settings import Settings

COLUMNS = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)

_ESCAPES = {"\\": r"\\", "|": r"\p", " ": r"\s"}
_ESCAPE = str.maketrans(_ESCAPES)
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}
_ESCAPED = re.compile(r"\\[\\ps]")
# CoNLL-U cannot tell an unknown attribute from an absent one, so MISC says which is meant.
_UNKNOWN, _LACKS = "Unknown", "Lacks"


class Place(Protocol):
    name: str
    """The column, or the key of MISC."""

    def __hash__(self) -> int: ...

    def get(self, cells: list[str]) -> str | None: ...

    def put(self, cells: list[str], tag: str | None) -> None: ...


def place_of(settings: Settings) -> Place:
    return _place(settings.task, settings.column)


@lru_cache(maxsize=64)
def _place(task: str, column: str | None) -> Place:
    if column is None or column.isdecimal():  # A number counts the columns of a column file.
        if task == "entities":
            return ENTITIES
        if task == "morphology":
            return Morphology()
        column = task
    name = column.upper()
    if name in ("ID", "FORM", "MISC", "SPACEAFTER"):
        raise InvalidInputError(
            f"{column!r} cannot hold the labels. Name one of {', '.join(COLUMNS[LEMMA:MISC])}, "
            "or a key in MISC such as NER."
        )
    if name in COLUMNS[LEMMA:MISC]:
        return FixedColumn(COLUMNS.index(name))
    key = misc_key(column)
    return MiscKey(key, re.compile(re.escape(key), re.IGNORECASE))


def misc_key(name: str) -> str:
    return re.sub(r"[\s|=]", "_", name)


def get_misc(cells: list[str], key: str) -> str | None:
    if key not in cells[MISC]:
        return None
    entries = (entry.partition("=") for entry in cells[MISC].split("|"))
    values = (value for name, _, value in entries if name == key)
    value = next(values, None)
    return value and _ESCAPED.sub(lambda escape: _UNESCAPES[escape[0]], value)


def put_misc(cells: list[str], key: str, value: str | None) -> None:
    """Set one key of MISC, or with None remove it."""
    kept = [entry for entry in cells[MISC].split("|") if entry.partition("=")[0] not in (key, "_")]
    added = [] if value is None else [f"{key}={value.translate(_ESCAPE)}"]
    cells[MISC] = "|".join(kept + added) or NOTHING


class FixedColumn:
    def __init__(self, index: int) -> None:
        self._index, self.name = index, COLUMNS[index]

    def get(self, cells: list[str]) -> str | None:
        return None if cells[self._index] == NOTHING else cells[self._index]

    def put(self, cells: list[str], tag: str | None) -> None:
        cells[self._index] = tag or NOTHING


class MiscKey:
    """A key of MISC, under any name that `names` matches. `_` marks an unlabelled word."""

    def __init__(self, key: str, names: re.Pattern[str]) -> None:
        self.name, self._names = key, names

    def key_in(self, cells: list[str]) -> str | None:
        keys = (entry.partition("=")[0] for entry in cells[MISC].split("|"))
        return next(filter(self._names.fullmatch, keys), None)

    def get(self, cells: list[str]) -> str | None:
        value = get_misc(cells, self.key_in(cells) or self.name)
        return None if value in ("", NOTHING) else value

    def put(self, cells: list[str], tag: str | None) -> None:
        put_misc(cells, self.key_in(cells) or self.name, tag or NOTHING)


class Morphology:
    """UPOS and FEATS together."""

    name = "UPOS"

    def get(self, cells: list[str]) -> str | None:
        unknown = (get_misc(cells, _UNKNOWN) or "").split(",")
        if cells[UPOS] == NOTHING and "UPOS" not in unknown:
            return None
        parts = [cells[UPOS]] if cells[FEATS] == NOTHING else [cells[UPOS], cells[FEATS]]
        if "FEATS" in unknown:
            lacking = (get_misc(cells, _LACKS) or "").split(",")
            parts += [f"{name}={NOTHING}" for name in lacking if name]
            parts.append(REST_UNKNOWN)
        return "|".join(parts)

    def put(self, cells: list[str], tag: str | None) -> None:
        label = labels.parse(tag or NOTHING)
        present = [f"{name}={value}" for name, value in label.features if value != NOTHING]
        cells[UPOS], cells[FEATS] = label.head or NOTHING, "|".join(present) or NOTHING
        is_partial = tag is not None and not label.whole
        if is_partial or _UNKNOWN in cells[MISC]:
            unknown = ["UPOS"] * (label.head is None) + ["FEATS"] * label.open
            lacking = [name for name, value in label.features if value == NOTHING]
            put_misc(cells, _UNKNOWN, ",".join(unknown) if is_partial else None)
            put_misc(cells, _LACKS, ",".join(lacking) or None)


ENTITIES = MiscKey("NER", re.compile(r"(\w+:)?(NER?|name|ner_tag)", re.IGNORECASE))
