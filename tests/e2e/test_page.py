"""The page in a real Chromium, against a real `geiton serve`."""

import os
import re
from functools import partial

import pytest

from geiton import labels
from tests.e2e.browsing import (
    answers,
    expect,
    labels_of,
    on_desk,
    pick,
    target_of,
    visiting,
)
from tests.fixtures import Server, as_conllu, eventually

MARKUP = "<img/src=x/onerror=alert(1)>"
ADMIN_TOKEN = "a-secret-for-this-test-only"
OUT_OF_PLACE = r"did not work|could not be loaded|curl|\?role=|new_tags|undefined|NaN"
VIEWS = (
    *("try", "annotate", "documents", "review/concordance?form=η", "model/sources"),
    "model/patterns",
    *("review/errors", "review/features", "review/search", "review/history"),
    *(f"model/{tab}" for tab in ("overview", "data", "tags", "evaluation", "versions", "settings")),
)


def test_a_person_takes_an_empty_model_to_a_better_one(person, server, sample):
    pool, gold = sample[:60], {sentence.text: sentence for sentence in sample}
    person.open().click("New model")
    person.field("Name").fill("mine")
    person.field("Language").fill("el")
    person.field("What it labels").select_option("upos")
    person.confirm("Create")
    person.sees("No file has been added yet.")
    server.put("/v1/models/mine", {"loop": {"unit": "word"}})
    person.add_file("dev.conllu", as_conllu(sample[200:]), role="dev")
    expect(person.page.get_by_role("cell", name="dev.conllu")).to_be_visible()
    person.add_file("pool.conllu", as_conllu(sentence.unlabelled() for sentence in pool))
    person.click("Start annotating", "link")

    def curve():
        return server.get("/v1/models/mine/learning")["curve"]

    request = {"id": None}
    for number in range(25):
        request = on_desk(server, "mine", person, after=request["id"])
        if number == 0:
            person.sees("The model has no suggestion yet.")
        person.press("F2")
        pick(person, labels.parse(gold[request["text"]].tags[request["targets"][0]]).head)
        eventually(curve)  # So that it starts at one label, however slow the worker is.
    person.sees("25 answered")
    eventually(lambda: len(curve()) == 2)
    assert curve()[1]["accuracy"] > curve()[0]["accuracy"] + 0.1

    # With only an answer or two more than the last refit, a version may rightly stay off.
    person.click("Model", "link")
    person.click("Data", "link")
    person.add_file("more.conllu", as_conllu(sample[60:80]))
    person.click("Overview", "link")
    person.click("Train now")
    person.sees(re.compile(r"Version \d+ is live. It learned from 221 words"))
    assert curve()[2]["accuracy"] > curve()[1]["accuracy"] + 0.1
    expect(person.page.locator(".chart .accuracy path")).to_have_count(len(curve()))
    person.sees("Keep going")

    person.click("Evaluation", "link")
    person.click("Evaluate")
    nouns = sum(tag.startswith("NOUN") for sentence in sample[200:] for tag in sentence.tags)
    row = person.page.locator(".matrix tbody tr", has_text="NOUN")
    expect(row).to_be_visible()
    assert sum(int(n or 0) for n in row.locator("td:not(.recall)").all_inner_texts()) == nouns

    person.click("Versions", "link")
    first = curve()[0]["version"]
    person.page.get_by_role("button", name="Roll back…").last.click()
    person.confirm("Roll back")
    assert server.get("/v1/models/mine")["live"] == first
    person.click("Promote…")
    person.confirm("Promote")
    assert server.get("/v1/models/mine")["live"] > first

    person.click("Data", "link")
    assert person.download() == ("mine.conllu", server.get("/v1/models/mine/corpus").content)


