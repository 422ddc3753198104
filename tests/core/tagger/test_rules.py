"""Partial labels in the vote, calibration and IOB2 decoding, each against an obvious version."""

import functools
from itertools import pairwise, permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from geiton import Settings, Tagger
from geiton.engines.base import Matches, Voters
from geiton.labels import agree, compose
from geiton.unfamiliar import FormStatistics, seen_in_capitals
from geiton.voting import Calibration, EntityDecoder, SpanRules, TagSet, agreement
from tests.core.tagger.conftest import labelled, tags_of

IOB = ("B-LOC", "B-PER", "I-LOC", "I-PER", "O")
HEADS = st.sampled_from(["NOUN", "VERB"])
FEATURES = st.dictionaries(st.sampled_from(["Case", "Gender"]), st.sampled_from(["A", "B", "_"]))


@given(HEADS | st.none(), FEATURES, st.booleans(), HEADS, FEATURES)
def test_the_table_of_fitting_tags_agrees_with_comparing_them(head, known, is_open, own, features):
    partial, tag = compose(head, known, open=is_open), compose(own, features)
    assert agreement([partial], [tag])[0, 0] == agree(partial, tag)


def test_a_partial_label_votes_for_the_tags_that_fit_it():
    labels = ["NOUN|*", "VERB", "NOUN|Case=Acc", "NOUN|Case=Nom"]
    tagset = TagSet(labels, np.ones(4, np.int64))
    votes = np.array([[0.4, 0.3, 0.2, 0.1]], np.float32)
    tags, shares = tagset.share_out(np.arange(4, dtype=np.int32)[None], votes)
    assert [tagset.tags[tag] for tag in tags[0, :3]] == ["NOUN|Case=Acc", "VERB", "NOUN|Case=Nom"]
    assert shares[0] == pytest.approx([0.2 + 0.4 * 2 / 3, 0.3, 0.1 + 0.4 / 3, 0])


def test_calibration_recovers_true_probabilities_from_overconfident_scores():
    rng = np.random.default_rng(0)
    scores = -np.sort(rng.normal(0, 6, (4000, 4)).astype(np.float32), axis=1)
    seen = rng.integers(0, 2, 4000).astype(np.float32)
    truth = softmax(scores / np.where(seen, 2, 5)[:, None], axis=1)
    right = rng.multinomial(1, truth / truth.sum(axis=1, keepdims=True)).astype(bool)
    matches = Matches(
        np.tile(np.arange(4), (4000, 1)), scores, np.zeros(4000, np.float32), Voters.none(4000, 0)
    )
    found = Calibration.fit(matches, seen, right).probabilities(matches, seen)
    assert np.abs(found - truth).mean() < 0.01


def valid(tags):
    return all(tag[0] != "I" or tag[1:] == last[1:] for last, tag in pairwise(["O", *tags]))


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_decoding_agrees_with_trying_every_sequence(seed, length):
    odds = np.random.default_rng(seed).dirichlet(np.ones(5), length).astype(np.float32)
    paths = [p for p in product(range(5), repeat=length) if valid([IOB[tag] for tag in p])]
    chances = np.array([odds[range(length), path].prod() for path in paths])
    best = np.array(paths[chances.argmax()])
    marginals = chances @ (np.array(paths) == best) / chances.sum()
    candidates = np.tile(np.arange(5, dtype=np.int32), (2 * length, 1))
    tags, shares = EntityDecoder(IOB).decode(
        candidates, np.tile(odds, (2, 1)), np.arange(3) * length, np.zeros(2 * length, bool)
    )
    assert tags[:, 0].tolist() == [*best, *best]
    assert shares[:, 0] == pytest.approx([*marginals, *marginals], abs=1e-4)


@pytest.mark.parametrize(("goes_on", "expected"), [(0.1, "O"), (0.9, "I-LOC")])
def test_the_word_before_settles_a_close_boundary(goes_on, expected):
    candidates, offsets = np.array([[0, 4], [2, 4]] * 2, np.int32), np.array([0, 2, 4])
    shares = np.array([[0.9, 0.05], [0.45, 0.5]] * 2, np.float32)
    decode = functools.partial(
        EntityDecoder(IOB).decode, candidates, shares, offsets, np.zeros(4, bool)
    )
    tags, weighted = decode(np.array([goes_on, 1] * 2, np.float32))
    assert [IOB[tag] for tag in tags[:, 0]] == ["B-LOC", expected] * 2
    assert np.sort(weighted) == pytest.approx(np.sort(decode()[1]))


def fit_entities():
    places = ["New/B-LOC York/I-LOC", "Athens/B-LOC", "San/B-LOC Diego/I-LOC", "Patras/B-LOC"]
    people = ["Ann/B-PER Lee/I-PER", "Maria/B-PER", "John/B-PER Smith/I-PER"]
    corpus = [labelled(f"{who} lives/O in/O {where} ./O") for who in people for where in places]
    return Tagger.fit(corpus, Settings(task="entities"))


