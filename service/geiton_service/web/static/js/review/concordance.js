// Review: the occurrences of a word, one a line, confirmed or corrected together as one change.

import { cellOf } from "../lib/corpus.js";
import { fill, h } from "../lib/dom.js";
import { acceptanceAt, editsAt, extentOf, labelAt, nameOf, shownAt } from "../lib/edits.js";
import { count, number } from "../lib/format.js";
import { KEYS, itemForDigit } from "../lib/keys.js";
import { keptInTab } from "../lib/session.js";
import { choiceList } from "../parts/choices.js";
import { around } from "../parts/context.js";
import { button, checkbox, keyButton, keyTips } from "../parts/controls.js";
import { takesLemmas } from "../parts/lemma.js";
import { notify } from "../parts/notices.js";
import { SentencePager } from "../parts/paging.js";
import { badge, empty, loaded } from "../parts/states.js";
import { corpusText, inCorpusLanguage, tagView } from "../parts/text.js";
import { WordTable } from "../parts/word-table.js";
import { openPicker } from "../tags/picker.js";
import { DIGITS, TagSet } from "../tags/tag-set.js";
import { noMatch, searchForm, termsOf } from "./search-form.js";

/** @import { Step } from "../lib/history.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Cell, Row } from "../parts/word-table.js" */

/** The most lines that are shown, and so saved, together. */
const MOST_LINES = 1000;
const EVERY_LINE = "Alt+A";

/**
 * What the user has chosen for a line, and not saved yet.
 * @typedef {object} Mend
 * @property {string} [tag]
 * @property {string} [lemma]
 * @property {boolean} [isNew]
 * @property {boolean} [isTicked]
 * @property {string} seen The labels that the line had then.
 */

/** @param {Page} page */
export const concordanceView = async (page) =>
  new Concordance(page, await TagSet.of(page, page.layer.name)).element;

class Concordance {
  /** @type {Record<string, Mend>} */
  mends = {};
  /** Where this tab keeps the mends of the search that is shown. */
  storage = "";
  /** @type {WeakSet<Step>} The steps of the history that are mends. */
  steps = new WeakSet();
  /** @type {string[]} The tags on the lines, commonest first, for the digits to choose. */
  tags = [];
  /** @type {Map<string, string>} The id of each sentence's first copy. */
  copies = new Map();
  saving = h("div.row");
  choosing = h("div.line-choices");
  withLemmas = checkbox("lemmas", "Confirm their lemmas too");

  /**
   * @param {Page} page
   * @param {TagSet} tagSet
   */
  constructor(page, tagSet) {
    this.page = page;
    this.tagSet = tagSet;
    this.pager = new SentencePager(page, MOST_LINES, () => termsOf(page));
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
    const search = searchForm(page, () => this.reload());
    this.element = h("div.stack", search, this.results);
    this.withLemmas.addEventListener("change", () => this.drawSaving());
    page.corpus.watch(() => this.reload());
  }

  async reload() {
    await this.results.reload();
    this.table.focus();
  }

  async load() {
    const { page } = this;
    const terms = termsOf(page);
    if (!["form", "lemma", "tag", "state"].some((name) => name in terms)) {
      const advice = "Search for a word, to see its uses together and label them at one go.";
      return empty("A concordance", advice);
    }
    const found = await this.pager.read();
    const { rows, next } = this.linesOf(found);
    // Group the lines by tag, so that a rare tag stands out.
    const groups = [...Map.groupBy(rows, (row) => shownAt(page, row, "tag").value)];
    groups.sort(([, a], [, b]) => b.length - a.length);
    this.tags = groups.flatMap(([tag]) => tag ?? []).slice(0, DIGITS);
    const isSameSearch = this.recall(rows);
    this.table.show(
      groups.flatMap(([, lines]) => lines),
      isSameSearch ? this.table.at : 0,
    );
    if (!rows.length) return noMatch();
    this.drawSaving();
    this.drawChoices();
    const check = () => {
      if (this.ticked.some((row) => this.isMended(row))) {
        throw new Error("Save or discard the mends on this page first.");
      }
    };
    return [
      h("p.hint", { role: "status" }, this.total(found, rows, next)),
      h("div.toolbar.stack.tight", this.saving, this.tips()),
      this.choosing,
      h("div.card", this.table.element),
      h(
        "div.row",
        this.pager.buttons({ ...found, next_start: next }, () => this.reload(), check),
      ),
    ];
  }

