"""Edit rules: how a form's spelling turns into its lemma's (Chrupała, 2006).

Rules work on lower-case words. Letter case is put back afterwards, by one of three styles.
"""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from os.path import commonprefix
from typing import Annotated

from msgspec import Meta, Struct

VOWELS = "aeiouyαεηιουωϊϋ"
ACUTE_VOWELS = "áéíóúýάέήίόύώΐΰ"
DIGRAPH_STARTS, DIGRAPH_ENDS = "αεο", "ιυίύ"
"""A Greek digraph such as αι is one vowel, and its second letter takes the accent."""
_SHORTEST_PREFIX = 3
"""A form and a lemma that begin alike for less than this may share a stem further in."""
_LONGEST_ALIGNED = 100

LOWER, CAPITALISED, CAPITALS, MIXED, SHAPES = range(5)
"""The shapes of a form: γάτα, Γάτα, ΓΑΤΑ and ΕΑΜικός."""
AS_FORM, FIRST_CAPITAL, NO_CAPITAL, STYLES = range(4)
"""The styles of a lemma's letter case."""


class EditRule(Struct, frozen=True, array_like=True, gc=False):
    """Change the beginning, change the ending, and place the accent."""

    cut_start: str
    new_start: str
    cut_end: str
    new_end: str
    accent: Annotated[int, Meta(ge=0, lt=2**15)] = 0
    """The vowel that gets the acute accent, counted from the end. 0 leaves accents as they are."""


def edit_rule(form: str, lemma: str) -> EditRule:
    """Find the rule that keeps the longest stem: ανθρώπου, άνθρωπος gives -υ, +ς, third vowel."""
    plain_form, plain_lemma = without_acute([form, lemma])
    start, new_start, size = 0, 0, _shared(plain_form, plain_lemma)
    if size < min(_SHORTEST_PREFIX, len(lemma)) and len(form) + len(lemma) < _LONGEST_ALIGNED:
        inner = SequenceMatcher(None, plain_form, plain_lemma, autojunk=False).find_longest_match()
        if inner.size > max(size, 1):
            start, new_start, size = inner
    end, new_end = start + size, new_start + size
    changes = form[:start], lemma[:new_start], form[end:], lemma[new_end:]
    if form[start:end] == lemma[new_start:new_end]:
        return EditRule(*changes)
    vowels = [
        letter
        for after, letter in pairwise(reversed(f"{lemma} "))
        if letter in VOWELS + ACUTE_VOWELS
        and not (letter in DIGRAPH_STARTS and after in DIGRAPH_ENDS)
    ]
    accents = [place for place, vowel in enumerate(vowels, 1) if vowel in ACUTE_VOWELS]
    if len(accents) == 1:
        return EditRule(*changes, accents[0])
    size = _shared(form, lemma)
    return EditRule("", "", form[size:], lemma[size:])


def _shared(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071 (letters, not paths)


def without_acute(words: Sequence[str]) -> list[str]:
    text = "".join(words)
    for acute, plain in zip(ACUTE_VOWELS, VOWELS, strict=True):
        text = text.replace(acute, plain)  # Several times as fast as `translate` on Greek.
    return [text[start:end] for start, end in pairwise(accumulate(map(len, words), initial=0))]


def shape_of(form: str) -> int:
    if not form[:1].isupper():
        return LOWER
    if form.isalpha() and form.istitle():
        return CAPITALISED
    return CAPITALS if form.isupper() else MIXED


def in_style(style: int, lemma: str, form: str) -> str:
    """Give a lower-case lemma its form's capitals, only a first capital, or none."""
    if style == NO_CAPITAL:
        return lemma
    # The form's own letters keep what a language's casing did to them, as in Turkish İ.
    pairs = zip(lemma, form if style == AS_FORM else form[:1], strict=False)
    start = "".join(_cased_like(letter, model) for letter, model in pairs)
    rest = lemma[len(start) :]
    return start + (rest.upper() if style == AS_FORM and shape_of(form) == CAPITALS else rest)


def _cased_like(letter: str, model: str) -> str:
    if not model.isupper():
        return letter
    return model if model.lower()[0] == letter else letter.upper()
