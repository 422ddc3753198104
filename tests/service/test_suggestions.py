"""Uploaded suggestions: how they are offered and scored, and that they are never labels."""

import json

import pytest

from geiton_server import refits
from geiton_server.corpus import writing
from geiton_worker.tasks import importing
from tests.fixtures import as_conllu
from tests.service.test_bases import send
from tests.service.test_erasing import traces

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
    assert len(sentences(ner)) == (2 if text_first else 4)
    answer(ner, requests[SEFERIS], spans=requests[SEFERIS]["spans"])
    assert figures(ner)["llm"][1:] == (2, 2, 0)


def test_suggestions_find_text_that_is_cut_otherwise_and_leave_with_their_upload(ner):
    text = "Πήγε στο Ρίο-Αντίρριο."
    ner.upload("ner", f"{text} Ναι.", "a.txt")
    before = sentences(ner)
    reports = [suggest(ner, {"Ρίο": "LOC"}, source, texts=[text]) for source in "xxy"]
    assert [(r["added"], r["suggested"]) for r in reports] == [(0, 1), (0, 0), (0, 1)]
    offered = [named(each["spans"]) for each in asked(ner)[text]["readings"]]
    assert offered == [{"Ρίο-Αντίρριο": "LOC"}] * 2
    for report in reports[::2]:
        ner.delete(f"{M}/corpus/uploads/{report['upload']}")
    assert sentences(ner) == before


@pytest.mark.parametrize("batch", [2, 500])
def test_suggestions_made_line_by_line_find_sentences_that_run_over_lines(ner, monkeypatch, batch):
    monkeypatch.setattr(importing, "BATCH_SENTENCES", batch)
    lines = ["Βραδιά στο Μιλάνο", CALLAS, "Ναι.", "Από τη Σμύρνη", f"{SEFERIS} Όχι.", "Τέλος"]
    lines += [CALLAS, SEFERIS]
    ner.upload("ner", " ".join(lines), "a.txt")
    before = [each["text"] for each in sentences(ner)]
    assert before[0] == f"{lines[0]} {CALLAS}"
    first, again = (suggest(ner, NAMES, texts=lines) for _ in range(2))
    assert (first["added"], again["upload"]) == (0, None)
    assert [each["text"] for each in sentences(ner)] == before
    offered = [each["suggestions"][0]["labels"] for each in sentences(ner)]
    assert offered[0] == ["O", "O", "O", "B-LOC", "O", "B-PERSON", "I-PERSON", *"OOO", "B-LOC", "O"]
    assert all(map(all, offered))


def test_text_that_comes_after_its_suggestions_is_told_how_to_have_one_copy(ner):
    early = suggest(ner, NAMES)
    (warning,) = ner.upload("ner", f"{CALLAS} {SEFERIS}", "a.txt")["warnings"]
    assert warning.startswith("2 sentence(s) also came with a file of suggestions")
    ner.delete(f"{M}/corpus/uploads/{early['upload']}")
    suggest(ner, NAMES)
    assert [(s["document"], len(s["suggestions"])) for s in sentences(ner)] == [("a", 1)] * 2
    assert ner.upload("ner", CALLAS, "b.txt")["warnings"] == []


def test_a_source_is_removed_in_one_step_that_keeps_text_and_answers(ner, monkeypatch):
    monkeypatch.setattr(writing, "BATCH", 1)
    suggest(ner, NAMES, texts=[CALLAS], name="a.jsonl")
    suggest(ner, NAMES, texts=[SEFERIS], name="b.jsonl")
    suggest(ner, {}, "other", texts=[SEFERIS], name="c.jsonl")
    requests = asked(ner)
    answer(ner, requests[CALLAS], spans=requests[CALLAS]["spans"])
    before, labels = figures(ner), tags_of(ner, CALLAS)

    change = ner.delete(f"{M}/corpus/suggestions?source=llm", status=200)["change"]
    assert (list(figures(ner)), tags_of(ner, CALLAS)) == (["other"], labels)
    offered = asked(ner, resume=True)[SEFERIS]["readings"]
    assert [each["source"] for each in offered if each["kind"] == "suggestion"] == ["other"]
    assert "“other”" in ner.delete(f"{M}/corpus/suggestions?source=llm", status=404)["detail"]

    anew = suggest(ner, NAMES, texts=[SEFERIS], name="b.jsonl")
    assert figures(ner)["llm"] == (7, 0, 0, 0)
    ner.delete(f"{M}/corpus/uploads/{anew['upload']}")
    ner.post(f"{M}/corpus/changes/{change}/undo", {})
    assert figures(ner) == before


