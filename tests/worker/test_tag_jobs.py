import gzip
import io
import json

import pytest

from geiton import formats
from geiton.document import Document
from geiton.formats import drafts as passages
from geiton_worker.runner import run_next
from geiton_worker.tasks import tagging
from tests.fixtures import GREEK, as_conllu


def tag_file(service, data, name, **options):
    file = service.post("/v1/files", files={"file": (name, io.BytesIO(data))}, status=201)
    return service.ended(
        service.post("/v1/jobs", {"kind": "tag", "model": "el", "file": file["id"], **options})
    )


def download(service, job):
    assert job["state"] == "succeeded", job["error"]
    return service.http.get(job["output"])


@pytest.fixture
def text(sample):
    breaks = ("\r\n\r\n", " ", "\n", " ")
    return "".join(s.text + breaks[n % 4] for n, s in enumerate(sample[:80])).encode()


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(tagging, "PART_CHARACTERS", 400)
    monkeypatch.setattr(passages, "PART_CHARACTERS", 200)


@pytest.mark.usefixtures("el", "small_parts")
def test_a_job_in_parts_takes_each_line_as_a_sentence(service):
    lines = ["το φαγητό ήταν κρύο", "άργησε πολύ. Δεν ξαναπάω"] * 20
    job = tag_file(service, "\n".join(lines).encode(), "a.txt", output="json", presegmented=True)
    assert [
        each["text"] for each in json.loads(download(service, job).content)["sentences"]
    ] == lines


@pytest.mark.usefixtures("el", "small_parts")
def test_a_job_in_parts_warns_of_text_without_punctuation(service):
    text = ("το φαγητό ήταν κρύο " * 30 + "\n\n") * 3
    job = tag_file(service, text.encode(), "a.txt")
    [warning] = service.result(job)["warnings"]
    message, hint = warning.splitlines()
    assert message.endswith("say so. This concerns 3 of 3 sentences.")
    assert "presegmented" in hint


@pytest.mark.usefixtures("el", "small_parts")
def test_a_file_tagged_in_parts_equals_the_same_text_tagged_at_once(service, store, text):
    job = tag_file(service, text, "a.txt", output="json")
    assert len(store.jobs.get(job["id"]).parts) > 4
    at_once = service.post("/v1/models/el/tag", {"text": text.decode()})

    def essentials(reply):
        return [[(w["form"], w["start"], w["tag"]) for w in s["words"]] for s in reply["sentences"]]

    assert essentials(download(service, job).json()) == essentials(at_once)
    assert job["result"]["sentences"] == len(at_once["sentences"])


@pytest.mark.usefixtures("el", "small_parts")
def test_parts_give_their_sentences_different_ids(service, text):
    tagged = formats.read(
        download(service, tag_file(service, text, "a.txt")).content, "a.conllu", GREEK, as_="labels"
    )
    assert len({sentence.sent_id for sentence in tagged}) == len(tagged) > 70


@pytest.mark.usefixtures("el", "small_parts")
def test_a_conllu_file_comes_back_in_order_with_its_comments(service, sample):
    data = as_conllu(sample[:60])
    tagged = download(service, tag_file(service, data, "a.conllu")).content
    assert (
        tagged.replace(b"# generator = geiton tagger, model el, version 1\n", b"") == data != tagged
    )


@pytest.mark.usefixtures("el", "small_parts")
def test_a_bad_line_in_a_late_part_is_named_by_its_number_in_the_file(service, sample):
    lines = as_conllu(sample[:60]).split(b"\n")
    lines[-4] = b"3\tbroken"
    job = tag_file(service, b"\n".join(lines), "a.conllu")
    assert job["error"].startswith(f"a.conllu, line {len(lines) - 3}:")
    assert service.http.get(f"/v1/jobs/{job['id']}/output").status_code == 409


