"""What goes live, what a rollback holds back, and what no version may learn or keep."""

import io

import pytest

from geiton import catalog, evaluate, modelfile
from geiton.settings import Settings
from geiton.tagger import Tagger
from geiton_server import promotion
from geiton_server.storage import keys
from tests.fixtures import as_conllu
from tests.worker.test_training import live, teach, with_names

CLASSIC = Settings(language="el", engine="classic")
WORDS = ["Η", "γάτα", "κοιμάται"]


@pytest.fixture
def model(service, sample):
    name = service.create(engine="classic", loop={"refit_after": 0})
    service.upload(name, as_conllu(sample[:100]))
    assert service.run("train", name)["live"]
    return name


@pytest.fixture(scope="module")
def classic_file(sample):
    return Tagger.fit(sample[:150], CLASSIC).to_bytes()


@pytest.fixture
def uploaded(service, classic_file):
    name = service.create(engine="classic")
    service.install(name, classic_file)
    return name


def served(service, model):
    return service.store.taggers.serving(model).tagger


def live_number(service, model):
    return service.get(f"/v1/models/{model}")["live"]


def point(service, model, version):
    reply = service.put(f"/v1/models/{model}/aliases/live", {"version": version})
    service.work()
    return reply


def answer(service, model, word, tag="INTJ", words=WORDS):
    tags = [tag if index == word else None for index in range(len(words))]
    body = {"words": words, "tags": tags, "new_tags": True}
    service.post(f"/v1/models/{model}/corpus/sentences", body)
    service.work()
    return live_number(service, model)


def answered(service, model, words=WORDS, **options):
    """Give the words that a label decides."""
    reply = service.post(f"/v1/models/{model}/tag", {"sentences": [words], **options})
    return [w["form"] for w in reply["sentences"][0]["words"] if w.get("decided_by") == "label"]


def add_base(service, model, sentences):
    files = {"file": ("standard.conllu", io.BytesIO(as_conllu(sentences)))}
    service.post(f"/v1/models/{model}/base", files=files)
    service.work()


def file_text(service, model):
    data = service.http.get(f"/v1/models/{model}/versions/{live_number(service, model)}/file")
    return b"".join(
        a.tobytes() for a in modelfile.unpack(data.content, "a version").arrays.values()
    )


# Comparing a refit with the live version


def test_refits_of_an_uploaded_model_build_on_it(service, el, sample):
    before = evaluate(served(service, el), sample[210:]).accuracy
    service.put("/v1/models/el", {"loop": {"refit_after": 1}})
    service.upload(el, as_conllu(sample[200:205]))
    result = service.run("train", el)
    assert result["live"], result["reason"]
    assert evaluate(served(service, el), sample[210:]).accuracy > before - 0.015
    service.delete("/v1/models/el/versions/1")
    teach(service, el, sample[205])
    service.work()
    assert live(service, el)["origin"] == "automatic"
    assert evaluate(served(service, el), sample[210:]).accuracy > before - 0.015
    service.delete("/v1/models/el")
    assert service.store.connection.client.keys(keys.blob("*")) == []


def test_a_refit_that_knows_less_and_cannot_be_compared_stays_off(service, uploaded, sample):
    service.upload(uploaded, as_conllu(sample[:20]))
    result = service.run("train", uploaded, use_upload=False)
    ours, theirs = (sum(s.labelled for s in sample[:size]) for size in (20, 150))
    assert not result["live"]
    assert f"it has {ours:,} labels, and the live version {theirs:,}" in result["reason"]


def test_without_dev_sentences_new_training_sentences_compare_them(service, uploaded, sample):
    service.upload(uploaded, as_conllu(sample[150:]))
    service.put(f"/v1/models/{uploaded}", {"features": [{"kind": "form", "offset": -1}]})
    result = service.run("train", uploaded)
    assert not result["live"]
    assert "accuracy on new training sentences is" in result["reason"]
    service.put(f"/v1/models/{uploaded}", {"features": None})
    result = service.run("train", uploaded)
    assert result["live"]
    assert "accuracy on new training sentences is" in result["reason"]


def test_worse_settings_show_on_the_sentences_that_both_fits_held_out(service, sample):
    model = service.create(engine="classic")
    service.upload(model, as_conllu(sample))
    service.run("train", model)
    service.put(f"/v1/models/{model}", {"features": [{"kind": "form", "offset": -1}]})
    result = service.run("train", model)
    assert (result["live"], "on the same." in result["reason"]) == (False, True)


