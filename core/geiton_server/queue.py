"""A model's queue of requests: filling it, and who is asked what."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from msgspec import structs

from geiton.active.strategies import Unit, span_targets, usual_unit
from geiton.document import LEMMAS
from geiton.errors import ConflictError, InvalidInputError, NotFoundError
from geiton.tagger import Tagger
from geiton_server import questions
from geiton_server.corpus.changes import Entry
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.suggestions import suggestions_for
from geiton_server.corpus.tagsets import stored_layer
from geiton_server.questions import refresh
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import LoopState, Model
from geiton_server.storage.requests import Request, RequestKind, new_request_id
from geiton_server.storage.store import Store
from geiton_server.storage.webhooks import announce

# Bounded parts of a pool, so that the cost of work on it does not grow with its size.


def sample_pool(
    ledger: Ledger, words: int, seed: int, documents: Sequence[str] = (), besides: str | None = None
) -> list[Entry]:
    """Draw unlabelled training sentences of about so many words, or all if there are fewer."""
    sentences, total = ledger.sizes["train", "sentences"], ledger.sizes["train", "words"]
    if not (total and words):
        return []
    return ledger.pool(math.ceil(words * sentences / total), seed, documents, besides=besides)


def existing(ledger: Ledger, documents: Iterable[str]) -> list[str]:
    """Leave out the documents that have been removed since they were chosen."""
    found = []
    for name in documents:
        with suppress(NotFoundError):
            found.append(ledger.document(name).id)
    return found


# Puts questions in a model's queue, and keeps the queue topped up.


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
        asked = {s for r in waiting if r.id not in gone for s in _words_asked(unwatched, r)}
    ledger.fetch(request.entry for request in requests)
    queued = 0
    for request in requests:
        words = _words_asked(ledger, request)
        if asked.isdisjoint(words) and refresh(store, model, ledger, request):
            asked.update(words)
            request.position = questions.queue_position(questions.rank_of(request), clock, queued)
            store.requests.save(transaction, model, request)
            queued += 1
    if queued:
        store.requests.added(transaction, model)
        announce(transaction, "requests.waiting", model.name, {"added": queued})
    return queued


def pool_size(ledger: Ledger, layer: str | None = None) -> int:
    """Count the training words that lack a whole label in a layer."""
    return ledger.sizes["train", "words"] - ledger.labelled_words(layer).whole


class Subject(NamedTuple):
    """What requests ask about."""

    layer: str
    unit: Unit


def subject(model: Model, layer: str | None = None, unit: Unit | None = None) -> Subject:
    """Fill in the layer and the unit of a selection from the model's settings, or refuse them."""
    settings = model.settings
    if layer is None or (layer == settings.task and model.loop.unit != "lemma"):
        unit = unit or model.loop.unit
    own = stored_layer(settings, layer or (LEMMAS if unit == "lemma" else None))
    if own.kind == "arc":
        raise InvalidInputError(
            "Selection does not ask for trees. Upload them as CoNLL-U, correct single arcs, or run "
            "an audit job with the layer syntax to review the doubtful ones."
        )
    if unit and (unit == "lemma") != (own.kind == "lemma"):
        raise InvalidInputError(
            f"The layer {own.name} cannot be asked about by the unit {unit}. Choose another."
        )
    return Subject(own.name, unit or usual_unit(own))


def current_subject(model: Model, state: LoopState) -> Subject:
    """Give the layer and the unit that top-ups ask in."""
    return subject(model, state.selection.get("layer"), state.selection.get("unit"))


def current_documents(model: Model, state: LoopState) -> Sequence[str]:
    """Give the documents that top-ups keep to; none means all."""
    chosen: Sequence[str] | None = state.selection.get("documents")
    return model.loop.documents if chosen is None else chosen


def top_up(store: Store, transaction: Transaction, model: Model, ledger: Ledger) -> bool:
    """Have more requests selected if there may be any, and tell whether they are on their way."""
    state = store.models.state(model)
    if not pool_size(ledger, current_subject(model, state).layer):
        return False
    if state.exhausted_revision == ledger.revision:
        return False
    store.jobs.ensure(transaction, "select", model)
    return True


