"""The two speeds of learning: answers join the memory at once, and a refit comes now and then."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import msgspec
from msgspec import structs

from geiton import catalog, teaching
from geiton.active.self_training import SelfTeacher, self_teacher
from geiton.active.stopping import agreement
from geiton.bases import Source
from geiton.catalog.licences import allows_commercial_use
from geiton.document import LEMMAS, MORPHOLOGY, Sentence
from geiton.errors import ConflictError, NotFoundError
from geiton.progress import portion
from geiton.tagger import Tagger
from geiton_server import promotion, questions, queue, refits
from geiton_server.comparison import Contender, compare, fitted_layers
from geiton_server.job_kinds import part_of
from geiton_server.promotion import Policy, StagedModel
from geiton_server.refits import FitInputs
from geiton_server.storage.blobs import Blob, File
from geiton_server.storage.connection import Transaction
from geiton_server.storage.jobs import Job
from geiton_server.storage.versions import LIVE, Origin, Refit
from geiton_worker.runs import Part, Run, task

FIRST_FIT_LABELS = 500
"""A new layer with so few labels is fitted on the spot, so that answers take effect at once."""
FIRST_FIT_RAW_WORDS = 15_000
TAUGHT = "taught"
"""The alias of the version that a `teach` job made, whose encoder later refits start from."""


@task("train")
def train(
    run: Run,
    seed: int | None = None,
    promote: Policy = "unless-worse",
    teacher: str | None = None,
    use_upload: bool = True,
) -> None:
    origin: Origin = "automatic" if run.job.background else "train"
    if origin == "automatic":
        teacher = _standing_teacher(run)
    refit(run, origin, promote, seed=seed, teacher=teacher, use_upload=use_upload)


@task("base")
def train_on_base(run: Run) -> None:
    """Refit after a change of base. It is a person's wish, so a rollback does not hold it back."""
    refit(run, "train", "unless-worse", teacher=_standing_teacher(run))


@task("learn")
def learn(run: Run) -> None:
    """Bring people's newest labels into the live version, and start a refit if one is due."""
    store, model = run.store, run.model
    run.commit(lambda transaction, _: questions.update_reviews(store, transaction, model))
    if _has_new_layer(run):
        is_first = refits.head(store, model) is None
        refit(run, "automatic", "if-first" if is_first else "unless-worse", quick=True)
    else:
        run.finish(partial(_amend, run))


def _has_new_layer(run: Run) -> bool:
    """Tell whether people have begun to label a layer that is not live, and is quick to fit."""
    store, model = run.store, run.model
    live, state = refits.head_refit(store, model), store.models.state(model)
    # Where the bases are not yet the live version's, a `base` job is on its way.
    if (state.paused or refits.removed_bases(model, live)) if live else model.base:
        return False
    # Any version takes in lemmas as they are given.
    served = {*live.layers, LEMMAS} if live else set()
    with store.corpora.open(model) as ledger:
        lacking = (
            layer.name for layer in model.settings.learned_layers if layer.name not in served
        )
        labels = max((ledger.labelled_words(name).total for name in lacking), default=0)
        can_fit = live or model.settings.task == MORPHOLOGY or ledger.labelled_words().total
        is_small = can_fit and 0 < labels <= FIRST_FIT_LABELS
        return bool(is_small and ledger.labels_since(live.revision if live else 0))


def conclude(
    run: Run,
    tagger: Tagger,
    inputs: FitInputs,
    promote: Policy = "unless-worse",
    *,
    alias: str | None = None,
    origin: Origin = "train",
    teacher_id: str | None = None,
    fit_without: Callable[[list[Sentence]], Tagger] | None = None,
) -> None:
    """Score and store a tagger that was fitted on `inputs`, offer it as live, and end the job."""
    store, model = run.store, run.model
    tagger = store.taggers.with_patterns(tagger, inputs.patterns).for_corpus()
    run.report(0.9, "scoring")
    layers = fitted_layers(tagger, inputs.digests, inputs.dev, inputs.test)
    live = run.patiently(lambda: store.taggers.live(model))
    stability = None
    if live and live.tagger.tags and tagger.tags:
        stability = agreement(live.tagger, tagger, inputs.sentences)
    staged = run.patiently(lambda: store.versions.stage(tagger, origin, inputs.revision, layers))
    bases = tuple(base.name for base in model.base)
    staged = structs.replace(
        staged, renames=inputs.renames, bases=bases, upload=inputs.upload, patterns=inputs.patterns
    )
    trial = fit_without if promote == "unless-worse" else None
    contender = Contender(staged, tagger, inputs, _ends_rollback(run), stability, teacher_id, trial)
    run.report(0.92, "comparing")
    run.patiently(lambda: compare(store, model, contender))
    run.report(0.97, "saving")
    run.finish(lambda t: promotion.publish(store, t, model, contender, promote, alias))


