// One document in order: a table of its words, in which each edit is saved as it is made.

import { fill, h } from "../lib/dom.js";
import { acceptanceAt, editsAt, extentOf, nameOf, shownAt } from "../lib/edits.js";
import { count, number } from "../lib/format.js";
import { historyButtons } from "../lib/history.js";
import { keptInTab } from "../lib/session.js";
import { button, keyTips, linkButton } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { layerChooser } from "../parts/layers.js";
import { complain } from "../parts/notices.js";
import { SentencePager } from "../parts/paging.js";
import { badge, loaded } from "../parts/states.js";
import { corpusText } from "../parts/text.js";
import { WordTable } from "../parts/word-table.js";
import { askToMend } from "../review/sentence-editor.js";
import { TagSet } from "../tags/tag-set.js";
import { changeDocument, documentPath, facts, inLayer } from "./details.js";

/** @import { Edit } from "../lib/corpus.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Row } from "../parts/word-table.js" */

const TIPS = {
  "↑ ↓ ← →": "move",
  Enter: "confirm the guess",
  "Shift+Enter": "confirm the sentence",
  Delete: "clear",
  "Ctrl+Z": "undo",
};

/**
 * @param {Page} page
 * @param {string} id
 */
export const readerView = async (page, id) =>
  new Reader(page, await TagSet.of(page, page.layer.name), id).element;

class Reader {
  #state = h("span.hint", { role: "status" });
  #turning = h("div.row");

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   * @param {string} id
   */
  constructor(page, tagSet, id) {
    this.page = page;
    this.tagSet = tagSet;
    this.id = id;
    this.pager = new SentencePager(page, 15, () => ({ document: id }));
    this.table = new WordTable(page, tagSet, {
      name: "The document's words",
      kind: "document",
      headings: ["No.", "Word"],
      above: (row) => row.index === 0 && this.sentenceHeading(row),
      lead: ({ sentence, index }) => [
        h("td.hint", String(index + 1)),
        h("td", corpusText(sentence.words[index].form)),
      ],
      valueOf: (row, field) => shownAt(page, row, field),
      onEdit: (row, field, value, isNew) =>
        this.save(editsAt(page, row, field, value), nameOf(row, field), isNew),
      onMove: () => this.keepPlace(),
      actionFor: (key) => this.actionFor(key),
    });
    this.header = loaded(() => this.loadHeader());
    const words = loaded(() => this.open());
    this.element = h("div.stack", this.header, layerChooser(page), words);
    page.corpus.watch(() => Promise.all([this.read(), this.header.reload()]));
    page.corpus.addEventListener("change", () => this.showState());
  }

  async loadHeader() {
    const about = await this.page.get(documentPath(this.id));
    const { words, layers, lemmas, finished } = about;
    const labelled = layers[this.page.layer.name] ?? 0;
    const lemmatised = lemmas > 0 ? `, ${number(lemmas)} with a lemma` : "";
    return h(
      "div.row.spread",
      h(
        "div",
        h(
          "h2",
          h("bdi", about.id),
          " ",
          finished && badge("✓ Finished", "good"),
          " ",
          about.role !== "train" && badge(about.role),
        ),
        h("p.hint", `${number(labelled)} of ${count(words, "word")} labelled${lemmatised}`),
        facts(about),
      ),
      linkButton("All documents", this.page.link("documents", inLayer(this.page)), "quiet"),
      button(finished ? "Reopen" : "Mark as finished", () => this.finish(!finished)),
    );
  }

  /** @param {boolean} finished */
  async finish(finished) {
    const { page } = this;
    const about = await page.history.inTurn(() => page.get(documentPath(this.id)));
    const left = about.words - (about.layers[page.layer.name] ?? 0);
    const warning = `${count(left, "word")} still without a whole label. Guesses do not become labels.`;
    const question = { title: "Mark it as finished?", content: h("p", warning), confirm: "Mark" };
    if (finished && left > 0 && !(await ask(question))) return;
    await changeDocument(page, about, { finished }, finished ? "Marked as finished." : "Reopened.");
  }

