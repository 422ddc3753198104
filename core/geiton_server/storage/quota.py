"""How much of Redis each model takes, and whether it may take more.

A model's corpus, versions, bases and jobs share one quota. The files of `tag` jobs are counted
apart, so that whoever may only tag cannot use up the space that labels need. Only what adds a file
or text is checked, so answers, undoing and erasing go on when the quota is used up.
"""

from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from geiton.errors import LimitError, UnavailableError, appended, hinted
from geiton_server.storage import keys
from geiton_server.storage.connection import FULL, Connection, ResponseError, Transaction
from geiton_server.storage.tables import STORED_BYTES

RECORD_BYTES = 2048
"""What a job or a file counts as beside its content, so that many tiny ones are limited too."""
GROWTH_SHARE = 0.9
"""Of Redis's `maxmemory`. The rest is kept for labels, and for the jobs that free space."""
TAGGING_SHARE = 0.25

# Jobs' files expire without telling anyone, so they are entered here with their time.
_KEYS = (3, keys.HELD_ENTRIES, keys.HELD_TOTALS, keys.HELD_UNTIL)
_CHARGE = """#!lua
local id, account, size, seconds = unpack(ARGV)
if redis.call('HSETNX', KEYS[1], id, size .. ' ' .. account) == 1 then
    redis.call('HINCRBY', KEYS[2], account, size)
end
redis.call('ZADD', KEYS[3], seconds == '' and 'inf' or redis.call('TIME')[1] + seconds, id)
"""
_RELEASE = """#!lua flags=allow-oom
local now = redis.call('TIME')[1]
local ids = #ARGV > 0 and ARGV or redis.call('ZRANGEBYSCORE', KEYS[3], 0, now, 'LIMIT', 0, 10000)
for _, id in ipairs(ids) do
    local size, account = string.match(redis.call('HGET', KEYS[1], id) or '', '(%d+) (.*)')
    if size and redis.call('HINCRBY', KEYS[2], account, '-' .. size) == 0 then
        redis.call('HDEL', KEYS[2], account)
    end
    redis.call('HDEL', KEYS[1], id)
    redis.call('ZREM', KEYS[3], id)
end
"""


class Account(NamedTuple):
    """Whom a file is counted against. A file that was sent for no one model has the id ''."""

    model_id: str
    is_tagging: bool = False

    def __str__(self) -> str:
        return f"{'tagging' if self.is_tagging else 'jobs'} {self.model_id}"


class Usage(Struct):
    """Bytes in Redis. The first three share `quota`; `tagging` may take as much again."""

    corpus: int
    versions: int
    """With the bases and the word list."""
    jobs: int
    """Uploads that wait to be imported, and the files of jobs other than `tag`."""
    tagging: int
    """The inputs and outputs of `tag` jobs, and files sent with a token for this model."""
    quota: int


