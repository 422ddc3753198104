"""Running the whole service, or one side of it, until a signal comes."""

import gc
import os
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
from msgspec import structs

from geiton_service.launcher import parts
from geiton_service.launcher.journal import Journal
from geiton_service.launcher.listener import listen, local_url
from geiton_service.launcher.parts import Surroundings
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.launcher.supervisor import Supervisor
from geiton_worker.config import Config
from geiton_worker.queues import QUEUES

SERVE_CONCURRENCY = dict.fromkeys(QUEUES, 1) | {"short": 2}
"""The parts of a large `tag` job run side by side on the short queue."""
SERVE_GRACE_SECONDS = 5
"""Someone is waiting at the terminal, and a job that is cut short runs again at the next start."""
GRACE_SECONDS = 25
"""Just under the 30 that container platforms allow."""

Announce = Callable[[str], None]
"""Takes the service's address, once requests to it succeed."""


def run_everything(
    config: Config, host: str, port: int, data: Path, *, demo: bool, announce: Announce
) -> None:
    with ExitStack() as cleanup, Supervisor(SERVE_GRACE_SECONDS) as supervisor:
        listener = cleanup.enter_context(listen(host, port))
        journal = cleanup.enter_context(Journal(data))
        if config.redis_url is None:
            redis = RedisServer(data / "redis")
            cleanup.callback(redis.stop)
            with supervisor.interruptible():  # The first start may have to fetch it.
                supervisor.add("Redis", redis.start, last=True)
            config = structs.replace(config, redis_url=redis.url, redis_folder=str(redis.folder))
        environment = {**os.environ, "GEITON_REDIS_URL": config.required_redis_url()}
        environment["GEITON_REDIS_FOLDER"] = config.redis_folder or ""
        _prepare(supervisor, config, host, demo=False)
        surroundings = Surroundings(environment, journal.descriptor)
        _add_workers(supervisor, SERVE_CONCURRENCY, surroundings)
        surroundings = cleanup.enter_context(parts.with_metrics(surroundings))
        _add_api(supervisor, listener, parts.default_api_processes(), surroundings)
        if demo:
            _prepare(supervisor, config, host, demo=True)
        _serve(supervisor, local_url(listener), "/ready", announce)


def run_api(config: Config, host: str, port: int, processes: int, *, announce: Announce) -> None:
    config.required_redis_url()
    with (
        listen(host, port) as listener,
        parts.with_metrics(Surroundings(os.environ)) as surroundings,
        Supervisor(GRACE_SECONDS) as supervisor,
    ):
        _prepare(supervisor, config, host, demo=False)
        _add_api(supervisor, listener, processes, surroundings)
        _serve(supervisor, local_url(listener), "/health", announce)


def run_workers(config: Config, queues: Iterable[str], concurrency: int) -> None:
    from geiton_worker.broker import open_store

    open_store(config).connection.check_format()  # One clear error, not one from each worker.
    with Supervisor(GRACE_SECONDS) as supervisor:
        _add_workers(supervisor, dict.fromkeys(queues, concurrency), Surroundings(os.environ))
        supervisor.watch()


def _prepare(supervisor: Supervisor, config: Config, host: str, *, demo: bool) -> None:
    with supervisor.interruptible():
        from geiton_service.startup import prepare

        prepare(config, host, demo=demo)


def _add_workers(
    supervisor: Supervisor, concurrencies: Mapping[str, int], surroundings: Surroundings
) -> None:
    for queue, concurrency in concurrencies.items():
        start = partial(parts.start_worker, queue, concurrency, surroundings)
        supervisor.add(f"The {queue} worker", start)


def _add_api(
    supervisor: Supervisor, listener: socket.socket, processes: int, surroundings: Surroundings
) -> None:
    start = partial(parts.start_api, listener, processes, supervisor.grace, surroundings)
    supervisor.add("The API", start)


def _serve(supervisor: Supervisor, url: str, probe: str, announce: Announce) -> None:
    with httpx.Client(base_url=url, timeout=2, trust_env=False) as client:
        supervisor.wait_until(partial(_answers, client, probe))
    announce(url)
    gc.freeze()  # Collecting the imported libraries would take most of a second at exit.
    supervisor.watch()


def _answers(client: httpx.Client, path: str) -> bool:
    try:
        return not client.get(path).is_server_error
    except httpx.TransportError:
        return False
