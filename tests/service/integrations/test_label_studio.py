from xml.etree import ElementTree

import pytest
from structlog.testing import capture_logs

from geiton.document import Sentence
from geiton.tagger import Tagger
from geiton_server.storage.tools import Stamps
from tests.fixtures import GREEK, Service, as_conllu
from tests.service.integrations.helpers import (
    ENTITY_TEXT,
    TEXT,
    bearer,
    corpus,
    labelled,
    revision,
    span_of,
    token,
)

TEXT_TAG = '<Text name="text" value="$text"/>'
CAT = "NOUN|Case=Nom|Gender=Fem|Number=Sing"


def config(*controls):
    return f"<View>{''.join(controls)}{TEXT_TAG}</View>"


def control(kind, name, *values):
    option = "Label" if kind == "Labels" else "Choice"
    options = "".join(v if "<" in v else f'<{option} value="{v}"/>' for v in values)
    return f'<{kind} name="{name}" toName="text" perRegion="true">{options}</{kind}>'


def region(part, *values, text=TEXT, name="pos", kind="labels"):
    start, end = span_of(text, part)
    value = {"start": start, "end": end, kind: list(values)}
    return {"id": f"r{start}", "from_name": name, "to_name": "text", "type": kind, "value": value}


def values(prediction, word):
    items = (item for item in prediction["result"] if item["value"]["text"] == word)
    return {item["from_name"]: item["value"][item["type"]] for item in items}


class Project:
    """Sends what a Label Studio project would."""

    def __init__(self, service, model, label_config=None, number=1, text=TEXT):
        self.service, self.base, self.text = service, f"/integrations/label-studio/{model}", text
        self.config = label_config or service.get(f"{self.base}/config").text
        self.record = {"id": number, "created_at": "2026-03-01T10:00:00.5Z"}

    def predict(self, *data):
        tasks = [{"id": n, "data": given} for n, given in enumerate(data or [{"text": self.text}])]
        body = {"tasks": tasks, "label_config": self.config}
        return self.service.post(f"{self.base}/predict", body)["results"]

    def tell(self, action, status=None, **payload):
        event = {"action": action, "project": self.record | {"label_config": self.config}}
        return self.service.post(f"{self.base}/webhook", event | payload, status=status)

    def save(self, *result, number=1, second=0, data=None, **fields):
        at = f"2026-03-02T10:00:{second:02}Z"
        annotation = {"id": number, "result": result, "completed_by": 4, "updated_at": at}
        task = {"id": 9, "data": data or {"text": self.text}}
        return self.tell("ANNOTATION_UPDATED", annotation=annotation | fields, task=task)


@pytest.fixture
def project(service, el):
    return Project(service, el)


def test_the_config_offers_each_feature_for_the_heads_that_take_it(project):
    view = ElementTree.fromstring(project.config)
    case = view.find(".//Choices[@name='Case']")
    assert {"NOUN", "PUNCT"} <= {label.get("value") for label in view.iter("Label")}
    assert {"Nom", "Acc"} <= {choice.get("value") for choice in case}
    assert "NOUN" in case.get("whenLabelValue")
    assert "PUNCT" not in case.get("whenLabelValue")


def test_a_tag_stays_text_in_the_config(service):
    service.put(f"/v1/models/{service.create('x', task='xpos')}/tags", {"tags": ['"><&', "$."]})
    view = ElementTree.fromstring(Project(service, "x").config)
    assert [label.get("value") for label in view.iter("Label")] == ['"><&', "$."]


def test_predictions_lie_on_their_words_after_an_emoji_and_a_crlf(project):
    (prediction,) = project.predict()
    for item in prediction["result"]:
        assert TEXT[item["value"]["start"] : item["value"]["end"]] == item["value"]["text"]
    assert values(prediction, "σ") == {"pos": ["ADP"]}
    assert values(prediction, "την").items() >= {"pos": ["DET"], "Case": ["Acc"]}.items()
    assert 0 < prediction["score"] <= 1


def test_an_accepted_prediction_comes_back_as_the_same_whole_tags(service, project):
    (prediction,) = project.predict()
    assert project.save(*prediction["result"])["unplaced"] == []
    words = corpus(service, "el")["Η γάτα κοιμάται στην αυλή."]
    assert [tag for _, tag in words] == service.tags("el", [form for form, _ in words])


