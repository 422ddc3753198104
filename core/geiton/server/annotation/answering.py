"""Answers to requests: checking and recording them, and taking them back."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import Struct

from geiton import labels
from geiton.errors import ConflictError, InvalidInputError, NotFoundError, StaleWriteError
from geiton.server.annotation import claiming, disputes
from geiton.server.annotation.freshness import present_name, refresh
from geiton.server.annotation.labelling import record, tag_set
from geiton.server.ledger import editing
from geiton.server.ledger.changes import REVIEW, UPLOAD
from geiton.server.ledger.entries import Entry, Labelling, Layer
from geiton.server.ledger.resolving import labels_of
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import OUTAGES, Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Answer, Request
from geiton.server.storage.store import Store


class Answered(Struct):
    """An answer that is now stored."""

    id: str
    change: int
    """Its number in the corpus's history."""
    duplicate: bool
    """Whether it had been stored before, so that this sending changed nothing."""


@dataclass(frozen=True)
class Submission:
    """What an annotator sends: a tag or lemma for each target, and any for other words."""

    annotator: str
    tags: Sequence[str] = ()
    lemmas: Sequence[str | None] = ()
    other_tags: Mapping[int, str] = field(default_factory=dict)
    other_lemmas: Mapping[int, str] = field(default_factory=dict)
    new_tags: bool = False
    overwrite: bool = False
    """Whether it may overrule what someone else has done since the request was claimed."""
    token: str | None = None


def answer(
    store: Store, transaction: Transaction, model: Model, request_id: str, sent: Submission
) -> Answered:
    """Record an answer. One that comes after its lease has run out still counts."""
    request = store.requests.get(model, request_id, transaction)
    _check_shape(request, sent)
    with store.corpora.open(model, transaction) as ledger:
        is_due = refresh(store, model, ledger, request)
        tags, lemmas = _checked(store, model, ledger, request, sent)
        if (earlier := request.answers.get(sent.annotator)) is not None:
            if earlier.content != _answer(request, tags, lemmas, 0).content:
                raise ConflictError(
                    f"{sent.annotator!r} has answered this request with other tags or lemmas. "
                    "Undo that answer first."
                )
            return Answered(request.id, earlier.change, duplicate=True)
        entry = ledger.entries.get(request.entry)
        if entry is None:
            raise ConflictError(
                "The request's sentence has been split, merged or taken back. Claim another."
            )
        steps = editing.label_words(ledger, entry.id, tags, lemmas)
        if not sent.overwrite:
            _check_unchanged(request, entry, sent.annotator, "tags", tags, is_due=is_due)
            _check_unchanged(request, entry, sent.annotator, "lemmas", lemmas, is_due=is_due)
        change = record(
            store,
            transaction,
            model,
            ledger,
            steps,
            source=REVIEW if request.kind == "review" else disputes.ANSWER,
            by=sent.annotator,
            token=sent.token,
            reference=disputes.reference(request.id, sent.annotator),
        )
    assert change is not None
    request.answers[sent.annotator] = _answer(request, tags, lemmas, change)
    request.claims.pop(sent.annotator, None)
    store.requests.save(transaction, model, request)
    if len(request.answers) > 1 or request.parent:
        _settle_afterwards(store, transaction, model)
    return Answered(request.id, change, duplicate=False)


def undo_answer(
    store: Store,
    transaction: Transaction,
    model: Model,
    request_id: str,
    annotator: str,
    token: str | None = None,
) -> int | None:
    """Take back an annotator's answer or skip, and lease the request to them again."""
    request = store.requests.get(model, request_id, transaction)
    if annotator not in (*request.claims, *request.answers):
        raise NotFoundError(f"{annotator!r} has neither answered nor skipped this request.")
    change = None
    if (earlier := request.answers.pop(annotator, None)) is not None:
        change = _undo(store, transaction, model, earlier.change, annotator, token)
    claiming.unskip(request, annotator)
    request.claims[annotator] = store.requests.clock() + model.loop.lease_seconds
    store.requests.save(transaction, model, request)
    return change


def undo_change(
    store: Store,
    transaction: Transaction,
    model: Model,
    number: int,
    by: str | None,
    token: str | None = None,
) -> int | None:
    """Undo any change to the corpus. If it was an answer, its request is open again."""
    with store.corpora.open(model) as ledger:
        answered = disputes.answered_request(ledger, number)
    change = _undo(store, transaction, model, number, by, token)
    if change is not None and answered is not None:
        request_id, annotator = answered
        request = store.requests.get(model, request_id, transaction)
        request.answers.pop(annotator, None)
        request.claims[annotator] = 0
        store.requests.save(transaction, model, request)
    return change


