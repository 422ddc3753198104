"""What is known of each language without a corpus. Each has a TOML file here, named by its code."""

import re
import tomllib
from functools import cache
from pathlib import Path

import msgspec

_FOLDER = Path(__file__).parent


class LanguageData(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The keys of a language's file. A string lists words, with spaces between them."""

    abbreviations: str = ""
    """Without their last dot. These never end a sentence, as a title does not."""
    closing_abbreviations: str = ""
    """Those that may end one. One with inner dots is listed only if it may."""
    open_abbreviations: str = ""
    """Exact spellings that end no sentence, though in another letter case they may."""
    abbreviated_letters: str = ""
    """Letters that are no words, so that one with a dot is short for something."""
    function_words: str = ""
    """With a capital, these show that a sentence starts."""
    linking_words: str = ""
    """No heading or list item ends with one of these."""
    coordinators: str = ""
    """A hyphen before one of these is suspended, as in `pre- and post-war`."""
    divisions: str = ""
    """Words that a heading's number follows, as in `Chapter 2. Method`."""
    speech_verbs: str = ""
    """They say who spoke, after a question or an exclamation."""
    unbroken: str = ""
    """Words with a comma inside."""
    domains: str = ""
    """They end an address in any letter case."""

    elides: bool = False
    """Whether an apostrophe inside a word ends its first part, as in l'homme."""
    elided_words: str = ""
    """They take an apostrophe although they end in a vowel."""
    clipped_words: str = ""
    """An apostrophe before one of these stands for lost letters."""
    clipped_beginnings: str = ""
    """The same, for any word that begins so."""
    clitics: str = ""
    """Endings that are words of their own."""
    contractions: dict[str, tuple[str, ...]] = {}
    """Tokens of several words."""
    fused_preposition: str = ""
    """What is left of a preposition in front of one of the `fused_articles`."""
    fused_articles: str = ""

    nominal_endings: str = ""
    """Of nouns and adjectives. Patterns that follow lemmas pass over them in any text."""
    common_words: str = ""
    """With the other lists of short words: those that a pattern such as `US` does not mean."""

    dotless_i: bool = False
    """Whether the lower case of I is ı."""
    typed_in_latin: str = ""
    """Function words as they look in Latin letters, in their exact case."""
    monosyllables: str = ""
    """Common words of one syllable, and all that seem to have two."""
    accented_monosyllables: str = ""
    """Exact spellings whose accent tells them from another word."""
    unaccented_in_polytonic: str = ""
    """Those of them that, in polytonic text, are that other word."""
    aliases: dict[str, str] = {}
    """In und.toml: codes that share another's file."""


def primary_language(code: str | None) -> str | None:
    """Reduce a code such as `el-GR` or `EL_gdt` to `el`."""
    return re.split("[-_]", code)[0].lower() if code else None


def data_of(code: str | None) -> LanguageData:
    """Give what is known of a language, which is nothing if it has no file."""
    name = primary_language(code) or ""
    name = _read("und").aliases.get(name, name)
    return _read(name) if name in _names() else LanguageData()


def every_language() -> list[LanguageData]:
    return [_read(name) for name in sorted(_names())]


@cache
def _names() -> frozenset[str]:
    return frozenset(path.stem for path in _FOLDER.glob("*.toml"))


@cache
def _read(name: str) -> LanguageData:
    with (_FOLDER / f"{name}.toml").open("rb") as file:
        return msgspec.convert(tomllib.load(file), LanguageData)