def test_only_the_words_asked_about_are_predicted(project):
    (prediction,) = project.predict({"text": TEXT, "geiton": {"targets": [span_of(TEXT, "στην")]}})
    assert {item["value"]["text"] for item in prediction["result"]} == {"σ", "την"}


def test_a_model_of_several_layers_works_out_only_its_main_one(service, layered, tagged_layers):
    (prediction,) = Project(service, layered).predict()
    assert (values(prediction, "σ"), tagged_layers) == ({"pos": ["ADP"]}, {"morphology"})


def test_a_bad_task_costs_only_its_own_prediction(project):
    results = project.predict({"image": "cat.png"}, {"text": "χα" * 5000}, {"text": TEXT})
    assert [bool(result) for result in results] == [False, False, True]


def test_tasks_past_the_limit_of_words_wait_for_the_next_call(redis_url, el):
    project = Project(Service(redis_url, max_request_words=15), el)
    assert [bool(r) for r in project.predict(*[{"text": TEXT}] * 3)] == [True, True, False]


def test_the_version_is_the_refits_and_does_not_move_with_answers(service, project):
    before = service.post(f"{project.base}/setup", {"access_token": "theirs"})["model_version"]
    project.save(region("αυλή", "ADV"))
    service.work("answers")
    (prediction,) = project.predict()
    assert values(prediction, "αυλή") == {"pos": ["ADV"]}
    assert prediction["model_version"] == before == "el-v1"
    assert service.get(f"{project.base}/versions") == {"versions": ["el-v1"]}


def test_a_model_with_no_version_learns_from_its_first_annotation(service):
    project = Project(service, service.create("new"))
    assert service.get(f"{project.base}/health")["model_version"] == "new-v0"
    assert project.predict() == [[]]
    project.tell("START_TRAINING", status=409)
    case = region("Η", "Nom", name="Case", kind="choices")
    project.save(region("γάτα", "NOUN"), region("Η", "DET"), case, region("Καλημέρα", "INTJ"))
    assert labelled(service, "new") == {"γάτα": "NOUN|*", "Η": "DET|Case=Nom", "Καλημέρα": "INTJ"}
    service.work("answers")
    assert values(project.predict()[0], "Καλημέρα") == {"pos": ["INTJ"]}


def test_a_project_for_parts_of_speech_gives_partial_labels(service, el):
    project = Project(service, el, config(control("Labels", "pos", "NOUN", "ADP")))
    (prediction,) = project.predict()
    assert (values(prediction, "γάτα"), values(prediction, "Η")) == ({"pos": ["NOUN"]}, {})
    project.save(region("γάτα", "NOUN"))
    assert labelled(service, el) == {"γάτα": "NOUN|*"}


@pytest.mark.parametrize(
    "controls",
    [
        [control("Labels", "case", "Nom", "Acc")],
        [control("Labels", "any", "Case=Nom", "Case=Acc")],
        [control("Labels", "word", "Word"), control("Choices", "Case", "Nom", "Acc")],
        [
            control("Labels", "word", "Word"),
            control("Taxonomy", "feats", '<Choice value="Case"><Choice value="Nom"/></Choice>'),
        ],
    ],
)
def test_a_project_for_one_feature_leaves_the_rest_unknown(service, el, controls):
    project = Project(service, el, config(*controls))
    (prediction,) = project.predict()
    items = [item for item in prediction["result"] if item["value"]["text"] == "γάτα"]
    assert items[0]["type"] == "labels"
    assert project.save(*items)["unplaced"] == []
    assert labelled(service, el) == {"γάτα": "_|Case=Nom|*"}


def test_whole_tags_may_be_the_labels(service, el):
    project = Project(service, el, config(control("Labels", "pos", "NOUN", CAT)))
    assert values(project.predict()[0], "γάτα") == {"pos": [CAT]}
    project.save(region("γάτα", CAT))
    assert labelled(service, el) == {"γάτα": CAT}


def test_events_count_once_in_any_order(service, project):
    newer, older = [region("αυλή", "ADV")], [region("γάτα", "ADV")]
    assert project.save(*newer, second=5)["recorded"] == 1
    assert project.save(*newer, second=5)["unchanged"] == 1
    assert project.save(*older, second=1)["unchanged"] == 1
    assert (labelled(service, "el"), revision(service, "el")) == ({"αυλή": "ADV"}, 1)
    project.save(*older, second=9)
    assert labelled(service, "el") == {"γάτα": "ADV"}


