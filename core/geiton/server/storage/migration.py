"""Brings what an earlier release stored into today's format."""

import time
from collections.abc import Callable
from functools import partial

from geiton.server.storage import keys
from geiton.server.storage.store import Store
from geiton.server.storage.tools import Stamps

REPORT_SECONDS = 5.0


def migrate(store: Store, say: Callable[[str], None]) -> None:
    """Migrate every model that needs it. Interrupted, it goes on from where it was."""
    store.connection.check_format()
    client = store.connection.client
    # First of all, so that an earlier release refuses the data and does not misread it.
    if int(client.get(keys.FORMAT)) < keys.FORMAT_VERSION:
        client.set(keys.FORMAT, keys.FORMAT_VERSION)
    for model in map(store.models.get, store.models.names()):
        if changes := client.llen(model.keys.changes):
            verb = "Resuming the upgrade of" if client.exists(model.keys.migration) else "Upgrading"
            say(f"{verb} the corpus of {model.name!r} to format 2 ({changes:,} changes)...")
            said = time.monotonic()
            for done in store.corpora.migrate(model):
                if time.monotonic() - said > REPORT_SECONDS:
                    say(f"  {model.name}: {done:.0%}")
                    said = time.monotonic()
            say(f"Upgraded {model.name!r}.")
        Stamps(store.connection, model).index()
        with store.corpora.open(model) as ledger:
            is_unsettled = ledger.arrival or any(ledger.tables.sweeps.values())
        if is_unsettled:  # A backup carries half-done work, but not the job that would finish it.
            store.transact(partial(store.jobs.ensure, kind="settle", model=model))
