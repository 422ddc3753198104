"""Documents on their way out: the one path of the library, the command, jobs, routes and exports.

Each document is rendered alone, in any process. A `Joiner` then puts the pieces together in order,
and gives sentences the ids that depend on what came before.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from html import escape
from itertools import chain, compress, filterfalse, repeat
from operator import attrgetter
from typing import IO, TYPE_CHECKING, Any, Literal, cast, get_args

import msgspec
from more_itertools import spy
from msgspec import Struct, structs

from geiton import labels
from geiton.document import LEMMAS, SYNTAX, UNNAMED, Document, Sentence, sentence_id_stem
from geiton.errors import InvalidInputError, MissingExtraError, hinted, option, quoted
from geiton.formats import columns, conllu, drafts, parquet, replies
from geiton.formats.reading import EXPORT_FORMATS
from geiton.formats.replies import Entity, NounPhrase, TaggedSentence
from geiton.results import Analysis, Word, field_of, fields_of
from geiton.settings import Settings
from geiton.text.tokenizer.cleaning import surface
from geiton.trees import parse_arc

if TYPE_CHECKING:
    import pandas

OutputFormat = Literal["conllu", "json", "jsonl", "columns", "parquet"]
OUTPUT_FORMATS: tuple[OutputFormat, ...] = get_args(OutputFormat)
OffsetUnit = Literal["code-points", "utf-16"]
_BATCH_CHARACTERS = drafts.PART_CHARACTERS * 3 // 4
_CHARACTERS_PER_RECORD = 20
_PARTS_TO_LOOK_AHEAD = 20
_FRAME_COLUMNS = (
    *("form", "token", "start", "end", "lemma", "tag", "upos", "feats"),
    *("confidence", "lemma_confidence", "uncertainty", "known"),
)
_SHOWN_SENTENCES = 50
_DOUBTFUL = 0.8
_CHECKSUM_DIGITS = 12
_FEWEST_WORDS_AT_ONCE = 150
"""Below this, writing a batch as a whole costs more than it saves."""
_ASTRAL = re.compile("[\U00010000-\U0010ffff]")


class Origin(Struct, frozen=True, omit_defaults=True):
    """The model that an output names. A model file's version is the start of its checksum."""

    generator: str
    """Says in one line that the labels are a tagger's, and which one's."""
    model: str | None = None
    version: int | str | None = None


@lru_cache(maxsize=256)
def origin_of(model: str | None, version: int | str | None) -> Origin:
    if model is not None:  # A file's name may hold a line break, or bytes that are no text.
        model = "".join(c if c.isprintable() else "\ufffd" for c in model)
        model = unicodedata.normalize("NFC", model).strip()
    version = version[:_CHECKSUM_DIGITS] if isinstance(version, str) else version
    named = (f", {name} {own}" for name, own in (("model", model), ("version", version)) if own)
    return Origin(drafts.GENERATOR + "".join(named), model, version)


class OutputOptions(Struct, frozen=True, kw_only=True):
    format: OutputFormat = "conllu"
    by_document: bool = False
    """Whether the output names every document, as it does for several files or for records."""
    confidence: bool = False
    replace_lemmas: bool = False
    placeholder_tree: bool = False
    """Whether CoNLL-U gets what UD's validator and scorer demand, where the sentence lacks it."""
    fill: bool = False
    """Whether the sentences' own labels all stay, and predictions fill their gaps, marked."""
    fields: tuple[str, ...] | None = None
    """The fields that each word keeps, in JSON and Parquet."""
    offsets: OffsetUnit = "code-points"
    model: str | None = None
    """With `version`, what the output names. By default, the file that the tagger came from."""
    version: int | str | None = None

    def checked(
        self, settings: Settings, layers: Sequence[str], asked: Sequence[str] | None = None
    ) -> "OutputOptions":
        """Refuse what a model with these layers cannot be written as, and name a table's fields."""
        if self.offsets not in get_args(OffsetUnit):
            raise InvalidInputError(f"`offsets` is code-points or utf-16, not {self.offsets!r}.")
        if self.format in ("conllu", "columns") and (self.fields or self.offsets == "utf-16"):
            raise InvalidInputError(
                hinted(
                    "Only JSON and Parquet have a choice of fields and offsets.",
                    option("output", "jsonl", "json", "parquet"),
                )
            )
        fields = tuple(dict.fromkeys(self.fields or ()))
        replies.check_fields(fields, layers)
        if self.format == "parquet":
            parquet.check(fields)
            fields = fields or tuple(_frame_fields(asked or layers, settings))
        return structs.replace(self, fields=fields or None)

    def file(self, out: IO[bytes]) -> AbstractContextManager["IO[bytes] | parquet.Writer"]:
        """Give what takes all of a `Joiner`'s bytes, and has made a file of `out` when it ends."""
        if self.format != "parquet":
            return nullcontext(out)
        about = msgspec.to_builtins(origin_of(self.model, self.version))
        return parquet.Writer(out, self.fields or (), about)


