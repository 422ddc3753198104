"""Layers, suggestions and reading options in the Model views, in a real Chromium."""

import json
import re

from tests.e2e.browsing import corpus_tags, expect
from tests.fixtures import as_conllu, eventually

NAMES = "Ήρθε O\nη O\nΆννα B-PER\n. O\n"


def region(person, name):
    return person.page.get_by_role("region", name=name, exact=True)


def choose_layer(person, title):
    person.click(title, "link", within=person.page.get_by_role("navigation", name="Layer"))
    expect(person.page.locator(".layers [aria-current=true]")).to_have_text(title)


def tags_of(server, name, layer):
    return sorted(use["tag"] for use in server.get(f"/v1/models/{name}/tags", layer=layer)["tags"])


def test_a_model_is_created_with_several_layers_one_of_them_the_users_own(person, server):
    person.open().click("New model")
    person.field("Name").fill("layered")
    person.field("What it labels").select_option("own-span")
    person.field("Name of the layer").fill("chunk")
    person.field("Types").fill("NP, VP")
    person.click("Another layer")
    person.field("Types").fill("PER,LOC")
    person.page.set_viewport_size({"width": 1366, "height": 650})
    expect(person.page.get_by_role("button", name="Create")).to_be_in_viewport(ratio=1)
    person.confirm("Create")
    person.click("Tags", "link")
    expect(person.page.locator("tbody .tag")).to_have_text(["B-NP", "B-VP", "I-NP", "I-VP", "O"])
    choose_layer(person, "Named entities")
    person.page.reload()
    expect(person.page.locator("tbody .tag")).to_have_text(
        ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"]
    )
    model = server.get("/v1/models/layered")
    assert (model["task"], model["layers"][0]["kind"]) == ("chunk", "span")


def test_a_layer_is_added_filled_renamed_in_and_kept(person, server):
    name = server.create(loop={"refit_after": 0})
    person.open(f"{name}/model/settings").click("Add a layer…")
    person.field("Layer").select_option("own-tag")
    person.field("Name of the layer").fill("tag")
    person.click("Add", within=person.page.get_by_role("dialog"))
    person.sees("cannot name a layer")
    person.field("Name of the layer").fill("register")
    person.confirm("Add")
    expect(person.page.get_by_role("row", name="register")).to_contain_text("Remove")

    upload = person.open(f"{name}/model/data").offer_file("a.tsv", "Γεια\tLOW\nσας\tHIGH\n")
    upload.get_by_label("Layer").select_option("register")
    expect(upload).to_contain_text("Labels for 2 words (register)")
    person.click("Add", within=upload)
    expect(upload).to_contain_text("Added.")
    person.open(f"{name}/model/tags?layer=register").field("Filter").fill("low")
    person.click("Rename…")
    person.field("To").fill("PLAIN")
    person.confirm("Rename")
    assert tags_of(server, name, "register") == ["HIGH", "PLAIN"]
    person.open(f"{name}/model/settings")
    expect(person.page.get_by_role("row", name="register")).not_to_contain_text("Remove")


def test_learning_is_limited_to_the_ticked_layers(person, server, sample):
    name = server.create(loop={"refit_after": 0})
    server.upload(name, as_conllu(sample[:3]))
    person.open(f"{name}/model/settings").field("The model learns").select_option("ticked")
    person.field("Learn Lemmas").uncheck()
    person.click("Save the choice")
    eventually(lambda: server.get(f"/v1/models/{name}")["layers"] == ["morphology"])
    person.click("Overview", "link")
    expect(person.page.get_by_role("row", name="Lemmas")).to_contain_text("switched off")


def test_a_setting_that_a_colleague_changed_is_not_overwritten(person, server):
    name = server.create()
    person.open(f"{name}/model/settings").settle()
    server.put(f"/v1/models/{name}", {"language": "tr", "layers": [{"name": "mood"}]})
    expect(person.page.get_by_role("row", name="mood")).to_be_visible()
    person.click("Save", within=region(person, "Learning"))
    person.sees("Someone has changed the model")


