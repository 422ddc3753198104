"""Blueprints whose arguments are read within our limits, and refused in our words."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import flask
import flask_smorest
from flask import Request
from marshmallow import Schema, ValidationError
from webargs.flaskparser import FlaskParser

from geiton.errors import InvalidInputError
from geiton_service.http.bodies import json_body

View = Callable[..., Any]
MAX_COMPLAINTS = 5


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
        return form | req.args.to_dict()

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