def test_dev_sentences_that_the_live_version_has_learned_do_not_favour_it(service, model, sample):
    service.upload(model, as_conllu([*sample[70:100], *sample[200:]]), "dev.conllu", role="dev")
    service.upload(model, as_conllu(sample[100:200]), "more.conllu")
    result = service.run("train", model)
    assert result["live"], result["reason"]
    assert f"({sum(s.labelled for s in sample[200:]):,} words; 30 seen" in result["reason"]
    assert "In lemmas, its accuracy on dev" in result["reason"]


def test_a_lost_layer_keeps_a_refit_off(service, uploaded):
    service.put(f"/v1/models/{uploaded}", {"layers": ["morphology"]})
    result = service.run("train", uploaded)
    assert (result["live"], "It lacks lemmas" in result["reason"]) == (False, True)


def test_a_refit_is_compared_with_what_is_live_when_it_ends(
    service, sample, classic_file, monkeypatch
):
    model = service.create(engine="classic")
    service.upload(model, as_conllu(sample[:20]))
    service.upload(model, as_conllu(sample[200:]), "dev.conllu", role="dev")
    service.run("train", model)
    publish, pending = promotion.publish, [classic_file]

    def publish_after_an_upload(*arguments):
        while pending:
            service.install(model, pending.pop())
        return publish(*arguments)

    monkeypatch.setattr(promotion, "publish", publish_after_an_upload)
    result = service.run("train", model)
    assert (result["live"], live_number(service, model)) == (False, 2)
    assert f"the live version's {live(service, model)['scores']['dev']:.1%}" in result["reason"]


# Rollbacks


def test_a_rollback_keeps_out_the_answers_that_it_passed_until_the_next_train(service, model):
    kept = answer(service, model, 0, "DET")
    answer(service, model, 1)
    assert answered(service, model) == ["Η", "γάτα"]
    point(service, model, kept)
    assert live_number(service, model) == kept
    answer(service, model, 0, words=["Ωχ", "!"])
    assert (answered(service, model), answered(service, model, ["Ωχ", "!"])) == (["Η"], ["Ωχ"])
    answer(service, model, 2, "VERB")
    assert answered(service, model) == ["Η", "κοιμάται"]
    assert answered(service, model, version=kept + 1) == ["Η", "γάτα"]
    assert service.run("train", model)["live"]
    assert answered(service, model) == WORDS
    assert not service.get(f"/v1/models/{model}")["refits_paused"]


def test_a_rollback_holds_through_refits_that_nobody_asked_for(service, model, sample):
    answer(service, model, 1)
    point(service, model, 1)
    add_base(service, model, sample[100:110])
    assert live(service, model)["kind"] == "refit"
    assert live_number(service, model) > 2
    service.run("train", model, promote="never")
    answer(service, model, 2, "VERB")
    assert answered(service, model) == ["κοιμάται"]


def test_going_forward_again_brings_back_only_that_versions_answers(service, model):
    first, second = answer(service, model, 0, "DET"), answer(service, model, 1)
    point(service, model, 1)
    point(service, model, first)
    assert answered(service, model) == ["Η"]
    point(service, model, second)
    assert not service.get(f"/v1/models/{model}")["refits_paused"]
    answer(service, model, 2, "VERB")
    assert answered(service, model) == WORDS


def test_an_answer_that_was_rolled_back_counts_if_someone_else_gives_it(service, model):
    answer(service, model, 1)
    point(service, model, 1)
    body = {"words": WORDS, "tags": [None, "INTJ", None], "annotator": "nikos"}
    service.post(f"/v1/models/{model}/corpus/sentences", body)
    service.work()
    assert answered(service, model) == ["γάτα"]


def test_a_rollback_during_a_refit_keeps_that_off(service, model, monkeypatch):
    answer(service, model, 1)
    fit = Tagger.fit

    def fit_during_a_rollback(*arguments, **options):
        service.put(f"/v1/models/{model}/aliases/live", {"version": 1})
        return fit(*arguments, **options)

    monkeypatch.setattr(Tagger, "fit", fit_during_a_rollback)
    assert "rolled back" in service.run("train", model)["reason"]
    assert live_number(service, model) == 1


