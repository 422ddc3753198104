"""Recording people's labels: answers to requests, direct edits, and what annotation tools send."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain
from typing import NoReturn

import msgspec
from msgspec import Struct

from geiton.document import LEMMAS, MORPHOLOGY, UNNAMED, Role, Sentence
from geiton.entities import OUTSIDE
from geiton.errors import ConflictError, InvalidInputError, NotFoundError, StaleWriteError
from geiton.layers import WordLabels, kind_of
from geiton.settings import Layer
from geiton.text.tokenizer import Tokenizer
from geiton_server import patterns, questions, queue
from geiton_server.corpus import edits, suggestions
from geiton_server.corpus.changes import (
    ADDED,
    ANSWER,
    REVIEW,
    UPLOAD,
    Change,
    Contest,
    Entry,
    Labelling,
    LayerLabels,
    Step,
    Undo,
)
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.tagsets import AllowedTags
from geiton_server.questions import refresh
from geiton_server.readings import visible_sentence
from geiton_server.storage.connection import OUTAGES, Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Answer, Request
from geiton_server.storage.store import Store


class Recorded(Struct):
    """What a write did to the corpus."""

    change: int | None
    """The number by which to undo it; null if there was nothing to change."""
    sentences: list[str] = []
    """The ids of the sentences that it labelled or made."""
    job: str | None = None
    """With status 202, the job that is rewriting the rest of the sentences that it reaches."""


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
    contests: tuple[Contest, ...] = (),
) -> int | None:
    """Append steps planned on a ledger opened in this transaction, and have them learned."""
    if not steps:
        return None
    store.models.hold(transaction, model)
    change = Change(
        steps=tuple(steps),
        source=source,
        by=by,
        token=token,
        reference=reference,
        digest=digest,
        contests=contests,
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
    may_change_gold: bool = True,
    replaces: bool = False,
) -> Recorded:
    """Record the labels of sentences, known or new. One transaction takes one such call.

    Under a `reference`, the same labels count once however often they come, and other labels
    replace the earlier ones.
    """
    with store.corpora.open(model, transaction) as ledger:
        checker = LabelChecker(store, model, ledger, new_tags=new_tags)
        checked = [checker.sentence(sentence) for sentence in sentences]
        unasked = None if may_change_gold else source
        steps, ids = edits.label_sentences(
            ledger, checked, role, document, unasked, replaces=replaces
        )
        digest = None
        if reference is not None:
            content = msgspec.json.encode(list(map(_content, checked)))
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


def _content(sentence: Sentence) -> tuple[object, ...]:
    others = sorted(
        item for item in sentence.layers.items() if item[0] not in (sentence.main, LEMMAS)
    )
    return sentence.key, sentence.tags, *sentence.lemmas, *others


class LabelChecker:
    """Gives labels that people send their one spelling, or refuses them, in any layer."""

    def __init__(self, store: Store, model: Model, ledger: Ledger, *, new_tags: bool) -> None:
        self._task, self._new_tags = model.settings.task, new_tags
        self.allowed = cache(partial(tag_set, store, model, ledger))

    def label(self, layer: str, label: str | None) -> str | None:
        return None if label is None else self.allowed(layer).check(label, new=self._new_tags)

    def labels(self, given: LayerLabels) -> LayerLabels:
        return {
            n: {w: self.label(n, label) for w, label in own.items()} for n, own in given.items()
        }

    def sentence(self, sentence: Sentence) -> Sentence:
        columns = sentence.named(self._task).layers.items()
        layers = {n: tuple(self.label(n, label or None) for label in own) for n, own in columns}
        return replace(sentence, layers=layers, main=self._task)


def tag_set(store: Store, model: Model, ledger: Ledger, layer: str | None = None) -> AllowedTags:
    allowed = AllowedTags(ledger, layer, tags_from_elsewhere(store, model, ledger, layer))
    allowed.add(patterns.tags_of(model, ledger, layer))
    return allowed


def tags_from_elsewhere(
    store: Store, model: Model, ledger: Ledger, layer: str | None = None
) -> Sequence[str]:
    """Give the live version's tags, if it learned them from sentences outside the corpus."""
    name, refit = model.settings.layer(layer).name, store.versions.live_refit(model)
    fitted = refit.layers.get(name) if refit else None
    if not (refit and fitted) or (
        fitted.digest is not None and not (model.base or refit.base_examples)
    ):
        return ()
    tags = list(fitted.tags)
    for rename in ledger.tag_history.standing_renames(name):
        if rename.change not in refit.renames:
            tags = [rename.names.get(tag, tag) for tag in tags]
    return tags


