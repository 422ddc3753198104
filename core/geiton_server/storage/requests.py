"""Requests for labels, and the queue of those still open."""

import re
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

import msgspec
from more_itertools import chunked
from msgspec import Struct, field

from geiton.active.strategies import Unit
from geiton.document import LEMMAS, Labels
from geiton.errors import NotFoundError
from geiton.results import Alternative, ArcNeighbor, Neighbor
from geiton_server.corpus.changes import LayerLabels, now
from geiton_server.storage.connection import Connection, Transaction
from geiton_server.storage.models import Model

RequestKind = Literal[Unit, "review"]
ReadingKind = Literal["suggestion", "model", "annotator", "corpus"]
PAGE = 100
RESERVATION_MILLISECONDS = 3000
_ADDED = "added"
_RESERVE = """
local places = {}
for place, key in ipairs(KEYS) do
    if #places == tonumber(ARGV[2]) then break end
    local holder = redis.call('GET', key)
    if not holder or holder == ARGV[1] then
        redis.call('SET', key, ARGV[1], 'PX', ARGV[3])
        places[#places + 1] = place - 1
    end
end
return places
"""


class Answer(Struct, frozen=True):
    labels: LayerLabels
    """What it gave to the targets, and to any other words."""
    change: int
    at: datetime = field(default_factory=now)


class Offer(Struct, frozen=True, omit_defaults=True):
    """A label that a request suggests for one word."""

    label: str
    confidence: float
    alternatives: tuple[Alternative, ...] = ()
    neighbors: tuple[Neighbor, ...] = ()
    known: bool = True
    arc_neighbors: tuple[ArcNeighbor, ...] = ()


class Request(Struct, kw_only=True, omit_defaults=True):
    id: str
    kind: RequestKind
    entry: str
    targets: tuple[int, ...]
    reason: str
    position: float = 0
    """Where it stands in the queue; lower comes first."""
    layer: str
    """The layer that it asks about."""
    task: str
    """The model's main layer when it was made."""
    note: str | None = None
    """What selection adds to a reason that is worded anew from the suggestion, each time."""
    needed: int = 1
    for_dev: bool = False
    doubted: tuple[str | None, ...] = ()
    """For a review, the targets' labels when it was raised."""
    suggestion: dict[str, tuple[Offer, ...]] = {}
    """The targets' offers by layer, where the live version would only repeat someone's label."""
    opinions: dict[str, Labels] = {}
    """For a review of people or files that differ, what each gave the targets."""
    guess: Labels = ()
    """Where there are uploaded suggestions, the model's labels for the targets when claimed."""
    renames: tuple[int, ...] = ()
    """The corpus's renames, by change number, that the tags here reflect."""
    history: int | None = None
    """The length of the sentence's history when the request was made."""
    seen: dict[str, int] = {}
    """That length when each annotator last claimed it: what their answer rests on."""
    parent: str | None = None
    """For a review of annotators who differ, the request that they answered."""
    reviews: list[str] = []
    """The reviews that have had this request as their parent."""
    claims: dict[str, float] = {}
    """When each annotator's lease ends, in seconds since 1970."""
    answers: dict[str, Answer] = {}
    skipped_by: list[str] = []
    withdrawn: bool = False
    edition: str = ""
    """Differs each time that it is saved."""

    @property
    def is_open(self) -> bool:
        return not self.withdrawn and len(self.answers) < self.needed

    @property
    def tag_layer(self) -> str:
        """The layer of the tags that are shown with it, and that an answer may give."""
        return self.task if self.layer == LEMMAS else self.layer

    def holders(self, clock: float) -> set[str]:
        return {annotator for annotator, until in self.claims.items() if until > clock}

    def is_free_for(self, annotator: str, clock: float) -> bool:
        busy = self.holders(clock) | self.answers.keys()
        return len(busy) < self.needed and annotator not in (*busy, *self.skipped_by)

    def is_replaceable(self, clock: float) -> bool:
        """Tell whether selection asked this and nobody has touched it."""
        touched = self.holders(clock) or self.answers or self.skipped_by
        return not (touched or self.for_dev or self.kind == "review")


class _Subject(Struct):
    entry: str


def new_request_id(model: Model) -> str:
    return f"{model.id}-{secrets.token_hex(6)}"


def model_id_of(request_id: str) -> str:
    if not re.fullmatch(r"[0-9a-f]+-[0-9a-f]+", request_id):
        raise _unknown(request_id)
    return request_id.partition("-")[0]


