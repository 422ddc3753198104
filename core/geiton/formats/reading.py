"""Reading one file, in any format, and saying how it was read."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import IO, Any, NamedTuple, TypedDict, Unpack, cast, get_args

from more_itertools import consume, split_before
from msgspec import Struct, structs

from geiton.document import LEMMAS, Document, Sentence
from geiton.errors import (
    FormatError,
    InvalidInputError,
    LimitError,
    appended,
    counted,
    hinted,
    option,
)
from geiton.formats import detection, drafts
from geiton.formats.drafts import ReadAs, ReadContext
from geiton.formats.source import TextSource
from geiton.settings import Settings
from geiton.text.tokenizer import UNSURE_ENDS, Tokenizer


class Format(NamedTuple):
    """A format. Its reader is named as `module:function`, and imported when first used."""

    name: str
    title: str
    endings: tuple[str, ...]
    reader: str
    media_type: str = ""
    """That of an export, if a corpus can be exported in it."""
    has_records: bool = False
    """Whether a file is a list of texts with ids, which tagging keeps apart."""

    @property
    def writable(self) -> bool:
        return bool(self.media_type)

    def read(self, context: ReadContext) -> Iterator[Document]:
        module, function = self.reader.split(":")
        reader = getattr(import_module(f"geiton.formats.{module}"), function)
        return cast(Iterator[Document], reader(context))


_ALL = (
    Format("conllu", "CoNLL-U", (".conllu", ".conllup"), "conllu:read", "text/x-conllu"),
    Format(
        "columns",
        "Columns of words and tags",
        (".tsv", ".tab", ".csv", ".iob", ".iob2", ".bio", ".bioes"),
        "columns:read",
        "text/plain",
    ),
    Format("text", "Plain text", (".txt",), "drafts:read_text"),
    Format("html", "A web page", (".html", ".htm", ".xhtml"), "html:read"),
    Format(
        "jsonl",
        "JSON Lines",
        (".jsonl", ".ndjson", ".json"),
        "records:read_json",
        "application/x-ndjson",
        has_records=True,
    ),
    Format(
        "spans",
        "Text with entity spans (JSON Lines)",
        (".jsonl",),
        "records:read_json",
        "application/x-ndjson",
        has_records=True,
    ),
    Format("csv", "A table of texts", (".csv", ".tsv"), "tables:read", has_records=True),
    Format("xlsx", "An Excel workbook", (".xlsx",), "tables:read", has_records=True),
    Format("parquet", "Parquet", (".parquet",), "records:read_json", has_records=True),
    Format("vertical", "Vertical text", (".vrt", ".vert"), "columns:read_vertical"),
    Format("slashed", "Text with word/TAG", (), "columns:read_slashed"),
    Format("webanno", "WebAnno TSV 3", (), "webanno:read"),
)
REGISTRY = {format.name: format for format in _ALL}
FORMATS = tuple(REGISTRY)
EXPORT_FORMATS = tuple(format.name for format in _ALL if format.writable)
READ_AS: tuple[ReadAs, ...] = get_args(ReadAs)
SAMPLE_SENTENCES = 5
_LISTED_RECORDS = 100
_COLUMN_OPTIONS = ("word_column", "tag_column")


class ReadOptions(TypedDict, total=False):
    """The keywords of `Reading`, which the functions that read files pass on."""

    format: str | None
    encoding: str | None
    tokenizer: Tokenizer | None
    labels: bool
    text_field: str | None
    id_field: str | None
    word_column: str | int | None
    """The column of a table's words, by its heading or its number from 1."""
    tag_column: str | int | None
    """The column of their tags, likewise. For this file, it overrides the setting `column`."""
    sheet: str | None
    """The name of a workbook's sheet."""
    main_text: bool
    """Whether to keep only the main text of a web page. It needs the extra `main-text`."""
    presegmented: bool
    """Whether each line of raw text is one sentence."""
    layer: str | None
    """The layer of a file's tags, where the file does not say. By default their spelling tells."""
    tagset: Collection[str]
    """The main layer's tags, which show whether a model keeps tags of its own there."""
    as_: ReadAs | None
    """What the file's annotations are. A tagger's output is refused without it."""
    max_bytes: int | None
    """The most that compressed data may unpack to. By default 256 MiB, or any for a local file."""
    skip_bad: bool
    on_skip: Callable[[FormatError], None] | None


