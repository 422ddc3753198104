import secrets
from datetime import datetime
from typing import Any, get_args

from marshmallow import Schema, fields, validate
from msgspec import Struct, structs

from geiton.server.storage.connection import Transaction
from geiton.server.storage.events import EventType
from geiton.server.storage.webhooks import Webhook
from geiton_service.http import fields as common
from geiton_service.http.access import needs
from geiton_service.http.context import config, store
from geiton_service.http.fields import PageSchema, about, page_of
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, returns, writes
from geiton_worker.webhooks import check_url, new_secret

blueprint = Blueprint("webhooks", __name__, url_prefix="/v1", description="News for other systems.")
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


@blueprint.get("/webhooks")
@needs("admin")
@blueprint.arguments(PageSchema, location="query")
@returns(WebhookList)
def list_webhooks(query: dict[str, Any]) -> WebhookList:
    """List the webhooks, with how their last delivery went"""
    webhooks, cursor = page_of(store().webhooks.all(), query)
    return WebhookList(list(map(_status, webhooks)), cursor)


@blueprint.post("/webhooks")
@needs("admin")
@blueprint.arguments(WebhookRequestSchema)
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


@blueprint.delete("/webhooks/<webhook_id>")
@needs("admin")
@writes(WebhookStatus)
def remove_webhook(transaction: Transaction, webhook_id: str) -> WebhookStatus:
    """Remove a webhook"""
    return _status(store().webhooks.remove(transaction, webhook_id))


def _status(webhook: Webhook) -> WebhookStatus:
    delivery = store().webhooks.delivery(webhook)
    public: dict[str, Any] = structs.asdict(webhook) | {"secret": None}
    return WebhookStatus(**public, delivered=delivery.delivered, error=delivery.error)
