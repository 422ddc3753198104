import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from geiton import Sentence, Settings, Tagger
from geiton.layers import tree_faults
from geiton.limits import MAX_SENTENCE_WORDS
from tests.trees import treebank

GREEK = Settings(language="el", layers=("morphology", "syntax"))
TRAIN, NEW = treebank(160)[:120], treebank(160)[120:]
WORDS = ["Τον", "φίλο", "της", "κόρης", "ψάχνει", "η", "Άννα", "από", "την", "Κρήτη", "."]


@pytest.fixture(scope="module")
def parser():
    return Tagger.fit(TRAIN, GREEK)


def arcs(tagger, forms):
    return [f"{word.head}:{word.deprel}" for word in tagger.tag([forms])[0]]


def las(tagger, sentences):
    pairs = [
        p for s in sentences for p in zip(arcs(tagger, s.forms), s.labels("syntax"), strict=True)
    ]
    return sum(found == gold for found, gold in pairs) / len(pairs)


def with_arc(forms, index, arc):
    return Sentence.of(forms, syntax=[arc if n == index else None for n in range(len(forms))])


def assert_tree(words):
    assert not list(tree_faults([f"{word.head}:{word.deprel}" for word in words]))
    assert [word.deprel for word in words if word.head == 0] == ["root"]
    assert [word.deprel for word in words].count("root") == 1


def test_a_sentence_is_parsed_the_same_whatever_it_is_parsed_with(parser):
    alone = [parser.tag([sentence], neighbors=3)[0] for sentence in NEW]
    assert parser.tag(NEW, neighbors=3) == alone


def test_case_tells_subject_from_object(parser):
    words = parser.tag([WORDS])[0]
    roles = {word.deprel: word.form for word in words if word.head in (0, 5)}
    assert roles == {"obj": "φίλο", "root": "ψάχνει", "nsubj": "Άννα", "obl": "Κρήτη", "punct": "."}
    assert las(parser, NEW) > 0.97
    assert parser.predictors["syntax"].fitted.held_out_accuracy > 0.9


def test_a_relation_is_the_vote_of_labelled_arcs(parser):
    for word in parser.tag([WORDS], neighbors=32)[0]:
        votes = {}
        for neighbor in word.syntax_neighbors:
            votes[neighbor.tag] = votes.get(neighbor.tag, 0) + neighbor.vote
            source = next(each for each in TRAIN if each.forms == neighbor.words)
            assert source.labels("syntax")[neighbor.index] == f"{neighbor.head}:{neighbor.tag}"
        assert max(votes, key=votes.get) == word.deprel
        assert sum(votes.values()) == pytest.approx(1, abs=0.01)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from([*WORDS, "zzz", "7"]), max_size=14), max_size=4))
def test_any_words_get_a_tree_whatever_comes_with_them(parser, sentences):
    for forms, words in zip(sentences, parser.tag(sentences, alternatives=7), strict=True):
        if forms:
            assert_tree(words)
        alone = [word.syntax_confidence for word in parser.tag([forms])[0]]
        assert [word.syntax_confidence for word in words] == pytest.approx(alone, abs=0.02)
        for word in words:
            others = [each.confidence for each in word.syntax_alternatives]
            assert word.syntax_confidence + sum(others) <= 1.01
            assert others == sorted(others, reverse=True)


def test_many_neighbours_follow_the_voters(parser):
    subject = parser.tag([WORDS], neighbors=40)[0][6]
    assert [each.tag for each in subject.syntax_neighbors] == ["nsubj"] * 40


def test_scrambled_words_are_parsed_with_less_confidence(parser):
    usual, scrambled = parser.tag([WORDS, sorted(WORDS)])
    assert min(w.syntax_confidence for w in scrambled) < 0.5
    assert min(w.syntax_confidence for w in usual) > 0.6


