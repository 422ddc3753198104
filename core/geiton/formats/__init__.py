"""Reading and writing files. A file is read rightly or refused, with the place and the cause."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import IO, Unpack

from geiton.document import Document, Sentence
from geiton.formats import columns, conllu, replies
from geiton.formats.output import write_documents
from geiton.formats.reading import EXPORT_FORMATS, FORMATS, Inspection, Reading, ReadOptions
from geiton.formats.source import decode
from geiton.settings import Settings

__all__ = [
    "EXPORT_FORMATS",
    "FORMATS",
    "Inspection",
    "Reading",
    "columns",
    "conllu",
    "decode",
    "inspect",
    "read",
    "read_documents",
    "read_file",
    "replies",
    "write_documents",
]


def read_documents(
    data: bytes | IO[bytes], name: str, settings: Settings, **options: Unpack[ReadOptions]
) -> Iterator[Document]:
    """Read a file's documents, one by one. `Reading` describes the options."""
    return Reading(data, name, settings, **options).documents()


def read(
    data: bytes | IO[bytes], name: str, settings: Settings, **options: Unpack[ReadOptions]
) -> list[Sentence]:
    """Read the sentences of all a file's documents. A bad file is refused whole."""
    documents = read_documents(data, name, settings, **options)
    return [sentence for document in documents for sentence in document.sentences]


def read_file(
    path: str | PathLike[str], settings: Settings, **options: Unpack[ReadOptions]
) -> list[Sentence]:
    with Path(path).open("rb") as file:
        return read(file, str(path), settings, **options)


def inspect(
    data: bytes | IO[bytes], name: str, settings: Settings, **options: Unpack[ReadOptions]
) -> Inspection:
    """Say how a file would be read."""
    return Reading(data, name, settings, **options).skim()
