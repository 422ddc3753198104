"""Recording people's labels: answers to requests, direct edits, and what annotation tools send."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from geiton import labels
from geiton.document import Sentence
from geiton.errors import ConflictError, InvalidInputError, NotFoundError, StaleWriteError
from geiton.text.tokenizer import Tokenizer
from geiton_server import questions, queue
from geiton_server.corpus import edits
from geiton_server.corpus.changes import (
    ADDED,
    REVIEW,
    UPLOAD,
    Change,
    Entry,
    Labelling,
    Layer,
    Role,
    Step,
    Undo,
)
from geiton_server.corpus.history import labels_of
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tagsets import AllowedTags
from geiton_server.questions import present_name, refresh
from geiton_server.storage.connection import OUTAGES, Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Answer, Request
from geiton_server.storage.store import Store

# Records people's changes to a corpus, from our own routes and from annotation tools alike.


class Recorded(Struct):
    """What a write did to the corpus."""

    change: int | None
    """The number by which to undo it; null if there was nothing to change."""
    sentences: list[str] = []
    """The ids of the sentences that it labelled or made."""


def record(
    store: Store,
    transaction: Transaction,
    model: Model,
    ledger: Ledger,
    steps: Sequence[Step],
    *,
    source: str,
    by: str | None,
    reference: str | None = None,
    digest: str | None = None,
    token: str | None = None,
) -> int | None:
    """Append steps planned on a ledger opened in this transaction, and have them learned."""
    if not steps:
        return None
    store.models.hold(transaction, model)
    change = Change(
        steps=tuple(steps), source=source, by=by, token=token, reference=reference, digest=digest
    )
    store.jobs.ensure(transaction, "learn", model)
    return store.corpora.append(transaction, model, change)


def record_sentences(
    store: Store,
    transaction: Transaction,
    model: Model,
    sentences: Sequence[Sentence],
    *,
    source: str,
    by: str | None,
    reference: str | None = None,
    role: Role | None = None,
    new_tags: bool = False,
    token: str | None = None,
    document: str = ADDED,
) -> Recorded:
    """Record the labels of sentences, known or new. One transaction takes one such call.

    Under a `reference`, the same labels count once however often they come, and other labels
    replace the earlier ones.
    """
    with store.corpora.open(model, transaction) as ledger:
        allowed = tag_set(store, model, ledger)
        checked = [
            s.with_tags(tag and allowed.check(tag, new=new_tags) for tag in s.tags).with_lemmas(
                lemma and edits.check_lemma(lemma) for lemma in s.lemmas
            )
            for s in sentences
        ]
        steps, ids = edits.label_sentences(ledger, checked, role, document)
        digest = None
        if reference is not None:
            content = msgspec.json.encode([(s.key, s.tags, *s.lemmas) for s in checked])
            digest = hashlib.sha256(content).hexdigest()[:32]
            if (earlier := ledger.references.get(reference)) is not None:
                if ledger.record(earlier).digest == digest:
                    return Recorded(None, ids)
                steps.append(Undo(earlier))
        elif edits.is_repeat(ledger, steps, source, by):
            return Recorded(None, ids)
        change = record(
            store,
            transaction,
            model,
            ledger,
            steps,
            source=source,
            by=by,
            reference=reference,
            digest=digest,
            token=token,
        )
        return Recorded(change, ids)


def withdraw(
    store: Store,
    transaction: Transaction,
    model: Model,
    references: Sequence[str],
    *,
    source: str,
    by: str | None,
    token: str | None = None,
) -> int | None:
    """Undo whatever stands under these references."""
    with store.corpora.open(model, transaction) as ledger:
        numbers = sorted({ledger.references[r] for r in references if r in ledger.references})
        steps = [Undo(number) for number in numbers]
        return record(store, transaction, model, ledger, steps, source=source, by=by, token=token)


def tag_set(store: Store, model: Model, ledger: Ledger) -> AllowedTags:
    return AllowedTags(ledger, model.settings, tags_from_elsewhere(store, model, ledger))


def tags_from_elsewhere(store: Store, model: Model, ledger: Ledger) -> Sequence[str]:
    """Give the live version's tags if it learned from sentences that are not in this corpus."""
    refit = store.versions.live_refit(model)
    if refit is None or not refit.foreign_tags:
        return ()
    tags = list(refit.tags)
    for number, names, undone_by in ledger.renames:
        if undone_by is None and number not in refit.renames:
            tags = [names.get(tag, tag) for tag in tags]
    return tags


def tokenizer_of(store: Store, model: Model) -> Tokenizer:
    """Give the tokenizer that the live version has learned, or else the language's usual one."""
    live = store.taggers.live(model)
    return live.tagger.tokenizer if live else Tokenizer.default(model.settings.language)


# Answers to requests: checking and recording them, and taking them back.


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
        steps = edits.label_words(ledger, entry.id, tags, lemmas)
        if not sent.overwrite:
            _check_unchanged(request, entry, sent.annotator, "tags", tags, is_due=is_due)
            _check_unchanged(request, entry, sent.annotator, "lemmas", lemmas, is_due=is_due)
        change = record(
            store,
            transaction,
            model,
            ledger,
            steps,
            source=REVIEW if request.kind == "review" else questions.ANSWER,
            by=sent.annotator,
            token=sent.token,
            reference=questions.reference(request.id, sent.annotator),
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
    queue.unskip(request, annotator)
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
        answered = questions.answered_request(ledger, number)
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
        steps = edits.undo(ledger, number)
        return record(store, transaction, model, ledger, steps, source="undo", by=by, token=token)


def _settle_afterwards(store: Store, transaction: Transaction, model: Model) -> None:
    """Have the reviews right before the reply. If that fails, the `learn` job does it."""

    def settle() -> None:
        with suppress(NotFoundError, *OUTAGES):
            store.transact(lambda later: questions.settle(store, later, model))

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
        {word: edits.check_lemma(text) for word, text in {**sent.other_lemmas, **lemmas}.items()},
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


# How far annotators agree on the words that several of them have labelled.


class Agreement(Struct):
    """Agreement between annotators. The figures are null until a word has two answers."""

    words: int
    observed: float | None
    """The share of pairs of answers that gave the same tag."""
    alpha: float | None
    """Krippendorff's alpha: 1 is full agreement, 0 is chance."""


def measure_agreement(words: Iterable[Sequence[str]]) -> Agreement:
    """Measure agreement from the tags that each word was given."""
    totals: Counter[str] = Counter()
    compared, matching = 0, 0.0
    for tags in words:
        if len(tags) > 1:
            compared += 1
            totals.update(tags)
            matching += sum(n * (n - 1) for n in Counter(tags).values()) / (len(tags) - 1)
    if not compared:
        return Agreement(0, None, None)
    answers = totals.total()
    observed = matching / answers
    expected = sum(n * (n - 1) for n in totals.values()) / (answers * (answers - 1))
    alpha = None if expected == 1 else (observed - expected) / (1 - expected)
    return Agreement(compared, observed, alpha)
