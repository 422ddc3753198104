"""A request as an annotator sees it: its words, the readings on offer, and its reason."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, combinations
from typing import Literal

from msgspec import Struct, structs

from geiton.active.reasons import dissent, explain
from geiton.document import LEMMAS, SYNTAX, Labels, Sentence
from geiton.formats.replies import Entity, entities_of
from geiton.labels import NOTHING
from geiton.results import Alternative, Analysis, Word, upos_and_feats
from geiton.settings import Layer
from geiton.trees import parse_arc
from geiton_server.corpus.changes import Entry, SuggestedLabels
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.suggestions import UNTRIED, outranked, reliabilities, suggestions_for
from geiton_server.readings import CORPUS, SentenceReading, readings_of, visible_sentence
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Offer, ReadingKind, Request, RequestKind
from geiton_server.storage.taggers import Served
from geiton_service.http.context import store

ALTERNATIVES = 5


class OfferedReading(Struct):
    """One whole answer. Send its `tags`, as `lemmas` if those are asked, to store exactly that."""

    source: str
    """The name of an uploaded source or of an annotator; or else `model` or `corpus`."""
    kind: ReadingKind
    tags: Labels
    """One for each target. Where a source has none it is the model's, or else null."""
    spans: list[Entity] | None
    """In a layer of spans, its entities among the targets."""


class LabelRequest(Struct, kw_only=True):
    """A question about the words at `targets`, counted from 0.

    `words` are as in a tag reply. They carry the first of the `readings`, and elsewhere any label
    that stands; where nothing is on offer, their tag is `_`. `labels` and `lemmas` are what the
    corpus has for the words now. The words' tags, and `labels`, are of the `layer` asked about or,
    for lemmas, of the main layer. In syntax they are arcs, like `3:nsubj`.
    """

    id: str
    kind: RequestKind
    layer: str
    asks: Literal["tags", "lemmas"]
    document: str
    sentence: str
    sent_id: str | None
    text: str
    words: list[Word]
    spans: list[Entity] | None
    """In a layer of spans, the entities that the words' tags make."""
    labels: list[str | None]
    lemmas: list[str | None]
    targets: tuple[int, ...]
    readings: list[OfferedReading]
    """The answers on offer, likeliest first."""
    reason: str
    expires: datetime | None
    """When the last lease on it ends."""


def present(
    model: Model, requests: list[tuple[Request, Entry]], live: Served | None
) -> list[LabelRequest]:
    tagged: dict[str, list[Word]] = {}
    for layer in {request.tag_layer for request, _ in requests}:
        own = {r.id: replace(e.sentence, start=0) for r, e in requests if r.tag_layer == layer}
        tagged |= dict(zip(own, _words(list(own.values()), layer, live), strict=True))
    with store().corpora.open(model) as ledger:
        # People lean toward what they are offered, and no source may write its own gold standard.
        uploaded = suggestions_for(
            ledger, (entry for _, entry in requests if entry.role == "train")
        )
        reliability, beaten = reliabilities(ledger), outranked(ledger, chain(*uploaded.values()))
        return [
            _shown(
                ledger,
                request,
                entry,
                tagged[request.id],
                uploaded.get(entry.id, ()),
                reliability,
                beaten,
            )
            for request, entry in requests
        ]


def _shown(
    ledger: Ledger,
    request: Request,
    entry: Entry,
    guessed: list[Word],
    uploaded: Sequence[SuggestedLabels],
    reliability: Mapping[tuple[str, str], float],
    beaten: Collection[tuple[str, str]],
) -> LabelRequest:
    layer, sentence = ledger.settings.layer(request.layer), visible_sentence(ledger, request, entry)
    for number, target in enumerate(request.targets if request.suggestion else ()):
        offers = {name: own[number] for name, own in request.suggestion.items()}
        guessed[target] = _offered(
            guessed[target], offers.get(request.tag_layer), offers.get(LEMMAS)
        )
        if request.layer == SYNTAX:
            guessed[target] = _with_arc(guessed[target], offers[SYNTAX])
    guess = [word.lemma if layer.name == LEMMAS else word.tag for word in guessed]
    readings = readings_of(request, layer, sentence, guess, uploaded, beaten)
    held = sentence.labels(layer.name)

    def words_of(reading: SentenceReading) -> list[Word]:
        trust = round(reliability.get((reading.source, layer.name), UNTRIED), 6)
        shown = []
        for word, label, own in zip(guessed, reading.labels, held, strict=True):
            if label == own:
                shown.append(_showing(word, layer, label, 1.0, "label"))
            elif reading.kind == "suggestion":
                shown.append(_showing(word, layer, label, trust, "suggestion"))
            else:  # A guess was mended to fit the labels beside it.
                shown.append(_showing(word, layer, label, word.confidence, "sequence"))
        return shown

    def spans_of(words: list[Word]) -> list[Entity] | None:
        tags, confidences = [word.tag for word in words], [word.confidence for word in words]
        return entities_of(sentence, words, tags, confidences) if layer.kind == "span" else None

    words = words_of(readings[0] if readings else SentenceReading(CORPUS, "corpus", held))
    until = max(request.claims.values(), default=0)
    return LabelRequest(
        id=request.id,
        kind=request.kind,
        layer=request.layer,
        asks="lemmas" if request.layer == LEMMAS else "tags",
        document=entry.document,
        sentence=entry.id,
        sent_id=sentence.sent_id,
        text=sentence.text,
        words=words,
        spans=spans_of(words),
        labels=list(sentence.labels(request.tag_layer)),
        lemmas=list(sentence.labels(LEMMAS)),
        targets=request.targets,
        readings=[
            OfferedReading(
                each.source,
                each.kind,
                each.at(request.targets),
                _touching(spans_of(words_of(each)), sentence, request.targets),
            )
            for each in readings
        ],
        reason=_reason(request, layer, guessed, readings),
        expires=datetime.fromtimestamp(until, UTC) if until else None,
    )


