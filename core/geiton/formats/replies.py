"""Tagged sentences as JSON shows them, to a client or on the command line."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType, structs

from geiton import entities
from geiton.document import Sentence
from geiton.errors import InvalidInputError, quoted
from geiton.limits import check_size
from geiton.results import Analysis, Word, word_type


class Entity(Struct, frozen=True, gc=False):
    """A named entity. Its confidence is that of its least certain word."""

    start: int
    end: int
    label: str
    text: str
    confidence: float


class TaggedSentence(Struct, frozen=True, omit_defaults=True, gc=False):
    """A sentence, with the mean uncertainty of its words. `spans` need a layer of entities."""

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


def describe(analysis: Analysis, sentences: range | None = None) -> list[TaggedSentence]:
    """Give some of the sentences of an analysis, or all, with their words and entities."""
    layer = analysis.settings.entity_layer(analysis.layers)
    described = []
    for number in range(len(analysis.sentences)) if sentences is None else sentences:
        sentence, words = analysis.sentences[number], analysis.words[number]
        described.append(
            TaggedSentence(
                sentence.text,
                sentence.start,
                sentence.start + len(sentence.text),
                round(sum(word.uncertainty for word in words) / len(words), 4),
                words,
                _entities(analysis, number, layer) if layer else None,
                sentence.sent_id,
                analysis.foreign[number],
            )
        )
    return described


def _entities(analysis: Analysis, number: int, layer: str) -> list[Entity]:
    sentence, words = analysis.sentences[number], analysis.words[number]
    found = analysis.layers[layer]
    here = slice(*analysis.offsets[number : number + 2])
    return [
        Entity(
            words[first].start,
            words[end - 1].end,
            label,
            sentence.text[sentence.spans[first][0] : sentence.spans[end - 1][1]],
            min(found.confidences[here][first:end]),
        )
        for first, end, label in entities.spans(found.flat[here])
    ]


def decode(sentences: Sequence[Mapping[str, Any]]) -> list[TaggedSentence]:
    """Read the sentences of a reply. Words get fields for any layers of the user's own."""
    keys = (key for sentence in sentences[:1] for word in sentence["words"][:1] for key in word)
    own = (key for key in keys if key.endswith("_confidence") and key not in Word.__struct_fields__)
    kind: Any = word_type(tuple(key.removesuffix("_confidence") for key in own))
    return [
        structs.replace(
            msgspec.convert({**sentence, "words": []}, TaggedSentence),
            words=msgspec.convert(sentence["words"], list[kind]),
        )
        for sentence in sentences
    ]


def foreign_warning(foreign: int, sentences: int) -> str:
    return (
        f"{foreign:,} of {sentences:,} sentences {'is' if foreign == 1 else 'are'} unlike the "
        "model's corpus, as in another language or script. Do not rely on the tags there."
    )


def of_words(sentences: Iterable[Sequence[str]]) -> list[Sentence]:
    """Check words that a client has cut itself, and place them as if joined by single spaces.

    of_words([["Η", "γάτα"], ["Ναι"]])[1].start  # 7
    """
    placed, start = [], 0
    for number, forms in enumerate(sentences, start=1):
        check_size(forms)
        _check_forms(forms, number)
        placed.append(replace(Sentence.of(forms), start=start))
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
