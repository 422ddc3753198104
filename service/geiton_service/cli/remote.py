"""Commands that talk to a running server."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
import msgspec

from geiton.errors import InvalidInputError
from geiton.formats.registry import EXPORT_FORMATS
from geiton_service.cli.display import progress_bar
from geiton_service.client import DEFAULT_URL, Client, Json, route

ROLE = click.Choice(["train", "dev", "test"], case_sensitive=False)
READABLE_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _connect(context: click.Context, parameter: click.Parameter, url: str) -> Client:
    # The token is no option, because anyone can read a command line.
    return context.with_resource(Client(url, os.environ.get("GEITON_TOKEN")))


def _read_fields(context: click.Context, parameter: click.Parameter, pairs: Iterable[str]) -> Json:
    """Turn `a.b=1` into {"a": {"b": 1}}. A value that is not JSON is text."""
    fields: Json = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key and equals):
            raise click.BadParameter(f"{pair!r} is not of the form KEY=VALUE.")
        *outer, name = key.strip().split(".")
        holder = fields
        for part in outer:
            holder = holder.setdefault(part, {})
            if not isinstance(holder, dict):
                raise click.BadParameter(f"{part!r} is given both a value and fields.")
        try:
            holder[name] = msgspec.json.decode(text)
        except msgspec.DecodeError:
            holder[name] = text
    return fields


def fields_option(help: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--set", "fields", metavar="KEY=VALUE", multiple=True, callback=_read_fields, help=help
    )


server_option = click.option(
    "--url",
    "client",
    metavar="URL",
    envvar="GEITON_URL",
    show_envvar=True,
    default=DEFAULT_URL,
    show_default=True,
    callback=_connect,
    help="The server. If it needs a token, set GEITON_TOKEN.",
)
"""Gives a command the argument `client`."""

_out_option = click.option(
    "--out",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the result here, in place of standard output.",
)


@click.command()
@click.argument("kind")
@click.argument("model")
@click.option("--file", type=READABLE_FILE, help="The file to tag or to evaluate on.")
@fields_option("A field of the job, such as count=20 or 'sizes=[500,1000]'. May be repeated.")
@_out_option
@click.option("--no-wait", is_flag=True, help="Print the job's id and leave it running.")
@server_option
def submit(
    kind: str,
    model: str,
    file: Path | None,
    fields: Json,
    out: Path | None,
    no_wait: bool,
    client: Client,
) -> None:
    """Run a job on a server and print its result.

    KIND is train, tag, evaluate, select, audit, suggest-features, simulate, compare, teach or
    download.
    """
    if no_wait and out:
        raise click.UsageError("--no-wait leaves no result for --out. Give --out to `follow`.")
    _check_folder_of(out)
    if file:
        fields["file"] = client.request("POST", route("files"), file=file)["id"]
    job = client.request("POST", route("jobs"), json=fields | {"kind": kind, "model": model})
    if no_wait:
        click.echo(job["id"])
    else:
        deliver(client, job, subject=model, out=out)


@click.command()
@click.argument("job")
@_out_option
@server_option
def follow(job: str, out: Path | None, client: Client) -> None:
    """Show the progress of the job with the id JOB, then print its result."""
    _check_folder_of(out)
    record = client.request("GET", route("jobs", job))
    deliver(client, record, subject=record["model"], out=out)


@click.command()
@click.argument("model")
@click.option(
    "--format",
    "file_format",
    type=click.Choice(EXPORT_FORMATS, case_sensitive=False),
    default="conllu",
    show_default=True,
    help="jsonl adds the history of every label.",
)
@click.option("--role", type=ROLE, help="Only these sentences.  [default: all]")
@click.option(
    "--document", "documents", metavar="ID", multiple=True, help="Only this one. May be repeated."
)
@click.option("--finished", is_flag=True, help="Only sentences whose words all have whole tags.")
@click.option("--fill", is_flag=True, help="Fill the gaps with predictions, marked as such.")
@_out_option
@server_option
def export(
    model: str,
    file_format: str,
    role: str | None,
    documents: tuple[str, ...],
    finished: bool,
    fill: bool,
    out: Path | None,
    client: Client,
) -> None:
    """Download the corpus of MODEL with its current labels."""
    _check_folder_of(out)
    options: Json = {"format": file_format, "role": role, "document": list(documents)}
    options |= {"finished": finished or None, "fill": fill or None}
    with client.download(route("models", model, "corpus"), options) as pieces:
        _write(pieces, out)


def _check_folder_of(out: Path | None) -> None:
    if out and not out.parent.is_dir():
        raise InvalidInputError(f"{out} cannot be written: there is no folder {out.parent}.")


def deliver(client: Client, job: Json, *, subject: str, out: Path | None = None) -> Json:
    """Follow a job, write its result, and give it as it ended."""
    click.echo(f"{job['kind']} {subject}: job {job['id']}", err=True)
    try:
        with progress_bar() as progress:
            job = client.follow(job["id"], progress)
    except KeyboardInterrupt:
        click.echo(f"The job goes on. To pick it up again: geiton follow {job['id']}", err=True)
        raise
    if job["kind"] == "tag":
        with client.download(route("jobs", job["id"], "output")) as pieces:
            _write(pieces, out)
        for note in (*job["result"].get("bad_records", ()), *job["result"].get("warnings", ())):
            click.echo(f"Warning: {note}", err=True)
    else:
        _write([msgspec.json.format(msgspec.json.encode(job["result"])), b"\n"], out)
    return job


def _write(pieces: Iterable[bytes], out: Path | None) -> None:
    if out is None:
        sys.stdout.buffer.writelines(pieces)
        sys.stdout.buffer.flush()
        return
    # A download that breaks off must not replace a whole file with part of one.
    with tempfile.TemporaryFile() as whole:
        whole.writelines(pieces)
        whole.seek(0)
        with out.open("wb") as file:
            shutil.copyfileobj(whole, file)
