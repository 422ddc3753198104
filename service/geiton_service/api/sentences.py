from collections.abc import Callable
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema
from msgspec import Struct, structs

from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.formats import replies
from geiton.runtime.limits import MAX_SENTENCE_WORDS
from geiton.server.annotation.labelling import (
    Recorded,
    record,
    record_sentences,
    tag_set,
    tokenizer_of,
)
from geiton.server.ledger import editing, reading
from geiton.server.ledger.changes import Reshape
from geiton.server.ledger.reading import CorpusSentence
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.text.spelling import Speller
from geiton_service.api import fields as common
from geiton_service.api.corpus import AuthorSchema, author
from geiton_service.api.fields import PageSchema, about, choice, page_of, whole
from geiton_service.api.tagging import split_text
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

blueprint = Blueprint(
    "sentences",
    __name__,
    url_prefix="/v1/models/<name>/corpus/sentences",
    description="Working on the corpus directly. Words are counted from 0.",
)
EDIT = "edit"


def _word(description: str) -> fields.Int:
    return whole(0, MAX_SENTENCE_WORDS, description, required=True)


def _forms(least: int, description: str, **options: Any) -> fields.List[str]:
    length = validate.Length(least, MAX_SENTENCE_WORDS)
    return fields.List(fields.Str(), validate=length, metadata=about(description), **options)


class SearchSchema(PageSchema):
    form = fields.Str(
        validate=validate.Length(1, 200),
        metadata=about("Ignores case and accents; `*` stands for any letters.", "*ση"),
    )
    tag = fields.Str(
        validate=validate.Length(1, 500),
        metadata=about("Parts that the label must have.", "NOUN|Case=Gen"),
    )
    state = choice(["labelled", "unlabelled"], "A partly labelled word counts as unlabelled.")
    role = common.role("Only sentences of this role.")


class WordLabelSchema(Schema):
    word = _word("The word's index.")
    tag = common.tag(required=True, allow_none=True)


class LabelsSchema(AuthorSchema):
    labels = fields.List(
        fields.Nested(WordLabelSchema),
        required=True,
        validate=validate.Length(1, MAX_SENTENCE_WORDS),
        metadata=about("A tag of null clears the word's label."),
    )
    new_tags = common.new_tags()


class NewSentenceSchema(AuthorSchema):
    text = fields.Str(metadata=about("One sentence, as a tag reply gives it."))
    words = _forms(1, "Its words. Without them, `text` is cut as the model cuts it.")
    tags = fields.List(
        common.tag(allow_none=True),
        required=True,
        validate=validate.Length(1, MAX_SENTENCE_WORDS),
        metadata=about("A tag or null for each word. Null leaves a word as it is."),
    )
    role = common.role(
        "By default where the sentence already is, or else `train`.", load_default=None
    )
    new_tags = common.new_tags()

    @validates_schema
    def has_words(self, values: dict[str, Any], **_: Any) -> None:
        if not values.keys() & {"text", "words"}:
            raise ValidationError("Give `text`, `words` or both.")


class WordSplitSchema(AuthorSchema):
    word = _word("The word to split.")
    forms = _forms(2, "The words that it becomes.", required=True)
    multiword = fields.Bool(
        load_default=False, metadata=about("Whether they stay one token, as σ and την in στην.")
    )


class WordMergeSchema(AuthorSchema):
    word = _word("The first word to merge.")
    count = whole(2, MAX_SENTENCE_WORDS, "How many words become one.", load_default=2)


class SentenceSplitSchema(AuthorSchema):
    word = _word("The first word of the second sentence.")


class SentenceList(Struct):
    sentences: list[CorpusSentence]
    total: int
    next: int | None


@blueprint.get("")
@needs("annotate")
@blueprint.arguments(SearchSchema, location="query")
@returns(SentenceList)
def search(query: dict[str, Any], name: str) -> SentenceList:
    """Search the corpus by form or tag"""
    model = store().models.get(name)
    with store().corpora.open(model) as ledger:
        entries = [e for e in ledger.entries.values() if query.get("role") in (None, e.role)]
    terms = {term: query.get(term) for term in ("form", "tag", "state")}
    found = list(reading.search(entries, Speller(model.settings.language), **terms))
    page, cursor = page_of(found, query)
    sentences = [structs.replace(reading.describe(entry), matches=words) for entry, words in page]
    return SentenceList(sentences, len(found), cursor)