@dataclass(frozen=True, eq=False)
class TaggedDocument:
    """A text with its sentences, words and phrases. Offsets are code points in `text`."""

    _analysis: Analysis
    """Of the batch of documents that it was tagged in."""
    _asked: tuple[str, ...]
    _document: Document
    _first: int
    unsure_sentences: int = 0
    """The number of sentences whose ends are guessed or missing, for lack of punctuation."""
    model: str | None = None
    """The name of the file that the tagger was loaded from, if any."""
    version: str | None = None
    """That file's checksum."""

    @property
    def text(self) -> str:
        own = self._document
        return " ".join(each.text for each in own.sentences) if own.text is None else own.text

    @property
    def id(self) -> Any:
        """The id that came with the text, if any."""
        return self._document.id

    @property
    def metadata(self) -> dict[str, Any]:
        return self._document.metadata

    @property
    def _numbers(self) -> range:
        return range(self._first, self._first + len(self._document.sentences))

    @cached_property
    def sentences(self) -> list[TaggedSentence]:
        return replies.describe(self._analysis, self._numbers)

    @cached_property
    def words(self) -> list[Word]:
        return [word for number in self._numbers for word in self._analysis.words[number]]

    @property
    def entities(self) -> list[Entity]:
        return [entity for sentence in self.sentences for entity in sentence.spans or ()]

    @property
    def noun_phrases(self) -> list[NounPhrase]:
        """The base noun phrases, if the model has syntax."""
        return [phrase for sentence in self.sentences for phrase in sentence.noun_phrases or ()]

    @property
    def foreign_sentences(self) -> int:
        """The number of sentences that are unlike the model's corpus."""
        return sum(self._analysis.foreign[self._first : self._numbers.stop])

    def to_conllu(self, *, confidence: bool = False, placeholder_tree: bool = False) -> str:
        """Write CoNLL-U. With an id, it opens with `# newdoc` and sentence ids follow from it.

        `placeholder_tree` makes up a tree where there is none, for UD's validator and scorer.
        """
        return "".join(write([self], confidence=confidence, placeholder_tree=placeholder_tree))

    def to_dict(self) -> dict[str, Any]:
        """Give the document as `geiton tag --output jsonl` does."""
        record = _record(self._document, origin_of(self.model, self.version).generator)
        return record | {"sentences": msgspec.to_builtins(self.sentences)}

    def shown(
        self, fields: Sequence[str] | None = None, offsets: OffsetUnit = "code-points"
    ) -> list[TaggedSentence]:
        """Give the `sentences` for encoding, with only these fields in each word."""
        named = tuple(dict.fromkeys(fields or ()))
        sentences = (
            replies.describe(self._analysis, self._numbers, named) if named else self.sentences
        )
        if offsets == "utf-16" and (convert := _in_utf16(self._document)):
            return [replies.with_offsets(each, convert) for each in sentences]
        return sentences

    def to_dicts(self) -> list[dict[str, Any]]:
        """Give a flat record for each word, with its sentence's number, any id, and the metadata.

        A key of the metadata that is the name of another column gets the prefix `input_`.
        """
        named, fields = {} if self.id is None else {"id": self.id}, self._fields()
        metadata = self._metadata_columns()
        return [
            named
            | {"sentence": number}
            | {name: getattr(word, name) for name in fields}
            | {"feats": dict(word.feats)}
            | metadata
            for number, sentence in enumerate(self.sentences)
            for word in sentence.words
        ]

    def _fields(self) -> list[str]:
        return _frame_fields(self._analysis.layers, self._analysis.settings)

    def _metadata_columns(self) -> dict[str, Any]:
        return _beside(self.metadata, ("id", "sentence", *self._fields()))

    def to_pandas(self) -> "pandas.DataFrame":
        """Give `to_dicts` as a data frame. Its `attrs` name the model and its version."""
        try:
            import pandas
        except ImportError as error:
            raise MissingExtraError("A data frame", "pandas") from error
        names = ["sentence"] if self.id is None else ["id", "sentence"]
        names += [*self._fields(), *self._metadata_columns()]
        frame = pandas.DataFrame(self.to_dicts(), columns=names)
        frame.attrs = msgspec.to_builtins(origin_of(self.model, self.version))
        return frame

    def __eq__(self, other: object) -> bool:
        fields = attrgetter("text", "id", "metadata", "sentences")
        return isinstance(other, TaggedDocument) and fields(self) == fields(other)

    def __repr__(self) -> str:
        size = f"{len(self._numbers):,} sentences, {len(self.words):,} words"
        return f"<TaggedDocument {quoted(self.text)}: {size}>"

    def _repr_html_(self) -> str:
        """Show each word above its lemma and tag, in a notebook."""
        shown = [
            f'<div style="margin-bottom:.6em">{"".join(map(_word_html, sentence.words))}</div>'
            for sentence in self.sentences[:_SHOWN_SENTENCES]
        ]
        if (more := len(self.sentences) - len(shown)) > 0:
            shown.append(f"<div>… and {more:,} more sentences</div>")
        # These classes keep Jupyter from reading the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(shown)}</div>'

    def render(self, options: OutputOptions) -> "Rendered":
        """Write the document, for a `Joiner` to put in its place."""
        named = self if options.model is None else options
        counts = {
            "foreign": self.foreign_sentences,
            "unsure": self.unsure_sentences,
            "generator": "" if options.fill else origin_of(named.model, named.version).generator,
        }
        if options.format not in ("conllu", "columns"):
            encoded = self._table if options.format == "parquet" else self._json
            blocks = [Block("", None, each) for each in encoded(options)]
            return structs.replace(_rendered(self._document, "", blocks), **counts)
        own = tuple(_without_comments(s, drafts.GENERATED.match) for s in self._document.sentences)
        document = structs.replace(self._document, sentences=own)
        return structs.replace(_render(document, options, self._rows(options)), **counts)

    def _json(self, options: OutputOptions) -> Iterator[bytes]:
        return map(msgspec.json.encode, self.shown(options.fields, options.offsets))

    def _table(self, options: OutputOptions) -> Iterator[bytes]:
        analysis, fields = self._analysis, options.fields or ()
        cells = analysis.once((options.format, fields), lambda: parquet.cells(analysis, fields))
        convert = _in_utf16(self._document) if options.offsets == "utf-16" else None
        for number in self._numbers:
            here = slice(*analysis.offsets[number : number + 2])
            own = {name: column[here] for name, column in cells.items()}
            if convert:
                own |= {name: list(map(convert, own[name])) for name in {"start", "end"} & {*own}}
            yield parquet.rendered(list(own.values()))

    def _rows(self, options: OutputOptions) -> Iterator[bytes | memoryview]:
        """Give the rows of each sentence, with its empty line."""
        analysis, settings = self._analysis, self._analysis.settings
        replacing = {settings.task, *self._asked, *([LEMMAS] if options.replace_lemmas else ())}
        rated = {"Confidence": analysis.leading, "SyntaxConfidence": analysis.layers.get(SYNTAX)}
        shown = {key: own for key, own in rated.items() if own and options.confidence}
        is_usual = options.format == "conllu" and not (options.fill or options.placeholder_tree)
        is_usual = is_usual and analysis.offsets[-1] >= _FEWEST_WORDS_AT_ONCE
        whole = partial(conllu.predicted_rows, analysis, replacing, shown)
        for number, sentence in zip(self._numbers, self._document.sentences, strict=True):
            if is_usual and conllu.is_bare(sentence):
                yield analysis.once((options.format, options.confidence), whole)[number]
                continue
            here = slice(*analysis.offsets[number : number + 2])
            confidence = {key: own.confidences[here] for key, own in shown.items()}
            predicted = conllu.Predicted(
                analysis.labels(number), replacing, confidence, options.fill
            )
            yield _rows_of(sentence, settings, options, predicted)


