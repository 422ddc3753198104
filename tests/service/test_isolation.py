"""A token for one model reads nothing of its base, nor of an earlier or later namesake."""

import io

import pytest

from geiton import catalog
from geiton.tagger import Tagger
from geiton_server import backup
from geiton_service.http import parsing
from tests.fixtures import GREEK, Service
from tests.service.test_access import ADMIN, bearer
from tests.service.test_bases import send

MINE = "/v1/models/mine"
SECRET = "εχέμυθος"
ROWS = [
    ("Ο", "ο", "DET", "At"),
    ("ασθενής", "ασθενής", "NOUN", "No"),
    ("είναι", "είμαι", "AUX", "Vb"),
    (SECRET, SECRET, "ADJ", "Aj"),
]
PRIVATE = "# sent_id = ward-7\n" + "".join(
    f"{n}\t{form}\t{lemma}\t{upos}\t{xpos}\t_\t_\t_\t_\t_\n"
    for n, (form, lemma, upos, xpos) in enumerate(ROWS, 1)
)
SENTENCE = " ".join(row[0] for row in ROWS)
ASK = {"sentences": [["Ο", "ασθενής", "στον", "κήπο"]], "neighbors": 4}


@pytest.fixture
def service(redis_url):
    guarded = Service(redis_url, admin_token=ADMIN, webhook_hosts="127.0.0.1")
    guarded.http.headers["Authorization"] = f"Bearer {ADMIN}"
    return guarded


@pytest.fixture
def clinic(service):
    """A model with one labelled sentence, which is not for other models' users."""
    service.upload(service.create("clinic", engine="classic"), PRIVATE)
    return "clinic"


def based_on(service, base, name="mine"):
    service.create(name, engine="classic", base=base)
    service.work()
    return name


def asked(service, headers=None, **options):
    return service.http.post(f"{MINE}/tag", json=ASK | options, headers=headers)


def votes(reply):
    return [
        [(each["form"], each["tag"], each["vote"], each["source"]) for each in word[field]]
        for word in reply.json()["sentences"][0]["words"]
        for field in ("neighbors", "xpos_neighbors")
    ]


@pytest.mark.parametrize("base", ["labels", "version", "base of a base", "file of a base"])
def test_neighbours_from_another_model_vote_but_do_not_show_their_sentence(service, clinic, base):
    if base == "version":
        service.run("train", clinic)
    elif base == "base of a base":
        clinic = based_on(service, clinic, "between")
    elif base == "file of a base":
        clinic = service.create("between", engine="classic")
        send(service, "POST", "/v1/models/between/base", "notes.conllu", PRIVATE)
        service.work()
    based_on(service, clinic)
    whole = asked(service, bearer(service, "annotate"))
    own = asked(service, bearer(service, "annotate", "mine"))
    assert SENTENCE in whole.text
    assert "ward-7" in whole.text
    assert (f'"είναι","{SECRET}"' in own.text, SENTENCE in own.text) == (False, False)
    assert "ward-7" not in own.text
    assert votes(own) == votes(whole)
    assert "without its sentence" in own.json()["warnings"][-1]


def test_a_models_own_sentences_and_files_still_show(service, clinic):
    based_on(service, clinic)
    service.upload("mine", PRIVATE.replace(SECRET, "καλά").replace("ward-7", "own-1"))
    send(service, "POST", f"{MINE}/base", "notes.conllu", PRIVATE.replace(SECRET, "εδώ"))
    service.work()
    text = asked(service, bearer(service, "annotate", "mine"), neighbors=20).text
    assert ("είναι καλά" in text, "είναι εδώ" in text, SENTENCE in text) == (True, True, False)


def test_replacing_the_base_by_a_file_of_its_name_opens_no_old_version(service, clinic):
    based_on(service, clinic)
    token, old = bearer(service, "admin", "mine"), service.get(MINE)["live"]
    other = PRIVATE.replace(SECRET, "καλά")
    send(service, "POST", f"{MINE}/base", "clinic.conllu", other, headers=token)
    service.work()
    assert SENTENCE in asked(service, version=old).text
    assert SENTENCE not in asked(service, token, version=old).text
    refusal = service.call("GET", f"{MINE}/versions/{old}/file", headers=token, status=403)
    assert "base 'clinic'" in refusal["detail"]


def test_nothing_else_that_the_token_can_ask_for_has_the_bases_sentence(service, clinic):
    based_on(service, clinic)
    token = bearer(service, "admin", "mine")
    for role, word in (("train", "καλά"), ("dev", "εδώ")):
        own = PRIVATE.replace(SECRET, word).replace("ward-7", role)
        service.upload("mine", own, f"{role}.conllu", role=role)
    service.upload("mine", "Ο ασθενής είναι στον κήπο.", "pool.txt")
    seen = [service.http.post(f"{MINE}/tag", json=ASK, headers=token).text]
    jobs = [{"kind": kind} for kind in ("train", "select", "audit", "evaluate", "suggest-features")]
    for job in [*jobs, {"kind": "tag", "text": "Ο ασθενής.", "output": "json", "alternatives": 3}]:
        ended = service.ended(service.post("/v1/jobs", job | {"model": "mine"}, headers=token))
        seen += [str(ended), service.get(ended["output"]) if ended["output"] else ""]
    assert (requests := service.claim("mine", "anna", 5))
    for rule in service.app.url_map.iter_rules():
        path = rule.rule.replace("<name>", "mine")
        if "GET" in rule.methods and "<" not in path:
            seen.append(service.http.get(path, headers=token).text)
    assert [part for part in (SENTENCE, "ward-7") if part in str([seen, requests])] == []
    version = f"{MINE}/versions/{service.get(MINE)['live']}/file"
    service.call("GET", version, headers=token, status=403)
    assert SENTENCE in str(
        Tagger.from_bytes(service.get(version).content).tag([["Ο"]], neighbors=9)
    )


