// Review: the occurrences of a word, one a line, confirmed or corrected together as one change.

import { fill, h } from "../lib/dom.js";
import { editsOf, merged } from "../lib/edits.js";
import { count } from "../lib/format.js";
import { itemForDigit } from "../lib/keys.js";
import { keptInTab } from "../lib/session.js";
import { choiceList } from "../parts/choices.js";
import { around } from "../parts/context.js";
import { checkbox, keyButton, keyTips } from "../parts/controls.js";
import { takesLemmas } from "../parts/lemma.js";
import { notify } from "../parts/notices.js";
import { Pager } from "../parts/paging.js";
import { badge, empty, loaded } from "../parts/states.js";
import { corpusText, inCorpusLanguage } from "../parts/text.js";
import { WordTable, shownIn } from "../parts/word-table.js";
import { DIGITS, TagSet } from "../tags/tag-set.js";
import { noMatch, searchForm, termsOf } from "./search-form.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Row } from "../parts/word-table.js" */

/** @typedef {{ tag?: string, lemma?: string, isNew?: boolean, isTicked?: boolean }} Mend */

/** @param {Row} row */
const wordOf = ({ sentence, index }) => sentence.words[index];
/** @param {Row} row */
const keyOf = ({ sentence, index }) => `${sentence.id} ${index}`;

/** @param {Page} page */
export const concordanceView = async (page) => new Concordance(page, await TagSet.of(page)).element;

class Concordance {
  pager = new Pager(20);
  /**
   * The tags on the lines, commonest first, for the digits to choose.
   * @type {string[]}
   */
  tags = [];
  saving = h("div.row");
  withLemmas = checkbox("lemmas", "Confirm their lemmas too");

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   */
  constructor(page, tagSet) {
    this.page = page;
    this.tagSet = tagSet;
    /** @type {Record<string, Mend>} The unsaved edits of each line. */
    this.mends = keptInTab.get(`concordance.${page.model.name}`) ?? {};
    this.table = new WordTable(page, tagSet, {
      name: "Concordance",
      kind: "concordance",
      headings: [h("span.unseen", "To be saved"), "Before", "Word", "After"],
      lead: (row) => this.lead(row),
      valueOf: (row, field) => this.valueOf(row, field),
      onEdit: (row, field, value, isNew) => this.mend(row, field, value, isNew),
      actionFor: (key) => this.actionFor(key),
    });
    this.results = loaded(() => this.load());
    const search = async () => {
      this.pager.rewind();
      await this.reload();
    };
    this.element = h("div.stack", searchForm(page, "review/concordance", search), this.results);
  }

  async reload() {
    await this.results.reload();
    this.table.focus();
  }

  async load() {
    const terms = termsOf(this.page);
    if (!["form", "lemma", "tag", "state"].some((name) => name in terms)) {
      const advice = "Search for a word, to see its uses together and label them at one go.";
      return empty("A concordance", advice);
    }
    const query = { ...terms, ...this.pager.query, suggest: true };
    const { sentences, next } = await this.page.get("corpus/sentences", query);
    const rows = sentences.flatMap((one) =>
      (one.matches ?? []).map((index) => ({ sentence: one, index })),
    );
    if (!rows.length && !this.pager.offset && next === null) return noMatch();
    // Group the lines by tag, so that a rare tag stands out.
    const groups = [...Map.groupBy(rows, (row) => shownIn(wordOf(row), "tag"))];
    groups.sort(([, a], [, b]) => b.length - a.length);
    this.tags = groups.flatMap(([tag]) => tag ?? []).slice(0, DIGITS);
    this.table.show(groups.flatMap(([, lines]) => lines));
    this.drawSaving();
    /** @param {string} tag */
    const onChoose = (tag) => this.choose(tag);
    return [
      h("div.card.stack", this.table.element, this.saving, this.tips()),
      this.tags.length > 1 &&
        choiceList(
          this.tags.map((tag) => ({ tag })),
          { onChoose },
        ),
      this.pager.buttons(next, () => this.reload()),
    ];
  }

  tips() {
    return keyTips({
      "↑ ↓": "another line",
      Space: "tick or untick",
      "1–9": "a tag from the list below",
      F2: "any other tag",
    });
  }

