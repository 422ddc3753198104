"""Runs one queue's Celery worker. `geiton worker` and `geiton serve` start these."""

import os
import socket
import sys
import threading
from typing import Any

import click
from celery import signals

from geiton.errors import GeitonError
from geiton_worker.broker import WAKE_TASK, make_celery, open_store
from geiton_worker.config import Config
from geiton_worker.logs import configure_logs
from geiton_worker.queues import QUEUES
from geiton_worker.runner import run_next
from geiton_worker.sweeper import sweep_forever


@click.command()
@click.argument("queue", type=click.Choice(QUEUES))
@click.option("--concurrency", type=click.IntRange(1), default=1)
def main(queue: str, concurrency: int) -> None:
    try:
        config = Config.from_environment()
        celery = make_celery(config)
        store = open_store(config, celery)
        store.connection.check_format()
    except GeitonError as error:
        raise click.ClickException(str(error)) from error
    configure_logs(config)
    if sys.platform == "darwin":
        os.environ.setdefault("OBJC_DISABLE_INITIALIZE_FORK_SAFETY", "YES")

    @celery.task(name=WAKE_TASK)
    def wake(queue: str) -> None:
        run_next(store, queue)

    def start_sweeper(**_: Any) -> None:
        # A store of its own, so that a forked child inherits no lock that this thread holds.
        sweeper = threading.Thread(target=sweep_forever, args=[open_store(config), queue])
        sweeper.daemon = True
        sweeper.start()

    signals.setup_logging.connect(lambda **_: None, weak=False)  # Ours is set up already.
    signals.worker_ready.connect(start_sweeper, weak=False)
    os.environ.setdefault("C_FORCE_ROOT", "1")  # Its warning is about pickle, which we refuse.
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
