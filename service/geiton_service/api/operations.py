"""What an operator uses: health, capabilities, storage, tokens and webhooks."""

import secrets
from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib.util import find_spec
from typing import Any, Literal, get_args

from flask import Response, current_app
from flask.blueprints import BlueprintSetupState
from marshmallow import Schema, fields, validate
from msgspec import Struct, structs
from prometheus_client import CONTENT_TYPE_LATEST

from geiton import catalog
from geiton.active.strategies import STRATEGIES, UNITS
from geiton.engines.base import ENGINES
from geiton.errors import NotFoundError, UnavailableError, hinted
from geiton.formats.reading import REGISTRY
from geiton.settings import BUILT_IN_LAYERS, EngineName
from geiton_server import promotion
from geiton_server.job_kinds import QUEUES
from geiton_server.storage.access import SCOPES, AccessToken
from geiton_server.storage.connection import Transaction
from geiton_server.storage.quota import Usage
from geiton_server.storage.webhooks import EventType, Webhook
from geiton_service.api.layers import LAYER_TITLES
from geiton_service.http import fields as common
from geiton_service.http import monitoring
from geiton_service.http.access import caller, may, needs, public
from geiton_service.http.context import config, store
from geiton_service.http.description import TEXT, documented
from geiton_service.http.fields import PageSchema, about, page_of
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, returns, writes
from geiton_worker.chores import check_url, new_secret

health_blueprint = Blueprint(
    "health", __name__, description="Whether the service is up, and its metrics."
)


class Health(Struct):
    status: str


@health_blueprint.get("/health")
@public
@returns(Health, example={"status": "ok"})
def health() -> Health:
    """Tell that this process is up"""
    return Health("ok")


@health_blueprint.get("/ready/tagging")
@public
@returns(Health, example={"status": "ready"})
def ready_to_tag() -> Health:
    """Tell that the live models are loaded and warm

    It needs no worker, and once it has passed, it passes while Redis is down too.
    """
    _require_warm()
    return Health("ready")


def _require_warm() -> None:
    if not current_app.extensions["geiton.warmer"].is_ready:
        raise UnavailableError("The live models are still loading, or Redis has not answered yet.")


@health_blueprint.get("/ready")
@public
@returns(Health, example={"status": "ready"})
def ready() -> Health:
    """Tell that the models are warm, Redis answers, and a task has just run on each queue"""
    _require_warm()
    staffed = store().leases.staffed_queues()
    if unstaffed := [queue for queue in QUEUES if queue not in staffed]:
        raise UnavailableError(
            hinted(
                f"No worker runs tasks for: {', '.join(unstaffed)}.",
                "Start one with `geiton worker`.",
            )
        )
    return Health("ready")


@health_blueprint.get("/metrics")
@needs("tag")
@documented({"text/plain": TEXT})
def metrics() -> Response:
    """Give metrics for Prometheus"""
    return Response(monitoring.exposition(store()), content_type=CONTENT_TYPE_LATEST)


capabilities_blueprint = Blueprint(
    "capabilities", __name__, url_prefix="/v1", description="What this server can do."
)
ENGINE_TITLES: dict[EngineName, str] = {
    "learned": "Learned: accurate and quick",
    "classic": "Classic: named features, as in TiMBL",
    "pretrained": "Pretrained: best with few labels",
}
ENGINE_NEEDS: dict[EngineName, tuple[str, ...]] = {"pretrained": ("torch", "transformers")}


class Offering(Struct):
    """A value that a setting may take, and how to show it to a person."""

    name: str
    title: str


class EngineOffering(Offering):
    installed: bool


class StrategyOffering(Offering):
    description: str


class ReadyOffering(Struct, kw_only=True):
    """A model that a `download` job builds from public treebanks."""

    name: str
    language: str | None
    description: str
    licences: tuple[str, ...]
    commercial: bool
    cached: bool
    """Whether it has been built on this machine, so that getting it takes only a moment."""
    on_server: bool
    """Whether the server has a model of this name, with a live version."""


class Capabilities(Struct, kw_only=True):
    engines: list[EngineOffering]
    tasks: list[Offering]
    strategies: list[StrategyOffering]
    units: list[Offering]
    import_formats: list[Offering]
    export_formats: list[Offering]
    ready_models: list[ReadyOffering]
    demo: Literal["preparing"] | None
    """Set while a first start is training the model `demo`."""


def _can_tag(name: str) -> bool:
    with suppress(NotFoundError):  # It may be deleted as we read.
        return may("tag", name) and store().versions.live(store().models.get(name)) is not None
    return False


@capabilities_blueprint.record_once
def _serve_ready_models(setup: BlueprintSetupState) -> None:
    own = setup.app.extensions["geiton.store"]
    own.taggers.provide = partial(promotion.provide, own)


@capabilities_blueprint.get("/capabilities")
@needs("tag", checks_model=True)
@returns(Capabilities)
def get_capabilities() -> Capabilities:
    """List the engines, tasks, strategies, formats and ready models"""
    formats, names = REGISTRY.values(), set(store().models.names())
    return Capabilities(
        engines=[
            EngineOffering(
                name, ENGINE_TITLES.get(name, name), all(map(find_spec, ENGINE_NEEDS.get(name, ())))
            )
            for name in ENGINES
        ],
        tasks=[
            Offering(*item) for item in LAYER_TITLES.items() if BUILT_IN_LAYERS[item[0]].is_tagged
        ],
        strategies=[StrategyOffering(n, s.title, s.description) for n, s in STRATEGIES.items()],
        units=[Offering(*item) for item in UNITS.items()],
        import_formats=[Offering(item.name, item.title) for item in formats],
        export_formats=[Offering(item.name, item.title) for item in formats if item.writable],
        ready_models=[
            ReadyOffering(
                name=model.name,
                language=model.language,
                description=model.description,
                licences=model.licences,
                commercial=model.commercial,
                cached=model.path is not None,
                on_server=model.name in names and _can_tag(model.name),
            )
            for model in catalog.ready_models()
        ],
        demo="preparing" if store().models.demo_preparing() else None,
    )


