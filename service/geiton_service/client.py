"""A client of Geiton's HTTP API. `Client.model` gives typed methods, and `request` any route."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from geiton.errors import (
    ConflictError,
    GeitonError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
)
from geiton.progress import Progress, silent

if TYPE_CHECKING:
    from geiton_service.model_client import RemoteModel


DEFAULT_URL = "http://127.0.0.1:8000"
FIRST_CONTACT_SECONDS = 1.0
OUTAGE_SECONDS = 60.0
"""How long to keep trying a server that has answered before, and may be restarting."""

Json = dict[str, Any]

_PASSING_TROUBLE = (429, 502, 503, 504)
_ERRORS: dict[int, type[GeitonError]] = {
    **dict.fromkeys((400, 413, 415, 422), InvalidInputError),
    **dict.fromkeys(_PASSING_TROUBLE, UnavailableError),
    404: NotFoundError,
    409: ConflictError,
}


def route(*parts: str) -> str:
    """Build a path under /v1 in which each part, whatever it holds, stays one segment."""
    return "/v1/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


class Client:
    """Sends requests, repeats those that met passing trouble, and raises `GeitonError`s."""

    def __init__(self, url: str = DEFAULT_URL, token: str | None = None) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InvalidInputError("GEITON_TOKEN holds characters that no token has.")
        self._http = httpx.Client(
            base_url=_checked(url),
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(120, connect=5),
        )
        self._patience = FIRST_CONTACT_SECONDS

    @property
    def address(self) -> str:
        """The server's address, without the parts that can hold a secret."""
        return f"{self._http.base_url.scheme}://{self._http.base_url.netloc.decode()}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def model(self, name: str) -> "RemoteModel":
        """Give the methods for one model, which need not exist yet."""
        from geiton_service.model_client import RemoteModel

        return RemoteModel(self, name)

    def request(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        params: Mapping[str, Any] | None = None,
        file: Path | Sequence[Path] | None = None,
    ) -> Any:
        """Return the reply's JSON, or None if it is empty. Parameters of None are left out."""
        paths = [file] if isinstance(file, Path) else file or ()
        files = [("file", (one.name, one.read_bytes())) for one in paths] or None
        reply = self._send(method, path, json=json, params=params, files=files)
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise GeitonError(f"{self.address} does not answer as Geiton. Check --url.") from None

    @contextmanager
    def download(
        self, path: str, params: Mapping[str, Any] | None = None
    ) -> Iterator[Iterator[bytes]]:
        """Give a reply's body in pieces."""
        with closing(self._send("GET", path, params=params, stream=True)) as reply:
            try:
                yield reply.iter_bytes()
            except httpx.TransportError as error:
                raise UnavailableError(f"The download broke off ({error}). Try again.") from error

    def listed(
        self, path: str, field: str, params: Mapping[str, Any] | None = None
    ) -> Iterator[Json]:
        """Give the items of a list, from all its pages."""
        cursor = 0
        while cursor is not None:
            page = self.request("GET", path, params={**(params or {}), "cursor": cursor})
            yield from page[field]
            cursor = page["next"]

    def follow(self, job_id: str, progress: Progress = silent) -> Json:
        """Wait for a job to end and return it, or raise its error."""
        pause = 0.05
        while True:
            job: Json = self.request("GET", route("jobs", job_id))
            if job["state"] == "succeeded":
                return job
            if job["state"] == "failed":
                raise GeitonError(f"The {job['kind']} job failed: {job['error']}")
            if job["state"] == "cancelled":
                raise GeitonError(f"The {job['kind']} job was cancelled.")
            waiting = "Waiting for a worker" if job["state"] == "queued" else ""
            progress(job["progress"] or 0, waiting or job.get("step") or "")
            time.sleep(pause)
            pause = min(pause * 1.5, 0.5)

    def _send(
        self,
        method: str,
        path: str,
        params: Mapping[str, Any] | None,
        stream: bool = False,
        **body: Any,
    ) -> httpx.Response:
        given = {name: value for name, value in (params or {}).items() if value is not None}
        # One key for all attempts: a write whose reply was lost must not happen twice.
        headers = {} if method == "GET" else {"Idempotency-Key": uuid.uuid4().hex}
        started, pause = time.monotonic(), 0.1
        while True:
            request = self._http.build_request(method, path, params=given, headers=headers, **body)
            try:
                reply = self._http.send(request, stream=stream)
                self._patience = OUTAGE_SECONDS
                if reply.is_success:
                    return reply
                reply.read()
                error = self._refusal(reply)
                pause = max(pause, _retry_after(reply))
            except httpx.TransportError as cause:
                error = UnavailableError(
                    f"No Geiton answers at {self.address} ({cause}). "
                    "Start one with `geiton serve`, or give its address with --url."
                )
            waited = time.monotonic() - started
            if not isinstance(error, UnavailableError) or waited + pause > self._patience:
                raise error
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def _refusal(self, reply: httpx.Response) -> GeitonError:
        try:
            detail = str(reply.json()["detail"])
        except (ValueError, KeyError, TypeError):
            detail = f"{self.address} answered {reply.status_code} {reply.reason_phrase}."
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            detail += " The geiton command takes its token from GEITON_TOKEN."
        return _ERRORS.get(reply.status_code, GeitonError)(detail)


def _checked(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed
    except httpx.InvalidURL:
        pass
    raise InvalidInputError(f"The server's address is not valid. Write one like {DEFAULT_URL}.")


def _retry_after(reply: httpx.Response) -> int:
    seconds = reply.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0
