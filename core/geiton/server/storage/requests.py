"""Requests for labels, and the queue of those still open."""

import re
import secrets
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct, field

from geiton.errors import NotFoundError
from geiton.results import TaggedWord
from geiton.server.ledger.changes import now
from geiton.server.storage.connection import Connection, Transaction
from geiton.server.storage.models import Model

RequestKind = Literal["word", "sentence", "review"]
PAGE = 100


class Answer(Struct, frozen=True):
    tags: tuple[str, ...]
    change: int
    at: datetime = field(default_factory=now)


class Request(Struct, kw_only=True, omit_defaults=True):
    id: str
    kind: RequestKind
    entry: str
    targets: tuple[int, ...]
    reason: str
    place: float
    """Where it stands in the queue; lower comes first."""
    needed: int = 1
    for_dev: bool = False
    doubted: tuple[str | None, ...] = ()
    """For a review, the targets' labels when it was raised."""
    suggestion: tuple[TaggedWord, ...] = ()
    """The targets' suggestion, where the live version would only repeat someone's label."""
    claims: dict[str, float] = {}
    """When each annotator's lease ends, in seconds since 1970."""
    answers: dict[str, Answer] = {}
    skipped_by: list[str] = []
    withdrawn: bool = False

    @property
    def is_open(self) -> bool:
        return not self.withdrawn and len(self.answers) < self.needed

    def holders(self, clock: float) -> set[str]:
        return {annotator for annotator, until in self.claims.items() if until > clock}

    def is_free_for(self, annotator: str, clock: float) -> bool:
        busy = self.holders(clock) | self.answers.keys()
        return len(busy) < self.needed and annotator not in (*busy, *self.skipped_by)

    def is_replaceable(self, clock: float) -> bool:
        """Tell whether selection asked this and nobody has touched it."""
        touched = self.holders(clock) or self.answers or self.skipped_by
        return not (touched or self.for_dev or self.kind == "review")


def new_request_id(model: Model) -> str:
    return f"{model.id}-{secrets.token_hex(6)}"


def model_id_of(request_id: str) -> str:
    if not re.fullmatch(r"[0-9a-f]+-[0-9a-f]+", request_id):
        raise _unknown(request_id)
    return request_id.partition("-")[0]


def _unknown(request_id: str) -> NotFoundError:
    return NotFoundError(f"There is no request {request_id[:80]!r}. Claim another.")


class Requests:
    def __init__(self, connection: Connection) -> None:
        self._client = connection.client
        self._decoder = msgspec.json.Decoder(Request)

    def clock(self) -> float:
        """Read Redis's clock, the one that all machines share."""
        seconds, microseconds = self._client.time()
        return float(seconds + microseconds / 1e6)

    def get(self, model: Model, request_id: str, transaction: Transaction | None = None) -> Request:
        if transaction is not None:
            transaction.watch(model.keys.requests)
        stored = self._client.hget(model.keys.requests, request_id)
        if stored is None:
            raise _unknown(request_id)
        return self._decoder.decode(stored)

    def queue(
        self, model: Model, transaction: Transaction | None = None, *, start: int = 0
    ) -> Iterator[Request]:
        """Go through the open requests, first to be asked first."""
        if transaction is not None:
            transaction.watch(model.keys.requests)
        while ids := self._client.zrange(model.keys.request_queue, start, start + PAGE - 1):
            yield from self._read(model, ids)
            start += PAGE

    def count_open(self, model: Model) -> int:
        return int(self._client.zcard(model.keys.request_queue))

    def compared(self, model: Model) -> list[Request]:
        """List the requests that several people have answered."""
        ids = list(self._client.smembers(model.keys.compared_requests))
        return [request for request in self._read(model, ids) if len(request.answers) > 1]

    def save(self, transaction: Transaction, model: Model, request: Request) -> None:
        write = transaction.write
        write.hset(model.keys.requests, request.id, msgspec.json.encode(request))
        if request.is_open:
            write.zadd(model.keys.request_queue, {request.id: request.place})
        else:
            write.zrem(model.keys.request_queue, request.id)
        if len(request.answers) > 1:
            write.sadd(model.keys.compared_requests, request.id)

    def withdraw(self, transaction: Transaction, model: Model, request: Request) -> None:
        """Stop asking. One that was ever handed out is kept, since its answer may still come."""
        if request.claims or request.answers:
            request.withdrawn = True
            self.save(transaction, model, request)
        else:
            transaction.write.hdel(model.keys.requests, request.id)
            transaction.write.zrem(model.keys.request_queue, request.id)

    def _read(self, model: Model, ids: list[bytes]) -> list[Request]:
        stored = self._client.hmget(model.keys.requests, ids) if ids else []
        return [self._decoder.decode(item) for item in stored if item is not None]
