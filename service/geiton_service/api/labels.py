from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.formats import replies
from geiton.runtime.limits import MAX_SENTENCE_WORDS
from geiton.server.annotation.labelling import Recorded, record_sentences, tag_set, tokenizer_of
from geiton.server.ledger import editing, reshaping
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton_service.api.corpus import EDIT, AuthorSchema, confirmation, edit
from geiton_service.http import fields as common
from geiton_service.http.access import author, needs, token_name
from geiton_service.http.context import store
from geiton_service.http.fields import about, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import writes
from geiton_service.http.tagging import split_text

blueprint = Blueprint(
    "labels",
    __name__,
    url_prefix="/v1/models/<name>/corpus",
    description="Giving tags and lemmas directly. Words are counted from 0.",
)
MAX_LABELS_AT_ONCE = 5_000


def word_field(description: str) -> fields.Int:
    return whole(0, MAX_SENTENCE_WORDS, description, required=True)


def forms_field(least: int, description: str, **options: Any) -> fields.List[str]:
    length = validate.Length(least, MAX_SENTENCE_WORDS)
    return fields.List(fields.Str(), validate=length, metadata=about(description), **options)


def _per_word(item: fields.Str, description: str, **options: Any) -> fields.List[str]:
    length = validate.Length(1, MAX_SENTENCE_WORDS)
    return fields.List(item, validate=length, metadata=about(description), **options)


class WordLabelSchema(Schema):
    word = word_field("The word's index.")
    tag = common.tag(allow_none=True)
    lemma = fields.Str(allow_none=True)
    was = fields.Str(allow_none=True, metadata=about("The tag that you saw; refused if stale."))
    was_lemma = fields.Str(allow_none=True, metadata=about("The lemma that you saw."))

    @validates_schema
    def says_something(self, values: dict[str, Any], **_: Any) -> None:
        if not values.keys() & {"tag", "lemma"}:
            raise ValidationError("Give `tag`, `lemma` or both.")


class PlacedLabelSchema(WordLabelSchema):
    sentence = fields.Str(required=True, metadata=about("The sentence's id."))


class LabelsSchema(AuthorSchema):
    labels = fields.List(
        fields.Nested(WordLabelSchema),
        required=True,
        validate=validate.Length(1, MAX_SENTENCE_WORDS),
        metadata=about("Null clears a word's tag or lemma; one that is left out stays."),
    )
    new_tags = common.new_tags()
    confirm = confirmation("Has no effect here, where the sentence and its role are known.")


class ManyLabelsSchema(LabelsSchema):
    labels = fields.List(
        fields.Nested(PlacedLabelSchema),
        required=True,
        validate=validate.Length(1, MAX_LABELS_AT_ONCE),
        metadata=about("Null clears a word's tag or lemma; one that is left out stays."),
    )


class NewSentenceSchema(AuthorSchema):
    text = fields.Str(metadata=about("One sentence, as a tag reply gives it."))
    words = forms_field(1, "Its words. Without them, `text` is cut as the model cuts it.")
    tags = _per_word(
        common.tag(allow_none=True), "A tag or null for each word. Null leaves a word as it is."
    )
    lemmas = _per_word(fields.Str(allow_none=True), "A lemma or null for each word.")
    role = common.role(
        "By default where the sentence already is, or else `train`.", load_default=None
    )
    new_tags = common.new_tags()
    confirm = confirmation("Go ahead although it changes a test sentence.")

    @validates_schema
    def has_words(self, values: dict[str, Any], **_: Any) -> None:
        if not values.keys() & {"text", "words"}:
            raise ValidationError("Give `text`, `words` or both.")
        if not values.keys() & {"tags", "lemmas"}:
            raise ValidationError("Give `tags`, `lemmas` or both.")


@blueprint.post("/sentences")
@needs("annotate")
@blueprint.arguments(
    NewSentenceSchema,
    example={"annotator": "eleni", "text": "Το είδα.", "tags": [None, None, "PUNCT"]},
)
@writes(Recorded)
def label_text(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Label words of any sentence; a new one joins the corpus"""
    model = store().models.get(name)
    sentence = _sentence_of(body, model)
    nothing = [None] * len(sentence.forms)
    for noun in ("tag", "lemma"):
        if len(given := body.get(f"{noun}s", nothing)) != len(nothing):
            raise InvalidInputError(
                f"There are {len(given)} {noun}(s) for the {len(nothing)} word(s) "
                f"{list(sentence.forms[:50])}. Give a {noun} or null for each."
            )
    sentence = sentence.with_tags(body.get("tags", nothing)).with_lemmas(body.get("lemmas", ()))
    if not (body["role"] or body["confirm"]):
        with store().corpora.open(model, transaction) as ledger:
            editing.warn_of_test_sentence(ledger, sentence)
    return record_sentences(
        store(),
        transaction,
        model,
        [sentence],
        source=EDIT,
        by=author(body),
        token=token_name(),
        role=body["role"],
        new_tags=body["new_tags"],
    )


@blueprint.post("/sentences/<sentence_id>/labels")
@needs("annotate")
@blueprint.arguments(
    LabelsSchema, example={"annotator": "eleni", "labels": [{"word": 0, "tag": "ADV"}]}
)
@writes(Recorded)
def label(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Recorded:
    """Label or correct words"""
    return _label(transaction, body, name, {sentence_id: body["labels"]})


@blueprint.post("/labels")
@needs("annotate")
@blueprint.arguments(
    ManyLabelsSchema, example={"labels": [{"sentence": "5f0c…", "word": 0, "lemma": "εγώ"}]}
)
@writes(Recorded)
def label_many(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Label words of many sentences, as one change"""
    by_sentence: dict[str, list[dict[str, Any]]] = {}
    for item in body["labels"]:
        by_sentence.setdefault(item["sentence"], []).append(item)
    return _label(transaction, body, name, by_sentence)


def _label(
    transaction: Transaction,
    body: dict[str, Any],
    name: str,
    given: dict[str, list[dict[str, Any]]],
) -> Recorded:
    model, steps = store().models.get(name), []
    with store().corpora.open(model, transaction) as ledger:
        allowed = tag_set(store(), model, ledger)
        ledger.tables.twins.load(entry.key for entry in ledger.fetch(given).values())
        for sentence_id, items in given.items():
            tags, lemmas, was, was_lemma = (
                {item["word"]: item[key] for item in items if key in item}
                for key in ("tag", "lemma", "was", "was_lemma")
            )
            editing.check_unchanged(ledger, sentence_id, was, was_lemma, wanted=(tags, lemmas))
            tags = {w: tag and allowed.check(tag, new=body["new_tags"]) for w, tag in tags.items()}
            lemmas = {w: None if v is None else editing.check_lemma(v) for w, v in lemmas.items()}
            steps += editing.label_words(ledger, sentence_id, tags, lemmas)
        if editing.is_repeat(ledger, steps, EDIT, author(body)):
            return Recorded(None, list(given))
        return Recorded(edit(transaction, model, ledger, steps, body), list(given))


def _sentence_of(body: dict[str, Any], model: Model) -> Sentence:
    """Cut the text as the model does, unless the caller has cut it otherwise."""
    given = replies.of_words([body["words"]])[0] if "words" in body else None
    tokenizer = tokenizer_of(store(), model)
    cut = reshaping.joined(split_text(tokenizer, body.get("text", "")))
    if cut and (given is None or given.forms == cut.forms):
        return cut
    if given is None:
        raise InvalidInputError("The text holds no words.")
    return given
