import pytest
from msgspec import structs

from geiton import Tagger
from tests.core.tagger.conftest import GREEK, labelled, tags_of, words_of


@pytest.fixture(scope="module", params=["learned", "classic"])
def tagger(request, greek, seen):
    if request.param == "learned":
        return greek
    return Tagger.fit(seen, structs.replace(GREEK, engine="classic"), quick=True)


def all_tags(tagger, sentences):
    return [word.tag for words in tagger.tag(words_of(sentences)) for word in words]


def test_a_label_decides_its_own_word_and_the_old_tagger_is_unchanged(tagger):
    before = tagger.tag([["Η", "γάτα", "τρέχει"]])
    amended = tagger.amend([labelled("Η/INTJ γάτα τρέχει")])
    word = amended.tag([["Η", "γάτα", "τρέχει"]], neighbors=2)[0][0]
    assert (word.tag, word.confidence, word.uncertainty) == ("INTJ", 1, 0)
    assert (word.neighbors[0].tag, word.neighbors[0].distance) == ("INTJ", 0)
    assert word.neighbors[1].tag != "INTJ"
    assert amended.examples == tagger.examples + 1
    assert tagger.tag([["Η", "γάτα", "τρέχει"]]) == before


def test_of_two_labels_for_one_word_the_later_decides():
    corpus = [labelled("Η/DET γάτα/NOUN"), labelled("Η γάτα/PROPN")]
    assert tags_of(Tagger.fit(corpus, quick=True), "Η γάτα") == ["DET", "PROPN"]


def test_a_new_tag_reaches_the_same_rare_word_in_other_sentences(greek):
    amended = greek.amend([labelled("Είδα τον Ζορμπά/HERO χθες .")])
    assert tags_of(amended, "Βρήκα τον Ζορμπά σήμερα .")[2] == "HERO"
    assert amended.tag([["Ζορμπά"]])[0][0].known


def test_one_slip_on_a_common_word_does_not_retag_the_rest(greek, unseen):
    amended = greek.amend([labelled("Είδα το/X σπίτι ./X")])
    assert all_tags(amended, unseen).count("X") <= all_tags(greek, unseen).count("X") + 2


def test_undoing_a_label_takes_its_example_and_its_tag_away(tagger, unseen):
    sentence = labelled("Είδα τον Ζορμπά/HERO")
    undone = tagger.amend([sentence]).amend([sentence.unlabelled()])
    assert (undone.examples, undone.tags) == (tagger.examples, tagger.tags)
    assert all_tags(undone, [sentence, *unseen]) == all_tags(tagger, [sentence, *unseen])
    assert not undone.tag([["Ζορμπά"]])[0][0].known


def test_a_fitted_sentence_can_be_removed(tagger, seen):
    without = tagger.amend([sentence.unlabelled() for sentence in seen[:100]])
    assert without.examples == sum(sentence.labelled for sentence in seen[100:])
    tagged = without.tag(words_of(seen[:100]), neighbors=3)
    shown = {n.words for words in tagged for word in words for n in word.neighbors}
    assert shown <= set(words_of(seen[100:]))
    assert {word.tag for words in tagged for word in words} <= {
        t for s in seen[100:] for t in s.tags
    }


def test_with_every_example_gone_there_is_no_confidence(tagger, seen):
    empty = tagger.amend([sentence.unlabelled() for sentence in seen])
    word = empty.tag([["γάτα"]], neighbors=2, alternatives=2)[0][0]
    assert (empty.examples, word.confidence, word.neighbors, word.alternatives) == (0, 0, (), ())


def test_a_partial_label_settles_its_attribute_and_leaves_the_rest_to_the_neighbours(tagger):
    amended = tagger.amend([labelled("Το βιβλίο/_|Case=Acc|* έπεσε .")])
    word = amended.tag([["Το", "βιβλίο", "έπεσε", "."]])[0][1]
    assert word.tag == "NOUN|Case=Acc|Gender=Neut|Number=Sing"


def test_a_partial_label_holds_even_when_no_neighbour_fits_it(tagger):
    word = tagger.amend([labelled("Ναι ./VERB|*")]).tag([["Ναι", "."]])[0][1]
    assert word.upos == "VERB"
    assert word.confidence < 1


def test_amending_in_steps_at_once_or_through_a_file_tags_alike(tagger, seen, unseen):
    changes = [*unseen[:10], *(sentence.unlabelled() for sentence in seen[:10])]
    stepwise = tagger
    for sentence in changes:
        stepwise = stepwise.amend([sentence])
    expected = all_tags(tagger.amend(changes), unseen)
    assert all_tags(stepwise, unseen) == expected
    assert all_tags(Tagger.from_bytes(stepwise.to_bytes()), unseen) == expected
    assert stepwise.to_bytes() == tagger.amend(changes).to_bytes()
