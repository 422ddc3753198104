"""Requests for labels, and their answers."""

from typing import Any, get_args

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate, validates_schema
from msgspec import Struct

from geiton.document import LEMMAS, UNNAMED
from geiton.limits import MAX_SENTENCE_WORDS, MAX_TAG_CHARACTERS, MAX_WORD_CHARACTERS
from geiton_server import answers, queue
from geiton_server.answers import Answered, Submission
from geiton_server.corpus.changes import LayerLabels
from geiton_server.questions import refresh
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import RequestKind, model_id_of
from geiton_service.api.label_requests import LabelRequest, present
from geiton_service.api.sentences import ArcSchema, arc_in
from geiton_service.http import fields as common
from geiton_service.http.access import needs, require, token_name
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, about, choice, labels_in, page_of, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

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
