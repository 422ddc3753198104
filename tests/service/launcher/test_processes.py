"""Real API processes: their shared readiness, and what they do with a connection."""

import os
import signal
import socket
from contextlib import ExitStack

import httpx
import pytest

from geiton_service.launcher.gunicorn_app import WORKING_THREADS
from geiton_service.launcher.redis_server import RedisServer
from tests.fixtures import Service, eventually
from tests.service.launcher.running import processes, running
from tests.service.launcher.test_slow_clients import connect, everything, head


@pytest.fixture(scope="module")
def redis(tmp_path_factory, sample_model):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        service = Service(server.url)
        service.install(service.create("el"), sample_model)
        yield server


@pytest.fixture(scope="module")
def api(redis, tmp_path_factory):
    log = tmp_path_factory.mktemp("api") / "log"
    with running(log, "api", "--port", 0, "--workers", 2, GEITON_REDIS_URL=redis.url) as process:
        yield process


def fresh(api, method, path, **options):
    """Send a request on a new connection, which any of the processes may take."""
    return httpx.request(method, api.url() + path, timeout=120, trust_env=False, **options)


def test_a_cold_process_leaves_the_connections_to_a_warm_one(api, redis):
    def workers():
        master = api.child("gunicorn_app")
        return {pid for pid, (parent, _) in processes().items() if parent == master}

    api.url()
    redis.stop()  # Each had loaded the model by the time that the API said it was ready.
    try:
        before = workers()
        os.kill(min(before), signal.SIGKILL)
        eventually(lambda: workers() - before)
        for _ in range(20):
            assert fresh(api, "GET", "/ready/tagging").is_success
            assert fresh(api, "POST", "/v1/models/el/tag", json={"text": "Ναι."}).is_success
        os.kill(max(before), signal.SIGKILL)
        eventually(lambda: not workers() & before)
        assert fresh(api, "GET", "/ready/tagging").status_code == 503
        assert fresh(api, "GET", "/health").is_success
    finally:
        redis.start()
    eventually(lambda: fresh(api, "GET", "/ready/tagging").is_success)


def test_probes_are_answered_while_every_working_thread_waits(redis, tmp_path):
    url = f"{redis.url}?socket_timeout=600"
    with ExitStack() as cleanup:
        command = running(
            tmp_path / "log", "api", "--port", 0, "--workers", 1, GEITON_REDIS_URL=url
        )
        api = cleanup.enter_context(command)
        assert fresh(api, "GET", "/ready/tagging").is_success
        redis.process.send_signal(signal.SIGSTOP)
        cleanup.callback(redis.process.send_signal, signal.SIGCONT)
        for _ in range(3 * WORKING_THREADS):
            cleanup.enter_context(connect(api, head("tag", 1), b"a"))
        for path in ("/health", "/ready/tagging"):
            assert fresh(api, "GET", path).is_success


def test_pipelined_requests_and_replies_without_a_body_arrive_in_order(api):
    def request(line, *fields):
        return "\r\n".join([f"{line} HTTP/1.1", "Host: 127.0.0.1", *fields, "", ""]).encode()

    with connect(api, request("HEAD /health")) as client:
        assert client.recv(4096).endswith(b"\r\n\r\n")
        client.sendall(request("GET /nothing") + request("GET /health", "Connection: close"))
        _, *replies = everything(client).split(b"HTTP/1.1 ")
    assert [reply[:3] for reply in replies] == [b"404", b"200"]


def test_a_client_that_waits_for_leave_to_send_its_body_gets_it(api):
    asking = head("tag", 3).replace(b"Host:", b"Expect: 100-continue\r\nHost:")
    with connect(api, asking) as client:
        assert client.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
        client.sendall(b"Yes")
        client.shutdown(socket.SHUT_WR)
        assert everything(client).startswith(b"HTTP/1.1 200")
