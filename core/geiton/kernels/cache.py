"""The files in which compiled kernels are kept.

A file's name holds all that its content depends on, so there is no index to fall out of step, and
any number of processes and installations can share a folder. A cache that cannot be read or written
only costs time.
"""

import contextlib
import functools
import hashlib
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

_PACKAGES = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^ *(?:from (geiton[\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)
_STALE_SECONDS = 24 * 60 * 60
"""Files made from other source are kept so long, since another installation may use them."""


@functools.cache
def source_hash(path: str) -> str:
    """Hash a source file and all of Geiton that it imports, since a kernel holds a copy of each
    function and constant that it uses.

    Call this while the file is being imported: an upgrade may replace it under a running process.
    """
    files = [Path(path)]
    for file in files:
        files.extend(other for other in _read_source(file)[1] if other not in files)
    return hashlib.sha256(b"".join(_read_source(file)[0] for file in files)).hexdigest()


@functools.cache
def _read_source(file: Path) -> tuple[bytes, list[Path]]:
    """Give a file's hash, and the files of Geiton that it imports."""
    source = file.read_bytes()
    modules = []
    for module, names in _IMPORT.findall(source):
        # What is imported from a package may be a module. Those have no capitals in their names.
        for name in re.findall(rb"\b[a-z_][\w.]*", names):
            modules.append(module + b"." + name if module else name)
        modules.append(module)
    stems = (
        f"{_PACKAGES}/{name.decode().replace('.', '/')}"
        for name in dict.fromkeys(modules)
        if name.startswith(b"geiton")
    )
    files = (stem + ending for stem in stems for ending in (".py", "/__init__.py"))
    return hashlib.sha256(source).digest(), [*map(Path, filter(os.path.isfile, files))]


def file_name(module: str, source: object, function: str, variant: object) -> str:
    """Name a kernel's file. A new `source` outdates the module's files; variants stand together."""
    source, variant = (hashlib.sha256(repr(key).encode()).hexdigest() for key in (source, variant))
    return f"{module}-{source[:24]}-{function}-{variant[:24]}.kernel"


def folders() -> Iterator[Path]:
    """Give the folders that are read, in order. The first that can be written takes new files."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen) / "geiton"
    yield Path(__file__).parent / "__pycache__" / "compiled"

    import platformdirs

    # A user may have no home, which gives an error or a path that starts with a tilde.
    with contextlib.suppress(RuntimeError):
        if (own := platformdirs.user_cache_path("geiton")).is_absolute():
            yield own / "kernels"


def read(names: list[str]) -> bytes | None:
    """Give the content of the first of these files that is sound, in the first folder with one."""
    for folder in folders():
        with contextlib.suppress(OSError), _opened(folder) as place:
            for name in names:
                with contextlib.suppress(OSError), _opened(name, place) as file:
                    stored = os.read(file, os.fstat(file).st_size)
                    if stored[4:] and stored[:4] == _checksum(stored[4:]):
                        return stored[4:]
    return None


def write(name: str, content: bytes) -> bool:
    """Keep a file, and say whether any folder took it."""
    for folder in folders():
        with contextlib.suppress(OSError):
            folder.mkdir(0o755, parents=True, exist_ok=True)
            with _opened(folder) as place:
                _replace(name, _checksum(content) + content, place)
                with contextlib.suppress(OSError):
                    _remove_stale(name, place)
            return True
    return False


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


@contextlib.contextmanager
def _opened(path: Path | str, folder: int | None = None) -> Iterator[int]:
    """Open a file or folder, unless someone could write it who cannot change our code anyway."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        trusted = (0, os.geteuid(), Path(__file__).stat().st_uid)
        if status.st_uid not in trusted or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(f"Other users can write {path}.")
        yield descriptor
    finally:
        os.close(descriptor)


def _replace(name: str, content: bytes, folder: int) -> None:
    draft = f"{name}.{os.urandom(8).hex()}"
    try:
        with open(
            draft, "xb", opener=functools.partial(os.open, mode=0o644, dir_fd=folder)
        ) as file:
            file.write(content)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft, dir_fd=folder)


def _remove_stale(newest: str, folder: int) -> None:
    module, source, *_ = newest.split("-")
    for entry in os.scandir(folder):
        outdated = entry.name.startswith(f"{module}-") and source not in entry.name
        if outdated and entry.stat().st_mtime < time.time() - _STALE_SECONDS:
            os.unlink(entry.name, dir_fd=folder)
