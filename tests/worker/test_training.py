"""Which refits start, and which go live."""

import random

import pytest

from geiton import evaluate, tagger
from geiton.formats import conllu
from geiton.settings import Settings
from geiton_server.storage import keys
from geiton_worker.runs import Run
from geiton_worker.tasks import training
from tests.fixtures import as_conllu


@pytest.fixture
def model(service, sample):
    """A trained model. The classic engine fits in a moment."""
    name = service.create(engine="classic")
    service.upload(name, as_conllu(sample[:150]))
    assert service.run("train", name)["live"]
    return name


def live(service, model):
    number = service.get(f"/v1/models/{model}")["live"]
    return service.get(f"/v1/models/{model}/versions/{number}")


def teach(service, model, sentence, tags=None):
    body = {"words": sentence.forms, "tags": tags or sentence.tags, "new_tags": True}
    return service.post(f"/v1/models/{model}/corpus/sentences", body)


def shuffled(sentences):
    rng = random.Random(0)
    return [s.with_tags(rng.sample(s.tags, len(s.tags))) for s in sentences]


def test_training_needs_labels(service):
    job = service.post("/v1/jobs", {"kind": "train", "model": service.create()})
    assert "no labelled training words" in service.ended(job)["error"]


def test_the_same_corpus_and_seed_share_their_stored_bytes(service, store, model):
    assert service.run("train", model)["version"] == 2
    assert len(store.connection.client.keys(keys.blob("*"))) == 1
    service.delete(f"/v1/models/{model}/versions/1")
    assert service.http.get(f"/v1/models/{model}/versions/2/file").content


def test_a_refit_that_is_clearly_worse_on_dev_does_not_go_live(service, model, sample):
    service.upload(model, as_conllu(sample[200:]), role="dev")
    service.upload(model, as_conllu(shuffled(sample[:150])), "noise.conllu")
    result = service.run("train", model)
    assert (result["version"], result["live"], live(service, model)["version"]) == (2, False, 1)
    assert "on dev" in result["reason"]
    assert service.run("train", model, promote="always")["live"]


def test_dev_and_test_sentences_are_scored_but_not_learned(service, model, sample):
    examples = live(service, model)["examples"]
    service.upload(model, as_conllu(sample[150:200]), role="dev")
    service.upload(model, as_conllu(sample[200:]), role="test")
    result = service.run("train", model)
    assert result["examples"] == examples
    assert 0.4 < result["scores"]["dev"] < 0.99
    report = service.run("evaluate", model)
    assert (report["on"], report["accuracy"]) == ("test", pytest.approx(result["scores"]["test"]))
    curve = service.get(f"/v1/models/{model}/learning")["curve"]
    assert [point["accuracy"] for point in curve] == [None, result["scores"]["dev"]]


def test_automatic_refits_keep_a_teacher_for_as_long_as_it_exists(service, store, model, sample):
    pupil = service.create(loop={"refit_after": 1})
    service.upload(pupil, as_conllu(sample[:5]))
    service.upload(pupil, as_conllu([s.unlabelled() for s in sample[8:60]]), "pool.conllu")
    service.run("train", pupil, teacher=model)

    def accuracy_after_answering(sentence):
        teach(service, pupil, sentence)
        service.work()
        assert live(service, pupil)["origin"] == "automatic"
        return evaluate(store.taggers.serving(pupil).tagger, sample[8:60]).accuracy

    taught = accuracy_after_answering(sample[5])
    file = service.http.get(f"/v1/models/{model}/versions/1/file").content
    service.delete(f"/v1/models/{model}")
    service.install(service.create(model), file)  # A later model of that name is not the teacher.
    assert taught > accuracy_after_answering(sample[6]) + 0.03


def test_answers_start_a_refit_and_imports_do_not(service, model, sample):
    service.put(f"/v1/models/{model}", {"loop": {"refit_after": 15}})
    service.upload(model, as_conllu(sample[200:]), "more.conllu")
    teach(service, model, sample[150], ["X"] + [None] * (len(sample[150].forms) - 1))
    service.work()
    assert live(service, model)["refit"] == 1
    assert service.get(f"/v1/models/{model}/learning")["labels_until_refit"] == 14
    for sentence in sample[151:155]:
        teach(service, model, sentence)
    service.work()
    assert live(service, model)["origin"] == "automatic"
    assert len(service.get(f"/v1/models/{model}/versions")["versions"]) == 2


def test_answers_that_arrive_during_a_refit_are_in_it(service, store, model, sample, monkeypatch):
    sentence = sample[220]
    fit = tagger.Tagger.fit

    def fit_while_someone_answers(*arguments, **options):
        teach(service, model, sentence, ["INTJ"] * len(sentence.forms))
        service.work("answers")
        return fit(*arguments, **options)

    monkeypatch.setattr(tagger.Tagger, "fit", fit_while_someone_answers)
    service.post("/v1/jobs", {"kind": "train", "model": model})
    training.train(Run(store, store.leases.claim_next("long")))
    assert (live(service, model)["version"], live(service, model)["kind"]) == (3, "refit")
    assert set(service.tags(model, sentence.forms)) == {"INTJ"}


def test_a_rollback_pauses_refits_until_the_next_train(service, model, sample):
    service.put(f"/v1/models/{model}", {"loop": {"refit_after": 1}})
    service.run("train", model, seed=5)
    service.put(f"/v1/models/{model}/aliases/live", {"version": 1})
    teach(service, model, sample[220], ["INTJ"] * len(sample[220].forms))
    service.work()
    assert (live(service, model)["refit"], live(service, model)["kind"]) == (1, "answers")
    assert service.get(f"/v1/models/{model}")["refits_paused"]
    service.run("train", model)
    teach(service, model, sample[221])
    service.work()
    assert live(service, model)["origin"] == "automatic"


