"""The places where a sentence might end, and what the rules say of each."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from geiton.corpus import Span
from geiton.text.spelling import GREEK
from geiton.text.tokenizer.languages import Language
from geiton.text.tokenizer.punctuation import SHORT_WORD

_KINDS = (
    dict.fromkeys(".।॥۔։።။", "stop")
    | dict.fromkeys("?!؟‼⁇⁈⁉\u037e", "question")
    | dict.fromkeys("。？！｡", "wide")
    | dict.fromkeys("·\u0387", "teleia")
    | {"…": "ellipsis", ":": "colon", ";": "semicolon", ")": "bracket", "]": "bracket"}
)
_TERMINAL = frozenset(["stop", "question", "wide", "ellipsis"])
_CLOSERS = frozenset(")]}»”’\"'」』）›“")
_CONTINUERS = frozenset(",;:.!?)]}·\u0387\u037e")
_DASHES = frozenset("-–—―")
_DIGIT = re.compile(r"\d")
_EMOJI = re.compile("[\u2600-\u27bf\U0001f1e6-\U0001faff]|[:;]-?[()DP]$")


class Gap(NamedTuple):
    """A place where a sentence might end."""

    kind: str
    closed: bool
    """Whether quotation marks or brackets close after the mark."""
    following: str

    @property
    def key(self) -> str:
        return f"{self.kind} {'closed ' * self.closed}{self.following}"

    def ends_by_rule(self) -> bool:
        kind, closed, following = self
        if following == "continuer":
            return False
        if kind == "wide":
            return True
        if kind in ("stop", "question"):
            return not closed or following not in ("lower", "dash", "bracket")
        if kind in ("ellipsis", "etcetera"):
            return following in ("opener", "capital")
        return kind in ("abbreviation", "emoji", "aside") and following == "opener"


class GapFinder:
    def __init__(self, language: Language, little_words: frozenset[str]) -> None:
        self._language = language
        self._little_words = little_words | language.little_words
        self.opening = lru_cache(maxsize=1 << 14)(self._opening)

    def after_mark(
        self, forms: Sequence[str], spans: Sequence[Span], first: int, index: int
    ) -> tuple[int, Gap] | None:
        """Describe the gap after the word at `index`, in the sentence that starts at `first`."""
        kind = self._kind_here(forms, first, index)
        if not kind:
            return None
        end, closed = index + 1, False
        while end < min(len(forms), index + 8):
            if forms[end] in _CLOSERS and self._closes(forms[end], spans, end, kind):
                closed = True
            elif not (kind in _TERMINAL and _EMOJI.match(forms[end])):
                break
            end += 1
        if end == len(forms) or spans[end] == spans[end - 1]:
            return None
        following = self.opening(forms[end])
        if spans[end][0] == spans[end - 1][1] and kind != "wide":
            if following not in ("capital", "opener"):
                return None
            following = "glued"
        return end, Gap(kind, closed, following)

    def _closes(self, mark: str, spans: Sequence[Span], index: int, kind: str) -> bool:
        """Tell a closing quotation mark from one that opens the next sentence."""
        is_glued = spans[index][0] == spans[index - 1][1]
        if self._language.format > 1:
            if mark == "“" and kind == "wide":
                return False
            if mark == "»" and not is_glued:  # French sets it apart; German opens a word with it.
                return index + 1 == len(spans) or spans[index][1] < spans[index + 1][0]
        return is_glued or mark in ")]”"

    def _kind_here(self, forms: Sequence[str], first: int, index: int) -> str:
        form = forms[index]
        kind = mark_kind(form)
        if kind == "semicolon" and any(map(GREEK.search, forms[max(first, index - 4) : index + 2])):
            return "question"
        if kind == "stop" and index == first + 1 and forms[first].isdigit():
            return "numbering"
        if kind == "bracket":
            return "aside" if forms[first] in "([" else ""
        if kind == "number":
            return _DIGIT.sub("0", form) if index == first else ""
        if kind == "abbreviation" and index == first:
            return ""
        if kind == "abbreviation":
            key = self._language.fold(form[:-1])
            if key in self._language.closing_abbreviations:
                is_greek_for_example = key == "π.χ" and form[-2] == "χ"
                return "title" if is_greek_for_example else "etcetera"
            return "title" if key in self._language.abbreviations else kind
        return kind

    def _opening(self, form: str) -> str:
        character = form[0]
        if character.isupper():
            is_little = len(form) <= SHORT_WORD and self._language.fold(form) in self._little_words
            return "opener" if is_little or form == "Σ" else "capital"
        if character.isalnum():
            return "lower" if character.islower() else "digit" if character.isdigit() else "other"
        if character in _CONTINUERS and not form.startswith(".."):
            return "continuer"
        return "dash" if character in _DASHES else "bracket" if character in "([" else "other"


def shape(form: str) -> str:
    """Class a word that is no sentence-final mark: a word, the pattern of a number, or a sign."""
    if form[0].isdigit():
        return _DIGIT.sub("0", form[:12])
    return "word" if form[0].isalpha() else form[0]


def closing(form: str) -> str:
    """Class the word before a gap that has no mark."""
    return "word" if form[0].isalnum() else form[0]


def mark_kind(form: str) -> str:
    return "" if form[-1].isalpha() else _kind_of_mark(form[-12:])


@lru_cache(maxsize=4096)
def _kind_of_mark(form: str) -> str:
    if form.endswith(".."):
        return "ellipsis"
    if form[-1].isdigit():
        return "number"
    if _EMOJI.match(form):
        return "emoji"
    if form[0].isalnum():
        return "abbreviation" if form[-1] == "." else ""
    return _KINDS.get(form[-1], "")
