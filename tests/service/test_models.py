"""Models, their versions, and writes that are sent twice."""

import io

import pytest

import geiton
from geiton import modelfile
from tests.fixtures import another, as_conllu

VERSIONS = "/v1/models/el/versions"


def numbers(service, **params):
    return [version["version"] for version in service.get(VERSIONS, **params)["versions"]]


def correct(service, word):
    service.post("/v1/models/el/corpus/sentences", {"words": [word], "tags": ["PUNCT"]})
    service.work("answers")


def test_put_creates_a_model_and_then_changes_only_what_it_gives(service):
    service.put("/v1/models/el", {"language": "el", "loop": {"queue_size": 9}}, status=201)
    model = service.put("/v1/models/el", {"seed": 3, "loop": {"refit_after": 5}}, status=200)
    assert (model["language"], model["seed"]) == ("el", 3)
    assert (model["loop"]["queue_size"], model["loop"]["refit_after"]) == (9, 5)
    assert [model["name"] for model in service.get("/v1/models")["models"]] == ["el"]


@pytest.mark.parametrize(
    ("name", "body", "cause"),
    [
        ("a:b", {}, "Latin letters"),
        ("el", {"engine": "neural"}, "learned"),
        ("el", {"language": "Modern Greek"}, "language"),
        ("el", {"seed": 2.7}, "seed"),
        ("el", {"loop": {"strategy": "clever"}}, "margin"),
        ("el", {"features": [{"kind": "code"}]}, "ending"),
        ("el", {"features": [{"kind": "word_list", "word_list": "towns"}]}, "towns"),
    ],
)
def test_bad_settings_create_nothing(service, name, body, cause):
    assert cause in service.put(f"/v1/models/{name}", body, status=422)["detail"]
    assert service.get("/v1/models")["models"] == []


def test_the_task_of_a_labelled_corpus_cannot_change(service, sample):
    service.upload(service.create("el"), as_conllu(sample[:2]))
    service.put("/v1/models/el", {"task": "entities"}, status=409)


def test_a_version_downloads_as_the_file_that_was_uploaded(service, el, sample_model):
    assert service.http.get(f"{VERSIONS}/1/file").content == sample_model


def test_a_version_made_by_answers_downloads_with_them(service, el, tmp_path):
    correct(service, "γάτα")
    (tmp_path / "model").write_bytes(service.http.get(f"{VERSIONS}/2/file").content)
    assert geiton.load(tmp_path / "model").tag([["γάτα"]])[0][0].tag == "PUNCT"


def test_a_damaged_model_file_adds_no_version(service, el, sample_model):
    files = {"file": ("half.geiton", io.BytesIO(sample_model[:-100]))}
    assert "half.geiton" in service.post(VERSIONS, files=files, status=422)["detail"]
    assert numbers(service) == [1]


@pytest.mark.parametrize("route", ["versions", "base"])
@pytest.mark.parametrize("part", ["entries", "borrowed", "normalised"])
def test_damage_to_a_part_that_tagging_does_not_read_is_refused(
    service, el, sample_model, route, part
):
    parts = {**modelfile.unpack(sample_model, "model").arrays, f"layers/lemmas/{part}": [1]}
    before, files = service.get("/v1/models/el"), {"file": ("bad.geiton", modelfile.pack(parts))}
    assert "damaged" in service.post(f"/v1/models/el/{route}", files=files, status=422)["detail"]
    assert service.get("/v1/models/el") == before
    assert numbers(service) == [1]


def test_a_version_never_changes(service, el):
    before = service.tags(el, ["γάτα"])
    correct(service, "γάτα")
    correct(service, "σκύλος")
    assert service.tags(el, ["σκύλος"]) == service.tags(el, ["γάτα"], version=2) == ["PUNCT"]
    assert service.tags(el, ["σκύλος"], version=2) != ["PUNCT"]
    assert service.tags(el, ["γάτα"], version=1) == before


def test_aliases_name_versions_and_keep_them(service, el, sample_model):
    correct(service, "γάτα")
    service.put("/v1/models/el/aliases/stable", {"version": 2})
    for _ in range(2):
        service.install(el, another(sample_model))
    assert service.tags(el, ["γάτα"], version="stable") == ["PUNCT"]
    assert "stable" in service.delete(f"{VERSIONS}/1", status=409)["detail"]
    assert service.delete(VERSIONS, params={"keep": 0})["removed"] == [3]
    service.delete("/v1/models/el/aliases/stable")
    assert service.delete(f"{VERSIONS}/1")["removed"] == [1, 2]
    assert numbers(service, all=True) == [4]
    service.post("/v1/models/el/tag", {"text": "α", "version": 2}, status=404)
    service.delete("/v1/models/el/aliases/live", status=409)


def test_a_write_sent_twice_with_one_key_happens_once(service, el):
    key = {"Idempotency-Key": "one-key"}

    def send(text, **options):
        files = {"file": ("a.txt", io.BytesIO(text))}
        return service.post("/v1/models/el/corpus", files=files, headers=key, **options)

    assert send(b"one") == send(b"one", status=202)
    assert len(service.get("/v1/jobs")["jobs"]) == 1
    assert "another request" in send(b"two", status=422)["detail"]
    assert len(service.store.connection.client.keys("geiton:blob:*")) == 2, "a model and a file"


def test_a_refused_write_leaves_its_key_free(service):
    body, key = {"kind": "train", "model": "el"}, {"Idempotency-Key": "k"}
    service.post("/v1/jobs", body, headers=key, status=404)
    service.create("el")
    service.post("/v1/jobs", body, headers=key, status=202)


def test_saving_settings_does_not_bring_back_a_deleted_model(service):
    expected = {"id": service.put("/v1/models/el", {"expected": {"id": None}})["id"]}
    service.put("/v1/models/el", {"expected": {"id": None}}, status=409)
    service.delete("/v1/models/el")
    service.put("/v1/models/el", {"seed": 1, "expected": expected}, status=404)
    assert service.get("/v1/models")["models"] == []
    service.create("el")
    service.put("/v1/models/el", {"seed": 1, "expected": expected}, status=404)


def test_saving_settings_does_not_overrule_a_newer_change_unawares(service):
    seen = service.put("/v1/models/el", {"language": "el"})
    service.put("/v1/models/el", {"loop": {"unit": "sentence"}})
    save = {"loop": seen["loop"], "expected": {"id": seen["id"], "loop": seen["loop"]}}
    assert 'loop.unit is now "sentence"' in service.put("/v1/models/el", save, status=409)["detail"]
    assert service.put("/v1/models/el", {"seed": 1, "expected": {"seed": 0}})["seed"] == 1
