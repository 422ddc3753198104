"""What an upload is taken to be: which document, which sentences, which role, and whose labels."""

import json
from urllib.parse import quote

import pytest

from tests.fixtures import as_conllu
from tests.service.test_documents import CORPUS, DOCUMENTS, MODEL, documents, exported, found, undo

EXPORTS = [("conllu", "conllu"), ("columns", "tsv"), ("jsonl", "jsonl")]


@pytest.fixture
def model(service):
    return service.create("el")


def block(text, *comments, misc="_"):
    """Write `Η/DET γάτα` as a sentence of CoNLL-U."""
    words = [word.partition("/") for word in text.split()]
    rows = (
        f"{n}\t{form}\t_\t{tag or '_'}\t_\t_\t_\t_\t_\t{misc}\n"
        for n, (form, _, tag) in enumerate(words, 1)
    )
    lines = [*comments, "text = " + " ".join(form for form, *_ in words)]
    return "".join([*(f"# {line}\n" for line in lines), *rows, "\n"])


def document(name, *texts):
    blocks = (block(text, f"sent_id = {name}{n}") for n, text in enumerate(texts, 1))
    return f"# newdoc id = {name}\n" + "".join(blocks)


def shown(service, **params):
    return [
        " ".join(w["form"] + (f"/{w['tag']}" if w["tag"] else "") for w in sentence["words"])
        for sentence in found(service, **params)
    ]


def label(service, place, word, tag):
    route = f"{CORPUS}/sentences/{found(service)[place]['id']}/labels"
    return service.post(route, {"labels": [{"word": word, "tag": tag}], "new_tags": True})["change"]


def reshape(service, place, action, **body):
    return service.post(f"{CORPUS}/sentences/{found(service)[place]['id']}/{action}", body)[
        "change"
    ]


def refusal(service, *arguments, **options):
    before = exported(service, format="jsonl")
    job = service.ended(service.send("el", *arguments, **options))
    assert (job["state"], exported(service, format="jsonl")) == ("failed", before)
    return job["error"]


@pytest.mark.parametrize("rest", [(), ("Φεύγω/VERB",)])
def test_two_files_that_number_and_begin_alike_stay_apart(service, model, rest):
    files = {
        name: block("Ναι/INTJ ./PUNCT", "sent_id = 1", f"speaker = {name}")
        + "".join(block(f"{text} {name}/X", "sent_id = 2") for text in rest)
        for name in ("eleni", "nikos")
    }
    for name, data in files.items():
        service.upload(model, data, f"{name}.conllu")
    for name, data in files.items():
        assert exported(service, document=name) == f"# newdoc id = {name}\n{data}"


def test_a_record_with_its_own_id_is_kept_whatever_its_text(service, model):
    for name in "ab":
        record = {"id": name, "text": "Ναι.", "label": [[0, 3, "X"]], "speaker": name}
        service.upload(model, json.dumps(record), "records.jsonl")
    assert {name: d["sentences"] for name, d in documents(service).items()} == {"a": 1, "b": 1}


def test_an_id_with_other_text_is_refused_until_the_sender_chooses(service, model):
    service.upload(model, document("d", "Ένα/NUM", "Δύο/NUM"))
    other = document("e", "Νέο/ADJ") + document("d", "Ένα/NUM", "Τρία/NUM")
    for options in ({}, {"dry_run": True}):
        error = refusal(service, other, **options)
        assert all(part in error for part in ("“d”", "existing=update", "existing=new"))
    report = service.upload(model, other, existing="new")
    assert report["document_ids"] == ["e", "d-2"]
    assert "# newdoc id = d-2\n" in exported(service)
    assert service.upload(model, other, existing="new")["upload"] is None
    undo(service, report["upload"])
    assert service.upload(model, other, existing="update")["revised"] == 1
    assert shown(service) == ["Ένα/NUM", "Τρία/NUM", "Νέο/ADJ"]


def test_a_files_name_is_its_id_and_a_bare_body_has_none(service, model):
    service.upload(model, "Ένα.", "tale.txt")
    assert "existing=new" in refusal(service, "Δύο.", "tale.txt")
    for text in ("Τρία.", "Πέντε.", "Τρία.", "Πέντε."):
        service.result(service.post(CORPUS, content=text.encode()))
    assert list(documents(service)) == ["tale", "upload", "upload-2"]


