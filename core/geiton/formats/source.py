"""A file as text: unpacked, decoded and handed out in pieces or lines, in bounded memory."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import PurePath
from typing import IO, Any

from more_itertools import peekable

from geiton.errors import FormatError, InvalidInputError, LimitError, hinted, option
from geiton.limits import MAX_LINE_CHARACTERS, MAX_RECORD_CHARACTERS, MAX_UNPACKED_UPLOAD_BYTES

# Not str.splitlines, which also breaks at characters that a word or a comment may hold.
LINE_BREAK = re.compile(r"\r{0,2}\n|\r")
NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
SAMPLE_CHARACTERS = 100_000

_READ_BYTES = 1 << 16
_PACKED_ENDINGS = (".gz", ".gzip", ".bz2", ".xz")
_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_CONTAINERS = {
    "xlsx": rb"(?s)PK\x03\x04.*xl/(work|_rels|theme|styles|shared)",
    "parquet": rb"PAR1[\x00-\x1f]",
}
_SAVE_AS = "Save a document as plain text, and a sheet as .xlsx or CSV."
_SPACY_TO_JSON = (
    "import json, sys, spacy; [print(json.dumps(d.to_json())) for d in "
    "spacy.tokens.DocBin().from_disk(sys.argv[1]).get_docs(spacy.vocab.Vocab())]"
)
_BINARY_KINDS = {
    rb"%PDF-": (
        "a PDF file",
        hinted("Save its text as plain text.", "Poppler does that: `pdftotext FILE out.txt`."),
    ),
    rb"x\x9c": (
        "zlib data, as a spaCy .spacy file is",
        hinted(
            "Have spaCy write it as JSON Lines.",
            f'Run `python -c "{_SPACY_TO_JSON}" FILE > out.jsonl`.',
        ),
    ),
    _CONTAINERS["xlsx"]: ("an Excel workbook", "Save the sheet as CSV."),
    _CONTAINERS["parquet"]: ("a Parquet file", "Save it as CSV."),
    rb"PK\x03\x04": (
        "a ZIP archive, or a Word or OpenDocument file",
        f"{_SAVE_AS} Unpack an archive.",
    ),
    rb"\xd0\xcf\x11\xe0": ("an old or encrypted Word or Excel file", _SAVE_AS),
    rb"SQLite format 3\x00": ("an SQLite database", "Export the texts as CSV."),
    rb"(?s:.{257})ustar[\x00 ]": ("a tar archive", "Unpack it."),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("a picture", "Extract its text with an OCR program."),
}
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
# Codecs for host names and Python source. The first two also take quadratic time.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
_NAME_THE_ENCODING = hinted(
    "Save the file as UTF-8, or name its encoding, such as windows-1253 or iso-8859-7.",
    option("encoding", "NAME"),
)


class TextSource:
    """The text of one file. `sample` looks at its start; the rest can be read once.

    Compressed data may unpack to `max_bytes`. By default only a local file or pipe has no limit.
    """

    def __init__(
        self,
        data: bytes | IO[bytes],
        name: str,
        encoding: str | None = None,
        max_bytes: int | None = None,
    ) -> None:
        file = io.BytesIO(data) if isinstance(data, bytes) else data
        if max_bytes is None and not _is_local(file):
            max_bytes = MAX_UNPACKED_UPLOAD_BYTES
        self.name, self.max_bytes = name, max_bytes
        self.ending = unpacked_name(name).suffix.lower()
        self.unpacked_bytes = 0
        """The size of compressed data that has a limit, once reading has begun."""
        self._file, self._blocks = file, peekable(self._unpacked(file))
        self._unread = _decoded(self._blocks, name, encoding)
        self._sampled: deque[str] = deque()

    @cached_property
    def head(self) -> bytes:
        """The first bytes, unpacked."""
        return self._blocks.peek(b"")

    @cached_property
    def container(self) -> str | None:
        """`xlsx` or `parquet`, for a file whose text has to be taken out of it."""
        return next((n for n, magic in _CONTAINERS.items() if re.match(magic, self.head)), None)

    def seekable(self) -> IO[bytes]:
        """Give all the bytes, for a library that reads them itself. `replace` comes next."""
        if _is_local(file := self._file) and file.seekable():
            place = file.tell()
            file.seek(0)
            is_plain = file.read(len(self.head)) == self.head
            file.seek(0 if is_plain else place)
            if is_plain:
                return file
        return io.BytesIO(b"".join(self._blocks))

    def replace(self, blocks: Iterable[bytes]) -> None:
        """Read these blocks of UTF-8 in place of the file."""
        self._unread = _decoded(filter(None, blocks), self.name, None)

    def count_unpacked(self, size: int) -> None:
        self.unpacked_bytes += size
        if self.max_bytes is not None and self.unpacked_bytes > self.max_bytes:
            subject = f"The unpacked size of {self.name}"
            raise LimitError(subject, None, self.max_bytes, "Split the file.")

    @cached_property
    def sample(self) -> str:
        size = 0
        while size < SAMPLE_CHARACTERS and (piece := next(self._unread, None)) is not None:
            self._sampled.append(piece)
            size += len(piece)
        return "".join(self._sampled)

    def pieces(self) -> Iterator[str]:
        while self._sampled:
            yield self._sampled.popleft()
        yield from self._unread

    def lines(self, longest: int = MAX_LINE_CHARACTERS) -> Iterator[tuple[int, str]]:
        """Give each line with its number, as `numbered_lines` would."""
        number, begun, size = 1, [], 0
        for piece in self.pieces():
            lines = LINE_BREAK.split(piece) if "\r" in piece else piece.split("\n")
            begun.append(lines[0])
            size += len(lines[0])
            if size > longest:
                raise _too_long(f"The length of line {number:,}", longest)
            if len(lines) > 1:
                lines[0] = "".join(begun)
                begun = [lines.pop()]
                size = len(begun[0])
                yield from enumerate([line.removeprefix("\ufeff") for line in lines], number)
                number += len(lines)
        yield number, "".join(begun).removeprefix("\ufeff")

    def whole(self) -> str:
        pieces, size = [], 0
        for piece in self.pieces():
            pieces.append(piece)
            size += len(piece)
            if size > MAX_RECORD_CHARACTERS:
                raise _too_long("The number of characters", MAX_RECORD_CHARACTERS)
        return "".join(pieces)

    def _unpacked(self, file: IO[bytes]) -> Iterator[bytes]:
        block = file.read(_READ_BYTES)
        try:
            for magic, unpack in _UNPACKERS.items():
                if re.match(magic, block):
                    file = self._opened(unpack, block, file)
                    block = file.read(_READ_BYTES)
                    break
            while block:
                yield block
                block = file.read(_READ_BYTES)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise FormatError(self.name, None, f"It is damaged or cut short ({error}).") from error

    def _opened(self, unpack: Callable[[Any], Any], head: bytes, rest: IO[bytes]) -> Any:
        """Measure first where there is a limit: unpacking takes far less time than parsing."""
        if self.max_bytes is None:
            return unpack(_Rewound(head, rest))
        packed = head + rest.read()
        measured = unpack(io.BytesIO(packed))
        while block := measured.read(_READ_BYTES):
            self.count_unpacked(len(block))
        return unpack(io.BytesIO(packed))


def _is_local(file: IO[bytes]) -> bool:
    try:
        return file.fileno() >= 0
    except (OSError, AttributeError):
        return False


def _too_long(subject: str, limit: int) -> LimitError:
    way_out = "Split it, or save it as plain text or JSON Lines, which may be of any size."
    return LimitError(subject, None, limit, way_out)


def decode(
    data: bytes, name: str, encoding: str | None = None, max_bytes: int | None = None
) -> str:
    """Turn a file's bytes into text, without its byte-order mark."""
    return "".join(TextSource(data, name, encoding, max_bytes).pieces())


