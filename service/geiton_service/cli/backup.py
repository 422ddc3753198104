"""`geiton backup` and `geiton restore`."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from geiton.errors import ConflictError, NotFoundError, UnavailableError
from geiton_server import backup as backups
from geiton_server.storage.store import Store
from geiton_service.cli.options import progress_bar
from geiton_service.cli.servers import data_option
from geiton_service.launcher.redis_server import URL_FILE, RedisServer
from geiton_worker.config import Config

TIMEOUT_SECONDS = 120


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_option
def backup(file: Path, data: Path) -> None:
    """Save every corpus, label history, version, alias and token to FILE.

    Reads the Redis at GEITON_REDIS_URL, or else that of `geiton serve`, running or not. A data
    folder that is read-only, or on a full disk, is read through a temporary copy.
    """
    if not (Config.from_environment().redis_url or data.exists()):
        raise NotFoundError(f"{data} holds no data. Give --data, or set GEITON_REDIS_URL.")
    # Written aside and then renamed, so that a failure leaves the last backup whole.
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".geiton-") as folder:
        draft = Path(folder) / file.name
        draft.touch(mode=0o600)
        with (
            _store(data, only_reads=True) as store,
            draft.open("wb") as stream,
            progress_bar() as progress,
        ):
            names = backups.back_up(store, stream, progress)
        draft.replace(file)
    click.echo(f"Saved {len(names)} model(s) to {file}: {', '.join(names) or 'none'}.")


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
def restore(file: Path, data: Path) -> None:
    """Put the backup FILE into an empty Redis or Valkey, of any version.

    Writes to the Redis at GEITON_REDIS_URL, or else to that of `geiton serve`, running or not.
    """
    with _store(data) as store, file.open("rb") as stream, progress_bar() as progress:
        names = backups.restore(store, stream, str(file), progress)
    click.echo(f"Restored {len(names)} model(s): {', '.join(names) or 'none'}.")


@contextmanager
def _store(data: Path, *, only_reads: bool = False) -> Iterator[Store]:
    with ExitStack() as cleanup:
        url = Config.from_environment().redis_url
        if url is None:
            try:
                url = _start_redis(data / "redis", cleanup, only_reads=only_reads)
            except ConflictError:  # `geiton serve` is running on this folder.
                url = (data / "redis" / URL_FILE).read_text()
        store = Store(url, timeout_seconds=TIMEOUT_SECONDS)
        with store.connection.explained():
            yield store


def _start_redis(folder: Path, cleanup: ExitStack, *, only_reads: bool) -> str:
    try:
        return cleanup.enter_context(RedisServer(folder)).url
    except (OSError, UnavailableError):  # A read-only folder, or a full disk.
        if not only_reads:
            raise
    # Redis cannot start where it cannot write. The copies must not take over the permissions.
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("lock"), dirs_exist_ok=True)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o700)
    return cleanup.enter_context(RedisServer(copy)).url