  /** @param {Row} row */
  lead(row) {
    const { text, words, role } = row.sentence;
    const [before, word, after] = around(
      text,
      words.map(({ form }) => form),
      row.index,
    );
    const tick = h("input", {
      type: "checkbox",
      tabindex: -1,
      checked: this.isTicked(row),
      "aria-label": `Save: ${before}${word}${after}`,
      onchange: () => this.toggle(row),
    });
    return [
      h("td.tick", tick),
      h("td.before", h("div", corpusText(before))),
      h(
        "td.hit",
        inCorpusLanguage(),
        h("mark.corpus", wordOf(row).form),
        role !== "train" && badge(role),
      ),
      h("td.after", h("div", corpusText(after))),
    ];
  }

  /**
   * @param {Row} row
   * @param {Api.Field} field
   */
  valueOf(row, field) {
    const mended = this.mends[keyOf(row)]?.[field];
    const word = wordOf(row);
    const value = mended ?? shownIn(word, field);
    return { value, isGuess: !mended && !word[field], isMended: Boolean(mended) };
  }

  /**
   * Guesses are ticked by default, except in dev and test sentences.
   * @param {Row} row
   */
  isTicked(row) {
    const { tag, suggestion } = wordOf(row);
    const isOpen = !tag && Boolean(suggestion) && row.sentence.role === "train";
    return this.mends[keyOf(row)]?.isTicked ?? isOpen;
  }

  /**
   * @param {Row} row
   * @param {Mend} facts
   */
  note(row, facts) {
    this.mends[keyOf(row)] = { ...this.mends[keyOf(row)], ...facts };
    this.keep();
    this.table.redraw((other) => other === row);
    this.drawSaving();
  }

  keep() {
    keptInTab.set(`concordance.${this.page.model.name}`, this.mends);
  }

  /** @param {Row} row */
  toggle(row) {
    this.note(row, { isTicked: !this.isTicked(row) });
  }

  /**
   * @param {Row} row
   * @param {Api.Field} field
   * @param {string} value
   * @param {boolean} [isNew]
   */
  mend(row, field, value, isNew) {
    this.note(row, { [field]: value, isTicked: true, ...(isNew && { isNew }) });
  }

  /** @param {string} tag */
  choose(tag) {
    this.mend(this.table.row, "tag", tag);
    this.table.moveTo(this.table.at + 1);
  }

  get ticked() {
    return this.table.rows.filter((row) => this.isTicked(row));
  }

  drawSaving() {
    const label = `Save ${count(this.ticked.length, "ticked line")}`;
    const save = keyButton(label, "Enter", () => this.save(), "primary");
    fill(this.saving, save, takesLemmas(this.tagSet) && this.withLemmas);
  }

  /** @param {Row} row */
  editsFor(row) {
    const hasLemmas = this.withLemmas.querySelector("input")?.checked;
    return this.table.fields.flatMap((field) => {
      const { value, isGuess, isMended } = this.valueOf(row, field);
      const isSaid = isMended || (value && isGuess && (field === "tag" || hasLemmas));
      return isSaid ? editsOf(this.tagSet, row.sentence, row.index, field, value) : [];
    });
  }

  async save() {
    const rows = this.ticked;
    // Corrections go last, so that within one entity they override confirmed guesses.
    /** @param {Row} row */
    const isMended = (row) => this.valueOf(row, "tag").isMended;
    const ordered = [...rows.filter((row) => !isMended(row)), ...rows.filter(isMended)];
    const labels = merged(ordered.flatMap((row) => this.editsFor(row)));
    if (!labels.length) return notify("No ticked line has anything new.");
    const body = { labels, new_tags: rows.some((row) => this.mends[keyOf(row)]?.isNew) };
    const { change } = await this.page.record("corpus/labels", body).catch((error) => {
      if (error.status === 409) this.reload();
      throw error;
    });
    for (const row of rows) delete this.mends[keyOf(row)];
    this.keep();
    const undo = this.page.undoing(change, () => this.reload());
    notify(`Saved ${count(labels.length, "label")}, as one change.`, undo);
    await this.reload();
  }

  /**
   * @param {string} key
   * @returns {KeyAction}
   */
  actionFor(key) {
    const tag = itemForDigit(this.tags, key);
    if (tag) return () => this.choose(tag);
    if (key === "Space") return () => this.toggle(this.table.row);
    if (key === "Enter") return () => this.saving.querySelector("button")?.click();
    return null;
  }
}
