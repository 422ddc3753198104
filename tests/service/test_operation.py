"""Outages, start-up checks, metrics and bounded caches."""

import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from geiton.errors import ConflictError, InvalidInputError
from geiton_server import migrations
from geiton_server.job_kinds import QUEUES
from geiton_server.storage import corpora, keys
from geiton_server.storage.store import Store
from geiton_service.launcher.redis_server import RedisServer
from geiton_service.startup import prepare
from geiton_worker.chores import sweep
from geiton_worker.config import Config
from tests.fixtures import Service

TEXT = {"text": "Η γάτα"}


def test_tagging_outlives_redis_and_writes_are_told_to_retry(tmp_path, sample_model):
    with RedisServer(tmp_path) as redis:
        service = Service(redis.url, admin_token="admin")
        service.http.headers["Authorization"] = "Bearer admin"
        service.install(service.create("el"), sample_model)
        secret = service.post("/v1/tokens", {"name": "system", "scope": "tag"})["token"]
        token = {"Authorization": f"Bearer {secret}"}
        before = service.post("/v1/models/el/tag", TEXT, headers=token)
        service.app.extensions["geiton.warmer"].refresh()

        redis.process.kill()
        redis.process.wait()
        assert service.post("/v1/models/el/tag", TEXT, headers=token) == before
        write = service.http.put("/v1/models/other", json={})
        assert (write.status_code, "Retry-After" in write.headers) == (503, True)
        assert redis.url.split(":")[2][:8] not in write.text
        service.get("/health")
        service.get("/ready/tagging")
        assert "does not answer" in service.call("GET", "/ready", status=503)["detail"]
        assert "geiton_redis_up 0" in service.get("/metrics").text

        redis.start()
        service.put("/v1/models/other", {}, status=201)


def test_a_process_that_had_no_request_yet_also_outlives_redis(tmp_path, sample_model):
    with RedisServer(tmp_path) as redis:
        busy, idle = Service(redis.url), Service(redis.url, admin_token="admin")
        busy.install(busy.create("el"), sample_model)
        secret = busy.post("/v1/tokens", {"name": "system", "scope": "tag"})["token"]
        idle.app.extensions["geiton.warmer"].refresh()
    assert idle.post(f"/t/{secret}/v1/models/el/tag", TEXT)["version"] == 1


def test_a_full_redis_refuses_writes_whole_and_keeps_serving(service, el):
    client = service.store.connection.client
    client.config_set("maxmemory", 1)
    try:
        files = {"file": ("a.txt", io.BytesIO(b"text"))}
        assert "memory" in service.post("/v1/models/el/corpus", files=files, status=503)["detail"]
        service.post("/v1/jobs", {"kind": "train", "model": el}, status=503)
        service.post("/v1/models/el/tag", TEXT)
    finally:
        client.config_set("maxmemory", 0)
    assert service.get("/v1/jobs")["jobs"] == []


def test_ready_needs_a_task_to_have_run_on_each_queue(store, redis_url):
    service = Service(redis_url)
    service.app.extensions["geiton.warmer"].refresh()
    for queue in QUEUES:
        sweep(store, queue)  # A worker that is up, but whose tasks do not run, is not enough.
        assert queue in service.call("GET", "/ready", status=503)["detail"]
        store.leases.report_worker(queue)
    assert service.get("/ready") == {"status": "ready"}


def test_a_redis_that_can_lose_data_gets_warnings(tmp_path, capsys):
    with RedisServer(tmp_path) as redis:
        prepare(Config(redis_url=redis.url), "127.0.0.1", demo=False)
        assert capsys.readouterr().err == ""
        client = Store(redis.url).connection.client
        client.config_set("appendonly", "no", "maxmemory-policy", "allkeys-lru", "maxmemory", 0)
        prepare(Config(redis_url=redis.url), "127.0.0.1", demo=False)
    warnings = capsys.readouterr().err
    assert "append-only" in warnings
    assert "allkeys-lru" in warnings
    assert "no memory limit" in warnings


def test_a_redis_that_would_evict_labels_is_refused(tmp_path):
    with RedisServer(tmp_path) as redis:
        Store(redis.url).connection.client.config_set("maxmemory-policy", "allkeys-lru")
        with pytest.raises(InvalidInputError, match="maxmemory-policy noeviction"):
            prepare(Config(redis_url=redis.url), "127.0.0.1", demo=False)


def test_data_of_a_newer_format_is_refused(store, redis_url):
    store.connection.client.set(keys.FORMAT, migrations.FORMAT + 1)
    with pytest.raises(ConflictError, match="Upgrade Geiton"):
        prepare(Config(redis_url=redis_url), "127.0.0.1", demo=False)


def test_a_bad_setting_is_named():
    with pytest.raises(InvalidInputError, match="GEITON_CACHED_MODELS cannot be 'many'"):
        Config.from_environment({"GEITON_CACHED_MODELS": "many"})


def test_metrics_show_latency_words_depth_and_outcomes(service, sample_model):
    model = service.create()
    service.install(model, sample_model)
    service.post(f"/v1/models/{model}/tag", TEXT)
    service.upload(model, "Ναι\tINTJ\n", "a.tsv")
    service.post("/v1/jobs", {"kind": "train", "model": model})
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(service.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["geiton_words_tagged_total", model] == 2
    assert samples["geiton_queue_depth", "long"] == 1
    assert samples["geiton_jobs_total", "import", "succeeded"] == 1
    assert samples["geiton_request_seconds_count", "POST", "/v1/models/<name>/tag", "200"] >= 1


def test_a_process_caches_only_so_many_models(service, sample_model):
    store = Store(service.url, cached_models=2)
    names = [service.create() for _ in range(3)]
    for name in names:
        service.install(name, sample_model)
    first = store.taggers.serving(names[0]).tagger
    assert store.taggers.serving(names[0]).tagger is first
    for name in names[1:]:
        store.taggers.serving(name)
    assert store.taggers.serving(names[0]).tagger is not first


def test_the_job_that_finishes_a_large_change_cannot_be_cancelled(service, monkeypatch):
    monkeypatch.setattr(corpora, "PROMPT_SECONDS", 0)
    service.upload(service.create("el"), "Ναι\tINTJ\n", "a.tsv")
    job = service.post("/v1/models/el/tags/rename", {"old": "INTJ", "new": "PART"})["job"]
    assert "Undo the change" in service.delete(f"/v1/jobs/{job}", status=409)["detail"]
