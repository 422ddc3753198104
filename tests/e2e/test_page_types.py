"""Faults that the type checker found in the page."""

import json

from tests.e2e.browsing import expect, on_desk
from tests.fixtures import eventually


def test_saving_a_document_keeps_metadata_that_is_not_text(person, server):
    name = server.create()
    server.upload(name, "Η γάτα κοιμάται.", name="fox.txt")
    path = f"/v1/models/{name}/documents/fox"
    metadata = {"year": 1984, "open": True, "topics": ["a", "b"], "place": {"town": "Βόλος"}}
    server.http.patch(path, json={"metadata": metadata}).raise_for_status()
    person.open(f"{name}/documents")
    person.click("Edit…")
    person.field("Name").fill("speaker")
    person.field("Value").fill("Ελένη")
    person.confirm("Save")
    assert server.get(path)["metadata"] == {**metadata, "speaker": "Ελένη"}
    person.sees('place: {"town":"Βόλος"}')


def test_a_refused_answer_can_be_sent_again_before_the_caller_is_known(person, server, pooled):
    person.open(f"{pooled}/annotate")
    request = on_desk(server, pooled, person)
    refusal = {"status": 409, "body": json.dumps({"detail": "Not now."})}
    person.page.route("**/answer", lambda route: route.fulfill(**refusal), times=1)
    person.press("Enter")
    person.sees("Not now.")
    person.page.route("**/v1/caller", lambda route: route.fulfill(status=503))
    person.page.reload()
    person.sees("This could not be loaded")
    with person.page.expect_response(f"**/{request['id']}/answer", timeout=10_000):
        person.click("Send again")
    eventually(lambda: person.unsent() == 0)


def test_a_lemma_of_no_confidence_shows_no_stray_zero(person, server, pooled):
    def without_confidence(route):
        reply = route.fetch().json()
        for word in reply["sentences"][0]["words"]:
            word |= {"lemma": "γάτα", "lemma_confidence": 0}
        route.fulfill(json=reply)

    person.page.route("**/tag", without_confidence)
    person.open(f"{pooled}/try").tag_text("Η γάτα κοιμάται.")
    person.page.locator("button.word").first.click()
    expect(person.page.locator(".lemma-line")).to_contain_text("a guess, <1% sure", timeout=10_000)
