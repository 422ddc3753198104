"""One annotation project, as the real doccano runs it and as its recorded exports replay it."""

from pathlib import Path

from tests.service.integrations.helpers import corpus

RECORDED = Path(__file__).with_name("doccano_exports")
MEMBERS = ("admin", "eleni", "nikos")
"""The admin imports the tasks, Eleni works, and Nikos does nothing."""
KNOWN = "Η O\nΣοφία B-PER\nείδε O\nτη O\nΛάρισα B-LOC\n. O\n\n"
WRONG = "Ο O\nΚώστας B-LOC\nήρθε O\n. O\n\n"
OPENED = "Η Μαρία μένει στην Πάτρα."
ACCEPTED = "Η Άννα μένει στην Κρήτη."
TYPED = "Ο 😀 Πέτρος έφυγε."
EMPTY = "Βρέχει πολύ σήμερα."
UNSEEN = "Ο Νίκος κοιμάται."


def prepare(service, model):
    service.upload(model, KNOWN + WRONG, "known.iob2")
    service.upload(model, "\n\n".join([OPENED, ACCEPTED, TYPED, EMPTY, UNSEEN]), "pool.txt")


def entities(service, model):
    """Give the entity words of each sentence that is labelled."""
    return {
        text: {form: tag for form, tag in words if tag != "O"}
        for text, words in corpus(service, model).items()
        if any(tag for _, tag in words)
    }


def check_exports(service, model, full, approved):
    """Upload each member's file, of a full export and then of one of approved examples."""

    def send(content, **params):
        path = f"/integrations/doccano/{model}/corpus"
        reply = service.post(path, files={"file": ("a.jsonl", content)}, params=params, status=202)
        assert service.result(reply["job"])["added"] == 0
        return reply

    unchecked = {name: send(full[name])["unchecked"] for name in ("eleni", "admin", "nikos")}
    edited = {
        "Η Σοφία είδε τη Λάρισα .": {"Σοφία": "B-PER", "Λάρισα": "B-LOC"},
        "Ο Κώστας ήρθε .": {"Κώστας": "B-PER"},
        TYPED: {"Πέτρος": "B-PER"},
    }
    assert entities(service, model) == edited
    # Of the seven lines, Eleni edited two, and one of the admin's is still what the corpus has.
    assert unchecked == {"eleni": 5, "admin": 6, "nikos": 7}, unchecked

    assert not approved["admin"].strip()
    assert not approved["nikos"].strip()
    assert send(approved["eleni"], approved=True)["warnings"] == []
    confirmed = {ACCEPTED: {"Άννα": "B-PER", "Κρήτη": "B-LOC"}, EMPTY: {}}
    assert entities(service, model) == edited | confirmed
    asked = service.get(f"/v1/models/{model}/requests", limit=100)["requests"]
    assert {request["text"] for request in asked} & {EMPTY, UNSEEN} == {UNSEEN}
    assert len(service.get(f"/v1/models/{model}/documents")["documents"]) == 2