def _frame_fields(layers: Iterable[str], settings: Settings) -> list[str]:
    """Name the fields of a word that a table has, where these layers are tagged."""
    others = [fields_of(name) for name in layers if name != settings.task]
    return list(dict.fromkeys(chain(_FRAME_COLUMNS, *others)))


def _beside(metadata: dict[str, Any], taken: Collection[str]) -> dict[str, Any]:
    """Give the prefix `input_` to each key that is taken, as often as it takes to be unique."""

    def free(key: str) -> str:
        while (key := f"input_{key}") in metadata or key in taken:
            pass
        return key

    return {free(key) if key in taken else key: value for key, value in metadata.items()}


def _astral(part: Document) -> list[int]:
    """Give the offsets of the characters that take two units in UTF-16, such as emoji."""
    texts = [(part.offset, part.text)] if part.text else [(s.start, s.text) for s in part.sentences]
    return [
        start + found.start()
        for start, text in texts
        # Encoding is several times as fast as searching.
        if len(text.encode("utf-16-le", "surrogatepass")) > 2 * len(text)
        for found in _ASTRAL.finditer(text)
    ]


def _counts_on(before: Document, part: Document) -> bool:
    """Tell whether a part's offsets go on from the last one's, as throughout a file of words."""
    if not part.is_first_part:
        return True
    is_cut = part.text is None and part.sentences and before.sentences
    return bool(is_cut) and part.sentences[0].start > before.sentences[-1].start


