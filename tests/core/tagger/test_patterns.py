"""How a model's patterns meet its vote and its labels."""

import pickle
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geiton import Sentence, Settings, Tagger
from geiton.active.selection import select
from geiton.entities import stray_continuations, to_iob2
from geiton.errors import InvalidInputError
from geiton.patterns import Patterns
from geiton.ruler import distant_labels
from tests.core.tagger.conftest import GREEK, labelled, tags_of

ENTITIES = Settings(language="el", task="entities")
NAMES = Patterns.of({"Μαρία Κάλλας": "PERSON", "Πάτρα": "LOC", "Νίκη": "PERSON"})
ANSWERS = [
    labelled("Η/O Άννα/B-PERSON ήρθε/O ./O"),
    labelled("Ο/O Νίκος/B-PERSON Παππάς/I-PERSON έφυγε/O χθες/O ./O"),
    labelled("Το/O Πανεπιστήμιο/B-ORG Αθηνών/I-ORG άνοιξε/O ./O"),
    labelled("Πήγαμε/O στη/O Λάρισα/B-LOC ./O"),
]


@pytest.fixture(scope="module")
def listed():
    return Tagger.fit([], ENTITIES, patterns=NAMES)


@pytest.fixture(scope="module")
def fitted():
    return Tagger.fit(ANSWERS, ENTITIES, patterns=NAMES)


@pytest.fixture(params=["listed", "fitted"])
def tagger(request):
    return request.getfixturevalue(request.param)


def outside(text):
    return Sentence.of(text.split(), entities=["O"] * len(text.split()))


def test_patterns_tag_before_any_label_and_say_so(listed):
    document = listed.annotate("Η ΜΑΡΙΑ ΚΑΛΛΑΣ ήρθε στην πατρα.", neighbors=3, alternatives=2)
    assert [(e.text, e.label) for e in document.entities] == [
        ("ΜΑΡΙΑ ΚΑΛΛΑΣ", "PERSON"),
        ("πατρα", "LOC"),
    ]
    assert [word.decided_by for word in document.words[:4]] == [None, "pattern", "pattern", None]
    assert not any(word.neighbors for word in document.words)
    assert (listed.examples, listed.layers) == (0, ("entities",))
    assert listed.tags == ("B-LOC", "B-PERSON", "I-LOC", "I-PERSON", "O")


def test_names_alone_make_a_model_of_entities():
    assert Tagger.fit([Sentence.of(["ναι"])], GREEK, patterns=NAMES).settings.task == "entities"


def test_names_add_a_layer_to_a_part_of_speech_model_and_take_it_away_again(tiny):
    both = tiny.with_patterns(NAMES)
    word = both.tag([["στην", "Πάτρα"]])[0][1]
    assert (word.entity, word.entity_decided_by) == ("B-LOC", "pattern")
    assert word.tag == tiny.tag([["στην", "Πάτρα"]])[0][1].tag
    assert both.patterns == {"entities": NAMES}
    assert both.only("morphology").patterns == {}
    assert both.with_patterns(None, "entities").to_bytes() == tiny.to_bytes()


def test_a_part_of_speech_as_a_label_leaves_the_features_to_the_vote(greek):
    ruled = greek.with_patterns(Patterns.of({"ξυλόσομπα": "NOUN", "χαχα": "INTJ"}))
    words = ruled.tag([["Η", "ξυλόσομπα", "καίει", "χαχα"]])[0]
    assert list(ruled.patterns) == ["morphology"]
    assert (words[1].upos, words[1].feats["Gender"], words[3].tag) == ("NOUN", "Fem", "INTJ")
    assert [word.decided_by for word in words] == [None, "pattern", None, "pattern"]


def test_a_pattern_follows_the_models_lemmas_even_when_they_are_not_asked_for(greek):
    assert greek.tag([["Αυτό", "ήταν", "καλό"]])[0][1].lemma == "είμαι"
    ruled = greek.with_patterns(Patterns.of([{"label": "BE", "pattern": [{"LEMMA": "είμαι"}]}]))
    for each in (ruled, ruled.only("entities")):
        word = each.tag([["Αυτό", "ήταν", "καλό"]], layers=["entities"])[0][1]
        assert (word.entity, word.lemma) == ("B-BE", None)


def test_an_expression_reads_the_text_as_it_was_spaced(fitted):
    ruled = fitted.with_patterns(Patterns.of([{"label": "LAW", "regex": r"Ν\. \d+/\d{4}"}]))
    found = ruled.annotate("Ισχύει ο Ν. 4412/2016 ακόμη.").entities
    assert ("Ν. 4412/2016", "LAW") in [(each.text, each.label) for each in found]