def test_each_layer_has_its_counts_scores_and_evaluation(person, server, sample):
    name = server.create(engine="classic", loop={"refit_after": 0})
    server.upload(name, as_conllu(sample[:10]))
    server.upload(name, NAMES, "names.tsv")
    server.upload(name, as_conllu(sample[10:12]), "test.conllu", role="test")
    server.upload(name, NAMES.replace("Ήρθε", "Έφυγε"), "names-test.tsv", role="test")
    f1 = server.run("train", name)["scores"]["layers"]["entities"]["test"]
    row = person.open(f"{name}/model/overview").page.get_by_role("row", name="Named entities")
    cells = ["Named entities", "4", "0", "4", f"{100 * f1:.1f}%Entity F1 on the test sentences"]
    expect(row.get_by_role("cell")).to_have_text(cells)

    person.click("Evaluation", "link")
    person.click("Evaluate")
    person.sees("Part of speech and features. Version")
    choose_layer(person, "Named entities")
    expect(region(person, "Confusion matrix")).to_contain_text("B-PER")
    person.click("Versions", "link")
    choose_layer(person, "Named entities")
    expect(person.page.locator("tbody tr").first).to_contain_text(f"{100 * f1:.1f}%")


def test_guesses_are_added_under_their_sources_name_and_scored(person, server):
    name = server.create(task="entities", loop={"refit_after": 0})
    spans = [{"start": 7, "end": 11, "label": "PER"}, {"start": 17, "end": 22, "label": "PER"}]
    guesses = json.dumps({"text": "Ήρθε η Άννα στην Πάτρα.", "spans": spans})
    upload = person.open(f"{name}/model/data").offer_file("guesses.jsonl", guesses)
    person.click("They are only guesses", within=upload)
    expect(upload).to_contain_text("Suggestions for 7 words (Named entities)")
    expect(upload.locator(".sample .guess", has_text="B-PER")).to_have_count(2)
    upload.get_by_label("Who made the suggestions").fill("a language model")
    person.click("Add", within=upload)
    expect(upload).to_contain_text("Added.")
    assert corpus_tags(server, name, "Άννα") == [None] * 7

    person.click("Overview", "link")
    row = person.page.get_by_role("row", name="a language model")
    expect(row).to_contain_text("none checked yet")
    [sentence] = server.get(f"/v1/models/{name}/corpus/sentences")["sentences"]
    tags = ["O", "O", "B-PER", "O", "O", "B-LOC", "O"]
    labels = [{"sentence": sentence["id"], "word": n, "tag": tag} for n, tag in enumerate(tags)]
    body = {"labels": labels, "annotator": "Eleni", "new_tags": True}
    server.post(f"/v1/models/{name}/corpus/labels", body)
    expect(row).to_contain_text("50%1 of 2 entities")


def test_a_file_to_evaluate_on_is_read_as_the_person_says(person, pooled):
    data = "010101\tNOUN\t----NSM-\tλόγος\n".encode("iso-8859-7")
    person.open(f"{pooled}/model/evaluation").choose_file("gold.txt", data)
    person.click("Evaluate")
    expect(person.page.locator(".problem")).to_have_text(re.compile("name its encoding"))
    person.field("Encoding").fill("iso-8859-7")
    person.click("Evaluate")
    person.page.get_by_role("button", name="tagged 'NOUN'").click()
    person.sees("on gold.txt")


def test_a_base_in_another_encoding_is_read_once_that_is_named(person, server, sample):
    name = server.create(engine="classic")
    base = region(person.open(f"{name}/model/sources"), "Base")
    person.choose_file("old.conllu", as_conllu(sample[:3]).decode().encode("cp1253"), within=base)
    person.click("Use the file")
    expect(base.locator(".problem")).to_contain_text("name its encoding")
    base.get_by_label("Encoding").fill("windows-1253")
    person.click("Use the file")
    expect(base.get_by_role("row", name="old")).to_be_visible()


def test_a_hunspell_dictionary_is_added_with_its_affixes(person, server):
    texts = {
        "el_GR.dic": "2\nγάτα/A\nώρα/A\n",
        "el_GR.aff": "SET ISO8859-7\nSFX A Y 1\nSFX A α ες α\n",
    }
    dic, aff = (
        {"name": file, "mimeType": "text/plain", "buffer": text.encode("iso-8859-7")}
        for file, text in texts.items()
    )
    words = region(person.open(f"{server.create()}/model/sources"), "Word list")
    words.locator("input[type=file]").set_input_files(dic)
    person.click("Use the list")
    expect(words.locator(".problem")).to_contain_text("give its .aff file with it")
    words.locator("input[type=file]").set_input_files([dic, aff])
    person.click("Use the list")
    person.sees("el_GR.dic: 4 forms")
