"""Reading one file, in any format, and saying how it was read."""

import importlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypedDict

from msgspec import Struct, structs

from geiton.document import Document, Sentence
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.formats import detection, drafts
from geiton.formats.conllu import ENTITIES, XPOS
from geiton.formats.drafts import Passage, ReadContext
from geiton.formats.source import TextSource
from geiton.settings import Settings, Task
from geiton.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from geiton.formats.output import Export


# Every format that Geiton reads or writes. The API, the commands and the page list these.


class Format(NamedTuple):
    """A format. Its functions are named as `module:function`, and imported when first used."""

    name: str
    title: str
    endings: tuple[str, ...]
    reader: str
    writer: str | None = None
    media_type: str = "text/plain"
    has_records: bool = False
    """Whether a file is a list of texts with ids, which tagging keeps apart."""

    @property
    def readable(self) -> bool:
        return bool(self.reader)

    @property
    def writable(self) -> bool:
        return self.writer is not None

    def read(self, context: "ReadContext") -> Iterator["Passage"]:
        read: Callable[[ReadContext], Iterator[Passage]] = _function(self.reader)
        return read(context)

    def write(self, export: "Export") -> Iterator[str]:
        if self.writer is None:
            choices = ", ".join(EXPORT_FORMATS)
            raise InvalidInputError(f"Geiton does not write {self.name}. Choose from {choices}.")
        write: Callable[[Export], Iterator[str]] = _function(self.writer)
        return write(export)


_ALL = (
    Format(
        "conllu",
        "CoNLL-U",
        (".conllu", ".conllup"),
        "conllu:read_passages",
        "output:as_conllu",
        "text/x-conllu",
    ),
    Format(
        "columns",
        "Columns of words and tags",
        (".tsv", ".tab", ".csv", ".iob", ".iob2", ".bio", ".bioes"),
        "columns:read",
        "output:as_columns",
    ),
    Format("text", "Plain text", (".txt",), "drafts:read_text"),
    Format("html", "A web page", (".html", ".htm", ".xhtml"), "html:read"),
    Format(
        "jsonl",
        "JSON Lines",
        (".jsonl", ".ndjson", ".json"),
        "records:read_json",
        "output:as_json_lines",
        "application/x-ndjson",
        has_records=True,
    ),
    Format("csv", "A table of texts", (".csv", ".tsv"), "tables:read", has_records=True),
    Format("vertical", "Vertical text", (".vrt", ".vert"), "columns:read_vertical"),
    Format("slashed", "Text with word/TAG", (), "columns:read_slashed"),
    Format("webanno", "WebAnno TSV 3", (), "webanno:read"),
)
REGISTRY = {format.name: format for format in _ALL}
FORMATS = tuple(REGISTRY)
EXPORT_FORMATS = tuple(format.name for format in _ALL if format.writable)


def format_named(name: str) -> Format:
    if name not in REGISTRY:
        raise InvalidInputError(f"{name!r} is not a format. Choose from {', '.join(FORMATS)}.")
    return REGISTRY[name]


def _function(place: str) -> Any:
    module, name = place.split(":")
    return getattr(importlib.import_module(f"geiton.formats.{module}"), name)


SAMPLE_SENTENCES = 5
_LISTED_RECORDS = 100


class ReadOptions(TypedDict, total=False):
    """The keywords of `Reading`, which the functions that read files pass on."""

    format: str | None
    encoding: str | None
    tokenizer: Tokenizer | None
    labels: bool
    text_field: str | None
    id_field: str | None
    skip_bad: bool
    on_skip: Callable[[FormatError], None] | None


class SampleSentence(Struct, frozen=True):
    forms: tuple[str, ...]
    tags: tuple[str | None, ...]

    def shown(self, width: int = 96) -> str:
        """Spell out the first words, as `Dogs/NNS bark/VBP`."""
        pairs = zip(self.forms, self.tags, strict=True)
        spelled = " ".join(form if tag is None else f"{form}/{tag}" for form, tag in pairs)
        printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in spelled[:width])
        return printable + "…" * (len(spelled) > width)


class Inspection(Struct):
    """How a file is read: its format, the task that its tags suit, counts and a sample."""

    format: str
    task: Task
    documents: int = 0
    sentences: int = 0
    words: int = 0
    labelled: int = 0
    sample: list[SampleSentence] = []
    lemmatised: int = 0
    warnings: list[str] = []
    skipped: int = 0
    bad_records: list[str] = []
    """What was wrong with the first hundred records that were skipped."""

    def summary(self) -> str:
        counts = {"document": self.documents, "sentence": self.sentences, "word": self.words}
        parts = [f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items()]
        parts.append(f"{self.labelled:,} labelled")
        parts += [f"{self.lemmatised:,} with a lemma"] * bool(self.lemmatised)
        parts += [f"{self.skipped:,} bad record{'s' * (self.skipped > 1)} skipped"] * bool(
            self.skipped
        )
        task = f", task {self.task}" if self.labelled else ""
        return f"{self.format}{task}: {', '.join(parts)}"


