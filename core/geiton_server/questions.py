"""Making requests for labels, and keeping them true to the corpus. Disputes are among them."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import combinations
from typing import NamedTuple, get_args

from msgspec import structs

from geiton import entities, labels
from geiton.results import Alternative, Neighbor, TaggedWord
from geiton_server.corpus.changes import UPLOAD, Entry, Labelling, Layer
from geiton_server.corpus.history import labels_of
from geiton_server.corpus.imports import Conflict
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Request, RequestKind, new_request_id
from geiton_server.storage.store import Store
from geiton_server.storage.webhooks import announce

# Makes requests, their suggestions, and their places in the queue.


MAX_BATCH = 10_000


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
    return tuple(number for number, _, undone_by in ledger.renames if undone_by is None)


def new_request(
    model: Model,
    kind: RequestKind,
    entry: Entry,
    targets: Iterable[int],
    reason: str,
    *,
    renames: tuple[int, ...],
    note: str | None = None,
    for_dev: bool = False,
    suggestion: Sequence[TaggedWord] = (),
) -> Request:
    """Make a request. `renames` are those that stood when the entry was read."""
    return Request(
        id=new_request_id(model),
        kind=kind,
        asks="lemmas" if kind == "lemma" else "tags",
        entry=entry.id,
        targets=tuple(targets),
        reason=reason,
        note=note,
        place=0,
        needed=1 if kind == "review" else model.loop.answers_per_request,
        for_dev=for_dev,
        suggestion=tuple(suggestion),
        renames=renames,
        history=len(entry.history),
    )


def new_review(
    model: Model,
    entry: Entry,
    targets: Sequence[int],
    reason: str,
    offers: Sequence[TaggedWord],
    *,
    renames: tuple[int, ...],
    asks: Layer = "tags",
) -> Request:
    """Make a request that doubts the labels which the entry has at `targets`."""
    request = new_request(
        model, "review", entry, targets, reason, renames=renames, suggestion=offers
    )
    request.asks = asks
    request.doubted = tuple(labels_of(entry.sentence, asks)[word] for word in targets)
    return request


def upload_review(model: Model, ledger: Ledger, conflict: Conflict) -> Request:
    """Make the review of a word on which an upload and the corpus differ."""
    entry, targets = ledger.entry(conflict.entry), [conflict.word]
    if model.settings.task == "entities":
        (targets,) = entity_groups(entry, [item.tags for item in ledger.standing(entry)], targets)
    where = f" at “{conflict.form}”" if len(targets) > 1 else ""
    reason = f"The corpus had {conflict.held}{where}, and an upload says {conflict.arrived}."
    sides = [Alternative(tag, 0.5) for tag in (conflict.held, conflict.arrived)]
    forms, tags = entry.sentence.forms, entry.sentence.tags
    offers = [
        offered(forms[w], tags[w] or labels.NOTHING, 0.5, sides if w == conflict.word else ())
        for w in targets
    ]
    return new_review(model, entry, targets, reason, offers, renames=standing_renames(ledger))


def entity_groups(
    entry: Entry, readings: Sequence[Mapping[int, str | None]], words: Sequence[int]
) -> Iterator[list[int]]:
    """Group and widen words so that no entity is cut, in the corpus or in any other reading."""
    tags = entry.sentence.tags
    views = [[reading.get(word, tag) for word, tag in enumerate(tags)] for reading in readings]
    inner = {
        word
        for view in (*views, tags)
        for first, end, _ in entities.spans(view)
        for word in range(first + 1, end)
    }
    starts = [word for word in range(len(tags)) if word not in inner]
    for first, end in zip(starts, [*starts[1:], len(tags)], strict=True):
        if any(first <= word < end for word in words):
            yield list(range(first, end))


def offered(
    form: str,
    tag: str,
    confidence: float,
    alternatives: Iterable[Alternative] = (),
    neighbors: Iterable[Neighbor] = (),
) -> TaggedWord:
    """Dress a review's suggestion as a tagged word."""
    label = labels.parse(tag)
    return TaggedWord(
        form=form,
        tag=tag,
        upos=label.head if label.head in labels.UPOS_TAGS else None,
        feats=dict(label.features),
        confidence=confidence,
        uncertainty=1 - confidence,
        known=True,
        alternatives=tuple(other for other in alternatives if other.tag != tag),
        neighbors=tuple(neighbors),
    )


