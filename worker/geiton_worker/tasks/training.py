"""The two speeds of learning: answers join the memory at once, and a refit comes now and then."""

from contextlib import suppress
from functools import partial

from msgspec import structs

from geiton.active.self_training import SelfTeacher, self_teacher
from geiton.active.stopping import agreement
from geiton.errors import ConflictError, NotFoundError
from geiton.runtime.progress import portion
from geiton.server import promotion, refitting, scoring
from geiton.server.annotation import asking, disputes
from geiton.server.promotion import Contender, Policy
from geiton.server.refitting import FitInputs
from geiton.server.storage.connection import Transaction
from geiton.server.storage.versions import LIVE, Origin
from geiton.tagger import Tagger
from geiton_worker.runs import Run

FIRST_FIT_LABELS = 500
"""A first version from so few labels is fitted on the spot, so that answers take effect at once."""
FIRST_FIT_RAW_WORDS = 15_000
TAUGHT = "taught"
"""The alias of the version that a `teach` job made, whose encoder later refits start from."""


def train(
    run: Run, seed: int | None = None, promote: Policy = "unless-worse", teacher: str | None = None
) -> None:
    origin: Origin = "automatic" if run.job.background else "train"
    if origin == "automatic":
        teacher = _standing_teacher(run)
    _refit(run, origin, promote, seed=seed, teacher=teacher)


def train_on_base(run: Run) -> None:
    """Refit after a change of base. It is a person's wish, so a rollback does not hold it back."""
    _refit(run, "train", "unless-worse", teacher=_standing_teacher(run))


def learn(run: Run) -> None:
    """Bring people's newest labels into the live version, and start a refit if one is due."""
    store, model = run.store, run.model
    run.commit(lambda transaction, _: disputes.settle(store, transaction, model))
    with store.corpora.open(model) as ledger:
        is_small = 0 < ledger.training_labels <= FIRST_FIT_LABELS and not model.base
        starts = is_small and store.versions.alias(model, LIVE) is None and ledger.labels_since(0)
    if starts:
        _refit(run, "automatic", "if-first", quick=True)
    else:
        run.finish(partial(_amend, run))


def conclude(
    run: Run,
    tagger: Tagger,
    inputs: FitInputs,
    promote: Policy = "unless-worse",
    *,
    alias: str | None = None,
    origin: Origin = "train",
    teacher: str | None = None,
) -> None:
    """Score and store a tagger that was fitted on `inputs`, offer it as live, and end the job."""
    store, model, tagger = run.store, run.model, tagger.for_corpus()
    run.report(0.9, "scoring")
    scores = scoring.scores_of(tagger, inputs.dev, inputs.test)
    objection = run.patiently(lambda: promotion.objection(store, model, tagger, scores, inputs.dev))
    live = run.patiently(lambda: store.taggers.live(model))
    stability = agreement(live.tagger, tagger, inputs.sentences) if live else None
    run.report(0.97, "saving")
    refit = run.patiently(lambda: store.versions.stage(tagger, origin, inputs.revision, scores))
    refit = structs.replace(refit, renames=inputs.renames)
    contender = Contender(refit, objection, stability, teacher)
    run.finish(lambda t: promotion.publish(store, t, model, contender, promote, alias))


def _amend(run: Run, transaction: Transaction) -> dict[str, object]:
    store, model = run.store, run.model
    since = store.models.state(model).refit_revision
    with store.corpora.open(model) as ledger:
        live = promotion.catch_up(store, transaction, model, ledger)
        remaining = refitting.labels_until_refit(store, model, ledger)
        lacks_version = live is None and not model.base and ledger.labels_since(since)
        if ledger.training_labels and (remaining == 0 or lacks_version):
            store.jobs.ensure(transaction, "train", model)
            store.models.note(transaction, model, refit_revision=ledger.revision)
    return {"version": live and live.version}


def _refit(
    run: Run,
    origin: Origin,
    promote: Policy,
    *,
    seed: int | None = None,
    teacher: str | None = None,
    quick: bool = False,
) -> None:
    store, model = run.store, run.model
    raw_words = FIRST_FIT_RAW_WORDS if quick else refitting.RAW_WORDS
    share = 0.5 if model.base else 0.05
    inputs = refitting.gather(
        store, model, raw_words=raw_words, progress=portion(run.report, 0, share)
    )
    if not (inputs.base or any(sentence.labelled for sentence in inputs.sentences)):
        raise ConflictError(
            f"Model {model.name!r} has no labelled training words. Upload a labelled file, answer "
            "some requests, or give it a base."
        )
    tagger = Tagger.fit(
        inputs.sentences,
        inputs.settings if seed is None else structs.replace(inputs.settings, seed=seed),
        dev=inputs.dev,
        progress=portion(run.report, share, 0.9),
        quick=quick,
        teacher=store.taggers.serving(teacher).tagger if teacher else _self_teacher(run, inputs),
        base=inputs.base,
        lexicon=inputs.lexicon,
        start=_taught(run),
    )
    conclude(run, tagger, inputs, promote, origin=origin, teacher=teacher)


def _standing_teacher(run: Run) -> str | None:
    """A refit without the teacher would forget what it taught; but a teacher may have gone."""
    name = run.store.models.state(run.model).teacher
    with suppress(NotFoundError):
        if name and run.store.versions.live(run.store.models.get(name)):
            return name
    return None


def _self_teacher(run: Run, inputs: FitInputs) -> SelfTeacher | None:
    """Under the unit `partial`, the words that people read and were not asked about teach too."""
    if asking.current_unit(run.model, run.store.models.state(run.model)) != "partial":
        return None
    live = run.store.taggers.live(run.model)
    return self_teacher(live.tagger if live else None, inputs.sentences)


def _taught(run: Run) -> Tagger | None:
    if (
        run.model.settings.engine != "learned"
        or run.store.versions.alias(run.model, TAUGHT) is None
    ):
        return None
    return run.store.taggers.serving(run.model.name, TAUGHT).tagger
