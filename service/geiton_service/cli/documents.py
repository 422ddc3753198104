"""`geiton documents`: the documents of a corpus on a server."""

from collections.abc import Sequence

import click
import msgspec

from geiton_service.cli.remote import ROLE, fields_option, server_option
from geiton_service.client import Client, Json, route

_COUNTS = ("sentences", "words", "labelled", "lemmas")


@click.group()
def documents() -> None:
    """List, change and remove the documents of a corpus on a server."""


@documents.command("list")
@click.argument("model")
@click.option(
    "--search", metavar="WORDS", help="Only those with these in the id, file or metadata."
)
@click.option("--role", type=ROLE, help="Only those with this role.")
@click.option("--output", type=click.Choice(["text", "json"]), default="text", show_default=True)
@server_option
def list_documents(
    model: str, search: str | None, role: str | None, output: str, client: Client
) -> None:
    """Show the documents of MODEL with their progress."""
    query = {"q": search, "role": role}
    found = list(client.listed(route("models", model, "documents"), "documents", query))
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode({"documents": found})))
        return
    click.secho("".join(f"{name:>10}" for name in _COUNTS) + "  role   id", bold=True)
    for document in found:
        counts = "".join(f"{document[name]:>10,}" for name in _COUNTS)
        name = "".join(filter(str.isprintable, document["id"]))
        click.echo(f"{counts}  {document['role']:<7}{name}{' (finished)' * document['finished']}")


@documents.command()
@click.argument("model")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--role", type=ROLE, help="What their sentences are for.")
@click.option("--finished/--unfinished", default=None, help="Mark them, or take the mark away.")
@fields_option("An item of metadata, such as speaker=Άννα; null removes it. May be repeated.")
@server_option
def edit(
    model: str,
    ids: Sequence[str],
    role: str | None,
    finished: bool | None,
    fields: Json,
    client: Client,
) -> None:
    """Change the role, the metadata or the mark of documents."""
    given = {"role": role, "finished": finished, "metadata": fields or None}
    body = {name: value for name, value in given.items() if value is not None}
    if not body:
        raise click.UsageError("Say what to change: --role, --finished, --unfinished or --set.")
    _apply(client, "PATCH", model, ids, body, "Changed")


@documents.command()
@click.argument("model")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@server_option
def remove(model: str, ids: Sequence[str], client: Client) -> None:
    """Take documents out of the corpus. `geiton undo` brings them back."""
    _apply(client, "DELETE", model, ids, None, "Removed")


@click.command()
@click.argument("model")
@click.argument("change", type=click.IntRange(1))
@server_option
def undo(model: str, change: int, client: Client) -> None:
    """Undo the change with the number CHANGE: an upload, a removal, an edit or an answer."""
    client.request(
        "POST", route("models", model, "corpus", "changes", str(change), "undo"), json={}
    )
    click.echo(f"Undid change {change}.")


def _apply(
    client: Client, method: str, model: str, ids: Sequence[str], body: Json | None, verb: str
) -> None:
    paths = {name: route("models", model, "documents", name) for name in ids}
    for path in paths.values():
        client.request("GET", path)  # A mistyped id stops the command before anything changes.
    for name, path in paths.items():
        change = client.request(method, path, json=body)["change"]
        done = f"{verb} {name}. To undo it: geiton undo {model} {change}"
        click.echo(done if change else f"{name} is like that already.")
