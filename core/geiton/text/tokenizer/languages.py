"""What a tokenizer assumes about a language until its corpus says otherwise."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

import msgspec

from geiton.text.spelling import GREEK, Speller, primary_language

GREEK_ARTICLES_AFTER_SIGMA = ("το", "τον", "τη", "την", "τα", "τις", "τους", "του", "της", "των")
ENGLISH_CLITICS = ("n't", "'s", "'m", "'re", "'ve", "'ll", "'d")
ENGLISH_CONTRACTIONS = {"cannot": ("can", "not"), "gonna": ("gon", "na"), "wanna": ("wan", "na")}

# Each language has two lists: those that never end a sentence, such as titles, and those that may.
# One with inner dots, such as e.g., is listed only if it may end a sentence.
_ABBREVIATIONS = {
    "el": (
        "κ κκ δρ καθ βλ πρβλ σελ σσ αρ αριθ αριθμ άρθρ παρ κεφ τόμ τευχ εκδ επιμ μτφρ σημ υποσ"
        " εικ πίν τηλ οδ λεωφ πλ αγ υπ εδ στρ γεν περ δηλ λχ πχ ιαν φεβ φεβρ απρ ιουν ιουλ αυγ"
        " σεπ σεπτ οκτ νοε νοεμ δεκ κων γρ χρ ευ εμμ νικ δημ ιω αθ αλ απ αρθ πρωτ εδαφ περιπτ"
        " στοιχ παραγρ υποπαρ αποφ εγκ νομ διατ τομ φυλλ στιχ υποσημ διευθ ταχ κωδ εσωτ κιν τεμ",
        "κλπ κτλ κ.λπ κ.λ.π κ.τ.λ κ.ά κ.ο.κ κ.εξ π.μ μ.μ π.χ μ.χ εκ εκατ δισ τρισ χλμ χιλ δρχ αι",
    ),
    "en": (
        "mr mrs ms dr prof st mt rev hon gen col lt sgt capt gov sen rep pres vs cf figs vol"
        " pp approx dept est ext tel jan feb apr aug sep sept oct nov dec",
        "etc inc ltd co corp bros jr sr ave blvd a.m p.m",
    ),
    "tr": (
        "dr prof doç yrd öğr arş uzm op sn hz bkz örn krş cad mah apt md müd alb korg"
        " tuğg yzb çev sf",
        "vb vs vd yy şti ltd a.ş",
    ),
    "de": ("dr prof hr fr nr str bzw ca vgl ggf evtl inkl sog st abs mio mrd", "usw etc"),
    "es": ("sr sra srta dr dra ud uds pág núm art", "etc"),
    "fr": ("mme mlle dr pr st cf av env", "etc"),
    "it": ("sig dott prof avv ing pag art", "ecc"),
    "nl": ("dr prof mr drs ir dhr mevr nr bijv blz", "enz etc"),
    "pt": ("sr sra dr dra prof av pág art", "etc"),
    "ru": ("г гг ул им проф акад см стр рис", "др пр руб тыс млн млрд т.д т.п"),
    "": ("mr mrs dr prof vs", "etc"),
}
# No Greek word is a lone consonant, so one with a dot is short for something: ν. for νόμος.
_GREEK_CONSONANTS = "βγδζθκλμνξπρστφχψ"
_UNACCENTED_GREEK = re.compile(f"[{_GREEK_CONSONANTS}][α-ω]+")
_GREEK_MONOSYLLABLES = (
    "το τα τη την τον τις του της των τους στο στα στη στην στον στις στους να θα δε δεν μη μην"
    " με σε για και κι που πως τι μου σου μας σας μια δυο πιο πριν προς σαν μα ποιος ποια ποιο"
    " γεια χθες χτες τρεις φως"
)
_PLAIN_GREEK = re.compile("[ΆΈ-ΊΌΎ-ΡΣ-ώ]+")
_GREEK_FOLDED = [
    unicodedata.normalize("NFD", chr(code).lower())[0].replace("ς", "σ") for code in range(0x3CF)
]
_FUNCTION_WORDS = (
    "ο η το οι τα τον την στο στη στην και αλλά όμως αυτό αυτή δεν θα με σε από για μετά"
    " the it he she we they this that but in bu o ama ve bir"
)
# Where an apostrophe ends a word, as in l'homme.
_ELIDING = frozenset(["fr", "it", "ca", "oc"])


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
        self.code = primary_language(code)
        self.speller = Speller(code)
        self.elides = self.code in _ELIDING
        self.fold = lru_cache(maxsize=1 << 12)(self._fold)
        # Greek is told by its script, so its lists hold whatever the language is said to be.
        lists = [_ABBREVIATIONS.get(name, ("", "")) for name in (self.code or "en", "el", "")]
        self.closing_abbreviations = self._folded(closing for _, closing in lists)
        excluded = assumptions.not_abbreviations
        self.abbreviations = self._folded(chain.from_iterable(lists)) - excluded
        self.abbreviated_letters = frozenset(_GREEK_CONSONANTS) - excluded
        self._monosyllables = frozenset(_GREEK_MONOSYLLABLES.split())
        self.function_words = self._folded([_FUNCTION_WORDS])

    def is_clipped(self, word: str) -> bool:
        """Tell whether an apostrophe before a word stands for lost letters: 'ρθω, 'κανα, 's."""
        if not self.assumptions.clipped_words:
            return False
        if f"'{word.lower()}" in ENGLISH_CLITICS or self.fold(word).startswith("ρθ"):
            return True
        # A Greek word loses its accent along with its first vowel.
        return bool(_UNACCENTED_GREEK.fullmatch(word)) and word not in self._monosyllables

    def _fold(self, form: str) -> str:
        """Spell a word the same in any letter case. Greek capitals drop their accents."""
        if _PLAIN_GREEK.fullmatch(form):
            return form.translate(_GREEK_FOLDED)
        if not form.isascii() and GREEK.search(form):
            return self.speller.bare(form).replace("ς", "σ")
        return self.speller.lower(form)

    def _folded(self, lists: Iterable[str]) -> frozenset[str]:
        return frozenset(self._fold(word) for words in lists for word in words.split())


@lru_cache(maxsize=32)
def language_of(code: str | None, assumptions: Assumptions) -> Language:
    return Language(code, assumptions)
