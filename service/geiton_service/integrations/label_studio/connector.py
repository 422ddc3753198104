"""Connects a Label Studio project to a model, and keeps the two in step. Each step may repeat."""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from itertools import chain
from typing import Any, Self
from urllib.parse import quote

import httpx
import msgspec
from more_itertools import chunked

from geiton.document import LEMMAS
from geiton.errors import GeitonError, InvalidInputError, NotFoundError, UnavailableError
from geiton.network import http_client
from geiton_service.client import Client, Json, route
from geiton_service.integrations.label_studio import messages

DEFAULT_URL = "http://127.0.0.1:8080"
KEY_VARIABLE = "LABEL_STUDIO_API_KEY"
WHERE_KEYS_ARE = "Label Studio shows a personal access token under Account & Settings."
PAGE = 100
BATCH = 50
LEASE_SECONDS = 7 * 24 * 3600
SELECTION_SECONDS = 120
MAX_CLAIM = 1000
REACH_HINT = (
    "Label Studio must be able to reach Geiton at that address (--backend-url). For a local or "
    "private one, start it with ML_BLOCK_LOCAL_IP=false and SSRF_PROTECTION_ENABLED=false."
)
Target = tuple[str, tuple[int, int]]
"""A text, and the span of a token in it."""


class LabelStudio:
    """A client of Label Studio's API. It takes a personal access token or a legacy one."""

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
        self._http = http_client(base, timeout=httpx.Timeout(600, connect=5))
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
            # A personal token is a refresh token. The access token that it gives lasts 5 minutes.
            self._authorization = ""
            refreshed = self._send("POST", "/api/token/refresh/", {"refresh": self._key}, {})
            self._authorization = f"Bearer {self._read(refreshed)['access']}"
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


@dataclass
class Synced:
    """The project's tasks, and Geiton's replies to the events that were made of them."""

    tasks: list[Json]
    replies: list[Json]

    def total(self, name: str) -> int:
        return sum(reply[name] for reply in self.replies)


