"""Several layers in one model on a server, and on the command line."""

import json

import pytest
from click.testing import CliRunner

import geiton
from geiton.formats import conllu
from geiton.settings import Layer, Settings
from geiton_server.job_kinds import KINDS
from geiton_service.api.jobs import SCHEMAS
from geiton_service.cli import geiton as commands
from geiton_worker.tasks import TASKS
from tests.core.formats.samples import unmarked
from tests.fixtures import as_conllu
from tests.layered import as_columns, as_names, with_chunks, with_xpos

M = "/v1/models/el"
TEXT = "Η Μαρία πήγε στην Πάτρα."


@pytest.fixture
def treebank(service, sample):
    service.create("el", engine="classic", loop={"refit_after": 0})
    service.upload("el", as_conllu(map(with_xpos, sample[:80])))
    service.run("train", "el")


@pytest.fixture
def both(service, treebank, sample):
    service.upload("el", as_columns(map(as_names, sample[80:200])), "names.iob2")
    service.run("train", "el")


def words(service, text=TEXT, **options):
    return service.post(f"{M}/tag", {"text": text, **options})["sentences"][0]["words"]


def live(service):
    return service.get(f"{M}/versions/{service.get(M)['live']}")


def test_an_entity_file_fills_the_entity_layer_of_a_part_of_speech_model(service, both):
    assert service.get(M)["task"] == "morphology"
    assert not [use for use in service.get(f"{M}/tags")["tags"] if use["tag"] in ("O", "B-NAME")]
    assert {use["tag"] for use in service.get(f"{M}/tags", layer="entities")["tags"]} == {
        "O",
        "B-NAME",
        "I-NAME",
    }
    (sentence,) = service.post(f"{M}/tag", {"text": TEXT})["sentences"]
    assert [span["text"] for span in sentence["spans"]] == ["Μαρία", "Πάτρα"]
    assert [sentence["words"][1][field] for field in ("upos", "xpos", "entity")] == [
        "PROPN",
        "Pr",
        "B-NAME",
    ]
    assert "xpos" not in words(service, layers=["entities"])[1]
    assert (
        "no layer"
        in service.post(f"{M}/tag", {"text": TEXT, "layers": ["x"]}, status=422)["detail"]
    )


@pytest.mark.parametrize("query", ["layers=xpos,lemmas", "layers=xpos&layers=lemmas"])
def test_a_query_names_several_layers_in_either_way(service, treebank, query):
    word = service.post(f"{M}/tag?{query}", {"text": TEXT})["sentences"][0]["words"][1]
    assert (word["tag"], word["lemma"], "xpos" in word) == ("_", "Μαρία", True)


def test_every_layer_is_scored(service, both, sample):
    service.upload("el", as_conllu(map(with_xpos, sample[200:230])), "a.conllu", role="dev")
    service.upload("el", as_columns(map(as_names, sample[230:])), "b.iob2", role="dev")
    scores, report = service.run("train", "el")["scores"], service.run("evaluate", "el")
    assert (
        scores["layers"].keys()
        == report["layers"].keys()
        == {"morphology", "lemmas", "xpos", "entities"}
    )
    assert scores["layers"]["entities"]["dev"] == report["layers"]["entities"]["spans"]["f1"]
    assert (scores["dev"], scores["lemmas_dev"]) == (
        report["accuracy"],
        report["lemmas"]["accuracy"],
    )


def test_a_refit_that_is_worse_in_any_layer_stays_off(service, both, sample):
    service.upload("el", as_columns(map(as_names, sample[200:])), "b.iob2", role="dev")
    service.post(f"{M}/corpus/changes/2/undo")
    unmarked = [each.with_tags("O" for _ in each.forms) for each in map(as_names, sample[80:200])]
    service.upload(
        "el", as_columns([*unmarked, as_names(sample[0])]), "none.iob2", layer="entities"
    )
    version = service.get(f"{M}/versions")["versions"][-1]["version"]
    service.put(f"{M}/aliases/live", {"version": version})
    result = service.run("train", "el")
    assert (result["live"], "worse at entities" in result["reason"]) == (False, True)


