import itertools
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pytest

import geiton
from geiton import GeitonError, Sentence, Settings, Tagger, formats
from tests.needs import package

TEXT = "😀 Πάω στην Πάτρα.\r\nΗ γάτα κοιμάται."


@pytest.fixture(scope="module")
def tagger(sample_model):
    return Tagger.from_bytes(sample_model)


@pytest.fixture(scope="module")
def entity_tagger():
    corpus = [
        Sentence.of(["Μένω", "στη", *place.split(), "."], ["O", "O", "B-LOC", "I-LOC", "O"])
        for place in ("Νέα Υόρκη", "Νέα Σμύρνη", "Νέα Μάκρη")
    ]
    return Tagger.fit(corpus, Settings(language="el", task="entities"))


def test_generators_and_sentences_are_tagged_like_lists(tagger):
    words = [["Η", "γάτα"], ["Ναι"]]
    expected = tagger.tag(words)
    assert tagger.tag(iter(forms) for forms in words) == expected
    assert tagger.tag(map(Sentence.of, words)) == expected
    assert tagger.predict(map(Sentence.of, words)).chosen() == [
        [w.tag for w in s] for s in expected
    ]


def test_a_token_that_another_tokenizer_left_whole_is_tagged_as_its_words(tagger):
    whole, cut = tagger.tag([["Πάω", "στο", "σπίτι"], ["Πάω", "σ", "το", "σπίτι"]])
    assert [word.form for word in whole] == ["Πάω", "στο", "σπίτι"]
    assert (whole[1].upos, whole[1].lemma) == ("ADP", "σε")
    assert [word.tag for word in (whole[0], *whole[1].parts, whole[2])] == [w.tag for w in cut]


def test_a_document_has_offsets_and_lemmas(tagger):
    document = tagger.annotate(TEXT)
    assert len(document.sentences) == 2
    assert all(TEXT[w.start : w.end] == (w.token or w.form) for w in document.words)
    assert [word.lemma for word in document.words[-4:-2]] == ["ο", "γάτα"]


def test_a_document_has_entities(entity_tagger):
    (entity,) = entity_tagger.annotate("Μένω στη Νέα Σμύρνη.").entities
    assert (entity.text, entity.label, entity.start) == ("Νέα Σμύρνη", "LOC", 9)


def test_pipe_keeps_order_ids_and_empty_texts(tagger):
    texts = [{"id": "a b", "text": TEXT, "year": 1999}, "", "Ναι."] * 400
    documents = list(tagger.pipe(iter(texts)))
    assert [len(document.sentences) for document in documents] == [2, 0, 1] * 400
    assert documents[-3].to_dict().keys() == {"id", "year", "generator", "sentences"}
    written = documents[-3].to_conllu()
    assert written.startswith("# newdoc id = a b\n# meta::year = 1999\n")
    again = formats.read(written.encode(), "a.conllu", tagger.settings, as_="labels")
    assert [sentence.sent_id for sentence in again] == ["a-b-1", "a-b-2"]
    assert [lemma for s in again for lemma in s.lemmas] == [w.lemma for w in documents[0].words]


def test_pipe_reads_no_further_than_it_must(tagger):
    assert next(tagger.pipe(itertools.repeat("Ναι."))).text == "Ναι."


@pytest.mark.parametrize(
    ("texts", "cause"),
    [("Ναι.", "annotate"), (["Ναι.", float("nan")], "Text 2 is nan"), ([{"id": 1}], "Text 1")],
)
def test_what_is_no_text_is_named(tagger, texts, cause):
    with pytest.raises(GeitonError, match=cause):
        list(tagger.pipe(texts))


def test_a_notebook_shows_text_as_text(tagger):
    shown = tagger.annotate("<script>alert(1)</script> γάτα")._repr_html_()
    assert "<script" not in shown
    assert "γάτα" in shown


def test_a_data_frame_is_tagged_by_its_rows(tagger):
    frame = package("pandas").DataFrame({"id": [7, 8], "text": ["Η γάτα.", None], "n": [1.5, None]})
    found = [(d.id, len(d.words), d.metadata) for d in tagger.pipe(frame)]
    assert found == [(7, 3, {"n": 1.5}), (8, 0, {"n": None})]
    for table in (frame.rename(columns={"text": "body"}), {"text": ["Ναι."]}):
        with pytest.raises(geiton.GeitonError, match="Give its column of texts"):
            tagger.pipe(table)


def test_a_document_becomes_a_data_frame(tagger):
    pandas = package("pandas")
    texts = [{"id": 1, "text": "Η γάτα."}, {"id": 2, "text": ""}, {"id": 3, "text": "Ναι"}]
    frame = pandas.concat(document.to_pandas() for document in tagger.pipe(texts))
    assert frame["id"].tolist() == [1, 1, 1, 3]
    assert frame["lemma"].tolist()[:2] == ["ο", "γάτα"]


@pytest.mark.slow
def test_a_tagger_and_its_documents_cross_to_other_processes(tagger):
    amended = tagger.amend([Sentence.of(["Ζορμπάς"], ["INTJ"], ["ζορ"])])
    assert pickle.loads(pickle.dumps(amended)).tag([["Ζορμπάς"]]) == amended.tag([["Ζορμπάς"]])
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        (document,) = pool.map(amended.annotate, ["Ζορμπάς"])
    assert (document.words[0].tag, document.words[0].lemma) == ("INTJ", "ζορ")


def test_spacy_and_the_library_take_entities_from_the_same_layer(tmp_path):
    nlp, words = package("spacy").blank("el"), ["Μένω", "στη", "Σμύρνη"]
    sentence = Sentence.of(
        words, ["VERB", "ADP", "PROPN"], entities=["O", "O", "B-LOC"], chunk=["O", "B-PP", "I-PP"]
    )
    tagger = Tagger.fit([sentence], Settings(layers=(geiton.Layer("chunk", "span"),)), quick=True)
    tagger.save(tmp_path / "model")
    nlp.add_pipe("geiton", config={"model": str(tmp_path / "model")})
    assert [(span.text, span.label_) for span in nlp(sentence.text).ents] == [("Σμύρνη", "LOC")]
    assert [entity.label for entity in tagger.annotate(sentence.text).entities] == ["LOC"]


def test_spacy_finds_the_component_and_saves_the_model_with_it(tagger, entity_tagger, tmp_path):
    spacy = package("spacy")
    nlp = spacy.blank("el")
    for name, model in (("morphology", tagger), ("entities", entity_tagger)):
        model.save(tmp_path / name)
        nlp.add_pipe("geiton", name, config={"model": str(tmp_path / name)})
    nlp.to_disk(tmp_path / "pipeline")
    for name in nlp.pipe_names:
        (tmp_path / name).unlink()
    text = "Η γάτα  κοιμάται.\n\nΜένω στη Νέα Σμύρνη."
    doc, empty = spacy.load(tmp_path / "pipeline").pipe([text, ""])
    assert (doc.text, len(empty), len(list(doc.sents))) == (text, 0, 2)
    assert (doc[1].pos_, doc[1].lemma_, doc[1].morph.get("Gender")) == ("NOUN", "γάτα", ["Fem"])
    assert doc[1]._.geiton_confidence > 0.5
    assert [(token.pos_, token.lemma_) for token in doc if token.text == "στη"] == [("ADP", "σε")]
    assert (doc.ents[-1].text, doc.ents[-1].label_) == ("Νέα Σμύρνη", "LOC")


def test_a_ready_model_that_is_not_built_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("GEITON_MODELS", str(tmp_path))
    with pytest.raises(GeitonError, match="geiton download el"):
        geiton.load("el")
