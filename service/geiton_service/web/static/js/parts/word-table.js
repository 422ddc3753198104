// Words of the corpus, one a row, whose tags and lemmas are edited by keyboard.

import { fill, focus, h } from "../lib/dom.js";
import { chance } from "../lib/format.js";
import { hasModifier, shortcuts } from "../lib/keys.js";
import { openPicker } from "../tags/picker.js";
import { openLemmaEditor, takesLemmas } from "./lemma.js";
import { corpusText, tagView } from "./text.js";

const TITLES = { tag: "Tag", lemma: "Lemma" };

/** What a word shows in a field: its label, or else the model's guess. */
export const shownIn = (word, field) => word[field] ?? word.suggestion?.[field] ?? null;

export class WordTable {
  rows = [];
  at = 0;
  field = "tag";
  #elements = [];
  #editor = null;

  /**
   * A row is `{sentence, index}`. The view gives the `headings` and `lead(row)`, the cells before
   * the tag; `above(row)`, a heading over a row if it has one; `valueOf(row, field)`, which is
   * `{value, isGuess}`; `onEdit(row, field, value, isNew)`; and `actionFor(key, event)`.
   */
  constructor(page, tagSet, view) {
    Object.assign(this, { tagSet, view });
    this.fields = takesLemmas(tagSet) ? ["tag", "lemma"] : ["tag"];
    this.body = h("tbody", { onkeydown: (event) => this.#typeLemma(event) });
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
    const typing = () =>
      this.#isReady && this.field === "tag" ? { tagSet, open: (typed) => this.edit(typed) } : null;
    shortcuts(page.signal, (key, event) => this.#actionFor(key, event), typing);
  }

  get row() {
    return this.rows[this.at];
  }

  get #isReady() {
    return this.row && this.element.isConnected && !this.#editor;
  }

  show(rows, at = 0) {
    Object.assign(this, { rows, at: Math.max(Math.min(at, rows.length - 1), 0) });
    this.#editor = null;
    this.#elements = rows.map((_, place) => fill(h("tr"), this.#cells(place)));
    const heading = (content) => content && h("tr.above", this.#across("th", content));
    fill(
      this.body,
      rows.map((row, place) => [heading(this.view.above?.(row)), this.#elements[place]]),
    );
  }

  /** Draw again the rows for which `isChanged` holds. */
  redraw(isChanged) {
    this.rows.forEach(
      (row, place) => isChanged(row) && fill(this.#elements[place], this.#cells(place)),
    );
  }

  moveTo(at, field = this.field) {
    const before = this.row;
    this.#editor?.remove();
    this.#editor = null;
    Object.assign(this, { at: at in this.rows ? at : this.at, field });
    this.redraw((row) => row === before || row === this.row);
    this.focus();
    this.#elements[this.at].scrollIntoView({ block: "nearest" });
  }

  focus() {
    if (this.row) focus(this.#elements[this.at].querySelector("[aria-selected=true]"));
  }

  /** Open the cursor's editor beneath its row. */
  edit(letters) {
    const { row, field, at } = this;
    const { value } = this.view.valueOf(row, field);
    const place = h("div.panel");
    this.#editor?.remove();
    this.#editor = h("tr.editor", this.#across("td", place));
    this.#elements[at].after(this.#editor);
    const onCancel = () => this.moveTo(at);
    const onSave = (given, isNew = false) => {
      if (isNew) this.tagSet.add(given);
      this.view.onEdit(row, field, given, isNew);
      this.moveTo(at + 1);
    };
    if (field === "lemma") {
      openLemmaEditor(place, value ?? row.sentence.words[row.index].form, { onSave, onCancel });
    } else {
      openPicker(place, { tagSet: this.tagSet, hints: [value], letters, onPick: onSave, onCancel });
    }
    new ResizeObserver(() => place.scrollIntoView({ block: "nearest" })).observe(place);
  }

  #across(name, content) {
    return h(name, { colspan: this.view.headings.length + this.fields.length }, content);
  }

  #cells(place) {
    const row = this.rows[place];
    const cell = (field) => {
      const { value, isGuess, isMended } = this.view.valueOf(row, field);
      const isSelected = place === this.at && field === this.field;
      const { confidence } = row.sentence.words[row.index].suggestion ?? {};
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

  /** A letter typed on a lemma opens its field, and goes on into that as its first letter. */
  #typeLemma(event) {
    const isLetter = /^\p{L}$/u.test(event.key) || event.key === "Dead";
    if (!isLetter || hasModifier(event) || this.field !== "lemma" || !this.#isReady) return;
    event.stopPropagation();
    this.edit();
  }

  #actionFor(key, event) {
    if (this.#editor) return key === "Escape" && (() => this.moveTo(this.at));
    if (!this.#isReady) return null;
    return (
      {
        ArrowDown: () => this.moveTo(this.at + 1),
        ArrowUp: () => this.moveTo(this.at - 1),
        ArrowLeft: () => this.moveTo(this.at, this.fields[0]),
        ArrowRight: () => this.moveTo(this.at, this.fields.at(-1)),
        e: () => this.edit(),
        F2: () => this.edit(),
      }[key] ?? this.view.actionFor(key, event)
    );
  }
}
