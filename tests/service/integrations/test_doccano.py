import json
import re
from pathlib import Path

import pytest

from geiton import formats
from geiton.settings import Settings
from geiton_service.integrations import doccano as routes
from tests import needs
from tests.fixtures import as_conllu
from tests.service.integrations import doccano_project as project
from tests.service.integrations.helpers import (
    ENTITY_TEXT,
    TEXT,
    bearer,
    corpus,
    labelled,
    span_of,
    token,
)
from tests.service.integrations.loopback import listening

PAGE = Path(__file__).parents[3] / "docs" / "integrations" / "doccano.md"
MARIA = '{"id": 1, "text": "Η Μαρία μένει στην Αθήνα.", "label": [[2, 7, "PER"], [19, 24, "LOC"]]}'
MARIA_TAGS = ["O", "B-PER", "O", "O", "O", "B-LOC", "O"]


def covered(text, start, end):
    return text.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le")


def line(text, *spans):
    """Write an example whose one emoji comes before all its spans."""
    labels = [[*(offset + 1 for offset in span_of(text, part)), label] for part, label in spans]
    return json.dumps({"text": text, "label": labels}) + "\n"


def send(service, model, content, status=202, **params):
    files = {"file": ("all.jsonl", content if isinstance(content, bytes) else content.encode())}
    path = f"/integrations/doccano/{model}/corpus"
    reply = service.post(path, files=files, params=params, status=status)
    return service.result(reply["job"]) | reply if status == 202 else reply


def export(service, model, **params):
    reply = service.http.get(f"/integrations/doccano/{model}/corpus", params=params)
    return reply.raise_for_status().text


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_doccanos_own_pipeline_labels_a_text_with_the_documented_template(guarded, entity_model):
    needs.package("auto_labeling_pipeline")
    from auto_labeling_pipeline import labels, mappings, models, pipeline, postprocessing

    guarded.install(guarded.create("ner", task="entities"), entity_model)
    (template,) = re.findall(r"```jinja\n(.*?)```", PAGE.read_text(), re.DOTALL)
    with listening(guarded.app) as address:
        request = models.CustomRESTRequestModel(
            url=f"{address}/integrations/doccano/ner",
            method="POST",
            params={},
            headers=bearer(token(guarded, "tag", "ner")),
            body={"text": "{{ text }}"},
        )
        mapping = mappings.MappingTemplate(labels.SequenceLabels, template)
        found = pipeline.pipeline(ENTITY_TEXT, request, mapping, postprocessing.PostProcessor({}))
    spans = {covered(ENTITY_TEXT, s.start_offset, s.end_offset): s.label for s in found.labels}
    assert spans.items() >= {"Μαρία Νικολάου": "PER", "Άννα": "PER", "Πάτρα": "LOC"}.items()


@pytest.mark.parametrize(
    ("layer", "word", "label"),
    [
        ("pos", "σ", "ADP"),
        ("Case", "την", "Acc"),
        ("features", "γάτα", "Case=Nom|Gender=Fem|Number=Sing"),
        ("tag", "γάτα", "NOUN|Case=Nom|Gender=Fem|Number=Sing"),
    ],
)
def test_auto_labelling_gives_one_layer_in_utf_16(service, el, layer, word, label):
    reply = service.post("/integrations/doccano/el", {"text": TEXT}, params={"layer": layer})
    assert {covered(TEXT, s["start"], s["end"]): s["label"] for s in reply["spans"]}[word] == label


def test_an_unknown_layer_is_refused_with_the_known_ones(service, el):
    refusal = service.post("/integrations/doccano/el?layer=Colour", {"text": TEXT}, status=422)
    assert re.search("pos, tag, features, .*Case", refusal["detail"])
    assert refusal["detail"].endswith("morphology, xpos, entities.")


@pytest.mark.parametrize(
    ("layer", "tagged", "word", "label"),
    [
        ("pos", "morphology", "Η", "DET"),
        ("morphology", "morphology", "σ", "ADP"),
        ("entities", "entities", "Μαρία Νικολάου", "PER"),
        ("xpos", "xpos", "Η", "De"),
        ("shape", "shape", "Η", "upper"),
    ],
)
def test_auto_labelling_works_out_just_the_layer_that_is_named(
    service, layered, tagged_layers, layer, tagged, word, label
):
    reply = service.post(f"/integrations/doccano/all?layer={layer}", {"text": ENTITY_TEXT})
    found = {covered(ENTITY_TEXT, s["start"], s["end"]): s["label"] for s in reply["spans"]}
    assert (found[word], tagged_layers) == (label, {tagged})


def test_a_layer_that_no_version_has_learned_gives_no_spans(service, el):
    reply = service.post("/integrations/doccano/el?layer=entities", {"text": ENTITY_TEXT})
    assert reply == {"version": None, "spans": []}


