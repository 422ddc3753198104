"""Adds files to a corpus, all of them or none, in bounded memory.

The files are read to their end first, so that a fault in one changes nothing. Then their sentences
are stored in batches, which readers are not shown until the last is in.
"""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import IO, Unpack

import msgspec
from msgspec import Struct, structs

from geiton.document import MORPHOLOGY, Document, Role
from geiton.errors import FormatError, InvalidInputError
from geiton.formats.reading import SAMPLE_SENTENCES, Inspection, Reading, ReadOptions
from geiton_server import questions, queue
from geiton_server.answers import is_blank, tag_set, tokenizer_of
from geiton_server.corpus.changes import UPLOAD, Change
from geiton_server.corpus.documents import storable
from geiton_server.corpus.imports import (
    ImportPlan,
    ImportPosition,
    ImportReport,
    plan_batch,
)
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.connection import Transaction
from geiton_server.storage.jobs import Job
from geiton_server.storage.models import Model
from geiton_worker.runs import Run, task

BATCH_WORDS = 12_000
BATCH_SENTENCES = 500
"""A batch is stored in one transaction, which should not hold Redis for long."""
MAX_LISTED = 100
READING_SHARE = 0.4
LENGTH_BYTES = 8
_CONTENT = attrgetter("forms", "text", "sent_id", "comments", "role", "layers", "extras")


