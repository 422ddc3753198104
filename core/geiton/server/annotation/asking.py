"""Puts questions in a model's queue, and keeps the queue topped up."""

from collections.abc import Iterable, Sequence

from geiton.active.selection import Unit
from geiton.server.annotation import questions
from geiton.server.annotation.freshness import refresh
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.events import announce
from geiton.server.storage.models import LoopState, Model
from geiton.server.storage.requests import Request
from geiton.server.storage.store import Store

SELECTION = ""
"""The name under which selection reserves requests. No annotator can have it."""


def enqueue(
    store: Store,
    transaction: Transaction,
    model: Model,
    ledger: Ledger,
    requests: Iterable[Request],
    *,
    replace: bool = False,
) -> int:
    """Queue the requests that ask something not asked already, and count them.

    With `replace`, they take the place of the selected requests that nobody has touched.
    """
    clock, requests = store.requests.clock(), list(requests)
    waiting = list(store.requests.queue(model))
    now_dev = {request.entry for request in requests if request.for_dev}
    # A ledger of its own, or the transaction would depend on every waiting request's sentence.
    with store.corpora.open(model) as unwatched:

        def gives_way(request: Request) -> bool:
            replaced = (replace or request.entry in now_dev) and request.is_replaceable(clock)
            return replaced or not refresh(store, model, unwatched, request)

        unwatched.fetch(request.entry for request in waiting)
        leaving = store.requests.reserve(model, list(filter(gives_way, waiting)), SELECTION)
        gone = set()
        for request in store.requests.hold(transaction, model, leaving).values():
            if request.is_open and gives_way(request):
                store.requests.withdraw(transaction, model, request)
                gone.add(request.id)
        asked = {s for r in waiting if r.id not in gone for s in _subjects(unwatched, r)}
    ledger.fetch(request.entry for request in requests)
    queued = 0
    for request in requests:
        subjects = _subjects(ledger, request)
        if asked.isdisjoint(subjects) and refresh(store, model, ledger, request):
            asked.update(subjects)
            request.place = questions.place(questions.rank_of(request), clock, queued)
            store.requests.save(transaction, model, request)
            queued += 1
    if queued:
        announce(transaction, "requests.waiting", model.name, {"added": queued})
    return queued


def pool_size(ledger: Ledger, unit: Unit = "word") -> int:
    """Count the training words that lack a whole tag or, for the unit `lemma`, a lemma."""
    done = ledger.sizes["train", "lemmas" if unit == "lemma" else "labelled"]
    return ledger.sizes["train", "words"] - done


def current_unit(model: Model, state: LoopState) -> Unit:
    """Give the unit that top-ups ask in."""
    return state.selection.get("unit") or model.default_unit


def current_documents(model: Model, state: LoopState) -> Sequence[str]:
    """Give the documents that top-ups keep to; none means all."""
    chosen: Sequence[str] | None = state.selection.get("documents")
    return model.loop.documents if chosen is None else chosen


def top_up(store: Store, transaction: Transaction, model: Model, ledger: Ledger) -> bool:
    """Have more requests selected if there may be any, and tell whether they are on their way."""
    state = store.models.state(model)
    if not pool_size(ledger, current_unit(model, state)):
        return False
    if state.exhausted_revision == ledger.revision:
        return False
    store.jobs.ensure(transaction, "select", model)
    return True


def way_of_asking(model: Model) -> tuple[object, ...]:
    loop = model.loop
    return loop.unit, loop.strategy, loop.documents, loop.answers_per_request


def follow_settings(store: Store, transaction: Transaction, before: Model, after: Model) -> None:
    """Have the requests chosen anew, claimed ones too, if the way of asking has changed."""
    if way_of_asking(before) == way_of_asking(after):
        return
    store.models.note(transaction, after, selection={}, selected_with=-1, exhausted_revision=-1)
    waiting = [request.id for request in store.requests.queue(after)]
    for request in store.requests.hold(transaction, after, waiting).values():
        if not request.is_open or request.kind == "review" or request.answers:
            continue
        if request.for_dev:
            request.needed = after.loop.answers_per_request
            store.requests.save(transaction, after, request)
        else:
            store.requests.withdraw(transaction, after, request)
    if waiting:
        store.jobs.ensure(transaction, "select", after)


def _subjects(ledger: Ledger, request: Request) -> Sequence[tuple[object, ...]]:
    """Name what a request asks. The repeats of a sentence are one subject."""
    entry = ledger.entries.get(request.entry)
    if entry is None:
        return []
    sentence = request.kind == "review", request.asks, entry.key, entry.role
    return [(*sentence, target) for target in request.targets]
