"""Bases, word lists and ready models on the server."""

import io

import pytest

from geiton import catalog, tagger
from geiton_server import backup
from geiton_server.storage import keys
from geiton_worker.tasks import training
from tests.fixtures import Service, as_conllu
from tests.service.test_loop import suggested

M = "/v1/models/mine"


def send(service, method, path, name, data, **options):
    files = {"file": (name, io.BytesIO(data if isinstance(data, bytes) else data.encode()))}
    return service.call(method, path, files=files, **options)


def first_word(service, model, forms):
    reply = service.post(f"/v1/models/{model}/tag", {"sentences": [forms], "neighbors": 3})
    return reply["sentences"][0]["words"][0]


def live(service, model="mine"):
    number = service.get(f"/v1/models/{model}")["live"]
    return service.get(f"/v1/models/{model}/versions/{number}")


def test_a_model_as_base_helps_from_the_first_request_and_stays_out_of_the_corpus(service, el):
    assert service.put(M, {"language": "el", "base": el})["base"][0]["name"] == el
    assert first_word(service, "mine", ["Η", "γάτα"])["neighbors"][0]["source"] == el
    service.upload("mine", "Η γάτα κοιμάται.", "a.txt")
    requests = service.claim("mine", "anna", 5)
    assert requests
    assert "_" not in [tag for request in requests for tag in suggested(request)]
    word = first_word(service, "mine", ["Η", "γάτα"])
    assert (word["upos"], {neighbor["source"] for neighbor in word["neighbors"]}) == ("DET", {el})
    assert service.http.get(f"{M}/corpus").text.count("# text") == 1
    assert live(service)["examples"] == 0


def test_refits_count_the_users_labels_and_outlive_the_base_model(service, el):
    service.put(M, {"language": "el", "base": [el], "loop": {"refit_after": 3, "unit": "word"}})
    service.delete(f"/v1/models/{el}")
    service.upload("mine", "Δεν ήρθε κανείς.", "a.txt")
    assert service.get(f"{M}/learning")["labels_until_refit"] == 3
    for request in service.claim("mine", "anna", 3):
        service.answer(request, "anna", suggested(request))
    service.work()
    assert (live(service)["origin"], live(service)["examples"]) == ("automatic", 3)
    assert [point["labelled"] for point in service.get(f"{M}/learning")["curve"]] == [0, 3]
    assert first_word(service, "mine", ["Η", "γάτα"])["upos"] == "DET"


