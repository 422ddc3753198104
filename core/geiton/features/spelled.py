"""The features that follow from a word's spelling alone."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from itertools import groupby

import regex

from geiton.errors import InvalidInputError
from geiton.settings.features import Feature
from geiton.text.spelling import Speller

YES, NO = "yes", "no"
_MARKS = {
    "digit": regex.compile(r"\p{Nd}"),
    "hyphen": regex.compile(r"\p{Dash}"),
    "apostrophe": regex.compile("['\u2019\u02bc\u1fbd\u1fbf]"),
    "dot": regex.compile(r"\."),
    "comma": regex.compile(","),
    "latin": regex.compile(r"\p{Script=Latin}"),
}


def shape(word: str) -> str:
    """Reduce a word to its runs of character classes: "Ab-12" gives "Xx-9"."""
    if word.isalpha() and word[0].isupper() and word[1:].islower():
        return "Xx"
    classes = (
        "X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word
    )
    return "".join(name for name, _ in groupby(classes))[:8]


class Spellings:
    """Distinct forms, and each spelling feature's value for every one of them."""

    def __init__(
        self, forms: list[str], speller: Speller, word_lists: Mapping[str, Collection[str]]
    ) -> None:
        self.forms = forms
        self._speller = speller
        self._word_lists = word_lists

    @cached_property
    def normal(self) -> list[str]:
        return [self._speller.normal(form) for form in self.forms]

    @cached_property
    def lower(self) -> list[str]:
        return [self._speller.lower(form) for form in self.forms]

    @cached_property
    def bare(self) -> list[str]:
        return [self._speller.bare(form) for form in self.forms]

    def restore_accents(self, accented: Mapping[str, str]) -> None:
        """Read a word in capitals as the accented one that it may be. Call this before `values`."""
        self.lower = [
            accented.get(lower, lower) if len(form) > 1 and form.isupper() else lower
            for form, lower in zip(self.forms, self.lower, strict=True)
        ]

    def values(self, feature: Feature) -> list[str]:
        """Give one value per form. The feature's offset plays no part."""
        size = feature.size or 0
        match feature.kind:
            case "form":
                return self.lower
            case "bare":
                return self.bare
            case "ending":
                return [word[-size:] for word in self.lower]
            case "beginning":
                return [word[:size] for word in self.lower]
            case "stem":
                return [word[:-size] for word in self.bare]
            case "letter":
                return [word[-size] if len(word) >= size else "" for word in self.lower]
            case "shape":
                return [shape(word) for word in self.normal]
            case "length":
                return [str(len(word)) for word in self.normal]
            case "word_list":
                listed = self._listed(feature.word_list or "")
                return [YES if word in listed else NO for word in self.bare]
        test = _flag_test(feature.kind)
        return [YES if test(word) else NO for word in self.normal]

    def _listed(self, name: str) -> Collection[str]:
        if name not in self._word_lists:
            names = ", ".join(map(repr, self._word_lists)) or "none"
            raise InvalidInputError(
                f"A feature uses the word list {name!r}, which the settings lack (they have "
                f"{names}). Add it to `word_lists`, or drop the feature."
            )
        return self._word_lists[name]


def _flag_test(kind: str) -> Callable[[str], object]:
    if kind == "capital":
        return lambda word: word[:1].isupper()
    if kind == "all_capitals":
        return lambda word: len(word) > 1 and word.isupper()
    return _MARKS[kind].search
