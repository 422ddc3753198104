"""Replays what a real Label Studio 1.23.2 sent and answered in real_label_studio.py."""

import base64
import json
import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs
from werkzeug import Request, Response

from geiton.errors import UnavailableError
from geiton_service.cli import geiton
from geiton_service.cli import label_studio as command
from geiton_service.integrations.label_studio.connector import Connector, Synced
from tests.fixtures import as_conllu
from tests.service.integrations.helpers import ADMIN, corpus, labelled, revision
from tests.service.integrations.loopback import listening
from tests.service.integrations.real_label_studio import RECORDING, heads

PERSONAL_TOKEN = "header.payload.signature"


class RecordedStudio:
    """Answers the command as Label Studio did, and calls Geiton with the token that it is given."""

    def __init__(self, service, addresses):
        self.service, self.addresses = service, addresses
        self.config = self.secret = None
        self.expected, self.sent = [], {}

    def step(self, name):
        return json.loads(RECORDING.read_text())[name]

    def filled(self, value):
        """Put in the config that the command gave, which the recording leaves out."""
        return json.dumps(value).replace('"(config)"', json.dumps(self.config))

    @Request.application
    def answer(self, request):
        exchange = self.expected.pop(0)
        assert (request.method, request.path) == (exchange["method"], exchange["path"])
        route = re.sub(r"\d+", "N", request.path)
        body = self.sent[request.method, route] = request.get_json(silent=True)
        if isinstance(body, dict):
            self.config = body.get("label_config", self.config)
            self.secret = body.get("basic_auth_pass", self.secret)
        return Response(self.filled(exchange["reply"]), exchange["status"])

    def run(self, name, *options, key=PERSONAL_TOKEN):
        """Run the command against the replies of one step."""
        recorded = self.step(name) if isinstance(name, str) else name
        self.expected = [exchange for exchange in recorded if exchange["to"] == "studio"]
        words = ["label-studio", "el", "--count", "3", "--backend-url", "http://geiton", *options]
        words += ["--url", self.addresses["geiton"], "--label-studio", self.addresses["studio"]]
        done = CliRunner().invoke(
            geiton, words, env={"GEITON_TOKEN": ADMIN, "LABEL_STUDIO_API_KEY": key}
        )
        assert not self.expected, done.output
        return done

    def call(self, name):
        """Make the calls that Label Studio made in one step, and give the last reply."""
        basic = base64.b64encode(f"geiton:{self.secret}".encode()).decode()
        for exchange in (e for e in self.step(name) if e["to"] == "geiton"):
            scheme = exchange["scheme"]
            headers = {"Authorization": f"{scheme} {basic if scheme == 'Basic' else self.secret}"}
            body = json.loads(self.filled(exchange["body"]))
            reply = self.service.call(exchange["method"], exchange["path"], body, headers=headers)
        self.service.work("answers")
        return reply


@pytest.fixture
def studio(guarded, sample, sample_model):
    guarded.install(guarded.create("el", loop={"refit_after": 0}), sample_model)
    guarded.upload("el", as_conllu(sample[:20]))
    guarded.upload("el", "\n\n".join(s.text for s in sample[200:210]), "pool.txt")
    with ExitStack() as stack:
        studio = RecordedStudio(guarded, {"geiton": stack.enter_context(listening(guarded.app))})
        studio.addresses["studio"] = stack.enter_context(listening(studio.answer))
        yield studio


def test_one_command_connects_a_project_and_sends_it_the_best_requests(guarded, studio):
    best = guarded.get("/v1/models/el/requests", limit=3)["requests"]
    assert "Tasks: 3 sent" in studio.run("connect").output
    asked = [
        task["data"]["geiton"]["requests"] for task in studio.sent["POST", "/api/projects/N/import"]
    ]
    assert asked[0][0] == best[0]["id"]
    assert {r for requests in asked for r in requests} == {request["id"] for request in best}
    assert best[0]["id"] not in {request["id"] for request in guarded.claim("el", "eleni", 5)}

    hook = studio.sent["PATCH", "/api/webhooks/N/"]
    caller = guarded.call("GET", "/v1/caller", headers=hook["headers"])
    assert (caller["scope"], caller["model"]) == ("annotate", "el")
    for prediction in studio.call("connect")["results"]:
        assert 1 <= len(heads(prediction["result"])) <= 3


def test_requests_about_another_layer_are_not_sent(guarded, studio):
    guarded.run("select", "el", layer="entities", count=3, replace=False)
    others = guarded.get("/v1/models/el/requests", layer="entities")["requests"]
    studio.run("connect", "--count", "1000")
    tasks = studio.sent["POST", "/api/projects/N/import"]
    sent = {request for task in tasks for request in task["data"]["geiton"]["requests"]}
    assert others
    assert sent.isdisjoint(request["id"] for request in others)


