"""Documents, lemmas, later uploads and the exports, through the API."""

import gzip
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from geiton import formats
from tests.fixtures import GREEK, as_conllu

MODEL = "/v1/models/el"
CORPUS, DOCUMENTS = f"{MODEL}/corpus", f"{MODEL}/documents"
FOX = "Η αλεπού πείνασε. Ναι. Πήγε στοχωριό για κότες. Ναι."
WOLF = "Ο λύκος κοιμάται. Ναι."
TALES = """\
# newdoc id = fox
# speaker = Eleni
# sent_id = fox-1
# text = Ναι.
1\tΝαι\tναι\tINTJ\t_\t_\t0\troot\t_\tSpaceAfter=No
2\t.\t.\tPUNCT\t_\t_\t1\tpunct\t_\t_

# newdoc id = wolf
# speaker = Nikos
# sent_id = wolf-1
# text = Ναι.
1\tΝαι\tναι\tINTJ\t_\t_\t0\troot\t_\tSpaceAfter=No
2\t.\t.\tPUNCT\t_\t_\t1\tpunct\t_\t_

# sent_id = wolf-2
# text = Ο λύκος κοιμάται
1\tΟ\tο\tDET\tAt\t_\t2\tdet\t_\t_
2\tλύκος\tλύκος\tNOUN\tNo\t_\t3\tnsubj\t_\tGloss=wolf
3\tκοιμάται\tκοιμάμαι\tVERB\tVb\t_\t0\troot\t_\t_

"""


@pytest.fixture
def model(service):
    return service.create("el")


def exported(service, model="el", **params):
    return service.get(f"/v1/models/{model}/corpus", **params).text


def documents(service, **params):
    return {d["id"]: d for d in service.get(DOCUMENTS, **params)["documents"]}


def found(service, **params):
    return service.get(f"{CORPUS}/sentences", **params)["sentences"]


def undo(service, change, **options):
    return service.post(f"{CORPUS}/changes/{change}/undo", **options)


def send_many(service, files, **params):
    parts = [("file", (name, io.BytesIO(data))) for name, data in files.items()]
    return service.ended(service.post(CORPUS, files=parts, params=params))


