"""Passages: the pieces, of bounded size, in which every reader hands over a file's documents."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from msgspec import Struct, structs

from geiton.corpus import Sentence
from geiton.errors import FormatError, LimitError
from geiton.formats.source import TextSource, unpacked_name
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer

PASSAGE_CHARACTERS = 50_000
_SEAM_WINDOW = 500


class Passage(Struct, frozen=True, omit_defaults=True):
    """A document or a stretch of one: raw `text` that is still to be cut, or else `sentences`."""

    file: str
    id: str | int
    metadata: dict[str, Any] = {}
    text: str | None = None
    sentences: tuple[Sentence, ...] = ()
    offset: int = 0
    """Where `text` begins in the document's text."""
    line: int | None = None
    """The line of its record, where a file has a record for each document."""
    is_named: bool = False
    """Whether the file sets this document apart, rather than being one as a whole."""
    opens_document: bool = True
    closes_document: bool = True
    opens_paragraph: bool = True

    def split(self, tokenizer: Tokenizer) -> list[Sentence]:
        """Give the sentences, with offsets in the whole document."""
        if self.text is None:
            return list(self.sentences)
        try:
            sentences = tokenizer.split(self.text)
        except LimitError as error:
            raise FormatError(self.file, self.line, str(error)) from error
        if sentences and not self.opens_paragraph:
            sentences[0] = structs.replace(sentences[0], comments=())
        if sentences and not (self.closes_document or self.text[-1].isspace()):
            sentences[-1] = structs.replace(sentences[-1], space_after=False)
        if self.offset:
            return [structs.replace(s, start=s.start + self.offset) for s in sentences]
        return sentences


@dataclass(frozen=True)
class ReadContext:
    """What a format's reader is given."""

    source: TextSource
    settings: Settings
    tokenizer: Callable[[], Tokenizer]
    bad_record: Callable[[FormatError], None]
    """Raises the error, or notes it if the user chose to skip bad records."""
    labels: bool = True
    text_field: str | None = None
    id_field: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.source.name

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)


def default_id(file: str, number: int | None = None) -> str:
    """Name a document after its file, and after its place there if the file has many."""
    stem = "-".join(unpacked_name(file).stem.split()) or "document"
    return stem if number is None else f"{stem}-{number}"


def read_text(context: ReadContext) -> Iterator[Passage]:
    whole = Passage(context.name, default_id(context.name))
    return of_text(whole, context.source.pieces(), context.tokenizer)


def of_text(
    document: Passage, pieces: Iterable[str], tokenizer: Callable[[], Tokenizer]
) -> Iterator[Passage]:
    """Cut a document's text between sentences, so that each passage can be tokenised alone."""
    text, start = "", 0
    for piece in pieces:
        text, start = text[start:] + piece, 0
        size = PASSAGE_CHARACTERS
        while len(text) - start > size + size // 2:
            try:
                seam, opens_paragraph = _seam(text[start : start + size], tokenizer)
            except LimitError as error:
                raise FormatError(document.file, document.line, str(error)) from error
            if not seam:
                size *= 2  # The limits on words and sentences bound this.
                continue
            yield structs.replace(document, text=text[start : start + seam], closes_document=False)
            document = structs.replace(
                document,
                offset=document.offset + seam,
                opens_document=False,
                opens_paragraph=opens_paragraph,
            )
            start, size = start + seam, PASSAGE_CHARACTERS
    yield structs.replace(document, text=text[start:])


def _seam(text: str, tokenizer: Callable[[], Tokenizer]) -> tuple[int, bool]:
    """Find a late place where a sentence starts, and tell whether a paragraph does; 0 if none."""
    for empty_line in ("\n\n", "\n\r\n"):
        if (found := text.rfind(empty_line, len(text) // 2)) >= 0:
            return found + len(empty_line), True
    if text.isspace():
        return len(text), True
    window = _SEAM_WINDOW
    while True:
        window, start = 4 * window, max(len(text) - window, 0)
        # The first and the last sentence of a window are fragments, and may mislead.
        sentences = tokenizer().split(text[start:])
        pairs = list(pairwise(sentences))[start > 0 :]
        inner = pairs[:-1] or (pairs if start == 0 else [])
        stopped = [after for before, after in inner if before.text[-1] in ".!?;。"]
        if later := stopped or [after for _, after in inner if window > len(text)]:
            return start + later[-1].start, bool(later[-1].comments)
        if start == 0:
            return 0, True
