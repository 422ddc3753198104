"""What a tokenizer assumes about a language until its corpus says otherwise."""

import unicodedata
from functools import lru_cache

import msgspec

from geiton.text.languages import data_of
from geiton.text.lazy import lazy_pattern
from geiton.text.spelling import GREEK, GREEK_LETTERS, GREEK_VOWELS, Speller

_UNACCENTED_GREEK = lazy_pattern(f"(?![{GREEK_VOWELS}ς])[α-ω]{{2,}}")
_GREEK_FOLDED = {
    ord(letter): ord(unicodedata.normalize("NFD", letter.lower())[0].replace("ς", "σ"))
    for letter in GREEK_LETTERS
}


class Assumptions(msgspec.Struct, frozen=True, omit_defaults=True):
    """The built-in rules that a tokenizer follows. They are stored, so that its cuts stay put."""

    not_abbreviations: frozenset[str] = frozenset()
    clipped_words: bool = True
    reversed_quotes: bool = True
    """Whether “ and » may open a quotation, as in Chinese and German."""


class Language:
    """A language's starting knowledge. Its words are held as `fold` gives them."""

    def __init__(self, code: str | None, assumptions: Assumptions) -> None:
        self.assumptions = assumptions
        self.speller = Speller(code)
        self.fold = lru_cache(maxsize=1 << 12)(self._fold)
        self.data, self.greek = data_of(code), data_of("el")
        """The files of the language itself, and of Greek, which is told by its script."""
        self._files = data_of(code or "en"), self.greek, data_of("und")
        excluded = assumptions.not_abbreviations
        self.closing_abbreviations = self._words("closing_abbreviations")
        self.abbreviations = (self._words("abbreviations") | self.closing_abbreviations) - excluded
        self.open_abbreviations = frozenset(self._listed("open_abbreviations"))
        self.abbreviated_letters = self._words("abbreviated_letters") - excluded
        self.function_words = self._words("function_words")
        self.linking_words = self._words("linking_words")
        self.coordinators = self._words("coordinators")
        self.divisions = self._words("divisions")
        self.speech_verbs = self._words("speech_verbs")
        self.unbroken = self._words("unbroken")
        self.domains = self._words("domains")
        self.elided_words = self._words("elided_words")
        self.clipped_words = self._words("clipped_words")
        self._clipped_beginnings = tuple(self._words("clipped_beginnings"))
        self._monosyllables = frozenset(self._listed("monosyllables"))

    def is_clipped(self, word: str) -> bool:
        """Tell whether an apostrophe before a word stands for lost letters: 'ρθω, 'κανα, 's."""
        if not self.assumptions.clipped_words:
            return False
        key = self.fold(word)
        if key in self.clipped_words or key.startswith(self._clipped_beginnings):
            return True
        # A Greek word loses its accent along with its first vowel.
        return bool(_UNACCENTED_GREEK.fullmatch(word)) and word not in self._monosyllables

    def _fold(self, form: str) -> str:
        """Spell a word the same in any letter case. Greek capitals drop their accents."""
        if not form.lstrip(GREEK_LETTERS):
            return form.translate(_GREEK_FOLDED)
        if not form.isascii() and GREEK.search(form):
            return self.speller.bare(form).replace("ς", "σ")
        return self.speller.lower(form)

    def _listed(self, key: str) -> list[str]:
        return [word for data in self._files for word in getattr(data, key).split()]

    def _words(self, key: str) -> frozenset[str]:
        return frozenset(map(self._fold, self._listed(key)))


@lru_cache(maxsize=32)
def language_of(code: str | None, assumptions: Assumptions) -> Language:
    return Language(code, assumptions)
