"""`geiton serve`, `geiton api` and `geiton worker`."""

import logging
from pathlib import Path

import click
import platformdirs

from geiton_service.launcher import parts, service
from geiton_worker.config import Config
from geiton_worker.logs import configure_logs
from geiton_worker.queues import QUEUES

_host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs GEITON_ADMIN_TOKEN.",
)
_port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0: any."
)


@click.command()
@_host_option
@_port_option
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="GEITON_DATA",
    show_envvar=True,
    help="Where Redis keeps everything.  [default: geiton in the user's data folder]",
)
@click.option("--demo/--no-demo", default=True, help="Create the model `demo` on the first start.")
def serve(host: str, port: int, data: Path | None, demo: bool) -> None:
    """Run Redis, the workers, the API and the web page. Ctrl-C stops them all.

    If GEITON_REDIS_URL is set, that Redis is used and none is started.
    """
    config = _configure()
    _speak_plainly()
    folder = (data or platformdirs.user_data_path("geiton")).expanduser().absolute()
    place = "the Redis at GEITON_REDIS_URL" if config.redis_url else folder
    click.echo(f"Starting Geiton, with its data in {place}.", err=True)

    def announce(url: str) -> None:
        example = f" Try it:\n\n{_curl_line(url, config)}\n" if demo else ""
        click.echo(f"Geiton is ready at {url} and stops on Ctrl-C.{example}")

    service.run_everything(config, host, port, folder, demo=demo, announce=announce)


@click.command()
@_host_option
@_port_option
@click.option(
    "--workers",
    "processes",
    type=click.IntRange(1, 256),
    default=parts.default_api_processes,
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
    service.run_workers(_configure(), dict.fromkeys(queues or QUEUES), concurrency)


def _configure() -> Config:
    config = Config.from_environment()
    configure_logs(config)
    return config


def _speak_plainly() -> None:
    """Show the launcher's few messages as sentences, for the person at the terminal."""
    log = logging.getLogger("geiton.launcher")
    log.addHandler(logging.StreamHandler())
    log.propagate = False


def _curl_line(url: str, config: Config) -> str:
    token = ' -H "Authorization: Bearer $GEITON_ADMIN_TOKEN"' if config.admin_token else ""
    body = '{"text": "Η γάτα κοιμάται στον ήλιο."}'
    return f"curl {url}/v1/models/demo/tag{token} -H 'Content-Type: application/json' -d '{body}'"
