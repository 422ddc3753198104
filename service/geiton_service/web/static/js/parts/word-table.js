// Words of the corpus, one a row, whose tags and lemmas are edited by keyboard.

import { defined, fill, find, focus, h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { KEYS, shortcuts } from "../lib/keys.js";
import { openPicker } from "../tags/picker.js";
import { openLemmaEditor, takesLemmas } from "./lemma.js";
import { corpusText, tagView } from "./text.js";

/** @import { Page } from "../lib/page.js" */
/** @import { TagSet } from "../tags/tag-set.js" */

const TITLES = { tag: "Tag", lemma: "Lemma" };

/** @typedef {{ sentence: Api.CorpusSentence, index: number }} Row */
/** @typedef {{ value: string | null, isGuess: boolean, isMended?: boolean }} Cell */

/**
 * What a view supplies to its table.
 * @typedef {object} TableView
 * @property {string} name The table's accessible name.
 * @property {string} kind Its CSS class.
 * @property {Content[]} headings Those of the columns before the tag.
 * @property {(row: Row) => Content} lead The cells of those columns.
 * @property {(row: Row) => Content} [above] A heading above the row, if it has one.
 * @property {(row: Row, field: Api.Field) => Cell} valueOf
 * @property {(row: Row, field: Api.Field, value: string, isNew: boolean) => void} onEdit
 * @property {(key: string, event: KeyboardEvent) => KeyAction} actionFor
 */

/**
 * What a word shows in a field: its label, or else the model's guess.
 * @param {Api.CorpusWord} word
 * @param {Api.Field} field
 */
export const shownIn = (word, field) => word[field] ?? word.suggestion?.[field] ?? null;

export class WordTable {
  /** @type {Row[]} */
  rows = [];
  at = 0;
  /** @type {Api.Field} */
  field = "tag";
  /** @type {HTMLElement[]} */
  #elements = [];
  /** @type {HTMLElement | null} */
  #editor = null;

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   * @param {TableView} view
   */
  constructor(page, tagSet, view) {
    this.tagSet = tagSet;
    this.view = view;
    /** @type {Api.Field[]} */
    this.fields = takesLemmas(tagSet) ? ["tag", "lemma"] : ["tag"];
    this.body = h("tbody");
    const titles = [...view.headings, ...this.fields.map((field) => TITLES[field])];
    this.element = h(
      `table.sheet.${view.kind}`,
      { role: "grid", "aria-label": view.name },
      h(
        "thead",
        h(
          "tr",
          titles.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      this.body,
    );
    /** @returns {import("../lib/keys.js").Typing | null} */
    const typing = () =>
      this.#isReady
        ? { ...(this.field === "tag" && { tagSet }), open: (typed) => this.edit(typed) }
        : null;
    shortcuts(page.signal, (key, event) => this.#actionFor(key, event), typing);
  }

  get row() {
    return this.rows[this.at];
  }

  get #isReady() {
    return this.row && this.element.isConnected && !this.#editor;
  }

  /**
   * @param {Row[]} rows
   * @param {number} [at]
   */
  show(rows, at = 0) {
    this.rows = rows;
    this.at = Math.max(Math.min(at, rows.length - 1), 0);
    this.#editor = null;
    this.#elements = rows.map((_, place) => fill(h("tr"), this.#cells(place)));
    /** @param {Content} content */
    const heading = (content) => content && h("tr.above", this.#across("th", content));
    fill(
      this.body,
      rows.map((row, place) => [heading(this.view.above?.(row)), this.#elements[place]]),
    );
  }

  /**
   * Draw again the rows for which `isChanged` holds.
   * @param {(row: Row) => boolean} isChanged
   */
  redraw(isChanged) {
    this.rows.forEach(
      (row, place) => isChanged(row) && fill(this.#elements[place], this.#cells(place)),
    );
  }

  /**
   * @param {number} at
   * @param {Api.Field} [field]
   */
  moveTo(at, field = this.field) {
    const before = this.row;
    this.#editor?.remove();
    this.#editor = null;
    if (at in this.rows) this.at = at;
    this.field = field;
    this.redraw((row) => row === before || row === this.row);
    this.focus();
    this.#elements[this.at].scrollIntoView({ block: "nearest" });
  }

  focus() {
    if (this.row) focus(defined(find(this.#elements[this.at], "[aria-selected=true]")));
  }

  /**
   * Open the editor for the selected cell, beneath its row.
   * @param {string} [letters]
   */
  edit(letters) {
    const { row, field, at } = this;
    const { value } = this.view.valueOf(row, field);
    const place = h("div.panel");
    this.#editor?.remove();
    this.#editor = h("tr.editor", this.#across("td", place));
    this.#elements[at].after(this.#editor);
    const onCancel = () => this.moveTo(at);
    /**
     * @param {string} given
     * @param {boolean} [isNew]
     */
    const onSave = (given, isNew = false) => {
      if (isNew) this.tagSet.add(given);
      this.view.onEdit(row, field, given, isNew);
      this.moveTo(at + 1);
    };
    if (field === "lemma") {
      const { form } = row.sentence.words[row.index];
      openLemmaEditor(place, value ?? form, { onSave, onCancel, letters });
    } else {
      openPicker(place, { tagSet: this.tagSet, hints: [value], letters, onPick: onSave, onCancel });
    }
    new ResizeObserver(() => place.scrollIntoView({ block: "nearest" })).observe(place);
  }

  /**
   * @param {"th" | "td"} name
   * @param {Content} content
   */
  #across(name, content) {
    return h(name, { colspan: this.view.headings.length + this.fields.length }, content);
  }

  /** @param {number} place */
  #cells(place) {
    const row = this.rows[place];
    /** @param {Api.Field} field */
    const cell = (field) => {
      const { value, isGuess, isMended } = this.view.valueOf(row, field);
      const isSelected = place === this.at && field === this.field;
      const { confidence = 0 } = row.sentence.words[row.index].suggestion ?? {};
      const attributes = {
        classes: { guess: isGuess, mended: isMended },
        tabindex: isSelected ? 0 : -1,
        "aria-selected": isSelected,
        "data-focus": field,
        onclick: () => (isSelected ? this.edit() : this.moveTo(place, field)),
      };
      return h(
        `td.editable.${field}-cell`,
        attributes,
        value ? (field === "tag" ? tagView(value) : corpusText(value)) : "–",
        value && isGuess && h("small", " guess", field === "tag" && ` ${chance(confidence)}`),
      );
    };
    return [this.view.lead(row), this.fields.map(cell)];
  }

  /**
   * @param {string} key
   * @param {KeyboardEvent} event
   */
  #actionFor(key, event) {
    if (this.#editor) return key === "Escape" && (() => this.moveTo(this.at));
    if (!this.#isReady) return null;
    /** @type {Record<string, KeyAction>} */
    const actions = {
      ArrowDown: () => this.moveTo(this.at + 1),
      ArrowUp: () => this.moveTo(this.at - 1),
      ArrowLeft: () => this.moveTo(this.at, this.fields[0]),
      ArrowRight: () => this.moveTo(this.at, this.fields.at(-1)),
      [KEYS.picker]: () => this.edit(),
    };
    return actions[key] ?? this.view.actionFor(key, event);
  }
}
