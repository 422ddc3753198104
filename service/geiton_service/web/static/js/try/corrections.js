// What a person has corrected in one tagged text. It is shown before the model has learned it.

import { notify } from "../parts/notices.js";
import { corpusText } from "../parts/text.js";
import { relabelled } from "../tags/spans.js";

export class Corrections {
  #given = new Map();

  /** `onUndone` is called when one has been taken back. */
  constructor(page, onUndone) {
    Object.assign(this, { page, onUndone });
  }

  /** The "tag" or "lemma" given to word `index` of sentence `row`, if any. */
  of(row, index, field) {
    return this.#given.get(`${row} ${index} ${field}`);
  }

  /** Add the sentence to the corpus with this label. Tells whether that changed anything. */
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

  /** Note values by word, and give those that they replace. */
  #set(row, field, values) {
    const before = [...values].map(([at]) => [at, this.of(row, at, field)]);
    for (const [at, value] of values) this.#given.set(`${row} ${at} ${field}`, value);
    return before;
  }
}
