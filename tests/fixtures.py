"""A real Redis, and the service around it.

`service` runs the API in this process and the workers' code on demand, so that a test chooses when
each job runs. `Server` is a whole `geiton serve`, with real Celery workers.
"""

import io
import re
import subprocess
import sys
import time
import uuid
import zlib
from dataclasses import replace
from functools import partial

import httpx
import pytest

from geiton import demo
from geiton.bases import Source
from geiton.formats import conllu
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_server import promotion
from geiton_server.job_kinds import QUEUES
from geiton_server.storage.store import Store
from geiton_service.app import create_app
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.launcher.supervisor import Child
from geiton_worker.config import Config, configure_logs
from geiton_worker.runner import run_next
from tests import trees

GREEK = Settings(language="el")
configure_logs(Config(log_level="warning"))


def as_conllu(sentences):
    return "".join(conllu.write(list(sentences), GREEK)).encode()


def another(model_file):
    """Give a different file of the same model, since one file makes only one version."""
    tagger = Tagger.from_bytes(model_file)
    return replace(tagger, sources=(*tagger.sources, Source(uuid.uuid4().hex))).to_bytes()


def eventually(check, seconds=120):
    """Wait for `check` to return something true, and return that."""
    start = time.monotonic()
    while not (value := check()):
        waited = time.monotonic() - start
        assert waited < seconds, "it did not happen in time"
        time.sleep(min(0.05 + waited / 8, 0.5))  # Asking takes CPU from what is awaited.
    return value


class Api:
    """Calls that many tests make, over an httpx client."""

    def __init__(self, http):
        self.http = http

    def call(self, method, path, json=None, *, status=None, **options):
        reply = self.http.request(method, path, json=json, **options)
        assert reply.status_code == status if status else reply.is_success, reply.text
        return reply.json() if reply.headers["Content-Type"].endswith(("/json", "+json")) else reply

    def get(self, path, **params):
        return self.call("GET", path, params=params)

    def post(self, path, json=None, **options):
        return self.call("POST", path, json, **options)

    def put(self, path, json=None, **options):
        return self.call("PUT", path, json, **options)

    def delete(self, path, **options):
        return self.call("DELETE", path, **options)

    def ended(self, job):
        def state():
            now = self.get(f"/v1/jobs/{job['id']}")
            return now if now["state"] not in ("queued", "running") else None

        return eventually(state, 300)

    def result(self, job):
        job = self.ended(job)
        assert job["state"] == "succeeded", job["error"]
        return job["result"]

    def send(self, model, data, name=None, **params):
        """Upload a file. Its name is its document's id, so by default each content has its own."""
        data = data.encode() if isinstance(data, str) else data
        files = {"file": (name or f"corpus-{zlib.crc32(data):08x}.conllu", io.BytesIO(data))}
        return self.post(f"/v1/models/{model}/corpus", files=files, params=params, status=202)

    def upload(self, model, data, name=None, **params):
        return self.result(self.send(model, data, name, **params))

    def run(self, kind, model, **parameters):
        return self.result(self.post("/v1/jobs", {"kind": kind, "model": model, **parameters}))

    def create(self, name=None, **settings):
        name = name or f"m{uuid.uuid4().hex[:8]}"
        self.put(f"/v1/models/{name}", {"language": "el", **settings})
        return name

    def tags(self, model, forms, **options):
        reply = self.post(f"/v1/models/{model}/tag", {"sentences": [list(forms)], **options})
        return [word["tag"] for word in reply["sentences"][0]["words"]]

    def claim(self, model, annotator, count=1, **options):
        body = {"annotator": annotator, "count": count, **options}
        return self.post(f"/v1/models/{model}/requests/claim", body)["requests"]

    def answer(self, request, annotator, tags, status=None, **options):
        body = {"annotator": annotator, "tags": list(tags), **options}
        return self.post(f"/v1/requests/{request['id']}/answer", body, status=status)


class Service(Api):
    """The API in this process. Jobs run when the test says `work()`, or waits for one."""

    def __init__(self, url, app=None, **config):
        self.url = url
        self.config = Config(redis_url=url, **config)
        self.store = Store(
            url,
            max_queued_jobs=self.config.max_queued_jobs,
            corpus_limits=self.config.corpus_limits,
        )
        self.worker_store = Store(url, corpus_limits=self.config.corpus_limits)
        self.app = app or create_app(self.config, self.store)
        if app:  # What `create_app` would have done with this store.
            app.extensions["geiton.store"] = self.store
            self.store.taggers.provide = partial(promotion.provide, self.store)
        transport = httpx.WSGITransport(app=self.app)
        super().__init__(httpx.Client(transport=transport, base_url="http://127.0.0.1:8000"))

    def work(self, *queues):
        while any(run_next(self.worker_store, queue) for queue in queues or QUEUES):
            pass

    def ended(self, job):
        self.work()
        return super().ended(job)

    def install(self, model, data):
        """Make a model file the live version."""
        files = {"file": ("model.geiton", io.BytesIO(data))}
        return self.post(f"/v1/models/{model}/versions", files=files, params={"live": True})


class Server(Api):
    """`geiton serve` on a free port."""

    def __init__(self, folder, *options, env=None):
        self.folder = folder
        self.log = folder / f"serve-{uuid.uuid4().hex[:6]}.log"
        command = [sys.executable, "-c", "from geiton_service.cli import main; main()", "serve"]
        command += ["--port", "0", "--data", str(folder / "data"), *options]
        with self.log.open("wb") as log:
            self.child = Child(command, stdout=log, stderr=subprocess.STDOUT, env=env)
        self.url = eventually(self._address, 300)
        super().__init__(httpx.Client(base_url=self.url, timeout=120, trust_env=False))

    def _address(self):
        assert self.child.running, self.log.read_text()
        found = re.search(r"ready at (http://\S+)", self.log.read_text())
        return found and found[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.child.ask_to_stop()
        self.child.wait(60)
        self.child.kill()


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        Store(server.url).connection.client.config_set("appendfsync", "no")
        yield server


@pytest.fixture
def redis_url(redis_server):
    Store(redis_server.url).connection.client.flushall()
    return redis_server.url


@pytest.fixture
def store(redis_url):
    return Store(redis_url)


@pytest.fixture(scope="session")
def default_app(redis_server):
    """Compiling the routes takes longer than many a test, so they share an app, but no store."""
    return Service(redis_server.url).app


@pytest.fixture
def service(redis_url, default_app):
    return Service(redis_url, default_app)


@pytest.fixture(scope="session")
def sample():
    return demo.sentences()


@pytest.fixture(scope="session")
def sample_model(sample):
    """The bytes of a model file that has learned the first 200 sentences of the sample."""
    return Tagger.fit(sample[:200], GREEK, quick=True).to_bytes()


@pytest.fixture(scope="session")
def parser_model():
    """The bytes of a model file with morphology, lemmas, syntax and entities, of a toy grammar."""
    return Tagger.fit(trees.treebank(), GREEK).to_bytes()


@pytest.fixture
def el(service, sample_model):
    """The name of a model with a live version and an empty corpus."""
    service.install(service.create("el"), sample_model)
    return "el"
