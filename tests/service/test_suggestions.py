"""Uploaded suggestions: how they are offered and scored, and that they are never labels."""

import json

import pytest

M = "/v1/models/ner"
CALLAS = "Η Μαρία Κάλλας τραγούδησε στο Μιλάνο."
SEFERIS = "Ο Σεφέρης γεννήθηκε στη Σμύρνη."
NAMES = {"Μαρία Κάλλας": "PERSON", "Μιλάνο": "LOC", "Σεφέρης": "PERSON", "Σμύρνη": "LOC"}


def spans_in(text, names):
    found = ((text.find(name), name, label) for name, label in names.items())
    return [
        {"start": at, "end": at + len(name), "label": label}
        for at, name, label in sorted(found)
        if at >= 0
    ]


def suggest(service, names, source="llm", texts=(CALLAS, SEFERIS), name="guesses.jsonl"):
    lines = [json.dumps({"text": text, "spans": spans_in(text, names)}) for text in texts]
    options = {"as": "suggestions"} | ({"source": source} if source else {})
    return service.upload("ner", "\n".join(lines), name, **options)


def named(spans):
    return {span["text"]: span["label"] for span in spans}


def asked(service, annotator="anna", **options):
    service.work()
    return {r["text"]: r for r in service.claim("ner", annotator, 50, **options)}


def sentences(service):
    return service.get(f"{M}/corpus/sentences")["sentences"]


def tags_of(service, text):
    return next([w["tag"] for w in s["words"]] for s in sentences(service) if s["text"] == text)


def figures(service):
    fields = ("words", "checked", "right", "missed")
    return {s["source"]: tuple(map(s.get, fields)) for s in service.get(M)["suggestions"]}


def answer(service, request, annotator="anna", status=None, **body):
    path = f"/v1/requests/{request['id']}/answer"
    return service.post(path, {"annotator": annotator, **body}, status=status)


@pytest.fixture
def ner(service):
    service.create("ner", task="entities", loop={"refit_after": 0})
    return service


def test_a_suggestion_is_offered_with_its_source_and_is_a_label_once_accepted(ner):
    suggest(ner, NAMES)
    request = asked(ner)[CALLAS]
    [reading] = request["readings"]
    assert (reading["source"], reading["kind"]) == ("llm", "suggestion")
    assert named(reading["spans"]) == named(request["spans"])
    assert named(reading["spans"]) == {"Μαρία Κάλλας": "PERSON", "Μιλάνο": "LOC"}
    assert [request["words"][word]["tag"] for word in request["targets"]] == reading["tags"]
    assert "no tagger" not in request["reason"]
    assert set(tags_of(ner, CALLAS)) == set(request["labels"]) == {None}
    assert sentences(ner)[0]["suggestions"] == [
        {"source": "llm", "layer": "entities", "labels": reading["tags"]}
    ]
    answer(ner, request, tags=reading["tags"])
    assert tags_of(ner, CALLAS) == reading["tags"]


def test_suggestions_of_entities_give_a_blank_model_its_task(service):
    service.create("ner")
    report = suggest(service, NAMES, source=None)
    assert (report["task_set"], service.get(M)["task"]) == (True, "entities")
    assert list(figures(service)) == ["guesses.jsonl"]
    service.delete(f"{M}/corpus/uploads/{report['upload']}")
    assert (service.get(M)["task"], figures(service)) == ("morphology", {})


@pytest.mark.parametrize("text_first", [True, False])
def test_suggestions_reach_the_same_text_in_another_document(ner, text_first):
    steps = [lambda: ner.upload("ner", f"{CALLAS} {SEFERIS}", "a.txt"), lambda: suggest(ner, NAMES)]
    for step in steps if text_first else reversed(steps):
        step()
    requests = asked(ner)
    assert [r["readings"][0]["source"] for r in requests.values()] == ["llm", "llm"]
    assert all(sentence["suggestions"] for sentence in sentences(ner))
    answer(ner, requests[SEFERIS], spans=requests[SEFERIS]["spans"])
    assert figures(ner)["llm"][1:] == (2, 2, 0)