def _ends_rollback(run: Run) -> bool:
    """Tell whether a person has asked for all the labels to be learned."""
    return run.job.kind in ("train", "teach") and not run.job.background


def _amend(run: Run, transaction: Transaction) -> dict[str, object]:
    store, model = run.store, run.model
    since = store.models.state(model).refit_revision
    with store.corpora.open(model) as ledger:
        live = promotion.catch_up(store, transaction, model, ledger)
        remaining = refits.labels_until_refit(store, model, ledger)
        is_fitted = live and store.versions.refit(model, live.refit).layers
        is_held = live and remaining is None  # Its patterns serve, and refits are off or paused.
        lacks_fit = not (is_fitted or is_held or model.base) and ledger.labels_since(since)
        if ledger.training_labels and (remaining == 0 or lacks_fit):
            store.jobs.ensure(transaction, "train", model)
            store.models.note(transaction, model, refit_revision=ledger.revision)
    return {"version": live and live.version}


def refit(
    run: Run,
    origin: Origin,
    promote: Policy,
    *,
    seed: int | None = None,
    teacher: str | None = None,
    quick: bool = False,
    fresh: bool = False,
    use_upload: bool = True,
) -> None:
    """Fit a new version, offer it as live, and end the job.

    A `fresh` one takes neither guesses nor an encoder from a version trained on this corpus.
    """
    store, model = run.store, run.model
    share = 0.5 if model.base else 0.05
    inputs = refits.gather(
        store,
        model,
        raw_words=FIRST_FIT_RAW_WORDS if quick else refits.RAW_WORDS,
        ends_rollback=_ends_rollback(run),
        use_upload=use_upload,
        progress=portion(run.report, 0, share),
    )
    labelled = {name for sentence in inputs.sentences for name in sentence.layers}
    main = model.settings.task  # Only a model of morphology can do without its main layer.
    if not (
        inputs.base or inputs.patterns or main in labelled or (labelled and main == MORPHOLOGY)
    ):
        if run.job.kind not in ("base", "learn"):
            raise ConflictError(
                f"Model {model.name!r} has no labelled training words. Upload a labelled file, "
                "answer some requests, or give it a base."
            )

        def give_up(transaction: Transaction) -> dict[str, object]:
            promotion.drop_removed_base(store, transaction, store.models.hold(transaction, model))
            return {"version": None}

        run.finish(give_up)
        return
    kept, inputs = (
        _kept_layers(run, inputs, quick=quick) if origin == "automatic" else (None, inputs)
    )
    guide = store.taggers.serving(teacher) if teacher else None
    taught = None if fresh or model.settings.engine != "learned" else _reusable(run, TAUGHT)
    fit = partial(
        Tagger.fit,
        inputs.sentences,
        inputs.settings if seed is None else structs.replace(inputs.settings, seed=seed),
        test=inputs.held_out,
        progress=portion(run.report, share, 0.9),
        quick=quick,
        teacher=guide.tagger if guide else None if fresh else _self_teacher(run, inputs),
        base=inputs.base,
        lexicon=inputs.lexicon,
        patterns={name: store.taggers.patterns(own) for name, own in inputs.patterns.items()},
        start=taught or _uploaded(inputs),
        keep=kept,
    )

    def fit_without(sentences: list[Sentence]) -> Tagger:
        return fit(dev=[*inputs.dev, *sentences]).for_corpus()

    tagger, trial = fit(dev=inputs.dev), None if quick else fit_without
    teacher_id = guide.model.id if guide else None
    conclude(run, tagger, inputs, promote, origin=origin, teacher_id=teacher_id, fit_without=trial)


