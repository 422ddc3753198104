from itertools import chain, islice
from typing import Any

import msgspec
from flask import Response, request
from msgspec import Struct, structs

from geiton import catalog
from geiton.errors import ConflictError, InvalidInputError
from geiton.lab.methods import check_methods
from geiton.server import ready
from geiton.server.storage.connection import Transaction
from geiton.server.storage.files import File
from geiton.server.storage.jobs import Job
from geiton.server.storage.models import Model
from geiton_service.api.job_kinds import JOB_KINDS
from geiton_service.api.models import check_documents
from geiton_service.http import bodies
from geiton_service.http import fields as common
from geiton_service.http.access import caller, needs, require
from geiton_service.http.context import store
from geiton_service.http.description import BINARY, FILE_BODY, documented
from geiton_service.http.fields import PageSchema, choice
from geiton_service.http.jobs import EXAMPLE, JobStatus, accepted, status
from geiton_service.http.parsing import Blueprint, load
from geiton_service.http.replies import Reply, download, returns, writes

__all__ = ["EXAMPLE", "JobStatus", "accepted", "blueprint", "status"]
blueprint = Blueprint("jobs", __name__, url_prefix="/v1", description="Work that takes a while.")

_BODY = {
    "schema": {"oneOf": [kind.schema for kind in JOB_KINDS.values()]},
    "example": {"kind": "train", "model": "el"},
}


class JobQuerySchema(PageSchema):
    model = common.name("Only this model's jobs.", "el")
    kind = choice(["import", "base", *JOB_KINDS], "Only jobs of this kind.")


class JobList(Struct):
    jobs: list[JobStatus]
    next: int | None


class StoredFile(Struct):
    id: str
    name: str
    size: int


@blueprint.post("/jobs")
@needs("tag", checks_model=True)
@blueprint.doc(requestBody={"required": True, "content": {"application/json": _BODY}})
@writes(JobStatus, 202, example=EXAMPLE)
def submit(transaction: Transaction) -> Reply:
    """Start a job

    Once accepted, a job is neither lost nor applied twice. A `tag` or `evaluate` job may also be
    sent as a multipart form, with its file in the field `file`.
    """
    is_form = request.mimetype == "multipart/form-data"
    body = _form_values() if is_form else bodies.json_body()
    name = body.get("kind") if isinstance(body, dict) else None
    if not isinstance(name, str) or name not in JOB_KINDS:
        raise InvalidInputError(f"`kind` must be one of: {', '.join(JOB_KINDS)}.")
    schema = JOB_KINDS[name].schema()
    parameters = load(schema, body)
    del parameters["kind"]
    model_name = parameters.pop("model")
    require(JOB_KINDS[name].start, model_name, f"A {name} job")
    if name == "download":
        model = _model_to_fill(transaction, model_name, parameters)
    else:
        if name == "tag" and not store().models.exists(model_name):
            ready.provide(store(), model_name)
        model = store().models.hold(transaction, store().models.get(model_name))
    if name == "select":
        check_documents(model, parameters.get("documents", ()))
    if "teacher" in parameters:
        require("tag", parameters["teacher"])
        store().versions.resolve(store().models.get(parameters["teacher"]), None)
    if name == "tag":
        store().versions.resolve(model, parameters.get("version"))
    if "methods" in parameters:
        check_methods(parameters["methods"])
    file = _file(parameters, is_form=is_form) if "file" in schema.fields else None
    if name == "tag" and file is None:
        raise InvalidInputError(
            "A tag job needs `text`, `documents`, or a `file` that was sent to /v1/files."
        )
    return accepted(store().jobs.submit(transaction, name, model, parameters, file=file))


