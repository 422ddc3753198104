"""Adds files to a corpus, all of them or none, in bounded memory.

The files are read to their end first, so that a fault in one changes nothing. Then their sentences
are stored in batches, which readers are not shown until the last is in.
"""

import hashlib
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import IO, Unpack

import msgspec
from msgspec import Struct, structs

from geiton.document import Document
from geiton.errors import FormatError, InvalidInputError
from geiton.formats.reading import SAMPLE_SENTENCES, Inspection, Reading, ReadOptions
from geiton.settings import Task
from geiton_server import questions, queue
from geiton_server.answers import tokenizer_of
from geiton_server.corpus.changes import UPLOAD, Change, Role
from geiton_server.corpus.documents import storable
from geiton_server.corpus.imports import (
    DocumentPart,
    ImportPlan,
    ImportPosition,
    ImportReport,
    is_named,
    plan_batch,
)
from geiton_server.corpus.ledger import Ledger
from geiton_server.storage.connection import Transaction
from geiton_server.storage.jobs import Job
from geiton_server.storage.models import Model
from geiton_worker.runs import Run

# Reads an upload's files onto the disk, as batches of sentences.


BATCH_WORDS = 12_000
BATCH_SENTENCES = 500
"""A batch is stored in one transaction, which should not hold Redis for long."""
MAX_LISTED = 100
READING_SHARE = 0.4
LENGTH_BYTES = 8


class Spool:
    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._content, self._cut = hashlib.sha256(), hashlib.sha256()
        self._batch: list[DocumentPart] = []
        self._held = Counter[str]()
        self._readings: list[tuple[str, Inspection]] = []
        self._skipped = 0
        self._warnings: list[str] = []
        self.name = ""
        self.task: Task = "morphology"
        self.count = self.words = self.labelled = 0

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
        tasks: dict[Task, str] = {}
        streams = run.store.blobs.streams(blob, [size for _, size in files])
        for (name, _), stream in zip(files, streams, strict=True):
            reading = Reading(stream, name, settings, **options)
            for document, continues in reading.parts():
                run.report(READING_SHARE * stream.tell() / blob.size, "reading")
                self._take(document, continues=continues)
                run.store.corpora.limits.check(self.words, self.labelled)
            found = reading.inspection()
            if found.labelled:
                tasks.setdefault(found.task, name)
            self._note(name, found, is_alone=len(files) == 1)
        if not self.words:
            raise FormatError(
                self.name, None, " ".join(["The file holds no words.", *self._warnings[:1]])
            )
        if len(tasks) > 1:
            said = ", and ".join(f"{name} for the task {task}" for task, name in tasks.items())
            raise InvalidInputError(f"The files' tags differ in kind: {said}. Use two models.")
        self.task = next(iter(tasks), settings.task)
        self._write_batch()

    def batches(self) -> Iterator[list[DocumentPart]]:
        self._scratch.seek(0)
        while length := int.from_bytes(self._scratch.read(LENGTH_BYTES)):
            yield msgspec.msgpack.decode(self._scratch.read(length), type=list[DocumentPart])

    def report(self) -> ImportReport:
        """Begin a report with how the files were read."""
        counts = ("format", "task", "documents", "sentences", "words", "labelled")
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
        warnings = [
            *found.warnings,
            *["The file holds no words."] * (not found.words and not is_alone),
        ]
        notes = [
            *found.bad_records,
            *(note if is_alone else f"{name}: {note}" for note in warnings),
        ]
        self._warnings += notes[: MAX_LISTED - len(self._warnings)]

    def _take(self, document: Document, *, continues: bool) -> None:
        document = structs.replace(document, metadata=storable(document.metadata))
        if not continues and (is_named(document) or document.metadata):
            self._content.update(msgspec.json.encode([document.id, document.metadata]))
        # A document is told from its first part, so that should not be a few sentences cut off.
        if self._batch and self._is_full(len(document.sentences) * (not continues)):
            self._write_batch()
        start = 0
        for end, sentence in enumerate(document.sentences, 1):
            if sentence.rows or sentence.labelled or sentence.lemmas or sentence.comments:
                self._content.update(msgspec.json.encode(structs.replace(sentence, start=0)))
            else:
                self._content.update("".join(sentence.text.split()).encode(errors="replace"))
            self.words += len(sentence.forms)
            self.labelled += sentence.labelled
            self._held.update(sentences=1, words=len(sentence.forms))
            if self._is_full() and end < len(document.sentences):
                piece = structs.replace(document, sentences=document.sentences[start:end])
                self._batch.append(DocumentPart(piece, continues or start > 0))
                self._write_batch()
                start = end
        piece = structs.replace(document, sentences=document.sentences[start:])
        self._batch.append(DocumentPart(piece, continues or start > 0))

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


