"""A job as a reply, for every route that starts or shows one."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from geiton.server.storage.jobs import Job, State
from geiton_service.http.context import store
from geiton_service.http.replies import Reply
from geiton_worker.logs import log

EXAMPLE = {
    **{"id": "5f0c1e9a7b3d42c86a10", "kind": "train", "model": "el", "state": "queued"},
    **{"progress": 0, "step": None, "result": None, "error": None, "output": None},
    **{"parameters": {}, "background": False, "attempt": 0, "created": "2026-05-04T09:30:00Z"},
    **{"started": None, "finished": None},
}


class JobStatus(Struct, kw_only=True):
    """A job. `progress` runs from 0 to 1; `output` is the address of its file, if it has one."""

    id: str
    kind: str
    model: str
    state: State
    progress: float
    step: str | None
    result: dict[str, Any] | None
    error: str | None
    output: str | None
    parameters: dict[str, Any]
    background: bool
    attempt: int
    created: datetime
    started: datetime | None
    finished: datetime | None


def status(job: Job) -> JobStatus:
    progress, step = store().jobs.progress(job)
    shared = {f: getattr(job, f) for f in JobStatus.__struct_fields__ if f in Job.__struct_fields__}
    shared["output"] = f"/v1/jobs/{job.id}/output" if job.output else None
    return JobStatus(**shared, progress=progress, step=step)


def accepted(job: Job) -> Reply:
    log.info("job submitted", job_id=job.id, kind=job.kind, model=job.model)
    return Reply(status(job), 202, {"Location": f"/v1/jobs/{job.id}"})
