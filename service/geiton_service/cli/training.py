"""`geiton train` and `evaluate`: making a model file and scoring it, with no server."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
from msgspec import structs

import geiton
from geiton import evaluation
from geiton.bases import read_base
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.formats.schemes import evident_task
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_service.cli.display import echo_json, progress_bar
from geiton_service.cli.inputs import FILE, FILE_OR_FOLDER, STANDARD_INPUT, files_in
from geiton_service.cli.options import MODEL, Reader, input_options, output_option, settings_options
from geiton_service.cli.scores import echo_evaluation


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, type=FILE_OR_FOLDER)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="MODEL",
    help="The model file to write.",
)
@click.option(
    "--dev", multiple=True, type=FILE, help="Labelled sentences to calibrate on, not to learn from."
)
@click.option(
    "--teacher",
    type=MODEL,
    metavar="MODEL",
    help="A stronger model, whose guesses on the unlabelled words help to train this one.",
)
@click.option(
    "--base",
    "base_names",
    multiple=True,
    metavar="MODEL_OR_CORPUS",
    help="A model or corpus to learn from too. Your labels and conventions win. May be repeated.",
)
@click.option(
    "--lexicon",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A list of the language's forms, one a line, or a Hunspell .dic file.",
)
@settings_options
@input_options
def train(
    files: Sequence[Path],
    out: Path,
    dev: Sequence[Path],
    teacher: Path | None,
    base_names: Sequence[str],
    lexicon: Path | None,
    settings: Settings,
    reader: Reader,
) -> None:
    """Learn a model from labelled files or folders. Unlabelled files are raw text to learn from."""
    if not (files or base_names):
        raise click.UsageError("Name a FILE to learn from.")
    files = files_in(files)
    others = [Path(name) for name in base_names] + [path for path in (lexicon, teacher) if path]
    _check_target(out, [*files, *dev, *others])
    bases = [read_base(name, settings, _read_base_corpus) for name in base_names]
    settings = _inherited(settings, bases)
    sentences = reader.for_training(files, settings, needs_labels=not bases)
    has_rows = [bool(sentence.rows) for sentence in sentences if sentence.labelled]
    if (settings.column or "").isdecimal() and has_rows and all(has_rows):
        raise InvalidInputError("CoNLL-U's columns go by name, as in --column XPOS.")
    corpora = [s for base in bases if not isinstance(base.content, Tagger) for s in base.content]
    settings = _with_evident_task(settings, sentences if has_rows else corpora)
    held_out = replace(reader, verbose=True).labelled(dev, settings) if dev else []
    guesser = geiton.load(teacher) if teacher else None
    forms = geiton.read_lexicon(lexicon) if lexicon else None
    with progress_bar() as progress:
        tagger = Tagger.fit(
            sentences,
            settings,
            dev=held_out,
            progress=progress,
            teacher=guesser,
            base=bases,
            lexicon=forms,
        )
    tagger.save(out)
    borrowed = f" and {tagger.base_examples:,} from the base" if bases else ""
    click.echo(
        f"Wrote {out}: {tagger.examples:,} labelled words{borrowed}, {len(tagger.tags):,} tags."
    )
    if tagger.held_out_accuracy is not None:
        where = "the dev sentences" if dev else "held-out sentences"
        click.echo(f"Accuracy on {where}: {tagger.held_out_accuracy:.2%}.")
        if tagger.held_out_f1 is not None:
            click.echo(f"F1 of whole entities there: {tagger.held_out_f1:.2%}.")


def _read_base_corpus(path: Path, settings: Settings) -> list[Sentence]:
    """--format describes the user's own files, and a base is seldom of their kind."""
    return Reader(verbose=True).labelled([path], settings)


def _inherited(settings: Settings, bases: Sequence[geiton.Base]) -> Settings:
    """Take the language from a base that is a model, if none is given."""
    languages = (b.content.settings.language for b in bases if isinstance(b.content, Tagger))
    return structs.replace(settings, language=settings.language or next(languages, None))


def _check_target(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse now what would otherwise fail, or destroy a corpus, after the training."""
    if not out.parent.is_dir():
        raise InvalidInputError(f"There is no folder {out.parent} to write the model in.")
    if out.exists() and any(
        path != STANDARD_INPUT and path.exists() and out.samefile(path) for path in inputs
    ):
        raise InvalidInputError(f"--out would overwrite the input {out}. Choose another name.")


def _with_evident_task(settings: Settings, sentences: Sequence[Sentence]) -> Settings:
    task = evident_task(settings, sentences)
    if task != settings.task:
        click.echo(f"These are not UPOS tags, so the task is {task}.", err=True)
    return structs.replace(settings, task=task)


@click.command()
@click.argument("model", type=MODEL)
@click.argument("file", type=FILE)
@output_option("text", "json")
@click.option("--column", metavar="NAME", help="The gold labels' column, if not the model's own.")
@input_options
def evaluate(model: Path, file: Path, output: str, column: str | None, reader: Reader) -> None:
    """Score a model against the labels of FILE, on the file's own words."""
    tagger = geiton.load(model)
    settings = structs.replace(tagger.settings, column=column or tagger.settings.column)
    gold = reader.labelled([file], settings)
    with progress_bar() as progress:
        result = evaluation.evaluate(tagger, gold, progress=progress)
    if output == "json":
        echo_json(result)
    else:
        echo_evaluation(result)
