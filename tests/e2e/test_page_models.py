"""What the page says of a model is so: its evidence, scores, versions and sources."""

import os
import re

import pytest

from tests.e2e.browsing import expect, visiting, word
from tests.fixtures import Server, as_conllu, eventually


def edited(person, path, change):
    """Have the page get the service's own reply, with `change` made to it."""

    def serve(route):
        reply = route.fetch().json()
        change(reply)
        route.fulfill(json=reply)

    person.page.route(f"**/v1/{path}", serve)


def test_the_neighbours_shown_are_those_that_voted(person, server, pooled):
    forms = ["Πάω", "σ", "την", "αυλή", "."]
    reply = server.post(f"/v1/models/{pooled}/tag", {"sentences": [forms], "neighbors": 32})
    voters = sorted(reply["sentences"][0]["words"][1]["neighbors"], key=lambda one: -one["vote"])
    person.open(f"{pooled}/try").tag_text("Πάω στην αυλή.")
    word(person, "σ").click()
    shown = person.page.locator(".examples:not(.lemmas) li")
    expect(shown).to_have_count(len(voters))
    for voter, text in zip(voters, shown.all_text_contents(), strict=True):
        assert int(re.search(r"(\d+)% of the vote", text)[1]) == pytest.approx(
            100 * voter["vote"], abs=1
        )
        many = voter["stands_for"]
        assert (f"stands for {many} examples" in text) == (many > 1)
        assert " σ τ" not in text
    expect(shown.first).to_contain_text(re.compile("[Σσ]τ[ηοαι]"))

    person.page.locator(".choice").first.click()
    person.sees("A person has labelled this very word, and that decides.")


def test_text_unlike_the_corpus_is_marked(person, pooled):
    person.open(f"{pooled}/try").tag_text("Η γάτα κοιμάται.\n\nkalimera ti kaneis simera")
    expect(person.page.locator(".results > div:has(.foreign) .form").first).to_have_text("kalimera")


def test_the_choices_are_those_that_the_service_has(person, server):
    def change(offered):
        offered["strategies"].append({**offered["strategies"][0], "name": "x", "title": "Novel"})
        for engine in offered["engines"]:
            engine["installed"] = engine["name"] != "pretrained"

    edited(person, "capabilities", change)
    name = server.create()
    person.open(f"{name}/model/settings")
    expect(person.field("Choose by").locator("option").last).to_have_text("Novel")
    engines = person.field("Engine").locator("option").evaluate_all("all => all.map(o => o.value)")
    assert sorted(engines) == ["classic", "learned"]
    person.click("Head start", "link")
    person.sees("It needs the pretrained engine")


def test_the_page_waits_for_the_demo(person):
    edited(person, "capabilities", lambda offered: offered.update(demo="preparing"))
    edited(person, "models?*", lambda listed: listed.update(models=[], next=None))
    person.open().sees("The demo model is being trained")
    person.page.unroute_all(behavior="wait")
    expect(person.page.get_by_role("navigation", name="Views")).to_contain_text("Annotate")


def test_a_model_of_entities_is_scored_by_its_f1(person, server):
    name = server.create(task="entities", loop={"refit_after": 0})
    server.upload(name, "Ήρθε O\nη O\nΆννα B-PER\n. O\n", "train.tsv")
    server.upload(name, "Ήρθε O\nη O\nΆννα B-PER\nΔήμου I-PER\n. O\n. O\n", "dev.tsv", role="dev")
    server.run("train", name)
    f1 = server.run("evaluate", name)["spans"]["f1"]
    person.open(f"{name}/model/overview")
    expect(person.page.locator(".figures")).to_contain_text(f"Entity F1{100 * f1:.1f}%")
    expect(person.page.locator(".legend")).to_contain_text("Entity F1 on dev")


def test_a_score_on_the_training_file_is_not_called_fair(person, pooled, sample):
    person.open(f"{pooled}/model/evaluation").choose_file("seen.conllu", as_conllu(sample[195:205]))
    person.click("Evaluate")
    person.sees("The model has learned from 5 of these 10 sentences")
    person.sees("these scores leave those out")


def test_the_page_sets_manual_promotion_and_counts_seen_sentences(
    person, server, sample, sample_model
):
    name = server.create()
    server.upload(name, as_conllu(sample[195:205]), role="test")
    server.post(f"/v1/models/{name}/versions", files={"file": ("a.geiton", sample_model)})
    person.open(f"{name}/model/settings").field("New versions go live").select_option("manual")
    person.click("Save", within=person.page.locator("form").last)
    eventually(lambda: server.get(f"/v1/models/{name}")["promotion"] == "manual")
    person.click("Versions", "link")
    person.sees("until someone promotes another")
    person.sees("without 5 sentences that it learned from")


def test_the_page_turns_collecting_on_and_off_and_shows_what_came(person, server, pooled):
    path, label = f"/v1/models/{pooled}", "Add doubtful sentences from live traffic to the pool"
    person.open(f"{pooled}/model/settings").sees("Nothing has been collected.")
    form = person.page.locator("form", has_text=label)
    person.field(label).check()
    person.field("Confidence below").fill("0.99")
    person.click("Save", within=form)
    eventually(lambda: server.get(path)["collect"] == {"below": 0.99, "limit": 20_000})
    server.post(f"{path}/tag", {"text": "Το ζουρμπίνι είναι ένα σπίτι."})
    person.sees("has 1 sentence, 6 words.")
    person.field(label).uncheck()
    person.click("Save", within=form)
    eventually(lambda: server.get(path)["collect"] is None)
    person.open(f"{pooled}/review/history").click(
        "Take back…", within=person.page.locator("tbody tr").first
    )
    person.confirm("Take back")
    eventually(lambda: server.get(path)["collected"] is None)


