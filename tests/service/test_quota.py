"""A model's storage quota, the allowance of tag jobs, and a Redis that fills up."""

import gzip
import os

import pytest

from geiton_server.storage import keys
from geiton_server.storage.quota import RECORD_BYTES
from geiton_server.storage.store import Store
from geiton_service.launcher import redis_server as launcher
from geiton_worker.tasks import tagging
from tests.fixtures import Service, as_conllu, eventually
from tests.service.test_bases import send

EL = "/v1/models/el"
TEXT = "Η γάτα κοιμάται στον ήλιο. "
TAG_JOB = {"kind": "tag", "model": "el", "text": TEXT}


def taken(service):
    used = service.get(f"{EL}/storage")
    return used["corpus"] + used["versions"] + used["jobs"]


def with_room(service, room):
    """The same service, with a quota that leaves `el` so many bytes."""
    return Service(service.url, max_corpus_bytes=taken(service) + room)


def blobs(service):
    return set(service.store.connection.client.keys(keys.blob("*")))


def label(service, word):
    sentence = {"words": [word], "tags": ["INTJ"], "new_tags": True}
    return service.post(f"{EL}/corpus/sentences", sentence)


@pytest.fixture
def limit_memory(store):
    """Give Redis a `maxmemory` of which it now uses this share."""
    client = store.connection.client
    before = client.config_get("maxmemory")["maxmemory"]

    def limit(share):
        # After a large write, Redis keeps a megabyte of buffer until it next tidies its clients.
        eventually(lambda: all(int(own["tot-mem"]) < 100_000 for own in client.client_list()))
        memory = int(client.info("memory")["used_memory"] / share)
        client.config_set("maxmemory", memory)
        return memory

    yield limit
    client.config_set("maxmemory", before)


def test_storage_counts_versions_bases_and_waiting_uploads(service, el, sample, sample_model):
    assert service.get(f"{EL}/storage")["versions"] == len(sample_model)
    send(service, "POST", f"{EL}/base", "base.geiton", sample_model)
    job = service.send(el, data := as_conllu(sample[200:210]))
    used = service.get(f"{EL}/storage")
    assert (used["versions"], used["jobs"]) == (2 * len(sample_model), len(data) + RECORD_BYTES)
    service.delete(f"/v1/jobs/{job['id']}")
    assert service.get(f"{EL}/storage")["jobs"] == 0


def test_what_does_not_fit_is_refused_and_leaves_nothing(service, el, sample, sample_model):
    service.upload(el, as_conllu(sample[200:205]))
    service.install(service.create("other"), sample_model)
    full, before = with_room(service, 3000), blobs(service)
    other = service.store.taggers.serving(el).tagger.amend(sample[210:211]).to_bytes()
    refusals = [
        send(full, "POST", f"{EL}/versions", "m.geiton", other, status=413),
        send(full, "POST", f"{EL}/base", "m.geiton", other, status=413),
        send(full, "POST", f"{EL}/corpus", "a.txt", TEXT * 100, status=413),
        full.put(EL, {"base": "other"}, status=413),
        {"detail": full.ended(full.post("/v1/jobs", {"kind": "train", "model": el}))["error"]},
    ]
    for refusal in refusals:
        assert "corpus/erase (GEITON_MAX_CORPUS_BYTES)" in refusal["detail"]
    assert blobs(service) == before
    assert [version["version"] for version in service.get(f"{EL}/versions")["versions"]] == [1]


def test_versions_count_against_a_corpus_that_grows_as_it_is_read(service, el, sample):
    packed = gzip.compress(as_conllu(sample[200:]))
    full = with_room(service, 2 * len(packed))
    assert "its versions and bases" in full.ended(full.send(el, packed, "a.conllu.gz"))["error"]
    assert service.get(EL)["corpus"]["train"]["words"] == 0


