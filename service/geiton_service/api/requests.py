"""Requests for labels, and their answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, combinations
from typing import Any, Literal, get_args

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate, validates_schema
from msgspec import Struct, structs

from geiton import entities
from geiton.active.reasons import dissent, explain
from geiton.document import LEMMAS, SYNTAX, UNNAMED, Labels, Sentence
from geiton.formats.replies import Entity
from geiton.labels import NOTHING
from geiton.limits import MAX_SENTENCE_WORDS, MAX_TAG_CHARACTERS, MAX_WORD_CHARACTERS
from geiton.results import Alternative, Analysis, Word, upos_and_feats
from geiton.settings import Layer
from geiton.trees import parse_arc
from geiton_server import answers, queue
from geiton_server.answers import Answered, Submission
from geiton_server.corpus.changes import Entry, LayerLabels, Suggestion
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.suggestions import outranked, reliabilities, suggestions_for
from geiton_server.questions import refresh
from geiton_server.readings import Reading, readings_of, visible_sentence
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Offer, ReadingKind, Request, RequestKind, model_id_of
from geiton_server.storage.taggers import Served
from geiton_service.api.sentences import ArcSchema, arc_in
from geiton_service.http import fields as common
from geiton_service.http.access import needs, require, token_name
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, about, choice, labels_in, page_of, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

# A request as an annotator sees it, with the live version's suggestion.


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
        uploaded = suggestions_for(ledger, (entry for _, entry in requests))
        reliability, beaten = reliabilities(ledger), outranked(ledger, chain(*uploaded.values()))
        return [
            _shown(
                ledger, request, entry, tagged[request.id], uploaded[entry.id], reliability, beaten
            )
            for request, entry in requests
        ]


def _shown(
    ledger: Ledger,
    request: Request,
    entry: Entry,
    guessed: list[Word],
    uploaded: Sequence[Suggestion],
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

    def words_of(labels: Labels, source: str) -> list[Word]:
        trust = reliability.get((source, layer.name), 0.5)
        return [
            _showing(word, layer, label, trust, is_label=label == own)
            for word, label, own in zip(guessed, labels, held, strict=True)
        ]

    def spans_of(words: list[Word]) -> list[Entity] | None:
        return _entities(sentence.text, words) if layer.kind == "span" else None

    words = words_of(readings[0].labels, readings[0].source) if readings else words_of(held, "")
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
                _touching(spans_of(words_of(each.labels, each.source)), words, request.targets),
            )
            for each in readings
        ],
        reason=_reason(request, layer, guessed, readings),
        expires=datetime.fromtimestamp(until, UTC) if until else None,
    )


def _reason(request: Request, layer: Layer, guessed: list[Word], readings: list[Reading]) -> str:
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


def _showing(word: Word, layer: Layer, label: str | None, trust: float, *, is_label: bool) -> Word:
    """Put a label or a source's suggestion in the place of a guess, which becomes a runner-up."""
    confidence = 1.0 if is_label else round(trust, 6)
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
        decided_by="label" if is_label else "suggestion",
    )
    return _with_arc(shown, offer) if layer.name == SYNTAX else shown


def _entities(text: str, words: Sequence[Word]) -> list[Entity]:
    return [
        Entity(
            *(start := words[first].start, end := words[stop - 1].end, label, text[start:end]),
            confidence=min(word.confidence for word in words[first:stop]),
        )
        for first, stop, label in entities.spans([word.tag for word in words])
    ]


def _touching(
    spans: list[Entity] | None, words: Sequence[Word], targets: Sequence[int]
) -> list[Entity] | None:
    starts = {words[target].start for target in targets}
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


blueprint = Blueprint(
    "requests", __name__, url_prefix="/v1", description="Questions for people, and their answers."
)
KINDS = get_args(RequestKind)


class AnnotatorSchema(Schema):
    annotator = common.annotator(required=True)