def test_an_id_that_a_file_uses_twice_makes_two_documents_every_time(service, model):
    data = document("d", "Ένα/NUM") + document("d", "Δύο/NUM")
    assert service.upload(model, data)["document_ids"] == ["d", "d-2"]
    assert service.upload(model, data)["upload"] is None


def test_the_last_version_sent_is_the_one_that_counts(service, model):
    def version(tag, note):
        comments = ("newdoc id = d", f"meta::year = {note}", "sent_id = a", f"note = {note}")
        return block(f"Το/{tag}", *comments, misc=f"Gloss={note}")

    for data in (version("DET", 1), version("PRON", 2), version("DET", 1)):
        assert service.upload(model, data, "d.conllu")["upload"]
        assert exported(service) == data


def test_sentences_that_several_updates_add_come_in_the_last_ones_order(service, model):
    for text in ("Ένα. Ναι.", "Ένα. Πέντε. Ναι.", "Ναι. Ένα. Δύο. Τρία. Πέντε. Έξι. Ναι. Ναι."):
        service.upload(model, text, "count.txt", existing="update")
        assert " ".join(sentence["text"] for sentence in found(service)) == text


@pytest.mark.parametrize(("format", "ending"), EXPORTS)
@pytest.mark.parametrize(
    "files",
    [
        [block("Ναι/INTJ", "sent_id = s") + block("Ναι/ADV", "sent_id = s")],
        [block("Ναι/INTJ", "sent_id = 1"), block("Ναι/ADV", "sent_id = 1", "speaker = Nikos")],
        [document("d", "Ένα/NUM", "Ναι"), document("d", "Δύο/NUM", "Ναι")],
    ],
)
def test_export_import_and_export_is_a_fixed_point(service, model, files, format, ending):
    for data in files:
        service.upload(model, data, existing="new")
    first = exported(service, format=format)
    assert service.upload(model, first, f"export.{ending}")["upload"] is None
    assert exported(service, format=format) == first
    service.upload(service.create("copy"), first, f"export.{ending}")
    again = exported(service, "copy", format=format)
    assert without_history(again) == without_history(first)


def without_history(text):
    if not text.startswith("{"):
        return text
    lines = map(json.loads, text.splitlines())
    return [{k: v for k, v in line.items() if k != "id" and "history" not in k} for line in lines]


def test_a_treebank_without_document_ids_is_known_by_its_sentence_ids(service, model, sample):
    data = as_conllu(sample[1:11]).decode()
    service.upload(model, data, "gold.conllu", role="test")
    assert service.upload(model, exported(service, role="test"), "export.conllu")["upload"] is None
    mended = data.replace(
        as_conllu(sample[3:4]).decode(), block("Λάθος", f"sent_id = {sample[3].sent_id}")
    )
    assert "“gold”" in refusal(service, mended, "export.conllu")
    service.upload(model, mended, "export.conllu", existing="update")
    assert {name: d["role"] for name, d in documents(service).items()} == {"gold": "test"}


@pytest.mark.parametrize("options", [{}, {"role": "train"}])
def test_a_mended_test_document_keeps_its_role_and_peoples_labels(service, model, options):
    service.upload(model, "Η γάτα κοιμάτε εδώ. Ναι.", "gold.txt", role="test")
    label(service, 0, 1, "NOUN")
    label(service, 0, 2, "VERB")
    before = exported(service)
    text = "Η γάτα κοιμάται εδώ. Ναι. Βρέχει."
    report = service.upload(model, text, "gold.txt", existing="update", **options)
    assert shown(service, role="test") == ["Η γάτα/NOUN κοιμάται/VERB εδώ .", "Ναι .", "Βρέχει ."]
    assert shown(service, role="train") == []
    undo(service, report["upload"])
    assert exported(service) == before


def test_an_update_names_the_labelled_words_that_it_replaces(service, model):
    service.upload(model, "Η γάτα κοιμάται. Ναι.", "a.txt")
    label(service, 0, 1, "NOUN")
    report = service.upload(model, "Βρέχει πολύ. Ναι.", "a.txt", existing="update")
    assert (report["answers_lost"], shown(service)) == (1, ["Βρέχει πολύ .", "Ναι ."])
    assert any("people had labelled" in warning for warning in report["warnings"])


