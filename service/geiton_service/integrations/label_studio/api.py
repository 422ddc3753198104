"""A small client of Label Studio's own API."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any, Self

import httpx

from geiton.errors import GeitonError, InvalidInputError, NotFoundError, UnavailableError
from geiton_service.client import Json

DEFAULT_URL = "http://127.0.0.1:8080"
KEY_VARIABLE = "LABEL_STUDIO_API_KEY"
WHERE_KEYS_ARE = "Label Studio shows a personal access token under Account & Settings."
PAGE = 100


class LabelStudio:
    """Takes a personal access token or a legacy one, and raises `GeitonError`s."""

    def __init__(self, url: str, key: str | None) -> None:
        self._key = (key or "").strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise InvalidInputError(f"Set {KEY_VARIABLE} to your token. {WHERE_KEYS_ARE}")
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            raise InvalidInputError(
                f"Label Studio's address is not valid. Write one like {DEFAULT_URL}."
            ) from None
        # An export, or predictions for many tasks, can take minutes.
        self._http = httpx.Client(base_url=base, timeout=httpx.Timeout(600, connect=5))
        self.address = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._is_personal = self._key.count(".") == 2
        self._authorization = "" if self._is_personal else f"Token {self._key}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._http.close()

    def request(self, method: str, path: str, json: object = None, **params: Any) -> Any:
        reply = self._send(method, path, json, params) if self._authorization else None
        if self._is_personal and (reply is None or reply.status_code == HTTPStatus.UNAUTHORIZED):
            # A personal token only buys an access token, which lasts five minutes.
            self._authorization = ""
            bought = self._send("POST", "/api/token/refresh/", {"refresh": self._key}, {})
            self._authorization = f"Bearer {self._read(bought)['access']}"
            reply = self._send(method, path, json, params)
        assert reply is not None
        return self._read(reply)

    def projects(self) -> Iterator[Json]:
        page: Json = {"next": True}
        number = 0
        while page["next"]:
            number += 1
            page = self.request("GET", "/api/projects/", page=number, page_size=PAGE)
            yield from page["results"]

    def _send(self, method: str, path: str, json: object, params: Json) -> httpx.Response:
        headers = {"Authorization": self._authorization} if self._authorization else {}
        try:
            return self._http.request(method, path, json=json, params=params, headers=headers)
        except httpx.TransportError as error:
            raise UnavailableError(
                f"No Label Studio answers at {self.address} ({error}). Start it, or give its "
                "address with --label-studio."
            ) from error

    def _read(self, reply: httpx.Response) -> Any:
        if reply.status_code == HTTPStatus.UNAUTHORIZED:
            raise GeitonError(f"Label Studio refused the token in {KEY_VARIABLE}. {WHERE_KEYS_ARE}")
        try:
            body = reply.json()
        except ValueError:
            raise GeitonError(
                f"{self.address} answered {reply.status_code}, and not as Label Studio does. "
                "Check --label-studio."
            ) from None
        if reply.is_success:
            return body
        said = body.get("validation_errors") or body.get("detail") if type(body) is dict else body
        kind = NotFoundError if reply.status_code == HTTPStatus.NOT_FOUND else GeitonError
        raise kind(f"Label Studio refused {reply.request.url.path} ({reply.status_code}): {said}")