class ClaimSchema(AnnotatorSchema):
    count = whole(1, 1000, "How many requests to lease.", load_default=1)
    kinds = fields.List(choice(KINDS, "A kind."), metadata=about("By default all, reviews first."))
    layers = common.LayersField("Only requests about these layers; by default any.")
    resume = fields.Bool(
        load_default=False, metadata=about("Start with the requests that you still hold.")
    )
    lease_seconds = whole(1, 30 * 24 * 3600, "The model's `loop.lease_seconds` by default.")


def _lemma(**options: Any) -> fields.Str:
    return fields.Str(validate=validate.Length(1, MAX_WORD_CHARACTERS), **options)


class OtherWordSchema(ArcSchema):
    word = whole(0, MAX_SENTENCE_WORDS, "The word's index.", required=True)
    tag = common.tag()
    layer = common.layer("The layer of `tag`; by default that of the answer.")
    lemma = _lemma()


class SpanSchema(Schema):
    class Meta:
        unknown = EXCLUDE  # So that a request's own spans can be sent back.

    start = whole(0, 2**31, "In code points of the request's `text`.", required=True)
    end = whole(0, 2**31, "Exclusive.", required=True)
    label = fields.Str(
        required=True,
        validate=validate.Length(1, MAX_TAG_CHARACTERS),
        metadata=about("The entity's type.", "PERSON"),
    )


class AnswerSchema(AnnotatorSchema):
    tags = fields.List(
        common.tag(allow_none=True),
        validate=validate.Length(0, MAX_SENTENCE_WORDS),
        metadata=about("One for each target, or null. `NOUN|*` gives the part of speech alone."),
    )
    spans = fields.List(
        fields.Nested(SpanSchema),
        validate=validate.Length(0, MAX_SENTENCE_WORDS),
        metadata=about("Entities, in place of `tags`. The targets outside them get `O`."),
    )
    layer = common.layer("The layer of `tags`; by default the one that the request shows.")
    lemmas = fields.List(
        _lemma(allow_none=True),
        validate=validate.Length(0, MAX_SENTENCE_WORDS),
        metadata=about("One for each target, or null. Enough alone if the request asks lemmas."),
    )
    others = fields.List(
        fields.Nested(OtherWordSchema),
        validate=validate.Length(0, MAX_SENTENCE_WORDS),
        metadata=about("Labels for other words of the sentence, stored and undone with the rest."),
    )
    new_tags = common.new_tags()
    overwrite = fields.Bool(
        load_default=False,
        metadata=about("Overrule a label that has been given since you claimed."),
    )

    @validates_schema
    def gives_tags_once(self, values: dict[str, Any], **_: Any) -> None:
        if "spans" in values and values.get("tags"):
            raise ValidationError("Give `tags` or `spans`, not both.")


class RequestQuerySchema(PageSchema):
    kind = choice(KINDS, "Only requests of this kind.")
    layer = common.LayersField("Only requests about this layer, or these with commas between.")


class Claimed(Struct, omit_defaults=True):
    requests: list[LabelRequest]
    refilling: bool
    """Whether more are being selected, so that claiming again shortly may bring some."""
    skipped: int = 0
    """If the claim came short: how many open requests you have skipped. Absent when none."""


class Counted(Struct):
    count: int


class RequestList(Struct):
    requests: list[LabelRequest]
    total: int
    next: int | None


class Noted(Struct):
    id: str
    change: int | None = None


@blueprint.post("/models/<name>/requests/claim")
@needs("annotate")
@blueprint.arguments(ClaimSchema, example={"annotator": "eleni", "count": 5})
@writes(Claimed)
def claim(transaction: Transaction, body: dict[str, Any], name: str) -> Claimed:
    """Lease requests that nobody else holds

    Answers at once from the queue, and has the queue topped up when it runs low. A request whose
    lease ends goes back to the queue.
    """
    model = store().models.get(name)
    live = store().taggers.live(model)
    leased = queue.claim(
        store(),
        transaction,
        model,
        body["annotator"],
        body["count"],
        tagger=live.tagger if live else None,
        kinds=body.get("kinds"),
        layers=body.get("layers"),
        resume=body["resume"],
        seconds=body.get("lease_seconds"),
    )
    return Claimed(present(model, leased.requests, live), leased.refilling, leased.skipped)


