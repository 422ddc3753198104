"""The page shows what a promotion or a rollback would change, and never waits for that."""

import pytest

from geiton.settings import Settings
from geiton.tagger import Tagger
from tests.e2e.browsing import expect
from tests.fixtures import as_conllu, eventually


@pytest.fixture
def name(server, sample):
    name = server.create(engine="classic")
    for size in (15, 150):
        data = Tagger.fit(sample[:size], Settings(language="el", engine="classic")).to_bytes()
        server.post(f"/v1/models/{name}/versions", files={"file": ("model.geiton", data)})
    server.upload(name, as_conllu(sample[200:]), role="dev")
    return name


def test_the_diff_comes_before_a_promotion_and_a_rollback_need_not_wait(person, server, name):
    def live():
        return server.get(f"/v1/models/{name}")["live"]

    tags = server.run("diff", name, versions=[1, 2])["layers"]["morphology"]
    dialog = person.page.get_by_role("dialog")
    person.open(f"{name}/model/versions").click("Promote…")
    row = dialog.locator("tbody tr").first
    for text in (f"{tags['scores'][0]:.2%}", f"{tags['scores'][1]:.2%}", "Better"):
        expect(row).to_contain_text(text)
    expect(dialog).to_contain_text(f"{tags['fixed']} fixed, {tags['broken']} broken")
    expect(dialog.locator("mark").first).to_have_text(tags["changes"][0]["word"])
    person.confirm("Promote")
    eventually(lambda: live() == 2)

    # What the page sees while no worker runs, and then when the job fails.
    job = {"state": "queued"}

    def answer(route):
        reply = route.fetch()
        route.fulfill(response=reply, json=reply.json() | job)

    person.page.route("**/v1/jobs/*", answer)
    person.click("Roll back…")
    expect(dialog).to_contain_text("Waiting for a worker")
    expect(dialog.get_by_role("button", name="Roll back")).to_be_enabled()
    job.update(state="failed", error="The worker was lost.")
    expect(dialog).to_contain_text("They were not compared. The worker was lost.")
    person.confirm("Roll back")
    eventually(lambda: live() == 1)


def test_the_diff_is_from_what_is_live_now_and_fits_a_phone(person, server, name):
    person.page.set_viewport_size({"width": 360, "height": 700})
    model = server.get(f"/v1/models/{name}")
    person.page.route(f"**/v1/models/{name}", lambda route: route.fulfill(json=model))
    person.open(f"{name}/model/versions")
    expect(person.page.get_by_role("button", name="Promote…")).to_be_visible()
    server.put(f"/v1/models/{name}/aliases/live", {"version": 2})  # The page does not hear of it.
    person.click("Promote…")
    cell = person.page.get_by_role("dialog").locator("td[data-heading='Version 2 (live)']").first
    room = cell.evaluate(
        "cell => parseFloat(getComputedStyle(cell).paddingLeft)"
        " - parseFloat(getComputedStyle(cell, '::before').width)"
    )
    assert room > 0
    expect(person.page.locator("dialog details thead").first).to_be_hidden()  # Rows are lists.
