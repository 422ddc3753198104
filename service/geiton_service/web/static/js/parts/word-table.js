// Words of the corpus, one a row, whose tags and lemmas are edited by keyboard.

import { defined, fill, find, focus, h } from "../lib/dom.js";
import { guessesAt } from "../lib/edits.js";
import { chance } from "../lib/format.js";
import { KEYS, shortcuts } from "../lib/keys.js";
import { openPicker } from "../tags/picker.js";
import { openLemmaEditor, takesLemmas } from "./lemma.js";
import { corpusText, tagView } from "./text.js";

/** @import { Guess, Shown, Spot } from "../lib/edits.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { TagSet } from "../tags/tag-set.js" */

/** @typedef {Spot} Row */
/** @typedef {Shown & { isMended?: boolean, note?: Content }} Cell */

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
 * @property {Action} [onMove] Called when another cell is selected.
 * @property {(key: string, event: KeyboardEvent) => KeyAction} actionFor
 */

/**
 * Whose guess something is.
 * @param {Omit<Guess, "value">} guess
 */
export function originOf({ source, isPattern, confidence }) {
  if (source) return ["suggested by ", h("bdi", source)];
  if (isPattern) return "from a pattern";
  return confidence === undefined ? "guess" : `guess ${chance(confidence)}`;
}

/** @param {Row} row */
const keyOf = ({ sentence, index }) => `${sentence.id} ${index}`;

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
    this.page = page;
    this.tagSet = tagSet;
    this.view = view;
    /** @type {Api.Field[]} */
    this.fields = takesLemmas(tagSet) ? ["tag", "lemma"] : ["tag"];
    this.body = h("tbody");
    const names = { tag: page.layer.main ? "Tag" : page.layer.title, lemma: "Lemma" };
    const titles = [...view.headings, ...this.fields.map((field) => names[field])];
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
   * If these are the words that it shows already, an editor that is open stays so.
   * @param {Row[]} rows
   * @param {number} [at]
   */
  show(rows, at = this.at) {
    const isSame = String(rows.map(keyOf)) === String(this.rows.map(keyOf));
    if (isSame && at === this.at) {
      rows.forEach((row, place) => Object.assign(this.rows[place], row));
      return this.redraw();
    }
    const hadFocus = this.body.contains(document.activeElement);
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
    if (hadFocus) this.focus();
  }

  /**
   * Bring rows up to date. One that looks the same is left alone, since a click may be under way.
   * @param {(row: Row) => boolean} [mayDiffer]
   */
  redraw(mayDiffer = () => true) {
    this.rows.forEach((row, place) => {
      const [old, now] = [this.#elements[place], mayDiffer(row) && h("tr", this.#cells(place))];
      if (now && !now.isEqualNode(old)) fill(old, [...now.children]);
    });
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
    this.#elements[this.at]?.scrollIntoView({ block: "nearest" });
    this.view.onMove?.();
  }

  focus() {
    if (this.row) focus(defined(find(this.#elements[this.at], "[aria-selected=true]")));
  }

  /**
   * Open the editor for the selected cell, beneath its row.
   * @param {string} [letters]
   */
  edit(letters) {
    const { field, at } = this;
    // The edit rests on the sentence as it is now, whatever is read while the editor is open.
    const row = { ...this.row };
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
      const hints = [value, ...guessesAt(this.page, row, field).map((guess) => guess.value)];
      openPicker(place, { tagSet: this.tagSet, hints, letters, onPick: onSave, onCancel });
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
      const { value, isGuess, isMended, note, ...origin } = this.view.valueOf(row, field);
      const isSelected = place === this.at && field === this.field;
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
        value && isGuess && h("small", " ", originOf(origin)),
        note && h("small.note", " ", note),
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
