"""The OpenAPI description: requests from marshmallow's schemas, replies from msgspec's types."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import msgspec
from flask_smorest import Api, Blueprint

from geiton_service.http.problems import MEDIA_TYPE, Problem

REFERENCE = "#/components/schemas/{name}"
BINARY = {"schema": {"type": "string", "format": "binary"}}
TEXT = {"schema": {"type": "string"}}
FILE_FORM = {
    "schema": {"type": "object", "properties": {"file": BINARY["schema"]}, "required": ["file"]}
}
FILE_BODY = {"required": True, "content": {"multipart/form-data": FILE_FORM}}

idempotency_key = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key, within a day, only gets the same reply again.",
    "schema": {"type": "string", "maxLength": 255},
}
_shapes: dict[str, type] = {"Problem": Problem}


def reference(shape: type) -> dict[str, str]:
    """Refer to a msgspec type, which thereby joins the description."""
    _shapes[shape.__name__] = shape
    return {"$ref": REFERENCE.format(name=shape.__name__)}


def documented(content: dict[str, Any], *statuses: int) -> Callable[[Any], Callable[..., Any]]:
    """Describe a view's successful replies by media type."""
    responses = {
        str(status): {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses or (200,)
    }
    decorator: Callable[[Any], Callable[..., Any]] = Blueprint.doc(responses=responses)
    return decorator


class DescribedApi(Api):  # type: ignore[misc]
    """flask-smorest's API, with problem documents for errors and our types for replies."""

    DEFAULT_ERROR_RESPONSE_NAME = None

    def describe(self) -> dict[str, Any]:
        description: dict[str, Any] = self.spec.to_dict()
        _, shapes = msgspec.json.schema_components(_shapes.values(), ref_template=REFERENCE)
        components = description["components"]
        schemas = {name: s for name, s in components["schemas"].items() if name not in _SMOREST}
        if clashes := (_shapes.keys() - shapes.keys()) | (schemas.keys() & shapes.keys()):
            raise TypeError(f"Two types share each of these names: {sorted(clashes)}")
        error = {
            "description": "An error. 429 and 503 come with Retry-After.",
            "content": {MEDIA_TYPE: {"schema": reference(Problem)}},
        }
        for path in description["paths"].values():
            for operation in (item for item in path.values() if isinstance(item, dict)):
                responses = operation.get("responses", {})
                successes = {str(s): r for s, r in responses.items() if str(s) != "422"}
                operation["responses"] = successes | {"default": _PROBLEM_RESPONSE}
        description["components"] = {
            "schemas": dict(sorted((schemas | shapes).items())),
            "responses": {"Problem": error},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        }
        description["security"] = [{"token": []}, {}]
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(description))
        return plain


_SMOREST = ("Error", "PaginationMetadata")
_PROBLEM_RESPONSE = {"$ref": "#/components/responses/Problem"}
