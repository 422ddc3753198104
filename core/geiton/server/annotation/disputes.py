"""Reviews of the words on which annotators differ.

A dispute is not a record of its own. It follows from a sentence's history, so it is right after
any undo, rename or split: a word is in dispute while its newest labels are the answers to one
request, that request has all the answers it needs, and they differ.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, get_args

from geiton import labels
from geiton.results import Alternative, TaggedWord
from geiton.server.annotation import questions
from geiton.server.ledger.changes import UPLOAD
from geiton.server.ledger.entries import Entry, Labelling, Layer
from geiton.server.ledger.resolving import labels_of
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.events import announce
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request
from geiton.server.storage.store import Store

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
                questions.entity_groups(entry, [o.said for o in opinions], words)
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
        review.place = questions.place(questions.Rank.REVIEW, clock, position)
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
    review = questions.review(
        model,
        entry,
        targets,
        f"Annotators differ: {said}.",
        offers,
        renames=questions.standing_renames(ledger),
        asks=asks,
    )
    # Repeats of a sentence share their answers, and so their review.
    subject = repr((entry.key, entry.role, asks, targets, [o.change for o in opinions]))
    review.id = f"{model.id}-{hashlib.blake2b(subject.encode(), digest_size=8).hexdigest()}"
    return review


def _offer(entry: Entry, word: int, leader: str, votes: Sequence[str], asks: Layer) -> TaggedWord:
    shares = {value: count / len(votes) for value, count in Counter(votes).most_common()}
    if asks == "lemmas":
        return questions.offered_lemma(entry, word, leader, shares[leader])
    alternatives = [Alternative(tag, share) for tag, share in shares.items()]
    return questions.offered(entry.sentence.forms[word], leader, shares[leader], alternatives)
