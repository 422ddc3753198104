"""A sentence that was taken out is in no later neighbour and in no later model file."""

import zipfile
from pathlib import Path

import pytest
from msgspec import structs

from geiton import Sentence, Tagger, demo, modelfile
from geiton.document import normalised_key
from tests.core.tagger.conftest import GREEK, words_of

FORMS = ["Ο", "Ζορμπάς", "χρωστάει", "εκατομμύρια", "."]
UPOS = ["DET", "PROPN", "VERB", "NOUN", "PUNCT"]
SECRET = Sentence.of(
    FORMS, UPOS, ["ο", "Ζορμπάς", "χρωστώ", "εκατομμύριο", "."], entities=["O", "B-PER", *"OOO"]
).with_labels("xpos", UPOS)
TELLING = "ορμπ", "χρωστ", "εκατομμ"


def traces(tagger):
    parts = modelfile.unpack(tagger.to_bytes(), "the model").arrays
    return {name for name in parts for text in TELLING if text.encode() in parts[name].tobytes()}


def neighbours(tagger):
    [words] = tagger.tag([FORMS], neighbors=100)
    return repr([(w.neighbors, w.lemma_neighbors) for w in words])


@pytest.fixture(scope="module")
def others(seen):
    return [
        s.with_labels("xpos", [tag.split("|")[0] for tag in s.tags]).with_labels(
            "entities", ["B-PER" if tag.startswith("PROPN") else "O" for tag in s.tags]
        )
        for s in seen[:30]
    ]


@pytest.mark.parametrize("engine", ["learned", "classic"])
def test_no_trace_of_its_text_stays_however_it_came(engine, others, unseen):
    settings = structs.replace(GREEK, engine=engine)
    fitted = Tagger.fit([*others, SECRET], settings, quick=True)
    corrected = fitted.amend([SECRET.with_tags(["PRON", *UPOS[1:]]).with_lemmas(FORMS)])
    answered = Tagger.fit(others, settings, quick=True).amend([SECRET])
    for tagger in (fitted, corrected, answered, fitted.renamed({"DET": "ART"})):
        assert tagger.holds([SECRET, others[0], unseen[0]]) == [True, True, False]
        assert {name.split("/")[1] for name in traces(tagger)} == set(tagger.layers)
        assert "Ζορμπάς" in neighbours(tagger)
        without = tagger.amend([SECRET.unlabelled()])
        loaded = Tagger.from_bytes(without.to_bytes())
        assert not traces(without)
        assert loaded.tag(words_of(unseen), neighbors=2) == without.tag(
            words_of(unseen), neighbors=2
        )
        for version in (without, loaded):
            assert version.holds([SECRET, others[0]]) == [False, True]
            assert "Ζορμπάς" not in neighbours(version)
            assert version.seen([SECRET]) == [engine == "learned" and tagger is not answered]


def test_the_encoder_loses_the_features_that_only_its_words_had(others):
    def features(tagger):
        parts = modelfile.unpack(tagger.to_bytes(), "the model")
        return set(parts.arrays["layers/morphology/engine/features"].tolist())

    fitted = Tagger.fit([*others, SECRET], GREEK, quick=True)
    of_spelling = fitted.engine._encoder.featuriser.of_spelling
    kept = features(fitted.amend([SECRET.unlabelled()]))
    common = set(of_spelling([form for each in others for form in each.forms]).ravel().tolist())
    own = set(of_spelling(FORMS).ravel().tolist()) - common
    assert own & features(fitted) == features(fitted) - kept != set()


def test_a_model_that_has_lost_every_sentence_can_be_saved_and_taught_again(others):
    empty = Tagger.fit([SECRET], GREEK, quick=True).amend([SECRET.unlabelled()])
    assert not traces(empty)
    taught = Tagger.from_bytes(empty.to_bytes()).amend(others[:1])
    assert taught.examples == others[0].labelled
    assert tuple(word.tag for word in taught.tag(others[:1])[0]) == others[0].tags


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_a_file_of_an_earlier_format_knows_its_sentences_and_can_lose_them(name):
    with zipfile.ZipFile(Path(__file__).parents[2] / "stored" / name / "backup.zip") as archive:
        files = [
            data for data in map(archive.read, archive.namelist()) if data[:8] == modelfile.MAGIC
        ]
    assert files
    for tagger in map(Tagger.from_bytes, files):
        first = tagger.fitted.memory.records()[0]
        assert tagger.seen([first.forms, FORMS]) == [True, False]
        if tagger.has_lemmas:
            assert normalised_key(first.forms) in tagger.predictors["lemmas"].seen_keys()
        without = tagger.amend([Sentence.of(first.forms)])
        parts = modelfile.unpack(without.to_bytes(), name).arrays.values()
        assert not any(first.text.encode() in part.tobytes() for part in parts)
        assert Tagger.from_bytes(without.to_bytes()).examples == without.examples < tagger.examples


def test_the_words_of_raw_text_are_not_spelled_out(others):
    text = [sentence.unlabelled() for sentence in demo.everyday()]
    tagger = Tagger.fit([*others, *text, SECRET.unlabelled()], GREEK, quick=True)
    assert tagger.lexicon.has(FORMS).all()
    assert not traces(tagger)
