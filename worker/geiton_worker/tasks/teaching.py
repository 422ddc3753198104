"""Teaches a model: the workers share the slow tagging of its pool, and one then fits the pupil.

Each part is a job, so a lost worker costs one part. A job that follows a cancelled or failed one
takes over the parts that it had finished.
"""

import hashlib
from itertools import islice

import msgspec
from msgspec import structs

from geiton import teaching
from geiton.errors import ConflictError, GeitonError
from geiton.runtime.progress import portion
from geiton.server import refitting
from geiton.server.promotion import Policy
from geiton.server.refitting import FitInputs
from geiton.server.storage.blobs import Blob
from geiton.server.storage.connection import Transaction
from geiton.server.storage.files import FILE_SECONDS, File
from geiton.server.storage.jobs import Job
from geiton.tagger import Tagger
from geiton.tagging.bases import Source
from geiton_worker.runs import Run
from geiton_worker.tasks import training

_EARLIER_JOBS = 5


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
            f"{run.model.settings.engine} one. Set its engine to `learned` first."
        )
    if run.job.parts:
        _fit_pupil(run, [run.store.jobs.get(part_id) for part_id in run.job.parts], promote)
    else:
        _share_out(run, teacher, encoder, words, promote)


def teach_part(run: Run, teacher: dict[str, object], key: str) -> None:
    tagger = Tagger.from_bytes(run.store.blobs.read(msgspec.convert(teacher, Blob)))
    part = msgspec.json.decode(run.file()[1], type=list[tuple[str, ...]])
    run.report(0, "tagging the pool")
    output = run.output(key, "application/octet-stream", teaching.guess(tagger, part))
    run.finish(lambda _: {"sources": teaching.sources_of(tagger)}, output)


def _course(inputs: FitInputs, encoder: str | None = None) -> teaching.Course:
    settings = inputs.settings
    if encoder and encoder != settings.pretrained.encoder:
        options = structs.replace(settings.pretrained, encoder=encoder, revision=None, layers=None)
        settings = structs.replace(settings, pretrained=options)
    return teaching.Course(inputs.sentences, settings, inputs.dev, inputs.base, inputs.lexicon)


def _share_out(
    run: Run, name: str | None, encoder: str | None, words: int, promote: Policy
) -> None:
    store, model = run.store, run.model
    inputs = refitting.gather(store, model, raw_words=words, progress=portion(run.report, 0, 0.02))
    course = _course(inputs, encoder)
    served = store.taggers.serving(name) if name else None
    course.check(served.tagger if served else None)
    teacher = served.tagger if served else course.fit_teacher(portion(run.report, 0.02, 0.1))
    identity = f"{served.model.id} {served.version.version}" if served else course.fingerprint()
    parts = {
        hashlib.sha256(identity.encode() + data).hexdigest(): data
        for data in map(msgspec.json.encode, course.parts(teacher, words))
    }
    if not parts:
        raise ConflictError(f"No sentence of the pool fits in {words:,} words. Allow more `words`.")
    done = _finished_parts(run)
    stage = store.blobs.stage
    files = {key: File(key, stage(data)) for key, data in parts.items() if key not in done}
    blob = stage(teacher.to_bytes())

    def share_out(transaction: Transaction, job: Job) -> None:
        store.blobs.keep(transaction, blob, 7 * FILE_SECONDS)
        jobs = [
            done.get(key)
            or store.jobs.submit(
                transaction,
                "teach-part",
                model,
                {"teacher": msgspec.to_builtins(blob), "key": key},
                file=files[key],
                background=True,
                parent=job.id,
            )
            for key in parts
        ]
        store.leases.share_out(transaction, job, jobs)

    if files:
        run.commit(share_out)
    else:
        store.blobs.discard(blob)
        _fit_pupil(run, [done[key] for key in parts], promote)


def _finished_parts(run: Run) -> dict[str, Job]:
    jobs = run.store.jobs
    earlier = islice(
        jobs.newest_first(run.model, below=run.job.number, kind="teach"), _EARLIER_JOBS
    )
    parts = (jobs.find(part_id) for job in earlier for part_id in job.parts)
    return {part.parameters["key"]: part for part in parts if part and part.output}


def _fit_pupil(run: Run, parts: list[Job], promote: Policy) -> None:
    store = run.store

    def drop_teachers(transaction: Transaction, _: Job) -> None:
        for blob in {msgspec.convert(part.parameters["teacher"], Blob) for part in parts}:
            store.blobs.delete(transaction, blob)

    run.commit(drop_teachers)
    if failure := next((part for part in parts if part.state != "succeeded"), None):
        raise GeitonError(failure.error or "A part of the job was cancelled.")
    guesses = (store.blobs.read(part.output.blobs[0]) for part in parts if part.output)
    sources = msgspec.convert((parts[0].result or {})["sources"], list[Source])
    # The labels are read afresh: people have gone on answering.
    inputs = refitting.gather(store, run.model, raw_words=0)
    pupil = _course(inputs).fit_pupil(guesses, sources, portion(run.report, 0, 0.9))
    training.conclude(run, pupil, inputs, promote, alias=training.TAUGHT)
