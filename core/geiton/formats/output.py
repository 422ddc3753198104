"""Writing documents, tagged or as a corpus has them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, Literal, NamedTuple, Protocol, get_args

import msgspec
from msgspec import Struct, structs

from geiton import entities, labels
from geiton.document import Document, Sentence
from geiton.errors import FormatError, InvalidInputError
from geiton.formats import columns, conllu, drafts, reading, replies
from geiton.formats.conllu import ENTITIES, Morphology, place_of
from geiton.formats.drafts import Passage
from geiton.results import Prediction, TaggedWord
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer

# Tagged text as output. Batches are rendered apart, in any process, and then joined in order.


Words = Sequence[Sequence[str]]
OutputFormat = Literal["conllu", "json", "jsonl", "columns"]
OUTPUT_FORMATS: tuple[OutputFormat, ...] = get_args(OutputFormat)

_NOT_IN_AN_ID = re.compile(r"[\s/]+")
_CHARACTERS_PER_RECORD = 20


class Annotator(Protocol):
    """What this module needs of a tagger."""

    tokenizer: Tokenizer

    @property
    def settings(self) -> Settings: ...

    def predict(self, sentences: Words, *, lemmas: bool = False) -> Prediction: ...

    def tag(
        self, sentences: Words, *, alternatives: int = 0, neighbors: int = 0
    ) -> list[list[TaggedWord]]: ...


class OutputOptions(Struct, frozen=True):
    format: OutputFormat = "conllu"
    by_document: bool = False
    """Whether the output names its documents, as it does for several files or for records."""
    alternatives: int = 0
    neighbors: int = 0
    confidence: bool = False
    replace_lemmas: bool = False


class Rendered(Struct):
    """A passage whose sentences are written, but for the ids that depend on what came before."""

    passage: Passage
    sentences: list[tuple[str, str | None, bytes]]
    """For each: what precedes its id, the id that it came with, and the rest."""
    words: int
    foreign: int
    """The number of sentences that are unlike the model's corpus."""


