"""What has to be true before the API takes requests."""

import threading
import time
from contextlib import suppress

import click
from flask import Flask

from geiton import demo
from geiton.document import Document
from geiton.errors import GeitonError, InvalidInputError
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_server import comparison, promotion
from geiton_server.corpus.changes import UPLOAD, Change
from geiton_server.corpus.imports import plan_import
from geiton_server.corpus.ledger import Ledger
from geiton_server.migrations import migrate
from geiton_server.storage.connection import OUTAGES, Transaction
from geiton_server.storage.store import Store
from geiton_service.http.access import Gate, is_loopback, names_for_others
from geiton_worker.config import Config, log

DEMO = "demo"
MIN_ADMIN_TOKEN_CHARACTERS = 12


def prepare(config: Config, host: str, demo: bool) -> None:
    """Check Redis and access, warn of risks, and create the model `demo` on the first start."""
    store = Store(config.required_redis_url())
    store.connection.check_server()
    with store.connection.explained():
        migrate(store, lambda line: click.echo(line, err=True))
        risks = store.connection.risks() + _check_access(config, host, store)
        for risk in risks:
            click.echo(f"Warning: {risk}", err=True)
        if demo and not store.models.demo_made():
            click.echo("Training the demo model (first start only)...", err=True)
            _create_demo(store)


def _check_access(config: Config, host: str, store: Store) -> list[str]:
    if config.admin_token:
        is_short = len(config.admin_token) < MIN_ADMIN_TOKEN_CHARACTERS
        return ["GEITON_ADMIN_TOKEN is short enough to guess."] if is_short else []
    public = names_for_others(config) if is_loopback(host) else [host]
    if public and not store.tokens.exist():
        raise InvalidInputError(
            f"Serving at {public[0]} needs tokens. Set GEITON_ADMIN_TOKEN to a long random secret, "
            "such as the output of `openssl rand -hex 24`."
        )
    return []


def _create_demo(store: Store) -> None:
    store.transact(store.models.announce_demo)
    sample, pool = demo.sentences(), demo.pool()
    sentences = sample + pool
    tagger = Tagger.fit(sentences, Settings(language="el"))
    # Compile now what the first answer and the first question of "why?" would wait for.
    tagger.amend(sentences[:1]).tag([sentences[0].forms], neighbors=1)
    refit = store.versions.stage(
        tagger, "train", 1, comparison.fitted_layers(tagger, dict.fromkeys(tagger.layers, ""))
    )
    documents = [Document("sample", tuple(sample)), Document("pool", tuple(pool))]
    steps = tuple(plan_import(Ledger(), documents, "train").steps)
    change = Change(steps=steps, source=UPLOAD, name="The Greek sample (model-labelled)")

    def create(transaction: Transaction) -> None:
        store.models.mark_demo_made(transaction)
        if not store.models.exists(DEMO, transaction):
            model, _ = store.models.configure(transaction, DEMO, {"language": "el"})
            store.corpora.append(transaction, model, change)
            promotion.add_upload(store, transaction, model, refit, live=True)
            store.jobs.ensure(transaction, "select", model)

    store.transact(create)


# Keeps an API process's caches current between requests.
# A new version is then loaded before anyone waits for it, and when Redis goes down every process
# can go on tagging, not only those that happened to get requests.


PAUSE_SECONDS = 0.25
TROUBLE_PAUSE_SECONDS = 30


def keep_warm(app: Flask) -> None:
    """Start warming. Call it in each process that serves, after any fork."""
    store, gate = app.extensions["geiton.store"], app.extensions["geiton.gate"]
    threading.Thread(target=_warm_forever, args=[store, gate], daemon=True).start()


def warm(store: Store, gate: Gate) -> bool:
    """Bring the caches up to date, and tell whether every model loaded."""
    gate.recheck_tokens()
    loaded = True
    for name in store.models.names():
        try:
            store.taggers.warm(name)
        except OUTAGES:
            raise
        except GeitonError:
            loaded = False  # A request for this model will be told why.
    return loaded


def _warm_forever(store: Store, gate: Gate) -> None:
    while True:
        loaded = True
        try:
            with suppress(*OUTAGES):
                loaded = warm(store, gate)
        except Exception:
            log.exception("warming failed")
            loaded = False
        time.sleep(PAUSE_SECONDS if loaded else TROUBLE_PAUSE_SECONDS)
