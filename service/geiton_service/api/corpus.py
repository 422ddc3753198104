"""A corpus as a whole: uploads, exports, documents and the history of changes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial, wraps
from itertools import islice
from typing import Any, get_args

import msgspec
from flask import Response, g, request
from marshmallow import RAISE, Schema, fields, validate
from more_itertools import constrained_batches
from msgspec import Struct, structs
from werkzeug.routing import BaseConverter

from geiton.document import Document
from geiton.errors import NotFoundError, StaleWriteError
from geiton.formats import output
from geiton.formats.output import TaggedDocument
from geiton.formats.reading import EXPORT_FORMATS, REGISTRY
from geiton.formats.spans import span_layer
from geiton_server.answers import Recorded, record, undo_change
from geiton_server.corpus import documents
from geiton_server.corpus.changes import COLLECT, UPLOAD, EditDocument, Step
from geiton_server.corpus.documents import DocumentSummary
from geiton_server.corpus.export import (
    ChangeSummary,
    ExportCounts,
    ExportSelection,
    counts,
    newest_first,
)
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.matching import Existing
from geiton_server.refits import in_present_names
from geiton_server.storage.blobs import File
from geiton_server.storage.connection import OUTAGES, Transaction
from geiton_server.storage.models import Model
from geiton_service.http import fields as common
from geiton_service.http import parsing
from geiton_service.http.access import author, needs, require, token_name
from geiton_service.http.context import store
from geiton_service.http.description import FILE_BODY, TEXT, documented
from geiton_service.http.fields import (
    LARGEST,
    NUMBER,
    FileOptionsSchema,
    PageSchema,
    about,
    choice,
    whole,
)
from geiton_service.http.parsing import Blueprint, View
from geiton_service.http.replies import EXAMPLE as JOB_EXAMPLE
from geiton_service.http.replies import (
    JobStatus,
    Reply,
    accepted,
    download,
    json_reply,
    returns,
    writes,
)

blueprint = Blueprint(
    "corpus", __name__, url_prefix="/v1", description="Uploads, exports and the history of changes."
)
JSON_LINES = REGISTRY["jsonl"].media_type
EDIT = "edit"
CHARACTERS_A_WRITE = 50_000
ADMINS_ACTIONS = {"rename", "declare", "withdraw", "remove", "move"}


class UploadOptionsSchema(FileOptionsSchema):
    role = common.role("`dev` sentences steer and `test` ones report; neither is trained on.")
    name = fields.Str(metadata=about("The file's name, when the body is the file itself."))
    source = fields.Str(
        validate=validate.Length(1, 200),
        metadata=about("Who or what made the annotations, for their history.", "stanza"),
    )
    existing = choice(
        get_args(Existing),
        "For a document whose id is in use for other text: `update` that one, or add a `new` one.",
    )
    dry_run = fields.Bool(metadata=about("Report how it would be read, and change nothing."))


class SelectionSchema(Schema):
    format = choice(
        EXPORT_FORMATS,
        "`jsonl` gives a sentence a line, with the history of its labels. `spans` gives text with "
        "entities, of the sentences that are labelled throughout.",
        load_default="conllu",
    )
    layer = common.layer("For `spans`: by default the main layer if it has spans, else entities.")
    role = common.role("By default all, with dev and test sentences marked by a comment.")
    document = fields.Str(metadata=about("Only this document. It may be given several times."))


class ExportSchema(SelectionSchema):
    finished = fields.Bool(
        load_default=False, metadata=about("Only sentences whose words all have a whole tag.")
    )
    fill = fields.Bool(
        load_default=False,
        metadata=about("Fill the gaps with the live version's predictions, marked as such."),
    )
    placeholder_tree = common.placeholder_tree()


class ChangeQuerySchema(PageSchema):
    source = fields.Str(metadata=about("Only changes from this source.", "upload"))
    by = fields.Str(metadata=about("Only this person's changes."))


def confirmation(description: str) -> fields.Bool:
    """A field that answers a problem of the type `needs-confirmation`."""
    return fields.Bool(load_default=False, metadata=about(description))


class AuthorSchema(Schema):
    annotator = common.annotator()


class ChangeList(Struct):
    changes: list[ChangeSummary]
    next: int | None


def changes_corpus(view: View) -> View:
    """Run a view that records a change. If it has sentences left to rewrite, reply 202."""
    write = writes(Recorded, 200, 202)(view)

    @wraps(write)
    def written(*arguments: Any, name: str, **path: Any) -> Response:
        reply: Response = write(*arguments, name=name, **path)
        if reply.status_code != 200:
            return reply
        with suppress(NotFoundError, *OUTAGES):  # The change is stored, and the reply must say so.
            recorded = msgspec.json.decode(reply.data, type=Recorded)
            if job := store().corpora.job_finishing(store().models.get(name), recorded.change):
                reply = json_reply(structs.replace(recorded, job=job), 202)
                reply.headers["Location"] = f"/v1/jobs/{job}"
        return reply

    return written


@blueprint.post("/models/<name>/corpus")
@needs("admin")
@blueprint.doc(requestBody=FILE_BODY)
@blueprint.arguments(UploadOptionsSchema, location="query", unknown=RAISE)
@writes(JobStatus, 202, example=JOB_EXAMPLE)
def upload(transaction: Transaction, options: dict[str, Any], name: str) -> Reply:
    """Add files to the corpus

    One or several, labelled or not, in any format that Geiton reads. An `import` job reads them,
    all or none, and reports what was new. A document is known by its id, and a file that brings
    nothing new changes nothing.
    """
    model = store().models.hold(transaction, store().models.get(name))
    parameters = {key: value for key, value in options.items() if key != "name"}
    parameters |= {"by": author(), "token": token_name()}
    sent = parsing.uploads()
    if len(sent) > 1:
        parameters["files"] = [(file.name, len(file.data)) for file in sent]
        if "staged" not in g:
            blob = store().blobs.stage(b"".join(file.data for file in sent))
            g.staged = File(f"{sent[0].name} and {len(sent) - 1:,} more", blob)
    file = parsing.staged_upload()
    return accepted(store().jobs.submit(transaction, "import", model, parameters, file=file))


@blueprint.get("/models/<name>/corpus")
@needs("annotate")
@blueprint.arguments(ExportSchema, location="query")
@documented({REGISTRY[format].media_type: TEXT for format in EXPORT_FORMATS})
def export(query: dict[str, Any], name: str) -> Response:
    """Export the corpus with its current labels

    With `finished` or `fill` it is a release, in Unicode's composed form. UD's validator also
    needs a tree in every sentence, which `placeholder_tree` makes up where there is none.
    """
    model, format = store().models.get(name), REGISTRY[query["format"]]
    with ExitStack() as reading:
        ledger = reading.enter_context(store().corpora.snapshot(model))
        role, chosen = query.get("role"), chosen_documents()
        is_release = query["finished"] and format.name != "spans"  # That goes by its own layer.
        selection = ExportSelection(ledger, format.name, role, chosen, finished=is_release)
        pieces = output.write_documents(
            selection.documents(),
            model.settings,
            format.name,
            fill=_filler(model) if query["fill"] else None,
            placeholder_tree=query.get("placeholder_tree", False),
            release=query["finished"],
            extras=selection.extras() if format.name == "jsonl" else None,
            layer=query.get("layer"),
        )
        batches = map("".join, constrained_batches(pieces, CHARACTERS_A_WRITE, strict=False))
        reply = download(batches, name + format.endings[0], format.media_type)
        reply.call_on_close(reading.pop_all().close)
    return reply


@blueprint.get("/models/<name>/corpus/counts")
@needs("annotate")
@blueprint.arguments(SelectionSchema, location="query")
@returns(ExportCounts)
def count_export(query: dict[str, Any], name: str) -> ExportCounts:
    """Count the sentences of an export, and those that a release would leave out"""
    model = store().models.get(name)
    is_spans = query["format"] == "spans"
    layer = span_layer(model.settings, query.get("layer")).name if is_spans else model.settings.task
    with store().corpora.snapshot(model) as ledger:
        return counts(ledger, layer, query.get("role"), chosen_documents())


@blueprint.get("/models/<name>/corpus/changes")
@needs("annotate")
@blueprint.arguments(ChangeQuerySchema, location="query")
@returns(ChangeList)
def list_changes(query: dict[str, Any], name: str) -> ChangeList:
    """List the corpus's changes, newest first; `?source=upload` lists its uploads"""
    with store().corpora.open(store().models.get(name)) as ledger:
        skip, limit = query["cursor"], query["limit"]
        found = newest_first(
            ledger, skip, limit + 1, source=query.get("source"), by=query.get("by")
        )
    return ChangeList(found[:limit], skip + limit if len(found) > limit else None)


