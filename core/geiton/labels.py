"""Tags as text, whole or partial.

A whole tag is a head and its features: `NOUN|Case=Acc|Number=Sing`, `ADP` or `B-LOC`.
A partial one leaves some attributes unknown, which differs from absent:

    NOUN|*            the head alone is known
    _|Case=Acc|*      the case alone is known
    _|Case=Acc        all the features are known, the head is not
    NOUN|Case=_|*     a noun that is known to have no case
"""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from geiton.errors import InvalidInputError, LimitError
from geiton.limits import MAX_TAG_CHARACTERS

UPOS_TAGS = (
    *("ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM"),
    *("PART", "PRON", "PROPN", "PUNCT", "SCONJ", "SYM", "VERB", "X"),
)
NOTHING = "_"
REST_UNKNOWN = "*"
TYPO = "Typo=Yes"
"""UD's mark of a slip in the text. It is true of that one word, and not of its form."""


class Label(NamedTuple):
    """A tag taken apart. With `open` set, features that are not listed are unknown."""

    head: str | None
    features: tuple[tuple[str, str], ...]
    open: bool = False

    @property
    def whole(self) -> bool:
        return self.head is not None and not self.open

    def __str__(self) -> str:
        return compose(self.head, dict(self.features), open=self.open)


@lru_cache(maxsize=1 << 16)
def parse(tag: str) -> Label:
    """Take a tag apart. Parts without `=` stay in the head, as in the XPOS `NN|UTR|SIN`."""
    parts = tag.split("|")
    is_open = len(parts) > 1 and parts[-1] == REST_UNKNOWN
    if is_open or (len(parts) > 1 and parts[-1] == NOTHING):
        parts.pop()
    features = []
    while len(parts) > 1:
        name, _, value = parts[-1].partition("=")
        if not (name and value):
            break
        features.append((name, value))
        parts.pop()
    head = "|".join(parts)
    return Label(None if head == NOTHING else head, tuple(reversed(features)), is_open)


def compose(head: str | None, features: Mapping[str, str], *, open: bool = False) -> str:
    """Write a tag, with its features in CoNLL-U's order."""
    pairs = [
        f"{name}={features[name]}"
        for name in sorted(features, key=str.lower)
        if open or features[name] != NOTHING
    ]
    return "|".join([head or NOTHING, *pairs, *([REST_UNKNOWN] if open else [])])


def canonical(tag: str) -> str:
    """Check a tag that came from outside, and give it its one spelling."""
    if len(tag) > MAX_TAG_CHARACTERS:
        raise LimitError("The length of a tag", len(tag), MAX_TAG_CHARACTERS, "Shorten it.")
    label = parse(without_stray_spaces(tag) if "=" in tag else tag.strip())
    if label.head == "" or (label.head is None and not label.features):
        raise InvalidInputError(f"{tag!r} is not a tag. Write one like 'NOUN|Case=Acc' or 'B-LOC'.")
    if not tag.strip().isprintable():
        raise InvalidInputError(f"The tag {tag!r} holds a tab, line break or control character.")
    if len(dict(label.features)) < len(label.features):
        raise InvalidInputError(f"The tag {tag!r} gives one feature twice.")
    return str(label)


def without_stray_spaces(features: str) -> str:
    """Mend `Case= Acc | Gender=Fem, Neut`, as a hand may type it."""
    return "".join(piece.strip() for piece in re.split("([=|,])", features))


def is_whole(tag: str) -> bool:
    return parse(tag).whole


def is_typo(tag: str) -> bool:
    return TYPO in tag and TYPO in tag.split("|")


def without_typo(tag: str) -> str:
    return "|".join(part for part in tag.split("|") if part != TYPO) if is_typo(tag) else tag


def agree(first: str, second: str) -> bool:
    """Tell whether two tags say the same about every attribute that both of them know."""
    one, other = parse(first), parse(second)
    if None not in (one.head, other.head) and one.head != other.head:
        return False
    ones, others = dict(one.features), dict(other.features)
    return all(
        ones.get(name, NOTHING) == others.get(name, NOTHING)
        for name in ones.keys() | others.keys()
        if (name in ones or not one.open) and (name in others or not other.open)
    )


def overlay(earlier: str | None, later: str) -> str:
    """Combine two labels of one word: the later decides what it knows, the earlier the rest."""
    new = parse(later)
    if earlier is None or new.whole:
        return later
    old = parse(earlier)
    if None not in (old.head, new.head) and old.head != new.head:
        return later  # A noun's case says nothing about the verb that it turned out to be.
    if not new.open:
        return compose(old.head, dict(new.features))
    return compose(new.head or old.head, dict(old.features + new.features), open=old.open)


def are_upos(tags: Iterable[str]) -> bool:
    """Tell whether tags are UPOS in any letter case, with or without features."""
    heads = {head.upper() for tag in tags if (head := parse(tag[:1000]).head)}
    return bool(heads) and heads.issubset(UPOS_TAGS)
