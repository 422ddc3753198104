"""API processes and workers on loopback that share nothing but a Redis."""

import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

import httpx

from geiton_server.storage.store import Store
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.launcher.service import Surroundings, start_api
from geiton_service.launcher.supervisor import Child

T = TypeVar("T")
WORKER = "from geiton_worker.__main__ import main; main()"


def wait_for(check: Callable[[], T], what: str, seconds: float = 180) -> T:
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.02)
    return value


@contextmanager
def movable_address(target_port: Callable[[], int]) -> Iterator[int]:
    """Stand in for a name that a failover moves: open connections stay where they lead."""

    def carry(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()

    def accept() -> None:
        with suppress(OSError):
            while client := listener.accept()[0]:
                try:
                    server = socket.create_connection(("127.0.0.1", target_port()))
                except OSError:
                    client.close()
                    continue
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)


class Part:
    """A process group that can be killed and started again, with a log of its own."""

    def __init__(self, log: Path, start: Callable[[int], Child]) -> None:
        self.log, self._start = log, start
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.child = self._start(log.fileno())

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.child.process.pid, number)

    def kill_children(self) -> None:
        """Kill the processes that do the work, and leave their parent to replace them."""
        pid = self.child.process.pid
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(ProcessLookupError, FileNotFoundError):
                for child in listing.read_text().split():
                    os.kill(int(child), signal.SIGKILL)


class Cluster:
    def __init__(
        self,
        folder: Path,
        settings: Mapping[str, str] | None = None,
        *,
        behind_a_name: bool = False,
    ) -> None:
        self.folder = folder
        self.redis = RedisServer(folder / "redis")
        self.url, self._cleanup = self.redis.url, ExitStack()
        if behind_a_name:
            port = self._cleanup.enter_context(movable_address(lambda: self.redis.port))
            self.url = self.url.replace(f":{self.redis.port}/", f":{port}/")
        self.store = Store(self.url)
        self.environment = {name: v for name, v in os.environ.items() if "GEITON_" not in name}
        self.environment |= {"GEITON_REDIS_URL": self.url, "OPENBLAS_NUM_THREADS": "1"}
        self.environment |= settings or {}
        self.apis: list[tuple[Part, str]] = []
        self.workers: list[tuple[Part, str]] = []

    def __enter__(self) -> Self:
        self._cleanup.enter_context(self.redis)
        return self

    def __exit__(self, *_: object) -> None:
        for part, _name in (*self.apis, *self.workers):
            part.child.kill()
        self._cleanup.close()

    @contextmanager
    def failover(self) -> Iterator[None]:
        """Promote a new replica and move the name to it. Inside, the old primary follows it."""
        old = self.redis
        new = RedisServer(Path(tempfile.mkdtemp(dir=self.folder)), password=old.password)
        self._cleanup.enter_context(new)
        primary, replica = (Store(server.url).connection.client for server in (old, new))
        for client in (primary, replica):
            client.config_set("masterauth", old.password, "repl-diskless-sync-delay", 0)
        replica.replicaof("127.0.0.1", old.port)
        wait_for(lambda: "online" in str(primary.info("replication").get("slave0")), "a replica")
        wait_for(lambda: not replica.info()["aof_rewrite_in_progress"], "its append-only file")
        primary.execute_command("FAILOVER")
        wait_for(lambda: replica.info("replication")["role"] == "master", "the failover")
        self.redis = new
        try:
            yield
        finally:
            old.stop()
            shutil.rmtree(old.folder)

    def add_api(self) -> str:
        listener = self._cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        part = Part(
            self.folder / f"api-{len(self.apis)}.log",
            lambda log: start_api(listener, 1, 5, Surroundings(self.environment, log)),
        )
        self.apis.append((part, f"http://127.0.0.1:{listener.getsockname()[1]}"))
        return self.apis[-1][1]

    def add_worker(self, queue: str, prelude: str = "") -> Part:
        command = [sys.executable, "-c", f"{prelude}\n{WORKER}", queue]
        part = Part(
            self.folder / f"worker-{len(self.workers)}-{queue}.log",
            lambda log: Child(command, env=self.environment, stdout=log, stderr=log),
        )
        self.workers.append((part, queue))
        return part

    @contextmanager
    def supervised(self) -> Iterator[None]:
        """Start again any worker that has ended, as `geiton worker` does."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(0.2):
                for worker, _ in self.workers:
                    if not worker.child.running:
                        worker.child.kill()
                        worker.start()

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def wait_until_ready(self, path: str = "/ready") -> None:
        def answers(url: str) -> bool:
            with suppress(httpx.TransportError):
                return httpx.get(url + path, timeout=5, trust_env=False).is_success
            return False

        wait_for(lambda: all(answers(url) for _, url in self.apis), "the service to be ready")