def _in_utf16(part: Document) -> Callable[[int], int] | None:
    """Give what converts an offset of a document's part to UTF-16, unless none would change."""
    places, earlier = sorted(_astral(part)), part.surrogates
    return (lambda at: at + earlier + bisect_left(places, at)) if places or earlier else None


def _word_html(word: Word) -> str:
    underline = "text-decoration:underline dotted" if word.confidence < _DOUBTFUL else ""
    entity = None if word.entity in (word.tag, "O") else word.entity
    notes = word.lemma, word.upos or word.tag, word.deprel, entity
    below = "".join(f'<br><small style="opacity:.7">{escape(n)}</small>' for n in notes if n)
    return (
        '<span style="display:inline-block;margin:0 .7em .3em 0;text-align:center" '
        f'title="{escape(word.tag)}, {word.confidence:.0%} sure">'
        f'<span style="{underline}">{escape(word.form)}</span>{below}</span>'
    )


def batches(
    documents: Iterable[Document], size: int = _BATCH_CHARACTERS
) -> Iterator[list[Document]]:
    """Group short documents, so that each call of the tagger is worth its overhead.

    Each part of a long document learns its `surrogates`, so that any process can write it alone.
    If reading fails, all that came before the fault is given first.
    """
    batch: list[Document] = []
    characters, previous = 0, None
    try:
        for document in documents:
            if previous and _counts_on(previous, document):
                surrogates = previous.surrogates + len(_astral(previous))
                document = structs.replace(document, surrogates=surrogates)
            batch.append(previous := document)
            characters += len(document.text or "") + _CHARACTERS_PER_RECORD
            characters += sum(len(sentence.text) for sentence in document.sentences)
            if characters >= size:
                yield batch
                batch, characters = [], 0
    except InvalidInputError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


class Block(Struct, frozen=True, gc=False):
    """A written sentence, but for its `# sent_id`, which goes between `before` and `rest`."""

    before: str
    sent_id: str | None
    rest: bytes
    comments: tuple[str, ...] = ()
    """The sentence's own, which show how it spells that line."""


class Rendered(Struct):
    """A document, or a part of one, whose sentences are written."""

    document: Document
    """Without its text and sentences."""
    heading: str
    """The comments that open it, unless its first sentence has them."""
    blocks: list[Block]
    words: int
    foreign: int = 0
    unsure: int = 0
    generator: str = ""
    """What says, once in each document, that the labels are a tagger's."""


def _rendered(document: Document, heading: str, blocks: list[Block]) -> Rendered:
    words = sum(len(sentence.forms) for sentence in document.sentences)
    return Rendered(structs.replace(document, text=None, sentences=()), heading, blocks, words)


