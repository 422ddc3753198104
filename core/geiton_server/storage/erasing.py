"""Takes erased text out of all that Redis keeps for a model, a batch to a transaction."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec
from msgspec import structs

from geiton.document import Sentence
from geiton.errors import NotFoundError
from geiton.results import Neighbor
from geiton_server.corpus.changes import JournalItem, now
from geiton_server.corpus.erasing import Survey, Sweep
from geiton_server.storage import keys
from geiton_server.storage.access import RECEIPT_SECONDS, Receipt
from geiton_server.storage.blobs import Blob
from geiton_server.storage.connection import ResponseError, Transaction
from geiton_server.storage.jobs import Job
from geiton_server.storage.models import Model
from geiton_server.storage.store import Store
from geiton_server.storage.tables import flush
from geiton_server.storage.tools import Cuts
from geiton_server.storage.versions import TagRenaming, pack, unpack

PAGE = 200
READERS_SECONDS = 30
POLL_SECONDS = 0.05
FIGURES_ONLY = ("train", "base", "teach", "download", "select", "simulate", "compare", "erase")
"""The kinds of job whose results quote no text."""
_BUSY = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
_ID = re.compile(r"[0-9a-f-]{16,}")
_WORD = re.compile(r"\w+")
_NO_AMENDMENT = pack(TagRenaming(0, "", {}))
_ERASED_REPLY = {
    "type": "about:blank",
    "title": "Gone",
    "status": 410,
    "detail": "This write took effect, but its reply was dropped when text was erased.",
}


def last_change(store: Store, model: Model) -> int:
    return int(store.connection.client.get(model.keys.change_counter) or 0)


def sweep(
    store: Store, model: Model, transaction: Transaction, work: Sweep, names: Sequence[str]
) -> None:
    with store.corpora.open(store.models.hold(transaction, model), transaction) as ledger:
        work(ledger.tables, names)
        flush(ledger.tables, model.keys, transaction.write)


class Eraser:
    """Goes by a survey, which it keeps up to date as people go on working."""

    def __init__(self, store: Store, model: Model, survey: Survey) -> None:
        self._store, self._client = store, store.connection.client
        self._model, self._keys, self._survey = model, model.keys, survey

    def follow(self) -> None:
        with self._store.corpora.open(self._model) as ledger:
            self._survey.follow(ledger)

    def sweep(self, work: Sweep, transaction: Transaction, names: Sequence[str]) -> None:
        """It commits only if no change comes in that the survey has not seen."""
        self.follow()  # The longer read comes before the watch.
        transaction.watch(self._keys.journal)
        self.follow()
        sweep(self._store, self._model, transaction, work, names)

    # The journal and the versions' amendments

    def withdraw(self, transaction: Transaction, sentences: Sequence[Sentence]) -> None:
        """Have the journal say that sentences have left, so that a refit drops them from a file."""
        item = JournalItem(0, retaught={sentence.key: sentence.forms for sentence in sentences})
        transaction.write.rpush(self._keys.journal, msgspec.msgpack.encode(item))

    def journal_positions(self) -> Iterator[int]:
        """Find the items that have words which the corpus lacks."""
        with self._store.corpora.open(self._model) as ledger:
            for position, item in enumerate(ledger.journal()):
                yield from () if all(map(self._survey.has_words, item.retaught)) else [position]

    def scrub_journal(self, transaction: Transaction, positions: Sequence[int]) -> None:
        # Items are only ever appended, so these need no watch.
        self.follow()
        for position in positions:
            stored = self._client.lindex(self._keys.journal, position)
            item = self._survey.scrubbed(msgspec.msgpack.decode(stored, type=JournalItem))
            transaction.write.lset(self._keys.journal, position, msgspec.msgpack.encode(item))

    def erased_amendments(self, refit: int) -> list[int]:
        """Find a refit's amendments whose sentences the corpus lacks."""
        key, found = self._keys.amendments(refit), []
        for start in range(0, self._client.llen(key), PAGE):
            page = list(map(unpack, self._client.lrange(key, start, start + PAGE - 1)))
            self.follow()
            found += [
                position
                for position, amendment in enumerate(page, start)
                if not (
                    isinstance(amendment, TagRenaming) or self._survey.has_words(amendment[0].key)
                )
            ]
        return found

    def blank_amendments(
        self, transaction: Transaction, refit: int, positions: Sequence[int], versions: list[int]
    ) -> None:
        """Delete the versions that have these amendments. The rest pass over their places."""
        for number in versions:
            transaction.write.zremrangebyscore(self._keys.versions, number, number)
        for position in positions:
            transaction.write.lset(self._keys.amendments(refit), position, _NO_AMENDMENT)

    # Requests, and the texts that annotation tools have sent

    def request_ids(self) -> Iterator[str]:
        return (
            name.decode() for name, _ in self._client.hscan_iter(self._keys.requests, count=PAGE)
        )

    def scrub_requests(self, transaction: Transaction, ids: Sequence[str]) -> None:
        requests, survey = self._store.requests, self._survey
        held = requests.hold(transaction, self._model, ids)
        self.follow()

        files = survey.taken_back_files

        def stays(neighbor: Neighbor) -> bool:
            return bool(neighbor.source) or not survey.is_erased(neighbor.words)

        for old in held.values():
            new = structs.replace(old)
            new.suggestion = {
                layer: tuple(
                    structs.replace(
                        offer,
                        neighbors=tuple(filter(stays, offer.neighbors)),
                        arc_neighbors=tuple(filter(stays, offer.arc_neighbors)),
                    )
                    for offer in offers
                )
                for layer, offers in old.suggestion.items()
            }
            new.opinions = {who: own for who, own in old.opinions.items() if who not in files}
            if survey.mentions(re.findall(r"“([^”]*)”", old.reason)):
                new.reason = "Part of the evidence for this has since been erased."
            if not survey.has_sentence(old.entry):
                # The record stays, for an answer or an undo that is still on its way.
                new.reason, new.note, new.suggestion, new.doubted = "", None, {}, ()
                new.answers, new.opinions, new.guess, new.withdrawn = {}, {}, (), True
            if new != old:
                requests.save(transaction, self._model, new)

    def texts_of_tools(self) -> Iterator[bytes]:
        """Name the texts that were cut for a tool, and have an erased sentence."""
        for name, sentences in Cuts(self._store.connection, self._model).all():
            yield from [name] if any(self._survey.is_erased(s.forms) for s in sentences) else ()

    def drop_texts_of_tools(self, transaction: Transaction, names: Sequence[bytes]) -> None:
        transaction.write.hdel(self._keys.tool_cuts, *names)

    # Jobs and kept replies. They quote text in too many ways to look for it.

    def ended_jobs(self) -> Iterator[Job]:
        jobs = self._store.jobs.newest_first(self._model, below=None, kind=None)
        return (job for job in jobs if not job.is_open and (job.kind != "tag" or self._quotes(job)))

    def blank_jobs(self, transaction: Transaction, ended: Sequence[Job]) -> None:
        """Take from jobs their parts and, unless they give only figures, all but their state."""
        jobs, blobs = self._store.jobs, self._store.blobs
        for job in ended:
            for part in filter(None, map(jobs.find, job.parts)):
                transaction.write.delete(keys.job(part.id))
                teacher = msgspec.convert(part.parameters.get("teacher"), Blob | None)
                for blob in filter(None, (teacher, *(part.output.blobs if part.output else ()))):
                    blobs.delete(transaction, blob)
            if job.kind in FIGURES_ONLY:
                continue
            for blob in job.output.blobs if job.output else ():
                blobs.delete(transaction, blob)
            if job.file and job.file.shared and not self._is_awaited(job.file.blob):
                blobs.delete(transaction, job.file.blob)
            error = job.error and "The reason was dropped when text was erased."
            result = {"erased": True} if job.result else None
            blank = structs.replace(
                job, parameters={}, file=None, result=result, error=error, output=None
            )
            transaction.write.set(
                keys.job(job.id), msgspec.json.encode(blank), xx=True, keepttl=True
            )

    def receipts(self, before: Job) -> Iterator[bytes]:
        """Name the model's kept replies that may quote text, and are older than a job's own."""
        for key in self._client.scan_iter(keys.RECEIPTS + "*", count=5 * PAGE):
            age = (now() - before.created).total_seconds()
            stored, left = self._client.pipeline().get(key).pttl(key).execute()
            receipt = stored and msgspec.json.decode(stored, type=Receipt)
            is_older = RECEIPT_SECONDS - left / 1000 > age
            if receipt and receipt.model == self._model.id and is_older:
                is_spared = before.id in receipt.body or _has_only_ids(
                    msgspec.json.decode(receipt.body)
                )
                yield from () if is_spared else [key]

    def blank_receipts(self, transaction: Transaction, names: Sequence[bytes]) -> None:
        """Keep the keys, so that a repeat of the write still changes nothing."""
        body = msgspec.json.encode(_ERASED_REPLY).decode()
        for key, stored in zip(names, self._client.mget(names), strict=True):
            if stored:
                receipt = msgspec.json.decode(stored, type=Receipt)
                blank = structs.replace(receipt, status=410, headers={}, body=body)
                transaction.write.set(key, msgspec.json.encode(blank), xx=True, keepttl=True)

    def _quotes(self, job: Job) -> bool:
        """Tell whether a job's file or output has a word that only erased text had."""
        blobs = job.output.blobs if job.output else ()
        with suppress(NotFoundError):
            for blob in (*blobs, *([job.file.blob] if job.file and job.file.shared else ())):
                tail = b""
                for piece in self._store.blobs.pieces(blob):
                    text, tail = (tail + piece).decode(errors="ignore"), piece[-200:]
                    if self._survey.mentions(set(_WORD.findall(text))):
                        return True
        return False

    def _is_awaited(self, blob: Blob) -> bool:
        jobs = (self._store.jobs.find(ticket.id) for ticket in self._store.jobs.open_tickets())
        return any(job and job.file and job.file.blob == blob for job in jobs)

    # What Redis keeps of earlier states

    def drop_snapshots(self) -> None:
        """Long reads have a log of what has been replaced. One that outlasts our wait fails."""
        deadline = time.monotonic() + READERS_SECONDS
        while self._client.exists(self._keys.replaced) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        self._client.unlink(self._keys.replaced)


def _has_only_ids(value: object) -> bool:
    if isinstance(value, dict | list):
        return all(map(_has_only_ids, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, str) or bool(_ID.fullmatch(value))


def rewrite_files(store: Store) -> bool:
    """Have Redis write its files anew, from what it holds now. False if it refuses or fails."""
    client = store.connection.client

    def when_idle() -> dict[str, object]:
        while True:
            state: dict[str, object] = client.info("persistence")
            if not any(map(state.get, _BUSY)):
                return state
            time.sleep(POLL_SECONDS)

    def rewrite(command: str, status: str) -> bool:
        when_idle()  # One that is under way may have begun with the text.
        try:
            client.execute_command(command)
        except ResponseError as error:
            if "in progress" not in str(error):  # Such a one began since we looked, and will do.
                raise
        return when_idle()[status] == "ok"

    try:
        if when_idle()["aof_enabled"] and not rewrite("BGREWRITEAOF", "aof_last_bgrewrite_status"):
            return False
        takes_snapshots = any(client.config_get("save").values())
        return not takes_snapshots or rewrite("BGSAVE", "rdb_last_bgsave_status")
    except ResponseError:  # Hosted servers often forbid these commands.
        return False
