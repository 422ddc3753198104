// The keyboard. A character always types a name, so commands are on keys that type nothing.
// The one exception is a digit, which chooses from a list unless a name begins with a digit.

import { targetOf } from "./dom.js";

/** @import { TagSet } from "../tags/tag-set.js" */

/** The commands that several views share. */
export const KEYS = {
  undo: "Ctrl+Z",
  redo: "Ctrl+Shift+Z",
  picker: "F2",
  lemma: "Alt+L",
  headOnly: "Shift+Enter",
};

const IS_APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);

/**
 * The Latin letter on the key that last typed each character.
 * @type {Map<string, string>}
 */
const latin = new Map();

/**
 * A key's Latin letter: the one that it types, or else the one at its place on a US keyboard.
 * @param {KeyboardEvent} event
 */
const letterOf = ({ key, code }) => (/^[a-z]$/i.test(key) ? key : code.match(/^Key(.)$/)?.[1]);

/**
 * The text that a key types: empty for a dead key, which starts an accented letter. Null for a key
 * that types nothing, and for the space bar.
 * @param {KeyboardEvent} event
 */
export function textOf(event) {
  const isLetter = /^(\p{L}|Dead)$/u.test(event.key);
  // Some layouts have letters on AltGr or Option, which arrive with `altKey`.
  const isAltGraph = event.getModifierState("AltGraph") || (IS_APPLE && event.altKey);
  if (hasModifier(event) && !(isAltGraph && isLetter)) return null;
  return event.key === "Dead" ? "" : /^\S$/u.test(event.key) ? event.key : null;
}

/**
 * Name a key with its modifiers, in any layout: `Enter`, `Shift+ArrowLeft`, `3` or `Ctrl+Z`.
 * Cmd counts as Ctrl, and Ctrl+Y as the other key for redo.
 * @param {KeyboardEvent} event
 */
export function keyOf(event) {
  const text = textOf(event);
  if (text !== null) return (/\p{Nd}/u.test(text) && event.code.match(/\d$/)?.[0]) || text;
  const name = [
    (event.ctrlKey || event.metaKey) && "Ctrl",
    event.altKey && "Alt",
    event.shiftKey && "Shift",
    letterOf(event)?.toUpperCase() ?? (event.key === " " ? "Space" : event.key),
  ];
  const key = name.filter(Boolean).join("+");
  return key === "Ctrl+Y" && event.ctrlKey ? KEYS.redo : key;
}

/**
 * What the same keys would have typed in a Latin layout, so that `νο` can find NOUN.
 * @param {string} text
 */
export const inLatinLayout = (text) => [...text].map((one) => latin.get(one) ?? one).join("");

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
 * Where typed text goes. `open` shows a field that begins with the text, and focuses it.
 * @typedef {{ tagSet?: TagSet, open: (text: string) => void }} Typing
 */

/**
 * Handle the keys that no field, button or dialog uses. `actionFor` gives the action of a key, as
 * `keyOf` names it. It is never asked about text, which goes to `typing()` unless that is null.
 * @param {AbortSignal} signal
 * @param {(key: string, event: KeyboardEvent) => KeyAction} actionFor
 * @param {() => Typing | null} [typing]
 */
export function shortcuts(signal, actionFor, typing = () => null) {
  /** @param {KeyboardEvent} event */
  function meaningOf(event) {
    const [key, text, target] = [keyOf(event), textOf(event), typing()];
    const isChoice = digitOf(key) !== null && (!target || target.tagSet?.hasDigitKeys);
    if (text === null || isChoice) return actionFor(key, event);
    return target && (() => target.open(text));
  }

  /** @param {KeyboardEvent} event */
  function listener(event) {
    const key = keyOf(event);
    const isTyping = targetOf(event).closest(
      "input:not([type=checkbox]), select, textarea, dialog",
    );
    const control = targetOf(event).closest("a, button:not(.word), summary, input");
    const isPressing =
      control && (key === "Space" || (key === "Enter" && !control.matches("input")));
    if (event.defaultPrevented || isTyping || isPressing) return;
    const action = meaningOf(event);
    if (!action) return;
    // A dead key goes on to the field that opens, which joins it to the next letter.
    if (event.key !== "Dead") event.preventDefault();
    // A key held down must not answer requests that nobody has read.
    if (!event.repeat || key.includes("Arrow")) action();
  }

  document.addEventListener("keydown", listener, { signal });
}

/** @param {KeyboardEvent} event */
function noteLayout(event) {
  // A browser's autofill sends this event without a key.
  const letter = event.code && textOf(event) && letterOf(event);
  if (letter) latin.set(event.key, letter);
}

addEventListener("keydown", noteLayout, true);
