import unicodedata

import numpy as np
import pytest

from geiton import demo
from geiton.document import Sentence
from geiton.engines.classic import DEFAULT_FEATURES, Folds
from geiton.errors import InvalidInputError
from geiton.evaluation import evaluate
from geiton.settings import read_settings
from geiton.tagger import Tagger

SAMPLE = demo.sentences()
TEST = SAMPLE[::5]
TRAIN = [sentence for number, sentence in enumerate(SAMPLE) if number % 5]
WORDS = [sentence.forms for sentence in TEST]


def settings(**values):
    return read_settings({"engine": "classic", "language": "el", **values})


def fit(sentences=TRAIN, **values):
    return Tagger.fit(sentences, settings(**values), quick=True)


def labelled(text):
    pairs = [word.partition("/") for word in text.split()]
    return Sentence.of([form for form, _, _ in pairs], [tag or None for _, _, tag in pairs])


def tags(tagger, text):
    return [word.tag for word in tagger.tag([text.split()])[0]]


@pytest.fixture(scope="module")
def tagger():
    return Tagger.fit(TRAIN, settings())


def test_the_default_features_beat_the_form_alone_and_know_when_they_err(tagger):
    result = evaluate(tagger, TEST)
    assert result.accuracy > evaluate(fit(features=[{"kind": "form"}]), TEST).accuracy + 0.08
    assert result.auroc > 0.8


def test_pruning_seldom_changes_a_tag():
    pruned, exact = (fit(classic=options).predict(WORDS) for options in ({}, {"pruning": 0}))
    assert np.mean(pruned.candidates[:, 0] == exact.candidates[:, 0]) > 0.95


def test_a_sentence_is_tagged_the_same_alone_as_among_others(tagger):
    assert [tagger.tag([words])[0] for words in WORDS[:20]] == tagger.tag(WORDS)[:20]


def test_the_tag_just_given_decides_the_next():
    corpus = ["θα/AUX λάμψει/VERB φως/OBJ", "η/DET λάμψει/ADJ φως/SUBJ"]
    features = [{"kind": "form"}, {"kind": "tag", "offset": -1}]
    tagger = fit([*map(labelled, corpus)], features=features, classic={"k": 1, "weights": "none"})
    assert tags(tagger, "θα λάμψει φως φως")[:3] == ["AUX", "VERB", "OBJ"]
    assert tags(tagger, "η λάμψει φως φως")[:3] == ["DET", "ADJ", "SUBJ"]


def test_capitals_and_other_spellings_get_the_usual_tags():
    corpus = ["Η/DET βουλή/NOUN ψήφισε/VERB τον/DET νόμο/NOUN", "ΟΧΙ/X ΤΩΡΑ/X ΕΔΩ/X ΠΙΑ/X"]
    tagger = fit([*map(labelled, corpus)])
    usual = ["DET", "NOUN", "VERB", "DET", "NOUN"]
    assert tags(tagger, "Η ΒΟΥΛΗ ΨΗΦΙΣΕ ΤΟΝ ΝΟΜΟ") == usual
    assert tags(tagger, unicodedata.normalize("NFD", "η βουλή ψήφισε τον νόμο")) == usual


def test_evidence_is_the_nearest_examples_in_order(tagger):
    words = [word for sentence in tagger.tag(WORDS[:20], neighbors=5) for word in sentence]
    for word in words:
        distances = [neighbor.distance for neighbor in word.neighbors]
        assert distances == sorted(distances) != []
    assert np.mean([word.neighbors[0].tag == word.tag for word in words]) > 0.85


def test_an_answer_teaches_a_new_word_and_a_new_tag_in_other_sentences_until_it_is_undone(tagger):
    answer = labelled("Φώναξε ζήτω/CHEER δυνατά")
    taught = tagger.amend([answer])
    [[_, word, _]] = taught.tag([["Είπαν", "ζήτω", "."]], neighbors=3)
    assert (word.tag, [neighbor.words for neighbor in word.neighbors]) == ("CHEER", [answer.forms])
    assert taught.amend([answer.unlabelled()]).tag(WORDS, neighbors=1) == tagger.tag(
        WORDS, neighbors=1
    )
    assert "CHEER" not in tags(tagger, "Είπαν ζήτω .")


