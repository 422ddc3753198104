"""The whole service as `geiton serve` runs it: gunicorn, Celery workers and a durable Redis."""

import itertools
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx

from geiton import formats
from tests.fixtures import GREEK, Api, as_conllu, eventually
from tests.needs import corpus_file


def test_a_treebank_is_uploaded_trained_and_tags_raw_greek(server):
    model = server.create(layers=["morphology", "lemmas", "xpos"])
    for role in ("train", "test"):
        data = corpus_file(f"UD_Greek-GDT/el_gdt-ud-{role}.conllu").read_bytes()
        server.upload(model, data, role=role)
    assert server.run("train", model)["live"]
    reply = server.post(
        f"/v1/models/{model}/tag", {"text": "Πάω στην Πάτρα. Η ΒΟΥΛΗ ΨΗΦΙΣΕ ΤΟΝ ΝΟΜΟ"}
    )
    upos = [[word["upos"] for word in sentence["words"]] for sentence in reply["sentences"]]
    assert upos[0][1:] == ["ADP", "DET", "PROPN", "PUNCT"]
    assert upos[1] == ["DET", "NOUN", "VERB", "DET", "NOUN"]
    scores = server.run("evaluate", model)
    assert scores["upos"] >= 0.96
    assert scores["accuracy"] >= 0.90
    assert scores["auroc"] >= 0.90


def test_two_annotators_teach_a_model_from_no_labels(server, sample):
    pool, test = sample[::5] + sample[1::5] + sample[2::5] + sample[3::5], sample[4::5]
    gold = {sentence.sent_id: sentence.tags for sentence in pool}
    model = server.create(loop={"refit_after": 100})
    server.upload(model, as_conllu(sentence.unlabelled() for sentence in pool))
    server.upload(model, as_conllu(test), role="test")

    def annotate(annotator, count):
        api, asked = Api(httpx.Client(base_url=server.url, timeout=120, trust_env=False)), []
        while len(asked) < count:
            for request in eventually(lambda: api.claim(model, annotator, 5)):
                tags = [gold[request["sent_id"]][target] for target in request["targets"]]
                api.answer(request, annotator, tags)
                asked += [(request["sentence"], target) for target in request["targets"]]
        return asked

    def work_together(count):
        with ThreadPoolExecutor(2) as annotators:
            asked = list(annotators.map(annotate, ["eleni", "nikos"], [count, count]))
        eventually(lambda: server.get(f"/v1/models/{model}")["live"])
        return [*itertools.chain(*asked)], server.run("evaluate", model)["accuracy"]

    first, early = work_together(10)
    second, late = work_together(150)
    assert len(set(first + second)) == len(first + second)
    assert server.get(f"/v1/models/{model}")["corpus"]["train"]["labelled"] == len(first + second)
    assert late > early + 0.1
    assert len(server.get(f"/v1/models/{model}/learning")["curve"]) > 1


def test_tagging_goes_on_through_a_refit_and_names_its_version(server, sample):
    model = server.create(engine="classic")
    server.upload(model, as_conllu(sample))
    server.run("train", model)
    job, versions = server.post("/v1/jobs", {"kind": "train", "model": model, "seed": 1}), []
    while server.get(f"/v1/jobs/{job['id']}")["state"] in ("queued", "running"):
        versions.append(server.post(f"/v1/models/{model}/tag", {"text": "Η γάτα."})["version"])
    assert set(versions) <= {1, 2}
    assert server.post(f"/v1/models/{model}/tag", {"text": "Η γάτα."})["version"] == 2


def test_a_large_file_is_tagged_in_order(server, sample):
    texts = [f"{number} {sentence.text}" for number in range(70) for sentence in sample[::2]]
    job = server.post("/v1/jobs", {"kind": "tag", "model": "demo", "text": "\n\n".join(texts)})
    tagged = server.http.get(server.ended(job)["output"]).content
    assert b"# sent_id = p2s1\n" in tagged, "it was shared out"
    read = formats.read(tagged, "a.conllu", GREEK, as_="labels")
    assert " ".join(sentence.text for sentence in read) == " ".join(texts)


def test_a_chunked_body_is_read_whole(server):
    pieces = iter(["Η γάτα".encode(), b" " * 200_000, "κοιμάται".encode()])
    headers = {"Content-Type": "text/plain"}
    (sentence,) = server.post("/v1/models/demo/tag", content=pieces, headers=headers)["sentences"]
    assert [word["form"] for word in sentence["words"]] == ["Η", "γάτα", "κοιμάται"]


def test_a_chunked_body_past_the_limit_is_refused_rather_than_cut(server):
    address = httpx.URL(server.url)
    head = b"POST /v1/models/demo/tag HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n"
    piece = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    with socket.create_connection((address.host, address.port), timeout=120) as connection:
        connection.sendall(
            head + b"Transfer-Encoding: chunked\r\n\r\n" + piece * 129 + b"0\r\n\r\n"
        )
        reply = connection.makefile("rb")
        assert reply.readline().startswith(b"HTTP/1.1 413")
