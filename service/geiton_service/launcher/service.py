"""Running the whole service, or one side of it, until a signal comes."""

import errno
import gc
import ipaddress
import logging
import os
import re
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from logging.handlers import RotatingFileHandler
from pathlib import Path
from queue import Full, Queue
from typing import NamedTuple, Self

import httpx
from msgspec import structs

from geiton.errors import ConflictError, InvalidInputError
from geiton_server.job_kinds import QUEUES
from geiton_server.migrations import check_format
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.launcher.supervisor import Child, Supervisor, log
from geiton_worker.config import Config

SERVE_CONCURRENCY = dict.fromkeys(QUEUES, 1) | {"short": 2}
"""The parts of a large `tag` job run side by side on the short queue."""
SERVE_GRACE_SECONDS = 5
"""Someone is waiting at the terminal, and a job that is cut short runs again at the next start."""
GRACE_SECONDS = 25
"""Just under the 30 that container platforms allow."""
BACKLOG = 2048

FILE = "geiton.log"
FILE_BYTES = 10 * 1024**2
OLD_FILES = 2
REPEAT_SECONDS = 60
_ROUTINE = re.compile(
    r'^\{.*"level": "(info|debug)"|^timestamp=\S+ level=\'(info|debug)\''
    r"|^(worker: Warm shutdown.*)?$"
)
_NUMBER = re.compile(r"\d+")

Announce = Callable[[str], None]
"""Takes the service's address, once requests to it succeed."""


def run_everything(
    config: Config, host: str, port: int, data: Path, *, demo: bool, announce: Announce
) -> None:
    """Run the workers and the API, and a Redis unless `config` names one.

    The log and that Redis's files go into the folder `data`. With `demo`, the first start creates
    the model of that name.
    """
    with ExitStack() as cleanup, Supervisor(SERVE_GRACE_SECONDS) as supervisor:
        listener = cleanup.enter_context(listen(host, port))
        journal = cleanup.enter_context(Journal(data))
        if config.redis_url is None:
            redis = RedisServer(data / "redis", max_bytes=config.redis_max_bytes)
            cleanup.callback(redis.stop)
            with supervisor.interruptible():  # The first start may have to fetch it.
                supervisor.add("Redis", redis.start, last=True)
            config = structs.replace(config, redis_url=redis.url, redis_folder=str(redis.folder))
        environment = {**os.environ, "GEITON_REDIS_URL": config.required_redis_url()}
        environment["GEITON_REDIS_FOLDER"] = config.redis_folder or ""
        _prepare(supervisor, config, host, demo=False)
        surroundings = Surroundings(environment, journal.descriptor)
        _add_workers(supervisor, SERVE_CONCURRENCY, surroundings)
        surroundings = cleanup.enter_context(_with_metrics(surroundings))
        _add_api(supervisor, listener, default_api_processes(), surroundings)
        if demo:
            _prepare(supervisor, config, host, demo=True)
        _serve(supervisor, _local_url(listener), "/ready", announce)


def run_api(config: Config, host: str, port: int, processes: int, *, announce: Announce) -> None:
    """Run only the API, in so many `processes`, on the Redis that `config` names."""
    config.required_redis_url()
    with (
        listen(host, port) as listener,
        _with_metrics(Surroundings(os.environ)) as surroundings,
        Supervisor(GRACE_SECONDS) as supervisor,
    ):
        _prepare(supervisor, config, host, demo=False)
        _add_api(supervisor, listener, processes, surroundings)
        _serve(supervisor, _local_url(listener), "/ready/tagging", announce)


def run_workers(config: Config, queues: Iterable[str], concurrency: int) -> None:
    """Run only a worker for each of the `queues`, with `concurrency` jobs at once in each."""
    from geiton_worker.broker import open_store

    store = open_store(config)
    store.connection.check_server()  # One clear error, not one from each worker.
    check_format(store)
    with Supervisor(GRACE_SECONDS) as supervisor:
        _add_workers(supervisor, dict.fromkeys(queues, concurrency), Surroundings(os.environ))
        supervisor.watch()


def default_api_processes() -> int:
    """Each keeps its own copy of the models in use, so a large machine does not get one a core."""
    return min(os.cpu_count() or 1, 2)


class Surroundings(NamedTuple):
    """A process's environment, and the descriptor for its log if that is not standard error."""

    environment: Mapping[str, str]
    log: int | None = None

    def run(self, module: str, *arguments: str, pass_fds: tuple[int, ...] = ()) -> Child:
        # -P: a file in the user's folder, such as `redis.py`, must not shadow a library.
        command = [sys.executable, "-P", "-m", module, *arguments]
        # macOS reads this as a program starts. Without it, gunicorn's forked processes can abort.
        environment = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES", **self.environment}
        return Child(command, env=environment, stdout=self.log, stderr=self.log, pass_fds=pass_fds)


