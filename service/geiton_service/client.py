"""A client of Geiton's HTTP API. `Client.model` gives typed methods, and `request` any route."""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from http import HTTPStatus
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote

import httpx
import msgspec
from more_itertools import constrained_batches
from msgspec import Struct, structs

from geiton import modelfile
from geiton.document import ENTITIES, Role, Sentence
from geiton.errors import (
    ConflictError,
    GeitonError,
    InvalidInputError,
    NotFoundError,
    UnavailableError,
)
from geiton.formats import replies
from geiton.formats.replies import Entity, TaggedSentence, TaggedText
from geiton.formats.spans import Found, tags_of_found
from geiton.network import http_client
from geiton.progress import Progress, silent
from geiton.results import Word

DEFAULT_URL = "http://127.0.0.1:8000"
FIRST_CONTACT_SECONDS = 1.0
OUTAGE_SECONDS = 60.0
"""How long to keep trying a server that has answered before, and may be restarting."""

Json = dict[str, Any]

_CHARACTERS_PER_REQUEST = 50_000
_CHARACTERS_PER_DOCUMENT = 50
_SUGGESTED_AT_ONCE = 500
_SAVE_SECONDS = 30
_TRANSIENT_STATUSES = (429, 502, 503, 504)
_ERRORS: dict[int, type[GeitonError]] = {
    **dict.fromkeys((400, 413, 415, 422), InvalidInputError),
    **dict.fromkeys(_TRANSIENT_STATUSES, UnavailableError),
    404: NotFoundError,
    409: ConflictError,
}


def route(*parts: str) -> str:
    """Build a path under /v1 in which each part, whatever it holds, stays one segment."""
    return "/v1/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


class Client:
    """Sends requests, retries after transient errors, and raises `GeitonError`s.

    `url` is the server's address, and `token` is needed if the server asks for one.

        with Client("http://127.0.0.1:8000") as client:
            client.request("POST", route("models", "demo", "tag"), json={"text": "Ναι."})
    """

    def __init__(self, url: str = DEFAULT_URL, token: str | None = None) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InvalidInputError("GEITON_TOKEN holds characters that no token has.")
        self._http = http_client(
            _checked(url),
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(120, connect=5),
        )
        self._retry_seconds = FIRST_CONTACT_SECONDS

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
        return RemoteModel(self, name)

    def request(
        self,
        method: str,
        path: str,
        *,
        json: object = None,
        params: Mapping[str, Any] | None = None,
        file: Path | Sequence[Path] | None = None,
        names: Mapping[Path, str] | None = None,
    ) -> Any:
        """Call a route, and give the reply's JSON, or None if it is empty.

        The body is `json`, or else one `file` or several. `params` that are None are left out.
        `names` are sent in place of some files' own.
        """
        paths = [file] if isinstance(file, Path) else file or ()
        files = [("file", ((names or {}).get(p, p.name), p.read_bytes())) for p in paths]
        reply = self._send(method, path, json=json, params=params, files=files or None)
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
        """Give the items of the list in a reply's `field`, from all its pages."""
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
                self._retry_seconds = OUTAGE_SECONDS
                if reply.is_success:
                    return reply
                reply.read()
                error = self._error_of(reply)
                pause = max(pause, _retry_after(reply))
            except httpx.ProxyError as cause:
                error = UnavailableError(f"The proxy gave no way to {self.address} ({cause}).")
            except httpx.TransportError as cause:
                error = UnavailableError(
                    f"No Geiton answers at {self.address} ({cause}). "
                    "Start one with `geiton serve`, or give its address with --url."
                )
            waited = time.monotonic() - started
            if not isinstance(error, UnavailableError) or waited + pause > self._retry_seconds:
                raise error
            time.sleep(pause)
            pause = min(2 * pause, 2)

    def _error_of(self, reply: httpx.Response) -> GeitonError:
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


class TagOptions(TypedDict, total=False):
    version: int | str
    layers: Sequence[str]
    alternatives: int
    neighbors: int
    presegmented: bool
    offsets: Literal["code-points", "utf-16"]
    traffic: bool


