"""Tagged words as a Parquet file, with the rows and columns of `TaggedDocument.to_pandas`.

A Parquet file has one schema, and the last document may bring a new key of metadata, or a new type
of id. So the words are first rendered, in any process, as lines of JSON: an object opens each
document, and a list of columns is a sentence. `Writer` spools those, and writes the file last.
"""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from types import TracebackType
from typing import IO, Any, Self

import msgspec
import numpy as np

from geiton.errors import GeitonError, InvalidInputError, LimitError, MissingExtraError, quoted
from geiton.results import Analysis, is_list

MEDIA_TYPE = "application/vnd.apache.parquet"
MAX_METADATA_COLUMNS = 1_000
_GROUP_CELLS, _GROUP_BYTES = 1_000_000, 32 * 1024**2
_SPOOLED_IN_MEMORY = 32 * 1024**2
_WORD_TYPES = {
    **dict.fromkeys(["sentence", "start", "end", "head"], "int64"),
    **dict.fromkeys(["confidence", "uncertainty"], "float64"),
    **dict.fromkeys(["known", "foreign"], "bool"),
}


def check(fields: Iterable[str]) -> None:
    """Refuse, before any work is done, what could not be written."""
    for name in fields:
        if is_list(name):
            raise InvalidInputError(f"The field {quoted(name)} is a list, which only JSON shows.")
    try:
        import pyarrow.parquet  # noqa: F401
    except ImportError:
        raise MissingExtraError("Writing Parquet", "parquet") from None


def cells(analysis: Analysis, fields: Sequence[str]) -> dict[str, list[Any]]:
    """Give the words' columns, with their features spelled as in CoNLL-U."""
    columns = dict(zip(fields, analysis.columns(fields), strict=True))
    if "feats" in columns:
        columns["feats"] = [_spelled_features(*own.items()) for own in columns["feats"]]
    return columns


def rendered(content: Mapping[str, Any] | list[list[Any]]) -> bytes:
    """Render the cells that a document's words share, or a sentence's columns."""
    return msgspec.json.encode(content) + b"\n"


@lru_cache(maxsize=1 << 12)
def _spelled_features(*features: tuple[str, str]) -> str | None:
    return "|".join(map("=".join, features)) or None


class Writer:
    """Takes whole rendered lines, and writes the file to `out` when its `with` block ends.

    As in the other formats, what came before bad input is written.
    """

    def __init__(self, out: IO[bytes], fields: Sequence[str], about: Mapping[str, object]) -> None:
        self._out, self._fields, self._about = out, fields, about
        self._spool = tempfile.SpooledTemporaryFile(_SPOOLED_IN_MEMORY)  # noqa: SIM115
        self._sizes: list[tuple[int, int]] = []
        """Of each spooled piece: compressed, and not."""
        self._kinds: dict[str, set[str]] = {"id": set()}
        """The kinds of value in each column that is a document's."""

    def __enter__(self) -> Self:
        return self

    def write(self, lines: bytes) -> None:
        import pyarrow

        for line in lines.split(b"\n"):
            for name, value in msgspec.json.decode(line).items() if line[:1] == b"{" else ():
                if name not in self._kinds and len(self._kinds) > MAX_METADATA_COLUMNS:
                    subject = "The number of different fields in the records"
                    raise LimitError(subject, None, MAX_METADATA_COLUMNS, "Write JSON Lines.")
                self._kinds.setdefault(name, set()).update(_kind(value))
        try:
            size = self._spool.write(pyarrow.compress(lines, "zstd", asbytes=True))
        except OSError as error:
            raise GeitonError(
                f"Parquet needs a temporary file, which cannot be written: {error.strerror}. "
                "Set TMPDIR to a folder that has room."
            ) from error
        self._sizes.append((size, len(lines)))

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        with self._spool:
            if error is None or isinstance(error, InvalidInputError):
                self._finish()

    def _finish(self) -> None:
        from pyarrow.parquet import ParquetWriter

        schema = self._table([], []).schema
        # Without Arrow's own schema, a column that we hold as a dictionary reads as plain text.
        with ParquetWriter(self._out, schema, compression="zstd", store_schema=False) as file:
            for documents, sentences in self._groups(len(schema)):
                table = self._table(documents, sentences)
                file.write_table(table, row_group_size=len(table))
            file.add_key_value_metadata({name: str(own) for name, own in self._about.items()})

    def _lines(self) -> Iterator[bytes]:
        import pyarrow

        self._spool.seek(0)
        for compressed, size in self._sizes:
            lines = pyarrow.decompress(self._spool.read(compressed), size, "zstd", asbytes=True)
            yield from lines.split(b"\n")[:-1]

    def _groups(self, width: int) -> Iterator[tuple[list[dict[str, Any]], list["_Sentence"]]]:
        """Give each row group's documents and sentences."""
        documents: list[dict[str, Any]] = []
        sentences: list[_Sentence] = []
        opening, number, words, size = b"{}", 0, 0, 0
        for line in self._lines():
            if line[:1] == b"{":
                opening, number = line, 0
                continue
            if not (number and documents):
                documents.append(msgspec.json.decode(opening))
                size += len(opening)
            sentences.append((len(documents) - 1, number, columns := msgspec.json.decode(line)))
            number, words, size = number + 1, words + len(columns[0]), size + len(line)
            if words * width >= _GROUP_CELLS or size >= _GROUP_BYTES + len(opening):
                yield documents, sentences
                documents, sentences, words, size = [], [], 0, 0
        if sentences:
            yield documents, sentences

    def _table(self, documents: list[dict[str, Any]], sentences: list["_Sentence"]) -> Any:
        import pyarrow

        places = np.array([(*own[:2], len(own[2][0])) for own in sentences], np.int64)
        owners, numbers, lengths = places.reshape(-1, 3).T
        owners, shared = np.repeat(owners, lengths), {}
        for name, kinds in self._kinds.items():
            values = [document.get(name) for document in documents]
            if (kind := _common_type(kinds)) == "string":
                # A long value is then held once for its document, and not for each word.
                column = pyarrow.array(map(_as_text, values), kind).dictionary_encode()
            else:
                column = pyarrow.array(values, kind)
            shared[name] = column.take(owners)
        columns = {"id": shared.pop("id"), "sentence": np.repeat(numbers, lengths)}
        for place, name in enumerate(self._fields):
            kind = "float64" if name.endswith("_confidence") else _WORD_TYPES.get(name, "string")
            cells = list(chain.from_iterable(own[place] for _, _, own in sentences))
            columns[name] = pyarrow.array(cells, kind)
        return pyarrow.table(columns | shared)


_Sentence = tuple[int, int, list[list[Any]]]
"""Its document's place in the row group, its number in that document, and its columns."""


def _kind(value: object) -> list[str]:
    if type(value) is int and abs(value) > 2**53:  # A float would round it.
        return ["long" if abs(value) < 2**63 else "str"]
    return [] if value is None else [type(value).__name__]


def _common_type(kinds: set[str]) -> str:
    """Name the Arrow type that holds all these kinds of value unchanged, or else text."""
    held = {"bool": {"bool"}, "int64": {"int", "long"}, "float64": {"int", "float"}}
    return next((name for name, own in held.items() if kinds and kinds <= own), "string")


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()
