from flask import Response
from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST

from geiton.errors import UnavailableError
from geiton.server.storage.kinds import QUEUES
from geiton_service.http import monitoring
from geiton_service.http.access import needs, public
from geiton_service.http.context import store
from geiton_service.http.description import TEXT, documented
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import returns

blueprint = Blueprint("health", __name__, description="Whether the service is up, and its metrics.")


class Health(Struct):
    status: str


@blueprint.get("/health")
@public
@returns(Health, example={"status": "ok"})
def health() -> Health:
    """Tell that this process is up"""
    return Health("ok")


@blueprint.get("/ready")
@public
@returns(Health, example={"status": "ready"})
def ready() -> Health:
    """Tell that Redis answers, and that a task has just run on each queue"""
    staffed = store().leases.staffed_queues()
    if unstaffed := [queue for queue in QUEUES if queue not in staffed]:
        raise UnavailableError(
            f"No worker runs tasks for: {', '.join(unstaffed)}. Start one with `geiton worker`."
        )
    return Health("ready")


@blueprint.get("/metrics")
@needs("tag")
@documented({"text/plain": TEXT})
def metrics() -> Response:
    """Give metrics for Prometheus"""
    return Response(monitoring.exposition(store()), content_type=CONTENT_TYPE_LATEST)
