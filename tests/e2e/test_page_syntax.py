"""Arcs and entities in Try."""

import re

import msgspec
import pytest

from geiton import Sentence, Settings
from geiton.formats import replies
from tests.core.formats.samples import analysed, repeating
from tests.e2e.browsing import expect

# For each arc: the words at which its pieces start and end, and whether all lie in the sentence.
ENDS = """() => {
  const sentence = document.querySelector(".sentence"), frame = sentence.getBoundingClientRect();
  const boxes = [...sentence.querySelectorAll(".word")].map((w) => w.getBoundingClientRect());
  const heads = boxes.map(() => 0), arrows = [];
  let isInside = true;
  for (const path of sentence.querySelectorAll("path")) {
    const [from, to] = [0, path.getTotalLength() - 5].map((length) => {
      const { x, y } = path.getPointAtLength(length).matrixTransform(path.getScreenCTM());
      return boxes.findIndex((box) => box.left < x && x < box.right && Math.abs(y - box.top) < 2);
    });
    if (from >= 0) heads[path.dataset.word] = from + 1;
    if (to >= 0) arrows.push(to + 1);
    const { left, right, top } = path.getBoundingClientRect();
    isInside &&= left > frame.left - 2 && right < frame.right + 2 && top > frame.top - 2;
  }
  const lines = new Set(boxes.map((box) => Math.round(box.top))).size;
  return { heads, arrows: arrows.sort((a, b) => a - b), isInside, lines };
}"""


def drawn(person, heads):
    """Wait until each arc leaves its head and points at its dependent, and give the lines."""
    wanted = {"heads": heads, "arrows": [n for n, head in enumerate(heads, 1) if head]}
    person.page.evaluate(
        "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
    )
    found = person.page.evaluate(ENDS)
    assert {name: found[name] for name in wanted} == wanted
    assert found["isInside"]
    return found["lines"]


@pytest.mark.parametrize("form", ["λέξη", "מילה"])
def test_arcs_follow_their_words_over_any_lines_in_either_direction(person, pooled, form):
    heads = [0, *(1 + word // 3 * (word % 2) for word in range(1, 40))]
    heads[4:7] = 30, 7, 5
    arcs = [f"{head}:{'<b>dep' if head else 'root'}" for head in heads]
    layers = {"morphology": repeating("NOUN"), "syntax": lambda _: arcs}
    sentences = replies.describe(analysed([Sentence.of([form] * 40)], Settings(), **layers))
    reply = {"model": pooled, "version": 1, "sentences": msgspec.to_builtins(sentences)}
    person.page.route("**/tag", lambda route: route.fulfill(json=reply))
    person.open(f"{pooled}/try").tag_text(form)
    expect(person.page.locator(".relation").last).to_contain_text("<b>dep")
    wide = drawn(person, heads)
    person.page.set_viewport_size({"width": 320, "height": 600})
    assert drawn(person, heads) > wide > 1
    assert person.page.evaluate("document.documentElement.scrollWidth") <= 320


def test_try_shows_a_models_arcs_and_entities_with_their_voters(person, server, parser_model):
    name, text = server.create(), "Τον Νίκο βλέπει η μικρή γάτα."
    server.post(f"/v1/models/{name}/versions", files={"file": ("model.geiton", parser_model)})
    person.open(f"{name}/try").tag_text(text)
    expect(person.page.locator(".entity .form")).to_have_text(["Νίκο"])
    drawn(person, [2, 3, 0, 6, 6, 3, 3])
    person.page.get_by_role("button", name=re.compile("Νίκο: .*obj of βλέπει; PERSON")).click()
    expect(person.page.locator(".arcs .selected")).to_have_attribute("data-word", "1")
    expect(person.page.locator(".layer-line")).to_contain_text(
        ["obj of βλέπει", "Τον Νίκο", "PERSON"]
    )
    reply = server.post(f"/v1/models/{name}/tag", {"text": text, "neighbors": 32})
    voter = max(reply["sentences"][0]["words"][1]["syntax_neighbors"], key=lambda v: v["vote"])
    evidence = person.page.locator("details", has_text="Examples behind the relation obj")
    evidence.locator("summary").first.click()
    expect(evidence.locator("mark").first).to_have_text(voter["form"])
    expect(evidence.locator("u").first).to_have_text(voter["words"][voter["head"] - 1])
