"""Runs one queue's Celery worker. `geiton worker` and `geiton serve` start these."""

import gc
import os
import socket
import sys
import warnings
from functools import partial
from typing import Any

import click
from celery import signals
from celery.exceptions import SecurityWarning

from geiton.errors import GeitonError
from geiton_server.job_kinds import QUEUES
from geiton_server.migrations import migrate
from geiton_worker.broker import make_celery, open_store
from geiton_worker.chores import start_chores
from geiton_worker.config import Config, configure_logs


@click.command()
@click.argument("queue", type=click.Choice(QUEUES))
@click.option("--concurrency", type=click.IntRange(1), default=1)
def main(queue: str, concurrency: int) -> None:
    try:
        config = Config.from_environment()
        celery = make_celery(config)
        migrate(open_store(config, celery), partial(click.echo, err=True))
    except GeitonError as error:
        raise click.ClickException(str(error)) from error
    configure_logs(config)

    def on_ready(**_: Any) -> None:
        # A store of their own, so that a forked child inherits no lock that these threads hold.
        start_chores(open_store(config), config, queue)

    signals.worker_ready.connect(on_ready, weak=False)
    warnings.filterwarnings("ignore", category=SecurityWarning)  # About root, once per worker.
    celery.loader.import_default_modules()
    gc.freeze()  # Left alone by the collector, the libraries stay shared with the pool's children.
    worker = celery.Worker(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        concurrency=concurrency,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
        quiet=True,
    )
    worker.start()
    sys.exit(worker.exitcode)


if __name__ == "__main__":
    main()