def start_api(
    listener: socket.socket, processes: int, grace: int, surroundings: Surroundings
) -> Child:
    """Run gunicorn on a socket that is already listening."""
    arguments = map(str, (listener.fileno(), processes, grace))
    return surroundings.run(
        f"{__package__}.gunicorn_app", *arguments, pass_fds=(listener.fileno(),)
    )


@contextmanager
def _with_metrics(surroundings: Surroundings) -> Iterator[Surroundings]:
    """Give the API processes of one launch an empty folder in which to pool their metrics."""
    with tempfile.TemporaryDirectory(prefix="geiton-metrics-") as folder:
        environment = {**surroundings.environment, "PROMETHEUS_MULTIPROC_DIR": folder}
        yield surroundings._replace(environment=environment)


def _prepare(supervisor: Supervisor, config: Config, host: str, *, demo: bool) -> None:
    with supervisor.interruptible():
        from geiton_service.startup import prepare

        prepare(config, host, demo=demo)


def _add_workers(
    supervisor: Supervisor, concurrencies: Mapping[str, int], surroundings: Surroundings
) -> None:
    for queue, concurrency in concurrencies.items():
        start = partial(surroundings.run, "geiton_worker", queue, "--concurrency", str(concurrency))
        supervisor.add(f"The {queue} worker", start)


def _add_api(
    supervisor: Supervisor, listener: socket.socket, processes: int, surroundings: Surroundings
) -> None:
    start = partial(start_api, listener, processes, supervisor.grace, surroundings)
    supervisor.add("The API", start)


def _serve(supervisor: Supervisor, url: str, probe: str, announce: Announce) -> None:
    with httpx.Client(base_url=url, timeout=2, trust_env=False) as client:
        supervisor.wait_until(partial(_responds, client, probe))
    announce(url)
    gc.freeze()  # Collecting the imported libraries would take most of a second at exit.
    supervisor.watch()


def _responds(client: httpx.Client, path: str) -> bool:
    try:
        return not client.get(path).is_server_error
    except httpx.TransportError:
        return False


def listen(host: str, port: int) -> socket.socket:
    """Open the API's socket, which gunicorn then inherits.

    So a taken port is found before anything starts, and while gunicorn restarts, connections wait
    and are not refused.
    """
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(
            f"{host!r} is not an address of this machine. Give --host one like 127.0.0.1."
        ) from error
    try:
        return socket.create_server(address, family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConflictError(
                f"Port {port} on {host} is taken. Stop what uses it, or choose another with --port."
            ) from error
        raise InvalidInputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from error


def _local_url(listener: socket.socket) -> str:
    """Give the address at which this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    if listener.family == socket.AF_INET6:
        return f"http://[{'::1' if ipaddress.ip_address(host).is_unspecified else host}]:{port}"
    return f"http://{'127.0.0.1' if ipaddress.ip_address(host).is_unspecified else host}:{port}"


class Journal:
    """The log of `geiton serve`: all of it goes to a file, and only trouble to the terminal.

    It collects what child processes write to `descriptor`, and the launcher's own messages. A
    terminal that is paused, or a pipe that nobody reads, loses lines and holds nothing up.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._shown: dict[str, float] = {}
        self._file = _LogFile(folder / FILE, "a", FILE_BYTES, OLD_FILES, "utf-8")
        self._source, self.descriptor = os.pipe()
        self._unshown: Queue[str] = Queue(1_000)
        self._threads = [
            threading.Thread(target=job, daemon=True) for job in (self._read, self._show)
        ]
        self._handler = logging.StreamHandler(self)

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        log.addHandler(self._handler)
        log.propagate = False
        return self

    def __exit__(self, *exception: object) -> None:
        log.removeHandler(self._handler)
        log.propagate = True
        os.close(self.descriptor)
        for thread in self._threads:
            thread.join(1)
        with suppress(OSError):
            self._file.close()

    def write(self, line: str) -> None:
        self._file.handle(logging.makeLogRecord({"msg": line.rstrip("\n")}))
        if not _ROUTINE.match(line) and self._is_new(line):
            with suppress(Full):
                self._unshown.put_nowait(line)

    def _is_new(self, line: str) -> bool:
        """Show an outage's repeated lines once a minute. The file has them all."""
        now, kind = time.monotonic(), _NUMBER.sub("", line)
        self._shown = {k: at for k, at in self._shown.copy().items() if now - at < REPEAT_SECONDS}
        return self._shown.setdefault(kind, now) == now

    def _read(self) -> None:
        with os.fdopen(self._source, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                self.write(line)
        self._unshown.put("")

    def _show(self) -> None:
        # Not sys.stderr, whose lock a blocked write would hold against the program's exit.
        while line := self._unshown.get():
            with suppress(OSError):
                os.write(2, line.encode(errors="replace"))


class _LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """On a full disk the line is lost, rather than a traceback shown for it."""
