import base64
import hashlib
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec import structs

from geiton_server.storage import keys
from geiton_worker.chores import MAX_TRIES, deliver_all
from tests.fixtures import Service, another


class Receiver(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.calls = 204, []
        self.url = f"http://127.0.0.1:{self.server_port}/hook"

    def events(self):
        return [json.loads(body) for _, body in self.calls]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append(
            (self.headers, self.rfile.read(int(self.headers["Content-Length"])))
        )
        self.send_response(self.server.status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def service(redis_url, receiver):
    return Service(redis_url, webhook_hosts=f"127.0.0.1:{receiver.server_port}")


def deliver(service, config=None):
    """Deliver now, as if any pause had passed."""
    client = service.store.connection.client
    for key in client.keys(keys.delivery_turn("*")):
        client.delete(key)
    deliver_all(service.store, config or service.config)


def test_events_arrive_in_order_and_signed(service, receiver, el):
    secret = service.post("/v1/webhooks", {"url": receiver.url}, status=201)["secret"]
    job = service.ended(service.send(el, "Η γάτα κοιμάται.", "a.txt"))
    deliver(service)
    deliver(service)
    assert [event["type"] for event in receiver.events()] == ["job.finished", "requests.waiting"]
    assert receiver.events()[0]["data"]["id"] == job["id"]
    headers, body = receiver.calls[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.new(base64.b64decode(secret[6:]), signed, hashlib.sha256).digest()
    assert headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()
    assert service.get("/v1/webhooks")["webhooks"][0]["secret"] is None


def test_a_run_of_versions_is_one_event(service, receiver, el, sample_model):
    service.post("/v1/webhooks", {"url": receiver.url, "events": ["version.live"], "model": el})
    for model in (el, el, el, service.create()):
        service.install(model, another(sample_model))
    deliver(service)
    assert [(e["model"], e["data"]) for e in receiver.events()] == [
        (el, {"version": 4, "refit": 4})
    ]


def test_a_failed_delivery_is_retried_after_a_pause_and_not_redirected(
    service, receiver, el, sample_model
):
    service.post("/v1/webhooks", {"url": receiver.url})
    service.install(el, another(sample_model))
    receiver.status = 307
    deliver(service)
    assert "307" in service.get("/v1/webhooks")["webhooks"][0]["error"]
    assert len(receiver.calls) == 1
    receiver.status = 200
    deliver(service)
    first, second = (headers["webhook-id"] for headers, _ in receiver.calls)
    assert first == second
    assert service.get("/v1/webhooks")["webhooks"][0]["error"] is None


def test_an_event_that_never_arrives_is_given_up(service, receiver, el, sample_model):
    service.post("/v1/webhooks", {"url": receiver.url})
    service.install(el, another(sample_model))
    receiver.status = 500
    for _ in range(MAX_TRIES + 2):
        deliver(service)
    assert len(receiver.calls) == MAX_TRIES


def test_only_listed_hosts_get_webhooks(service, receiver, el, sample_model):
    unlisted = receiver.url.replace("127.0.0.1", "localhost")
    assert (
        "GEITON_WEBHOOK_HOSTS"
        in service.post("/v1/webhooks", {"url": unlisted}, status=422)["detail"]
    )
    service.post("/v1/webhooks", {"url": receiver.url})
    service.install(el, another(sample_model))
    deliver(service, structs.replace(service.config, webhook_hosts=""))
    assert receiver.calls == []
