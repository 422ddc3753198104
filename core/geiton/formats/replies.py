"""Tagged sentences as JSON shows them, to a client or on the command line."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import UNSET, Struct, UnsetType, structs

from geiton import entities
from geiton.document import Sentence
from geiton.errors import InvalidInputError
from geiton.formats.source import quoted
from geiton.limits import check_sentence
from geiton.results import Alternative, LemmaNeighbor, Neighbor, TaggedWord


class WordPart(Struct, frozen=True, omit_defaults=True, gc=False):
    form: str
    tag: str
    upos: str | None
    feats: dict[str, str]
    confidence: float
    lemma: str | None = None


class Word(Struct, frozen=True, omit_defaults=True, gc=False):
    """A tagged word. The text from `start` to `end` is its `token` if it has one, else `form`."""

    form: str
    start: int
    end: int
    tag: str
    upos: str | None
    feats: dict[str, str]
    confidence: float
    uncertainty: float
    known: bool
    token: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    neighbors: tuple[Neighbor, ...] = ()
    lemma: str | None = None
    lemma_confidence: float | None = None
    lemma_neighbors: tuple[LemmaNeighbor, ...] = ()
    decided_by: str | None = None
    parts: tuple[WordPart, ...] = ()
    """The words of a multiword token that was sent in one piece. It has the first one's tag."""


class Entity(Struct, frozen=True, gc=False):
    """A named entity. Its confidence is that of its least certain word."""

    start: int
    end: int
    label: str
    text: str
    confidence: float


class TaggedSentence(Struct, frozen=True, omit_defaults=True, gc=False):
    """A sentence, with the mean uncertainty of its words. Only IOB2 tags give `spans`."""

    text: str
    start: int
    end: int
    uncertainty: float
    words: list[Word]
    spans: list[Entity] | None = None
    sent_id: str | None = None
    foreign: bool = False
    """Whether the text is unlike the model's corpus, as in another language or script."""


class TaggedText(Struct, frozen=True):
    """A text of a request, under the id that it was sent with. Offsets count in that text."""

    id: str | int
    sentences: list[TaggedSentence]
    metadata: dict[str, Any] | UnsetType = UNSET


def describe(
    sentences: Iterable[Sentence], tagged: Iterable[Sequence[TaggedWord]]
) -> list[TaggedSentence]:
    return [_sentence(sentence, words) for sentence, words in zip(sentences, tagged, strict=True)]


def foreign_warning(foreign: int, sentences: int) -> str:
    return (
        f"{foreign:,} of {sentences:,} sentences {'is' if foreign == 1 else 'are'} unlike the "
        "model's corpus, as in another language or script. Do not rely on the tags there."
    )


def of_words(sentences: Iterable[Sequence[str]]) -> list[Sentence]:
    """Check words that a client has cut itself, and place them as if joined by single spaces."""
    placed, start = [], 0
    for number, forms in enumerate(sentences, start=1):
        check_sentence(forms)
        _check_forms(forms, number)
        placed.append(structs.replace(Sentence.of(forms), start=start))
        start += len(placed[-1].text) + 1
    return placed


def _check_forms(forms: Sequence[str], number: int) -> None:
    if not forms:
        raise InvalidInputError(f"Sentence {number} has no words. Remove it.")
    for index, form in enumerate(forms, start=1):
        if not form.strip() or "\t" in form or "\n" in form or "\r" in form:
            raise InvalidInputError(
                f"Word {index} of sentence {number} is {quoted(form)}. A word cannot be blank, "
                "or hold a tab or a line break."
            )


def _sentence(sentence: Sentence, tagged: Sequence[TaggedWord]) -> TaggedSentence:
    offset, spans = sentence.start, sentence.spans
    words = [
        Word(
            form,
            offset + span[0],
            offset + span[1],
            word.tag,
            word.upos,
            word.feats,
            word.confidence,
            word.uncertainty,
            word.known,
            sentence.text[span[0] : span[1]] if span in (before, after) else None,
            word.alternatives,
            word.neighbors,
            word.lemma,
            word.lemma_confidence,
            word.lemma_neighbors,
            word.decided_by,
            tuple(map(_part, word.parts)) if word.parts else (),
        )
        for form, word, span, before, after in zip(
            sentence.forms, tagged, spans, (None, *spans[:-1]), (*spans[1:], None), strict=True
        )
    ]
    uncertainty = round(sum(word.uncertainty for word in words) / len(words), 4)
    has_entities = words[0].upos is None and entities.is_iob(word.tag for word in words)
    return TaggedSentence(
        sentence.text,
        offset,
        offset + len(sentence.text),
        uncertainty,
        words,
        _entities(sentence, words) if has_entities else None,
        sentence.sent_id,
        tagged[0].foreign,
    )


def _part(word: TaggedWord) -> WordPart:
    return WordPart(word.form, word.tag, word.upos, word.feats, word.confidence, word.lemma)


def _entities(sentence: Sentence, words: Sequence[Word]) -> list[Entity]:
    return [
        Entity(
            words[first].start,
            words[end - 1].end,
            label,
            sentence.text[sentence.spans[first][0] : sentence.spans[end - 1][1]],
            min(word.confidence for word in words[first:end]),
        )
        for first, end, label in entities.spans([word.tag for word in words])
    ]
