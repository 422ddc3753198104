import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import geiton
from geiton import vocabulary as caches
from geiton.errors import InvalidInputError, LimitError
from geiton.settings import read_settings
from tests.core.tagger.conftest import tags_of, words_of


def heads(tagger, text):
    return [word.upos for word in tagger.tag([text.split()])[0]]


@pytest.mark.slow
def test_context_tells_article_from_pronoun(greek):
    assert heads(greek, "Είδα το σπίτι .")[1] == "DET"
    assert heads(greek, "Δεν το είδα .")[1] == "PRON"


def test_new_sentences_are_mostly_right_and_errors_are_the_doubtful_ones(greek, unseen):
    result = geiton.evaluate(greek, unseen)
    assert result.upos > 0.78
    assert result.accuracy > 0.66
    assert result.auroc > 0.8
    assert result.calibration_error < 0.1


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("Ο δρ\u1f79μος έκλεισε .", "Ο δρόμος έκλεισε ."),
        (unicodedata.normalize("NFD", "Είναι εδώ ."), "Είναι εδώ ."),
        ("ο δρόμοσ", "ο δρόμος"),
        ("Η \u004dαρία ήρθε .", "Η Μαρία ήρθε ."),
        ("\u0048 Μαρία ήρθε .", "Η Μαρία ήρθε ."),
        *((f"Ήρθε απ{mark} το σπίτι .", "Ήρθε απ' το σπίτι .") for mark in "’ʼ\u1fbd\u1fbf"),
    ],
)
def test_another_spelling_gets_the_same_tags_and_keeps_its_form(greek, typed, usual):
    assert tags_of(greek, typed) == tags_of(greek, usual)
    assert [word.form for word in greek.tag([typed.split()])[0]] == typed.split()


def test_capitals_without_accents_are_understood(greek):
    assert heads(greek, "Η ΒΟΥΛΗ ΨΗΦΙΣΕ ΤΟΝ ΝΟΜΟ") == ["DET", "NOUN", "VERB", "DET", "NOUN"]


def test_an_accent_tells_two_words_apart(greek):
    assert heads(greek, "Ήρθε ο Νίκος ή η Άννα ;")[3:5] == ["CCONJ", "DET"]
    assert heads(greek, "Θέλεις καφέ ή τσάι ;")[2] == "CCONJ"
    assert heads(greek, "Το σπίτι που μένει .")[2] == "PRON"
    assert heads(greek, "Πού μένει ;")[0] == "ADV"


def test_a_word_is_known_when_its_form_has_an_example(greek):
    assert [word.known for word in greek.tag([["το", "ζζζ", "10 000"]])[0]] == [True, False, False]


def test_alternatives_are_other_tags_in_falling_order(greek):
    for word in greek.tag([["Τα", "ξυλάρμενα", "έφυγαν"]], alternatives=3)[0]:
        shares = [word.confidence, *(other.confidence for other in word.alternatives)]
        assert len({word.tag, *(other.tag for other in word.alternatives)}) == 4
        assert shares == sorted(shares, reverse=True)
        assert sum(shares) <= 1.00001


def test_neighbours_are_real_examples_in_order_of_distance(greek, seen, unseen):
    real = {(s.forms, s.text, s.sent_id, *pair) for s in seen for pair in enumerate(s.tags)}
    words = [word for sentence in greek.tag(words_of(unseen), neighbors=3) for word in sentence]
    for word in words:
        distances = [n.distance for n in word.neighbors]
        assert len(distances) == 3
        assert distances == sorted(distances)
        for n in word.neighbors:
            assert (n.words, n.text, n.sent_id, n.index, n.tag) in real
            assert n.form == n.words[n.index]


def test_with_one_voter_the_nearest_example_gives_the_tag(seen, unseen):
    settings = read_settings({"language": "el", "learned": {"k": 1}})
    tagged = geiton.Tagger.fit(seen[:40], settings, quick=True).tag(words_of(unseen), neighbors=3)
    for word in (word for words in tagged for word in words if not word.decided_by):
        assert [(n.tag, n.vote) for n in word.neighbors] == [(word.tag, 1)]


def test_asking_for_more_neighbours_than_exist_gives_them_all(tiny):
    assert len(tiny.tag([["γάτα"]], neighbors=1000)[0][0].neighbors) == tiny.examples


def test_a_sentence_is_tagged_alike_alone_and_in_a_crowd(greek, unseen):
    together = greek.predict(words_of(unseen) * 20).candidates[:, 0]
    alone = [greek.predict([forms]).candidates[:, 0] for forms in words_of(unseen)]
    assert together.tolist() == np.concatenate(alone * 20).tolist()


def test_empty_input_keeps_its_shape(greek):
    assert greek.tag([]) == []
    assert [len(words) for words in greek.tag([[], ["ναι"], []], neighbors=1)] == [0, 1, 0]
    assert greek.predict([[]], vectors=True).candidates.shape == (0, 8)


def test_vectors_put_like_words_together(greek):
    sentences = [["Είδα", "τον", "δρόμο"], ["Είδα", "τον", "κήπο"]]
    vectors = greek.predict(sentences, vectors=True).vectors
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)
    assert vectors[2] @ vectors[5] > vectors[2] @ vectors[3]


@given(st.lists(st.lists(st.text(st.characters(), max_size=12), max_size=6), max_size=4))
def test_any_words_get_one_sound_tag_each(tiny, sentences):
    tagged = tiny.tag(sentences)
    assert [[word.form for word in words] for words in tagged] == sentences
    for word in (word for words in tagged for word in words):
        assert word.tag in tiny.tags
        assert 0 <= word.confidence <= 1
        assert 0 <= word.uncertainty <= 1


def test_the_longest_sentence_and_word_are_tagged(tiny):
    assert len(tiny.tag([["και", "μετά"] * 999 + ["χα" * 1000]])[0]) == 1999


@pytest.mark.parametrize(
    ("sentences", "options", "error", "message"),
    [
        ([["και", "μετά"] * 5000], {}, LimitError, "limit of 2,000"),
        ([["χα" * 50_000]], {}, LimitError, "characters in a word"),
        (["Η γάτα"], {}, InvalidInputError, "list of words"),
        ([["γάτα"]], {"neighbors": -1}, InvalidInputError, "negative"),
        ([["γάτα"]], {"neighbors": 10**9}, LimitError, "neighbours"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tiny, sentences, options, error, message):
    with pytest.raises(error, match=message):
        tiny.tag(sentences, **options)


def test_threads_share_a_tagger_while_its_caches_overflow(greek, unseen, monkeypatch):
    expected = [greek.tag([forms]) for forms in words_of(unseen)]
    monkeypatch.setattr(caches, "MAX_FORMS", 20)
    fresh = geiton.Tagger.from_bytes(greek.to_bytes())
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda forms: fresh.tag([forms]), words_of(unseen) * 3)) == expected * 3
        )


def test_a_word_gets_the_same_bits_whatever_it_is_tagged_with(greek, unseen):
    together = greek.predict(unseen, vectors=True)
    alone = [greek.predict([sentence], vectors=True) for sentence in unseen]
    for name in ("vectors", "candidates", "probabilities"):
        joined = np.concatenate([getattr(each, name) for each in alone])
        np.testing.assert_array_equal(getattr(together, name), joined)


def test_the_public_names_exist_but_importing_the_package_loads_none():
    assert all(getattr(geiton, name) for name in geiton.__all__)
    code = "import geiton, sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