def test_a_label_wins_over_a_pattern_and_is_not_cut_by_it(tagger):
    words = ["Η", "Νέα", "Πάτρα", "και", "η", "Νίκη"]
    answer = Sentence.of(words, entities=[None, "B-ORG", "I-ORG", None, None, "O"])
    found = tagger.amend([answer]).tag([words])[0]
    assert [found[n].tag for n in (1, 2, 5)] == ["B-ORG", "I-ORG", "O"]
    assert {found[n].decided_by for n in (1, 2, 5)} == {"label"}


def test_a_pattern_that_answers_keep_contradicting_is_distrusted_until_they_are_undone(tagger):
    against = [outside(f"Η Νίκη {rest}") for rest in ("αργεί", "έρχεται", "χάθηκε")]
    wary = tagger.amend(against)
    for each in (wary, Tagger.from_bytes(wary.to_bytes())):
        assert each.tag([["Μια", "Νίκη", "ακόμη"]])[0][1].decided_by != "pattern"
        assert [score[1:] for score in each.pattern_scores()] == [(0, 0, True)] * 2 + [
            (0, 3, False)
        ]
        assert tags_of(each, "στην Πάτρα")[1] == "B-LOC"
    undone = wary.amend([sentence.unlabelled() for sentence in against])
    assert undone.tag([["Μια", "Νίκη", "ακόμη"]])[0][1].decided_by == "pattern"


def test_a_common_word_that_is_spelled_like_a_name_does_not_discredit_the_name(tagger):
    wary = tagger.amend([outside(f"Η νίκη {rest}") for rest in ("αργεί", "έρχεται", "χάθηκε")])
    assert tags_of(wary, "Μια νίκη ακόμη")[1] == "O"
    assert tags_of(wary, "Μια Νίκη ακόμη")[1] == "B-PERSON"


def test_a_match_gives_way_to_a_longer_name_that_the_vote_is_sure_of(fitted):
    ruled = fitted.with_patterns(Patterns.of({"Αθηνών": "LOC"}))
    assert tags_of(ruled, "Το Πανεπιστήμιο Αθηνών έκλεισε .")[1:3] == ["B-ORG", "I-ORG"]
    assert ruled.pattern_scores()[0][1:] == (0, 0, True)


def test_a_bases_labels_do_not_count_against_the_users_patterns(fitted):
    places = [labelled(f"{word}/O Λάρισα/B-LOC") for word in ("στη", "από", "για", "προς")]
    teams = Patterns.of({"Λάρισα": "TEAM"})
    assert (
        tags_of(Tagger.fit([], ENTITIES, base=[places], patterns=teams), "η Λάρισα")[1] == "B-TEAM"
    )


def test_renaming_a_type_renames_its_patterns(tagger):
    renamed = tagger.renamed({"B-LOC": "B-GPE", "I-LOC": "I-GPE"})
    assert tags_of(renamed, "στην Πάτρα")[1] == "B-GPE"
    assert "B-LOC" not in renamed.tags


def test_patterns_are_saved_with_the_model(tagger):
    words = [["Η", "Μαρία", "Κάλλας"], [], ["στην", "Πάτρα"]]
    loaded = pickle.loads(pickle.dumps(tagger))
    assert loaded.tag(words) == tagger.tag(words)
    assert (loaded.patterns, loaded.to_bytes()) == (tagger.patterns, tagger.to_bytes())


def test_patterns_that_could_never_apply_are_refused(listed, tiny):
    with pytest.raises(InvalidInputError, match="holds neither"):
        tiny.with_patterns(NAMES, "lemmas")
    with pytest.raises(InvalidInputError, match="leave out"):
        Tagger.fit([labelled("ναι/ADV")], Settings(layers=("morphology",)), patterns=NAMES)
    with pytest.raises(InvalidInputError, match="nothing but these patterns"):
        listed.with_patterns(None)


WORDS = ["Μαρία", "Κάλλας", "Πάτρα", "Νίκη", "Νίκος", "Παππάς", "Πανεπιστήμιο", "η", "ήρθε"]
TAGS = [None, None, None, "O", "B-PERSON", "I-PERSON", "B-ORG"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from(TAGS)), min_size=1, max_size=8))
def test_patterns_keep_every_label_and_leave_a_valid_sequence(fitted, pairs):
    words, given = zip(*pairs, strict=True)
    valid = to_iob2([tag or "O" for tag in given])
    labels = [tag and own for tag, own in zip(given, valid, strict=True)]
    found = fitted.amend([Sentence.of(words, entities=labels)]).tag([words], alternatives=7)[0]
    assert all(label in (None, word.tag) for label, word in zip(labels, found, strict=True))
    assert not stray_continuations([word.tag for word in found])
    for word in found:
        assert word.confidence + sum(other.confidence for other in word.alternatives) <= 1.001


