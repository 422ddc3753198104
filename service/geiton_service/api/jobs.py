"""Jobs: what each kind takes, who may start it, and following it."""

from itertools import chain, islice
from typing import Any, get_args

import msgspec
from flask import Response, request
from marshmallow import Schema, fields, validate
from msgspec import Struct, structs

from geiton import catalog
from geiton.active.simulation import BudgetUnit
from geiton.active.strategies import STRATEGIES, TAG_UNITS, UNITS
from geiton.errors import ConflictError, InvalidInputError, NotFoundError, hinted
from geiton.lab.methods import METHODS, check_methods
from geiton_server import promotion, queue
from geiton_server.corpus.tagsets import stored_layer
from geiton_server.job_kinds import KINDS
from geiton_server.storage.blobs import File
from geiton_server.storage.connection import Transaction
from geiton_server.storage.jobs import Job
from geiton_server.storage.models import MAX_DOCUMENTS, Model
from geiton_service.api.models import check_documents
from geiton_service.http import fields as common
from geiton_service.http import parsing
from geiton_service.http.access import caller, needs, requested_model_id, require
from geiton_service.http.context import store
from geiton_service.http.description import BINARY, FILE_BODY, documented
from geiton_service.http.fields import (
    FileOptionsSchema,
    PageSchema,
    Shaped,
    VersionField,
    about,
    choice,
    whole,
)
from geiton_service.http.parsing import Blueprint, load
from geiton_service.http.replies import (
    EXAMPLE,
    JobStatus,
    Reply,
    accepted,
    download,
    returns,
    status,
    writes,
)

# What each kind of job takes, and who may start it.


def _kind(name: str) -> fields.Str:
    return fields.Str(required=True, validate=validate.OneOf([name]), metadata={"example": name})


def _file_field(description: str, **options: bool) -> fields.Str:
    length = validate.Length(1, 64)
    return fields.Str(validate=length, metadata=about(description), **options)  # type: ignore[arg-type]


def _sizes(description: str) -> fields.List[int]:
    size = fields.Int(strict=True, validate=validate.Range(1, 10**8))
    return fields.List(size, validate=validate.Length(0, 50), metadata=about(description))


def _seed() -> fields.Int:
    return whole(0, 2**32 - 1, "The model's own by default.")


def _promote() -> fields.Str:
    return choice(["unless-worse", "always", "never"], "Whether the version goes live.")


class JobText(Struct):
    """A text to tag. Its id and any other fields come through to the output."""

    text: str
    id: str | int | None = None


class JobSchema(Schema):
    model = common.name("The model to work on.", "el", required=True)

    @classmethod
    def kind_name(cls) -> str:
        return str(cls._declared_fields["kind"].metadata["example"])


class TrainJobSchema(JobSchema):
    """Refit the model on its corpus, as a new version."""

    kind = _kind("train")
    seed = _seed()
    promote = _promote()
    teacher = common.name("A model whose guesses on unlabelled words train the encoder.", "xlmr")
    use_upload = fields.Bool(metadata=about("With false, it builds on no uploaded version."))


class TeachJobSchema(JobSchema):
    """Have a slow, accurate model tag the pool, and train the model's fast engine on that."""

    kind = _kind("teach")
    teacher = common.name("A model to learn from. By default a pretrained one is trained.", "xlmr")
    encoder = fields.Str(
        validate=validate.Length(1, 200), metadata=about("The encoder of that pretrained model.")
    )
    words = whole(1000, 2_000_000, "How much of the pool is tagged; 1,000,000 by default.")
    promote = _promote()


class TagJobSchema(JobSchema, FileOptionsSchema):
    """Tag a file, with a result to download."""

    class Meta:
        exclude = ("layer",)

    kind = _kind("tag")
    file = _file_field(
        "The id that POST /v1/files gave. Or send the job as a form with the file in it."
    )
    text = fields.Str(metadata=about("Raw text, in place of a file."))
    version = VersionField()
    documents = Shaped(JobText, "Texts with their ids, in place of a file.", many=True)
    output = choice(["conllu", "json", "jsonl", "parquet"], "CoNLL-U by default.")
    offsets = choice(["code-points", "utf-16"], "What offsets count, in JSON and Parquet.")
    # A schema has an attribute `fields` of its own.
    word_fields = common.NamesField(
        fields.Str(),
        200,
        "The fields that each word keeps, in JSON and Parquet.",
        data_key="fields",
    )
    layers = common.LayersField(
        "The layers to work out; all by default. They replace a file's own."
    )
    placeholder_tree = common.placeholder_tree()
    replace_lemmas = fields.Bool(metadata=about("Also replace the lemmas that the file has."))
    alternatives = whole(0, 100, "Runner-up tags for each word, in JSON.")


class EvaluateJobSchema(JobSchema, FileOptionsSchema):
    """Score a version on the corpus's test sentences, else on its dev sentences, or on a file."""

    kind = _kind("evaluate")
    file = _file_field("The id that POST /v1/files gave.")
    version = VersionField()
    role = common.role("The sentences to score on.")


