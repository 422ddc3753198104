// One document in order: a table of its words, in which each edit is saved as it is made.

import { defined, fill, h } from "../lib/dom.js";
import { editsOf, merged } from "../lib/edits.js";
import { count, number } from "../lib/format.js";
import { button, keyTips, linkButton } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { complain } from "../parts/notices.js";
import { Pager } from "../parts/paging.js";
import { badge, loaded } from "../parts/states.js";
import { corpusText } from "../parts/text.js";
import { WordTable, shownIn } from "../parts/word-table.js";
import { askToMend } from "../review/sentence-editor.js";
import { TagSet } from "../tags/tag-set.js";
import { changeDocument, documentPath, facts } from "./details.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Row } from "../parts/word-table.js" */

/**
 * @param {Page} page
 * @param {string} id
 */
export const readerView = async (page, id) => new Reader(page, await TagSet.of(page), id).element;

class Reader {
  pager = new Pager(15);
  /**
   * The changes of this visit, for undo.
   * @type {number[]}
   */
  changes = [];
  /** @type {Api.CorpusSentence[]} */
  sentences = [];
  /** The pager's offset for the sentences shown. */
  offset = 0;
  hasFailed = false;
  /** Writes are sent in order, because each names the labels that the previous one left. */
  #writing = Promise.resolve();
  #unsaved = 0;
  #state = h("span.hint", { role: "status" });

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   * @param {string} id
   */
  constructor(page, tagSet, id) {
    this.page = page;
    this.tagSet = tagSet;
    this.id = id;
    this.table = new WordTable(page, tagSet, {
      name: "The document's words",
      kind: "document",
      headings: ["No.", "Word"],
      above: (row) => row.index === 0 && this.sentenceHeading(row.sentence),
      lead: ({ sentence, index }) => [
        h("td.hint", String(index + 1)),
        h("td", corpusText(sentence.words[index].form)),
      ],
      valueOf: ({ sentence, index }, field) => ({
        value: shownIn(sentence.words[index], field),
        isGuess: !sentence.words[index][field],
      }),
      onEdit: (row, field, value, isNew) => this.save(this.edits(row, field, value), isNew),
      actionFor: (key) => this.actionFor(key),
    });
    this.header = loaded(() => this.loadHeader());
    this.words = loaded(() => this.loadWords());
    this.element = h("div.stack", this.header, this.words);
    const { signal } = page;
    addEventListener("beforeunload", (event) => this.#unsaved && event.preventDefault(), {
      signal,
    });
  }

  async loadHeader() {
    const about = await this.page.get(documentPath(this.id));
    const { words, labelled, lemmas, finished } = about;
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
      linkButton("All documents", this.page.link("documents"), "quiet"),
      button(finished ? "Reopen" : "Mark as finished", () => this.finish(!finished)),
    );
  }

  /** @param {boolean} finished */
  async finish(finished) {
    await this.#writing;
    const about = await this.page.get(documentPath(this.id));
    const left = about.words - about.labelled;
    const warning = `${count(left, "word")} still without a whole label. Guesses do not become labels.`;
    const question = { title: "Mark it as finished?", content: h("p", warning), confirm: "Mark" };
    if (finished && left > 0 && !(await ask(question))) return;
    const message = finished ? "Marked as finished." : "Reopened.";
    await changeDocument(this.page, about, { finished }, message, this.header.reload);
  }

  async loadWords() {
    await this.#writing;
    const query = { document: this.id, suggest: true, ...this.pager.query };
    const { sentences, next } = await this.page.get("corpus/sentences", query);
    const at = this.pager.offset === this.offset ? this.table.at : 0;
    this.sentences = sentences;
    this.offset = this.pager.offset;
    const rows = sentences.flatMap((one) =>
      one.words.map((_, index) => ({ sentence: one, index })),
    );
    this.table.show(rows, at);
    const tips = keyTips({
      "↑ ↓ ← →": "move",
      Enter: "confirm the guess",
      "Shift+Enter": "confirm the sentence",
      Delete: "clear",
      "Ctrl+Z": "undo",
    });
    const undo = button("Undo", () => this.page.history.undo(), "small");
    return [
      h(
        "div.row.spread.toolbar",
        h("div", h("p.hint", "Type on a cell, or choose it twice, to change it."), tips),
        this.#state,
        undo,
      ),
      h("div.card", this.table.element),
      this.pager.buttons(next, () => this.reload()),
    ];
  }

  async reload() {
    await Promise.all([this.words.reload(), this.header.reload()]);
    this.table.focus();
  }

  /** @param {Api.CorpusSentence} sentence */
  sentenceHeading(sentence) {
    const mend = async () => {
      await this.#writing;
      await askToMend(this.page, sentence.id, () => this.reload());
    };
    return h(
      "div.row.spread",
      h("p", corpusText(sentence.text), h("small.line", h("bdi", sentence.sent_id))),
      button("Confirm the guesses", () => this.confirm(sentence), "small"),
      button("Split, join or remove…", mend, "small.quiet"),
    );
  }

  /**
   * @param {Row} row
   * @param {Api.Field} field
   * @param {string | null} value
   */
  edits({ sentence, index }, field, value) {
    const isSame = value === (sentence.words[index][field] ?? null);
    return isSame ? [] : editsOf(this.tagSet, sentence, index, field, value);
  }

  /**
   * The labels that accept the guess in a cell, if it holds one.
   * @param {Row} row
   * @param {Api.Field} field
   */
  confirmations(row, field) {
    return this.edits(row, field, shownIn(row.sentence.words[row.index], field));
  }

  /** @param {Api.CorpusSentence} sentence */
  confirm(sentence) {
    const rows = this.table.rows.filter((row) => row.sentence === sentence);
    const { fields } = this.table;
    this.save(merged(rows.flatMap((row) => fields.flatMap((one) => this.confirmations(row, one)))));
    this.table.moveTo(this.table.rows.indexOf(rows[rows.length - 1]) + 1);
  }

  /**
   * Show the labels at once, and send them. If they are refused, reload from the corpus.
   * @param {Api.Label[]} labels
   * @param {boolean} [isNew]
   */
  save(labels, isNew = false) {
    if (!labels.length) return;
    const { text, role } = defined(this.sentences.find(({ id }) => id === labels[0].sentence));
    // The service applies a label to all duplicates of its sentence.
    const copies = this.sentences.filter((one) => one.text === text && one.role === role);
    for (const { word, ...label } of labels) {
      for (const field of this.table.fields.filter((one) => one in label)) {
        for (const { words } of copies) if (words[word]) words[word][field] = label[field] ?? null;
      }
    }
    this.table.redraw(({ sentence }) => copies.includes(sentence));
    this.#write(async () => {
      const send = () => this.page.record("corpus/labels", { labels, new_tags: isNew });
      let { change } = await send();
      const undo = () => this.page.undo(change ?? 0).then(() => this.words.reload());
      const redo = async () => ({ change } = await send()) && this.words.reload();
      if (change) this.page.history.add({ about: "", undo, redo });
    });
  }

  /** @param {() => Promise<void>} send */
  #write(send) {
    this.#unsaved += 1;
    fill(this.#state, "Saving…");
    /** @param {unknown} [error] */
    const ended = (error) => {
      this.#unsaved -= 1;
      if (error) complain(error);
      this.hasFailed ||= Boolean(error);
      if (this.#unsaved) return;
      fill(this.#state, this.hasFailed ? "Not all was saved" : "All saved");
      if (this.hasFailed) this.reload();
      else this.header.reload();
      this.hasFailed = false;
    };
    this.#writing = this.#writing.then(send).then(() => ended(), ended);
  }

  /**
   * @param {string} key
   * @returns {KeyAction}
   */
  actionFor(key) {
    const { row, field, at } = this.table;
    const confirm = () => {
      if (!shownIn(row.sentence.words[row.index], field)) return this.table.edit();
      this.save(this.confirmations(row, field));
      this.table.moveTo(at + 1);
    };
    if (key === "Enter") return confirm;
    if (key === "Shift+Enter") return () => this.confirm(row.sentence);
    if (key === "Delete") return () => this.save(this.edits(row, field, null));
    return null;
  }
}
