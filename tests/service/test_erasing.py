"""Erasing: removed text is then nowhere, and all else is as it was."""

import io
import uuid
import zipfile
import zlib
from contextlib import suppress
from itertools import count

import pytest

from geiton import modelfile
from geiton.document import Sentence
from geiton.tagger import Tagger
from geiton_server.backup import back_up
from geiton_server.storage.quota import STORED_BYTES
from geiton_worker.runner import run_next
from geiton_worker.runs import Run
from tests.fixtures import GREEK, as_conllu

MODEL = "/v1/models/el"
CORPUS = f"{MODEL}/corpus"
SECRET = "Zyglomax"


def conllu(document, *sentences, comment=""):
    """Each sentence is written as `form/TAG form/TAG`, or without tags."""
    lines = [f"# newdoc id = {document}", *([f"# note = {comment}"] if comment else [])]
    for sentence in sentences:
        for number, word in enumerate(sentence.split(), 1):
            form, _, tag = word.partition("/")
            lines.append(f"{number}\t{form}\t{form if tag else '_'}\t{tag or '_'}" + "\t_" * 6)
        lines.append("")
    return "\n".join([*lines, ""])


LETTER = conllu(
    f"to-{SECRET}",
    f"Ο/DET {SECRET}/PROPN μένει/VERB εδώ/ADV και/CCONJ ο/DET {SECRET}/PROPN φεύγει/VERB",
    f"Η/DET {SECRET}/PROPN τρώει/VERB",
    f"Είδα τον {SECRET} χθες",
    comment=f"about {SECRET}",
)


def has_secret(data):
    if SECRET[1:].encode() in data.lower():
        return True
    if data.startswith(modelfile.MAGIC):
        return any(has_secret(a.tobytes()) for a in modelfile.unpack(data, "").arrays.values())
    with suppress(zlib.error):
        return has_secret(zlib.decompress(data))
    return False


def traces(service):
    """Name the keys of Redis that hold the secret, packed or not."""
    client, found = service.store.connection.client, set()
    for key in client.scan_iter(count=1000):
        match client.type(key):
            case b"string":
                values = [client.get(key) or b""]
            case b"hash" if b":blob:" in key:
                pieces = sorted((int(at), piece) for at, piece in client.hgetall(key).items())
                values = [b"".join(piece for _, piece in pieces)]
            case b"hash":
                values = [part for pair in client.hgetall(key).items() for part in pair]
            case b"list":
                values = client.lrange(key, 0, -1)
            case b"zset":
                values = client.zrange(key, 0, -1)
            case b"set":
                values = client.smembers(key)
            case _:
                values = [client.dump(key) or b""]
        if any(map(has_secret, [key, *values])):
            found.add(key.decode())
    return found


def once():
    return {"headers": {"Idempotency-Key": uuid.uuid4().hex}}


def erase(service):
    return service.result(service.post(f"{CORPUS}/erase", status=202, **once()))


def route_of(service, form, at=0):
    return (
        f"{CORPUS}/sentences/{service.get(f'{CORPUS}/sentences', form=form)['sentences'][at]['id']}"
    )


def undo(service, change, status=None):
    return service.post(f"{CORPUS}/changes/{change}/undo", {}, status=status)


def exported(service):
    return service.get(CORPUS).text


def versions(service):
    return [each["version"] for each in service.get(f"{MODEL}/versions", limit=100)["versions"]]


def stored_bytes(service):
    with service.store.corpora.open(service.store.models.get("el")) as ledger:
        return ledger.tables.sizes.all()[STORED_BYTES]


@pytest.fixture
def corpus(service, sample):
    """The model `el` with a small corpus, and no automatic refits."""
    service.create("el", engine="classic", loop={"refit_after": 0, "unit": "word"})
    return service.upload("el", as_conllu(sample[:20]))["upload"]


