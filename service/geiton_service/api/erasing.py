"""Making a corpus's removals final."""

from geiton_server.storage.connection import Transaction
from geiton_server.storage.erasing import last_change
from geiton_service.http.access import needs
from geiton_service.http.context import store
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import EXAMPLE, JobStatus, Reply, accepted, writes

blueprint = Blueprint("erasing", __name__, url_prefix="/v1", description="Making removals final.")


@blueprint.post("/models/<name>/corpus/erase")
@needs("admin")
@writes(JobStatus, 202, example={**EXAMPLE, "kind": "erase"})
def erase(transaction: Transaction, name: str) -> Reply:
    """Erase all that has been removed or taken back

    A job deletes that text, frees its space, and deletes the versions that hold it. If the live
    version is one of them, a refit takes its place. Those removals can then no longer be undone.
    """
    model = store().models.hold(transaction, store().models.get(name))
    parameters = {"through": last_change(store(), model)}
    return accepted(store().jobs.submit(transaction, "erase", model, parameters))