  /**
   * The lines of whole sentences, up to the limit, and the place at which the next ones start.
   * @param {Api.SentenceList} found
   */
  linesOf({ sentences, next_start: next }) {
    const isPhrase = /\s/.test(termsOf(this.page).form ?? "");
    /** @type {Row[]} */
    const rows = [];
    for (const sentence of sentences) {
      /** @type {Row[]} */
      const own = [];
      for (const index of sentence.matches ?? []) {
        // The words of a phrase, or of an entity, are labelled as one entity.
        const before = this.tagSet.kind === "span" && own.at(-1);
        const goesOn = () =>
          isPhrase || shownAt(this.page, { sentence, index }, "tag").value?.startsWith("I-");
        if (before && before.last === index - 1 && goesOn()) before.last = index;
        else own.push({ sentence, index, last: index });
      }
      if (rows.length && rows.length + own.length > MOST_LINES) {
        return { rows, next: sentence.place };
      }
      rows.push(...own);
    }
    return { rows, next };
  }

  /**
   * @param {Api.SentenceList} found
   * @param {Row[]} rows
   * @param {string | null} next
   */
  total({ offset, total, total_matches: words, total_is_exact: isExact }, rows, next) {
    const [lines, sentences] = [count(rows.length, "line"), count(total, "sentence")];
    if (!offset && next === null) return `${lines} in ${sentences}. All of them are below.`;
    return (
      `${isExact ? "" : "At least "}${count(words, "word")} in ${sentences} match. ` +
      `Below are ${lines} from sentence ${number(offset + 1)} on: ` +
      `up to ${number(MOST_LINES)} are shown, and saved, at a time.`
    );
  }

  tips() {
    return keyTips({
      "↑ ↓": "another line",
      Space: "tick or untick",
      "1–9": "a tag from the list",
      Letters: "any other tag",
      Delete: "drop the mend",
      [KEYS.undo]: "undo",
    });
  }

  /**
   * The service labels all copies of a sentence alike, so their lines share one mend and one tick.
   * @param {Row} row
   */
  keyOf({ sentence, index }) {
    return `${this.copies.get(sentence.id)} ${index}`;
  }

  /** @param {Row} row */
  seenAt({ sentence, index, last = index }) {
    const words = sentence.words.slice(index, last + 1);
    const labels = this.table.fields.map((field) =>
      words.map((_, at) => labelAt(this.page, { sentence, index: index + at }, field)),
    );
    return JSON.stringify(labels);
  }

  /**
   * Take up the mends of this search. Tells whether it is the search that was shown before.
   * @param {Row[]} rows
   */
  recall(rows) {
    const { model, layer, query } = this.page;
    const search = JSON.stringify([termsOf(this.page), query.get("start")]);
    const storage = `concordance.${model.id}.${layer.name}.${search}`;
    const isSame = storage === this.storage;
    if (!isSame) this.page.history.drop((step) => this.steps.has(step));
    const sentences = [...new Set(rows.map(({ sentence }) => sentence))];
    const alike = Map.groupBy(sentences, ({ role, words }) =>
      JSON.stringify([role, words.map(({ form }) => form)]),
    );
    this.copies = new Map(
      [...alike.values()].flatMap((all) => all.map(({ id }) => [id, all[0].id])),
    );
    this.storage = storage;
    this.mends = keptInTab.get(storage) ?? {};
    return isSame;
  }

  /**
   * A line's mend. One that rests on labels which have changed since is unticked, and says so.
   * @param {Row} row
   * @returns {Partial<Mend> & { isStale?: boolean }}
   */
  mendOf(row) {
    const mend = this.mends[this.keyOf(row)];
    if (!mend) return {};
    return mend.seen === this.seenAt(row) ? mend : { ...mend, isTicked: false, isStale: true };
  }

