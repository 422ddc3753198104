"""The command that connects a Label Studio project to a model."""

import os
import time
from itertools import chain

import click

from geiton.errors import UnavailableError
from geiton_service.cli.remote import server_option
from geiton_service.client import Client
from geiton_service.integrations.label_studio.connector import (
    DEFAULT_URL,
    KEY_VARIABLE,
    MAX_CLAIM,
    Connector,
    LabelStudio,
    Synced,
)


@click.command("label-studio")
@click.argument("model")
@click.option(
    "--label-studio",
    "studio_url",
    metavar="URL",
    envvar="LABEL_STUDIO_URL",
    show_envvar=True,
    default=DEFAULT_URL,
    show_default=True,
    help=f"Label Studio. Set {KEY_VARIABLE} to your token there.",
)
@click.option(
    "--project",
    type=click.IntRange(min=1),
    metavar="ID",
    help="A project of yours.  [default: the one titled 'Geiton: MODEL', made if need be]",
)
@click.option(
    "--count",
    type=click.IntRange(0, MAX_CLAIM),
    default=50,
    show_default=True,
    help="How many requests should be waiting in the project.",
)
@click.option(
    "--backend-url",
    metavar="URL",
    help="Geiton's address as Label Studio sees it.  [default: that of --url]",
)
@click.option("--no-features", is_flag=True, help="Offer the parts of speech alone in the config.")
@click.option("--replace-config", is_flag=True, help="Generate the labelling config anew.")
@click.option("--sortable", is_flag=True, help="Let the project sort tasks by prediction score.")
@click.option(
    "--every",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="Keep running, and sync and send again this often.",
)
@server_option
def label_studio(
    model: str,
    studio_url: str,
    project: int | None,
    count: int,
    backend_url: str | None,
    no_features: bool,
    replace_config: bool,
    sortable: bool,
    every: int | None,
    client: Client,
) -> None:
    """Annotate for MODEL in Label Studio.

    Connects a project, takes in its annotations, and sends it the requests that would teach the
    model most, with predictions. Run it again at any time: nothing is done twice.
    """
    with LabelStudio(studio_url, os.environ.get(KEY_VARIABLE)) as studio:
        connector = Connector(client, studio, model)
        connector.version()  # A wrong name or token must leave no project behind.
        connector.open_project(project, features=not no_features, replace_config=replace_config)
        is_new = connector.attach(backend_url or client.address, os.environ.get("GEITON_TOKEN"))
        address = f"{studio.address}/projects/{connector.project['id']}"
        click.echo(f"{'Connected' if is_new else 'Still connected'}: {address}")
        _exchange(connector, count, sortable)
        while every:
            time.sleep(every)
            try:
                _exchange(connector, count, sortable)
            except UnavailableError as error:
                click.echo(f"{error} Trying again in {every} seconds.", err=True)


def _exchange(connector: Connector, count: int, sortable: bool) -> None:
    synced = connector.sync()
    _report(synced)
    new = connector.top_up(synced.tasks, count)
    waiting = [task["id"] for task in synced.tasks if not task["annotations"]] + new
    connector.predict(waiting, sortable=sortable)
    click.echo(f"Tasks: {len(new)} sent, {len(waiting)} waiting.")
    if count and not waiting:
        click.echo(
            "The model has nothing to ask in its main layer. Give it raw text with `geiton upload`."
        )


def _report(synced: Synced) -> None:
    recorded, unchanged, withdrawn = map(synced.total, ("recorded", "unchanged", "withdrawn"))
    click.echo(f"Annotations: {recorded} recorded, {unchanged} unchanged, {withdrawn} withdrawn.")
    if widened := synced.total("widened"):
        click.echo(f"Entities that were widened to whole words: {widened}")
    if unplaced := synced.total("unplaced_count"):
        click.echo(f"Spans that gave no label, or only part of one: {unplaced}")
    for span in chain.from_iterable(reply["unplaced"] for reply in synced.replies):
        place = f"{span['where']}, {span['start']}..{span['end']} {span['text']!r}"
        click.echo(f"  {place}: {span['reason']}")