def _render(
    document: Document, options: OutputOptions, rows: Iterable[bytes | memoryview]
) -> Rendered:
    """Write a document as CoNLL-U or as two columns, given the rows of each sentence."""
    heading, sentences, is_conllu = "", list(document.sentences), options.format == "conllu"
    if sentences and (options.by_document or (document.is_declared and is_conllu)):
        heading, sentences = _headed(document, options)
    blocks = []
    for sentence, own in zip(sentences, rows, strict=True):
        before, after = conllu.comment_lines(sentence) if is_conllu else ("", "")
        blocks.append(
            Block(
                before,
                sentence.sent_id,
                after.encode(errors="surrogatepass") + own,
                sentence.comments,
            )
        )
    return _rendered(document, heading, blocks)


def _rows_of(
    sentence: Sentence,
    settings: Settings,
    options: OutputOptions,
    predicted: conllu.Predicted | None = None,
) -> bytes:
    if options.format == "conllu":
        has_tree = options.placeholder_tree
        rows = conllu.rows_of(sentence, settings, predicted, placeholder_tree=has_tree)
    elif predicted:
        shown = predicted.labels.get(settings.task) or next(iter(predicted.labels.values()))
        rows = columns.rows_of(sentence.forms, shown)
    else:
        tags = sentence.layers.get(UNNAMED) or sentence.labels(settings.task)
        rows = [*_stated_layers(sentence, settings), *columns.rows_of(sentence.forms, tags)]
    return "\n".join(rows).encode(errors="surrogatepass") + b"\n\n"


def _shows_id(document: Document, options: OutputOptions) -> bool:
    """Tell whether the output has a document's id. One made from a file's name is seldom needed."""
    is_given = document.is_declared and document.has_own_id
    return document.id is not None and (options.by_document or is_given)


def _headed(document: Document, options: OutputOptions) -> tuple[str, list[Sentence]]:
    """Give the lines that open a document, and its sentences without any that say otherwise."""
    first, *rest = document.sentences
    name = str(document.id) if _shows_id(document, options) else ""
    is_stated = (
        document.is_first_part
        and options.format == "conllu"
        and any(map(drafts.NEWDOC.match, first.comments))
        and (drafts.value_of(first.comments, drafts.NEWDOC) == name or not document.has_own_id)
        and drafts.metadata_of(first.comments) == document.metadata
    )
    rest = [_without_comments(sentence, drafts.NEWDOC.match) for sentence in rest]
    if is_stated:
        return "", [first, *rest]
    heading = "".join(f"{line}\n" for line in drafts.heading_of(name, document.metadata))
    is_stale = drafts.is_heading if document.is_first_part else drafts.NEWDOC.match
    return heading, [_without_comments(first, is_stale), *rest]


def _without_comments(sentence: Sentence, is_unwanted: Callable[[str], object]) -> Sentence:
    if not (sentence.comments and any(map(is_unwanted, sentence.comments))):
        return sentence
    kept = tuple(filterfalse(is_unwanted, sentence.comments))
    return replace(sentence, comments=kept, opens_paragraph=False)


def _stated_layers(sentence: Sentence, settings: Settings) -> Iterator[str]:
    """Say in comments what two columns, which other programs expect, have no room for."""
    yield from drafts.role_comment(sentence)
    for name, own in sorted(sentence.layers.items()):
        if name not in (settings.task, UNNAMED, SYNTAX):
            yield f"# geiton_{name} = {msgspec.json.encode(own).decode()}"


def _record(document: Document, generator: str) -> dict[str, Any]:
    """Give a document's id and other fields, renaming those whose names the output needs."""
    others = _beside(document.metadata, ("id", "generator", "sentences"))
    return {"id": document.id, **others, "generator": generator}


class OutputState(Struct):
    """How far the output has come: all that writing the next part depends on."""

    has_documents: bool = False
    has_sentences: bool = False
    """Whether the open list of sentences, or the open document, has one yet."""

    def advance(self, part: Document, options: OutputOptions, *, has_words: bool) -> None:
        if part.is_first_part and (options.by_document or options.format == "jsonl"):
            self.has_sentences = False
        self.has_documents, self.has_sentences = True, self.has_sentences or has_words


