// Which words of a request have been on the screen, so that none is accepted unseen.

import { findAll } from "../lib/dom.js";

/** How far inside a word's top and bottom edges it must be visible. */
const INSET_PIXELS = 4;

export class Sight {
  /** @type {Set<number>} */
  #seen = new Set();

  /** @param {HTMLElement} place The element that holds the sentence. */
  constructor(place) {
    this.place = place;
  }

  /**
   * Note which of these words are visible now, and give those that never have been.
   * @param {number[]} words
   */
  unseen(words) {
    const elements = findAll(this.place, ".word");
    for (const word of words) {
      if (!this.#seen.has(word) && isVisible(elements[word])) this.#seen.add(word);
    }
    return words.filter((word) => !this.#seen.has(word));
  }

  /**
   * Scroll to a word. It then counts as seen, even in a window too small to hold it.
   * @param {number} word
   */
  reveal(word) {
    findAll(this.place, ".word")[word].scrollIntoView({ block: "start" });
    this.#seen.add(word);
  }

  forget() {
    this.#seen.clear();
  }
}

/**
 * A hit test covers all that can hide a word: the window's edge, a scrolling box, and a banner.
 * @param {HTMLElement} element
 */
function isVisible(element) {
  const { left, width, top, bottom } = element.getBoundingClientRect();
  return [top + INSET_PIXELS, bottom - INSET_PIXELS].every((y) =>
    element.contains(document.elementFromPoint(left + width / 2, y)),
  );
}
