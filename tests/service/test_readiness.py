"""When an API process says that it is ready, and what it loads before anyone asks."""

import subprocess
import sys
import threading

import pytest
from structlog.testing import capture_logs

from geiton.document import Sentence
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_server.storage import keys
from geiton_server.storage.connection import OUTAGES
from geiton_server.storage.store import Store
from geiton_service import warming
from geiton_service.app import create_app
from geiton_service.launcher.redis_server import RedisServer
from geiton_worker.config import Config
from tests.fixtures import Service, eventually


class Replica:
    """Another API process on the same Redis, whose warmer runs when the test says."""

    def __init__(self, url, **options):
        self.store = Store(url, **options)
        app = create_app(Config(redis_url=url), self.store)
        self.refresh, self.http = app.extensions["geiton.warmer"].refresh, app.test_client()

    @property
    def is_ready(self):
        return {200: True, 503: False}[self.http.get("/ready/tagging").status_code]

    def tag(self, name):
        return self.http.post(f"/v1/models/{name}/tag", json={"text": "Ναι."})


@pytest.fixture
def loads(monkeypatch):
    """The versions that have been read from their files."""
    names, load = [], Tagger.from_bytes
    monkeypatch.setattr(Tagger, "from_bytes", lambda *own: names.append(own[1:]) or load(*own))
    return names


def push(service, name, data, *, live):
    path = f"/v1/models/{name}/versions"
    return service.post(path, files={"file": ("m.geiton", data)}, params={"live": live})["version"]


def test_it_is_ready_once_the_live_models_are_loaded_and_needs_no_worker(service, el, loads):
    service.create("untrained")
    replica = Replica(service.url)
    assert not replica.is_ready
    assert "still loading" in replica.http.get("/ready").json["detail"]
    replica.refresh()
    assert (replica.is_ready, len(loads)) == (True, 1)
    assert (replica.tag(el).status_code, len(loads)) == (200, 1)
    assert "No worker" in replica.http.get("/ready").json["detail"]


KERNELS_LOADED_LATE = """
import gc, sys
import geiton
from geiton import demo, formats
from geiton.kernels.dispatch import Kernel
from geiton_service.warming import warm_up

def loaded():
    kernels = (each for each in gc.get_objects() if type(each) is Kernel)
    return {(each.py_func.__name__, types) for each in kernels for types in each.entry_points}

tagger, texts = geiton.load(sys.argv[1]), [sentence.text for sentence in demo.sentences()]
warm_up(tagger)
before = loaded()
for text in ("Ναι", texts[0], " ".join(texts)):
    "".join(formats.write([tagger.annotate(text)], "conllu"))
print(bool(before), sorted(name for name, _ in loaded() - before))
"""


def test_a_warm_model_needs_no_further_kernel(parser_model, tmp_path):
    (tmp_path / "model").write_bytes(parser_model)
    command = [sys.executable, "-c", KERNELS_LOADED_LATE, tmp_path / "model"]
    assert subprocess.check_output(command, text=True).strip() == "True []"


def test_models_that_do_not_fit_are_not_waited_for(service, el, sample_model, loads):
    service.install(service.create("other"), sample_model)
    replica = Replica(service.url, cached_models=1)
    loads.clear()
    replica.refresh()
    assert (replica.is_ready, len(loads)) == (True, 1)


def test_a_damaged_model_is_logged_once_and_holds_up_no_other(
    service, el, sample_model, loads, monkeypatch
):
    service.install(service.create("damaged"), sample_model)
    blob = service.store.versions.live_refit(service.store.models.get("damaged")).blob
    service.store.connection.client.hset(keys.blob(blob.id), 0, b"no model")
    monkeypatch.setattr(warming, "RETRY_SECONDS", 0)
    replica = Replica(service.url)
    with capture_logs() as lines:
        replica.refresh()
        replica.refresh()
    assert [line["model"] for line in lines] == ["damaged"]
    loads.clear()
    assert (replica.is_ready, replica.tag(el).status_code, loads) == (True, 200, [])


def test_a_slow_model_is_waited_for_but_not_for_ever(service, el, monkeypatch):
    begun, go_on = threading.Event(), threading.Event()
    monkeypatch.setattr(warming, "warm_up", lambda tagger: (begun.set(), go_on.wait()))
    patient, hasty = Replica(service.url), Replica(service.url)
    threading.Thread(target=patient.refresh).start()
    try:
        assert begun.wait(120)
        assert not patient.is_ready
        monkeypatch.setattr(warming, "PATIENCE_SECONDS", 0)
        hasty.refresh()
        assert hasty.is_ready
    finally:
        go_on.set()
    eventually(lambda: patient.is_ready)


def test_one_that_starts_in_an_outage_is_ready_when_redis_is_back(tmp_path, sample_model):
    with RedisServer(tmp_path) as redis:
        service = Service(redis.url)
        service.install(service.create("el"), sample_model)
        redis.stop()
        replica = Replica(redis.url)
        with pytest.raises(OUTAGES):
            replica.refresh()
        assert not replica.is_ready
        redis.start()
        replica.refresh()
    assert (replica.is_ready, replica.tag("el").status_code) == (True, 200)


def test_neither_a_promotion_nor_a_rollback_makes_a_request_wait(service, el, parser_model, loads):
    replica = Replica(service.url)
    replica.refresh()
    candidate = push(service, el, parser_model, live=False)
    replica.refresh()
    for version in (candidate, 1):
        service.put(f"/v1/models/{el}/aliases/live", {"version": version})
        loads.clear()
        assert (replica.is_ready, replica.tag(el).json["version"], loads) == (True, version, [])


def test_the_first_text_after_a_promotion_is_cut_by_the_new_version(service, el):
    def forms():
        reply = service.post("/v1/models/el/tag", {"text": "don't"})
        return [word["form"] for word in reply["sentences"][0]["words"]]

    assert forms() == forms() == ["don't"]
    english = Sentence.of(["Yes"], ["INTJ"])
    service.install(el, Tagger.fit([english], Settings(language="en"), quick=True).to_bytes())
    assert forms() == ["do", "n't"]


def test_in_a_full_cache_a_new_version_takes_the_place_of_the_old(
    service, el, sample_model, parser_model, loads
):
    service.install(service.create("other"), sample_model)
    replica = Replica(service.url, cached_models=2)
    replica.refresh()
    replica.tag(el)  # So the other is the least recently used.
    version = push(service, el, parser_model, live=True)
    replica.refresh()
    loads.clear()
    assert (replica.tag(el).json["version"], replica.tag("other").status_code) == (version, 200)
    assert loads == []