class Quota:
    def __init__(self, connection: Connection, limit: int) -> None:
        self._client, self._limit = connection.client, limit
        self.stated_memory = 0
        """Redis's `maxmemory` as the settings give it, for where Redis will not tell."""

    def usage(self, model_id: str) -> Usage:
        own, totals = keys.ModelKeys(model_id), self._totals()
        return Usage(
            corpus=int(self._client.hget(own.corpus("sizes"), STORED_BYTES) or 0),
            versions=self._blob_bytes(own.blobs),
            jobs=totals.get(str(Account(model_id)), 0),
            tagging=totals.get(str(Account(model_id, is_tagging=True)), 0),
            quota=self._limit,
        )

    def admit(self, transaction: Transaction, account: Account, growth: int) -> None:
        """Check, and start the transaction again if someone else takes the room meanwhile."""
        if growth > 0:
            transaction.watch(keys.HELD_TOTALS, keys.ModelKeys(account.model_id).blobs)
        self.check(account.model_id, growth, is_tagging=account.is_tagging)

    def check(self, model_id: str, growth: int, *, is_tagging: bool = False) -> None:
        """Refuse to store so many more bytes, if the model or Redis has no room for them."""
        if growth <= 0:
            return
        memory, used = self.check_memory(0, GROWTH_SHARE), self.usage(model_id)
        if is_tagging:
            self._check_tagging(used.tagging, growth, memory)
        elif (total := used.corpus + used.versions + used.jobs + growth) > self._limit:
            raise LimitError(
                "The model's storage in bytes, with this,",
                total,
                self._limit,
                hinted(
                    f"Its corpus takes {used.corpus:,}, its versions and bases {used.versions:,} "
                    f"and its jobs {used.jobs:,}. Delete old versions, or remove documents and "
                    "then erase them.",
                    "Use POST /v1/models/{name}/corpus/erase (GEITON_MAX_CORPUS_BYTES).",
                ),
            )

    def check_memory(self, growth: int, share: float) -> int:
        """Refuse to take Redis past a share of its `maxmemory`, and give that; 0 if it has none."""
        memory, used = self._memory()
        if not memory:
            return 0
        if used > memory:
            raise UnavailableError(f"Redis is out of memory. {FULL}")
        if used + growth > share * memory:
            raise LimitError(
                "Redis's memory in bytes, with this,",
                used + growth,
                int(share * memory),
                f"The rest of its {memory:,} is kept for labels. {FULL}",
            )
        return memory

    def charge(
        self, transaction: Transaction, item: str, size: int, account: Account, seconds: int | None
    ) -> None:
        """Count a blob or a job until it expires. One that is counted already keeps its account."""
        values = (item, str(account), size + RECORD_BYTES, "" if seconds is None else seconds)
        transaction.write.eval(_CHARGE, *_KEYS, *values)

    def release(self, transaction: Transaction, item: str) -> None:
        transaction.write.eval(_RELEASE, *_KEYS, item)

    def release_expired(self) -> None:
        if self._client.zcount(keys.HELD_UNTIL, 0, self._client.time()[0]):
            self._client.eval(_RELEASE, *_KEYS)

    def is_charged(self, item: str) -> bool:
        return bool(self._client.hexists(keys.HELD_ENTRIES, item))

    def items_of(self, model_id: str) -> list[str]:
        entries = self._client.hscan_iter(keys.HELD_ENTRIES, count=1000)
        return [item.decode() for item, entry in entries if entry.endswith(f" {model_id}".encode())]

    def _memory(self) -> tuple[int, int]:
        """Give Redis's `maxmemory` (0 if unknown), and the bytes that count towards it."""
        with suppress(ResponseError):  # A user with `-@dangerous` is denied INFO.
            info = self._client.info("memory")
            spared = info.get("mem_not_counted_for_evict", 0)
            return int(info.get("maxmemory", 0)), info.get("used_memory", 0) - spared
        with suppress(ResponseError):
            if self.stated_memory:
                stats = self._client.memory_stats()
                spared = stats["aof.buffer"] + stats["clients.slaves"]
                return self.stated_memory, stats["total.allocated"] - spared
        return 0, 0

    def _check_tagging(self, own: int, growth: int, memory: int) -> None:
        way_out = hinted(
            "Delete those that you have finished with, or wait until they expire.",
            "DELETE /v1/jobs/{id}/output and /v1/files/{id} delete them.",
        )
        if own + growth > self._limit:
            subject = "The size in bytes of the model's tag jobs and files, with this,"
            raise LimitError(
                subject,
                own + growth,
                self._limit,
                appended(way_out, "The limit is GEITON_MAX_CORPUS_BYTES."),
            )
        total = growth + sum(n for name, n in self._totals().items() if name.startswith("tagging"))
        if memory and total > (limit := int(TAGGING_SHARE * memory)):
            subject = "The size in bytes of all tag jobs and files, with this,"
            raise LimitError(subject, total, limit, f"That is a quarter of Redis. {way_out}")

    def _totals(self) -> dict[str, int]:
        self.release_expired()
        return {name.decode(): int(n) for name, n in self._client.hgetall(keys.HELD_TOTALS).items()}

    def _blob_bytes(self, listing: str) -> int:
        """Measure the blobs themselves: a count kept beside them could go wrong."""
        blobs = [keys.blob(blob_id.decode()) for blob_id in self._client.smembers(listing)]
        with self._client.pipeline(transaction=False) as reads:
            for blob in blobs:
                reads.hkeys(blob)
            last_starts = [max(map(int, starts), default=0) for starts in reads.execute()]
            for blob, start in zip(blobs, last_starts, strict=True):
                reads.hstrlen(blob, start)
            return int(sum(last_starts) + sum(reads.execute()))