def rename(service, model):
    service.upload(model, "Ποτέ ξανά.", "pool.txt")
    reply = service.post(f"/v1/models/{model}/tags/rename", {"old": "PUNCT", "new": "STOP"})
    service.work()
    return reply["change"]


def filled(service, model):
    return service.http.get(f"/v1/models/{model}/corpus", params={"fill": True}).text


@pytest.mark.parametrize("refitted", [False, True])
def test_tags_keep_their_new_names_after_a_rollback(service, model, refitted):
    answer(service, model, 1)
    rename(service, model)
    if refitted:
        service.run("train", model)
    reply = service.put(f"/v1/models/{model}/aliases/live", {"version": 1})
    assert (reply["refit"], reply["version"]) == (1, live_number(service, model))
    assert service.tags(model, ["Ποτέ", "ξανά", "."])[-1] == "STOP"
    assert "PUNCT" not in filled(service, model)
    assert answered(service, model) == []


def test_a_rollback_does_not_bring_back_a_name_that_was_undone(service, model):
    change = rename(service, model)
    renamed = service.run("train", model)["version"]
    service.post(f"/v1/models/{model}/corpus/changes/{change}/undo")
    service.run("train", model)
    point(service, model, renamed)
    assert "STOP" not in filled(service, model)


# Manual promotion


def test_with_manual_promotion_only_a_person_moves_live(service, model, sample):
    path = f"/v1/models/{model}"
    assert service.put(path, {"promotion": "manual"})["promotion"] == "manual"
    answer(service, model, 0, "DET")
    result = service.run("train", model)
    assert (result["live"], "manual" in result["reason"]) == (False, True)
    add_base(service, model, sample[100:110])
    rename(service, model)
    assert answer(service, model, 1) == 1
    assert "PUNCT" not in filled(service, model)
    newest = service.get(f"{path}/versions")["versions"][-1]
    assert (newest["kind"], newest["move"]) == ("answers", "promotion")
    point(service, model, newest["version"])
    assert answered(service, model) == ["Η", "γάτα"]
    assert answer(service, model, 2, "VERB") == newest["version"]
    service.put(path, {"promotion": "auto"})
    service.work()
    assert answered(service, model) == WORDS