def test_inceptions_explanations_withhold_it_too(service, clinic):
    from tests.service.integrations.test_inception import POS, predict

    based_on(service, clinic)
    secret = bearer(service, "annotate", "mine")["Authorization"].split()[1]
    assert "[ασθενής] είναι" in str(predict(service, "mine", POS, text="Ο ασθενής"))
    own = str(predict(service, "mine", POS, text="Ο ασθενής", front=f"/t/{secret}"))
    assert "[ασθενής] (NOUN)" in own
    assert "[ασθενής] είναι" not in own


def test_the_token_cannot_name_another_model_as_base_or_teacher(service, clinic):
    service.run("train", clinic)
    token = bearer(service, "admin", service.create("mine"))
    service.put(MINE, {"base": clinic}, headers=token, status=403)
    for kind in ("train", "teach"):
        job = {"kind": kind, "model": "mine", "teacher": clinic}
        service.post("/v1/jobs", job, headers=token, status=403)


def test_a_ready_model_is_public_until_it_holds_someones_labels(
    service, sample, tmp_path, monkeypatch
):
    monkeypatch.setenv("GEITON_MODELS", str(tmp_path))
    Tagger.fit(sample[:10], GREEK, quick=True).save(catalog.model_file("el"))
    token = bearer(service, "admin", "mine")

    def is_open():
        service.put(MINE, {"base": []})
        service.put(MINE, {"base": "el"})
        return "warnings" not in asked(service, token).json()

    assert is_open(), "from the cache"
    service.run("download", "el")
    assert is_open(), "as a model of the server"
    service.call("GET", f"{MINE}/versions/1/file", headers=token)
    words, tags = [row[0] for row in ROWS], [row[2] for row in ROWS]
    service.post("/v1/models/el/corpus/sentences", {"words": words, "tags": tags, "new_tags": True})
    service.work()
    assert not is_open()


def test_a_token_goes_with_its_model_even_if_it_was_made_first_or_restored(service, store):
    early, everywhere = bearer(service, "admin", "mine"), bearer(service, "tag")
    service.put(MINE, {}, headers=early, status=201)
    unused, other = bearer(service, "annotate", "mine"), bearer(service, "tag", "other")
    file = io.BytesIO()
    backup.back_up(store, file)
    store.connection.client.flushall()
    backup.restore(store, file, "backup.zip")
    service.delete(MINE, headers=early)
    service.upload(service.create("mine"), PRIVATE)
    for token in (early, unused):
        service.call("GET", f"{MINE}/corpus", headers=token, status=401)
    for token in (everywhere, other):
        service.call("GET", "/v1/caller", headers=token)


def test_a_request_that_began_before_the_deletion_does_not_reach_the_later_model(
    service, monkeypatch
):
    token, read = bearer(service, "admin", service.create("mine")), parsing.json_body
    store = service.worker_store

    def read_slowly():
        store.transact(lambda t: store.delete_model(t, store.models.get("mine")))
        store.transact(lambda t: store.models.configure(t, "mine", {}))
        return read()

    monkeypatch.setattr(parsing, "json_body", read_slowly)
    service.put(MINE, {"seed": 7}, headers=token, status=401)
    assert service.get(MINE)["seed"] == 0


def test_a_later_models_token_gets_no_job_file_or_reply_of_the_earlier_one(service, store, clinic):
    service.run("train", clinic)
    key, body = {"Idempotency-Key": "1"}, {"kind": "tag", "model": clinic, "text": SENTENCE}
    old = bearer(service, "admin", clinic)
    done = service.ended(service.post("/v1/jobs", body, headers=old | key))
    file = send(service, "POST", "/v1/files", "a.txt", SENTENCE, headers=old)
    waiting = service.post("/v1/jobs", {"kind": "audit", "model": clinic})
    service.delete(f"/v1/models/{clinic}")
    assert store.connection.client.keys("geiton:blob:*") == []
    assert service.get(f"/v1/jobs/{waiting['id']}")["state"] == "cancelled"

    service.upload(service.create(clinic, engine="classic"), PRIVATE)
    service.run("train", clinic)
    new = bearer(service, "admin", clinic)
    for path in (done["output"], f"/v1/jobs/{done['id']}", f"/v1/jobs/{waiting['id']}"):
        service.call("GET", path, headers=new, status=404)
    by_file = {"kind": "tag", "model": clinic, "file": file["id"]}
    service.post("/v1/jobs", by_file, headers=new, status=404)
    again = service.post("/v1/jobs", body, headers=new | key)
    assert again["id"] != done["id"]
    assert service.post("/v1/jobs", body, headers=new | key)["id"] == again["id"]


def test_a_webhook_goes_with_its_model(service):
    for model in (service.create("mine"), "other", None):
        service.post("/v1/webhooks", {"url": "http://127.0.0.1/hook", "model": model})
    service.delete(MINE)
    assert [hook["model"] for hook in service.get("/v1/webhooks")["webhooks"]] == ["other", None]