def _kept_layers(run: Run, inputs: FitInputs, *, quick: bool) -> tuple[Tagger | None, FitInputs]:
    """Give the layers that an automatic refit need not train, and inputs that say so."""
    store, model = run.store, run.model

    def chosen(last: Refit) -> list[str]:
        is_usable = last.upload == inputs.upload and not refits.removed_bases(model, last)
        return list(last.layers) if quick and is_usable else refits.unchanged_layers(last, inputs)

    # A version of patterns alone takes in the answers too, for its first fit may prove worse.
    if not ((last := refits.head_refit(store, model)) and (chosen(last) or not last.layers)):
        return None, inputs

    def catch_up(transaction: Transaction, _: Job) -> None:
        with store.corpora.open(model) as ledger:
            promotion.catch_up(store, transaction, model, ledger)

    run.commit(catch_up)  # The new version must lack no label that `inputs` has.
    if (version := refits.head(store, model)) is None:
        return None, inputs
    last, tagger = store.versions.refit(model, version.refit), store.taggers.load(model, version)
    names = [name for name in chosen(last) if name in tagger.layers]
    digests = inputs.digests | {name: last.layers[name].digest for name in names}
    return tagger.only(*names) if names else None, replace(inputs, digests=digests)


def _standing_teacher(run: Run) -> str | None:
    """A refit without the teacher would forget what it taught; but a teacher may have gone."""
    store, model_id = run.store, run.store.models.state(run.model).teacher
    with suppress(NotFoundError):
        if model_id and store.versions.live(teacher := store.models.by_id(model_id)):
            return teacher.name
    return None


def _self_teacher(run: Run, inputs: FitInputs) -> SelfTeacher | None:
    """Under the unit `partial`, the words that people read and were not asked about teach too."""
    if queue.current_subject(run.model, run.store.models.state(run.model)).unit != "partial":
        return None
    return self_teacher(_reusable(run, LIVE), inputs.sentences)


def _uploaded(inputs: FitInputs) -> Tagger | None:
    """Give the uploaded model, to go on from its encoders. A fit does so anyway for a lone base."""
    first = inputs.base[0].content if inputs.upload and len(inputs.base) > 1 else None
    return first if isinstance(first, Tagger) else None


def _reusable(run: Run, alias: str) -> Tagger | None:
    """Give an alias's version, unless it would pass on what a removed base taught it."""
    store, model = run.store, run.model
    with suppress(ConflictError, NotFoundError):
        served = store.taggers.serving(model.name, alias)
        last = store.versions.refit(model, served.version.refit)
        if last.layers and not refits.removed_bases(model, last):
            return refits.in_present_names(store, served)
    return None


# Builds a ready model from its treebanks, and gives it to a model of the server.


@task("download")
def download(
    run: Run, name: str | None = None, commercial: bool = False, release: str | None = None
) -> None:
    name = name or run.model.name
    kept = catalog.model_name(name, commercial=commercial)
    from geiton.catalog.building import left_out, obtain  # Workers start sooner without it.

    if commercial or kept == catalog.GREEK_COMMERCIAL:
        _check_other_bases(run, kept)
    path = obtain(
        name, commercial=commercial, release=release, progress=portion(run.report, 0, 0.97)
    )
    run.report(0.97, "saving")
    staged = run.patiently(lambda: StagedModel(run.store, kept, path.read_bytes()))

    def install(transaction: Transaction) -> dict[str, object]:
        version = staged.install(transaction, run.store.models.hold(transaction, run.model))
        return {
            "version": version and version.version,
            "layers": staged.tagger.layers,
            "sources": staged.tagger.sources,
            "left_out": left_out(kept, staged.tagger.sources),
        }

    run.finish(install)


def _check_other_bases(run: Run, name: str) -> None:
    """Refuse a model whose refits would mix a commercial ready model with one that is not."""
    files = {b.name: b.blob for b in run.model.base if b.content == "tagger" and b.name != name}
    if (last := refits.head_refit(run.store, run.model)) and last.upload:
        files[refits.UPLOAD_BASE] = last.upload
    for base, file in files.items():
        for source in refits.load_tagger(run.store, file).sources:
            if source.licence and not allows_commercial_use(source.licence):
                raise ConflictError(
                    f"Model {run.model.name!r} builds on {base!r}, whose source {source.name} is "
                    f"under {source.licence}, so it would not be free for commercial use. Download "
                    "into a new model."
                )


