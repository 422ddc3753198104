"""A corpus's tables in Redis: as they are now, or as they were when a long read began.

Redis has no snapshots, and a copy would double its memory. So while anyone reads, each write logs
what it replaces, and a reader puts those values back into what it gets.
"""

import secrets
import time
import weakref
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from heapq import merge
from itertools import chain

import msgspec
from more_itertools import chunked, consecutive_groups

from geiton.errors import UnavailableError
from geiton_server.corpus.tables import SENTENCE_INDEXES, CorpusBackend, CorpusTables, Guard
from geiton_server.storage.connection import OUTAGES, Client, ResponseError, Transaction
from geiton_server.storage.keys import ModelKeys

CHUNK = 2000
"""The most fields or members that one command carries."""
MEMBER_BYTES = 160
STORED_BYTES = "all bytes"
"""Among the sizes: about how much of Redis's memory the corpus takes."""
SNAPSHOT_TABLES = ("entries", "documents", "records", "tag-history", "backfills", "imports")
"""These and the indexes of sentences are all that it takes to read sentences and their history."""
IDLE_SECONDS = 600
"""A reader that is silent for so long is taken to have gone."""

_LOG_REPLACED = """
if redis.call('EXISTS', KEYS[1]) == 1 then
  for i = 3, #ARGV do
    local value = redis.call(ARGV[1], KEYS[2], ARGV[i]) or ''
    redis.call('RPUSH', KEYS[1], ARGV[2] .. ' ' .. ARGV[i], value)
  end
end
"""
_LEAVE = """
redis.call('ZREM', KEYS[2], ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', ARGV[2])
if redis.call('EXISTS', KEYS[2]) == 0 then redis.call('UNLINK', KEYS[1]) end
"""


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
        for part in chunked(fields, CHUNK):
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
            for run in map(list, consecutive_groups(ranks)):
                reads.zrange(self._keys.corpus(index), run[0], run[-1])
            return list(map(_text, chain(*reads.execute())))

    def journal(self, start: int) -> Iterator[bytes]:
        for first in range(start, self.revision, CHUNK):
            last = min(first + CHUNK, self.revision) - 1
            yield from self._client.lrange(self._keys.journal, first, last)

    def next_number(self) -> int:
        """A number is taken before the commit, so one whose transaction fails is skipped."""
        return int(self._client.incr(self._keys.change_counter))


class SnapshotBackend(RedisBackend):
    """Shows sentences, documents and changes as they were when it was made. `close` it after use.

    Counts and ranks are the present ones.
    """

    def __init__(self, client: Client, keys: ModelKeys) -> None:
        self._name, self._renewed = secrets.token_hex(8), time.time()
        self._replaced: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        self._members: defaultdict[str, list[str]] = defaultdict(list)
        """Those that have been touched in each index, and were in it at first."""
        self._whole: dict[str, dict[str, bytes]] = {}
        super().__init__(client, keys, 0, None)
        try:
            start = client.pipeline().llen(keys.journal).rpush(keys.replaced, "", self._name)
            self.revision, length = self._renewing(start).execute()[:2]
            self._last: tuple[int, bytes] | None = length - 1, self._name.encode()
        except ResponseError:  # A full Redis must still export, and takes few writes.
            self.revision, self._last = client.llen(keys.journal), None

    def close(self) -> None:
        with suppress(*OUTAGES):
            keys = self._keys.replaced, self._keys.readers
            self._client.eval(_LEAVE, 2, *keys, self._name, time.time() - IDLE_SECONDS)

    def get(self, table: str, fields: Sequence[str], guard: Guard) -> list[bytes | None]:
        found = super().get(table, fields, None)
        replaced = self._replaced_in(table)
        return [replaced.get(name, now) or None for name, now in zip(fields, found, strict=True)]

    def items(self, table: str, pattern: str | None = None) -> Iterator[tuple[str, bytes]]:
        if table not in SNAPSHOT_TABLES:
            return super().items(table, pattern)
        if table not in self._whole:
            self._whole[table] = dict(super().items(table)) | self._replaced_in(table)
        return (item for item in self._whole[table].items() if item[1])

    def between(
        self, index: str, low: str, high: str, limit: int, *, backward: bool = False, skip: int = 0
    ) -> list[str]:
        if index not in SENTENCE_INDEXES:
            return super().between(index, low, high, limit, backward=backward, skip=skip)
        found: list[str] = []
        while len(found) < limit and low < high:
            page = super().between(index, low, high, limit)
            end = page[-1] + "\0" if len(page) == limit else high
            touched, members = self._replaced_in(index), self._members[index]
            were_there = members[bisect_left(members, low) : bisect_left(members, end)]
            found += merge((name for name in page if name not in touched), were_there)
            low = end
        return found[:limit]

    def _replaced_in(self, part: str) -> dict[str, bytes]:
        """Catch up with the log. Call it after a read, since each write that it saw is logged."""
        if part not in (*SNAPSHOT_TABLES, *SENTENCE_INDEXES):
            return {}
        for name, value in chunked(self._news(), 2):
            table, _, field = _text(name).partition(" ")
            if table and field not in self._replaced[table]:
                self._replaced[table][field] = value
                if value and table in SENTENCE_INDEXES:
                    insort(self._members[table], field)
        return self._replaced[part]

    def _news(self) -> list[bytes]:
        if self._last is None:
            if self._client.llen(self._keys.journal) == self.revision:
                return []
        else:
            if time.time() - self._renewed > IDLE_SECONDS / 10:
                self._renewing(self._client.pipeline(transaction=False)).execute(False)
            # Reading the last item again shows that the log is still the same one.
            position, last = self._last
            items: list[bytes] = self._client.lrange(self._keys.replaced, position, -1)
            if items[:1] == [last]:
                self._last = position + len(items) - 1, items[-1]
                return items[1:]
        raise UnavailableError("The corpus changed while it was being read. Try again.")

    def _renewing(self, commands: Client) -> Client:
        self._renewed, keys = time.time(), self._keys
        commands.expire(keys.replaced, IDLE_SECONDS).zadd(keys.readers, {self._name: self._renewed})
        return commands.expire(keys.readers, IDLE_SECONDS)


