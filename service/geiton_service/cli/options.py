"""Options that several commands share."""

import functools
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
import msgspec

from geiton import formats
from geiton.corpus import Sentence
from geiton.errors import FormatError, InvalidInputError
from geiton.formats.detection import format_by_content, format_by_name
from geiton.settings import EngineName, Settings, Task, read_settings

if TYPE_CHECKING:
    from geiton.text.tokenizer import Tokenizer

Command = Callable[..., Any]

FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
STANDARD_INPUT = Path("-")

_SETTINGS_OPTIONS = {
    "language": click.option(
        "--language", metavar="CODE", help="Such as el, tr or en; for tokenising and spelling."
    ),
    "task": click.option(
        "--task",
        type=click.Choice(get_args(Task), case_sensitive=False),
        help="What the label is.  [default: morphology, which is UPOS with features]",
    ),
    "column": click.option(
        "--column",
        metavar="NAME",
        help="Take labels from this column (name or number) or MISC key.",
    ),
    "engine": click.option(
        "--engine",
        type=click.Choice(get_args(EngineName), case_sensitive=False),
        help="How nearness is measured.  [default: learned]",
    ),
    "encoder": click.option(
        "--encoder",
        metavar="NAME",
        help="A Hugging Face model or folder, for the pretrained engine.",
    ),
    "seed": click.option("--seed", type=int, help="Fixes every random choice.  [default: 0]"),
}


def settings_options(command: Command) -> Command:
    """Add the options that make up the command's argument `settings`."""

    @click.option(
        "--settings",
        "settings_file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A JSON file of settings; the options above win over it.",
    )
    @functools.wraps(command)
    def with_settings(*args: Any, settings_file: Path | None, **options: Any) -> Any:
        given = {name: options.pop(name) for name in _SETTINGS_OPTIONS}
        values = _read_json_object(settings_file) if settings_file else {}
        if (encoder := given.pop("encoder")) is not None:
            pretrained = msgspec.to_builtins(read_settings(values).pretrained)
            values |= {"engine": "pretrained", "pretrained": pretrained | {"encoder": encoder}}
        values |= {name: value for name, value in given.items() if value is not None}
        return command(*args, settings=read_settings(values), **options)

    decorated: Command = with_settings
    for option in reversed(_SETTINGS_OPTIONS.values()):
        decorated = option(decorated)
    return decorated


def _read_json_object(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(
            formats.decode(path.read_bytes(), str(path)), type=dict[str, Any]
        )
    except (msgspec.DecodeError, RecursionError) as error:
        cause = f'{error}. Settings are one JSON object, like {{"language": "el"}}.'
        raise FormatError(str(path), None, cause) from error


@dataclass(frozen=True)
class Reader:
    """Reads the files named on a command line, where `-` is standard input."""

    format: str | None = None
    encoding: str | None = None

    def read(self, path: Path, settings: Settings) -> list[Sentence]:
        name, data = _contents(path)
        return formats.read(data, name, settings, format=self.format, encoding=self.encoding)

    def labelled(self, paths: Iterable[Path], settings: Settings) -> list[Sentence]:
        """Read files of which at least one has labels."""
        paths = list(paths)
        sentences = [sentence for path in paths for sentence in self.read(path, settings)]
        if not any(sentence.labelled for sentence in sentences):
            names = ", ".join(map(_name, paths))
            raise InvalidInputError(f"{names}: {_why_no_labels(sentences, settings)}")
        return sentences

    def to_tag(self, path: Path, settings: Settings, tokenizer: "Tokenizer") -> list[Sentence]:
        """Read words without labels. All but CoNLL-U files and web pages are taken as raw text."""
        name, data = _contents(path)
        format = self.format or format_by_name(name)
        if self.format is None and format in (None, "columns"):
            format = "text"
            likely = format_by_content(formats.decode(data, name, self.encoding))
            if likely != format:
                hint = f"Reading {name} as raw text, though it looks like --format {likely}."
                click.echo(hint, err=True)
        return formats.read(
            data,
            name,
            settings,
            format=format,
            encoding=self.encoding,
            tokenizer=tokenizer,
            labels=False,
        )


def input_options(command: Command) -> Command:
    """Add the options that make up the command's argument `reader`."""

    @click.option(
        "--format",
        type=click.Choice(formats.FORMATS, case_sensitive=False),
        help="The input's format, where its name does not tell.",
    )
    @click.option("--encoding", metavar="NAME", help="Such as windows-1253.  [default: utf-8]")
    @functools.wraps(command)
    def with_reader(*args: Any, format: str | None, encoding: str | None, **options: Any) -> Any:
        return command(*args, reader=Reader(format, encoding), **options)

    return with_reader


def output_option(default: str, *others: str) -> Callable[[Command], Command]:
    return click.option(
        "--output",
        type=click.Choice([default, *others], case_sensitive=False),
        default=default,
        show_default=True,
        help="How to write the result.",
    )


def _name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def _contents(path: Path) -> tuple[str, bytes]:
    return _name(path), sys.stdin.buffer.read() if path == STANDARD_INPUT else path.read_bytes()


def _why_no_labels(sentences: list[Sentence], settings: Settings) -> str:
    if not sentences:
        return "There are no words in it."
    if any(sentence.rows for sentence in sentences):
        wanted = f"column {settings.column!r}" if settings.column else f"task {settings.task!r}"
        return f"No word has a label for the {wanted}. --task and --column say where labels are."
    return (
        "No word has a label. Labels come in CoNLL-U, or in columns with a word and its tag on "
        "each line; if that is what this is, say so with --format."
    )