class SampleSentence(Struct, frozen=True, omit_defaults=True):
    forms: tuple[str, ...]
    tags: tuple[str | None, ...]
    suggestions: tuple[str | None, ...] = ()
    """Those of its main layer, or else of its first that has any."""

    def shown(self, width: int = 96) -> str:
        """Spell out the first words, as `Dogs/NNS bark/VBP`."""
        pairs = zip(self.forms, self.tags, strict=True)
        spelled = " ".join(form if tag is None else f"{form}/{tag}" for form, tag in pairs)
        printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in spelled[:width])
        return f"{printable}…" if len(spelled) > width else printable


class Inspection(Struct):
    """How a file is read: its format, the task that its tags suit, counts and a sample."""

    format: str
    task: str
    documents: int = 0
    sentences: int = 0
    words: int = 0
    labelled: int = 0
    sample: list[SampleSentence] = []
    lemmatised: int = 0
    layers: dict[str, int] = {}
    """The number of labelled words in each layer that has any."""
    warnings: list[str] = []
    """What was left out or changed, each ending in how often, as in `(count: 3)`."""
    skipped: int = 0
    bad_records: list[str] = []
    """What was wrong with the first hundred records that were skipped."""
    suggestions: dict[str, int] = {}
    """The number of words with a suggestion in each layer that has any."""

    def summary(self) -> str:
        counts = {"document": self.documents, "sentence": self.sentences, "word": self.words}
        parts = [*(counted(n, noun) for noun, n in counts.items()), f"{self.labelled:,} labelled"]
        for layer, words in self.layers.items():
            if layer != self.task:
                parts.append(f"{words:,} with {'a lemma' if layer == LEMMAS else layer}")
        parts += [f"{counted(n, 'suggestion')} of {name}" for name, n in self.suggestions.items()]
        if self.skipped:
            parts.append(f"{counted(self.skipped, 'bad record')} skipped")
        task = f", task {self.task}" if self.labelled else ""
        return f"{self.format}{task}: {', '.join(parts)}"


def whole_documents(parts: Iterable[Document]) -> Iterator[Document]:
    """Join the parts of each document, once they are cut into sentences."""
    for own in split_before(parts, lambda part: part.is_first_part):
        sentences = tuple(sentence for part in own for sentence in part.sentences)
        yield structs.replace(own[0], sentences=sentences, is_last_part=True)