def test_deleting_a_version_makes_room(service, el, sample):
    other = service.store.taggers.serving(el).tagger.amend(sample[210:211]).to_bytes()
    service.install(el, other)
    full = with_room(service, 0)
    send(full, "POST", f"{EL}/corpus", "a.txt", TEXT, status=413)
    full.delete(f"{EL}/versions/1")
    assert full.upload(el, TEXT, "a.txt")["added"] == 1


def test_the_refusals_advice_makes_room_even_in_redis_last_tenth(service, sample, limit_memory):
    service.create("el", engine="classic")
    for name, part in (("kept", sample[:10]), ("gone", sample[10:100])):
        service.upload("el", as_conllu(part), f"{name}.conllu")
    service.run("train", "el")
    full = with_room(service, -1000)
    ballast = send(service, "POST", "/v1/files", "ballast", os.urandom(30_000_000))
    limit_memory(0.91)
    full.delete(f"{EL}/documents/gone")
    send(full, "POST", f"{EL}/corpus", "a.txt", TEXT, status=413)
    full.result(full.post(f"{EL}/corpus/erase"))
    full.delete(f"/v1/files/{ballast['id']}")
    assert full.upload("el", TEXT, "a.txt")["added"] == 1


def test_answers_their_refits_and_undoing_go_on_over_the_quota(service):
    service.create("el", engine="classic", loop={"refit_after": 1, "unit": "word"})
    service.upload("el", TEXT, "a.txt")
    service.run("select", "el")
    full = Service(service.url, max_corpus_bytes=1)
    for request in full.claim("el", "anna", 2):
        change = full.answer(request, "anna", ["INTJ"], new_tags=True)["change"]
        full.work()
    assert [job["state"] for job in full.get("/v1/jobs", kind="train")["jobs"]] == ["succeeded"]
    assert full.tags("el", ["γάτα"]) == ["INTJ"]
    full.post(f"{EL}/corpus/changes/{change}/undo", {})