def test_a_word_corrected_in_try_is_tagged_so_until_it_is_undone(person, server, pooled):
    words = ["Η", "γάτα", "κοιμάται", "."]
    person.open(f"{pooled}/try").settle()
    person.field("Text to tag").fill("Η γάτα κοιμάται.")
    person.press("Control+Enter")
    person.page.get_by_role("button", name=re.compile("γάτα: NOUN")).click()
    reply = server.post(f"/v1/models/{pooled}/tag", {"sentences": [words], "neighbors": 32})
    voters = sorted(reply["sentences"][0]["words"][1]["neighbors"], key=lambda v: -v["vote"])
    expect(person.page.locator(".examples mark")).to_have_text([v["form"] for v in voters])
    person.page.get_by_role("button", name="Another tag…").click()
    pick(person, "INTJ")
    person.page.get_by_role("button", name="γάτα: INTJ, labelled").wait_for()
    person.sees("Saved the label")
    assert server.tags(pooled, words)[1] == "INTJ"
    person.click("Undo")
    person.page.get_by_role("button", name=re.compile("γάτα: NOUN")).wait_for()


def test_an_audit_shows_a_wrong_label_beside_neighbours_that_differ(person, server, sample):
    name = server.create(task="upos", loop={"refit_after": 0})
    right = next(sentence for sentence in sample if "και" in sentence.forms)
    tags = ["VERB" if f == "και" else tag for f, tag in zip(right.forms, right.tags, strict=True)]
    others = [sentence for sentence in sample[:150] if sentence != right]
    server.upload(name, as_conllu([right.with_tags(tags), *others]))
    person.open(f"{name}/review").sees("No suspected errors are waiting")
    person.click("Audit the labels")
    request = on_desk(server, name, person)
    assert target_of(request)["form"] == "και"
    person.sees("≠ differs")
    person.settle()
    person.page.locator(".choice", has_text="CCONJ").click()
    eventually(lambda: labels_of(server, name, request) == ["CCONJ"])


def test_a_suggested_feature_is_accepted(person, server, sample):
    name = server.create(engine="classic", task="upos", features=[{"kind": "form"}])
    server.upload(name, as_conllu(sample[:60]))
    person.open(f"{name}/review/features").click("Suggest features")
    person.click("Accept")
    person.sees("✓ Accepted")
    assert len(server.get(f"/v1/models/{name}")["extra_features"]) == 1


def test_search_mends_labels_and_splits_and_the_history_undoes_them(person, server, sample):
    name = server.create(task="upos", loop={"refit_after": 0})
    server.upload(name, as_conllu(sample[:10]))

    def words(form):
        found = server.get(f"/v1/models/{name}/corpus/sentences", form=form)["sentences"]
        return [(w["form"], w["tag"]) for sentence in found for w in sentence["words"]]

    person.open(f"{name}/review/search").settle()
    person.field("Word").fill("ΚΑΝΑΠΕ")
    person.press("Enter")
    person.sees("1–1 of 1 sentence")
    person.click("καναπέ: NOUN")
    person.click("Change the label")
    pick(person, "ADJ")
    person.page.get_by_role("button", name="καναπέ: ADJ").wait_for()
    person.click("Split the word…")
    person.field("Its words, with spaces between").fill("κανα πέ")
    person.press("Enter")
    person.sees("The tag ADJ of")
    person.click("Go on")
    expect(person.page.get_by_role("dialog")).to_have_count(0)
    assert words("πέ")[-3:-1] == [("κανα", None), ("πέ", None)]
    person.click("κανα: no label")
    person.click("Join with the next word")
    person.click("καναπέ: no label")
    person.click("Start a sentence here")
    expect(person.page.locator(".sentence")).to_have_count(2)
    assert words("καναπέ") == [("καναπέ", None), (".", "PUNCT")]

    person.click("History", "link")
    for undone in range(1, 5):
        person.click("Undo", within=person.page.get_by_role("table"))
        expect(person.page.locator("td .badge")).to_have_count(undone)
    assert ("καναπέ", "NOUN") in words("καναπέ")


