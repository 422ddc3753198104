from collections.abc import Sequence
from typing import Any

from marshmallow import fields, validate
from msgspec import Struct, structs

from geiton.server.annotation.labelling import Recorded
from geiton.server.ledger import reading, searching
from geiton.server.ledger.changes import Remove
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.reading import CorpusSentence, WordSuggestion
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.text.spelling import Speller
from geiton_service.api.corpus import AuthorSchema, chosen_documents, edit
from geiton_service.http import fields as common
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, about, choice
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

blueprint = Blueprint(
    "sentences",
    __name__,
    url_prefix="/v1/models/<name>/corpus",
    description="Finding, reading and removing sentences.",
)


class SearchSchema(PageSchema):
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


@blueprint.get("/sentences")
@needs("annotate")
@blueprint.arguments(SearchSchema, location="query")
@returns(SentenceList)
def search(query: dict[str, Any], name: str) -> SentenceList:
    """Search the corpus by form, tag or lemma, or read a document in order"""
    model, skip, limit = store().models.get(name), query["cursor"], query["limit"]
    terms = {t: query[t] for t in ("form", "tag", "exact", "lemma", "state", "role") if t in query}
    wanted = searching.SearchQuery(**terms, documents=chosen_documents())
    with store().corpora.open(model) as ledger:
        found = searching.search(ledger, wanted, Speller(model.settings.language), skip, limit)
    entries = [entry for entry, _ in found.hits]
    suggested = _suggestions(model, entries) if query.get("suggest") else {}
    sentences = [
        structs.replace(reading.describe(entry, suggested.get(entry.id, ())), matches=words)
        for entry, words in found.hits
    ]
    cursor = skip + limit if found.total > skip + limit else None
    return SentenceList(sentences, found.total, cursor, found.is_exact)


@blueprint.get("/sentences/<sentence_id>")
@needs("annotate")
@returns(CorpusSentence)
def get_sentence(name: str, sentence_id: str) -> CorpusSentence:
    """Show a sentence with the history of its labels"""
    with store().corpora.open(store().models.get(name)) as ledger:
        entry = ledger.entry(sentence_id)
        tags, lemmas = (reading.history(ledger, entry, field) for field in ("tag", "lemma"))
        return structs.replace(reading.describe(entry), history=tags, lemma_history=lemmas)


@blueprint.delete("/sentences/<sentence_id>")
@needs("annotate")
@blueprint.arguments(AuthorSchema, required=False)
@writes(Recorded)
def remove_sentence(
    transaction: Transaction, body: dict[str, Any], name: str, sentence_id: str
) -> Recorded:
    """Remove a sentence; undoing the change brings it back with its labels"""
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        step = Remove(ledger.entry(sentence_id).id)
        return Recorded(edit(transaction, model, ledger, [step], body), [sentence_id])


def _suggestions(model: Model, entries: Sequence[Entry]) -> dict[str, list[WordSuggestion]]:
    if (live := store().taggers.live(model)) is None:
        return {}
    tagged = live.tagger.tag([entry.sentence.forms for entry in entries])
    return {
        entry.id: [WordSuggestion(word.tag, word.lemma, word.confidence) for word in words]
        for entry, words in zip(entries, tagged, strict=True)
    }