def test_entities_suggested_without_a_file_give_a_blank_model_its_task(service):
    service.create("ner")
    service.upload("ner", "Ήρθε.", "a.txt")
    given = [{"id": sentences(service)[0]["id"], "labels": ["B-PERSON", "O"]}]
    body = {"source": "llm", "layer": "entities", "sentences": given}
    change = service.post(f"{M}/corpus/suggestions", body)["change"]
    assert named(asked(service)["Ήρθε."]["spans"]) == {"Ήρθε": "PERSON"}
    service.delete(f"{M}/corpus/uploads/{change}")
    assert service.get(M)["task"] == "morphology"


def test_a_tagger_that_cuts_a_known_document_otherwise_still_covers_every_word(ner):
    ner.upload("ner", "Πήγε στην Αθήνα. Μένει στο Ρίο.", "a.txt")
    rows = "Πήγε O,στην B-LOC,Αθήνα I-LOC,. O,Μένει O,στο O,Ρίο. B-LOC".replace(" ", "\t")
    ner.upload("ner", rows.replace(",", "\n"), "a.tsv", **{"as": "suggestions"})
    assert [each["suggestions"][0]["labels"] for each in sentences(ner)] == [
        ["O", "B-LOC", "I-LOC", "I-LOC", "O"],
        ["O", "O", "O", "B-LOC", "I-LOC"],
    ]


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


def test_a_source_s_own_types_are_pointed_out_and_can_be_renamed(ner):
    ner.put(f"{M}/tags", {"tags": ["B-PERSON"]})
    assert "lacks: “PER”. If" in suggest(ner, {"Σεφέρης": "PER"})["warnings"][0]
    change = ner.post(f"{M}/tags/rename", {"old": "PER", "new": "PERSON"})["change"]
    assert named(asked(ner)[SEFERIS]["spans"]) == {"Σεφέρης": "PERSON"}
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


def test_suggestions_are_in_no_export_evaluation_or_audit(ner):
    suggest(ner, NAMES)
    answer(ner, asked(ner)[SEFERIS], spans=spans_in(SEFERIS, {"Σεφέρης": "PERSON"}))
    for format in ("conllu", "columns", "jsonl", "spans"):
        text = ner.call("GET", f"{M}/corpus", params={"format": format}).text
        assert ("PERSON" in text, "LOC" in text) == (True, False)
    assert ner.run("train", "ner")["examples"] == len(tags_of(ner, SEFERIS))
    assert ner.run("evaluate", "ner", role="train")["words"] == len(tags_of(ner, SEFERIS))
    assert {suspect["tag"] for suspect in ner.run("audit", "ner")["suspects"]} <= {"O", "B-PERSON"}


def test_suggestions_follow_a_split_and_a_join(ner):
    suggest(ner, NAMES, texts=[CALLAS])
    [whole] = sentences(ner)
    first, _ = ner.post(f"{M}/corpus/sentences/{whole['id']}/split", {"word": 2})["sentences"]
    head, tail = (each["suggestions"][0]["labels"] for each in sentences(ner))
    assert (head, tail[0]) == (["O", "B-PERSON"], "B-PERSON")
    ner.post(f"{M}/corpus/sentences/{first}/merge", {})
    ner.run("select", "ner")
    assert named(asked(ner)[CALLAS]["spans"])["Μιλάνο"] == "LOC"
    assert figures(ner) == {"llm": (len(whole["words"]), 0, 0, 0)}


def test_erasing_leaves_no_name_of_a_file_of_suggestions(ner):
    ner.upload("ner", SEFERIS, "a.txt")
    report = suggest(ner, NAMES, source=None, name="Zyglomax.jsonl")
    answer(ner, asked(ner)[SEFERIS], spans=[])
    ner.delete(f"{M}/corpus/uploads/{report['upload']}")
    ner.result(ner.post(f"{M}/corpus/erase", {}))
    assert not traces(ner)


@pytest.mark.parametrize(
    ("layer", "asks", "labels"),
    [
        ("morphology", "tags", ["ADV", None, "PUNCT"]),
        ("lemmas", "lemmas", ["ναι", "καλός", "."]),
        ("chunk", "tags", ["B-AP", "I-AP", "O"]),
    ],
)
def test_any_layer_takes_suggestions(service, layer, asks, labels):
    service.create("ner", layers=[{"name": "chunk", "kind": "span"}], loop={"refit_after": 0})
    service.upload("ner", "Ναι καλά.", "a.txt")
    body = {"source": "x", "layer": layer}
    given = [{"id": sentences(service)[0]["id"], "labels": labels}, {"id": "gone", "labels": ["O"]}]
    assert (
        len(service.post(f"{M}/corpus/suggestions", body | {"sentences": given})["sentences"]) == 1
    )
    service.run("select", "ner", layer=layer, unit="lemma" if layer == "lemmas" else "sentence")
    for request in service.claim("ner", "anna", 5):
        tags = request["readings"][0]["tags"]
        assert tags == [labels[word] for word in request["targets"]]
        answer(service, request, **{asks: tags})
    words = len(list(filter(None, labels)))
    assert figures(service) == {"x": (words, *[1 if layer == "chunk" else words] * 2, 0)}
    given[0]["labels"] = labels[:2]
    refusal = service.post(f"{M}/corpus/suggestions", body | {"sentences": given}, status=422)
    assert "has 3 word(s)" in refusal["detail"]


