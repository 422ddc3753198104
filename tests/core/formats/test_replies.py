import msgspec
import pytest

from geiton.errors import InvalidInputError
from geiton.formats import replies
from geiton.settings import Settings
from geiton.text.tokenizer import Tokenizer
from tests.core.formats.samples import analysed, repeating


def describe(text, *tags, task="morphology"):
    sentences = Tokenizer.default("el").split(text)
    analysis = analysed(sentences, Settings(task=task), **{task: repeating(*tags)})
    return msgspec.json.decode(msgspec.json.encode(replies.describe(analysis)))


def test_offsets_count_from_the_start_of_the_text():
    _, sentence = describe("😀 Ναι. Πάω στην Πάτρα.", "VERB", "ADP", "DET|Case=Acc")
    verb, preposition, article, *_ = sentence.pop("words")
    assert sentence == {"text": "Πάω στην Πάτρα.", "start": 7, "end": 22, "uncertainty": 0.2}
    assert "token" not in verb
    assert preposition == {
        **{"form": "σ", "token": "στην", "start": 11, "end": 15, "tag": "ADP", "upos": "ADP"},
        **{"feats": {}, "confidence": 0.8, "uncertainty": 0.2, "known": True},
    }
    assert (article["start"], article["feats"]) == (11, {"Case": "Acc"})


def test_entities_come_with_offsets_and_their_weakest_confidence():
    _, sentence = describe("Ναι. Νέα  Υόρκη σήμερα", "B-LOC", "I-LOC", "O", task="entities")
    assert sentence["spans"] == [
        {"start": 5, "end": 15, "label": "LOC", "text": "Νέα  Υόρκη", "confidence": 0.8}
    ]
    assert describe("Τίποτα", "O", task="entities")[0]["spans"] == []


def test_given_words_are_placed_as_if_joined_by_spaces():
    first, second = replies.of_words([["Κοστίζει", "10 000", "ευρώ"], ["Ναι"]])
    assert first.spans == ((0, 8), (9, 15), (16, 20))
    assert second.start == 21


@pytest.mark.parametrize("word", ["", " ", "α\tβ", "α\nβ"])
def test_a_blank_or_broken_word_is_refused(word):
    with pytest.raises(InvalidInputError, match="Word 2 of sentence 1"):
        replies.of_words([["Η", word]])
