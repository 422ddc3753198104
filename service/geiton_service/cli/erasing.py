"""`geiton erase`."""

import click

from geiton.errors import counted
from geiton_service.cli.options import progress_bar
from geiton_service.cli.remote import server_option
from geiton_service.client import Client


@click.command()
@click.argument("model")
@click.confirmation_option(prompt="What has been removed can then never be restored. Erase it?")
@server_option
def erase(model: str, client: Client) -> None:
    """Erase what has been removed from MODEL's corpus, with the versions that hold it."""
    with progress_bar() as progress:
        done = client.model(model).erase(progress=progress)
    nouns = {
        "sentences": "removed sentence",
        "documents": "document",
        "uploads": "taken-back upload",
    }
    click.echo(f"Erased {', '.join(counted(done[name], noun) for name, noun in nouns.items())}.")
    aliases = f", and the aliases {', '.join(done['aliases'])}" if done["aliases"] else ""
    click.echo(f"Deleted {counted(len(done['versions']), 'version')}{aliases}.")
    click.echo(f"Version {done['live']} is live." if done["live"] else "No version is live.")
    for warning in done["warnings"]:
        click.echo(f"Warning: {warning}", err=True)