class Reading:
    """One pass through a file. Take its `documents` or `parts`, then its `inspection`.

    Without a `format`, a signature, the file's ending or its header decides, and a file that they
    leave open is refused with the options for each likely reading. `tokenizer` cuts raw text.
    With `labels=False`, every word is left unlabelled, and memory does not grow with the file.
    `text_field` and `id_field` name fields of JSON records or columns of a table. A bad record
    stops the reading, unless `skip_bad` is set; `on_skip` is then called with each.

    Annotations are labels, or with `as_="suggestions"` go into each sentence's `suggestions`. Our
    tagger's output needs that or `as_="labels"`. Predictions that an export marks word by word are
    always suggestions.

        reading = Reading(b"Anna\\tB-PER", "names.tsv", Settings())
        documents = list(reading.documents())
        reading.inspection().layers  # {'entities': 1}
    """

    def __init__(
        self, data: bytes | IO[bytes], name: str, settings: Settings, **options: Unpack[ReadOptions]
    ) -> None:
        format, layer, as_ = options.get("format"), options.get("layer"), options.get("as_")
        if as_ not in (None, *READ_AS):
            raise InvalidInputError(f"A file is read as {' or as '.join(READ_AS)}, not as {as_!r}.")
        if format and format not in REGISTRY:
            choices = ", ".join(FORMATS)
            raise InvalidInputError(f"{format!r} is not a format. Choose from {choices}.")
        if format in ("xlsx", "parquet"):
            del options["format"]  # Their signatures tell.
        if layer and not settings.layer(layer).is_tagged:
            del options["layer"]  # A file's tags are never its lemmas or its syntax.
        encoding, tokenizer = options.pop("encoding", None), options.pop("tokenizer", None)
        self._skip_bad, self._on_skip = options.pop("skip_bad", False), options.pop("on_skip", None)
        source = self.source = TextSource(data, name, encoding, options.pop("max_bytes", None))

        @cache
        def load() -> Tokenizer:
            own = tokenizer or Tokenizer.default(settings.language)
            return own.by_line() if options.get("presegmented") else own

        rest: dict[str, Any] = dict(options)
        rest |= {key: str(rest[key]) for key in _COLUMN_OPTIONS if rest.get(key) is not None}
        self._context = ReadContext(source, settings, load, self._bad_record, **rest)
        by_ending = next((f.name for f in REGISTRY.values() if source.ending in f.endings), None)
        try:
            self.format = REGISTRY[detection.prepare(self._context, by_ending, encoding)]
        except LimitError as error:
            raise FormatError(name, None, str(error)) from error
        self._found = Inspection(self.format.name, settings.task)
        self._layers: Counter[str] = Counter()
        self._suggestions: Counter[str] = Counter()

    def uncut_parts(self) -> Iterator[Document]:
        """Give the file in parts of bounded size, with raw text not yet cut into words."""
        try:
            for part in self.format.read(self._context):
                yield structs.replace(part, presegmented=self._context.presegmented)
        except LimitError as error:
            raise FormatError(self._context.name, None, str(error)) from error

    def parts(self) -> Iterator[Document]:
        """Give the documents with their sentences, in parts of bounded size."""
        is_open = False
        for uncut in self.uncut_parts():
            part = drafts.with_sentences(uncut, self._context.tokenizer())
            self._context.warn(UNSURE_ENDS, self._context.tokenizer().count_unsure(part))
            is_open = is_open and not part.is_first_part
            if part.sentences or (part.is_declared and part.is_last_part and not is_open):
                self._count(part.sentences, opens_document=not is_open)
                yield structs.replace(part, id=str(part.id), text=None, is_first_part=not is_open)
                is_open = True

    def documents(self) -> Iterator[Document]:
        """Give each document whole."""
        return whole_documents(self.parts())

    def sentences(self) -> list[Sentence]:
        """Give the sentences of all the documents."""
        found = (sentence for part in self.parts() for sentence in part.sentences)
        return list(self._context.held(found, drafts.weight))

    def inspection(self) -> Inspection:
        """Describe what has been read so far."""
        found = structs.replace(self._found, warnings=self._context.warnings)
        layers = dict(self._layers)
        counts = {"labelled": self._layers[found.task], "lemmatised": self._layers[LEMMAS]}
        return structs.replace(found, layers=layers, suggestions=dict(self._suggestions), **counts)

    def skim(self) -> Inspection:
        """Read to the end, keeping nothing but the inspection."""
        consume(self.parts())
        return self.inspection()

    def _count(self, sentences: Sequence[Sentence], *, opens_document: bool) -> None:
        found = self._found
        if opens_document:
            found.documents += 1
        found.sentences += len(sentences)
        for sentence in sentences:
            found.words += len(sentence.forms)
            for name in sentence.layers:
                self._layers[name] += sentence.count(name)
            for name, column in sentence.suggestions.items():
                self._suggestions[name] += len(column) - column.count(None)
            if sentence.main in sentence.layers:
                found.task = sentence.main
            if len(found.sample) < SAMPLE_SENTENCES:
                first = next(iter(sentence.suggestions.values()), ())
                suggested = sentence.suggestions.get(sentence.main, first)
                found.sample.append(SampleSentence(sentence.forms, sentence.tags, suggested))

    def _bad_record(self, error: FormatError) -> None:
        if not self._skip_bad:
            way_out = hinted("Mend it, or choose to skip bad records.", option("skip_bad"))
            error.args = (appended(str(error), way_out),)
            raise error
        self._found.skipped += 1
        if self._found.skipped <= _LISTED_RECORDS:
            self._found.bad_records.append(str(error))
        if self._on_skip:
            self._on_skip(error)
