"""Files and pasted text on their way into a corpus, in a real Chromium."""

import re

from tests.core.formats.samples import workbook
from tests.e2e.browsing import corpus_tags, corpus_words, expect, word
from tests.fixtures import as_conllu, eventually


def words_in(server, name):
    return server.get(f"/v1/models/{name}")["corpus"]["train"]["words"]


def test_a_file_is_previewed_and_only_then_added(person, server):
    name = server.create()
    upload = person.open(f"{name}/model/data").offer_file("names.tsv", "Άννα B-PER\nήρθε O\n")
    expect(upload.locator(".sample .label")).to_have_text(["B-PER", "O"])
    expect(upload).to_contain_text("sets what the model labels: Named entities")
    assert (words_in(server, name), server.get(f"/v1/models/{name}")["task"]) == (0, "morphology")
    person.click("Add", within=upload)
    expect(upload).to_contain_text("Added.")
    assert corpus_tags(server, name, "Άννα") == ["B-PER", "O"]


def test_each_line_is_a_sentence_when_the_person_says_so(person, server):
    name, text = server.create(), "ψωμί &amp; τυρί\nάργησε πολύ\n" + "ήταν κρύο το φαγητό\n" * 30
    upload = person.open(f"{name}/model/data").offer_file("reviews.txt", text)
    expect(upload).to_contain_text("guessed or missing")
    upload.get_by_label("Each line is a sentence").check()
    expect(upload).not_to_contain_text("guessed or missing")
    person.click("Add", within=upload)
    expect(upload).to_contain_text("Added.")
    assert corpus_tags(server, name, "&") == [None] * 3


def test_the_page_shows_cleaned_words(person, server, sample_model):
    name = server.create(loop={"refit_after": 0, "unit": "word"})
    server.post(f"/v1/models/{name}/versions", files={"file": ("model.geiton", sample_model)})
    text = "Ψωμί &amp; <b>καθυ-\nστέρηση</b> σ-\nτο τέλος"
    server.upload(name, text, "a.txt")
    person.open(f"{name}/try").tag_text(f"{text}. " + "ήταν κρύο το φαγητό " * 30)
    person.sees("guessed or missing")
    expect(person.page.locator(".surface")).to_have_text(["σ- το"])
    expect(word(person, "καθυστέρηση")).to_be_visible()
    shown = person.page.evaluate(
        "async (given) => (await import('/assets/js/parts/context.js')).around(...given, 2)",
        [text, [each["form"] for each in corpus_words(server, name, "&")]],
    )
    assert shown == ["Ψωμί & ", "καθυστέρηση", " σ το τέλος"]


def test_an_encoding_belongs_to_one_file(person, server):
    name = server.create()
    old = person.open(f"{name}/model/data").offer_file("old.txt", "Η γάτα τρώει.".encode("cp1253"))
    expect(old.locator(".problem")).to_contain_text("encoding")
    old.get_by_label("Encoding").fill("windows-1253")
    person.press("Tab")
    expect(old.locator(".sample")).to_contain_text("γάτα")
    expect(person.offer_file("new.txt", "Βρέχει.").locator(".sample")).to_contain_text("Βρέχει")
    person.click("Add all 2")
    eventually(lambda: words_in(server, name) == 6)
    assert corpus_tags(server, name, "Βρέχει") == [None, None]

    person.click("Take back…", within=person.page.get_by_role("row", name="old.txt"))
    person.confirm("Take back")
    person.sees("taken back")
    assert words_in(server, name) == 2
    person.click("Erase…")
    person.confirm("Erase")
    person.sees("Erased 0 removed sentences, 1 upload and 0 versions.")


def test_a_refused_workbook_is_read_as_the_person_chooses(person, server):
    data = workbook(**{"Anna's words": [["010101", "N-", "----NSM-", "λόγος"]], "b": [["Ναι"]]})
    upload = person.open(f"{server.create()}/model/data").offer_file("a.xlsx", data)
    upload.get_by_role("button", name="Anna's words").click()
    upload.get_by_role("button", name="tagged 'N-'").click()
    expect(upload.locator(".sample .word")).to_have_text(["λόγοςN-"])
    expect(upload.get_by_label("Word column")).to_have_value("4")


def test_a_report_that_has_been_erased_says_so(person, server, pooled, sample):
    server.upload(pooled, as_conllu(sample[230:235]), role="test")
    server.run("evaluate", pooled)
    server.delete(f"/v1/models/{pooled}/documents/corpus")
    server.result(server.post(f"/v1/models/{pooled}/corpus/erase"))
    person.open(f"{pooled}/model/evaluation").sees("The last result has been erased.")


def test_a_file_whose_id_is_in_use_waits_for_a_choice(person, server):
    name = server.create()
    server.upload(name, "Η γάτα τρώει.", "tale.txt")
    upload = person.open(f"{name}/model/data").offer_file("tale.txt", "Η γάτα τρώει ψάρι.")
    expect(upload.locator(".problem")).to_contain_text("other text")
    upload.get_by_label("If its id has other text").select_option("update")
    expect(upload).to_contain_text("1 sentence(s) replace")
    person.click("Add", within=upload)
    eventually(lambda: words_in(server, name) == 5)


def test_a_taggers_output_is_added_only_as_what_the_person_says(person, server):
    name = server.create()
    data = "# generator = geiton 1\n1\tΝαι\t_\tINTJ\t_\t_\t_\t_\t_\t_\n\n"
    upload = person.open(f"{name}/model/data").offer_file("tagged.conllu", data)
    expect(upload.locator(".problem")).to_contain_text("suggestions")
    upload.get_by_label("What it holds").select_option("suggestions")
    expect(upload).to_contain_text("Suggestions for 1 word")
    person.click("Add", within=upload)
    expect(upload).to_contain_text("Added.")
    assert corpus_tags(server, name, "Ναι") == [None]


def test_a_refusal_waits_for_someone_who_has_left_the_tab(person, server):
    name, held = server.create(), []
    person.open(f"{name}/model/data").settle()
    person.page.route("**/corpus?*", lambda route: held.append(route))
    person.offer_file("old.txt", "Η γάτα.".encode("cp1253"))
    person.click("Try", "link")
    person.sees("This model cannot tag yet")
    held[0].continue_()
    person.sees("old.txt was refused")
    person.open(f"{name}/model/data")
    expect(person.page.locator(".reports .problem")).to_contain_text("encoding")


def test_cancel_after_add_keeps_pasted_text_out(person, server):
    name, held = server.create(), []
    person.open(f"{name}/model/data").click("Paste text…")
    person.page.route("**/corpus?*", lambda route: held.append(route))
    person.field("Text").fill("Η γάτα κοιμάται.")
    person.click("Add")
    person.confirm("Cancel")
    # The import is through before the page even hears of it.
    reply = held[0].fetch()
    server.result(reply.json())
    held[0].fulfill(response=reply)
    person.sees(re.compile("Cancelled"))
    assert words_in(server, name) == 0


def test_a_dropped_file_is_read(person, server):
    person.open(f"{server.create()}/model/data").settle()
    files = person.page.evaluate_handle("new DataTransfer()")
    files.evaluate("files => files.items.add(new File(['Βρέχει.'], 'rain.txt'))")
    person.page.locator(".drop").dispatch_event("drop", {"dataTransfer": files})
    person.sees("1 sentence and 2 words")