@pytest.mark.parametrize(
    ("layer", "label", "stored"),
    [
        ("entities", "LOC", "B-LOC"),
        ("xpos", "No", "No"),
        ("shape", "upper", "upper"),
    ],
)
def test_another_layer_goes_in_and_out_and_leaves_the_main_one_alone(
    service, layered, layer, label, stored
):
    text = "😀 Μένει στην Αθήνα."
    send(service, layered, line(text, ("Μένει", "VERB")))
    content = line(text, ("Αθήνα", label))
    reply = send(service, layered, content, layer=layer)
    assert (reply["unplaced"], reply["added"]) == ([], 0)
    assert labelled(service, layered) == {"Μένει": "VERB|*"}
    assert labelled(service, layered, layer=layer)["Αθήνα"] == stored
    assert (
        json.loads(export(service, layered, layer=layer))["label"] == json.loads(content)["label"]
    )


def test_entities_join_a_test_sentence_and_leave_the_rest_of_it_as_it_was(service, el, sample):
    service.upload(el, as_conllu(sample[:3]), role="test")
    before = service.get("/v1/models/el/corpus", role="test").text
    example = json.loads(export(service, el, layer="entities", role="test").splitlines()[1])
    example["label"] = [[0, sample[1].spans[0][1], "MISC"]]
    send(service, el, json.dumps(example), layer="entities")
    after = service.get("/v1/models/el/corpus", role="test").text
    assert "NER=B-MISC" in after
    assert re.sub(r"NER=[\w-]+", "_", re.sub(r"\|NER=[\w-]+", "", after)) == before
    assert corpus(service, el) == {}


@pytest.mark.parametrize("layer", ["entities", "mention"])
def test_unmarked_words_may_stay_unknown_in_any_layer_of_spans(service, layer):
    model = service.create(task="upos", layers=[{"name": "mention", "kind": "span"}])
    send(service, model, MARIA, layer=layer, unmarked="unknown")
    assert labelled(service, model, layer=layer) == {"Μαρία": "B-PER", "Αθήνα": "B-LOC"}


def test_a_label_outside_another_layers_tag_set_is_reported(service, layered):
    reply = send(service, layered, MARIA.replace("LOC", "CITY"), layer="entities")
    assert [span["text"] for span in reply["unplaced"]] == ["Αθήνα"]


def test_a_model_with_no_version_gives_no_spans(service):
    reply = service.post(f"/integrations/doccano/{service.create()}", {"text": TEXT})
    assert reply == {"version": None, "spans": []}


@pytest.mark.parametrize(
    "content",
    [
        MARIA,
        f"\ufeff\r\n{MARIA}\r\n\r\n",
        MARIA.replace('"text"', '"data"').replace('"label"', '"labels"'),
        MARIA.replace("[2, 7,", '["2", "7",'),
        '{"text": "Η Μαρία μένει στην Αθήνα.", "relations": [], "entities": ['
        '{"id": 5, "label": "LOC", "start_offset": 19, "end_offset": 24}, '
        '{"id": 4, "label": "PER", "start_offset": 2, "end_offset": 7}]}',
    ],
)
def test_each_shape_of_export_gives_the_same_labels(service, content):
    model = service.create(task="entities")
    send(service, model, content)
    (words,) = corpus(service, model).values()
    assert [tag for _, tag in words] == MARIA_TAGS


def test_labels_of_one_attribute_come_in_partial(service, el):
    send(service, el, line(TEXT, ("γάτα", "NOUN"), ("την", "DET")))
    send(service, el, line(TEXT, ("γάτα", "Nom")), layer="Case")
    assert labelled(service, el) == {"γάτα": "NOUN|Case=Nom|*", "την": "DET|*"}
    assert len(corpus(service, el)) == 2


def test_spans_that_fit_no_word_are_reported_in_the_files_own_offsets(service, el):
    content = line(TEXT, ("γάτ", "NOUN"), ("αυλή", "NOUN"))
    reply = send(service, el, content + '{"text": "😀 Ναι", "label": [[1, 2, "X"]]}')
    found = [(span["where"], span["start"], span["end"]) for span in reply["unplaced"]]
    assert found == [("line 1", 16, 19), ("line 2", 1, 2)]
    assert labelled(service, el) == {"αυλή": "NOUN|*"}


def test_a_line_without_spans_is_unlabelled_unless_told_otherwise(service, ner):
    send(service, ner, '{"text": "Βρέχει."}')
    assert labelled(service, ner) == {}
    send(service, ner, '{"text": "Βρέχει."}', unmarked="outside")
    assert labelled(service, ner) == {"Βρέχει": "O", ".": "O"}


def test_a_corrected_export_changes_the_label_and_raises_a_review(service, ner):
    send(service, ner, MARIA)
    reply = send(service, ner, MARIA.replace(', [19, 24, "LOC"]', ""))
    assert (reply["added"], reply["conflicts"], labelled(service, ner)["Αθήνα"]) == (0, 1, "O")


