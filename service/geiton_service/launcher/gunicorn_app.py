"""gunicorn, set up for the API: `python -m ... SOCKET PROCESSES GRACE_SECONDS`.

Its own command would read a stray gunicorn.conf.py, and import from the current folder first.
"""

import gc
import sys
from typing import Any

from gunicorn.app.base import BaseApplication
from prometheus_client import multiprocess

from geiton_service.app import create_app
from geiton_service.warming import keep_warm


class _Application(BaseApplication):
    def load_config(self) -> None:
        descriptor, processes, grace = map(int, sys.argv[1:])
        settings = {
            "bind": f"fd://{descriptor}",
            "workers": processes,
            "graceful_timeout": grace,
            "worker_class": "gthread",
            "threads": 8,
            "keepalive": 5,
            # One import serves all the processes, and one that dies is back at once.
            "preload_app": True,
            # Only a process whose main thread is stuck stays silent; a long request does not count.
            "timeout": 120,
            "loglevel": "warning",
            # A path can hold a token. The application logs requests itself, without it.
            "accesslog": None,
            "control_socket_disable": True,
            "on_starting": _share_our_log,
            "post_worker_init": lambda worker: keep_warm(worker.wsgi),
            "child_exit": _forget_metrics,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        app = create_app()
        gc.freeze()  # Left alone by the collector, the libraries stay shared, and exits are quick.
        return app


def _share_our_log(server: Any) -> None:
    """gunicorn's errors quote the request's path, and our log blanks out secrets."""
    server.log.error_log.handlers.clear()
    server.log.error_log.propagate = True


def _forget_metrics(server: Any, worker: Any) -> None:
    multiprocess.mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    _Application().run()
