"""Claiming, answering and what the model makes of the answers."""

import pytest

from geiton_server.storage.requests import Requests
from tests.fixtures import as_conllu


def forms(request):
    return [word["form"] for word in request["words"]]


def suggested(request):
    return [request["words"][target]["tag"] for target in request["targets"]]


def corrected(request):
    return ["INTJ" if tag == "ADV" else "ADV" for tag in suggested(request)]


def tagged_targets(service, request, model="el"):
    tags = service.tags(model, forms(request))
    return [tags[target] for target in request["targets"]]


def history(service, request):
    return service.get(f"/v1/models/el/corpus/sentences/{request['sentence']}")["history"]


def test_an_upload_of_text_fills_the_queue(service, pool):
    (request,) = service.claim(pool, "eleni")
    target = request["words"][request["targets"][0]]
    assert request["kind"] == "word"
    assert request["reason"]
    assert target["alternatives"]
    assert request["text"][target["start"] : target["end"]] == target.get("token", target["form"])
    assert service.get("/v1/models/el/requests")["total"] == 50


def test_annotators_get_disjoint_requests(service, pool):
    hers, his = service.claim(pool, "eleni", 20), service.claim(pool, "nikos", 20)
    assert len({request["id"] for request in hers + his}) == 40


def test_an_abandoned_claim_comes_back(service, pool, monkeypatch):
    (abandoned,) = service.claim(pool, "eleni", lease_seconds=5)
    assert service.claim(pool, "nikos")[0]["id"] != abandoned["id"]
    clock = Requests.clock
    monkeypatch.setattr(Requests, "clock", lambda self: clock(self) + 6)
    assert service.claim(pool, "nikos")[0]["id"] == abandoned["id"]


def test_a_reloaded_page_resumes_its_claims(service, pool):
    held = service.claim(pool, "eleni", 2)
    resumed = service.claim(pool, "eleni", 3, resume=True)
    assert [r["id"] for r in resumed[:2]] == [r["id"] for r in held]


def test_an_answer_decides_the_tag_without_a_refit(service, pool):
    (request,) = service.claim(pool, "eleni")
    service.answer(request, "eleni", corrected(request))
    service.work("answers")
    assert tagged_targets(service, request) == corrected(request)
    versions = service.get("/v1/models/el/versions", all=True)["versions"]
    assert [(v["kind"], v["refit"], v["aliases"]) for v in versions] == [
        ("refit", 1, []),
        ("answers", 1, ["live"]),
    ]
    assert len(service.get("/v1/models/el/versions")["versions"]) == 1


def test_an_answer_counts_once(service, pool):
    (request,) = service.claim(pool, "eleni")
    first, second = (service.answer(request, "eleni", corrected(request)) for _ in range(2))
    assert (first["duplicate"], second["duplicate"]) == (False, True)
    assert first["change"] == second["change"]
    assert len(history(service, request)) == 1
    assert "Undo" in service.answer(request, "eleni", ["PUNCT"], status=409)["detail"]


def test_undoing_an_answer_takes_it_out_of_the_memory(service, pool):
    (request,) = service.claim(pool, "eleni")
    service.answer(request, "eleni", corrected(request))
    service.work("answers")
    service.post(f"/v1/requests/{request['id']}/undo", {"annotator": "eleni"})
    service.work("answers")
    assert tagged_targets(service, request) == suggested(request)
    assert [(event["by"], event["undone"]) for event in history(service, request)] == [
        ("eleni", True)
    ]
    assert not service.answer(request, "eleni", ["PUNCT"])["duplicate"]


def test_undoing_by_change_number_opens_the_request_again(service, pool):
    (request,) = service.claim(pool, "eleni")
    change = service.answer(request, "eleni", corrected(request))["change"]
    service.post(f"/v1/models/el/corpus/changes/{change}/undo")
    assert service.claim(pool, "nikos")[0]["id"] == request["id"]


