"""Reading and writing files. A file is read rightly or refused, with the place and the cause."""

from collections.abc import Iterator
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import IO, TYPE_CHECKING, Unpack

from geiton.document import Document, Sentence
from geiton.formats.output import write, write_documents
from geiton.formats.reading import EXPORT_FORMATS, FORMATS, Inspection, Reading, ReadOptions
from geiton.formats.source import decode
from geiton.settings import Settings

if TYPE_CHECKING:
    from geiton.formats import columns, conllu, replies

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
    "write",
    "write_documents",
]


def __getattr__(name: str) -> ModuleType:
    """Import a format's module when it is first used."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f"{__name__}.{name}")


def read_documents(
    data: bytes | IO[bytes], name: str, settings: Settings, **options: Unpack[ReadOptions]
) -> Iterator[Document]:
    """Read a file's documents, one by one, from its bytes or from a binary stream.

    The file's `name` hints at its format, and is for messages. `Reading` describes the options.

        for document in read_documents(sys.stdin.buffer, "news.jsonl", Settings(language="el")):
            print(document.id, len(document.sentences))
    """
    return Reading(data, name, settings, **options).documents()


def read(
    data: bytes | IO[bytes], name: str, settings: Settings, **options: Unpack[ReadOptions]
) -> list[Sentence]:
    """Read the sentences of all a file's documents. A bad file is refused whole."""
    return Reading(data, name, settings, **options).sentences()


def read_file(
    path: str | PathLike[str], settings: Settings, **options: Unpack[ReadOptions]
) -> list[Sentence]:
    """Read a file's sentences, with every layer that it has. A bad file is refused whole.

    `settings` say where the labels are. `tags` shows the layer of their `task` or, if that is
    the default and the file has no morphology, the tags that it does have.

        read_file("names.iob2", Settings())[0].main  # 'entities'
    """
    with Path(path).open("rb") as file:
        return read(file, str(path), settings, **options)


def inspect(
    data: bytes | IO[bytes], name: str, settings: Settings, **options: Unpack[ReadOptions]
) -> Inspection:
    """Say how `read` would read a file: `inspect(b"Anna\\tB-PER", "a.tsv", Settings()).task`."""
    return Reading(data, name, settings, **options).skim()
