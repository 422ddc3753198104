"""Answers when others are at work too: reviews, stale writes, renames, lemmas and entities."""

import pytest

from geiton.document import Sentence
from geiton.formats import conllu
from geiton.settings import Settings
from tests.fixtures import as_conllu
from tests.service.test_loop import forms, suggested

M = "/v1/models/el"


def reviews(service, model="el"):
    return service.get(f"/v1/models/{model}/requests", kind="review")["requests"]


def undo(service, request, annotator):
    return service.post(f"/v1/requests/{request['id']}/undo", {"annotator": annotator})


def label(service, request, annotator, model="el", **given):
    body = {"annotator": annotator, "labels": [{"word": request["targets"][0], **given}]}
    return service.post(f"/v1/models/{model}/corpus/sentences/{request['sentence']}/labels", body)


def words(service, request, model="el"):
    return service.get(f"/v1/models/{model}/corpus/sentences/{request['sentence']}")["words"]


def stored_tag(service, request):
    return words(service, request)[request["targets"][0]]["tag"]


@pytest.fixture
def disputed(service, el):
    """A request to which Anna has answered ADV, and Babis CCONJ."""
    service.put(M, {"loop": {"unit": "word", "answers_per_request": 2, "refit_after": 0}})
    service.upload(el, "Ο σκύλος γαβγίζει δυνατά στην αυλή μας.", "a.txt")
    (request,) = service.claim(el, "anna")
    service.claim(el, "babis")
    service.answer(request, "anna", ["ADV"])
    service.answer(request, "babis", ["CCONJ"])
    return request


def test_a_review_stays_while_the_answers_differ(service, disputed):
    undo(service, disputed, "anna")
    assert reviews(service) == []
    service.answer(disputed, "anna", ["ADP"])
    (review,) = reviews(service)
    assert review["reason"] == "Annotators differ: babis chose CCONJ; anna chose ADP."
    shown = review["words"][review["targets"][0]]
    assert {shown["tag"], *(other["tag"] for other in shown["alternatives"])} == {"ADP", "CCONJ"}


def test_a_review_goes_when_the_annotators_come_to_agree(service, disputed):
    waiting = service.get(M)["open_requests"]
    undo(service, disputed, "anna")
    service.answer(disputed, "anna", ["CCONJ"])
    assert (reviews(service), service.get(M)["open_requests"]) == ([], waiting - 1)


def test_a_review_whose_answers_have_changed_cannot_be_answered_unawares(service, disputed):
    (review,) = service.claim("el", "maria", kinds=["review"])
    undo(service, disputed, "anna")
    assert service.answer(review, "maria", ["ADV"], status=409)["type"] == "/problems/stale"
    assert stored_tag(service, disputed) == "CCONJ"


def test_a_review_comes_back_when_what_settled_it_is_undone(service, disputed):
    change = label(service, disputed, "maria", tag="ADP")["change"]
    assert service.claim("el", "maria", kinds=["review"]) == []
    service.post(f"{M}/corpus/changes/{change}/undo")
    assert len(service.claim("el", "maria", kinds=["review"])) == 1


def test_a_review_follows_its_word_through_a_split(service, disputed):
    service.post(f"{M}/corpus/sentences/{disputed['sentence']}/split", {"word": 1, "confirm": True})
    service.work("answers")
    (review,) = reviews(service)
    assert review["sentence"] != disputed["sentence"]
    assert forms(review)[review["targets"][0]] == forms(disputed)[disputed["targets"][0]]


def test_a_review_follows_a_rename(service, disputed):
    (review,) = service.claim("el", "maria", kinds=["review"])
    service.post(f"{M}/tags/rename", {"old": "CCONJ", "new": "CONJ"})
    assert reviews(service)[0]["reason"] == "Annotators differ: anna chose ADV; babis chose CONJ."
    service.answer(review, "maria", ["CCONJ"])
    assert stored_tag(service, disputed) == "CONJ", "her screen still had the old name"


def test_an_answer_does_not_overrule_a_newer_label_unawares(service, pool):
    (request,) = service.claim(pool, "anna")
    label(service, request, "babis", tag="CCONJ")
    refusal = service.answer(request, "anna", ["ADV"], status=409)["detail"]
    assert "babis" in refusal
    assert "now CCONJ" in refusal
    assert stored_tag(service, request) == "CCONJ"
    service.answer(request, "anna", ["ADV"], overwrite=True)
    assert stored_tag(service, request) == "ADV"


