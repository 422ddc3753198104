"""The Model views follow the model's jobs and state, whoever started them and however they end."""

import os
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.e2e.browsing import expect, visiting
from tests.fixtures import Server, as_conllu


class StalledMirror(BaseHTTPRequestHandler):
    """A source of treebanks that answers nothing until it is `broken`, and then refuses."""

    broken = threading.Event()

    def do_GET(self):
        self.broken.wait(120)
        with suppress(ConnectionError):
            self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def stalled(tmp_path_factory):
    """A service without models, whose downloads wait for the mirror."""
    folder = tmp_path_factory.mktemp("stalled")
    with ThreadingHTTPServer(("127.0.0.1", 0), StalledMirror) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        source = f"http://127.0.0.1:{mirror.server_port}"
        env = {name: value for name, value in os.environ.items() if name != "GEITON_TREEBANKS"}
        env |= {"GEITON_MODELS": str(folder), "GEITON_TREEBANK_SOURCE": source}
        with Server(folder, "--no-demo", env=env | {"NO_PROXY": "127.0.0.1"}) as server:
            yield server
            StalledMirror.broken.set()
        mirror.shutdown()


def get_ready_model(person):
    StalledMirror.broken.clear()
    person.open().click("Get a ready model…")
    person.confirm("Get it")
    person.sees("Getting a ready model")


def test_a_cancelled_ready_model_leaves_nothing_and_is_offered_again(browser, stalled):
    with visiting(browser, stalled.url) as person:
        get_ready_model(person)
        person.click("Cancel")
        person.sees("Welcome to Geiton")
        person.sees("Get a ready model…")
    StalledMirror.broken.set()
    assert stalled.get("/v1/models")["models"] == []


def test_a_failed_ready_model_leaves_its_reason_and_nothing_else(browser, stalled):
    with visiting(browser, stalled.url) as person:
        get_ready_model(person)
        StalledMirror.broken.set()
        expect(person.page.locator(".problem")).to_contain_text("403")
        assert stalled.get("/v1/models")["models"] == []
        person.page.reload()
        expect(person.page.locator(".problem")).to_contain_text("403")
        StalledMirror.broken.clear()
        person.click("Try again")
        person.click("Cancel")
        person.sees("Get a ready model…")
    StalledMirror.broken.set()


def test_a_bases_fitting_is_shown_to_its_end(person, server, sample):
    name = server.create(engine="classic")
    base = person.open(f"{name}/model/sources").page.get_by_role("region", name="Base")
    person.choose_file("standard.conllu", as_conllu(sample[:20]), within=base)
    person.click("Use the file", within=base)
    person.sees(re.compile(r"Version \d+ is live"))


def test_a_bases_failure_is_shown_also_to_whoever_comes_later(person, server, sample):
    name = server.create(engine="pretrained", pretrained={"encoder": "/nowhere/encoder"})
    base = person.open(f"{name}/model/sources").page.get_by_role("region", name="Base")
    person.choose_file("standard.conllu", as_conllu(sample[:20]), within=base)
    person.click("Use the file", within=base)
    expect(person.page.locator(".problem")).to_be_visible()
    [job] = server.get("/v1/jobs", model=name, kind="base")["jobs"]
    person.open(f"{name}/model/overview")
    expect(person.page.locator(".problem")).to_contain_text(job["error"].splitlines()[0])


def test_overview_follows_an_upload_that_ends_while_it_is_open(person, server, sample):
    name = server.create(engine="classic", loop={"refit_after": 0})
    person.open(f"{name}/model/overview").sees("Nothing to learn from yet")
    words = server.upload(name, as_conllu(sample[:5]))["labelled"]
    expect(person.page.locator(".figures")).to_contain_text(f"Labelled words{words}")
    person.click("Train now")
    person.sees(re.compile(r"Version \d+ is live"))


def lose_replies(person, times):
    """Let the service get each upload, and keep its reply from the page so many times."""

    def lose(route):
        route.fetch()
        route.abort()

    person.page.route(re.compile(r"/corpus(\?(?!.*dry_run).*)?$"), lose, times=times)


def test_a_file_whose_reply_is_lost_is_added_once_and_says_so(person, server):
    name = server.create()
    upload = person.open(f"{name}/model/data").offer_file("a.txt", "Η γάτα τρώει.")
    lose_replies(person, 1)
    person.click("Add", within=upload)
    expect(upload).to_contain_text("Added. 1 sentence and 4 words, 0 labelled. 1 new sentence.")


def test_a_file_that_gets_no_reply_at_all_is_not_called_refused(person, server):
    name = server.create()
    upload = person.open(f"{name}/model/data").offer_file("a.txt", "Η γάτα τρώει.")
    lose_replies(person, 100)
    person.click("Add", within=upload)
    expect(upload).to_contain_text("may have been added")
    expect(person.page.get_by_role("row", name="a.txt")).to_be_visible()
    person.page.unroute_all()
    person.click("Ask again", within=upload)
    expect(upload).to_contain_text("1 new sentence.")
    jobs = server.get("/v1/jobs", model=name, kind="import")["jobs"]
    assert len([job for job in jobs if not job["parameters"].get("dry_run")]) == 1