@pytest.fixture
def used(service, corpus):
    """A letter that has been used in every way. Gives its upload's number."""
    service.run("train", "el")
    upload = service.upload("el", LETTER, f"{SECRET}.conllu")["upload"]
    service.call(
        "PATCH", f"{MODEL}/documents/to-{SECRET}", {"metadata": {SECRET: SECRET}}, **once()
    )
    service.run("train", "el", promote="always")
    service.put(f"{MODEL}/aliases/reviewed", {"version": 2})
    service.run("select", "el")
    claim = {"annotator": "maria", "count": 4}
    for request in service.post(f"{MODEL}/requests/claim", claim, **once())["requests"]:
        body = {"annotator": "maria", "tags": ["X"], "new_tags": True}
        service.post(f"/v1/requests/{request['id']}/answer", body, **once())
    first = route_of(service, "μένει")
    service.post(f"{first}/labels", {"labels": [{"word": 1, "lemma": f"{SECRET}a"}]}, **once())
    undo(service, service.post(f"{first}/split", {"word": 2})["change"])
    service.post(f"{first}/split", {"word": 4}, **once())
    service.post(f"{route_of(service, SECRET)}/split-word", {"word": 1, "forms": ["Z", SECRET[1:]]})
    undo(service, service.delete(route_of(service, SECRET))["change"])
    service.post("/integrations/doccano/el", {"text": f"Ήρθε ο {SECRET}"})
    service.run("audit", "el")
    service.run("evaluate", "el", file=stored_file(service, LETTER))
    service.run("tag", "el", text=f"Ήρθε ο {SECRET}.")
    return upload


def stored_file(service, text):
    return service.post("/v1/files", files={"file": ("a.conllu", text.encode())})["id"]


def test_a_removed_document_is_then_nowhere(service, used, redis_server):
    removal = service.delete(f"{MODEL}/documents/to-{SECRET}", **once())["change"]
    service.work()
    kinds = {key.split(":")[1 if ":model:" not in key else 3] for key in traces(service)}
    assert kinds >= {"blob", "job", "receipt", "corpus", "journal", "amendments", "requests"}
    before, size = exported(service), stored_bytes(service)
    result = erase(service)
    assert (result["sentences"], result["documents"], result["aliases"]) == (4, 1, ["reviewed"])
    assert (result["warnings"], versions(service)) == ([], [1, result["live"]])
    assert traces(service) == set()
    assert exported(service) == before
    assert stored_bytes(service) < size
    assert "has been erased" in undo(service, removal, status=409)["detail"]
    files = (redis_server.folder / "appendonlydir").glob("*.incr.aof")
    assert not has_secret(b"".join(file.read_bytes() for file in files))
    back_up(service.store, backup := io.BytesIO())
    with zipfile.ZipFile(backup) as archive:
        assert not any(has_secret(archive.read(name)) for name in archive.namelist())
    replies = [f"{CORPUS}/changes", f"{MODEL}/requests", f"{MODEL}/documents", MODEL, "/v1/jobs"]
    replies += [f"{MODEL}/versions/{number}/file" for number in versions(service)]
    assert not any(
        has_secret(service.http.get(path).raise_for_status().content) for path in replies
    )
    tagged = service.post(f"{MODEL}/tag", {"text": "Ο μένει εδώ", "neighbors": 20})
    assert SECRET[1:] not in str(tagged)


def test_a_taken_back_upload_is_then_nowhere(service, corpus):
    size = stored_bytes(service)
    upload = service.upload("el", LETTER, f"{SECRET}.conllu")["upload"]
    service.run("train", "el")
    service.delete(f"{CORPUS}/uploads/{upload}")
    result = erase(service)
    assert (result["uploads"], result["versions"][0]) == (1, 1)
    assert traces(service) == set()
    assert stored_bytes(service) - size < 2000, "but for the history's two lines"
    assert erase(service) | {"live": None} == {
        **{"sentences": 0, "documents": 0, "uploads": 0, "live": None},
        **{"versions": [], "aliases": [], "copied_by": [], "warnings": []},
    }
    assert service.upload("el", LETTER)["added"] == 3
    assert service.get(f"{CORPUS}/sentences", form=SECRET)["total"] == 3


def test_what_a_cancelled_upload_left_is_freed(service, corpus, monkeypatch):
    monkeypatch.setattr("geiton_worker.tasks.importing.BATCH_SENTENCES", 1)
    size, commit = stored_bytes(service), Run.commit
    job = service.send("el", LETTER, f"{SECRET}.conllu")

    def then_cancel(run, work):
        commit(run, work)
        if run.job.kind == "import" and stored_bytes(service) > size:
            service.delete(f"/v1/jobs/{job['id']}")

    monkeypatch.setattr(Run, "commit", then_cancel)
    assert service.ended(job)["state"] == "cancelled"
    assert any(key.endswith(":postings") for key in traces(service))
    erase(service)
    assert traces(service) == set()
    assert stored_bytes(service) - size < 1000


def test_a_document_goes_with_its_last_sentence(service, corpus):
    service.upload("el", LETTER, f"{SECRET}.conllu")
    for _ in range(3):
        service.delete(route_of(service, SECRET))
    assert (erase(service)["documents"], traces(service)) == (1, set())