  /** @param {Row} row */
  isMended(row) {
    return this.table.fields.some((field) => this.mendOf(row)[field]);
  }

  /** @param {Row} row */
  lead(row) {
    const { text, words, role } = row.sentence;
    const forms = words.map(({ form }) => form);
    const [first, last] = this.reachOf(row);
    const [before, hit, after] = around(text, forms, first, last);
    const tick = h("input", {
      type: "checkbox",
      tabindex: -1,
      checked: this.isTicked(row),
      "aria-label": `Save: ${before}${hit}${after}`,
      onchange: () => this.toggle(row),
    });
    return [
      h("td.tick", tick),
      h("td.before", h("div", corpusText(before))),
      h(
        "td.hit",
        inCorpusLanguage(),
        h("mark.corpus", first === last ? forms[first] : hit),
        role !== "train" && badge(role),
      ),
      h("td.after", h("div", corpusText(after))),
    ];
  }

  /**
   * The first and last word that saving the line would label. An entity reaches past the hit.
   * @param {Row} row
   */
  reachOf(row) {
    const { tag } = this.mendOf(row);
    if (!tag) return extentOf(this.page, row);
    const words = editsAt(this.page, row, "tag", tag).map(({ word }) => word);
    return [Math.min(row.index, ...words), Math.max(row.last ?? row.index, ...words)];
  }

  /**
   * @param {Row} row
   * @param {Api.Field} field
   * @returns {Cell}
   */
  valueOf(row, field) {
    const { [field]: value, isStale } = this.mendOf(row);
    if (!value) return shownAt(this.page, row, field);
    const label = labelAt(this.page, row, field);
    const old = field === "tag" ? tagView(label, value) : corpusText(label ?? "–");
    const note = isStale
      ? ["changed meanwhile to ", old]
      : label && label !== value && ["was ", old];
    return { value, isGuess: false, isMended: true, note };
  }

  /**
   * Guesses are ticked by default, except in dev and test sentences.
   * @param {Row} row
   */
  isTicked(row) {
    const { value, isGuess } = shownAt(this.page, row, "tag");
    const isOpen = isGuess && value !== null && row.sentence.role === "train";
    return this.mendOf(row).isTicked ?? isOpen;
  }

  get ticked() {
    return this.table.rows.filter((row) => this.isTicked(row));
  }

  /**
   * Change the mends of some lines, as one step of the history. Null drops a line's mend.
   * @param {string} about
   * @param {Row[]} rows
   * @param {(row: Row) => Partial<Mend> | null} change
   */
  note(about, rows, change) {
    const [before, after] = [this.mends, { ...this.mends }];
    for (const row of rows) {
      const [key, facts] = [this.keyOf(row), change(row)];
      if (facts) after[key] = { ...before[key], ...facts, seen: this.seenAt(row) };
      else delete after[key];
    }
    const keys = new Set(rows.map((row) => this.keyOf(row)));
    /** @param {Record<string, Mend>} mends */
    const show = (mends) => {
      keptInTab.set(this.storage, (this.mends = mends));
      this.table.redraw((row) => keys.has(this.keyOf(row)));
      this.drawSaving();
    };
    const step = { about, undo: () => show(before), redo: () => show(after) };
    this.steps.add(step);
    this.page.history.add(step);
    show(after);
  }

  /** @param {Row} row */
  toggle(row) {
    this.note("A tick", [row], () => ({ isTicked: !this.isTicked(row) }));
  }

  /**
   * @param {Row} row
   * @param {Api.Field} field
   * @param {string} value
   * @param {boolean} [isNew]
   */
  mend(row, field, value, isNew) {
    const facts = { [field]: value, isTicked: true, ...(isNew && { isNew }) };
    this.note(`The unsaved ${nameOf(row, field)}`, [row], () => facts);
  }

  /** @param {string} tag */
  choose(tag) {
    this.mend(this.table.row, "tag", tag);
    this.table.moveTo(this.table.at + 1);
  }