@pytest.fixture(scope="module")
def entities():
    return fit_entities()


@pytest.fixture(scope="module")
def voting_on_ends():
    with pytest.MonkeyPatch.context() as patch:
        for module in ("voting", "engines.learned.objective"):
            patch.setattr(f"geiton.{module}.MANY_ENTITY_WORDS", 1)
        return Tagger.from_bytes(fit_entities().to_bytes())


def test_only_a_model_with_many_names_votes_on_their_ends(entities, voting_on_ends, tiny):
    assert entities.fitted.calibration.spans == SpanRules(votes_on_ends=False)
    assert voting_on_ends.fitted.calibration.spans == SpanRules(votes_on_ends=True)
    assert tiny.fitted.calibration.spans is None
    expected = ["B-PER", "I-PER", "O", "O", "B-LOC", "I-LOC"]
    assert tags_of(voting_on_ends, "John Lee lives in San York") == expected


def test_examples_know_where_their_entities_end(entities):
    memory = entities.amend([labelled("in Cape/B-LOC Town/I-LOC")]).fitted.memory
    examples = np.array([[0, 1], [entities.examples, entities.examples + 1]], np.int32)
    assert memory.continuations(examples).tolist() == [[1, 0], [1, 0]]


def test_an_answer_outweighs_the_vote_on_where_a_name_ends(voting_on_ends):
    text = "Maria lives in Athens downtown ."
    assert tags_of(voting_on_ends, text)[3:5] != ["B-LOC", "I-LOC"]
    taught = voting_on_ends.amend([labelled("Ann Lee lives in Patras downtown/I-LOC .")])
    assert tags_of(taught, text)[3:5] == ["B-LOC", "I-LOC"]


def test_new_names_are_found_by_their_context(entities):
    expected = ["B-PER", "I-PER", "O", "O", "B-LOC", "I-LOC", "O"]
    assert tags_of(entities, "Bob Jones lives in Cape Town .") == expected


@pytest.mark.parametrize("recase", [str.lower, str.upper])
def test_names_are_found_without_their_capital_letters(recase, monkeypatch):
    monkeypatch.setattr("geiton.engines.learned.batches.FEWEST_WORDS_TO_RECASE", 1)
    names, others = ["Ann", "Maria", "Athens", "Patras"], ["rain", "bread", "music", "winter"]
    words = [f"{name}/B-NAME" for name in names] + [f"{other}/O" for other in others]
    corpus = [labelled(f"We/O like/O {a} and/O {b} ./O") for a, b in permutations(words, 2)]
    tagger = Tagger.fit(corpus, Settings(task="entities"))
    for name, other in zip(names, others, strict=True):
        assert tags_of(tagger, recase(f"We like {other} and {name}"))[2::2] == ["O", "B-NAME"]


def test_known_words_in_capitals_count_as_known(entities):
    texts = [text.split() for text in ("Maria lives in Athens .", "MARIA LIVES IN ATHENS .")]
    memory = entities.fitted.memory
    batch = memory.vocabulary.look_up(texts)
    seen = seen_in_capitals(batch, memory.seen(batch), FormStatistics(memory))
    written, capitals = seen.reshape(2, -1)
    assert capitals.tolist() == written.tolist()
    assert written.all()


@given(st.lists(st.sampled_from(["York", "Lee", "in", "New", "Diego", ".", "Ann"]), min_size=1))
def test_entity_tags_always_make_a_valid_sequence(entities, words):
    assert valid(tags_of(entities, " ".join(words)))


def test_a_label_inside_an_entity_pulls_the_word_before_it_in(entities):
    assert tags_of(entities.amend([labelled("in York/I-PER")]), "in York") == ["B-PER", "I-PER"]


def test_labels_stand_even_when_they_break_the_rules(entities):
    amended = entities.amend([labelled("Lee/I-PER in/O York/I-LOC " * 30)])
    assert tags_of(amended, "Lee in York " * 30) == ["I-PER", "O", "I-LOC"] * 30


def test_marking_names_alone_does_not_make_a_name_of_every_word():
    marked = [labelled("Η Άννα/B-PER ήρθε"), labelled("Ο Νίκος/B-PER Παππάς/I-PER έφυγε")]
    tagger = Tagger.fit(marked, Settings(language="el", task="entities"), quick=True)
    assert tags_of(tagger, "Χθες η Άννα πήγε σινεμά") == ["O", "O", "B-PER", "O", "O"]


def test_spans_that_cover_whole_sentences_need_no_word_outside():
    chunks = [labelled("Η/B-NP Άννα/I-NP ήρθε/B-VP"), labelled("Ο/B-NP Νίκος/I-NP έφυγε/B-VP")]
    tagger = Tagger.fit(chunks, Settings(language="el", task="entities"), quick=True)
    assert "O" not in tags_of(tagger, "Η Μαρία μίλησε")