def test_another_layer_is_asked_about_answered_and_learned(service, both):
    service.upload("el", "Ήρθε ο Ζορμπάς.", "raw.txt")
    selected = service.run("select", "el", layer="entities", documents=["raw"])
    assert (selected["layer"], selected["unit"], selected["queued"]) == ("entities", "sentence", 1)
    assert service.claim("el", "anna", layers=["xpos"]) == []
    (request,) = service.claim("el", "anna", layers=["entities"])
    assert (request["layer"], request["words"][0]["tag"]) == ("entities", "O")
    service.answer(request, "anna", ["O", "O", "NOUN", "O"], status=422)
    service.answer(
        request,
        "anna",
        ["O", "B-NAME", "I-NAME", "O"],
        others=[{"word": 0, "tag": "Ve", "layer": "xpos"}],
    )
    service.work("answers")
    assert [w["entity"] for w in words(service, "Ήρθε ο Ζορμπάς.")] == [
        "O",
        "B-NAME",
        "I-NAME",
        "O",
    ]
    sentence = service.get(f"{M}/corpus/sentences/{request['sentence']}")
    assert (sentence["history"], sentence["words"][0]["labels"]) == (
        [],
        {"entities": "O", "xpos": "Ve"},
    )
    assert [event["by"] for event in sentence["layer_history"]["xpos"]] == ["anna"]


def test_a_label_is_corrected_searched_renamed_and_undone_in_its_layer(service, treebank):
    first = service.get(f"{M}/corpus/sentences", tag="No", layer="xpos")["sentences"][0]
    route, word = f"{M}/corpus/sentences/{first['id']}/labels", first["matches"][0]
    label = {"word": word, "layer": "xpos", "tag": "Ad"}
    service.post(route, {"labels": [label | {"was": "Ve"}]}, status=409)
    change = service.post(route, {"labels": [label | {"was": "No"}]})["change"]
    service.post(f"{M}/tags/rename", {"old": "Ad", "new": "ADJ", "layer": "xpos"})
    service.work()
    tagged = words(service, first["text"])[word]
    assert (tagged["xpos"], tagged["tag"]) == ("ADJ", first["words"][word]["tag"])
    edit = service.get(f"{M}/corpus/changes")["changes"][1]["edits"][0]
    assert [edit[field] for field in ("layer", "old", "new")] == ["xpos", "No", "Ad"]
    service.post(f"{M}/corpus/changes/{change}/undo")
    service.work()
    assert words(service, first["text"])[word]["xpos"] == "No"


def test_an_audit_finds_a_slip_in_another_layer(service, treebank):
    first = service.get(f"{M}/corpus/sentences", form=".")["sentences"][0]
    slip = {"word": first["matches"][0], "layer": "xpos", "tag": "No"}
    service.post(f"{M}/corpus/sentences/{first['id']}/labels", {"labels": [slip]})
    worst = service.run("audit", "el", layer="xpos", count=3)["suspects"][0]
    assert [worst[field] for field in ("layer", "form", "suggestion")] == ["xpos", ".", "Pu"]
    review = service.get(f"{M}/requests", layer="xpos")["requests"][0]
    assert (review["labels"][slip["word"]], review["words"][slip["word"]]["tag"]) == ("No", "Pu")


def test_an_automatic_refit_trains_only_the_layers_whose_labels_changed(service, both, monkeypatch):
    fitted, fit = [], geiton.training.fit
    monkeypatch.setattr("geiton.training.fit", lambda *a, **k: fitted.append(a[1]) or fit(*a, **k))
    service.put(M, {"loop": {"refit_after": 2}})
    body = {"words": ["Ο", "Ζορμπάς"], "tags": ["O", "B-NAME"], "layer": "entities"}
    service.post(f"{M}/corpus/sentences", body)
    service.work()
    assert (fitted, live(service)["origin"]) == (["entities"], "automatic")
    assert words(service)[1]["upos"] == "PROPN"


def test_the_first_answers_in_a_new_layer_take_effect_beside_an_uploaded_model(service, el):
    before = [word["tag"] for word in words(service)]
    body = {"words": ["Η", "Μαρία"], "tags": ["O", "B-PER"], "layer": "entities", "new_tags": True}
    service.post(f"{M}/corpus/sentences", body)
    service.work("answers")
    assert words(service, "Η Μαρία")[1]["entity"] == "B-PER"
    service.run("train", el)
    assert [word["tag"] for word in words(service)] == before
    assert sorted(live(service)["layers"]) == ["entities", "lemmas", "morphology"]


def test_a_layer_of_a_new_name_takes_a_setting(service, sample):
    service.create("el", engine="classic", layers=[{"name": "chunk", "kind": "span"}])
    chunked = [with_chunks(each) for each in sample[:60]]
    sent = "".join(conllu.write(chunked, Settings(layers=(Layer("chunk", "span"),))))
    assert service.upload("el", sent)["layers"]["chunk"] == sum(len(s.forms) for s in chunked)
    service.run("train", "el")
    assert [word["chunk"] for word in words(service, "Η γάτα τρώει")] == ["B-NP", "I-NP", "O"]
    assert service.get(f"{M}/corpus").text == sent
    assert "layer chunk" in service.put(M, {"layers": []}, status=409)["detail"]


