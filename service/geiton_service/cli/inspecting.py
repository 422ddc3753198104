"""`geiton inspect`: how a file will be read, before anything depends on it."""

from pathlib import Path

import click

from geiton.formats.registry import REGISTRY
from geiton.settings import Settings
from geiton_service.cli.display import echo_json
from geiton_service.cli.inputs import FILE
from geiton_service.cli.options import Reader, input_options, output_option, reading_options


@click.command()
@click.argument("file", type=FILE)
@output_option("text", "json")
@reading_options
@input_options
def inspect(file: Path, output: str, settings: Settings, reader: Reader) -> None:
    """Show how FILE is read: its format, its task, its size and its first sentences."""
    with reader.open(file, settings) as reading:
        found = reading.skim()
    if output == "json":
        echo_json(found)
        return
    counts = ["documents", "sentences", "words", "labelled", "lemmatised"]
    click.echo(f"{'format':<12}{found.format} ({REGISTRY[found.format].title})")
    click.echo(f"{'task':<12}{found.task}")
    for name in counts + ["skipped"] * bool(found.skipped):
        click.echo(f"{name:<12}{getattr(found, name):,}")
    click.echo()
    for sentence in found.sample:
        click.echo(sentence.shown())
    for warning in found.warnings:
        click.echo(f"Warning: {warning}", err=True)