def test_with_manual_promotion_not_even_the_first_version_goes_live(
    service, el, sample_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("GEITON_MODELS", str(tmp_path))
    catalog.model_file("el").write_bytes(sample_model)
    blank, based, ready = (service.create(promotion="manual") for _ in range(3))
    answer(service, blank, 0)
    answer(service, blank, 1)
    service.put(f"/v1/models/{based}", {"base": el})
    service.run("download", ready, name="el")
    for name in (blank, based, ready):
        assert live_number(service, name) is None
        assert service.get(f"/v1/models/{name}/versions")["versions"]
    assert service.run("train", blank, promote="always")["live"]
    assert service.install(ready, sample_model)["aliases"] == ["live"]


# Removing a base


def test_a_model_stops_tagging_when_its_only_base_is_removed(service, el):
    model = service.create(base=el)
    assert service.tags(model, WORDS)
    assert service.put(f"/v1/models/{model}", {"base": []})["live"] is None
    service.post(f"/v1/models/{model}/tag", {"text": "Η γάτα."}, status=409)
    service.work()
    assert live_number(service, model) is None
    answer(service, model, 0)
    assert served(service, model).tags == ("INTJ",)


def test_labels_in_another_layer_do_not_keep_a_removed_base_in_service(service, sample):
    model = service.create(engine="classic", task="entities")
    files = {"file": ("names.conllu", with_names(sample[:20], 1).encode())}
    service.post(f"/v1/models/{model}/base", files=files)
    service.upload(model, as_conllu(sample[20:25]))
    assert live_number(service, model)
    service.put(f"/v1/models/{model}", {"base": []})
    service.work()
    assert live_number(service, model) is None


def test_removing_a_base_takes_effect_though_the_model_gets_worse(service, sample):
    model = service.create(engine="classic")
    service.upload(model, as_conllu(sample[:5]))
    service.upload(model, as_conllu(sample[200:]), "dev.conllu", role="dev")
    add_base(service, model, sample[5:150])
    before = live(service, model)["scores"]["dev"]
    service.put(f"/v1/models/{model}", {"base": []})
    service.work()
    assert served(service, model).base_examples == 0
    assert live(service, model)["scores"]["dev"] < before - 0.1


def test_a_base_that_is_removed_during_its_refit_does_not_go_live(service, sample, monkeypatch):
    model, fit = service.create(engine="classic"), Tagger.fit

    def fit_during_a_removal(*arguments, **options):
        service.put(f"/v1/models/{model}", {"base": []})
        return fit(*arguments, **options)

    monkeypatch.setattr(Tagger, "fit", fit_during_a_removal)
    add_base(service, model, sample[:10])
    assert service.get(f"/v1/models/{model}/versions")["versions"]
    assert live_number(service, model) is None


# Dev and test sentences


def test_a_base_does_not_teach_the_test_sentences_even_if_it_came_first(service, sample):
    model = service.create(engine="classic")
    add_base(service, model, sample[:60])
    service.upload(model, as_conllu(sample[40:60]), "test.conllu", role="test")
    stale = service.run("evaluate", model)
    assert (stale["seen"], stale["unseen"]) == (20, None)
    scores, report = service.run("train", model)["scores"], service.run("evaluate", model)
    assert (report["seen"], scores["test_seen"]) == (0, 0)
    assert scores["test"] == report["accuracy"] < stale["accuracy"] - 0.1


def test_an_uploaded_version_is_scored_without_the_sentences_that_it_saw(
    service, sample, classic_file
):
    model = service.create(engine="classic")
    service.upload(model, as_conllu(sample[140:170]), "test.conllu", role="test")
    service.upload(model, as_conllu([*sample[:3], *sample[200:]]), "dev.conllu", role="dev")
    scores, report = service.install(model, classic_file)["scores"], service.run("evaluate", model)
    honest = evaluate(served(service, model), sample[150:170]).accuracy
    assert (scores["test_seen"], scores["dev_seen"], report["seen"]) == (10, 3, 10)
    assert scores["test"] == report["unseen"]["accuracy"] == honest < report["accuracy"]


def test_a_teacher_that_saw_dev_sentences_shows_in_the_scores_and_the_curve(service, el, sample):
    model = service.create(learned={"passes": 1})
    service.upload(model, as_conllu([*sample[:5], *(s.unlabelled() for s in sample[5:20])]))
    service.upload(model, as_conllu(sample[195:210]), "dev.conllu", role="dev")
    assert service.run("teach", model, teacher=el)["scores"]["dev_seen"] == 5
    assert service.run("train", model, teacher=el)["scores"]["dev_seen"] == 5
    assert [p["seen"] for p in service.get(f"/v1/models/{model}/learning")["curve"]] == [5, 5]


def test_nobody_is_asked_about_a_copy_of_a_test_sentence(service, el, sample):
    service.put("/v1/models/el", {"loop": {"unit": "sentence"}})
    service.upload(el, "\n\n".join(s.text.upper() for s in sample[200:206]), "pool.txt")
    service.upload(el, as_conllu(sample[200:205]), "test.conllu", role="test")
    assert [r["text"] for r in service.claim(el, "eleni", 9)] == [sample[205].text.upper()]
    assert service.run("select", el)["queued"] == 0


# Text that has been taken back


@pytest.mark.parametrize("came_with", ["corpus", "answer", "upload"])
def test_no_new_version_holds_a_removed_sentence(service, sample, came_with):
    secret = sample[0].of(["Ζαχαρούλα", "χρωστάει"], ["PROPN", "VERB"], ["Ζαχαρούλα", "χρωστάω"])
    model = service.create(engine="classic", loop={"refit_after": 0})
    service.upload(model, as_conllu(sample[:10]))
    if came_with == "upload":
        service.install(model, Tagger.fit([*sample[10:20], secret], CLASSIC).to_bytes())
    if came_with == "answer":
        service.run("train", model)
    sentence = teach(service, model, secret)["sentences"][0]
    service.work()
    if came_with == "corpus":
        service.run("train", model)
    word = "χρωστάει".encode()
    assert word in file_text(service, model)
    before = live_number(service, model)
    service.delete(f"/v1/models/{model}/corpus/sentences/{sentence}")
    service.work()
    assert word not in file_text(service, model)
    point(service, model, before)
    answer(service, model, 0)
    assert word not in file_text(service, model)
    assert service.run("train", model)["live"]
    assert word not in file_text(service, model)
