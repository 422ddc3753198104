"""`geiton token`."""

import click

from geiton.errors import GeitonError
from geiton_service.cli.remote import server_option
from geiton_service.client import Client, route


@click.group()
def token() -> None:
    """Create, list and revoke a server's tokens.

    Where the server needs tokens, set GEITON_TOKEN to one with the scope admin.
    """


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(["tag", "annotate", "admin"], case_sensitive=False),
    required=True,
    help="Each includes those before it.",
)
@click.option("--model", help="Limit the token to this model.")
@server_option
def create(name: str, scope: str, model: str | None, client: Client) -> None:
    """Create a token for NAME, a person or a program, and print it."""
    created = client.request(
        "POST", route("tokens"), json={"name": name, "scope": scope, "model": model}
    )
    if created["token"] is None:
        raise GeitonError(
            f"The token {name!r} was created, but the reply that held it was lost. "
            "Revoke it, and create it again."
        )
    click.echo(created["token"])
    click.echo("Keep it now: the server stores only its hash.", err=True)


@token.command("list")
@server_option
def list_tokens(client: Client) -> None:
    """Show each token's name, scope, model and date."""
    rows = [
        (item["name"], item["scope"], item.get("model") or "(all)", item["created"][:10])
        for item in client.listed(route("tokens"), "tokens")
    ]
    for name, scope, model, created in [("name", "scope", "model", "created"), *rows]:
        click.echo(f"{name:<24} {scope:<9} {model:<16} {created}")


@token.command()
@click.argument("name")
@server_option
def revoke(name: str, client: Client) -> None:
    """Make the token of NAME stop working."""
    client.request("DELETE", route("tokens", name))
    click.echo(f"Revoked the token {name!r}.", err=True)
