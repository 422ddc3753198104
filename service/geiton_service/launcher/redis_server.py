"""A private, durable Redis on loopback, from a `redis-server` that is found or fetched."""

import asyncio
import fcntl
import logging
import os
import re
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from filelock import FileLock
from msgspec import Struct

from geiton.errors import ConflictError, InvalidInputError, UnavailableError
from geiton.folders import user_cache
from geiton_server.storage.connection import OLDEST_REDIS, full_disk
from geiton_service.launcher.supervisor import Child

OLDEST_VERSION = (OLDEST_REDIS, 0, 0)
PACKAGE = "redis-server 8.*"
HOST = "127.0.0.1"
URL_FILE = "url"
SIZES_FILE = "sizes.json"
STOP_SECONDS = 10
LOCK_SECONDS = 1
CGROUP_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)

log = logging.getLogger("geiton.launcher")


class Release(Struct, frozen=True):
    """A kind of server, Redis or Valkey, and its version."""

    name: str
    version: tuple[int, int, int]

    def __str__(self) -> str:
        return f"{self.name} {'.'.join(map(str, self.version))}"

    def opens_data_of(self, writer: "Release") -> bool:
        """Data files load only in the kind of server that wrote them, and in no older one."""
        return self.name == writer.name and self.version[:2] >= writer.version[:2]


class RedisServer:
    """Runs Redis on the data in `folder`.

    After `stop`, or after `process` was killed, `start` brings it back at the same `url`.
    It takes at most `max_bytes` of memory: by default half of the machine's, and with 0 any amount.
    """

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        password: str | None = None,
        max_bytes: int | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.port = port
        # Rewriting the append-only file forks Redis, which can double what it takes.
        self.max_bytes = machine_memory() // 2 if max_bytes is None else max_bytes
        self.password = password or secrets.token_hex(24)
        self._child: Child | None = None

    @property
    def url(self) -> str:
        if self.port is None:
            self.port = _free_port()
        return f"redis://:{self.password}@{HOST}:{self.port}/0"

    @property
    def child(self) -> Child:
        if self._child is None:
            raise RuntimeError("Redis has not been started.")
        return self._child

    @property
    def process(self) -> subprocess.Popen[bytes]:
        return self.child.process

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Child:
        """Return once Redis has loaded its data and answers."""
        if self._child is not None:
            self._child.process.kill()
            self._child.kill()
        if cause := full_disk(self.folder):
            raise UnavailableError(cause)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            self._lock(lock.fileno())
            program, release = find_program(self._last_writer())
            missing = self._missing_bytes()
            _replace(self.folder / URL_FILE, self.url.encode())
            self._child = self._spawn(program, lock.fileno())
        try:
            self._wait_until_ready(self._child)
            _replace(self.folder / "server.json", msgspec.json.encode(release))
            self._warn_of_loss(missing)
        except BaseException:
            self.stop()
            raise
        return self._child

    def stop(self) -> None:
        if self._child is None:
            return
        with suppress(FileNotFoundError):
            # If ours died, another Geiton may have taken the folder since.
            if (self.folder / URL_FILE).read_text() == self.url:
                (self.folder / URL_FILE).unlink()
        was_running = self._child.running
        self._child.ask_to_stop()
        self._child.wait(STOP_SECONDS)
        self._child.kill()
        if was_running:
            with suppress(OSError):
                _replace(self.folder / SIZES_FILE, msgspec.json.encode(self._sizes()))

    def _sizes(self) -> dict[str, int]:
        return {path.name: path.stat().st_size for path in self.folder.glob("appendonlydir/*.aof")}

    def _missing_bytes(self) -> int:
        """Compare the append-only files with their sizes at the last stop, which count only once.

        Redis itself notices nothing when a file was cut between two commands.
        """
        record, sizes = self.folder / SIZES_FILE, self._sizes()
        try:
            before = msgspec.json.decode(record.read_bytes(), type=dict[str, int])
        except (FileNotFoundError, msgspec.DecodeError):
            return 0
        record.unlink()
        return sum(max(size - sizes.get(name, size), 0) for name, size in before.items())

    def _warn_of_loss(self, missing: int) -> None:
        if missing:
            log.warning(
                f"Warning: the data in {self.folder} is {missing:,} bytes shorter than when Geiton "
                "last stopped, so the latest labels are lost. Check the corpus's history, or "
                "restore a backup."
            )
        elif b"aof-load-truncated is enabled" in (self.folder / "redis.log").read_bytes():
            log.warning(
                f"Warning: the data in {self.folder} ended in half a write, which was dropped. "
                "After a crash or a full disk, that write was never acknowledged. If the folder "
                "was copied or damaged, the latest labels are lost: check the corpus's history."
            )

    def _lock(self, lock: int) -> None:
        """Wait a moment for the lock, since a server that was just killed may still hold it."""
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise ConflictError(
                        f"The data folder {self.folder} is in use by another Geiton. "
                        "Stop that one, or choose another folder with --data."
                    ) from None
                time.sleep(0.05)

    def _last_writer(self) -> Release | None:
        record = self.folder / "server.json"
        try:
            return msgspec.json.decode(record.read_bytes(), type=Release)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError as error:
            raise InvalidInputError(
                f"{record} is damaged ({error}). Delete it; it holds only Redis's version."
            ) from error

    def _spawn(self, program: Path, lock: int) -> Child:
        # Settings go through a pipe, because anyone can read a command line. Redis inherits the
        # lock, which therefore lasts exactly as long as something can write to the folder.
        with (self.folder / "redis.log").open("wb") as output:
            child = Child(
                [str(program), "-"],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[lock],
            )
        assert child.process.stdin is not None
        with child.process.stdin as settings:
            settings.write(self._settings().encode())
        return child

    def _settings(self) -> str:
        return f"""
            bind {HOST}
            port {self.port}
            requirepass {self.password}
            appendonly yes
            appendfsync always
            save ""
            maxmemory {self.max_bytes}
            maxmemory-policy noeviction
        """

    def _wait_until_ready(self, child: Child) -> None:
        # No deadline: a large data folder takes long to load, and a failure ends the process.
        output = self.folder / "redis.log"
        while b"Ready to accept connections" not in output.read_bytes():
            if not child.running:
                last_lines = " ".join(output.read_text(errors="replace").splitlines()[-2:])
                cause = f"Redis did not start. {output} ends: {last_lines}"
                raise UnavailableError(full_disk(self.folder) or cause)
            time.sleep(0.02)