def _reason(
    request: Request, layer: Layer, guessed: list[Word], readings: list[SentenceReading]
) -> str:
    """Word the reason anew, since the model learns while a request waits."""
    if request.kind == "review":
        return request.reason
    reason, forms = request.reason, [word.form for word in guessed]
    if request.note is not None:
        reason = explain(guessed, request.targets, request.note, unit=request.kind)
    named = [
        ("the model" if each.kind == "model" else each.source, each.labels) for each in readings
    ]
    named.sort(key=lambda pair: pair[0] == "the model")
    differences = (dissent(forms, layer, request.targets, *pair) for pair in combinations(named, 2))
    return f"{next(filter(None, differences), '')} {reason}".strip()


def _showing(word: Word, layer: Layer, label: str | None, confidence: float, rule: str) -> Word:
    """Put a label or a source's suggestion in the place of a guess, which becomes a runner-up."""
    if layer.name == LEMMAS:
        if label in (None, word.lemma):
            return word
        return structs.replace(word, lemma=label, lemma_confidence=confidence, lemma_neighbors=())
    if label is None or label == word.tag:
        return word
    runners_up = [Alternative(word.tag, word.confidence)] * (word.tag != NOTHING)
    runners_up += [other for other in word.alternatives if other.tag != label]
    offer = Offer(label, confidence, tuple(runners_up[:ALTERNATIVES]), known=word.known)
    shown = structs.replace(
        _offered(word, offer, None),
        lemma=word.lemma,
        lemma_confidence=word.lemma_confidence,
        decided_by=rule,
    )
    return _with_arc(shown, offer) if layer.name == SYNTAX else shown


def _touching(
    spans: list[Entity] | None, sentence: Sentence, targets: Sequence[int]
) -> list[Entity] | None:
    edges = sentence.entity_edges()
    starts = {edges[target][0] for target in targets}
    return spans and [each for each in spans if not starts.isdisjoint(range(each.start, each.end))]


def _words(sentences: list[Sentence], layer: str, live: Served | None) -> list[list[Word]]:
    """Tag sentences so that each word's `tag` is of this layer, or `_` if no version has it."""
    tagger = live and live.tagger
    if tagger and layer != tagger.settings.task:
        tagger = tagger.only(layer) if layer in tagger.layers else None
    if not tagger:
        return Analysis.blank(sentences).words
    tagged = tagger.tag(sentences, alternatives=ALTERNATIVES)
    return [list(map(_arc_as_tag, words)) for words in tagged] if layer == SYNTAX else tagged


def _arc_as_tag(word: Word) -> Word:
    arc, confidence = f"{word.head}:{word.deprel}", word.syntax_confidence or 0
    offer = Offer(arc, confidence, word.syntax_alternatives, known=word.known)
    return _with_arc(_offered(word, offer, None), offer)


def _with_arc(word: Word, arc: Offer) -> Word:
    """Show an offered arc in the fields that a tag reply has for it too."""
    head, relation = (None, None) if arc.label == NOTHING else parse_arc(arc.label)
    return structs.replace(
        word,
        head=head,
        deprel=None if relation == NOTHING else relation,
        syntax_confidence=arc.confidence,
        syntax_alternatives=arc.alternatives,
        syntax_neighbors=arc.arc_neighbors,
    )


def _offered(word: Word, tag: Offer | None, lemma: Offer | None) -> Word:
    """Show a request's own suggestion for a word, and nothing of the live version's."""
    tag = tag or Offer(NOTHING, 0, known=False)
    return Word(
        *(word.form, word.start, word.end, tag.label, *upos_and_feats(tag.label)),
        confidence=tag.confidence,
        uncertainty=1 - tag.confidence,
        known=tag.known,
        token=word.token,
        alternatives=tag.alternatives,
        neighbors=tag.neighbors,
        lemma=lemma.label if lemma else None,
        lemma_confidence=lemma.confidence if lemma else None,
    )
