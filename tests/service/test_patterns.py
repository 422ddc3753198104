"""Patterns on the server, and in the commands."""

import io
import json

import pytest

import geiton
from geiton import Patterns, Sentence, Settings, Tagger
from geiton_server import backup, promotion, refits
from geiton_server.comparison import VersionComparison
from geiton_server.storage import keys
from geiton_worker.tasks import training
from tests.fixtures import another
from tests.service.test_bases import live, send
from tests.service.test_remote import client  # noqa: F401 (a fixture)
from tests.service.test_tagging_commands import ENTITIES, run

M = "/v1/models/mine"
NAMES = "Μαρία Κάλλας,PERSON\nΠάτρα,LOC\nΒόλος,LOC\n"
TEXT = "Η Μαρία Κάλλας τραγούδησε. Η Πάτρα νίκησε. Ο Βόλος είναι μακριά. Βρέχει πολύ."
WORDS = ["Η", "ΜΑΡΙΑ", "ΚΑΛΛΑΣ", "και", "η", "Πάτρα"]
TAGGED = ["O", "B-PERSON", "I-PERSON", "O", "O", "B-LOC"]


def put(service, data=NAMES, status=None, **params):
    return send(service, "PUT", f"{M}/patterns", "names.csv", data, params=params, status=status)


def words(service, forms=WORDS, **options):
    return service.post(f"{M}/tag", {"sentences": [forms], **options})["sentences"][0]["words"]


def entities(service, forms=WORDS, **options):
    return [word.get("entity") for word in words(service, forms, **options)]


def label(service, forms, tags, layer="entities"):
    sentence = "".join(f"{form}\t{tag}\n" for form, tag in zip(forms, tags, strict=True))
    service.upload("mine", sentence, f"{'-'.join(forms)}.tsv", layer=layer)


def point(service, version):
    service.put(f"{M}/aliases/live", {"version": version})
    service.work()


def answer_all(service, tags_for=None):
    for request in service.claim("mine", "anna", 50):
        shown = [request["words"][target]["tag"] for target in request["targets"]]
        service.answer(request, "anna", (tags_for and tags_for(request)) or shown)
    service.work()


def blobs(store):
    return len(store.connection.client.keys(keys.blob("*")))


@pytest.fixture
def empty(service):
    service.create("mine")
    return service


@pytest.fixture
def greek(service, sample_model):
    service.install(service.create("mine"), sample_model)
    return service


def test_a_new_model_tags_with_its_patterns_before_any_job_has_run(empty):
    change = put(empty)
    assert (change["layer"], change["count"], change["version"]) == ("entities", 3, 1)
    assert (change["labels"], change["warnings"]) == ({"PERSON": 1, "LOC": 2}, [])
    assert [word["tag"] for word in words(empty)] == TAGGED
    assert words(empty)[1]["decided_by"] == "pattern"
    model = empty.get(M)
    assert (model["task"], model["patterns"], model["live"]) == ("entities", {"entities": 3}, 1)
    assert {"B-PERSON", "I-LOC"} < {each["tag"] for each in empty.get(f"{M}/tags")["tags"]}
    empty.work()
    assert put(empty)["version"] == 1, "the same list again changes nothing"


@pytest.mark.parametrize("engine", ["learned", "classic"])
def test_jobs_work_with_a_version_that_has_only_patterns(service, engine):
    service.create("mine", engine=engine)
    put(service)
    service.upload("mine", TEXT, "a.txt")
    service.upload("mine", "Η O\nΠάτρα B-LOC\nπάλι O\n", "dev.tsv", role="dev")
    assert service.run("evaluate", "mine")["spans"]["f1"] == 1
    assert service.run("tag", "mine", text=TEXT)["sentences"] == 4
    assert "NER=B-LOC" in service.get(f"{M}/corpus", fill=True).text
    assert service.run("select", "mine")["queued"] == 4
    answer_all(service)
    assert (live(service)["layers"], entities(service)) == (["entities"], TAGGED)


def test_a_dry_run_or_a_bad_file_changes_nothing(empty, store):
    assert put(empty, dry_run=True)["sample"][1] == {
        "label": "LOC",
        "text": "Πάτρα",
        "is_regex": False,
    }
    bad = '{"label": "X", "pattern": "a"}\n{"label": "X", "regex": "(a)\\\\1"}'
    assert "line 2" in put(empty, bad, status=422)["detail"]
    assert "neither" in put(empty, layer="lemmas", status=422)["detail"]
    model = empty.get(M)
    assert (model["task"], model["patterns"], model["live"]) == ("morphology", {}, None)
    assert (empty.get(f"{M}/patterns")["total"], blobs(store)) == (0, 0)
    empty.delete(f"{M}/patterns", status=404)