def offered_lemma(entry: Entry, word: int, lemma: str, confidence: float) -> TaggedWord:
    """Dress a suggested lemma as a tagged word, whose tag is not in doubt."""
    form, tag = entry.sentence.forms[word], entry.sentence.tags[word]
    shown = offered(form, tag, 1.0) if tag else blank_word(form)
    return structs.replace(shown, lemma=lemma, lemma_confidence=confidence)


def blank_word(form: str) -> TaggedWord:
    """Stand in for a suggestion while there is no version to make one."""
    return TaggedWord(form, labels.NOTHING, None, {}, confidence=0, uncertainty=1, known=False)


# Reviews of the words on which annotators differ.
#
# A dispute is not a record of its own. It follows from a sentence's history, so it is right after
# any undo, rename or split: a word is in dispute while its newest labels are the answers to one
# request, that request has all the answers it needs, and they differ.


ANSWER = "answer"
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
    standing = [item for item in entry.history if not item.undone and item.source != UPLOAD]
    answers = _answers_by_request(ledger, standing)
    reviews = []
    for request_id, given in answers.items():
        request = store.requests.find(model, request_id) if len(given) > 1 else None
        if request is None or len(request.answers) < request.needed:
            continue
        for asks in get_args(Layer):
            opinions = [_opinion(ledger, item, asks) for item in given]
            newest = {word: item.change for item in standing for word in item.of(asks)}
            changes = {item.change for item in given}
            words = [w for w in newest if newest[w] in changes and _differ(opinions, w, asks)]
            is_span = asks == "tags" and model.settings.task == "entities"
            groups = (
                entity_groups(entry, [o.said for o in opinions], words)
                if is_span
                else ([w] for w in sorted(words))
            )
            for targets in groups:
                review = _review(model, ledger, entry, targets, opinions, asks)
                review.parent = request_id
                reviews.append(review)
    return reviews


def settle(store: Store, transaction: Transaction, model: Model) -> None:
    """Bring the queue's reviews in line with the changes made since this was last done."""
    done = store.models.state(model).settled_revision
    with store.corpora.open(model) as ledger:
        revision = ledger.revision
        touched = ledger.touched_since(max(revision - 1, 0) if done is None else done)
    if revision != done:
        settle_sentences(store, transaction, model, sorted(touched))
        store.models.note(transaction, model, settled_revision=revision)