storage_blueprint = Blueprint(
    "storage", __name__, url_prefix="/v1", description="How much of its quota a model takes."
)


@storage_blueprint.get("/models/<name>/storage")
@needs("annotate")
@returns(Usage)
def get_storage(name: str) -> Usage:
    """Show the bytes that a model's corpus, versions and jobs take"""
    return store().quota.usage(store().models.get(name).id)


tokens_blueprint = Blueprint("tokens", __name__, url_prefix="/v1", description="Who may do what.")


class TokenRequestSchema(Schema):
    name = common.name("Who or what holds it.", "eleni", required=True)
    scope = common.choice(SCOPES, "Each includes those before it.", required=True)
    model = common.name("Limits the token to one model.", "el", allow_none=True)


class NewToken(AccessToken, frozen=True, kw_only=True):
    """A token with its secret, which is shown once and never stored."""

    token: str | None


class TokenList(Struct):
    tokens: list[AccessToken]
    next: int | None


@tokens_blueprint.get("/tokens")
@needs("admin")
@tokens_blueprint.arguments(PageSchema, location="query")
@returns(TokenList)
def list_tokens(query: dict[str, Any]) -> TokenList:
    """List the tokens, without their secrets"""
    return TokenList(*page_of(store().tokens.all(), query))


@tokens_blueprint.post("/tokens")
@needs("admin")
@tokens_blueprint.arguments(TokenRequestSchema, example={"name": "eleni", "scope": "annotate"})
@writes(NewToken, 201)
def create_token(transaction: Transaction, body: dict[str, Any]) -> Reply:
    """Create a token"""
    token = AccessToken(**body)
    secret = store().tokens.create(transaction, token)
    created = NewToken(**structs.asdict(token), token=secret)
    return Reply(created, repeated=structs.replace(created, token=None))


@tokens_blueprint.delete("/tokens/<token_name>")
@needs("admin")
@writes(AccessToken)
def revoke_token(transaction: Transaction, token_name: str) -> AccessToken:
    """Revoke a token, at once"""
    return store().tokens.revoke(transaction, token_name)


@tokens_blueprint.get("/caller")
@needs("tag", checks_model=True)
@returns(AccessToken)
def get_caller() -> AccessToken:
    """Show your own token's name, scope and model"""
    return caller()


webhooks_blueprint = Blueprint(
    "webhooks", __name__, url_prefix="/v1", description="News for other systems."
)
EVENTS = get_args(EventType)


class WebhookRequestSchema(Schema):
    url = fields.Str(
        required=True,
        validate=validate.Length(1, 2000),
        metadata=about("Its host must be in GEITON_WEBHOOK_HOSTS.", "https://ci.example.org/hook"),
    )
    events = fields.List(
        common.choice(EVENTS, "An event."),
        validate=validate.Length(1, 10),
        metadata=about("All by default."),
    )
    model = common.name("Only this model's events.", "el", load_default=None)


class WebhookStatus(Struct, kw_only=True):
    id: str
    url: str
    events: tuple[EventType, ...]
    model: str | None
    created: datetime
    secret: str | None
    """Shown once, when the webhook is added."""
    delivered: datetime | None
    error: str | None
    """Why the last delivery failed, if it did."""


class WebhookList(Struct):
    webhooks: list[WebhookStatus]
    next: int | None


@webhooks_blueprint.get("/webhooks")
@needs("admin")
@webhooks_blueprint.arguments(PageSchema, location="query")
@returns(WebhookList)
def list_webhooks(query: dict[str, Any]) -> WebhookList:
    """List the webhooks, with how their last delivery went"""
    webhooks, cursor = page_of(store().webhooks.all(), query)
    return WebhookList(list(map(_status, webhooks)), cursor)


@webhooks_blueprint.post("/webhooks")
@needs("admin")
@webhooks_blueprint.arguments(WebhookRequestSchema)
@writes(WebhookStatus, 201)
def add_webhook(transaction: Transaction, body: dict[str, Any]) -> Reply:
    """Add a webhook"""
    check_url(body["url"], config())
    webhook = Webhook(
        id=secrets.token_hex(8),
        url=body["url"],
        events=tuple(body.get("events", EVENTS)),
        model=body["model"],
        secret=new_secret(),
    )
    store().webhooks.add(transaction, webhook)
    status = _status(webhook)
    return Reply(structs.replace(status, secret=webhook.secret), repeated=status)


@webhooks_blueprint.delete("/webhooks/<webhook_id>")
@needs("admin")
@writes(WebhookStatus)
def remove_webhook(transaction: Transaction, webhook_id: str) -> WebhookStatus:
    """Remove a webhook"""
    return _status(store().webhooks.remove(transaction, webhook_id))


def _status(webhook: Webhook) -> WebhookStatus:
    delivery = store().webhooks.delivery(webhook)
    public: dict[str, Any] = structs.asdict(webhook) | {"secret": None}
    return WebhookStatus(**public, delivered=delivery.delivered, error=delivery.error)