class Spool:
    """An upload's files, read onto the disk as batches of documents or parts of them."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._content, self._cut = hashlib.sha256(), hashlib.sha256()
        self._batch: list[Document] = []
        self._held = Counter[str]()
        self._readings: list[tuple[str, Inspection]] = []
        self._skipped = 0
        self._warnings: list[str] = []
        self.name = ""
        self.task = MORPHOLOGY
        """The layer of the files' tags: the model's main one, if any file has that."""
        self.count = self.words = 0
        self.labelled = Counter[str]()

    @property
    def digest(self) -> str:
        """Names what was sent, however it was encoded and however raw text is cut."""
        return self._content.hexdigest()

    @property
    def cut(self) -> str:
        return self._cut.hexdigest()

    def fill(
        self, run: Run, files: list[tuple[str, int]] | None, **options: Unpack[ReadOptions]
    ) -> None:
        if run.job.file is None:
            raise InvalidInputError("An import job needs a file.")
        self.name, blob, settings = run.job.file.name, run.job.file.blob, run.model.settings
        files = files or [(self.name, blob.size)]
        options["tokenizer"] = tokenizer_of(run.store, run.model)
        with run.store.corpora.open(run.model) as ledger:
            options["tagset"] = tag_set(run.store, run.model, ledger).tags
        tasks = []
        streams = run.store.blobs.streams(blob, [size for _, size in files])
        for (name, _), stream in zip(files, streams, strict=True):
            reading = Reading(stream, name, settings, **options)
            for document in reading.parts():
                run.report(READING_SHARE * stream.tell() / blob.size, "reading")
                self._take(document)
                run.store.corpora.limits.check(self.words, max(self.labelled.values(), default=0))
            found = reading.inspection()
            if found.labelled:
                tasks.append(found.task)
            self._note(name, found, is_alone=len(files) == 1)
        if not self.words:
            raise FormatError(
                self.name, None, " ".join(["The file holds no words.", *self._warnings[:1]])
            )
        self.task = settings.task if settings.task in tasks or not tasks else tasks[0]
        self._write_batch()

    def batches(self) -> Iterator[list[Document]]:
        self._scratch.seek(0)
        while length := int.from_bytes(self._scratch.read(LENGTH_BYTES)):
            yield msgspec.msgpack.decode(self._scratch.read(length), type=list[Document])

    def report(self) -> ImportReport:
        """Begin a report with how the files were read."""
        counts = ("format", "task", "documents", "sentences", "words", "labelled", "layers")
        sample = [sentence for _, found in self._readings for sentence in found.sample]
        return ImportReport(
            task=self.task,
            skipped=self._skipped,
            warnings=list(self._warnings),
            files=[
                {"name": name, **{count: getattr(found, count) for count in counts}}
                for name, found in self._readings
            ],
            sample=msgspec.to_builtins(sample[:SAMPLE_SENTENCES]),
        )

    def _note(self, name: str, found: Inspection, *, is_alone: bool) -> None:
        self._readings += [(name, found)][: MAX_LISTED - len(self._readings)]
        self._skipped += found.skipped
        warnings = list(found.warnings)
        if not (found.words or is_alone):
            warnings.append("The file holds no words.")
        notes = [
            *found.bad_records,
            *(note if is_alone else f"{name}: {note}" for note in warnings),
        ]
        self._warnings += notes[: MAX_LISTED - len(self._warnings)]

    def _take(self, document: Document) -> None:
        document = structs.replace(document, metadata=storable(document.metadata))
        if document.is_first_part and (document.has_own_id or document.metadata):
            self._content.update(msgspec.json.encode([document.id, document.metadata]))
        # A document is told from its first part, so that should not be a few sentences cut off.
        if self._batch and self._is_full(len(document.sentences) if document.is_first_part else 0):
            self._write_batch()
        start = 0
        for end, sentence in enumerate(document.sentences, 1):
            if sentence.extras or sentence.layers or sentence.comments:
                self._content.update(msgspec.json.encode(_CONTENT(sentence), order="sorted"))
            else:
                self._content.update("".join(sentence.text.split()).encode(errors="replace"))
            self.words += len(sentence.forms)
            self.labelled.update({layer: sentence.count(layer) for layer in sentence.layers})
            self._held.update(sentences=1, words=len(sentence.forms))
            if self._is_full() and end < len(document.sentences):
                self._batch.append(
                    structs.replace(document, sentences=document.sentences[start:end])
                )
                self._write_batch()
                document, start = structs.replace(document, is_first_part=False), end
        self._batch.append(structs.replace(document, sentences=document.sentences[start:]))

    def _is_full(self, coming: int = 0) -> bool:
        sentences = max(self._held["sentences"] + coming, len(self._batch))
        return sentences >= BATCH_SENTENCES or self._held["words"] >= BATCH_WORDS

    def _write_batch(self) -> None:
        data = msgspec.msgpack.encode(self._batch)
        self._cut.update(data)
        self._scratch.write(len(data).to_bytes(LENGTH_BYTES) + data)
        self._batch, self.count = [], self.count + 1
        self._held.clear()


class _Progress(Struct):
    """How far an import has come. It is stored with each batch."""

    cut: str
    """Names the batches, which a newer tokenizer could cut otherwise on a second attempt."""
    report: ImportReport
    batches: int = 0
    position: ImportPosition = msgspec.field(default_factory=ImportPosition)


@task("import")
def import_file(
    run: Run,
    role: Role | None = None,
    by: str | None = None,
    token: str | None = None,
    dry_run: bool = False,
    files: list[tuple[str, int]] | None = None,
    **reading: Unpack[ReadOptions],
) -> None:
    """`files` gives the name and size of each file, where the job's holds several end to end."""
    with tempfile.TemporaryFile() as scratch:
        spool = Spool(scratch)
        spool.fill(run, files, **reading)
        reference = f"{UPLOAD} {role or 'train'} {spool.digest}"
        change = Change(
            steps=(), source=UPLOAD, by=by, token=token, name=spool.name, reference=reference
        )
        _Import(run, spool, change, role).carry_out(dry_run=dry_run)


@task("backfill")
def backfill(run: Run) -> None:
    """Finish what large changes have left, and take out an upload that was cancelled or failed."""
    _clear_up(run)
    run.finish(lambda _: {})


def _clear_up(run: Run, keeping: str | None = None) -> None:
    """Imports run one at a time, so an upload still arriving has lost its job, or is ours."""
    corpora, model = run.store.corpora, run.model

    def step(transaction: Transaction, _: Job) -> bool:
        with corpora.open(model, transaction) as ledger:
            unfinished = ledger.import_in_progress
            is_standing = unfinished is not None and not ledger.record(unfinished.change).undone
        if (
            unfinished
            and is_standing
            and (unfinished.job, _stored_cut(ledger)) != (run.job.id, keeping)
        ):
            corpora.abandon_upload(transaction, model)
            return True
        return corpora.backfill(transaction, model)

    while run.patiently(lambda: run.store.leases.under(run.job, step)):
        run.report(0, "finishing earlier changes")


def _stored_progress(ledger: Ledger) -> _Progress | None:
    return (
        msgspec.msgpack.decode(ledger.import_in_progress.state, type=_Progress)
        if ledger.import_in_progress
        else None
    )