def test_tag_jobs_have_an_allowance_of_their_own(service, el, sample_model):
    limited = with_room(service, 100_000)
    quota = limited.get(f"{EL}/storage")["quota"]
    job = limited.post("/v1/jobs", TAG_JOB | {"text": "α" * (quota // 2 - RECORD_BYTES)})
    before = blobs(service)
    assert "DELETE /v1/jobs" in limited.post("/v1/jobs", TAG_JOB, status=413)["detail"]
    assert blobs(service) == before
    upload = limited.send(el, TEXT, "a.txt")
    limited.delete(f"/v1/jobs/{job['id']}")
    assert limited.result(upload)["added"] == 1
    assert limited.run(model=el, kind="tag", text=TEXT)["sentences"] == 1


@pytest.mark.parametrize("part_characters", [10**6, 1000])
def test_outputs_count_until_they_are_deleted(service, el, monkeypatch, part_characters):
    monkeypatch.setattr(tagging, "PART_CHARACTERS", part_characters)
    limited, before = Service(service.url, max_corpus_bytes=150_000), blobs(service)
    body = TAG_JOB | {"text": f"{TEXT}\n\n" * 150}
    first = limited.ended(limited.post("/v1/jobs", body))
    size = len(limited.get(first["output"]).content)
    assert size < limited.get(f"{EL}/storage")["tagging"] < 150_000 < 2 * size
    second = limited.ended(limited.post("/v1/jobs", body))
    assert "GEITON_MAX_CORPUS_BYTES" in second["error"]
    assert limited.delete(first["output"])["output"] is None
    assert blobs(service) == before
    assert limited.get(f"{EL}/storage")["tagging"] == 2 * RECORD_BYTES
    assert limited.ended(limited.post("/v1/jobs", body))["state"] == "succeeded"


def test_sent_files_count_until_they_are_deleted(service, el):
    limited = Service(service.url, max_corpus_bytes=10_000)
    file = send(limited, "POST", "/v1/files", "a.txt", "." * 5000)
    send(limited, "POST", "/v1/files", "b.txt", "." * 5000, status=413)
    job = limited.post("/v1/jobs", {"kind": "tag", "model": el, "file": file["id"]})
    limited.delete(f"/v1/files/{file['id']}")
    assert "removed" in limited.ended(job)["error"]
    send(limited, "POST", "/v1/files", "b.txt", "." * 5000)


def test_what_has_expired_no_longer_counts(service, el):
    service.worker_store = Store(service.url, job_seconds=1)
    service.post("/v1/jobs", TAG_JOB)
    assert service.get(f"{EL}/storage")["tagging"]
    service.work()
    eventually(lambda: not service.get(f"{EL}/storage")["tagging"], 20)
    assert service.store.connection.client.keys("geiton:held:*") == []


def test_tagging_takes_at_most_a_quarter_of_redis(service, el, limit_memory):
    piece = os.urandom(limit_memory(0.3) // 10)
    for status in (201, 201, 413):
        reply = send(service, "POST", "/v1/files", "a.txt", piece, status=status)
    assert "a quarter of Redis" in reply["detail"]
    assert service.upload(el, TEXT, "a.txt")["added"] == 1


def test_the_last_tenth_of_redis_is_kept_for_labels(service, el, limit_memory):
    service.upload(el, TEXT, "a.txt")
    (request,) = service.claim(el, "anna")
    send(service, "POST", "/v1/files", "ballast", os.urandom(20_000_000))
    before, client = blobs(service), service.store.connection.client
    # Redis shrinks the buffers of that upload a little later, which would make room.
    eventually(lambda: all(int(each["qbuf-free"]) < 100_000 for each in client.client_list()))
    limit_memory(0.93)
    for data in (TEXT, os.urandom(5_000_000)):
        refusal = send(service, "POST", f"{EL}/corpus", "b.txt", data, status=413)
        assert "kept for labels" in refusal["detail"]
    assert blobs(service) == before
    service.answer(request, "anna", ["INTJ"] * len(request["targets"]), new_tags=True)


def test_a_full_redis_loses_nothing_and_recovers_by_deleting(service, el, limit_memory):
    label(service, "Ωχ")
    output = service.ended(service.post("/v1/jobs", TAG_JOB))["output"]
    waiting = service.send(el, TEXT, "a.txt")
    ballast = service.send(service.create("large"), os.urandom(20_000_000), "large.txt")
    before = service.get(f"{EL}/corpus").text
    limit_memory(1.5)
    sentence = {"words": ["Αχ"], "tags": ["INTJ"]}
    refusal = service.post(f"{EL}/corpus/sentences", sentence, status=503)
    assert "Delete models" in refusal["detail"]
    service.work()
    assert service.get(f"{EL}/corpus").text == before
    for path in (output, "/v1/models/large"):
        service.delete(path, headers={"Idempotency-Key": path})
    assert service.get(f"/v1/jobs/{ballast['id']}")["state"] == "cancelled"
    assert service.get(f"{EL}/storage")["tagging"] == RECORD_BYTES
    eventually(lambda: service.http.post(f"{EL}/corpus/sentences", json=sentence).is_success, 20)
    assert service.result(waiting)["added"] == 1


def test_a_deletion_in_a_full_redis_starts_again_if_what_it_read_has_changed(store, limit_memory):
    client, seen = store.connection.client, []
    client.mset({"read": 1, "other": 1})
    limit_memory(2)

    def delete(transaction):
        seen.append(transaction.watch("read").get("read"))
        if transaction.is_forced:
            client.delete("read")
        transaction.write.delete("other")
        transaction.write.set("note", len(seen))

    store.transact(delete, frees_space=True)
    assert (seen, client.mget("other", "note")) == ([b"1", b"1", None], [None, b"3"])


def test_redis_gets_half_of_the_memory_of_its_machine_or_container(tmp_path, monkeypatch):
    limit = tmp_path / "memory.max"
    monkeypatch.setattr(launcher, "CGROUP_LIMITS", [limit])
    limit.write_text("max\n")
    assert launcher.machine_memory() > 2**29
    limit.write_text(f"{2**29}\n")
    with launcher.RedisServer(tmp_path / "redis") as redis:
        assert Store(redis.url).connection.client.info("memory")["maxmemory"] == 2**28
