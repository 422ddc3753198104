"""All of storage behind one object."""

from collections.abc import Callable

from geiton_server.storage import keys
from geiton_server.storage.access import Tokens
from geiton_server.storage.blobs import Blob, Blobs, Files
from geiton_server.storage.collections import Collections
from geiton_server.storage.connection import TIMEOUT_SECONDS, Connection, Transaction
from geiton_server.storage.corpora import DEFAULT_LIMITS, Corpora, CorpusLimits
from geiton_server.storage.jobs import Job, Jobs, Leases
from geiton_server.storage.models import Model, Models
from geiton_server.storage.quota import Quota
from geiton_server.storage.requests import Requests
from geiton_server.storage.taggers import DEFAULT_BYTES, Taggers
from geiton_server.storage.versions import Curves, Versions
from geiton_server.storage.webhooks import Webhooks


class Store:
    """Reads need nothing more. Writes take a transaction: `store.transact(lambda t: ...)`."""

    def __init__(
        self,
        url: str,
        *,
        wake: Callable[[str], None] = lambda queue: None,
        cached_models: int = 100,
        cached_model_bytes: int = DEFAULT_BYTES,
        max_queued_jobs: int = 1000,
        job_seconds: int = 7 * 24 * 3600,
        lease_seconds: float = 15,
        timeout_seconds: float = TIMEOUT_SECONDS,
        corpus_limits: CorpusLimits = DEFAULT_LIMITS,
    ) -> None:
        self.connection = connection = Connection(url, timeout_seconds)
        self.transact = connection.transact
        self.quota = quota = Quota(connection, corpus_limits.bytes)
        self.blobs = blobs = Blobs(connection, quota)
        self.files = Files(connection, blobs, quota)
        self.models = Models(connection)
        self.versions = Versions(connection, blobs, self.models)
        self.taggers = Taggers(
            connection, blobs, self.models, self.versions, cached_models, cached_model_bytes
        )
        self.curves = Curves(connection)
        self.requests = Requests(connection)
        self.collections = Collections(connection, self.versions)
        self.tokens = Tokens(connection)
        self.webhooks = Webhooks(connection)
        self.jobs = Jobs(
            connection,
            blobs,
            quota,
            wake=wake,
            abandon=self._abandon,
            max_open=max_queued_jobs,
            keep_seconds=job_seconds,
        )
        self.corpora = Corpora(connection, self.models, self.jobs, quota, corpus_limits)
        self.leases = Leases(connection, self.jobs, blobs, quota, lease_seconds)

    def delete_model(self, transaction: Transaction, model: Model) -> None:
        """Delete a model and all that goes by its name, so that a later one starts clean."""
        self.jobs.cancel_all(transaction, model)
        self._remove(transaction, model)

    def _abandon(self, transaction: Transaction, job: Job) -> None:
        """Remove the model that was made for a job, unless someone has begun to use it."""
        own = keys.ModelKeys(job.model_id)
        contents = own.lasting().keys() - {own.record, own.state}
        read = transaction.watch(own.record, keys.OPEN_JOBS, *contents)
        others = (t for t in self.jobs.open_tickets() if t.model_id == job.model_id)
        if read.exists(*contents) or any(ticket.id != job.id for ticket in others):
            return
        model = self.models.by_id(job.model_id)
        if model == Model(id=model.id, name=model.name, created=model.created):
            self._remove(transaction, model)

    def _remove(self, transaction: Transaction, model: Model) -> None:
        self.jobs.delete_finished(transaction, model)
        for item in self.quota.items_of(model.id):
            self.blobs.delete(transaction, Blob(item, 0))
        self.tokens.revoke_all(transaction, model.name)
        self.webhooks.remove_all(transaction, model.name)
        self.models.delete(transaction, model)
