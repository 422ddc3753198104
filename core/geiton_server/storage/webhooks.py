"""Webhooks, their events, and how far each has got through those."""

from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from geiton.errors import LimitError, NotFoundError, hinted
from geiton_server.corpus.changes import now
from geiton_server.storage import keys
from geiton_server.storage.connection import Connection, Transaction

# News for webhooks, written in the same transaction as the thing that happened.


EventType = Literal["job.finished", "version.live", "requests.waiting"]
KEPT_EVENTS = 10_000


def announce(transaction: Transaction, event: EventType, model: str, data: dict[str, Any]) -> None:
    if not transaction.watch(keys.WEBHOOKS).exists(keys.WEBHOOKS):
        return
    fields = {"type": event, "model": model, "data": msgspec.json.encode(data)}
    transaction.write.xadd(keys.EVENTS, fields, maxlen=KEPT_EVENTS)


# Webhooks, and how far each has got through the events.


MAX_WEBHOOKS = 100


class Webhook(Struct, frozen=True, kw_only=True):
    id: str
    url: str
    events: tuple[EventType, ...]
    model: str | None
    secret: str
    """It signs deliveries, so unlike a token it cannot be stored as a hash."""
    created: datetime = field(default_factory=now)


class Delivery(Struct, kw_only=True):
    after: str = "0-0"
    """The last event that was dealt with."""
    failures: int = 0
    error: str | None = None
    delivered: datetime | None = None


class Event(Struct, frozen=True):
    id: str
    type: str
    model: str
    data: dict[str, Any]


class Webhooks:
    def __init__(self, connection: Connection) -> None:
        self._client = connection.client

    def all(self) -> list[Webhook]:
        stored = (
            msgspec.json.decode(item, type=Webhook) for item in self._client.hvals(keys.WEBHOOKS)
        )
        return sorted(stored, key=lambda webhook: webhook.created)

    def add(self, transaction: Transaction, webhook: Webhook) -> None:
        count = transaction.watch(keys.WEBHOOKS).hlen(keys.WEBHOOKS) + 1
        if count > MAX_WEBHOOKS:
            raise LimitError("The number of webhooks", count, MAX_WEBHOOKS, "Remove one.")
        latest = self._client.xrevrange(keys.EVENTS, count=1)
        start = Delivery(after=latest[0][0].decode() if latest else "0-0")
        transaction.write.hset(keys.WEBHOOKS, webhook.id, msgspec.json.encode(webhook))
        transaction.write.hset(keys.DELIVERIES, webhook.id, msgspec.json.encode(start))

    def remove(self, transaction: Transaction, webhook_id: str) -> Webhook:
        stored = transaction.watch(keys.WEBHOOKS).hget(keys.WEBHOOKS, webhook_id)
        if stored is None:
            raise NotFoundError(
                hinted(f"There is no webhook {webhook_id[:80]!r}.", "See GET /v1/webhooks.")
            )
        transaction.write.hdel(keys.WEBHOOKS, webhook_id)
        transaction.write.hdel(keys.DELIVERIES, webhook_id)
        return msgspec.json.decode(stored, type=Webhook)

    def remove_all(self, transaction: Transaction, model: str) -> None:
        transaction.watch(keys.WEBHOOKS)
        for webhook in self.all():
            if webhook.model == model:
                self.remove(transaction, webhook.id)

    def delivery(self, webhook: Webhook) -> Delivery:
        stored = self._client.hget(keys.DELIVERIES, webhook.id)
        return msgspec.json.decode(stored, type=Delivery) if stored else Delivery()

    def has_events_after(self, event_id: str) -> bool:
        return bool(self._client.xrange(keys.EVENTS, f"({event_id}", count=1))

    def events_after(self, event_id: str) -> list[Event]:
        return [
            Event(
                found_id.decode(),
                fields[b"type"].decode(),
                fields[b"model"].decode(),
                msgspec.json.decode(fields[b"data"]),
            )
            for found_id, fields in self._client.xrange(keys.EVENTS, f"({event_id}")
        ]

    def take_turn(self, webhook: Webhook, seconds: float) -> bool:
        """Become the one worker that delivers to this webhook for a while."""
        turn = keys.delivery_turn(webhook.id)
        return bool(self._client.set(turn, 1, nx=True, px=int(seconds * 1000)))

    def note(self, webhook: Webhook, delivery: Delivery, pause: float) -> None:
        """Record how far delivery has got, and keep others from delivering for `pause` seconds."""
        with self._client.pipeline() as write:
            write.hset(keys.DELIVERIES, webhook.id, msgspec.json.encode(delivery))
            write.set(keys.delivery_turn(webhook.id), 1, px=int(pause * 1000))
            write.execute()
