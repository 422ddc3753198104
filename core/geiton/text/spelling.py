"""One look-up spelling for the many ways in which a word gets typed.

Only keys are respelled. Forms and offsets always go back to the user as they came.
"""

import re
import unicodedata
from collections.abc import Sequence

APOSTROPHES = "'\u2019\u02bc\u1fbd\u1fbf"
_INVISIBLE = "\u00ad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufeff"
GREEK = re.compile("[\u0386\u0388-\u03ce\u1f00-\u1fbc\u1fc2-\u1fcc\u1fd0-\u1fdb\u1fe0-\u1ffc]")

_CYRILLIC = re.compile("[\u0400-\u04ff]")
_LATIN = re.compile("[A-Za-zó]")
# Most words are in one plain alphabet, and need no respelling.
_PLAIN = re.compile("[ -~\u00c0-\u024f]+|[ΆΈ-ΊΌΎ-ΡΣ-ώ]+(?<!σ)")
_LETTER_RUN = re.compile(r"[^\W\d_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MEDIAL_SIGMA_AT_END = re.compile(r"(?<=[^\W\d_])σ$")
# Old keyboards had no accented capitals, so people typed 'Ενα for Ένα.
_ACCENT_BEFORE_CAPITAL = re.compile("^['\u0384\u00b4]([ΑΕΗΙΟΥΩ])(?=[α-ω]+$)")
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys(APOSTROPHES, "'")
    | dict.fromkeys(_INVISIBLE, "")
    | dict.fromkeys("\u2010\u2011", "-")
    | dict.fromkeys("\u00a0\u2009\u202f", " ")
    | {"\ufb00": "ff", "\ufb01": "fi", "\ufb02": "fl", "\ufb03": "ffi", "\ufb04": "ffl"}
)
_SIGNS_AS_GREEK = str.maketrans("\u00b5\u2206", "μΔ")
_LATIN_AS_GREEK = str.maketrans("ABEZHIKMNOPTYXoóvu", "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧοόνυ")
_LATIN_AS_CYRILLIC = str.maketrans("ABCEHKMOPTXaceopxy", "АВСЕНКМОРТХасеорху")
# Whole words in Latin letters are Greek only if they spell one of its function words: not NATO.
_GREEK_TYPED_IN_LATIN = frozenset(
    ["H", "O", "o", "OI", "TO", "To", "TA", "TH", "THN", "TON", "TOY", "KAI", "NA", "ME", "AN"]
)
_DOTLESS_I_LANGUAGES = frozenset(["tr", "tur", "az", "aze", "crh", "gag", "ota"])


def primary_language(code: str | None) -> str | None:
    """Reduce a code such as `el-GR` or `EL_gdt` to `el`."""
    return re.split("[-_]", code)[0].lower() if code else None


class Speller:
    """Normalises words for look-up. Most rules follow from the script; casing needs the language.

    Each method goes one step further than the one before:

        speller = Speller("el")
        speller.normal("Mαρία")  # 'Μαρία', with a Greek Μ in place of the Latin one
        speller.lower("Mαρία")  # 'μαρία'
        speller.bare("Mαρία")  # 'μαρια'
    """

    def __init__(self, language: str | None = None) -> None:
        self._dotless_i = primary_language(language) in _DOTLESS_I_LANGUAGES

    def normal(self, form: str) -> str:
        """Give the usual spelling of a word, in the letter case that it has."""
        if form.isascii() or _PLAIN.fullmatch(form):
            return form
        word = unicodedata.normalize("NFC", form.translate(_TYPOGRAPHY)) or form
        if GREEK.search(word):
            return _usual_greek(word)
        if _LATIN.search(word) and _CYRILLIC.search(word):
            return _in_one_script(word, _CYRILLIC, _LATIN_AS_CYRILLIC)
        return word

    def lower(self, form: str) -> str:
        """Give the usual spelling in lower case."""
        word = self.normal(form)
        if self._dotless_i:
            word = word.replace("I", "ı")
        return word.replace("İ", "i").lower()

    def bare(self, form: str) -> str:
        """Give the usual spelling in lower case and without accents, as capitals leave it."""
        return without_accents(self.lower(form))

    def sentence(self, forms: Sequence[str]) -> Sequence[str]:
        """Respell the words of a sentence that need context, such as a Latin KAI amid Greek.

        With nothing to change, `forms` itself comes back.
        """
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


def without_accents(word: str) -> str:
    if word.isascii():
        return word
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", plain) or word


def _usual_greek(word: str) -> str:
    word = word.translate(_SIGNS_AS_GREEK)
    if _LATIN.search(word):
        word = _in_one_script(word, GREEK, _LATIN_AS_GREEK)
    if word[0] in "'\u0384\u00b4":
        word = _ACCENT_BEFORE_CAPITAL.sub("\\1\u0301", word)
    if word[-1] == "σ":
        word = _MEDIAL_SIGMA_AT_END.sub("ς", word)
    return unicodedata.normalize("NFC", word)


def _in_one_script(word: str, script: re.Pattern[str], lookalikes: dict[int, int]) -> str:
    """Respell each run of letters that mixes `script` with nothing but its Latin lookalikes."""

    def respell(run: re.Match[str]) -> str:
        respelled = run[0].translate(lookalikes)
        return respelled if script.search(run[0]) and not _LATIN.search(respelled) else run[0]

    return _LETTER_RUN.sub(respell, word)
