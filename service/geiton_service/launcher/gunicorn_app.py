"""gunicorn, set up for the API: `python -m ... SOCKET PROCESSES GRACE_SECONDS`.

Its own command would read a stray gunicorn.conf.py, and import from the current folder first.
"""

import errno
import gc
import resource
import selectors
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import ThreadWorker
from prometheus_client import multiprocess

from geiton_service.app import create_app
from geiton_service.startup import keep_warm

# A gunicorn worker that slow clients cannot hold up.
# gunicorn's threaded worker gives a request a thread until it ends, and waits for its client
# without limit. Here threads are plenty, but only a few may work at once, and one that waits for
# its client lets another work. A client that stays too slow is cut off.


T = TypeVar("T")
THREADS = 400
WORKING_THREADS = 8
SLOWEST_BYTES_PER_SECOND = 1_000
_LINGER_SECONDS, _LINGER_BYTES = 2.0, 1 << 16


class ClientSocket(socket.socket):
    """A connection with a store of patience, which waiting uses up and each byte renews."""

    def __init__(self, accepted: socket.socket, turns: threading.Semaphore, seconds: float) -> None:
        super().__init__(fileno=accepted.detach())
        self._turns, self._most = turns, seconds
        self.patience = seconds

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if self.patience <= 0:
            return b""
        receive = super().recv
        data = self._when_ready(selectors.EVENT_READ, lambda: receive(size, socket.MSG_DONTWAIT))
        self._renew(len(data or b""))
        return data or b""  # To the parser and the application, a silent client has hung up.

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        rest = memoryview(data)
        while rest:
            sent = self._when_ready(
                selectors.EVENT_WRITE,
                lambda: self.send(rest, socket.MSG_DONTWAIT),  # noqa: B023
            )
            if sent is None:
                raise ConnectionResetError(errno.ECONNRESET, "The client reads too slowly.")
            self._renew(sent)
            rest = rest[sent:]

    def settimeout(self, seconds: float | None, /) -> None:
        """Ignore gunicorn's own short waits, during which the thread would keep its turn."""

    def linger(self) -> None:
        """Let a last reply arrive before the connection closes, which unread input would spoil."""
        self.patience, self._most, unread = min(self.patience, _LINGER_SECONDS), 0, _LINGER_BYTES
        with suppress(OSError):
            self.shutdown(socket.SHUT_WR)
            while unread > 0 and (data := self.recv(4096)):
                unread -= len(data)
        self.patience = 0

    def _renew(self, size: int) -> None:
        if 0 < self.patience < self._most:
            self.patience = min(self.patience + size / SLOWEST_BYTES_PER_SECOND, self._most)

    def _when_ready(self, event: int, attempt: Callable[[], T]) -> T | None:
        while True:
            with suppress(BlockingIOError):
                return attempt()
            if self.patience <= 0:
                return None
            started = time.monotonic()
            self._turns.release()
            try:
                with selectors.PollSelector() as selector:
                    selector.register(self, event)
                    ready = selector.select(self.patience)
                self.patience = self.patience - (time.monotonic() - started) if ready else 0
            finally:
                self._turns.acquire()
            if not ready:
                return None


class PatientWorker(ThreadWorker):
    client_seconds = 30.0

    def init_process(self) -> None:
        self._turns = threading.Semaphore(WORKING_THREADS)
        super().init_process()

    def enqueue_req(self, conn: Any) -> None:
        if not isinstance(conn.sock, ClientSocket):
            conn.sock = ClientSocket(conn.sock, self._turns, self.client_seconds)
            conn.data_ready = True  # Or gunicorn would wait for the first byte itself.
        super().enqueue_req(conn)

    def handle(self, conn: Any) -> Any:
        with self._turns:
            conn.sock.patience = self.client_seconds
            keep_alive = super().handle(conn)
            if not keep_alive:
                conn.sock.linger()  # Here, or the thread that accepts connections would wait.
            return keep_alive


OPEN_FILES = 4096


class _Application(BaseApplication):
    def load_config(self) -> None:
        descriptor, processes, grace = map(int, sys.argv[1:])
        settings = {
            "bind": f"fd://{descriptor}",
            "workers": processes,
            "graceful_timeout": grace,
            "worker_class": PatientWorker,
            "threads": THREADS,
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
        PatientWorker.client_seconds = app.extensions["geiton.config"].client_seconds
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
