"""A real Chromium, and a person at the page."""

import json
import re
import time
from collections import defaultdict
from contextlib import contextmanager

from tests import needs
from tests.fixtures import eventually
from tests.test_messages import FOR_PROGRAMS

sync_api = needs.package("playwright.sync_api")
expect = sync_api.expect

PATIENCE_MS = 120_000
GREEK_KEYS = dict(zip("abcdefghijklmnopqrstuvwxyz", "αβψδεφγηιξκλμνοπ;ρστθωςχυζ", strict=True))
MODIFIERS = {"Alt": 1, "Control": 2}
SERVER_REFUSALS = "Failed to load resource"
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}
# Whatever a test brings onto the page, a message that names an option, command or route fails it.
WATCH_MESSAGES = """new MutationObserver(() => {
  const shown = ".problem, .caution, .notice, .reason, [role=alert], [role=status]";
  for (const { textContent: text } of document.querySelectorAll(shown)) {
    if (new RegExp(%s).test(text)) console.error(`This is not for the page: ${text}`);
  }
}).observe(document, { childList: true, subtree: true });"""

_IDLE_CONTEXTS = defaultdict(list)

expect.set_options(timeout=PATIENCE_MS)


class Visitor:
    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.faults = []
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(WATCH_MESSAGES % json.dumps(FOR_PROGRAMS))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", self._note_console)
        page.on("request", self._note_request)

    def open(self, route=""):
        address = f"{self.url}/#/{route}"
        if self.page.url == address:
            self.page.reload()
        else:
            # Nothing of the view before may be taken for the new one.
            self.page.evaluate("document.querySelector('main')?.replaceChildren()")
            self.page.goto(address)
        return self

    def settle(self):
        expect(self.page.locator("main > *:not(noscript)").first).to_be_attached()
        expect(self.page.locator(".loading, progress")).to_have_count(0)

    def click(self, name, role="button", within=None):
        (within or self.page).get_by_role(role, name=name, exact=True).first.click()

    def confirm(self, name):
        self.click(name, within=self.page.get_by_role("dialog"))
        expect(self.page.get_by_role("dialog")).to_have_count(0)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).last

    def sees(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def press_in_greek(self, letters, modifier=None):
        """Press the keys that bear these Latin letters, with a Greek layout switched on."""
        keyboard = self.page.context.new_cdp_session(self.page)
        for letter in letters:
            key = {"key": GREEK_KEYS[letter], "code": f"Key{letter.upper()}"}
            down = {"modifiers": MODIFIERS[modifier]} if modifier else {"text": key["key"]}
            keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", **down, **key})
            keyboard.send("Input.dispatchKeyEvent", {"type": "keyUp", **key})
        keyboard.detach()

    def double_tap(self, locator):
        """Tap twice, a fifth of a second apart by the events' own clock."""
        box, screen = locator.bounding_box(), self.page.context.new_cdp_session(self.page)
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for start in (now := time.time(), now + 0.2):
            for kind, points, at in (("Start", [point], start), ("End", [], start + 0.05)):
                event = {"type": f"touch{kind}", "touchPoints": points, "timestamp": at}
                screen.send("Input.dispatchTouchEvent", event)
        screen.detach()
        time.sleep(max(at - time.time(), 0))  # On a quick machine, that clock has run ahead.

    def tag_text(self, text):
        self.settle()
        self.field("Text to tag").fill(text)
        self.press("Control+Enter")
        expect(self.page.locator("form[aria-busy]")).to_have_count(0)
        self.settle()

    def unsent(self):
        return self.page.evaluate("Object.keys(localStorage).filter(k => /outbox/.test(k)).length")

    def offer_file(self, name, content):
        """Choose a file for the corpus, and give its entry in the list of uploads."""
        self.choose_file(name, content)
        return self.page.get_by_role("listitem", name=name, exact=True)

    def add_file(self, name, content, role=None):
        upload = self.offer_file(name, content)
        if role:
            upload.get_by_label("Use as").select_option(role)
        self.click("Add", within=upload)
        expect(upload).to_contain_text("Added.")

    def choose_file(self, name, content, within=None):
        data = content.encode() if isinstance(content, str) else content
        file = {"name": name, "mimeType": "text/plain", "buffer": data}
        (within or self.page).locator("input[type=file]").first.set_input_files(file)

    def download(self, name="Download"):
        with self.page.expect_download() as started:
            self.click(name)
        return started.value.suggested_filename, started.value.path().read_bytes()

    def request_id(self, *, after=None):
        """Wait for a request on the desk, other than `after`."""
        desk = self.page.locator(f".desk[data-request]:not([data-request='{after}'])")
        return desk.get_attribute("data-request")

    def _note_console(self, message):
        if message.type == "error" and not message.text.startswith(SERVER_REFUSALS):
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.removeprefix("blob:").startswith(self.url):
            self.faults.append(f"The page called {request.url}")


@contextmanager
def visiting(browser, url, **options):
    """Any script error, broken policy or call to another address fails the test."""
    # Loading the page's files anew is much of a test's cost, so a context keeps its cache.
    options["reduced_motion"] = "reduce"  # A spinner takes CPU from what it waits for.
    idle = _IDLE_CONTEXTS[browser, repr(options)]
    context, origin = idle.pop() if idle else browser.new_context(**options), url.rstrip("/")
    page = context.new_page()
    try:
        stored = {"origin": origin, "storageTypes": "local_storage,cookies"}
        context.new_cdp_session(page).send("Storage.clearDataForOrigin", stored)
        visitor = Visitor(page, origin)
        yield visitor
        assert visitor.faults == [], visitor.faults
    finally:
        for each in context.pages:
            each.close()
        context.set_offline(False)
        idle.append(context)


def on_desk(server, model, person, after=None):
    wanted = person.request_id(after=after)
    listed = server.get(f"/v1/models/{model}/requests", limit=1000)["requests"]
    return next(request for request in listed if request["id"] == wanted)


def labels_of(server, model, request):
    sentence = server.get(f"/v1/models/{model}/corpus/sentences/{request['sentence']}")
    return [sentence["words"][target]["tag"] for target in request["targets"]]


def answer_to(server, model, request):
    return eventually(lambda: all(found := labels_of(server, model, request)) and found)


def target_of(request):
    return request["words"][request["targets"][0]]


def answers(server, model):
    return server.get(f"/v1/models/{model}/corpus/changes", source="answer")["changes"]


def pick(person, head):
    person.page.get_by_role("combobox", name="Part of speech").fill(head)
    person.press("Enter")


def word(person, form):
    return person.page.get_by_role("button", name=re.compile(f"^{form}: ")).first


def corpus_words(server, model, form):
    """The words of the first sentence that holds this form or phrase."""
    return server.get(f"/v1/models/{model}/corpus/sentences", form=form)["sentences"][0]["words"]


def corpus_tags(server, model, form):
    return [word["tag"] for word in corpus_words(server, model, form)]
