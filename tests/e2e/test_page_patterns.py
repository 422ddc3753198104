"""Lists of names and expressions in the page, in a real Chromium."""

import json

from tests.core.formats.samples import TREEBANK, workbook
from tests.e2e.browsing import corpus_tags, expect, word

NAMES = "Μαρία Κάλλας\tPER\nΠάτρα\tLOC\nΑθήνα\tLOC\n"
DRUGS = "".join(f"φάρμακο{n};{'drug' if n % 2 else 'dose'}\r\n" for n in range(30))
LISTS = [
    NAMES.encode(),
    NAMES.encode("utf-16"),
    NAMES.encode("cp1253"),
    "name,type\r\nΆννα,PER\r\n\r\nΝέα Υόρκη,LOC\r\n,\r\n".encode("utf-8-sig"),
    "LOC;Πάτρα\nPER;Άννα\n".encode(),
    DRUGS.encode(),
    "Πάτρα\nΑθήνα\nΝέα Σμύρνη\nΒόλος\nΧανιά\n".encode(),
    b'{"label": "ORG", "pattern": [{"lower": "acme"}, {"text": "Inc"}]}\n',
    b'[\n {"regex": "\\\\d{4}",\n  "label": "DATE"}]',
]
OTHERS = [
    TREEBANK.encode(),
    "Η γάτα τρώει.\nΒρέχει, λέει.\n".encode(),
    "Άννα\tB-PER\nΔήμου\tI-PER\n".encode(),
    "Άννα\tPER\nΉρθε\tO\n".encode(),
    "Η\tDET\nγάτα\tNOUN\nτρώει\tVERB\n".encode(),
    "Ναι\tINTJ\n!\tPUNCT\n".encode(),
    b"text,label\nGreat food,POS\nToo slow,NEG\n",
    b"I liked it.\tPOS\nIt was cold.\tNEG\n",
    b'{"text": "Acme", "spans": [{"start": 0, "end": 4, "label": "ORG", "pattern": 7}]}',
    workbook(words=[["Ναι", "INTJ"]]),
    "Η O\nΆννα B-PER\nΔήμου I-PER\nΉρθε O\n. O\n".encode(),
    b"",
]


def patterns_of(server, name):
    return sorted(one["text"] for one in server.get(f"/v1/models/{name}/patterns")["patterns"])


def test_lists_are_told_from_texts_and_corpora(person):
    person.open().settle()
    told = person.page.evaluate(
        """async (files) => {
            const { looksLikePatterns } = await import("/assets/js/model/pattern-files.js");
            const tell = (bytes) => looksLikePatterns(new File([new Uint8Array(bytes)], "a"));
            return Promise.all(files.map(tell));
        }""",
        [list(data) for data in LISTS + OTHERS],
    )
    assert [data for data, is_list in zip(LISTS + OTHERS, told, strict=True) if is_list] == LISTS


def test_a_new_model_takes_text_names_and_guesses_each_for_what_it_is(person, server):
    person.open().click("New model")
    person.field("Name").fill("opera")
    person.confirm("Create")
    text = "Η Μαρία Κάλλας ήρθε εδώ."
    guess = json.dumps({"text": text, "spans": [{"start": 2, "end": 14, "label": "PER"}]})
    person.click("They are only guesses", within=person.offer_file("llm.jsonl", guess))
    person.sees("Suggestions for 6 words")
    expect(person.offer_file("names.tsv", NAMES)).to_contain_text("3 patterns for Named entities")
    person.offer_file("news.txt", text)
    person.click("Add all 3")
    expect(person.page.get_by_text("Added.", exact=True)).to_have_count(3)

    model = server.get("/v1/models/opera")
    assert (model["patterns"], model["corpus"]["train"]["words"]) == ({"entities": 3}, 6)
    assert corpus_tags(server, "opera", "Κάλλας") == [None] * 6
    person.click("Try them on a text", "link")
    person.tag_text("Πάμε για Πάτρα.")
    expect(word(person, "Πάτρα")).to_contain_text("LOC")
    person.click("Annotate", "link")
    person.request_id()

    person.open("opera/model").click("Remove")
    expect(person.page.get_by_text("llm.jsonl")).to_have_count(0)
    person.click("Undo")
    person.sees("llm.jsonl")