# Teaches a model: the workers share the slow tagging of its pool, and one then fits the student.
#
# Each part is a job, so a lost worker costs one part. A job that follows a cancelled or failed one
# takes over the parts that it had finished.


_EARLIER_JOBS = 5


@task("teach")
def teach(
    run: Run,
    teacher: str | None = None,
    encoder: str | None = None,
    words: int = teaching.WORDS,
    promote: Policy = "unless-worse",
) -> None:
    if run.model.settings.engine != "learned":
        raise ConflictError(
            f"Only the default engine can be taught, and model {run.model.name!r} has the "
            f"{run.model.settings.engine} one. Set its engine to learned first."
        )
    if run.job.parts:
        run.commit(partial(_drop_teachers, run))
        _fit_student(run, run.finished_parts(), promote)
    else:
        _share_out(run, teacher, encoder, words, promote)


@task(part_of("teach"))
def teach_part(run: Run, teacher: dict[str, object], key: str) -> None:
    tagger = Tagger.from_bytes(run.store.blobs.read(msgspec.convert(teacher, Blob)))
    part = msgspec.json.decode(run.file()[1], type=list[tuple[str, ...]])
    run.report(0, "tagging the pool")
    output = run.output(key, "application/octet-stream", teaching.guess(tagger, part))
    run.finish(lambda _: {"sources": teaching.sources_of(tagger)}, output)


def _distillation(inputs: FitInputs, encoder: str | None = None) -> teaching.Distillation:
    settings = inputs.settings
    if encoder and encoder != settings.pretrained.encoder:
        options = structs.replace(settings.pretrained, encoder=encoder, revision=None, layers=None)
        settings = structs.replace(settings, pretrained=options)
    return teaching.Distillation(
        inputs.sentences, settings, inputs.dev, inputs.base, inputs.lexicon, inputs.held_out
    )


def _share_out(
    run: Run, name: str | None, encoder: str | None, words: int, promote: Policy
) -> None:
    store, model = run.store, run.model
    inputs = refits.gather(store, model, raw_words=words, progress=portion(run.report, 0, 0.02))
    steps = _distillation(inputs, encoder)
    served = store.taggers.serving(name) if name else None
    steps.check(served.tagger if served else None)
    teacher = served.tagger if served else steps.fit_teacher(portion(run.report, 0.02, 0.1))
    identity = f"{served.model.id} {served.version.version}" if served else steps.fingerprint()
    if not (texts := steps.parts(teacher, identity, words)):
        raise ConflictError(f"No sentence of the pool fits in {words:,} words. Allow more `words`.")
    done = _earlier_parts(run)
    if done.keys() >= texts.keys():
        _fit_student(run, [done[key] for key in texts], promote)
        return
    blob = store.blobs.stage(teacher.to_bytes())

    def part(key: str) -> Part:
        file = File(key, store.blobs.stage(msgspec.json.encode(texts[key])))
        return Part({"teacher": msgspec.to_builtins(blob), "key": key}, file)

    run.share_out([done.get(key) or part(key) for key in texts], keeping=[blob])


def _earlier_parts(run: Run) -> dict[str, Job]:
    jobs = run.store.jobs
    earlier = islice(
        jobs.newest_first(run.model, below=run.job.number, kind="teach"), _EARLIER_JOBS
    )
    parts = (jobs.find(part_id) for job in earlier for part_id in job.parts)
    return {part.parameters["key"]: part for part in parts if part and part.output}


def _drop_teachers(run: Run, transaction: Transaction, job: Job) -> None:
    parts = map(run.store.jobs.get, job.parts)
    for blob in {msgspec.convert(part.parameters["teacher"], Blob) for part in parts}:
        run.store.blobs.delete(transaction, blob)


def _fit_student(run: Run, parts: list[Job], promote: Policy) -> None:
    guesses = (run.store.blobs.read(part.output.blobs[0]) for part in parts if part.output)
    sources = msgspec.convert((parts[0].result or {})["sources"], list[Source])
    # The labels are read afresh: people have gone on answering.
    inputs = refits.gather(run.store, run.model, raw_words=0)
    student = _distillation(inputs).fit_student(guesses, sources, portion(run.report, 0, 0.9))
    conclude(run, student, inputs, promote, alias=TAUGHT)
