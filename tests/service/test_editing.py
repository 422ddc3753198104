"""Direct changes to a corpus: none is stored twice, over another's, or without a word."""

import pytest

from tests.service.test_documents import CORPUS, MODEL, TALES, exported, found, undo

NEEDS_CONFIRMATION = "/problems/needs-confirmation"


@pytest.fixture
def wolf(service):
    """The route of the sentence `Ο λύκος κοιμάται`."""
    service.upload(service.create("el"), TALES)
    return f"{CORPUS}/sentences/{found(service, form='λύκος')[0]['id']}"


def label(service, route, *labels, annotator="maria", status=None, **options):
    body = {"annotator": annotator, "labels": list(labels), **options}
    return service.post(f"{route}/labels", body, status=status)


def tags(service, route):
    return [word["tag"] for word in service.get(route)["words"]]


def changes(service, **params):
    return service.get(f"{CORPUS}/changes", **params)["changes"]


def test_a_write_that_rests_on_a_changed_label_is_refused_with_what_changed(service, wolf):
    label(service, wolf, {"word": 1, "tag": "VERB", "was": "NOUN"}, annotator="nikos")
    problem = label(service, wolf, {"word": 1, "tag": "NOUN", "was": "NOUN"}, status=409)
    assert "“λύκος” has changed from NOUN to VERB since you saw it, by nikos" in problem["detail"]
    label(service, wolf, {"word": 1, "lemma": "λύκ", "was_lemma": None}, status=409)
    assert tags(service, wolf) == ["DET", "VERB", "VERB"]


def test_the_same_write_twice_is_one_change(service, wolf):
    given = {"word": 1, "tag": "VERB", "was": "NOUN"}
    first, second = (label(service, wolf, given)["change"] for _ in range(2))
    body = {"text": "Βρέχει", "tags": ["VERB"]}
    typed = [service.post(f"{CORPUS}/sentences", body)["change"] for _ in range(2)]
    assert (second, typed[1]) == (None, None)
    undo(service, first)
    assert tags(service, wolf)[1] == "NOUN"
    assert label(service, wolf, {"word": 1, "tag": "NOUN"})["change"], "a confirmation counts"


def test_many_sentences_change_and_are_undone_as_one(service, wolf):
    before = exported(service)
    labels = [{"sentence": s["id"], "word": 0, "tag": "NOUN"} for s in found(service)[1:]]
    label(service, CORPUS, *labels, {"sentence": "gone", "word": 0, "tag": "NOUN"}, status=404)
    assert exported(service) == before
    change = label(service, CORPUS, *labels)["change"]
    assert len(found(service, tag="NOUN", exact=True)) == 3
    assert changes(service)[0]["summary"] == "Labelled 2 words in 2 sentences."
    undo(service, change)
    assert exported(service) == before


def test_the_history_names_the_word_the_labels_and_the_token(service, wolf):
    secret = service.post("/v1/tokens", {"name": "laptop", "scope": "admin"})["token"]
    service.http.headers["Authorization"] = f"Bearer {secret}"
    yes = f"{CORPUS}/sentences/{found(service, form='ναι')[0]['id']}"
    label(service, yes, {"word": 0, "tag": "NOUN"})
    (change,) = changes(service, by="maria", source="edit")
    assert change["summary"] == "“Ναι” in “Ναι.”: tag INTJ → NOUN."
    assert (change["token"], change["sentences"], change["words"]) == ("laptop", 1, 1)
    assert [change["edits"][0][key] for key in ("sent_id", "old", "new")] == [
        "fox-1",
        "INTJ",
        "NOUN",
    ]
    assert service.get(yes)["history"][-1]["token"] == "laptop"


def test_a_refused_undo_names_what_blocks_it(service, wolf):
    split = service.post(f"{wolf}/split", {"word": 2})
    later = label(
        service, f"{CORPUS}/sentences/{split['sentences'][1]}", {"word": 0, "tag": "NOUN"}
    )
    detail = undo(service, split["change"], status=409)["detail"]
    assert f"change {later['change']} by maria (“κοιμάται”" in detail
    undo(service, later["change"])
    undo(service, split["change"])
    assert exported(service) == TALES


def test_a_split_names_what_it_would_lose_and_keeps_the_rest(service, wolf):
    body = {"word": 1, "forms": ["λύ", "κος"]}
    trial = service.post(f"{wolf}/split-word", body | {"dry_run": True})
    lost = ["the tag NOUN", "the lemma λύκος", "the XPOS No"]
    assert trial["losses"] == [f"{what} of “λύκος”" for what in lost]
    assert exported(service) == TALES
    assert service.post(f"{wolf}/split-word", body)["losses"] == trial["losses"]
    assert exported(service).splitlines()[-5:-1] == [
        "1\tΟ\tο\tDET\tAt\t_\t2\tdet\t_\t_",
        "2\tλύ\t_\t_\t_\t_\t4\tnsubj\t_\tGloss=wolf|SpaceAfter=No",
        "3\tκος\t_\t_\t_\t_\t2\tdep\t_\t_",
        "4\tκοιμάται\tκοιμάμαι\tVERB\tVb\t_\t0\troot\t_\t_",
    ]


