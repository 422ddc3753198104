"""What a tokenizer assumes about a language until its corpus says otherwise."""

from typing import NamedTuple

from geiton.spelling import GREEK, Speller, primary_language

GREEK_ARTICLES_AFTER_SIGMA = ("το", "τον", "τη", "την", "τα", "τις", "τους", "του", "της", "των")
ENGLISH_CLITICS = ("n't", "'s", "'m", "'re", "'ve", "'ll", "'d")
ENGLISH_CONTRACTIONS = {"cannot": ("can", "not"), "gonna": ("gon", "na"), "wanna": ("wan", "na")}

# Each language has those that lead into something, such as titles, and those that may also
# close a sentence. Ones with inner dots, such as e.g., need no listing unless they close.
_ABBREVIATIONS = {
    "el": (
        "κ κκ κος δρ καθ βλ πρβλ σελ σσ αρ αριθ αριθμ άρθρ παρ κεφ τόμ τευχ εκδ επιμ μτφρ σημ υποσ"
        " εικ πίν τηλ οδ λεωφ πλ αγ υπ εδ στρ γεν περ δηλ λχ πχ ιαν φεβ φεβρ απρ ιουν ιουλ αυγ"
        " σεπ σεπτ οκτ νοε νοεμ δεκ κων γρ χρ ευ εμμ νικ δημ ιω αθ αλ απ",
        "κλπ κτλ κ.λπ κ.λ.π κ.τ.λ κ.ά κ.ο.κ κ.εξ π.μ μ.μ π.χ μ.χ εκ εκατ δισ τρισ χλμ χιλ δρχ αι",
    ),
    "en": (
        "mr mrs ms dr prof st mt rev hon gen col lt sgt capt gov sen rep pres vs cf fig figs vol"
        " pp approx dept est ext tel jan feb apr aug sep sept oct nov dec",
        "etc inc ltd co corp bros jr sr ave blvd a.m p.m",
    ),
    "tr": (
        "dr prof doç yrd öğr gör arş uzm op sn hz bkz örn krş cad sok mah apt md müd alb org korg"
        " tuğg yzb çev haz sf tel",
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
_LITTLE_WORDS = (
    "ο η το οι τα τον την στο στη στην και αλλά όμως αυτό αυτή δεν θα με σε από για μετά"
    " the it he she we they this that but in bu o ama ve bir"
)
_ELIDING = frozenset(["fr", "it", "ca", "oc"])


class Language(NamedTuple):
    """A language's starting knowledge. Its words are held as `fold` gives them."""

    code: str | None
    speller: Speller
    abbreviations: frozenset[str]
    closing_abbreviations: frozenset[str]
    little_words: frozenset[str]

    @property
    def elides(self) -> bool:
        """Whether an apostrophe ends a word, as in l'homme."""
        return self.code in _ELIDING

    def fold(self, form: str) -> str:
        return _fold(self.speller, form)


def language_of(code: str | None) -> Language:
    primary, speller = primary_language(code), Speller(code)
    # Greek is told by its script, so its lists hold whatever the language is said to be.
    lists = [_ABBREVIATIONS.get(name, ("", "")) for name in (primary or "en", "el", "")]

    def folded(words: str) -> frozenset[str]:
        return frozenset(_fold(speller, word) for word in words.split())

    closing = folded(" ".join(closers for _, closers in lists))
    leading = folded(" ".join(leaders for leaders, _ in lists))
    return Language(primary, speller, leading | closing, closing, folded(_LITTLE_WORDS))


def _fold(speller: Speller, form: str) -> str:
    """Spell a word the same in any letter case. Greek capitals drop their accents."""
    if GREEK.search(form):
        return speller.bare(form).replace("ς", "σ")
    return speller.lower(form)
