"""Jobs that study a model or its corpus: scores, audits, features and comparisons."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from geiton import evaluation, formats
from geiton.active import features, simulation
from geiton.active.audit import SpanWord, Suspect, audit
from geiton.active.strategies import Unit, usual_unit
from geiton.document import Sentence
from geiton.errors import ConflictError
from geiton.results import Alternative, Neighbor
from geiton_server import questions, queue
from geiton_server.corpus.changes import REVIEW, Entry, Role
from geiton_server.corpus.export import confirmed_words
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Request
from geiton_worker.runs import Run

# Jobs that measure a model or its corpus, and change nothing.


def evaluate(
    run: Run,
    version: int | str | None = None,
    role: Role | None = None,
    **reading: Any,
) -> None:
    served = run.store.taggers.serving(run.model.name, version)
    tagger = served.tagger.for_corpus()
    if run.job.file is not None:
        on, data = run.file()
        gold = formats.read(data, on, tagger.settings, tokenizer=tagger.tokenizer, **reading)
    else:
        on, gold = _gold(run, [role] if role else ["test", "dev"])
    scores = msgspec.to_builtins(evaluation.evaluate(tagger, gold, progress=run.report))
    trained_on = sum(tagger.has_learned(sentence.forms) for sentence in gold if sentence.labelled)
    about = {"version": served.version.version, "on": on, "trained_on": trained_on}
    run.finish(lambda _: about | scores)


def suggest_features(run: Run) -> None:
    _, sentences = _gold(run, ["train"])
    report = features.suggest_features(sentences, run.model.settings, progress=run.report)
    run.finish(lambda _: report)


def simulate(
    run: Run,
    strategy: str = "default",
    unit: Unit | None = None,
    budgets: Sequence[int] = (),
    seed: int | None = None,
    suggest_features: bool = False,
) -> None:
    settings = run.model.settings
    settings = settings if seed is None else structs.replace(settings, seed=seed)
    _, pool = _gold(run, ["train"])
    test = _labelled(run, "test") or _labelled(run, "dev")
    if not test:
        test, pool = pool[::5], [sentence for place, sentence in enumerate(pool) if place % 5]
    labelled = sum(sentence.labelled for sentence in pool)
    result = simulation.simulate(
        pool,
        test,
        settings,
        strategy=strategy,
        unit=unit or usual_unit(settings),
        budgets=budgets or sorted({max(labelled // share, 1) for share in (16, 8, 4)}),
        seed=settings.seed,
        suggest_features=suggest_features,
        progress=run.report,
    )
    from geiton.lab import plots  # Workers start sooner without matplotlib.

    picture = plots.draw({strategy: result.points}, format="png")
    run.finish(lambda _: result, run.output("simulation.png", "image/png", picture))


def compare(
    run: Run, methods: Sequence[str] | None = None, sizes: Sequence[int] | None = None
) -> None:
    from geiton.lab import comparison, plots

    _, train = _gold(run, ["train"])
    test = _labelled(run, "test") or _labelled(run, "dev") or None
    result = comparison.compare(
        train, test, run.model.settings, methods=methods, sizes=sizes, progress=run.report
    )
    picture = plots.curve_svg(result)
    run.finish(lambda _: result, run.output("comparison.svg", "image/svg+xml", picture))


def _labelled(run: Run, role: Role) -> list[Sentence]:
    with run.store.corpora.open(run.model) as ledger:
        return [sentence for sentence in ledger.taught(role) if sentence.labelled]


def _gold(run: Run, roles: Sequence[Role]) -> tuple[str, list[Sentence]]:
    """Give the labelled sentences of the first of these roles that has any."""
    for role in roles:
        if sentences := _labelled(run, role):
            return role, sentences
    raise ConflictError(
        f"Model {run.model.name!r} has no labelled {' or '.join(roles)} sentences. Upload some to "
        f"its corpus, with the role {roles[0]}."
    )


# Audits a corpus, and turns the likeliest errors into review requests.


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

    def enqueue(transaction: Transaction) -> Audited:
        with store.corpora.open(model) as ledger:
            ledger.fetch([entry.id for entry, _ in found])
            # The audit took a while, and people may have settled some of these since.
            reviews = [
                _review(model, entry, suspect, renames)
                for entry, suspect in found
                if not _is_settled(ledger, entry.id, suspect)
            ]
            queued = queue.enqueue(store, transaction, model, ledger, reviews)
        findings = [_finding(*pair) for pair in found]
        return Audited(
            queued,
            [finding for finding in findings if isinstance(finding, TagFinding)],
            [finding for finding in findings if isinstance(finding, LemmaFinding)],
        )

    run.finish(enqueue)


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
        return questions.new_review(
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
    return questions.new_review(model, entry, targets, reason, offers, renames=renames)