@blueprint.post("")
@needs("annotate")
@blueprint.arguments(
    NewSentenceSchema,
    example={"annotator": "eleni", "text": "Το είδα.", "tags": [None, None, "PUNCT"]},
)
@writes(Recorded)
def label_text(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Label words of any sentence; a new one joins the corpus"""
    model = store().models.get(name)
    sentence = _sentence_of(body, name)
    if len(body["tags"]) != len(sentence.forms):
        raise InvalidInputError(
            f"There are {len(body['tags'])} tag(s) for the {len(sentence.forms)} word(s) "
            f"{list(sentence.forms[:50])}. Give a tag or null for each."
        )
    return record_sentences(
        store(),
        transaction,
        model,
        [sentence.with_tags(body["tags"])],
        source=EDIT,
        by=author(body),
        role=body["role"],
        new_tags=body["new_tags"],
    )


@blueprint.get("/<sentence_id>")
@needs("annotate")
@returns(CorpusSentence)
def get_sentence(name: str, sentence_id: str) -> CorpusSentence:
    """Show a sentence with the history of its labels"""
    with store().corpora.open(store().models.get(name)) as ledger:
        entry = ledger.entry(sentence_id)
        return reading.describe(entry, reading.history(ledger, entry))


@blueprint.post("/<sentence_id>/labels")
@needs("annotate")
@blueprint.arguments(
    LabelsSchema, example={"annotator": "eleni", "labels": [{"word": 0, "tag": "ADV"}]}
)
@writes(Recorded)
def label(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Recorded:
    """Label or correct words"""
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        allowed = tag_set(store(), model, ledger)
        tags = {
            item["word"]: item["tag"] and allowed.check(item["tag"], new=body["new_tags"])
            for item in body["labels"]
        }
        steps = editing.label_words(ledger, sentence_id, tags)
        change = record(store(), transaction, model, ledger, steps, source=EDIT, by=author(body))
    return Recorded(change, [sentence_id])


@blueprint.post("/<sentence_id>/split-word")
@needs("annotate")
@blueprint.arguments(WordSplitSchema, example={"word": 1, "forms": ["σ", "την"], "multiword": True})
@writes(Recorded)
def split_word(
    transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str
) -> Recorded:
    """Split a word

    The new words start unlabelled, the others keep their labels, and the sentence gets a new id.
    """
    forms = replies.of_words([body["forms"]])[0].forms
    words = range(body["word"], body["word"] + 1)
    return _reshape(
        transaction,
        name,
        body,
        lambda ledger: editing.respell_words(
            ledger, sentence_id, words, forms, multiword=body["multiword"]
        ),
    )


@blueprint.post("/<sentence_id>/merge-words")
@needs("annotate")
@blueprint.arguments(WordMergeSchema, example={"word": 1})
@writes(Recorded)
def merge_words(
    transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str
) -> Recorded:
    """Merge neighbouring words into one"""
    words = range(body["word"], body["word"] + body["count"])
    return _reshape(
        transaction,
        name,
        body,
        lambda ledger: editing.respell_words(ledger, sentence_id, words, None, multiword=False),
    )


@blueprint.post("/<sentence_id>/split")
@needs("annotate")
@blueprint.arguments(SentenceSplitSchema, example={"word": 4})
@writes(Recorded)
def split(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Recorded:
    """Split a sentence in two"""
    word = body["word"]
    return _reshape(
        transaction, name, body, lambda ledger: editing.split_sentence(ledger, sentence_id, word)
    )


@blueprint.post("/<sentence_id>/merge")
@needs("annotate")
@blueprint.arguments(AuthorSchema, required=False)
@writes(Recorded)
def merge(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Recorded:
    """Merge a sentence with the next"""
    return _reshape(
        transaction, name, body, lambda ledger: editing.merge_with_next(ledger, sentence_id)
    )


def _reshape(
    transaction: Transaction, name: str, body: dict[str, Any], plan: Callable[[Ledger], Reshape]
) -> Recorded:
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        step = plan(ledger)
        change = record(store(), transaction, model, ledger, [step], source=EDIT, by=author(body))
    return Recorded(change, [piece.id for piece in step.new])


def _sentence_of(body: dict[str, Any], name: str) -> Sentence:
    """Cut the text as the model does, unless the caller has cut it otherwise."""
    given = replies.of_words([body["words"]])[0] if "words" in body else None
    tokenizer = tokenizer_of(store(), store().models.get(name))
    cut = editing.joined(split_text(tokenizer, body.get("text", "")))
    if cut and (given is None or given.forms == cut.forms):
        return cut
    if given is None:
        raise InvalidInputError("The text holds no words.")
    return given
