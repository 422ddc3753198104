"""What is asked, of whom, and in what words."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from geiton.active import selection
from geiton.active.strategies import STRATEGIES, UNITS
from geiton.formats.reading import FORMATS
from geiton_server.backup import restore
from geiton_worker.tasks import selecting
from tests.fixtures import as_conllu
from tests.service.test_loop import corrected, forms, tagged_targets

M = "/v1/models/el"


def claim(service, annotator, count=1, **options):
    return service.post(f"{M}/requests/claim", {"annotator": annotator, "count": count, **options})


def waiting(service):
    return service.get(f"{M}/requests", limit=1000)["requests"]


def test_the_server_lists_what_it_can_do(service):
    found = service.get("/v1/capabilities")
    names = {key: [item["name"] for item in found[key]] for key in found if key != "demo"}
    assert (names["strategies"], names["units"]) == (list(STRATEGIES), list(UNITS))
    assert names["import_formats"] == list(FORMATS)
    assert "el" in names["ready_models"]
    assert {"name": "classic", "installed": True}.items() <= found["engines"][1].items()


def test_an_engine_whose_packages_are_missing_is_not_called_installed(service, monkeypatch):
    monkeypatch.setattr("geiton_service.api.operations.find_spec", lambda name: None)
    engines = service.get("/v1/capabilities")["engines"]
    assert [engine["name"] for engine in engines if not engine["installed"]] == ["pretrained"]


def test_selection_keeps_to_the_chosen_documents(service, el, sample):
    service.put(M, {"loop": {"queue_size": 4}})
    for name, part in (("one", sample[200:210]), ("two", sample[210:220])):
        service.upload(el, " ".join(sentence.text for sentence in part), f"{name}.txt")
    service.run("select", el, documents=["two"])
    first = service.claim(el, "anna", 4)
    service.work()
    topped_up = service.claim(el, "anna", 4)
    assert [request["document"] for request in first + topped_up] == ["two"] * 8
    assert service.get(M)["documents"] == ["two"]
    service.put(M, {"loop": {"documents": ["one"]}})
    service.work()
    assert {request["document"] for request in waiting(service)} == {"one"}
    service.post("/v1/jobs", {"kind": "select", "model": el, "documents": ["three"]}, status=404)


def test_a_repeated_sentence_is_asked_about_once(service, el):
    service.put(M, {"loop": {"unit": "sentence"}})
    service.upload(el, "Ναι. Πού πας; Ναι.", "one.txt")
    service.upload(el, "Ναι. Στο σπίτι.", "two.txt")
    assert sorted(r["text"] for r in waiting(service)) == ["Ναι.", "Πού πας;", "Στο σπίτι."]
    for request in service.claim(el, "anna", 5):
        service.answer(request, "anna", ["ADV"] * len(request["targets"]))
    service.work()
    assert service.run("select", el)["queued"] == 0


def test_skipped_requests_can_be_asked_again(service, el):
    service.put(M, {"loop": {"unit": "word"}})
    service.upload(el, "Καλή μέρα", "a.txt")
    for request in service.claim(el, "anna", 5):
        service.post(f"/v1/requests/{request['id']}/skip", {"annotator": "anna"})
    service.work()
    assert claim(service, "anna") == {"requests": [], "refilling": False, "skipped": 2}
    assert service.run("select", el)["skipped"] == 2
    assert service.post(f"{M}/requests/unskip", {"annotator": "anna"}) == {"count": 2}
    assert len(service.claim(el, "anna", 5)) == 2


def test_claims_under_an_old_name_can_be_handed_back(service, pool):
    held = [request["id"] for request in service.claim(pool, "ana", 3)]
    assert service.post(f"{M}/requests/release", {"annotator": "ana"}) == {"count": 3}
    assert [request["id"] for request in service.claim(pool, "anna", 3)] == held


def test_claims_do_not_outlast_a_change_of_unit_but_their_answers_count(service, pool):
    (old,) = service.claim(pool, "anna")
    service.put(M, {"loop": {"unit": "sentence"}})
    service.work()
    assert {r["kind"] for r in service.claim(pool, "anna", 3, resume=True)} == {"sentence"}
    assert not service.answer(old, "anna", ["ADV"])["duplicate"]


def test_the_dev_sample_leaves_half_the_pool(service, el, sample):
    service.upload(el, as_conllu(s.unlabelled() for s in sample[200:210]))
    assert service.run("select", el, role="dev")["queued"] == 5
    for _ in range(4):
        service.run("select", el, role="dev")
    assert service.get(M)["corpus"]["train"]["sentences"] > 0


def test_a_reason_gives_the_figures_of_the_suggestion_beside_it(service, pool):
    before = {request["id"]: request["reason"] for request in waiting(service)}
    for request in service.claim(pool, "anna", 25):
        service.answer(request, "anna", corrected(request))
    service.work("answers")
    requests = waiting(service)
    assert any(request["reason"] != before[request["id"]] for request in requests)
    for request in requests:
        word = request["words"][request["targets"][0]]
        assert re.search(r"\d+%", request["reason"])[0] == f"{word['confidence']:.0%}"


def test_the_unit_partial_stores_only_the_words_that_it_asks_about(service, sample):
    service.create("el", loop={"unit": "partial", "refit_after": 5})
    service.upload("el", as_conllu([*sample[:60], *(s.unlabelled() for s in sample[60:120])]))
    given = service.run("train", "el")["examples"]
    gold = {sentence.forms: sentence.tags for sentence in sample}
    requests = service.claim("el", "anna", 6)
    assert {request["kind"] for request in requests} == {"partial"}
    asked = sum(len(request["targets"]) for request in requests)
    assert asked < sum(len(request["words"]) for request in requests)
    for request in requests:
        tags = gold[tuple(forms(request))]
        service.answer(request, "anna", [tags[t] for t in request["targets"]], new_tags=True)
    service.work()
    live = service.get(f"{M}/versions/{service.get(M)['live']}")
    assert (live["origin"], live["examples"]) == ("automatic", given + asked)
    assert service.get(M)["corpus"]["train"]["labelled"] == given + asked


def test_a_claim_gets_only_the_kinds_that_it_names(service, el):
    service.upload(el, "Ο σκύλος γαβγίζει. Τα παιδιά έπαιζαν στην αυλή.", "a.txt")
    assert service.claim(el, "anna", kinds=["word", "sentence"]) == []
    assert service.claim(el, "anna", kinds=["partial"])[0]["kind"] == "partial"


def test_a_top_up_reads_a_sample_of_a_large_pool(service, pool, monkeypatch):
    sizes, select = [], selection.select

    def counting(tagger, sentences, **options):
        sizes.append(sum(len(sentence.forms) for sentence in sentences))
        return select(tagger, sentences, **options)

    monkeypatch.setattr(selecting, "select", counting)
    monkeypatch.setattr(selecting, "SAMPLE_WORDS", 150)
    assert service.run("select", pool, count=5)["queued"] == 5
    assert sizes[0] < 200 < service.get(M)["corpus"]["train"]["words"] / 2


def test_a_pass_in_parts_finds_the_most_doubtful_words_of_the_whole_pool(
    service, pool, monkeypatch
):
    def chosen(**options):
        service.run("select", pool, count=2, strategy="least-confidence", **options)
        return [(request["sentence"], request["targets"]) for request in waiting(service)]

    best = chosen()
    service.run("select", pool, count=1, strategy="random")
    monkeypatch.setattr(selecting, "SAMPLE_WORDS", 150)
    assert chosen(whole_pool=True) == best
    assert service.store.jobs.outcomes()["select-part", "succeeded"] > 2


def test_annotators_who_work_at_once_get_their_own_requests(service, pool):
    def work(annotator):
        requests = [service.claim(pool, annotator)[0] for _ in range(4)]
        for request in requests:
            service.answer(request, annotator, ["ADV"])
        return [request["id"] for request in requests]

    with ThreadPoolExecutor(10) as threads:
        ids = [i for own in threads.map(work, "abcdefghij") for i in own]
    assert len(set(ids)) == service.get(M)["corpus"]["train"]["labelled"] == 40


def test_requests_of_format_1_can_be_answered_and_their_model_keeps_its_unit(service):
    with (Path(__file__).parents[1] / "stored/format-1/backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    request = service.claim("classic", "anna", kinds=["word"])[0]
    service.answer(request, "anna", corrected(request))
    service.work("answers")
    assert tagged_targets(service, request, "classic") == corrected(request)
    assert service.get("/v1/models/classic")["unit"] == "word"


def test_a_word_that_is_labelled_while_its_request_waits_is_not_asked_again(service, el, sample):
    service.put(M, {"loop": {"unit": "partial"}})
    service.upload(el, as_conllu(sentence.unlabelled() for sentence in sample[200:230]))
    service.run("select", el)
    request = next(each for each in waiting(service) if len(each["targets"]) > 1)
    first, *others = request["targets"]
    labels = {"labels": [{"word": first, "tag": "INTJ"}]}
    service.post(f"{M}/corpus/sentences/{request['sentence']}/labels", labels)
    claimed = {each["id"]: each["targets"] for each in service.claim(el, "anna", 50)}
    assert claimed[request["id"]] == others


@pytest.mark.parametrize(
    ("loop", "tag"),
    [
        ({"unit": "word"}, "NOUN|*"),
        ({"unit": "partial"}, "NOUN|*"),
        ({"unit": "sentence"}, "ADV"),
        ({"unit": "partial", "answers_per_request": 2}, "ADV"),
    ],
)
def test_words_answered_during_a_selection_are_not_asked_again(service, el, monkeypatch, loop, tag):
    service.put(M, {"loop": {"queue_size": 2, "strategy": "random"}})
    service.upload(el, "Ο ξυλοκόπος ροχάλιζε ατάραχος στο υπόστεγο.", "a.txt")
    words = forms(waiting(service)[0])
    select, answered = selection.select, []

    def select_while_someone_answers(*arguments, **options):
        chosen = select(*arguments, **options)
        answered.append(chosen[0].targets[0])
        tags = [tag if word == answered[-1] else None for word in range(len(words))]
        service.post(f"{M}/corpus/sentences", {"words": words, "tags": tags})
        return chosen

    monkeypatch.setattr(selecting, "select", select_while_someone_answers)
    service.put(M, {"loop": {**loop, "strategy": "default"}})
    service.work("short")
    asked = [target for request in service.claim(el, "anna", 9) for target in request["targets"]]
    assert asked
    assert answered[0] not in asked