def test_answers_lead_to_a_first_fit_that_keeps_the_patterns_and_judges_them(empty):
    put(empty)
    empty.upload("mine", TEXT, "a.txt")
    empty.run("select", "mine")
    answer_all(empty, lambda r: "νίκησε" in r["text"] and ["O"] * len(r["targets"]))
    assert (live(empty)["layers"], live(empty)["patterns"]) == (["entities"], {"entities": 3})
    assert entities(empty, ["Η", "Πάτρα", "νίκησε", "."]) == ["O"] * 4
    assert entities(empty)[1:3] == TAGGED[1:3]
    listed = empty.get(f"{M}/patterns", limit=2)
    assert (listed["total"], listed["next"], listed["file"], listed["live"]) == (
        3,
        2,
        "names.csv",
        True,
    )
    scores = [(each["text"], each["right"], each["wrong"]) for each in listed["patterns"]]
    assert scores == [("Πάτρα", 0, 1), ("Μαρία Κάλλας", 1, 0)]
    assert [each["text"] for each in empty.get(f"{M}/patterns", q="ΒΟΛ")["patterns"]] == ["Βόλος"]


def test_an_answer_counts_even_if_the_first_fit_stays_off(empty, monkeypatch):
    monkeypatch.setattr(promotion, "compare", lambda *_: VersionComparison(["entities"], ""))
    put(empty)
    empty.upload("mine", "Η Πάτρα νίκησε.", "a.txt")
    empty.run("select", "mine")
    answer_all(empty, lambda request: ["O"] * len(request["targets"]))
    assert live(empty)["layers"] == []
    assert entities(empty, ["Η", "Πάτρα", "νίκησε", "."]) == ["O"] * 4


def test_waiting_requests_show_new_patterns(service):
    service.create("mine", task="entities")
    service.upload("mine", TEXT, "a.txt")
    service.run("select", "mine")
    put(service)
    shown = [span["text"] for r in service.claim("mine", "anna", 9) for span in r["spans"]]
    assert sorted(shown) == ["Βόλος", "Μαρία Κάλλας", "Πάτρα"]


def test_uploaded_labels_that_were_never_trained_on_come_to_win(empty):
    label(empty, ["Η", "Πάτρα", "νίκησε"], ["O", "B-ORG", "O"])
    assert "new to the layer entities: 'LOC', 'PERSON'" in put(empty)["warnings"][0]
    empty.work()
    assert entities(empty, ["Η", "Πάτρα", "νίκησε"]) == ["O", "B-ORG", "O"]


def test_a_model_of_morphology_gains_entities_without_a_refit_and_loses_them_again(greek):
    before = greek.tags("mine", WORDS)
    assert put(greek)["layer"] == "entities"
    assert (entities(greek), greek.tags("mine", WORDS)) == (TAGGED, before)
    assert (live(greek)["refit"], live(greek)["kind"]) == (1, "patterns")
    file = greek.get(f"{M}/versions/2/file").content
    assert len(Tagger.from_bytes(file).patterns["entities"]) == 3
    assert "has patterns" in greek.put(M, {"layers": ["morphology"]}, status=409)["detail"]
    assert greek.delete(f"{M}/patterns")["replaced"] == 3
    assert (entities(greek), entities(greek, version=2)) == ([None] * 6, TAGGED)


def test_patterns_of_parts_of_speech_leave_all_of_ud_allowed(empty):
    assert put(empty, "Πάτρα,PROPN")["layer"] == "morphology"
    assert empty.get(f"{M}/tags")["all_of_ud"]
    assert words(empty)[5]["upos"] == "PROPN"


def test_a_layer_that_was_declared_after_the_fit_takes_patterns(greek):
    greek.put(M, {"layers": [{"name": "terms", "kind": "span"}]})
    put(greek, layer="terms")
    put(greek, "Κάλλας,NAME")
    assert live(greek)["patterns"] == {"terms": 3, "entities": 1}
    assert entities(greek)[2] == "B-NAME"
    assert "Name one" in greek.delete(f"{M}/patterns", status=422)["detail"]


def test_a_list_can_be_added_to_and_downloaded(empty):
    put(empty)
    change = put(empty, "Πάτρα\nΑΕΚ", add=True, label="ORG", follow_lemmas=True)
    assert (change["labels"], change["replaced"]) == ({"PERSON": 1, "LOC": 1, "ORG": 2}, 1)
    assert entities(empty, ["της", "Πάτρας"]) == ["O", "B-ORG"]
    file = empty.get(f"{M}/patterns/file").text
    assert json.loads(file.splitlines()[-1]) == {"label": "ORG", "pattern": "ΑΕΚ", "lemmas": True}
    assert put(empty, file)["replaced"] == 0