class Reading:
    """One pass through a file. Take its `documents` or `passages`, then its `inspection`.

    Without a `format`, the file's name and first lines decide. `tokenizer` cuts raw text. Without
    `labels`, every word is left unlabelled, and memory does not grow with the file. `text_field`
    and `id_field` name fields of JSON records or columns of a table. A bad record stops the
    reading, unless `skip_bad` is set; `on_skip` then hears of each.
    """

    def __init__(
        self,
        data: bytes | IO[bytes],
        name: str,
        settings: Settings,
        *,
        format: str | None = None,
        encoding: str | None = None,
        tokenizer: Tokenizer | None = None,
        labels: bool = True,
        text_field: str | None = None,
        id_field: str | None = None,
        skip_bad: bool = False,
        on_skip: Callable[[FormatError], None] | None = None,
    ) -> None:
        source = TextSource(data, name, encoding)
        try:
            self.format = format_named(format or detection.detect(source, text_field))
        except LimitError as error:
            raise FormatError(name, None, str(error)) from error
        self._skip_bad, self._on_skip = skip_bad, on_skip
        cutter = cache(lambda: tokenizer or Tokenizer.default(settings.language))
        self._context = ReadContext(
            source, settings, cutter, self._bad_record, labels, text_field, id_field
        )
        self._found = Inspection(self.format.name, settings.task, warnings=self._context.warnings)
        self._tags: set[str | None] = set()
        self._from_conllu = self._is_read = False
        self._rows: list[str] = []

    def passages(self) -> Iterator[Passage]:
        """Give the file in pieces of bounded size, with raw text not yet cut into words."""
        try:
            yield from self.format.read(self._context)
        except LimitError as error:
            raise FormatError(self._context.name, None, str(error)) from error

    def documents(self) -> Iterator[Document]:
        sentences: list[Sentence] = []
        for passage, found in self._counted():
            sentences += found
            if passage.closes_document:
                if sentences or passage.is_named:
                    yield Document(
                        str(passage.id), tuple(sentences), passage.metadata, passage.file
                    )
                sentences = []

    def parts(self) -> Iterator[tuple[Document, bool]]:
        """Give each document in parts of bounded size, and whether a part continues the last."""
        is_open = False
        for passage, sentences in self._counted():
            is_open = is_open and not passage.opens_document
            if sentences or (passage.is_named and not is_open):
                name, file = str(passage.id), passage.file
                yield Document(name, tuple(sentences), passage.metadata, file), is_open
                is_open = True

    def inspection(self) -> Inspection:
        """Describe what has been read so far."""
        tags, settings = set(filter(None, self._tags)), self._context.settings
        if self._rows and not tags and self._context.labels and self._is_read:
            self._point_to_labels()
        task = drafts.task_of(settings, tags, from_conllu=self._from_conllu)
        return structs.replace(self._found, task=task)

    def skim(self) -> Inspection:
        """Read to the end, keeping nothing but the inspection."""
        for _ in self._counted():
            pass
        return self.inspection()

    def _counted(self) -> Iterator[tuple[Passage, list[Sentence]]]:
        found, has_words = self._found, False
        for passage in self.passages():
            sentences = passage.split(self._context.tokenizer())
            has_words = bool(sentences) or (has_words and not passage.opens_document)
            found.documents += passage.closes_document and (has_words or passage.is_named)
            found.sentences += len(sentences)
            for sentence in sentences:
                self._count(sentence)
            yield passage, sentences
        self._is_read = True

    def _count(self, sentence: Sentence) -> None:
        found = self._found
        found.words += len(sentence.forms)
        found.labelled += sentence.labelled
        found.lemmatised += len(sentence.lemmas) - sentence.lemmas.count(None)
        self._tags.update(sentence.tags)
        self._from_conllu = self._from_conllu or drafts.stands_in_conllu(sentence)
        if len(self._rows) < 10_000:
            self._rows += sentence.rows
        if len(found.sample) < SAMPLE_SENTENCES:
            found.sample.append(SampleSentence(sentence.forms, sentence.tags))

    def _point_to_labels(self) -> None:
        """Say so if a CoNLL-U file without labels for this task has them for another."""
        rows = [row.split("\t") for row in self._rows]
        if any(map(ENTITIES.get, rows)):
            self._context.warn("MISC holds entity tags, which the task entities would read.")
        elif any(cells[XPOS] != "_" for cells in rows):
            self._context.warn("The column XPOS holds tags, which the task xpos would read.")

    def _bad_record(self, error: FormatError) -> None:
        if not self._skip_bad:
            way_out = "To pass over bad records, use skip_bad (--skip-bad on the command line)."
            error.args = (f"{error} {way_out}",)
            raise error
        self._found.skipped += 1
        if self._found.skipped <= _LISTED_RECORDS:
            self._found.bad_records.append(str(error))
        if self._on_skip:
            self._on_skip(error)
