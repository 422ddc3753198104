from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
from flask import Response
from marshmallow import RAISE, Schema, fields
from msgspec import Struct

from geiton.errors import NotFoundError
from geiton.formats import columns, conllu
from geiton.server.annotation.answering import undo_change
from geiton.server.annotation.labelling import Recorded
from geiton.server.ledger import reading
from geiton.server.ledger.changes import UPLOAD
from geiton.server.ledger.entries import ChangeRecord
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton_service.api import fields as common
from geiton_service.api.fields import NUMBER, FileOptionsSchema, PageSchema, about, choice, page_of
from geiton_service.api.jobs import EXAMPLE as JOB_EXAMPLE
from geiton_service.api.jobs import JobStatus, accepted
from geiton_service.api.tagging import CONLLU
from geiton_service.http import bodies
from geiton_service.http.access import caller, needs, require
from geiton_service.http.context import store
from geiton_service.http.description import FILE_BODY, TEXT, documented
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, download, returns, writes

blueprint = Blueprint(
    "corpus", __name__, url_prefix="/v1", description="Uploads, exports and the history of changes."
)
JSON_LINES = "application/x-ndjson"


class UploadOptionsSchema(FileOptionsSchema):
    role = common.role("`dev` sentences steer and `test` ones report; neither is trained on.")
    name = fields.Str(metadata=about("The file's name, when the body is the file itself."))


class ExportSchema(Schema):
    format = choice(
        ["conllu", "columns", "jsonl"],
        "`jsonl` gives a sentence a line, with the history of its labels.",
        load_default="conllu",
    )
    role = common.role("By default all, with dev and test sentences marked by a comment.")


class ChangeQuerySchema(PageSchema):
    source = fields.Str(metadata=about("Only changes from this source.", "upload"))
    by = fields.Str(metadata=about("Only this person's changes."))


class AuthorSchema(Schema):
    annotator = common.annotator()


class ChangeSummary(Struct):
    """One change to a corpus. Its number is the revision that it made."""

    change: int
    source: str
    by: str | None
    at: datetime
    name: str | None
    actions: tuple[str, ...]
    sentences: int
    undone: bool


class ChangeList(Struct):
    changes: list[ChangeSummary]
    next: int | None


@blueprint.post("/models/<name>/corpus")
@needs("admin")
@blueprint.doc(requestBody=FILE_BODY)
@blueprint.arguments(UploadOptionsSchema, location="query", unknown=RAISE)
@writes(JobStatus, 202, example=JOB_EXAMPLE)
def upload(transaction: Transaction, options: dict[str, Any], name: str) -> Reply:
    """Add a file to the corpus

    CoNLL-U, columns, raw text or HTML, labelled or not. An `import` job reads it, whole or not at
    all, and reports what was new. Sending a file twice changes nothing.
    """
    model = store().models.hold(transaction, store().models.get(name))
    parameters = {key: value for key, value in options.items() if key != "name"} | {"by": author()}
    file = bodies.staged_upload()
    return accepted(store().jobs.submit(transaction, "import", model, parameters, file=file))


@blueprint.get("/models/<name>/corpus")
@needs("annotate")
@blueprint.arguments(ExportSchema, location="query")
@documented({CONLLU: TEXT, "text/plain": TEXT, JSON_LINES: TEXT})
def export(query: dict[str, Any], name: str) -> Response:
    """Export the corpus with its current labels"""
    model = store().models.get(name)
    if query["format"] == "jsonl":
        return download(_json_lines(model, query.get("role")), f"{name}.jsonl", JSON_LINES)
    with store().corpora.open(model) as ledger:
        entries = ledger.in_role(query["role"]) if "role" in query else ledger.entries.values()
        sentences = [reading.for_export(entry, marked="role" not in query) for entry in entries]
    if query["format"] == "columns":
        return download(columns.write(sentences), f"{name}.tsv", "text/plain")
    return download(conllu.write(sentences, model.settings), f"{name}.conllu", CONLLU)


@blueprint.get("/models/<name>/corpus/changes")
@needs("annotate")
@blueprint.arguments(ChangeQuerySchema, location="query")
@returns(ChangeList)
def list_changes(query: dict[str, Any], name: str) -> ChangeList:
    """List the corpus's changes, newest first; `?source=upload` lists its uploads"""
    with store().corpora.open(store().models.get(name)) as ledger:
        wanted = (
            record
            for record in reversed(ledger.records)
            if query.get("source") in (None, record.source) and query.get("by") in (None, record.by)
        )
        records, cursor = page_of(wanted, query)
        return ChangeList(list(map(_summary, records)), cursor)


@blueprint.post(f"/models/<name>/corpus/changes/<{NUMBER}:number>/undo")
@needs("annotate")
@blueprint.arguments(AuthorSchema, required=False)
@writes(Recorded)
def undo(transaction: Transaction, body: dict[str, Any], name: str, number: int) -> Recorded:
    """Undo a change

    It stays in the history. Undoing an upload, a renaming or a tag set needs the scope `admin`.
    """
    model = store().models.get(name)
    with store().corpora.open(model) as ledger:
        record = ledger.record(number)
    if record.source == UPLOAD or {"rename", "declare"} & set(record.actions):
        require("admin", name, "Undoing this change")
    return Recorded(undo_change(store(), transaction, model, number, author(body)))


@blueprint.delete(f"/models/<name>/corpus/uploads/<{NUMBER}:number>")
@needs("admin")
@writes(Recorded)
def take_back(transaction: Transaction, name: str, number: int) -> Recorded:
    """Take back an upload

    Its labels no longer count, and its sentences leave, except those that people have labelled or
    that another upload holds too.
    """
    model = store().models.get(name)
    with store().corpora.open(model) as ledger:
        if ledger.record(number).source != UPLOAD:
            raise NotFoundError(f"Change {number} is not an upload. See changes?source=upload.")
    return Recorded(undo_change(store(), transaction, model, number, author()))


def author(body: dict[str, Any] | None = None) -> str | None:
    """Name who makes a change: the annotator given, or else the token."""
    token = caller().name
    return (body or {}).get("annotator") or (None if token.startswith("(") else token)


def _summary(record: ChangeRecord) -> ChangeSummary:
    return ChangeSummary(
        *(record.number, record.source, record.by, record.at, record.name, record.actions),
        sentences=len(record.entries) or len(record.made),
        undone=record.undone,
    )


def _json_lines(model: Model, role: str | None) -> Iterator[bytes]:
    with store().corpora.open(model) as ledger:
        entries = [entry for entry in ledger.entries.values() if role in (None, entry.role)]
    described = (reading.describe(entry, reading.history(ledger, entry)) for entry in entries)
    return (msgspec.json.encode(sentence) + b"\n" for sentence in described)
