"""Commands that talk to a running server."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec
from more_itertools import constrained_batches, flatten

from geiton.errors import GeitonError, InvalidInputError, NotFoundError
from geiton.formats.reading import EXPORT_FORMATS, Inspection
from geiton.settings import read_settings
from geiton_service.cli.options import (
    Reader,
    echo_reading,
    files_in,
    input_options,
    layer_option,
    placeholder_option,
    progress_bar,
    short_names,
)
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

    KIND is train, tag, evaluate, diff, select, audit, suggest-features, simulate, compare, teach
    or download.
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
    help="jsonl adds the history of every label. spans is text with entities, of the sentences "
    "that are labelled throughout.",
)
@click.option("--layer", help="For spans, the layer.  [default: the main one, or entities]")
@click.option("--role", type=ROLE, help="Only these sentences.  [default: all]")
@click.option(
    "--document", "documents", metavar="ID", multiple=True, help="Only this one. May be repeated."
)
@click.option("--finished", is_flag=True, help="Only sentences whose words all have whole tags.")
@click.option("--fill", is_flag=True, help="Fill the gaps with predictions, marked as such.")
@placeholder_option
@_out_option
@server_option
def export(
    model: str,
    file_format: str,
    layer: str | None,
    role: str | None,
    documents: tuple[str, ...],
    finished: bool,
    fill: bool,
    placeholder_tree: bool,
    out: Path | None,
    client: Client,
) -> None:
    """Download the corpus of MODEL with its current labels."""
    _check_folder_of(out)
    chosen: Json = {"format": file_format, "layer": layer, "role": role, "document": [*documents]}
    options = chosen | {"finished": finished or None, "fill": fill or None}
    options["placeholder_tree"] = placeholder_tree or None
    with client.download(route("models", model, "corpus"), options) as pieces:
        _write(pieces, out)
    if finished or file_format == "spans":
        size = client.request("GET", route("models", model, "corpus", "counts"), params=chosen)
        if size["unfinished"]:
            share = f"{size['unfinished']:,} of {size['sentences']:,}"
            click.echo(f"Left out {share} sentence(s), which have unlabelled words.", err=True)


def _check_folder_of(out: Path | None) -> None:
    if out and not out.parent.is_dir():
        raise InvalidInputError(f"{out} cannot be written: there is no folder {out.parent}.")


def wait_for(client: Client, job: Json, *, subject: str) -> Json:
    """Show a job's progress, and give it as it ended."""
    click.echo(f"{job['kind']} {subject}: job {job['id']}", err=True)
    try:
        with progress_bar() as progress:
            return client.follow(job["id"], progress)
    except KeyboardInterrupt:
        click.echo(f"The job goes on. To pick it up again: geiton follow {job['id']}", err=True)
        raise


def deliver(client: Client, job: Json, *, subject: str, out: Path | None = None) -> Json:
    """Follow a job, write its result, and give it as it ended."""
    job = wait_for(client, job, subject=subject)
    if job["kind"] == "tag":
        if job["parameters"].get("output") == "parquet" and out is None and sys.stdout.isatty():
            raise InvalidInputError(
                "The result is Parquet, which a terminal cannot show. To save it: "
                f"geiton follow {job['id']} --out FILE"
            )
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


# `geiton upload`: files and folders into a corpus on a server.


_FILES_PER_UPLOAD = 40
_BYTES_PER_UPLOAD = 16 * 1024**2