def test_parts_that_do_not_spell_a_word_must_be_called_a_multiword_token(service, wolf):
    body = {"word": 1, "forms": ["λύκ", "ως"]}
    assert "multiword token" in service.post(f"{wolf}/split-word", body, status=422)["detail"]
    service.post(f"{wolf}/split-word", body | {"multiword": True})
    assert "2-3\tλύκος\t" in exported(service)


def test_a_join_across_documents_asks_first(service, wolf):
    route = f"{CORPUS}/sentences/{found(service)[0]['id']}/merge"
    problem = service.post(route, status=409)
    assert (problem["type"], "begins wolf" in problem["detail"]) == (NEEDS_CONFIRMATION, True)
    change = service.post(route, {"confirm": True})["change"]
    assert [s["document"] for s in found(service)] == ["fox", "wolf"]
    assert "# newdoc id = wolf\n# speaker = Nikos\n# sent_id = wolf-2" in exported(service)
    assert exported(service).count("Nikos") == 1
    undo(service, change)
    assert exported(service) == TALES


def test_changing_a_test_sentence_by_its_text_asks_first(service, wolf):
    service.call("PATCH", f"{MODEL}/documents/wolf", {"role": "test"})
    body = {"text": "Ο λύκος κοιμάται", "tags": [None, "VERB", None]}
    assert service.post(f"{CORPUS}/sentences", body, status=409)["type"] == NEEDS_CONFIRMATION
    assert tags(service, wolf)[1] == "NOUN"
    service.post(f"{CORPUS}/sentences", body | {"confirm": True})
    assert tags(service, wolf)[1] == "VERB"


def test_an_entity_stays_whole_through_edits_undos_splits_and_renames(service):
    service.upload(
        service.create("el"), "στον\tO\nΆγιο\tB-PER\nΝικόλαο\tI-PER\nΚρήτης\tB-LOC\n", "a.tsv"
    )
    route = f"{CORPUS}/sentences/{found(service)[0]['id']}"
    assert "follows O" in label(service, route, {"word": 1, "tag": "I-PER"}, status=422)["detail"]
    retyped = label(service, route, {"word": 1, "tag": "B-LOC"})["change"]
    label(service, route, {"word": 3, "tag": "I-LOC"})
    assert tags(service, route) == ["O", "B-LOC", "I-LOC", "I-LOC"]
    undo(service, retyped)
    assert tags(service, route) == ["O", "B-PER", "I-PER", "B-LOC"]
    service.post(f"{MODEL}/tags/rename", {"old": "B-PER", "new": "I-PER"}, status=422)
    service.post(f"{MODEL}/tags/rename", {"old": "B-PER", "new": "B-NAME"})
    assert tags(service, route) == ["O", "B-NAME", "I-NAME", "B-LOC"]
    tail = service.post(f"{route}/split", {"word": 2})["sentences"][1]
    assert tags(service, f"{CORPUS}/sentences/{tail}") == ["B-NAME", "B-LOC"]


def test_a_rename_that_spoils_tags_is_refused_or_asks_first(service):
    data = "α\tNOUN|Case=Acc|Gender=Fem\nβ\tVERB|Person=1\n"
    service.upload(service.create("el"), data, "a.tsv")

    def rename(old, new, part, status=None, **options):
        body = {"old": old, "new": new, "part": part, **options}
        return service.post(f"{MODEL}/tags/rename", body, status=status)

    assert "space" in rename("NOUN", "COMMON NOUN", "head", 422)["detail"]
    assert "both Gender and Case" in rename("Gender", "Case", "feature", 422)["detail"]
    assert rename("Person", "Case", "feature", 409)["type"] == NEEDS_CONFIRMATION
    rename("Person", "Case", "feature", confirm=True)
    assert (changes(service)[0]["sentences"], changes(service)[0]["words"]) == (1, 1)


@pytest.mark.parametrize(
    ("typed", "meant"), [("Case=Akk", "Case=Acc"), ("Gendre=Fem", "Gender=Fem")]
)
def test_a_slip_in_a_feature_is_questioned_even_where_all_of_ud_is_allowed(service, typed, meant):
    service.create("el")
    body = {"words": ["γάτα"], "tags": [f"NOUN|{typed}"]}
    assert f"mean {meant}?" in service.post(f"{CORPUS}/sentences", body, status=422)["detail"]
    service.post(
        f"{CORPUS}/sentences", {"words": ["ev"], "tags": ["NOUN|Number[psor]=Sing|Own=Yes"]}
    )
    service.post(f"{CORPUS}/sentences", body | {"new_tags": True})


