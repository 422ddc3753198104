"""Suggestions train the encoder, and are never labels or neighbours."""

from dataclasses import replace

import pytest

from geiton import Sentence, Settings, Tagger, evaluate
from geiton.active.self_training import self_teacher
from geiton.errors import InvalidInputError
from geiton.labels import parse
from geiton.training import standing_suggestions
from tests.core.tagger.conftest import GREEK

FEW = 12


def suggested(sentence, change=str):
    layers = {"morphology": tuple(map(change, sentence.tags))}
    return replace(sentence.unlabelled(), suggestions=layers)


@pytest.fixture(scope="module")
def raw(seen):
    return Tagger.fit([*seen[:FEW], *(s.unlabelled() for s in seen[FEW:])], GREEK, quick=True)


@pytest.fixture(scope="module")
def corpus(seen):
    return [*seen[:FEW], *map(suggested, seen[FEW:])]


@pytest.fixture(scope="module")
def helped(corpus):
    return Tagger.fit(corpus, GREEK, quick=True)


def part_of_speech_accuracy(tagger, sentences):
    pairs = [
        (word.upos, parse(tag).head)
        for words, sentence in zip(tagger.tag(sentences), sentences, strict=True)
        for word, tag in zip(words, sentence.tags, strict=True)
    ]
    return sum(found == wanted for found, wanted in pairs) / len(pairs)


def test_suggestions_teach_more_than_the_same_text_without_them(raw, helped, unseen):
    assert evaluate(helped, unseen).accuracy > evaluate(raw, unseen).accuracy + 0.05


def test_suggestions_of_the_part_of_speech_alone_teach_that(raw, seen, unseen):
    partly = [suggested(each, lambda tag: f"{parse(tag).head}|*") for each in seen[FEW:]]
    tagger = Tagger.fit([*seen[:FEW], *partly], GREEK, quick=True)
    assert part_of_speech_accuracy(tagger, unseen) > part_of_speech_accuracy(raw, unseen) + 0.05


def test_suggestions_are_learned_beside_a_teacher_that_has_no_guess_for_them(
    raw, corpus, seen, unseen
):
    partly = seen[0].with_tags([*seen[0].tags[:2], *[None] * (len(seen[0].forms) - 2)])
    sentences = [partly, *corpus[1:]]
    tagger = Tagger.fit(sentences, GREEK, quick=True, teacher=self_teacher(raw, sentences))
    assert evaluate(tagger, unseen).accuracy > evaluate(raw, unseen).accuracy + 0.05


def test_a_suggestion_is_never_a_label_or_a_neighbour(raw, helped, seen):
    labelled = {sentence.forms for sentence in seen[:FEW]}
    words = [word for words in helped.tag(seen[FEW : FEW + 20], neighbors=12) for word in words]
    assert {neighbor.words for word in words for neighbor in word.neighbors} <= labelled
    assert "label" not in {word.decided_by for word in words}
    assert (helped.examples, helped.tags) == (raw.examples, raw.tags)
    assert not any(helped.holds(seen[FEW:]))


def test_suggestions_on_test_sentences_are_not_learned(corpus, helped, unseen):
    leaky = [*corpus, *map(suggested, unseen)]
    assert Tagger.fit(leaky, GREEK, test=unseen, quick=True).to_bytes() == helped.to_bytes()


def test_one_correction_outweighs_a_source_that_repeats_its_mistake():
    def sentence(noun, verb):
        forms, guesses = ["η", noun, verb], ("DET", "VERB" if noun == "ώρα" else "NOUN", "VERB")
        is_labelled = noun != "ώρα" or verb == "πάει"
        own = (
            Sentence.of(forms, upos=["DET", "NOUN", "VERB"]) if is_labelled else Sentence.of(forms)
        )
        return replace(own, suggestions={"upos": guesses})

    verbs = ["πάει", "τρέχει", "κλείνει", "μένει", "φεύγει", "πέφτει", "λείπει", "φτάνει", "αργεί"]
    sentences = [sentence(noun, verb) for noun in ("γάτα", "πόρτα", "ώρα") for verb in verbs]
    word = Tagger.fit(sentences, Settings(task="upos")).tag([["η", "ώρα", "τρέχει"]])[0][1]
    assert word.upos == "NOUN"
    assert word.confidence > 0.9


@pytest.mark.parametrize(
    ("labels", "kept"),
    [
        ([], "PRON"),
        ([None], "PRON"),
        (["SCONJ"], None),
        (["SCONJ", "PRON"], "PRON"),
        (["PRON|*", "SCONJ"], "PRON"),
    ],
)
def test_a_suggestion_stands_unless_labels_have_only_overruled_it(labels, kept):
    def sentence(label, guess="PRON"):
        own = Sentence.of(["που", "πας"], morphology=[label, "VERB"])
        return replace(own, suggestions={"morphology": (guess, "VERB")})

    sentences = [*map(sentence, labels), sentence(None), sentence(None, "ADV")]
    standing = standing_suggestions(GREEK.layer(), sentences)
    assert [each.labels("morphology") for each in standing[-2:]] == [
        (kept, "VERB"),
        ("ADV", "VERB"),
    ]


def test_suggested_trees_teach_the_parser():
    def tree(noun, verb):
        arcs = ["2:det", "3:nsubj", "0:root"]
        return Sentence.of(["η", noun, verb], ["DET", "NOUN", "VERB"], syntax=arcs)

    def inverted(noun, verb):
        arcs = {"syntax": ("0:root", "3:det", "1:nsubj")}
        return replace(Sentence.of([verb, "η", noun]), suggestions=arcs)

    pairs = [
        (n, v) for n in ("γάτα", "πόρτα", "μάνα", "ώρα") for v in ("τρέχει", "κλείνει", "πάει")
    ]
    sentences = [tree(*pair) for pair in pairs[:-1]] + [inverted(*pair) for pair in pairs[:-1]]
    words = Tagger.fit(sentences, Settings(task="upos"), quick=True).tag([["πάει", "η", "ώρα"]])[0]
    assert [word.head for word in words] == [0, 3, 1]


def test_suggestions_alone_make_no_model(seen):
    with pytest.raises(InvalidInputError, match="never a neighbour"):
        Tagger.fit(list(map(suggested, seen)), GREEK)
