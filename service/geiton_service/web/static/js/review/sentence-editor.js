// Edits one sentence of the corpus: its tags, its lemmas, and its word and sentence boundaries.

import { defined, fill, find, focus, h } from "../lib/dom.js";
import { editsOf } from "../lib/edits.js";
import { capitalised, time } from "../lib/format.js";
import { session } from "../lib/session.js";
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

/** @import { Page } from "../lib/page.js" */

/**
 * Open the editor in a dialog, which closes after any change.
 * @param {Page} page
 * @param {string} id
 * @param {Action} reloadAll
 */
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
 * `reloadAll` reloads the surrounding list. With `staysInPlace`, the editor updates or replaces
 * itself where it can, and calls `reloadAll` only after a removal or a join of sentences.
 * @param {Page} page
 * @param {Api.CorpusSentence} sentence
 * @param {Action} reloadAll
 * @param {{ staysInPlace?: boolean }} [options]
 * @returns {HTMLElement}
 */
export function sentenceEditor(page, sentence, reloadAll, { staysInPlace = true } = {}) {
  const element = h("li.stack.tight");
  const matches = sentence.matches ?? [];
  /** @type {`corpus/sentences/${string}`} */
  const path = `corpus/sentences/${sentence.id}`;
  /** @type {number | null} */
  let chosen = null;

  function draw() {
    /**
     * @param {Api.CorpusWord} word
     * @param {number} index
     */
    const look = ({ tag }, index) => ({
      tag,
      found: matches.includes(index),
      selected: index === chosen,
    });
    /** @param {number} index */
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
      chosen !== null && panel(sentence.words[chosen], chosen),
    );
  }

  function redraw() {
    draw();
    focus(find(element, ".selected") ?? element);
  }

  async function reload() {
    if (!staysInPlace) return reloadAll();
    sentence = await page.get(path);
    redraw();
  }

  /**
   * @param {Api.Field} part
   * @param {string | null} value
   * @param {boolean} [isNew]
   */
  async function label(part, value, isNew = false) {
    const body = {
      labels: editsOf(page.model, sentence, defined(chosen), part, value),
      new_tags: isNew,
    };
    const { change } = await page.record("corpus/labels", body).catch(async (error) => {
      if (error.status === 409) await reload();
      throw error;
    });
    const what = part === "tag" ? "label" : "lemma";
    notify(`The ${what} is ${value ? "saved" : "cleared"}.`, page.undoing(change, reload));
    await reload();
  }

  async function remove() {
    const { change } = await page.record(path, {}, "DELETE");
    notify("The sentence is removed.", page.undoing(change, reloadAll));
    await reloadAll();
  }

  /** @typedef {"split-word" | "merge-words" | "split" | "merge"} Reshaping */

  /**
   * @param {Reshaping} action
   * @param {object} body
   * @param {string} message
   */
  async function reshape(action, body, message) {
    const { losses = [], confirm } = await page.record(`${path}/${action}`, {
      ...body,
      dry_run: true,
    });
    if (losses.length && !(await askAboutLosses(losses))) throw new Declined();
    const { change, sentences = [] } = await page.record(`${path}/${action}`, { ...body, confirm });
    notify(message, page.undoing(change, reloadAll));
    if (!staysInPlace || action === "merge") return reloadAll();
    // Shown in place, because the new sentences may no longer match the search.
    const made = await Promise.all(sentences.map((id) => page.get(`corpus/sentences/${id}`)));
    const editors = made.map((one) => sentenceEditor(page, one, reloadAll));
    element.replaceWith(...editors);
    focus(editors[0]);
  }

  /**
   * @param {Api.CorpusWord} word
   * @param {number} index
   */
  function reshapings(word, index) {
    /**
     * @param {string} text
     * @param {Reshaping} action
     * @param {object} body
     * @param {string} message
     */
    const mend = (text, action, body, message) =>
      button(text, () => reshape(action, body, message), "small");
    /** @param {object} body */
    const split = (body) => reshape("split-word", { word: index, ...body }, "The word is split.");
    return h(
      "div.row",
      button("Split the word…", () => askForPieces(word, split), "small"),
      index + 1 < sentence.words.length &&
        mend("Join with the next word", "merge-words", { word: index }, "The words are joined."),
      index > 0 &&
        mend("Start a sentence here", "split", { word: index }, "The sentence is split."),
      mend("Join with the next sentence", "merge", {}, "The sentences are joined."),
      session.may("admin") && button("Remove the sentence", remove, "small"),
    );
  }

  /**
   * @param {Api.CorpusWord} word
   * @param {number} index
   */
  function panel(word, index) {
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
    /** @type {HTMLElement} */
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
      loaded(async () => wordHistory(await page.get(path), index)),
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

/** @param {string[]} losses */
const askAboutLosses = (losses) =>
  ask({
    title: "This cannot be kept",
    content: losses.map((loss) => h("p.caution", capitalised(loss))),
    confirm: "Go on",
  });

/**
 * @param {Api.CorpusSentence} sentence
 * @param {number} index
 */
function wordHistory(sentence, index) {
  const lemmas = sentence.lemma_history ?? [];
  const events = [...(sentence.history ?? []), ...lemmas].filter(({ word }) => word === index);
  events.sort((a, b) => b.change - a.change);
  /** @param {Api.LabelEvent} event */
  const given = (event) =>
    lemmas.includes(event) ? ["lemma ", corpusText(event.lemma ?? "–")] : tagView(event.tag);
  /** @param {Api.LabelEvent} event */
  const row = (event) => [
    [given(event), " ", event.undone && badge("undone")],
    [authorOf(event), h("small.line", event.source)],
    time(event.at),
  ];
  return (
    events.length > 0 && table("The word's labels", ["Label", "From", "When"], events.map(row))
  );
}

/**
 * @param {Api.CorpusWord} word
 * @param {(body: object) => unknown} split
 */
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