def test_the_longest_sentence_takes_bounded_memory(parser):
    parser.tag([WORDS])
    tracemalloc.start()
    words = parser.tag([(WORDS * 200)[:MAX_SENTENCE_WORDS]] * 3, layers=["syntax"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_tree(words[0])
    assert peak < 100e6


def test_a_model_file_parses_alike(parser):
    amended = parser.amend([with_arc(WORDS, 9, "7:nmod")])
    sentences = [WORDS, *(each.forms for each in NEW)]
    loaded = Tagger.from_bytes(amended.to_bytes())
    assert loaded.tag(sentences, neighbors=3) == amended.tag(sentences, neighbors=3)


def test_a_corrected_arc_holds_at_once_and_can_be_taken_back(parser):
    before = arcs(parser, WORDS)
    amended = parser.amend([with_arc(WORDS, 9, "7:nmod")])
    word = amended.tag([WORDS], neighbors=1)[0][9]
    assert (word.head, word.deprel, word.syntax_confidence) == (7, "nmod", 1)
    assert (word.syntax_decided_by, word.syntax_neighbors[0].words) == ("label", tuple(WORDS))
    assert arcs(amended, WORDS)[:9] == before[:9]
    assert las(amended, NEW) >= las(parser, NEW) - 0.01
    assert arcs(amended.amend([Sentence.of(WORDS)]), WORDS) == before


def test_the_tree_is_rebuilt_around_a_new_root(parser):
    words = parser.amend([with_arc(WORDS, 1, "0:root")]).tag([WORDS])[0]
    assert words[1].head == 0
    assert_tree(words)


def test_a_head_alone_leaves_the_relation_to_the_vote(parser):
    amended = parser.amend([with_arc(WORDS, 6, "5:_")])
    assert arcs(Tagger.from_bytes(amended.to_bytes()), WORDS)[6] == "5:nsubj"
    assert parser.amend([with_arc(WORDS, 9, "7:_")]).tag([WORDS])[0][9].head == 7


def test_answers_that_agree_teach_a_new_relation_to_other_sentences(parser):
    def relabelled(sentence):
        labels = [arc.replace(":obl", ":obl:from") for arc in sentence.labels("syntax")]
        return sentence.with_labels("syntax", labels)

    assert arcs(parser.amend(list(map(relabelled, TRAIN))), WORDS)[9] == "5:obl:from"


def test_relations_can_be_renamed(parser):
    assert arcs(parser.renamed({"det": "art"}, "syntax"), WORDS)[0] == "2:art"


def test_only_the_root_is_the_root_in_any_letter_case(parser):
    relations = [
        arc.split(":")[1]
        for arc in arcs(parser.renamed({"root": "ROOT"}, "syntax"), WORDS[4:5] * 4)
    ]
    assert [name for name in relations if name.lower() == "root"] == ["ROOT"]


def test_a_removed_sentence_leaves_the_model_file(parser):
    gone = parser.amend([Sentence.of(TRAIN[0].forms)])
    assert Tagger.from_bytes(gone.to_bytes()).holds(TRAIN[:2]) == [False, True]
    emptied = parser.amend([Sentence.of(each.forms) for each in TRAIN])
    assert_tree(Tagger.from_bytes(emptied.to_bytes()).tag([WORDS])[0])


def test_trees_are_enough_without_tags_and_with_gaps():
    def thinned(number, sentence):
        labels = [a if (number + n) % 3 else None for n, a in enumerate(sentence.labels("syntax"))]
        return Sentence.of(sentence.forms, syntax=labels)

    tagger = Tagger.fit([thinned(*pair) for pair in enumerate(TRAIN)], GREEK, quick=True)
    assert tagger.layers == ("syntax",)
    assert las(tagger, NEW) > 0.9


def test_crossing_arcs_are_learned_where_the_treebank_has_them():
    def crossed(sentence):
        """Hang the full stop on the second word, across the verb's arcs."""
        return sentence.with_labels("syntax", [*sentence.labels("syntax")[:-1], "2:punct"])

    tagger = Tagger.fit(list(map(crossed, TRAIN)), GREEK, quick=True)
    assert sum(arcs(tagger, each.forms)[-1] == "2:punct" for each in NEW) > 0.9 * len(NEW)
    assert las(tagger, list(map(crossed, NEW))) > 0.95


@pytest.mark.parametrize("way", ["base", "teacher"])
def test_a_base_or_a_teacher_makes_up_for_few_trees(parser, way):
    few = [each for each in NEW if len(each.forms) == 6 and each.labels("syntax")[1] == "3:nsubj"][
        :2
    ]
    pool = [Sentence.of(each.forms) for each in treebank(150, seed=1)]
    few.append(replace(max(NEW, key=lambda each: len(set(each.labels("syntax"))))))
    options = {"base": [parser]} if way == "base" else {"teacher": parser}
    helped, alone = (Tagger.fit(few + pool, GREEK, quick=True, **own) for own in (options, {}))
    assert las(helped, NEW) > max(las(alone, NEW) + 0.05, 0.9)
