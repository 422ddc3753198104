"""Real processes that are killed, frozen and starved. benchmarks/faults runs this at length."""

import signal
import sys

import httpx
import pytest

from benchmarks.cluster import Cluster, wait_for
from benchmarks.faults.run import run
from geiton_server.storage.jobs import MAX_ATTEMPTS
from tests.fixtures import Api

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")


def client(url):
    return Api(httpx.Client(base_url=url, timeout=60, trust_env=False))


def with_import(body):
    """Give a worker whose import jobs first run this."""
    return f"""
import os, pathlib, time
from geiton_worker.tasks import TASKS
def imported(run, real=TASKS["import"], **options):
    {body}
    real(run, **options)
TASKS["import"] = imported
"""


def test_nothing_is_lost_or_doubled_under_every_kind_of_fault(tmp_path):
    report = run(tmp_path, count=9, seed=1)
    assert report["broken_promises"] == []
    assert len(report["faults"]) == 9
    assert min(report["answers"], report["versions_served"], *report["jobs"].values()) > 0


def test_a_job_that_keeps_killing_its_worker_fails_and_others_go_on(tmp_path):
    with Cluster(tmp_path, {"GEITON_LEASE_SECONDS": "2"}) as cluster:
        api = client(cluster.add_api())
        cluster.add_worker("short", with_import('run.job.file.name == "bad.txt" and os.abort()'))
        model = api.create()
        bad, good = api.send(model, "Ένα.", "bad.txt"), api.send(model, "Δύο.", "good.txt")
        assert f"interrupted {MAX_ATTEMPTS} times" in api.ended(bad)["error"]
        assert api.result(good)["added"] == 1


def test_a_worker_whose_job_ends_during_an_outage_takes_the_next(tmp_path):
    with Cluster(tmp_path, {"GEITON_LEASE_SECONDS": "2"}) as cluster:
        api = client(cluster.add_api())
        outage = tmp_path / "outage"
        until_outage = f"while not pathlib.Path({str(outage)!r}).exists(): time.sleep(0.05)"
        prelude = (
            with_import(until_outage) + "import geiton_worker.runs as r; r.PATIENCE_SECONDS = 0"
        )
        worker = cluster.add_worker("short", prelude)
        job = api.send(api.create(), "Ένα.", "a.txt")
        wait_for(lambda: job["id"] in worker.log.read_text(), "the job to start")
        cluster.redis.process.kill()
        outage.touch()
        wait_for(lambda: "will run again" in worker.log.read_text(), "the job to be given up")
        worker.child.wait(1)  # Long enough for it to acknowledge the message.
        cluster.redis.start()
        assert api.result(job)["added"] == 1
        assert worker.child.running


def test_a_worker_that_takes_no_calls_exits_to_be_replaced(tmp_path):
    deafen = """
import kombu.transport.virtual as virtual, geiton_worker.chores as chores
virtual.QoS.can_consume = lambda self: False
chores.MAX_MISSED_CALLS = 1
"""
    with Cluster(tmp_path) as cluster:
        api, worker = client(cluster.add_api()), cluster.add_worker("short", deafen)
        api.send(api.create(), "Ένα.", "a.txt")
        assert worker.child.process.wait(120) == 1
        assert "no longer takes calls" in worker.log.read_text()


def test_a_worker_that_is_told_to_stop_first_finishes_its_job(tmp_path):
    gate = tmp_path / "gate"
    with Cluster(tmp_path) as cluster:
        api = client(cluster.add_api())
        waiting = f"while not pathlib.Path({str(gate)!r}).exists(): time.sleep(0.05)"
        worker = cluster.add_worker("short", with_import(waiting))
        job = api.send(api.create(), "Ένα.", "a.txt")
        wait_for(lambda: job["id"] in worker.log.read_text(), "the job to start")
        worker.child.process.send_signal(signal.SIGTERM)
        worker.child.wait(1)
        assert worker.child.running
        gate.touch()
        assert (api.ended(job)["state"], api.ended(job)["attempt"]) == ("succeeded", 1)
        assert worker.child.process.wait(60) == 0
