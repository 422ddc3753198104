import gc
import tracemalloc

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


def test_labels_that_the_memory_already_has_change_nothing(tagger, seen):
    assert tagger.amend([*seen[:5], labelled("Κάτι νέο")]).to_bytes() == tagger.to_bytes()


def test_a_rename_changes_names_only_through_files_and_later_amendments(tagger, seen, unseen):
    names = {tag: tag.replace("NOUN", "N") for tag in tagger.tags} | {"ADP": "ADV", "ADV": "ADP"}
    changes = [*unseen[:5], *(sentence.unlabelled() for sentence in seen[:5])]
    renamed_changes = [s.with_tags(map(names.get, s.tags, s.tags)) for s in changes]
    expected = [names.get(tag, tag) for tag in all_tags(tagger.amend(changes), unseen)]
    reloaded = Tagger.from_bytes(tagger.renamed(names).to_bytes())
    for renamed in (reloaded.amend(renamed_changes), tagger.amend(changes).renamed(names)):
        assert all_tags(renamed, unseen) == expected
        assert all_tags(Tagger.from_bytes(renamed.to_bytes()), unseen) == expected
    stored = {tag for record in reloaded.fitted.memory.records() for tag in record.tags}
    assert stored == {names[tag] for sentence in seen for tag in sentence.tags}


def test_merged_tags_pool_their_votes_and_a_freed_name_can_be_used_anew(tagger, unseen):
    merged = tagger.renamed({tag: tag.split("|")[0] for tag in tagger.tags} | {"ADP": "ADV"})
    for words in merged.tag(words_of(unseen[:20]), alternatives=7, neighbors=32):
        for word in words:
            tags = [word.tag, *(other.tag for other in word.alternatives)]
            sums = [sum(n.vote for n in word.neighbors if n.tag == tag) for tag in merged.tags]
            assert len(set(tags)) == len(tags)
            assert merged.tags[sums.index(max(sums))] == word.tag
    anew = merged.amend([labelled("Είδα τον Ζορμπά/ADP")])
    assert tags_of(anew, "Ήρθε από τον Ζορμπά")[1::2] == ["ADV", "ADP"]


@pytest.mark.slow
def test_the_estimate_of_memory_is_near_what_loading_takes(tagger):
    data = tagger.to_bytes()
    Tagger.from_bytes(data)
    tracemalloc.start()
    loaded = Tagger.from_bytes(data)
    gc.collect()
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.6 < loaded.nbytes / taken < 1.8


def test_the_estimate_of_memory_grows_with_the_forms_met_and_not_with_room_kept_for_more(tagger):
    loaded, sizes = Tagger.from_bytes(tagger.to_bytes()), []
    for first in range(0, 6000, 2000):
        sizes.append(loaded.nbytes)
        loaded.tag([[f"λέξη{number}"] for number in range(first, first + 2000)])
    assert 0.25 < (sizes[2] - sizes[1]) / (sizes[1] - sizes[0]) < 4
