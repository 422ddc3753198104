"""The round trip with a real Label Studio, on loopback and with tokens on. It is not run in CI:

    LABEL_STUDIO_PROGRAM=/path/label-studio pytest tests/service/integrations/real_label_studio.py

LABEL_STUDIO_BASE_DATA_DIR keeps its database, whose first migration takes minutes.
RECORD_EXCHANGES=1 writes the exchanges that test_label_studio_replay.py replays.
"""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
from werkzeug import Request, Response

from geiton_service.launcher.supervisor import Child
from tests.fixtures import Api, Server, as_conllu, eventually
from tests.service.integrations.helpers import ADMIN, TEXT, labelled, revision
from tests.service.integrations.loopback import listening

RECORDING = Path(__file__).with_name("label_studio_exchanges.json")
LEGACY_TOKEN = "0123456789abcdef0123456789abcdef01234567"
SECRET_KEYS = {"token", "access_token", "access", "refresh", "basic_auth_pass", "Authorization"}
LEFT_OUT_KEYS = {
    *("control_weights", "created_by", "data_types", "labels_attrs", "expert_instruction"),
    *(
        "schema",
        "hostname",
        "predictions",
        "drafts",
        "created_username",
        "created_ago",
        "unique_id",
        "task_data_password",
    ),
}
PROJECT_KEYS = {"id", "title", "created_at", "label_config", "model_version", "token"}


class Recorder:
    """Passes requests on, and notes them under the name of the story's present step."""

    def __init__(self):
        self.steps, self.step, self.addresses = {}, None, {}

    def between(self, name, target):
        @Request.application
        def forward(request):
            headers = {k: v for k, v in request.headers if k in ("Authorization", "Content-Type")}
            url, body = target + request.full_path.rstrip("?"), request.get_data()
            reply = httpx.request(request.method, url, content=body, headers=headers, timeout=300)
            exchange = {"to": name, "method": request.method, "path": request.path}
            if name == "geiton":
                scheme = headers.get("Authorization", "").partition(" ")[0]
                exchange |= {"scheme": scheme, "body": json.loads(body or "null")}
            else:
                exchange |= {"status": reply.status_code, "reply": reply.json()}
            if exchange not in (noted := self.steps.setdefault(self.step, [])) or name == "studio":
                noted.append(exchange)
            return Response(reply.content, reply.status_code, content_type="application/json")

        return listening(forward)

    def save(self):
        lines = (
            f"{json.dumps(step)}: [\n" + ",\n".join(map(self._line, exchanges)) + "\n]"
            for step, exchanges in self.steps.items()
            if step
        )
        RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    def _line(self, exchange):
        line = json.dumps(trimmed(exchange), ensure_ascii=False, separators=(",", ":"))
        for name, address in self.addresses.items():
            line = line.replace(address, f"http://{name}")
        return line


def trimmed(value, key=None):
    if key in SECRET_KEYS:
        return "(secret)"
    if key == "label_config":
        return "(config)"
    if key == "parsed_label_config":
        return trimmed({name: c for name, c in value.items() if c["type"] == "Labels"})
    if isinstance(value, list):
        return [trimmed(item) for item in value]
    if not isinstance(value, dict):
        return value
    is_project = "label_config" in value and "title" in value
    kept = {*PROJECT_KEYS, "parsed_label_config"} if is_project else value.keys() - LEFT_OUT_KEYS
    return {name: trimmed(item, name) for name, item in value.items() if name in kept}


@pytest.fixture
def studio(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    off = dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "false")
    off |= dict.fromkeys(["ML_BLOCK_LOCAL_IP", "SSRF_PROTECTION_ENABLED"], "false")
    off |= dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN"], "")
    folders = ["XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"]
    env = {"LABEL_STUDIO_BASE_DATA_DIR": str(tmp_path / "studio"), **os.environ, **off}
    command = [os.environ["LABEL_STUDIO_PROGRAM"], "start", "--no-browser", "--port", str(port)]
    command += ["--internal-host", "127.0.0.1", "--username", "dev@example.com"]
    command += ["--password", "dev-password-1", "--user-token", LEGACY_TOKEN]
    with (tmp_path / "studio.log").open("wb") as log:
        child = Child(
            [*command, "--enable-legacy-api-token"],
            env=env | dict.fromkeys(folders, str(tmp_path)),
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    headers = {"Authorization": f"Token {LEGACY_TOKEN}"}
    api = Api(httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=300))

    def answers():
        assert child.running, (tmp_path / "studio.log").read_text()
        with suppress(httpx.TransportError):
            return api.http.get("/health").is_success

    try:
        eventually(answers, 900)
        yield api
    finally:
        child.kill()


def personal_token(studio):
    """Make a personal access token, of which Label Studio allows one at a time."""
    for old in studio.get("/api/token/"):
        studio.http.post("/api/token/blacklist/", json={"refresh": old["token"]})
    return studio.post("/api/token/")["token"]


def heads(result):
    return {i["value"]["text"]: i["value"]["labels"][0] for i in result if i["type"] == "labels"}


def relabelled(result, word, head):
    """Change a word's part of speech as the editor does, which drops its features."""
    kept = [i for i in result if i["value"]["text"] != word or i["type"] == "labels"]
    change = {"labels": [head]}
    return [i | {"value": i["value"] | change} if i["value"]["text"] == word else i for i in kept]