def test_a_long_list_is_stored_once_and_goes_with_its_last_version(greek, store):
    put(greek, "".join(f"Όνομα {n},PERSON\n" for n in range(5000)))
    stored, used = blobs(store), greek.get(f"{M}/storage")["versions"]
    greek.upload("mine", "Δεν ήρθε κανείς.", "a.txt")
    greek.run("select", "mine", count=1)
    answer_all(greek)
    assert (live(greek)["kind"], live(greek)["patterns"]) == ("answers", {"entities": 5000})
    assert (blobs(store), greek.get(f"{M}/storage")["versions"]) == (stored, used)
    put(greek)
    greek.delete(f"{M}/versions/2")
    assert blobs(store) == stored + 1
    greek.delete(f"{M}/versions/3")
    assert (blobs(store), entities(greek)) == (stored, TAGGED)
    greek.delete(M)
    assert blobs(store) == 0


def test_manual_promotion_holds_patterns_back(greek):
    greek.put(M, {"promotion": "manual"})
    version = put(greek)["version"]
    greek.work()
    assert (entities(greek), greek.get(f"{M}/patterns")["live"]) == ([None] * 6, False)
    point(greek, version)
    assert entities(greek) == TAGGED


def test_a_rollback_keeps_later_patterns_out_until_someone_trains(greek):
    first = put(greek, "Πάτρα,CITY")["version"]
    put(greek)
    point(greek, 1)
    assert entities(greek)[5] is None
    point(greek, first)
    greek.upload("mine", "Δεν ήρθε κανείς.", "a.txt")
    greek.run("select", "mine", count=1)
    answer_all(greek)
    assert (entities(greek)[5], greek.get(f"{M}/patterns")["live"]) == ("B-CITY", False)
    assert greek.run("train", "mine", promote="always")["live"]
    assert entities(greek) == TAGGED


def test_patterns_that_are_set_during_a_refit_are_in_its_version(empty, monkeypatch):
    label(empty, ["Βρέχει", "στο", "Ναύπλιο"], ["O", "O", "B-LOC"])
    put(empty, "Πάτρα,CITY")
    conclude = training.conclude
    monkeypatch.setattr(training, "conclude", lambda *a, **k: put(empty) and conclude(*a, **k))
    empty.work()
    assert (live(empty)["layers"], entities(empty)[5]) == (["entities"], "B-LOC")


def test_patterns_follow_a_rename_and_its_undoing_but_no_earlier_one(empty):
    put(empty)
    change = empty.post(f"{M}/tags/rename", {"old": "LOC", "new": "PLACE", "part": "head"})[
        "change"
    ]
    empty.work()
    assert entities(empty)[5] == "B-PLACE"
    assert empty.get(f"{M}/patterns")["labels"] == {"PERSON": 1, "PLACE": 2}
    empty.run("train", "mine")
    assert entities(empty)[5] == "B-PLACE"
    empty.post(f"{M}/corpus/changes/{change}/undo", {})
    empty.work()
    assert entities(empty)[5] == "B-LOC"
    empty.post(f"{M}/tags/rename", {"old": "LOC", "new": "PLACE", "part": "head"})
    put(empty, "Πάτρα,LOC")
    empty.work()
    assert entities(empty)[5] == "B-LOC"


def test_removing_the_only_patterns_leaves_no_live_version_until_more_come(empty):
    put(empty)
    assert empty.delete(f"{M}/patterns")["version"] is None
    empty.work()
    assert (empty.get(M)["live"], empty.get(M)["patterns"]) == (None, {})
    put(empty)
    assert entities(empty) == TAGGED


def test_an_uploaded_model_brings_its_patterns_and_keeps_the_models_others(greek, sample_model):
    put(greek)
    greek.install("mine", another(sample_model))
    assert entities(greek) == TAGGED
    own = Tagger.from_bytes(sample_model).with_patterns(Patterns.of({"Πάτρα": "CITY"}))
    version = send(greek, "POST", f"{M}/versions", "m.geiton", own.to_bytes())["version"]
    assert greek.get(M)["patterns"] == {"entities": 3}
    point(greek, version)
    assert (greek.get(M)["patterns"], entities(greek)[5]) == ({"entities": 1}, "B-CITY")
    assert greek.run("train", "mine", promote="always")["live"]
    assert entities(greek)[5] == "B-CITY"


