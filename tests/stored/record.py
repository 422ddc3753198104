"""Records a backup in today's format, and what it shows: `python -m tests.stored.record`.

Run it once, when the format number rises. The folders of earlier formats never change.
"""

import json
import tempfile
from pathlib import Path

from geiton import demo
from geiton_server.backup import back_up
from geiton_server.migrations import FORMAT
from geiton_service.launcher.redis_server import RedisServer
from tests.fixtures import Service, as_conllu
from tests.stored import layered

MODELS = ("learned", "classic")
TEXT = "Ο γείτονας ήρθε στην αυλή με τα παιδιά. Ωραία!"
UNSEEN = "Οι παραδοσιακές ταβέρνες του νησιού ανοίγουν νωρίς, αλλά οι επισκέπτες κοιμούνται ακόμη."


def shown(service, model):
    """What a user can see of a model, and must go on seeing."""
    base = f"/v1/models/{model}"
    versions = [v["version"] for v in service.get(f"{base}/versions", all=True)["versions"]]
    replies = [service.post(f"{base}/tag", {"text": TEXT, "version": v}) for v in versions]
    return {
        "corpus": service.get(f"{base}/corpus").text,
        "history": [
            [event["change"], event["word"], event["tag"], event["by"], event["undone"]]
            for line in service.get(f"{base}/corpus", format="jsonl").text.splitlines()
            for event in json.loads(line)["history"]
            if event["source"] != "upload"
        ],
        "aliases": service.get(f"{base}/aliases")["aliases"],
        "requests": [request["id"] for request in service.get(f"{base}/requests")["requests"]],
        "tags": {
            str(reply["version"]): [w["tag"] for s in reply["sentences"] for w in s["words"]]
            for reply in replies
        },
    }


def confidences(service, model):
    """Those of new text: they move with any change in how a stored model's numbers are read."""
    reply = service.post(f"/v1/models/{model}/tag", {"text": UNSEEN, "version": 1})
    return [word["confidence"] for sentence in reply["sentences"] for word in sentence["words"]]


def fill(service, model):
    """Make one of every kind of change."""
    base, sample = f"/v1/models/{model}", demo.sentences()
    service.create(model, engine=model, loop={"queue_size": 4, "refit_after": 0, "unit": "word"})
    service.upload(model, as_conllu(sample[:20]))
    service.upload(model, as_conllu(sample[19:21]), "again.conllu")
    service.run("train", model)
    service.put(f"{base}/aliases/first", {"version": 1})
    service.upload(model, "Το πλοίο άργησε. Φύγαμε νωρίς. Βρέχει πολύ. Ποιος ήρθε;", "pool.txt")
    service.run("select", model, role="dev", count=1)
    service.put(f"{base}/tags", {"tags": ["INTJ"]})
    service.post(f"{base}/corpus/sentences", {"text": "Ωραία!", "tags": ["INTJ", "PUNCT|*"]})
    service.run("select", model, count=3)
    kept, undone = service.claim(model, "a", 2, kinds=["word"])
    for request in (kept, undone):
        service.answer(request, "a", ["INTJ"])
    service.post(f"/v1/requests/{undone['id']}/undo", {"annotator": "a"})
    first = service.get(f"{base}/corpus/sentences")["sentences"][0]
    service.post(f"{base}/corpus/sentences/{first['id']}/merge")
    service.post(f"{base}/tags/rename", {"old": "ADP", "new": "SCONJ"})
    lemma = {"labels": [{"word": 1, "lemma": "λήμμα"}], "annotator": "a"}
    *_, lemmatised, removed = service.get(f"{base}/corpus/sentences", document="el_demo")[
        "sentences"
    ]
    service.post(f"{base}/corpus/sentences/{lemmatised['id']}/labels", lemma)
    service.delete(f"{base}/corpus/sentences/{removed['id']}")
    service.call("PATCH", f"{base}/documents/pool", {"metadata": {"speaker": "Άννα"}})
    service.work()


def lemmas(service, model):
    reply = service.post(f"/v1/models/{model}/tag", {"text": UNSEEN})
    return [word.get("lemma") for sentence in reply["sentences"] for word in sentence["words"]]


def since_format_2(service, model):
    documents = service.get(f"/v1/models/{model}/documents")["documents"]
    fields = "id", "sentences", "words", "labelled", "metadata"
    listed = [[document[field] for field in fields] for document in documents]
    return {"lemmas": lemmas(service, model), "documents": listed}


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format-{FORMAT}"
    folder.mkdir()
    with tempfile.TemporaryDirectory() as data, RedisServer(Path(data)) as redis:
        recorded = Service(redis.url)
        for name in MODELS:
            fill(recorded, name)
        layered.fill(recorded)
        recorded.post("/v1/tokens", {"name": "kept", "scope": "annotate", "model": "learned"})
        with (folder / "backup.zip").open("wb") as file:
            back_up(recorded.store, file)
        expected = {
            name: shown(recorded, name)
            | {
                "confidences": confidences(recorded, name),
                "format_2": since_format_2(recorded, name),
            }
            for name in MODELS
        }
        expected[layered.MODEL] = layered.shown(recorded)
    (folder / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", "utf-8")
