"""What commands share: options, reading files, and showing progress and results."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, get_args

import click
import msgspec

from geiton.document import MORPHOLOGY, Sentence
from geiton.errors import FormatError, GeitonError, InvalidInputError
from geiton.formats import source
from geiton.formats.drafts import ReadAs, TaggerOutputError
from geiton.formats.patterns import parse_patterns
from geiton.formats.reading import FORMATS, READ_AS, Inspection, Reading
from geiton.patterns import Patterns
from geiton.progress import Progress
from geiton.settings import (
    BUILT_IN_LAYERS,
    EngineName,
    Layer,
    Settings,
    main_layer_among,
    read_settings,
)

if TYPE_CHECKING:
    from geiton.text.tokenizer import Tokenizer


# The files that a command is given: standard input, files, and the files in folders.


STANDARD_INPUT = Path("-")
FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, allow_dash=True, path_type=Path)


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Put each folder's files in its place, in the order of their names. Hidden ones stay out."""
    files: list[Path] = []
    for path in paths:
        is_folder = path != STANDARD_INPUT and path.is_dir()
        found = sorted(_walk(path)) if is_folder else [path]
        if not found:
            raise InvalidInputError(f"There are no files in the folder {path}.")
        files += found
    return files


def short_names(files: list[Path]) -> list[str]:
    """Name each file by its path from the nearest folder that holds them all."""
    paths = [os.path.abspath(file) for file in files if file != STANDARD_INPUT]  # noqa: PTH100
    root = os.path.commonpath([Path(path).parent for path in paths]) if paths else ""
    return [
        "stdin" if file == STANDARD_INPUT else Path(os.path.relpath(file, root)).as_posix()
        for file in files
    ]


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else click.format_filename(path)


def opened(path: Path) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "~$", "__MACOSX")) or path.name in (
            "Thumbs.db",
            "desktop.ini",
        ):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file() and not _is_our_output(path):
            yield path


def _is_our_output(path: Path) -> bool:
    """With `geiton tag el texts > texts/out`, reading `out` would never end."""
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return False


# Options that several commands share.


Command = Callable[..., Any]

MODEL = click.Path(path_type=Path)
"""A model file, or the name of a ready model, which a folder may have too."""
MAX_RAW_WORDS = 2_000_000

_RAW_FORMATS = ("text", "html", "csv", "jsonl", "xlsx", "parquet")
_READER_OPTIONS = (
    *("format", "encoding", "text_field", "id_field", "skip_bad"),
    *("word_column", "tag_column", "sheet", "main_text", "presegmented"),
)


class LayerNames(click.ParamType[list[str]]):
    name = "L,..."

    def convert(self, value: Any, parameter: Any, context: Any) -> list[str]:
        names = value.replace(",", " ").lower().split() if isinstance(value, str) else value
        if not names:
            self.fail("Name one layer or several, as in morphology,lemmas.", parameter, context)
        return list(dict.fromkeys(names))


