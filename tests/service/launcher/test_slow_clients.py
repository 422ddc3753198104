"""A real API process, and clients that stall, trickle or hang up."""

import socket
import time
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx
import pytest

from geiton_server.storage.store import Store
from tests.fixtures import Service
from tests.service.launcher.running import running

PATIENCE = 4
TEXT = "Η γάτα τρώει ψάρι. ".encode() * 50


@pytest.fixture(scope="module")
def api(redis_server, sample_model, tmp_path_factory):
    Store(redis_server.url).connection.client.flushall()
    service = Service(redis_server.url)
    service.install(service.create("el"), sample_model)

    def start(cleanup, seconds):
        log = tmp_path_factory.mktemp("api") / "log"
        variables = {"GEITON_REDIS_URL": redis_server.url, "GEITON_CLIENT_SECONDS": str(seconds)}
        command = running(log, "api", "--port", 0, "--workers", 1, **variables)
        return cleanup.enter_context(command)

    with ExitStack() as cleanup:
        yield start(cleanup, 600), start(cleanup, PATIENCE)


def connect(process, *sent):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(120)
    client.connect(("127.0.0.1", urlsplit(process.url()).port))
    client.sendall(b"".join(sent))
    return client


def head(path, length, kind="text/plain"):
    fields = f"Host: 127.0.0.1\r\nContent-Type: {kind}\r\nContent-Length: {length}"
    return f"POST /v1/models/el/{path} HTTP/1.1\r\n{fields}\r\n\r\n".encode()


def everything(client):
    received = b""
    with suppress(ConnectionResetError):
        while piece := client.recv(1 << 16):
            received += piece
    return received


def test_an_idle_connection_outlasts_the_clients_own_limit(api):
    with closing(HTTPConnection(urlsplit(api[1].url()).netloc)) as connection:
        for pause in (0, httpx.Limits().keepalive_expiry + 1.5):
            time.sleep(pause)
            connection.request("GET", "/health")
            with connection.getresponse() as reply:
                assert (reply.status, bool(reply.read())) == (200, True)


def test_two_hundred_stalled_clients_hold_up_nobody(api):
    patient, _ = api
    stalls = [
        b"",
        b"GET /health HTTP/1.1\r\nHost: 127",
        head("tag", 100),
        head("corpus", 100) + b"A",
    ]
    with ExitStack() as cleanup:
        for stall in stalls * 50:
            cleanup.enter_context(connect(patient, stall))
        with httpx.Client(base_url=patient.url(), timeout=120, trust_env=False) as http:
            assert http.get("/health").is_success
            assert http.post("/v1/models/el/tag", json={"text": "Ναι."}).is_success


def test_a_client_that_stalls_or_trickles_is_cut_off(api):
    _, hasty = api
    with connect(hasty, head("tag", 100)) as silent, connect(hasty, b"GET /") as trickling:
        with pytest.raises(OSError, match=r"Broken pipe|reset"):  # noqa: PT012
            for _ in range(400):
                trickling.sendall(b"a")
                time.sleep(0.25)
        silent.settimeout(40)  # Less than an idle connection is kept for.
        assert b"came too slowly" in everything(silent)
    assert "Traceback" not in hasty.output


def test_a_client_that_stops_reading_is_cut_off(api):
    _, hasty = api
    body = TEXT * 250
    with connect(hasty, head("tag?alternatives=3", len(body)), body) as client:
        first = client.recv(1000)
        time.sleep(PATIENCE * 2)
        promised = int(first.lower().partition(b"content-length: ")[2].split()[0])
        assert len(first + everything(client)) < promised


MULTIPART = (
    b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\n%s\r\n--x--\r\n'
)


@pytest.mark.parametrize(
    ("kind", "body"), [("text/plain", TEXT), ("multipart/form-data; boundary=x", MULTIPART % TEXT)]
)
def test_a_body_shorter_than_its_length_changes_nothing(api, kind, body):
    patient, _ = api

    def send(length):
        with connect(patient, head("corpus", length, kind), body) as client:
            client.shutdown(socket.SHUT_WR)
            return everything(client)

    def jobs():
        return len(httpx.get(f"{patient.url()}/v1/jobs", trust_env=False).json()["jobs"])

    before = jobs()
    assert send(len(body) + 1).startswith(b"HTTP/1.1 400")
    assert jobs() == before
    assert send(len(body)).startswith(b"HTTP/1.1 202")
    assert jobs() == before + 1


def test_a_request_that_is_too_long_to_read_gets_a_problem_document(api):
    reply = httpx.get(f"{api[0].url()}/v1/models", params={"q": "α" * 2000}, trust_env=False)
    assert (reply.status_code, reply.headers["Content-Type"]) == (414, "application/problem+json")
    assert "too large" in reply.json()["detail"]
