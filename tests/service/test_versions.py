"""Checksums, pushing a file twice, the `diff` job, and `geiton versions`."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from threading import Barrier

import pytest
from msgspec import structs

from geiton import Patterns, evaluate
from geiton.document import Sentence
from geiton.settings import BUILT_IN_LAYERS, Settings
from geiton.tagger import Tagger
from geiton_server import comparison, diffs
from geiton_server.backup import restore
from geiton_server.storage import keys
from geiton_service.api import versions as routes
from tests import trees
from tests.fixtures import Service, as_conllu
from tests.service.test_remote import client  # noqa: F401 (a fixture)
from tests.service.test_tagging_commands import run
from tests.stored.test_formats import FOLDER
from tests.worker.test_promotion import answer, live_number, point

CLASSIC = Settings(language="el", engine="classic")


@pytest.fixture(scope="module")
def small(sample):
    return Tagger.fit(sample[:15], CLASSIC)


@pytest.fixture(scope="module")
def large(sample):
    return Tagger.fit(sample[:150], CLASSIC)


@pytest.fixture
def model(service, small, large):
    """Version 1, which is live, has learned 15 sentences, and version 2 has learned 150."""
    name = service.create("m", engine="classic", loop={"refit_after": 0})
    for tagger in (small, large):
        push(service, tagger, status=201)
    return name


def push(service, tagger, status=None, **params):
    files = {"file": ("model.geiton", io.BytesIO(tagger.to_bytes()))}
    return service.post("/v1/models/m/versions", files=files, params=params, status=status)


def listed(service):
    return service.get("/v1/models/m/versions", all=True)["versions"]


def downloaded(service, number):
    return sha256(service.get(f"/v1/models/m/versions/{number}/file").content).hexdigest()


def diff(service, *versions, **fields):
    return service.run("diff", "m", versions=list(versions or (1, 2)), **fields)


# Checksums


def test_a_version_has_the_checksum_of_its_file(service, model, small, large, sample):
    service.upload(model, as_conllu(sample[150:170]))
    service.run("train", model)
    found = [version["sha256"] for version in listed(service)]
    assert found[:2] == [sha256(each.to_bytes()).hexdigest() for each in (small, large)]
    assert found == [downloaded(service, number) for number in (1, 2, 3)]


def test_a_file_that_is_built_on_demand_has_one_checksum_in_every_process(service, sample_model):
    model = service.create("m", loop={"refit_after": 0})
    service.install(model, sample_model)
    for body in (
        {"words": ["Ο", "σκυλάκος"], "tags": [None, "FIRST"]},
        {"words": ["Η", "γατούλα"], "tags": [None, "SECOND"], "lemmas": [None, "γάτα"]},
    ):
        service.post("/v1/models/m/corpus/sentences", body | {"new_tags": True})
        service.work()
        service.tags(model, body["words"])  # This process builds each version on the one before.
    last = live_number(service, model)
    assert [listed(service)[-1][name] for name in ("sha256", "refit_sha256")] == [
        None,
        sha256(sample_model).hexdigest(),
    ]
    path = f"/v1/models/m/versions/{last}"
    assert service.get(path, sha256=False)["sha256"] is None
    assert service.get(path)["sha256"] == downloaded(Service(service.url, service.app), last)


def test_a_pushed_file_that_takes_the_models_patterns_is_still_recognised(service, model, sample):
    patterns = {"file": ("names.tsv", io.BytesIO("Πάτρα\tLOC\n".encode()))}
    service.put("/v1/models/m/patterns", files=patterns)
    third = Tagger.fit(sample[:20], CLASSIC)
    first, again = push(service, third, 201), push(service, third, 200)
    assert (first["version"], first["sha256"]) == (again["version"], None)
    assert first["refit_sha256"] == sha256(third.to_bytes()).hexdigest()
    shown = service.get(f"/v1/models/m/versions/{first['version']}")
    assert shown["sha256"] == downloaded(service, first["version"]) != first["refit_sha256"]
    assert listed(service)[-1]["sha256"] == shown["sha256"]
    assert service.get("/v1/models/m/versions", sha256=False)["versions"][-1]["sha256"] is None


@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_the_versions_of_an_earlier_release_have_true_checksums(service, fixture):
    with (FOLDER / fixture / "backup.zip").open("rb") as file:
        restore(service.store, file, "backup.zip")
    path, kinds = "/v1/models/learned/versions", set()
    for version in service.get(path, all=True)["versions"]:
        own = f"{path}/{version['version']}"
        data = service.get(f"{own}/file").content
        assert service.get(own)["sha256"] == sha256(data).hexdigest()
        kinds.add(version["kind"])
        if version["sha256"]:
            again = service.post(path, files={"file": ("model.geiton", data)}, status=200)
            assert again["version"] == version["version"]
    assert kinds == {"refit", "answers"}


def test_pushing_a_file_again_gives_its_version(service, model, small, large):
    assert (push(service, large, 200)["version"], live_number(service, model)) == (2, 1)
    assert push(service, large, 200, live=True)["aliases"] == ["live"]
    point(service, model, 1)
    assert push(service, large, 200)["move"] == "promotion"
    assert push(service, large, 200, live=True)["version"] == live_number(service, model) == 2
    service.work()
    assert service.delete("/v1/models/m/versions", params={"keep": 0})["removed"] == [1]
    assert push(service, small, 201)["version"] == push(service, small, 200)["version"] == 3
    assert [version["version"] for version in listed(service)] == [2, 3]


def test_pushing_the_live_file_again_keeps_the_answers_since(service, model, small, large):
    answered = answer(service, model, 0)
    assert push(service, small, 200, live=True)["version"] == 1
    assert live_number(service, model) == answered
    push(service, large, 200, live=True)
    push(service, small, 200, live=True)
    service.work()
    assert service.tags(model, ["Η", "γάτα", "κοιμάται"])[0] == "INTJ"


def test_two_people_who_push_one_file_at_once_make_one_version(service, large, monkeypatch):
    service.create("m")
    both, scored = Barrier(2, timeout=60), routes.scored_upload
    monkeypatch.setattr(routes, "scored_upload", lambda *given: (both.wait(), scored(*given))[1])
    with ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(lambda _: push(service, large), range(2)))
    assert [each["version"] for each in (*replies, *listed(service))] == [1, 1, 1]
    assert len(service.store.connection.client.keys(keys.blob("*"))) == 1


# The diff


def test_both_versions_are_scored_on_the_same_sentences(service, model, small, large, sample):
    dev = sample[200:]
    service.upload(model, as_conllu(dev), role="dev")
    service.upload(model, as_conllu(sample[150:200]), role="test")
    result = diff(service, "live", 2, limit=1000)
    assert result["versions"] == [1, 2]
    for name, layer in result["layers"].items():
        scores = [evaluate(each, dev).layers[name] for each in (small, large)]
        assert layer["scores"] == pytest.approx([each.accuracy for each in scores])
        assert (layer["on"], layer["words"], layer["seen"]) == ("dev", scores[0].words, 0)
        assert layer["gap"] == pytest.approx((layer["fixed"] - layer["broken"]) / layer["words"])
    tags = result["layers"]["morphology"]
    words = zip(small.tag(dev), large.tag(dev), dev, strict=True)
    expected = [
        [sentence.text, old.form, old.tag, new.tag, label]
        for olds, news, sentence in words
        for old, new, label in zip(olds, news, sentence.tags, strict=True)
        if old.tag != new.tag
    ]
    assert sorted(expected) == sorted(
        [
            each["before"] + each["word"] + each["after"],
            each["form"],
            *each["values"],
            each["label"],
        ]
        for each in tags["changes"]
    )
    assert (tags["beyond_noise"], tags["changed"]) == (True, len(expected))

    back = diff(service, 2, 1, limit=4)["layers"]["morphology"]
    assert (back["gap"], back["changed"]) == (-tags["gap"], tags["changed"])
    assert [each["outcome"] for each in back["changes"]] == ["broken", "fixed", "wrong", "broken"]
    same = diff(service, 2, 2, role="test")["layers"]["morphology"]
    assert (same["on"], same["gap"], same["beyond_noise"], same["changed"]) == ("test", 0, False, 0)


def test_sentences_that_a_version_has_learned_are_not_scored(service, model, large, sample):
    service.upload(model, as_conllu(sample[100:150]))
    result = diff(service)
    tags = result["layers"]["morphology"]
    assert (tags["scores"], tags["beyond_noise"], tags["seen"]) == ([None, None], None, 50)
    assert {tuple(each["seen_by"]) for each in tags["changes"]} == {(2,)}
    assert (
        "In morphology, lemmas, version 2 has learned 50 train sentences. No other"
        in result["notes"][0]
    )
    assert "For scores, add dev sentences" in result["notes"][-1]

    service.upload(model, sample[210].text, "pool.txt")
    with_pool = diff(service)["layers"]["morphology"]
    assert (set(with_pool["compared"]), with_pool["fixed"]) == ({"train", "pool"}, tags["fixed"])

    service.upload(model, as_conllu(sample[150:200]))
    result = diff(service)
    tags = result["layers"]["morphology"]
    assert (tags["on"], tags["sentences"], tags["seen"]) == ("train", 50, 50)
    assert tags["scores"][1] == pytest.approx(evaluate(large, sample[150:200]).accuracy)
    assert "50 train sentences. The scores leave those out." in result["notes"][0]


def test_without_labels_the_changes_are_of_the_pool_or_a_file(service, model, sample):
    assert "no sentence to compare them on" in diff(service)["notes"][0]
    text = "\n".join(each.text for each in sample[200:])
    files = {"file": ("news.txt", io.BytesIO(text.encode()))}
    form = {"kind": "diff", "model": model, "versions": "live,2", "limit": "3"}
    on_file = service.result(service.post("/v1/jobs", data=form, files=files))
    service.upload(model, text, "news.txt")
    for result, source in ((on_file, "file"), (diff(service, limit=3), "pool")):
        tags = result["layers"]["morphology"]
        assert (tags["scores"], list(tags["compared"])) == ([None, None], [source])
        assert tags["changed"] > 50
        assert [(each["label"], each["outcome"]) for each in tags["changes"]] == [(None, None)] * 3


def test_a_renamed_tag_is_no_change(service, model, sample):
    service.upload(model, as_conllu(sample[200:]), role="dev")
    before = diff(service)["layers"]["morphology"]
    service.post("/v1/models/m/tags/rename", {"old": "PUNCT", "new": "STOP", "confirm": True})
    service.work()
    assert service.tags(model, ["Ναι", "."])[1] == "STOP"
    after = diff(service, "live", 2)["layers"]["morphology"]
    assert (after["scores"], after["changed"]) == (before["scores"], before["changed"])


def test_versions_may_differ_in_their_layers(service, parser_model):
    whole, dev = Tagger.from_bytes(parser_model), trees.treebank(150)[120:]
    settings = structs.replace(whole.settings, layers=("morphology", "syntax", "entities"))
    fewer = Tagger.fit(
        [s.with_labels("entities", ()) for s in trees.treebank(2)], settings, quick=True
    )
    service.create("m")
    push(service, whole)
    push(service, fewer.with_patterns(Patterns.of({"Πάτρα": "LOC"}), "entities"))
    service.upload("m", as_conllu(dev), role="dev")
    result, scores = diff(service), evaluate(whole, dev).layers
    lemmas, syntax, names = (result["layers"][n] for n in ("lemmas", "syntax", "entities"))
    assert (lemmas["scores"], lemmas["gap"]) == ([scores["lemmas"].accuracy, None], None)
    assert "Version 2 lacks lemmas." in result["notes"]
    assert (syntax["metric"], syntax["scores"][0]) == ("las", scores["syntax"].las)
    assert (names["metric"], names["beyond_noise"]) == ("f1", True)
    assert names["scores"][0] == pytest.approx(scores["entities"].spans.f1)
    change = syntax["changes"][0]
    assert all(
        head is None or head in change["before"] + change["after"] for head in change["heads"]
    )


def test_tokenizers_that_differ_are_reported_and_a_long_sentence_is_cut_short(large):
    unsplit = [Sentence.of(["Πάω", "στην", town], ["VERB", "ADP", "X"]) for town in "ΑΒΓΔΕΖΗΘΙΚ"]
    sides = diffs.VersionTagger(1, large), diffs.VersionTagger(2, Tagger.fit(unsplit, CLASSIC))
    given = [Sentence.of(["Πάω", "στην", "Πάτρα"]), Sentence.of(["ναι"] * 1000)]
    found = diffs.diff(*sides, diffs.sample_file(given, CLASSIC, *sides), 1000)
    assert [each.words for each in found.tokenization.changes] == [(("σ", "την"), ("στην",))]
    quoted = [len(each.before + each.after) for each in found.layers["morphology"].changes]
    assert max(quoted) == 2 * diffs.CONTEXT_CHARACTERS + 2


@pytest.mark.parametrize(("differing", "is_beyond"), [(1, False), (5, False), (6, True)])
def test_a_few_sentences_prove_nothing(differing, is_beyond):
    gold = [Sentence.of(["Άννα"], ["B-PER"])] * differing
    guesses = [["O"]] * differing, [["B-PER"]] * differing
    paired = comparison.paired_scores(gold, *guesses, BUILT_IN_LAYERS["entities"])
    assert (paired.first, paired.second, paired.is_beyond_noise) == (0, 1, is_beyond)


def test_a_diff_is_of_the_versions_that_were_named_when_it_was_sent(service, model):
    body = {"kind": "diff", "model": model, "versions": ["live", 2]}
    job = service.post("/v1/jobs", body)
    service.put("/v1/models/m/aliases/live", {"version": 2})
    assert service.result(job)["versions"] == [1, 2]
    job = service.post("/v1/jobs", body | {"versions": [1, 2]})
    service.delete("/v1/models/m/versions/1")
    assert "has no version 1" in service.ended(job)["error"]
    for wrong, status in (([1, 2], 404), (["best", 2], 404), ([2], 422), ([2, None], 422)):
        service.post("/v1/jobs", body | {"versions": wrong}, status=status)
    job = service.post("/v1/jobs", body | {"role": "dev"})
    assert "has no dev sentences" in service.ended(job)["error"]


def test_only_those_who_may_read_the_corpus_see_a_diff(redis_url, model):
    guarded = Service(redis_url, admin_token="a" * 40)

    def as_(scope):
        admin = {"Authorization": f"Bearer {'a' * 40}"}
        made = guarded.post("/v1/tokens", {"name": scope, "scope": scope}, headers=admin)
        return {"Authorization": f"Bearer {made['token']}"}

    tagging, annotating = as_("tag"), as_("annotate")
    body = {"kind": "diff", "model": model, "versions": [1, 2]}
    guarded.post("/v1/jobs", body, headers=tagging, status=403)
    job = guarded.post("/v1/jobs", body, headers=annotating, status=202)
    guarded.call("GET", f"/v1/jobs/{job['id']}", headers=tagging, status=403)


# The commands


@pytest.mark.usefixtures("client")
def test_the_commands_push_compare_promote_and_roll_back(service, small, large, sample, tmp_path):
    old, new, gold = tmp_path / "old.geiton", tmp_path / "new.geiton", tmp_path / "gold.conllu"
    small.save(old)
    large.save(new)
    gold.write_bytes(as_conllu(sample[200:]))
    assert "not a Geiton model" in run("versions", "push", "m", gold, fails=True)
    service.call("GET", "/v1/models/m", status=404)

    assert "It is live." in run("versions", "push", "m", old)
    assert "Name two" in run("versions", "diff", "m", fails=True)
    said = run("versions", "push", "m", new)
    assert sha256(new.read_bytes()).hexdigest() in said
    assert "Version 1 stays live." in said
    assert run("versions", "push", "m", new) == said

    said = run("versions", "diff", "m", "--file", gold)
    assert f"{evaluate(large, sample[200:]).accuracy:.2%}" in said.splitlines()[1]
    assert "better" in said.splitlines()[1]
    assert json.loads(run("versions", "diff", "m", 2, "live", "--output", "json"))["versions"] == [
        2,
        1,
    ]

    assert "Promoted version 2" in run("versions", "promote", "m", 2)
    assert "is live already" in run("versions", "promote", "m", "live")
    assert "Rolled back to version 1" in run("versions", "promote", "m", 1)
    assert "has no alias 'best'" in run("versions", "promote", "m", "best", fails=True)
    last = answer(service, "m", 0)
    rows = json.loads(run("versions", "list", "m", "--output", "json"))["versions"]
    assert [(row["version"], row["aliases"]) for row in rows] == [
        (1, []),
        (2, []),
        (last, ["live"]),
    ]
    assert downloaded(service, last)[:12] in run("versions", "list", "m").splitlines()[-1]


@pytest.mark.usefixtures("client")
def test_a_diff_command_without_versions_is_of_the_newest_refit(service, model):
    def compared():
        return json.loads(run("versions", "diff", model, "--output", "json"))["versions"]

    live = answer(service, model, 0)
    assert compared() == [live, 2]
    point(service, model, 2)
    service.work()
    assert compared() == [1, live_number(service, model)]


@pytest.mark.usefixtures("client")
def test_versions_of_which_none_is_live_can_be_compared(service, sample):
    service.create("m", engine="classic", promotion="manual")
    for sentences in (sample[:5], sample[5:10]):
        service.upload("m", as_conllu(sentences))
        service.run("train", "m")
    assert json.loads(run("versions", "diff", "m", "--output", "json"))["versions"] == [1, 2]
    assert "Promote one of its versions." in run("versions", "diff", "m", 2, fails=True)