def select_anew(store: Store, transaction: Transaction, model: Model) -> None:
    """Have the untouched requests chosen again, as when suggestions have come since they were."""
    store.models.note(transaction, model, selected_with=-1)
    store.jobs.ensure(transaction, "select", model)


def way_of_asking(model: Model) -> tuple[object, ...]:
    loop = model.loop
    return (
        loop.unit,
        loop.strategy,
        loop.documents,
        loop.answers_per_request,
        model.settings.stored_layers,
    )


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


def _words_asked(ledger: Ledger, request: Request) -> Sequence[tuple[object, ...]]:
    """Name what a request asks. The repeats of a sentence count as one."""
    entry = ledger.entries.get(request.entry)
    if entry is None:
        return []
    sentence = request.kind == "review", request.layer, entry.key, entry.role
    return [(*sentence, target) for target in request.targets]


# Who is asked what: claiming requests, handing them back, and skipping them.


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
    layers: Collection[str] | None = None,
    resume: bool = False,
    seconds: int | None = None,
) -> Claim:
    """Lease requests that others do not hold. `resume` also returns the annotator's own."""
    clock, result, skipped = store.requests.clock(), Claim(), 0

    def is_wanted(layer: str, kind: RequestKind) -> bool:
        return (kinds is None or kind in kinds) and (layers is None or layer in layers)

    def is_own(request: Request) -> bool:
        return resume and annotator in request.holders(clock)

    def is_available(request: Request) -> bool:
        return request.is_open and (is_own(request) or request.is_free_for(annotator, clock))

    def available() -> Iterator[Request]:
        nonlocal skipped
        for request in store.requests.queue(model):
            if is_wanted(request.layer, request.kind):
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
                request = _fitted(store, transaction, model, ledger, tagger, request, annotator)
                request.claims[annotator] = clock + (seconds or model.loop.lease_seconds)
                request.seen[annotator] = len(entry.history)
                store.requests.save(transaction, model, request)
                result.requests.append((request, entry))
        candidates += islice(rest, max(spare - len(candidates), 0))
        if len(candidates) < spare and is_wanted(
            *current_subject(model, store.models.state(model))
        ):
            result.refilling = top_up(store, transaction, model, ledger)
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
        request.position = questions.queue_position(questions.Rank.SKIPPED, store.requests.clock())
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
        request.position = questions.queue_position(questions.rank_of(request), 0, position)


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


def _fitted(
    store: Store,
    transaction: Transaction,
    model: Model,
    ledger: Ledger,
    tagger: Tagger | None,
    request: Request,
    annotator: str,
) -> Request:
    """Fit a request's targets to the entities that are labelled, suggested or guessed by now.

    One that has been handed out keeps its targets for a late answer, and a copy takes its place.
    """
    layer, entry = model.settings.layer(request.layer), ledger.entries[request.entry]
    is_shared = request.answers or request.holders(store.requests.clock()) - {annotator}
    if request.kind == "review" or is_shared:
        return request
    uploaded = suggestions_for(ledger, [entry])[entry.id]
    suggested = [each.labels for each in uploaded if each.layer == layer.name]
    guess: Sequence[str] = ()
    if (suggested or layer.kind == "span") and tagger and layer.name in tagger.layers:
        guess = tagger.analyse([entry.sentence], [layer.name]).layers[layer.name].flat
    targets = request.targets
    if layer.kind == "span":
        targets = span_targets(entry.sentence.labels(layer.name), [guess, *suggested], targets)
    if targets != request.targets:
        if request.claims:
            successor = structs.replace(request, id=new_request_id(model), claims={}, seen={})
            store.requests.withdraw(transaction, model, request)
            request = successor
        request.targets = targets
        request.suggestion = questions.fixed_suggestion(model, tagger, entry, layer.name, targets)
    request.guess = tuple(guess[word] for word in targets) if guess and suggested else ()
    return request
