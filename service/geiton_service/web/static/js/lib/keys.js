// Shortcuts that work in any keyboard layout.

import { targetOf } from "./dom.js";

/** @import { TagSet } from "../tags/tag-set.js" */

/** How long a letter that is both a shortcut and the start of a tag waits for a second letter. */
const NEXT_LETTER_MS = 300;

/**
 * Name a key: `s`, `3` or `Enter`. A key that types a Latin letter is named by that letter. Other
 * letter and digit keys are named by their physical position, so `σ` is `s`.
 * @param {KeyboardEvent} event
 */
export function keyOf(event) {
  if (/^[a-z]$/i.test(event.key)) return event.key.toLowerCase();
  const [, letter, digit] = event.code.match(/^Key([A-Z])$|^Digit(\d)$/) ?? [];
  return letter?.toLowerCase() ?? digit ?? event.key;
}

/** @param {string} key */
export const digitOf = (key) => (/^\d$/.test(key) ? Number(key) : null);

/**
 * The item that a key from 1 to 9 selects. Undefined for any other key.
 * @template T
 * @param {T[]} items
 * @param {string} key
 */
export function itemForDigit(items, key) {
  const digit = digitOf(key);
  return digit ? items[digit - 1] : undefined;
}

/** @param {KeyboardEvent} event */
export const hasModifier = (event) => event.ctrlKey || event.metaKey || event.altKey;

/**
 * Handle the keys that no field, button or dialog uses. `actionFor` gives a key's action.
 *
 * Typing a tag's name must not trigger the shortcuts of its letters. So `typing()` gives the tag
 * set and a function that opens the picker with those letters, or null if no word is selected.
 * @param {AbortSignal} signal
 * @param {(key: string, event: KeyboardEvent) => KeyAction} actionFor
 * @param {() => { tagSet: TagSet, open: (letters: string) => void } | null} typing
 */
export function shortcuts(signal, actionFor, typing) {
  /**
   * A shortcut that is delayed, in case a second letter makes it the start of a tag.
   * @type {{ key: string, action: Action, timer: number } | null}
   */
  let waiting = null;

  function endWait() {
    const ended = waiting;
    clearTimeout(waiting?.timer);
    waiting = null;
    return ended;
  }

  /**
   * @param {string} key
   * @param {KeyboardEvent} event
   */
  function meaningOf(key, event) {
    const isLetter = /^[a-z]$/.test(key);
    const before = endWait();
    if (before && isLetter && typing()?.tagSet.hasNameFrom(before.key + key)) {
      return () => typing()?.open(before.key + key);
    }
    before?.action();
    const [action, picker] = [actionFor(key, event), isLetter && typing()];
    if (!picker) return action;
    if (!action) return () => picker.open(key);
    if (key === "e" || !picker.tagSet.hasNameFrom(key)) return action;
    const wait = () => setTimeout(() => endWait()?.action(), NEXT_LETTER_MS);
    return () => (waiting = { key, action, timer: wait() });
  }

  /** @param {KeyboardEvent} event */
  function listener(event) {
    const key = keyOf(event);
    const isTyping = targetOf(event).closest(
      "input:not([type=checkbox]), select, textarea, dialog",
    );
    const control = targetOf(event).closest("a, button:not(.word), summary, input");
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
