"""`geiton suggest-features`: where the features fail, and which others would help."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

import click
import msgspec

from geiton.active import features
from geiton.active.features import FeatureChange, FeatureReport
from geiton.active.features.error_analysis import WordInContext
from geiton.settings import Settings
from geiton_service.cli.display import echo_json, progress_bar
from geiton_service.cli.options import (
    FILE,
    Reader,
    input_options,
    output_option,
    settings_options,
)

_CONTEXT = 3
_MOST_FAULTS = 5


@click.command("suggest-features")
@click.argument("files", nargs=-1, required=True, type=FILE)
@click.option(
    "--accept",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write settings with every suggestion to this file, for `geiton train --settings`.",
)
@output_option("text", "json")
@input_options
@settings_options
def suggest_features(
    files: tuple[Path, ...], accept: Path | None, output: str, reader: Reader, settings: Settings
) -> None:
    """Show where the features fail on labelled FILES, and find better ones."""
    if accept and accept.exists() and any(f.exists() and f.samefile(accept) for f in files):
        raise click.BadParameter(
            f"{accept} is the corpus. Name another file.", param_hint="--accept"
        )
    sentences = reader.labelled(files, settings)
    with progress_bar() as progress:
        report = features.suggest_features(sentences, settings, progress=progress)
    if output == "json":
        echo_json(report)
    else:
        _echo_report(report)
    if accept:
        better = reduce(features.accept_feature, (s.feature for s in report.suggestions), settings)
        accept.write_bytes(msgspec.json.format(msgspec.json.encode(better), indent=2) + b"\n")
        click.echo(f"Wrote {accept}.", err=True)


def _echo_report(report: FeatureReport) -> None:
    if report.accuracy is None:
        click.echo("Cross-validation needs labels in at least two different sentences.")
    else:
        click.echo(
            f"With today's features the classic engine tags {report.accuracy:.2%} of "
            f"{report.words:,} held-out words right."
        )
    _heading("Most confused (label -> predicted)", report.confusions)
    for confusion in report.confusions[:_MOST_FAULTS]:
        click.echo(f"{confusion.count:7,}  {confusion.tag} -> {confusion.predicted}")
        click.echo(f"         {_in_context(confusion.examples[0])}")
    _heading("Alike in every feature, but labelled differently", report.indistinguishable)
    for group in report.indistinguishable[:_MOST_FAULTS]:
        for example in group.examples:
            click.echo(f"{group.tags[example.tag]:7,}  {example.tag}: {_in_context(example)}")
        click.echo()
    _echo_changes(
        f"Features to add (gains of the {report.engine} engine in points, each on top of the last)",
        report.suggestions,
    )
    if report.words and not report.suggestions:
        click.echo(f"\nNo other feature helps the {report.engine} engine more than chance would.")
    _heading("Features that helped only the classic engine", report.unconfirmed)
    for change in report.unconfirmed:
        if change.classic_gain is None:
            click.echo(f"{100 * change.gain:+7.2f}  {change.name} ({report.engine}: not tried)")
        else:
            own = f"{report.engine}: {100 * change.gain:+.2f}, within chance or worse"
            click.echo(f"{100 * change.classic_gain:+7.2f}  {change.name} ({own})")
    _echo_changes("Features that the classic engine can spare", report.removable, examples=False)
    _echo_changes("What the word lists are worth to the classic engine", report.word_lists)


def _heading(title: str, contents: Sequence[object]) -> None:
    if contents:
        click.secho(f"\n{title}", bold=True)


def _echo_changes(title: str, changes: Sequence[FeatureChange], *, examples: bool = True) -> None:
    _heading(title, changes)
    for change in changes:
        declaration = msgspec.json.encode(change.feature).decode()
        click.echo(f"{100 * change.gain:+7.2f}  {change.name}  {declaration}")
        for example in change.examples[:2] if examples else ():
            click.echo(f"         {_in_context(example)}: {example.tag}, not {example.predicted}")


def _in_context(example: WordInContext) -> str:
    before = example.words[max(example.index - _CONTEXT, 0) : example.index]
    after = example.words[example.index + 1 : example.index + 1 + _CONTEXT]
    text = " ".join([*before, f"[{example.form}]", *after])
    return "".join(letter if letter.isprintable() else " " for letter in text)