def test_a_new_tag_has_to_be_asked_for(service, pool):
    (request,) = service.claim(pool, "eleni")
    refusal = service.answer(request, "eleni", ["ADVB"], status=422)["detail"]
    assert "'ADV'" in refusal
    assert "new tag" in refusal
    assert history(service, request) == []
    service.answer(request, "eleni", ["ADVB"], new_tags=True)
    service.work("answers")
    assert tagged_targets(service, request) == ["ADVB"]


def test_an_answer_needs_a_tag_for_each_target(service, pool):
    (request,) = service.claim(pool, "eleni")
    assert "1 target" in service.answer(request, "eleni", ["ADV", "ADV"], status=422)["detail"]


def test_a_partial_answer_fixes_only_what_it_gives(service, pool):
    (request,) = service.claim(pool, "eleni")
    service.answer(request, "eleni", ["PROPN|*"])
    service.work("answers")
    assert tagged_targets(service, request)[0].startswith("PROPN|")
    assert service.get("/v1/models/el")["corpus"]["train"]["partial"] == 1


def test_a_partly_answered_word_is_asked_again_only_on_request(service, el):
    service.put("/v1/models/el", {"loop": {"unit": "word"}})
    service.upload(el, "Καλή μέρα", "a.txt")
    for request in service.claim(el, "eleni", 5):
        service.answer(request, "eleni", ["NOUN|*"])
    assert service.claim(el, "eleni") == []
    service.work()
    assert service.claim(el, "eleni") == []
    assert service.run("select", el)["queued"] == 2


def test_waiting_requests_follow_a_change_of_settings(service, pool):
    service.put("/v1/models/el", {"loop": {"unit": "sentence"}})
    service.work()
    assert {request["kind"] for request in service.claim(pool, "eleni", 50)} == {"sentence"}
    reply = service.post("/v1/models/el/requests/claim", {"annotator": "a", "kinds": ["word"]})
    assert reply == {"requests": [], "refilling": False}


def test_a_second_annotator_of_a_dev_sentence_sees_no_labels(service, pool):
    service.put("/v1/models/el", {"loop": {"answers_per_request": 2}})
    service.run("select", pool, role="dev", count=1)
    (request,) = service.claim(pool, "eleni")
    service.answer(request, "eleni", ["ADV"] * len(request["targets"]))
    (again,) = service.claim(pool, "nikos")
    assert (again["id"], set(again["labels"])) == (request["id"], {None})


def test_a_skipped_request_goes_to_others_only(service, pool):
    (request,) = service.claim(pool, "eleni")
    service.post(f"/v1/requests/{request['id']}/skip", {"annotator": "eleni"})
    hers = service.claim(pool, "eleni", 100)
    assert request["id"] not in [other["id"] for other in hers]
    assert [other["id"] for other in service.claim(pool, "nikos", 100)] == [request["id"]]


def test_claiming_has_the_queue_topped_up_until_the_pool_runs_out(service, el, sample):
    service.put("/v1/models/el", {"loop": {"queue_size": 4, "unit": "sentence"}})
    service.upload(el, as_conllu(s.unlabelled() for s in sample[200:210]))
    asked = []
    for _ in range(8):
        reply = service.post("/v1/models/el/requests/claim", {"annotator": "a", "count": 3})
        asked += [request["sentence"] for request in reply["requests"]]
        service.work()
    assert len(asked) == len(set(asked)) == 10
    assert reply == {"requests": [], "refilling": False}


def test_a_request_whose_word_was_labelled_elsewhere_is_dropped(service, pool):
    first = service.get("/v1/models/el/requests")["requests"][0]
    labels = [{"word": first["targets"][0], "tag": "ADV"}]
    service.post(f"/v1/models/el/corpus/sentences/{first['sentence']}/labels", {"labels": labels})
    assert first["id"] not in [request["id"] for request in service.claim(pool, "eleni", 100)]


