"""Puts the web application together."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib import metadata
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import yaml
from flask import Flask, Request
from flask_swagger_ui import get_swaggerui_blueprint
from werkzeug.routing import MapAdapter

from geiton_server.storage.store import Store
from geiton_service import integrations, web
from geiton_service.api import (
    corpus,
    erasing,
    jobs,
    models,
    operations,
    patterns,
    requests,
    sentences,
    suggestions,
    tagging,
    tags,
    versions,
)
from geiton_service.http import monitoring, problems
from geiton_service.http.access import Gate, public
from geiton_service.http.compression import compress
from geiton_service.http.description import DescribedApi
from geiton_service.http.replies import json_reply
from geiton_service.warming import Warmer
from geiton_worker.broker import open_store
from geiton_worker.config import Config, configure_logs

BLUEPRINTS = (
    operations.health_blueprint,
    models.blueprint,
    tagging.blueprint,
    corpus.blueprint,
    corpus.documents_blueprint,
    erasing.blueprint,
    sentences.blueprint,
    sentences.labels_blueprint,
    sentences.boundaries_blueprint,
    suggestions.blueprint,
    tags.blueprint,
    jobs.blueprint,
    versions.blueprint,
    requests.blueprint,
    models.learning_blueprint,
    models.bases_blueprint,
    patterns.blueprint,
    operations.storage_blueprint,
    operations.capabilities_blueprint,
    operations.tokens_blueprint,
    operations.webhooks_blueprint,
)
"""In the order of the API's description."""
SUMMARY = "A nearest-neighbour tagger that learns from as few labels as possible."
_ADDRESS = (
    *("REQUEST_METHOD", "wsgi.url_scheme", "HTTP_HOST", "SERVER_NAME", "SERVER_PORT"),
    *("SCRIPT_NAME", "PATH_INFO", "QUERY_STRING", "HTTP_CONNECTION", "HTTP_UPGRADE"),
)
"""All that Werkzeug reads to route a request."""


class _Application(Flask):
    """Flask, less some work that it would repeat for each request."""

    def __init__(self) -> None:
        super().__init__(__name__, static_folder=None)
        self._adapter = lru_cache(maxsize=256)(self._bind)

    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        return func  # No view or hook is a coroutine.

    def create_url_adapter(self, request: Any) -> MapAdapter | None:
        return request and self._adapter(*map(request.environ.get, _ADDRESS))

    def _bind(self, *address: str | None) -> MapAdapter:
        given = zip(_ADDRESS, address, strict=True)
        request = Request({name: value for name, value in given if value is not None})
        adapter: Any = super().create_url_adapter(request)
        adapter.match = lru_cache(maxsize=1)(adapter.match)
        return adapter  # type: ignore[no-any-return]


def create_app(config: Config | None = None, store: Store | None = None) -> Flask:
    """Make the WSGI app. Nothing connects to Redis until a request needs it."""
    if config is None:
        config = Config.from_environment()
        configure_logs(config)
    store = store or open_store(config)
    app = _Application()
    app.config.update(
        API_TITLE="Geiton",
        API_VERSION=metadata.version("geiton"),
        OPENAPI_VERSION="3.1.0",
        API_SPEC_OPTIONS={"info": {"description": SUMMARY}},
        MAX_CONTENT_LENGTH=config.max_upload_bytes,
        MAX_FORM_MEMORY_SIZE=config.max_body_bytes,
        MAX_FORM_PARTS=50,
    )
    app.url_map.merge_slashes = False
    app.extensions.update({"geiton.config": config, "geiton.store": store})
    api = DescribedApi(app)
    for blueprint in (*BLUEPRINTS, *integrations.blueprints()):
        api.register_blueprint(blueprint)
    web.install(app)
    _serve_description(app, api)
    problems.install(app)
    gate = Gate(config, store.tokens)
    gate.install(app)
    app.extensions["geiton.warmer"] = Warmer(store, gate)
    app.after_request(compress)
    app.wsgi_app = _hardened(monitoring.observed(app.wsgi_app))  # type: ignore[method-assign, assignment]
    app.teardown_request(lambda _: app.extensions["geiton.store"].blobs.discard_staged())
    return app


def openapi_yaml() -> str:
    """Give the text of openapi.yaml."""
    app = create_app(Config(redis_url="redis://unused"))
    description = app.extensions["geiton.description"]
    return yaml.safe_dump(description, allow_unicode=True, sort_keys=False, width=100)


def _serve_description(app: Flask, api: DescribedApi) -> None:
    description = app.extensions["geiton.description"] = api.describe()
    app.add_url_rule("/openapi.json", "openapi", public(lambda: json_reply(description)))
    # Left to itself, Swagger UI would send the description to a validator on the web.
    options = {"app_name": "Geiton API", "validatorUrl": None, "layout": "BaseLayout"}
    app.register_blueprint(get_swaggerui_blueprint("/docs", "/openapi.json", options))
    for endpoint, view in app.view_functions.items():
        if endpoint.startswith("swagger_ui."):
            app.view_functions[endpoint] = public(lambda _view=view, **path: _view(**path))


def _hardened(app: WSGIApplication) -> WSGIApplication:
    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            headers += ("X-Content-Type-Options", "nosniff"), ("Referrer-Policy", "same-origin")
            if "Content-Security-Policy" not in dict(headers):
                headers.append(("Content-Security-Policy", "frame-ancestors 'none'"))
            return start_response(status, headers, *error)

        return app(environ, start)

    return serve