def import_file(
    run: Run,
    role: Role | None = None,
    format: str | None = None,
    encoding: str | None = None,
    by: str | None = None,
    token: str | None = None,
    text_field: str | None = None,
    id_field: str | None = None,
    skip_bad: bool = False,
    dry_run: bool = False,
    files: list[tuple[str, int]] | None = None,
) -> None:
    """`files` gives the name and size of each file, where the job's holds several end to end."""
    with tempfile.TemporaryFile() as scratch:
        spool = Spool(scratch)
        spool.fill(
            run,
            files,
            format=format,
            encoding=encoding,
            text_field=text_field,
            id_field=id_field,
            skip_bad=skip_bad,
        )
        run.store.corpora.limits.check(spool.words, spool.labelled)
        reference = f"{UPLOAD} {role or 'train'} {spool.digest}"
        change = Change(
            steps=(), source=UPLOAD, by=by, token=token, name=spool.name, reference=reference
        )
        _Import(run, spool, change, role).carry_out(dry_run=dry_run)


def settle(run: Run) -> None:
    """Finish what large changes have left, and take out an upload that was cancelled or failed."""
    _clear_up(run)
    run.finish(lambda _: {})


def _clear_up(run: Run, keeping: str | None = None) -> None:
    """Imports run one at a time, so an upload still arriving has lost its job, or is ours."""
    corpora, model = run.store.corpora, run.model

    def step(transaction: Transaction, _: Job) -> bool:
        with corpora.open(model, transaction) as ledger:
            arrival = ledger.arrival
            is_standing = arrival is not None and not ledger.record(arrival.change).undone
        if arrival and is_standing and (arrival.job, _stored_cut(ledger)) != (run.job.id, keeping):
            corpora.abandon_upload(transaction, model)
            return True
        return corpora.settle(transaction, model)

    while run.patiently(lambda: run.store.leases.under(run.job, step)):
        run.report(0, "finishing earlier changes")


def _stored_progress(ledger: Ledger) -> _Progress | None:
    return msgspec.msgpack.decode(ledger.arrival.state, type=_Progress) if ledger.arrival else None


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
                report.task_set = self._sets_task(ledger, run.model)
                plan = ImportPlan(report=report, position=position)
                position = plan_batch(ledger, parts, self._role, plan, is_trial=True).position
        if is_repeat:
            nothing = ("added", "repeats", "joined", "enriched", "revised", "conflicts")
            return structs.replace(report, duplicates=report.sentences, **dict.fromkeys(nothing, 0))
        return self._with_warnings(report)

    def _sets_task(self, ledger: Ledger, model: Model) -> bool:
        return self._spool.task != model.settings.task and not ledger.tag_counts

    def _store(
        self, number: int, parts: list[DocumentPart], transaction: Transaction, _: Job | None = None
    ) -> ImportReport:
        store, change = self._run.store, self._change
        model = store.models.hold(transaction, self._run.model)
        with store.corpora.open(model, transaction) as ledger:
            progress = _stored_progress(ledger) or _Progress(self._spool.cut, self._spool.report())
            report = progress.report
            if progress.batches > number:
                return report  # An earlier attempt stored it.
            if number == 0 and self._sets_task(ledger, model):
                store.models.configure(transaction, model.name, {"task": self._spool.task})
                change = structs.replace(change, task_before=model.settings.task)
                report.task_set = True
            report.upload = ledger.arrival.change if ledger.arrival else None
            plan = ImportPlan(report=report, position=progress.position)
            plan_batch(ledger, parts, self._role, plan)
            is_last = number + 1 == self._spool.count
            progress = _Progress(progress.cut, report, number + 1, plan.position)
            state = None if is_last else msgspec.msgpack.encode(progress)
            change = structs.replace(change, steps=tuple(plan.steps))
            if change.steps or number or not is_last:
                job = self._run.job.id
                report.upload = store.corpora.append_batch(transaction, model, change, job, state)
            if 0 < len(plan.conflicts) > report.conflicts - questions.MAX_BATCH:
                reviews = (
                    questions.upload_review(model, ledger, conflict) for conflict in plan.conflicts
                )
                queue.enqueue(store, transaction, model, ledger, reviews)
            if is_last and report.labelled < report.words:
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
