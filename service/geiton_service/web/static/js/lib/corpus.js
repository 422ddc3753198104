// The one way in which a view reads and changes the corpus. A write says what it rests on, joins
// the view's history, and is followed by a new reading: no view keeps a copy of what it has sent.

import { complain, notify } from "../parts/notices.js";

/** @import { Page } from "./page.js" */

export const LEMMAS = "lemmas";

/**
 * A word's new label in a layer, or null to clear it. `was` is the label that the user saw.
 * @typedef {object} Edit
 * @property {string} sentence
 * @property {number} word
 * @property {string} layer
 * @property {string | null} value
 * @property {string | null} was
 */

/** @typedef {{ change: number | null, sentences?: string[] }} Recorded */
/** @typedef {<T>(old: T) => T} Renewed Gives an id or a revision as it is after any redo. */

/** @param {Pick<Edit, "sentence" | "word" | "layer">} edit */
const cellOf = ({ sentence, word, layer }) => `${sentence} ${word} ${layer}`;

/** Dispatches "change" when a write begins or ends. */
export class Corpus extends EventTarget {
  /** How many writes have not ended yet. */
  unsaved = 0;
  /** Whether any write was refused since the last time that all had ended. */
  hasFailed = false;
  /** How many writes have ended. */
  #ended = 0;
  /**
   * How many writes had ended when each sentence was asked for.
   * @type {WeakMap<Api.CorpusSentence, number>}
   */
  #readAt = new WeakMap();
  /**
   * Labels that have been sent, to show until a reading includes the outcome.
   * @type {Map<string, { value: string | null, endedAt: number }>}
   */
  #sent = new Map();
  /**
   * A redo is a new change, which makes sentences with new ids. Later steps name the old ones.
   * @type {Map<unknown, unknown>}
   */
  #successors = new Map();
  /** @type {Action[]} */
  #watchers = [];

  /** @param {Page} page */
  constructor(page) {
    super();
    this.page = page;
    /** @param {Event} event */
    const warn = (event) => this.unsaved && event.preventDefault();
    addEventListener("beforeunload", warn, { signal: page.signal });
  }

  /**
   * Have `reread` called whenever the writes so far have ended, well or badly. So do undo and redo.
   * @param {Action} reread
   */
  watch(reread) {
    this.#watchers.push(reread);
  }

  /**
   * Read sentences, so that `labelOf` can tell which writes they include.
   * @template {{ sentences: (Api.CorpusSentence | null)[] }} Reply
   * @param {() => Promise<Reply>} get
   */
  async read(get) {
    const ended = this.#ended;
    const reply = await get();
    for (const sentence of reply.sentences) if (sentence) this.#readAt.set(sentence, ended);
    return reply;
  }

  /** @param {Api.Query} query */
  search(query) {
    return this.read(() => this.page.get("corpus/sentences", query));
  }

  /**
   * A word's label: the one that is on its way to the service, or else the stored one.
   * @param {Api.CorpusSentence} sentence
   * @param {number} word
   * @param {string} layer
   * @returns {string | null}
   */
  labelOf(sentence, word, layer) {
    const sent = this.#sent.get(cellOf({ sentence: sentence.id, word, layer }));
    if (sent && sent.endedAt > (this.#readAt.get(sentence) ?? 0)) return sent.value;
    const { tag, lemma, labels } = sentence.words[word];
    if (layer === this.page.model.task) return tag ?? null;
    return (layer === LEMMAS ? lemma : labels?.[layer]) ?? null;
  }

  /**
   * Save labels as one change. Of two edits of one cell, the later counts.
   * @param {Edit[]} edits
   * @param {{ about: string, isNew?: boolean, message?: Content }} options
   *   `isNew` admits tags that the tag set lacks. Without a `message`, nothing is announced.
   */
  label(edits, { about, isNew = false, message }) {
    const byCell = new Map(edits.map((edit) => [cellOf(edit), { ...edit, endedAt: Infinity }]));
    for (const [cell, edit] of byCell) this.#sent.set(cell, edit);
    /** @param {Renewed} renewed */
    const send = (renewed) => {
      const labels = [...byCell.values()].map(({ sentence, word, layer, value, was }) => ({
        sentence: renewed(sentence),
        word,
        ...(layer === LEMMAS ? { lemma: value, was_lemma: was } : { layer, tag: value, was }),
      }));
      return this.page.record("corpus/labels", { labels, new_tags: isNew });
    };
    return this.#write(async () => {
      try {
        return await this.#step(about, send, message);
      } finally {
        for (const edit of byCell.values()) edit.endedAt = this.#ended + 1;
      }
    });
  }

  /**
   * Make any other change, which `message` announces. `send` is called again for a redo.
   * @template {Recorded} Reply
   * @param {string} message
   * @param {(renewed: Renewed) => Promise<Reply>} send
   */
  change(message, send) {
    return this.#write(() => this.#step(message, send, message));
  }

  /**
   * Undo a change by its number, whoever made it. It cannot be redone from here.
   * @param {number} change
   */
  revert(change) {
    return this.#write(() => this.page.record(`corpus/changes/${change}/undo`));
  }

  /**
   * @template {Recorded} Reply
   * @param {string} about
   * @param {(renewed: Renewed) => Promise<Reply>} send
   * @param {Content} message
   */
  async #step(about, send, message) {
    /** @type {Renewed} */
    const renewed = (old) =>
      this.#successors.has(old) ? renewed(/** @type {any} */ (this.#successors.get(old))) : old;
    let reply = await send(renewed);
    const undo = async () => {
      if (reply.change) await this.page.record(`corpus/changes/${reply.change}/undo`);
    };
    const redo = async () => {
      const before = [reply.change, ...(reply.sentences ?? [])];
      reply = await send(renewed);
      [reply.change, ...(reply.sentences ?? [])].forEach((now, place) => {
        if (now && before[place] && now !== before[place]) this.#successors.set(before[place], now);
      });
    };
    const step = { about, undo: () => this.#counted(undo), redo: () => this.#counted(redo) };
    if (this.page.signal.aborted) return reply;
    if (reply.change) this.page.history.add(step, message);
    else if (message) notify("Nothing has changed: that is what the corpus holds already.");
    return reply;
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  #write(work) {
    return this.#counted(() => this.page.history.inTurn(work));
  }

  /**
   * @template T
   * @param {() => Promise<T>} work
   */
  async #counted(work) {
    this.hasFailed &&= this.unsaved > 0;
    this.unsaved += 1;
    this.dispatchEvent(new Event("change"));
    try {
      return await work();
    } catch (error) {
      this.hasFailed = true;
      throw error;
    } finally {
      this.#ended += 1;
      this.unsaved -= 1;
      if (!this.unsaved && !this.page.signal.aborted) {
        await Promise.all(this.#watchers.map((reread) => reread())).catch(complain);
      }
      this.dispatchEvent(new Event("change"));
    }
  }
}
