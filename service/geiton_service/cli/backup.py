"""`geiton backup` and `geiton restore`."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from geiton.errors import ConflictError, NotFoundError
from geiton.server.storage import backup as backups
from geiton.server.storage.store import Store
from geiton_service.cli.display import progress_bar
from geiton_service.cli.servers import data_option
from geiton_service.launcher.redis_server import URL_FILE, RedisServer
from geiton_worker.config import Config

TIMEOUT_SECONDS = 120


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_option
def backup(file: Path, data: Path) -> None:
    """Save every corpus, label history, version, alias and token to FILE.

    Reads the Redis at GEITON_REDIS_URL, or else that of `geiton serve`, running or not.
    """
    if not (Config.from_environment().redis_url or data.exists()):
        raise NotFoundError(f"{data} holds no data. Give --data, or set GEITON_REDIS_URL.")
    # Written aside and then renamed, so that a failure leaves the last backup whole.
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".geiton-") as folder:
        draft = Path(folder) / file.name
        draft.touch(mode=0o600)
        with _store(data) as store, draft.open("wb") as stream, progress_bar() as progress:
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
def _store(data: Path) -> Iterator[Store]:
    with ExitStack() as cleanup:
        url = Config.from_environment().redis_url
        if url is None:
            try:
                url = cleanup.enter_context(RedisServer(data / "redis")).url
            except ConflictError:  # `geiton serve` is running on this folder.
                url = (data / "redis" / URL_FILE).read_text()
        store = Store(url, timeout_seconds=TIMEOUT_SECONDS)
        with store.connection.explained():
            yield store