def test_a_review_of_arcs_offers_a_source_s_arcs_only_if_they_make_a_tree(service):
    def tree(*heads):
        rows = zip(("Η", "γάτα", "τρώει"), heads, strict=True)
        return "# newdoc id = a\n" + "".join(
            f"{n}\t{form}\t_\tX\t_\t_\t{head}\t{'dep' if head else 'root'}\t_\t_\n"
            for n, (form, head) in enumerate(rows, 1)
        )

    service.create("ner")
    service.upload("ner", tree(2, 3, 0))
    path = f"{M}/corpus/sentences/{sentences(service)[0]['id']}/labels"
    service.post(path, {"annotator": "anna", "labels": [{"word": 0, "head": 3}]})
    service.upload("ner", tree(2, 3, 0), source="sound", **{"as": "suggestions"})
    service.upload("ner", tree(0, 1, 1), source="other", **{"as": "suggestions"})
    service.upload("ner", tree(2, 3, 0).replace("2\tdep", "2\tdet"), "b.conllu")
    [review] = service.claim("ner", "babis", 5, layers=["syntax"])
    offered = {each["source"]: each["tags"] for each in review["readings"]}
    assert offered.items() >= {"anna": ["3:dep"], "b.conllu": ["2:det"], "sound": ["2:dep"]}.items()
    assert "other" not in offered


def test_the_model_comes_first_once_it_has_beaten_a_source_on_the_same_words(service, el, sample):
    service.put("/v1/models/el", {"loop": {"refit_after": 0, "unit": "sentence"}})
    wrong = [s.with_tags(["SYM"] * len(s.forms)).with_lemmas(()) for s in sample[200:210]]
    service.upload(el, as_conllu(wrong), source="noise", **{"as": "suggestions"})

    def first(request):
        shown = [request["words"][word]["tag"] for word in request["targets"]]
        assert shown == request["readings"][0]["tags"]
        return request["readings"][0]["source"]

    *answered, last = service.claim(el, "anna", 3)
    assert first(last) == "noise"
    assert last["reason"].startswith("noise and the model disagree on")
    assert last["words"][0]["decided_by"] == "suggestion"
    changes = [service.answer(r, "anna", r["readings"][1]["tags"])["change"] for r in answered]
    assert first(service.claim(el, "anna", resume=True)[0]) == "model"
    service.post(f"/v1/models/el/corpus/changes/{changes[0]}/undo", {})
    assert first(service.claim(el, "anna", resume=True)[0]) == "noise"


def test_selection_turns_to_suggestions_that_come_after_the_text(service, pool, sample):
    service.put("/v1/models/el", {"loop": {"queue_size": 3}})
    service.run("select", pool)
    sentence = service.get("/v1/models/el/corpus/sentences")["sentences"][-1]
    labels = [None] * (len(sentence["words"]) - 1) + ["SYM"]
    body = {"source": "x", "sentences": [{"id": sentence["id"], "labels": labels}]}
    service.post("/v1/models/el/corpus/suggestions", body)
    service.work()
    [request] = service.claim(pool, "anna")
    assert (request["sentence"], request["targets"]) == (sentence["id"], [len(labels) - 1])


def test_label_studio_is_given_suggestions_before_there_is_a_model(ner):
    suggest(ner, NAMES)
    tasks = [{"data": {"text": text}} for text in (SEFERIS, "Κάτι άλλο.")]
    known, other = ner.post("/integrations/label-studio/ner/predict", {"tasks": tasks})["results"]
    marked = {item["value"]["text"]: item["value"]["labels"] for item in known["result"]}
    assert (marked, other) == ({"Σεφέρης": ["PERSON"], "Σμύρνη": ["LOC"]}, [])


def exported(service, **options):
    reply = service.call("GET", f"{M}/corpus", params={"format": "spans", **options})
    return reply.text