@blueprint.get("/jobs")
@needs("tag", checks_model=True)
@blueprint.arguments(JobQuerySchema, location="query")
@returns(JobList)
def list_jobs(query: dict[str, Any]) -> JobList:
    """List jobs, newest first, without their results"""
    name = query.get("model") or caller().model
    require("annotate", name, "Listing jobs")
    model = store().models.get(name) if name else None
    jobs = store().jobs.newest_first(model, below=query["cursor"] or None, kind=query.get("kind"))
    page = list(islice(jobs, query["limit"] + 1))
    shown = page[: query["limit"]]
    cursor = shown[-1].number if len(page) > len(shown) else None
    return JobList([structs.replace(status(job), result=None) for job in shown], cursor)


@blueprint.get("/jobs/<job_id>")
@needs("tag", checks_model=True)
@returns(JobStatus, example=EXAMPLE)
def get_job(job_id: str) -> JobStatus:
    """Follow a job"""
    return status(_readable(job_id))


@blueprint.delete("/jobs/<job_id>")
@needs("tag", checks_model=True)
@writes(JobStatus)
def cancel(transaction: Transaction, job_id: str) -> JobStatus:
    """Cancel a job; nothing that it has done takes effect"""
    job = _readable(job_id)
    require(JOB_KINDS[job.kind].start if job.kind in JOB_KINDS else "admin", job.model)
    return status(store().jobs.cancel(transaction, job_id))


@blueprint.get("/jobs/<job_id>/output")
@needs("tag", checks_model=True)
@documented({"application/octet-stream": BINARY, "*/*": BINARY})
def get_output(job_id: str) -> Response:
    """Download a job's file: tagged text, or a plot"""
    job = _readable(job_id)
    if job.output is None:
        raise ConflictError(
            f"This {job.kind} job has no file to download; its state is {job.state}."
        )
    blobs, output = store().blobs, job.output
    pieces = chain.from_iterable(map(blobs.pieces, output.blobs))
    return download(pieces, output.name, output.media_type, sum(blob.size for blob in output.blobs))


@blueprint.post("/files")
@needs("tag", checks_model=True)
@blueprint.doc(requestBody=FILE_BODY)
@writes(StoredFile, 201)
def store_file(transaction: Transaction) -> StoredFile:
    """Send a file for `tag` and `evaluate` jobs to read; it is kept for a day"""
    file = structs.replace(bodies.staged_upload(), shared=True)
    store().files.offer(transaction, file)
    return StoredFile(file.blob.id, file.name, file.blob.size)


def _model_to_fill(transaction: Transaction, name: str, parameters: dict[str, Any]) -> Model:
    catalog.model_name(parameters.get("name", name))  # It refuses what names no ready model.
    if store().models.exists(name, transaction):
        return store().models.hold(transaction, store().models.get(name))
    return store().models.configure(transaction, name, {})[0]


def _readable(job_id: str) -> Job:
    job = store().jobs.get(job_id)
    scope = JOB_KINDS[job.kind].read if job.kind in JOB_KINDS else "annotate"
    require(scope, job.model, f"Seeing a {job.kind} job")
    return job


def _form_values() -> dict[str, Any]:
    """Read a form's fields. All come as text, and one means a number."""
    values: dict[str, Any] = request.form.to_dict()
    if values.get("alternatives", "").isdecimal():
        values["alternatives"] = int(values["alternatives"][:9])
    return values


def _file(parameters: dict[str, Any], *, is_form: bool) -> File | None:
    file_id, text = parameters.pop("file", None), parameters.pop("text", None)
    documents = parameters.pop("documents", None)
    given = [file_id, text, documents]
    if sum(item is not None for item in given) + (is_form and "file" in request.files) > 1:
        raise InvalidInputError("Give the job one input: a file, `text` or `documents`.")
    if text is not None:
        parameters.setdefault("format", "text")
        return bodies.staged_upload(bodies.Upload("text.txt", text.encode()))
    if documents is not None:
        parameters["format"] = "jsonl"
        lines = msgspec.json.Encoder().encode_lines(documents)
        return bodies.staged_upload(bodies.Upload("documents.jsonl", lines))
    if is_form and "file" in request.files:
        return bodies.staged_upload()
    return store().files.get(file_id) if file_id else None
