"""With a proxy in the environment, a request for this machine goes straight to it.

Any other goes through the proxy, and one that cannot be used gives a clear error.
"""

import json
import re
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner
from werkzeug import Request, Response

from geiton.catalog.downloads import repository
from geiton.errors import GeitonError, UnavailableError
from geiton.network import http_client
from geiton_service import client as client_module
from geiton_service.cli import geiton, servers
from geiton_service.client import Client
from geiton_service.integrations.label_studio.connector import LabelStudio
from geiton_service.launcher import service as launcher
from geiton_service.launcher.supervisor import Supervisor
from geiton_worker.chores import deliver_all
from geiton_worker.config import Config
from tests.fixtures import Service
from tests.service.integrations.loopback import listening


class Recorder:
    """A server that answers anything, and keeps the requests' headers."""

    def __init__(self):
        self.seen = []

    @Request.application
    def __call__(self, request):
        self.seen.append(dict(request.headers))
        return Response('{"tokens": [], "next": null}', content_type="application/json")


@pytest.fixture
def target():
    with listening(recorder := Recorder()) as recorder.url:
        yield recorder


@pytest.fixture(autouse=True)
def no_other_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture(params=["HTTP_PROXY", "all_proxy"])
def proxy(request, monkeypatch):
    with listening(recorder := Recorder()) as url:
        monkeypatch.setenv(request.param, url)
        yield recorder


def command(url, _):
    environment = {"GEITON_URL": url, "GEITON_TOKEN": "secret"}
    assert CliRunner().invoke(geiton, ["token", "list"], env=environment).exit_code == 0


def label_studio(url, _):
    with LabelStudio(url, "secret") as studio:
        studio.request("GET", "/api/projects/")


def webhook(url, redis_url):
    service = Service(redis_url, webhook_hosts="127.0.0.1")
    service.post("/v1/webhooks", {"url": url, "events": ["job.finished"]})
    service.upload(service.create(), "Η γάτα.", "a.txt")
    deliver_all(service.store, service.config)


def wait_for_start(url, _):
    with Supervisor(1) as supervisor, pytest.raises(SystemExit):
        launcher._serve(supervisor, url, "/health", sys.exit)


def first_example(url, _):
    assert "--noproxy '*'" in servers._example(url, Config())


def health_check(url, _):
    dockerfile = (Path(__file__).parents[2] / "Dockerfile").read_text()
    check = json.loads(re.search(r"^ +CMD (.+)", dockerfile, re.MULTILINE)[1])[-1]
    subprocess.run([sys.executable, "-c", check.replace("http://127.0.0.1:8000", url)], check=True)


@pytest.mark.parametrize(
    "send", [command, label_studio, webhook, wait_for_start, first_example, health_check]
)
def test_no_request_for_loopback_goes_to_the_proxy(proxy, target, redis_url, send):
    send(target.url, redis_url)
    assert (len(target.seen), proxy.seen) == (1, [])


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST", "127.1", "[::ffff:127.0.0.1]"])
def test_other_names_of_this_machine_count_too(proxy, target, host, monkeypatch):
    monkeypatch.setattr(client_module, "FIRST_CONTACT_SECONDS", 0)
    # Not every machine can connect by each name.
    with (
        Client(target.url.replace("127.0.0.1", host), "secret") as client,
        suppress(UnavailableError),
    ):
        client.request("GET", "/v1/tokens")
    assert proxy.seen == []


def test_a_request_for_another_machine_still_goes_to_the_proxy(proxy):
    with http_client("http://geiton.invalid") as client:
        client.get("/health")
    assert [headers["Host"] for headers in proxy.seen] == ["geiton.invalid"]


class Socks(socketserver.StreamRequestHandler):
    """A SOCKS 5 proxy (RFC 1928, 1929) that notes each request, and itself plays the server."""

    def handle(self):
        read, write, proxy = self.rfile.read, self.wfile.write, self.server
        method = read(read(2)[1])[:1]
        if proxy.greeting is not None:
            write(proxy.greeting)
            read(1)
            return
        write(b"\x05" + method)
        if method == b"\x02":
            is_known = (read(read(2)[1]), read(read(1)[0])) == (b"anna", b"hunter2")
            write(b"\x01\x00" if is_known else b"\x01\x01")
            if not is_known:
                return
        host, port = read(read(5)[4]).decode(), int.from_bytes(read(2))
        write(b"\x05\x00\x00\x01" + bytes(6))
        while self.rfile.readline().strip():
            pass
        proxy.seen.append((host, port))
        body = b'{"tokens": [], "next": null}'
        write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


@pytest.fixture
def socks(monkeypatch):
    monkeypatch.setattr(client_module, "FIRST_CONTACT_SECONDS", 0)
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as server:
        server.seen, server.greeting = [], None
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download(url, _):
    with repository(url, "UD_Greek-GDT") as client:
        client.get("README.md")


def call(url, _):
    with Client(url) as client:
        client.request("GET", "/v1/tokens")


@pytest.mark.parametrize("send", [command, label_studio, download])
@pytest.mark.parametrize("start", ["socks5://", "socks5h://anna:hunter2@"])
def test_a_socks_proxy_carries_requests_for_other_machines(socks, target, monkeypatch, start, send):
    monkeypatch.setenv("ALL_PROXY", start + socks.address)
    send("http://geiton.invalid:8000", None)
    send(target.url, None)
    assert (socks.seen, len(target.seen)) == ([("geiton.invalid", 8000)], 1)


@pytest.mark.parametrize("send", [call, label_studio, download])
@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("socks4://anna:hunter2@{socks}", "ALL_PROXY or all_proxy cannot be used"),
        ("socks://{socks}", "socks5://HOST:PORT"),
        ("http://anna:hunter2@127.0.0.1:port", "cannot be used"),
        ("http://127.0.0.1:99999", "cannot be used"),
        ("http://", "cannot be used"),
        ("socks5://eleni:hunter2@{socks}", "failed: Invalid username/password"),
        ("socks5://{closed}", r"the proxy 127.0.0.1:\d+ failed: .*refused"),
        ("anna:hunter2@{closed}", r"the proxy 127.0.0.1:\d+ failed: .*refused"),
    ],
)
def test_a_proxy_that_cannot_be_used_is_named(socks, monkeypatch, value, said, send):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("ALL_PROXY", value.format(socks=socks.address, closed=address))
        with pytest.raises(GeitonError, match=said) as raised:
            send("http://geiton.invalid", None)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    "greeting", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b""], ids=["http", "mute"]
)
def test_a_server_of_another_kind_is_not_taken_for_a_socks_proxy(socks, monkeypatch, greeting):
    socks.greeting = greeting
    monkeypatch.setenv("ALL_PROXY", f"socks5://{socks.address}")
    with (
        http_client("http://geiton.invalid", timeout=httpx.Timeout(60, connect=1)) as client,
        pytest.raises(httpx.ProxyError, match="does not answer as a SOCKS 5 proxy"),
    ):
        client.get("/health")


def test_a_list_of_exceptions_that_cannot_be_read_is_named(socks, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5://{socks.address}")
    monkeypatch.setenv("NO_PROXY", "localhost,[::1]")
    with pytest.raises(GeitonError, match="NO_PROXY or no_proxy cannot be used"):
        call("http://geiton.invalid", None)


@pytest.mark.parametrize(
    "variables", [{"NO_PROXY": "[::1]"}, {"NO_PROXY": "*", "ALL_PROXY": "socks4://127.0.0.1"}]
)
def test_a_setting_that_has_no_effect_is_no_error(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with http_client("http://geiton.invalid") as client:
        assert not client.trust_env
