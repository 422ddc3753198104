"""Finding where sentences end in a row of words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from geiton.corpus import Sentence, Span
from geiton.text.spelling import GREEK
from geiton.text.tokenizer.evidence import outvotes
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
_SIGHTINGS_FOR_A_RULE = 3


class SentenceRules(Struct, frozen=True):
    """Where the corpus departs from the rules. Stored models hold these fields."""

    ends: dict[str, bool] = {}
    little_words: frozenset[str] = frozenset()
    """Words usually in lower case, whose capital therefore marks the start of a sentence."""


class _Gap(NamedTuple):
    """A place where a sentence might end."""

    kind: str
    closed: bool
    """Whether quotation marks or brackets close after the mark."""
    following: str


class SentenceSplitter:
    def __init__(self, language: Language, rules: SentenceRules) -> None:
        self._language = language
        self.rules = rules
        self._little_words = rules.little_words | language.little_words

    def ends(self, forms: Sequence[str], spans: Sequence[Span]) -> Iterator[int]:
        """Give the index after each sentence's last word, for all but the last sentence."""
        first = 0
        for index in [index for index, form in enumerate(forms) if not form.isalpha()]:
            if (
                index >= first
                and _kind(forms[index])
                and (found := self._gap(forms, spans, first, index))
            ):
                end, gap = found
                if self.rules.ends.get(_key(gap), _ends_by_rule(gap)):
                    first = end
                    yield end

    def _gap(
        self, forms: Sequence[str], spans: Sequence[Span], first: int, index: int
    ) -> tuple[int, _Gap] | None:
        """Describe the gap after the word at `index`, in the sentence that starts at `first`."""
        kind = self._kind_here(forms, first, index)
        if not kind:
            return None
        end, closed = index + 1, False
        while end < min(len(forms), index + 8):
            is_glued = spans[end][0] == spans[end - 1][1]
            if forms[end] in _CLOSERS and (is_glued or forms[end] in ")]”"):
                closed = True
            elif not (kind in _TERMINAL and _EMOJI.match(forms[end])):
                break
            end += 1
        if end == len(forms) or spans[end] == spans[end - 1]:
            return None
        following = self._opening(forms[end])
        if spans[end][0] == spans[end - 1][1] and kind != "wide":
            if following not in ("capital", "opener"):
                return None
            following = "glued"
        return end, _Gap(kind, closed, following)

    def _kind_here(self, forms: Sequence[str], first: int, index: int) -> str:
        form = forms[index]
        kind = _kind(form)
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

    @classmethod
    def learn(cls, language: Language, sentences: Sequence[Sentence]) -> "SentenceSplitter":
        """Learn from sentences with real text, taking each to be followed by the next."""
        counts = Counter(form for sentence in sentences for form in sentence.forms[1:])
        little = frozenset(
            language.fold(form)
            for form, count in counts.items()
            if len(form) <= SHORT_WORD and form.islower() and count > 2 * counts[form.title()] + 1
        )
        splitter = cls(language, SentenceRules({}, little))
        votes: defaultdict[_Gap, Counter[bool]] = defaultdict(Counter)
        for sentence, following in pairwise(sentences):
            after = len(sentence.text) + sentence.space_after
            forms = (*sentence.forms, following.forms[0])
            spans = (*sentence.spans, (after, after + 1))
            for index, form in enumerate(sentence.forms):
                if _kind(form) and (found := splitter._gap(forms, spans, 0, index)):
                    votes[found[1]][found[0] == len(sentence.forms)] += 1
        for gap, counted in votes.items():
            ends = outvotes(counted, _ends_by_rule(gap), _SIGHTINGS_FOR_A_RULE)
            if ends is not None:
                splitter.rules.ends[_key(gap)] = ends
        return splitter


def _kind(form: str) -> str:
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


def _key(gap: _Gap) -> str:
    return f"{gap.kind} {'closed ' * gap.closed}{gap.following}"


def _ends_by_rule(gap: _Gap) -> bool:
    kind, closed, following = gap
    if following == "continuer":
        return False
    if kind == "wide":
        return True
    if kind in ("stop", "question"):
        return not closed or following not in ("lower", "dash", "bracket")
    if kind in ("ellipsis", "etcetera"):
        return following in ("opener", "capital")
    return kind in ("abbreviation", "emoji", "aside") and following == "opener"