def test_predict_annotate_learn_and_predict_differently(studio, sample, tmp_path):
    recorder = Recorder()
    with ExitStack() as stack:
        env = os.environ | {"GEITON_ADMIN_TOKEN": ADMIN}
        geiton = stack.enter_context(Server(tmp_path, env=env))
        geiton.http.headers["Authorization"] = f"Bearer {ADMIN}"
        geiton.create("el", loop={"refit_after": 0})
        geiton.upload("el", as_conllu(sample[:80]))
        geiton.upload("el", "\n\n".join(s.text for s in sample[200:230]), "pool.txt")
        geiton.run("train", "el")
        backend = stack.enter_context(recorder.between("geiton", geiton.url))
        front = stack.enter_context(recorder.between("studio", str(studio.http.base_url)))
        recorder.addresses = {"geiton": backend, "studio": front}
        for old in studio.get("/api/projects/")["results"]:
            studio.http.delete(f"/api/projects/{old['id']}/")
        env |= {"GEITON_TOKEN": ADMIN, "LABEL_STUDIO_API_KEY": personal_token(studio)}

        def command(step, *options):
            recorder.step = step
            words = [sys.executable, "-c", "from geiton_service.cli import main; main()"]
            words += ["label-studio", "el", "--count", "3", "--url", geiton.url, *options]
            words += ["--backend-url", backend, "--label-studio", front]
            done = subprocess.run(words, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout

        story(geiton, studio, command, recorder)
    if os.environ.get("RECORD_EXCHANGES"):
        recorder.save()


def story(geiton, studio, command, recorder):
    assert "Connected" in command("connect")
    project = studio.get("/api/projects/")["results"][0]["id"]
    (backend,) = studio.get("/api/ml/", project=project)
    (hook,) = studio.get("/api/webhooks/", project=project)
    assert ADMIN not in hook["headers"]["Authorization"]

    def predicted(task):
        action = {"id": "retrieve_tasks_predictions", "project": project}
        chosen = {"selectedItems": {"all": False, "included": [task]}}
        studio.post("/api/dm/actions/", chosen, params=action)
        return max(studio.get("/api/predictions/", task=task), key=lambda found: found["id"])

    recorder.step = None
    asked = studio.get(f"/api/projects/{project}/next")
    assert len(heads(asked["predictions"][0]["result"])) < len(asked["data"]["text"].split())

    recorder.step = "predict"
    path, new = f"/api/projects/{project}/import", [{"data": {"text": TEXT}}]
    (task,) = studio.post(path, new, params={"return_task_ids": True})["task_ids"]
    first = predicted(task)
    assert [heads(first["result"])[word] for word in ("σ", "την", "αυλή")] == ["ADP", "DET", "NOUN"]

    recorder.step = "annotate"
    result = relabelled(first["result"], "αυλή", "ADV")
    annotation = studio.post(f"/api/tasks/{task}/annotations/", {"result": result})["id"]
    words = ["Η", "γάτα", "κοιμάται", "σ", "την", "αυλή", "."]
    eventually(lambda: geiton.tags("el", words)[5] == "ADV")

    recorder.step = "train"
    studio.http.post(f"/api/ml/{backend['id']}/train").raise_for_status()
    health = "/integrations/label-studio/el/health"
    eventually(lambda: geiton.get(health)["model_version"] != first["model_version"], 600)

    recorder.step = "predict again"
    second = predicted(task)
    assert second["model_version"] != first["model_version"]
    assert heads(second["result"])["αυλή"] == "ADV"

    recorder.step = "update"
    result = relabelled(first["result"], "αυλή", "PUNCT")
    studio.call("PATCH", f"/api/annotations/{annotation}/", {"result": result})
    eventually(lambda: geiton.tags("el", words)[5] == "PUNCT")

    recorder.step = "skip"
    studio.post(f"/api/tasks/{asked['id']}/annotations/", {"result": [], "was_cancelled": True})

    before = revision(geiton, "el")
    assert "0 recorded, 2 unchanged, 0 withdrawn" in command("sync", "--sortable")
    assert revision(geiton, "el") == before
    assert studio.get(f"/api/projects/{project}/")["model_version"] == second["model_version"]

    recorder.step = "delete"
    studio.http.delete(f"/api/annotations/{annotation}/").raise_for_status()
    eventually(lambda: geiton.tags("el", words)[5] != "PUNCT")

    recorder.step = None
    studio.call("PATCH", f"/api/projects/{project}/", {"model_version": backend["title"]})
    studio.call("PATCH", f"/api/webhooks/{hook['id']}/", {"is_active": False})
    start = TEXT.index("Καλημέρα")
    regions = [(start, start + 8, "ADV"), (TEXT.index("γάτα"), TEXT.index("γάτα") + 2, "NOUN")]
    result = [
        {"id": f"r{start}", "from_name": "pos", "to_name": "text", "type": "labels"}
        | {"value": {"start": start, "end": end, "labels": [head]}}
        for start, end, head in regions
    ]
    studio.post(f"/api/tasks/{task}/annotations/", {"result": result})
    assert labelled(geiton, "el").get("Καλημέρα") != "ADV"
    output = command("sync a lost event", "--count", "0")
    assert "1 recorded" in output
    assert "'γά': It begins or ends inside a word" in output
    assert labelled(geiton, "el")["Καλημέρα"] == "ADV"

    recorder.step = "delete the task"
    studio.http.delete(f"/api/tasks/{task}/").raise_for_status()
    eventually(lambda: labelled(geiton, "el").get("Καλημέρα") != "ADV")
