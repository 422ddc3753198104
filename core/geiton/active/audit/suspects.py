"""What an audit returns."""

from typing import Literal

from msgspec import Struct

from geiton.active.words import FlatCorpus
from geiton.labels import NOTHING
from geiton.results import Neighbor

MAX_NEIGHBORS = 3


class SpanWord(Struct, frozen=True):
    """A word of a doubted entity, with its label and the tag that it should have."""

    word: int
    tag: str | None
    suggestion: str


class Suspect(Struct, frozen=True):
    """A label that may be wrong. `sentence` and `word` count from 0."""

    sentence: int
    word: int
    tag: str
    suggestion: str
    """The likeliest other tag; `tag` itself when it is the lemma that is doubted."""
    score: float
    """An estimate of the probability that the label is wrong."""
    reason: str
    neighbors: tuple[Neighbor, ...]
    """Similar examples from other sentences whose labels disagree with this one."""
    kind: Literal["tag", "lemma"] = "tag"
    lemma: str | None = None
    lemma_suggestion: str | None = None
    span: tuple[SpanWord, ...] = ()
    """For entities: all the words that must change together, `word` among them."""


def example_at(words: FlatCorpus, position: int) -> Neighbor:
    number, index = words.place(position)
    sentence = words.sentences[number]
    form, tag = sentence.forms[index], sentence.tags[index] or NOTHING
    return Neighbor(form, tag, 0.0, sentence.forms, index, sentence.text, sentence.sent_id)
