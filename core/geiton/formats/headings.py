"""What a table's columns and a record's fields are usually called."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from geiton.settings import Layer
from geiton.text.spelling import Speller

WORD = ("form", "word", "token", "words", "tokens", "wordform", "λεξη", "kelime", "sozcuk")
LEMMA = ("lemma", "lemmas", "λημμα")
SENTENCE = re.compile(
    r"sid|(sent|sentence|utt|utterance|satz|phrase|frase|προταση|cumle)s?(idx?|index|n[ro]?|num\w*)?"
)
DOCUMENT = ("document", "documentid", "docid", "doc", "εγγραφο")
ID = ("id", "docid", "documentid", "textid", "uid", "uuid")
TEXT = (
    *("text", "fulltext", "rawtext", "content", "contents", "body", "sentence", "review", "tweet"),
    *("message", "comment", "paragraph", "article", "κειμενο", "προταση", "metin"),
)
UPOS = ("upos", "upostag", "upostags")
POS = ("pos", "postag", "postags", "partofspeech", "μεροστουλογου")
XPOS = ("xpos", "xpostag", "xpostags")
FEATURES = ("feats", "features", "morph", "morphology")
ENTITY = ("ner", "nertag", "nertags", "nerlabels", "ne", "entity", "iob", "iob2", "bio", "biotags")
TAG = ("tag", "tags", "label", "labels", "class", "ετικετα", "etiket")
LABELS = UPOS + POS + XPOS + ENTITY + TAG
ANY = frozenset(WORD + LEMMA + ("sentid", "sentenceid") + DOCUMENT + ID + TEXT + FEATURES + LABELS)
_LIKELY = {
    "morphology": UPOS + TAG + POS,
    "upos": UPOS + POS + TAG,
    "xpos": XPOS + POS + TAG,
    "entities": (*ENTITY, "entities", *TAG),
}
_CERTAIN = {"morphology": UPOS, "upos": UPOS, "xpos": XPOS, "entities": (*ENTITY, "entities")}

_SPELLER = Speller()


@lru_cache(maxsize=1 << 10)
def heading(cell: str) -> str:
    """Spell a column's name the same however it was typed."""
    return "".join(filter(str.isalnum, _SPELLER.bare(cell[:100]))).replace("ς", "σ")


def find(names: Sequence[str], wanted: Iterable[str]) -> int | None:
    """Give the place among `names` of the first of the `wanted` headings that is there."""
    spelled = [heading(name) for name in names]
    return next((spelled.index(name) for name in wanted if name in spelled), None)


def named(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """Give the one of `names` that is the first of the `wanted` headings to be there."""
    listed = list(names)
    return None if (found := find(listed, wanted)) is None else listed[found]


def certain(layer: Layer) -> tuple[str, ...]:
    """Give the headings that name a layer of tags beyond doubt."""
    return _CERTAIN.get(layer.name) or (heading(layer.column or layer.name), heading(layer.name))


def likely(layer: Layer) -> tuple[str, ...]:
    """Give the headings that a file's tags may have if they are of a layer, the likeliest first."""
    return _LIKELY.get(layer.name) or certain(layer) + TAG


def built_in_like(layer: Layer) -> str:
    """Name the built-in layer whose tags look most like this one's."""
    if layer.name in _LIKELY:
        return layer.name
    return "entities" if layer.kind == "span" else "xpos"
