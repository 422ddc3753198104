"""What has to be true before the API takes requests."""

import click

from geiton import demo
from geiton.document import Document
from geiton.errors import InvalidInputError
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_server import comparison, promotion
from geiton_server.corpus.changes import UPLOAD, Change
from geiton_server.corpus.imports import plan_import
from geiton_server.corpus.ledger import Ledger
from geiton_server.migrations import migrate
from geiton_server.storage.connection import Transaction
from geiton_server.storage.store import Store
from geiton_service.http.access import is_loopback, names_for_others
from geiton_worker.config import Config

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