def validate(text, folder):
    (folder / "release.conllu").write_text(text, "utf-8")
    validator = Path(sys.executable).with_name("udvalidate")
    command = [validator, "--lang", "el", "--level", "2", "release.conllu"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_a_linguists_week(service, el, tmp_path):
    report = send_many(service, {"fox.txt": FOX.encode(), "wolf.txt": WOLF.encode()})["result"]
    assert (report["document_ids"], report["added"], report["repeats"]) == (["fox", "wolf"], 6, 2)
    service.call("PATCH", f"{DOCUMENTS}/fox", {"metadata": {"speaker": "Eleni"}})

    # She answers all that is asked, and is asked about the three `Ναι.` once.
    asked = []
    service.run("select", el, unit="sentence")
    for request in service.claim(el, "maria", 20):
        asked.append(" ".join(word["form"] for word in request["words"]))
        service.answer(request, "maria", [request["words"][t]["tag"] for t in request["targets"]])
    assert (len(asked), asked.count("Ναι .")) == (4, 1)
    assert all(d["labelled"] == d["words"] for d in documents(service).values())

    # A lemma takes effect at once, and a split keeps the lemmas around it.
    (hungry,) = found(service, form="πεινασε")
    service.post(
        f"{CORPUS}/sentences/{hungry['id']}/labels", {"labels": [{"word": 2, "lemma": "πεινάω"}]}
    )
    service.work("answers")
    reply = service.post(f"{MODEL}/tag", {"text": "Η αλεπού πείνασε."})
    assert reply["sentences"][0]["words"][2]["lemma"] == "πεινάω"
    (went,) = found(service, form="στοχωριό")
    route = f"{CORPUS}/sentences/{went['id']}"
    service.post(f"{route}/labels", {"labels": [{"word": 0, "lemma": "πηγαίνω"}]})
    service.post(f"{route}/split-word", {"word": 1, "forms": ["στο", "χωριό"]})

    # She parses a sentence in another tool, which drops lemmas, and uploads the whole export.
    blocks = exported(service).split("\n\n")
    lines = blocks[0].splitlines()
    rows = [line.split("\t") for line in lines if line[0] != "#"]
    for cells, edge in zip(rows, ["2 det", "3 nsubj", "0 root", "3 punct"], strict=True):
        cells[2], cells[6:8] = "_", edge.split()
    comments = [line for line in lines if line[0] == "#"]
    blocks[0] = "\n".join([*comments, "# text_en = The fox was hungry.", *map("\t".join, rows)])
    report = service.upload(el, "\n\n".join(blocks), "parsed.conllu")
    assert (report["added"], report["enriched"], report["duplicates"]) == (0, 1, 5)

    release = exported(service, fill=True, placeholder_tree=True)
    validate(release, tmp_path)
    fox, wolf = formats.read_documents(release.encode(), "release.conllu", GREEK)
    assert [s.sent_id for s in fox.sentences] == ["fox-1", "fox-2", "fox-3", "fox-4"]
    assert (fox.id, fox.metadata, wolf.id, len(wolf.sentences)) == (
        "fox",
        {"speaker": "Eleni"},
        "wolf",
        2,
    )
    first, _, mended, _ = fox.sentences
    assert first.labels("syntax") == ("2:det", "3:nsubj", "0:root", "3:punct")
    assert "# text_en = The fox was hungry." in first.comments
    assert (first.lemmas[2], mended.lemmas[0]) == ("πεινάω", "πηγαίνω")
    # The two new words were predicted, and read back as unlabelled.
    assert [f for f, tag in zip(mended.forms, mended.tags, strict=True) if not tag] == [
        "στο",
        "χωριό",
    ]
    before = exported(service)
    report = service.upload(el, release, "release.conllu")
    assert (report["added"], report["joined"], report["suggested"] + report["duplicates"]) == (
        0,
        0,
        6,
    )
    assert exported(service) == before
    finished = exported(service, finished=True, document="fox", placeholder_tree=True)
    assert finished.count("# sent_id") == 3
    validate(finished, tmp_path)


def test_a_repeat_stays_in_its_document_under_its_speaker(service, model):
    service.upload(model, TALES)
    assert exported(service) == TALES
    assert exported(service, document="wolf") == TALES[TALES.index("# newdoc id = wolf") :]
    wolf = documents(service)["wolf"]
    assert [wolf[key] for key in ("sentences", "words", "labelled", "lemmas")] == [2, 5, 5, 5]
    service.call("GET", CORPUS, params={"document": "bear"}, status=404)
    service.delete(f"{CORPUS}/sentences/{found(service, document='wolf')[0]['id']}")
    assert "# newdoc id = wolf\n# speaker = Nikos\n# sent_id = wolf-2" in exported(service)
    assert list(documents(service, q="nikos")) == ["wolf"]


def test_a_repeat_that_comes_later_shares_the_answer_until_it_is_undone(service, model):
    service.upload(model, FOX, "fox.txt")
    yes = found(service, form="ναι")[0]["id"]
    body = {"labels": [{"word": 0, "tag": "INTJ", "lemma": "ναι"}]}
    change = service.post(f"{CORPUS}/sentences/{yes}/labels", body)["change"]
    service.upload(model, WOLF, "wolf.txt")
    assert [s["sent_id"] for s in found(service, lemma="ΝΑΙ")] == ["fox-2", "fox-4", "wolf-2"]
    undo(service, change)
    assert found(service, lemma="ναι") == found(service, state="labelled") == []


def test_a_labelled_repeat_fills_the_gaps_of_a_known_sentence_and_changes_nothing_else(
    service, model
):
    service.upload(model, "Ναι\tINTJ\n.\t_\n", "fox.tsv")
    service.upload(model, "Ναι\tADV\n.\tPUNCT\n\nΌχι\tADV\n\nΊσως\tADV\n", "wolf.tsv")
    copies = [[word["tag"] for word in s["words"]] for s in found(service, form="ναι")]
    assert copies == [["INTJ", "PUNCT"], ["ADV", "PUNCT"]]


def test_every_change_to_a_document_can_be_undone(service, model):
    service.upload(model, TALES)
    last = found(service, form="λύκος")[0]["id"]
    changes = [
        lambda: service.call("PATCH", f"{DOCUMENTS}/wolf", {"metadata": {"place": "Χανιά"}}),
        lambda: service.call("PATCH", f"{DOCUMENTS}/wolf", {"role": "test"}),
        lambda: service.call("PATCH", f"{DOCUMENTS}/fox", {"finished": True}),
        lambda: service.delete(f"{CORPUS}/sentences/{last}"),
        lambda: service.delete(f"{DOCUMENTS}/fox"),
    ]

    def state():
        return exported(service), documents(service), service.get(MODEL)["corpus"]

    states, numbers = [], []
    for change in changes:
        states.append(state())
        numbers.append(change()["change"])
        assert state() != states[-1]
    assert list(documents(service, q="χανια", role="test")) == ["wolf"]
    assert service.get(MODEL)["corpus"]["test"]["sentences"] == 1
    for number in reversed(numbers):
        undo(service, number)
        assert state() == states.pop()


def test_documents_that_number_their_sentences_alike_read_back_as_themselves(service, model):
    data = TALES.replace("fox-1", "1").replace("wolf-1", "1")
    assert service.upload(model, data)["added"] == 3
    assert service.upload(model, exported(service))["duplicates"] == 3


def test_a_removed_document_can_be_uploaded_again(service, model):
    service.upload(model, FOX, "fox.txt")
    service.delete(f"{DOCUMENTS}/fox")
    assert service.upload(model, FOX, "fox.txt")["added"] == 4


def test_an_edit_of_a_document_that_has_changed_is_refused(service, model):
    service.upload(model, FOX, "fox.txt")
    seen = documents(service)["fox"]["revision"]
    service.call("PATCH", f"{DOCUMENTS}/fox", {"annotator": "nikos", "metadata": {"year": 1950}})
    body = {"metadata": {"year": 1960}, "revision": seen}
    assert "by nikos" in service.call("PATCH", f"{DOCUMENTS}/fox", body, status=409)["detail"]
    assert service.get(f"{DOCUMENTS}/fox")["metadata"] == {"year": 1950}


def test_a_file_that_has_grown_extends_its_document_in_order(service, model):
    service.upload(model, "Ένα. Τέσσερα. Πέντε.", "count.txt")
    service.upload(model, WOLF, "wolf.txt")
    longer = "Μηδέν. Ένα. Δύο. Τρία. Τέσσερα. Πέντε. Έξι. Επτά."
    report = service.upload(model, longer, "count.txt", existing="update")
    assert (report["added"], report["duplicates"]) == (5, 3)
    texts = " ".join(sentence["text"] for sentence in found(service))
    assert texts == f"Μηδέν. Ένα. Δύο. Τρία. Τέσσερα. Πέντε. Έξι. Επτά. {WOLF}"


def test_a_later_upload_adds_columns_and_taking_it_back_removes_them(service, model):
    service.upload(model, "Ο λύκος κοιμάται", "wolf.txt")
    before = exported(service)
    report = service.upload(model, TALES[TALES.index("# sent_id = wolf-2") :], "wolf.conllu")
    assert (report["added"], report["joined"], report["enriched"]) == (0, 1, 1)
    assert (
        exported(service)
        == "# newdoc id = wolf\n# newpar\n" + TALES[TALES.index("# sent_id = wolf-2") :]
    )
    service.delete(f"{CORPUS}/uploads/{report['upload']}")
    assert exported(service) == before


def test_a_file_never_overrules_a_persons_lemma_and_a_cleared_one_stays_cleared(service, model):
    service.upload(model, TALES)
    wolf = found(service, form="λύκος")[0]["id"]
    labels = [{"word": 0, "lemma": None}, {"word": 2, "lemma": "κοιμούμαι"}]
    service.post(f"{CORPUS}/sentences/{wolf}/labels", {"labels": labels})
    report = service.upload(model, TALES.replace("κοιμάμαι", "κοιμώμαι"))
    assert "lemma(s) differ" in report["warnings"][0]
    assert "1\tΟ\t_\tDET" in exported(service)
    assert "κοιμάται\tκοιμούμαι\t" in exported(service)
    events = service.get(f"{CORPUS}/sentences/{wolf}")["lemma_history"]
    assert [e["lemma"] for e in events if e["word"] == 2] == ["κοιμάμαι", "κοιμούμαι", "κοιμώμαι"]


def test_a_sentence_cut_anew_in_another_tool_replaces_the_corpuss(service, model):
    service.upload(model, "Πήγε στοχωριό", "fox.txt")
    before = exported(service)
    cut = "2\tστο\t_\tADP\t_\t_\t1\tcase\t_\tSpaceAfter=No\n3\tχωριό\t"
    report = service.upload(model, before.replace("2\tστοχωριό\t", cut))
    assert [[w["form"] for w in s["words"]] for s in found(service)] == [["Πήγε", "στο", "χωριό"]]
    service.delete(f"{CORPUS}/uploads/{report['upload']}")
    assert exported(service) == before


@pytest.mark.parametrize(
    ("format", "ending"), [("conllu",) * 2, ("columns", "tsv"), ("jsonl",) * 2]
)
def test_every_export_reads_back_with_its_roles(service, model, sample, format, ending):
    service.upload(model, TALES)
    service.upload(model, as_conllu(sample[1:3]), "gold.conllu", role="test")
    service.upload(model, "Βρέχει πολύ. Φύγαμε.", "pool.txt", role="dev")
    service.call("PATCH", f"{DOCUMENTS}/fox", {"metadata": {"place": "Χανιά"}})
    data = exported(service, format=format)
    service.upload(service.create("copy"), data, f"el.{ending}")

    def shown(name):
        base = f"/v1/models/{name}"
        sentences = service.get(f"{base}/corpus/sentences")["sentences"]
        return [d["metadata"] for d in service.get(f"{base}/documents")["documents"]], [
            (s["document"], s["role"], [(w["form"], w["tag"], w.get("lemma")) for w in s["words"]])
            for s in sentences
        ]

    assert shown("copy") == shown("el")
    assert service.upload(model, data, f"el.{ending}")["added"] == 0


def test_records_keep_their_ids_and_fields_and_a_bad_one_stops_or_is_skipped(service, model):
    lines = [
        {"key": "a/1", "body": FOX, "year": 1950},
        {"key": "b", "body": "", "n": 10**30},
        {"key": "c"},
    ]
    files = {
        "tales.jsonl.gz": gzip.compress("\n".join(map(json.dumps, lines)).encode()),
        "more.csv": "key,body,teller\nd,Ναι.,Nikos\n".encode(),
    }
    options = {"text_field": "body", "id_field": "key"}
    assert "line 3" in send_many(service, files, **options)["error"]
    assert documents(service) == {}
    report = send_many(service, files, skip_bad=True, **options)["result"]
    assert (report["skipped"], "line 3" in report["warnings"][0]) == (1, True)
    assert {name: (d["sentences"], d["metadata"]) for name, d in documents(service).items()} == {
        "a/1": (4, {"year": 1950}),
        "b": (0, {"n": str(10**30)}),
        "d": (1, {"teller": "Nikos"}),
    }
    assert service.get(f"{DOCUMENTS}/a/1")["file"] == "tales.jsonl.gz"
    page = service.get(DOCUMENTS, limit=2)
    assert list(documents(service, cursor=page["next"])) == ["d"]


def test_a_dry_run_changes_nothing_and_taking_an_upload_back_restores_the_task(service, model):
    data, tags = "Νέα\tB-LOC\nΥόρκη\tI-LOC\n!\tO\n", service.get(f"{MODEL}/tags")
    trial = service.upload(model, data, "a.iob2", dry_run=True)
    assert trial["sample"] == [{"forms": ["Νέα", "Υόρκη", "!"], "tags": ["B-LOC", "I-LOC", "O"]}]
    assert (service.get(MODEL)["task"], exported(service)) == ("morphology", "")
    report = service.upload(model, data, "a.iob2")
    assert report == trial | {"dry_run": False, "upload": 1}
    assert report["warnings"] == ["This upload sets the model's task to entities."]
    service.delete(f"{CORPUS}/uploads/1")
    assert (service.get(MODEL)["task"], service.get(f"{MODEL}/tags")) == ("morphology", tags)
