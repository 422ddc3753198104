"""Suggestions for sentences that the corpus has, sent without a file; and removing a source."""

from typing import Any

from marshmallow import Schema, fields, validate

from geiton.document import ENTITIES
from geiton.errors import NotFoundError, cited
from geiton.limits import MAX_SENTENCE_WORDS
from geiton_server import queue
from geiton_server.answers import Recorded, is_blank, record
from geiton_server.corpus import suggestions
from geiton_server.corpus.changes import UPLOAD, Change, Withdraw
from geiton_server.corpus.tagsets import stored_layer
from geiton_server.storage.connection import Transaction
from geiton_service.api.corpus import AuthorSchema, changes_corpus
from geiton_service.http import fields as common
from geiton_service.http.access import author, needs, token_name
from geiton_service.http.context import store
from geiton_service.http.fields import about
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import writes

blueprint = Blueprint(
    "suggestions",
    __name__,
    url_prefix="/v1/models/<name>/corpus",
    description="What another tagger or a language model says. It is offered, and never a label.",
)
MAX_SENTENCES = 500


class SuggestedSentenceSchema(Schema):
    id = fields.Str(required=True, metadata=about("The sentence's id."))
    labels = fields.List(
        common.tag(allow_none=True),
        required=True,
        validate=validate.Length(1, MAX_SENTENCE_WORDS),
        metadata=about("A tag, a lemma or an arc for each word, or null."),
    )


class SuggestionsSchema(AuthorSchema):
    source = fields.Str(
        required=True,
        validate=validate.Length(1, 200),
        metadata=about("Who or what made them. They replace its earlier ones.", "stanza"),
    )
    layer = common.layer("The main one by default.")
    sentences = fields.List(
        fields.Nested(SuggestedSentenceSchema),
        required=True,
        validate=validate.Length(1, MAX_SENTENCES),
    )


class SourceSchema(Schema):
    source = fields.Str(
        required=True, metadata=about("As the model's `suggestions` name it.", "stanza")
    )


@blueprint.post("/suggestions")
@needs("admin")
@blueprint.arguments(
    SuggestionsSchema,
    example={"source": "stanza", "sentences": [{"id": "5f0c…", "labels": ["O", "B-PER"]}]},
)
@writes(Recorded)
def suggest(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Add suggestions to sentences, as one upload

    A sentence that has since been split, joined or removed is passed over, and is not among the
    reply's `sentences`.
    """
    model = store().models.hold(transaction, store().models.get(name))
    layer = stored_layer(model.settings, body.get("layer"))
    task_before = None
    if layer.name == ENTITIES and is_blank(store(), model):  # As a file of them would.
        task_before = model.settings.task
        model, _ = store().models.configure(transaction, name, {"task": ENTITIES})
    with store().corpora.open(model, transaction) as ledger:
        given = {item["id"]: item["labels"] for item in body["sentences"]}
        if not (steps := suggestions.plan(ledger, layer, given)):
            return Recorded(None)
    change = Change(
        steps=tuple(steps),
        source=UPLOAD,
        by=author(body),
        token=token_name(),
        name=f"suggestions by {body['source']}",
        source_name=body["source"],
        task_before=task_before,
    )
    queue.select_anew(store(), transaction, model)
    return Recorded(store().corpora.append(transaction, model, change), [s.id for s in steps])


@blueprint.delete("/suggestions")
@needs("admin")
@blueprint.arguments(SourceSchema, location="query")
@changes_corpus
def remove_source(transaction: Transaction, query: dict[str, str], name: str) -> Recorded:
    """Remove all that one source has suggested, as a change that can be undone

    The text that it brought stays, and so does what people accepted. The encoder unlearns it at
    the next refit.
    """
    model, source = store().models.get(name), query["source"]
    with store().corpora.open(model, transaction) as ledger:
        sources = dict.fromkeys(score.source for score in suggestions.scores(ledger))
        if source not in sources:
            others = f" It has some by {', '.join(map(cited, sources))}." if sources else ""
            raise NotFoundError(f"The corpus has no suggestions by {cited(source)}.{others}")
        queue.select_anew(store(), transaction, model)
        steps, by, token = [Withdraw(source)], author(), token_name()
        change = record(
            store(), transaction, model, ledger, steps, source="edit", by=by, token=token
        )
    return Recorded(change)