@pytest.mark.parametrize(
    ("action", "payload"),
    [
        ("ANNOTATIONS_DELETED", {"annotations": [{"id": 1}]}),
        ("TASKS_DELETED", {"tasks": [{"id": 9}]}),
    ],
)
def test_a_deletion_holds_whether_it_comes_first_or_last(service, el, action, payload):
    in_order, reversed_order = Project(service, el), Project(service, el, number=2)
    in_order.save(region("αυλή", "ADV"))
    assert in_order.tell(action, **payload)["withdrawn"] == 1
    assert in_order.tell(action, **payload)["withdrawn"] == 0
    reversed_order.tell(action, **payload)
    reversed_order.save(region("γάτα", "ADV"))
    assert corpus(service, el) == {}


def test_projects_with_the_same_annotation_ids_stay_apart(service, el):
    one, other_server = Project(service, el), Project(service, el)
    other_server.record["created_at"] = "2026-04-01T10:00:00Z"
    one.save(region("αυλή", "ADV"))
    other_server.save(region("γάτα", "ADV"))
    one.tell("ANNOTATIONS_DELETED", annotations=[{"id": 1}])
    assert labelled(service, el) == {"γάτα": "ADV"}


def test_a_cancelled_annotation_teaches_nothing_and_takes_back_what_it_taught(service, project):
    project.save(region("αυλή", "ADV"))
    project.save(region("αυλή", "ADV"), second=1, was_cancelled=True)
    assert corpus(service, "el") == {}


def test_a_repeat_does_not_bring_back_what_was_undone_here(service, project):
    project.save(region("αυλή", "ADV"))
    service.post("/v1/models/el/corpus/changes/1/undo")
    project.save(region("αυλή", "ADV"))
    assert labelled(service, "el") == {}


def test_a_tag_outside_the_tag_set_is_reported_until_it_is_declared(service, project):
    result = region("γάτα", "CAT"), region("αυλή", "ADV")
    for _ in range(2):
        with capture_logs() as logged:
            (span,) = project.save(*result)["unplaced"]
        assert (span["where"], span["text"]) == ("task 9, annotation 1", "γάτα")
        assert any("'CAT' is not in the tag set" in line.get("reason", "") for line in logged)
    assert (labelled(service, "el"), revision(service, "el")) == ({"αυλή": "ADV"}, 1)
    service.put("/v1/models/el/tags", {"tags": ["CAT"]})
    assert project.save(*result)["unplaced"] == []
    assert labelled(service, "el") == {"γάτα": "CAT", "αυλή": "ADV"}


def test_an_annotation_is_read_against_the_words_that_were_predicted(service, project):
    (prediction,) = project.predict()
    whole = Sentence.of(["Πάω", "στην", "αυλή"], ["VERB", "ADP", "NOUN"])
    service.install("el", Tagger.fit([whole] * 9, GREEK, quick=True).to_bytes())
    (recut,) = service.post("/v1/models/el/tag", {"text": "Πάω στην πόλη"})["sentences"]
    assert len(recut["words"]) == 3
    project.save(*(item for item in prediction["result"] if item["value"]["text"] == "σ"))
    assert labelled(service, "el") == {"σ": "ADP"}


def test_an_annotation_keeps_the_stamp_that_earlier_releases_stored(service, project):
    project.save(region("αυλή", "ADV"))
    stamps = Stamps(service.store.connection, service.store.models.get("el"))
    assert stamps.get("label-studio 1.1772359200 annotation 1").digest == "53b643df4b4c628cabd09ff9"


def test_a_dev_sentence_is_labelled_where_it_is(service, project):
    service.upload("el", as_conllu([Sentence.of(["Έλα", "εδώ τώρα"])]), role="dev")
    text = "Έλα εδώ τώρα"
    project.save(region("εδώ τώρα", "ADV", text=text), data={"text": text})
    assert (labelled(service, "el", "dev"), corpus(service, "el")) == ({"εδώ τώρα": "ADV"}, {})


def test_an_answered_task_ends_its_request_and_a_skipped_one_frees_it(service, project):
    service.upload("el", "Ο γλάρος πετά ψηλά.\n\nΤο κύμα σκάει.", "pool.txt")
    answered, skipped = service.claim("el", "Label Studio project 1.1772359200", 2)
    for number, (request, is_skipped) in enumerate([(answered, False), (skipped, True)]):
        data = {"text": request["text"], "geiton": {"requests": [request["id"]]}}
        project.save(number=number, data=data, was_cancelled=is_skipped)
    free = {request["id"] for request in service.claim("el", "eleni", 100)}
    assert (answered["id"] in free, skipped["id"] in free) == (False, True)


