from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.active import selection
from geiton.active.corpus import FlatCorpus
from geiton.active.strategies import EXPONENTS, ExpectedErrorScore, StaticScore
from geiton.document import Sentence


def expected_error_score(words):
    uncertainty = np.random.default_rng(0).random(len(words), np.float32)
    return ExpectedErrorScore(
        words,
        uncertainty,
        np.zeros(len(words), np.int64),
        np.zeros(len(words), bool),
        EXPONENTS["word"],
    )


@pytest.mark.parametrize("shortlist", [4, 4_000])
def test_the_lazy_search_picks_what_rescoring_everything_would(gold, monkeypatch, shortlist):
    monkeypatch.setattr(selection, "SHORTLIST", shortlist)
    words = FlatCorpus(gold, "el")
    pool = np.sort(np.unique(words.window(1), return_index=True)[1])
    picks = selection.best_words(pool, words.window(1), expected_error_score(words), lambda at: at)
    acquisition = expected_error_score(words)
    for targets, score in islice(picks, 80):
        assert acquisition.of(targets)[0] == pytest.approx(acquisition.of(pool).max(), rel=1e-3)
        assert score == pytest.approx(acquisition.of(targets)[0], rel=1e-3)
        acquisition.mark_asked(targets)
        pool = pool[pool != targets[0]]


@given(st.lists(st.lists(st.sampled_from("αβγδεζηθικ"), min_size=1, max_size=12), min_size=1))
def test_a_sentence_is_left_out_only_for_being_like_a_chosen_one(sentences):
    def alike(one, other):
        return len(set(one) & set(other)) >= 0.7 * len(set(one) | set(other))

    words = FlatCorpus([Sentence.of(forms) for forms in sentences], None)
    acquisition = StaticScore(np.ones(len(words), np.float32))
    picks = selection.best_sentences(words, np.arange(len(words)), acquisition, lambda at: at)
    chosen = [sentences[words.sentence[targets[0]]] for targets, _ in picks]
    assert not any(alike(*pair) for pair in combinations(chosen, 2))
    assert all(any(alike(forms, other) for other in chosen) for forms in sentences)