def is_blank(store: Store, model: Model) -> bool:
    """Tell whether nothing has fixed a model's task yet, so that its first labels may."""
    if model.settings.task != MORPHOLOGY or model.settings.column or model.base:
        return False
    with store.corpora.open(model) as ledger:
        return not (ledger.has_tags or store.versions.aliases(model))


def tokenizer_of(store: Store, model: Model) -> Tokenizer:
    """Give the tokenizer that the live version has learned, or else the language's usual one."""
    live = store.taggers.live(model)
    is_learned = live and any(each.examples for each in live.tagger.predictors.values())
    return (
        live.tagger.tokenizer if live and is_learned else Tokenizer.default(model.settings.language)
    )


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
    """What an annotator sends. The layer `UNNAMED` is that of the tags which the request shows."""

    annotator: str
    targets: Mapping[str, Sequence[str | None]]
    """By layer, a label for each target."""
    others: LayerLabels = field(default_factory=dict)
    """Labels for other words."""
    spans: Sequence[tuple[int, int, str]] | None = None
    """In place of the targets' tags, entities: each a start and an end in the text, and a type."""
    new_tags: bool = False
    overwrite: bool = False
    """Whether it may overrule what has been done since the request was claimed."""
    token: str | None = None


def answer(
    store: Store, transaction: Transaction, model: Model, request_id: str, sent: Submission
) -> Answered:
    """Record an answer. One that comes after its lease has run out still counts."""
    request = store.requests.get(model, request_id, transaction)
    with store.corpora.open(model, transaction) as ledger:
        entry = ledger.entries.get(request.entry)
        if sent.spans is not None:
            seen = visible_sentence(ledger, request, entry or _gone())
            sent = _with_tags(sent, request, seen, model.settings.layer(request.layer))
        given = _labels_of(request, sent)
        is_due = refresh(store, model, ledger, request)
        if entry:
            given = edits.with_whole_arcs(entry, given)
        labels = _checked(
            LabelChecker(store, model, ledger, new_tags=sent.new_tags), ledger, request, given
        )
        if (earlier := request.answers.get(sent.annotator)) is not None:
            if earlier.labels != labels:
                raise ConflictError(
                    f"{sent.annotator!r} has answered this request with other tags or lemmas. "
                    "Undo that answer first."
                )
            return Answered(request.id, earlier.change, duplicate=True)
        entry = entry or _gone()
        seen = visible_sentence(ledger, request, entry)
        steps = edits.label_words(ledger, entry.id, labels, seen)
        for layer in map(model.settings.layer, () if sent.overwrite else labels):
            # A change to one word of an entity takes others along.
            reached = kind_of(layer).complete(
                seen.forms, seen.labels(layer.name), labels[layer.name]
            )
            _check_unchanged(request, entry, sent.annotator, layer, reached, is_due=is_due)
        change = record(
            store,
            transaction,
            model,
            ledger,
            steps,
            source=REVIEW if request.kind == "review" else ANSWER,
            by=sent.annotator,
            token=sent.token,
            reference=questions.reference(request.id, sent.annotator),
            contests=_contests(ledger, request, entry, labels),
        )
    assert change is not None
    request.answers[sent.annotator] = Answer(labels, change)
    request.claims.pop(sent.annotator, None)
    store.requests.save(transaction, model, request)
    if len(request.answers) > 1 or request.parent:
        _update_reviews_afterwards(store, transaction, model)
    return Answered(request.id, change, duplicate=False)


def _contests(
    ledger: Ledger, request: Request, entry: Entry, labels: LayerLabels
) -> tuple[Contest, ...]:
    if not request.guess:
        return ()
    layer, guess = (
        ledger.settings.layer(request.layer),
        dict(zip(request.targets, request.guess, strict=True)),
    )
    uploaded = suggestions.suggestions_for(ledger, [entry])[entry.id]
    return tuple(suggestions.contests(layer, labels.get(layer.name, {}), guess, uploaded))


def _gone() -> NoReturn:
    raise ConflictError(
        "The request's sentence has been split, merged or taken back. Claim another."
    )


