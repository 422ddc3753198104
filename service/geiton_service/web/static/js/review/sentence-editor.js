// A sentence of the corpus, in which a label, a lemma or a wrong split is mended.

import * as api from "../lib/api.js";
import { fill, focus, h } from "../lib/dom.js";
import { editsOf } from "../lib/edits.js";
import { capitalised, time } from "../lib/format.js";
import { button, checkbox, field, input, table } from "../parts/controls.js";
import { Declined, ask, present } from "../parts/dialogs.js";
import { lemmaLine, openLemmaEditor, takesLemmas } from "../parts/lemma.js";
import { complain, notify } from "../parts/notices.js";
import { sentenceView } from "../parts/sentence.js";
import { badge, loaded } from "../parts/states.js";
import { corpusText, inCorpusLanguage, tagView } from "../parts/text.js";
import { openPicker } from "../tags/picker.js";
import { TagSet } from "../tags/tag-set.js";
import { authorOf } from "./history.js";

/** The editor in a dialog, which closes once the sentence has become others. */
export async function askToMend(page, id, reloadAll) {
  const sentence = await page.get(`corpus/sentences/${id}`);
  const onChange = () => {
    dialog.close();
    return reloadAll();
  };
  const editor = sentenceEditor(page, sentence, onChange, { staysInPlace: false });
  const content = [h("p.hint", "Choose a word."), h("ul.items", editor)];
  const dialog = present("Split, join or remove", content);
}

/**
 * `reloadAll` is for changes after which the list holds other sentences. One that `staysInPlace`
 * shows the others itself wherever it can.
 */
export function sentenceEditor(page, sentence, reloadAll, { staysInPlace = true } = {}) {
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
    const { sent_id: name, document: id, role } = sentence;
    const source = h("a", { href: page.link("documents", { id }) }, h("bdi", name ?? id));
    fill(
      element,
      h("p.hint", staysInPlace && source, " ", role !== "train" && badge(role)),
      sentenceView(sentence.words, look, choose),
      chosen !== null && panel(sentence.words[chosen]),
    );
  }

  function redraw() {
    draw();
    focus(element.querySelector(".selected") ?? element);
  }

  async function reload() {
    if (!staysInPlace) return reloadAll();
    sentence = await page.get(path());
    redraw();
  }

  async function label(part, value, isNew = false) {
    const body = { labels: editsOf(page.model, sentence, chosen, part, value), new_tags: isNew };
    const { change } = await page.record("corpus/labels", body).catch(async (error) => {
      if (error.status === 409) await reload();
      throw error;
    });
    const what = part === "tag" ? "label" : "lemma";
    notify(`The ${what} is ${value ? "saved" : "cleared"}.`, page.undoing(change, reload));
    await reload();
  }

  async function remove() {
    const { change } = await page.record(path(), {}, api.remove);
    notify("The sentence is removed.", page.undoing(change, reloadAll));
    await reloadAll();
  }

  async function reshape(action, body, message) {
    const { losses, confirm } = await page.record(path(action), { ...body, dry_run: true });
    if (losses.length && !(await askAboutLosses(losses))) throw new Declined();
    const { change, sentences } = await page.record(path(action), { ...body, confirm });
    notify(message, page.undoing(change, reloadAll));
    if (!staysInPlace || action === "merge") return reloadAll();
    // Shown in place, because the new sentences may no longer match the search.
    const made = await Promise.all(sentences.map((id) => page.get(`corpus/sentences/${id}`)));
    const editors = made.map((one) => sentenceEditor(page, one, reloadAll));
    element.replaceWith(...editors);
    focus(editors[0]);
  }

  function reshapings(word, index) {
    const mend = (text, action, body, message) =>
      button(text, () => reshape(action, body, message), "small");
    const split = (body) => reshape("split-word", { word: index, ...body }, "The word is split.");
    return h(
      "div.row",
      button("Split the word…", () => askForPieces(word, split), "small"),
      index + 1 < sentence.words.length &&
        mend("Join with the next word", "merge-words", { word: index }, "The words are joined."),
      index > 0 &&
        mend("Start a sentence here", "split", { word: index }, "The sentence is split."),
      mend("Join with the next sentence", "merge", {}, "The sentences are joined."),
      button("Remove the sentence", remove, "small"),
    );
  }

  function panel(word) {
    const index = chosen;
    const pick = async () =>
      openPicker(place, {
        tagSet: await TagSet.of(page),
        hints: [word.tag],
        onPick: (tag, isNew) => label("tag", tag, isNew).catch(complain),
        onCancel: redraw,
      });
    const type = () =>
      openLemmaEditor(place, word.lemma ?? word.form, {
        onSave: (lemma) => label("lemma", lemma).catch(complain),
        onCancel: redraw,
      });
    const hasLemmas = takesLemmas(page.model);
    const place = h(
      "div.stack.tight",
      h(
        "div.row",
        button(word.tag ? "Change the label" : "Give a label", pick, "primary.small"),
        word.tag && button("Clear the label", () => label("tag", null), "small"),
        hasLemmas && button(word.lemma ? "Change the lemma" : "Give a lemma", type, "small"),
        word.lemma && button("Clear the lemma", () => label("lemma", null), "small"),
      ),
      reshapings(word, index),
      loaded(async () => wordHistory(await page.get(path()), index)),
    );
    const title = h(
      "div.row",
      h("h3.headword", corpusText(word.form)),
      tagView(word.tag),
      word.lemma && lemmaLine({ value: word.lemma }),
    );
    return h("div.panel.stack.tight", title, place);
  }

  draw();
  return element;
}

const askAboutLosses = (losses) =>
  ask({
    title: "This cannot be kept",
    content: losses.map((loss) => h("p.caution", capitalised(loss))),
    confirm: "Go on",
  });

function wordHistory({ history = [], lemma_history: lemmas = [] }, index) {
  const events = [...history, ...lemmas].filter(({ word }) => word === index);
  events.sort((a, b) => b.change - a.change);
  const given = (event) =>
    lemmas.includes(event) ? ["lemma ", corpusText(event.lemma ?? "–")] : tagView(event.tag);
  const row = (event) => [
    [given(event), " ", event.undone && badge("undone")],
    [authorOf(event), h("small.line", event.source)],
    time(event.at),
  ];
  return (
    events.length > 0 && table("The word's labels", ["Label", "From", "When"], events.map(row))
  );
}

function askForPieces(word, split) {
  const pieces = input("forms", { ...inCorpusLanguage(), value: word.form, required: true });
  return ask({
    title: "Split the word",
    content: [
      field("Its words, with spaces between", pieces, "They start without labels."),
      checkbox("multiword", "They stay one token, as σ and την in στην"),
    ],
    confirm: "Split",
    act(values) {
      const forms = values.forms.trim().split(/\s+/);
      if (forms.length < 2) throw new Error("Put a space where the word should be split.");
      return split({ forms, multiword: "multiword" in values });
    },
  });
}