def test_a_record_has_one_sent_id_by_every_way(service, el, sample_model, tmp_path):
    record = {"id": "news/a b", "text": "Ναι.", "year": 2024}
    (tmp_path / "el.geiton").write_bytes(sample_model)
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    job = service.ended(
        service.post("/v1/jobs", {"kind": "tag", "model": el, "documents": [record]})
    )
    written = {
        next(geiton.load(tmp_path / "el.geiton").pipe([record])).to_conllu(),
        run("tag", tmp_path / "el.geiton", tmp_path / "a.jsonl"),
        service.post(f"{M}/tag", {"documents": [record], "output": "conllu"}).text,
        service.get(job["output"]).text,
    }
    (only,) = set(map(unmarked, written))
    assert only.startswith(
        "# newdoc id = news/a b\n# meta::year = 2024\n# newpar\n# sent_id = news-a-b-1\n"
    )
    service.upload(el, json.dumps(record), "a.jsonl")
    assert "# sent_id = news-a-b-1\n" in service.get(f"{M}/corpus").text


def test_no_tree_is_made_up_unless_it_is_asked_for(service, el):
    service.upload(el, TEXT, "a.txt")

    def heads(**options):
        job = service.post("/v1/jobs", {"kind": "tag", "model": el, "text": TEXT, **options})
        texts = (
            service.post(f"{M}/tag", {"text": TEXT, "output": "conllu", **options}).text,
            service.get(service.ended(job)["output"]).text,
            service.get(f"{M}/corpus", fill=True, **options).text,
        )
        return {text.splitlines()[-2].split("\t")[6] for text in texts}

    assert (heads(), heads(placeholder_tree=True)) == ({"_"}, {"1"})


def test_every_kind_of_job_has_a_task_and_every_schema_a_kind():
    assert TASKS.keys() == KINDS.keys() >= SCHEMAS.keys()


def run(*arguments, status=0):
    result = CliRunner().invoke(commands, list(map(str, arguments)))
    assert result.exit_code == status, result.output
    return result.stdout if status == 0 else result.stderr


@pytest.fixture
def files(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "treebank.conllu").write_bytes(as_conllu(map(with_xpos, sample[:80])))
    (tmp_path / "names.iob2").write_text(as_columns(map(as_names, sample[80:200])), "utf-8")
    chunks = (with_chunks(each).view("chunk") for each in sample[:60])
    (tmp_path / "chunks.tsv").write_text(as_columns(chunks), "utf-8")
    (tmp_path / "a.txt").write_text(TEXT, "utf-8")


def trained(*arguments):
    run("train", *arguments, "--engine", "classic", "--language", "el", "--out", "m.geiton")
    return sorted(geiton.load("m.geiton").layers)


def test_the_command_learns_every_layer_that_the_files_have(files):
    assert trained("names.iob2", "treebank.conllu") == ["entities", "lemmas", "morphology", "xpos"]
    assert "2\tΜαρία\tΜαρία\tPROPN\tPr\t" in run("tag", "m.geiton", "a.txt")
    only = run("tag", "m.geiton", "a.txt", "--layers", "entities")
    assert "2\tΜαρία" + "\t_" * 7 + "\tNER=B-NAME\n" in only
    scores = json.loads(run("evaluate", "m.geiton", "names.iob2", "--output", "json"))
    assert scores["layers"]["entities"]["spans"]["f1"] > 0.9
    assert "xpos" in run("evaluate", "m.geiton", "treebank.conllu")
    assert "no layer 'chunk'" in run("tag", "m.geiton", "a.txt", "--layers", "chunk", status=1)


@pytest.mark.parametrize(
    ("layers", "learned"),
    [
        ("lemmas", ["lemmas"]),
        ("upos,lemmas", ["lemmas", "upos"]),
        ("XPOS", ["xpos"]),
        ("morphology,chunk:span", ["chunk", "morphology"]),
    ],
)
def test_the_command_learns_only_the_layers_named(files, layers, learned):
    more = ["chunks.tsv"] if "chunk" in layers else []
    assert trained("treebank.conllu", *more, "--layers", layers) == learned


def test_a_layer_that_no_file_has_is_refused(files):
    said = run("train", "treebank.conllu", "--layers", "morphology,entites", "--out", "m", status=1)
    assert "No file has labels for the layer entites" in said
