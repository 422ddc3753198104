"""Turns every error into an RFC 9457 problem document."""

from http import HTTPStatus

import msgspec
from flask import Flask, Response, request
from msgspec import Struct
from werkzeug import exceptions

from geiton import errors
from geiton.errors import hinted
from geiton_server.storage.connection import OUTAGES, full_disk
from geiton_server.storage.jobs import QueueFullError
from geiton_service.http.context import config, store
from geiton_service.http.monitoring import REQUEST_ID_KEY
from geiton_worker.config import log

MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 2
NEEDS_CONFIRMATION = "/problems/needs-confirmation"
STALE = "/problems/stale"
STATUSES: dict[type[Exception], int] = {
    errors.LimitError: 413,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.UnavailableError: 503,
    QueueFullError: 429,
    errors.GeitonError: 422,
}


class Problem(Struct):
    """An error, as RFC 9457 describes it. `detail` names the cause and the way out."""

    type: str
    title: str
    status: int
    detail: str


def problem(
    status: int, detail: str, headers: dict[str, str] | None = None, kind: str = "about:blank"
) -> Response:
    title = HTTPStatus(status).phrase
    # A detail can quote a path or a header that is not valid text.
    detail = detail.encode(errors="replace").decode()
    body = msgspec.json.encode(Problem(kind, title, status, detail))
    response = Response(body, status, headers, content_type=MEDIA_TYPE)
    if status in (429, 503):
        response.headers.setdefault("Retry-After", str(RETRY_SECONDS))
    return response


def explain(error: Exception) -> Response:
    """Give the reply to any error. An integration may restyle it for its tool."""
    if isinstance(error, OUTAGES):
        cause = store().connection.unavailable(error)
        return problem(503, full_disk(config().redis_folder) or str(cause))
    if isinstance(error, exceptions.HTTPException):
        headers = {name: value for name, value in error.get_headers() if name != "Content-Type"}
        return problem(error.code or 500, _detail(error), headers)
    if isinstance(error, errors.NeedsConfirmationError):
        return problem(409, str(error), kind=NEEDS_CONFIRMATION)
    if isinstance(error, errors.StaleWriteError):
        return problem(409, str(error), kind=STALE)
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            return problem(status, str(error))
    log.error("request crashed", exc_info=error)
    request_id = request.environ[REQUEST_ID_KEY]
    return problem(500, f"Geiton failed. Its log has the details under request id {request_id}.")


def install(app: Flask) -> None:
    app.register_error_handler(exceptions.HTTPException, explain)
    app.register_error_handler(Exception, explain)


def _detail(error: exceptions.HTTPException) -> str:
    if error.description != type(error).description:
        return str(error.description)
    if isinstance(error, exceptions.NotFound):
        return hinted("There is nothing at this address.", "/docs lists the routes.")
    if isinstance(error, exceptions.ClientDisconnected):
        return "The body was cut off or came too slowly, so nothing was changed. Send it again."
    if isinstance(error, exceptions.MethodNotAllowed):
        methods = ", ".join(sorted(error.valid_methods or ()))
        return f"This route takes {methods}, not {request.method}."
    if isinstance(error, exceptions.RequestEntityTooLarge):
        return (
            f"The upload is over the limit of {config().max_upload_bytes:,} bytes "
            f"(GEITON_MAX_UPLOAD_BYTES), or has over {request.max_form_parts} parts or a form "
            f"field over {request.max_form_memory_size:,} bytes. Split the file."
        )
    return str(error.description)
