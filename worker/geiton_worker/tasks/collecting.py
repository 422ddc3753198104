"""Brings the sentences that the API has picked from live traffic into a model's pool."""

from functools import partial

from msgspec import structs

from geiton.errors import LimitError
from geiton_server import queue
from geiton_server.corpus import collecting
from geiton_server.corpus.changes import COLLECT, Add, Change
from geiton_server.corpus.writing import BATCH
from geiton_server.storage.collections import MAX_WAITING
from geiton_server.storage.connection import Transaction
from geiton_worker.runs import Run, task


@task("collect")
def collect(run: Run) -> None:
    try:
        run.finish(partial(_add, run))
    except LimitError:  # Of the corpus, or of the model's storage.
        run.finish(partial(_decline, run))


def _add(run: Run, transaction: Transaction) -> None:
    store, collections = run.store, run.store.collections
    model = store.models.hold(transaction, run.model)
    last, current = collections.get(model, transaction), collections.round(model)
    sentences = collections.take(transaction, model, BATCH)
    if not (model.collect and sentences):
        return
    with store.corpora.open(model, transaction) as ledger:
        document = collecting.own_document(ledger, last.document)
        change = last.change if last.round == current else None
        if not (document and change and collecting.may_continue(ledger, document, change)):
            change = None
        asked = partial(store.requests.sentences_asked, transaction, model)
        plan = collecting.plan_collecting(
            ledger, sentences, model.collect.limit, document=document, change=change, asked=asked
        )
        if plan.steps:
            made = Change(steps=tuple(plan.steps), source=COLLECT)
            change = store.corpora.append(transaction, model, made, continues=change)
            if 2 * store.requests.count_open(model) < model.loop.queue_size:
                queue.top_up(store, transaction, model, ledger)
        added = sum(isinstance(step, Add) for step in plan.steps)
        now = structs.replace(
            last,
            document=plan.document,
            round=current,
            change=change,
            room=plan.room,
            revision=ledger.revision,
            added=last.added + added,
            replaced=last.replaced + len(plan.steps) - added,
            declined=last.declined + len(sentences) - added,
        )
    collections.save(transaction, model, now)
    if collections.count_waiting(model) > len(sentences):
        store.jobs.ensure(transaction, "collect", model)


def _decline(run: Run, transaction: Transaction) -> None:
    collections, model = run.store.collections, run.model
    last = collections.get(model, transaction)
    declined = last.declined + len(collections.take(transaction, model, MAX_WAITING))
    collections.save(transaction, model, structs.replace(last, declined=declined))
