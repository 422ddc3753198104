"""Finding a `redis-server` program, or fetching one."""

import asyncio
import logging
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import platformdirs
from filelock import FileLock
from msgspec import Struct

from geiton.errors import UnavailableError

OLDEST_VERSION = (7, 0, 0)
PACKAGE = "redis-server 8.*"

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
    prefix = platformdirs.user_cache_path("geiton") / "redis"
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
    import rattler  # Large, and needed once.

    async def solve_and_install() -> None:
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