@blueprint.post("/models/<name>/requests/release")
@needs("annotate")
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Counted)
def release_all(transaction: Transaction, body: dict[str, Any], name: str) -> Counted:
    """End all your leases, as when you stop or change your name"""
    model = store().models.get(name)
    return Counted(queue.release_all(store(), transaction, model, body["annotator"]))


@blueprint.post("/models/<name>/requests/unskip")
@needs("annotate")
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Counted)
def unskip(transaction: Transaction, body: dict[str, Any], name: str) -> Counted:
    """Be asked again what you have skipped"""
    model = store().models.get(name)
    return Counted(queue.unskip_all(store(), transaction, model, body["annotator"]))


@blueprint.get("/models/<name>/requests")
@needs("annotate")
@blueprint.arguments(RequestQuerySchema, location="query")
@returns(RequestList)
def list_requests(query: dict[str, Any], name: str) -> RequestList:
    """List the open requests without claiming them"""
    model = store().models.get(name)
    waiting = [
        r
        for r in store().requests.queue(model)
        if query.get("kind") in (None, r.kind) and r.layer in query.get("layer", [r.layer])
    ]
    with store().corpora.open(model) as ledger:
        entries = ledger.fetch([request.entry for request in waiting])
        fresh = [(r, entries[r.entry]) for r in waiting if refresh(store(), model, ledger, r)]
    page, cursor = page_of(fresh, query)
    return RequestList(present(model, page, store().taggers.live(model)), len(fresh), cursor)


@blueprint.post("/requests/<request_id>/answer")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnswerSchema, example={"annotator": "eleni", "tags": ["ADV"]})
@writes(Answered)
def answer(transaction: Transaction, body: dict[str, Any], request_id: str) -> Answered:
    """Answer a request

    The answer is stored before the reply, counts once however often it is sent, and takes effect
    in tagging within two seconds. It gets 409 if it would overrule a label that anyone, you too,
    has given since you claimed the request.
    """
    layer, others = body.get("layer", UNNAMED), LayerLabels()
    for item in body.get("others", ()):
        for name, label in (labels_in(item, layer) | arc_in(item)).items():
            others.setdefault(name, {})[item["word"]] = label
    sent = Submission(
        body["annotator"],
        {layer: body.get("tags", ())} | ({LEMMAS: body["lemmas"]} if "lemmas" in body else {}),
        others,
        [(s["start"], s["end"], s["label"]) for s in body["spans"]] if "spans" in body else None,
        new_tags=body["new_tags"],
        overwrite=body["overwrite"],
        token=token_name(),
    )
    return answers.answer(store(), transaction, _model_of(request_id), request_id, sent)


@blueprint.post("/requests/<request_id>/skip")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Noted)
def skip(transaction: Transaction, body: dict[str, Any], request_id: str) -> Noted:
    """Leave a request to others; you are not asked it again until you `unskip`"""
    queue.skip(store(), transaction, _model_of(request_id), request_id, body["annotator"])
    return Noted(request_id)


@blueprint.post("/requests/<request_id>/release")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Noted)
def release(transaction: Transaction, body: dict[str, Any], request_id: str) -> Noted:
    """End your lease, so that the request goes back to the queue now"""
    queue.release(store(), transaction, _model_of(request_id), request_id, body["annotator"])
    return Noted(request_id)


@blueprint.post("/requests/<request_id>/undo")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Noted)
def undo(transaction: Transaction, body: dict[str, Any], request_id: str) -> Noted:
    """Take back your answer or skip; the request is yours again"""
    model = _model_of(request_id)
    change = answers.undo_answer(
        store(), transaction, model, request_id, body["annotator"], token_name()
    )
    return Noted(request_id, change)


def _model_of(request_id: str) -> Model:
    model = store().models.by_id(model_id_of(request_id))
    require("annotate", model.name)
    return model
