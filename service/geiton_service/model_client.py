"""One model on a server, from Python: tagging, its corpus, and the annotation loop."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import msgspec
from msgspec import Struct

from geiton.errors import InvalidInputError
from geiton.formats.replies import TaggedSentence, TaggedText, Word
from geiton.progress import Progress, silent
from geiton_service.client import Client, Json, route

Role = Literal["train", "dev", "test"]

_CHARACTERS_PER_REQUEST = 50_000
_CHARACTERS_PER_DOCUMENT = 50


class TagOptions(TypedDict, total=False):
    version: int | str
    alternatives: int
    neighbors: int
    presegmented: bool


class ClaimedRequest(Struct, frozen=True, kw_only=True):
    """A request for labels: for the `words` at `targets`, which carry the model's suggestion."""

    id: str
    kind: str
    text: str
    words: list[Word]
    targets: list[int]
    reason: str
    labels: list[str | None]
    lemmas: list[str | None] = []
    asks: str = "tags"
    document: str | None = None
    expires: datetime | None = None

    @property
    def suggestions(self) -> list[str]:
        """The model's tag for each target, as `answer` takes them."""
        return [self.words[target].tag for target in self.targets]


class DocumentProgress(Struct, frozen=True):
    id: str
    sentences: int
    words: int
    labelled: int
    lemmas: int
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
        return msgspec.convert(reply["sentences"], list[TaggedSentence])

    def pipe(
        self, texts: Iterable[str | tuple[str | int, str]], **options: Unpack[TagOptions]
    ) -> Iterator[TaggedText]:
        """Tag any number of texts, or pairs of an id and a text, in order and with one version."""
        if isinstance(texts, str):
            raise InvalidInputError("`pipe` takes several texts. For one, call `tag`.")
        for batch in _batches(texts):
            reply = self._send("POST", "tag", json={"documents": batch, **options})
            options["version"] = reply["version"]
            yield from msgspec.convert(reply["documents"], list[TaggedText])

    def upload(
        self, *paths: str | PathLike[str], progress: Progress = silent, **options: Any
    ) -> Json:
        """Add files to the corpus as one change, and give the import's report.

        The options are those of the route: `role`, `format`, `encoding`, `text_field`, `id_field`,
        `skip_bad` and `dry_run`.
        """
        files = list(map(Path, paths))
        job = self.client.request("POST", self._route("corpus"), params=options, file=files)
        return self._result(job, progress)

    def run(self, kind: str, *, progress: Progress = silent, **fields: Any) -> Json:
        """Run a job, such as `select` or `evaluate`, and give its result."""
        body = {**fields, "kind": kind, "model": self.name}
        return self._result(self.client.request("POST", route("jobs"), json=body), progress)

    def train(self, *, progress: Progress = silent, **fields: Any) -> Json:
        return self.run("train", progress=progress, **fields)

    def claim(self, annotator: str, count: int = 1) -> list[ClaimedRequest]:
        """Lease up to `count` requests. There may be none while more are being selected."""
        body = {"annotator": annotator, "count": count}
        reply = self._send("POST", "requests", "claim", json=body)
        return msgspec.convert(reply["requests"], list[ClaimedRequest])

    def answer(
        self,
        request: ClaimedRequest,
        annotator: str,
        tags: Sequence[str] | None = None,
        lemmas: Sequence[str | None] | None = None,
        *,
        new_tags: bool = False,
    ) -> int:
        """Give a tag, a lemma or both for each target. Returns the change's number, for `undo`."""
        given = {"tags": tags, "lemmas": lemmas, "annotator": annotator, "new_tags": new_tags}
        body = {name: value for name, value in given.items() if value is not None}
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
        role: Role | None = None,
        documents: Sequence[str] = (),
        finished: bool = False,
        fill: bool = False,
    ) -> str:
        """Give the corpus with its current labels."""
        query = {"format": format, "role": role, "document": list(documents)}
        flags = {"finished": finished, "fill": fill}
        with self.client.download(self._route("corpus"), query | flags) as pieces:
            return b"".join(pieces).decode()

    def _route(self, *parts: str) -> str:
        return route("models", self.name, *parts)

    def _send(self, method: str, *parts: str, json: object) -> Json:
        reply: Json = self.client.request(method, self._route(*parts), json=json)
        return reply

    def _result(self, job: Json, progress: Progress) -> Json:
        result: Json = self.client.follow(job["id"], progress)["result"]
        return result


def _batches(texts: Iterable[str | tuple[str | int, str]]) -> Iterator[list[Json]]:
    batch: list[Json] = []
    size = 0
    for number, item in enumerate(texts):
        name, text = (number, item) if isinstance(item, str) else item
        if batch and size + len(text) > _CHARACTERS_PER_REQUEST:
            yield batch
            batch, size = [], 0
        batch.append({"id": name, "text": text})
        size += len(text) + _CHARACTERS_PER_DOCUMENT
    if batch:
        yield batch
