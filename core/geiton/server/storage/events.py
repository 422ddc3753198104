"""News for webhooks, written in the same transaction as the thing that happened."""

from typing import Any, Literal

import msgspec

from geiton.server.storage import keys
from geiton.server.storage.connection import Transaction

EventType = Literal["job.finished", "version.live", "requests.waiting"]
KEPT_EVENTS = 10_000


def announce(transaction: Transaction, event: EventType, model: str, data: dict[str, Any]) -> None:
    if not transaction.watch(keys.WEBHOOKS).exists(keys.WEBHOOKS):
        return
    fields = {"type": event, "model": model, "data": msgspec.json.encode(data)}
    transaction.write.xadd(keys.EVENTS, fields, maxlen=KEPT_EVENTS)
