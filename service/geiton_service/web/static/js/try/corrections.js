// The user's corrections to one tagged text. They are shown until the model has learned them.

import { notify } from "../parts/notices.js";
import { corpusText } from "../parts/text.js";
import { relabelled } from "../tags/spans.js";

/** @import { Page } from "../lib/page.js" */

export class Corrections {
  /** @type {Map<string, string | null | undefined>} */
  #given = new Map();

  /**
   * `onUndone` is called after a correction is undone.
   * @param {Page} page
   * @param {() => void} onUndone
   */
  constructor(page, onUndone) {
    this.page = page;
    this.onUndone = onUndone;
  }

  /**
   * The "tag" or "lemma" given to word `index` of sentence `row`, if any.
   * @param {number} row
   * @param {number} index
   * @param {Api.Field} field
   */
  of(row, index, field) {
    return this.#given.get(`${row} ${index} ${field}`);
  }

  /**
   * Add the sentence to the corpus with this label. Tells whether that changed anything.
   * @param {Api.TaggedSentence} sentence
   * @param {{ row: number, index: number }} place
   * @param {Api.Field} field
   * @param {string} value
   * @param {boolean} isNew
   */
  async save({ text, words }, { row, index }, field, value, isNew) {
    const labels = words.map((_, at) => this.of(row, at, "tag"));
    const tags = words.map(({ tag }, at) => labels[at] ?? tag);
    const isSpan = field === "tag" && this.page.model.task === "entities";
    const values = new Map(isSpan ? relabelled(tags, labels, index, value) : [[index, value]]);
    const { change } = await this.page.record("corpus/sentences", {
      text,
      words: words.map(({ form }) => form),
      tags: words.map(() => null),
      [`${field}s`]: words.map((_, at) => values.get(at) ?? null),
      new_tags: isNew,
    });
    const before = this.#set(row, field, values);
    const undone = () => {
      this.#set(row, field, before);
      this.onUndone();
    };
    const what = [field === "tag" ? "label" : "lemma", " of ", corpusText(words[index].form), "."];
    notify(
      [change ? "Saved the " : "That already is the ", what],
      this.page.undoing(change, undone),
    );
    return Boolean(change);
  }

  /**
   * Store values by word index, and return those that they replace.
   * @param {number} row
   * @param {Api.Field} field
   * @param {Map<number, string | null | undefined>} values
   */
  #set(row, field, values) {
    const before = new Map([...values].map(([at]) => [at, this.of(row, at, field)]));
    for (const [at, value] of values) this.#given.set(`${row} ${at} ${field}`, value);
    return before;
  }
}
