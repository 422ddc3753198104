"""The two speeds of learning: answers join the memory at once, and a refit comes now and then."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from msgspec import Struct, structs

from geiton.active.stopping import agreement
from geiton.corpus import Sentence
from geiton.engines.corpus_work import corpus_work
from geiton.errors import ConflictError, NotFoundError
from geiton.runtime.progress import portion
from geiton.server import promotion
from geiton.server.annotation import asking
from geiton.server.ledger.changes import ROLES
from geiton.server.storage.connection import Transaction
from geiton.server.storage.curves import Measurement
from geiton.server.storage.taggers import Served
from geiton.server.storage.versions import LIVE, Origin, Refit, Scores
from geiton.tagger import Tagger
from geiton_worker.runs import Run

FIRST_FIT_LABELS = 500
"""A first version from so few labels is fitted on the spot, so that answers take effect at once."""
FIRST_FIT_SENTENCES = 1000
"""The unlabelled sentences that it reads, however large the pool."""


class TrainResult(Struct):
    version: int
    live: bool
    reason: str
    examples: int
    scores: Scores


@dataclass(frozen=True)
class _Candidate:
    refit: Refit
    objection: str | None
    agreement: float | None
    teacher: str | None


def train(
    run: Run, seed: int | None = None, promote: str = "unless-worse", teacher: str | None = None
) -> None:
    origin: Origin = "automatic" if run.job.background else "train"
    if origin == "automatic":
        teacher = _standing_teacher(run)
    candidate = _fit(run, origin, seed=seed, teacher=teacher)
    run.finish(partial(_publish, run, candidate, promote))


def _standing_teacher(run: Run) -> str | None:
    """A refit without the teacher would forget what it taught; but a teacher may have gone."""
    name = run.store.models.state(run.model).teacher
    with suppress(NotFoundError):
        if name and run.store.versions.live(run.store.models.get(name)):
            return name
    return None


def learn(run: Run) -> None:
    """Bring people's newest labels into the live version, and start a refit if one is due."""
    with run.store.corpora.open(run.model) as ledger:
        can_start = 0 < ledger.training_labels <= FIRST_FIT_LABELS and ledger.labels_since(0)
    if can_start and run.store.versions.alias(run.model, LIVE) is None:
        candidate = _fit(run, "automatic", quick=True)
        run.finish(partial(_publish, run, candidate, "if-first"))
    else:
        run.finish(partial(_amend, run))


def _amend(run: Run, transaction: Transaction) -> dict[str, object]:
    store, model = run.store, run.model
    transaction.watch(model.keys.aliases)
    live, state = store.versions.live(model), store.models.state(model)
    with store.corpora.open(model) as ledger:
        if live and (corrections := ledger.corrections_since(live.revision)):
            live = store.versions.add_corrections(
                transaction, model, live, corrections, ledger.revision
            )
            store.versions.point(transaction, model, LIVE, live)
        remaining = promotion.labels_until_refit(store, model, ledger)
        lacks_version = live is None and ledger.labels_since(state.refit_revision)
        if ledger.training_labels and (remaining == 0 or lacks_version):
            store.jobs.ensure(transaction, "train", model)
            store.models.note(transaction, model, refit_revision=ledger.revision)
    return {"version": live and live.version}


