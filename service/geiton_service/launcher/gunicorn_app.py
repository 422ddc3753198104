"""gunicorn, set up for the API: `python -m ... SOCKET PROCESSES GRACE_SECONDS`.

Its own command would read a stray gunicorn.conf.py, and import from the current folder first.
"""

import gc
import resource
import sys
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.app.base import BaseApplication
from prometheus_client import multiprocess

from geiton_service.app import create_app
from geiton_service.launcher import slow_clients
from geiton_service.warming import keep_warm

OPEN_FILES = 4096


class _Application(BaseApplication):
    def load_config(self) -> None:
        descriptor, processes, grace = map(int, sys.argv[1:])
        settings = {
            "bind": f"fd://{descriptor}",
            "workers": processes,
            "graceful_timeout": grace,
            "worker_class": f"{slow_clients.__name__}.PatientWorker",
            "threads": slow_clients.THREADS,
            "sendfile": False,  # It would bypass the socket's time limit.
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
        slow_clients.PatientWorker.client_seconds = app.extensions["geiton.config"].client_seconds
        app.wsgi_app = _whole_bodies(app.wsgi_app)  # type: ignore[method-assign, assignment]
        gc.freeze()  # Left alone by the collector, the libraries stay shared, and exits are quick.
        return app


def _whole_bodies(app: WSGIApplication) -> WSGIApplication:
    """Have Werkzeug refuse a body shorter than its Content-Length, which gunicorn just ends."""

    def checked(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("CONTENT_LENGTH") and "HTTP_TRANSFER_ENCODING" not in environ:
            environ.pop("wsgi.input_terminated", None)
        return app(environ, start_response)

    return checked


def _share_our_log(server: Any) -> None:
    """gunicorn's errors quote the request's path, and our log blanks out secrets."""
    server.log.error_log.handlers.clear()
    server.log.error_log.propagate = True


def _allow_open_files() -> None:
    """macOS allows a process 256 by default, which a few hundred connections would use up."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _forget_metrics(server: Any, worker: Any) -> None:
    multiprocess.mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    _allow_open_files()
    _Application().run()
