"""A corpus's tables as Redis hashes and sorted sets, and how transactions depend on them."""

import weakref
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TypeVar

import msgspec

from geiton.server.ledger.tables import CorpusBackend, CorpusTables, Guard
from geiton.server.storage.connection import Client, Transaction
from geiton.server.storage.keys import ModelKeys

T = TypeVar("T")
CHUNK = 2000
"""The most fields or members that one command carries."""
MEMBER_BYTES = 160
STORED_BYTES = "all bytes"
"""Among the sizes: about how much of Redis's memory the corpus takes."""


class RedisBackend(CorpusBackend):
    """With a transaction, what is read must stay unchanged until that commits.

    Redis watches whole keys, and all sentences are in one. So a reader watches a key named after
    the field instead, which a writer of that field sets and at once deletes.
    """

    def __init__(
        self, client: Client, keys: ModelKeys, revision: int, transaction: Transaction | None
    ) -> None:
        self._client, self._keys = client, keys
        # Its ledger is kept for as long as the transaction lives, so must not keep that alive.
        self._transaction = weakref.ref(transaction) if transaction else lambda: None
        self.revision = revision

    def get(self, table: str, fields: Sequence[str], guard: Guard) -> list[bytes | None]:
        found: list[bytes | None] = []
        for part in _chunks(fields):
            if guard and (transaction := self._transaction()):
                transaction.watch(*_guards(self._keys.corpus(table), part, guard))
            found += self._client.hmget(self._keys.corpus(table), [_raw(field) for field in part])
        return found

    def items(self, table: str, pattern: str | None = None) -> Iterator[tuple[str, bytes]]:
        key = self._keys.corpus(table)
        if pattern is None:
            pairs = self._client.hgetall(key).items()
        else:
            pairs = self._client.hscan_iter(key, match=_raw(pattern), count=10 * CHUNK)
        return ((_text(field), value) for field, value in pairs)

    def between(
        self, index: str, low: str, high: str, limit: int, *, backward: bool = False, skip: int = 0
    ) -> list[str]:
        key, low_end, high_end = self._keys.corpus(index), _raw(f"[{low}"), _raw(f"({high}")
        if backward:
            return list(
                map(_text, self._client.zrevrangebylex(key, high_end, low_end, skip, limit))
            )
        return list(map(_text, self._client.zrangebylex(key, low_end, high_end, skip, limit)))

    def count(self, index: str, low: str, high: str) -> int:
        return int(self._client.zlexcount(self._keys.corpus(index), f"[{low}", f"({high}"))

    def at(self, index: str, ranks: Sequence[int]) -> list[str]:
        with self._client.pipeline(transaction=False) as reads:
            for first, last in _runs(ranks):
                reads.zrange(self._keys.corpus(index), first, last)
            return list(map(_text, chain(*reads.execute())))

    def journal(self, start: int) -> Iterator[bytes]:
        for first in range(start, self.revision, CHUNK):
            last = min(first + CHUNK, self.revision) - 1
            yield from self._client.lrange(self._keys.journal, first, last)

    def next_number(self) -> int:
        """A number is taken before the commit, so one whose transaction fails is skipped."""
        return int(self._client.incr(self._keys.change_counter))


def flush(tables: CorpusTables, keys: ModelKeys, write: Client) -> None:
    """Queue the writes for what has changed since the last flush."""
    touched: list[str] = []
    grown = 0
    for table in (table for table in tables.all_tables() if table.pending):
        key, (values, growth) = keys.corpus(table.name), table.take_pending()
        kept = [(_raw(field), value) for field, value in values.items() if value is not None]
        for pairs in _chunks(kept):
            write.hset(key, mapping=dict(pairs))
        for gone in _chunks([_raw(field) for field, value in values.items() if value is None]):
            write.hdel(key, *gone)
        touched += _guards(key, list(values), table.guard)
        grown += growth if table.guard else 0  # Others are written without being read.
    for guards in _chunks(touched):
        write.mset(dict.fromkeys(guards, b""))
        write.delete(*guards)
    for index in tables.all_indexes():
        key, members = keys.corpus(index.name), index.take_pending()
        for added in _chunks([_raw(member) for member, present in members.items() if present]):
            write.zadd(key, dict.fromkeys(added, 0))
        for gone in _chunks([_raw(member) for member, present in members.items() if not present]):
            write.zrem(key, *gone)
        grown += (2 * sum(members.values()) - len(members)) * MEMBER_BYTES
    tables.sizes.added[STORED_BYTES] += grown
    for counters in tables.all_counters():
        key = keys.corpus(counters.name)
        for name, amount in counters.take_pending().items():
            write.hincrby(key, _raw(name), amount)
        for gone in _chunks(list(map(_raw, counters.dropped))):
            write.hdel(key, *gone)
        counters.dropped.clear()
    if items := tables.journal[tables.journal_written :]:
        write.rpush(keys.journal, *map(msgspec.msgpack.encode, items))
        tables.journal_written = len(tables.journal)


def _guards(key: str, fields: Sequence[str], guard: Guard) -> list[str]:
    names = fields if guard == "field" else [""] * (guard == "table")
    return [f"{key}:{name}" for name in names]


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def _chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[first : first + CHUNK] for first in range(0, len(items), CHUNK))


def _runs(ranks: Sequence[int]) -> list[list[int]]:
    """Give the first and last of each run of consecutive numbers."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and runs[-1][1] == rank - 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    return runs
