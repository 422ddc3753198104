"""Reads an upload's files onto the disk, as batches of sentences."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import IO, Unpack

import msgspec
from msgspec import structs

from geiton import formats
from geiton.corpus import Document
from geiton.errors import FormatError, InvalidInputError
from geiton.formats.reading import SAMPLE_SENTENCES, Inspection, ReadOptions
from geiton.server.annotation.labelling import tokenizer_of
from geiton.server.ledger.documents import storable
from geiton.server.ledger.import_report import ImportReport
from geiton.server.ledger.importing import DocumentPart
from geiton.server.ledger.matching import is_named
from geiton.settings import Task
from geiton_worker.runs import Run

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
            reading = formats.Reading(stream, name, settings, **options)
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