def test_a_version_that_only_read_the_text_goes_too(service, corpus):
    service.run("train", "el")
    service.upload("el", f"Ήρθε ο {SECRET}.", "pool.txt")
    service.run("train", "el", promote="never")
    service.delete(route_of(service, SECRET))
    service.run("train", "el", promote="always")
    result = erase(service)
    assert (result["versions"], result["live"], traces(service)) == ([2], 3, set())


def test_what_stands_is_untouched_and_can_still_be_undone(service, corpus):
    service.run("train", "el")
    service.upload("el", conllu("tale", f"Ο/DET λύκος/NOUN τρώει/VERB {SECRET}/X", "Ο λαγός πηδά"))
    service.upload("el", conllu("note", "Βρέχει καρεκλοπόδαρα σήμερα"))
    service.post(f"{route_of(service, 'λύκος')}/split", {"word": 3})
    service.delete(route_of(service, SECRET))
    states = [exported(service)]
    hare = route_of(service, "λαγός")
    changes = [service.post(f"{hare}/labels", {"labels": [{"word": 1, "tag": "NOUN"}]})["change"]]
    states.append(exported(service))
    changes.append(service.post(f"{hare}/split", {"word": 2})["change"])
    states.append(exported(service))
    history = service.get(f"{CORPUS}/changes", limit=2)["changes"]
    job = service.post(f"{CORPUS}/erase")
    changes.append(service.delete(f"{MODEL}/documents/note")["change"])  # After the request.
    assert service.result(job)["sentences"] == 1
    assert traces(service) == set()
    assert service.get(f"{CORPUS}/changes", limit=3)["changes"][1:] == history
    for change, state in reversed(list(zip(changes, states, strict=True))):
        undo(service, change)
        assert exported(service) == state
    for form in ("λύκος", "λαγός", "καρεκλοπόδαρα"):
        assert service.get(f"{CORPUS}/sentences", form=form)["total"] == 1


def test_with_nothing_removed_nothing_changes(service, used):
    before = versions(service), traces(service), service.get(f"{CORPUS}/changes")
    assert erase(service)["versions"] == []
    assert (versions(service), traces(service), service.get(f"{CORPUS}/changes")) == before


@pytest.mark.parametrize("promotion", ["auto", "manual"])
def test_an_answer_is_erased_without_a_refit_and_the_others_stay(service, el, promotion):
    service.put(MODEL, {"loop": {"refit_after": 0}})
    typed = [
        {"words": ["Ο", SECRET, "τρώει"], "tags": ["DET", "X", "VERB"], "new_tags": True},
        {"words": ["Το", "μπλουμ", "πέφτει"], "tags": ["DET", "SYM", "VERB"], "new_tags": True},
    ]
    for body in typed:
        service.post(f"{CORPUS}/sentences", body)
        service.work()
    service.put(f"{MODEL}/aliases/stable", {"version": 3})
    service.put(MODEL, {"promotion": promotion})

    def neighbours(**options):
        body = {"sentences": [typed[0]["words"]], "neighbors": 5, **options}
        return str(
            [w["neighbors"] for w in service.post(f"{MODEL}/tag", body)["sentences"][0]["words"]]
        )

    assert SECRET in neighbours()
    service.delete(route_of(service, SECRET))
    result = erase(service)
    assert (result["versions"], result["aliases"], traces(service)) == ([2, 3, 4], [], set())
    for version in ("live", "stable"):
        assert SECRET not in neighbours(version=version)
        assert service.tags(el, typed[1]["words"], version=version)[1] == "SYM"
    assert service.get(f"{MODEL}/versions/{result['live']}")["refit"] == 1


def test_a_refit_goes_live_under_manual_promotion_and_keeps_an_uploaded_model(service, sample):
    secret = Sentence.of(["Ο", SECRET, "τρώει"], ["DET", "PROPN", "VERB"])
    service.create("el", promotion="manual")
    service.install("el", Tagger.fit([*sample[:20], secret], GREEK, quick=True).to_bytes())
    service.upload("el", conllu("raw", f"Ο {SECRET} τρώει"))
    service.delete(f"{MODEL}/documents/raw")
    result = erase(service)
    assert (result["versions"], result["live"], traces(service)) == ([1], 2, set())
    assert service.tags("el", sample[0].forms) == list(sample[0].tags)


