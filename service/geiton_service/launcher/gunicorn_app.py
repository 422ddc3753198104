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

from gunicorn import util
from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import ThreadWorker
from prometheus_client import multiprocess

from geiton_service.app import create_app
from geiton_service.http.problems import problem
from geiton_service.startup import keep_warm

T = TypeVar("T")

THREADS = 400
WORKING_THREADS = 8
SLOWEST_BYTES_PER_SECOND = 1_000
OPEN_FILES = 4096
_LINGER_SECONDS, _LINGER_BYTES = 2.0, 1 << 16


class _Application(BaseApplication):
    def load_config(self) -> None:
        descriptor, processes, grace = map(int, sys.argv[1:])
        settings = {
            "bind": f"fd://{descriptor}",
            "workers": processes,
            "graceful_timeout": grace,
            "worker_class": SlowClientWorker,
            "threads": THREADS,
            "sendfile": False,  # It would bypass the socket's time limit.
            # Clients (httpx: 5 s) and proxies (60 s) must give an idle connection up before we do,
            # or a request that is sent just as we close it is lost.
            "keepalive": 75,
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
        SlowClientWorker.client_seconds = app.extensions["geiton.config"].client_seconds
        app.wsgi_app = _refuse_short_bodies(app.wsgi_app)  # type: ignore[method-assign, assignment]
        gc.freeze()  # Left alone by the collector, the libraries stay shared, and exits are quick.
        return app


def _refuse_short_bodies(app: WSGIApplication) -> WSGIApplication:
    """Have Werkzeug refuse a body shorter than its Content-Length, which gunicorn just ends."""

    def checked(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ.get("CONTENT_LENGTH") and "HTTP_TRANSFER_ENCODING" not in environ:
            environ.pop("wsgi.input_terminated", None)
        return app(environ, start_response)

    return checked


def _write_problem(client: socket.socket, status: int, reason: str, message: str) -> None:
    """Refuse a request that gunicorn cannot read as we refuse any other, and not in HTML."""
    reply = problem(status, message or reason, {"Connection": "close"})
    client.sendall(f"HTTP/1.1 {reply.status}\r\n{reply.headers}".encode() + reply.data)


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


class SlowClientWorker(ThreadWorker):
    """A gunicorn worker that slow clients cannot hold up.

    gunicorn's threaded worker gives a request a thread until it ends, and waits for its client
    without limit. Here there are many threads, but only a few slots to work in, and a thread that
    waits for its client gives up its slot. A client that stays too slow is cut off.
    """

    client_seconds = 30.0

    def init_process(self) -> None:
        self._slots = threading.Semaphore(WORKING_THREADS)
        super().init_process()

    def enqueue_req(self, conn: Any) -> None:
        if not isinstance(conn.sock, ClientSocket):
            conn.sock = ClientSocket(conn.sock, self._slots, self.client_seconds)
            conn.data_ready = True  # Or gunicorn would wait for the first byte itself.
        super().enqueue_req(conn)

    def handle(self, conn: Any) -> Any:
        with self._slots:
            conn.sock.budget = self.client_seconds
            keep_alive = super().handle(conn) and conn.sock.budget > 0
            if not keep_alive:
                conn.sock.linger()  # Here, or the thread that accepts connections would wait.
            return keep_alive


class ClientSocket(socket.socket):
    """A connection with a time budget, which waiting uses up and each byte adds to."""

    def __init__(self, accepted: socket.socket, slots: threading.Semaphore, seconds: float) -> None:
        super().__init__(fileno=accepted.detach())
        self._slots, self._max_seconds = slots, seconds
        self.budget = seconds

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if self.budget <= 0:
            return b""
        receive = super().recv
        data = self._when_ready(selectors.EVENT_READ, lambda: receive(size, socket.MSG_DONTWAIT))
        self._credit(len(data or b""))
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
            self._credit(sent)
            rest = rest[sent:]

    def settimeout(self, seconds: float | None, /) -> None:
        """Ignore gunicorn's own short waits, during which the thread would keep its slot."""

    def linger(self) -> None:
        """Let a last reply arrive before the connection closes, which unread input would spoil."""
        self.budget, self._max_seconds = min(self.budget, _LINGER_SECONDS), 0
        unread = _LINGER_BYTES
        with suppress(OSError):
            self.shutdown(socket.SHUT_WR)
            while unread > 0 and (data := self.recv(4096)):
                unread -= len(data)
        self.budget = 0

    def _credit(self, size: int) -> None:
        if 0 < self.budget < self._max_seconds:
            self.budget = min(self.budget + size / SLOWEST_BYTES_PER_SECOND, self._max_seconds)

    def _when_ready(self, event: int, attempt: Callable[[], T]) -> T | None:
        while True:
            with suppress(BlockingIOError):
                return attempt()
            if self.budget <= 0:
                return None
            started = time.monotonic()
            self._slots.release()
            try:
                with selectors.PollSelector() as selector:
                    selector.register(self, event)
                    ready = selector.select(self.budget)
                self.budget = self.budget - (time.monotonic() - started) if ready else 0
            finally:
                self._slots.acquire()
            if not ready:
                return None


if __name__ == "__main__":
    _allow_open_files()
    util.write_error = _write_problem  # type: ignore[assignment] # gunicorn has no hook for this.
    _Application().run()
