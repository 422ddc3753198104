// A sentence of the corpus, in which a label or a wrong split is mended.

import { fill, focus, h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { button, field, input, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { complain, notify } from "../parts/notices.js";
import { sentenceView } from "../parts/sentence.js";
import { badge, loaded } from "../parts/states.js";
import { corpusText, inCorpusLanguage, tagView } from "../parts/text.js";
import { openPicker } from "../tags/picker.js";
import { TagSet } from "../tags/tag-set.js";

/** `reloadAll` is for changes after which the list holds other sentences. */
export function sentenceEditor(page, sentence, reloadAll) {
  const element = h("li.stack.tight");
  const { matches = [] } = sentence;
  const path = (action = "") => `corpus/sentences/${sentence.id}${action && "/"}${action}`;
  let chosen = null;

  function draw() {
    const look = ({ tag }, index) => ({
      tag,
      found: matches.includes(index),
      selected: index === chosen,
    });
    const choose = (index) => {
      chosen = index === chosen ? null : index;
      draw();
    };
    const { sent_id: name, role } = sentence;
    fill(
      element,
      (name || role !== "train") && h("p.hint", name, " ", role !== "train" && badge(role)),
      sentenceView(sentence.words, look, choose),
      chosen !== null && panel(sentence.words[chosen]),
    );
  }

  function redraw() {
    draw();
    focus(element.querySelector(".selected") ?? element);
  }

  async function reload() {
    sentence = await page.get(path());
    redraw();
  }

  async function label(tag, isNew = false) {
    const labels = [{ word: chosen, tag }];
    const { change } = await page.record(path("labels"), { labels, new_tags: isNew });
    notify(tag ? "The label is saved." : "The label is cleared.", () =>
      page.undo(change).then(reload),
    );
    await reload();
  }

  async function reshape(action, body, message) {
    const { change, sentences } = await page.record(path(action), body);
    notify(message, () => page.undo(change).then(reloadAll));
    if (action === "merge") return reloadAll();
    // Shown in place, because the new sentences may no longer match the search.
    const made = await Promise.all(sentences.map((id) => page.get(`corpus/sentences/${id}`)));
    const editors = made.map((one) => sentenceEditor(page, one, reloadAll));
    element.replaceWith(...editors);
    focus(editors[0]);
  }

  function panel(word) {
    const index = chosen;
    const mend = (text, action, body, message) =>
      button(text, () => reshape(action, body, message), "small");
    const pick = async () =>
      openPicker(place, {
        tagSet: await TagSet.of(page),
        hints: [word.tag],
        onPick: (tag, isNew) => label(tag, isNew).catch(complain),
        onCancel: redraw,
      });
    const split = (body) => reshape("split-word", { word: index, ...body }, "The word is split.");
    const place = h(
      "div.stack.tight",
      h(
        "div.row",
        button(word.tag ? "Change the label" : "Give a label", pick, "primary.small"),
        word.tag && button("Clear the label", () => label(null), "small"),
        button("Split the word…", () => askForPieces(word, split), "small"),
        index + 1 < sentence.words.length &&
          mend("Join with the next word", "merge-words", { word: index }, "The words are joined."),
        index > 0 &&
          mend("Start a sentence here", "split", { word: index }, "The sentence is split."),
        mend("Join with the next sentence", "merge", {}, "The sentences are joined."),
      ),
      loaded(async () => wordHistory(await page.get(path()), index)),
    );
    const title = h("div.row", h("h3.lemma", corpusText(word.form)), tagView(word.tag));
    return h("div.panel.stack.tight", title, place);
  }

  draw();
  return element;
}

function wordHistory({ history }, index) {
  const events = history.filter(({ word }) => word === index).reverse();
  const row = ({ tag, by, source, at, undone }) => [
    [tagView(tag), " ", undone && badge("undone")],
    by ? `${by} (${source})` : source,
    time(at),
  ];
  return (
    events.length > 0 && table("The word's labels", ["Label", "From", "When"], events.map(row))
  );
}

function askForPieces(word, split) {
  const pieces = input("forms", { ...inCorpusLanguage(), value: word.form, required: true });
  const staysWhole = h("input", { type: "checkbox", name: "multiword" });
  return ask({
    title: "Split the word",
    content: [
      field("Its words, with spaces between", pieces, "They start without labels."),
      h("label.row", staysWhole, "They stay one token, as σ and την in στην"),
    ],
    confirm: "Split",
    act(values) {
      const forms = values.forms.trim().split(/\s+/);
      if (forms.length < 2) throw new Error("Put a space where the word should be split.");
      return split({ forms, multiword: "multiword" in values });
    },
  });
}