def _undo(
    store: Store,
    transaction: Transaction,
    model: Model,
    number: int,
    by: str | None,
    token: str | None,
) -> int | None:
    _settle_afterwards(store, transaction, model)
    with store.corpora.open(model, transaction) as ledger:
        steps = editing.undo(ledger, number)
        return record(store, transaction, model, ledger, steps, source="undo", by=by, token=token)


def _settle_afterwards(store: Store, transaction: Transaction, model: Model) -> None:
    """Have the reviews right before the reply. If that fails, the `learn` job does it."""

    def settle() -> None:
        with suppress(NotFoundError, *OUTAGES):
            store.transact(lambda later: disputes.settle(store, later, model))

    transaction.afterwards.append(settle)


def _check_shape(request: Request, sent: Submission) -> None:
    for name, values in (("tag", sent.tags), ("lemma", sent.lemmas)):
        if values and len(values) != len(request.targets):
            raise InvalidInputError(
                f"The request has {len(request.targets)} target(s) and the answer {len(values)} "
                f"{name}(s). Give one {name} for each target, in order."
            )
    if not sent.tags and not (request.asks == "lemmas" and any(sent.lemmas)):
        raise InvalidInputError(f"The request asks for {request.asks}. Give one for each target.")
    for word in {*sent.other_tags} & {*request.targets} if sent.tags else ():
        raise InvalidInputError(f"Word {word} is a target, so its tag is given twice.")


def _checked(
    store: Store, model: Model, ledger: Ledger, request: Request, sent: Submission
) -> tuple[dict[int, str | None], dict[int, str | None]]:
    """Give the tags and the lemmas by word, each in its one spelling."""
    allowed = tag_set(store, model, ledger)
    # A review may offer a tag that no word has any longer.
    allowed.tags.update(filter(None, request.doubted if request.asks == "tags" else ()))
    for word in request.suggestion:
        allowed.tags.update([word.tag, *(other.tag for other in word.alternatives)])

    def checked(tag: str) -> str:
        tag = labels.canonical(tag)
        # It may have been renamed while the request was on the annotator's screen.
        if not allowed.allows(tag) and allowed.allows(renamed := present_name(ledger, tag)):
            return renamed
        return allowed.check(tag, new=sent.new_tags)

    tags = {**sent.other_tags, **dict(zip(request.targets, sent.tags, strict=False))}
    lemmas = {w: lemma for w, lemma in zip(request.targets, sent.lemmas, strict=False) if lemma}
    return (
        {word: checked(tag) for word, tag in tags.items()},
        {word: editing.check_lemma(text) for word, text in {**sent.other_lemmas, **lemmas}.items()},
    )


def _answer(
    request: Request,
    tags: Mapping[int, str | None],
    lemmas: Mapping[int, str | None],
    change: int,
) -> Answer:
    return Answer(
        tuple(tag for word in request.targets if (tag := tags.get(word))),
        change,
        lemmas={word: lemma for word, lemma in lemmas.items() if lemma},
        others={word: tag for word, tag in tags.items() if tag and word not in request.targets},
    )


def _check_unchanged(
    request: Request,
    entry: Entry,
    annotator: str,
    asks: Layer,
    given: Mapping[int, str | None],
    *,
    is_due: bool,
) -> None:
    """Refuse to overrule, unawares, what someone else has done since the annotator looked."""
    seen = request.seen.get(annotator, request.history)
    unseen = entry.history[seen:] if seen is not None else ()
    is_review = request.kind == "review"

    def is_others(item: Labelling) -> bool:
        # Other answers to the same question are meant to be unseen. A difference is reviewed.
        is_peer = not is_review and item.change in {a.change for a in request.answers.values()}
        return not (item.undone or item.source == UPLOAD or item.by == annotator or is_peer)

    for word, value in given.items():
        now = labels_of(entry.sentence, asks)[word]
        if now == value or (asks == "tags" and now and value and labels.agree(now, value)):
            continue
        since = [item for item in unseen if word in item.of(asks)]
        others = list(filter(is_others, since))
        form, field = entry.sentence.forms[word], asks.removesuffix("s")
        state = f"its {field} is now {now}" if now else f"it now has no {field}"
        if others and (now or is_review):
            who = others[-1].by or "Someone"
            raise StaleWriteError(
                f"{who} has changed “{form}” since you were asked: {state}. Your answer, {value}, "
                "was not saved."
            )
        if is_review and not is_due and asks == request.asks and word in request.targets:
            raise StaleWriteError(
                f"The labels behind this review have changed since it was raised. Of “{form}”, "
                f"{state}. Your answer, {value}, was not saved."
            )