def test_after_a_rollback_and_an_answer_the_version_left_can_be_promoted(person, server, sample):
    name = server.create(engine="classic", loop={"refit_after": 0})
    server.upload(name, as_conllu(sample[:5]))

    def answer(form):
        before = server.get(f"/v1/models/{name}")["live"]
        server.post(f"/v1/models/{name}/corpus/sentences", {"words": [form], "tags": ["PUNCT"]})
        eventually(lambda: server.get(f"/v1/models/{name}")["live"] > before)
        return server.get(f"/v1/models/{name}")["live"]

    for _ in range(2):
        server.run("train", name)
    left = answer("!")
    person.open(f"{name}/model/versions")
    person.click("Roll back…", within=person.page.locator("tbody tr").last)
    person.confirm("Roll back")
    live = answer(";")
    person.page.reload()
    rows = person.page.locator("tbody tr")
    expect(rows.locator("td:first-child b")).to_have_text([str(n) for n in (live, left, 2, 1)])
    expect(rows.nth(1)).to_contain_text("Promote…")
    expect(rows.nth(2)).to_contain_text("Promote…")


def test_a_base_and_a_word_list_are_given(person, server, pooled):
    name = server.create()
    person.open(f"{name}/try").click("Start from a base", "link")
    words = person.page.get_by_role("region", name="Word list")
    person.choose_file("words.txt", "γάτα\nγάτες\n", within=words)
    person.click("Use the list")
    person.sees("words.txt: 2 forms")
    person.field("Another model").select_option(pooled)
    person.click("Use as a base")
    eventually(lambda: server.get(f"/v1/models/{name}")["live"])
    person.open(f"{name}/try").tag_text("Η γάτα κοιμάται.")
    word(person, "γάτα").click()
    expect(person.page.locator(".examples .badge").first).to_have_text(f"from {pooled}")


@pytest.fixture(scope="module")
def equipped(tmp_path_factory, sample_model):
    """A service without models, on whose disk a ready model `el` has been built."""
    folder = tmp_path_factory.mktemp("equipped")
    (folder / "el.geiton").write_bytes(sample_model)
    env = {"GEITON_MODELS": str(folder), "GEITON_VECTOR_CACHE": str(folder / "vectors")}
    with Server(folder, "--no-demo", env=os.environ | env) as server:
        yield server


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    from tests.core.engines.pretrained.tiny import save_encoder

    return {"encoder": str(save_encoder(tmp_path_factory.mktemp("encoder")))}


def test_a_ready_model_is_offered_with_its_licences_and_then_tags(browser, equipped):
    with visiting(browser, equipped.url) as person:
        person.open().click("Get a ready model…")
        expect(person.page.get_by_role("dialog")).to_contain_text("CC BY")
        person.confirm("Get it")
        word(person, "λουλούδια").wait_for()
        assert equipped.get("/v1/models/el")["live"] == 1


def test_the_pretrained_engine_takes_a_rename_a_feature_and_a_rollback(
    browser, equipped, encoder, sample
):
    name = equipped.create(
        task="upos", engine="pretrained", pretrained=encoder, loop={"refit_after": 0}
    )
    equipped.upload(name, as_conllu(sample[:30]))
    equipped.run("train", name)
    forms = [form for sentence in sample[200:205] for form in sentence.forms]
    first = equipped.tags(name, forms)
    renamed = ["PREP" if tag == "ADP" else tag for tag in first]
    assert renamed != first

    with visiting(browser, equipped.url) as person:
        person.open(f"{name}/model/tags").field("Filter").fill("adp")
        person.click("Rename…")
        person.field("To").fill("PREP")
        person.confirm("Rename")
        eventually(lambda: equipped.tags(name, forms) != first)
        assert equipped.tags(name, forms) == renamed

        feature = {"kind": "ending", "size": 2, "offset": -1}
        equipped.post(f"/v1/models/{name}/features/accept", {"feature": feature})
        person.click("Overview", "link")
        person.click("Train now")
        person.sees(re.compile(r"Version \d+ is live"))
        live = equipped.get(f"/v1/models/{name}")["live"]
        assert equipped.get(f"/v1/models/{name}/versions/{live}")["settings"]["extra_features"]

        person.click("Versions", "link")
        person.click("Roll back…", within=person.page.locator("tbody tr").last)
        person.confirm("Roll back")
        assert equipped.tags(name, forms) in (first, renamed)
        assert equipped.get(f"/v1/models/{name}")["refits_paused"]


def test_the_teach_button_makes_a_fast_version(browser, equipped, encoder, sample):
    name = equipped.create(task="upos", pretrained=encoder, loop={"refit_after": 0})
    equipped.upload(name, as_conllu([*sample[:20], *(one.unlabelled() for one in sample[20:40])]))
    with visiting(browser, equipped.url) as person:
        person.open(f"{name}/model/sources").click("Teach")
        person.sees(re.compile(r"Version \d+ is live"))
    [version] = equipped.get(f"/v1/models/{name}/versions")["versions"]
    assert (version["settings"]["engine"], "taught" in version["aliases"]) == ("learned", True)