class Joiner:
    """Joins rendered documents into a file: its `opening`, each batch's `join`, and its `closing`.

    Where several processes write a piece each, `position` is how far the earlier pieces have come,
    and the piece's number `share` keeps its sentence ids apart from theirs. The ids of the
    `upcoming` sentences are given to no others.
    """

    def __init__(
        self,
        options: OutputOptions,
        position: OutputState | None = None,
        share: int | None = None,
        upcoming: Iterable[Sentence] = (),
    ) -> None:
        self._options, self._position = options, position or OutputState()
        self._prefix = "" if share is None else f"p{share}s"
        self._names = conllu.SentenceNames(upcoming)
        self._in_document = self.sentences = self.words = 0
        self.foreign = self.unsure = self.empty = 0

    def opening(self) -> bytes:
        if self._options.format != "json":
            return b""
        name = "documents" if self._options.by_document else "sentences"
        origin = msgspec.to_builtins(origin_of(self._options.model, self._options.version))
        head = msgspec.json.format(msgspec.json.encode(origin | {name: []}), indent=0)
        return head.removesuffix(b"]}")

    def closing(self) -> bytes:
        return b"\n]}\n" if self._options.format == "json" else b""

    def join(self, batch: Iterable[Rendered]) -> bytes:
        pieces: list[bytes] = []
        for rendered in batch:
            part, before = rendered.document, structs.replace(self._position)
            self._position.advance(part, self._options, has_words=bool(rendered.blocks))
            if self._options.format in ("json", "jsonl"):
                pieces += self._json(rendered, before)
            elif self._options.format == "parquet":
                pieces += self._table(rendered)
            else:
                pieces += self._blocks(rendered, before)
            self.sentences += len(rendered.blocks)
            self.words += rendered.words
            self.foreign += rendered.foreign
            self.unsure += rendered.unsure
            if part.is_last_part and not self._position.has_sentences:
                self.empty += 1
        return b"".join(pieces)

    def _json(self, rendered: Rendered, before: OutputState) -> Iterator[bytes]:
        part, is_lines = rendered.document, self._options.format == "jsonl"
        has_documents = is_lines or self._options.by_document
        gap = b"" if is_lines else b"\n"
        opens = has_documents and part.is_first_part
        if opens:
            yield b"," + gap if before.has_documents and not is_lines else gap
            record = {**_record(part, rendered.generator), "sentences": []}
            yield msgspec.json.encode(record).removesuffix(b"]}")
        lead = b"," + gap if before.has_sentences and not opens else gap
        for block in rendered.blocks:
            yield from (lead, block.rest)
            lead = b"," + gap
        if has_documents and part.is_last_part:
            yield b"]}\n" if is_lines else b"]}"

    def _table(self, rendered: Rendered) -> Iterator[bytes]:
        if (part := rendered.document).is_first_part:
            others = _beside(part.metadata, ("id", "sentence", *(self._options.fields or ())))
            yield parquet.rendered({"id": part.id, **others})
        yield from (block.rest for block in rendered.blocks)

    def _blocks(self, rendered: Rendered, before: OutputState) -> Iterator[bytes]:
        part, stem = rendered.document, self._prefix
        if _shows_id(part, self._options):
            if part.is_first_part:
                self._in_document = 0
            is_whole = part.is_first_part and part.is_last_part
            stem = f"{sentence_id_stem(part.id)}-{'' if is_whole else stem}"
        self._names.expect(block.sent_id for block in rendered.blocks)
        generator = rendered.generator and f"# generator = {rendered.generator}\n"
        if opens := part.is_first_part or not before.has_sentences:
            yield rendered.heading.encode(errors="surrogatepass")
        for block in rendered.blocks:
            self._in_document += 1
            lines = block.before + generator if opens or "newdoc" in block.before else block.before
            if self._options.format == "conllu":
                default = stem and f"{stem}{self._in_document}"
                lines += self._names.line(block.sent_id, block.comments, default)
            yield lines.encode(errors="surrogatepass")
            yield block.rest
            opens = False


