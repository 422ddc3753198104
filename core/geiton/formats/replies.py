"""Tagged sentences as JSON shows them, to a client or on the command line."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType, structs

from geiton import entities, trees
from geiton.document import SYNTAX, Sentence
from geiton.errors import InvalidInputError, appended, quoted
from geiton.limits import check_size
from geiton.results import Analysis, Word, field_of, word_type
from geiton.settings import BUILT_IN_LAYERS
from geiton.text.tokenizer import UNSURE_ENDS


class Entity(Struct, frozen=True, gc=False):
    """A named entity. Its confidence is that of its least certain word."""

    start: int
    end: int
    label: str
    text: str
    confidence: float


class NounPhrase(Struct, frozen=True, gc=False):
    """A noun with its article and other close modifiers. No other noun phrase overlaps it."""

    start: int
    end: int
    text: str


class TaggedSentence(Struct, frozen=True, omit_defaults=True, gc=False):
    """A sentence, with the mean uncertainty of its words.

    `spans` need a layer of entities, and `noun_phrases` the layer of syntax.
    """

    text: str
    start: int
    end: int
    uncertainty: float
    words: list[Word]
    spans: list[Entity] | None = None
    sent_id: str | None = None
    foreign: bool = False
    """Whether the text is unlike the model's corpus, as in another language or script."""
    noun_phrases: list[NounPhrase] | None = None


class TaggedText(Struct, frozen=True):
    """A text of a request, under the id that it was sent with. Offsets count in that text."""

    id: str | int
    sentences: list[TaggedSentence]
    metadata: dict[str, Any] | UnsetType = UNSET


def describe(
    analysis: Analysis, sentences: range | None = None, fields: tuple[str, ...] = ()
) -> list[TaggedSentence]:
    """Give some of the sentences of an analysis, or all, with their words and entities.

    With `fields`, the words have only those, and are fit only for encoding.
    """
    layer, offsets = analysis.settings.entity_layer(analysis.layers), analysis.offsets
    narrowed, described = partial(analysis.words_with, fields), []
    for number in range(len(analysis.sentences)) if sentences is None else sentences:
        sentence = analysis.sentences[number]
        words = (analysis.once(fields, narrowed) if fields else analysis.words)[number]
        doubt = sum(analysis.uncertainties[offsets[number] : offsets[number + 1]])
        described.append(
            TaggedSentence(
                sentence.text,
                sentence.start,
                sentence.start + len(sentence.text),
                round(doubt / len(words), 4),
                words,
                _entities(analysis, number, layer) if layer else None,
                sentence.sent_id,
                analysis.foreign[number],
                noun_phrases(analysis, number) if SYNTAX in analysis.layers else None,
            )
        )
    return described


def _entities(analysis: Analysis, number: int, layer: str) -> list[Entity]:
    sentence, words = analysis.sentences[number], analysis.words[number]
    found = analysis.layers[layer]
    here = slice(*analysis.offsets[number : number + 2])
    return entities_of(sentence, words, found.flat[here], found.confidences[here])


def entities_of(
    sentence: Sentence, words: Sequence[Word], tags: Sequence[str], confidences: Sequence[float]
) -> list[Entity]:
    """Give the entities of a sentence's IOB2 tags, with offsets that count as its `words`' do."""
    spans = entities.spans(tags)
    edges, found = sentence.entity_edges() if spans else (), []
    for first, stop, label in spans:
        start, end = edges[first][0], edges[stop - 1][1]
        found.append(
            Entity(
                words[first].start + start - sentence.spans[first][0],
                words[stop - 1].end + end - sentence.spans[stop - 1][1],
                label,
                sentence.text[start:end],
                min(confidences[first:stop]),
            )
        )
    return found


def noun_phrases(analysis: Analysis, number: int) -> list[NounPhrase]:
    """Give one sentence's base noun phrases, by its predicted tree."""
    analysis = analysis.of_words[0] if analysis.of_words else analysis
    sentence, here = analysis.sentences[number], slice(*analysis.offsets[number : number + 2])
    (heads, relations), spans = analysis.layers[SYNTAX].arcs, sentence.spans
    found, reached = [], 0
    phrases = trees.noun_phrases(sentence.forms, analysis.upos[here], heads[here], relations[here])
    for first, noun, end in phrases:
        # An article that is fused with a preposition, as in στην, stays outside with that.
        while 0 < first < noun and spans[first - 1] == spans[first]:
            first += 1
        start, stop = max(_place(sentence, first)[0], reached), _place(sentence, end - 1)[1]
        if start < stop:
            text, reached = sentence.text[start:stop], stop
            found.append(NounPhrase(sentence.start + start, sentence.start + stop, text))
    return found


def _place(sentence: Sentence, word: int) -> tuple[int, int]:
    """Give a word's own letters in a token that its words spell, like `I'm`; else its token."""
    start, end = span = sentence.spans[word]
    if end - start == len(sentence.forms[word]):
        return span
    first = sentence.spans.index(span)
    forms = sentence.forms[first : first + sentence.spans.count(span)]
    if "".join(forms) != sentence.text[start:end]:
        return span
    start += sum(map(len, forms[: word - first]))
    return start, start + len(sentence.forms[word])


def with_offsets(sentence: TaggedSentence, convert: Callable[[int], int]) -> TaggedSentence:
    """Convert every offset in a sentence to another unit."""

    def moved(item: Any) -> Any:
        lists = ("words", "spans", "noun_phrases") if item is sentence else ("parts",)
        inner = {n: type(own)(map(moved, own)) for n in lists if (own := getattr(item, n, None))}
        edges = {n: convert(getattr(item, n)) for n in ("start", "end") if hasattr(item, n)}
        return structs.replace(item, **edges, **inner)

    return moved(sentence)  # type: ignore[no-any-return]


def check_fields(fields: Iterable[str], layers: Iterable[str]) -> None:
    """Refuse a name that is no field of a word, in a model with these layers."""
    own = (field_of(name) for name in layers if name not in BUILT_IN_LAYERS)
    known = word_type(tuple(own)).__struct_fields__
    if unknown := [name for name in fields if name not in known]:
        raise InvalidInputError(
            f"A word has no field {quoted(unknown[0])}. Choose from {', '.join(known)}."
        )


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


def warnings_of(sentences: int, foreign: int, unsure: int) -> list[str]:
    """Say how many of the sentences are unlike the corpus, and how many have unsure ends."""
    unlike = (
        f"{foreign:,} of {sentences:,} sentences {'is' if foreign == 1 else 'are'} unlike the "
        "model's corpus, as in another language or script. Do not rely on the tags there."
    )
    unpunctuated = appended(UNSURE_ENDS, f"This concerns {unsure:,} of {sentences:,} sentences.")
    return [text for text, count in ((unlike, foreign), (unpunctuated, unsure)) if count]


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
