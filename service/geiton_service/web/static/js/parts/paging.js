// Paging through lists.

import { h } from "../lib/dom.js";
import { button } from "./controls.js";

/** @import { Page } from "../lib/page.js" */

/** Pages by cursor. The API gives only the next cursor, so earlier ones are kept for going back. */
export class Pager {
  /** The cursor of each page so far. The last is the current page's. */
  #cursors = [0];

  /** @param {number} limit */
  constructor(limit) {
    this.limit = limit;
  }

  get query() {
    return { cursor: this.#cursors.at(-1), limit: this.limit };
  }

  /** How many items come before this page. */
  get offset() {
    return (this.#cursors.length - 1) * this.limit;
  }

  rewind() {
    this.#cursors = [0];
  }

  /**
   * `next` is the reply's cursor, and `reload` loads the new current page.
   * @param {number | null} next
   * @param {Action} reload
   * @param {[string, string]} [labels]
   */
  buttons(next, reload, [back, on] = ["Previous", "Next"]) {
    /** @param {number[]} cursors */
    const turn = (cursors) => async () => {
      this.#cursors = cursors;
      await reload();
      scrollTo(0, 0);
    };
    return h(
      "div.row",
      this.offset > 0 && button(back, turn(this.#cursors.slice(0, -1))),
      next !== null && button(on, turn([...this.#cursors, next])),
    );
  }
}

/**
 * Pages through sentences. A page starts at a place in the corpus, not at a count of hits, because
 * labelling and splitting change that count. The place is the address's `start`.
 */
export class SentencePager {
  /** @type {Promise<Api.SentenceList> | null} */
  #latest = null;

  /**
   * @param {Page} page
   * @param {number} limit
   * @param {() => Api.Query} terms
   */
  constructor(page, limit, terms) {
    this.page = page;
    this.limit = limit;
    this.terms = terms;
  }

  /**
   * Read the current page. A reading that a later one overtakes gives the later one's reply.
   * @returns {Promise<Api.SentenceList>}
   */
  async read() {
    let awaited = (this.#latest = this.#read());
    for (;;) {
      const found = await awaited;
      if (awaited === this.#latest) return found;
      awaited = this.#latest;
    }
  }

  /** @returns {Promise<Api.SentenceList>} */
  async #read() {
    const { page, limit } = this;
    const start = page.query.get("start");
    const found = await page.corpus.search({ ...this.terms(), limit, start });
    if (found.sentences.length || !found.offset) return found;
    // Nothing is left from here on, so show what is left before.
    const earlier = await this.#before(found);
    if (earlier === start) return found;
    page.remember({ start: earlier });
    return this.#read();
  }

  /**
   * Where the page before starts; null for the first.
   * @param {Api.SentenceList} found
   */
  async #before({ offset }) {
    if (offset <= this.limit) return null;
    const query = { ...this.terms(), cursor: offset - this.limit, limit: 1, suggest: false };
    return (await this.page.corpus.search(query)).sentences.at(0)?.place ?? null;
  }

  /**
   * `show` is called once the address has the new page. `check` may throw to stay on this one.
   * @param {Api.SentenceList} found
   * @param {Action} show
   * @param {Action} [check]
   */
  buttons(found, show, check) {
    /** @param {() => Promise<string | null>} place */
    const turn = (place) => async () => {
      check?.();
      this.page.remember({ start: await place() });
      this.page.corpus.forgetGuesses();
      await show();
      scrollTo(0, 0);
    };
    const [back, on] = [turn(() => this.#before(found)), turn(async () => found.next_start)];
    return [
      found.offset > 0 && button("Previous", back),
      found.next_start !== null && button("Next", on),
    ];
  }
}