@pytest.fixture
def suspect(service, sample):
    """A review, which Anna holds, of a `και` that the corpus calls INTJ."""
    service.create("el", engine="classic")
    victim = next(s for s in sample if "και" in s.forms)
    word = victim.forms.index("και")
    spoiled = victim.with_tags("INTJ" if i == word else tag for i, tag in enumerate(victim.tags))
    service.upload("el", as_conllu(spoiled if s is victim else s for s in sample[:150]))
    service.run("audit", "el", count=30)
    held = service.claim("el", "anna", 30)
    return next(r for r in held if (r["sent_id"], r["targets"]) == (victim.sent_id, [word]))


def test_keeping_a_suspect_does_not_undo_a_correction(service, suspect):
    label(service, suspect, "babis", tag="CCONJ")
    assert "babis" in service.answer(suspect, "anna", ["INTJ"], status=409)["detail"]
    assert stored_tag(service, suspect) == "CCONJ"


def test_a_waiting_suspect_follows_renames_and_their_undoing(service, suspect):
    def shown():
        review = next(r for r in reviews(service) if r["id"] == suspect["id"])
        return suggested(review)[0], review["labels"][review["targets"][0]], review["reason"]

    before = shown()
    service.post(f"{M}/tags/rename", {"old": "CCONJ", "new": "AND"})
    change = service.post(f"{M}/tags/rename", {"old": "INTJ", "new": "OH"})["change"]
    assert shown() == ("AND", "OH", before[2].replace("CCONJ", "AND").replace("INTJ", "OH"))
    service.post(f"{M}/corpus/changes/{change}/undo")
    assert shown()[:2] == ("AND", "INTJ")


def test_other_words_are_mended_and_undone_with_the_answer(service, pool):
    (request,) = service.claim(pool, "anna")
    other = 0 if request["targets"][0] else 1
    mend = [{"word": other, "tag": "ADP", "lemma": "σε"}]
    service.answer(request, "anna", ["ADV"], others=mend)
    assert service.answer(request, "anna", ["ADV"], others=mend)["duplicate"]
    service.answer(request, "anna", ["ADV"], status=409)
    assert [words(service, request)[other][field] for field in ("tag", "lemma")] == ["ADP", "σε"]
    undo(service, request, "anna")
    assert {(word["tag"], word.get("lemma")) for word in words(service, request)} == {(None, None)}


def test_undone_and_refused_answers_bring_no_refit_nearer(service, sample):
    model = service.create(engine="classic", loop={"unit": "word"})
    service.upload(model, as_conllu([*sample[:20], *(s.unlabelled() for s in sample[20:30])]))
    service.run("train", model)
    before = service.get(f"/v1/models/{model}/learning")["labels_until_refit"]
    (request,) = service.claim(model, "anna", kinds=["word"])
    service.answer(request, "anna", ["NO_SUCH_TAG"], status=422)
    service.answer(request, "anna", ["ADV"])
    assert service.get(f"/v1/models/{model}/learning")["labels_until_refit"] == before - 1
    undo(service, request, "anna")
    assert service.get(f"/v1/models/{model}/learning")["labels_until_refit"] == before


def lemma_of(service, sentence, word):
    reply = service.post(f"{M}/tag", {"sentences": [sentence]})
    return reply["sentences"][0]["words"][word]["lemma"]


def test_a_lemma_answer_reaches_the_other_uses_of_the_form_until_undone(service, el):
    service.upload(el, "Ο ζουρμπάς τρέχει.", "a.txt")
    service.run("select", el, unit="lemma")
    held = service.claim(el, "anna", 9)
    request = next(r for r in held if r["targets"] == [1])
    assert (request["kind"], request["asks"]) == ("lemma", "lemmas")
    elsewhere = ["Ο", "ζουρμπάς", "τρέχει", "πάλι", "."]
    guess = lemma_of(service, elsewhere, 1)
    assert "lemmas" in service.answer(request, "anna", [], lemmas=[None], status=422)["detail"]
    service.post(f"/v1/requests/{request['id']}/answer", {"annotator": "anna", "lemmas": ["ζόρι"]})
    service.work("answers")
    assert lemma_of(service, elsewhere, 1) == "ζόρι"
    assert (words(service, request)[1]["lemma"], stored_tag(service, request)) == ("ζόρι", None)
    undo(service, request, "anna")
    service.work("answers")
    assert lemma_of(service, elsewhere, 1) == guess


