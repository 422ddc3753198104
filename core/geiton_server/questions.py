"""Making requests for labels, and keeping them true to the corpus. Disputes are among them."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from functools import partial
from itertools import combinations, compress, starmap
from operator import attrgetter
from typing import NamedTuple

from msgspec import structs

from geiton import entities
from geiton.document import LEMMAS, UNNAMED, Labels
from geiton.labels import NOTHING
from geiton.layers import kind_of, renamed_label
from geiton.results import Alternative, ArcNeighbor, Neighbor
from geiton.settings import Layer
from geiton.tagger import Tagger
from geiton_server.corpus.changes import ANSWER, UPLOAD, Entry, Labelling
from geiton_server.corpus.history import standing, words_labelled_by_people
from geiton_server.corpus.imports import Conflict
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Offer, Request, RequestKind, new_request_id
from geiton_server.storage.store import Store
from geiton_server.storage.webhooks import announce

MAX_BATCH = 10_000
ALTERNATIVES = 4


class Rank(IntEnum):
    """Which requests come first. Within a rank, the older ones do."""

    REVIEW = 0
    DEV = 1
    SELECTED = 2
    SKIPPED = 3


def rank_of(request: Request) -> Rank:
    if request.kind == "review":
        return Rank.REVIEW
    return Rank.DEV if request.for_dev else Rank.SELECTED


def queue_position(rank: Rank, clock: float, position: int = 0) -> float:
    """Give a place in the queue, as one number that a float holds exactly."""
    return rank * 1e14 + int(clock) * MAX_BATCH + min(position, MAX_BATCH - 1)


def standing_renames(ledger: Ledger) -> tuple[int, ...]:
    return tuple(rename.change for rename in ledger.tag_history.standing_renames())


def new_request(
    model: Model,
    kind: RequestKind,
    entry: Entry,
    layer: str,
    targets: Iterable[int],
    reason: str,
    *,
    renames: tuple[int, ...],
    note: str | None = None,
    for_dev: bool = False,
    suggestion: Mapping[str, Sequence[Offer]] | None = None,
) -> Request:
    """Make a request. `renames` are those that stood when the entry was read."""
    return Request(
        id=new_request_id(model),
        kind=kind,
        layer=layer,
        task=model.settings.task,
        entry=entry.id,
        targets=tuple(targets),
        reason=reason,
        note=note,
        needed=1 if kind == "review" else model.loop.answers_per_request,
        for_dev=for_dev,
        suggestion={name: tuple(offers) for name, offers in (suggestion or {}).items()},
        renames=renames,
        history=len(entry.history),
    )


def fixed_suggestion(
    model: Model, tagger: Tagger | None, entry: Entry, layer: str, targets: Sequence[int]
) -> dict[str, tuple[Offer, ...]]:
    """Fix the suggestion where several people answer, or the second would see the first's label."""
    if model.loop.answers_per_request == 1:
        return {}
    tags = model.settings.task if layer == LEMMAS else layer
    suggestion = {tags: (Offer(NOTHING, 0, known=False),) * len(targets)}
    if tagger and (layers := [name for name in (tags, LEMMAS) if name in tagger.layers]):
        for name, found in tagger.analyse([entry.sentence], layers).layers.items():
            others = found.alternatives(ALTERNATIVES)
            suggestion[name] = tuple(
                Offer(found.flat[w], found.confidences[w], others[w], known=bool(found.known[w]))
                for w in targets
            )
    return suggestion


def new_review(
    model: Model,
    entry: Entry,
    layer: str,
    offers: Mapping[int, Offer],
    reason: str,
    *,
    renames: tuple[int, ...],
) -> Request:
    """Make a request that doubts the labels of the words for which there are `offers`."""
    suggestion = {layer: list(offers.values())}
    tags = [entry.sentence.tags[word] for word in offers]
    if layer == LEMMAS and None not in tags:  # They are shown beside it, and are not in doubt.
        suggestion[model.settings.task] = [Offer(str(tag), 1.0) for tag in tags]
    request = new_request(
        model, "review", entry, layer, offers, reason, renames=renames, suggestion=suggestion
    )
    request.doubted = tuple(entry.sentence.labels(layer)[word] for word in offers)
    return request