class Connector:
    def __init__(self, geiton: Client, studio: LabelStudio, model: str) -> None:
        self._geiton, self._studio, self._model = geiton, studio, model
        self._base = f"/integrations/label-studio/{quote(model, safe='')}"
        self.project: Json = {}

    def version(self) -> str:
        return str(self._geiton.request("GET", f"{self._base}/health")["model_version"])

    def open_project(self, number: int | None, *, features: bool, replace_config: bool) -> None:
        """Find the project, or make it. One that already labels spans keeps its config."""
        title = f"Geiton: {self._model}"[:50]
        if number is None:
            number = next((p["id"] for p in self._studio.projects() if p["title"] == title), None)
        if number is None:
            values = {"title": title, "label_config": self._config(features)}
            number = self._studio.request("POST", "/api/projects/", values)["id"]
        self.project = self._studio.request("GET", f"/api/projects/{number}/")
        if replace_config or not self.project["parsed_label_config"]:
            self._change_project(label_config=self._config(features))

    def attach(self, backend_url: str, token: str | None) -> bool:
        """Make Geiton the project's backend, with its webhook. Tell whether that was needed."""
        url = backend_url.rstrip("/") + self._base
        backend, hook = self._find("/api/ml/", url), self._find("/api/webhooks/", f"{url}/webhook")
        is_sound = backend and backend["state"] == "CO" and hook and hook["is_active"]
        if is_sound and hook and (not token or "Authorization" in hook["headers"]):
            return False
        issued = self._issue_token() if token else None
        try:
            self._attach(url, backend, issued["token"] if issued else token)
        except GeitonError as error:
            if issued:
                self._geiton.request("DELETE", route("tokens", issued["name"]))
            raise GeitonError(f"{error}\n{REACH_HINT}") from error
        return True

    def sync(self) -> Synced:
        """Send the whole export as events, which count once, so as to make up for lost ones."""
        self.project = self._studio.request("GET", self._project_path())
        # Asked first, so that an annotation made during the export does not seem deleted.
        held = self._geiton.request(
            "GET", f"{self._base}/annotations", params={"project": self._key()}
        )["annotations"]
        tasks = self._studio.request(
            "GET", self._project_path("export"), exportType="JSON", download_all_tasks="true"
        )
        pairs = [(a, {"id": t["id"], "data": t["data"]}) for t in tasks for a in t["annotations"]]
        pairs.sort(key=lambda pair: pair[0]["updated_at"])
        replies = []
        for batch in chunked(pairs, BATCH):
            annotations, owners = zip(*batch, strict=True)
            replies.append(
                self._send_event("ANNOTATIONS_CREATED", annotation=annotations, task=owners)
            )
        if gone := set(held) - {annotation["id"] for annotation, _ in pairs}:
            deleted = [{"id": number} for number in sorted(gone)]
            replies.append(self._send_event("ANNOTATIONS_DELETED", annotations=deleted))
        return Synced(tasks, replies)

    def top_up(self, tasks: Sequence[Json], count: int) -> list[int]:
        """Send requests until `count` wait in the project, and give the new tasks' ids."""
        waiting: set[str] = set()
        answered: set[Target] = set()
        for task in tasks:
            asked = messages.asked_in(task["data"])
            if task["annotations"]:
                answered.update((str(task["data"].get(self._text_key())), t) for t in asked.targets)
            else:
                waiting.update(asked.requests)
        by_sentence: dict[str, list[Json]] = defaultdict(list)
        for request in self._claim(count, waiting, answered) if count else ():
            by_sentence[request["sentence"]].append(request)
        if not by_sentence:
            return []
        new = [{"data": self._task_data(requests)} for requests in by_sentence.values()]
        reply = self._studio.request(
            "POST", self._project_path("import"), new, return_task_ids="true"
        )
        return list(reply["task_ids"])

    def predict(self, task_ids: Sequence[int], *, sortable: bool) -> None:
        """Have Label Studio fetch predictions for the tasks that lack the live refit's."""
        for batch in chunked(task_ids, BATCH):
            chosen = {"selectedItems": {"all": False, "included": batch}}
            action = {"id": "retrieve_tasks_predictions", "project": self.project["id"]}
            self._studio.request("POST", "/api/dm/actions/", chosen, **action)
        # A project that names a version sorts by that version's scores, and shows only its
        # predictions. So one that does must be moved on to the newest.
        shown, none_yet = self.project["model_version"] or "", f"{self._model}-v0"
        is_pinned = shown.removeprefix(f"{self._model}-v").isdigit()
        if (sortable or is_pinned) and task_ids and self.version() not in (shown, none_yet):
            self._change_project(model_version=self.version())

    def _attach(self, url: str, backend: Json | None, secret: str | None) -> None:
        values = {"project": self.project["id"], "url": url}
        login = {"basic_auth_user": "geiton", "basic_auth_pass": secret}
        fields = values | ({"auth_method": "BASIC_AUTH", **login} if secret else {})
        if backend:
            self._studio.request("PATCH", f"/api/ml/{backend['id']}", fields)
        else:
            self._studio.request("POST", "/api/ml/", fields | {"title": f"Geiton {self._model}"})
        # Events carry no Basic authentication, and a refused attempt leaves no webhook at all.
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        fields = values | {"url": f"{url}/webhook", "headers": headers, "is_active": True}
        fields |= {"send_payload": True, "send_for_all_actions": True}
        if hook := self._find("/api/webhooks/", f"{url}/webhook"):
            self._studio.request("PATCH", f"/api/webhooks/{hook['id']}/", fields)
        else:
            self._studio.request("POST", "/api/webhooks/", fields)

    def _issue_token(self) -> Json | None:
        """Label Studio shows its users a webhook's headers, so it never gets an admin token."""
        caller = self._geiton.request("GET", route("caller"))
        if caller["scope"] != "admin":
            return None
        name = f"label-studio-{self.project['id']}-{secrets.token_hex(3)}"
        wanted = {"name": name, "scope": "annotate", "model": self._model}
        issued: Json = self._geiton.request("POST", route("tokens"), json=wanted)
        return issued

    def _claim(self, count: int, waiting: set[str], answered: set[Target]) -> list[Json]:
        """Renew the leases of the requests that wait, and lease new ones to make up the number."""
        annotator = {"annotator": messages.annotator_of(self._key())}
        # The project shows the main layer, and its answer would close a request about any other.
        layers = [self._geiton.request("GET", route("models", self._model))["task"], LEMMAS]
        asked = {"count": count, "layers": layers, "resume": True, "lease_seconds": LEASE_SECONDS}
        wanted, deadline = max(count - len(waiting), 0), time.monotonic() + SELECTION_SECONDS
        while True:
            path = route("models", self._model, "requests", "claim")
            reply = self._geiton.request("POST", path, json=annotator | asked)
            new = [request for request in reply["requests"] if request["id"] not in waiting]
            repeats = [request for request in new if _is_repeat(request, answered)]
            fresh = [request for request in new if not _is_repeat(request, answered)]
            for verb, unwanted in (("skip", repeats), ("release", fresh[wanted:])):
                for path in (route("requests", request["id"], verb) for request in unwanted):
                    self._geiton.request("POST", path, json=annotator)
            may_be_more = (reply["refilling"] or repeats) and time.monotonic() < deadline
            if len(fresh) >= wanted or not may_be_more:
                return fresh[:wanted]
            time.sleep(0.5)

    def _task_data(self, requests: Sequence[Json]) -> Json:
        asked = messages.Asked(
            [request["id"] for request in requests],
            sorted(set(chain.from_iterable(map(_targets, requests)))),
        )
        question = " ".join(map(_question, requests))
        return {
            self._text_key(): requests[0]["text"],
            "question": question,
            messages.OWN_KEY: msgspec.to_builtins(asked),
        }

    def _text_key(self) -> str:
        controls = self.project["parsed_label_config"].values()
        shown = (item for c in controls if c["type"] == "Labels" for item in c["inputs"])
        return next((item["value"] for item in shown if item["type"] == "Text"), "text")

    def _send_event(self, action: str, **payload: object) -> Json:
        project = {name: self.project[name] for name in ("id", "created_at", "label_config")}
        event = {"action": action, "project": project, **payload}
        reply: Json = self._geiton.request("POST", f"{self._base}/webhook", json=event)
        return reply

    def _config(self, features: bool) -> str:
        with self._geiton.download(f"{self._base}/config", {"features": features}) as pieces:
            return b"".join(pieces).decode()

    def _find(self, path: str, url: str) -> Json | None:
        listed = self._studio.request("GET", path, project=self.project["id"])
        return next((item for item in listed if item["url"].rstrip("/") == url), None)

    def _change_project(self, **values: object) -> None:
        self.project = self._studio.request("PATCH", self._project_path(), values)

    def _project_path(self, part: str = "") -> str:
        return f"/api/projects/{self.project['id']}/{part}"

    def _key(self) -> str:
        return msgspec.convert(self.project, messages.Project).key


def _targets(request: Json) -> list[tuple[int, int]]:
    words = (request["words"][target] for target in request["targets"])
    return [(word["start"], word["end"]) for word in words]


def _is_repeat(request: Json, answered: set[Target]) -> bool:
    """Find words that the project has labelled already. Partial labels leave them in the pool."""
    spans = _targets(request)
    return request["kind"] != "review" and all((request["text"], s) in answered for s in spans)


def _question(request: Json) -> str:
    """Name the words, since a model with no version cannot mark them."""
    reason = str(request["reason"])
    if (first := next(iter(request["readings"]), None)) and first["kind"] == "suggestion":
        reason += f" Suggested by {first['source']}."
    if request["kind"] == "sentence":
        return f"Label the sentence. {reason}"
    forms = ", ".join(f"“{request['words'][word]['form']}”" for word in request["targets"])
    return reason if reason.startswith(forms) else f"Label {forms}. {reason}"