def test_a_plain_list_gets_its_label_and_joins_or_replaces_the_others(person, server):
    name = server.create(task="entities")
    person.open(f"{name}/model/patterns").add_file("names.tsv", NAMES)
    upload = person.offer_file("ports.txt", "Βόλος\n")
    expect(upload.locator(".problem")).to_contain_text("has no label")
    upload.get_by_label("Label, if it has none").fill("LOC")
    person.press("Tab")
    person.click("Add", within=upload)
    person.sees("In all: 3 LOC, 1 PER.")

    files = person.page.get_by_role("region", name="Patterns", exact=True)
    person.choose_file("years.jsonl", '{"label": "DATE", "regex": "\\\\d{4}"}', within=files)
    upload = person.page.get_by_role("listitem", name="years.jsonl")
    expect(upload).to_contain_text("It replaces 4 earlier patterns.")
    assert len(patterns_of(server, name)) == 4
    person.click("Add", within=upload)
    person.sees("In all: 1 DATE.")
    assert json.loads(person.download()[1]) == {"label": "DATE", "regex": r"\d{4}"}
    person.click("Remove…")
    person.confirm("Remove")
    expect(files).to_have_count(0)
    assert patterns_of(server, name) == []


def test_a_colleagues_newer_patterns_are_neither_replaced_nor_removed_unseen(person, server):
    name = server.create(task="entities")

    def colleague_adds(row):
        server.put(f"/v1/models/{name}/patterns?add=true", files={"file": ("more.tsv", row)})

    person.open(f"{name}/model/patterns").add_file("names.tsv", NAMES)
    files = person.page.get_by_role("region", name="Patterns", exact=True)
    person.choose_file("ports.tsv", "Βόλος\tLOC\n", within=files)
    upload = person.page.get_by_role("listitem", name="ports.tsv")
    expect(upload).to_contain_text("It replaces 3 earlier patterns.")
    colleague_adds("Χανιά\tLOC\n")
    person.click("Add", within=upload)
    expect(upload).to_contain_text("have changed since you saw them")
    assert len(patterns_of(server, name)) == 4
    person.click("Try again", within=upload)
    expect(upload).to_contain_text("It replaces 4 earlier patterns.")
    person.click("Add", within=upload)
    person.sees("In all: 1 LOC.")

    person.click("Remove…")
    question = person.page.get_by_role("dialog", name="Remove 1 pattern?")
    expect(question).to_be_visible()
    colleague_adds("Σύρος\tLOC\n")
    person.click("Remove", within=question)
    expect(question).to_contain_text("now has 2")
    assert patterns_of(server, name) == ["Βόλος", "Σύρος"]


def test_patterns_are_searched_and_show_how_they_have_fared(person, server):
    name = server.create(task="entities", loop={"refit_after": 0})
    many = NAMES + "".join(f"Οδός {n}\tLOC\n" for n in range(60))
    person.open(f"{name}/model/patterns").add_file("names.tsv", many)
    rows = person.page.locator("tbody tr")
    person.click("Next")
    expect(rows).to_have_count(13)
    person.field("Search").fill("πατρα")
    expect(rows.get_by_role("cell")).to_have_text(["Πάτρα", "LOC", "0", "0"])

    for verb in ("νίκησε", "έχασε", "έπαιξε", "προκρίθηκε", "σκόραρε", "αποκλείστηκε"):
        labelled = {"words": ["Η", "Πάτρα", verb], "tags": ["O", "B-ORG", "O"], "new_tags": True}
        server.post(f"/v1/models/{name}/corpus/sentences", labelled)
    expect(rows.get_by_role("cell")).to_have_text(["Πάτρα distrusted", "LOC", "0", "6"])