def test_two_files_that_differ_over_an_entity_raise_a_review_in_any_model(service, model):
    for tag in ("B-PER", "B-LOC"):
        data = block("Αθήνα/PROPN", "sent_id = a", misc=f"NER={tag}")
        report = service.upload(model, data, "d.conllu")
    (review,) = service.claim(model, "eleni", 5, kinds=["review"])
    assert (report["conflicts"], review["layer"]) == (1, "entities")


def test_sending_a_document_as_test_sets_it_aside(service, model):
    for role in (None, "test"):
        service.upload(model, document("d", "Ένα/NUM"), **{"role": role} if role else {})
    assert [(d["role"], d["sentences"]) for d in documents(service).values()] == [("test", 1)]


def test_a_copy_of_a_test_sentence_is_kept_but_never_taught(service, model):
    service.upload(model, document("gold", "Η/DET γάτα/NOUN ./PUNCT"), role="test")
    report = service.upload(model, document("copy", "Η/DET ΓΑΤΑ/NOUN", "Ναι/INTJ", "η γάτα"))
    assert report["held_out"] == 2
    with service.store.corpora.open(service.store.models.get(model)) as ledger:
        assert ([s.forms for s in ledger.taught()], ledger.pool(9)) == ([("Ναι",)], [])


def test_a_file_from_before_a_split_labels_the_halves_and_leaves_them_apart(service, model):
    service.upload(model, "Ήρθε έφυγε", "a.txt")
    stale = exported(service).replace("_\t_\t_\t_\t_\t_\t_", "_\tVERB\t_\t_\t_\t_\t_")
    reshape(service, 0, "split", word=1)
    assert service.upload(model, "Ήρθε έφυγε", "a.txt")["upload"] is None
    service.upload(model, stale)
    assert shown(service) == ["Ήρθε/VERB", "έφυγε/VERB"]


def test_sentences_cut_anew_elsewhere_keep_peoples_labels(service, model):
    service.upload(model, document("d", "Ήρθε/X έφυγε/X", "πάλι/X"))
    label(service, 0, 1, "VERB")
    service.upload(model, document("d", "Ήρθε/VERB", "έφυγε/X πάλι/ADV"))
    assert shown(service) == ["Ήρθε/VERB", "έφυγε/VERB πάλι/ADV"]


def test_a_sentence_that_a_join_took_away_leaves_with_its_uploads(service, model):
    service.upload(model, document("a", "Ένα/NUM"))
    uploads = [service.upload(model, document("b", f"Δύο/{tag}"))["upload"] for tag in "XY"]
    join = reshape(service, 0, "merge", confirm=True)
    undo(service, uploads[0])
    undo(service, join)
    assert (shown(service, document="b"), list(documents(service))) == (["Δύο/Y"], ["a", "b"])
    undo(service, uploads[1])
    assert (shown(service), list(documents(service))) == (["Ένα/NUM"], ["a"])
    assert [tag["tag"] for tag in service.get(f"{MODEL}/tags")["tags"]] == ["NUM"]


def test_taking_an_upload_back_takes_its_columns_out_of_sentences_split_since(service, model):
    service.upload(model, block("Ήρθε έφυγε πάλι", "sent_id = a", "note = 1"), "a.conllu")
    comments = ("sent_id = a", "note = 2", "text_en = Again.")
    later = service.upload(model, block("Ήρθε έφυγε πάλι", *comments, misc="Gloss=x"), "a.conllu")
    service.upload(model, block("Ήρθε έφυγε πάλι", "sent_id = a", misc="Lang=el"), "a.conllu")
    reshape(service, 0, "split", word=1)
    reshape(service, 1, "split", word=1)
    assert exported(service).count("Gloss=x") == 3
    undo(service, later["upload"])
    text = exported(service)
    assert (text.count("Lang=el"), "# note = 1\n" in text) == (3, True)
    assert not any(part in text for part in ("Gloss", "text_en", "note = 2"))


@pytest.mark.parametrize("is_split", [False, True])
def test_a_sentence_that_a_label_keeps_loses_the_columns_of_its_upload(service, model, is_split):
    upload = service.upload(model, block("Ήρθε/X έφυγε/X", misc="Gloss=x"))["upload"]
    label(service, 0, 0, "VERB")
    if is_split:
        reshape(service, 0, "split", word=1)
    undo(service, upload)
    assert "Ήρθε\t_\tVERB" in exported(service)
    assert "Gloss" not in exported(service)