def test_with_nothing_left_to_learn_nothing_is_served_and_copies_are_named(service):
    service.create("el", engine="classic")
    upload = service.upload("el", LETTER)["upload"]
    service.run("train", "el")
    service.tags("el", ["Ο"])
    service.create("copy", base=["el"])
    service.delete(f"{CORPUS}/uploads/{upload}")
    result = erase(service)
    assert (result["live"], result["aliases"], result["copied_by"]) == (None, ["live"], ["copy"])
    assert "has no labelled training words" in str(result["warnings"])
    service.post(f"{MODEL}/tag", {"text": "Ο"}, status=409)
    service.delete("/v1/models/copy")
    assert traces(service) == set()


def test_a_repeated_write_still_changes_nothing_but_a_reply_with_text_is_gone(service, corpus):
    typed = {"text": f"Ο {SECRET}", "tags": ["DET", None], "new_tags": True}
    claim, keys = {"annotator": "maria"}, [once() for _ in range(3)]
    created = service.put("/v1/models/other", {}, **keys[0])
    added = service.post(f"{CORPUS}/sentences", typed, **keys[1])
    service.run("select", "el")
    assert SECRET in str(service.post(f"{MODEL}/requests/claim", claim, **keys[2]))
    service.delete(route_of(service, SECRET))
    erase(service)
    assert service.put("/v1/models/other", {}, **keys[0]) == created
    assert service.post(f"{CORPUS}/sentences", typed, **keys[1]) == added
    gone = service.post(f"{MODEL}/requests/claim", claim, status=410, **keys[2])
    assert "took effect" in gone["detail"]
    assert traces(service) == set()


def test_only_an_admin_erases(service, corpus):
    admin = service.post("/v1/tokens", {"name": "admin", "scope": "admin"})["token"]
    service.http.headers["Authorization"] = f"Bearer {admin}"
    token = service.post("/v1/tokens", {"name": "maria", "scope": "annotate"})["token"]
    service.post(f"{CORPUS}/erase", status=403, headers={"Authorization": f"Bearer {token}"})
    service.post("/v1/models/absent/corpus/erase", status=404)


def test_a_worker_may_be_lost_before_any_commit(service, used, monkeypatch):
    service.delete(f"{MODEL}/documents/to-{SECRET}")
    service.work()
    before, commit = exported(service), Run.commit
    monkeypatch.setattr("geiton_server.storage.jobs.MAX_ATTEMPTS", 100)
    job = service.post(f"{CORPUS}/erase")
    for survived in count(1):  # Each attempt gets one commit further.

        def dying(run, work, left=iter(range(survived))):  # noqa: B008
            if next(left, None) is None:
                raise SystemExit
            commit(run, work)

        monkeypatch.setattr(Run, "commit", dying)
        with suppress(SystemExit):
            run_next(service.worker_store, "long")
            break
        service.store.connection.client.delete(f"geiton:job:{job['id']}:lease")
    monkeypatch.setattr(Run, "commit", commit)
    result = service.result(job)
    assert survived > 5
    assert (result["sentences"], versions(service)) == (4, [1, result["live"]])
    assert (traces(service), exported(service)) == (set(), before)


def test_people_go_on_working_meanwhile(service, corpus, sample, monkeypatch):
    """Between any two commits, someone types a word that until then was only in erased text."""
    words = [f"λέξη{letter}" for letter in "αβγδεζηθικλμνξοπρστυφχψω"]
    service.upload("el", conllu("old", *(f"{word}/NOUN {SECRET}/X" for word in words)))
    service.run("train", "el")
    removal = service.delete(f"{MODEL}/documents/old")["change"]
    service.work()
    commit, typed, splits = Run.commit, [], []

    def interrupted(run, work):
        commit(run, work)
        if run.job.kind == "erase" and len(typed) < len(words):
            undo(service, removal, status=409)
            typed.append(word := words[len(typed)])
            body = {"words": [word, "εδώ"], "tags": ["X", "X"], "new_tags": True}
            service.post(f"{CORPUS}/sentences", body)
            splits.append(service.post(f"{route_of(service, word)}/split", {"word": 1})["change"])
            service.work("answers")

    monkeypatch.setattr(Run, "commit", interrupted)
    job = service.post(f"{CORPUS}/erase")
    upload = service.send("el", conllu("new", "Ήρθε αργότερα"))
    service.result(job)
    assert service.result(upload)["added"] == 1
    assert len(typed) > 10
    assert traces(service) == set()
    assert service.tags("el", [typed[-1]]) == ["X"]
    for word, split in zip(typed, splits, strict=True):
        assert service.get(f"{CORPUS}/sentences", form=word)["total"] == 1
        undo(service, split)