def test_removed_examples_are_never_neighbours_again(tagger):
    gone = TRAIN[:100]
    rest = tagger.amend([sentence.unlabelled() for sentence in gone])
    tagged = rest.tag([sentence.forms for sentence in gone[:30]], neighbors=5)
    shown = {near.words for sentence in tagged for word in sentence for near in word.neighbors}
    assert shown
    assert shown.isdisjoint(sentence.forms for sentence in gone)


def test_amendments_help_whatever_their_order_and_survive_saving():
    small = fit(TRAIN[:40])
    # Tags alone, since of two corrected lemmas the later wins.
    answers = [Sentence.of(sentence.forms, sentence.tags) for sentence in TRAIN[40:140]]
    at_once = small.amend(answers)
    in_turn = small.amend(answers[50:]).amend(answers[:50])
    assert evaluate(at_once, TEST).accuracy > evaluate(small, TEST).accuracy + 0.02
    assert in_turn.tag(WORDS) == at_once.tag(WORDS)
    assert Tagger.from_bytes(in_turn.to_bytes()).tag(WORDS) == at_once.tag(WORDS)


def test_a_loaded_model_tags_the_same_though_its_unlabelled_sentences_are_gone():
    partly = [s.with_tags(t if i % 3 else None for i, t in enumerate(s.tags)) for s in TRAIN]
    tagger = fit([*partly, *(sentence.unlabelled() for sentence in TEST[:30])])
    assert Tagger.from_bytes(tagger.to_bytes()).tag(WORDS) == tagger.tag(WORDS)


@pytest.mark.parametrize("features", [None, [], [{"kind": "length", "offset": -3}]])
def test_one_partial_label_is_enough_to_tag_with(features):
    tagger = fit([labelled("το σπίτι/NOUN|* μας")], features=features, classic={"tune": "all"})
    assert {word.upos for word in tagger.tag([["η", "γάτα"]], neighbors=2)[0]} == {"NOUN"}
    emptied = tagger.amend([labelled("το σπίτι μας")])
    assert [word.neighbors for word in emptied.tag([["το", "σπίτι"]], neighbors=2)[0]] == [(), ()]


def test_a_word_list_tells_unknown_words_apart():
    corpus = [labelled(f"στην/ADP {n}/{t}") for n, t in [("Πάτρα", "LOC"), ("Μάρθα", "PER")]]
    tagger = fit(corpus, word_lists={"cities": ["Πάτρα", "Μάνδρα"]}, features=[{"kind": "shape"}])
    assert [tags(tagger, f"στην {name}")[1] for name in ("Μάνδρα", "Πέτρα")] == ["LOC", "PER"]


def test_a_users_value_distances_reach_values_that_training_never_saw():
    ending = {"kind": "ending", "size": 2}
    corpus = [labelled("δρόμος/NOUN κήπος/NOUN τρέχει/VERB")]
    near = [{"feature": ending, "values": ["ει", "υν"], "distance": 0.1}]
    plain, told = (
        fit(corpus, features=[ending], classic={"value_distances": d}) for d in ([], near)
    )
    assert (tags(plain, "τρέχουν"), tags(told, "τρέχουν")) == (["NOUN"], ["VERB"])


def test_cross_validation_replaces_a_poor_k_and_the_model_keeps_its_choice():
    poor = {"k": 500, "votes": "majority"}
    tuned = Tagger.fit(TRAIN[:100], settings(classic=poor | {"tune": "k"}))
    assert tuned.engine.recipe.options.k <= 5
    assert Tagger.from_bytes(tuned.to_bytes()).engine.recipe == tuned.engine.recipe
    assert evaluate(tuned, TEST).accuracy > evaluate(fit(TRAIN[:100], classic=poor), TEST).accuracy


def test_cross_validation_keeps_copies_of_a_sentence_together():
    corpus = [labelled(text) for text in ["ναι/INTJ", "σπίτι/NOUN", "τρέχω/VERB"] * 4]
    folds = Folds(corpus, settings(), 5)
    right = folds.right(folds.predict(DEFAULT_FEATURES, settings().classic))
    assert right.tolist() == [False] * 12


@pytest.mark.parametrize("options", [{"k": 0}, {"metric": "cosine"}, {"folds": 1}, {"decay": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(InvalidInputError, match=f"classic.{next(iter(options))}"):
        settings(classic=options)
