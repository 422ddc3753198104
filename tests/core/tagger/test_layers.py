"""Several layers in one tagger."""

import pickle

import pytest

from geiton import Layer, Sentence, Settings, Tagger, evaluate, formats
from geiton.document import Document
from geiton.errors import InvalidInputError
from geiton.settings import read_settings
from tests.fixtures import GREEK
from tests.layered import as_names, with_chunks, with_xpos

TEXT = "Η Μαρία πήγε στην Πάτρα."
CLASSIC = Settings(language="el", engine="classic")


@pytest.fixture(scope="module")
def corpus(sample):
    return [*map(with_xpos, sample[:150]), *map(as_names, sample[100:250])]


@pytest.fixture(scope="module")
def tagger(corpus):
    return Tagger.from_bytes(Tagger.fit(corpus, GREEK, quick=True).to_bytes())


@pytest.mark.slow
def test_each_layer_is_learned_from_the_sentences_that_have_it(tagger, sample):
    assert sorted(tagger.layers) == ["entities", "lemmas", "morphology", "xpos"]
    assert (tagger.layers[0], tagger.examples) == (
        "morphology",
        sum(s.labelled for s in sample[:150]),
    )
    gold = [*map(with_xpos, sample[250:]), *map(as_names, sample[250:])]
    scores = evaluate(tagger, gold)
    assert scores.accuracy == scores.layers["morphology"].accuracy
    assert scores.layers["xpos"].accuracy > 0.8
    assert scores.layers["entities"].spans.f1 > 0.5


def test_all_layers_share_the_main_layers_words_and_offsets(tagger):
    document = tagger.annotate(TEXT)
    assert [word.form for word in document.words] == [
        "Η",
        "Μαρία",
        "πήγε",
        "σ",
        "την",
        "Πάτρα",
        ".",
    ]
    assert [(e.text, e.start) for e in document.entities] == [("Μαρία", 2), ("Πάτρα", 18)]
    name = document.words[1]
    assert (name.upos, name.xpos, name.entity, name.lemma) == ("PROPN", "Pr", "B-NAME", "Μαρία")


def test_each_layer_has_its_confidence_and_the_neighbours_that_voted(tagger):
    word = tagger.annotate(TEXT, neighbors=32).words[1]
    for label, confidence, voters in (
        (word.tag, word.confidence, word.neighbors),
        (word.xpos, word.xpos_confidence, word.xpos_neighbors),
        (word.entity, word.entity_confidence, word.entity_neighbors),
    ):
        assert 0.3 < confidence <= 1
        assert sum(voter.vote for voter in voters) == pytest.approx(1, abs=1e-3)
        assert sum(voter.vote for voter in voters if voter.tag == label) > 0.5


def test_only_the_layers_asked_for_are_worked_out(tagger, monkeypatch):
    expected = tagger.annotate(TEXT).entities
    monkeypatch.setattr(tagger.predictors["morphology"], "predict", pytest.fail)
    document = tagger.annotate(TEXT, layers=["entities"])
    assert document.entities == expected
    assert {(word.upos, word.lemma, word.xpos) for word in document.words} == {(None, None, None)}
    with pytest.raises(InvalidInputError, match=r"no layer 'syntax'\. Choose from morphology"):
        tagger.annotate(TEXT, layers=["syntax"])


def test_a_files_own_annotations_stay_unless_layers_names_them(tagger):
    row = "1\tΜαρία\tμαριώ\tNOUN\tOwn\t_\t0\troot\t_\tNER=B-OWN\n\n"
    documents = list(formats.read_documents(row.encode(), "a.conllu", GREEK, labels=False))

    def cells(**options):
        written = "".join(formats.write(tagger.pipe(documents, **options)))
        return written.splitlines()[-2].split("\t")

    kept, replaced = cells(), cells(layers=["xpos", "entities"])
    assert [kept[n] for n in (2, 3, 4, 7, 9)] == ["μαριώ", "PROPN", "Own", "root", "NER=B-OWN"]
    assert [replaced[n] for n in (2, 3, 4, 7, 9)] == ["μαριώ", "NOUN", "Pr", "root", "NER=B-NAME"]


def test_a_correction_in_one_layer_leaves_the_others(tagger):
    words = ["Ήρθε", "στο", "Ζάλογγο"]
    amended = tagger.amend([Sentence.of(words, entities=["O", "O", "B-PLACE"])])
    before, after = (each.annotate(" ".join(words)).words for each in (tagger, amended))
    assert [word.entity for word in after] == ["O", "O", "O", "B-PLACE"]
    assert [(w.tag, w.xpos) for w in after] == [(w.tag, w.xpos) for w in before]
    renamed = tagger.renamed({"B-NAME": "B-PER"}, "entities")
    assert renamed.annotate(TEXT).entities[0].label == "PER"


def test_a_kept_layer_is_not_fitted_again(tagger, corpus):
    again = Tagger.fit(corpus[:20], CLASSIC, keep=tagger.only("entities"))
    assert again.predictors["entities"] is tagger.predictors["entities"]
    assert Tagger.from_bytes(again.to_bytes()).annotate(TEXT).entities


def test_lemmas_alone_make_a_model(sample):
    lemmatised = [each.unlabelled().with_lemmas(each.lemmas) for each in sample[:200]]
    tagger = Tagger.from_bytes(Tagger.fit(lemmatised, GREEK).to_bytes())
    assert tagger.layers == ("lemmas",)
    assert evaluate(tagger, sample[200:]).lemmas.accuracy > 0.75
    assert tagger.annotate("Τα παιδιά").to_conllu().splitlines()[-2].split("\t")[2:4] == [
        "παιδί",
        "_",
    ]


def test_settings_limit_the_layers(corpus):
    settings = Settings(language="el", engine="classic", layers=("morphology", "entities"))
    assert Tagger.fit(corpus, settings).layers == ("morphology", "entities")


def test_upos_is_learned_from_sentences_that_were_read_for_morphology(sample):
    tagger = Tagger.fit(sample[:50], Settings(task="upos", engine="classic"))
    assert (tagger.layers, "NOUN" in tagger.tags) == (("upos", "lemmas"), True)
    assert evaluate(tagger, sample[:50]).accuracy > 0.99


def test_a_layer_of_a_new_name_takes_a_setting_and_no_code(sample):
    settings = read_settings({"engine": "classic", "layers": [{"name": "chunk", "kind": "span"}]})
    documents = [Document("a", tuple(map(with_chunks, sample[:100])))]
    written = "".join(formats.write_documents(documents, settings))
    tagger = Tagger.fit(formats.read(written.encode(), "a.conllu", settings), settings)
    document = Tagger.from_bytes(tagger.to_bytes()).annotate("Η γάτα τρώει.")
    assert [word.chunk for word in document.words] == ["B-NP", "I-NP", "O", "O"]
    assert "\tchunk=B-NP\n" in document.to_conllu()
    assert document.to_dicts()[0]["chunk_confidence"] > 0.5
    assert pickle.loads(pickle.dumps(document.words)) == document.words


@pytest.mark.parametrize("name", ["tag", "Chunk", "lemmas", "a b", "class", "x_confidence"])
def test_a_name_that_would_clash_is_refused(name):
    with pytest.raises(InvalidInputError, match="cannot name a layer"):
        Settings(layers=(Layer(name),))
