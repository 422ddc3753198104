// The second half of a double click or tap lands on whatever the first has put under the pointer:
// the next request's tags, or a list that has scrolled into view. It must do nothing there.

const DOUBLE_TAP_MS = 500;
const DOUBLE_TAP_PIXELS = 30;
const ACTING = ".button:not(.repeatable), .choice, .option, .notice button";

export function ignoreSecondClicks() {
  let [previous, latest] = [null, null];
  const isSecondTap = () =>
    previous?.pointerType === "touch" &&
    latest.timeStamp - previous.timeStamp < DOUBLE_TAP_MS &&
    Math.hypot(latest.clientX - previous.clientX, latest.clientY - previous.clientY) <
      DOUBLE_TAP_PIXELS;

  function onClick(event) {
    // A click made by a key has no count. Browsers count those of a mouse, but not always taps.
    const isSecond = event.detail > 1 || (event.detail === 1 && isSecondTap());
    if (!isSecond || !event.target.closest(ACTING)) return;
    event.stopPropagation();
    event.preventDefault();
  }

  addEventListener("pointerdown", (event) => ([previous, latest] = [latest, event]), true);
  addEventListener("click", onClick, true);
}
