"""Running a server and looking after it: serve, api, worker, backup, restore and openapi."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.request import getproxies

import click
import httpx
import platformdirs

from geiton.errors import ConflictError, NotFoundError, UnavailableError
from geiton_server import backup as backups
from geiton_server.job_kinds import QUEUES
from geiton_server.storage.store import Store
from geiton_service.cli.options import progress_bar
from geiton_service.launcher import service
from geiton_service.launcher.redis_server import URL_FILE, RedisServer
from geiton_worker.config import Config, configure_logs

TIMEOUT_SECONDS = 120

_host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs GEITON_ADMIN_TOKEN.",
)
_port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0: any."
)


def _data_folder(context: click.Context, parameter: click.Parameter, given: Path | None) -> Path:
    try:
        return (given or platformdirs.user_data_path("geiton")).expanduser().absolute()
    except RuntimeError as error:
        raise click.BadParameter("This user has no home, so name a folder.") from error


data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="GEITON_DATA",
    show_envvar=True,
    callback=_data_folder,
    help="The folder of `geiton serve`.  [default: geiton in the user's data folder]",
)


@click.command()
@_host_option
@_port_option
@data_option
@click.option("--demo/--no-demo", default=True, help="Create the model `demo` on the first start.")
def serve(host: str, port: int, data: Path, demo: bool) -> None:
    """Run Redis, the workers, the API and the web page. Ctrl-C stops them all.

    If GEITON_REDIS_URL is set, that Redis is used and none is started.
    """
    config = _configure()
    place = "the Redis at GEITON_REDIS_URL" if config.redis_url else data
    click.echo(f"Starting Geiton, with its data in {place}.", err=True)

    def announce(url: str) -> None:
        example = _example(url, config) if demo else ""
        click.echo(f"Requests and jobs are logged in {data / service.FILE}.", err=True)
        click.echo(f"Geiton is ready at {url} and stops on Ctrl-C.{example}")

    service.run_everything(config, host, port, data, demo=demo, announce=announce)


@click.command()
@_host_option
@_port_option
@click.option(
    "--workers",
    "processes",
    type=click.IntRange(1, 256),
    default=service.default_api_processes,
    help="The number of API processes.  [default: 2, or 1 on one core]",
)
def api(host: str, port: int, processes: int) -> None:
    """Run the API and the web page alone, against GEITON_REDIS_URL."""

    def announce(url: str) -> None:
        click.echo(f"Geiton's API is ready at {url}")

    service.run_api(_configure(), host, port, processes, announce=announce)


@click.command()
@click.option(
    "--queue",
    "queues",
    type=click.Choice(QUEUES, case_sensitive=False),
    multiple=True,
    help="A queue to work on. May be repeated.  [default: all]",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, 256),
    default=1,
    show_default=True,
    help="How many jobs of each queue run at once.",
)
def worker(queues: tuple[str, ...], concurrency: int) -> None:
    """Run workers alone, against GEITON_REDIS_URL. Each queue gets processes of its own."""
    service.run_workers(_configure(), queues or QUEUES, concurrency)


def _configure() -> Config:
    config = Config.from_environment()
    configure_logs(config)
    return config


def _example(url: str, config: Config) -> str:
    """Give a curl line, if the model `demo` is there. Trying it first also loads the model."""
    address, body = f"{url}/v1/models/demo/tag", '{"text": "Η γάτα κοιμάται στον ήλιο."}'
    headers = {"Content-Type": "application/json"}
    try:
        reply = httpx.post(address, content=body, headers=headers, timeout=60, trust_env=False)
    except httpx.TransportError:
        return ""
    options = "-H 'Content-Type: application/json'"
    if getproxies().keys() & {"http", "all"}:
        options += " --noproxy '*'"  # curl would send even this to the proxy.
    if reply.status_code == httpx.codes.UNAUTHORIZED:
        variable = "GEITON_ADMIN_TOKEN" if config.admin_token else "GEITON_TOKEN"
        options += f' -H "Authorization: Bearer ${variable}"'
    elif not reply.is_success:
        return ""
    return f" Try it:\n\ncurl {shlex.quote(address)} {options} -d '{body}'\n"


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
    """Put the backup FILE into an empty Redis or Valkey, whichever wrote it.

    Writes to the Redis at GEITON_REDIS_URL, or else to that of `geiton serve`, running or not.
    """
    with _store(data) as store, file.open("rb") as stream, progress_bar() as progress:
        store.connection.check_server()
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
        max_bytes = Config.from_environment().redis_max_bytes
        return cleanup.enter_context(RedisServer(folder, max_bytes=max_bytes)).url
    except (OSError, UnavailableError):  # A read-only folder, or a full disk.
        if not only_reads:
            raise
    # Redis cannot start where it cannot write. The copies must not take over the permissions.
    copy = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("lock"), dirs_exist_ok=True)
    for path in (copy, *copy.rglob("*")):
        path.chmod(0o700)
    return cleanup.enter_context(RedisServer(copy)).url


@click.command()
def openapi() -> None:
    """Print the API's OpenAPI description, as in openapi.yaml."""
    from geiton_service.app import openapi_yaml

    click.echo(openapi_yaml().encode(), nl=False)