def test_annotators_who_differ_are_sent_to_review(service, pool):
    service.put("/v1/models/el", {"loop": {"answers_per_request": 2}})
    service.run("select", pool, count=2)
    agreed, disputed = service.claim(pool, "eleni", 2)
    service.answer(agreed, "eleni", ["PUNCT"])
    service.answer(disputed, "eleni", corrected(disputed))
    service.work("answers")
    his = service.claim(pool, "nikos", 2)
    assert [request["id"] for request in his] == [agreed["id"], disputed["id"]]
    assert suggested(his[1]) == suggested(disputed), "he must not see her answer"
    service.answer(agreed, "nikos", ["PUNCT"])
    service.answer(disputed, "nikos", ["CCONJ"])

    (review,) = service.claim(pool, "maria", 5, kinds=["review"])
    assert (review["sentence"], review["targets"]) == (disputed["sentence"], disputed["targets"])
    assert "nikos chose CCONJ" in review["reason"]
    agreement = service.get("/v1/models/el/learning")["agreement"]
    assert agreement == {"words": 2, "observed": 0.5, "alpha": pytest.approx(0.4)}


def test_a_model_starts_from_no_labels_at_all(service, sample):
    model = service.create(loop={"unit": "word"})
    service.upload(model, " ".join(sentence.text for sentence in sample[:40]), "text.txt")
    (request,) = service.claim(model, "eleni")
    assert suggested(request) == ["_"]
    service.answer(request, "eleni", ["NOT_UD"], status=422)
    service.answer(request, "eleni", ["DET|Case=Acc"])
    service.work("answers")
    assert tagged_targets(service, request, model) == ["DET|Case=Acc"]


def test_dev_sentences_are_drawn_at_random_and_never_learned(service, pool):
    assert service.run("select", pool, role="dev", count=3)["queued"] == 3
    request = service.claim(pool, "eleni")[0]
    service.answer(request, "eleni", ["ADV"] * len(request["targets"]))
    service.work("answers")
    corpus = service.get("/v1/models/el")["corpus"]
    assert corpus["dev"]["sentences"] == 3
    assert (corpus["dev"]["labelled"], corpus["train"]["labelled"]) == (len(request["words"]), 0)
    assert service.tags(pool, forms(request)) != ["ADV"] * len(request["words"])


def test_a_dev_sample_is_also_drawn_from_sentences_that_selection_wants(service, el):
    service.put("/v1/models/el", {"loop": {"unit": "word"}})
    service.upload(el, "Καλή μέρα. Καλή νύχτα.", "a.txt")
    assert service.run("select", el, role="dev")["queued"] == 1
    dev, *others = service.claim(el, "eleni", 9)
    assert (dev["kind"], [r["kind"] for r in others]) == ("sentence", ["word"] * len(others))
    assert dev["sentence"] not in [request["sentence"] for request in others]


def test_an_audit_raises_a_wrong_label_until_a_person_confirms_it(service, sample):
    model = service.create(engine="classic")
    victim = next(s for s in sample if "και" in s.forms)
    word = victim.forms.index("και")
    spoiled = victim.with_tags("INTJ" if i == word else tag for i, tag in enumerate(victim.tags))
    service.upload(model, as_conllu(spoiled if s is victim else s for s in sample))

    def raised():
        suspects = service.run("audit", model, count=30)["suspects"]
        return [s for s in suspects if (s["sent_id"], s["index"]) == (victim.sent_id, word)]

    assert raised()[0]["suggestion"] == "CCONJ"
    reviews = service.claim(model, "eleni", 30)
    (review,) = [r for r in reviews if (r["sent_id"], r["targets"]) == (victim.sent_id, [word])]
    assert (suggested(review), review["labels"][word]) == (["CCONJ"], "INTJ")
    assert review["words"][word]["neighbors"]
    service.answer(review, "eleni", ["INTJ"])
    assert raised() == []


def test_an_accepted_feature_is_in_the_next_version(service, sample):
    model = service.create(engine="classic", features=[{"kind": "form"}])
    service.upload(model, as_conllu(sample[:150]))
    best = service.run("suggest-features", model)["suggestions"][0]
    assert best["gain"] > 0
    service.post(f"/v1/models/{model}/features/accept", {"feature": best["feature"]})
    version = service.run("train", model)["version"]
    settings = service.get(f"/v1/models/{model}/versions/{version}")["settings"]
    assert settings["extra_features"] == [best["feature"]]
