"""Downloading a file from a public server, which may be busy."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path

import httpx

from geiton.errors import DownloadError, LimitError
from geiton.network import http_client
from geiton.progress import Progress, silent

MAX_FILE_BYTES = 1024**3
PAUSES = (1, 2, 4, 8)
"""The seconds before each further try, unless the server's `Retry-After` asks for more."""
LONGEST_PAUSE = 60


@contextmanager
def repository(source: str, name: str) -> Iterator[httpx.Client]:
    """Give a client for the files under SOURCE/NAME. Its faults leave as `DownloadError`."""
    try:
        address = f"{source.rstrip('/')}/{name}/"
        with http_client(address, follow_redirects=True, timeout=30) as client:
            yield client
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise DownloadError(
            f"{name} could not be downloaded: {error}. Nothing was saved. "
            "Check the network and the source address, and try again."
        ) from error


def download(client: httpx.Client, path: str, target: Path, progress: Progress = silent) -> bool:
    """Save a file as `target`, and tell whether the server has it. A 429 or 5xx is tried again."""
    pauses = iter(PAUSES)
    while True:
        with client.stream("GET", path) as reply:
            if reply.status_code == httpx.codes.NOT_FOUND:
                return False
            if reply.is_success:
                _save(reply, target, progress)
                return True
        fault = f"the server answered {reply.status_code} for {target.name}"
        is_busy = reply.status_code == httpx.codes.TOO_MANY_REQUESTS or reply.is_server_error
        if not is_busy or (pause := next(pauses, None)) is None:
            raise httpx.HTTPError(fault)
        if (asked := _retry_after(reply)) > LONGEST_PAUSE:
            raise httpx.HTTPError(f"{fault}, and asks for a pause of {asked:,.0f} seconds")
        progress(0, f"Waiting, since {fault}")
        time.sleep(max(pause, asked))


def _save(reply: httpx.Response, target: Path, progress: Progress) -> None:
    expected = int(reply.headers.get("Content-Length", MAX_FILE_BYTES))
    with target.open("wb") as copy:
        for chunk in reply.iter_bytes():
            copy.write(chunk)
            if copy.tell() > MAX_FILE_BYTES:
                way_out = "Check the source address."
                raise LimitError(f"The size of {target.name}", None, MAX_FILE_BYTES, way_out)
            progress(reply.num_bytes_downloaded / expected, f"Downloading {target.name}")


def _retry_after(reply: httpx.Response) -> float:
    """Read the header, which has seconds or a date."""
    value = reply.headers.get("Retry-After", "")
    if value.isdecimal():
        return float(value)
    try:
        date = parsedate_to_datetime(value).replace(tzinfo=UTC)  # HTTP's dates are all in GMT.
    except (ValueError, OverflowError):
        return 0
    return (date - datetime.now(UTC)).total_seconds()
