// Paging by cursor. The API gives only the next cursor, so earlier ones are kept for going back.

import { h } from "../lib/dom.js";
import { button } from "./controls.js";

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