def test_the_source_that_has_been_right_more_often_comes_first(ner):
    suggest(ner, {"Μαρία": "PERSON", "Σμύρνη": "ORG"}, "a-list")
    suggest(ner, NAMES)
    requests = asked(ner)
    assert requests[SEFERIS]["reason"].startswith(
        "a-list and llm disagree: “Σεφέρης” as no entity or “Σεφέρης” as PERSON."
    )
    change = answer(ner, requests[SEFERIS], spans=spans_in(SEFERIS, NAMES))["change"]
    words = figures(ner)["llm"][0]
    assert figures(ner) == {"a-list": (words, 1, 0, 1), "llm": (words, 2, 2, 0)}
    assert [s["accuracy"] for s in ner.get(M)["suggestions"]] == [0, 1]
    readings = asked(ner, resume=True)[CALLAS]["readings"]
    assert [each["source"] for each in readings if each["kind"] != "model"] == ["llm", "a-list"]
    ner.post(f"{M}/corpus/changes/{change}/undo", {})
    assert figures(ner) == {"a-list": (words, 0, 0, 0), "llm": (words, 0, 0, 0)}


def test_a_source_replaces_its_own_suggestions_until_that_upload_is_taken_back(ner):
    suggest(ner, {"Σμύρνη": "ORG"})
    assert suggest(ner, {"Σμύρνη": "ORG"})["upload"] is None
    second = suggest(ner, {"Σμύρνη": "LOC"})
    assert second["suggested"] == 1
    assert named(asked(ner)[SEFERIS]["spans"]) == {"Σμύρνη": "LOC"}
    ner.delete(f"{M}/corpus/uploads/{second['upload']}")
    assert named(asked(ner, resume=True)[SEFERIS]["spans"]) == {"Σμύρνη": "ORG"}


def test_a_source_s_own_types_can_be_renamed(ner):
    suggest(ner, {"Σεφέρης": "PER"})
    change = ner.post(f"{M}/tags/rename", {"old": "PER", "new": "PERSON"})["change"]
    assert named(asked(ner)[SEFERIS]["spans"]) == {"Σεφέρης": "PERSON"}
    assert {use["tag"] for use in ner.get(f"{M}/tags")["tags"]} == {"O", "B-PERSON", "I-PERSON"}
    ner.post(f"{M}/corpus/changes/{change}/undo", {})
    assert named(asked(ner, resume=True)[SEFERIS]["spans"]) == {"Σεφέρης": "PER"}


@pytest.mark.parametrize(
    ("spans", "cause"),
    [
        ([{"start": 3, "end": 9, "label": "PERSON"}], "does not begin and end with a word"),
        ([{"start": 2, "end": 2, "label": "PERSON"}], "does not begin and end with a word"),
        ([{"start": 2, "end": 900, "label": "PERSON"}], "does not begin and end with a word"),
        ([{"start": 2, "end": 9, "label": "PERSON"}] * 2, "overlaps another"),
        ([{"start": 2, "end": 9, "label": "POET"}], "not in the tag set"),
    ],
)
def test_spans_that_fit_no_words_are_refused(ner, spans, cause):
    suggest(ner, NAMES)
    assert cause in answer(ner, asked(ner)[SEFERIS], spans=spans, status=422)["detail"]
    assert set(tags_of(ner, SEFERIS)) == {None}


def test_an_answer_without_spans_says_that_there_is_no_entity(ner):
    suggest(ner, NAMES)
    request = asked(ner)[SEFERIS]
    assert [answer(ner, request, spans=[])["duplicate"] for _ in range(2)] == [False, True]
    assert set(tags_of(ner, SEFERIS)) == {"O"}
    assert figures(ner)["llm"][1:] == (2, 0, 0)


def test_a_dev_sentence_is_asked_about_without_a_source_s_suggestion(ner):
    suggest(ner, NAMES)
    ner.run("select", "ner", role="dev", count=1)
    offered = {"dev set" in r["reason"]: len(r["readings"]) for r in asked(ner).values()}
    assert offered == {True: 0, False: 1}
