"""A model with what format 3 added: layers, patterns, suggestions, collected text and checksums."""

import json

from geiton_service.http import collecting
from tests.core.formats.samples import TREEBANK
from tests.stored.annotated import PARSED

MODEL = "layered"
BASE = f"/v1/models/{MODEL}"
GUESSED = "Ο Σεφέρης γεννήθηκε στη Σμύρνη."
TEXT = "Ο λύκος τρέχει, η αλεπού κοιμάται. Η Μαρία Κάλλας πάει στον Βόλο 😀. Οι λύκοι τρέχουν."


def fill(service):
    layers = ["morphology", "lemmas", "xpos", "entities", "syntax"]
    service.create(MODEL, layers=layers, promotion="manual", loop={"refit_after": 0})
    service.upload(MODEL, TREEBANK, "treebank.conllu")
    service.upload(MODEL, PARSED, "fable.conllu")
    names = "Μαρία Κάλλας,PERSON\nΒόλο,LOC\n".encode()
    service.put(f"{BASE}/patterns", files={"file": ("names.csv", names)})
    guess = json.dumps({"text": GUESSED, "spans": [{"start": 2, "end": 9, "label": "PERSON"}]})
    service.upload(MODEL, guess, "guesses.jsonl", **{"as": "suggestions", "source": "llm"})
    version = service.run("train", MODEL)["version"]
    service.put(f"{BASE}/aliases/live", {"version": version})
    (wolf,) = service.get(f"{BASE}/corpus/sentences", form="λύκος")["sentences"]
    edit = {"labels": [{"word": 0, "head": 3, "deprel": "nsubj", "was": "2:det"}]}
    service.post(f"{BASE}/corpus/sentences/{wolf['id']}/labels", edit)
    service.run("select", MODEL, layer="entities")
    service.put(BASE, {"collect": {"below": 1, "limit": 100}})
    service.post(f"{BASE}/tag", {"text": "Ο λύκος τρέχει στην Πάτρα."})
    collecting.BUFFER.flush()
    service.work()


def shown(service):
    def some(items, fields):
        return [[item.get(field) for field in fields.split()] for item in items]

    def tagged(version):
        asked = {"neighbors": 1, "traffic": False}
        reply = service.post(f"{BASE}/tag", {"text": TEXT, "version": version, **asked})
        words = [word for sentence in reply["sentences"] for word in sentence["words"]]
        voters = [some(word.get("neighbors", ()), "form tag text") for word in words]
        return [some(words, "form tag lemma xpos entity head deprel decided_by"), voters]

    versions = service.get(f"{BASE}/versions", all=True)["versions"]
    sentences = service.get(f"{BASE}/corpus/sentences")["sentences"]
    return {
        "settings": some(
            [service.get(BASE)], "task layers promotion collect collected patterns live"
        ),
        "corpus": service.get(f"{BASE}/corpus").text,
        "documents": some(service.get(f"{BASE}/documents")["documents"], "id sentences words"),
        "suggestions": some(sentences, "text suggestions"),
        "patterns": some(service.get(f"{BASE}/patterns")["patterns"], "label text"),
        "requests": some(service.get(f"{BASE}/requests")["requests"], "id layer kind readings"),
        "versions": some(versions, "version layers refit_sha256"),
        "tagged": [tagged(version["version"]) for version in versions],
    }
