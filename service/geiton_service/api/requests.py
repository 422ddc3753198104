"""Requests for labels, and their answers."""

from datetime import UTC, datetime
from typing import Any, get_args

from marshmallow import Schema, fields, validate
from msgspec import Struct, structs

from geiton.active.reasons import explain
from geiton.formats import replies
from geiton.limits import MAX_SENTENCE_WORDS, MAX_WORD_CHARACTERS
from geiton_server import answers, questions, queue
from geiton_server.answers import Answered, Submission
from geiton_server.corpus.changes import Entry, Layer
from geiton_server.questions import refresh
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Request, RequestKind, model_id_of
from geiton_server.storage.taggers import Served
from geiton_service.http import fields as common
from geiton_service.http.access import needs, require, token_name
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, about, choice, page_of, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

# A request as an annotator sees it, with the live version's suggestion.


ALTERNATIVES = 5


class LabelRequest(Struct, kw_only=True):
    """A question about the words at `targets`, counted from 0.

    `words` are as in a tag reply, so they carry the suggestion; while the model has no version,
    their tag is `_`. `labels` and `lemmas` are what the corpus has for the words now.
    """

    id: str
    kind: RequestKind
    asks: Layer
    document: str
    sentence: str
    sent_id: str | None
    text: str
    words: list[replies.Word]
    labels: list[str | None]
    lemmas: list[str | None]
    targets: tuple[int, ...]
    reason: str
    expires: datetime | None
    """When the last lease on it ends."""


def present(requests: list[tuple[Request, Entry]], live: Served | None) -> list[LabelRequest]:
    sentences = [structs.replace(entry.sentence, start=0) for _, entry in requests]
    forms = [sentence.forms for sentence in sentences]
    if live:
        tagged = live.tagger.tag(forms, alternatives=ALTERNATIVES)
    else:
        tagged = [list(map(questions.blank_word, words)) for words in forms]
    shown = []
    for (request, entry), sentence, words in zip(requests, sentences, tagged, strict=True):
        labels, lemmas = list(sentence.tags), list(sentence.word_lemmas)
        for target, word in zip(request.targets, request.suggestion, strict=False):
            words[target] = word
        for target in request.targets if request.needed > 1 else ():
            # Each annotator answers without seeing the others.
            lemmas[target] = None
            labels[target] = None if request.asks == "tags" else labels[target]
        reason = request.reason
        if request.note is not None and request.kind != "review":
            reason = explain(words, request.targets, request.note, unit=request.kind)
        until = max(request.claims.values(), default=0)
        shown.append(
            LabelRequest(
                id=request.id,
                kind=request.kind,
                asks=request.asks,
                document=entry.document,
                sentence=entry.id,
                sent_id=sentence.sent_id,
                text=sentence.text,
                words=replies.describe([sentence], [words])[0].words,
                labels=labels,
                lemmas=lemmas,
                targets=request.targets,
                reason=reason,
                expires=datetime.fromtimestamp(until, UTC) if until else None,
            )
        )
    return shown


blueprint = Blueprint(
    "requests", __name__, url_prefix="/v1", description="Questions for people, and their answers."
)
KINDS = get_args(RequestKind)


class AnnotatorSchema(Schema):
    annotator = common.annotator(required=True)


class ClaimSchema(AnnotatorSchema):
    count = whole(1, 1000, "How many requests to lease.", load_default=1)
    kinds = fields.List(choice(KINDS, "A kind."), metadata=about("By default all, reviews first."))
    resume = fields.Bool(
        load_default=False, metadata=about("Start with the requests that you still hold.")
    )
    lease_seconds = whole(1, 30 * 24 * 3600, "The model's `loop.lease_seconds` by default.")


def _lemma(**options: Any) -> fields.Str:
    return fields.Str(validate=validate.Length(1, MAX_WORD_CHARACTERS), **options)


class OtherWordSchema(Schema):
    word = whole(0, MAX_SENTENCE_WORDS, "The word's index.", required=True)
    tag = common.tag()
    lemma = _lemma()


class AnswerSchema(AnnotatorSchema):
    tags = fields.List(
        common.tag(),
        validate=validate.Length(0, MAX_SENTENCE_WORDS),
        metadata=about("One for each target. `NOUN|*` gives the part of speech alone."),
    )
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
        metadata=about("Overrule a label that someone else has given since you claimed."),
    )


class RequestQuerySchema(PageSchema):
    kind = choice(KINDS, "Only requests of this kind.")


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
    kinds = body.get("kinds")
    stand_in = _stand_in_for_partial(model, kinds)
    leased = queue.claim(
        store(),
        transaction,
        model,
        body["annotator"],
        body["count"],
        tagger=live.tagger if live else None,
        kinds=[*kinds, "partial"] if kinds and stand_in else kinds,
        resume=body["resume"],
        seconds=body.get("lease_seconds"),
    )
    shown = present(leased.requests, live)
    for request in shown:
        request.kind = stand_in if stand_in and request.kind == "partial" else request.kind
    return Claimed(shown, leased.refilling, leased.skipped)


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
    waiting = [r for r in store().requests.queue(model) if query.get("kind") in (None, r.kind)]
    with store().corpora.open(model) as ledger:
        entries = ledger.fetch([request.entry for request in waiting])
        fresh = [(r, entries[r.entry]) for r in waiting if refresh(store(), model, ledger, r)]
    page, cursor = page_of(fresh, query)
    return RequestList(present(page, store().taggers.live(model)), len(fresh), cursor)


@blueprint.post("/requests/<request_id>/answer")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnswerSchema, example={"annotator": "eleni", "tags": ["ADV"]})
@writes(Answered)
def answer(transaction: Transaction, body: dict[str, Any], request_id: str) -> Answered:
    """Answer a request

    The answer is stored before the reply, counts once however often it is sent, and takes effect
    in tagging within two seconds. It gets 409 if it would overrule a label that someone else has
    given since you claimed the request.
    """
    others = body.get("others", [])
    sent = Submission(
        body["annotator"],
        tags=body.get("tags", ()),
        lemmas=body.get("lemmas", ()),
        other_tags={item["word"]: item["tag"] for item in others if "tag" in item},
        other_lemmas={item["word"]: item["lemma"] for item in others if "lemma" in item},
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


def _stand_in_for_partial(model: Model, kinds: list[RequestKind] | None) -> RequestKind | None:
    """A client that names only the older kinds still gets work when nobody has chosen a unit."""
    if kinds is None or "partial" in kinds or model.loop.unit:
        return None
    if store().models.state(model).selection.get("unit"):
        return None
    return "sentence" if "sentence" in kinds else "word" if "word" in kinds else None


def _model_of(request_id: str) -> Model:
    model = store().models.by_id(model_id_of(request_id))
    require("annotate", model.name)
    return model