def write(
    documents: Iterable[TaggedDocument], format: OutputFormat = "conllu", **options: Any
) -> Iterator[str]:
    """Write tagged documents as one file, a piece at a time.

    `format` is conllu, json, jsonl or columns. The options are the fields of `OutputOptions`.

        sys.stdout.writelines(formats.write(tagger.pipe(texts), "conllu"))
    """
    if format == "parquet":
        raise InvalidInputError("Parquet is not text. Call `to_parquet` on a data frame.")
    _check_format(format, OUTPUT_FORMATS)
    chosen, (first, documents) = OutputOptions(format=format, **options), spy(documents)
    for each in first:
        chosen = chosen.checked(each._analysis.settings, list(each._analysis.layers))
        if chosen.model is None:  # JSON opens with the model's name.
            chosen = structs.replace(chosen, model=each.model, version=each.version)
    return _joined((document.render(chosen) for document in documents), Joiner(chosen))


def _check_format(format: str, choices: Sequence[str]) -> None:
    if format not in choices:
        raise InvalidInputError(
            f"Geiton does not write {format}. Choose from {', '.join(choices)}."
        )


def _joined(parts: Iterable[Rendered], joiner: Joiner) -> Iterator[str]:
    pieces = chain([joiner.opening()], (joiner.join([part]) for part in parts), [joiner.closing()])
    # Python's own text may hold half of a surrogate pair, which CoNLL-U gives back as it came.
    return (piece.decode(errors="surrogatepass") for piece in pieces if piece)


def write_documents(
    documents: Iterable[Document],
    settings: Settings,
    format: str = "conllu",
    *,
    fill: Callable[[Iterable[Document]], Iterable[TaggedDocument]] | None = None,
    release: bool = False,
    placeholder_tree: bool = False,
    extras: Iterable[dict[str, Any]] | None = None,
    layer: str | None = None,
) -> Iterator[str]:
    """Export a corpus, so that it reads back as it was: documents, labels and roles.

    `fill`, a tagger's `pipe`, fills the gaps with predictions that are marked as such. With it or
    with `release`, CoNLL-U is composed (NFC), as UD's validator demands. `extras` has further
    fields for each sentence's line of JSON. A lone document that is not declared gets no heading,
    and nor does any whose id is empty. The format `spans` has one `layer`, by default the entities,
    and only the sentences that are labelled throughout in it.

        documents = formats.read_documents(data, "treebank.conllu", settings)
        sys.stdout.writelines(formats.write_documents(documents, settings, "jsonl"))
    """
    _check_format(format, EXPORT_FORMATS)
    if fill and format in ("columns", "spans"):
        raise InvalidInputError(
            f"{format.capitalize()} cannot tell predictions from labels. Export CoNLL-U or JSON "
            "Lines."
        )
    if format == "spans":
        from geiton.formats import spans  # It is slow to import, and tagging has no use for it.

        name = spans.span_layer(settings, layer).name
        named = (
            structs.replace(d, sentences=tuple(_without_nul(s.named(name)) for s in d.sentences))
            for d in documents
        )
        records = chain.from_iterable(spans.records(document, name) for document in named)
        return (msgspec.json.encode(record).decode() + "\n" for record in records)
    first, parts = spy(_declared(documents))
    if format == "jsonl":
        lines = (_corpus_lines(part, settings) for part in (fill(parts) if fill else parts))
        extended = zip(chain.from_iterable(lines), extras or repeat({}), strict=False)
        return (msgspec.json.encode(line | more).decode() + "\n" for line, more in extended)
    options = OutputOptions(
        format=cast(OutputFormat, format), placeholder_tree=placeholder_tree, fill=bool(fill)
    )

    def with_own_labels(part: Document) -> Rendered:
        rows = (_rows_of(sentence, settings, options) for sentence in part.sentences)
        return _render(part, structs.replace(options, by_document=part.is_declared), rows)

    rendered: Iterable[Rendered] = map(with_own_labels, parts)
    if fill:
        rendered = (_render(each._document, options, each._rows(options)) for each in fill(parts))
    known = documents if isinstance(documents, Sequence) else ()
    pieces = _joined(rendered, Joiner(options, upcoming=(s for d in known for s in d.sentences)))
    if format == "conllu" and (release or fill):
        return map(partial(unicodedata.normalize, "NFC"), pieces)
    if format == "columns" and first and first[0].is_declared:
        return chain([columns.declaration(settings.task)], pieces)
    return pieces