@pytest.mark.parametrize(
    ("terms", "matches"),
    [
        ({"form": "στην"}, [[1, 2]]),
        ({"form": "την"}, [[2], [1]]),
        ({"form": "ΠΑΩ στην  πατρα"}, [[0, 1, 2, 3]]),
        ({"form": "την Πατ*"}, [[2, 3], [1, 2]]),
        ({"form": "*τρα"}, [[3], [2]]),
        ({"form": "Πάτρα την"}, []),
        ({"tag": "DET"}, [[2], [1]]),
        ({"tag": "DET", "exact": True}, [[1]]),
        ({"lemma": "βλεπω"}, [[0]]),
    ],
)
def test_search_finds_tokens_phrases_exact_tags_and_lemmas(service, terms, matches):
    service.create("el")
    went = {"text": "Πάω στην Πάτρα", "tags": [None, None, "DET|Case=Acc", None]}
    saw = {"text": "Είδα την Πάτρα", "tags": [None, "DET", None], "lemmas": ["βλέπω", None, None]}
    for body in (went, saw):
        service.post(f"{CORPUS}/sentences", body)
    assert [sentence["matches"] for sentence in found(service, **terms)] == matches


def test_a_partial_tag_adds_to_a_label_unless_it_is_to_replace_it(service, wolf):
    label(service, wolf, {"word": 1, "tag": "NOUN|Case=Nom"}, new_tags=True)
    assert label(service, wolf, {"word": 1, "tag": "NOUN|*"})["change"] is None
    change = label(service, wolf, {"word": 1, "tag": "NOUN|*"}, replace=True)["change"]
    assert tags(service, wolf)[1] == "NOUN|*"
    undo(service, change)
    assert tags(service, wolf)[1] == "NOUN|Case=Nom"
    words = [word["form"] for word in service.get(wolf)["words"]]
    body = {"words": words, "tags": [None, "NOUN|*", None], "replace": True}
    service.post(f"{CORPUS}/sentences", body)
    assert tags(service, wolf)[1] == "NOUN|*"


def test_a_label_for_a_text_is_refused_if_its_word_has_changed(service, wolf):
    words = [word["form"] for word in service.get(wolf)["words"]]
    body = {"words": words, "tags": [None, "VERB", None]}
    problem = service.post(f"{CORPUS}/sentences", body | {"was": [None] * 3}, status=409)
    assert "from none to NOUN since you saw it, by an upload" in problem["detail"]
    service.post(f"{CORPUS}/sentences", body | {"was": [None]}, status=422)
    service.post(f"{CORPUS}/sentences", body | {"was": [None, "NOUN", None]})
    assert tags(service, wolf) == ["DET", "VERB", "VERB"]


def test_sentences_are_looked_up_by_id_or_by_their_words(service, wolf):
    [held] = found(service, form="λύκος")
    del held["matches"]
    words = [word["form"] for word in held["words"]]
    for body in ({"ids": ["gone", held["id"]]}, {"words": [["Βρέχει"], words]}):
        assert service.post(f"{CORPUS}/lookup", body)["sentences"] == [None, held]
    service.post(f"{CORPUS}/lookup", {}, status=422)


@pytest.mark.parametrize("terms", [{}, {"state": "unlabelled"}, {"document": "b"}])
def test_paging_by_place_skips_nothing_while_sentences_leave(service, terms):
    for name in "ab":
        text = " ".join(f"Ήρθαν {name}{number} γάτες." for number in range(7))
        service.upload(service.create("el"), text, f"{name}.txt")
    wanted, seen, start = [one["id"] for one in found(service, **terms)], [], ""
    while start is not None:
        page = service.get(f"{CORPUS}/sentences", limit=3, start=start, **terms)
        assert (page["offset"], page["total"] - page["offset"]) == (
            len(seen) // 3 * 2,
            len(wanted) - len(seen),
        )
        seen += [one["id"] for one in page["sentences"]]
        service.delete(f"{CORPUS}/sentences/{page['sentences'][0]['id']}")
        start = page["next_start"]
    assert seen == wanted


def test_the_counts_tell_what_a_release_leaves_out(service, wolf):
    label(service, wolf, {"word": 1, "tag": None})
    counts = service.get(f"{CORPUS}/counts")
    kept = service.http.get(CORPUS, params={"finished": True}).text.count("# text")
    assert counts["sentences"] == len(found(service)) == kept + counts["unfinished"]
    assert counts["unfinished"] > 0
