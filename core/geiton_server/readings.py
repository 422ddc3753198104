"""The whole answers that a request offers, each brought in line with the labels that stand."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from geiton.document import Labels, Sentence
from geiton.errors import InvalidInputError
from geiton.labels import NOTHING
from geiton.layers import kind_of
from geiton.settings import Layer
from geiton_server.corpus.changes import Entry, SuggestedLabels
from geiton_server.corpus.history import with_current_sentence
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.requests import ReadingKind, Request

MODEL, CORPUS = "model", "corpus"


class SentenceReading(NamedTuple):
    """A whole sentence's labels in one layer, if one answer to a request is taken."""

    source: str
    kind: ReadingKind
    labels: Labels

    def at(self, targets: Iterable[int]) -> Labels:
        return tuple(self.labels[word] for word in targets)


def visible_sentence(ledger: Ledger, request: Request, entry: Entry) -> Sentence:
    """Give a sentence without the request's other answers: each annotator answers alone."""
    peers = {answer.change for answer in request.answers.values()}
    if not peers:
        return entry.sentence
    history = tuple(item for item in entry.history if item.change not in peers)
    alone = structs.replace(entry, history=history)
    return with_current_sentence(alone, ledger.settings, ledger.tag_history).sentence


def readings_of(
    request: Request,
    layer: Layer,
    sentence: Sentence,
    guess: Sequence[str | None],
    suggestions: Sequence[SuggestedLabels],
    outranked: Collection[tuple[str, str]],
) -> list[SentenceReading]:
    """List what is on offer, likeliest first.

    `guess` is the model's label for each word, or at the targets the request's own offer. A
    source comes before the model, unless it is among the `outranked` in this layer.
    """
    held, targets = sentence.labels(layer.name), request.targets
    guessed = tuple(None if label == NOTHING else label for label in guess)
    is_review = request.kind == "review"
    fixed = _with(held, targets, [None] * len(targets)) if is_review else held
    if is_review and layer.kind == "span":  # No guess may lengthen an entity that someone chose.
        after = [w + 1 for w in targets if w + 1 < len(held) and w + 1 not in targets]
        anew = [tag and re.sub("^I-", "B-", tag) for tag in map(guessed.__getitem__, after)]
        guessed = _with(guessed, after, anew)
    sources = [
        SentenceReading(each.source, "suggestion", _filled(each.labels, guessed))
        for each in suggestions
        if each.layer == layer.name and any(each.labels[word] for word in targets)
    ]
    model = SentenceReading(MODEL, "model", guessed)
    if is_review:
        found = [*_sides(request, model, held), *sources]
    else:
        beaten = [each for each in sources if (each.source, layer.name) in outranked]
        found = [*(each for each in sources if each not in beaten), model, *beaten]
    fitted = (
        each._replace(labels=agreeing(layer, fixed, each.labels))
        for each in found
        if any(each.at(targets))
    )
    return [each for each in fitted if _can_be_stored(each, request, layer, sentence)]


def _sides(request: Request, offered: SentenceReading, held: Labels) -> Iterator[SentenceReading]:
    """Give a review's own readings. The one that it leans to comes first."""
    targets = request.targets
    present = [held[word] for word in targets]
    sides = [
        SentenceReading(who, "annotator", _with(offered.labels, targets, labels))
        for who, labels in request.opinions.items()
    ]
    sides.append(SentenceReading(CORPUS, "corpus", _with(offered.labels, targets, present)))
    if offered.labels not in (side.labels for side in sides):
        yield offered
    yield from sorted(sides, key=lambda side: side.labels != offered.labels)


def agreeing(layer: Layer, held: Labels, guess: Labels) -> Labels:
    """Lay a sentence's labels over a guess, and mend the guess where it would change one."""
    kind = kind_of(layer)
    pairs = zip(guess, held, strict=True)
    column = [kind.combine(guessed, label) if label else guessed for guessed, label in pairs]
    for word in range(len(held) - 1) if layer.kind == "span" else ():
        later, own = held[word + 1], column[word]
        if later and later[:2] == "I-" and own and not held[word] and own[1:] != later[1:]:
            column[word] = f"B{later[1:]}"
    return kind.repair(tuple(column))


def _can_be_stored(
    reading: SentenceReading, request: Request, layer: Layer, sentence: Sentence
) -> bool:
    """A source's arcs, for one, may make no tree with the corpus's others."""
    edit = {word: label for word in request.targets if (label := reading.labels[word])}
    try:
        kind_of(layer).complete(sentence.forms, sentence.labels(layer.name), dict(edit))
    except InvalidInputError:
        return reading.kind != "suggestion"
    return True


def _filled(labels: Labels, fallback: Labels) -> Labels:
    return tuple(own or other for own, other in zip(labels, fallback, strict=True))


def _with(column: Labels, words: Sequence[int], labels: Sequence[str | None]) -> Labels:
    new = dict(zip(words, labels, strict=True))
    return tuple(new.get(word, label) for word, label in enumerate(column))
