"""The client against a scripted server, for the faults that a real one cannot be made to show."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from geiton.errors import ConflictError, GeitonError, InvalidInputError, UnavailableError
from geiton_service import client as client_module
from geiton_service.cli import geiton
from geiton_service.client import Client, route

HANG_UP = None


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers, body))
        if (reply := self.server.replies.pop(0)) is HANG_UP:
            return
        status, content = reply
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    do_POST = do_PUT = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.url, server.seen = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def job(state, **fields):
    return 200, {"id": "j1", "kind": "train", "model": "el", "state": state, "progress": 0} | fields


def test_a_write_is_repeated_whole_under_one_key(server, tmp_path):
    (tmp_path / "γάτα.txt").write_text("Η γάτα κοιμάται.", encoding="utf-8")
    server.replies = [HANG_UP, (503, {"detail": "Redis is down."}), (202, {"id": "j1"}), (200, {})]
    with Client(server.url, "secret\n") as client:
        assert client.request("POST", "/v1/files", file=tmp_path / "γάτα.txt") == {"id": "j1"}
        client.request("POST", "/v1/jobs", json={})
    keys = [headers["Idempotency-Key"] for _, headers, _ in server.seen]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert all("κοιμάται".encode() in body for _, _, body in server.seen[:3])
    assert server.seen[0][1]["Authorization"] == "Bearer secret"


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        ((409, {"detail": "Version 3 has an alias."}), ConflictError, "^Version 3 has an alias.$"),
        ((422, {"detail": "No such role."}), InvalidInputError, "No such role"),
        ((401, {"detail": "A token is needed."}), GeitonError, "GEITON_TOKEN"),
        ((500, b"<html>"), GeitonError, "answered 500 Internal Server Error"),
        ((200, b"<html>"), GeitonError, "does not answer as Geiton"),
    ],
)
def test_a_refusal_becomes_an_error_and_is_not_repeated(server, reply, kind, message):
    server.replies = [reply]
    with Client(server.url) as client, pytest.raises(kind, match=message):
        client.request("GET", "/v1/models")
    assert len(server.seen) == 1


def test_an_absent_server_is_reported_without_the_password(monkeypatch):
    monkeypatch.setattr(client_module, "FIRST_CONTACT_SECONDS", 0)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unheard.getsockname()[1]}"
        with Client(f"anna:secret@{place}") as client, pytest.raises(UnavailableError) as raised:
            client.request("GET", "/health")
    assert f"No Geiton answers at http://{place} " in str(raised.value)


def test_a_name_stays_one_segment_of_the_path(server):
    server.replies = [(200, {})]
    with Client(server.url + "/proxied/") as client:
        client.request("GET", route("models", "..", "a/b?c"))
    assert server.seen[0][0] == "/proxied/v1/models/%2E%2E/a%2Fb%3Fc"


def test_upload_sends_its_choices_and_erase_waits_for_its_job(server):
    server.replies = [job("queued"), job("succeeded", result={"words": 2})] * 2
    with Client(server.url) as client:
        client.model("el").upload(__file__, as_="suggestions", source="udpipe", existing="new")
        assert client.model("el").erase() == {"words": 2}
    assert [path for path, _, _ in server.seen[::2]] == [
        "/v1/models/el/corpus?as=suggestions&source=udpipe&existing=new",
        "/v1/models/el/corpus/erase",
    ]


def test_follow_outlasts_a_restart_and_fails_with_the_job(server):
    running = job("running", progress=0.5, step="Training")
    server.replies = [running, running, HANG_UP, job("failed", error="No labels yet.")]
    result = CliRunner().invoke(geiton, ["follow", "j1"], env={"GEITON_URL": server.url})
    assert (result.exit_code, result.stdout) == (1, "")
    assert "50% Training" in result.stderr
    assert "The train job failed: No labels yet." in result.stderr


def test_a_forgotten_model_name_does_not_make_a_model_of_a_file(server):
    result = CliRunner().invoke(geiton, ["upload", __file__, __file__, "--url", server.url])
    assert "The model's name comes first" in result.stderr
    assert server.seen == []


def test_set_gives_numbers_lists_text_and_nested_fields(server):
    server.replies = [job("queued")]
    pairs = ["count=5", "sizes=[1,2]", "unit=λέξη", "settings.learned.epochs=3"]
    arguments = ["submit", "select", "el", "--no-wait", "--url", server.url]
    result = CliRunner().invoke(geiton, arguments + [f"--set={pair}" for pair in pairs])
    assert result.stdout == "j1\n"
    assert json.loads(server.seen[0][2]) == {
        **{"kind": "select", "model": "el", "count": 5, "sizes": [1, 2], "unit": "λέξη"},
        "settings": {"learned": {"epochs": 3}},
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "count"], "KEY=VALUE"),
        (["--set", "a=1", "--set", "a.b=2"], "both a value and fields"),
        (["--out", "no/such/folder.json"], "there is no folder"),
        (["--url", "ftp://127.0.0.1"], "address is not valid"),
    ],
)
def test_bad_options_are_refused_before_anything_is_sent(server, options, message):
    result = CliRunner().invoke(geiton, ["submit", "train", "el", "--url", server.url, *options])
    assert result.exit_code != 0
    assert message in result.stderr
    assert server.seen == []
