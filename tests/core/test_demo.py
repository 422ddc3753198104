import subprocess
import sys
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import pytest

from geiton import demo, labels
from tests.needs import corpus_file

SAMPLES = [demo.sentences, demo.everyday, demo.everyday_test]


def everything():
    return [sentence for read in SAMPLES for sentence in read()]


def test_no_sentence_is_repeated_and_every_word_has_a_whole_tag():
    sentences = everything()
    assert len({sentence.key for sentence in sentences}) == len(sentences)
    assert all(labels.is_whole(tag) for sentence in sentences for tag in sentence.tags)
    assert len(demo.sentences()) == 265
    assert len(demo.everyday()) >= 1_000
    assert len(demo.everyday_test()) >= 200


def test_every_word_of_the_sample_has_a_lemma():
    lemmas = {
        form: lemma
        for sentence in everything()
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
        for sentence in everything()
        for article, noun in pairwise(sentence.tags)
        if "PronType=Art" in article and noun.startswith(("NOUN|Case", "PROPN|Case"))
    ]
    assert len(pairs) > 1_000
    assert all(noun.items() <= article.items() for article, noun in pairs)


def test_the_everyday_sample_has_every_person_number_and_voice_in_every_tense():
    verbs = [
        dict(labels.parse(tag).features)
        for sentence in demo.everyday()
        for tag in sentence.tags
        if tag.startswith("VERB") and "Mood=Ind" in tag
    ]
    names = "Aspect", "Tense", "Person", "Number", "Voice"
    assert len({tuple(map(verb.get, names)) for verb in verbs}) >= 4 * 3 * 2 * 2 - 1


@pytest.mark.parametrize("read", SAMPLES)
def test_a_sample_says_that_it_is_model_labelled(read):
    assert any("model-labelled" in comment for comment in read()[0].comments)


@pytest.mark.parametrize("name", [demo.SAMPLE, demo.EVERYDAY, demo.EVERYDAY_TEST])
@pytest.mark.slow
def test_a_sample_passes_the_official_validator(name):
    validator = Path(sys.executable).with_name("udvalidate")
    command = [validator, "--lang", "el", "--level", "2", str(files(demo) / name)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_no_sentence_comes_from_the_greek_treebank():
    treebank = "".join(
        corpus_file(f"UD_Greek-GDT/el_gdt-ud-{part}.conllu").read_text(encoding="utf-8")
        for part in ("train", "dev", "test")
    )
    assert [s.text for s in demo.sentences() if s.text.rstrip(".;!") in treebank] == []
    assert [s.text for s in everything() if f"# text = {s.text}\n" in treebank] == []
