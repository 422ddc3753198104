"""Who is asked what: claiming requests, handing them back, and skipping them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

from geiton.active.selection import whole_spans
from geiton.errors import ConflictError
from geiton.server.annotation import asking, questions
from geiton.server.annotation.freshness import refresh
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request, RequestKind
from geiton.server.storage.store import Store
from geiton.tagger import Tagger


@dataclass
class Claim:
    requests: list[tuple[Request, Entry]] = field(default_factory=list)
    refilling: bool = False
    skipped: int = 0
    """How many open requests the annotator has skipped; counted if the claim came short."""


def claim(
    store: Store,
    transaction: Transaction,
    model: Model,
    annotator: str,
    count: int,
    *,
    tagger: Tagger | None,
    kinds: Collection[RequestKind] | None = None,
    resume: bool = False,
    seconds: int | None = None,
) -> Claim:
    """Lease requests that others do not hold. `resume` also returns the annotator's own."""
    clock, result, skipped = store.requests.clock(), Claim(), 0

    def is_own(request: Request) -> bool:
        return resume and annotator in request.holders(clock)

    def is_available(request: Request) -> bool:
        return request.is_open and (is_own(request) or request.is_free_for(annotator, clock))

    def available() -> Iterator[Request]:
        nonlocal skipped
        for request in store.requests.queue(model):
            if kinds is None or request.kind in kinds:
                skipped += annotator in request.skipped_by
                if is_available(request):
                    yield request

    rest = iter(sorted(available(), key=is_own, reverse=True)) if resume else available()
    spare = (model.loop.queue_size + 1) // 2
    candidates: list[Request] = []
    with store.corpora.open(model) as ledger:
        while wanted := count - len(result.requests):
            candidates += islice(rest, max(wanted + spare - len(candidates), 0))
            if not candidates:
                result.skipped = skipped
                break
            reserved = store.requests.reserve(model, candidates, annotator, wanted)
            ids = [request.id for request in candidates]
            candidates = candidates[ids.index(reserved[-1]) + 1 :] if reserved else []
            held = store.requests.hold(transaction, model, reserved).values()
            ledger.fetch([request.entry for request in held])
            for request in filter(is_available, held):
                if not refresh(store, model, ledger, request):
                    store.requests.withdraw(transaction, model, request)
                    continue
                entry = ledger.entries[request.entry]
                _cover_entities(model, tagger, request, entry)
                request.claims[annotator] = clock + (seconds or model.loop.lease_seconds)
                request.seen[annotator] = len(entry.history)
                store.requests.save(transaction, model, request)
                result.requests.append((request, entry))
        candidates += islice(rest, max(spare - len(candidates), 0))
        if len(candidates) < spare:
            result.refilling = _top_up(store, transaction, model, ledger, kinds)
    return result


def skip(
    store: Store, transaction: Transaction, model: Model, request_id: str, annotator: str
) -> None:
    """Leave a request to others, at the back of the queue."""
    request = store.requests.get(model, request_id, transaction)
    if annotator in request.answers:
        raise ConflictError(f"{annotator!r} has answered this request. Undo that answer first.")
    if annotator not in request.skipped_by:
        request.skipped_by.append(annotator)
        request.claims[annotator] = 0
        request.place = questions.place(questions.Rank.SKIPPED, store.requests.clock())
        store.requests.save(transaction, model, request)


def unskip_all(store: Store, transaction: Transaction, model: Model, annotator: str) -> int:
    """Ask an annotator again, and first, whatever they have skipped. Count the requests."""
    ids = [r.id for r in store.requests.queue(model) if annotator in r.skipped_by]
    skipped = store.requests.hold(transaction, model, ids).values()
    for position, request in enumerate(skipped):
        unskip(request, annotator, position)
        store.requests.save(transaction, model, request)
    return len(skipped)


def unskip(request: Request, annotator: str, position: int = 0) -> None:
    if annotator in request.skipped_by:
        request.skipped_by.remove(annotator)
        request.place = questions.place(questions.rank_of(request), 0, position)


def release(
    store: Store, transaction: Transaction, model: Model, request_id: str, annotator: str
) -> None:
    """End a lease early."""
    request = store.requests.get(model, request_id, transaction)
    if annotator in request.claims:
        request.claims[annotator] = 0
        store.requests.save(transaction, model, request)


def release_all(store: Store, transaction: Transaction, model: Model, annotator: str) -> int:
    """End all of an annotator's leases, and count them."""
    clock = store.requests.clock()
    held = [r.id for r in store.requests.queue(model) if annotator in r.holders(clock)]
    for request_id in held:
        release(store, transaction, model, request_id, annotator)
    return len(held)


def _cover_entities(model: Model, tagger: Tagger | None, request: Request, entry: Entry) -> None:
    """The model has learned since selection, and may now see an entity across a target's edge."""
    is_fixed = request.kind in ("review", "lemma") or request.claims or request.suggestion
    if model.settings.task == "entities" and tagger is not None and not is_fixed:
        suggested = [word.tag for word in tagger.tag([entry.sentence.forms])[0]]
        request.targets = whole_spans(suggested, request.targets)


def _top_up(
    store: Store,
    transaction: Transaction,
    model: Model,
    ledger: Ledger,
    kinds: Collection[RequestKind] | None,
) -> bool:
    if kinds is not None and asking.current_unit(model, store.models.state(model)) not in kinds:
        return False  # A top-up would bring none of the kinds that are wanted.
    return asking.top_up(store, transaction, model, ledger)
