"""Text that is unlike the corpus: other scripts and languages, symbols, emoji and addresses."""

import pytest

from geiton import Settings, Tagger
from geiton.unfamiliar import symbol_kind
from tests.core.tagger.conftest import labelled, words_of


def tagged(tagger, text):
    return tagger.tag([text.split()])[0]


@pytest.fixture(scope="module")
def plain(seen):
    """A tagger whose corpus has no symbol of any kind."""
    corpus = [sentence for sentence in seen if not any(map(symbol_kind, sentence.forms))]
    return Tagger.fit(corpus[:60], Settings(language="el"), quick=True)


@pytest.mark.parametrize("text", ["kalimera ti kaneis ;", "ela", "Привет , как дела", "你 好 吗"])
@pytest.mark.slow
def test_a_sentence_in_another_script_is_foreign_and_doubtful(greek, text):
    words = tagged(greek, text)
    assert all(word.foreign for word in words)
    assert max(word.confidence for word in words if word.form.isalpha()) <= 0.25


@pytest.mark.parametrize("text", ["Η Manchester United νίκησε .", "12 , 5 %", "www.example.org"])
def test_names_numbers_and_addresses_are_not_foreign(greek, text):
    assert not any(word.foreign for word in tagged(greek, text))


def test_new_sentences_of_the_corpus_language_are_not_foreign(greek, tiny, unseen):
    assert not greek.predict(words_of(unseen)).foreign.any()
    assert not tiny.predict(words_of(unseen)).foreign.any()


def test_another_language_in_the_same_script_is_told_by_its_unknown_words():
    texts = [f"the/DET {a}/NOUN sees/VERB a/DET {b}/NOUN" for a in "pqr" for b in "xyz"]
    tagger = Tagger.fit(list(map(labelled, texts)), quick=True)
    assert tagged(tagger, "dün akşam eve çok geç geldim ve hemen uyudum")[0].foreign
    assert not tagged(tagger, "the fox sees a hen")[0].foreign


def test_a_script_stops_being_foreign_once_enough_of_it_is_labelled(tiny):
    taught = tiny.amend([labelled(f"ela/VERB edo{number}/ADV") for number in range(20)])
    assert not tagged(taught, "ela tora")[0].foreign


@pytest.mark.parametrize(
    "form",
    ["😍😍", "👍🏽", "🇬🇷", "❤️", ":-)", "€", "≥", "https://example.org/a?x=1", "a.b@example.org"],
)
def test_a_kind_that_the_corpus_lacks_is_a_symbol(plain, form):
    word = plain.tag([["Δες", form, "τώρα"]], alternatives=3)[0][1]
    assert (word.tag, word.upos, word.decided_by) == ("SYM", "SYM", "spelling")
    assert word.confidence + sum(other.confidence for other in word.alternatives) <= 1


@pytest.mark.parametrize("form", ["", "«", "...", "%", "3,5", "κ.λπ.", "´", "+30", "$x"])
def test_words_numbers_and_punctuation_are_left_to_the_vote(form):
    assert symbol_kind(form) is None


def test_the_corpus_way_with_a_kind_wins(plain):
    taught = plain.amend([labelled("Κοστίζει 5 $/NOUN"), labelled("Ναι 🙂/INTJ")])
    assert [word.tag for word in tagged(taught, "€ 🎉 ≥")] == ["NOUN", "INTJ", "SYM"]


def test_an_address_is_no_entity_and_other_schemes_get_no_tag_of_ours():
    names = [labelled(f"{name}/B-PER") for name in ("Ann", "Bob", "Eve")] + [labelled("so/O")]
    assert tagged(Tagger.fit(names, quick=True), "Ann@example.org")[0].tag == "O"
    assert Tagger.fit([labelled("dogs/NNS ./.")], quick=True).tags == (".", "NNS")