def unpacked_name(name: str) -> PurePath:
    """Give a file's name as it was before it was compressed."""
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in _PACKED_ENDINGS else path


def numbered_lines(text: str) -> Iterable[tuple[int, str]]:
    # Files that were joined end to end have a byte-order mark at each seam.
    return enumerate((line.removeprefix("\ufeff") for line in LINE_BREAK.split(text)), start=1)


class _Rewound(io.RawIOBase):
    """A stream, such as a pipe, with the bytes that were taken from it put back in front."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._rest.read(size)


def _decoded(blocks: Iterable[bytes], name: str, encoding: str | None) -> Iterator[str]:
    """Decode piece by piece. No piece but the last ends amid a line break."""
    unread = peekable(blocks)
    head = unread.peek(b"")
    for magic, (kind, way_out) in _BINARY_KINDS.items():
        if re.match(magic, head):
            raise FormatError(name, 1, f"This is {kind}, not text. {way_out}")
    encoding = encoding or ("utf-16" if head.startswith(_UTF_16_MARKS) else None)
    decoder, line, held, is_first = _decoder(encoding), 1, "", True
    while True:
        block = next(unread, b"")
        try:
            piece = held + decoder.decode(block, final=not block)
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            cause = f"This is not {encoding or 'UTF-8'} text. {_NAME_THE_ENCODING}"
            raise FormatError(name, line, cause) from error
        # The search is slow, and UTF-8 gives no surrogates.
        if (encoding or "\0" in piece) and (stray := NOT_TEXT.search(piece)):
            line += len(LINE_BREAK.findall(piece, 0, stray.start()))
            cause = f"This holds {stray[0]!r}, so it is not text. {_NAME_THE_ENCODING}"
            raise FormatError(name, line, cause)
        line += piece.count("\n")
        if is_first and piece:
            piece, is_first = piece.removeprefix("\ufeff"), False
        if not block:
            yield piece
            return
        end = max(len(piece.rstrip("\r")), len(piece) - 2)
        held = piece[end:]
        yield piece[:end]


def _decoder(encoding: str | None) -> codecs.IncrementalDecoder:
    try:
        codec = codecs.lookup(encoding or "utf-8")
        if codec.name in _NOT_FOR_FILES:
            raise LookupError(encoding)
        "".encode(codec.name)  # Refuses codecs, such as zip, that are not for text.
        return codecs.getincrementaldecoder(codec.name)()
    except (LookupError, ValueError) as error:
        raise InvalidInputError(
            f"{encoding!r} is not a text encoding. Try utf-8, utf-16, windows-1253 or iso-8859-7."
        ) from error
