import re
import sys
from functools import cache
from xml.etree import ElementTree

import pytest

from geiton_server.storage.tools import Stamps
from geiton_service.integrations.inception import routes
from geiton_service.integrations.inception.documents import PREDICTED, SENTENCE, TOKEN
from geiton_service.integrations.inception.routes import ENTITY, FEATURES, LEMMA, POS
from tests import needs
from tests.fixtures import as_conllu
from tests.service.integrations.helpers import (
    ENTITY_TEXT,
    TEXT,
    corpus,
    labelled,
    revision,
    span_of,
    token,
)

cassis = needs.package("cassis")
CUSTOM, SHAPE = "webanno.custom.Word", "webanno.custom.Spelling"
FEATURE_OF = {
    POS: "coarseValue",
    FEATURES: "value",
    ENTITY: "value",
    CUSTOM: "case",
    SHAPE: "Shape",
    LEMMA: "value",
}


@cache
def type_system(with_scores=True):
    """The types that matter here, with the features that INCEpTION adds for a recommender."""
    types = cassis.TypeSystem()
    for name in (SENTENCE, TOKEN):
        types.create_type(name)
    for name, feature in FEATURE_OF.items():
        layer = types.create_type(name)
        types.create_feature(layer, feature, "uima.cas.String")
        types.create_feature(layer, PREDICTED, "uima.cas.Boolean")
        if with_scores:
            types.create_feature(layer, f"{feature}_score", "uima.cas.Double")
            types.create_feature(layer, f"{feature}_score_explanation", "uima.cas.String")
    return types


def xmi(layer, *annotations, text=TEXT):
    types = type_system()
    cas = cassis.Cas(types, sofa_string=text)
    for name, pattern in ((SENTENCE, r"[^\r\n]+"), (TOKEN, r"\w+|\S")):
        for found in re.finditer(pattern, text):
            cas.add(types.get_type(name)(begin=found.start(), end=found.end()))
    for part, value in annotations:
        begin, end = span_of(text, part)
        cas.add(types.get_type(layer)(begin=begin, end=end, **{FEATURE_OF[layer]: value}))
    return cas.to_xmi()


def call(layer, *, types=None, **metadata):
    metadata = {"layer": layer, "feature": FEATURE_OF[layer], "projectId": 3, **metadata}
    return {"typeSystem": (types or type_system()).to_xml(), "metadata": metadata}


def predict(api, model, layer, *, text=TEXT, front="", tagsets=None, **options):
    """Give the suggestions by the text that they cover, read without cassis in UTF-16 units."""
    body = call(layer, **options) | {"document": {"xmi": xmi(layer, text=text)}, "tagsets": tagsets}
    reply = api.post(f"{front}/integrations/inception/{model}/predict", body)
    root, found = ElementTree.fromstring(reply["document"].encode()), {}
    members = root.find("{*}View").get("members").split()
    for tag in root.iterfind(f"*[@{PREDICTED}='true']"):
        assert tag.get("{http://www.omg.org/XMI}id") in members
        units = text.encode("utf-16-le")[2 * int(tag.get("begin")) : 2 * int(tag.get("end"))]
        found.setdefault(units.decode("utf-16-le"), []).append(tag.attrib)
    return found


def train(api, model, layer, *annotations, text=TEXT, user="eleni", front="", status=204):
    documents = [{"xmi": xmi(layer, *annotations, text=text), "documentId": 8, "userId": user}]
    body = call(layer) | {"documents": documents}
    return api.post(f"{front}/integrations/inception/{model}/train", body, status=status)


def test_each_token_gets_its_part_of_speech_with_a_score_and_a_runner_up(service, el):
    found = predict(service, el, POS, range={"begin": 0, "end": 3})
    assert [found[word][0]["coarseValue"] for word in ("Η", "γάτα")] == ["DET", "NOUN"]
    best, runner_up = found["Καλημέρα"]
    assert best["coarseValue"] != runner_up["coarseValue"]
    assert 0 <= float(runner_up["coarseValue_score"]) <= 1 - float(best["coarseValue_score"]) + 1e-3
    body = {"sentences": [["Η", "γάτα", "κοιμάται", "σ", "την", "αυλή", "."]], "neighbors": 3}
    voters = service.post(f"/v1/models/{el}/tag", body)["sentences"][0]["words"][1]["neighbors"]
    explanation = found["γάτα"][0]["coarseValue_score_explanation"]
    assert re.findall(r"\[(.*?)\]", explanation) == [voter["form"] for voter in voters] != []