def settle_sentences(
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
        review.place = queue_position(Rank.REVIEW, clock, position)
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


def _opinion(ledger: Ledger, answer: Labelling, asks: Layer) -> _Opinion:
    said = {word: value for word, value in answer.of(asks).items() if value}
    for number, names, undone_by in ledger.renames if asks == "tags" else ():
        if number > answer.change and undone_by is None:
            said = {word: names.get(tag, tag) for word, tag in said.items()}
    return _Opinion(answer.by or "someone", answer.change, said)


def _differ(opinions: Sequence[_Opinion], word: int, asks: Layer) -> bool:
    said = {opinion.said[word] for opinion in opinions if word in opinion.said}
    return any(asks == "lemmas" or not labels.agree(*pair) for pair in combinations(said, 2))


def _review(
    model: Model,
    ledger: Ledger,
    entry: Entry,
    targets: list[int],
    opinions: Sequence[_Opinion],
    asks: Layer,
) -> Request:
    present = labels_of(entry.sentence, asks)
    choices = {
        opinion.by: tuple(opinion.said.get(w, present[w]) or labels.NOTHING for w in targets)
        for opinion in opinions
        if not opinion.said.keys().isdisjoint(targets)
    }
    said = "; ".join(f"{who} chose {' '.join(choice)}" for who, choice in choices.items())
    leader = Counter(choices.values()).most_common(1)[0][0]
    offers = [
        _offer(entry, word, leader[place], [choice[place] for choice in choices.values()], asks)
        for place, word in enumerate(targets)
    ]
    review = new_review(
        model,
        entry,
        targets,
        f"Annotators differ: {said}.",
        offers,
        renames=standing_renames(ledger),
        asks=asks,
    )
    # Repeats of a sentence share their answers, and so their review.
    subject = repr((entry.key, entry.role, asks, targets, [o.change for o in opinions]))
    review.id = f"{model.id}-{hashlib.blake2b(subject.encode(), digest_size=8).hexdigest()}"
    return review


def _offer(entry: Entry, word: int, leader: str, votes: Sequence[str], asks: Layer) -> TaggedWord:
    shares = {value: count / len(votes) for value, count in Counter(votes).most_common()}
    if asks == "lemmas":
        return offered_lemma(entry, word, leader, shares[leader])
    alternatives = [Alternative(tag, share) for tag, share in shares.items()]
    return offered(entry.sentence.forms[word], leader, shares[leader], alternatives)


# Keeps a waiting request true to the corpus, which moves on after it is queued.


def refresh(store: Store, model: Model, ledger: Ledger, request: Request) -> bool:
    """Bring a request up to date in place, and tell whether it still needs an answer."""
    follow_renames(ledger, request)
    entry = ledger.entries.get(request.entry)
    if entry is None:
        return False
    if request.parent is not None:
        due = reviews_of(store, model, ledger, entry)
        now = next((review for review in due if review.id == request.id), None)
        if now is not None:
            request.reason, request.suggestion = now.reason, now.suggestion
            request.doubted = now.doubted
        return now is not None
    present = labels_of(entry.sentence, request.asks)
    current = tuple(present[target] for target in request.targets)
    if request.kind == "review":
        return current == request.doubted
    if request.answers:
        return True
    if entry.role != ("dev" if request.for_dev else "train"):
        return False
    return not all(
        label and (request.asks == "lemmas" or labels.is_whole(label)) for label in current
    )


def follow_renames(ledger: Ledger, request: Request) -> None:
    """Give the tags that a request holds their present names."""
    for number, names, undone_by in reversed(ledger.renames):
        if undone_by is not None and number in request.renames:
            _rename(request, {new: old for old, new in names.items()})
    for number, names, undone_by in ledger.renames:
        if undone_by is None and number not in request.renames:
            _rename(request, names)
    request.renames = standing_renames(ledger)


def present_name(ledger: Ledger, tag: str) -> str:
    for _, names, undone_by in ledger.renames:
        if undone_by is None:
            tag = names.get(tag, tag)
    return tag


def _rename(request: Request, names: Mapping[str, str]) -> None:
    if request.asks == "tags":
        request.doubted = tuple(tag and names.get(tag, tag) for tag in request.doubted)
    request.suggestion = tuple(_renamed_word(word, names) for word in request.suggestion)
    request.reason = _renamed_text(request.reason, names)
    request.answers = {
        who: structs.replace(answer, tags=tuple(names.get(tag, tag) for tag in answer.tags))
        for who, answer in request.answers.items()
    }


def _renamed_word(word: TaggedWord, names: Mapping[str, str]) -> TaggedWord:
    named = offered(word.form, names.get(word.tag, word.tag), word.confidence)
    return structs.replace(
        word,
        tag=named.tag,
        upos=named.upos,
        feats=named.feats,
        alternatives=tuple(
            structs.replace(a, tag=names.get(a.tag, a.tag)) for a in word.alternatives
        ),
        neighbors=tuple(structs.replace(n, tag=names.get(n.tag, n.tag)) for n in word.neighbors),
    )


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
