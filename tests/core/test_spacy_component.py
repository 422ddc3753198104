import random
import subprocess
import sys

import pytest

from geiton.limits import MAX_SENTENCE_WORDS
from tests import trees
from tests.core.formats.test_syntax import is_tree
from tests.needs import package

spacy = package("spacy")
TEXT = "Η Μαρία βλέπει τον μικρό σκύλο από την Πάτρα. Τον Νίκο ακούει η γάτα."


@pytest.fixture(scope="module")
def config(parser_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("spacy") / "model"
    path.write_bytes(parser_model)
    return {"model": str(path)}


@pytest.fixture
def nlp(config):
    nlp = spacy.blank("el")
    nlp.add_pipe("geiton", config=config)
    return nlp


def arcs(tokens):
    return [(token.head.i, token.dep_) for token in tokens]


def has_trees(doc):
    heads = ([0 if t.head == t else t.head.i - s.start + 1 for t in s] for s in doc.sents)
    return all(map(is_tree, heads))


def test_sentences_start_where_they_do_in_the_text_as_sent(nlp):
    doc = nlp("Ψωμί &amp; τυ-\nρί. <br> Η γάτα τρώει.")
    assert [sentence[0].text for sentence in doc.sents] == ["Ψωμί", "Η"]


@pytest.mark.parametrize("language", ["el", "en", "xx"])
def test_noun_chunks_are_the_librarys_in_any_language(config, language):
    nlp = spacy.blank(language)
    tagger = nlp.add_pipe("geiton", config=config).tagger
    doc, wanted = nlp(TEXT), [phrase.text for phrase in tagger.annotate(TEXT).noun_phrases]
    assert [chunk.text for chunk in doc.noun_chunks] == wanted
    assert [chunk.text for chunk in list(doc.sents)[1].noun_chunks] == ["Τον Νίκο", "η γάτα"]
    assert [chunk.text for chunk in doc[1:6].noun_chunks] == ["τον μικρό σκύλο"]


def test_displacy_draws_the_arcs_and_the_entities(nlp):
    doc = nlp(TEXT)
    assert spacy.displacy.render(doc, "dep", jupyter=False).count(">nsubj</textPath>") == 2
    assert spacy.displacy.render(doc, "ent", jupyter=False).count(">PERSON</span>") == 2
    assert doc[1]._.geiton_syntax_confidence > 0.5


def test_every_sentence_is_one_tree_whatever_its_spaces(nlp):
    pieces, choose = ["Η", "γάτα", "στην", "βλέπει", ".", " ", "\n\n", "\t", "😀"], random.Random(0)
    texts = [" ".join(choose.choices(pieces, k=choose.randrange(12))) for _ in range(200)]
    for text, doc in zip(texts, nlp.pipe(texts), strict=True):
        assert doc.text == text
        assert has_trees(doc), text
        assert not any(chunk[0].is_space or chunk[-1].is_space for chunk in doc.noun_chunks)


def test_a_long_url_or_an_endless_sentence_does_not_end_the_pipe(nlp):
    url = "https://example.org/" + "a" * 5_000
    endless = spacy.tokens.Doc(nlp.vocab, ["γάτα"] * (MAX_SENTENCE_WORDS + 2))
    endless[1].is_sent_start = False
    long, cut, after = nlp.pipe([f"Η Μαρία βλέπει {url} . Τον Νίκο ακούει η γάτα.", endless, TEXT])
    assert (long[3].text, long[-2].dep_, len(list(long.sents))) == (url, "nsubj", 2)
    assert [token.dep_ for token in cut].count("ROOT") == 1
    assert arcs(after) == arcs(nlp(TEXT))


def test_a_parse_and_entities_that_a_document_has_stay(nlp):
    given = {"heads": [0, 0, 0], "deps": ["ROOT", "dep", "dep"], "ents": ["O", "B-SAINT", "O"]}
    doc = nlp(spacy.tokens.Doc(nlp.vocab, ["Η", "Μαρία", "βλέπει"], **given))
    assert arcs(doc) == list(zip(given["heads"], given["deps"], strict=True))
    assert ([span.label_ for span in doc.ents], doc[1].pos_) == (["SAINT"], "PROPN")


@pytest.mark.parametrize("place", ["first", "last"])
def test_the_pipelines_own_parser_is_left_alone(config, place):
    nlp = spacy.blank("el")
    nlp.add_pipe("parser").add_label("own")
    nlp.initialize()
    alone = nlp(TEXT)
    nlp.add_pipe("geiton", config=config, **{place: True})
    assert (arcs(nlp(TEXT)), nlp(TEXT)[1].pos_) == (arcs(alone), "PROPN")
    with nlp.select_pipes(disable="parser"):
        assert nlp(TEXT)[1].dep_ == "nsubj"


def test_spacy_scores_what_the_component_sets(nlp):
    def example(sentence, spoiled):
        heads, relations = zip(*(arc.split(":") for arc in sentence.labels("syntax")), strict=True)
        renamed = {"root": "ROOT", spoiled: "dep"}
        gold = spacy.tokens.Doc(
            nlp.vocab,
            list(sentence.forms),
            pos=[tag.partition("|")[0] for tag in sentence.tags],
            morphs=[tag.partition("|")[2] for tag in sentence.tags],
            lemmas=list(sentence.lemmas),
            heads=[int(head) - 1 if head != "0" else word for word, head in enumerate(heads)],
            deps=[renamed.get(relation, relation) for relation in relations],
            ents=list(sentence.labels("entities")),
        )
        return spacy.training.Example(nlp.make_doc(gold.text), gold)

    right, wrong = (nlp.evaluate([example(s, r) for s in trees.treebank(10)]) for r in ("", "det"))
    names = ["pos_acc", "morph_acc", "lemma_acc", "dep_uas", "dep_las", "ents_f"]
    assert all(right[name] > 0.9 for name in names), right
    assert wrong["dep_las"] < 0.7 < wrong["dep_uas"]


def test_other_spacy_programs_do_not_import_numba():
    program = "import spacy, sys; spacy.blank('el'); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "geiton.spacy_component" in imported
    assert "numba" not in imported
