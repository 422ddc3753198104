"""Tagged text as output. Batches are rendered apart, in any process, and then joined in order."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, Protocol, get_args

import msgspec
from msgspec import Struct, structs

from geiton.corpus import Sentence
from geiton.errors import FormatError
from geiton.formats import columns, comments, conllu, passages, quick_rows, replies
from geiton.formats.passages import Passage
from geiton.formats.places import ENTITIES, Morphology, place_of
from geiton.labels import entities
from geiton.results import Prediction, TaggedWord
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer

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
            if characters >= (size or passages.PASSAGE_CHARACTERS * 3 // 4):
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
    if options.format == "conllu" and is_raw and not options.confidence and quick_rows.suits(place):
        found = tagger.predict(forms, lemmas=True)
        if isinstance(place, Morphology) and entities.is_iob(found.tags):
            place = ENTITIES
        rows = quick_rows.write(sentences, found.tags, found.candidates[:, 0], found.lemmas, place)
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
                heading = comments.heading_of(str(passage.id), passage.metadata)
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