def _with_tags(sent: Submission, request: Request, seen: Sentence, layer: Layer) -> Submission:
    """Turn an answer's spans into tags: for the targets, and for any other word in a span."""
    if layer.kind != "span":
        raise InvalidInputError(f"The layer {layer.name} holds no spans. Give `tags` or `lemmas`.")
    tags, held = edits.tags_of_spans(seen, sent.spans or ()), seen.labels(layer.name)
    beside = {
        word: tag
        for word, tag in enumerate(tags)
        if word not in request.targets and tag not in (OUTSIDE, held[word])
    }
    others = {**sent.others, UNNAMED: {**beside, **sent.others.get(UNNAMED, {})}}
    targets = {**sent.targets, UNNAMED: [tags[word] for word in request.targets]}
    return replace(sent, targets=targets, others=others)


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
    _update_reviews_afterwards(store, transaction, model)
    with store.corpora.open(model, transaction) as ledger:
        steps = edits.undo(ledger, number)
        return record(store, transaction, model, ledger, steps, source="undo", by=by, token=token)


def _update_reviews_afterwards(store: Store, transaction: Transaction, model: Model) -> None:
    """Have the reviews right before the reply. If that fails, the `learn` job does it."""

    def update() -> None:
        with suppress(NotFoundError, *OUTAGES):
            store.transact(lambda later: questions.update_reviews(store, later, model))

    transaction.afterwards.append(update)


def _labels_of(request: Request, sent: Submission) -> LayerLabels:
    """Give an answer's labels by layer and word, or refuse one that does not fit its request."""
    labels: LayerLabels = {}
    for name, values in sent.targets.items():
        noun = "lemma" if name == LEMMAS else "tag"
        if values and len(values) != len(request.targets):
            raise InvalidInputError(
                f"The request has {len(request.targets)} target(s) and the answer {len(values)} "
                f"{noun}(s). Give one {noun} for each target, in order."
            )
        if own := {w: label for w, label in zip(request.targets, values, strict=False) if label}:
            labels[request.tag_layer if name == UNNAMED else name] = dict(own)
    if labels.keys().isdisjoint([request.layer, request.tag_layer]):
        asked = "tags" if request.layer == request.task else request.layer
        raise InvalidInputError(f"The request asks for {asked}. Give one for each target.")
    for name, others in sent.others.items():
        held = labels.setdefault(request.tag_layer if name == UNNAMED else name, {})
        for word in held.keys() & others.keys():
            raise InvalidInputError(f"Word {word} is a target, so its label is given twice.")
        held.update(others)
    return {name: own for name, own in labels.items() if own}


def _checked(
    checker: LabelChecker, ledger: Ledger, request: Request, labels: LayerLabels
) -> LayerLabels:
    # A review may offer a tag that no word has any longer.
    checker.allowed(request.layer).add(filter(None, request.doubted))
    checker.allowed(request.layer).add(filter(None, chain(*request.opinions.values())))
    for layer, offers in request.suggestion.items():
        for offer in offers:
            checker.allowed(layer).add([offer.label, *(a.tag for a in offer.alternatives)])

    def present_name(layer: str, label: str) -> str:
        """A tag may have been renamed while the request was on the annotator's screen."""
        allowed = checker.allowed(layer)
        label = kind_of(allowed.layer).check(label)
        renamed = ledger.tag_history.present_name(layer, label)
        is_outdated = renamed != label and not allowed.allows(label) and allowed.allows(renamed)
        return renamed if is_outdated else label

    return checker.labels(
        {n: {w: v and present_name(n, v) for w, v in own.items()} for n, own in labels.items()}
    )


def _check_unchanged(
    request: Request,
    entry: Entry,
    annotator: str,
    layer: Layer,
    given: WordLabels,
    *,
    is_due: bool,
) -> None:
    """Refuse to overrule, unawares, what has been done since the annotator looked.

    Their own later work counts too, since a client may hold several requests of one sentence.
    """
    seen = request.seen.get(annotator, request.history)
    unseen = entry.history[seen:] if seen is not None else ()
    is_review = request.kind == "review"

    def is_unseen(item: Labelling) -> bool:
        # Other answers to the same question are meant to be unseen. A difference is reviewed.
        is_peer = not is_review and item.change in {a.change for a in request.answers.values()}
        return not (item.undone or item.source == UPLOAD or is_peer)

    for word, value in given.items():
        now = entry.sentence.labels(layer.name)[word]
        if now == value or (now and value and kind_of(layer).agree(now, value)):
            continue
        since = [item for item in unseen if word in item.of(layer.name)]
        others = list(filter(is_unseen, since))
        form, noun = entry.sentence.forms[word], kind_of(layer).noun
        state = f"its {noun} is now {now}" if now else f"it now has no {noun}"
        if others and (now or is_review):
            by = others[-1].by
            who = "You have" if by == annotator else f"{by or 'Someone'} has"
            raise StaleWriteError(
                f"{who} changed “{form}” since you were asked: {state}. Your answer, {value}, "
                "was not saved."
            )
        if is_review and not is_due and layer.name == request.layer and word in request.targets:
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