def test_an_uploaded_model_of_patterns_alone_can_be_built_on(empty):
    tagger = Tagger.fit([], Settings(language="el"), patterns=Patterns.of({"Πάτρα": "LOC"}))
    empty.install("mine", tagger.to_bytes())
    empty.upload("mine", TEXT, "a.txt")
    empty.run("select", "mine")
    answer_all(empty)
    assert (live(empty)["layers"], entities(empty)[5]) == (["entities"], "B-LOC")


def test_patterns_outlive_a_base_a_backup_and_erasing(service, store, el):
    service.put(M, {"language": "el", "base": el})
    put(service)
    service.work()
    assert (entities(service), words(service)[0]["upos"]) == (TAGGED, "DET")
    service.put(M, {"base": None})
    service.work()
    assert (entities(service), live(service)["layers"]) == (TAGGED, [])
    file = io.BytesIO()
    backup.back_up(store, file)
    store.connection.client.flushall()
    backup.restore(store, file, "backup.zip")
    service.upload("mine", TEXT, "a.txt")
    service.run("train", "mine")
    service.delete(f"{M}/documents/a")
    assert service.result(service.post(f"{M}/corpus/erase", status=202))["versions"]
    assert entities(service) == TAGGED


def test_a_refit_gets_the_suggestions_of_training_sentences_first_and_no_others(service, store):
    service.create("mine", task="entities")
    service.upload("mine", TEXT, "a.txt")
    label(service, ["Βρέχει", "στο", "Ναύπλιο"], ["O", "O", "B-LOC"])
    held_out = "Ο O\nΝίκος B-PER\nήρθε O\n"
    service.upload("mine", held_out, "dev.tsv", role="dev")

    def gathered(words):
        return refits.gather(store, store.models.get("mine"), raw_words=words)

    before = gathered(100).digests
    service.upload("mine", f"{ENTITIES}\n{held_out}", "guesses.tsv", **{"as": "suggestions"})
    inputs = gathered(7)
    assert [len(each.forms) for each in inputs.sentences] == [3, 7]
    assert inputs.sentences[1].suggestions["entities"][1] == "B-PER"
    assert sum(bool(each.suggestions) for each in gathered(100).sentences) == 1
    changed = {name for name, digest in gathered(100).digests.items() if digest != before[name]}
    assert changed == {"entities"}


@pytest.mark.usefixtures("client")
def test_the_command_sets_lists_and_removes_a_servers_patterns(service, tmp_path):
    (names := tmp_path / "names.txt").write_text("Πάτρα\nΒόλος\n", encoding="utf-8")
    said = run("patterns", "mine", names, "--label", "LOC")
    assert said == "The layer entities has 2 patterns (LOC 2). That is version 1.\n"
    assert run("patterns", "mine").splitlines()[1] == "LOC\t0\t0\tyes\tΠάτρα"
    assert "or --remove" in run("patterns", "mine", names, "--remove", fails=True)
    assert "has 0 patterns" in run("patterns", "mine", "--remove")


@pytest.mark.parametrize("text", [None, TEXT, ENTITIES], ids=["alone", "raw", "labelled"])
def test_train_takes_patterns_with_or_without_labels(text, tmp_path):
    (names := tmp_path / "names.csv").write_text(NAMES, encoding="utf-8")
    files, out = ["-"] if text else [], tmp_path / "m"
    assert "entities: 3 patterns" in run(
        "train", *files, "--patterns", names, "--out", out, input=text
    )
    assert geiton.load(out).tag([Sentence.of(WORDS)])[0][5].tag == "B-LOC"
    assert "would overwrite" in run("train", "--patterns", names, "--out", names, fails=True)


def test_train_learns_from_another_tools_suggestions_and_keeps_none(tmp_path):
    guesses, alone, helped = tmp_path / "guesses.tsv", tmp_path / "alone", tmp_path / "helped"
    guesses.write_text("Ο O\nΝίκος B-PER\nήρθε O\n", encoding="utf-8")
    (raw := tmp_path / "raw.txt").write_text("Ο Νίκος ήρθε", encoding="utf-8")
    run("train", "-", raw, "--out", alone, input=ENTITIES)
    run("train", "-", "--suggestions", guesses, "--out", helped, input=ENTITIES)
    assert helped.read_bytes() != alone.read_bytes()
    assert geiton.load(helped).examples == 7
    refusal = run("train", "-", "--suggestions", raw, "--out", alone, input=ENTITIES, fails=True)
    assert "no annotations" in refusal