@click.command()
@click.argument("model")
@click.argument(
    "paths",
    metavar="FILE|FOLDER...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@click.option("--role", type=ROLE, help="What the sentences are for.  [default: train]")
@click.option("--source", metavar="NAME", help="Who or what made the annotations, for the history.")
@click.option(
    "--existing",
    type=click.Choice(["update", "new"], case_sensitive=False),
    help="Where a document's id is in use with other text: update that document, or add a new "
    "one.  [default: refuse]",
)
@click.option("--language", metavar="CODE", help="The model's language, such as el.")
@fields_option("A setting of the model, such as task=entities. May be repeated.")
@click.option("--dry-run", is_flag=True, help="Show how the files would be read; change nothing.")
@click.option("--train", is_flag=True, help="Train the model once the files are in.")
@layer_option()
@input_options
@server_option
def upload(
    model: str,
    paths: Sequence[Path],
    role: str | None,
    source: str | None,
    existing: str | None,
    language: str | None,
    fields: Json,
    dry_run: bool,
    train: bool,
    reader: Reader,
    client: Client,
) -> None:
    """Add files to the corpus of MODEL on a server, creating the model if it is new."""
    if "/" in model or (Path(model).suffix and Path(model).is_file()):
        raise click.UsageError(f"{model!r} looks like a file. The model's name comes first.")
    settings = fields | ({"language": language} if language else {})
    groups = [group for path in paths for group in _groups(files_in([path]))]
    if not dry_run:
        client.request("PUT", route("models", model), json=settings)
    elif (held := _settings_of(client, model)) is None or not settings.items() <= held.items():
        # The server would have to create or change the model to read the files as asked.
        _inspect_here(list(flatten(groups)), (held or {}) | settings, reader)
        return
    options: Json = {"role": role, "encoding": reader.encoding, "format": reader.format}
    options |= {"text_field": reader.text_field, "id_field": reader.id_field, "layer": reader.layer}
    options |= {"skip_bad": reader.skip_bad or None, "dry_run": dry_run or None}
    options |= {"word_column": reader.word_column, "tag_column": reader.tag_column}
    options |= {"sheet": reader.sheet, "main_text": reader.main_text or None}
    options |= {"presegmented": reader.presegmented or None}
    options |= {"as": reader.as_, "source": source, "existing": existing}
    corpus, names = route("models", model, "corpus"), _distinct_names(list(flatten(groups)))
    for group in groups:
        job = client.request("POST", corpus, params=options, file=group, names=names)
        more = f" and {len(group) - 1} more" if len(group) > 1 else ""
        _echo_report(deliver(client, job, subject=group[0].name + more)["result"])
    if train and not dry_run:
        job = client.request("POST", route("jobs"), json={"kind": "train", "model": model})
        deliver(client, job, subject=model)


def _groups(files: Sequence[Path]) -> Iterator[list[Path]]:
    """Send a folder's small files together. Each group is one change in the history."""
    groups = constrained_batches(
        files, _BYTES_PER_UPLOAD, _FILES_PER_UPLOAD, lambda file: file.stat().st_size, strict=False
    )
    return map(list, groups)


def _distinct_names(files: list[Path]) -> dict[Path, str]:
    """A file's name is its document's id, so files of one name get their folders' in front."""
    uses = Counter(file.name for file in set(files))
    pairs = zip(files, short_names(files), strict=True)
    return {file: name.replace("/", "-") for file, name in pairs if uses[file.name] > 1}


def _settings_of(client: Client, model: str) -> Json | None:
    try:
        found: Json = client.request("GET", route("models", model))
    except NotFoundError:
        return None
    return found


def _inspect_here(files: Sequence[Path], settings: Json, reader: Reader) -> None:
    known = read_settings(
        {k: settings[k] for k in ("language", "task", "layers", "column") if k in settings}
    )
    for file in files:
        with reader.open(file, known) as reading:
            found = reading.skim()
        echo_reading(file.name, found)
        click.echo(msgspec.json.format(msgspec.json.encode(found)))


def _echo_report(report: Json) -> None:
    for index, file in enumerate(report.get("files", ())):
        sample = {"sample": [] if index else report["sample"], "warnings": []}
        echo_reading(file["name"], msgspec.convert(file | sample, Inspection))
    if report.get("task_set"):
        verb = "would set" if report["dry_run"] else "has set"
        click.echo(f"This upload {verb} the model's task to {report['task']}.", err=True)
    for warning in report.get("warnings", ()):
        click.echo(f"Warning: {warning}", err=True)


# `geiton documents`: the documents of a corpus on a server.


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
        click.echo(
            f"{counts}  {document['role']:<7}{name}{' (finished)' if document['finished'] else ''}"
        )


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
@click.option("--remove", metavar="SOURCE", help="Take away all that it has suggested.")
@server_option
def suggestions(model: str, remove: str | None, client: Client) -> None:
    """List the sources of MODEL's suggestions, with how often each has been right."""
    if remove is not None:
        change = client.model(model).remove_suggestions(remove)
        click.echo(f"Removed the suggestions of {remove}. To undo it: geiton undo {model} {change}")
        return
    columns = ("layer", "words", "checked", "right", "missed", "source")
    click.echo("\t".join(columns))
    for score in client.request("GET", route("models", model))["suggestions"]:
        click.echo("\t".join(str(score[column]) for column in columns))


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


# `geiton token`.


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
