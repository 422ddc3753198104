"""The faults. Each breaks something, checks what must hold meanwhile, and mends it."""

import random
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import httpx

from benchmarks.cluster import Cluster, Part, wait_for
from benchmarks.faults.traffic import MODEL, PROBE, Traffic
from geiton_server.storage.connection import OUTAGES

QUICK_SECONDS = 5


class Faults:
    def __init__(self, cluster: Cluster, traffic: Traffic, rng: random.Random) -> None:
        self._cluster, self._traffic, self._rng = cluster, traffic, rng
        self._broken = traffic.ledger.faults.append
        self.longest_rerun = 0.0
        """The most seconds between a worker's death and its job's next attempt."""
        self.kinds: list[Callable[[], None]] = [
            self.kill_worker,
            self.kill_worker_child,
            self.kill_training,
            self.freeze_training,
            self.kill_api,
            self.kill_redis,
            self.fill_redis,
            self.fail_over,
            self.cut_upload,
        ]

    def kill_worker(self) -> None:
        self._rng.choice(self._cluster.workers)[0].signal(signal.SIGKILL)

    def kill_worker_child(self) -> None:
        self._rng.choice(self._cluster.workers)[0].kill_children()

    def kill_training(self) -> None:
        worker, job_id, attempt = self._catch_training()
        killed = time.monotonic()
        worker.signal(signal.SIGKILL)
        wait_for(lambda: self._job(job_id)["attempt"] > attempt, "the job to run again")
        self.longest_rerun = max(self.longest_rerun, time.monotonic() - killed)

    def freeze_training(self) -> None:
        """Hold a worker until another has done its job, then let it try to commit too."""
        worker, job_id, _ = self._catch_training()
        self._traffic.finish(job_id)
        lines = worker.log.read_text().count(job_id)
        worker.signal(signal.SIGCONT)
        wait_for(lambda: worker.log.read_text().count(job_id) > lines, "the worker to come round")

    def kill_api(self) -> None:
        place = self._rng.randrange(len(self._cluster.apis))
        (api, _), client = self._cluster.apis[place], self._traffic.clients[place]
        self._traffic.excused.add(client)
        if self._rng.random() < 0.5:
            api.kill_children()
        else:
            api.child.kill()
            api.start()
        wait_for(lambda: self._traffic.tag(client), "the API to come back")
        self._traffic.excused.discard(client)

    def kill_redis(self) -> None:
        self._cluster.redis.process.kill()
        self._cluster.redis.process.wait()
        self._check_outage("down")
        self._cluster.redis.start()

    def fill_redis(self) -> None:
        client = self._cluster.store.connection.client
        wait_for(lambda: self._try(lambda: client.config_set("maxmemory", 1)), "Redis")
        self._check_outage("full")
        client.config_set("maxmemory", 0)

    def fail_over(self) -> None:
        """Every API must write again while the old primary is still there, as a replica."""
        with self._cluster.failover():
            for client in self._traffic.clients:
                write = partial(client.put, MODEL, json={"seed": 0})
                wait_for(lambda: write().is_success, "writes to work again", 30)  # noqa: B023
            self._traffic.finish(self._traffic.submit("tag", **PROBE))

    def cut_upload(self) -> None:
        """Hang up in the middle of a file. The final count of sentences shows if any got in."""
        url = self._rng.choice(self._traffic.clients).base_url
        body = "Αυτό δεν πρέπει να μπει. ".encode() * 200
        fields = f"Host: {url.host}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}"
        with socket.create_connection((url.host, url.port), 60) as connection:
            connection.sendall(f"POST {MODEL}/corpus HTTP/1.1\r\n{fields}\r\n\r\n".encode())
            connection.sendall(body[: self._rng.randrange(len(body))])
            connection.shutdown(socket.SHUT_WR)
            if not (reply := connection.recv(12)).endswith((b"400", b"503")):
                self._broken(f"An upload that was cut off got {reply!r}.")

    def _check_outage(self, state: str) -> None:
        for client in self._traffic.clients:
            self._traffic.tag(client)
            reply = client.put(MODEL, json={"seed": 0})
            if reply.status_code != 503 or "Retry-After" not in reply.headers:
                self._broken(f"With Redis {state}, a write got {reply.status_code}.")
            if reply.elapsed.total_seconds() > QUICK_SECONDS:
                self._broken(f"With Redis {state}, a write took {reply.elapsed}.")
        time.sleep(self._rng.uniform(0.2, 1.5))

    def _catch_training(self) -> tuple[Part, str, int]:
        """Stop a worker in the middle of a training job."""
        trainers = [worker for worker, queue in self._cluster.workers if queue == "long"]
        while True:
            job_id = self._traffic.submit("train", promote="always")
            worker = wait_for(
                lambda: next((w for w in trainers if job_id in w.log.read_text()), None),  # noqa: B023
                "training to start",
            )
            worker.signal(signal.SIGSTOP)
            time.sleep(0.1)  # A commit that was already on its way may still land.
            if (job := self._job(job_id))["state"] == "running":
                return worker, job_id, job["attempt"]
            worker.signal(signal.SIGCONT)

    def _job(self, job_id: str) -> dict:
        return self._traffic.send("GET", f"/v1/jobs/{job_id}").json()

    def _try(self, action: Callable[[], object]) -> object:
        with suppress(httpx.HTTPError, *OUTAGES):
            return action()
        return None