def _declared(documents: Iterable[Document]) -> Iterator[Document]:
    """Have each document written with its heading, unless the file is as clear without."""
    first, rest = spy((each for each in documents if each.sentences), _PARTS_TO_LOOK_AHEAD)
    is_alone = len(first) < _PARTS_TO_LOOK_AHEAD and len({part.id for part in first}) == 1
    if is_alone:
        opening = first[0]
        is_stated = opening.metadata or any(map(drafts.NEWDOC.match, opening.sentences[0].comments))
        is_alone = not (is_stated or opening.is_declared)
    previous = None
    for part in rest:
        # In an export, a bare `# newdoc` gets the id that the corpus knows it by.
        is_declared, is_first = bool(part.id) and not is_alone, part.id != previous
        sentences = tuple(map(_without_nul, part.sentences))
        yield structs.replace(
            part,
            sentences=sentences,
            is_declared=is_declared,
            is_first_part=is_first,
            has_own_id=True,
        )
        previous = part.id


def _without_nul(sentence: Sentence) -> Sentence:
    """Earlier releases stored a NUL in a typed word, which makes a file unreadable."""
    if "\0" not in "".join(sentence.forms):
        return sentence
    text, *forms = (value.replace("\0", "\ufffd") for value in (sentence.text, *sentence.forms))
    return replace(sentence, forms=tuple(forms), text=text)


def _corpus_lines(part: Document | TaggedDocument, settings: Settings) -> Iterator[dict[str, Any]]:
    """Give each sentence of a corpus as its line of JSON."""
    document = part if isinstance(part, Document) else part._document
    for number, sentence in enumerate(document.sentences):
        named = sentence.named(settings.task)
        words = _corpus_words(named, settings.task)
        if isinstance(part, TaggedDocument):
            _add_predictions(words, named, part._analysis, part._numbers[number])
        opens = document.is_first_part and not number
        commented = sentence if opens else _without_comments(sentence, drafts.NEWDOC.match)
        line = {
            "sent_id": sentence.sent_id,
            "role": sentence.role or "train",
            "text": sentence.text,
            "layer": settings.task,
            "words": words,
        }
        has_rows = sentence.extras or SYNTAX in sentence.layers
        further = {
            "document": document.id,
            "metadata": document.metadata,
            "comments": drafts.comments_of(commented),
            "rows": has_rows and conllu.rows_of(sentence, settings),
        }
        line |= {name: value for name, value in further.items() if value}
        yield line if sentence.space_after else line | {"space_after": False}


def _corpus_words(sentence: Sentence, main: str) -> list[dict[str, Any]]:
    """Describe each word with its labels."""
    given = zip(sentence.forms, sentence.spans, sentence.labels(main), strict=True)
    words: list[dict[str, Any]] = [
        {"form": form, "start": start, "end": end, "tag": tag} for form, (start, end), tag in given
    ]
    for start, end, members in sentence.multiword_tokens():
        token = surface(sentence.text[start:end], sentence.forms[members.start : members.stop])
        for index in members:
            words[index]["token"] = token
    for name in sorted(sentence.layers.keys() - {main, SYNTAX}):
        field = field_of(name)
        for word, label in zip(words, sentence.layers[name], strict=True):
            if label and label != labels.NOTHING:
                word[field] = label
    return words


def _add_predictions(
    words: list[dict[str, Any]], sentence: Sentence, analysis: Analysis, number: int
) -> None:
    """Put a guess beside the labels of each word that lacks some, never in their place."""
    settings, further = analysis.settings, list[dict[str, Any]]({} for _ in words)
    for name, guesses in analysis.labels(number).items():
        if name not in (settings.task, LEMMAS):
            filling = conllu.gaps_filled(sentence.labels(name), guesses, settings.layer(name))
            for own, label in compress(zip(further, filling, strict=True), filling):
                values = parse_arc(str(label)) if name == SYNTAX else [label]
                own.update(zip(fields_of(name), values, strict=False))
    for word, guess, own in zip(words, analysis.words[number], further, strict=True):
        if own or not (word["tag"] and labels.is_whole(word["tag"]) and "lemma" in word):
            usual = {field: getattr(guess, field) for field in ("tag", "lemma", "confidence")}
            word["prediction"] = usual | own
