"""An accepted job is neither lost nor applied twice."""

import time

import pytest

from geiton_server.storage import keys
from geiton_server.storage.jobs import MAX_ATTEMPTS, LeaseLostError
from geiton_server.storage.store import Store
from geiton_worker import runner
from geiton_worker.chores import sweep
from geiton_worker.runs import Run
from geiton_worker.tasks import TASKS
from tests.fixtures import Service, eventually

TEXT = "Η γάτα κοιμάται."


def lose_worker(store, job):
    """Do what time does to the lease of a worker that has died."""
    store.connection.client.delete(keys.job_lease(job.id))


def state(service, job):
    return service.get(f"/v1/jobs/{job['id']}")["state"]


def test_a_held_job_cannot_be_claimed_again(service, store):
    service.send(service.create(), TEXT, "a.txt")
    assert store.leases.claim_next("short").attempt == 1
    assert store.leases.claim_next("short") is None


def test_a_worker_that_was_taken_for_dead_cannot_commit(service, store):
    model = service.create()
    job = service.send(model, TEXT, "a.txt")
    frozen = store.leases.claim_next("short")
    data = store.blobs.read(frozen.file.blob)
    lose_worker(store, frozen)
    second = store.leases.claim_next("short")
    with pytest.raises(LeaseLostError):
        TASKS["import"](Run(store, frozen))
    assert service.get(f"/v1/models/{model}")["revision"] == 0
    TASKS["import"](Run(store, second))
    assert (state(service, job), data) == ("succeeded", TEXT.encode())
    assert service.get(f"/v1/models/{model}")["revision"] == 1


def test_a_job_that_keeps_killing_its_worker_fails_with_a_reason(service, store):
    job = service.send(service.create(), TEXT, "a.txt")
    for _ in range(MAX_ATTEMPTS):
        lose_worker(store, store.leases.claim_next("short"))
    assert store.leases.claim_next("short") is None
    assert f"interrupted {MAX_ATTEMPTS} times" in service.ended(job)["error"]


def test_the_sweeper_wakes_a_worker_for_a_job_whose_call_was_lost(service):
    calls = []
    store = Store(service.url, wake=calls.append)

    def sweep_staffed_queue():
        store.leases.report_worker("short")
        sweep(store, "short")

    sweep_staffed_queue()
    service.send(service.create(), TEXT, "a.txt")
    sweep_staffed_queue()
    job = store.leases.claim_next("short")
    sweep_staffed_queue()
    assert calls == ["short"]
    lose_worker(store, job)
    sweep_staffed_queue()
    assert calls == ["short", "short"]


def test_the_sweeper_wakes_a_queue_that_has_run_no_task_lately(service):
    calls = []
    sweep(Store(service.url, wake=calls.append), "short")
    assert calls == ["short"]


def test_a_running_job_keeps_its_lease_and_shows_its_progress(service):
    job = service.send(service.create(), TEXT, "a.txt")
    store = Store(service.url, lease_seconds=2)
    run = Run(store, store.leases.claim_next("short"))
    with run.leased():
        run.report(0.4, "thinking")
        lose_worker(store, run.job)
        eventually(lambda: service.get(f"/v1/jobs/{job['id']}")["progress"] == 0.4)
        assert store.leases.runnable("short") == []


def test_cancelling_stops_a_running_job_and_nothing_takes_effect(service, store, monkeypatch):
    model = service.create()
    job = service.send(model, TEXT, "a.txt")

    def work_until_told(run, **_):
        service.delete(f"/v1/jobs/{job['id']}")
        for _ in range(2000):
            run.report(0.5, "working")
            time.sleep(0.05)
        pytest.fail("the job was never told")

    monkeypatch.setitem(TASKS, "import", work_until_told)
    runner.run_next(store, "short")
    assert state(service, job) == "cancelled"
    assert not store.connection.client.keys(keys.blob("*"))


def test_a_finished_job_cannot_be_cancelled(service):
    job = service.ended(service.send(service.create(), TEXT, "a.txt"))
    assert "already succeeded" in service.delete(f"/v1/jobs/{job['id']}", status=409)["detail"]


def test_a_crash_fails_the_job_without_showing_its_insides(service, monkeypatch):
    monkeypatch.setitem(TASKS, "import", lambda run, **_: {}["secret"])
    error = service.ended(service.send(service.create(), TEXT, "a.txt"))["error"]
    assert "KeyError" in error
    assert "secret" not in error


def test_training_waits_for_earlier_imports_and_trainings_of_its_model_only(service, store):
    first, second = service.create(), service.create()
    service.send(first, TEXT, "a.txt")
    jobs = [
        service.post("/v1/jobs", {"kind": "train", "model": m}) for m in (first, second, second)
    ]
    assert [ticket.id for ticket in store.leases.runnable("long")] == [jobs[1]["id"]]


def test_tagging_does_not_wait_for_training(service, store, el):
    service.post("/v1/jobs", {"kind": "train", "model": el})
    store.leases.claim_next("long")
    job = service.post("/v1/jobs", {"kind": "tag", "model": el, "text": TEXT})
    service.work("short")
    assert state(service, job) == "succeeded"


def test_too_many_waiting_jobs_are_refused(redis_url):
    service = Service(redis_url, max_queued_jobs=1)
    body = {"kind": "train", "model": service.create()}
    service.post("/v1/jobs", body)
    reply = service.http.post("/v1/jobs", json=body)
    assert (reply.status_code, "Retry-After" in reply.headers) == (429, True)
    assert "GEITON_MAX_QUEUED_JOBS" in reply.json()["detail"]


def test_finished_jobs_and_their_files_expire(service, store, el):
    job = service.ended(service.post("/v1/jobs", {"kind": "tag", "model": el, "text": TEXT}))
    client, stored = store.connection.client, store.jobs.get(job["id"])
    for key in (keys.job(stored.id), keys.blob(stored.output.blobs[0].id)):
        assert 0 < client.ttl(key) <= service.config.job_seconds
        client.delete(key)
    store.jobs.forget_expired()
    assert service.get("/v1/jobs")["jobs"] == []
    assert not client.exists(keys.LISTED_JOBS)


def test_deleting_a_model_leaves_nothing_of_it(service, store, el):
    service.upload(el, TEXT, "a.txt")
    (request,) = service.claim(el, "eleni")
    service.answer(request, "eleni", ["ADV"] * len(request["targets"]))
    service.work()
    job = service.send(el, "Άλλο κείμενο.", "b.txt")
    service.delete("/v1/models/el")
    assert state(service, job) == "cancelled"
    client = store.connection.client
    # A claim's reservation lapses by itself within seconds.
    eventually(lambda: client.keys("geiton:model*") + client.keys(keys.blob("*")) == [])
    service.post(f"/v1/models/{service.create('el')}/tag", {"text": TEXT}, status=409)