  /** Start at the word that the address names, or else where this tab last was in the document. */
  async open() {
    const { page, table } = this;
    const [start, word] = [page.query.get("start"), page.query.get("word")];
    const kept = word === null && keptInTab.get(this.#placeKey);
    const place = kept && [null, kept.start].includes(start) ? kept : { start, at: Number(word) };
    page.remember({ start: place.start, word: null });
    if (table.fields.includes(place.field)) table.field = place.field;
    await this.read(Math.trunc(place.at) || 0);
    // The table is not in the page until this has returned.
    setTimeout(() => table.at > 0 && table.moveTo(table.at));
    return [
      h(
        "div.row.spread.toolbar",
        h("div", h("p.hint", "Type on a cell, or choose it twice, to change it."), keyTips(TIPS)),
        this.#state,
        historyButtons(page),
      ),
      h("div.card", table.element),
      this.#turning,
    ];
  }

  get #placeKey() {
    return `place.${this.page.model.id}.${this.id}`;
  }

  keepPlace() {
    const { at, field } = this.table;
    keptInTab.set(this.#placeKey, { start: this.page.query.get("start"), at, field });
  }

  /** @param {number} [at] The row to select; by default the one that is selected. */
  async read(at) {
    const found = await this.pager.read();
    const rows = found.sentences.flatMap((sentence) =>
      sentence.words.map((_, index) => ({ sentence, index })),
    );
    this.table.show(rows, at);
    this.keepPlace();
    const turned = () => this.read(0).then(() => this.table.focus());
    const range = `${number(found.offset + 1)}–${number(found.offset + found.sentences.length)}`;
    fill(
      this.#turning,
      this.pager.buttons(found, turned),
      h("span.hint", `${range} of ${count(found.total, "sentence")}`),
    );
  }

  showState() {
    const { unsaved, hasFailed } = this.page.corpus;
    fill(this.#state, unsaved ? "Saving…" : hasFailed ? "Not all was saved" : "All saved");
    // Refused labels must go even if the service cannot be read.
    if (hasFailed) this.table.redraw();
  }

  /** @param {Row} row The sentence's first, which follows each new reading. */
  sentenceHeading(row) {
    const { text, sent_id: name } = row.sentence;
    const mend = () => askToMend(this.page, this.tagSet, row.sentence);
    return h(
      "div.row.spread",
      h("p", corpusText(text), h("small.line", h("bdi", name))),
      button("Confirm the guesses", () => this.confirmSentence(row), "small"),
      button("Split, join or remove…", mend, "small.quiet"),
    );
  }

  /** @param {Row} row */
  confirmSentence({ sentence }) {
    const { rows, fields } = this.table;
    const own = rows.filter((row) => row.sentence.id === sentence.id);
    const edits = own.flatMap((row) => fields.flatMap((one) => acceptanceAt(this.page, row, one)));
    this.save(edits, `labels of “${sentence.text}”`);
    this.table.moveTo(rows.indexOf(own[own.length - 1]) + 1);
  }

  /**
   * @param {Edit[]} edits
   * @param {string} what
   * @param {boolean} [isNew]
   */
  save(edits, what, isNew) {
    if (!edits.length) return;
    this.page.corpus.label(edits, { about: `The ${what}`, isNew }).catch(complain);
    this.table.redraw(({ sentence }) => sentence.id === edits[0].sentence);
  }

  /**
   * @param {string} key
   * @returns {KeyAction}
   */
  actionFor(key) {
    const { page, table } = this;
    const { row, field, at } = table;
    const confirm = () => {
      if (!shownAt(page, row, field).value) return table.edit();
      const last = field === "tag" ? extentOf(page, row)[1] : row.index;
      this.save(acceptanceAt(page, row, field), nameOf(row, field));
      table.moveTo(at + 1 + last - row.index);
    };
    const clear = () => this.save(editsAt(page, row, field, null), nameOf(row, field));
    /** @type {Record<string, KeyAction>} */
    const actions = {
      Enter: confirm,
      "Shift+Enter": () => this.confirmSentence(row),
      Delete: clear,
      Backspace: clear,
    };
    return actions[key];
  }
}
