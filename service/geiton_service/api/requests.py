from datetime import UTC, datetime
from typing import Any, get_args

from marshmallow import Schema, fields, validate
from msgspec import Struct, structs

from geiton.formats import replies
from geiton.runtime.limits import MAX_SENTENCE_WORDS
from geiton.server.annotation import answering, asking
from geiton.server.annotation.answering import Answered
from geiton.server.ledger.entries import Entry
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request, RequestKind, model_id_of
from geiton.server.storage.taggers import Served
from geiton_service.http import fields as common
from geiton_service.http.access import needs, require
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, about, choice, page_of, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

blueprint = Blueprint(
    "requests", __name__, url_prefix="/v1", description="Questions for people, and their answers."
)
KINDS = get_args(RequestKind)
ALTERNATIVES = 5


class AnnotatorSchema(Schema):
    annotator = common.annotator(required=True)


class ClaimSchema(AnnotatorSchema):
    count = whole(1, 1000, "How many requests to lease.", load_default=1)
    kinds = fields.List(choice(KINDS, "A kind."), metadata=about("By default all, reviews first."))
    resume = fields.Bool(
        load_default=False, metadata=about("Start with the requests that you still hold.")
    )
    lease_seconds = whole(1, 30 * 24 * 3600, "The model's `loop.lease_seconds` by default.")


class AnswerSchema(AnnotatorSchema):
    tags = fields.List(
        common.tag(),
        required=True,
        validate=validate.Length(1, MAX_SENTENCE_WORDS),
        metadata=about("One for each target. `NOUN|*` gives the part of speech alone."),
    )
    new_tags = common.new_tags()


class RequestQuerySchema(PageSchema):
    kind = choice(KINDS, "Only requests of this kind.")


class LabelRequest(Struct, kw_only=True):
    """A question about the words at `targets`, counted from 0.

    `words` are as in a tag reply, so they carry the suggestion; while the model has no version,
    their tag is `_`. `labels` are the words' present labels.
    """

    id: str
    kind: RequestKind
    sentence: str
    sent_id: str | None
    text: str
    words: list[replies.Word]
    labels: list[str | None]
    targets: tuple[int, ...]
    reason: str
    expires: datetime | None
    """When the last lease on it ends."""


class Claimed(Struct):
    requests: list[LabelRequest]
    refilling: bool
    """Whether more are being selected, so that claiming again shortly may bring some."""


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
    leased = answering.claim(
        store(),
        transaction,
        model,
        body["annotator"],
        body["count"],
        kinds=body.get("kinds"),
        resume=body["resume"],
        seconds=body.get("lease_seconds"),
    )
    return Claimed(present(leased.requests, live), leased.refilling)


@blueprint.get("/models/<name>/requests")
@needs("annotate")
@blueprint.arguments(RequestQuerySchema, location="query")
@returns(RequestList)
def list_requests(query: dict[str, Any], name: str) -> RequestList:
    """List the open requests without claiming them"""
    model = store().models.get(name)
    waiting = [r for r in store().requests.queue(model) if query.get("kind") in (None, r.kind)]
    with store().corpora.open(model) as ledger:
        fresh = [(r, ledger.entries[r.entry]) for r in waiting if not asking.is_stale(ledger, r)]
    page, cursor = page_of(fresh, query)
    return RequestList(present(page, store().taggers.live(model)), len(fresh), cursor)


@blueprint.post("/requests/<request_id>/answer")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnswerSchema, example={"annotator": "eleni", "tags": ["ADV"]})
@writes(Answered)
def answer(transaction: Transaction, body: dict[str, Any], request_id: str) -> Answered:
    """Answer a request

    The answer is stored before the reply, counts once however often it is sent, and takes effect
    in tagging within two seconds.
    """
    return answering.answer(
        store(),
        transaction,
        _model_of(request_id),
        request_id,
        body["annotator"],
        body["tags"],
        new_tags=body["new_tags"],
    )


@blueprint.post("/requests/<request_id>/skip")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Noted)
def skip(transaction: Transaction, body: dict[str, Any], request_id: str) -> Noted:
    """Leave a request to others; you are not asked it again"""
    answering.skip(store(), transaction, _model_of(request_id), request_id, body["annotator"])
    return Noted(request_id)


@blueprint.post("/requests/<request_id>/release")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Noted)
def release(transaction: Transaction, body: dict[str, Any], request_id: str) -> Noted:
    """End your lease, so that the request goes back to the queue now"""
    answering.release(store(), transaction, _model_of(request_id), request_id, body["annotator"])
    return Noted(request_id)


@blueprint.post("/requests/<request_id>/undo")
@needs("annotate", checks_model=True)
@blueprint.arguments(AnnotatorSchema, example={"annotator": "eleni"})
@writes(Noted)
def undo(transaction: Transaction, body: dict[str, Any], request_id: str) -> Noted:
    """Take back your answer or skip; the request is yours again"""
    model = _model_of(request_id)
    change = answering.undo_answer(store(), transaction, model, request_id, body["annotator"])
    return Noted(request_id, change)


def present(requests: list[tuple[Request, Entry]], live: Served | None) -> list[LabelRequest]:
    sentences = [structs.replace(entry.sentence, start=0) for _, entry in requests]
    forms = [sentence.forms for sentence in sentences]
    if live:
        tagged = live.tagger.tag(forms, alternatives=ALTERNATIVES)
    else:
        tagged = [list(map(asking.blank, words)) for words in forms]
    shown = []
    for (request, entry), sentence, words in zip(requests, sentences, tagged, strict=True):
        labels = list(sentence.tags)
        for target, word in zip(request.targets, request.suggestion, strict=False):
            words[target] = word
        for target in request.targets if request.needed > 1 else ():
            labels[target] = None  # Each annotator answers without seeing the others.
        until = max(request.claims.values(), default=0)
        shown.append(
            LabelRequest(
                id=request.id,
                kind=request.kind,
                sentence=entry.id,
                sent_id=sentence.sent_id,
                text=sentence.text,
                words=replies.describe([sentence], [words])[0].words,
                labels=labels,
                targets=request.targets,
                reason=request.reason,
                expires=datetime.fromtimestamp(until, UTC) if until else None,
            )
        )
    return shown


def _model_of(request_id: str) -> Model:
    model = store().models.by_id(model_id_of(request_id))
    require("annotate", model.name)
    return model
