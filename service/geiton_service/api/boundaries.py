from collections.abc import Callable
from typing import Any

from marshmallow import fields

from geiton.formats import replies
from geiton.runtime.limits import MAX_SENTENCE_WORDS
from geiton.server.annotation.labelling import Recorded
from geiton.server.ledger import reshaping
from geiton.server.ledger.changes import Reshape
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton_service.api.corpus import AuthorSchema, confirmation, edit
from geiton_service.api.labels import forms_field, word_field
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.fields import about, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import writes

blueprint = Blueprint(
    "boundaries",
    __name__,
    url_prefix="/v1/models/<name>/corpus/sentences",
    description="Splitting and joining. Other words keep their columns; the tree is renumbered.",
)


class ReshapingSchema(AuthorSchema):
    dry_run = fields.Bool(
        load_default=False, metadata=about("Name what would be lost, and change nothing.")
    )
    confirm = confirmation("Join sentences although they are in two documents.")


class WordSplitSchema(ReshapingSchema):
    word = word_field("The word to split.")
    forms = forms_field(2, "The words that it becomes.", required=True)
    multiword = fields.Bool(
        load_default=False, metadata=about("Whether they stay one token, as σ and την in στην.")
    )


class WordMergeSchema(ReshapingSchema):
    word = word_field("The first word to merge.")
    count = whole(2, MAX_SENTENCE_WORDS, "How many words become one.", load_default=2)


class SentenceSplitSchema(ReshapingSchema):
    word = word_field("The first word of the second sentence.")


class Reshaped(Recorded):
    """What a split or a join did to the corpus."""

    losses: tuple[str, ...] = ()
    """What the new sentences do not keep. Undoing the change brings it back."""


@blueprint.post("/<sentence_id>/split-word")
@needs("annotate")
@blueprint.arguments(WordSplitSchema, example={"word": 1, "forms": ["σ", "την"], "multiword": True})
@writes(Reshaped)
def split_word(
    transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str
) -> Reshaped:
    """Split a word

    The new words start unlabelled, the others keep their labels, and the sentence gets a new id.
    """
    forms = replies.of_words([body["forms"]])[0].forms
    words = range(body["word"], body["word"] + 1)
    return _reshape(
        transaction,
        name,
        body,
        lambda ledger: reshaping.respell_words(
            ledger, sentence_id, words, forms, multiword=body["multiword"]
        ),
    )


@blueprint.post("/<sentence_id>/merge-words")
@needs("annotate")
@blueprint.arguments(WordMergeSchema, example={"word": 1})
@writes(Reshaped)
def merge_words(
    transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str
) -> Reshaped:
    """Merge neighbouring words into one"""
    words = range(body["word"], body["word"] + body["count"])
    return _reshape(
        transaction,
        name,
        body,
        lambda ledger: reshaping.respell_words(ledger, sentence_id, words, None, multiword=False),
    )


@blueprint.post("/<sentence_id>/split")
@needs("annotate")
@blueprint.arguments(SentenceSplitSchema, example={"word": 4})
@writes(Reshaped)
def split(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Reshaped:
    """Split a sentence in two"""
    word = body["word"]
    return _reshape(
        transaction, name, body, lambda ledger: reshaping.split_sentence(ledger, sentence_id, word)
    )


@blueprint.post("/<sentence_id>/merge")
@needs("annotate")
@blueprint.arguments(ReshapingSchema, required=False)
@writes(Reshaped)
def merge(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Reshaped:
    """Merge a sentence with the next"""
    return _reshape(
        transaction,
        name,
        body,
        lambda ledger: reshaping.merge_with_next(
            ledger, sentence_id, across_documents=body["confirm"]
        ),
    )


def _reshape(
    transaction: Transaction, name: str, body: dict[str, Any], plan: Callable[[Ledger], Reshape]
) -> Reshaped:
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        step = plan(ledger)
        if body["dry_run"]:
            return Reshaped(None, [], step.losses)
        change = edit(transaction, model, ledger, [step], body)
    return Reshaped(change, [piece.id for piece in step.new], step.losses)
