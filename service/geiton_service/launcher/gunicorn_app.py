"""gunicorn, set up for the API: `python -m ... SOCKET PROCESSES GRACE_SECONDS`.

Its own command would read a stray gunicorn.conf.py, and import from the current folder first.
"""

import errno
import gc
import mmap
import resource
import select
import socket
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gunicorn import util
from gunicorn.app.base import BaseApplication
from gunicorn.workers.gthread import ThreadWorker
from prometheus_client import multiprocess

from geiton_service.app import create_app
from geiton_service.http.monitoring import PROBES
from geiton_service.http.problems import problem

T = TypeVar("T")

THREADS = 400
WORKING_THREADS = 8
STAYING_THREADS, STAY_SECONDS = 64, 0.5
SLOWEST_BYTES_PER_SECOND = 1_000
OPEN_FILES = 4096
_LINGER_SECONDS, _LINGER_BYTES = 2.0, 1 << 16
_JOINED_BYTES = 1 << 16
_MAX_PROCESSES = 1024
_ABSENT, _COLD, _WARM = b"\0", b"c", b"w"


class _Application(BaseApplication):
    def load_config(self) -> None:
        descriptor, processes, grace = map(int, sys.argv[1:])
        settings = {
            "bind": f"fd://{descriptor}",
            "workers": processes,
            "graceful_timeout": grace,
            "worker_class": WarmedWorker,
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
            "pre_fork": _give_place,
            "child_exit": _forget,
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


_date_at = lru_cache(maxsize=1)(util.http_date)


def _date(timestamp: float | None = None) -> str:
    """Give the header `Date`, which gunicorn would format anew for each reply."""
    return _date_at(int(timestamp or time.time()))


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


def _give_place(server: Any, worker: Any) -> None:
    taken = {other.place for other in server.WORKERS.values()}
    worker.place = min(set(range(_MAX_PROCESSES)) - taken)


def _forget(server: Any, worker: Any) -> None:
    worker.announce(_ABSENT)
    multiprocess.mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]


class SlowClientWorker(ThreadWorker):
    """A gunicorn worker that slow clients cannot hold up.

    gunicorn's threaded worker gives a request a thread until it ends, and waits for its client
    without limit. Here there are many threads, but only a few slots to work in, and a thread that
    waits for its client gives up its slot. A client that stays too slow is cut off.
    """

    client_seconds = 30.0

    def init_process(self) -> None:
        # Probes have slots of their own: the others may all be waiting for a model to load.
        self._slots, self._probe_slots = _Slots(WORKING_THREADS), _Slots(WORKING_THREADS)
        self._staying: set[Any] = set()
        # A request reads dozens of settings, each of which would go through `__getattr__`.
        plain = self.cfg.settings.keys() - dir(self.cfg)
        vars(self.cfg).update({name: getattr(self.cfg, name) for name in plain})
        super().init_process()

    def enqueue_req(self, conn: Any) -> None:
        if not isinstance(conn.sock, ClientSocket):
            conn.sock = ClientSocket(conn.sock, self.client_seconds)
            conn.data_ready = True  # Or gunicorn would wait for the first byte itself.
        super().enqueue_req(conn)

    def handle(self, conn: Any) -> Any:
        client = conn.sock
        while True:
            client.expect_request()
            keep_alive = super().handle(conn)
            if not (client.flush() and keep_alive and client.budget > 0):
                client.linger()  # Here, or the thread that accepts connections would wait.
                return False
            if not self._next_request_comes(conn):
                return True

    def handle_request(self, req: Any, conn: Any) -> Any:
        slots = conn.sock.slots = self._probe_slots if req.path in PROBES else self._slots
        slots.acquire()
        try:
            return super().handle_request(req, conn)
        finally:
            conn.sock.slots = None
            slots.release()

    def _next_request_comes(self, conn: Any) -> bool:
        """Stay a moment with a connection. Handing it back and forth costs as much as tagging."""
        is_crowded = len(self._staying) >= STAYING_THREADS or self.nr_conns > THREADS
        if is_crowded or not self.alive or conn.parser.unreader.buf.getvalue():
            return False
        self._staying.add(conn)
        try:
            return bool(conn.sock.wait(select.POLLIN, STAY_SECONDS))
        finally:
            self._staying.remove(conn)