@corpus_work()
def _fit(
    run: Run,
    origin: Origin,
    *,
    seed: int | None = None,
    teacher: str | None = None,
    quick: bool = False,
) -> _Candidate:
    store, model = run.store, run.model
    with store.corpora.open(model) as ledger:
        revision = ledger.revision
        sentences, dev, test = (ledger.sentences(role) for role in ROLES)
    if not any(sentence.labelled for sentence in sentences):
        raise ConflictError(
            f"Model {model.name!r} has no labelled training words. Upload a labelled file, or "
            "answer some requests."
        )
    if quick:
        sentences = [s for n, s in enumerate(sentences) if s.labelled or n < FIRST_FIT_SENTENCES]
    tagger = Tagger.fit(
        sentences,
        model.settings if seed is None else structs.replace(model.settings, seed=seed),
        dev=dev,
        progress=portion(run.report, 0, 0.9),
        quick=quick,
        teacher=store.taggers.serving(teacher).tagger if teacher else None,
    )
    run.report(0.9, "scoring")
    on_dev = promotion.accuracy(promotion.hits(tagger, dev))
    scores = Scores(
        dev=on_dev,
        held_out=tagger.held_out_accuracy if on_dev is None else None,
        test=promotion.accuracy(promotion.hits(tagger, test)),
    )
    live = run.patiently(lambda: store.taggers.live(model))
    objection = _objection(run, tagger, scores, live, dev) if live else None
    stability = agreement(live.tagger, tagger, sentences) if live else None
    run.report(0.97, "saving")
    refit = run.patiently(lambda: store.versions.stage(tagger, origin, revision, scores))
    return _Candidate(refit, objection, stability, teacher)


def _objection(
    run: Run, tagger: Tagger, scores: Scores, live: Served, dev: Sequence[Sentence]
) -> str | None:
    if scores.dev is not None:
        return promotion.objection_on_dev(
            promotion.hits(tagger, dev), promotion.hits(live.tagger, dev)
        )
    before = run.patiently(lambda: run.store.versions.refit(run.model, live.version.refit))
    return promotion.objection_without_dev(scores, before.scores, before.examples)


def _publish(
    run: Run, candidate: _Candidate, promote: str, transaction: Transaction
) -> TrainResult:
    store, model, refit = run.store, run.model, candidate.refit
    # An answer that reaches the old live version meanwhile moves this alias, and we go round again.
    transaction.watch(model.keys.aliases, model.keys.state)
    state = store.models.state(model)
    with store.corpora.open(model) as ledger:
        corrections = ledger.corrections_since(refit.revision)
        version = store.versions.add_refit(transaction, model, refit, corrections, ledger.revision)
        goes_live, reason = _verdict(run, candidate, promote, paused=state.paused)
        if goes_live:
            store.versions.point(transaction, model, LIVE, version)
            store.models.note(transaction, model, teacher=candidate.teacher)
            if store.requests.count_open(model):
                asking.top_up(store, transaction, model, ledger)
    store.models.note(
        transaction,
        model,
        refit_revision=max(refit.revision, state.refit_revision),
        paused=state.paused and refit.origin == "automatic",
    )
    point = Measurement(
        version=version.version,
        labelled=refit.examples,
        accuracy=refit.scores.dev,
        held_out=refit.scores.held_out,
        agreement=candidate.agreement,
    )
    store.curves.extend(transaction, model, point)
    if refit.origin == "automatic":
        # Pruning must see the alias where this transaction leaves it.
        transaction.afterwards.append(partial(_prune, run))
    return TrainResult(version.version, goes_live, reason, refit.examples, refit.scores)


def _verdict(run: Run, candidate: _Candidate, promote: str, *, paused: bool) -> tuple[bool, str]:
    if promote == "never":
        return False, "It was trained with `promote: never`."
    if run.store.versions.alias(run.model, LIVE) is None:
        return True, "It is the first to go live."
    if promote == "always":
        return True, "It was trained with `promote: always`."
    if promote == "if-first":
        return False, "Another version went live first."
    if paused and candidate.refit.origin == "automatic":
        return False, "A rollback has paused automatic refits."
    if candidate.objection:
        return False, f"{candidate.objection} To serve it all the same, point `live` at it."
    return True, "It is not clearly worse than the version before."


def _prune(run: Run) -> None:
    if run.store.jobs.has_open(run.model, "tag"):
        return  # That job's parts name a version; the next refit will tidy up.
    keep = run.model.loop.keep_refits
    run.store.transact(lambda t: run.store.versions.prune(t, run.model, keep, "automatic"))