@blueprint.post(f"/models/<name>/corpus/changes/<{NUMBER}:number>/undo")
@needs("annotate")
@blueprint.arguments(AuthorSchema, required=False)
@changes_corpus
def undo(transaction: Transaction, body: dict[str, Any], name: str, number: int) -> Recorded:
    """Undo a change

    It stays in the history. Undoing an upload, collected sentences, a renaming, a tag set, a
    removal or a role needs the scope `admin`.
    """
    model = store().models.get(name)
    with store().corpora.open(model) as ledger:
        change = ledger.record(number)
    moves_document = "document" in change.actions and change.sentences > 0
    if change.source in (UPLOAD, COLLECT) or moves_document or ADMINS_ACTIONS & set(change.actions):
        require("admin", name, "Undoing this change")
    return Recorded(undo_change(store(), transaction, model, number, author(body), token_name()))


@blueprint.delete(f"/models/<name>/corpus/uploads/<{NUMBER}:number>")
@needs("admin")
@changes_corpus
def take_back(transaction: Transaction, name: str, number: int) -> Recorded:
    """Take back an upload

    Its labels no longer count, and its sentences leave, except those that people have labelled or
    that another upload holds too. If it set the model's task, the one before comes back.
    """
    model = store().models.get(name)
    with store().corpora.open(model) as ledger:
        if ledger.record(number).source != UPLOAD:
            raise NotFoundError(f"Change {number} is not an upload. The history lists those.")
    return Recorded(undo_change(store(), transaction, model, number, author(), token_name()))


