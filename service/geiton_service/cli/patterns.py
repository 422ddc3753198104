"""`geiton patterns`."""

from pathlib import Path
from typing import Any

import click

from geiton.errors import counted
from geiton_service.cli.options import layer_option
from geiton_service.cli.remote import READABLE_FILE, server_option
from geiton_service.client import Client, Json


@click.command()
@click.argument("model")
@click.argument("file", type=READABLE_FILE, required=False)
@layer_option("The patterns' layer.  [default: the main one, or entities]")
@click.option(
    "--label", metavar="LABEL", help="For the phrases that have none, as in a plain list."
)
@click.option("--follow-lemmas", is_flag=True, help="Also match the other forms of their words.")
@click.option("--add", is_flag=True, help="Keep the layer's other patterns.")
@click.option("--encoding", metavar="NAME", help="Such as windows-1253.  [default: utf-8]")
@click.option("--sheet", metavar="NAME", help="The sheet of an Excel workbook.")
@click.option("--remove", is_flag=True, help="Take the layer's patterns away.")
@server_option
def patterns(
    model: str, file: Path | None, layer: str | None, remove: bool, client: Client, **options: Any
) -> None:
    """Give MODEL on a server the patterns in FILE, creating the model if it is new.

    Without FILE, list its patterns with how often labels have agreed with each.
    """
    if "/" in model or (Path(model).suffix and Path(model).is_file()):
        raise click.UsageError(f"{model!r} looks like a file. The model's name comes first.")
    if remove if file else any(options.values()):
        raise click.UsageError("Give a FILE to read, or --remove and none.")
    remote = client.model(model)
    if file:
        remote.configure()
    if file or remove:
        given = {name: value for name, value in options.items() if value}
        _echo_change(remote.set_patterns(file, layer=layer, **given))
        return
    click.echo("label\tright\twrong\ttrusted\tpattern")
    for each in remote.patterns(layer):
        cells = each["label"], each["right"], each["wrong"], "yes" if each["trusted"] else "no"
        click.echo("\t".join(map(str, (*cells, each["text"]))))


def _echo_change(change: Json) -> None:
    for warning in change["warnings"]:
        click.echo(f"Warning: {warning}", err=True)
    labels = ", ".join(f"{label} {count:,}" for label, count in change["labels"].items())
    said = f"The layer {change['layer']} has {counted(change['count'], 'pattern')}"
    said += f" ({labels})." if labels else "."
    said += f" {change['replaced']:,} of the earlier ones went." if change["replaced"] else ""
    click.echo(said + (f" That is version {change['version']}." if change["version"] else ""))