def test_a_corpus_as_base_is_trained_on_once_and_leaves_nothing_behind(
    service, store, sample, monkeypatch
):
    service.create("mine", engine="classic")
    added = send(service, "POST", f"{M}/base", "standard.conllu", as_conllu(sample[:60]))
    words = sum(len(sentence.forms) for sentence in sample[:60])
    assert added["base"] == [{"name": "standard", "kind": "file", "words": words}]
    service.work()
    fits, fit = [], tagger.Tagger.fit
    monkeypatch.setattr(tagger.Tagger, "fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    service.run("train", "mine")
    assert len(fits) == 1
    assert first_word(service, "mine", ["Η", "γάτα"])["neighbors"][0]["source"] == "standard"
    assert service.put(M, {"base": added["base"]})["base"] == added["base"]
    assert not store.jobs.open_tickets(), "saving the same bases refits nothing"
    service.delete(M)
    assert store.connection.client.keys(keys.blob("*")) == []


def test_a_renamed_tag_of_the_base_stays_renamed_after_a_refit(service, el):
    service.put(M, {"language": "el", "base": el})
    service.work()
    service.post(f"{M}/tags/rename", {"old": "PUNCT", "new": "STOP"})
    service.run("train", "mine")
    assert service.tags("mine", ["Ποτέ", "ξανά", "."])[-1] == "STOP"


@pytest.mark.parametrize(
    ("changes", "status", "cause"),
    [
        ({"base": "nobody"}, 404, "no model 'nobody'"),
        ({"base": "mine"}, 422, "its own base"),
        ({"base": 3}, 422, "name"),
        ({"base": "el", "task": "entities"}, 409, "same task"),
    ],
)
def test_a_base_that_cannot_serve_is_refused(service, el, changes, status, cause):
    assert cause in service.put(M, changes, status=status)["detail"]
    service.call("GET", M, status=404)


def test_a_backup_carries_bases_and_the_word_list(service, store, sample):
    service.create("mine", engine="classic")
    send(service, "POST", f"{M}/base", "standard.conllu", as_conllu(sample[:20]))
    send(service, "PUT", f"{M}/lexicon", "words.txt", "γάτα\n")
    service.work()
    file = io.BytesIO()
    backup.back_up(store, file)
    store.connection.client.flushall()
    backup.restore(store, file, "backup.zip")
    service.put(M, {"seed": 1})
    assert service.run("train", "mine")["live"]


def test_raw_text_is_no_base(service):
    service.create("mine")
    refusal = send(service, "POST", f"{M}/base", "a.txt", "Η γάτα.", status=422)
    assert "no labelled word" in refusal["detail"]


def test_a_refit_learns_from_the_word_list_and_from_a_bounded_part_of_the_pool(
    service, sample, monkeypatch
):
    service.create("mine")
    service.upload("mine", as_conllu([*sample[:5], *(s.unlabelled() for s in sample[5:])]))
    reply = send(service, "PUT", f"{M}/lexicon", "el.dic", "2\nγάτα/A\nσκύλος/B\n")
    assert reply["lexicon"] == {"name": "el.dic", "forms": 2}
    raw, fit = [], tagger.Tagger.fit

    def counting(sentences, *arguments, **options):
        raw.append(sum(len(s.forms) for s in sentences if not s.labelled))
        return fit(sentences, *arguments, **options)

    monkeypatch.setattr(tagger.Tagger, "fit", counting)
    monkeypatch.setattr(training.refits, "RAW_WORDS", 500)
    service.run("train", "mine")
    assert 350 < raw[0] < 650
    assert "γάτα" in service.store.taggers.serving("mine").tagger.lexicon
    assert service.delete(f"{M}/lexicon")["lexicon"] is None


@pytest.fixture
def built(tmp_path, monkeypatch, sample_model):
    """A cache in which `geiton download el` has left its model."""
    monkeypatch.setenv("GEITON_MODELS", str(tmp_path))
    catalog.model_file("el").write_bytes(sample_model)


def test_a_downloaded_model_is_served_by_its_name(redis_url, built):
    service = Service(redis_url)
    (offer,) = [m for m in service.get("/v1/capabilities")["ready_models"] if m["name"] == "el"]
    assert (offer["cached"], offer["on_server"]) == (True, False)
    assert first_word(service, "el", ["Η", "γάτα"])["upos"] == "DET"
    assert service.get("/v1/models/el")["live"] == 1
    service.post("/v1/models/tr/tag", {"text": "Kedi."}, status=404)


def test_a_model_of_the_users_own_is_not_taken_for_the_ready_one(service, built):
    service.create("el")
    service.post("/v1/models/el/tag", {"text": "Η γάτα."}, status=409)


def test_a_download_job_makes_a_model_that_training_does_not_wipe(service, built):
    assert service.run("download", "mine", name="el")["version"] == 1
    assert service.get(M)["language"] == "el"
    service.post(f"{M}/corpus/sentences", {"words": ["Ωχ"], "tags": ["INTJ"], "new_tags": True})
    assert service.run("train", "mine")["examples"] == 1
    assert first_word(service, "mine", ["Η", "γάτα"])["upos"] == "DET"


def test_a_download_of_no_known_name_creates_nothing(service):
    service.post("/v1/jobs", {"kind": "download", "model": "mine"}, status=422)
    assert service.get("/v1/models")["models"] == []
