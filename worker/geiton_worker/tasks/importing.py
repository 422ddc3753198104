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

from geiton.document import ENTITIES, MORPHOLOGY, Document, Role
from geiton.errors import FormatError, InvalidInputError
from geiton.formats.reading import SAMPLE_SENTENCES, Inspection, Reading, ReadOptions
from geiton.limits import MAX_UNPACKED_UPLOAD_BYTES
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
from geiton_server.corpus.indexes import text_key
from geiton_server.corpus.ledger import Ledger
from geiton_server.corpus.matching import Existing, Target, UniqueIds, match_documents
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
_CONTENT = attrgetter(
    "forms", "text", "sent_id", "comments", "role", "layers", "extras", "suggestions"
)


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
        self._ids = UniqueIds()
        self.name = ""
        self.task = MORPHOLOGY
        """The layer of the files' tags: the model's main one, if any file has that."""
        self.count = self.words = 0
        self.labelled = Counter[str]()
        self.suggested: set[str] = set()
        """The layers that have suggestions."""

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
        tasks, room = [], MAX_UNPACKED_UPLOAD_BYTES
        streams = run.store.blobs.streams(blob, [size for _, size in files])
        for (name, _), stream in zip(files, streams, strict=True):
            reading = Reading(stream, name, settings, **(options | {"max_bytes": room}))
            for document in reading.parts():
                run.report(READING_SHARE * stream.tell() / blob.size, "reading")
                self._take(document)
                run.store.corpora.limits.check(self.words, max(self.labelled.values(), default=0))
            found, room = reading.inspection(), room - reading.source.unpacked_bytes
            if found.labelled:
                tasks.append(found.task)
            self.suggested.update(found.suggestions)
            self._note(name, found, is_alone=len(files) == 1)
        if not self.words:
            raise FormatError(
                self.name, None, " ".join(["The file holds no words.", *self._warnings[:1]])
            )
        if repeated := self._ids.renamed:
            self._warnings.insert(
                0, f"{repeated:,} document(s) have the id of one before, and get `-2` or the like."
            )
        tasks = tasks or [name for name in (settings.task, ENTITIES) if name in self.suggested]
        self.task = settings.task if settings.task in tasks or not tasks else tasks[0]
        self._write_batch()

    def batches(self) -> Iterator[list[Document]]:
        self._scratch.seek(0)
        while length := int.from_bytes(self._scratch.read(LENGTH_BYTES)):
            yield msgspec.msgpack.decode(self._scratch.read(length), type=list[Document])

    def report(self) -> ImportReport:
        """Begin a report with how the files were read."""
        counts = ["format", "task", "documents", "sentences", "words", "labelled"]
        counts += ["layers", "suggestions"]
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
        document = self._ids.given(structs.replace(document, metadata=storable(document.metadata)))
        if document.is_first_part:
            self._content.update(msgspec.json.encode([document.id, document.metadata]))
        # A file without an id is told from its first part, so that should not be a few sentences.
        if self._batch and self._is_full(len(document.sentences) if document.is_first_part else 0):
            self._write_batch()
        start = 0
        for end, sentence in enumerate(document.sentences, 1):
            if sentence.extras or sentence.layers or sentence.comments or sentence.suggestions:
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
    source: str | None = None,
    existing: Existing | None = None,
    files: list[tuple[str, int]] | None = None,
    **reading: Unpack[ReadOptions],
) -> None:
    """`files` gives the name and size of each file, where the job's holds several end to end."""
    with tempfile.TemporaryFile() as scratch:
        spool = Spool(scratch)
        spool.fill(run, files, **reading)
        reference = f"{UPLOAD} {role or 'train'} {spool.digest}"
        reference += f" {text_key(source or spool.name)}" if spool.suggested else ""
        change = Change(
            steps=(),
            source=UPLOAD,
            by=by,
            token=token,
            name=spool.name,
            reference=reference,
            source_name=source,
        )
        _Import(run, spool, change, role).carry_out(existing, dry_run=dry_run)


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
        self._targets: dict[str, Target] = {}
        self._source = change.source_name or spool.name

    def carry_out(self, existing: Existing | None, *, dry_run: bool) -> None:
        run, spool = self._run, self._spool
        _clear_up(run, keeping=spool.cut)
        with run.store.corpora.snapshot(run.model) as ledger:
            self._targets = match_documents(ledger, self._batches("comparing"), existing)
            is_placed = bool(self._targets)
            # Else its documents would be new ones, so only the upload as a whole tells a repeat.
            earlier = ledger.references.get(str(self._change.reference), 0)
            is_repeat = not is_placed and earlier > (ledger.tables.serials.get("removal") or 0)
            may_be_known = is_placed and not ledger.import_in_progress
        if dry_run or is_repeat or may_be_known:
            plan = self._foresee(whole=dry_run or is_repeat)
            if is_repeat:
                nothing = dict.fromkeys(
                    ("added", "repeats", "repeats_of_suggested", "held_out", "conflicts"), 0
                )
                plan.report = structs.replace(
                    plan.report, duplicates=plan.report.sentences, **nothing
                )
            if dry_run or is_repeat or not plan.has_news:
                run.finish(lambda _: structs.replace(_with_warnings(plan.report), dry_run=dry_run))
                return
        for number, parts in enumerate(spool.batches()):
            run.report(READING_SHARE + (1 - READING_SHARE) * number / spool.count, "storing")
            store = partial(self._store, number, parts)
            if number + 1 < spool.count:
                run.commit(store)
            else:
                run.finish(store)

    def _batches(self, step: str) -> Iterator[list[Document]]:
        for parts in self._spool.batches():
            self._run.report(READING_SHARE, step)
            yield parts

    def _first_report(self) -> ImportReport:
        return structs.replace(self._spool.report(), source=self._change.source_name)

    def _foresee(self, *, whole: bool) -> ImportPlan:
        """Plan without storing: the `whole` upload, or until it proves to have news."""
        run, plan = self._run, ImportPlan(report=self._first_report(), source=self._source)
        plan.report.task_set = self._sets_task(run.model)
        for parts in self._batches("comparing"):
            plan.steps, plan.conflicts = [], []
            with run.store.corpora.open(run.model) as ledger:
                plan_batch(ledger, parts, self._targets, self._role, plan)
            if plan.has_news and not whole:
                break
        return plan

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
            progress = _stored_progress(ledger) or _Progress(self._spool.cut, self._first_report())
            report = progress.report
            if progress.batches > number:
                return report  # An earlier attempt stored it.
            report.task_set |= sets_task
            report.upload = ledger.import_in_progress.change if ledger.import_in_progress else None
            plan = ImportPlan(report=report, position=progress.position, source=self._source)
            plan_batch(ledger, parts, self._targets, self._role, plan)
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
            if is_last and report.suggestions:
                queue.select_anew(store, transaction, model)
            elif is_last and report.layers.get(model.settings.task, 0) < report.words:
                store.jobs.ensure(transaction, "select", model)
        return _with_warnings(report)


_WARNINGS = {
    "lemma_conflicts": "lemma(s) differ from those that people gave, which stay. The file's are in "
    "the history.",
    "revised": "sentence(s) replace ones that had other text or words. Taking the upload back "
    "restores those.",
    "answers_lost": "word(s) that people had labelled are among those replaced.",
    "repeats_of_suggested": "sentence(s) also came with a file of suggestions. They are asked "
    "about once, but exported twice. For one copy, take that upload back and send it again.",
    "labels_left_out": "label(s) or link(s) were left out: the corpus cuts their text otherwise.",
    "missing": "sentence(s) of these documents are not in the file, and stay.",
    "moved": "known sentence(s) take the role of this upload.",
    "kept_aside": "sentence(s) keep the role dev or test. To train on a document, change its role.",
    "held_out": "sentence(s) have the words of a dev or test sentence, and will never be learned.",
}


def _with_warnings(report: ImportReport) -> ImportReport:
    notes = [f"This upload sets the model's task to {report.task}."] if report.task_set else []
    notes += [f"{n:,} {note}" for name, note in _WARNINGS.items() if (n := getattr(report, name))]
    return structs.replace(report, warnings=[*notes, *report.warnings])
