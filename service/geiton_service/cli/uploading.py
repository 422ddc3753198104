"""`geiton upload`: files and folders into a corpus on a server."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click
import msgspec

from geiton.errors import NotFoundError
from geiton.formats import Inspection
from geiton.settings import read_settings
from geiton_service.cli.inputs import files_in
from geiton_service.cli.options import Reader, echo_reading, input_options
from geiton_service.cli.remote import ROLE, deliver, fields_option, server_option
from geiton_service.client import Client, Json, route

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
@click.option("--language", metavar="CODE", help="The model's language, such as el.")
@fields_option("A setting of the model, such as task=entities. May be repeated.")
@click.option("--dry-run", is_flag=True, help="Show how the files would be read; change nothing.")
@click.option("--train", is_flag=True, help="Train the model once the files are in.")
@input_options
@server_option
def upload(
    model: str,
    paths: Sequence[Path],
    role: str | None,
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
        _inspect_here([file for group in groups for file in group], (held or {}) | settings, reader)
        return
    options: Json = {"role": role, "encoding": reader.encoding, "format": reader.format}
    options |= {"text_field": reader.text_field, "id_field": reader.id_field}
    options |= {"skip_bad": reader.skip_bad or None, "dry_run": dry_run or None}
    for group in groups:
        job = client.request("POST", route("models", model, "corpus"), params=options, file=group)
        more = f" and {len(group) - 1} more" * (len(group) > 1)
        _echo_report(deliver(client, job, subject=group[0].name + more)["result"])
    if train and not dry_run:
        job = client.request("POST", route("jobs"), json={"kind": "train", "model": model})
        deliver(client, job, subject=model)


def _groups(files: Sequence[Path]) -> Iterator[list[Path]]:
    """Send a folder's small files together. Each group is one change in the history."""
    group: list[Path] = []
    size = 0
    for file in files:
        size += file.stat().st_size
        if group and (size > _BYTES_PER_UPLOAD or len(group) == _FILES_PER_UPLOAD):
            yield group
            group, size = [], file.stat().st_size
        group.append(file)
    yield group


def _settings_of(client: Client, model: str) -> Json | None:
    try:
        found: Json = client.request("GET", route("models", model))
    except NotFoundError:
        return None
    return found


def _inspect_here(files: Sequence[Path], settings: Json, reader: Reader) -> None:
    known = read_settings({k: settings[k] for k in ("language", "task", "column") if k in settings})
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