@pytest.mark.usefixtures("el", "small_parts")
def test_cancelling_a_job_cancels_its_parts_and_frees_their_output(service, store, text):
    job = service.post("/v1/jobs", {"kind": "tag", "model": "el", "text": text.decode()})
    run_next(store, "short")
    run_next(store, "short")
    assert 0 < service.get(f"/v1/jobs/{job['id']}")["progress"] < 1
    service.delete(f"/v1/jobs/{job['id']}")
    assert store.jobs.open_tickets() == []
    client = store.connection.client
    assert [key for key in client.scan_iter("geiton:blob:*") if client.ttl(key) > 0] == []


@pytest.mark.usefixtures("el")
def test_a_job_can_bring_its_file_in_a_form(service):
    files = {"file": ("old.txt", io.BytesIO("Η γάτα.".encode("cp1253")))}
    form = {"kind": "tag", "model": "el", "encoding": "windows-1253"}
    reply = download(service, service.ended(service.post("/v1/jobs", data=form, files=files)))
    assert "\tγάτα\t" in reply.text
    assert "old.tagged.conllu" in reply.headers["Content-Disposition"]


@pytest.mark.usefixtures("el", "small_parts")
@pytest.mark.parametrize("output", ["json", "jsonl"])
def test_records_are_shared_out_and_keep_their_ids(service, store, text, output):
    texts = ["", text.decode()[:1500], " ", "Ναι.", text.decode()[:700]]
    lines = [json.dumps({"key": n, "text": t, "n": 10**30}) for n, t in enumerate(texts)]
    data = gzip.compress("\n".join([*lines, "{"]).encode())
    job = tag_file(service, data, "a.jsonl.gz", output=output, id_field="key", skip_bad=True)
    assert len(store.jobs.get(job["id"]).parts) > 3
    reply = download(service, job)
    found = reply.json()["documents"] if output == "json" else map(json.loads, reply.iter_lines())
    sent = [{"id": n, "text": t} for n, t in enumerate(texts)]
    at_once = service.post("/v1/models/el/tag", {"documents": sent})["documents"]

    def essentials(document):
        return document["id"], [(s["start"], s["text"]) for s in document["sentences"]]

    assert list(map(essentials, found)) == list(map(essentials, at_once))
    assert (job["result"]["documents"], job["result"]["skipped"]) == (5, 1)
    assert "line 6" in job["result"]["bad_records"][0]


@pytest.mark.usefixtures("el", "small_parts")
def test_a_shared_out_job_counts_what_its_reader_left_out(service, store, sample):
    lines = [json.dumps({"tokens": [*sentence.forms, "\n"]}) for sentence in sample[:200]]
    job = tag_file(service, "\n".join(lines).encode(), "a.jsonl")
    assert len(store.jobs.get(job["id"]).parts) > 1
    (warning,) = job["result"]["warnings"]
    assert warning.endswith("white space are left out. (count: 200)")


@pytest.mark.usefixtures("el", "small_parts")
@pytest.mark.parametrize("format", ["conllu", "columns", "html"])
def test_every_kind_of_file_is_shared_out(service, store, sample, format):
    data = {
        "conllu": as_conllu(sample[:40]),
        "columns": "".join(
            formats.write_documents([Document("", tuple(sample[:40]))], GREEK, "columns")
        ).encode(),
        "html": "".join(f"<p>{sentence.text}</p>" for sentence in sample[:40]).encode(),
    }[format]
    job = tag_file(service, data, "a", output="json")
    assert len(store.jobs.get(job["id"]).parts) > 2
    starts = [sentence["start"] for sentence in download(service, job).json()["sentences"]]
    assert starts == [s.start for s in formats.read(data, "a", GREEK)]


@pytest.mark.usefixtures("el")
@pytest.mark.parametrize("given", [{"text": "Η γάτα."}, {"documents": [{"text": "Η γάτα."}]}])
def test_a_job_tags_the_text_in_its_request(service, given):
    job = service.ended(service.post("/v1/jobs", {"kind": "tag", "model": "el", **given}))
    [sentence] = formats.read(download(service, job).content, "a.conllu", GREEK, as_="labels")
    assert sentence.forms == ("Η", "γάτα", ".")
