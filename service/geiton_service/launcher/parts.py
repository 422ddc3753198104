"""How each kind of process is started."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from geiton_service.launcher.child import Child


class Surroundings(NamedTuple):
    """A process's environment, and the descriptor for its log if that is not standard error."""

    environment: Mapping[str, str]
    log: int | None = None

    def run(self, module: str, *arguments: str, lent: tuple[int, ...] = ()) -> Child:
        # -P: a file in the user's folder, say `redis.py`, must not take the place of a library.
        command = [sys.executable, "-P", "-m", module, *arguments]
        # macOS reads this as a program starts. Without it, gunicorn's forked processes can abort.
        environment = {"OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES", **self.environment}
        return Child(command, env=environment, stdout=self.log, stderr=self.log, pass_fds=lent)


def start_worker(queue: str, concurrency: int, surroundings: Surroundings) -> Child:
    return surroundings.run("geiton_worker", queue, "--concurrency", str(concurrency))


def start_api(
    listener: socket.socket, processes: int, grace: int, surroundings: Surroundings
) -> Child:
    """Run gunicorn on a socket that is already listening."""
    arguments = map(str, (listener.fileno(), processes, grace))
    return surroundings.run(f"{__package__}.gunicorn_app", *arguments, lent=(listener.fileno(),))


@contextmanager
def with_metrics(surroundings: Surroundings) -> Iterator[Surroundings]:
    """Give the API processes of one launch an empty folder in which to pool their metrics."""
    with tempfile.TemporaryDirectory(prefix="geiton-metrics-") as folder:
        environment = {**surroundings.environment, "PROMETHEUS_MULTIPROC_DIR": folder}
        yield surroundings._replace(environment=environment)


def default_api_processes() -> int:
    """Each keeps its own copy of the models in use, so a large machine does not get one a core."""
    return min(os.cpu_count() or 1, 2)