def _filler(model: Model) -> Callable[[Iterable[Document]], Iterable[TaggedDocument]]:
    """Give what predicts the layers that an export fills: all that the corpus has a place for."""
    tagger = in_present_names(store(), store().taggers.serving(model.name))
    layers = [layer.name for layer in model.settings.stored_layers if layer.name in tagger.layers]
    return partial(tagger.pipe, layers=layers or [model.settings.task])


def chosen_documents() -> list[str]:
    """Give every `document` of the query, of which a schema sees only the first."""
    return request.args.getlist("document")


def edit(
    transaction: Transaction,
    model: Model,
    ledger: Ledger,
    steps: Sequence[Step],
    body: dict[str, Any],
) -> int | None:
    """Record the caller's direct change to a corpus."""
    by, token = author(body), token_name()
    return record(store(), transaction, model, ledger, steps, source=EDIT, by=by, token=token)


documents_blueprint = Blueprint(
    "documents",
    __name__,
    url_prefix="/v1/models/<name>/documents",
    description="The corpus's documents. Their sentences are under `corpus/sentences?document=`.",
)


class _AnyText(BaseConverter):
    """The rest of a URL. Flask's own `path` cannot begin with a slash, and an id can."""

    regex, part_isolating = ".+", False


documents_blueprint.record_once(lambda s: s.app.url_map.converters.update(text=_AnyText))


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


class DocumentRemovalSchema(AuthorSchema):
    layers = fields.Dict(
        fields.Str(validate=validate.Length(1, 100)),
        whole(0, LARGEST, "Its labelled words."),
        metadata=about("The document's `layers` as you saw them. If they differ now, it stays."),
    )


class DocumentList(Struct):
    documents: list[DocumentSummary]
    next: int | None


@documents_blueprint.get("")
@needs("annotate")
@documents_blueprint.arguments(DocumentQuerySchema, location="query")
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


@documents_blueprint.get("/<text:document_id>")
@needs("annotate")
@returns(DocumentSummary)
def get_document(name: str, document_id: str) -> DocumentSummary:
    """Show a document's metadata and progress"""
    with store().corpora.open(store().models.get(name)) as ledger:
        return next(documents.summaries(ledger, [ledger.document(document_id)]))


@documents_blueprint.patch("/<text:document_id>")
@needs("annotate")
@documents_blueprint.arguments(DocumentEditSchema, example={"metadata": {"speaker": "Eleni"}})
@changes_corpus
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


@documents_blueprint.delete("/<text:document_id>")
@needs("admin")
@documents_blueprint.arguments(DocumentRemovalSchema, required=False)
@changes_corpus
def remove_document(
    transaction: Transaction, body: dict[str, Any], name: str, document_id: str
) -> Recorded:
    """Remove a document; undoing the change brings it back with its labels"""
    model = store().models.get(name)
    with store().corpora.open(model, transaction) as ledger:
        present = next(documents.summaries(ledger, [ledger.document(document_id)]))
        if body.get("layers", present.layers) != present.layers:
            raise StaleWriteError(
                "The document has changed since you saw it: its labels now number "
                f"{sum(present.layers.values()):,}. Nothing was removed."
            )
        step = EditDocument(present.id, removed=True)
        return Recorded(edit(transaction, model, ledger, [step], body))