class DiffJobSchema(JobSchema, FileOptionsSchema):
    """Score two versions on the same sentences, and list the words that they tag differently."""

    kind = _kind("diff")
    versions = common.NamesField(
        VersionField(),  # type: ignore[arg-type]
        2,
        "Two numbers or aliases: from the first to the second.",
        required=True,
    )
    role = common.role("The sentences to score on. By default dev, or else test, or else train.")
    file = _file_field("The id that POST /v1/files gave, to use in place of the corpus.")
    limit = whole(0, 1000, "How many changed words are listed in each layer; 100 by default.")


class SelectJobSchema(JobSchema):
    """Queue the requests whose answers would teach most."""

    kind = _kind("select")
    count = whole(1, 5000, "The model's `loop.queue_size` by default, which is 50.")
    layer = common.layer("The layer to ask about; the main one by default.")
    unit = choice(UNITS, "Words, whole sentences, the doubtful words of sentences, or lemmas.")
    strategy = choice(STRATEGIES, "How to choose.")
    role = choice(["train", "dev"], "`dev` asks for a random sample of sentences, to measure on.")
    replace = fields.Bool(metadata=about("Whether waiting, unclaimed requests go; they do."))
    documents = fields.List(
        fields.Str(validate=validate.Length(1, 500)),
        validate=validate.Length(0, MAX_DOCUMENTS),
        metadata=about("The ids of the documents to ask about; `[]` for all."),
    )
    whole_pool = fields.Bool(
        metadata=about("Have the workers go through all of a large pool, not a sample of it.")
    )


class DownloadJobSchema(JobSchema):
    """Build a ready model from public treebanks, and serve it. The model is created if need be."""

    kind = _kind("download")
    name = common.name("`el`, a language code or a treebank; by default the model's name.", "el")
    commercial = fields.Bool(metadata=about("Use only what may be used commercially."))
    release = fields.Str(metadata=about("The release of Universal Dependencies.", "2.18"))
    tentative = fields.Bool(
        metadata=about(
            "If it fails or is cancelled, remove the model that it created, unless that is in use."
        )
    )


class AuditJobSchema(JobSchema):
    """Find the labels likeliest to be wrong, and queue them for review."""

    kind = _kind("audit")
    count = whole(1, 5000, "50 by default.")
    layer = common.layer("The one layer to audit. By default, the main one and the lemmas.")


class SuggestFeaturesJobSchema(JobSchema):
    """Show where the model goes wrong, and features that would help."""

    kind = _kind("suggest-features")


class SimulateJobSchema(JobSchema):
    """Replay the loop with the corpus's own labels as the annotator. The output is a plot.

    The learner is given the corpus's suggestions and the live version's patterns.
    """

    kind = _kind("simulate")
    strategy = choice(STRATEGIES, "How to choose.")
    unit = choice(TAG_UNITS, "Words, whole sentences, or the doubtful words of sentences.")
    budgets = _sizes("The numbers of labels at which to measure.")
    budget_unit = choice(get_args(BudgetUnit), "What `budgets` count; by default words.")
    seed = _seed()
    suggest_features = fields.Bool(metadata=about("Whether to accept suggested features too."))


class CompareJobSchema(JobSchema):
    """Train several methods on the corpus, and compare them. The output is a plot."""

    kind = _kind("compare")
    methods = fields.List(choice(METHODS, "A method."), validate=validate.Length(1, 50))
    sizes = _sizes("The numbers of training words at which to measure; `[]` for no curve.")


SCHEMAS = {schema.kind_name(): schema for schema in JobSchema.__subclasses__()}
"""The kinds of job that a client may start."""


blueprint = Blueprint("jobs", __name__, url_prefix="/v1", description="Work that takes a while.")

_BODY = {
    "schema": {"oneOf": list(SCHEMAS.values())},
    "example": {"kind": "train", "model": "el"},
}


