"""`geiton train`, `tag` and `evaluate`: the tagger on files, with no server."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click
import msgspec
from msgspec import structs

from geiton import evaluation
from geiton.corpus import Sentence
from geiton.errors import InvalidInputError
from geiton.formats import columns, conllu, replies
from geiton.formats.detection import evident_task
from geiton.results import TaggedWord
from geiton.settings import Settings
from geiton.tagger import MAX_NEIGHBORS, Tagger
from geiton_service.cli.display import echo_json, progress_bar
from geiton_service.cli.options import (
    FILE,
    STANDARD_INPUT,
    Reader,
    input_options,
    output_option,
    settings_options,
)
from geiton_service.cli.scores import echo_evaluation

MODEL = click.Path(dir_okay=False, path_type=Path)
_SENTENCES_AT_ONCE = 1_000


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@click.option("--out", required=True, type=MODEL, metavar="MODEL", help="The model file to write.")
@click.option(
    "--dev", multiple=True, type=FILE, help="Labelled sentences to calibrate on, not to learn from."
)
@click.option(
    "--teacher",
    type=MODEL,
    metavar="MODEL",
    help="A stronger model, whose guesses on the unlabelled words help to train this one.",
)
@settings_options
@input_options
def train(
    files: Sequence[Path],
    out: Path,
    dev: Sequence[Path],
    teacher: Path | None,
    settings: Settings,
    reader: Reader,
) -> None:
    """Learn a model from labelled files: CoNLL-U, or a word and its tag on each line."""
    _check_target(out, [*files, *dev])
    sentences = reader.labelled(files, settings)
    if (settings.column or "").isdecimal() and all(sentence.rows for sentence in sentences):
        raise InvalidInputError("CoNLL-U's columns go by name, as in --column XPOS.")
    settings = _with_evident_task(settings, sentences)
    held_out = reader.labelled(dev, settings) if dev else []
    guesser = Tagger.load(teacher) if teacher else None
    with progress_bar() as progress:
        tagger = Tagger.fit(sentences, settings, dev=held_out, progress=progress, teacher=guesser)
    tagger.save(out)
    click.echo(f"Wrote {out}: {tagger.examples:,} labelled words, {len(tagger.tags):,} tags.")
    if tagger.held_out_accuracy is not None:
        where = "the dev sentences" if dev else "held-out sentences"
        click.echo(f"Accuracy on {where}: {tagger.held_out_accuracy:.2%}.")


def _check_target(out: Path, inputs: Sequence[Path]) -> None:
    """Refuse now what would otherwise fail, or destroy a corpus, after the training."""
    if not out.parent.is_dir():
        raise InvalidInputError(f"There is no folder {out.parent} to write the model in.")
    if out.exists() and any(path != STANDARD_INPUT and out.samefile(path) for path in inputs):
        raise InvalidInputError(f"--out would overwrite the input {out}. Choose another name.")


def _with_evident_task(settings: Settings, sentences: Sequence[Sentence]) -> Settings:
    task = evident_task(settings, sentences)
    if task != settings.task:
        click.echo(f"These are not UPOS tags, so the task is {task}.", err=True)
    return structs.replace(settings, task=task)


@click.command()
@click.argument("model", type=MODEL)
@click.argument("file", type=FILE, default="-")
@output_option("conllu", "json", "columns")
@click.option(
    "--alternatives", type=click.IntRange(0), default=0, help="Runner-up tags for each word (JSON)."
)
@click.option(
    "--neighbors",
    type=click.IntRange(0, MAX_NEIGHBORS),
    default=0,
    help="Nearest training examples for each word (JSON).",
)
@click.option("--confidence", is_flag=True, help="Put each tag's confidence in MISC (CoNLL-U).")
@input_options
def tag(
    model: Path,
    file: Path,
    output: str,
    alternatives: int,
    neighbors: int,
    confidence: bool,
    reader: Reader,
) -> None:
    """Tag FILE, or standard input. A .conllu file keeps its words; other input is raw text."""
    if (alternatives or neighbors) and output != "json":
        raise click.UsageError("--alternatives and --neighbors show only with --output json.")
    tagger = Tagger.load(model)
    if file == STANDARD_INPUT and sys.stdin.isatty():
        click.echo("Type the text to tag, then press Ctrl-D.", err=True)
    sentences = reader.to_tag(file, tagger.settings, tagger.tokenizer)
    tagged = _tagged(tagger, sentences, alternatives, neighbors)
    if output == "json":
        pieces = _as_json(sentences, tagged)
    elif output == "columns":
        pieces = columns.write(
            sentence.with_tags(word.tag for word in words)
            for sentence, words in zip(sentences, tagged, strict=True)
        )
    else:
        pieces = conllu.write(sentences, tagger.settings, tagged=tagged, confidence=confidence)
    # These formats are UTF-8 with bare line feeds, whatever the terminal's locale.
    sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
    sys.stdout.buffer.flush()


def _tagged(
    tagger: Tagger, sentences: Sequence[Sentence], alternatives: int, neighbors: int
) -> Iterator[list[TaggedWord]]:
    for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
        batch = [sentence.forms for sentence in sentences[first : first + _SENTENCES_AT_ONCE]]
        yield from tagger.tag(batch, alternatives=alternatives, neighbors=neighbors)


def _as_json(sentences: Sequence[Sentence], tagged: Iterable[list[TaggedWord]]) -> Iterator[str]:
    """Give one JSON document, a sentence to a line, without holding it all."""
    yield '{"sentences": ['
    for index, (sentence, words) in enumerate(zip(sentences, tagged, strict=True)):
        [described] = replies.describe([sentence], [words])
        yield (",\n" if index else "\n") + msgspec.json.encode(described).decode()
    yield "\n]}\n"


@click.command()
@click.argument("model", type=MODEL)
@click.argument("file", type=FILE)
@output_option("text", "json")
@click.option("--column", metavar="NAME", help="The gold labels' column, if not the model's own.")
@input_options
def evaluate(model: Path, file: Path, output: str, column: str | None, reader: Reader) -> None:
    """Score a model against the labels of FILE, on the file's own words."""
    tagger = Tagger.load(model)
    settings = structs.replace(tagger.settings, column=column or tagger.settings.column)
    gold = reader.labelled([file], settings)
    with progress_bar() as progress:
        result = evaluation.evaluate(tagger, gold, progress=progress)
    if output == "json":
        echo_json(result)
    else:
        echo_evaluation(result)
