"""Sentences: finding, labelling, splitting, joining and removing them."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema
from msgspec import Struct, structs

from geiton.document import LEMMAS, SYNTAX, Sentence
from geiton.errors import InvalidInputError, StaleWriteError, quoted
from geiton.formats import replies
from geiton.layers import kind_of
from geiton.limits import MAX_SENTENCE_WORDS
from geiton.results import field_of
from geiton.settings import Layer
from geiton.text.spelling import Speller
from geiton_server.answers import LabelChecker, Recorded, record_sentences, tokenizer_of
from geiton_server.corpus import edits, export
from geiton_server.corpus import search as searching
from geiton_server.corpus.changes import Entry, LayerLabels, Remove, Reshape
from geiton_server.corpus.export import CorpusSentence, WordSuggestion
from geiton_server.corpus.history import given_labels
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.search import SearchQuery
from geiton_server.corpus.suggestions import suggestions_for
from geiton_server.corpus.tagsets import stored_layer
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_service.api.corpus import (
    EDIT,
    AuthorSchema,
    changes_corpus,
    chosen_documents,
    confirmation,
    edit,
)
from geiton_service.http import fields as common
from geiton_service.http.access import author, needs, token_name
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, about, choice, labels_in, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes
from geiton_service.http.tagging import split_text

blueprint = Blueprint(
    "sentences",
    __name__,
    url_prefix="/v1/models/<name>/corpus",
    description="Finding, reading and removing sentences.",
)
MAX_LOOKED_UP = 1_000


class SearchSchema(PageSchema):
    start = fields.Str(
        metadata=about(
            "Begin at this `place` or `next_start`. Unlike `cursor`, it skips nothing when "
            "sentences before it have stopped matching."
        )
    )
    form = fields.Str(
        validate=validate.Length(1, 200),
        metadata=about(
            "A word, a multiword token or a phrase. Ignores case and accents; `*` is any letters.",
            "*ση",
        ),
    )
    tag = fields.Str(
        validate=validate.Length(1, 500),
        metadata=about("Parts that the label must have.", "NOUN|Case=Gen"),
    )
    layer = common.layer("The layer of `tag`, `state` and `suggest`; the main one by default.")
    exact = fields.Bool(metadata=about("Whether `tag` must be the whole label."))
    lemma = fields.Str(validate=validate.Length(1, 200), metadata=about("Matched as `form` is."))
    state = choice(["labelled", "unlabelled"], "A partly labelled word counts as unlabelled.")
    role = common.role("Only sentences of this role.")
    document = fields.Str(metadata=about("Only this document. It may be given several times."))
    suggest = fields.Bool(metadata=about("Adds the live version's suggestion to each word."))


class SentenceList(Struct):
    sentences: list[CorpusSentence]
    total: int
    next: int | None
    total_is_exact: bool
    """False where a large corpus was searched only until the page was full."""
    total_matches: int
    """The words that match in the `total` sentences."""
    offset: int
    """How many of those sentences come before this page."""
    next_start: str | None
    """The `start` of the next page."""


@blueprint.get("/sentences")
@needs("annotate")
@blueprint.arguments(SearchSchema, location="query")
@returns(SentenceList)
def search(query: dict[str, Any], name: str) -> SentenceList:
    """Search the corpus by form, tag or lemma, or read a document in order"""
    model, skip, limit = store().models.get(name), query["cursor"], query["limit"]
    terms = {t: query[t] for t in ("form", "tag", "exact", "lemma", "state", "role") if t in query}
    layer = stored_layer(model.settings, query.get("layer"))
    wanted = SearchQuery(
        **terms, layer=layer.name, has_spans=layer.kind == "span", documents=chosen_documents()
    )
    speller, start = Speller(model.settings.language), query.get("start", "")
    found = store().corpora.read(
        model, lambda ledger: searching.search(ledger, wanted, speller, skip, limit, start)
    )
    shown = _described(model, [entry for entry, _ in found.hits], query)
    return SentenceList(
        sentences=[structs.replace(shown[entry.id], matches=words) for entry, words in found.hits],
        total=found.total,
        next=found.offset + limit if found.next_start else None,
        total_is_exact=found.is_exact,
        total_matches=found.matches,
        offset=found.offset,
        next_start=found.next_start,
    )


class LookupSchema(Schema):
    ids = fields.List(
        fields.Str(), validate=validate.Length(1, MAX_LOOKED_UP), metadata=about("Sentences' ids.")
    )
    words = fields.List(
        fields.List(fields.Str(), validate=validate.Length(1, MAX_SENTENCE_WORDS)),
        validate=validate.Length(1, MAX_LOOKED_UP),
        metadata=about("Or each sentence's words. Of several copies, one for training is given."),
    )
    layer = common.layer("The layer that `suggest` is about; the main one by default.")
    suggest = fields.Bool(metadata=about("Adds the live version's suggestion to each word."))

    @validates_schema
    def names_sentences(self, values: dict[str, Any], **_: Any) -> None:
        if ("ids" in values) == ("words" in values):
            raise ValidationError("Give either `ids` or `words`.")


class LookedUp(Struct):
    sentences: list[CorpusSentence | None]
    """In the order asked for, with null for one that the corpus lacks."""


@blueprint.post("/lookup")
@needs("annotate")
@blueprint.arguments(LookupSchema, example={"words": [["Το", "είδα", "."]]})
@returns(LookedUp)
def look_up(body: dict[str, Any], name: str) -> LookedUp:
    """Read sentences by their ids, or find what the corpus holds for some words"""
    model = store().models.get(name)
    keys = [sentence.key for sentence in replies.of_words(body.get("words", []))]

    def read(ledger: Ledger) -> list[Entry | None]:
        ledger.tables.duplicates.load(keys)
        ids = body.get("ids") or [edits.first_with_words(ledger, key) for key in keys]
        return list(map(ledger.fetch(filter(None, ids)).get, ids))

    entries = store().corpora.read(model, read)
    shown = _described(model, list(filter(None, entries)), body)
    return LookedUp([shown[entry.id] if entry else None for entry in entries])


@blueprint.get("/sentences/<sentence_id>")
@needs("annotate")
@returns(CorpusSentence)
def get_sentence(name: str, sentence_id: str) -> CorpusSentence:
    """Show a sentence with the history of its labels"""
    with store().corpora.open(store().models.get(name)) as ledger:
        entry = ledger.entry(sentence_id)
        uploaded = suggestions_for(ledger, [entry])[entry.id]
        return structs.replace(export.describe(entry, uploaded), **export.histories(ledger, entry))


class SentenceRemovalSchema(AuthorSchema):
    was = fields.Dict(
        fields.Str(validate=validate.Length(1, 100)),
        fields.List(fields.Str(allow_none=True), validate=validate.Length(1, MAX_SENTENCE_WORDS)),
        load_default=dict,
        metadata=about("By layer, each word's label as you saw it. If one has changed, it stays."),
    )


@blueprint.delete("/sentences/<sentence_id>")
@needs("admin")
@blueprint.arguments(SentenceRemovalSchema, required=False)
@changes_corpus
def remove_sentence(
    transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str
) -> Recorded:
    """Remove a sentence; undoing the change brings it back with its labels"""
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        entry = ledger.entry(sentence_id)
        for layer, seen in body.get("was", {}).items():
            _check_unchanged(entry.sentence, stored_layer(model.settings, layer).name, seen)
        return Recorded(edit(transaction, model, ledger, [Remove(entry.id)], body), [sentence_id])


def _check_unchanged(sentence: Sentence, layer: str, seen: Sequence[str | None]) -> None:
    if len(seen) != len(sentence.forms):
        raise InvalidInputError(f"Give a label or null for each of {len(sentence.forms)} words.")
    for form, label, was in zip(sentence.forms, sentence.labels(layer), seen, strict=True):
        if label != was:
            now = quoted(label) if label else "no label"
            raise StaleWriteError(
                f"The sentence has changed since you saw it: {quoted(form)} now has {now} in the "
                f"layer {layer}. Nothing was removed."
            )


def _described(
    model: Model, entries: Sequence[Entry], options: dict[str, Any]
) -> dict[str, CorpusSentence]:
    layer = stored_layer(model.settings, options.get("layer"))
    suggested = _suggestions(model, entries, layer) if options.get("suggest") else {}
    with store().corpora.open(model) as ledger:
        uploaded = suggestions_for(ledger, entries)
    return {e.id: export.describe(e, uploaded[e.id], suggested.get(e.id, ())) for e in entries}


def _suggestions(
    model: Model, entries: Sequence[Entry], layer: Layer
) -> dict[str, list[WordSuggestion]]:
    if (live := store().taggers.live(model)) is None:
        return {}
    tagger = live.tagger
    name = layer.name if layer.is_tagged else tagger.settings.task
    if not (layers := [own for own in tagger.layers if own in (name, LEMMAS)]):
        return {}
    field = field_of(name)
    names = (field, f"{field}_confidence", f"{field}_decided_by")
    if name == tagger.settings.task or name not in layers:
        names = ("tag", "confidence", "decided_by")  # Without the main layer, these are blank.
    tagged = tagger.tag([entry.sentence.forms for entry in entries], layers=layers)
    read = attrgetter(names[0], "lemma", *names[1:])
    return {
        entry.id: [WordSuggestion(*read(word)) for word in words]
        for entry, words in zip(entries, tagged, strict=True)
    }


labels_blueprint = Blueprint(
    "labels",
    __name__,
    url_prefix="/v1/models/<name>/corpus",
    description="Giving tags, lemmas and arcs directly. Words are counted from 0.",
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


class ArcSchema(Schema):
    head = whole(
        0, MAX_SENTENCE_WORDS, "Its head, counted from 1; 0 is the root. By default the stored one."
    )
    deprel = fields.Str(
        validate=validate.Length(1, 100),
        metadata=about("Its relation to its head. By default the stored one.", "nsubj"),
    )

    @validates_schema
    def gives_one_arc(self, values: dict[str, Any], **_: Any) -> None:
        if arc_in(values) and "tag" in values and values.get("layer") == SYNTAX:
            raise ValidationError("Give the arc as `tag`, or as `head` and `deprel`, not as both.")


def arc_in(item: dict[str, Any]) -> dict[str, str]:
    """Give by layer what a client sent as `head` and `deprel`, for `edits.with_whole_arcs`."""
    arc = f"{item.get('head', '')}:{item.get('deprel', '')}"
    return {} if arc == ":" else {SYNTAX: arc}


class WordLabelSchema(ArcSchema):
    word = word_field("The word's index.")
    tag = common.tag(allow_none=True)
    layer = common.layer(
        "The layer of `tag` and `was`: by default the main one, or syntax for an arc without `tag`."
    )
    lemma = fields.Str(allow_none=True)
    was = fields.Str(allow_none=True, metadata=about("The tag that you saw; refused if stale."))
    was_lemma = fields.Str(allow_none=True, metadata=about("The lemma that you saw."))

    @validates_schema
    def says_something(self, values: dict[str, Any], **_: Any) -> None:
        if not values.keys() & {"tag", "lemma", "head", "deprel"}:
            raise ValidationError("Give at least one of `tag`, `lemma`, `head` and `deprel`.")


class PlacedLabelSchema(WordLabelSchema):
    sentence = fields.Str(required=True, metadata=about("The sentence's id."))


def replace_field() -> fields.Bool:
    description = "A partial tag, such as `NOUN|*`, replaces a word's tag instead of adding to it."
    return fields.Bool(load_default=False, metadata=about(description))


class LabelsSchema(AuthorSchema):
    labels = fields.List(
        fields.Nested(WordLabelSchema),
        required=True,
        validate=validate.Length(1, MAX_SENTENCE_WORDS),
        metadata=about("Null clears a word's tag or lemma; one that is left out stays."),
    )
    new_tags = common.new_tags()
    replace = replace_field()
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
    layer = common.layer("The layer of `tags`; the main one by default.")
    lemmas = _per_word(fields.Str(allow_none=True), "A lemma or null for each word.")
    was = _per_word(
        fields.Str(allow_none=True),
        "The tag that you saw, or null, for each word. Refused if stale for one that `tags` gives.",
    )
    was_lemmas = _per_word(fields.Str(allow_none=True), "The same for `lemmas`.")
    role = common.role(
        "By default where the sentence already is, or else `train`.", load_default=None
    )
    new_tags = common.new_tags()
    replace = replace_field()
    confirm = confirmation("Go ahead although a dev or test sentence has these words.")

    @validates_schema
    def has_words(self, values: dict[str, Any], **_: Any) -> None:
        if not values.keys() & {"text", "words"}:
            raise ValidationError("Give `text`, `words` or both.")
        if not values.keys() & {"tags", "lemmas"}:
            raise ValidationError("Give `tags`, `lemmas` or both.")
        for seen, given in (("was", "tags"), ("was_lemmas", "lemmas")):
            if seen in values and len(values[seen]) != len(values.get(given, ())):
                raise ValidationError(f"Give as many items in `{seen}` as in `{given}`.")


@labels_blueprint.post("/sentences")
@needs("annotate")
@labels_blueprint.arguments(
    NewSentenceSchema,
    example={"annotator": "eleni", "text": "Το είδα.", "tags": [None, None, "PUNCT"]},
)
@changes_corpus
def label_text(transaction: Transaction, body: dict[str, Any], name: str) -> Recorded:
    """Label words of any sentence; a new one joins the corpus"""
    model = store().models.get(name)
    sentence = _sentence_of(body, model)
    for layer, given in labels_in(body, model.settings.task, "tags", "lemmas").items():
        if len(given) != len(sentence.forms):
            noun = kind_of(model.settings.layer(layer)).noun
            raise InvalidInputError(
                f"There are {len(given)} {noun}(s) for the {len(sentence.forms)} word(s) "
                f"{list(sentence.forms[:50])}. Give a {noun} or null for each."
            )
        sentence = sentence.with_labels(layer, given)
    with store().corpora.open(model, transaction) as ledger:
        if known := edits.first_with_words(ledger, sentence.key, body["role"]):
            wanted = given_labels(sentence, model.settings)
            seen = {
                layer: {word: was[word] for word in wanted.get(layer, ())}
                for layer, was in labels_in(body, model.settings.task, "was", "was_lemmas").items()
            }
            edits.check_unchanged(ledger, known, seen, wanted)
        if not body["confirm"]:
            edits.warn_of_held_out(ledger, sentence, body["role"])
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
        replaces=body["replace"],
    )


@labels_blueprint.post("/sentences/<sentence_id>/labels")
@needs("annotate")
@labels_blueprint.arguments(
    LabelsSchema, example={"annotator": "eleni", "labels": [{"word": 0, "tag": "ADV"}]}
)
@changes_corpus
def label(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Recorded:
    """Label or correct words"""
    return _label(transaction, body, name, {sentence_id: body["labels"]})


@labels_blueprint.post("/labels")
@needs("annotate")
@labels_blueprint.arguments(
    ManyLabelsSchema, example={"labels": [{"sentence": "5f0c…", "word": 0, "lemma": "εγώ"}]}
)
@changes_corpus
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
        checker = LabelChecker(store(), model, ledger, new_tags=body["new_tags"])
        ledger.tables.duplicates.load(entry.key for entry in ledger.fetch(given).values())
        for sentence_id, items in given.items():
            wanted, seen = _by_layer(items, model)
            wanted = edits.with_whole_arcs(ledger.entry(sentence_id), wanted)
            edits.check_unchanged(ledger, sentence_id, seen, wanted)
            checked = checker.labels(wanted)
            steps += edits.label_words(ledger, sentence_id, checked, replaces=body["replace"])
        if edits.is_repeat(ledger, steps, EDIT, author(body)):
            return Recorded(None, list(given))
        return Recorded(edit(transaction, model, ledger, steps, body), list(given))


def _by_layer(items: list[dict[str, Any]], model: Model) -> tuple[LayerLabels, LayerLabels]:
    """Give the labels that the items ask for, and those that their sender saw."""
    wanted, seen = LayerLabels(), LayerLabels()
    for item in items:
        default = SYNTAX if arc_in(item) and "tag" not in item else model.settings.task
        for labels, given in (
            (wanted, labels_in(item, default) | arc_in(item)),
            (seen, labels_in(item, default, "was", "was_lemma")),
        ):
            for name, label in given.items():
                labels.setdefault(stored_layer(model.settings, name).name, {})[item["word"]] = label
    return wanted, seen


def _sentence_of(body: dict[str, Any], model: Model) -> Sentence:
    """Cut the text as the model does, unless the caller has cut it otherwise."""
    given = replies.of_words([body["words"]])[0] if "words" in body else None
    tokenizer = tokenizer_of(store(), model)
    cut = edits.joined(split_text(tokenizer, body.get("text", "")))
    if cut and (given is None or given.forms == cut.forms):
        return cut
    if given is None:
        raise InvalidInputError("The text holds no words.")
    return given


boundaries_blueprint = Blueprint(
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


@boundaries_blueprint.post("/<sentence_id>/split-word")
@needs("annotate")
@boundaries_blueprint.arguments(
    WordSplitSchema, example={"word": 1, "forms": ["σ", "την"], "multiword": True}
)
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
        lambda ledger: edits.respell_words(
            ledger, sentence_id, words, forms, multiword=body["multiword"]
        ),
    )


@boundaries_blueprint.post("/<sentence_id>/merge-words")
@needs("annotate")
@boundaries_blueprint.arguments(WordMergeSchema, example={"word": 1})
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
        lambda ledger: edits.respell_words(ledger, sentence_id, words, None, multiword=False),
    )


@boundaries_blueprint.post("/<sentence_id>/split")
@needs("annotate")
@boundaries_blueprint.arguments(SentenceSplitSchema, example={"word": 4})
@writes(Reshaped)
def split(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Reshaped:
    """Split a sentence in two"""
    word = body["word"]
    return _reshape(
        transaction, name, body, lambda ledger: edits.split_sentence(ledger, sentence_id, word)
    )


@boundaries_blueprint.post("/<sentence_id>/merge")
@needs("annotate")
@boundaries_blueprint.arguments(ReshapingSchema, required=False)
@writes(Reshaped)
def merge(transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str) -> Reshaped:
    """Merge a sentence with the next"""
    return _reshape(
        transaction,
        name,
        body,
        lambda ledger: edits.merge_with_next(ledger, sentence_id, across_documents=body["confirm"]),
    )


def _reshape(
    transaction: Transaction, name: str, body: dict[str, Any], plan: Callable[[Ledger], Reshape]
) -> Reshaped:
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        step = plan(ledger)
        if body["dry_run"]:
            return Reshaped(None, losses=step.losses)
        change = edit(transaction, model, ledger, [step], body)
    return Reshaped(change, [piece.id for piece in step.new], losses=step.losses)