def test_a_tag_is_renamed_throughout(person, server, sample):
    name = server.create(task="upos", loop={"refit_after": 0})
    server.upload(name, as_conllu(sample[:10]))
    person.open(f"{name}/model/tags").field("Filter").fill("adp")
    person.click("Rename…")
    person.field("To").fill("PREP")
    person.confirm("Rename")
    tags = {use["tag"] for use in server.get(f"/v1/models/{name}/tags")["tags"]}
    assert tags & {"ADP", "PREP"} == {"PREP"}


def test_markup_in_a_corpus_stays_text(person, server):
    name = server.create(task="xpos", engine="classic")
    rows = f"{MARKUP}\t<b>\nλέξη\t__proto__\n\n{MARKUP}\t<b>\nάλλη\tconstructor\n"
    server.upload(name, rows, f"{MARKUP.replace('/', ' ')}.tsv")
    server.upload(name, f"νέα\t_\n{MARKUP}\t_\n", "pool.tsv")
    server.run("train", name)
    for view in ("annotate", "review/search", "model/data", "model/tags"):
        person.open(f"{name}/{view}").settle()
        expect(person.page.locator("main")).to_contain_text(re.compile("onerror=alert|<b>"))
        assert person.page.locator("main img").count() == 0
    person.open(f"{name}/review/search")
    expect(person.page.locator(".sentence[lang=el][dir=auto] .form").first).to_have_text(MARKUP)


def test_a_version_is_scored_on_a_file_and_downloaded(person, pooled, sample, sample_model):
    person.open(f"{pooled}/model/evaluation").choose_file("gold.conllu", as_conllu(sample[230:]))
    person.click("Evaluate")
    person.sees("Version 1 on gold.conllu")
    person.click("Versions", "link")
    assert person.download() == (f"{pooled}-1.geiton", sample_model)


def test_two_annotators_are_asked_for_and_their_agreement_is_shown(person, server):
    name = server.create(task="upos", engine="classic")
    person.open(f"{name}/model/settings").field("Answers for each request").fill("2")
    person.press("Enter")
    person.sees("Saved.")
    server.upload(name, "Βρέχει", "one.txt")
    for annotator, tag in (("eleni", "VERB"), ("nikos", "NOUN")):
        [request] = eventually(partial(server.claim, name, annotator))
        server.answer(request, annotator, [tag])
    person.click("Overview", "link")
    person.sees("Annotators agree 0.0% of the time")
    person.click("Review", "link")
    person.sees("eleni chose VERB; nikos chose NOUN")


def test_a_model_is_neither_overwritten_nor_deleted_by_a_slip(person, server):
    name = server.create()
    person.open(f"{name}/model/settings").click("New model")
    person.field("Name").fill(name)
    person.press("Enter")
    person.sees(f"There is a model “{name}” already.")
    person.press("Escape")
    person.click("Delete…")
    person.field("Type its name to confirm").fill("yes")
    person.press("Enter")
    person.sees("That is not its name")
    assert server.get(f"/v1/models/{name}")["language"] == "el"
    person.field("Type its name to confirm").fill(name)
    person.confirm("Delete for good")
    person.open(f"{name}/try").sees(f"There is no model “{name}”")


@pytest.mark.parametrize("state", ["empty", "trained"])
def test_every_view_fits_a_phone_and_names_its_controls(browser, server, pooled, state):
    name = pooled if state == "trained" else server.create()
    phone = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "color_scheme": "dark"}
    with visiting(browser, server.url, **phone) as person:
        for view in (*VIEWS, *["documents?id=corpus"] * (state == "trained")):
            person.open(f"{name}/{view}").settle()
            assert person.page.evaluate("document.documentElement.scrollWidth") <= 375, view
            outline = person.page.locator("body").aria_snapshot()
            assert not re.search(r"- (button|link|textbox|combobox|spinbutton)(:|$)", outline, re.M)
            assert not re.search(OUT_OF_PLACE, outline), view


