"""The files that a command is given: standard input, files, and the files in folders."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import IO

import click

from geiton.errors import InvalidInputError

STANDARD_INPUT = Path("-")
FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
FILE_OR_FOLDER = click.Path(exists=True, allow_dash=True, path_type=Path)


def files_in(paths: Iterable[Path]) -> list[Path]:
    """Put each folder's files in its place, in the order of their names. Hidden ones stay out."""
    files: list[Path] = []
    for path in paths:
        is_folder = path != STANDARD_INPUT and path.is_dir()
        found = sorted(_walk(path)) if is_folder else [path]
        if not found:
            raise InvalidInputError(f"There are no files in the folder {path}.")
        files += found
    return files


def short_names(files: list[Path]) -> list[str]:
    """Name each file by its path from the nearest folder that holds them all."""
    paths = [os.path.abspath(file) for file in files if file != STANDARD_INPUT]  # noqa: PTH100
    root = os.path.commonpath([Path(path).parent for path in paths]) if paths else ""
    return [
        "stdin" if file == STANDARD_INPUT else Path(os.path.relpath(file, root)).as_posix()
        for file in files
    ]


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else click.format_filename(path)


def opened(path: Path) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else path.open("rb")


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "~$", "__MACOSX")) or path.name in (
            "Thumbs.db",
            "desktop.ini",
        ):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        elif path.is_file() and not _is_our_output(path):
            yield path


def _is_our_output(path: Path) -> bool:
    """With `geiton tag el texts > texts/out`, reading `out` would never end."""
    with suppress(OSError):
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    return False
