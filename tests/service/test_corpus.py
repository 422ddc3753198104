import io
import json

import pytest

from geiton import formats
from tests.fixtures import GREEK, as_conllu
from tests.needs import corpus_file

CORPUS = "/v1/models/el/corpus"


@pytest.fixture
def model(service):
    return service.create("el")


def exported(service, **params):
    return service.http.get(CORPUS, params=params).content


def test_a_treebank_exports_as_it_came(service, model):
    data = corpus_file("UD_Greek-GDT/el_gdt-ud-dev.conllu").read_bytes()
    assert service.upload(model, data)["words"] == 10_443
    assert exported(service) == data


def test_uploading_a_file_twice_changes_nothing(service, model, sample):
    data = as_conllu(sample[:20])
    first = service.upload(model, data)
    again = service.upload(model, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"))
    assert (first["added"], first["upload"]) == (20, 1)
    assert (again["added"], again["duplicates"], again["upload"]) == (0, 20, None)
    assert exported(service) == data


def test_a_bad_file_is_refused_whole(service, model, sample):
    data = as_conllu(sample[:5])
    job = service.ended(service.send(model, data + b"1\tbroken\n", "mine.conllu"))
    assert job["error"].startswith(f"mine.conllu, line {len(data.splitlines()) + 1}:")
    assert exported(service) == b""


def test_an_old_greek_encoding_needs_its_name(service, model):
    data = "Η γάτα κοιμάται.".encode("cp1253")
    assert "encoding=" in service.ended(service.send(model, data, "a.txt"))["error"]
    assert service.upload(model, data, "a.txt", encoding="windows-1253")["words"] == 4


def test_a_misspelt_option_is_refused_rather_than_training_on_test_data(service, model):
    files = {"file": ("a.txt", io.BytesIO(b"abc"))}
    assert "role" in service.post(CORPUS, files=files, params={"rol": "test"}, status=422)["detail"]


def test_an_upload_may_be_the_body_and_its_options_may_be_in_the_form(service, model):
    service.result(service.post(CORPUS, content="Ένα.".encode()))
    files = {"file": ("a.txt", io.BytesIO("Δύο.".encode()))}
    service.result(service.post(CORPUS, files=files, data={"role": "dev"}))
    sizes = service.get("/v1/models/el")["corpus"]
    assert (sizes["train"]["sentences"], sizes["dev"]["sentences"]) == (1, 1)


def test_an_export_uploaded_elsewhere_keeps_dev_and_test_apart(service, model, sample):
    for role, sentences in (("train", sample[:3]), ("dev", sample[3:5]), ("test", sample[5:6])):
        service.upload(model, as_conllu(sentences), role=role)
    service.upload(service.create("copy"), exported(service))
    assert service.get("/v1/models/copy")["corpus"] == service.get("/v1/models/el")["corpus"]
    assert exported(service, role="dev") == as_conllu(sample[3:5])


def test_an_exported_pool_comes_back_labelled_into_the_same_sentences(service, model):
    service.upload(model, "Η γάτα κοιμάται. Ναι.", "a.txt")
    pool = formats.read(exported(service), "a.conllu", GREEK)
    report = service.upload(model, as_conllu(s.with_tags(["X"] * len(s.forms)) for s in pool))
    assert (report["added"], report["joined"]) == (0, 2)


def test_a_first_file_of_entity_tags_sets_the_task(service, model):
    service.upload(model, "Νέα\tB-LOC\nΥόρκη\tI-LOC\n!\tO\n", "a.iob2")
    assert service.get("/v1/models/el")["task"] == "entities"
    assert b"NER=I-LOC" in exported(service)


def test_a_conflicting_upload_goes_to_review(service, model):
    service.upload(model, "Το\tDET\nείδα\tVERB\n", "a.tsv")
    assert service.upload(model, "Το\tPRON\nείδα\tVERB\n", "b.tsv")["conflicts"] == 1
    (review,) = service.claim(model, "eleni", 5)
    assert (review["kind"], review["targets"]) == ("review", [0])
    assert review["words"][0]["alternatives"][0]["tag"] == "DET"


def test_the_words_on_which_a_files_annotators_differ_go_to_review(service, model):
    answers = [{"result": [{"value": {"start": 0, "end": n, "labels": ["PER"]}}]} for n in (4, 7)]
    task = json.dumps([{"id": 1, "data": {"text": "Anna Li left."}, "annotations": answers}])
    report = service.upload(model, task, "tasks.json")
    assert (report["conflicts"], report["labelled"]) == (1, 3)
    assert service.upload(model, task, "tasks.json")["conflicts"] == 0
    (review,) = service.claim(model, "eleni", 5, kinds=["review"])
    assert (review["targets"], review["reason"]) == (
        [0, 1],
        "Annotators differ: annotator 1 chose B-PER O; annotator 2 chose B-PER I-PER.",
    )
    service.answer(review, "eleni", ["B-PER", "I-PER"])
    assert b"NER=I-PER" in exported(service)


def test_records_that_nobody_may_have_seen_are_outside_only_as_labels(service, model):
    lines = '{"text": "Anna left.", "label": [[0, 3, "PER"]]}\n{"text": "Yes.", "label": []}'
    report = service.upload(model, lines, "a.jsonl")
    assert (report["labelled"], str(report["warnings"]).count("(count: 1)")) == (3, 2)
    assert service.upload(model, lines, "a.jsonl", **{"as": "labels"})["labelled"] == 5


def test_an_upload_is_taken_back_and_can_come_again(service, model, sample):
    data = as_conllu(sample[:5])
    service.upload(model, data, "first.conllu")
    (upload,) = service.get(f"{CORPUS}/changes", source="upload")["changes"]
    assert (upload["name"], upload["sentences"]) == ("first.conllu", 5)
    service.delete(f"{CORPUS}/uploads/{upload['change']}")
    assert exported(service) == b""
    assert service.upload(model, data)["added"] == 5


def test_a_correction_in_new_text_decides_and_is_exported_with_its_history(service, el):
    tags = [None, None, None, "NOUN|*", None]
    service.post(
        f"{CORPUS}/sentences", {"annotator": "eleni", "text": "Πάω στην Πάτρα.", "tags": tags}
    )
    service.work("answers")
    words = service.post("/v1/models/el/tag", {"text": "Πάω στην Πάτρα."})["sentences"][0]["words"]
    assert words[3]["upos"] == "NOUN"
    assert list(formats.read(exported(service), "a.conllu", GREEK)[0].tags) == tags
    (event,) = json.loads(exported(service, format="jsonl"))["history"]
    assert (event["word"], event["by"], event["source"]) == (3, "eleni", "edit")


def test_a_wrong_split_is_found_and_mended(service, model):
    service.upload(model, "Ήρθε\tVERB\nο\tDET\n\nΓιώργοςμας\tX\n", "a.tsv")
    (first,) = service.get(f"{CORPUS}/sentences", form="ηρθε")["sentences"]
    (merged,) = service.post(f"{CORPUS}/sentences/{first['id']}/merge")["sentences"]
    body = {"word": 2, "forms": ["Γιώργος", "μας"]}
    (mended,) = service.post(f"{CORPUS}/sentences/{merged}/split-word", body)["sentences"]
    service.post(f"{CORPUS}/sentences/{mended}/labels", {"labels": [{"word": 3, "tag": "DET"}]})
    (sentence,) = formats.read(exported(service), "a.conllu", GREEK)
    assert sentence.forms == ("Ήρθε", "ο", "Γιώργος", "μας")
    assert sentence.tags == ("VERB", "DET", None, "DET")
    service.post(f"{CORPUS}/sentences/{first['id']}/merge", status=404)


def test_a_search_is_paged(service, model, sample):
    service.upload(model, as_conllu(sample[:30]))
    found, cursor = [], 0
    while cursor is not None:
        page = service.get(f"{CORPUS}/sentences", tag="PUNCT", limit=7, cursor=cursor)
        found, cursor = found + [s["sent_id"] for s in page["sentences"]], page["next"]
    assert found == [sentence.sent_id for sentence in sample[:30]]


def test_a_declared_tag_set_is_what_answers_are_checked_against(service):
    model = service.create(task="entities")
    service.put(f"/v1/models/{model}/tags", {"tags": ["B-LOC"]})
    assert {t["tag"] for t in service.get(f"/v1/models/{model}/tags")["tags"]} == {
        "O",
        "B-LOC",
        "I-LOC",
    }
    route = f"/v1/models/{model}/corpus/sentences"
    service.post(route, {"words": ["Νέα", "Υόρκη"], "tags": ["B-PER", "I-PER"]}, status=422)
    service.post(route, {"words": ["Νέα", "Υόρκη"], "tags": ["B-LOC", "I-LOC"]})
    service.work("answers")
    reply = service.post(f"/v1/models/{model}/tag", {"text": "Νέα Υόρκη"})
    assert [(s["text"], s["label"]) for s in reply["sentences"][0]["spans"]] == [
        ("Νέα Υόρκη", "LOC")
    ]