def flush(tables: CorpusTables, keys: ModelKeys, write: Client) -> None:
    """Queue the writes for what has changed since the last flush."""
    touched: list[str] = []
    grown = 0
    for table in (table for table in tables.all_tables() if table.pending):
        key, (values, growth) = keys.corpus(table.name), table.take_pending()
        if table.name in SNAPSHOT_TABLES:
            _log_replaced(write, keys, "HGET", table.name, values)
        kept = [(_raw(field), value) for field, value in values.items() if value is not None]
        for pairs in chunked(kept, CHUNK):
            write.hset(key, mapping=dict(pairs))
        for gone in chunked(
            [_raw(field) for field, value in values.items() if value is None], CHUNK
        ):
            write.hdel(key, *gone)
        touched += _guards(key, list(values), table.guard)
        grown += growth if table.guard else 0  # Others are written without being read.
    for guards in chunked(touched, CHUNK):
        write.mset(dict.fromkeys(guards, b""))
        write.delete(*guards)
    for index in tables.all_indexes():
        key, members = keys.corpus(index.name), index.take_pending()
        if index.name in SENTENCE_INDEXES:
            _log_replaced(write, keys, "ZSCORE", index.name, members)
        for added in chunked(
            [_raw(member) for member, present in members.items() if present], CHUNK
        ):
            write.zadd(key, dict.fromkeys(added, 0))
        for gone in chunked(
            [_raw(member) for member, present in members.items() if not present], CHUNK
        ):
            write.zrem(key, *gone)
        grown += (2 * sum(members.values()) - len(members)) * MEMBER_BYTES
    tables.sizes.added[STORED_BYTES] += grown
    for counters in tables.all_counters():
        key = keys.corpus(counters.name)
        for name, amount in counters.take_pending().items():
            write.hincrby(key, _raw(name), amount)
        for gone in chunked(list(map(_raw, counters.dropped)), CHUNK):
            write.hdel(key, *gone)
        counters.dropped.clear()
    if items := tables.journal[tables.journal_written :]:
        write.rpush(keys.journal, *map(msgspec.msgpack.encode, items))
        tables.journal_written = len(tables.journal)


def _log_replaced(
    write: Client, keys: ModelKeys, command: str, part: str, names: Iterable[str]
) -> None:
    for some in chunked(map(_raw, names), CHUNK):
        write.eval(_LOG_REPLACED, 2, keys.replaced, keys.corpus(part), command, part, *some)


def _guards(key: str, fields: Sequence[str], guard: Guard) -> list[str]:
    if guard == "table":
        return [f"{key}:"]
    return [f"{key}:{name}" for name in fields] if guard else []


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")