def upload_review(model: Model, ledger: Ledger, conflict: Conflict) -> Request:
    """Make the review of a word on which an upload differs from the corpus, or from itself."""
    entry, layer = ledger.entry(conflict.entry), model.settings.layer(conflict.layer)
    if conflict.dispute:
        opinions = [
            _Opinion(f"annotator {n}", 0, {word: tag for word, tag in enumerate(tags) if tag})
            for n, tags in enumerate(conflict.dispute.readings, start=1)
        ]
        return next(_new_reviews(model, ledger, entry, layer, opinions, [conflict.word]))
    history = [*standing(entry), *standing(ledger.entry(conflict.holder))]
    readings = [item.of(layer.name) for item in history]
    rivals = {conflict.word: (conflict.held, conflict.arrived)}
    if layer.kind == "arc":
        rivals |= _overruled_arcs(entry, ledger.entry(conflict.holder), layer)
    (targets,) = _grouped(entry, layer, readings, list(rivals))
    where = f" at “{conflict.form}”" if len(targets) > 1 else ""
    reason = f"The corpus had {conflict.held}{where}, and an upload says {conflict.arrived}."
    sides = {word: [Alternative(tag, 0.5) for tag in pair] for word, pair in rivals.items()}
    tags = entry.sentence.labels(layer.name)
    offers = {w: offer(tags[w] or NOTHING, 0.5, sides.get(w, ())) for w in targets}
    review = new_review(model, entry, layer.name, offers, reason, renames=standing_renames(ledger))
    opinions = [
        _opinion(ledger, item, layer.name) for item in sorted(history, key=attrgetter("change"))
    ]
    review.opinions = _choices(entry, layer, targets, opinions)
    return review


def _overruled_arcs(entry: Entry, holder: Entry, layer: Layer) -> dict[int, tuple[str, str]]:
    """Pair each arc that people gave `holder` with the one of `entry`'s files, if they differ."""
    files = [item for item in standing(entry) if item.source == UPLOAD]
    arrived = {word: arc for item in files for word, arc in item.of(layer.name).items()}
    held = holder.sentence.labels(layer.name)
    return {
        word: (ours, theirs)
        for word in words_labelled_by_people(holder, layer.name)
        if (ours := held[word]) and (theirs := arrived.get(word))
        if not kind_of(layer).agree(ours, theirs)
    }


def _grouped(
    entry: Entry, layer: Layer, readings: Sequence[Mapping[int, str | None]], words: Sequence[int]
) -> Iterator[list[int]]:
    """Give the targets of a review for each word. No span is cut, in the corpus or in a reading.

    A sentence's arcs go together, since one changed alone may leave no tree.
    """
    if layer.kind == "arc":
        yield from [sorted(words)] if words else []
        return
    tags = entry.sentence.labels(layer.name)
    views = [[reading.get(word, tag) for word, tag in enumerate(tags)] for reading in readings]
    inner = {
        word
        for view in ((*views, tags) if layer.kind == "span" else ())
        for first, end, _ in entities.spans(view)
        for word in range(first + 1, end)
    }
    starts = [word for word in range(len(tags)) if word not in inner]
    for first, end in zip(starts, [*starts[1:], len(tags)], strict=True):
        if any(first <= word < end for word in words):
            yield list(range(first, end))


def offer(
    label: str,
    confidence: float,
    alternatives: Iterable[Alternative] = (),
    neighbors: Sequence[Neighbor] = (),
) -> Offer:
    """Make an offer, whose own label is not among its alternatives."""
    others = tuple(other for other in alternatives if other.tag != label)
    words = tuple(each for each in neighbors if not isinstance(each, ArcNeighbor))
    arcs = tuple(each for each in neighbors if isinstance(each, ArcNeighbor))
    return Offer(label, confidence, others, words, arc_neighbors=arcs)


# Reviews of the words on which annotators differ.
#
# A dispute is not a record of its own. It follows from a sentence's history, so it is right after
# any undo, rename or split: a word is in dispute while its newest labels are the answers to one
# request, that request has all the answers it needs, and they differ.


REFERENCE = "request"


class _Opinion(NamedTuple):
    """What one annotator's answer said of a sentence's words, under the tags' present names."""

    by: str
    change: int
    said: dict[int, str]


def reference(request_id: str, annotator: str) -> str:
    return f"{REFERENCE} {request_id} {annotator}"


def answered_request(ledger: Ledger, change: int) -> tuple[str, str] | None:
    """Give the request's id and the annotator, if this change was an answer."""
    kind, _, rest = (ledger.record(change).reference or "").partition(" ")
    request_id, _, annotator = rest.partition(" ")
    return (request_id, annotator) if kind == REFERENCE else None