def test_a_view_that_cannot_load_says_so_and_tries_again(person, pooled):
    person.page.route("**/tags", lambda route: route.abort())
    person.open(f"{pooled}/annotate").sees("Geiton cannot be reached.")
    person.page.unroute_all()
    person.click("Try again")
    assert person.request_id()


def test_with_tokens_on_the_page_asks_once_and_keeps_to_the_scope(browser, tmp_path, sample_model):
    env = {**os.environ, "GEITON_ADMIN_TOKEN": ADMIN_TOKEN}
    with Server(tmp_path, "--no-demo", env=env) as server, visiting(browser, server.url) as person:
        server.http.headers["Authorization"] = f"Bearer {ADMIN_TOKEN}"
        server.create("el", loop={"unit": "word"})
        server.post("/v1/models/el/versions", files={"file": ("model.geiton", sample_model)})
        server.upload("el", "Η γάτα κοιμάται στον ήλιο.", "one.txt")

        def sign_in(name, scope):
            token = server.post("/v1/tokens", {"name": name, "scope": scope, "model": "el"})
            person.field("Token").fill(token["token"])
            person.confirm("Sign in")

        person.open("el/try").field("Token").fill("λάθος")
        person.press("Enter")
        person.sees("That token is not valid.")
        sign_in("reader", "tag")
        person.page.locator(".word").first.click()
        person.sees("needs a token with the scope “annotate”; yours has “tag”")
        person.open("el/annotate").sees("Not with this token")

        server.delete("/v1/tokens/reader")
        person.open("el/annotate").sees("no longer valid")
        sign_in("eleni", "annotate")
        person.request_id()
        person.press("Enter")
        assert eventually(lambda: answers(server, "el"))[0]["by"] == "eleni"
        person.open("el/model/data").sees("Adding files needs a token with the scope “admin”")
        assert "γάτα" in person.download()[1].decode()

        # A claim that arrived after the renaming would keep the few requests for the old name.
        person.open("el/annotate").request_id()
        person.click("Labelling as eleni")
        person.field("Your name").fill("Ελένη")
        person.confirm("Save")
        person.page.get_by_role("button", name="Labelling as Ελένη").wait_for()
        person.request_id()
        person.press("Enter")
        eventually(lambda: len(answers(server, "el")) == 2)
        person.open("el/review/history").sees("with the token eleni")

        # Another person finds the token revoked, and brings her own.
        person.open("el/annotate").request_id()
        server.delete("/v1/tokens/eleni")
        person.press("Enter")
        sign_in("maria", "annotate")
        person.page.get_by_role("button", name="Labelling as maria").wait_for()
        assert len(answers(server, "el")) == 2
        person.click("Send as maria")
        eventually(lambda: len(answers(server, "el")) == 3)
        assert [answers(server, "el")[0][key] for key in ("by", "token")] == ["maria", "maria"]


def test_the_page_may_load_only_its_own_files(service):
    policy = service.http.get("/").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert service.http.get("/assets/js/main.js").headers["Content-Type"].startswith("text/javas")
    assert service.http.get("/assets/..%2F__init__.py").status_code == 404


def test_a_browser_may_keep_only_the_files_of_this_very_page(service):
    page = service.http.get("/")
    script = re.search(r'src="(assets/@\w+/js/main.js)"', page.text)[1]
    assert page.headers["Cache-Control"] == "no-cache"
    assert "max-age=31536000" in service.http.get(f"/{script}").headers["Cache-Control"]
    assert service.http.get("/assets/@earlier/js/main.js").headers["Cache-Control"] == "no-cache"


def test_a_visitor_inherits_nothing_that_an_earlier_one_stored(browser, server):
    for _ in range(2):
        with visiting(browser, server.url) as person:
            person.open().settle()
            assert person.page.evaluate("localStorage.getItem('left')") is None
            person.page.evaluate("localStorage.setItem('left', 'behind')")