class ClaimedReading(Struct, frozen=True):
    """One whole answer that a source of suggestions, the model or an annotator offers."""

    source: str
    kind: str
    tags: list[str | None]
    spans: list[Entity] | None = None


class ClaimedRequest(Struct, frozen=True, kw_only=True):
    """A request for labels: for the `words` at `targets`, which carry the first of `readings`."""

    id: str
    kind: str
    text: str
    words: list[Word]
    targets: list[int]
    reason: str
    labels: list[str | None]
    lemmas: list[str | None] = []
    layer: str
    asks: str = "tags"
    document: str | None = None
    expires: datetime | None = None
    readings: list[ClaimedReading] = []
    spans: list[Entity] | None = None

    @property
    def suggestions(self) -> list[str]:
        """The suggested tag for each target, as `answer` takes them."""
        return [self.words[target].tag for target in self.targets]


class DocumentProgress(Struct, frozen=True):
    id: str
    sentences: int
    words: int
    labelled: int
    lemmas: int
    layers: dict[str, int]
    file: str | None
    metadata: dict[str, Any]
    role: str
    finished: bool


class RemoteModel:
    """Get one from `Client.model`. Every method raises a `GeitonError` that names the cause."""

    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name = client, name

    def configure(self, **settings: Any) -> Json:
        """Create the model, or change the settings given."""
        return self._send("PUT", json=settings)

    def tag(
        self, text: str | Iterable[Sequence[str]], **options: Unpack[TagOptions]
    ) -> list[TaggedSentence]:
        """Tag raw text, or sentences that are lists of words."""
        given = {"text": text} if isinstance(text, str) else {"sentences": list(text)}
        reply = self._send("POST", "tag", json={**given, **options})
        return replies.decode(reply["sentences"])

    def pipe(
        self, texts: Iterable[str | tuple[str | int, str]], **options: Unpack[TagOptions]
    ) -> Iterator[TaggedText]:
        """Tag any number of texts, or pairs of an id and a text, in order and with one version."""
        if isinstance(texts, str):
            raise InvalidInputError("`pipe` takes several texts. For one, call `tag`.")
        for batch in _batches(texts):
            reply = self._send("POST", "tag", json={"documents": batch, **options})
            options["version"] = reply["version"]
            for each in reply["documents"]:
                sentences = replies.decode(each["sentences"])
                yield TaggedText(each["id"], sentences, each.get("metadata", msgspec.UNSET))

    def upload(
        self,
        *paths: str | PathLike[str],
        as_: Literal["labels", "suggestions"] | None = None,
        progress: Progress = silent,
        **options: Any,
    ) -> Json:
        """Add files to the corpus as one change, and give the import's report.

        The options are those of the route: `role`, `format`, `encoding`, `text_field`, `id_field`,
        `word_column`, `tag_column`, `sheet`, `main_text`, `presegmented`,
        `layer`, `skip_bad`, `dry_run`, `source` and `existing`; and `as_` for its `as`.
        """
        files, query = list(map(Path, paths)), {"as": as_} | options
        job = self.client.request("POST", self._route("corpus"), params=query, file=files)
        return self._result(job, progress)

    def suggest(
        self,
        find: Callable[[str], Found],
        *,
        source: str,
        layer: str = ENTITIES,
        limit: int | None = None,
        progress: Progress = silent,
    ) -> int:
        """Store as suggestions the entities that `find` gives for the text of each pool sentence.

        It returns `{name: type}`, or pairs of those, or `(start, end, type)` in code points. What
        it has found is saved every half minute and when anything stops the run, and sentences that
        `source` has seen are passed over. Gives the number of sentences, at most `limit`.
        """
        batch: list[Json] = []
        count, saved = 0, time.monotonic()

        def save() -> None:
            if batch:
                body = {"source": source, "layer": layer, "sentences": batch}
                self._send("POST", "corpus", "suggestions", json=body)
                batch.clear()

        model = self.client.request("GET", self._route())
        if not any((own["name"], own["kind"]) == (layer, "span") for own in model["layer_details"]):
            raise InvalidInputError(f"The model {self.name!r} has no layer of spans {layer!r}.")
        if not 0 < len(source) <= 200:
            raise InvalidInputError("Name the source in 1 to 200 characters.")
        try:
            for share, name, sentence in islice(self._unsuggested(model, source, layer), limit):
                progress(share, "Suggesting")
                batch.append({"id": name, "labels": tags_of_found(sentence, find(sentence.text))})
                count += 1
                if len(batch) >= _SUGGESTED_AT_ONCE or time.monotonic() > saved + _SAVE_SECONDS:
                    save()
                    saved = time.monotonic()
        finally:
            save()
        return count

    def _unsuggested(
        self, model: Json, source: str, layer: str
    ) -> Iterator[tuple[float, str, Sentence]]:
        """Give the distinct training sentences that lack labels, each with how far it has come."""
        seen = set()
        # Without a search, a page costs the same however far into the corpus it is.
        listed = self.client.listed(self._route("corpus", "sentences"), "sentences", {"limit": 200})
        total = sum(size["sentences"] for size in model["corpus"].values())
        for number, each in enumerate(listed):
            words, sources = each["words"], each.get("suggestions", ())
            spans = tuple((word["start"], word["end"]) for word in words)
            sentence = Sentence(tuple(word["form"] for word in words), (), each["text"], spans)
            is_main = layer == model["task"]
            is_done = all(w["tag"] if is_main else layer in w.get("labels", ()) for w in words)
            is_done |= any((own["source"], own["layer"]) == (source, layer) for own in sources)
            if each["role"] == "train" and not is_done and sentence.key not in seen:
                seen.add(sentence.key)
                yield number / max(total, number + 1), each["id"], sentence

    def remove_suggestions(self, source: str) -> int:
        """Remove all that a source has suggested. Returns the change's number, for `undo`."""
        query = {"source": source}
        return int(self._send("DELETE", "corpus", "suggestions", params=query)["change"])

    def set_patterns(self, path: str | PathLike[str] | None, **options: Any) -> Json:
        """Set a layer's patterns from a file, or with None remove them. It makes a version.

        The options are those of the route: `layer`, `label`, `follow_lemmas`, `add`, `encoding`,
        `sheet` and `dry_run`.
        """
        method, file = ("DELETE", None) if path is None else ("PUT", Path(path))
        return self._send(method, "patterns", params=options, file=file)

    def patterns(self, layer: str | None = None) -> Iterator[Json]:
        """Give a layer's patterns, with how often labels have agreed with each."""
        query = {"layer": layer, "limit": 1000}
        return self.client.listed(self._route("patterns"), "patterns", query)

    def erase(self, *, progress: Progress = silent) -> Json:
        """Make the corpus's removals final, and give the job's report. This cannot be undone."""
        return self._result(self._send("POST", "corpus", "erase", json={}), progress)

    def run(self, kind: str, *, progress: Progress = silent, **fields: Any) -> Json:
        """Run a job, such as `select` or `evaluate`, and give its result. `as_` is sent as `as`."""
        body = {name.removesuffix("_"): value for name, value in fields.items()}
        body |= {"kind": kind, "model": self.name}
        return self._result(self.client.request("POST", route("jobs"), json=body), progress)

    def train(self, *, progress: Progress = silent, **fields: Any) -> Json:
        return self.run("train", progress=progress, **fields)

    def versions(self, *, all: bool = False, sha256: bool = True) -> list[Json]:
        """List the refits and the versions that have an alias, or `all`, oldest first."""
        query = {"all": all, "sha256": sha256}
        listed = self.client.listed(self._route("versions"), "versions", query)
        found = {each["version"]: each for each in listed}
        for number in set(self.aliases().values()) - found.keys():
            found[number] = self.version(number, sha256=sha256)
        return [found[number] for number in sorted(found)]

    def aliases(self) -> dict[str, int]:
        return dict(self._send("GET", "aliases")["aliases"])

    def version(self, version: int | str, *, sha256: bool = True) -> Json:
        """Describe a version, by its number or an alias. Its `sha256` may take a moment."""
        return self._send("GET", "versions", str(self._number(version)), params={"sha256": sha256})

    def push(self, path: str | PathLike[str], *, live: bool = False) -> Json:
        """Give the version that has a model file. It and the model are created if need be."""
        file = Path(path)
        try:
            self._send("GET", "aliases")
        except NotFoundError:
            # A wrong or damaged file must not leave an empty model behind.
            modelfile.format_of(file.read_bytes(), file.name)
            self.configure()
        return self._send("POST", "versions", params={"live": live}, file=file)

    def promote(self, version: int | str) -> Json:
        """Point `live` at a version, which rolls back if it is older. Gives the one then live."""
        return self._send("PUT", "aliases", "live", json={"version": self._number(version)})

    def _number(self, version: int | str) -> int:
        if isinstance(version, int) or (version.isascii() and version.isdigit()):
            return int(version)
        if version not in (aliases := self.aliases()):
            known = ", ".join(aliases) or "none"
            raise NotFoundError(f"Model {self.name!r} has no alias {version!r}; it has: {known}.")
        return aliases[version]

    def claim(self, annotator: str, count: int = 1) -> list[ClaimedRequest]:
        """Lease up to `count` requests. There may be none while more are being selected."""
        body = {"annotator": annotator, "count": count}
        reply = self._send("POST", "requests", "claim", json=body)
        return msgspec.convert(reply["requests"], list[ClaimedRequest])

    def answer(
        self,
        request: ClaimedRequest,
        annotator: str,
        tags: Sequence[str | None] | None = None,
        lemmas: Sequence[str | None] | None = None,
        *,
        spans: Iterable[Entity | tuple[int, int, str]] | None = None,
        new_tags: bool = False,
    ) -> int:
        """Give a tag, a lemma or both for each target. Returns the change's number, for `undo`.

        `spans`, each a start and an end in the request's `text` and a type, stand for `tags`.
        """
        given = {"tags": tags, "lemmas": lemmas, "annotator": annotator, "new_tags": new_tags}
        body: Json = {name: value for name, value in given.items() if value is not None}
        if spans is not None:
            triples = (structs.astuple(s)[:3] if isinstance(s, Entity) else s for s in spans)
            body["spans"] = [dict(zip(("start", "end", "label"), s, strict=True)) for s in triples]
        reply = self.client.request("POST", route("requests", request.id, "answer"), json=body)
        return int(reply["change"])

    def skip(self, request: ClaimedRequest, annotator: str) -> None:
        path = route("requests", request.id, "skip")
        self.client.request("POST", path, json={"annotator": annotator})

    def undo(self, change: int) -> None:
        self._send("POST", "corpus", "changes", str(change), "undo", json={})

    def documents(self, search: str | None = None) -> Iterator[DocumentProgress]:
        found = self.client.listed(self._route("documents"), "documents", {"q": search})
        return (msgspec.convert(document, DocumentProgress) for document in found)

    def export(
        self,
        format: str = "conllu",
        *,
        layer: str | None = None,
        role: Role | None = None,
        documents: Sequence[str] = (),
        finished: bool = False,
        fill: bool = False,
        placeholder_tree: bool = False,
    ) -> str:
        """Give the corpus with its current labels."""
        query = {"format": format, "layer": layer, "role": role, "document": list(documents)}
        flags = {"finished": finished, "fill": fill, "placeholder_tree": placeholder_tree}
        with self.client.download(self._route("corpus"), query | flags) as pieces:
            return b"".join(pieces).decode()

    def _route(self, *parts: str) -> str:
        return route("models", self.name, *parts)

    def _send(self, method: str, *parts: str, **content: Any) -> Json:
        reply: Json = self.client.request(method, self._route(*parts), **content)
        return reply

    def _result(self, job: Json, progress: Progress) -> Json:
        result: Json = self.client.follow(job["id"], progress)["result"]
        return result


def _batches(texts: Iterable[str | tuple[str | int, str]]) -> Iterator[Sequence[Json]]:
    pairs = ((n, item) if isinstance(item, str) else item for n, item in enumerate(texts))
    documents: Iterator[Json] = ({"id": name, "text": text} for name, text in pairs)

    def size(document: Json) -> int:
        return len(document["text"]) + _CHARACTERS_PER_DOCUMENT

    return constrained_batches(documents, _CHARACTERS_PER_REQUEST, get_len=size, strict=False)