def _unknown(request_id: str) -> NotFoundError:
    return NotFoundError(f"There is no request {request_id[:80]!r}. Claim another.")


class Requests:
    """A transaction depends on the requests that it holds and on no others, so annotators who
    work on different requests never make one another start again."""

    def __init__(self, connection: Connection) -> None:
        self._client = connection.client
        self._decoder = msgspec.json.Decoder(Request)

    def clock(self) -> float:
        """Read Redis's clock, the one that all machines share."""
        seconds, microseconds = self._client.time()
        return float(seconds + microseconds / 1e6)

    def find(self, model: Model, request_id: str) -> Request | None:
        return next(iter(self._read(model, [request_id])), None)

    def get(self, model: Model, request_id: str, transaction: Transaction) -> Request:
        request = self.hold(transaction, model, [request_id]).get(request_id)
        if request is None:
            raise _unknown(request_id)
        return request

    def hold(
        self, transaction: Transaction, model: Model, ids: Sequence[str]
    ) -> dict[str, Request]:
        """Read requests afresh, and make the transaction depend on their staying as they are."""
        if ids:
            transaction.watch(model.keys.record, *(_guard(model, i) for i in ids))
        return {request.id: request for request in self._read(model, ids)}

    def reserve(
        self, model: Model, requests: Sequence[Request], name: str, count: int | None = None
    ) -> list[str]:
        """Give the ids of the first `count` requests that nobody else is about to change.

        Without this, all who claim at once would try for the head of the queue, and all but one
        would start again. It only spares that work: `hold` is what keeps a change safe.
        """
        marks = [f"{_guard(model, request.id)}:{request.edition}" for request in requests]
        most = len(marks) if count is None else count
        arguments = [name, most, RESERVATION_MILLISECONDS]
        places = self._client.eval(_RESERVE, len(marks), *marks, *arguments) if marks else []
        return [requests[place].id for place in places]

    def queue(self, model: Model) -> Iterator[Request]:
        """Go through the open requests, first to be asked first."""
        ids = self._client.zrange(model.keys.request_queue, 0, PAGE - 1)
        yield from self._read(model, ids)
        if len(ids) == PAGE:
            # Others leave the queue as we read, so positions would skip some.
            first = set(ids)
            ids = [
                i for i in self._client.zrange(model.keys.request_queue, 0, -1) if i not in first
            ]
            for page in chunked(ids, PAGE):
                yield from self._read(model, page)

    def count_open(self, model: Model) -> int:
        return int(self._client.zcard(model.keys.request_queue))

    def compared(self, model: Model) -> list[Request]:
        """List the requests that several people have answered."""
        ids = list(self._client.smembers(model.keys.compared_requests))
        return [request for request in self._read(model, ids) if len(request.answers) > 1]

    def sentences_asked(self, transaction: Transaction, model: Model) -> set[str]:
        """Name the sentences that a request is waiting for, or was ever handed out for.

        The transaction commits only if no more have been `added` meanwhile.
        """
        transaction.watch(_guard(model, _ADDED))
        stored = self._client.hscan_iter(model.keys.requests, count=10 * PAGE)
        return {msgspec.json.decode(request, type=_Subject).entry for _, request in stored}

    def added(self, transaction: Transaction, model: Model) -> None:
        _trip(transaction, model, _ADDED)

    def save(self, transaction: Transaction, model: Model, request: Request) -> None:
        write = transaction.write
        request.edition = secrets.token_hex(4)
        _trip(transaction, model, request.id)
        write.hset(model.keys.requests, request.id, msgspec.json.encode(request))
        if request.is_open:
            write.zadd(model.keys.request_queue, {request.id: request.position})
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
            _trip(transaction, model, request.id)
            transaction.write.hdel(model.keys.requests, request.id)
            transaction.write.zrem(model.keys.request_queue, request.id)

    def _read(self, model: Model, ids: Sequence[bytes | str]) -> list[Request]:
        stored = self._client.hmget(model.keys.requests, ids) if ids else []
        return [self._decoder.decode(item) for item in stored if item is not None]


def _guard(model: Model, request_id: str) -> str:
    """Name a key that stands for one request, since Redis cannot watch a field of a hash."""
    return f"{model.keys.requests}:{request_id}"


def _trip(transaction: Transaction, model: Model, request_id: str) -> None:
    transaction.write.set(_guard(model, request_id), 1)
    transaction.write.delete(_guard(model, request_id))
