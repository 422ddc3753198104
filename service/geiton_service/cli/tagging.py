"""`geiton tag`: any number of files in, tagged text out, as a stream."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import get_args

import click
from msgspec import structs

import geiton
from geiton.document import Document
from geiton.errors import FormatError
from geiton.formats import replies
from geiton.formats.output import (
    OUTPUT_FORMATS,
    Joiner,
    OffsetUnit,
    OutputFormat,
    OutputOptions,
    Rendered,
)
from geiton.formats.output import batches as in_batches
from geiton.tagger import MAX_NEIGHBORS, Tagger
from geiton_service.cli.options import (
    FILE_OR_FOLDER,
    LAYERS,
    MODEL,
    STANDARD_INPUT,
    Reader,
    echo_skipped,
    files_in,
    name_of,
    output_option,
    placeholder_option,
    short_names,
    text_options,
)


@dataclass(frozen=True)
class Work:
    """What the command does with each batch of documents, in whichever process."""

    tagger: Tagger
    layers: list[str] | None
    alternatives: int
    neighbors: int
    options: OutputOptions

    def __call__(self, batch: list[Document]) -> list[Rendered]:
        tagged = self.tagger.pipe(
            batch, layers=self.layers, alternatives=self.alternatives, neighbors=self.neighbors
        )
        return [document.render(self.options) for document in tagged]

    def on_each(self, batches: Iterable[list[Document]], jobs: int) -> Iterator[list[Rendered]]:
        if jobs == 1:
            return map(self, batches)
        from geiton_service.cli.processes import in_processes  # It takes 15 ms to import.

        # Forked workers share the loaded model and compiled code. PyTorch does not survive a fork.
        if can_fork := sys.platform == "linux" and self.tagger.settings.engine != "pretrained":
            self([Document(None, text="a")])
        return in_processes(self, batches, jobs, fork=can_fork)


MAX_JOBS = 256
_WORD_FORMATS = ("columns", "vertical", "slashed")


@click.command()
@click.argument("model", type=MODEL)
@click.argument("paths", metavar="[FILE|FOLDER]...", nargs=-1, type=FILE_OR_FOLDER)
@output_option(*OUTPUT_FORMATS)
@click.option(
    "--layers",
    type=LAYERS,
    help="Only these layers, which then replace a file's own.  [default: all of the model's; "
    "outside the main one, a file's own annotations stay]",
)
@placeholder_option
@click.option(
    "--alternatives", type=click.IntRange(0), default=0, help="Runner-up tags for each word (JSON)."
)
@click.option(
    "--neighbors",
    type=click.IntRange(0, MAX_NEIGHBORS),
    default=0,
    help="Nearest training examples for each word (JSON).",
)
@click.option(
    "--fields",
    metavar="F,...",
    help="Only these fields of each word, as in form,lemma,upos (JSON and Parquet).",
)
@click.option(
    "--offsets",
    type=click.Choice(get_args(OffsetUnit), case_sensitive=False),
    default="code-points",
    show_default=True,
    help="What offsets count. JavaScript and Java use utf-16 (JSON and Parquet).",
)
@click.option(
    "--confidence", is_flag=True, help="Put the confidence of tags and arcs in MISC (CoNLL-U)."
)
@click.option("--replace-lemmas", is_flag=True, help="Also replace the lemmas that a file has.")
@click.option(
    "--jobs",
    type=click.IntRange(0, MAX_JOBS),
    default=1,
    show_default=True,
    help="The number of processes; 0 for one on each core. The output is the same.",
)
@text_options
def tag(
    model: Path,
    paths: Sequence[Path],
    output: OutputFormat,
    layers: list[str] | None,
    placeholder_tree: bool,
    alternatives: int,
    neighbors: int,
    fields: str | None,
    offsets: OffsetUnit,
    confidence: bool,
    replace_lemmas: bool,
    jobs: int,
    reader: Reader,
) -> None:
    """Tag files, folders or standard input with MODEL: a model file, or a name such as el.

    Raw text is cut into words. A file that has words already, such as CoNLL-U, keeps them. In JSON
    Lines or CSV each record is a document, and its id and other fields come through.
    """
    if (alternatives or neighbors) and output not in ("json", "jsonl"):
        raise click.UsageError(
            "--alternatives and --neighbors show only with --output json or jsonl."
        )
    if output == "parquet" and sys.stdout.isatty():
        raise click.UsageError("A terminal cannot show Parquet. Add `> words.parquet`.")
    files = files_in(paths or [STANDARD_INPUT])
    tagger = geiton.load(model)
    if STANDARD_INPUT in files and sys.stdin.isatty():
        click.echo("Type the text to tag, then press Ctrl-D.", err=True)
    is_one_file = len(paths) <= 1 and not any(path.is_dir() for path in paths)
    found = _parts(files, reader, tagger, may_skip=reader.skip_bad and not is_one_file)
    first = list(islice(found, 1))
    by_document = not is_one_file or any(has_records for _, has_records in first)
    options = OutputOptions(
        format=output,
        by_document=by_document,
        confidence=confidence,
        replace_lemmas=replace_lemmas,
        placeholder_tree=placeholder_tree,
        fields=None if fields is None else tuple(name.strip() for name in fields.split(",")),
        offsets=offsets,
        model=tagger.name,
        version=tagger.checksum,
    ).checked(tagger.settings, tagger.layers, layers)
    if output == "columns" and not layers:
        layers = [tagger.layers[0]]  # Two columns have no room for the others.
    work, jobs = Work(tagger, layers, alternatives, neighbors, options), jobs or os.cpu_count() or 1
    work([])  # It refuses a layer that the model lacks, before anything is written.
    batches = in_batches(part for part, _ in chain(first, found))
    joiner = Joiner(options)
    # These formats are UTF-8 with bare line feeds, whatever the terminal's locale.
    out = sys.stdout.buffer
    with options.file(out) as file:
        file.write(joiner.opening())
        for batch in work.on_each(batches, jobs):
            file.write(joiner.join(batch))
            out.flush()
        file.write(joiner.closing())
    out.flush()
    for warning in replies.warnings_of(joiner.sentences, joiner.foreign, joiner.unsure):
        click.echo(f"Warning: {warning}", err=True)
    if joiner.empty and by_document and output not in ("json", "jsonl"):
        click.echo(f"Empty texts left out: {joiner.empty:,}. --output jsonl keeps them.", err=True)


def _parts(
    files: list[Path], reader: Reader, tagger: Tagger, *, may_skip: bool
) -> Iterator[tuple[Document, bool]]:
    """Give each document, or part of a long one, and whether its file is made of records."""
    for file, name in zip(files, short_names(files), strict=True):
        is_closed, is_first = True, True
        whole = Document(click.format_filename(name), file=name, text="", is_declared=False)
        try:
            with reader.open(file, tagger.settings, tagger.tokenizer, labels=False) as reading:
                has_records = reading.format.has_records
                if reader.format is None and reading.format.name in _WORD_FORMATS:
                    note = f"{reading.format.name}, for its words only. --format text reads prose."
                    click.echo(f"Reading {name_of(file)} as {note}", err=True)
                for part in reading.uncut_parts():
                    is_closed, is_first = part.is_last_part, False
                    yield (
                        part if part.is_declared else structs.replace(part, id=whole.id),
                        has_records,
                    )
                if is_first and not has_records:
                    yield whole, False
                for warning in reading.inspection().warnings:
                    click.echo(f"{name_of(file)}: {warning}", err=True)
        except FormatError as error:
            if not (may_skip and is_closed):
                raise
            echo_skipped(error)
