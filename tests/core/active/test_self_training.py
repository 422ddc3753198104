import numpy as np
import pytest

from geiton.active.self_training import MIN_CONFIDENCE, self_teacher
from geiton.evaluation import evaluate
from geiton.tagger import Tagger
from tests.core.active.conftest import GREEK


def begun(sentence):
    return sentence.with_tags([sentence.tags[0], *[None] * (len(sentence.tags) - 1)])


def test_only_confident_words_of_partly_labelled_sentences_are_guessed(tagger, gold):
    sentences = [*(s.unlabelled() for s in gold[100:110]), *map(begun, gold[110:140])]
    forms = [sentence.forms for sentence in sentences]
    guesses, own = self_teacher(tagger, sentences).predict(forms), tagger.predict(forms)
    expected = own.probabilities[:, 0] >= MIN_CONFIDENCE
    expected[: own.offsets[10]] = False
    assert 0 < expected.sum() < len(expected) - own.offsets[10]
    assert np.array_equal(guesses.candidates[:, 0], np.where(expected, own.candidates[:, 0], -1))


@pytest.mark.slow
def test_guesses_train_the_encoder_but_never_become_examples(tagger, gold):
    sentences = [*gold[:10], *map(begun, gold[100:200])]
    plain = Tagger.fit(sentences, GREEK, quick=True)
    taught = Tagger.fit(sentences, GREEK, quick=True, teacher=self_teacher(tagger, sentences))
    assert taught.examples == plain.examples == sum(s.labelled for s in sentences)
    assert evaluate(taught, gold[200:]).accuracy > evaluate(plain, gold[200:]).accuracy


def test_there_is_no_teacher_without_a_tagger_or_a_partly_labelled_sentence(tagger, corpus, gold):
    assert self_teacher(tagger, corpus) is None
    assert self_teacher(None, [begun(gold[0])]) is None