def _stored_cut(ledger: Ledger) -> str | None:
    stored = _stored_progress(ledger)
    return stored.cut if stored else None


class _Import:
    def __init__(self, run: Run, spool: Spool, change: Change, role: Role | None) -> None:
        self._run, self._spool, self._change, self._role = run, spool, change, role

    def carry_out(self, *, dry_run: bool) -> None:
        run, spool = self._run, self._spool
        _clear_up(run, keeping=spool.cut)
        with run.store.corpora.open(run.model) as ledger:
            # What was sent before is news again if something has been removed since.
            earlier = ledger.references.get(str(self._change.reference), 0)
            is_repeat = earlier > (ledger.tables.serials.get("removal") or 0)
        if dry_run or is_repeat:
            report = self._foresee(is_repeat=is_repeat)
            run.finish(lambda _: structs.replace(report, dry_run=dry_run))
            return
        for number, parts in enumerate(spool.batches()):
            run.report(READING_SHARE + (1 - READING_SHARE) * number / spool.count, "storing")
            store = partial(self._store, number, parts)
            if number + 1 < spool.count:
                run.commit(store)
            else:
                run.finish(store)

    def _foresee(self, *, is_repeat: bool) -> ImportReport:
        run, report, position = self._run, self._spool.report(), ImportPosition()
        for number, parts in enumerate(self._spool.batches()):
            run.report(
                READING_SHARE + (1 - READING_SHARE) * number / self._spool.count, "comparing"
            )
            with run.store.corpora.open(run.model) as ledger:
                report.task_set = self._sets_task(run.model)
                plan = ImportPlan(report=report, position=position)
                position = plan_batch(ledger, parts, self._role, plan, is_trial=True).position
        if is_repeat:
            nothing = ("added", "repeats", "joined", "enriched", "revised", "conflicts")
            return structs.replace(report, duplicates=report.sentences, **dict.fromkeys(nothing, 0))
        return self._with_warnings(report)

    def _sets_task(self, model: Model) -> bool:
        return self._spool.task != model.settings.task and is_blank(self._run.store, model)

    def _store(
        self, number: int, parts: list[Document], transaction: Transaction, job: Job | None = None
    ) -> ImportReport:
        store, change = self._run.store, self._change
        model = store.models.hold(transaction, self._run.model)
        if sets_task := number == 0 and self._sets_task(model):
            change = structs.replace(change, task_before=model.settings.task)
            model, _ = store.models.configure(transaction, model.name, {"task": self._spool.task})
        with store.corpora.open(model, transaction) as ledger:
            progress = _stored_progress(ledger) or _Progress(self._spool.cut, self._spool.report())
            report = progress.report
            if progress.batches > number:
                return report  # An earlier attempt stored it.
            report.task_set |= sets_task
            report.upload = ledger.import_in_progress.change if ledger.import_in_progress else None
            plan = ImportPlan(report=report, position=progress.position)
            plan_batch(ledger, parts, self._role, plan)
            is_last = number + 1 == self._spool.count
            progress = _Progress(progress.cut, report, number + 1, plan.position)
            state = None if is_last else msgspec.msgpack.encode(progress)
            change = structs.replace(change, steps=tuple(plan.steps))
            if change.steps or number or not is_last:
                own = self._run.job.id
                report.upload = store.corpora.append_batch(transaction, model, change, own, state)
            if 0 < len(plan.conflicts) > report.conflicts - questions.MAX_BATCH:
                reviews = (
                    questions.upload_review(model, ledger, conflict) for conflict in plan.conflicts
                )
                queue.enqueue(store, transaction, model, ledger, reviews)
            if is_last and report.layers.get(model.settings.task, 0) < report.words:
                store.jobs.ensure(transaction, "select", model)
        return self._with_warnings(report)

    def _with_warnings(self, report: ImportReport) -> ImportReport:
        notes = {
            f"This upload sets the model's task to {report.task}.": report.task_set,
            f"{report.lemma_conflicts:,} lemma(s) differ from those that people gave, which stay. "
            "The file's are in the history.": report.lemma_conflicts,
            f"{report.revised:,} sentence(s) came cut into other words, and replace the corpus's. "
            "Taking the upload back restores those.": report.revised,
        }
        warnings = [note for note, applies in notes.items() if applies]
        return structs.replace(report, warnings=[*warnings, *report.warnings])