@pytest.mark.parametrize("name", ["/tales/fox", "a//b/", "..", "a?b#c%"])
def test_any_document_can_be_reached_by_its_id(service, model, name):
    (stored,) = service.upload(model, json.dumps({"id": name, "text": "Ναι."}), "a.jsonl")[
        "document_ids"
    ]
    route = f"{DOCUMENTS}/{quote(stored, safe='')}"
    assert service.get(route)["id"] == stored
    service.delete(route)
    assert documents(service) == {}


@pytest.mark.parametrize(
    "odd", ["\0", "\x1c", "\x85", "\u2028", "\ufeff", "\r", "\ud800", "|", "#"]
)
def test_whatever_is_typed_is_refused_or_can_be_exported_and_read_again(service, model, odd):
    service.upload(model, document("d", "αβ γδ"))
    first, text = f"{CORPUS}/sentences/{found(service)[0]['id']}", f"α{odd}β"
    writes = [
        ("POST", f"{CORPUS}/sentences", {"words": [text, odd], "tags": ["X", None]}),
        ("POST", f"{CORPUS}/sentences", {"words": [text], "tags": ["X"]}),
        ("POST", f"{CORPUS}/sentences", {"text": f"{text}γ", "lemmas": ["α"]}),
        ("POST", f"{CORPUS}/sentences", {"text": f"δ {odd} ε", "lemmas": ["δ", "ε"]}),
        ("POST", f"{first}/labels", {"labels": [{"word": 1, "lemma": text}]}),
        ("POST", f"{first}/labels", {"labels": [{"word": 1, "tag": text}], "new_tags": True}),
        ("POST", f"{first}/split-word", {"word": 0, "forms": [text, "β"], "multiword": True}),
        ("PATCH", f"{DOCUMENTS}/d", {"metadata": {"note": text}}),
        ("PATCH", f"{DOCUMENTS}/d", {"metadata": {text: [text]}}),
    ]
    for method, route, body in writes:
        headers = {"Content-Type": "application/json"}
        reply = service.http.request(method, route, content=json.dumps(body), headers=headers)
        assert reply.status_code in (200, 400, 422), reply.text
    for format, ending in EXPORTS:
        data = exported(service, format=format)
        assert service.upload(model, data, f"export.{ending}")["upload"] is None, format


@pytest.mark.parametrize("aside", ["dev", "test"])
@pytest.mark.parametrize("role", [None, "train", "same"])
def test_a_correction_of_a_gold_sentence_needs_confirming(service, model, aside, role):
    service.upload(model, document("gold", "Το/DET είδα/VERB"), role=aside)
    body = {"text": "Το είδα", "tags": ["VERB", None], "role": aside if role == "same" else role}
    problem = service.post(f"{CORPUS}/sentences", body, status=409)
    assert (problem["type"], shown(service)) == (
        "/problems/needs-confirmation",
        ["Το/DET είδα/VERB"],
    )
    service.post(f"{CORPUS}/sentences", body | {"confirm": True})
    assert shown(service, role="train" if role == "train" else aside) == [
        "Το/VERB είδα" if role == "train" else "Το/VERB είδα/VERB"
    ]


def test_a_taggers_output_replaces_no_label_unless_the_sender_vouches_for_it(service, el):
    service.upload(el, document("d", "Η/X γάτα/X", "Ναι"))
    before = exported(service)
    files = {"file": ("d.conllu", before.encode())}
    job = service.ended(service.post("/v1/jobs", data={"kind": "tag", "model": el}, files=files))
    tagged = service.get(job["output"]).text
    error = refusal(service, tagged)
    assert all(part in error for part in ("as=labels", "as=suggestions"))
    options = {"as": "suggestions", "source": "our tagger"}
    report = service.upload(el, tagged, **options)
    assert (report["labelled"], report["suggestions"]["morphology"]) == (0, 3)
    assert exported(service) == before
    history = service.get(f"{CORPUS}/sentences/{found(service)[1]['id']}")["history"]
    assert [(event["source"], event["is_suggestion"]) for event in history] == [
        ("our tagger", True)
    ]
    assert service.upload(el, tagged, **options)["upload"] is None
    assert ["Ναι"] in [[word["form"] for word in r["words"]] for r in service.claim(el, "a", 5)]
    service.upload(el, tagged, **{"as": "labels"})
    assert found(service, tag="X") == []