LAYERS = LayerNames()
_SETTINGS_OPTIONS = {
    "language": click.option(
        "--language", metavar="CODE", help="Such as el, tr or en; for tokenising and spelling."
    ),
    "task": click.option(
        "--task",
        metavar="LAYER",
        type=str.lower,
        help="The main layer: morphology (UPOS with features), upos, xpos, entities or a name of "
        "your own.  [default: morphology, or else the tags that the files have]",
    ),
    "layers": click.option(
        "--layers",
        type=LAYERS,
        help="Only these layers. Any other name is a layer of your own, from the column so named; "
        "write NAME:span if it has IOB2 tags.  [default: all that the files have]",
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
        return command(*args, settings=_with_options(values, given), **options)

    decorated: Command = with_settings
    for option in reversed(_SETTINGS_OPTIONS.values()):
        decorated = option(decorated)
    return decorated


def reading_options(command: Command) -> Command:
    """Add those of the `settings_options` that decide how a file is read."""
    names = ("language", "task", "layers", "column")

    @functools.wraps(command)
    def with_settings(*args: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in names}
        return command(*args, settings=_with_options({}, given), **options)

    decorated: Command = with_settings
    for name in reversed(names):
        decorated = _SETTINGS_OPTIONS[name](decorated)
    return decorated


def _with_options(values: dict[str, Any], options: dict[str, Any]) -> Settings:
    """Put options over a file's settings. A name that is not a layer's declares one."""
    given = {name: value for name, value in options.items() if value is not None}
    own = [layer for layer in read_settings(values).layers if isinstance(layer, Layer)]
    listed = []
    for written in filter(None, [*given.get("layers", ()), given.get("task")]):
        name, _, kind = written.partition(":")
        if name not in (*BUILT_IN_LAYERS, *(layer.name for layer in own)):
            own.append(Layer(name, kind or "tag"))
        listed.append(name)
    if "task" in given:
        given["task"] = listed.pop()
    elif listed and "task" not in values:
        given["task"] = main_layer_among(listed)
    listed = listed or [name for name in values.get("layers", ()) if isinstance(name, str)]
    return read_settings(values | given | {"layers": msgspec.to_builtins([*listed, *own])})


def _read_json_object(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(source.decode(path.read_bytes(), str(path)), type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        cause = f'{error}. Settings are one JSON object, like {{"language": "el"}}.'
        raise FormatError(str(path), None, cause) from error


@dataclass(frozen=True)
class Reader:
    """Reads the files named on a command line, where `-` is standard input."""

    format: str | None = None
    encoding: str | None = None
    text_field: str | None = None
    id_field: str | None = None
    word_column: str | None = None
    tag_column: str | None = None
    sheet: str | None = None
    main_text: bool = False
    presegmented: bool = False
    skip_bad: bool = False
    layer: str | None = None
    as_: ReadAs | None = None
    verbose: bool = False
    """Whether to say how each file was read."""

    @contextmanager
    def open(
        self,
        path: Path,
        settings: Settings,
        tokenizer: "Tokenizer | None" = None,
        *,
        labels: bool = True,
    ) -> Iterator[Reading]:
        with opened(path) as file:
            yield Reading(
                file,
                name_of(path),
                settings,
                format=self.format,
                encoding=self.encoding,
                tokenizer=tokenizer,
                labels=labels,
                text_field=self.text_field,
                id_field=self.id_field,
                word_column=self.word_column,
                tag_column=self.tag_column,
                sheet=self.sheet,
                main_text=self.main_text,
                presegmented=self.presegmented,
                layer=self.layer,
                as_=self.as_,
                skip_bad=self.skip_bad,
                on_skip=echo_skipped,
            )

    def read(self, path: Path, settings: Settings, raw_words: int | None = None) -> list[Sentence]:
        """Read a file, or no more than about `raw_words` of one that starts without labels."""
        sentences: list[Sentence] = []
        notes = []
        with self.open(path, settings) as reading:
            for part in reading.parts():
                sentences += part.sentences
                found = reading.inspection()
                is_raw = found.format in _RAW_FORMATS and not (found.layers or found.suggestions)
                if is_raw and raw_words is not None and found.words >= raw_words:
                    notes.append("That is enough raw text, so the rest is not read.")
                    break
            found = reading.inspection()
            found.warnings += notes
            echo_reading(name_of(path), found, verbose=self.verbose)
        return sentences

    def labelled(
        self, paths: Iterable[Path], settings: Settings, *, in_any_layer: bool = False
    ) -> list[Sentence]:
        """Read files of which at least one has labels: tags, unless any layer will do."""
        paths = list(paths)
        sentences = [sentence for path in paths for sentence in self.read(path, settings)]
        _require_labels(sentences, paths, settings, not in_any_layer)
        return sentences

    def for_training(
        self, paths: Sequence[Path], settings: Settings, *, needs_labels: bool
    ) -> list[Sentence]:
        """Read labelled files whole, and as much raw text as a fit can use.

        Where only some files say that a tagger wrote them, only those can be suggestions.
        """
        sentences: list[Sentence] = []
        wanted = MAX_RAW_WORDS
        marked = [p for p in paths if self.as_ == "suggestions" and self._is_marked(p, settings)]
        for path in paths:
            reader = self.for_gold() if marked and path not in marked else self
            found = replace(reader, verbose=True).read(path, settings, raw_words=max(wanted, 0))
            if wanted > 0 or any(sentence.layers or sentence.suggestions for sentence in found):
                sentences += found
                wanted -= sum(len(sentence.forms) for sentence in found if not sentence.layers)
        if needs_labels:
            _require_labels(sentences, paths, settings, settings.task != MORPHOLOGY)
        return sentences

    def for_gold(self) -> "Reader":
        """Give the reader for files that are of use only for their labels."""
        return self if self.as_ == "labels" else replace(self, as_=None)

    def _is_marked(self, path: Path, settings: Settings) -> bool:
        if path == STANDARD_INPUT:
            return True  # It cannot be read twice.
        try:
            with self.for_gold().open(path, settings) as reading:
                next(reading.parts(), None)
        except TaggerOutputError:
            return True
        return False


def input_options(command: Command) -> Command:
    """Add the options that make up the command's argument `reader`."""
    decorated: Command = click.option(
        "--as",
        "as_",
        type=click.Choice(READ_AS, case_sensitive=False),
        help="What the annotations are: a person's labels, or a machine's suggestions.  "
        "[default: labels, but a tagger's output is refused]",
    )(text_options(command))
    return decorated


def text_options(command: Command) -> Command:
    """Add the `input_options` of a command that reads no labels."""

    @click.option(
        "--format",
        type=click.Choice(FORMATS, case_sensitive=False),
        help="The input's format.  [default: told by its signature, ending or header]",
    )
    @click.option("--encoding", metavar="NAME", help="Such as windows-1253.  [default: utf-8]")
    @click.option(
        "--text-field", metavar="F", help="The field or column with the text (JSON, CSV)."
    )
    @click.option("--id-field", metavar="F", help="The field or column with the id (JSON, CSV).")
    @click.option("--word-column", metavar="C", help="The column of words: a heading or a number.")
    @click.option("--tag-column", metavar="C", help="The column of their tags, in these files.")
    @click.option("--sheet", metavar="NAME", help="The sheet of an Excel workbook.")
    @click.option("--main-text", is_flag=True, help="Keep only the main text of a web page.")
    @click.option("--presegmented", is_flag=True, help="Take each line of raw text as a sentence.")
    @click.option("--skip-bad", is_flag=True, help="Name a bad record and go on, rather than stop.")
    @functools.wraps(command)
    def with_reader(*args: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in _READER_OPTIONS}
        reader = Reader(**given, layer=options.pop("layer", None), as_=options.pop("as_", None))
        return command(*args, reader=reader, **options)

    return with_reader


def layer_option(help: str = "The layer of a file's tags, if it does not say.") -> Command:
    """Add `--layer`, for `input_options`, below it, to give to its reader."""
    return click.option("--layer", metavar="LAYER", type=str.lower, help=help)


placeholder_option = click.option(
    "--placeholder-tree",
    is_flag=True,
    help="Where CoNLL-U would lack a tree or UPOS, make them up for UD's validator and scorer.",
)


def echo_skipped(error: GeitonError) -> None:
    click.echo(f"Skipped: {error}", err=True)


def echo_reading(name: str, found: Inspection, *, verbose: bool = True) -> None:
    """Say in brief, on standard error, how a file was read."""
    if verbose:
        click.echo(f"{name}: {found.summary()}", err=True)
        for sentence in found.sample[:1]:
            click.echo(f"  {sentence.shown()}", err=True)
    for warning in found.warnings:
        click.echo(f"{name}: {warning}", err=True)


def output_option(default: str, *others: str) -> Callable[[Command], Command]:
    return click.option(
        "--output",
        type=click.Choice([default, *others], case_sensitive=False),
        default=default,
        show_default=True,
        help="How to write the result.",
    )


def patterns_in(
    path: Path | None,
    encoding: str | None = None,
    label: str | None = None,
    *,
    follow_lemmas: bool = False,
) -> Patterns:
    """Read a file of patterns, if one is named, and show its warnings."""
    if path is None:
        return Patterns()
    with path.open("rb") as file:
        patterns, warnings = parse_patterns(
            file, str(path), encoding, label=label, follow_lemmas=follow_lemmas
        )
    for warning in warnings:
        click.echo(f"Warning: {path}: {warning}", err=True)
    return patterns


def _require_labels(
    sentences: list[Sentence], paths: Sequence[Path], settings: Settings, of_task: bool
) -> None:
    if not any(each.labelled if of_task else each.layers for each in sentences):
        names = ", ".join(map(name_of, paths[:10]))
        raise InvalidInputError(f"{names}: {_why_no_labels(sentences, settings)}")


def _why_no_labels(sentences: list[Sentence], settings: Settings) -> str:
    if not sentences:
        return "There are no words in it."
    if any(sentence.suggestions for sentence in sentences):
        options = click.get_current_context().params
        way_out = " Give those with --suggestions, and labels as FILE." * ("suggestions" in options)
        return f"There are only suggestions, which are no labels.{way_out}"
    if any(sentence.extras or sentence.layers for sentence in sentences):
        wanted = f"column {settings.column!r}" if settings.column else f"task {settings.task!r}"
        return f"No word has a label for the {wanted}. --task and --column say where labels are."
    return (
        "No word has a label. Labels come in CoNLL-U, or in columns with a word and its tag on "
        "each line; if that is what this is, say so with --format."
    )


# What commands show: progress on standard error, results on standard output.


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Draw a bar on a terminal; elsewhere, print each step's name once."""
    # Imported here, so that `geiton tag` starts sooner.
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        shown: set[str] = set()

        def print_step(done: float, step: str) -> None:
            if step and step not in shown:
                shown.add(step)
                click.echo(f"{done:4.0%} {step}", err=True)

        yield print_step
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda done, step: bar.update(task, completed=done, description=step)


def echo_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value), indent=2))
