"""gunicorn's settings. Naming this module also keeps it from reading a stray gunicorn.conf.py."""

import sys
from typing import Any

worker_class = "gthread"
threads = 8
keepalive = 5
# Only a process whose main thread is stuck stays silent; a long request does not count.
timeout = 120
loglevel = "warning"
accesslog = None  # A path can hold a token. The application logs requests itself, without it.
control_socket_disable = True


def child_exit(server: Any, worker: Any) -> None:
    from prometheus_client import multiprocess

    multiprocess.mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]


def on_starting(server: Any) -> None:
    # gunicorn puts the current folder first, where a user's `redis.py` would hide the library.
    sys.path[:] = [entry for entry in sys.path if entry != server.cfg.chdir]
    from geiton_worker.config import Config
    from geiton_worker.logs import configure_logs

    # Its errors quote the request's path, so they too go through the log that blanks out secrets.
    configure_logs(Config.from_environment())
    server.log.error_log.handlers.clear()
    server.log.error_log.propagate = True