def test_annotators_who_differ_on_a_lemma_are_sent_to_review(service, el):
    service.put(M, {"loop": {"unit": "word", "answers_per_request": 2}})
    service.upload(el, "Καλή μέρα", "a.txt")
    (request,) = service.claim(el, "anna")
    service.answer(request, "anna", ["ADV"], lemmas=["καλός"])
    assert set(service.claim(el, "babis")[0]["lemmas"]) == {None}
    service.answer(request, "babis", ["ADV"], lemmas=["καλά"])
    (review,) = reviews(service)
    assert (review["asks"], review["targets"]) == ("lemmas", request["targets"])


def test_an_audit_raises_a_conflicting_lemma_until_a_person_confirms_it(service, sample):
    service.create("el", engine="classic")
    victim = next(s for s in sample if "και" in s.forms)
    word = victim.forms.index("και")
    spoiled = victim.with_lemmas("κι" if i == word else x for i, x in enumerate(victim.lemmas))
    service.upload("el", as_conllu(spoiled if s is victim else s for s in sample[:150]))

    def raised():
        found = service.run("audit", "el", count=100)["lemma_conflicts"]
        return [(f["lemma"], f["suggestion"]) for f in found if f["sent_id"] == victim.sent_id]

    assert raised() == [("κι", "και")]
    review = next(r for r in reviews(service) if r["asks"] == "lemmas" and "κι" in r["lemmas"])
    assert review["words"][word]["lemma"] == "και"
    service.post(f"/v1/requests/{review['id']}/answer", {"annotator": "anna", "lemmas": ["κι"]})
    assert raised() == []


NAMES = [
    ("Είδα τον Άγιο Βασίλη χθες", "O O B-PER I-PER O"),
    ("Βρήκα τον Άγιο Γεώργιο εκεί", "O O B-PER I-PER O"),
    ("Μένω στην Πάτρα τώρα", "O O B-LOC O"),
    ("Είδα τον Νίκο Νικόλαο χθες", "O O B-PER I-PER O"),
]


@pytest.fixture
def name_request(service):
    """A request to an entity model about `Άγιο Νικόλαο`, for two annotators."""
    loop = {"unit": "word", "answers_per_request": 2, "refit_after": 0}
    service.create("el", task="entities", engine="classic", loop=loop)
    taught = [Sentence.of(text.split(), tags.split()) for text, tags in NAMES]
    service.upload("el", "".join(conllu.write(taught, Settings(task="entities"))))
    service.run("train", "el")
    service.upload("el", "Είδα τον Άγιο Νικόλαο χθες", "a.txt")
    return next(r for r in service.claim("el", "anna", 9) if 2 in r["targets"])


def test_an_entity_is_asked_whole_and_no_invalid_sequence_is_stored(service, name_request):
    assert name_request["targets"] == [2, 3]
    service.answer(name_request, "anna", ["B-LOC", "I-PER"], status=422)
    assert {word["tag"] for word in words(service, name_request)} == {None}


def test_a_dispute_over_one_name_is_one_review(service, name_request):
    service.answer(name_request, "anna", ["B-LOC", "I-LOC"])
    service.answer(name_request, "babis", ["B-PER", "I-PER"])
    (review,) = reviews(service)
    assert (review["targets"], suggested(review)) == ([2, 3], ["B-LOC", "I-LOC"])
    assert "babis chose B-PER I-PER" in review["reason"]


def test_an_upload_that_differs_over_one_name_raises_one_review(service, name_request):
    other = Sentence.of(NAMES[0][0].split(), "OOOOO")
    service.upload("el", "".join(conllu.write([other], Settings(task="entities"))), "b.conllu")
    assert [review["targets"] for review in reviews(service)] == [[2, 3]]


def test_a_review_takes_a_tag_that_it_offers_though_no_word_has_it(service):
    service.create("el")
    for tag in ("VERB", "NOUN"):
        service.upload("el", as_conllu([Sentence.of(["Βρέχει"], [tag])]), f"{tag}.conllu")
    (review,) = service.claim("el", "anna")
    service.answer(review, "anna", ["VERB"])
    assert stored_tag(service, review) == "VERB"