def reviews_of(store: Store, model: Model, ledger: Ledger, entry: Entry) -> list[Request]:
    """Give the reviews that a sentence's answers call for. The same answers give the same ids."""
    by_people = [item for item in standing(entry) if item.source != UPLOAD]
    answers = _answers_by_request(ledger, by_people)
    reviews = []
    for request_id, given in answers.items():
        request = store.requests.find(model, request_id) if len(given) > 1 else None
        if request is None or len(request.answers) < request.needed:
            continue
        changes = {item.change for item in given}
        for layer in map(model.settings.layer, dict.fromkeys(n for i in given for n in i.labels)):
            opinions = [_opinion(ledger, item, layer.name) for item in given]
            if layer.kind == "span":
                opinions = [_closed(opinion, opinions) for opinion in opinions]
            newest = {word: item.change for item in by_people for word in item.of(layer.name)}
            words = [w for w in newest if newest[w] in changes and _differ(opinions, w, layer)]
            for targets in _grouped(entry, layer, [each.said for each in opinions], words):
                review = _review(model, ledger, entry, layer.name, targets, opinions)
                review.parent = request_id
                reviews.append(review)
    return reviews


def tool_reviews(model: Model, ledger: Ledger, entry: Entry, change: int) -> Iterator[Request]:
    """Give the reviews of the words on which a change differs from the same tool's other users."""
    history = [item for item in standing(entry) if item.by]
    for new in (item for item in history if item.change == change):
        for layer in map(model.settings.layer, new.labels):
            own = (item for item in history if item.source == new.source and item.of(layer.name))
            latest = {item.by: item for item in own}
            opinions = [_opinion(ledger, item, layer.name) for item in latest.values()]
            words = [word for word in new.of(layer.name) if _differ(opinions, word, layer)]
            yield from _new_reviews(model, ledger, entry, layer, opinions, words)


def _new_reviews(
    model: Model,
    ledger: Ledger,
    entry: Entry,
    layer: Layer,
    opinions: Sequence[_Opinion],
    words: Sequence[int],
) -> Iterator[Request]:
    """Give reviews that are queued once, and do not follow from the answers to a request."""
    for targets in _grouped(entry, layer, [each.said for each in opinions], words):
        review = _review(model, ledger, entry, layer.name, targets, opinions)
        review.id = new_request_id(model)
        yield review


def update_reviews(store: Store, transaction: Transaction, model: Model) -> None:
    """Bring the queue's reviews in line with the changes made since this was last done."""
    done = store.models.state(model).reviewed_revision
    with store.corpora.open(model) as ledger:
        revision = ledger.revision
        touched = ledger.touched_since(done)
    if revision != done:
        update_reviews_of(store, transaction, model, sorted(touched))
        store.models.note(transaction, model, reviewed_revision=revision)


def update_reviews_of(
    store: Store, transaction: Transaction, model: Model, entry_ids: Sequence[str]
) -> None:
    """Queue the reviews that these sentences call for, and withdraw those that they do not."""
    with store.corpora.open(model) as ledger:
        entries = ledger.fetch(entry_ids).values()
        contested = [e.id for e in entries if sum(i.source == ANSWER for i in e.history) > 1]
    if not contested:
        return
    with store.corpora.open(model, transaction) as ledger:
        entries = ledger.fetch(contested).values()
        due = {r.id: r for entry in entries for r in reviews_of(store, model, ledger, entry)}
        parent_ids = {i for entry in entries for i in _answers_by_request(ledger, entry.history)}
        parents = store.requests.hold(transaction, model, sorted(parent_ids))
        earlier = [review_id for parent in parents.values() for review_id in parent.reviews]
        stored = store.requests.hold(transaction, model, sorted({*earlier, *due}))
        for review in stored.values():
            if review.is_open and review.id not in due:
                entry = ledger.entries.get(review.entry)
                still = reviews_of(store, model, ledger, entry) if entry else []
                if review.id not in {other.id for other in still}:
                    store.requests.withdraw(transaction, model, review)
        missing = [
            review
            for review in due.values()
            if (old := stored.get(review.id)) is None
            or old.withdrawn
            or old.entry not in ledger.entries
        ]
    clock = store.requests.clock()
    for position, review in enumerate(missing):
        review.position = queue_position(Rank.REVIEW, clock, position)
        if old := stored.get(review.id):
            review.claims, review.seen = old.claims, old.seen
        store.requests.save(transaction, model, review)
    for parent in parents.values():
        if new := [r.id for r in missing if r.parent == parent.id and r.id not in parent.reviews]:
            parent.reviews += new
            store.requests.save(transaction, model, parent)
    if missing:
        announce(transaction, "requests.waiting", model.name, {"added": len(missing)})


