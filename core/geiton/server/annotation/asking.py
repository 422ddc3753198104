"""Puts questions in a model's queue, and keeps the queue topped up."""

from collections.abc import Iterable, Sequence
from enum import IntEnum

from geiton import labels
from geiton.results import Alternative, Neighbor, TaggedWord
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.events import announce
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request, RequestKind, new_request_id
from geiton.server.storage.store import Store

MAX_BATCH = 10_000


class Rank(IntEnum):
    """Which requests come first. Within a rank, the older ones do."""

    REVIEW = 0
    DEV = 1
    SELECTED = 2
    SKIPPED = 3


def place(rank: Rank, clock: float, position: int = 0) -> float:
    """Give a place in the queue, as one number that a float holds exactly."""
    return rank * 1e14 + int(clock) * MAX_BATCH + min(position, MAX_BATCH - 1)


def question(
    model: Model,
    kind: RequestKind,
    entry: str,
    targets: Iterable[int],
    reason: str,
    *,
    for_dev: bool = False,
    suggestion: Sequence[TaggedWord] = (),
) -> Request:
    return Request(
        id=new_request_id(model),
        kind=kind,
        entry=entry,
        targets=tuple(targets),
        reason=reason,
        place=0,
        needed=1 if kind == "review" else model.loop.answers_per_request,
        for_dev=for_dev,
        suggestion=tuple(suggestion),
    )


def review(
    model: Model, entry: str, word: int, doubted: str, reason: str, offer: TaggedWord
) -> Request:
    request = question(model, "review", entry, [word], reason, suggestion=[offer])
    request.doubted = (doubted,)
    return request


def offered(
    form: str,
    tag: str,
    rivals: Iterable[str],
    confidence: float,
    neighbors: Iterable[Neighbor] = (),
) -> TaggedWord:
    """Dress a review's suggestion as a tagged word; its rivals share what confidence is left."""
    label = labels.parse(tag)
    others = [rival for rival in dict.fromkeys(rivals) if rival != tag]
    return TaggedWord(
        form=form,
        tag=tag,
        upos=label.head if label.head in labels.UPOS_TAGS else None,
        feats=dict(label.features),
        confidence=confidence,
        uncertainty=1 - confidence,
        known=True,
        alternatives=tuple(Alternative(rival, (1 - confidence) / len(others)) for rival in others),
        neighbors=tuple(neighbors),
    )


def blank(form: str) -> TaggedWord:
    """Stand in for a suggestion while there is no version to make one."""
    return TaggedWord(form, labels.NOTHING, None, {}, confidence=0, uncertainty=1, known=False)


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
    clock = store.requests.clock()
    asked: set[tuple[bool, str, int]] = set()
    requests = list(requests)
    now_dev = {request.entry for request in requests if request.for_dev}
    for waiting in list(store.requests.queue(model, transaction)):
        gives_way = (replace or waiting.entry in now_dev) and waiting.is_replaceable(clock)
        if gives_way or is_stale(ledger, waiting):
            store.requests.withdraw(transaction, model, waiting)
        else:
            asked.update(_subjects(waiting))
    queued = 0
    for request in requests:
        if asked.isdisjoint(_subjects(request)):
            asked.update(_subjects(request))
            rank = Rank.DEV if request.for_dev else Rank.SELECTED
            request.place = place(Rank.REVIEW if request.kind == "review" else rank, clock, queued)
            store.requests.save(transaction, model, request)
            queued += 1
    if queued:
        announce(transaction, "requests.waiting", model.name, {"added": queued})
    return queued


def is_stale(ledger: Ledger, request: Request) -> bool:
    """Tell whether the corpus has moved on, so that nobody need answer."""
    entry = ledger.entries.get(request.entry)
    if entry is None:
        return True
    current = tuple(entry.sentence.tags[target] for target in request.targets)
    if request.kind == "review":
        return current != request.doubted
    return not request.answers and all(tag and labels.is_whole(tag) for tag in current)


def pool_size(ledger: Ledger) -> int:
    """Count the training words that lack a whole label."""
    return ledger.sizes["train", "words"] - ledger.sizes["train", "labelled"]


def top_up(store: Store, transaction: Transaction, model: Model, ledger: Ledger) -> bool:
    """Have more requests selected if there may be any, and tell whether they are on their way."""
    if not pool_size(ledger) or store.models.state(model).exhausted_revision == ledger.revision:
        return False
    store.jobs.ensure(transaction, "select", model)
    return True


def follow_settings(store: Store, transaction: Transaction, before: Model, after: Model) -> None:
    """Have the waiting requests chosen anew if the way of asking has changed."""
    ways = {(m.loop.unit, m.loop.strategy, m.loop.answers_per_request) for m in (before, after)}
    if len(ways) > 1:
        store.models.note(transaction, after, selection={}, selected_with=-1, exhausted_revision=-1)
        if store.requests.count_open(after):
            store.jobs.ensure(transaction, "select", after)


def _subjects(request: Request) -> list[tuple[bool, str, int]]:
    return [(request.kind == "review", request.entry, target) for target in request.targets]
