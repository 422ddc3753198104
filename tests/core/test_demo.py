import subprocess
import sys
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

from geiton import demo, labels
from tests.needs import corpus_file

SAMPLE = files(demo) / demo.SAMPLE


def test_every_word_of_the_sample_has_a_whole_tag():
    sentences = demo.sentences()
    assert len({sentence.key for sentence in sentences}) == len(sentences) >= 250
    assert all(labels.is_whole(tag) for sentence in sentences for tag in sentence.tags)


def test_every_word_of_the_sample_has_a_lemma():
    lemmas = {
        form: lemma
        for sentence in demo.sentences()
        for form, lemma in zip(sentence.forms, sentence.lemmas, strict=True)
    }
    assert None not in lemmas.values()
    assert [lemmas[form] for form in ("σ", "την", "ήρθε", "Πάω")] == [
        "σε",
        "ο",
        "έρχομαι",
        "πηγαίνω",
    ]


def test_the_sample_shows_every_part_of_speech():
    heads = {labels.parse(tag).head for sentence in demo.sentences() for tag in sentence.tags}
    assert heads == set(labels.UPOS_TAGS)


def test_articles_agree_with_their_nouns():
    pairs = [
        (dict(labels.parse(article).features), dict(labels.parse(noun).features))
        for sentence in demo.sentences()
        for article, noun in pairwise(sentence.tags)
        if "PronType=Art" in article and noun.startswith(("NOUN|Case", "PROPN|Case"))
    ]
    assert len(pairs) > 300
    assert all(noun.items() <= article.items() for article, noun in pairs)


def test_the_sample_says_that_it_is_model_labelled():
    assert any("model-labelled" in comment for comment in demo.sentences()[0].comments)


def test_the_sample_passes_the_official_validator():
    validator = Path(sys.executable).with_name("udvalidate")
    command = [validator, "--lang", "el", "--level", "2", str(SAMPLE)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_no_sentence_comes_from_the_greek_treebank():
    treebank = "".join(
        corpus_file(f"UD_Greek-GDT/el_gdt-ud-{part}.conllu").read_text(encoding="utf-8")
        for part in ("train", "dev", "test")
    )
    assert [s.text for s in demo.sentences() if s.text.rstrip(".;!") in treebank] == []