def _answers_by_request(ledger: Ledger, history: Sequence[Labelling]) -> dict[str, list[Labelling]]:
    answers = [item for item in history if item.source == ANSWER]
    grouped = defaultdict(list)
    for item in answers if len(answers) > 1 else ():
        if found := answered_request(ledger, item.change):
            grouped[found[0]].append(item)
    return grouped


def _opinion(ledger: Ledger, answer: Labelling, layer: str) -> _Opinion:
    present_name = partial(ledger.tag_history.present_name, layer, since=answer.change)
    said = {word: present_name(label) for word, label in answer.of(layer).items() if label}
    record = ledger.record(answer.change) if answer.source == UPLOAD else None
    by = (record.source_name or record.name) if record else answer.by
    return _Opinion(by or "someone", answer.change, said)


def _closed(opinion: _Opinion, opinions: Sequence[_Opinion]) -> _Opinion:
    """Where others took an entity past the words asked about, one who did not says `O` there."""
    said = dict(opinion.said)
    for other in opinions:
        column = [other.said.get(word) for word in range(max(other.said, default=-1) + 1)]
        for first, end, _ in entities.spans(column):
            if own := [word for word in range(first, end) if word in opinion.said]:
                start = own[0] if said[own[0]][:2] == "I-" else first
                said = dict.fromkeys(range(start, end), entities.OUTSIDE) | said
    return opinion._replace(said=said)


def _differ(opinions: Sequence[_Opinion], word: int, layer: Layer) -> bool:
    said = {opinion.said[word] for opinion in opinions if word in opinion.said}
    return not all(starmap(kind_of(layer).agree, combinations(said, 2)))


def _choices(
    entry: Entry, layer: Layer, targets: Sequence[int], opinions: Sequence[_Opinion]
) -> dict[str, Labels]:
    """Give each one's labels for the targets: their latest, and else the corpus's."""
    said: dict[str, dict[int, str]] = {}
    for opinion in opinions:
        if not opinion.said.keys().isdisjoint(targets):
            said.setdefault(opinion.by, {}).update(opinion.said)
    choices = {}
    for who, own in said.items():
        present = enumerate(entry.sentence.labels(layer.name))
        column = kind_of(layer).repair(tuple(own.get(word, label) for word, label in present))
        choices[who] = tuple(column[word] for word in targets)
    return choices


def _review(
    model: Model,
    ledger: Ledger,
    entry: Entry,
    layer: str,
    targets: list[int],
    opinions: Sequence[_Opinion],
) -> Request:
    given = _choices(entry, model.settings.layer(layer), targets, opinions)
    choices = {who: tuple(label or NOTHING for label in own) for who, own in given.items()}
    said = "; ".join(f"{who} chose {' '.join(choice)}" for who, choice in choices.items())
    leader, offers = Counter(choices.values()).most_common(1)[0][0], {}
    for word, label, votes in zip(
        targets, leader, zip(*choices.values(), strict=True), strict=True
    ):
        shares = {each: count / len(votes) for each, count in Counter(votes).most_common()}
        offers[word] = offer(label, shares[label], starmap(Alternative, shares.items()))
    reason = f"Annotators differ: {said}."
    review = new_review(model, entry, layer, offers, reason, renames=standing_renames(ledger))
    review.opinions = given
    # Repeats of a sentence share their answers, and so their review.
    about = UNNAMED if layer == model.settings.task else layer
    subject = repr((entry.key, entry.role, about, targets, [o.change for o in opinions]))
    review.id = f"{model.id}-{hashlib.blake2b(subject.encode(), digest_size=8).hexdigest()}"
    return review


# Keeps a waiting request true to the corpus, which moves on after it is queued.


