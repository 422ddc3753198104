// Ignores the second click of a double click or tap on a button. By then the first click may have
// put something else under the pointer, such as the next request's tags.

import { targetOf } from "./dom.js";

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 30;
const ACTING = ".button:not(.repeatable), .choice, .option, .notice button";

export function ignoreSecondClicks() {
  /** @type {PointerEvent | null} */
  let previous = null;
  /** @type {PointerEvent} */
  let latest;
  const isSecondTap = () =>
    previous?.pointerType === "touch" &&
    latest.timeStamp - previous.timeStamp < DOUBLE_TAP_MS &&
    Math.hypot(latest.clientX - previous.clientX, latest.clientY - previous.clientY) <
      DOUBLE_TAP_PIXELS;

  /** @param {MouseEvent} event */
  function onClick(event) {
    // `detail` is the click count: 0 for a key press, and unreliable for taps.
    const isSecond = event.detail > 1 || (event.detail === 1 && isSecondTap());
    if (!isSecond || !targetOf(event).closest(ACTING)) return;
    event.stopPropagation();
    event.preventDefault();
  }

  addEventListener("pointerdown", (event) => ([previous, latest] = [latest, event]), true);
  addEventListener("click", onClick, true);
}