def batches(found: Iterable[Passage], size: int | None = None) -> Iterator[list[Passage]]:
    """Group short passages, so that each call of the tagger is worth its overhead."""
    batch: list[Passage] = []
    characters = 0
    try:
        for passage in found:
            batch.append(passage)
            characters += len(passage.text or "") + _CHARACTERS_PER_RECORD
            characters += sum(len(sentence.text) for sentence in passage.sentences)
            if characters >= (size or drafts.PASSAGE_CHARACTERS * 3 // 4):
                yield batch
                batch, characters = [], 0
    except FormatError:
        if batch:
            yield batch  # All that came before the fault is written.
        raise
    if batch:
        yield batch


def render(batch: Sequence[Passage], tagger: Annotator, options: OutputOptions) -> list[Rendered]:
    cut = [passage.split(tagger.tokenizer) for passage in batch]
    sentences = list(chain.from_iterable(cut))
    is_raw = all(passage.text is not None for passage in batch)
    written, foreign = _written(sentences, tagger, options, is_raw) if sentences else ([], [])
    blocks, flags = iter(written), iter(foreign)
    return [
        Rendered(
            structs.replace(passage, text=None, sentences=()),
            list(islice(blocks, len(own))),
            sum(len(sentence.forms) for sentence in own),
            sum(islice(flags, len(own))),
        )
        for passage, own in zip(batch, cut, strict=True)
    ]


def _written(
    sentences: list[Sentence], tagger: Annotator, options: OutputOptions, is_raw: bool
) -> tuple[list[tuple[str, str | None, bytes]], list[bool]]:
    forms, place = [sentence.forms for sentence in sentences], place_of(tagger.settings)
    if options.format == "conllu" and is_raw and not options.confidence and conllu.suits(place):
        found = tagger.predict(forms, lemmas=True)
        if isinstance(place, Morphology) and entities.is_iob(found.tags):
            place = ENTITIES
        rows = conllu.write_quickly(
            sentences, found.tags, found.candidates[:, 0], found.lemmas, place
        )
        heads = ("# newpar\n" if sentence.comments else "" for sentence in sentences)
        foreign = [] if found.foreign is None else found.foreign[found.offsets[:-1]].tolist()
        return [(head, None, own.encode()) for head, own in zip(heads, rows, strict=True)], foreign
    tagged = tagger.tag(forms, alternatives=options.alternatives, neighbors=options.neighbors)
    foreign = [words[0].foreign for words in tagged]
    if options.format in ("json", "jsonl"):
        described = replies.describe(sentences, tagged)
        return [("", None, msgspec.json.encode(sentence)) for sentence in described], foreign
    written = []
    for sentence, words in zip(sentences, tagged, strict=True):
        if options.format == "columns":
            before, body = "", next(columns.write([sentence.with_tags(w.tag for w in words)]))
        else:
            before, body = conllu.around_name(sentence, None)
            body += conllu.tagged_rows(
                sentence, words, place, options.confidence, options.replace_lemmas
            )
        written.append((before, sentence.sent_id, body.encode()))
    return written, foreign


class OutputState(Struct):
    """How far the output has come: all that writing the next passage depends on."""

    has_documents: bool = False
    has_sentences: bool = False
    """Whether the open list of sentences, or the open document, has one yet."""

    def advance(self, passage: Passage, options: OutputOptions, *, has_words: bool) -> None:
        if passage.opens_document and (options.by_document or options.format == "jsonl"):
            self.has_sentences = False
        self.has_documents, self.has_sentences = True, self.has_sentences or has_words


class Joiner:
    """Joins rendered passages into one file, or from `position` into the `part`-th share of one."""

    def __init__(
        self, options: OutputOptions, position: OutputState | None = None, part: int | None = None
    ) -> None:
        self._options, self._position = options, position or OutputState()
        self._prefix = "" if part is None else f"p{part}s"
        self._names = conllu.SentenceNames()
        self._in_document = self.sentences = self.words = self.foreign = self.empty = 0

    def opening(self, **fields: Any) -> bytes:
        if self._options.format != "json":
            return b""
        name = "documents" if self._options.by_document else "sentences"
        head = msgspec.json.format(msgspec.json.encode({**fields, name: []}), indent=0)
        return head.removesuffix(b"]}")

    def closing(self) -> bytes:
        return b"\n]}\n" if self._options.format == "json" else b""

    def join(self, batch: Iterable[Rendered]) -> bytes:
        pieces: list[bytes] = []
        for rendered in batch:
            passage, before = rendered.passage, structs.replace(self._position)
            self._position.advance(passage, self._options, has_words=bool(rendered.sentences))
            has_sentences = before.has_sentences and not passage.opens_document
            if self._options.format in ("json", "jsonl"):
                pieces += self._json(rendered, before)
            else:
                pieces += self._blocks(rendered, opens=not has_sentences)
            self.sentences += len(rendered.sentences)
            self.words += rendered.words
            self.foreign += rendered.foreign
            self.empty += passage.closes_document and not self._position.has_sentences
        return b"".join(pieces)

    def _json(self, rendered: Rendered, before: OutputState) -> Iterator[bytes]:
        passage, is_lines = rendered.passage, self._options.format == "jsonl"
        has_documents = is_lines or self._options.by_document
        gap = b"" if is_lines else b"\n"
        if has_documents and passage.opens_document:
            yield b"," * (before.has_documents and not is_lines) + gap
            record = {"id": passage.id, **_other_fields(passage.metadata), "sentences": []}
            yield msgspec.json.encode(record).removesuffix(b"]}")
        if rendered.sentences:
            follows = before.has_sentences and not (has_documents and passage.opens_document)
            yield b"," * follows + gap
            yield (b"," + gap).join(body for _, _, body in rendered.sentences)
        if has_documents and passage.closes_document:
            yield b"]}\n" if is_lines else b"]}"

    def _blocks(self, rendered: Rendered, *, opens: bool) -> Iterator[bytes]:
        passage, by_document = rendered.passage, self._options.by_document
        stem = self._prefix
        if by_document:
            if passage.opens_document:
                self._in_document = 0
            is_whole = passage.opens_document and passage.closes_document
            stem = f"{_NOT_IN_AN_ID.sub('-', str(passage.id))}-{'' if is_whole else stem}"
            if opens and rendered.sentences and "newdoc" not in rendered.sentences[0][0]:
                heading = drafts.heading_of(str(passage.id), passage.metadata)
                yield "".join(line + "\n" for line in heading).encode()
        for before, sent_id, body in rendered.sentences:
            self._in_document += 1
            if self._options.format == "conllu":
                name = self._names.give(sent_id or (stem and f"{stem}{self._in_document}"))
                yield f"{before}# sent_id = {name}\n".encode()
            yield body


def _other_fields(metadata: dict[str, Any]) -> dict[str, Any]:
    """Rename the fields whose names the output needs for itself."""
    return {f"input_{k}" if k in ("id", "sentences") else k: v for k, v in metadata.items()}


# Writing a corpus so that it reads back as it was: documents, labels, lemmas and roles.


Fill = Callable[[list[tuple[str, ...]]], list[list[TaggedWord]]]
_SENTENCES_AT_ONCE = 500
_PARTS_TO_LOOK_AHEAD = 20


class Export(NamedTuple):
    """What a format's writer is given."""

    documents: Iterable[Document]
    settings: Settings
    fill: Fill | None
    release: bool
    extras: Iterable[dict[str, Any]] | None


def write_documents(
    documents: Iterable[Document],
    settings: Settings,
    format: str = "conllu",
    *,
    fill: Fill | None = None,
    release: bool = False,
    extras: Iterable[dict[str, Any]] | None = None,
) -> Iterator[str]:
    """Give the documents in one of the `EXPORT_FORMATS`, a sentence at a time.

    `fill`, a tagger's `tag`, fills the gaps with predictions that are marked as such. With it or
    with `release`, CoNLL-U gets what UD's validator demands. `extras` has further fields for each
    sentence's line of JSON. A document with the id of the one before continues it.
    """
    export = Export(documents, settings, fill, release or fill is not None, extras)
    return reading.format_named(format).write(export)


def as_conllu(export: Export) -> Iterator[str]:
    place = place_of(export.settings)
    known = export.documents if isinstance(export.documents, Sequence) else ()
    names = conllu.SentenceNames(s for document in known for s in document.sentences)
    headed = _headed(export.documents, is_implied=lambda sentence: bool(sentence.rows))
    for (document, sentence), guesses in _with_guesses(headed, export.fill):
        # A corpus that has no documents of its own is written as stored format 1 wrote it.
        flat = not (document.id or export.release)
        yield conllu.labelled_block(
            sentence, place, names, guesses, release=export.release, flat=flat
        )


def as_columns(export: Export) -> Iterator[str]:
    if export.fill:
        raise InvalidInputError(
            "Columns cannot tell predictions from labels. Export CoNLL-U or JSON Lines."
        )
    return (_column_block(s) for _, s in _headed(export.documents, is_implied=lambda _: True))


def as_json_lines(export: Export) -> Iterator[str]:
    from geiton.formats import records as json_lines

    sentences = _headed(export.documents, is_implied=lambda _: True)
    lines = zip(_with_guesses(sentences, export.fill), export.extras or repeat({}), strict=False)
    for ((document, sentence), guesses), extra in lines:
        needed = [guess if _has_gap(sentence, n) else None for n, guess in enumerate(guesses)]
        line = json_lines.describe(document, sentence, needed) | extra
        yield msgspec.json.encode(line).decode() + "\n"


def _column_block(sentence: Sentence) -> str:
    """Keep to two columns, which other programs expect, and say the rest in comments."""
    lines = [line for line in sentence.comments if _is_heading(line) or drafts.ROLE.match(line)]
    if sentence.lemmas:
        lines.append(f"# geiton_lemmas = {msgspec.json.encode(sentence.lemmas).decode()}")
    return "".join([*(line + "\n" for line in lines), *columns.write([sentence])])


def _is_heading(line: str) -> bool:
    return bool(drafts.NEWDOC.match(line) or drafts.METADATA.match(line))


def _headed(
    documents: Iterable[Document], *, is_implied: Callable[[Sentence], bool]
) -> Iterator[tuple[Document, Sentence]]:
    """Give the sentences, with comments that open each document and no others that seem to."""
    rest = (document for document in documents if document.sentences)
    first = list(islice(rest, _PARTS_TO_LOOK_AHEAD))
    is_alone = len(first) < _PARTS_TO_LOOK_AHEAD and len({part.id for part in first}) == 1
    previous = None
    for document in chain(first, rest):
        opening = document.sentences[0]
        is_stated = any(map(drafts.NEWDOC.match, opening.comments))
        # A file that was one document without saying so comes back as it was sent.
        is_plain = is_alone and is_implied(opening) and not (is_stated or document.metadata)
        if not document.id or (is_plain and previous is None):
            previous = document.id
            yield from zip(repeat(document), document.sentences)
            continue
        if document.id != previous:
            yield document, _with_heading(opening, document)
        for sentence in document.sentences[document.id != previous :]:
            lines = [line for line in sentence.comments if not drafts.NEWDOC.match(line)]
            yield document, structs.replace(sentence, comments=tuple(lines))
        previous = document.id


def _with_heading(sentence: Sentence, document: Document) -> Sentence:
    name = drafts.value_of(sentence.comments, drafts.NEWDOC)
    if (name, drafts.metadata_of(sentence.comments)) == (document.id, document.metadata):
        return sentence
    heading = drafts.heading_of(document.id, document.metadata)
    kept = (line for line in sentence.comments if not _is_heading(line))
    return structs.replace(sentence, comments=(*heading, *kept))


def _with_guesses(
    sentences: Iterator[tuple[Document, Sentence]], fill: Fill | None
) -> Iterator[tuple[tuple[Document, Sentence], Sequence[TaggedWord]]]:
    while batch := list(islice(sentences, _SENTENCES_AT_ONCE)):
        tagged = fill([sentence.forms for _, sentence in batch]) if fill else [[]] * len(batch)
        yield from zip(batch, tagged, strict=True)


def _has_gap(sentence: Sentence, word: int) -> bool:
    tag = sentence.tags[word]
    return tag is None or not labels.is_whole(tag) or sentence.word_lemmas[word] is None
