"""Every key that Geiton keeps in Redis. Only ids that Geiton made, or hashes, appear in one."""

import hashlib

from geiton.settings import Settings
from geiton_server.corpus.tables import CorpusBackend, CorpusTables

PREFIX = "geiton:"
BROKER_PREFIX = "geiton-broker:"
"""Celery's keys. They hold only wake-up calls, so a backup needs none of them."""

CORPUS_PARTS = CorpusTables(CorpusBackend(), Settings()).names()
"""The type of each of the structures that hold a corpus."""

FORMAT = f"{PREFIX}format"
DEMO_MADE = f"{PREFIX}demo-made"
MIGRATING = f"{PREFIX}migrating"
"""The models that are being brought into today's format. Until then, `MODEL_IDS` lacks them."""
MODEL_IDS = f"{PREFIX}models"
OPEN_JOBS = f"{PREFIX}jobs:open"
LISTED_JOBS = f"{PREFIX}jobs:listed"
JOB_COUNTER = f"{PREFIX}jobs:counter"
JOB_OUTCOMES = f"{PREFIX}jobs:outcomes"
WORKERS = f"{PREFIX}workers"
TOKENS = f"{PREFIX}tokens"
EVENTS = f"{PREFIX}events"
WEBHOOKS = f"{PREFIX}webhooks"
RECEIPTS = f"{PREFIX}receipt:"
DELIVERIES = f"{PREFIX}deliveries"
HELD_ENTRIES = f"{PREFIX}held:entries"
"""The size and account of each job's file; the next two have their totals and when each expires."""
HELD_TOTALS = f"{PREFIX}held:totals"
HELD_UNTIL = f"{PREFIX}held:until"


def blob(blob_id: str) -> str:
    return f"{PREFIX}blob:{blob_id}"


def file(file_id: str) -> str:
    return f"{PREFIX}file:{file_id}"


def job(job_id: str) -> str:
    return f"{PREFIX}job:{job_id}:record"


def job_lease(job_id: str) -> str:
    return f"{PREFIX}job:{job_id}:lease"


def job_progress(job_id: str) -> str:
    return f"{PREFIX}job:{job_id}:progress"


def delivery_turn(webhook_id: str) -> str:
    return f"{DELIVERIES}:{webhook_id}"


def receipt(idempotency_key: str) -> str:
    hashed = hashlib.sha256(idempotency_key.encode(errors="surrogatepass")).hexdigest()
    return f"{RECEIPTS}{hashed}"


class ModelKeys:
    """One model's keys. They go by its id, so that a name used again starts clean."""

    def __init__(self, model_id: str) -> None:
        self.record = f"{PREFIX}model:{model_id}"
        self.journal = f"{self.record}:journal"
        self.replaced = f"{self.record}:replaced"
        self.readers = f"{self.record}:readers"
        self.change_counter = f"{self.record}:change-counter"
        self.state = f"{self.record}:state"
        self.version_counter = f"{self.record}:version-counter"
        self.refits = f"{self.record}:refits"
        self.versions = f"{self.record}:versions"
        self.aliases = f"{self.record}:aliases"
        self.curve = f"{self.record}:curve"
        self.requests = f"{self.record}:requests"
        self.request_queue = f"{self.record}:request-queue"
        self.compared_requests = f"{self.record}:compared-requests"
        self.tool_stamps = f"{self.record}:tool-stamps"
        self.tool_stamp_index = f"{self.record}:tool-stamp-index"
        self.tool_guesses = f"{self.record}:tool-guesses"
        self.tool_cuts = f"{self.record}:tool-cuts"
        self.collection = f"{self.record}:collection"
        self.collecting = f"{self.record}:collecting"
        self.blobs = f"{self.record}:blobs"
        self.jobs = f"{self.record}:jobs"
        # Deleting a model deletes the key in each attribute.
        vars(self).update({f"corpus {part}": self.corpus(part) for part in CORPUS_PARTS})

    def lasting(self) -> dict[str, str]:
        """Give the type of each key that a backup carries, amendments aside."""
        return {
            **dict.fromkeys([self.record, self.version_counter, self.change_counter], "strings"),
            **dict.fromkeys([self.tool_guesses, self.collection], "strings"),
            **{self.corpus(name): kind for name, kind in CORPUS_PARTS.items()},
            **dict.fromkeys([self.journal, self.curve], "lists"),
            **dict.fromkeys([self.blobs, self.compared_requests], "sets"),
            **dict.fromkeys([self.state, self.refits, self.aliases, self.requests], "hashes"),
            **dict.fromkeys([self.tool_stamps, self.tool_cuts], "hashes"),
            **dict.fromkeys(
                [self.versions, self.request_queue, self.tool_stamp_index], "sorted_sets"
            ),
        }

    def corpus(self, part: str) -> str:
        return f"{self.record}:corpus:{part}"

    def amendments(self, refit: int) -> str:
        return f"{self.record}:amendments:{refit}"

    def waiting_job(self, kind: str) -> str:
        return f"{self.record}:waiting:{kind}"
