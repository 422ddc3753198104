import pytest

from geiton import Sentence, Tagger, formats
from tests.core.tagger.conftest import GREEK


def test_the_models_forms_and_word_list_decide_a_hyphen_at_a_lines_end():
    corpus = [Sentence.of(["το", "e-shop", "fast", "food"], "ABBB")]
    fitted = Tagger.fit(corpus, GREEK, quick=True, lexicon=["self", "service", "ex-libris"])
    text = "E-\nshop fast-\nfood self-\nservice ex-\nlibris lap-\ntop"
    for tagger in (fitted, Tagger.from_bytes(fitted.to_bytes())):
        words = tagger.annotate(text).words
        assert " ".join(w.form for w in words) == "E-shop fast-food self-service ex-libris laptop"
        assert [text[word.start : word.end] for word in words] == text.split(" ")


def test_a_lookalike_and_a_direction_mark_change_no_label(greek):
    messy, clean = (
        greek.annotate(t).words for t in ("Ο \u2206ρόμος\u200f έκλεισε.", "Ο Δρόμος έκλεισε.")
    )
    assert [(w.tag, w.lemma) for w in messy] == [(w.tag, w.lemma) for w in clean]


def test_presegmented_reaches_the_tagger_and_the_readers(greek):
    lines = ["το φαγητό ήταν κρύο", "άργησε πολύ. Δεν ξαναπάω"]
    text = "\n".join(lines)
    found = [
        greek.annotate(text, presegmented=True).sentences,
        next(greek.pipe([{"text": text}], presegmented=True)).sentences,
        formats.read(text.encode(), "a.txt", GREEK, presegmented=True),
    ]
    assert [[sentence.text for sentence in own] for own in found] == [lines] * 3
    assert greek.annotate(text).sentences[0].text == "το φαγητό ήταν κρύο\nάργησε πολύ."


def test_the_library_warns_of_text_without_punctuation(greek, recwarn):
    text = "το φαγητό ήταν κρύο\n" * 30
    assert greek.annotate(text, presegmented=True).unsure_sentences == len(recwarn) == 0
    with pytest.warns(UserWarning, match="(?s)guessed or missing.*presegmented"):
        assert greek.annotate(text).unsure_sentences == 1


def test_a_word_with_a_space_gets_one_tag(greek):
    [words] = greek.tag([["Κοστίζει", "10 000", "ευρώ"]])
    assert [word.form for word in words] == ["Κοστίζει", "10 000", "ευρώ"]
    assert words[1].upos == "NUM"
