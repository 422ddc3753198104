"""From what someone already has to a trained model of entities, through the page alone."""

import json
import re

from geiton import entities
from tests.e2e.browsing import expect, word
from tests.fixtures import eventually

PEOPLE = ["Μαρία Κάλλας", "Ελένη Βλάχου", "Μελίνα Μερκούρη", "Άννα Σικελιανού", "Κική Δημουλά"]
PLACES = ["Πάτρα", "Αθήνα", "Νέα Υόρκη", "Λάρισα"]
VERBS = ["αγάπησε", "επισκέφθηκε", "άφησε"]
GOLD = {
    f"Χθες η {person} {VERBS[(row + column) % 3]} την {place}.": {person: "PER", place: "LOC"}
    for row, person in enumerate(PEOPLE)
    for column, place in enumerate(PLACES)
}
NAMES = "Μαρία Κάλλας\tPER\nΠάτρα\tLOC\nΝέα Υόρκη\tLOC\nΘεσσαλονίκη\tLOC\n"
# The other tool's slips: a wrong type, a name that it cuts short, and one that it misses.
GUESSES = {"Αθήνα": {"Αθήνα": "PER"}, "Ελένη Βλάχου": {"Ελένη": "PER"}, "Λάρισα": {}}
# Each slip is in at least four sentences, so someone mends it in whatever order selection asks.
ANSWERED = len(GOLD) - 3


def spans_of(text, names):
    found = sorted((text.index(name), len(name), label) for name, label in names.items())
    return [(start, start + size, label) for start, size, label in found]


def suggestion(text, names):
    guessed = {}
    for name, label in names.items():
        guessed |= GUESSES.get(name, {name: label})
    spans = [{"start": s, "end": e, "label": label} for s, e, label in spans_of(text, guessed)]
    return json.dumps({"text": text, "spans": spans})


def mend(person):
    """Correct the sentence on the desk. Give its text, and whether anything was wrong."""
    words = person.page.locator(".desk .word")
    forms = words.locator(".form").all_inner_texts()
    text = " ".join(forms[:-1]) + "."

    def shown():
        tags = [label.split()[0] for label in words.locator(".label").all_inner_texts()]
        return {" ".join(forms[first:end]): label for first, end, label in entities.spans(tags)}

    before = shown()
    for name, label in before.items():
        if GOLD[text].get(name) != label:
            words.nth(forms.index(name.split()[0])).click()
            person.press("1")
    for name, label in GOLD[text].items():
        if shown().get(name) != label:
            words.nth(forms.index(name.split()[0])).click()
            person.press(*["Shift+ArrowRight"] * name.count(" "))
            person.page.keyboard.type(f"{label}\n")
    assert shown() == GOLD[text]
    return text, before != GOLD[text]


def test_text_names_and_suggestions_become_a_model_and_an_export_of_what_was_accepted(person):
    person.open().click("New model")
    person.field("Name").fill("opera")
    person.field("Language").fill("el")
    person.field("What it labels").select_option("entities")
    person.confirm("Create")
    person.add_file("news.txt", " ".join(GOLD))
    person.add_file("names.tsv", NAMES)
    upload = person.offer_file("llm.jsonl", "\n".join(map(suggestion, GOLD, GOLD.values())))
    person.click("They are only guesses", within=upload)
    person.sees("Suggestions for")
    person.click("Add", within=upload)
    expect(upload).to_contain_text("Added.")

    person.click("Annotate", "link")
    asked, accepted = None, {}
    for number in range(ANSWERED + 2):
        asked = person.request_id(after=asked)
        person.sees("suggested by llm")
        text, was_wrong = mend(person)
        person.press("Space" if number == 3 else "Enter")
        if number != 3:
            accepted[text] = was_wrong
    person.request_id(after=asked)
    person.press("Control+z")
    accepted.popitem()
    person.sees(f"{ANSWERED} answered")
    assert set(accepted.values()) == {True, False}
    eventually(lambda: person.unsent() == 0)

    person.click("Model", "link")
    expect(person.page.get_by_role("row", name=re.compile("^llm"))).to_contain_text("%")
    person.click("Train now")
    person.sees(re.compile(r"Version \d+ is live"))
    person.click("Try", "link")
    # The answers have taught what the other tool had wrong, and the list gives the last name.
    person.tag_text("Η Ελένη Βλάχου άφησε την Αθήνα και την Λάρισα για την Θεσσαλονίκη.")
    taught = {"Ελένη": "B-PER", "Βλάχου": "I-PER", "Αθήνα": "B-LOC", "Λάρισα": "B-LOC"}
    for form, tag in (taught | {"άφησε": "O", "Θεσσαλονίκη": "B-LOC"}).items():
        expect(word(person, form).locator(".label")).to_have_text(re.compile(f"^{tag}"))
    person.tag_text("Χθες η Ειρήνη Παπά άφησε την Καβάλα.")  # Names that it has never met.
    for form, tag in {"Ειρήνη": "B-PER", "Παπά": "I-PER", "Καβάλα": "B-LOC"}.items():
        expect(word(person, form).locator(".label")).to_have_text(re.compile(f"^{tag}"))

    person.click("Model", "link")
    person.click("Data", "link")
    everything = person.download()[1].decode()
    assert len(re.findall(r"NER=B-", everything)) == 2 * ANSWERED
    person.field("Format").select_option("spans")
    records = map(json.loads, person.download()[1].splitlines())
    exported = {
        record["text"]: [(span["start"], span["end"], span["label"]) for span in record["spans"]]
        for record in records
    }
    assert exported == {text: spans_of(text, GOLD[text]) for text in accepted}