def refresh(store: Store, model: Model, ledger: Ledger, request: Request) -> bool:
    """Bring a request up to date in place, and tell whether it still needs an answer."""
    follow_renames(ledger, request)
    entry = ledger.entries.get(request.entry)
    if entry is None or all(each.name != request.layer for each in model.settings.stored_layers):
        return False
    if request.parent is not None:
        due = reviews_of(store, model, ledger, entry)
        now = next((review for review in due if review.id == request.id), None)
        if now is not None:
            request.reason, request.suggestion = now.reason, now.suggestion
            request.doubted, request.opinions = now.doubted, now.opinions
        return now is not None
    present = entry.sentence.labels(request.layer)
    current = tuple(present[target] for target in request.targets)
    if request.kind == "review":
        return current == request.doubted
    if request.answers:
        return True
    if entry.role != ("dev" if request.for_dev else "train"):
        return False
    if request.task != model.settings.task and request.layer == request.task:
        return False  # It was about the main layer, which is now another.
    if not request.for_dev and ledger.is_held_out(entry.sentence):
        return False
    return _drop_answered(request, entry, model.settings.layer(request.layer))


def _drop_answered(request: Request, entry: Entry, layer: Layer) -> bool:
    """Ask no word twice: selection may have read the corpus before an answer came.

    Tells whether anything is left to ask. A request that has been handed out keeps its targets.
    """
    labels, kind = entry.sentence.labels(layer.name), kind_of(layer)
    since = () if request.history is None else entry.history[request.history :]
    given = (i for i in since if not (i.undone or i.is_suggestion or i.source == UPLOAD))
    answered = {word for item in given for word in item.of(layer.name)}
    lacking = [not ((label := labels[w]) and kind.is_whole(label)) for w in request.targets]
    if request.claims:
        return any(lacking)
    if layer.kind == "span":  # A part of a span is no question, so selection chooses anew.
        return any(lacking) and answered.isdisjoint(request.targets)
    kept = [
        is_open and w not in answered for w, is_open in zip(request.targets, lacking, strict=True)
    ]
    if any(kept):
        request.targets = tuple(compress(request.targets, kept))
        request.suggestion = {n: tuple(compress(o, kept)) for n, o in request.suggestion.items()}
    return any(kept)


def follow_renames(ledger: Ledger, request: Request) -> None:
    """Give the tags that a request holds their present names."""
    for number, layer, names, undone_by in reversed(ledger.tag_history.renames):
        if undone_by is not None and number in request.renames:
            _rename(request, layer, {new: old for old, new in names.items()})
    for number, layer, names, _ in ledger.tag_history.standing_renames():
        if number not in request.renames:
            _rename(request, layer, names)
    request.renames = standing_renames(ledger)


def _rename(request: Request, layer: str, names: Mapping[str, str]) -> None:
    def renamed(tag: str) -> str:
        return renamed_label(layer, tag, names)

    if layer == request.layer:
        request.doubted = tuple(tag and renamed(tag) for tag in request.doubted)
        request.guess = tuple(tag and renamed(tag) for tag in request.guess)
        for who, labels in request.opinions.items():
            request.opinions[who] = tuple(tag and renamed(tag) for tag in labels)
    if layer == request.tag_layer:
        request.reason = _renamed_text(request.reason, names)
    if layer in request.suggestion:
        request.suggestion[layer] = tuple(
            structs.replace(
                each,
                label=renamed(each.label),
                alternatives=tuple(
                    structs.replace(a, tag=renamed(a.tag)) for a in each.alternatives
                ),
                neighbors=tuple(structs.replace(n, tag=renamed(n.tag)) for n in each.neighbors),
                arc_neighbors=tuple(
                    structs.replace(n, tag=names.get(n.tag, n.tag)) for n in each.arc_neighbors
                ),
            )
            for each in request.suggestion[layer]
        )
    for answer in (answer for answer in request.answers.values() if layer in answer.labels):
        answer.labels[layer] = {w: tag and renamed(tag) for w, tag in answer.labels[layer].items()}


def _renamed_text(text: str, names: Mapping[str, str]) -> str:
    """A reason names whole tags, or just the parts that set two apart."""
    parts = dict(names)
    for old, new in names.items():
        before, after = old.split("|"), new.split("|")
        gone, come = [p for p in before if p not in after], [p for p in after if p not in before]
        if len(gone) == len(come) == 1:
            parts.setdefault(gone[0], come[0])
    known = "|".join(map(re.escape, sorted((p for p in parts if p in text), key=len, reverse=True)))
    if not known:
        return text
    return re.sub(rf"(?<![\w“=-])(?:{known})(?![\w”=-])", lambda found: parts[found[0]], text)
