"""Jobs that study a model or its corpus: scores, audits, features and comparisons."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from geiton import evaluation, formats
from geiton.active import features, simulation
from geiton.active.audit import SpanWord, Suspect, audit
from geiton.active.strategies import SAMPLE_WORDS, Unit, usual_unit
from geiton.document import LEMMAS, Role, Sentence
from geiton.errors import ConflictError
from geiton.results import Alternative, Neighbor
from geiton_server import diffs, questions, queue, refits
from geiton_server.corpus.changes import Entry
from geiton_server.corpus.history import confirmed_words
from geiton_server.corpus.suggestions import suggested_sentences, with_suggestions
from geiton_server.storage.connection import Transaction
from geiton_server.storage.models import Model
from geiton_server.storage.requests import Request
from geiton_worker.runs import Run, task


@task("evaluate")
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
        on, gold = _gold(run, [role] if role else ["test", "dev"], tagger.layers)
    scores = evaluation.evaluate(tagger, gold, progress=run.report)
    about = {"version": served.version.version, "on": on, "trained_on": scores.seen}
    run.finish(lambda _: about | msgspec.to_builtins(scores))


@task("diff")
def diff(
    run: Run, versions: list[int], role: Role | None = None, limit: int = 100, **reading: Any
) -> None:
    store, model = run.store, run.model
    run.report(0, "loading the versions")
    old, new = (
        diffs.VersionTagger(
            number, refits.in_present_names(store, store.taggers.serving(model.name, number))
        )
        for number in versions
    )
    if run.job.file is None:
        with store.corpora.snapshot(model) as ledger:
            sample = diffs.sample_corpus(ledger, old, new, role)
    else:
        name, data = run.file()
        given = formats.read(data, name, model.settings, tokenizer=old.tagger.tokenizer, **reading)
        sample = diffs.sample_file(given, model.settings, old, new)
    result = diffs.diff(old, new, sample, limit, run.report)
    run.finish(lambda _: result)


@task("suggest-features")
def suggest_features(run: Run) -> None:
    _, sentences = _gold(run, ["train"])
    report = features.suggest_features(sentences, run.model.settings, progress=run.report)
    run.finish(lambda _: report)


@task("simulate")
def simulate(
    run: Run,
    strategy: str = "default",
    unit: Unit | None = None,
    budgets: Sequence[int] = (),
    budget_unit: simulation.BudgetUnit = "words",
    seed: int | None = None,
    suggest_features: bool = False,
) -> None:
    settings = run.model.settings
    settings = settings if seed is None else structs.replace(settings, seed=seed)
    _, pool = _gold(run, ["train"])
    test = _labelled(run, "test") or _labelled(run, "dev")
    if not test:
        test, pool = pool[::5], [sentence for place, sentence in enumerate(pool) if place % 5]
    labelled = sum(each.labelled for each in pool) if budget_unit == "words" else len(pool)
    with run.store.corpora.snapshot(run.model) as ledger:
        suggested = with_suggestions(ledger, ledger.labelled())
        suggested += suggested_sentences(ledger, SAMPLE_WORDS, settings.seed)
    live = run.store.taggers.live(run.model)
    result = simulation.simulate(
        simulation.attach_suggestions(pool, [s for s in suggested if s.suggestions], settings),
        test,
        settings,
        strategy=strategy,
        unit=unit or usual_unit(settings.layer()),
        budgets=budgets or sorted({max(labelled // share, 1) for share in (16, 8, 4)}),
        budget_unit=budget_unit,
        patterns=live.tagger.patterns.get(settings.task) if live else None,
        seed=settings.seed,
        suggest_features=suggest_features,
        progress=run.report,
    )
    from geiton.lab import plots  # Workers start sooner without matplotlib.

    picture = plots.draw({strategy: result.points}, format="png")
    run.finish(lambda _: result, run.output("simulation.png", "image/png", picture))


@task("compare")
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


def _labelled(run: Run, role: Role, layers: Sequence[str] = ()) -> list[Sentence]:
    """Give the sentences of a role with labels in one of these layers, or else the main one."""
    wanted = set(layers or [run.model.settings.task])
    with run.store.corpora.snapshot(run.model) as ledger:
        return [each for each in ledger.taught(role) if not wanted.isdisjoint(each.layers)]


def _gold(
    run: Run, roles: Sequence[Role], layers: Sequence[str] = ()
) -> tuple[str, list[Sentence]]:
    """Give the labelled sentences of the first of these roles that has any."""
    for role in roles:
        if sentences := _labelled(run, role, layers):
            return role, sentences
    raise ConflictError(
        f"Model {run.model.name!r} has no labelled {' or '.join(roles)} sentences. Upload some to "
        f"its corpus, with the role {roles[0]}."
    )


# Audits a corpus, and turns the likeliest errors into review requests.


class Finding(Struct, kw_only=True):
    """A doubted label. `index` counts the sentence's words from 0."""

    layer: str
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
    """For an entity, all its words. For an arc, all whose arcs must change with it."""


class LemmaFinding(Finding, kw_only=True):
    """A doubted lemma; `suggestion` is the lemma that other uses of the form and tag have."""

    lemma: str


class Audited(Struct):
    queued: int
    suspects: list[TagFinding]
    lemma_conflicts: list[LemmaFinding]


@task("audit")
def audit_labels(run: Run, count: int = 50, layer: str | None = None) -> None:
    store, model = run.store, run.model
    tags = layer if layer and layer != LEMMAS else model.settings.task
    with store.corpora.snapshot(model) as ledger:
        entries, renames = ledger.labelled(), questions.standing_renames(ledger)
    suspects = audit(
        [entry.sentence for entry in entries],
        model.settings,
        layer=layer,
        confirmed={n: confirmed_words(entry, tags) for n, entry in enumerate(entries)},
        confirmed_lemmas={n: confirmed_words(entry, LEMMAS) for n, entry in enumerate(entries)},
        limit=count,
        progress=run.report,
    )
    found = [(entries[s.sentence], LEMMAS if s.kind == "lemma" else tags, s) for s in suspects]

    def enqueue(transaction: Transaction) -> Audited:
        with store.corpora.open(model) as ledger:
            present = ledger.fetch(entry.id for entry, _, _ in found)
            # The audit took a while, and people may have confirmed some of these since.
            reviews = [
                _review(model, entry, name, suspect, renames)
                for entry, name, suspect in found
                if entry.id in present
                and suspect.word not in confirmed_words(present[entry.id], name)
            ]
            queued = queue.enqueue(store, transaction, model, ledger, reviews)
        findings = [_finding(*each) for each in found]
        return Audited(
            queued,
            [finding for finding in findings if isinstance(finding, TagFinding)],
            [finding for finding in findings if isinstance(finding, LemmaFinding)],
        )

    run.finish(enqueue)


def _finding(entry: Entry, layer: str, suspect: Suspect) -> Finding:
    shared: dict[str, Any] = {
        "layer": layer,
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


def _review(
    model: Model, entry: Entry, layer: str, suspect: Suspect, renames: tuple[int, ...]
) -> Request:
    word, score = suspect.word, suspect.score
    if suspect.lemma_suggestion:
        offers = {word: questions.offer(suspect.lemma_suggestion, score)}
    else:
        offers = {
            part.word: questions.offer(
                part.suggestion,
                score,
                [Alternative(part.tag, 1 - score)] if part.tag else [],
                suspect.neighbors if part.word == word else (),
            )
            for part in suspect.span or [SpanWord(word, suspect.tag, suspect.suggestion)]
        }
    return questions.new_review(model, entry, layer, offers, suspect.reason, renames=renames)
