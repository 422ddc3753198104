import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geiton import vocabulary
from geiton.vocabulary import Vocabulary


class Lengths:
    """Gives each form its length, and remembers which it was asked about."""

    def __init__(self):
        self.asked = []

    def __call__(self, forms):
        self.asked += forms
        return np.array(list(map(len, forms)))


def test_what_follows_from_a_form_is_worked_out_once():
    words, lengths = Vocabulary("el"), Lengths()
    first = words.look_up([["η", "γάτα", "η"]]).column(lengths, lengths)
    second = words.look_up([["γάτα"], ["τρώει"]]).column(lengths, lengths)
    assert (first.tolist(), second.tolist()) == ([1, 4, 1], [4, 5])
    assert lengths.asked == ["η", "γάτα", "τρώει"]


def test_a_full_vocabulary_starts_again_and_earlier_batches_stay_right(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_FORMS", 10)
    words, lengths = Vocabulary(None), Lengths()
    early = words.look_up([["α" * size for size in range(1, 31)]])
    late = words.look_up([["ββ", "α"]])
    assert late.numbers.tolist() == [0, 1]
    assert early.column(lengths, lengths).tolist() == list(range(1, 31))
    assert late.column(lengths, lengths).tolist() == [2, 1]


@given(st.lists(st.lists(st.text("ab\u6261\u6162\0", max_size=3), max_size=40), max_size=5))
def test_each_form_keeps_a_number_of_its_own(sentences):
    words, plain = Vocabulary(None), {}
    for forms in [["ab", "\u6261"], *sentences]:
        batch = words.look_up([forms])
        assert batch.numbers.tolist() == [plain.setdefault(form, len(plain)) for form in forms]
        assert list(batch) == [forms]


def test_an_interrupted_look_up_does_no_harm(monkeypatch):
    def interrupt(form):
        if form == "γ":
            raise KeyboardInterrupt
        return form

    words = Vocabulary(None)
    words.look_up([["α"]])
    monkeypatch.setattr(words.speller, "normal", interrupt)
    with pytest.raises(KeyboardInterrupt):
        words.look_up([["β", "γ"]])
    monkeypatch.undo()
    assert list(words.look_up([["δ", "γ", "β", "α"]])) == [["δ", "γ", "β", "α"]]


def test_long_forms_fill_it_too(monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_CHARACTERS", 100)
    words = Vocabulary(None)
    words.look_up([["χα" * 100]])
    assert words.look_up([["ναι"]]).numbers.tolist() == [0]


def test_a_corpus_is_respelled_as_a_batch_is():
    sentences = [["Mαρία", "KAI", "δρόμοσ"], ["NATO", "KAI", "UN"], ["γάτα"], []]
    vocabulary = Vocabulary("el")
    assert vocabulary.respelled(sentences) == list(map(tuple, vocabulary.look_up(sentences)))
    assert vocabulary.respelled(sentences)[0] == ("Μαρία", "ΚΑΙ", "δρόμος")
