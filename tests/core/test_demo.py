import re
import subprocess
import sys
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import pytest

from benchmarks import genres
from geiton import Sentence, Settings, Tagger, demo, labels, read_file
from tests.needs import corpus_file


def genre_text():
    return [sentence for part in demo.genres_test().values() for sentence in part]


SAMPLES = [demo.sentences, demo.everyday, demo.everyday_test, genre_text]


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


def words_of(sentences):
    return [word for s in sentences for word in zip(s.forms, s.tags, s.lemmas, strict=True)]


@pytest.mark.parametrize(
    ("form", "tag", "lemma", "least"),
    [
        (r".+(το|τα|τον|την|του|της|μου)", r"VERB.*Mood=Imp.*", r".+ω", 80),
        (r"\w+['’]|['’]\w+", r"VERB.*", r"\w+", 20),
        (r"[Α-Ω]{2,}", r"NOUN\|Abbr=Yes", r"[Α-Ω]+", 25),
        (r"\d+[α-ω]+", r"ADJ.*NumType=Ord.*", r"\d+ος", 12),
        (r"\w+-\w+", r"NOUN.*", r"\w+-\w+", 15),
        (r"[#@]\w+", r"SYM", r"[#@]\w+", 15),
    ],
    ids=["glued clitics", "elided verbs", "acronyms", "ordinals", "compounds", "hashtags"],
)
def test_the_everyday_sample_has_many_words_of_the_kinds_that_news_lacks(form, tag, lemma, least):
    words = words_of(demo.everyday())
    assert len({w[0] for w in words if all(map(re.fullmatch, (form, tag, lemma), w))}) >= least


def test_addresses_handles_and_hashtags_have_one_tag_and_are_their_own_lemma():
    words = [w for w in words_of(everything()) if re.match(r"[#@]\w|www\.|https?:", w[0])]
    assert {(tag, lemma == form) for form, tag, lemma in words} == {("SYM", True)}


def test_each_genre_has_500_words_beside_its_punctuation():
    sizes = {
        genre: sum(tag != "PUNCT" for _, tag, _ in words_of(sentences))
        for genre, sentences in demo.genres_test().items()
    }
    assert list(sizes) == ["reviews", "tweets", "laws", "polytonic"]
    assert min(sizes.values()) >= 500


def test_polytonic_words_have_monotonic_lemmas():
    is_polytonic = re.compile("[\u1f00-\u1fff]").search
    forms, _, lemmas = zip(*words_of(demo.genres_test()["polytonic"]), strict=True)
    assert len(list(filter(is_polytonic, forms))) > 300
    assert list(filter(is_polytonic, lemmas)) == []


def test_the_genre_benchmark_counts_a_word_that_is_cut_otherwise_as_wrong():
    sample = demo.sentences()
    tagger = Tagger.fit(sample, Settings(language="el"), quick=True)
    [learned] = [s for s in sample if s.text == "Η γάτα κοιμάται πάνω στον καναπέ."]
    uncut = Sentence.of(["Η", "γάτα."], lemmas=learned.lemmas[:2], morphology=learned.tags[:2])
    rows = {r[:2]: r[2:] for r in genres.rows(tagger, {"learned": [learned], "uncut": [uncut]})}
    assert rows["learned", "gold words"] == ("8", "100.00", "100.00", "100.00", "0", "")
    assert rows["learned", "raw text"] == rows["learned", "gold words"]
    assert rows["uncut", "raw text"] == ("2", "50.00", "50.00", "50.00", "1", "0.00")
    assert rows["all", "raw text"][:4] == ("10", "90.00", "90.00", "90.00")


@pytest.mark.parametrize("read", SAMPLES)
def test_a_sample_says_that_it_is_model_labelled(read):
    assert any("model-labelled" in comment for comment in read()[0].comments)


@pytest.mark.parametrize("name", [demo.SAMPLE, demo.EVERYDAY, demo.EVERYDAY_TEST, demo.GENRES_TEST])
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


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *(f"UD_Greek-GDT/el_gdt-ud-{part}.conllu" for part in ("train", "dev")),
        "UD_Greek-GUD/el_gud-ud-train.conllu",
        *(f"elNER4/{part}.iob2.gz" for part in ("train", "dev")),
    ],
)
def test_the_genre_text_shares_no_sentence_with_a_corpus_of_the_ready_model(name):
    corpus = read_file(corpus_file(name), Settings(language="el"), labels=False)
    keys = {sentence.key for sentence in corpus}
    assert [s.text for s in genre_text() if s.key in keys] == []
