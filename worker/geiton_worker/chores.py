"""What runs beside each worker: the sweeper, tidying, and webhook deliveries."""

import base64
import hmac
import os
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

import httpx
import msgspec
from celery.worker import state

from geiton.errors import InvalidInputError
from geiton_server.corpus.changes import now
from geiton_server.storage.connection import OUTAGES
from geiton_server.storage.store import Store
from geiton_server.storage.webhooks import Event, Webhook
from geiton_worker.config import Config, host_names, log

# Delivers events to webhooks: in order, coalesced, signed as Standard Webhooks, and retried.


SECRET_PREFIX = "whsec_"
TIMEOUT_SECONDS = 5
TURN_SECONDS = 20
QUIET_SECONDS = 2
"""The pause after a delivery, in which a run of answers gathers into one event."""
MAX_TRIES = 12
"""With pauses that double from one second, the last try comes after half an hour."""


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def check_url(url: str, config: Config) -> httpx.URL:
    """Refuse an address unless the operator has listed its host, or its host and port."""
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, ValueError) as error:
        raise InvalidInputError(f"The webhook's address is not valid: {error}.") from error
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo:
        raise InvalidInputError(
            "Write the webhook's address as https://HOST/PATH, with no password."
        )
    port = parsed.port or (443 if parsed.scheme == "https" else 80)
    if not {parsed.host, f"{parsed.host}:{port}"} & host_names(config.webhook_hosts):
        raise InvalidInputError(
            f"Webhooks may not go to {parsed.host!r}. The operator can add it to "
            "GEITON_WEBHOOK_HOSTS."
        )
    return parsed


def deliver_all(store: Store, config: Config) -> None:
    if webhooks := store.webhooks.all():
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(partial(_deliver, store, config), webhooks))


def _deliver(store: Store, config: Config, webhook: Webhook) -> None:
    is_behind = store.webhooks.has_events_after(store.webhooks.delivery(webhook).after)
    if not (is_behind and store.webhooks.take_turn(webhook, TURN_SECONDS)):
        return
    delivery = store.webhooks.delivery(webhook)
    events = store.webhooks.events_after(delivery.after)
    for event in _coalesced(webhook, events):
        delivery.error = _send(webhook, event, config)
        delivery.failures = delivery.failures + 1 if delivery.error else 0
        if 0 < delivery.failures < MAX_TRIES:
            log.warning("webhook failed", webhook=webhook.id, error=delivery.error)
            store.webhooks.note(webhook, delivery, 2 ** (delivery.failures - 1))
            return
        if delivery.error:
            log.error("webhook event dropped", webhook=webhook.id, event_id=event.id)
        else:
            delivery.delivered = now()
        delivery.after, delivery.failures = event.id, 0
        store.webhooks.note(webhook, delivery, TURN_SECONDS)
    delivery.after = events[-1].id if events else delivery.after
    store.webhooks.note(webhook, delivery, QUIET_SECONDS)


def _coalesced(webhook: Webhook, events: list[Event]) -> list[Event]:
    """Keep every finished job, and of a model's other news only the latest of each type."""
    wanted = [e for e in events if e.type in webhook.events and webhook.model in (None, e.model)]
    latest = {(event.type, event.model): event for event in wanted}
    return [e for e in wanted if e.type == "job.finished" or latest[e.type, e.model] is e]


def _send(webhook: Webhook, event: Event, config: Config) -> str | None:
    """Send one event, and say what went wrong, if anything did."""
    happened = datetime.fromtimestamp(int(event.id.partition("-")[0]) / 1000, UTC)
    body = msgspec.json.encode(
        {"type": event.type, "timestamp": happened, "model": event.model, "data": event.data}
    )
    sent_at = str(int(time.time()))
    key = base64.b64decode(webhook.secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{event.id}.{sent_at}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": event.id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        url = check_url(webhook.url, config)  # The list may have changed since it was added.
        # No redirect is followed, and the reply's body is never read.
        with httpx.stream(
            "POST", url, content=body, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=False
        ) as reply:
            return None if reply.is_success else f"The receiver answered {reply.status_code}."
    except InvalidInputError as error:
        return str(error)
    except httpx.HTTPError as error:
        return f"The receiver did not answer ({type(error).__name__})."


SWEEP_SECONDS = 1.0
TIDY_SECONDS = 600.0
MAX_MISSED_CALLS = 12


def start_chores(store: Store, config: Config, queue: str) -> None:
    chores: list[tuple[Callable[[], None], float]] = [
        (partial(sweep, store, queue), SWEEP_SECONDS),
        (_DeafnessCheck(store, queue), SWEEP_SECONDS),
    ]
    if queue == "short":
        chores.append((partial(deliver_all, store, config), SWEEP_SECONDS))
        chores.append((store.jobs.forget_expired, TIDY_SECONDS))
    for chore in chores:
        threading.Thread(target=_repeat, args=chore, daemon=True).start()


def sweep(store: Store, queue: str) -> None:
    """Wake a worker for any job whose call, or whose worker, was lost."""
    store.leases.call_workers([queue])
    store.leases.probe(queue)


class _DeafnessCheck:
    """Ends an idle worker that leaves calls waiting, so that its supervisor starts another.

    After a long outage Celery can take half a minute to reconnect, or fail to.
    """

    def __init__(self, store: Store, queue: str) -> None:
        self._store, self._queue, self._misses = store, queue, 0

    def __call__(self) -> None:
        misses, self._misses = self._misses, 0  # An outage, which raises, starts the count again.
        if self._store.leases.has_call_waiting(self._queue) and not state.active_requests:
            self._misses = misses + 1
        if self._misses > MAX_MISSED_CALLS:
            log.error("worker no longer takes calls, and exits", queue=self._queue)
            os._exit(1)


def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            chore()
        except OUTAGES:
            pass  # Celery logs the outage.
        except Exception:
            log.exception("chore failed")
        time.sleep(seconds)
