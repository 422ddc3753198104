// Requests that the annotator has skipped, and a way back to them.

import { count } from "../lib/format.js";
import { button } from "../parts/controls.js";
import { empty } from "../parts/states.js";

/** @import { Queue } from "./queue.js" */

/**
 * @param {Queue} queue
 * @param {string} kind
 */
export function unskipButton(queue, kind) {
  const element = button("Ask the skipped ones again", unskip, kind);

  async function unskip() {
    await queue.unskip();
    element.closest("dialog")?.close();
  }

  return element;
}

/** @param {Queue} queue */
export const skippedOnly = (queue) =>
  empty(
    `You have skipped ${count(queue.skipped, "request")}`,
    "There is nothing else for you just now. Other annotators are still asked what you skipped.",
    unskipButton(queue, "primary"),
  );