def test_entities_go_out_as_spans_and_unmarked_words_come_back_outside(service, ner):
    project = Project(service, ner, text=ENTITY_TEXT)
    (prediction,) = project.predict()
    assert values(prediction, "Μαρία Νικολάου") == {"label": ["PER"]}
    project.save(region("Πάτρα", "LOC", text=ENTITY_TEXT, name="label"))
    assert set(labelled(service, ner).items()) >= {("Πάτρα", "B-LOC"), ("Μαρία", "O"), ("σ", "O")}


def test_a_project_for_some_entity_types_says_nothing_of_unmarked_words(service, ner):
    controls = control("Labels", "ner", "LOC"), control("Labels", "pos", "NOUN")
    project = Project(service, ner, config(*controls), text=ENTITY_TEXT)
    place = region("Πάτρα", "LOC", text=ENTITY_TEXT, name="ner")
    assert project.save(place, region("Άννα", "NOUN", text=ENTITY_TEXT))["unplaced"] == []
    assert labelled(service, ner) == {"Πάτρα": "B-LOC"}


def test_the_older_train_call_takes_annotations_and_starts_a_refit(service, project):
    annotation = {"id": 1, "result": [region("αυλή", "ADV")]}
    tasks = [{"id": 9, "data": {"text": TEXT}, "annotations": [annotation]}]
    body = {"project": "1.1772359200", "label_config": project.config, "annotations": tasks}
    assert service.post(f"{project.base}/train", body)["recorded"] == 1
    assert project.save(region("αυλή", "ADV"))["unchanged"] == 1
    assert "train" in {ticket.kind for ticket in service.store.jobs.open_tickets()}


@pytest.mark.parametrize(
    ("label_config", "cause"),
    [
        (f'<!DOCTYPE View [<!ENTITY a "NOUN">]>{config(control("Labels", "p", "&a;"))}', "DOCTYPE"),
        ("<View>", "not well-formed"),
        ('<View><Image name="i" value="$i"/></View>', "needs <Labels>"),
    ],
)
def test_a_config_that_cannot_be_used_is_refused_with_the_cause(service, el, label_config, cause):
    body = {"tasks": [{"data": {"text": TEXT}}], "label_config": label_config}
    refusal = service.post("/integrations/label-studio/el/predict", body, status=422)
    assert cause in refusal["detail"]


def test_a_token_for_tagging_cannot_send_labels(guarded):
    base, secret = f"/integrations/label-studio/{guarded.create('el')}", token(guarded, "tag")
    guarded.call("GET", f"{base}/health", headers=bearer(secret))
    guarded.post(f"{base}/webhook", {"action": "X"}, headers=bearer(secret), status=403)


def test_annotations_made_from_predictions_count_only_once_someone_saves_them(service, project):
    (prediction,) = project.predict()
    project.save(*prediction["result"], parent_prediction=3, lead_time=None)
    assert labelled(service, "el") == {}
    project.save(*prediction["result"], parent_prediction=3, lead_time=2.5, second=9)
    assert labelled(service, "el")["σ"] == "ADP"


def test_a_word_on_which_two_users_differ_goes_to_review(service, project):
    project.save(region("γάτα", "NOUN"), region("αυλή", "NOUN"))
    project.save(region("γάτα", "ADJ"), region("αυλή", "NOUN"), second=1)
    assert service.claim("el", "eleni", kinds=["review"]) == []
    project.save(region("γάτα", "VERB"), region("αυλή", "NOUN"), number=2, completed_by=5)
    (review,) = service.claim("el", "eleni", 5, kinds=["review"])
    assert [review["words"][word]["form"] for word in review["targets"]] == ["γάτα"]
    assert "user 4 chose ADJ|*; Label Studio user 5 chose VERB|*" in review["reason"]


def test_a_task_that_geiton_did_not_ask_about_leaves_a_test_sentences_gold_alone(service, project):
    service.upload("el", "Η\tDET\nγάτα\tNOUN\n", "gold.tsv", role="test")
    project.save(region("γάτα", "VERB", text="Η γάτα"), data={"text": "Η γάτα"})
    assert labelled(service, "el", "test") == {"Η": "DET", "γάτα": "NOUN"}
