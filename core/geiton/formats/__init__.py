"""Reading files into sentences. A file that cannot be read is refused whole."""

import codecs
import re
from os import PathLike
from pathlib import Path

from geiton.corpus import Sentence
from geiton.errors import FormatError, InvalidInputError, LimitError
from geiton.formats import columns, conllu, html, replies
from geiton.formats.detection import format_by_content, format_by_name
from geiton.formats.source import LINE_BREAK
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer

__all__ = ["FORMATS", "columns", "conllu", "decode", "read", "read_file", "replies"]

FORMATS = ("conllu", "columns", "text", "html")
# Codecs for host names and Python source. The first two also take quadratic time.
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
_NAME_THE_ENCODING = (
    "Save the file as UTF-8, or name its encoding with the option encoding= (--encoding on the "
    "command line), such as windows-1253, iso-8859-7 or utf-16."
)


def read(
    data: bytes,
    name: str,
    settings: Settings,
    *,
    format: str | None = None,
    encoding: str | None = None,
    tokenizer: Tokenizer | None = None,
    labels: bool = True,
) -> list[Sentence]:
    """Read a file's bytes. Without a `format`, its name's ending decides, or else its content.

    `tokenizer` cuts raw text and web pages. Without `labels`, every word is left unlabelled.
    """
    if format not in (None, *FORMATS):
        raise InvalidInputError(f"{format!r} is not a format. Choose from {', '.join(FORMATS)}.")
    text = decode(data, name, encoding)
    format = format or format_by_name(name) or format_by_content(text)
    try:
        if format == "conllu":
            return conllu.read(text, name, settings, labels=labels)
        if format == "columns":
            return columns.read(text, name, settings, labels=labels)
        text = html.text_of(text) if format == "html" else text
        return (tokenizer or Tokenizer.default(settings.language)).split(text)
    except LimitError as error:
        raise FormatError(name, None, str(error)) from error


def read_file(
    path: str | PathLike[str],
    settings: Settings,
    *,
    format: str | None = None,
    encoding: str | None = None,
    tokenizer: Tokenizer | None = None,
    labels: bool = True,
) -> list[Sentence]:
    data = Path(path).read_bytes()
    return read(
        data,
        str(path),
        settings,
        format=format,
        encoding=encoding,
        tokenizer=tokenizer,
        labels=labels,
    )


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Turn a file's bytes into text, without its byte-order mark."""
    try:
        if codecs.lookup(encoding or "utf-8").name in _NOT_FOR_FILES:
            raise LookupError(encoding)
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"This is not {encoding or 'UTF-8'} text. {_NAME_THE_ENCODING}"
        raise FormatError(name, line, cause) from error
    except (LookupError, ValueError) as error:
        raise InvalidInputError(
            f"{encoding!r} is not a text encoding. Try utf-8, utf-16, windows-1253 or iso-8859-7."
        ) from error
    if stray := _NOT_TEXT.search(text):
        line = len(LINE_BREAK.findall(text, 0, stray.start())) + 1
        cause = f"This holds {stray[0]!r}, so it is not text. {_NAME_THE_ENCODING}"
        raise FormatError(name, line, cause)
    return text.removeprefix("\ufeff")