def test_the_round_trip(guarded, studio):
    studio.run("connect")
    (first,) = studio.call("predict")["results"]
    assert heads(first["result"])["αυλή"] == "NOUN"

    assert studio.call("annotate")["recorded"] == 1
    (second,) = studio.call("predict again")["results"]
    assert heads(second["result"])["αυλή"] == "ADV"

    studio.call("train")
    assert "train" in {ticket.kind for ticket in guarded.store.jobs.open_tickets()}
    for step in ("update", "annotate", "skip"):
        studio.call(step)
    assert labelled(guarded, "el")["αυλή"] == "PUNCT"

    before = revision(guarded, "el")
    assert "0 recorded, 2 unchanged, 0 withdrawn" in studio.run("sync", "--sortable").output
    assert revision(guarded, "el") == before
    assert studio.sent["PATCH", "/api/projects/N/"] == {"model_version": "el-v1"}

    assert studio.call("delete")["withdrawn"] == 1
    assert "😀" not in labelled(guarded, "el")


def test_a_sync_makes_up_for_lost_events_and_reports_spans(guarded, studio):
    studio.run("connect")
    studio.call("annotate")
    studio.call("skip")
    output = studio.run("sync a lost event", "--count", "0").output
    assert "1 recorded, 1 unchanged, 1 withdrawn" in output
    assert "15..17 'γά': It begins or ends inside a word" in output
    assert corpus(guarded, "el")["😀 Καλημέρα."] == [("😀", None), ("Καλημέρα", "ADV"), (".", None)]
    assert studio.call("delete the task")["withdrawn"] == 1


def test_a_word_that_the_project_has_labelled_in_part_is_not_sent_again(guarded, studio):
    (best,) = guarded.get("/v1/models/el/requests", limit=1)["requests"]
    words = [best["words"][target] for target in best["targets"]]
    data = {"text": best["text"], "geiton": {"targets": [[w["start"], w["end"]] for w in words]}}
    annotation = {"id": 1, "result": [], "updated_at": "2026-03-02T10:00:00Z"}
    export = {"reply": [{"id": 1, "data": data, "annotations": [annotation]}]}
    studio.run([e | export if e["path"].endswith("export") else e for e in studio.step("connect")])
    tasks = studio.sent["POST", "/api/projects/N/import"]
    sent = [request for task in tasks for request in task["data"]["geiton"]["requests"]]
    assert (len(sent), best["id"] in sent) == (3, False)


def test_a_project_of_ones_own_keeps_its_config_unless_told_otherwise(studio):
    studio.run("connect")
    with_features = studio.config
    studio.config = with_features.replace("<View", '<View className="mine"', 1)
    _, _, project, *rest = studio.step("sync a lost event")
    options = ["--project", str(project["reply"]["id"]), "--count", "0"]
    assert studio.run([project, *rest], *options, key="legacy").exit_code == 0
    assert "mine" in studio.config

    replacing = [project, project | {"method": "PATCH"}, *rest]
    studio.run(replacing, *options, "--replace-config", "--no-features", key="legacy")
    assert "NOUN" in studio.config
    assert ("Gender" in with_features, "Gender" in studio.config) == (True, False)


def test_a_running_connector_syncs_again_and_outlives_an_outage(studio, monkeypatch):
    def pause(seconds):
        if next(turns, None) is None:
            raise KeyboardInterrupt

    def sync(connector):
        if next(outcomes):
            return Synced([], [])
        raise UnavailableError("No Label Studio answers.")

    studio.run("connect")
    turns, outcomes = iter([1, 2]), iter([True, False, True])
    monkeypatch.setattr(command, "time", SimpleNamespace(sleep=pause))
    monkeypatch.setattr(Connector, "sync", sync)
    recorded = studio.step("sync a lost event")
    attached = max(n for n, e in enumerate(recorded) if e["path"].startswith("/api/webhooks/"))
    output = studio.run(recorded[: attached + 1], "--count", "0", "--every", "7").output
    assert (output.count("Annotations:"), output.count("again in 7 seconds")) == (2, 1)


def test_neither_sides_token_reaches_the_log_or_the_terminal(studio):
    with capture_logs() as logged:
        output = (
            studio.run("connect").output + studio.run("sync a lost event", "--count", "0").output
        )
        studio.call("predict")
    assert "span not placed" in str(logged)
    for secret in ("(secret)", studio.secret, ADMIN, PERSONAL_TOKEN):
        assert secret not in str(logged) + output


def test_a_refused_backend_leaves_no_token_behind_and_names_the_switches(guarded, studio):
    recorded = studio.step("connect")
    stop = next(
        n for n, e in enumerate(recorded) if (e["method"], e["path"]) == ("POST", "/api/ml/")
    )
    refusal = recorded[stop] | {"status": 403, "reply": {"detail": "The URL is not allowed."}}
    done = studio.run([*recorded[:stop], refusal])
    assert (done.exit_code, "SSRF_PROTECTION_ENABLED=false" in done.output) == (1, True)
    assert guarded.get("/v1/tokens")["tokens"] == []


@pytest.mark.parametrize(
    ("key", "statuses", "cause"),
    [("", [], "Set LABEL_STUDIO_API_KEY"), ("legacy", [401], "refused the token")],
)
def test_a_missing_or_refused_key_is_named(studio, key, statuses, cause):
    exchange = {"to": "studio", "method": "GET", "path": "/api/projects/", "reply": {}}
    done = studio.run([exchange | {"status": status} for status in statuses], key=key)
    assert (done.exit_code, cause in done.output) == (1, True)