def test_a_multiword_token_gets_joined_labels_or_sub_spans(service, el):
    assert predict(service, el, POS)["στην"][0]["coarseValue"] == "ADP+DET"
    assert predict(service, el, FEATURES)["στην"][0]["value"].startswith("_+Case=Acc|")
    found = predict(service, el, POS, anchoringMode="characters")
    assert [found[word][0]["coarseValue"] for word in ("σ", "την")] == ["ADP", "DET"]


def test_a_token_that_is_broken_at_a_lines_end_is_labelled_in_its_place(service, el):
    text, types = "😀 Η γά-\nτα &amp; σ-\nτην αυλή", type_system()
    cas = cassis.Cas(types, sofa_string=text)
    cas.add(types.get_type(SENTENCE)(begin=0, end=len(text)))
    for found in re.finditer("[^ ]+", text):
        cas.add(types.get_type(TOKEN)(begin=found.start(), end=found.end()))
    body = call(POS, anchoringMode="characters") | {"document": {"xmi": cas.to_xmi()}}
    reply = service.post(f"/integrations/inception/{el}/predict", body)
    suggested = cassis.load_cas_from_xmi(reply["document"], typesystem=types).select(POS)
    pairs = {(each.get_covered_text(), each.coarseValue) for each in suggested}
    assert pairs >= {("γά-\nτα", "NOUN"), ("σ", "ADP"), ("την", "DET")}
    begin, end = span_of(text, "γά-\nτα")
    cas.add(types.get_type(POS)(begin=begin, end=end, coarseValue="ADJ"))
    documents = [{"xmi": cas.to_xmi(), "documentId": 8, "userId": "eleni"}]
    service.post(
        f"/integrations/inception/{el}/train", call(POS) | {"documents": documents}, status=204
    )
    assert list(labelled(service, el)) == ["γάτα"]


def test_the_lemma_layer_gets_lemmas(service, el):
    found = predict(service, el, LEMMA)
    assert [found[word][0]["value"] for word in ("Η", "γάτα", "στην")] == ["ο", "γάτα", "σε+ο"]
    assert "→ ο" in found["Η"][0]["value_score_explanation"]


def test_a_corrected_lemma_is_learned_and_one_that_fits_no_word_is_reported(service, el):
    reply = train(service, el, LEMMA, ("γάτα", "γάτος"), ("στην", "σε"), status=200)
    assert [span["text"] for span in reply["unplaced"]] == ["στην"]
    service.work("answers")
    found = predict(service, el, LEMMA, text="Η γάτα τρώει στην αυλή.")
    assert [found[word][0]["value"] for word in ("γάτα", "στην")] == ["γάτος", "σε+ο"]


def test_the_reply_is_the_document_with_suggestions_added(service, el):
    body = call(POS) | {"document": {"xmi": xmi(ENTITY, ("γάτα", "PER"))}}
    reply = service.post(f"/integrations/inception/{el}/predict", body)
    cas = cassis.load_cas_from_xmi(reply["document"], typesystem=type_system())
    assert [found.get_covered_text() for found in cas.select(ENTITY)] == ["γάτα"]
    suggested = {(found.get_covered_text(), found.coarseValue) for found in cas.select(POS)}
    assert ("γάτα", "NOUN") in suggested


def test_features_are_suggested_whole_or_one_by_one(service, el):
    found = predict(service, el, FEATURES)
    assert (found["γάτα"][0]["value"], "." in found) == ("Case=Nom|Gender=Fem|Number=Sing", False)
    assert predict(service, el, CUSTOM)["αυλή"][0]["case"] == "Acc"


def test_only_values_of_the_layers_tagset_are_suggested(service, el):
    tagsets = [{"tags": [{"tag": "NOUN"}], "targets": [{"type": POS, "feature": "coarseValue"}]}]
    found = predict(service, el, POS, tagsets=tagsets)
    assert {s["coarseValue"] for suggestions in found.values() for s in suggestions} == {"NOUN"}


