"""An operator's whole loop, with the commands, several API processes and real workers."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from geiton.tagger import Tagger
from tests.fixtures import GREEK, Api, as_conllu, eventually
from tests.service.test_drift import counted, traffic_of
from tests.service.test_tagging_commands import run

MODEL = "/v1/models/news"
LIMIT = 400


def test_from_pushing_a_model_through_its_traffic_to_a_better_one_and_back(
    server, sample, tmp_path, monkeypatch
):
    monkeypatch.setenv("GEITON_URL", server.url)
    known, traffic, test = sample[::20], sample[1::4] + sample[2::4], sample[3::4]
    gold = {sentence.forms: sentence.tags for sentence in traffic}
    Tagger.fit(known, GREEK, quick=True).save(tmp_path / "first.geiton")
    (tmp_path / "test.conllu").write_bytes(as_conllu(test))

    def as_json(*arguments):
        return json.loads(run("versions", *arguments, "--output", "json"))

    def tag(sentences):
        # A connection of its own, so that any API process may get it.
        with httpx.Client(base_url=server.url, timeout=120, trust_env=False) as http:
            return Api(http).post(f"{MODEL}/tag", {"sentences": [s.forms for s in sentences]})

    def served():
        reply = tag(test)
        tags = [[word["tag"] for word in sentence["words"]] for sentence in reply["sentences"]]
        return reply["version"], tags

    # Push a model, and turn collecting on.
    first = as_json("push", "news", tmp_path / "first.geiton")["version"]
    run("upload", "news", tmp_path / "test.conllu", "--role", "test")
    loop = {"refit_after": 0, "unit": "sentence", "queue_size": 100}
    collect = {"below": 0.8, "limit": LIMIT}
    server.put(MODEL, {"promotion": "manual", "loop": loop, "collect": collect})

    # Serve traffic, which has the test sentences too.
    with ThreadPoolExecutor(4) as callers:
        replies = list(callers.map(tag, [(traffic + test)[n::8] for n in range(8)]))
    eventually(lambda: traffic_of(server, "news") == counted(*replies))
    before = served()
    assert before[0] == first
    eventually(lambda: (server.get(MODEL)["collected"] or {"words": 0})["words"] > LIMIT - 30)
    assert server.get(MODEL)["corpus"]["train"]["words"] <= LIMIT

    # Answer. Labels make room, and more traffic fills it.
    claim = partial(server.claim, "news", "eleni", 100)
    while server.get(MODEL)["corpus"]["train"]["labelled"] <= LIMIT:
        for request in eventually(claim):
            assert request["document"] == "collected"
            tags = gold[tuple(word["form"] for word in request["words"])]
            server.answer(
                request, "eleni", [tags[word] for word in request["targets"]], new_tags=True
            )
        tag(traffic)
    sizes = server.get(MODEL)["corpus"]["train"]
    assert sizes["words"] - sizes["labelled"] <= LIMIT
    assert served() == before

    # Retrain, and read the diff.
    run("submit", "train", "news")
    second = as_json("list", "news")["versions"][-1]["version"]
    diff = as_json("diff", "news", "live", second, "--limit", 1000)
    layer = diff["layers"]["morphology"]
    assert (diff["versions"], layer["on"], layer["seen"]) == ([first, second], "test", 0)
    assert (layer["gap"] > 0, layer["beyond_noise"]) == (True, True)
    assert "better" in run("versions", "diff", "news")

    # Promote, and find on the test sentences the very words that the diff named.
    assert "Promoted" in run("versions", "promote", "news", second)
    after = served()
    assert after[0] == second
    changed = [
        [old, new]
        for olds, news in zip(before[1], after[1], strict=True)
        for old, new in zip(olds, news, strict=True)
        if old != new
    ]
    named = [change["values"] for change in layer["changes"] if change["source"] == "test"]
    assert sorted(named) == sorted(changed)

    # Roll back. The labels stay in the corpus.
    assert "Rolled back" in run("versions", "promote", "news", first)
    assert served() == before
    assert server.get(MODEL)["corpus"]["train"]["labelled"] == sizes["labelled"]