def test_text_with_spans_has_only_whole_sentences_and_reads_back(ner):
    emoji = "Ο 😀 Σεφέρης πήγε στην Αθήνα."
    ner.upload("ner", f"{emoji} {CALLAS} Ναι.", "a.txt")
    ner.upload("ner", SEFERIS, "b.txt", role="test")
    suggest(ner, NAMES)
    requests = asked(ner)
    answer(ner, requests[emoji], spans=spans_in(emoji, NAMES))
    answer(ner, requests["Ναι."], spans=[])
    answer(ner, requests[CALLAS], tags=["O", *[None] * (len(requests[CALLAS]["targets"]) - 1)])
    test = next(s for s in sentences(ner) if s["role"] == "test")
    outside = [{"word": word, "tag": "O"} for word in range(len(test["words"]))]
    ner.post(f"{M}/corpus/sentences/{test['id']}/labels", {"labels": outside})
    text = exported(ner)
    lines = list(map(json.loads, text.splitlines()))
    assert [(line["text"], named(line["spans"])) for line in lines] == [
        (emoji, {"Σεφέρης": "PERSON"}),
        ("Ναι.", {}),
        (SEFERIS, {}),
    ]
    assert (lines[0]["spans"][0]["start"], lines[0]["spans"][0]["end"]) == (4, 11)
    assert ner.upload("ner", text, "export.jsonl")["upload"] is None
    before = [(s["role"], s["words"]) for s in sentences(ner) if all(w["tag"] for w in s["words"])]
    ner.delete(M)
    ner.upload(ner.create("ner"), text, "export.jsonl")
    assert [(s["role"], s["words"]) for s in sentences(ner)] == before
    assert exported(ner) == text
    ner.call("GET", f"{M}/corpus", params={"format": "spans", "layer": "lemmas"}, status=422)


def test_a_refit_sees_what_was_overruled_though_its_sample_of_the_pool_is_small(ner, store):
    verbs = ["είδε", "άφησε", "αγάπησε", "γύρισε", "έμαθε", "βρήκε"]
    texts = [f"{who} {verb} το Μιλάνο." for who in ("Αυτός", "Κανείς") for verb in verbs]
    suggest(ner, {"Μιλάνο": "ORG"}, texts=texts)
    for request in list(asked(ner).values())[:3]:
        answer(ner, request, spans=[])
    inputs = refits.gather(store, store.models.get("ner"), raw_words=7)
    pairs = [(s.labels("entities"), s.suggestions.get("entities")) for s in inputs.sentences[:3]]
    assert [(own[3], guesses and guesses[3]) for own, guesses in pairs] == [("O", "B-ORG")] * 3


def test_a_simulation_is_given_the_corpus_s_suggestions(service, sample):
    service.create("el", engine="classic")
    service.upload("el", as_conllu(sample[:30]))
    service.upload("el", as_conllu(sample[:30]), **{"as": "suggestions"})
    result = service.run("simulate", "el", unit="sentence", budgets=[4], budget_unit="sentences")
    assert (result["points"][0]["sentences"], result["suggested"]["accuracy"]) == (4, 1)


def test_patterns_alone_are_the_model_s_reading_beside_a_source_s(ner):
    suggest(ner, NAMES)
    ner.put(f"{M}/patterns", files={"file": ("names.tsv", "Σμύρνη\tGPE\n".encode())})
    request = asked(ner)[SEFERIS]
    assert [(each["source"], named(each["spans"])) for each in request["readings"]] == [
        ("llm", {"Σεφέρης": "PERSON", "Σμύρνη": "LOC"}),
        ("model", {"Σμύρνη": "GPE"}),
    ]
    assert request["reason"].startswith("llm and the model disagree")
    answer(ner, request, tags=request["readings"][1]["tags"])
    assert tags_of(ner, SEFERIS) == request["readings"][1]["tags"]


def test_a_name_s_span_leaves_out_the_possessive_wherever_it_is_shown_or_sent(service):
    text, name = "We saw New York's zoo.", {"New York": "LOC"}
    service.create("ner", task="entities", language="en", loop={"refit_after": 0})
    service.upload("ner", text, "a.txt")
    send(service, "PUT", f"{M}/patterns", "names.csv", "New York,LOC")
    *_, tagged = service.post(f"{M}/tag", {"text": f"😀 {text}", "offsets": "utf-16"})["sentences"]
    assert [(s["start"], s["end"], s["text"]) for s in tagged["spans"]] == [(10, 18, "New York")]
    request = asked(service)[text]
    assert named(request["spans"]) == named(request["readings"][0]["spans"]) == name
    answer(service, request, spans=request["spans"])
    assert tags_of(service, text) == ["O", "O", "B-LOC", "I-LOC", "O", "O", "O"]
    exported = service.call("GET", f"{M}/corpus", params={"format": "spans"}).text
    assert named(json.loads(exported)["spans"]) == name
    assert service.upload("ner", exported, "export.jsonl")["duplicates"] == 1
