"""How each kind of process is started."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from geiton_service.launcher.child import Child

# -P: a file in the user's folder, say `redis.py`, must not take the place of a library.
_PYTHON = (sys.executable, "-P", "-m")


def start_worker(queue: str, concurrency: int, environment: Mapping[str, str]) -> Child:
    command = [*_PYTHON, "geiton_worker", queue, "--concurrency", str(concurrency)]
    return Child(command, env=environment)


def start_api(
    listener: socket.socket, processes: int, grace: int, environment: Mapping[str, str]
) -> Child:
    """Run gunicorn on a socket that is already listening."""
    command = [
        *(*_PYTHON, "gunicorn", "geiton_service.app:create_app()"),
        *("--config", "python:geiton_service.launcher.gunicorn_settings"),
        *("--bind", f"fd://{listener.fileno()}"),
        *("--workers", str(processes), "--graceful-timeout", str(grace)),
    ]
    return Child(command, env=environment, pass_fds=[listener.fileno()])


@contextmanager
def api_environment(environment: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Give the API processes of one launch an empty folder in which to pool their metrics."""
    with tempfile.TemporaryDirectory(prefix="geiton-metrics-") as folder:
        yield {**environment, "PROMETHEUS_MULTIPROC_DIR": folder}


def default_api_processes() -> int:
    """Each keeps its own copy of the models in use, so a large machine does not get one a core."""
    return min(os.cpu_count() or 1, 2)
