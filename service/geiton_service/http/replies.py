"""Decorators that describe a view's reply, encode it, and make a write safe to repeat."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import wraps
from typing import Any
from wsgiref.types import WSGIEnvironment

import msgspec
from flask import Response, request
from flask_smorest import Blueprint
from msgspec import Struct
from werkzeug.utils import secure_filename

from geiton.errors import LimitError
from geiton_server.storage.access import Receipt, find_receipt, keep_receipt
from geiton_server.storage.connection import Transaction
from geiton_server.storage.jobs import Job, State
from geiton_server.storage.quota import Account
from geiton_service.http import parsing
from geiton_service.http.access import caller, confirm_caller, requested_model_id
from geiton_service.http.context import store
from geiton_service.http.description import IDEMPOTENT, documented, reference
from geiton_service.http.parsing import View
from geiton_worker.config import log

MAX_KEY_CHARACTERS = 255


@dataclass(frozen=True)
class Reply:
    """A write's reply, where it needs more than the view's usual status."""

    value: object
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    repeated: object = None
    """What a repeat gets in place of a `value` that must not be stored."""


class _JsonResponse(Response):
    """Bytes with their length, which Werkzeug need not copy, correct or close."""

    def get_wsgi_response(self, environ: WSGIEnvironment) -> Any:
        if environ["REQUEST_METHOD"] == "HEAD" or self.status_code != 200:
            return super().get_wsgi_response(environ)
        return self.response, self.status, self.headers.to_wsgi_list()


def json_reply(value: object, status: int = 200) -> Response:
    return _JsonResponse(msgspec.json.encode(value), status, content_type="application/json")


def download(
    pieces: Iterable[bytes] | Iterable[str], name: str, media_type: str, size: int | None = None
) -> Response:
    """Send a file as it is made. With its size, a client can tell that a download broke off."""
    response = Response(pieces, mimetype=media_type.partition(";")[0])
    response.headers.set("Content-Disposition", "attachment", filename=secure_filename(name))
    if size is not None:
        response.content_length = size
    return response


def returns(shape: type, *statuses: int, example: object = None) -> Callable[[View], View]:
    """Describe a view that reads, and encode what it returns."""

    def decorate(view: View) -> View:
        @wraps(view)
        def encoded(*arguments: Any, **path: Any) -> Response:
            value = view(*arguments, **path)
            return value if isinstance(value, Response) else json_reply(value)

        return _describe(encoded, shape, statuses or (200,), example)

    return decorate


def writes(shape: type, *statuses: int, example: object = None) -> Callable[[View], View]:
    """Run a view in a transaction, which is its first argument. It may run more than once."""
    statuses = statuses or (200,)

    def decorate(view: View) -> View:
        @wraps(view)
        def committed(*arguments: Any, **path: Any) -> Response:
            return commit(lambda transaction: view(transaction, *arguments, **path), statuses[0])

        keyed: View = Blueprint.doc(**{IDEMPOTENT: True})(committed)
        return _describe(keyed, shape, statuses, example)

    return decorate


def commit(work: Callable[[Transaction], object], status: int = 200) -> Response:
    """Commit a write and its reply together, so that a repeat with the same key gets that reply."""
    key = request.headers.get("Idempotency-Key")
    if key and len(key) > MAX_KEY_CHARACTERS:
        raise LimitError(
            "The Idempotency-Key's length", len(key), MAX_KEY_CHARACTERS, "Use a UUID."
        )
    # A token for a later model can have the same name, and must not get this one's replies.
    owner = f"{caller().name} {caller().created}" if caller().model else caller().name
    own_key, fingerprint = (f"{owner} {key}", _fingerprint()) if key else (None, "")

    def once(transaction: Transaction) -> Receipt:
        confirm_caller(transaction)
        if own_key and (earlier := find_receipt(transaction, own_key, fingerprint)):
            return earlier
        outcome = work(transaction)
        if transaction.kept_bytes:
            store().quota.admit(transaction, Account(requested_model_id()), transaction.kept_bytes)
        reply = outcome if isinstance(outcome, Reply) else Reply(outcome)
        model_id = (own_key and requested_model_id()) or None

        def receipt(value: object) -> Receipt:
            body = msgspec.json.encode(value).decode()
            headers = reply.headers | ({"Cache-Control": "no-store"} if reply.repeated else {})
            return Receipt(fingerprint, reply.status or status, headers, body, model_id)

        if own_key:
            keep_receipt(transaction, own_key, receipt(reply.repeated or reply.value))
        return receipt(reply.value)

    done = store().transact(once, frees_space=request.method == "DELETE")
    return Response(done.body, done.status, done.headers, content_type="application/json")


def _fingerprint() -> str:
    digest = hashlib.sha256(f"{request.method} {request.full_path}".encode(errors="replace"))
    if (
        request.mimetype == "multipart/form-data"
    ):  # Its boundary differs from one sending to the next.
        digest.update(repr(sorted(request.form.items())).encode())
        for upload in parsing.uploads() if request.files else ():
            digest.update(upload.data)
    else:
        digest.update(parsing.raw_body(large=True))
    return digest.hexdigest()


def _describe(view: View, shape: type, statuses: tuple[int, ...], example: object) -> View:
    content: dict[str, Any] = {"schema": reference(shape)}
    if example is not None:
        content["example"] = example
    return documented({"application/json": content}, *statuses)(view)


# A job as a reply, for every route that starts or shows one.


EXAMPLE = {
    **{"id": "5f0c1e9a7b3d42c86a10", "kind": "train", "model": "el", "state": "queued"},
    **{"progress": 0, "step": None, "result": None, "error": None, "output": None},
    **{"parameters": {}, "background": False, "attempt": 0, "created": "2026-05-04T09:30:00Z"},
    **{"started": None, "finished": None},
}


class JobStatus(Struct, kw_only=True):
    """A job. `progress` runs from 0 to 1; `output` is the address of its file, if it has one."""

    id: str
    kind: str
    model: str
    state: State
    progress: float
    step: str | None
    result: dict[str, Any] | None
    error: str | None
    output: str | None
    parameters: dict[str, Any]
    background: bool
    attempt: int
    created: datetime
    started: datetime | None
    finished: datetime | None


def status(job: Job) -> JobStatus:
    progress, step = store().jobs.progress(job)
    shared = {f: getattr(job, f) for f in JobStatus.__struct_fields__ if f in Job.__struct_fields__}
    shared["output"] = f"/v1/jobs/{job.id}/output" if job.output else None
    return JobStatus(**shared, progress=progress, step=step)


def accepted(job: Job) -> Reply:
    log.info("job submitted", job_id=job.id, kind=job.kind, model=job.model)
    return Reply(status(job), 202, {"Location": f"/v1/jobs/{job.id}"})