class WarmedWorker(SlowClientWorker):
    """A worker that loads its models at once, and shares with the others whether it has.

    A probe reaches any one of the processes, so each answers for all that take connections. One
    that replaces another takes none until it is warm, unless no other is.
    """

    states = mmap.mmap(-1, _MAX_PROCESSES)
    """A byte for each process, in memory that forks share."""
    place = 0

    def announce(self, state: bytes) -> None:
        self.states[self.place] = state[0]

    def run(self) -> None:
        self._warmer = self.wsgi.extensions["geiton.warmer"]  # type: ignore[attr-defined]
        self._warmer.others_are_warm = lambda: self.states.find(_COLD, 0) < 0
        self._warmer.start(lambda: self.method_queue.defer(self.announce, _WARM))
        super().run()

    def set_accept_enabled(self, enabled: bool | None) -> None:
        """gunicorn asks again at each turn of its loop, for as long as this declines."""
        if enabled and not self._warmer.is_warm:
            if self.states.find(_WARM, 0) >= 0:
                return
            self.announce(_COLD)
        super().set_accept_enabled(enabled)


class _Slots:
    """A semaphore. `threading`'s is written in Python, and takes ten times as long."""

    def __init__(self, count: int) -> None:
        free = SimpleQueue[None]()
        self.acquire, self.release = free.get, partial(free.put, None)
        for _ in range(count):
            self.release()


class ClientSocket(socket.socket):
    """A connection with a time budget, which waiting uses up and each byte adds to."""

    def __init__(self, accepted: socket.socket, seconds: float) -> None:
        super().__init__(fileno=accepted.detach())
        self._max_seconds = self.budget = seconds
        self.slots: _Slots | None = None
        """Those of which its thread holds one."""
        self._head: bytes | None = b""
        """A reply's head, until its body joins it. None if that is yet to be written."""

    def expect_request(self) -> None:
        self.budget, self._head = self._max_seconds, None

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        if self.budget <= 0 or not self.flush():
            return b""
        data = self._when_ready(select.POLLIN, super().recv, size) or b""
        self._credit(len(data))
        return data  # To the parser and the application, a silent client has hung up.

    def send(self, data: Any, flags: int = 0, /) -> int:
        """gunicorn sends only `100 Continue` this way, which the client is waiting for."""
        self._send_all(data)
        return len(data)

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        """Send a head together with its body, so that the client wakes once and not twice."""
        if self._head is None:
            self._head = bytes(data)
            return
        head, self._head = self._head, b""
        for piece in (head + data,) if len(data) < _JOINED_BYTES else (head, data):
            self._send_all(piece)

    def flush(self) -> bool:
        """Send a head that has no body, and tell whether that went well."""
        try:
            if self._head:
                self.sendall(b"")
        except OSError:
            return False
        return True

    def settimeout(self, seconds: float | None, /) -> None:
        """Ignore gunicorn's own short waits, during which the thread would keep its slot."""

    def setblocking(self, flag: bool, /) -> None:
        """Spare a system call: no read or write here blocks."""

    def wait(self, event: int, seconds: float) -> bool:
        poller = select.poll()
        poller.register(self, event)
        return bool(poller.poll(1000 * seconds))

    def linger(self) -> None:
        """Let a last reply arrive before the connection closes, which unread input would spoil."""
        self.budget, self._max_seconds = min(self.budget, _LINGER_SECONDS), 0
        unread = _LINGER_BYTES
        with suppress(OSError):
            self.shutdown(socket.SHUT_WR)
            while unread > 0 and (data := self.recv(4096)):
                unread -= len(data)
        self.budget = 0

    def _send_all(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            sent = self._when_ready(select.POLLOUT, super().send, rest)
            if sent is None:
                raise ConnectionResetError(errno.ECONNRESET, "The client reads too slowly.")
            self._credit(sent)
            rest = rest[sent:]

    def _credit(self, size: int) -> None:
        if 0 < self.budget < self._max_seconds:
            self.budget = min(self.budget + size / SLOWEST_BYTES_PER_SECOND, self._max_seconds)

    def _when_ready(self, event: int, call: Callable[[Any, int], T], argument: Any) -> T | None:
        while True:
            try:
                return call(argument, socket.MSG_DONTWAIT)
            except BlockingIOError:
                if self.budget <= 0 or not self._wait_without_slot(event):
                    return None

    def _wait_without_slot(self, event: int) -> bool:
        started = time.monotonic()
        if self.slots:
            self.slots.release()
        try:
            is_ready = self.wait(event, self.budget)
            self.budget = self.budget - (time.monotonic() - started) if is_ready else 0
        finally:
            if self.slots:
                self.slots.acquire()
        return is_ready


if __name__ == "__main__":
    _allow_open_files()
    # gunicorn has no hooks for these.
    util.write_error, util.http_date = _write_problem, _date  # type: ignore[assignment]
    _Application().run()
