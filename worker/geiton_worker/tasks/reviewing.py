"""Audits a corpus, and turns the likeliest errors into review requests."""

from typing import Any

from msgspec import Struct

from geiton.active.audit import SpanWord, Suspect, audit
from geiton.results import Alternative, Neighbor
from geiton.server.annotation import asking, questions
from geiton.server.ledger.changes import REVIEW
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.reading import confirmed_words
from geiton.server.ledger.state import Ledger
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request
from geiton_worker.runs import Run


class Finding(Struct, kw_only=True):
    """A doubted label. `index` counts the sentence's words from 0."""

    sentence: str
    sent_id: str | None
    index: int
    form: str
    tag: str
    suggestion: str
    score: float
    reason: str


class TagFinding(Finding, kw_only=True):
    neighbors: tuple[Neighbor, ...]
    span: tuple[SpanWord, ...]
    """For an entity, all its words."""


class LemmaFinding(Finding, kw_only=True):
    """A doubted lemma; `suggestion` is the lemma that other uses of the form and tag have."""

    lemma: str


class Audited(Struct):
    queued: int
    suspects: list[TagFinding]
    lemma_conflicts: list[LemmaFinding]


def audit_labels(run: Run, count: int = 50) -> None:
    store, model = run.store, run.model
    with store.corpora.open(model) as ledger:
        entries, renames = ledger.labelled(), questions.standing_renames(ledger)
        confirmed = {place: confirmed_words(ledger, entry) for place, entry in enumerate(entries)}
    suspects = audit(
        [entry.sentence for entry in entries],
        model.settings,
        confirmed=confirmed,
        confirmed_lemmas=dict(enumerate(map(_confirmed_lemmas, entries))),
        limit=count,
        progress=run.report,
    )
    found = [(entries[suspect.sentence], suspect) for suspect in suspects]

    def queue(transaction: Transaction) -> Audited:
        with store.corpora.open(model) as ledger:
            ledger.fetch([entry.id for entry, _ in found])
            # The audit took a while, and people may have settled some of these since.
            reviews = [
                _review(model, entry, suspect, renames)
                for entry, suspect in found
                if not _is_settled(ledger, entry.id, suspect)
            ]
            queued = asking.enqueue(store, transaction, model, ledger, reviews)
        findings = [_finding(*pair) for pair in found]
        return Audited(
            queued,
            [finding for finding in findings if isinstance(finding, TagFinding)],
            [finding for finding in findings if isinstance(finding, LemmaFinding)],
        )

    run.finish(queue)


def _confirmed_lemmas(entry: Entry) -> set[int]:
    """Find the words whose lemma was last given in a review."""
    last = {word: item for item in entry.history if not item.undone for word in item.lemmas}
    return {word for word, item in last.items() if item.source == REVIEW}


def _is_settled(ledger: Ledger, entry_id: str, suspect: Suspect) -> bool:
    entry = ledger.entries.get(entry_id)
    if entry is None:
        return True
    is_lemma = suspect.kind == "lemma"
    return suspect.word in (
        _confirmed_lemmas(entry) if is_lemma else confirmed_words(ledger, entry)
    )


def _finding(entry: Entry, suspect: Suspect) -> Finding:
    shared: dict[str, Any] = {
        "sentence": entry.id,
        "sent_id": entry.sentence.sent_id,
        "index": suspect.word,
        "form": entry.sentence.forms[suspect.word],
        "tag": suspect.tag,
        "score": suspect.score,
        "reason": suspect.reason,
    }
    if suspect.lemma and suspect.lemma_suggestion:
        return LemmaFinding(**shared, suggestion=suspect.lemma_suggestion, lemma=suspect.lemma)
    return TagFinding(
        **shared, suggestion=suspect.suggestion, neighbors=suspect.neighbors, span=suspect.span
    )


def _review(model: Model, entry: Entry, suspect: Suspect, renames: tuple[int, ...]) -> Request:
    word, score, reason = suspect.word, suspect.score, suspect.reason
    if suspect.lemma_suggestion:
        offer = questions.offered_lemma(entry, word, suspect.lemma_suggestion, score)
        return questions.review(
            model, entry, [word], reason, [offer], renames=renames, asks="lemmas"
        )
    span = suspect.span or [SpanWord(word, suspect.tag, suspect.suggestion)]
    offers = [
        questions.offered(
            entry.sentence.forms[part.word],
            part.suggestion,
            score,
            [Alternative(part.tag, 1 - score)] if part.tag else [],
            suspect.neighbors if part.word == word else (),
        )
        for part in span
    ]
    targets = [part.word for part in span]
    return questions.review(model, entry, targets, reason, offers, renames=renames)
