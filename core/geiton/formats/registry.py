"""Every format that Geiton reads or writes. The API, the commands and the page list these."""

import importlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from geiton.errors import InvalidInputError

if TYPE_CHECKING:
    from geiton.formats.exporting import Export
    from geiton.formats.passages import Passage, ReadContext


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
        "conllu_reader:read_passages",
        "exporting:as_conllu",
        "text/x-conllu",
    ),
    Format(
        "columns",
        "Columns of words and tags",
        (".tsv", ".tab", ".csv", ".iob", ".iob2", ".bio", ".bioes"),
        "columns:read",
        "exporting:as_columns",
    ),
    Format("text", "Plain text", (".txt",), "passages:read_text"),
    Format("html", "A web page", (".html", ".htm", ".xhtml"), "html:read"),
    Format(
        "jsonl",
        "JSON Lines",
        (".jsonl", ".ndjson", ".json"),
        "json_lines:read",
        "exporting:as_json_lines",
        "application/x-ndjson",
        has_records=True,
    ),
    Format("csv", "A table of texts", (".csv", ".tsv"), "texts:read", has_records=True),
    Format("vertical", "Vertical text", (".vrt", ".vert"), "columns:read_vertical"),
    Format("slashed", "Text with word/TAG", (), "slashed:read"),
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
