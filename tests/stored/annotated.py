"""A second backup of format 2, whose corpora have every column of a treebank, and entities.

`fill` made it with the release e002f83. `shown` is what it showed there.
"""

import json

from tests.core.formats.samples import TREEBANK

NAMES = (
    "Η O\nΜαρία B-PER\nμένει O\nστη O\nΝέα B-LOC\nΥόρκη I-LOC\n. O\n\nΉρθε O\nο O\nΝίκος B-PER\n"
)
PARSED = """\
# sent_id = raw-1
# text = Ο λύκος τρέχει, η αλεπού κοιμάται.
1 Ο ο DET At _ 2 det _ NER=O
2 λύκος λύκος NOUN No Case=Nom 3 nsubj _ NER=B-ANIMAL|Gloss=wolf
3 τρέχει τρέχω VERB Vb _ 0 root _ SpaceAfter=No|NER=O
4 , , PUNCT Pu _ 7 punct _ NER=O
5 η ο DET At _ 6 det _ NER=O
6 αλεπού αλεπού NOUN No Case=Nom 7 nsubj _ NER=B-ANIMAL
7 κοιμάται κοιμάμαι VERB Vb _ 3 conj _ SpaceAfter=No|NER=O
8 . . PUNCT Pu _ 3 punct _ NER=O

"""
PARSED = "\n".join(line if "#" in line else line.replace(" ", "\t") for line in PARSED.split("\n"))
MODELS = ("treebank", "names", "untold")


def fill(service):
    loop = {"refit_after": 0, "unit": "word", "queue_size": 2}
    base = f"/v1/models/{service.create('treebank', engine='classic', loop=loop)}"
    service.upload("treebank", TREEBANK)
    service.upload("treebank", "Ο λύκος τρέχει, η αλεπού κοιμάται. Βρέχει πολύ. Φύγε.", "raw.txt")
    service.run("train", "treebank")
    service.upload("treebank", PARSED, "raw.conllu")
    wolf = service.get(f"{base}/corpus/sentences", form="λύκος")["sentences"][0]["id"]
    service.post(f"{base}/corpus/sentences/{wolf}/split", {"word": 4})
    service.upload("treebank", TREEBANK.replace("PROPN", "NOUN").replace("\tVb\t", "\tV\t"))
    service.put(base, {"loop": {"answers_per_request": 2}})
    service.run("select", "treebank", count=1)
    for who, tag, lemma in (("a", "VERB", "ένα"), ("b", "PUNCT", "δύο")):
        (request,) = service.claim("treebank", who, kinds=["word"])
        service.answer(request, who, [tag], lemmas=[lemma], new_tags=True)
    service.post(f"{base}/tags/rename", {"old": "PUNCT", "new": "SYM"})

    base = f"/v1/models/{service.create('names', engine='classic', task='entities', loop=loop)}"
    service.post(f"{base}/base", files={"file": ("old.iob2", NAMES.replace("Νί", "Πά").encode())})
    service.upload("names", NAMES, "names.iob2")
    service.upload("names", PARSED, role="dev")
    service.upload("names", "Η Άννα έφυγε.", "raw.txt")
    service.run("train", "names")
    service.post(f"{base}/tags/rename", {"old": "LOC", "new": "PLACE", "part": "head"})
    service.post(f"{base}/corpus/sentences", {"words": ["Άννα"], "tags": ["B-PER"]})

    # Entities in a model whose task was left at morphology.
    base = f"/v1/models/{service.create('untold', engine='classic', loop=loop)}"
    body = {"words": ["Η", "Άννα"], "tags": ["O", "B-PER"], "new_tags": True}
    service.post(f"{base}/corpus/sentences", body)
    service.work()


def shown(service, model):
    base = f"/v1/models/{model}"

    def some(items, fields):
        return [[item.get(field) for field in fields.split()] for item in items]

    requests = service.get(f"{base}/requests")["requests"]
    lines = map(json.loads, service.get(f"{base}/corpus", format="jsonl").text.splitlines())
    changes = service.get(f"{base}/corpus/changes")["changes"]
    reply = service.post(f"{base}/tag", {"text": "Η Άννα μένει στη Νέα Υόρκη."})["sentences"][0]
    return {
        "corpus": service.get(f"{base}/corpus").text,
        "history": [
            some([*line["history"], *line.get("lemma_history", ())], "change word tag lemma by")
            for line in lines
        ],
        "sizes": some(service.get(base)["corpus"].values(), "sentences words labelled partial"),
        "documents": some(service.get(f"{base}/documents")["documents"], "id labelled lemmas role"),
        "tags": service.get(f"{base}/tags")["tags"],
        "changes": some(changes, "change summary undone"),
        "edits": [some(change["edits"], "word field old new") for change in changes],
        "requests": some(requests, "id kind asks targets labels lemmas"),
        "reviews": [
            [request["reason"], *some([request["words"][request["targets"][0]]], "tag lemma")]
            for request in requests
            if request["kind"] == "review"
        ],
        "agreement": service.get(f"{base}/learning")["agreement"],
        "tagged": [some(reply["words"], "tag lemma"), some(reply.get("spans", ()), "label text")],
    }


def undone(service, model):
    """Undo every change, the newest first, and give the corpus after each."""
    base, states = f"/v1/models/{model}/corpus", []
    for change in service.get(f"{base}/changes")["changes"]:
        service.post(f"{base}/changes/{change['change']}/undo", {})
        states.append(service.get(base).text)
    return states
