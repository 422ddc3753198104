"""What an annotator does with requests: claim, answer, skip, hand back and undo."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec import Struct

from geiton import labels
from geiton.errors import ConflictError, InvalidInputError, NotFoundError
from geiton.server.annotation import asking
from geiton.server.annotation.labelling import record, tag_set
from geiton.server.ledger import editing
from geiton.server.ledger.changes import REVIEW
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Answer, Request, RequestKind
from geiton.server.storage.store import Store

REFERENCE = "request"


@dataclass(frozen=True)
class Claim:
    requests: list[tuple[Request, Entry]]
    refilling: bool


class Answered(Struct):
    """An answer that is now stored."""

    id: str
    change: int
    """Its number in the corpus's history."""
    duplicate: bool
    """Whether it had been stored before, so that this sending changed nothing."""


def claim(
    store: Store,
    transaction: Transaction,
    model: Model,
    annotator: str,
    count: int,
    *,
    kinds: Collection[RequestKind] | None = None,
    resume: bool = False,
    seconds: int | None = None,
) -> Claim:
    """Lease requests that others do not hold. `resume` also returns the annotator's own."""
    clock = store.requests.clock()
    enough = count + (model.loop.queue_size + 1) // 2
    own: list[Request] = []
    free: list[Request] = []
    wants_selected = kinds is None or bool(set(kinds) - {"review"})
    with store.corpora.open(model) as ledger:
        for request in store.requests.queue(model, transaction):
            if asking.is_stale(ledger, request):
                store.requests.withdraw(transaction, model, request)
            elif kinds is not None and request.kind not in kinds:
                wants_selected &= request.kind == "review"  # A top-up would bring more of these.
            elif request.is_free_for(annotator, clock):
                free.append(request)
            elif resume and annotator in request.holders(clock):
                own.append(request)
            if len(free) >= enough and not resume:
                break
        taken = (own + free)[:count]
        for request in taken:
            request.claims[annotator] = clock + (seconds or model.loop.lease_seconds)
            store.requests.save(transaction, model, request)
        running_low = wants_selected and len(free) < enough
        refilling = running_low and asking.top_up(store, transaction, model, ledger)
        return Claim([(request, ledger.entries[request.entry]) for request in taken], refilling)


def answer(
    store: Store,
    transaction: Transaction,
    model: Model,
    request_id: str,
    annotator: str,
    tags: Sequence[str],
    *,
    new_tags: bool = False,
) -> Answered:
    """Record an answer. One that comes after its lease has run out still counts."""
    request = store.requests.get(model, request_id, transaction)
    if len(tags) != len(request.targets):
        raise InvalidInputError(
            f"The request has {len(request.targets)} target(s) and the answer {len(tags)} tag(s). "
            "Give one tag for each target, in order."
        )
    if (earlier := request.answers.get(annotator)) is not None:
        if earlier.tags != tuple(map(labels.canonical, tags)):
            raise ConflictError(
                f"{annotator!r} has answered this request with other tags. Undo that answer first."
            )
        return Answered(request.id, earlier.change, duplicate=True)
    with store.corpora.open(model, transaction) as ledger:
        allowed = tag_set(store, model, ledger)
        checked = tuple(allowed.check(tag, new=new_tags) for tag in tags)
        if request.entry not in ledger.entries:
            raise ConflictError(
                "The request's sentence has been split, merged or taken back. Claim another."
            )
        given = dict(zip(request.targets, checked, strict=True))
        change = record(
            store,
            transaction,
            model,
            ledger,
            editing.label_words(ledger, request.entry, given),
            source=REVIEW if request.kind == "review" else "answer",
            by=annotator,
            reference=f"{REFERENCE} {request.id} {annotator}",
        )
        assert change is not None
        request.answers[annotator] = Answer(checked, change)
        request.claims.pop(annotator, None)
        if len(request.answers) >= request.needed and (
            disputes := _disputes(model, ledger, request)
        ):
            asking.enqueue(store, transaction, model, ledger, disputes)
        store.requests.save(transaction, model, request)
    return Answered(request.id, change, duplicate=False)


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
        request.place = asking.place(asking.Rank.SKIPPED, store.requests.clock())
        store.requests.save(transaction, model, request)


def release(
    store: Store, transaction: Transaction, model: Model, request_id: str, annotator: str
) -> None:
    """End a lease early."""
    request = store.requests.get(model, request_id, transaction)
    if annotator in request.claims:
        request.claims[annotator] = 0
        store.requests.save(transaction, model, request)


def undo_answer(
    store: Store, transaction: Transaction, model: Model, request_id: str, annotator: str
) -> int | None:
    """Take back an annotator's answer or skip, and lease the request to them again."""
    request = store.requests.get(model, request_id, transaction)
    if annotator not in (*request.claims, *request.answers):
        raise NotFoundError(f"{annotator!r} has neither answered nor skipped this request.")
    change = None
    if (earlier := request.answers.pop(annotator, None)) is not None:
        change = _undo(store, transaction, model, earlier.change, annotator)
    request.skipped_by = [other for other in request.skipped_by if other != annotator]
    request.claims[annotator] = store.requests.clock() + model.loop.lease_seconds
    store.requests.save(transaction, model, request)
    return change


def undo_change(
    store: Store, transaction: Transaction, model: Model, number: int, by: str | None
) -> int | None:
    """Undo any change to the corpus. If it was an answer, its request is open again."""
    change = _undo(store, transaction, model, number, by)
    with store.corpora.open(model) as ledger:
        kind, _, rest = (ledger.record(number).reference or "").partition(" ")
    if change is not None and kind == REFERENCE:
        request_id, _, annotator = rest.partition(" ")
        request = store.requests.get(model, request_id, transaction)
        request.answers.pop(annotator, None)
        request.claims[annotator] = 0
        store.requests.save(transaction, model, request)
    return change


def _undo(
    store: Store, transaction: Transaction, model: Model, number: int, by: str | None
) -> int | None:
    with store.corpora.open(model, transaction) as ledger:
        steps = editing.undo(ledger, number)
        return record(store, transaction, model, ledger, steps, source="undo", by=by)


def _disputes(model: Model, ledger: Ledger, request: Request) -> list[Request]:
    """Raise a review of each word on which the request's answers differ."""
    sentence = ledger.entries[request.entry].sentence
    reviews = []
    for position, word in enumerate(request.targets):
        votes = {who: given.tags[position] for who, given in request.answers.items()}
        tags = list(votes.values())
        if all(labels.agree(tag, tags[-1]) for tag in tags):
            continue
        leader = max(tags, key=tags.count)
        said = "; ".join(f"{who} chose {tag}" for who, tag in votes.items())
        offer = asking.offered(sentence.forms[word], leader, tags, tags.count(leader) / len(tags))
        current = labels.overlay(sentence.tags[word], tags[-1])
        reviews.append(
            asking.review(model, request.entry, word, current, f"Annotators differ: {said}.", offer)
        )
    return reviews