def test_scores_are_left_out_where_they_are_not_declared(service, el):
    best = predict(service, el, POS, types=type_system(with_scores=False))["γάτα"][0]
    assert (best["coarseValue"], "coarseValue_score" in best) == ("NOUN", False)


def test_entities_are_suggested_as_spans(service, ner):
    found = predict(service, ner, ENTITY, text=ENTITY_TEXT)
    assert [found[part][0]["value"] for part in ("Μαρία Νικολάου", "Πάτρα")] == ["PER", "LOC"]


def test_two_recommenders_make_whole_tags_together(service, el):
    train(service, el, POS, ("γάτα", "NOUN"), ("στην", "ADP+DET"))
    assert labelled(service, el) == {"γάτα": "NOUN|*", "σ": "ADP|*", "την": "DET|*"}
    train(service, el, FEATURES, ("γάτα", "Number=Sing|Case=Nom"), ("στην", "_+Case=Acc"))
    train(service, el, CUSTOM, ("αυλή", "Acc"))
    assert labelled(service, el) == {
        **{"γάτα": "NOUN|Case=Nom|Number=Sing", "σ": "ADP|*"},
        **{"την": "DET|Case=Acc", "αυλή": "_|Case=Acc|*"},
    }


def test_a_document_replaces_its_earlier_state_a_sentence_at_a_time(service, el):
    for _ in range(2):
        train(service, el, POS, ("Καλημέρα", "NOUN"), ("γάτα", "NOUN"))
    assert revision(service, el) == 2
    train(service, el, POS, ("Καλημέρα", "NOUN"), ("αυλή", "ADV"))
    assert (labelled(service, el), revision(service, el)) == (
        {"Καλημέρα": "NOUN|*", "αυλή": "ADV|*"},
        3,
    )
    train(service, el, POS, ("γάτα", "NOUN"), user="nikos")
    train(service, el, POS)
    assert labelled(service, el) == {"γάτα": "NOUN|*"}


def test_a_sentence_keeps_the_stamp_that_earlier_releases_stored(service, el):
    train(service, el, POS, ("γάτα", "NOUN"), ("στην", "ADP+DET"))
    train(service, el, LEMMA, ("γάτα", "γάτος"))
    stamps = Stamps(service.store.connection, service.store.models.get(el)).under("inception")
    assert {name: stamp.digest for name, stamp in stamps.items() if name.endswith(" 13")} == {
        "inception c13a92110f7e70194b1cd16c 13": "4bcb94e8caf7594733d448b2",
        "inception cba23336d6031e9d9a58b4a6 13": "9d4cb1118b290536cf4d5a87",
    }


def test_one_label_on_a_multiword_token_is_reported_at_every_call(service, el):
    for _ in range(2):
        reply = train(service, el, POS, ("στην", "ADP"), ("γάτα", "NOUN"), status=200)
        assert [(s["where"], s["text"]) for s in reply["unplaced"]] == [("document 8", "στην")]
    assert (labelled(service, el), revision(service, el)) == ({"γάτα": "NOUN|*"}, 1)


def test_a_new_entity_model_learns_from_the_sentences_that_have_entities(service):
    model = service.create(task="entities")
    assert predict(service, model, ENTITY, text=ENTITY_TEXT) == {}
    annotations = ("Άννα", "PER"), ("Πάτρα", "LOC"), ("μένει", None)
    reply = train(service, model, ENTITY, *annotations, text=ENTITY_TEXT, status=200)
    assert [span["reason"] for span in reply["unplaced"]] == ["It has no label."]
    (words,) = corpus(service, model).values()
    assert [tag for _, tag in words] == ["O", "B-PER", None, "O", "O", "B-LOC", "O"]
    service.work("answers")
    assert predict(service, model, ENTITY, text=ENTITY_TEXT)["Πάτρα"][0]["value"] == "LOC"