def machine_memory() -> int:
    """Give the bytes of memory that this machine has, or that its container may use."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # Without a limit it says "max".
            sizes.append(int(path.read_text()))
    return min(sizes)


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def _replace(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, readable only by its owner."""
    draft = path.with_suffix(".new")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
    draft.replace(path)


def find_program(writer: Release | None) -> tuple[Path, Release]:
    """Choose a server that can open the data of `writer`, fetching one as a last resort."""
    for program in _candidates():
        release = _release_of(program)
        if release is None or release.version < OLDEST_VERSION:
            continue
        if writer is None or release.opens_data_of(writer):
            return program, release
    wanted = f"{writer} or later, which the data folder needs" if writer else "Redis 7 or later"
    raise UnavailableError(
        f"Found no working copy of {wanted}. Put one on PATH as redis-server, "
        "or set GEITON_REDIS_URL to a running server."
    )


def _candidates() -> Iterator[Path]:
    prefix = user_cache() / "redis"
    fetched, complete = prefix / "bin" / "redis-server", prefix / "complete"
    if complete.exists():
        yield fetched
    if on_path := shutil.which("redis-server"):
        yield Path(on_path)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        if not (complete.exists() and fetched.exists()):
            shutil.rmtree(prefix, ignore_errors=True)
            _fetch(prefix)
            complete.touch()
    yield fetched


def _release_of(program: Path) -> Release | None:
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError:
        return None
    found = re.match(r"(\w+) server v=(\d+)\.(\d+)\.(\d+)", banner)
    return Release(found[1], (int(found[2]), int(found[3]), int(found[4]))) if found else None


def _fetch(prefix: Path) -> None:
    async def solve_and_install() -> None:
        import rattler  # Large, and needed once.

        records = await rattler.solve(
            ["conda-forge"], [PACKAGE], virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, prefix, show_progress=False)

    log.info("Fetching Redis from conda-forge into %s; only the first start does this.", prefix)
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class.
        cause = " ".join(str(error).split())
        raise UnavailableError(
            f"Redis could not be fetched from conda-forge ({cause}). Check the network, "
            "install redis-server, or set GEITON_REDIS_URL to a running server."
        ) from error
