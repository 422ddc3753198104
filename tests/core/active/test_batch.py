from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton.active.selection import batch
from geiton.active.selection.acquisition import BY_WORD, FixedWorth, SharedWorth
from geiton.active.words import FlatCorpus
from geiton.corpus import Sentence


def shared_worth(words):
    doubt = np.random.default_rng(0).random(len(words), np.float32)
    return SharedWorth(
        words, doubt, np.zeros(len(words), np.int64), np.zeros(len(words), bool), BY_WORD
    )


@pytest.mark.parametrize("shortlist", [4, 4_000])
def test_the_lazy_search_picks_what_rescoring_everything_would(gold, monkeypatch, shortlist):
    monkeypatch.setattr(batch, "SHORTLIST", shortlist)
    words = FlatCorpus(gold, "el")
    pool = np.sort(np.unique(words.window(1), return_index=True)[1])
    picks = batch.best_words(words, pool, shared_worth(words), lambda at: range(at, at + 1))
    worth = shared_worth(words)
    for targets, score in islice(picks, 80):
        assert worth.of(targets)[0] == pytest.approx(worth.of(pool).max(), rel=1e-3)
        assert score == pytest.approx(worth.of(targets)[0], rel=1e-3)
        worth.ask(targets)
        pool = pool[pool != targets[0]]


@given(st.lists(st.lists(st.sampled_from("αβγδεζηθικ"), min_size=1, max_size=12), min_size=1))
def test_a_sentence_is_left_out_only_for_being_like_a_chosen_one(sentences):
    def alike(one, other):
        return len(set(one) & set(other)) >= 0.7 * len(set(one) | set(other))

    words = FlatCorpus([Sentence.of(forms) for forms in sentences], None)
    worth = FixedWorth(np.ones(len(words), np.float32))
    picks = batch.best_sentences(words, np.arange(len(words)), worth)
    chosen = [sentences[words.sentence[targets[0]]] for targets, _ in picks]
    assert not any(alike(*pair) for pair in combinations(chosen, 2))
    assert all(any(alike(forms, other) for other in chosen) for forms in sentences)
