"""With a proxy in the environment, a request for this machine goes straight to it."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner
from werkzeug import Request, Response

from geiton.errors import UnavailableError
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


@pytest.fixture(params=["HTTP_PROXY", "all_proxy"])
def proxy(request, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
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