def test_an_acronym_is_not_found_in_a_common_word_until_labels_say_so():
    tagger = Tagger.fit([], ENTITIES, patterns=Patterns.of({"ΠΟΥ": "ORG", "ΔΕΗ": "ORG"}))
    assert tags_of(tagger, "Πού είναι ο ΠΟΥ που λες") == ["O", "O", "O", "B-ORG", "O", "O"]
    assert tags_of(tagger, "Πλήρωσα τη δεη")[2] == "B-ORG"
    shown = tagger.amend([labelled(f"ο/O που/B-ORG {verb}/O") for verb in ("λέει", "είπε", "ζητά")])
    assert tags_of(shown, "ο που απαντά")[1] == "B-ORG"


def test_selection_prefers_a_sentence_with_several_new_names_to_a_lone_one(listed):
    texts = ["Πάτρα", "Η Νίκη και η Μαρία Κάλλας πήγαν χθες μαζί από την Πάτρα", "Δεν ήρθε κανείς"]
    (question,) = select(listed, [Sentence.of(text.split()) for text in texts], count=1)
    assert question.sentence == 1


def test_a_young_vote_adds_only_the_entities_that_it_has_examples_of(fitted):
    words = fitted.tag([["Ο", "Νίκος", "Παππάς", "είδε", "τη", "Ζωγράφου"]])[0]
    assert [word.tag for word in words] == ["O", "B-PERSON", "I-PERSON", "O", "O", "O"]
    assert tags_of(fitted.with_patterns(None), "είδε τη Ζωγράφου")[2] != "O"


def test_matches_in_raw_text_train_the_encoder_only_where_capitals_mark_names(listed):
    def tag(sentences):
        return listed.predict(sentences).chosen()

    layer, raw = (
        ENTITIES.layer(),
        [Sentence.of(["Ο", "Άρης", "στην", "Πάτρα"]), Sentence.of(["ναι"])],
    )
    names = [each.named("entities") for each in ANSWERS]
    drugs = [Sentence.of(["Πήρε", "ασπιρίνη"], entities=["O", "B-DRUG"])]
    (found,) = distant_labels(layer, names + raw, tag)
    assert found.labels("entities") == (None, None, "O", "B-LOC")
    assert distant_labels(layer, drugs + raw, tag) == []


@pytest.mark.parametrize("unit", ["sentence", "word", "partial"])
def test_the_first_questions_are_about_matches(listed, unit):
    texts = [f"το και το {n} και η και το" for n in ("ένα", "δύο", "τρία")] + ["ωραία Πάτρα"]
    (question,) = select(listed, [Sentence.of(t.split()) for t in texts], count=1, unit=unit)
    assert question.sentence == 3
    assert 1 in question.targets
    assert question.reason.startswith("Patterns match “Πάτρα”.")


def test_a_pattern_for_the_part_of_speech_makes_the_features_no_surer(tiny):
    words = [["ξυλόσομπες", "και", "τζάκια"]]
    before = tiny.tag(words, alternatives=7)[0][0]
    rivals = [other for other in before.alternatives if other.tag.startswith(f"{before.upos}|")]
    after = tiny.with_patterns(Patterns.of({"ξυλόσομπες": before.upos})).tag(words)[0][0]
    within = before.confidence / (before.confidence + sum(other.confidence for other in rivals))
    assert (after.tag, after.decided_by) == (before.tag, "pattern")
    assert after.confidence <= within + 1e-4 < 1


def test_a_vote_that_has_learned_from_suggestions_is_not_held_back():
    towns = [
        f"{start}{end}" for start in "ΒΓΔΖΘΚΛΜ" for end in ("άλτα", "έρνα", "ούσα", "ίδα", "όνη")
    ]
    guess = {"entities": ("O", "O", "B-LOC", "O")}
    pool = [replace(Sentence.of(["Πήγαμε", "στη", town, "."]), suggestions=guess) for town in towns]
    tagger = Tagger.fit(ANSWERS + pool, ENTITIES, patterns=NAMES, quick=True)
    for each in (tagger, Tagger.from_bytes(tagger.to_bytes())):
        assert tags_of(each, "Πήγαμε στη Ναύπακτο .") == ["O", "O", "B-LOC", "O"]


def test_a_reason_names_each_match_apart(listed):
    (question,) = select(listed, [Sentence.of(["Μαρία", "Κάλλας", "Πάτρα", "."])], count=1)
    assert question.reason.startswith("Patterns match “Μαρία Κάλλας” and “Πάτρα”.")