class JobQuerySchema(PageSchema):
    model = common.name("Only this model's jobs.", "el")
    kind = choice((name for name, kind in KINDS.items() if kind.listed), "Only jobs of this kind.")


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

    Once accepted, a job is neither lost nor applied twice. A job that reads a file may also be
    sent as a multipart form, with its file in the field `file`.
    """
    is_form = request.mimetype == "multipart/form-data"
    body = _form_values() if is_form else parsing.json_body()
    name = body.get("kind") if isinstance(body, dict) else None
    if not isinstance(name, str) or name not in SCHEMAS:
        raise InvalidInputError(f"`kind` must be one of: {', '.join(SCHEMAS)}.")
    schema = SCHEMAS[name]()
    parameters = load(schema, body)
    del parameters["kind"]
    model_name = parameters.pop("model")
    require(KINDS[name].start, model_name, f"A {name} job")
    made_model = False
    if name == "download":
        model, is_new = _model_to_fill(transaction, model_name, parameters)
        made_model = parameters.pop("tentative", False) and is_new
    else:
        if name == "tag" and not store().models.exists(model_name):
            promotion.provide(store(), model_name)
        model = store().models.hold(transaction, store().models.get(model_name))
    if name == "select":
        check_documents(model, parameters.get("documents", ()))
        queue.subject(model, parameters.get("layer"), parameters.get("unit"))
    elif name == "audit":
        stored_layer(model.settings, parameters.get("layer"))
    if "teacher" in parameters:
        require("tag", parameters["teacher"])
        store().versions.resolve(store().models.get(parameters["teacher"]), None)
    if name == "tag":
        store().versions.resolve(model, parameters.get("version"))
    if name == "diff":
        parameters["versions"] = _two_versions(model, parameters["versions"])
    if "methods" in parameters:
        check_methods(parameters["methods"])
    file = _file(parameters, is_form=is_form) if "file" in schema.fields else None
    if name == "diff" and file and "role" in parameters:
        raise InvalidInputError("Give the job a file or a `role` of the corpus, not both.")
    if name == "tag" and file is None:
        raise InvalidInputError(
            hinted(
                "A tag job needs something to tag.",
                "Give `text`, `documents`, or a `file` that was sent to /v1/files.",
            )
        )
    return accepted(
        store().jobs.submit(transaction, name, model, parameters, file=file, made_model=made_model)
    )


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
    require(KINDS[job.kind].start, job.model)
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


@blueprint.delete("/jobs/<job_id>/output")
@needs("tag", checks_model=True)
@writes(JobStatus)
def delete_output(transaction: Transaction, job_id: str) -> JobStatus:
    """Delete a job's file before it expires, to free its space"""
    job = _readable(job_id)
    require(KINDS[job.kind].start, job.model)
    return status(store().jobs.delete_output(transaction, job_id))


@blueprint.post("/files")
@needs("tag", checks_model=True)
@blueprint.doc(requestBody=FILE_BODY)
@writes(StoredFile, 201)
def store_file(transaction: Transaction) -> StoredFile:
    """Send a file for `tag`, `evaluate` and `diff` jobs to read; it is kept for a day"""
    file = structs.replace(parsing.staged_upload(), shared=True)
    store().files.offer(transaction, file, requested_model_id())
    return StoredFile(file.blob.id, file.name, file.blob.size)


@blueprint.delete("/files/<file_id>")
@needs("tag", checks_model=True)
@writes(StoredFile)
def delete_file(transaction: Transaction, file_id: str) -> StoredFile:
    """Delete a file before it expires; a job that has yet to read it fails"""
    file = store().files.get(file_id)
    store().blobs.delete(transaction, file.blob)
    return StoredFile(file.blob.id, file.name, file.blob.size)


def _model_to_fill(
    transaction: Transaction, name: str, parameters: dict[str, Any]
) -> tuple[Model, bool]:
    catalog.model_name(parameters.get("name", name))  # It refuses what names no ready model.
    if "release" in parameters:
        catalog.release_tag(parameters["release"])
    if store().models.exists(name, transaction):
        return store().models.hold(transaction, store().models.get(name)), False
    return store().models.configure(transaction, name, {})


def _two_versions(model: Model, wanted: list[int | str | None]) -> list[int]:
    """Give numbers, since an alias may move before the job runs."""
    if len(wanted) != 2 or None in wanted:
        raise InvalidInputError('`versions` takes two numbers or aliases, such as ["live", 4].')
    return [store().versions.resolve(model, each).version for each in wanted]


def _readable(job_id: str) -> Job:
    job = store().jobs.get(job_id)
    require(KINDS[job.kind].read, job.model, f"Seeing a {job.kind} job")
    if caller().model and job.model_id != requested_model_id():
        raise NotFoundError(f"Job {job_id} was of an earlier model, which has been deleted.")
    return job


def _form_values() -> dict[str, Any]:
    """Read a form's fields. All come as text, and some mean a number."""
    values: dict[str, Any] = request.form.to_dict()
    for name in ("alternatives", "limit"):
        if values.get(name, "").isdecimal():
            values[name] = int(values[name][:9])
    return values


def _file(parameters: dict[str, Any], *, is_form: bool) -> File | None:
    file_id, text = parameters.pop("file", None), parameters.pop("text", None)
    documents = parameters.pop("documents", None)
    given = [file_id, text, documents]
    if sum(item is not None for item in given) + (is_form and "file" in request.files) > 1:
        raise InvalidInputError("Give the job one input: a file, `text` or `documents`.")
    if text is not None:
        parameters.setdefault("format", "text")
        return parsing.staged_upload(parsing.Upload("text.txt", text.encode()))
    if documents is not None:
        parameters["format"] = "jsonl"
        lines = msgspec.json.Encoder().encode_lines(documents)
        return parsing.staged_upload(parsing.Upload("documents.jsonl", lines))
    if is_form and "file" in request.files:
        return parsing.staged_upload()
    return store().files.get(file_id) if file_id else None
