"""The page's main path in a real Firefox, whose files are dragged in from another program."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest

from geiton import labels
from tests import needs
from tests.fixtures import as_conllu, eventually

webdriver = needs.package("selenium.webdriver")
errors = needs.package("selenium.common.exceptions")

ENTER = webdriver.Keys.ENTER
# A small window in the screen's corner, from which a file can be dragged as from a file manager.
DRAG_SOURCE = """
import sys, gi
gi.require_versions({"Gdk": "3.0", "Gtk": "3.0"})
from gi.repository import Gdk, Gtk
window = Gtk.Window(type=Gtk.WindowType.POPUP, default_width=80, default_height=80)
window.move(1310, 810)
window.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
window.drag_source_add_uri_targets()
window.connect("drag-data-get", lambda _, context, data, *rest: data.set_uris(sys.argv[1:]))
window.connect("map-event", lambda *_: print("ready", flush=True))
window.show()
Gtk.main()
"""
SYSTEM_PYTHON = "/usr/bin/python3"  # It has the system's bindings to GTK.


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, stdout=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


class Firefox:
    def __init__(self, driver, env):
        self.driver, self.env = driver, env

    def all(self, selector):
        return self.driver.find_elements(
            "xpath" if selector[0] == "/" else "css selector", selector
        )

    def on(self, selector, act):
        """Do something to an element, once it is there and has stopped being redrawn."""

        def attempt():
            try:
                return [act(element) for element in self.all(selector)[:1]]
            except errors.StaleElementReferenceException:
                return None

        return eventually(attempt)[0]

    def click(self, name, within=""):
        selector = f"{within}//*[self::a or self::button][normalize-space()='{name}']"
        self.on(selector, lambda element: element.click())

    def choose(self, name, value):
        self.on(f"[name={name}] option[value={value}]", lambda option: option.click())

    def type(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def sees(self, pattern):
        eventually(lambda: re.search(pattern, self.on("body", lambda body: body.text)))

    def drop(self, path):
        def mouse(*steps):
            subprocess.run([needs.program("xdotool"), *map(str, steps)], env=self.env, check=True)

        def hover():
            mouse("mousemove", 601, 401, "mousemove", 600, 400)
            return self.all(".drop.over")

        self.sees("Drop files here")
        command = [needs.program(SYSTEM_PYTHON), "-c", DRAG_SOURCE, path.as_uri()]
        with running(command, env=self.env) as source:
            if source.stdout.readline() != "ready\n":
                needs.missing("the system Python's bindings to GTK 3")
            mouse("mousemove", 1380, 880, "mousedown", 1)
            mouse("mousemove", 1350, 850, "mousemove", 1320, 820)
            eventually(hover)
            hover()
            mouse("mouseup", 1)
            self.sees(f"(?s){re.escape(path.name)}.*Not added yet")


@pytest.fixture
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = needs.program("firefox-esr")
    screen = ["-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp"]
    with running([needs.program("Xvfb"), *screen]) as display:
        env = os.environ | {"DISPLAY": f":{display.stdout.readline().strip()}"}
        service = webdriver.FirefoxService(needs.program("geckodriver"), env=env)
        with webdriver.Firefox(options, service) as driver:
            driver.set_window_rect(0, 0, 1280, 800)
            yield Firefox(driver, env)


def test_a_person_takes_an_empty_model_to_a_better_one(firefox, server, sample, tmp_path):
    gold = {sentence.text: sentence for sentence in sample}
    (tmp_path / "dev.conllu").write_bytes(as_conllu(sample[200:]))
    (tmp_path / "pool.conllu").write_bytes(as_conllu(one.unlabelled() for one in sample[:60]))
    (tmp_path / "more.conllu").write_bytes(as_conllu(sample[60:80]))
    firefox.driver.get(server.url)
    firefox.click("New model")
    firefox.type("fox", webdriver.Keys.TAB, "el")
    firefox.on("dialog option[value=upos]", lambda option: option.click())
    firefox.click("Create")
    firefox.drop(tmp_path / "dev.conllu")
    server.put("/v1/models/fox", {"loop": {"unit": "word"}})
    firefox.choose("role", "dev")
    firefox.click("Add")
    firefox.click("Dismiss")
    firefox.drop(tmp_path / "pool.conllu")
    firefox.click("Add")
    firefox.click("Start annotating")

    def curve():
        return server.get("/v1/models/fox/learning")["curve"]

    asked = None
    for _ in range(25):
        desk = f".desk[data-request]:not([data-request='{asked}'])"
        asked = firefox.on(desk, lambda element: element.get_attribute("data-request"))
        waiting = server.get("/v1/models/fox/requests", limit=1000)["requests"]
        request = next(one for one in waiting if one["id"] == asked)
        tag = gold[request["text"]].tags[request["targets"][0]]
        firefox.type(labels.parse(tag).head, ENTER)
        eventually(curve)  # So that it starts at one label, however slow the worker is.
    firefox.sees("25 answered")
    for key, answered in [("z", 24), ("y", 25)]:
        control = webdriver.Keys.CONTROL
        chord = webdriver.ActionChains(firefox.driver).key_down(control).send_keys(key)
        chord.key_up(control).perform()
        firefox.sees(f"{answered} answered")
    eventually(lambda: len(curve()) == 2)
    assert curve()[1]["accuracy"] > curve()[0]["accuracy"] + 0.1

    # With only an answer or two more than the last refit, a version may rightly stay off.
    firefox.click("Model")
    firefox.click("Data")
    firefox.drop(tmp_path / "more.conllu")
    firefox.click("Add")
    firefox.sees("Added")
    firefox.click("Overview")
    firefox.click("Train now")
    firefox.sees(r"Version \d+ is live. It learned from 221 words")
    assert curve()[2]["accuracy"] > curve()[1]["accuracy"] + 0.1
    eventually(lambda: len(firefox.all(".chart .accuracy path")) == len(curve()))
    firefox.click("Evaluation")
    firefox.click("Evaluate")
    firefox.sees("Confusion matrix")
    firefox.click("Versions")
    firefox.click("Roll back…", within="//tbody/tr[last()]")
    firefox.click("Roll back", within="//dialog")
    eventually(lambda: server.get("/v1/models/fox")["live"] == curve()[0]["version"])

    firefox.click("Documents")
    firefox.click("el_demo")  # The id that the pool file gives its document.
    firefox.sees("guess")
    firefox.type(webdriver.Keys.RIGHT, "λήμμα", ENTER)
    firefox.sees("1 with a lemma")
    assert "\tλήμμα\t" in server.get("/v1/models/fox/corpus").text
