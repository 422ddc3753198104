"""Audits a corpus, and turns the likeliest errors into review requests."""

from msgspec import Struct

from geiton.active.audit import Suspect, audit
from geiton.results import Neighbor
from geiton.server.annotation import asking
from geiton.server.ledger.entries import Entry
from geiton.server.ledger.reading import confirmed_words
from geiton.server.storage.connection import Transaction
from geiton.server.storage.models import Model
from geiton.server.storage.requests import Request
from geiton_worker.runs import Run


class Finding(Struct):
    """A doubted label. `index` counts the sentence's words from 0."""

    sentence: str
    sent_id: str | None
    index: int
    form: str
    tag: str
    suggestion: str
    score: float
    reason: str
    neighbors: tuple[Neighbor, ...]


class Audited(Struct):
    queued: int
    suspects: list[Finding]


def audit_labels(run: Run, count: int = 50) -> None:
    store, model = run.store, run.model
    with store.corpora.open(model) as ledger:
        entries = [entry for entry in ledger.in_role("train") if entry.sentence.labelled]
        confirmed = {place: confirmed_words(ledger, entry) for place, entry in enumerate(entries)}
    suspects = audit(
        [entry.sentence for entry in entries],
        model.settings,
        confirmed=confirmed,
        limit=count,
        progress=run.report,
    )
    findings = [_finding(entries[suspect.sentence], suspect) for suspect in suspects]

    def queue(transaction: Transaction) -> Audited:
        with store.corpora.open(model) as ledger:
            # The audit took a while, and people may have settled some of these since.
            reviews = [
                _review(model, finding)
                for finding in findings
                if finding.sentence in ledger.entries
                and finding.index not in confirmed_words(ledger, ledger.entries[finding.sentence])
            ]
            return Audited(asking.enqueue(store, transaction, model, ledger, reviews), findings)

    run.finish(queue)


def _finding(entry: Entry, suspect: Suspect) -> Finding:
    return Finding(
        entry.id,
        entry.sentence.sent_id,
        suspect.word,
        entry.sentence.forms[suspect.word],
        suspect.tag,
        suspect.suggestion,
        suspect.score,
        suspect.reason,
        suspect.neighbors,
    )


def _review(model: Model, found: Finding) -> Request:
    offer = asking.offered(found.form, found.suggestion, [found.tag], found.score, found.neighbors)
    return asking.review(model, found.sentence, found.index, found.tag, found.reason, offer)