  /** Pick a tag for all lines. It ticks none that the user has unticked, and none of dev or test. */
  chooseForAll() {
    const close = () => {
      this.drawChoices();
      this.table.focus();
    };
    /**
     * @param {string} tag
     * @param {boolean} isNew
     */
    const onPick = (tag, isNew) => {
      if (isNew) this.tagSet.add(tag);
      this.note("The unsaved tag of every line", this.table.rows, (row) => ({
        tag,
        isTicked: this.mendOf(row).isTicked ?? row.sentence.role === "train",
        ...(isNew && { isNew }),
      }));
      close();
    };
    const place = h("div");
    fill(this.choosing, h("div.panel.stack.tight", h("h3", "One tag for every line"), place));
    openPicker(place, { tagSet: this.tagSet, hints: this.tags, onPick, onCancel: close });
    this.choosing.scrollIntoView({ block: "center" });
  }

  drawChoices() {
    const choices = this.tags.map((tag) => ({ tag }));
    /** @param {string} tag */
    const onChoose = (tag) => this.choose(tag);
    const hasKeys = this.tagSet.hasDigitKeys;
    fill(this.choosing, choices.length > 1 && choiceList(choices, { onChoose, hasKeys }));
  }

  drawSaving() {
    const { ticked } = this;
    const { rows } = this.table;
    const replaced = this.editsOf(ticked).filter(({ was }) => was).length;
    const discard = () => {
      this.note("Discarding the mends", rows, () => null);
      this.table.focus();
    };
    fill(
      this.saving,
      keyButton(
        `Save ${count(ticked.length, "ticked line")}`,
        "Enter",
        () => this.save(),
        "primary",
      ),
      keyButton("One tag for every line…", EVERY_LINE, () => this.chooseForAll()),
      rows.some((row) => this.isMended(row)) && button("Discard the mends", discard, "quiet"),
      takesLemmas(this.tagSet) && this.withLemmas,
      replaced > 0 && badge(`replaces ${count(replaced, "label")}`),
    );
  }

  /**
   * The edits that save these lines. Mends go last, so that they override guesses in one entity.
   * @param {Row[]} rows
   */
  editsOf(rows) {
    const { page } = this;
    const hasLemmas = this.withLemmas.querySelector("input")?.checked;
    const cells = rows.flatMap((row) =>
      this.table.fields.map((field) => ({ row, field, value: this.mendOf(row)[field] })),
    );
    return [
      ...cells.flatMap(({ row, field, value }) =>
        !value && (field === "tag" || hasLemmas) ? acceptanceAt(page, row, field) : [],
      ),
      ...cells.flatMap(({ row, field, value }) => (value ? editsAt(page, row, field, value) : [])),
    ];
  }

  async save() {
    const { page, storage, ticked } = this;
    if (page.corpus.unsaved) return;
    const edits = this.editsOf(ticked);
    if (!edits.length) return notify("No ticked line has anything new.");
    const labels = count(new Set(edits.map(cellOf)).size, "label");
    const isNew = ticked.some((row) => this.mendOf(row).isNew);
    const saved = new Set(ticked.map((row) => this.keyOf(row)));
    const onSaved = () => {
      const left = Object.entries(keptInTab.get(storage) ?? {}).filter(([key]) => !saved.has(key));
      keptInTab.set(storage, Object.fromEntries(left));
      page.history.drop((step) => this.steps.has(step));
    };
    const message = `Saved ${labels}, as one change.`;
    await page.corpus.label(edits, { about: `The saving of ${labels}`, isNew, message, onSaved });
  }

  /**
   * @param {string} key
   * @returns {KeyAction}
   */
  actionFor(key) {
    const { row } = this.table;
    if (this.choosing.querySelector(".picker")) return null;
    const tag = itemForDigit(this.tags, key);
    if (tag) return () => this.choose(tag);
    const drop = () => this.isMended(row) && this.note("Dropping a mend", [row], () => null);
    /** @type {Record<string, KeyAction>} */
    const actions = {
      Space: () => this.toggle(row),
      Enter: () => this.saving.querySelector("button")?.click(),
      Delete: drop,
      Backspace: drop,
      [EVERY_LINE]: () => this.chooseForAll(),
    };
    return actions[key];
  }
}
