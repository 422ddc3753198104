"""The OpenAPI description: requests from marshmallow's schemas, replies from msgspec's types."""

import re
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

IDEMPOTENT = "x-idempotent"
"""Marks a write. Giving `doc` its header as a parameter would hide those of the query."""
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
        names = self._operation_ids()
        for route, path in description["paths"].items():
            for method, operation in path.items():
                if not isinstance(operation, dict):
                    continue
                operation["operationId"] = names[route, method]
                if operation.pop(IDEMPOTENT, False):
                    operation["parameters"] = [*operation.get("parameters", ()), idempotency_key]
                responses = operation.get("responses", {})
                successes = {str(s): r for s, r in responses.items() if str(s) != "422"}
                operation["responses"] = successes | {"default": _PROBLEM_RESPONSE}
        description["components"] = {
            "schemas": _plain_tuples(dict(sorted((schemas | shapes).items()))),
            "responses": {"Problem": error},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        }
        description["security"] = [{"token": []}, {}]
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(description))
        return plain

    def _operation_ids(self) -> dict[tuple[str, str], str]:
        """Name each operation for its blueprint and view, as generated clients will."""
        names = {}
        for rule in self._app.url_map.iter_rules():
            route = re.sub(r"<(?:[^:>]+:)?([^>]+)>", r"{\1}", rule.rule)
            methods = sorted(rule.methods - {"HEAD", "OPTIONS"})
            name = re.sub(r"\W", "_", rule.endpoint)
            for method in map(str.lower, methods):
                names[route, method] = name if len(methods) == 1 else f"{name}_{method}"
        return names


def _plain_tuples(schema: Any) -> Any:
    """Describe a tuple as an array of fixed length. Client generators fail on `items: false`."""
    if isinstance(schema, list):
        return list(map(_plain_tuples, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {key: _plain_tuples(value) for key, value in schema.items()}
    if plain.get("items") is False:
        members = plain.pop("prefixItems")
        kinds = [kind for index, kind in enumerate(members) if kind not in members[:index]]
        plain["items"] = kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    return plain


_SMOREST = ("Error", "PaginationMetadata")
_PROBLEM_RESPONSE = {"$ref": "#/components/responses/Problem"}
