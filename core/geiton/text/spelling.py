"""One look-up spelling for the many ways in which a word gets typed.

Only keys are respelled. Forms and offsets always go back to the user as they came.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from geiton.text.languages import data_of
from geiton.text.lazy import lazy_pattern

APOSTROPHES = "'\u2019\u02bc\u1fbd\u1fbf"
DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_INVISIBLE = f"{DIRECTION_MARKS}\u00ad\u200b\u2060\ufeff"
BREATHINGS = "\u1fbf\u1fcd\u1fce\u1fcf\u1fdd\u1fde\u1fdf\u1ffe"
"""Those that stand by themselves, in front of a capital."""
GREEK_VOWELS = "αεηιουω"
GREEK_LETTERS = "αοιετνσςρπκμυληάίέόγδωήχθφύώβξζψϊϋΐΰΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩΆΈΉΊΌΎΏΪΫ"
"""Those of monotonic spelling, the commonest first: `str.lstrip` is quicker than a pattern."""
SIGNS = "\u2206\u220f\u2211"
"""The signs of mathematics that a PDF may have for Greek capitals."""
GREEK = re.compile("[\u0386\u0388-\u03ce\u1f00-\u1fbc\u1fc2-\u1fcc\u1fd0-\u1fdb\u1fe0-\u1ffc]")

_CYRILLIC = re.compile("[\u0400-\u04ff]")
_LATIN = re.compile("[A-Za-zó]")
# Most words are in one plain alphabet, and need no respelling.
_PLAIN_LATIN = lazy_pattern("[ -~\u00c0-\u024f]+")
_LETTER_RUN = lazy_pattern(r"[^\W\d_]+")
_ACCENTS = lazy_pattern("[\u0300-\u036f]")
_MEDIAL_SIGMA_AT_END = lazy_pattern(r"(?<=[^\W\d_])σ$")
# Old keyboards had no accented capitals, so people typed 'Ενα for Ένα.
_ACCENT_BEFORE_CAPITAL = lazy_pattern("^['\u0384\u00b4]([ΑΕΗΙΟΥΩ])(?=[α-ω]+$)")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys(APOSTROPHES, "'")
    | dict.fromkeys(_INVISIBLE, "")
    | dict.fromkeys("\u2010\u2011", "-")
    | dict.fromkeys("\u00a0\u2009\u202f", " ")
    | {"\ufb00": "ff", "\ufb01": "fi", "\ufb02": "fl", "\ufb03": "ffi", "\ufb04": "ffl"}
)
SIGNS_AS_GREEK = str.maketrans(f"{SIGNS}\u00b5ϐϑϕϖϰϱϲϵ", "ΔΠΣμβθφπκρσε")
_LATIN_AS_GREEK = str.maketrans("ABEZHIKMNOPTYXoóvu", "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧοόνυ")
_LATIN_AS_CYRILLIC = str.maketrans("ABCEHKMOPTXaceopxy", "АВСЕНКМОРТХасеорху")
_GREEK_DATA = data_of("el")
# Whole words in Latin letters are Greek only if they spell one of its function words: not NATO.
_GREEK_TYPED_IN_LATIN = frozenset(_GREEK_DATA.typed_in_latin.split())
_BREATHING_BEFORE_CAPITAL = lazy_pattern(f"[{BREATHINGS}][{GREEK_VOWELS.upper()}Ρ]")
_SIGN_IN_WORD = lazy_pattern(f"[{SIGNS}][{SIGNS}.]")

_POLYTONIC = lazy_pattern("[\u0300\u0313\u0314\u0342\u0345]")
_POLYTONIC_SHARE = 0.2
"""About half of the words of polytonic text have a mark that monotonic spelling lacks."""
_AS_MONOTONIC = str.maketrans("\u0300\u0342", "\u0301\u0301", "\u0304\u0306\u0313\u0314\u0345")
_ACCENTED_SYLLABLE = lazy_pattern(
    "(?i)[βγδζθκλμνξπρστφχψ]*+(?:[άέήίόύώ]|[αεου]ί|[αεηο]ύ)[βγδζθκλμνξπρστφχψ]*+"
)
# Only the last vowel is accented here, since μία has two syllables and μιά has one.
_MONOSYLLABLES = frozenset(
    unicodedata.normalize("NFC", re.sub(f"(.*[{GREEK_VOWELS}])", "\\1\u0301", word))
    for word in _GREEK_DATA.monosyllables.split()
)
_ACCENTED_MONOSYLLABLES = frozenset(_GREEK_DATA.accented_monosyllables.split())
_WITH_OXIA = str.maketrans("άέήίόύώ", "\u1f71\u1f73\u1f75\u1f77\u1f79\u1f7b\u1f7d")
_UNACCENTED_IN_POLYTONIC = frozenset(
    typed
    for listed in _GREEK_DATA.unaccented_in_polytonic.split()
    for word in (listed, listed.title())
    for typed in (word, unicodedata.normalize("NFD", word), word.translate(_WITH_OXIA))
)
_NEED_CONTEXT = _GREEK_TYPED_IN_LATIN | _UNACCENTED_IN_POLYTONIC
_LONGEST_MONOSYLLABLE = 7


def is_polytonic(words: Iterable[str]) -> bool | None:
    """Tell whether Greek words are in polytonic spelling. None if there are none."""
    greek = [unicodedata.normalize("NFD", word) for word in filter(GREEK.search, set(words))]
    marked = sum(1 for _ in filter(_POLYTONIC.search, greek))
    return marked > _POLYTONIC_SHARE * len(greek) if greek else None


class Speller:
    """Normalises words for look-up. Most rules follow from the script; casing needs the language.

    Each method goes one step further than the one before:

        speller = Speller("el")
        speller.normal("Mαρία")  # 'Μαρία', with a Greek Μ in place of the Latin one
        speller.lower("Mαρία")  # 'μαρία'
        speller.bare("Mαρία")  # 'μαρια'

    One that is `monotonic` also gives polytonic Greek its modern accents: `την` for `τὴν`.
    """

    def __init__(self, language: str | None = None, *, monotonic: bool = False) -> None:
        self._dotless_i = data_of(language).dotless_i
        self.monotonic = monotonic

    def normal(self, form: str) -> str:
        """Give the usual spelling of a word, in the letter case that it has."""
        if form.isascii():
            return form
        if not form.lstrip(GREEK_LETTERS) and form[-1] != "σ":
            is_short = self.monotonic and len(form) <= _LONGEST_MONOSYLLABLE
            return _without_needless_accent(form, form) if is_short else form
        if _PLAIN_LATIN.fullmatch(form):
            return form
        word = form
        if _BREATHING_BEFORE_CAPITAL.match(word):
            word = word[1] + unicodedata.normalize("NFKD", word[0]).lstrip() + word[2:]
        word = unicodedata.normalize("NFC", word.translate(_TYPOGRAPHY)) or word
        if GREEK.search(word) or _SIGN_IN_WORD.match(word):
            word = _usual_greek(word.translate(SIGNS_AS_GREEK))
            return _monotonic(word) if self.monotonic else word
        if _LATIN.search(word) and _CYRILLIC.search(word):
            return _in_one_script(word, _CYRILLIC, _LATIN_AS_CYRILLIC)
        return word

    def lower(self, form: str) -> str:
        """Give the usual spelling in lower case."""
        return self.lower_case(self.normal(form))

    def lower_case(self, text: str) -> str:
        """Put any text in lower case as the language does, without respelling it."""
        if self._dotless_i:
            text = text.replace("I", "ı")
        return text.replace("İ", "i").lower()

    def bare(self, form: str) -> str:
        """Give the usual spelling in lower case and without accents, as capitals leave it."""
        return without_accents(self.lower(form))

    def sentence(self, forms: Sequence[str]) -> Sequence[str]:
        """Respell the words of a sentence that need context, such as a Latin KAI amid Greek.

        With nothing to change, `forms` itself comes back.
        """
        if _NEED_CONTEXT.isdisjoint(forms):
            return forms
        unsure = _UNACCENTED_IN_POLYTONIC
        if self.monotonic and not unsure.isdisjoint(forms) and is_polytonic(forms):
            forms = [without_accents(form) if form in unsure else form for form in forms]
        if _GREEK_TYPED_IN_LATIN.isdisjoint(forms):
            return forms
        greek = [bool(GREEK.search(form)) for form in forms]
        if not any(greek):
            return forms
        foreign = [
            not is_greek and form not in _GREEK_TYPED_IN_LATIN and bool(_LATIN.search(form))
            for form, is_greek in zip(forms, greek, strict=True)
        ]
        mostly_greek = sum(greek) >= sum(foreign)

        def amid_greek(index: int) -> bool:
            after_foreign = index > 0 and foreign[index - 1]
            return any(greek[index + 1 : index + 2]) or (mostly_greek and not after_foreign)

        return [
            form.translate(_LATIN_AS_GREEK)
            if form in _GREEK_TYPED_IN_LATIN and amid_greek(index)
            else form
            for index, form in enumerate(forms)
        ]


def in_bulk(respell: Callable[[str], str], forms: Sequence[str]) -> list[str]:
    """Respell forms as the lines of one text, which is sooner done, if that gives the same."""
    lines = respell("\n".join(forms)).split("\n")
    return lines if len(lines) == len(forms) and all(lines) else list(map(respell, forms))


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", plain) or word


def _usual_greek(word: str) -> str:
    if _LATIN.search(word):
        word = _in_one_script(word, GREEK, _LATIN_AS_GREEK)
    if word[0] in "'\u0384\u00b4":
        word = _ACCENT_BEFORE_CAPITAL.sub("\\1\u0301", word)
    if word[-1] == "'" and word[:-1].lower() in _GREEK_DATA.monosyllables.split():
        word = word[:-1]  # It is whole as it is, though κι' was long written so.
    if word[-1] == "σ":
        word = _MEDIAL_SIGMA_AT_END.sub("ς", word)
    return unicodedata.normalize("NFC", word)


def _monotonic(word: str) -> str:
    marks = unicodedata.normalize("NFD", word).translate(_AS_MONOTONIC)
    return _without_needless_accent(unicodedata.normalize("NFC", marks), word)


def _without_needless_accent(word: str, typed: str) -> str:
    """Take the accent off a word of one syllable, unless it tells two words apart."""
    is_one_syllable = _ACCENTED_SYLLABLE.fullmatch(word) or word.lower() in _MONOSYLLABLES
    if not is_one_syllable or typed.lower() in _ACCENTED_MONOSYLLABLES:
        return word
    return without_accents(word)


def _in_one_script(word: str, script: re.Pattern[str], lookalikes: dict[int, int]) -> str:
    """Respell each run of letters that mixes `script` with nothing but its Latin lookalikes."""

    def respell(run: re.Match[str]) -> str:
        respelled = run[0].translate(lookalikes)
        return respelled if script.search(run[0]) and not _LATIN.search(respelled) else run[0]

    return _LETTER_RUN.sub(respell, word)
