// Turns the pages of a list whose cursors only the service can make.

import { h } from "../lib/dom.js";
import { button } from "./controls.js";

export class Pager {
  /** The cursor of each page so far, the one on show last. */
  #cursors = [0];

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

  /** `next` is the reply's cursor, and `reload` shows the page that has been turned to. */
  buttons(next, reload, [back, on] = ["Previous", "Next"]) {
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