def test_training_that_runs_out_of_time_goes_on_at_the_next_call(service, el, monkeypatch):
    monkeypatch.setattr(routes, "TRAINING_SECONDS", 0)
    for status in (429, 204):
        train(service, el, POS, ("Καλημέρα", "NOUN"), ("γάτα", "NOUN"), status=status)
    assert (len(labelled(service, el)), revision(service, el)) == (2, 2)


def test_a_layer_that_the_model_cannot_label_is_refused(service, el):
    assert "'morphology'" in train(service, el, ENTITY, status=422)["detail"]


@pytest.mark.parametrize(
    ("layer", "tagged", "part", "value"),
    [
        (POS, "morphology", "Η", "DET"),
        (LEMMA, "lemmas", "Η", "ο"),
        (ENTITY, "entities", "Μαρία Νικολάου", "PER"),
        (SHAPE, "shape", "Η", "upper"),
    ],
)
def test_a_recommender_gets_the_one_layer_of_the_model_that_suits_it(
    service, layered, tagged_layers, layer, tagged, part, value
):
    best, feature = predict(service, layered, layer, text=ENTITY_TEXT)[part][0], FEATURE_OF[layer]
    assert (best[feature], tagged_layers) == (value, {tagged})
    assert value in best[f"{feature}_score_explanation"]


def test_entities_whose_types_are_declared_are_learned_beside_the_main_layer(service, el):
    service.put("/v1/models/el/tags", {"layer": "entities", "tags": ["B-PER"]})
    assert predict(service, el, ENTITY, text=ENTITY_TEXT) == {}
    train(service, el, POS, ("Άννα", "PROPN"), text=ENTITY_TEXT)
    train(service, el, ENTITY, ("Άννα", "PER"), text=ENTITY_TEXT)
    assert labelled(service, el) == {"Άννα": "PROPN|*"}
    assert labelled(service, el, layer="entities").items() >= {"Άννα": "B-PER", "Η": "O"}.items()
    service.work("answers")
    assert predict(service, el, ENTITY, text=ENTITY_TEXT)["Άννα"][0]["value"] == "PER"


def test_an_entity_model_gives_parts_of_speech_only_if_it_has_them(service, ner, sample):
    assert "no layer morphology" in train(service, ner, POS, status=422)["detail"]
    service.upload(ner, as_conllu(sample[:20]))
    train(service, ner, POS, ("Καλημέρα", "NOUN"))
    assert labelled(service, ner, layer="morphology")["Καλημέρα"] == "NOUN|*"
    assert labelled(service, ner) == {}


def test_with_tokens_on_the_path_holds_one_and_explanations_need_annotate(guarded, sample_model):
    guarded.install(guarded.create("el"), sample_model)
    fronts = {scope: f"/t/{token(guarded, scope, 'el')}" for scope in ("tag", "annotate")}
    del guarded.http.headers["Authorization"]
    for scope, front in fronts.items():
        best = predict(guarded, "el", POS, front=front)["γάτα"][0]
        assert ("coarseValue_score_explanation" in best) == (scope == "annotate")
        train(guarded, "el", POS, front=front, status=204 if scope == "annotate" else 403)


@pytest.mark.parametrize("field", ["typeSystem", "xmi"])
@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY e "γάτα">]><a>&e;</a>', "DOCTYPE"),
        (f'<!--{" " * 70_000}--><!DOCTYPE a [<!ENTITY e "γάτα">]><a>&e;</a>', "DOCTYPE"),
        ('<?xml version="1.0" encoding="UTF-7"?>+ADw-!DOCTYPE a+AD4-<a/>', "not well-formed"),
        ("", "not well-formed"),
        ("<a><b/></a>", "not UIMA's XML"),
    ],
    ids=["entity", "late entity", "another encoding", "empty", "other XML"],
)
def test_xml_that_is_not_inceptions_is_refused(service, el, field, xml, cause):
    body = call(POS) | {"document": {"xmi": xml if field == "xmi" else xmi(POS)}, field: xml}
    refusal = service.post("/integrations/inception/el/predict", body, status=422)
    assert cause in refusal["detail"]


def test_the_missing_extra_is_named(service, el, monkeypatch):
    monkeypatch.setitem(sys.modules, "cassis", None)
    refusal = service.post("/integrations/inception/el/predict", {}, status=422)
    assert "'inception' extra" in refusal["detail"]
