from itertools import islice
from typing import Any

from marshmallow import fields, validate
from msgspec import Struct

from geiton.server.annotation.labelling import Recorded
from geiton.server.ledger import documents
from geiton.server.ledger.changes import EditDocument
from geiton.server.ledger.documents import DocumentSummary
from geiton.server.storage.connection import Transaction
from geiton_service.api.corpus import AuthorSchema, edit
from geiton_service.http import fields as common
from geiton_service.http.access import needs, require
from geiton_service.http.context import store
from geiton_service.http.fields import LARGEST, PageSchema, about, whole
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns, writes

blueprint = Blueprint(
    "documents",
    __name__,
    url_prefix="/v1/models/<name>/documents",
    description="The corpus's documents. Their sentences are under `corpus/sentences?document=`.",
)


class DocumentQuerySchema(PageSchema):
    q = fields.Str(
        validate=validate.Length(0, 200),
        metadata=about("Words to find in the id, the file's name or the metadata."),
    )
    role = common.role("Only documents whose sentences all have this role.")
    finished = fields.Bool(metadata=about("Only those that are, or are not, marked finished."))


class DocumentEditSchema(AuthorSchema):
    metadata = fields.Dict(
        keys=fields.Str(validate=validate.Length(1, 200)),
        values=fields.Raw(allow_none=True),
        metadata=about("Keys to set; null removes one. Other keys stay."),
    )
    role = common.role("The role of all its sentences. Needs the scope `admin`.")
    finished = fields.Bool(metadata=about("Marks it finished, or not."))
    revision = whole(0, LARGEST, "The document's `revision` as you saw it; refused if stale.")


class DocumentList(Struct):
    documents: list[DocumentSummary]
    next: int | None


@blueprint.get("")
@needs("annotate")
@blueprint.arguments(DocumentQuerySchema, location="query")
@returns(DocumentList)
def list_documents(query: dict[str, Any], name: str) -> DocumentList:
    """List the documents in order, with their progress"""
    with store().corpora.open(store().models.get(name)) as ledger:
        wanted = (
            (serial, document)
            for serial, document in documents.listed(ledger, query["cursor"], query.get("q", ""))
            if query.get("role") in (None, document.role)
            and query.get("finished") in (None, document.finished)
        )
        found, limit = list(islice(wanted, query["limit"] + 1)), query["limit"]
    return DocumentList([d for _, d in found[:limit]], found[limit][0] if found[limit:] else None)


@blueprint.get("/<path:document_id>")
@needs("annotate")
@returns(DocumentSummary)
def get_document(name: str, document_id: str) -> DocumentSummary:
    """Show a document's metadata and progress"""
    with store().corpora.open(store().models.get(name)) as ledger:
        return next(documents.summaries(ledger, [ledger.document(document_id)]))


@blueprint.patch("/<path:document_id>")
@needs("annotate")
@blueprint.arguments(DocumentEditSchema, example={"metadata": {"speaker": "Eleni"}})
@writes(Recorded)
def edit_document(
    transaction: Transaction, body: dict[str, Any], name: str, document_id: str
) -> Recorded:
    """Set a document's metadata or role, or mark it finished"""
    model = store().models.get(name)
    if "role" in body:
        require("admin", name, "Giving a document a role")
    given = {key: value for key, value in body.items() if key != "annotator"}
    with store().corpora.open(model, transaction) as ledger:
        steps = documents.plan_edit(ledger, document_id, **given)
        return Recorded(edit(transaction, model, ledger, steps, body))


@blueprint.delete("/<path:document_id>")
@needs("admin")
@blueprint.arguments(AuthorSchema, required=False)
@writes(Recorded)
def remove_document(
    transaction: Transaction, body: dict[str, Any], name: str, document_id: str
) -> Recorded:
    """Remove a document; undoing the change brings it back with its labels"""
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        step = EditDocument(ledger.document(document_id).id, removed=True)
        return Recorded(edit(transaction, model, ledger, [step], body))
