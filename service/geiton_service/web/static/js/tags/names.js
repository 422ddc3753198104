// Finds a tag, an entity type or a feature's value by the letters that someone has typed.

import { inLatinLayout } from "../lib/keys.js";
import { entityType } from "./labels.js";
import { PARTS_OF_SPEECH } from "./universal.js";

/** @param {string} text */
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toUpperCase();

/** @type {((name: string, text: string) => boolean)[]} */
const BEGINNINGS = [
  (name, text) => folded(name) === text,
  (name, text) => folded(entityType(name) ?? name) === text,
  (name, text) => folded(entityType(name) ?? name).startsWith(text),
  (name, text) => folded(name).startsWith(text),
  (name, text) => folded(PARTS_OF_SPEECH.get(name) ?? "").startsWith(text),
];

/**
 * The names that begin with the text, whatever their case and accents, best first. The text as it
 * was typed comes before what its keys spell in a Latin layout.
 * @param {string[]} names
 * @param {string} typed
 */
export function beginningWith(names, typed) {
  const found = [typed, inLatinLayout(typed)]
    .map(folded)
    .flatMap((text) => BEGINNINGS.flatMap((fits) => names.filter((name) => fits(name, text))));
  return [...new Set([...names.filter((name) => name === typed), ...found])];
}

/**
 * @param {string[]} names
 * @param {string} typed
 */
export const containing = (names, typed) =>
  names.filter((name) => folded(name).includes(folded(typed)));
