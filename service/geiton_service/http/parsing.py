"""Reads a request within the limits: its body, its uploaded files and its arguments."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, cast

import flask
import flask_smorest
import msgspec
from flask import Request, g, request
from marshmallow import Schema, ValidationError, fields
from webargs.flaskparser import FlaskParser
from werkzeug.exceptions import BadRequest, ClientDisconnected, UnsupportedMediaType

from geiton.errors import InvalidInputError, LimitError
from geiton_server.storage.blobs import File
from geiton_service.http.context import config, current_request, store

View = Callable[..., Any]
MAX_COMPLAINTS = 5
PIECE_BYTES = 1 << 16
MAX_JSON_DEPTH = 32
MAX_NAME_CHARACTERS = 200
# curl calls every body a form unless told otherwise.
JSON_TYPES = ("application/json", "application/x-www-form-urlencoded", "")
_BODY = "geiton.body"
_WITH_CURL = "With curl: -F file=@corpus.conllu"


class Upload(NamedTuple):
    name: str
    data: bytes


def raw_body(*, large: bool = False) -> bytes:
    """Read the body. A `large` one may be as big as an upload."""
    limit = config().max_upload_bytes if large else config().max_body_bytes
    request = current_request()
    length, body = request.content_length, request.environ.get(_BODY)
    if _BODY not in request.environ and (length or 0) <= limit:
        # Werkzeug cuts a chunked body at its limit in silence, so ask it for one byte more.
        request.max_content_length = limit + 1
        body = _chunked_body(limit) if length is None else _sized_body(request, length)
        request.environ[_BODY] = body
    if body is None or len(body) > limit:
        way_out = (
            "Split it (GEITON_MAX_UPLOAD_BYTES)."
            if large
            else "Send less at once, or send a file to a job (GEITON_MAX_BODY_BYTES)."
        )
        raise LimitError("The body's size in bytes", length, limit, way_out)
    return cast(bytes, body)


def json_body(*, large: bool = False) -> Any:
    """Parse the body as JSON. An empty one stands for `{}`."""
    data = raw_body(large=large).removeprefix(b"\xef\xbb\xbf")
    if not data:
        return {}
    request = current_request()
    if request.mimetype not in JSON_TYPES and not request.is_json:
        raise UnsupportedMediaType(
            f"This route takes JSON, not {request.mimetype}. Send Content-Type: application/json."
        )
    try:
        value = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadRequest(f"The body is not valid JSON in UTF-8: {error}.") from error
    except RecursionError:
        raise _too_deep() from None
    if data.count(b"[") + data.count(b"{") > MAX_JSON_DEPTH:
        _check_depth(value)
    return value


def uploads() -> list[Upload]:
    """Give the files sent in the multipart field `file`, or the one that is the whole body."""
    if "uploads" not in g:
        if request.mimetype == "multipart/form-data":
            sent = [(part.filename, part.read()) for part in request.files.getlist("file")]
        else:
            sent = [(request.args.get("name"), raw_body(large=True))]
        if not sent:
            raise InvalidInputError(f"Send a file in the multipart field `file`. {_WITH_CURL}")
        if not any(data for _, data in sent):
            raise InvalidInputError("The file is empty. Choose one that holds text.")
        g.uploads = [Upload(_file_name(name), data) for name, data in sent]
    found: list[Upload] = g.uploads
    return found


def upload() -> Upload:
    """Give the file of a route that takes just one."""
    if (count := len(uploads())) > 1:
        raise InvalidInputError(
            f"Send one file in the multipart field `file`, not {count}. {_WITH_CURL}"
        )
    return uploads()[0]


def staged_upload(file: Upload | None = None) -> File:
    """Put a file, or else the upload, in Redis, once per request, for a transaction to keep."""
    if "staged" not in g:
        name, data = file or upload()
        g.staged = File(name, store().blobs.stage(data))
    staged: File = g.staged
    return staged


def _file_name(sent: str | None) -> str:
    name = "".join(filter(str.isprintable, sent or "")).replace("\\", "/").rpartition("/")[2]
    return name[-MAX_NAME_CHARACTERS:] or "upload"


def _sized_body(request: Request, length: int) -> bytes:
    """Read a body at one go: Werkzeug's stream takes ten calls to make the same check."""
    if "stream" in vars(request):  # Reading the form has begun it.
        return request.stream.read()
    request.stream = io.BytesIO()
    with suppress(OSError):
        if len(body := request.input_stream.read(length)) == length:
            return body
    raise ClientDisconnected


def _chunked_body(limit: int) -> bytes | None:
    """Gather a body of unknown length on disk, so that one past the limit never fills memory."""
    with SpooledTemporaryFile(PIECE_BYTES) as spool:
        while piece := request.stream.read(PIECE_BYTES):
            spool.write(piece)
            if spool.tell() > limit:
                return None
        spool.seek(0)
        return spool.read()


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        containers = [item for item in level if type(item) in (dict, list)]
        if not containers:
            return
        level = [v for c in containers for v in (c.values() if type(c) is dict else c)]
    raise _too_deep()


def _too_deep() -> LimitError:
    return LimitError("The JSON's nesting", None, MAX_JSON_DEPTH, "Flatten it.")


def refuse(error: ValidationError, schema: Schema) -> NoReturn:
    complaints = list(_complaints(error.messages, ()))
    detail = " ".join(complaints[:MAX_COMPLAINTS])
    if any(complaint.endswith("Unknown field.") for complaint in complaints):
        names = (field.data_key or name for name, field in schema.load_fields.items())
        detail += f" The fields are: {', '.join(names)}."
    raise InvalidInputError(detail) from error


def load(schema: Schema, values: Any) -> Any:
    try:
        return schema.load(values)
    except ValidationError as error:
        refuse(error, schema)


def query(schema: Schema) -> dict[str, str]:
    """Give the query's options. A list may repeat its name, or have commas between its items."""
    given = request.args.to_dict()
    lists = {f.data_key or name for name, f in schema.fields.items() if isinstance(f, fields.List)}
    for name, values in request.args.lists():
        if name in lists:
            given[name] = ",".join(values)
    return given


class _Parser(FlaskParser):
    def load_json(self, req: Request, schema: Schema) -> Any:
        body = json_body()
        if not isinstance(body, dict):
            raise InvalidInputError("The body must be a JSON object.")
        return body

    def load_querystring(self, req: Request, schema: Schema) -> Any:
        # People put an upload's options in the form as often as in the address.
        form = req.form.to_dict() if req.mimetype == "multipart/form-data" else {}
        form.pop("file", None)
        return form | query(schema)

    def handle_error(
        self, error: ValidationError, req: Request, schema: Schema, **_: Any
    ) -> NoReturn:
        refuse(error, schema)


if TYPE_CHECKING:  # flask-smorest has no type annotations.

    class Blueprint(flask.Blueprint):
        def __init__(self, name: str, import_name: str, **options: Any) -> None: ...
        def arguments(self, schema: type[Schema], **options: Any) -> Callable[[View], View]: ...
        def doc(self, **description: Any) -> Callable[[View], View]: ...

else:

    class Blueprint(flask_smorest.Blueprint):
        ARGUMENTS_PARSER = _Parser()


def _complaints(messages: Any, path: tuple[str, ...]) -> Iterator[str]:
    if isinstance(messages, dict):
        for name, inner in messages.items():
            is_wrapper = name == "_schema" or (not path and name in ("json", "query"))
            yield from _complaints(inner, path if is_wrapper else (*path, str(name)[:60]))
    else:
        for message in messages:
            yield f"`{'.'.join(path)}`: {message}" if path else str(message)
