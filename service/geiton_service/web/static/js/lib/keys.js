// Shortcuts that work in any keyboard layout.

/** How long a letter that is both a shortcut and the start of a tag waits for a second letter. */
const NEXT_LETTER_MS = 300;

/**
 * Name a key: `s`, `3` or `Enter`. A key that types no Latin letter goes by its place on the
 * keyboard, so `σ` is `s`; one that does keeps its letter, wherever the layout has put it.
 */
export function keyOf(event) {
  if (/^[a-z]$/i.test(event.key)) return event.key.toLowerCase();
  const [, letter, digit] = event.code.match(/^Key([A-Z])$|^Digit(\d)$/) ?? [];
  return letter?.toLowerCase() ?? digit ?? event.key;
}

export const digitOf = (key) => (/^\d$/.test(key) ? Number(key) : null);

/** The item that a key from 1 to 9 selects. Undefined for any other key. */
export function itemForDigit(items, key) {
  const digit = digitOf(key);
  return digit ? items[digit - 1] : undefined;
}

export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/**
 * Listen to keys that no field, button or dialog has a use for. `actionFor(key, event)` gives what
 * a key does, if anything.
 *
 * Someone who types a tag's name must not fire the shortcuts that its letters happen to be. So
 * `typing()` gives the `tagSet` and a way to `open` its picker with the first letters filled in,
 * or null while no word is chosen.
 */
export function shortcuts(signal, actionFor, typing) {
  let waiting = null;

  function endWait() {
    const ended = waiting;
    clearTimeout(waiting?.timer);
    waiting = null;
    return ended;
  }

  function meaningOf(key, event) {
    const isLetter = /^[a-z]$/.test(key);
    const before = endWait();
    if (before && isLetter && typing()?.tagSet.hasNameFrom(before.key + key)) {
      return () => typing().open(before.key + key);
    }
    before?.action();
    const [action, picker] = [actionFor(key, event), isLetter && typing()];
    if (!picker) return action;
    if (!action) return () => picker.open(key);
    if (key === "e" || !picker.tagSet.hasNameFrom(key)) return action;
    const wait = () => setTimeout(() => endWait().action(), NEXT_LETTER_MS);
    return () => (waiting = { key, action, timer: wait() });
  }

  function listener(event) {
    const key = keyOf(event);
    const isTyping = event.target.closest("input:not([type=checkbox]), select, textarea, dialog");
    const control = event.target.closest("a, button:not(.word), summary, input");
    const isPressing = control && (key === " " || (key === "Enter" && !control.matches("input")));
    if (event.defaultPrevented || isTyping || isPressing || hasModifier(event)) return;
    // A key held down must not answer requests that nobody has read.
    if (event.repeat && !key.startsWith("Arrow")) return;
    const action = meaningOf(key, event);
    if (!action) return;
    event.preventDefault();
    action();
  }

  document.addEventListener("keydown", listener, { signal });
  document.addEventListener("pointerdown", endWait, { signal });
  signal.addEventListener("abort", endWait);
}
