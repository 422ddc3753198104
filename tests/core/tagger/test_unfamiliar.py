"""Text that is unlike the corpus: other scripts and languages, symbols, emoji and addresses."""

from itertools import permutations

import pytest

from geiton import Settings, Tagger
from geiton.entities import stray_continuations
from geiton.text.spelling import without_accents
from geiton.unfamiliar import address_kind, symbol_kind
from tests.core.tagger.conftest import labelled, tags_of, words_of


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


@pytest.mark.parametrize(
    "text",
    [
        "πολυ καλο laptop , super fast delivery και top ποιοτητα",
        "Καλό value for money",
        "ηρθε σημερα το gaming mouse με RGB και ειναι πολυ ωραιο",
    ],
)
def test_greek_with_a_few_english_words_is_not_foreign(greek, text):
    assert not any(word.foreign for word in tagged(greek, text))


def test_english_with_a_greek_word_is_foreign(greek):
    assert tagged(greek, "I really love το summer here in Greece")[0].foreign


def test_new_sentences_of_the_corpus_language_are_not_foreign(greek, tiny, unseen):
    assert not greek.predict(words_of(unseen)).foreign.any()
    assert not tiny.predict(words_of(unseen)).foreign.any()


def test_a_sentence_in_capitals_is_not_foreign(greek, unseen):
    capitals = [[without_accents(form).upper() for form in forms] for forms in words_of(unseen)]
    assert not greek.predict(capitals).foreign.any()
    assert tagged(greek, "KALIMERA TI KANEIS ;")[0].foreign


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


@pytest.fixture(scope="module")
def names():
    """A tagger that takes whatever follows "met" for a name of three words."""
    people = permutations(["Ann", "Lee", "Bob", "Eve"], 3)
    texts = [f"We/O met/O {a}/B-PER {b}/I-PER {c}/I-PER today/O" for a, b, c in people]
    texts += [f"See/O www.{name}.example/B-ORG" for name in "abcdef"] + ["ann@example.org/O"]
    return Tagger.fit(list(map(labelled, texts)), quick=True)


@pytest.mark.parametrize(
    "form",
    [
        *("https://example.org/Lee", "pic.example.org/Lee", "www.Lee.example", "ann@example.org"),
        *("Lee@example.org", "@Lee", "#Lee", "😍"),
    ],
)
def test_a_name_does_not_swallow_an_address(names, form):
    assert tags_of(names, "We met Ann Zed Lee today")[2:5] == ["B-PER", "I-PER", "I-PER"]
    for text in ("We met {} Ann Lee today", "We met Ann {} Lee today", "We met Ann Lee {} today"):
        tags = tags_of(names, text.format(form))
        assert tags[text.split().index("{}")] in ("O", "B-ORG" * form.startswith("www."))
        assert not stray_continuations(tags)


def test_an_address_is_an_entity_where_the_corpus_labels_its_kind(names):
    assert tags_of(names, "See www.new.example") == ["O", "B-ORG"]
    taught = names.amend([labelled("Ann/B-PER @Lee/I-PER")])
    assert tags_of(taught, "We met Ann @Bob Lee today")[2:5] == ["B-PER", "I-PER", "I-PER"]


@pytest.mark.parametrize("form", ["in.gr", "AT&T", "&", "#1", "24/7", "Α.Ε./ΟΤΕ", "S.A./N.V.", "@"])
def test_a_name_with_punctuation_is_no_address(form):
    assert address_kind(form) is None
