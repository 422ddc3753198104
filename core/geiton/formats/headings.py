"""What a table's columns and a record's fields are usually called."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from geiton.settings import Task
from geiton.text.spelling import Speller

WORD = ("form", "word", "token", "words", "tokens", "wordform", "λεξη", "kelime", "sozcuk")
LEMMA = ("lemma", "lemmas", "λημμα")
SENTENCE = (
    *("sentid", "sentenceid", "sentence", "sent", "sentenceno", "sentencenumber", "sentencenum"),
    *("sentenceidx", "sentenceindex", "sentno", "sentnum", "sentidx", "sid", "προταση", "cumle"),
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
BY_TASK: dict[Task, tuple[str, ...]] = {
    "morphology": UPOS + TAG + POS,
    "upos": UPOS + POS + TAG,
    "xpos": XPOS + POS + TAG,
    "entities": ENTITY + TAG,
}

_SPELLER = Speller()


@lru_cache(maxsize=1 << 10)
def heading(cell: str) -> str:
    """Spell a column's name the same however it was typed."""
    return "".join(filter(str.isalnum, _SPELLER.bare(cell[:100]))).replace("ς", "σ")


def find(names: Sequence[str], wanted: Iterable[str]) -> int | None:
    """Give the place among `names` of the first of the `wanted` headings that is there."""
    spelled = [heading(name[:100]) for name in names]
    return next((spelled.index(name) for name in wanted if name in spelled), None)