@pytest.mark.parametrize(("layer", "role"), [("tag", "train"), ("pos", "train"), ("Case", "test")])
def test_an_export_sent_back_changes_nothing(service, sample, layer, role):
    model = service.create()
    service.upload(model, as_conllu(sample[:20]), role=role)
    before = corpus(service, model, role)
    reply = send(service, model, export(service, model, layer=layer, role=role), layer=layer)
    assert (reply["unplaced"], reply["added"], reply["joined"]) == ([], 0, 0)
    assert corpus(service, model, role) == before


def test_a_partly_labelled_sentence_sent_back_untouched_gains_no_outside_labels(service, ner):
    send(service, ner, MARIA, unmarked="unknown")
    send(service, ner, export(service, ner))
    assert labelled(service, ner) == {"Μαρία": "B-PER", "Αθήνα": "B-LOC"}


def test_an_export_may_hold_just_the_sentences_that_the_model_asks_about(service, el):
    service.upload(el, "Ο γλάρος πετά ψηλά.\n\nΤο κύμα σκάει.", "pool.txt")
    first = service.get("/v1/models/el/requests")["requests"][0]
    assert json.loads(export(service, el, requests=1))["text"] == first["text"]


def test_an_export_of_requests_holds_those_of_its_own_layer(service, layered):
    service.upload(layered, "Ο γλάρος πετά ψηλά.\n\nΤο κύμα σκάει.", "pool.txt")
    assert export(service, layered, layer="entities", requests=5) == ""
    service.run("select", layered, layer="entities")
    first = service.get("/v1/models/all/requests", layer="entities")["requests"][0]
    assert (
        json.loads(export(service, layered, layer="entities", requests=1))["text"] == first["text"]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'{MARIA}\n{{"text": "Ναι", "label": ["positive"]}}', "all.jsonl, line 2: Expected"),
        (f"{MARIA}\n{MARIA[:30]}", "line 2"),
        ('{"sentence": "Ναι"}', "line 1: There is no `text`"),
        ('{"text": "Ναι", "meta": ' + "[" * 100_000, "line 1"),
        (MARIA.encode("windows-1253"), "encoding="),
        (b"PK\x03\x04", "zip file"),
    ],
    ids=["categories", "cut off", "no text", "nested", "encoding", "zip"],
)
def test_a_file_that_cannot_be_read_is_refused_whole(service, ner, content, cause):
    assert cause in send(service, ner, content, status=422)["detail"]
    assert corpus(service, ner) == {}


def test_a_file_past_the_limit_of_words_is_refused(service, ner, monkeypatch):
    monkeypatch.setattr(routes, "MAX_FILE_WORDS", 10)
    assert "limit of 10" in send(service, ner, f"{MARIA}\n{MARIA}", status=413)["detail"]


def recorded(kind):
    return {n: (project.RECORDED / f"{kind}-{n}.jsonl").read_bytes() for n in project.MEMBERS}


def test_only_what_people_did_in_a_recorded_project_comes_back_as_labels(service, ner):
    project.prepare(service, ner)
    for text in (project.OPENED, project.ACCEPTED):
        service.post(f"/integrations/doccano/{ner}", {"text": text})
    project.check_exports(service, ner, recorded("full"), recorded("approved"))


def test_a_full_export_that_is_called_approved_erases_nothing(service, ner):
    project.prepare(service, ner)
    idle, before = recorded("full")["nikos"], project.entities(service, ner)
    assert "did nothing" in send(service, ner, idle * 3, 422, approved=True)["detail"]
    reply = send(service, ner, idle, approved=True)
    assert [span["where"] for span in reply["unplaced"]] == ["line 1", "line 2"]
    assert project.entities(service, ner).items() >= before.items()


def test_auto_labels_beside_imported_ones_or_of_fewer_types_are_unchecked(service, ner):
    text = json.loads(MARIA)["text"]
    person, place = (
        list(s.values())
        for s in service.post(f"/integrations/doccano/{ner}", {"text": text})["spans"]
    )
    imported = [8, 13, "LOC"]
    for example in (
        {"label": [place]},
        {"label": [person, imported], "geiton": {"id": "gone", "label": [imported]}},
    ):
        reply = send(service, ner, json.dumps({"text": text, **example}))
        assert (reply["unchecked"], labelled(service, ner)) == (1, {})
        assert "approved=true" in reply["warnings"][0]


def test_a_line_goes_back_to_the_copy_that_it_came_from(service, ner):
    service.upload(
        ner, '{"id": "a", "text": "Ήρθε η Άννα."}\n{"id": "b", "text": "Ήρθε η Άννα."}', "a.jsonl"
    )
    second = json.loads(export(service, ner).splitlines()[1]) | {"label": [[7, 11, "PER"]]}
    assert send(service, ner, json.dumps(second))["document_ids"] == ["b"]


def test_a_plain_upload_of_a_members_file_leaves_its_empty_lines_unlabelled():
    data, settings = recorded("full")["eleni"], Settings(language="el", task="entities")
    assert [s.text for s in formats.read(data, "a", settings) if not s.layers][-2:] == [
        project.EMPTY,
        project.UNSEEN,
    ]
    assert all(sentence.layers for sentence in formats.read(data, "a", settings, as_="labels"))
