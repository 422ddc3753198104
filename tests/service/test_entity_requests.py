"""Entities that are asked about by word: no answer changes a label that its giver had not seen."""

import pytest

from tests.service.test_suggestions import (
    CALLAS,
    M,
    answer,
    named,
    sentences,
    spans_in,
    suggest,
    tags_of,
)

CALLAS_WHOLE = spans_in(CALLAS, {"Μαρία Κάλλας": "PERSON"})


@pytest.fixture
def ner(service):
    service.create("ner", task="entities", loop={"refit_after": 0, "unit": "word"})
    service.put(f"{M}/tags", {"tags": ["O", "B-PERSON", "B-LOC"]})
    return service


def by_words(service, annotator="anna", **options):
    service.work()
    requests = service.claim("ner", annotator, 50, **options)
    return {" ".join(r["words"][word]["form"] for word in r["targets"]): r for r in requests}


def label(service, tags):
    given = [{"word": word, "tag": tag} for word, tag in tags.items()]
    service.post(f"{M}/corpus/sentences/{sentences(service)[0]['id']}/labels", {"labels": given})


def test_a_request_that_is_held_already_cannot_overwrite_one_s_own_label(ner):
    suggest(ner, {"Μαρία": "LOC"}, texts=[CALLAS])
    held = by_words(ner)
    answer(ner, held["Κάλλας"], spans=CALLAS_WHOLE)
    stale = answer(ner, held["Μαρία"], tags=held["Μαρία"]["readings"][0]["tags"], status=409)
    assert "You have changed “Μαρία”" in stale["detail"]
    assert tags_of(ner, CALLAS)[1:3] == ["B-PERSON", "I-PERSON"]
    rest = by_words(ner, resume=True)
    assert "Μαρία" not in rest
    assert all(named(each["spans"]) == {"Μαρία Κάλλας": "PERSON"} for each in rest.values())


def test_an_answer_cannot_retype_an_entity_that_was_labelled_beside_it_since(ner):
    ner.upload("ner", CALLAS, "a.txt")
    held = by_words(ner)
    label(ner, {2: "I-PERSON"})
    answer(ner, held["Μαρία"], tags=["B-LOC"], status=409)


@pytest.mark.parametrize("field", ["tags", "spans"])
def test_no_entity_on_a_guessed_continuation_leaves_the_name_before_it(ner, field):
    suggest(ner, {"Μαρία Κάλλας τραγούδησε": "PERSON"}, texts=[CALLAS])
    assert "Μαρία Κάλλας τραγούδησε" in by_words(ner)
    label(ner, {1: "B-PERSON", 2: "I-PERSON"})
    [request] = (r for r in by_words(ner, resume=True).values() if 3 in r["targets"])
    assert (request["targets"][0], request["readings"][0]["tags"][0]) == (3, "I-PERSON")
    answer(ner, request, **{field: [] if field == "spans" else ["O"] * len(request["targets"])})
    assert tags_of(ner, CALLAS)[1:4] == ["B-PERSON", "I-PERSON", "O"]


def test_targets_take_in_an_entity_that_was_suggested_after_they_were_handed_out(ner):
    ner.upload("ner", CALLAS, "a.txt")
    old = by_words(ner)["Κάλλας"]
    suggest(ner, {"Μαρία Κάλλας": "PERSON"}, texts=[CALLAS])
    now = by_words(ner, resume=True)
    assert [words for words in now if "Κάλλας" in words or "Μαρία" in words] == ["Μαρία Κάλλας"]
    assert not answer(ner, old, tags=["B-PERSON"])["duplicate"]


def test_a_guess_never_retypes_the_labelled_end_of_its_entity(ner):
    suggest(ner, {"Μαρία Κάλλας": "LOC"}, texts=[CALLAS])
    label(ner, {2: "I-PERSON"})
    ner.run("select", "ner")
    [request] = (r for r in by_words(ner).values() if 1 in r["targets"])
    assert named(request["readings"][0]["spans"]) == {"Μαρία Κάλλας": "PERSON"}


@pytest.mark.parametrize("chosen", ["anna", "babis"])
def test_a_dispute_over_a_boundary_offers_each_reading_and_stores_it_exactly(ner, chosen):
    ner.put(M, {"loop": {"unit": "sentence", "answers_per_request": 2}})
    ner.upload("ner", CALLAS, "a.txt")
    said = {"anna": {"Η Μαρία": "PERSON"}, "babis": {"Μαρία Κάλλας": "PERSON"}}
    for who, names in said.items():
        [request] = by_words(ner, who).values()
        assert set(request["labels"]) == {None}
        answer(ner, request, who, spans=spans_in(CALLAS, names))
    review = by_words(ner, "chara")["Η Μαρία Κάλλας"]
    readings = {each["source"]: each for each in review["readings"]}
    assert {who: named(each["spans"]) for who, each in readings.items()} == said | {
        "corpus": said["babis"]
    }
    assert [word["tag"] for word in review["words"][:3]] == review["readings"][0]["tags"]
    answer(ner, review, "chara", tags=readings[chosen]["tags"])
    assert tags_of(ner, CALLAS)[:3] == readings[chosen]["tags"]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("names", [{}, {"Μαρία": "PERSON"}, {"Η Μαρία": "LOC"}])
def test_a_dispute_over_words_beside_the_one_asked_offers_what_each_chose(ner, names, order):
    ner.put(M, {"loop": {"answers_per_request": 2}})
    ner.upload("ner", CALLAS, "a.txt")
    said = {"anna": {"Μαρία Κάλλας": "PERSON"}, "babis": names}
    held = {who: by_words(ner, who)["Μαρία"] for who in said}
    for who in list(said)[::order]:
        sent = [answer(ner, held[who], who, spans=spans_in(CALLAS, said[who])) for _ in range(2)]
        assert [each["duplicate"] for each in sent] == [False, True]
    [review] = by_words(ner, "chara", kinds=["review"]).values()
    readings = (each for each in review["readings"] if each["kind"] == "annotator")
    assert {each["source"]: named(each["spans"]) for each in readings} == said
