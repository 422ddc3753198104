"""A labelled form as the lemmatizer stores it: its edit rule and its letter case."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from os.path import commonprefix
from typing import Annotated, NamedTuple, Self

from msgspec import Meta, Struct

from geiton.kernels.lemmas import (
    ACUTE_VOWELS,
    AS_FORM,
    CAPITALISED,
    CAPITALS,
    DIGRAPH_ENDS,
    DIGRAPH_STARTS,
    LOWER,
    MIXED,
    NO_CAPITAL,
    SHAPES,
    STYLES,
    VOWELS,
)
from geiton.labels import parse
from geiton.text.spelling import Speller

_SHORTEST_PREFIX = 3
"""A form and a lemma that begin alike for less than this may share a stem further in."""
_LONGEST_ALIGNED = 100
_GAPS = (1, 1), (1, 0), (0, 1), (2, 1), (2, 2), (2, 0), (1, 2), (3, 1)
"""The letters of a form and of its lemma that a change inside the word may take up."""


class EditRule(Struct, frozen=True, array_like=True, gc=False):
    """How a form's spelling turns into its lemma's (Chrupała, 2006).

    It changes what is before the stem, changes the ending, and places the accent. Rules work on
    lower-case words, and letter case is put back afterwards, by one of three styles.
    """

    cut_start: str
    new_start: str
    cut_end: str
    new_end: str
    accent: Annotated[int, Meta(ge=0, lt=2**15)] = 0
    """The vowel that gets the acute accent, counted from the end. 0 leaves accents as they are."""


def edit_rule(form: str, lemma: str) -> EditRule:
    """Find the rule that keeps a stem and changes what is on each side of it.

    >>> edit_rule("ανθρώπου", "άνθρωπος")
    EditRule(cut_start='', new_start='', cut_end='υ', new_end='ς', accent=3)
    >>> edit_rule("απέκτησε", "αποκτώ")
    EditRule(cut_start='απέ', new_start='απο', cut_end='ησε', new_end='ώ', accent=0)
    """
    start, new_start, size = _stem(*without_acute([form, lemma]))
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
    size = shared_length(form, lemma)
    return EditRule("", "", form[size:], lemma[size:])


def _stem(form: str, lemma: str) -> tuple[int, int, int]:
    """Give where the last stretch that the two share begins in each, and its length."""
    size = shared_length(form, lemma)
    if size < min(_SHORTEST_PREFIX, len(lemma)) and len(form) + len(lemma) < _LONGEST_ALIGNED:
        from difflib import SequenceMatcher  # Tagging does without it.

        inner = SequenceMatcher(None, form, lemma, autojunk=False).find_longest_match()
        if inner.size > max(size, 1):
            return inner
    stem, longest = (0, 0, size), 1
    for gap, new_gap in _GAPS if size < min(len(form), len(lemma)) - 1 else ():
        run = shared_length(form[size + gap :], lemma[size + new_gap :])
        if run > longest and size + gap + run < len(form):
            stem, longest = (size + gap, size + new_gap, run), run
    return stem


def as_ending(entry: "LemmaEntry") -> EditRule:
    """Give a rule that changes only an ending, however long: Häuser, Haus gives -äuser, +aus."""
    if not (entry.rule.cut_start or entry.rule.new_start):
        return entry.rule
    size = shared_length(entry.lower_form, entry.lower_lemma)
    return EditRule("", "", entry.lower_form[size:], entry.lower_lemma[size:])


def shared_length(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071 (letters, not paths)


def without_acute(words: Sequence[str]) -> list[str]:
    text = "".join(words)
    for acute, plain in zip(ACUTE_VOWELS, VOWELS, strict=True):
        text = text.replace(acute, plain)  # Several times as fast as `translate` on Greek.
    return [text[start:end] for start, end in pairwise(accumulate(map(len, words), initial=0))]


class WordClass(NamedTuple):
    """What a tag says of a lemma. Its other features are the form's."""

    head: str | None
    gender: str | None


@lru_cache(maxsize=1 << 12)
def class_of(tag: str) -> WordClass:
    return WordClass(parse(tag).head, dict(parse(tag).features).get("Gender"))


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
    if lemma and form[1:].islower():
        return _cased_like(lemma[0], form[0]) + lemma[1:]
    # The form's own letters keep what a language's casing did to them, as in Turkish İ.
    pairs = zip(lemma, form if style == AS_FORM else form[:1], strict=False)
    start = "".join(_cased_like(letter, model) for letter, model in pairs)
    rest = lemma[len(start) :]
    return start + (rest.upper() if style == AS_FORM and shape_of(form) == CAPITALS else rest)


def _cased_like(letter: str, model: str) -> str:
    if not model.isupper():
        return letter
    return model if model.lower()[0] == letter else letter.upper()


_Text = Annotated[str, Meta(min_length=1)]
_Number = Annotated[int, Meta(ge=0, lt=2**31)]


class LemmaEntry(Struct, frozen=True, array_like=True, gc=False):
    """A form, its tag and its lemma. Model files hold these fields, in this order."""

    form: _Text
    tag: _Text
    lemma: _Text
    priority: _Number
    # The rest follows from the above. It is stored so that a correction is quick.
    lower_form: _Text
    lower_lemma: _Text
    rule: EditRule
    shape: Annotated[int, Meta(ge=0, lt=SHAPES)]
    styles: Annotated[int, Meta(ge=0, lt=2**STYLES)]
    """A bit for each style of letter case that gives this lemma."""

    @classmethod
    def of(cls, form: str, tag: str, lemma: str, priority: int, speller: Speller) -> Self:
        lower_form, lower_lemma = speller.lower(form), speller.lower(lemma)
        rule = edit_rule(lower_form, lower_lemma)
        styles = sum((in_style(s, lower_lemma, form) == lemma) << s for s in range(STYLES))
        return cls(
            form, tag, lemma, priority, lower_form, lower_lemma, rule, shape_of(form), styles
        )