def test_promoting_a_held_back_refit_keeps_later_answers_and_is_no_rollback(service, model, sample):
    held_back = service.run("train", model, promote="never", seed=1)["version"]
    teach(service, model, sample[220], ["INTJ"] * len(sample[220].forms))
    service.work()
    service.put(f"/v1/models/{model}/aliases/live", {"version": held_back})
    service.work()
    assert live(service, model)["refit"] == held_back
    assert set(service.tags(model, sample[220].forms)) == {"INTJ"}
    assert not service.get(f"/v1/models/{model}")["refits_paused"]


def test_old_automatic_refits_are_removed(service, model, sample):
    service.put(f"/v1/models/{model}", {"loop": {"refit_after": 1, "keep_refits": 1}})
    for sentence in sample[200:203]:
        teach(service, model, sentence)
        service.work()
    versions = service.get(f"/v1/models/{model}/versions")["versions"]
    assert [version["origin"] for version in versions] == ["train", "automatic"]


def test_a_renamed_tag_is_served_at_once(service, model):
    body = {"old": "PUNCT", "new": "STOP"}
    service.post(f"/v1/models/{model}/tags/rename", body)
    service.work("answers")
    assert service.tags(model, ["Ποτέ", "ξανά", "."])[-1] == "STOP"


def test_taking_back_every_label_leaves_a_model_that_still_answers(service, model):
    service.delete(f"/v1/models/{model}/corpus/uploads/1")
    service.work()
    reply = service.http.post(f"/v1/models/{model}/tag", json={"text": "Η γάτα."})
    assert reply.status_code in (200, 409), reply.text


def test_a_rename_changes_names_only(service, sample):
    model = service.create()
    service.upload(model, as_conllu(sample[:100]))
    service.run("train", model)

    def served():
        reply = service.post(
            f"/v1/models/{model}/tag", {"sentences": [s.forms for s in sample[200:]]}
        )
        return [(w["tag"], w["confidence"]) for s in reply["sentences"] for w in s["words"]]

    before = served()
    body = {"old": "NOUN", "new": "ΟΥΣ", "part": "head", "confirm": True}
    change = service.post(f"/v1/models/{model}/tags/rename", body)["change"]
    service.work()
    assert served() == [(tag.replace("NOUN", "ΟΥΣ"), sure) for tag, sure in before] != before
    service.post(f"/v1/models/{model}/corpus/changes/{change}/undo")
    service.work()
    assert [tag for tag, _ in served()] == [tag for tag, _ in before]


def test_the_list_keeps_the_version_that_a_rollback_left(service, model, sample):
    newer = service.run("train", model, seed=5)["version"]
    teach(service, model, sample[220])
    service.work()
    left = live(service, model)["version"]
    service.put(f"/v1/models/{model}/aliases/live", {"version": 1})
    teach(service, model, sample[221])
    service.work()
    versions = service.get(f"/v1/models/{model}/versions")["versions"]
    moves = {version["version"]: version["move"] for version in versions}
    assert moves == {1: "rollback", newer: "promotion", left: "promotion"}
    assert live(service, model)["move"] == "live"


def test_versions_and_evaluation_score_lemmas_and_know_the_training_file(service, model, sample):
    service.upload(model, as_conllu(sample[200:]), role="dev")
    scores, report = service.run("train", model)["scores"], service.run("evaluate", model)
    assert 0.5 < scores["lemmas_dev"] == report["lemmas"]["accuracy"] < 1
    assert (scores["metric"], report["trained_on"]) == ("accuracy", 0)
    files = {"file": ("corpus.conllu", as_conllu(sample[140:160]))}
    job = service.post("/v1/jobs", data={"kind": "evaluate", "model": model}, files=files)
    assert service.result(job)["trained_on"] == 10


def with_names(sentences, share):
    """Make entities of the proper nouns, in a share of the sentences."""
    tagged = [
        s.unlabelled().with_labels(
            "entities",
            (
                "B-NAME" if tag.startswith("PROPN") and n < share * len(sentences) else "O"
                for tag in s.tags
            ),
        )
        for n, s in enumerate(sentences)
    ]
    return "".join(conllu.write(tagged, Settings(task="entities")))


def test_an_entity_model_is_scored_and_promoted_by_span_f1(service, sample):
    model = service.create(engine="classic", task="entities")
    service.upload(model, with_names(sample[::2], 1))
    service.upload(model, with_names(sample[1::2], 1), role="dev")
    scores, report = service.run("train", model)["scores"], service.run("evaluate", model)
    assert (scores["metric"], scores["dev"]) == ("f1", report["spans"]["f1"])
    assert scores["dev"] < report["accuracy"]
    learning = service.get(f"/v1/models/{model}/learning")
    assert (learning["metric"], learning["curve"][0]["accuracy"]) == ("f1", scores["dev"])
    service.upload(model, with_names(sample[::2], 0), "none.conllu")
    result = service.run("train", model)
    assert not result["live"]
    assert "span F1" in result["reason"]


def test_a_model_too_large_to_load_is_not_saved(service, model, monkeypatch):
    monkeypatch.setattr("geiton.modelfile.MAX_UNPACKED_MODEL_BYTES", 1000)
    job = service.ended(service.post("/v1/jobs", {"kind": "train", "model": model}))
    assert "limit of 1,000" in job["error"]
    assert len(service.get(f"/v1/models/{model}/versions")["versions"]) == 1
