// Entity spans in IOB2 tags, and what choosing a tag does to them. Every view goes by `relabelled`.

import { BLANK, OUTSIDE, entityType } from "./labels.js";

/** @typedef {(string | null | undefined)[]} Tags */

/**
 * @param {Tags} tags
 * @param {number} word
 */
export const continues = (tags, word) =>
  Boolean(tags[word]?.startsWith("I-")) && entityType(tags[word - 1]) === entityType(tags[word]);

/**
 * The first and last word of the entity that `word` is in; the word alone if it is in none.
 * Given the `labels`, it ends where labelled and guessed words meet.
 * @param {Tags} tags
 * @param {number} word
 * @param {Tags} [labels]
 * @returns {[number, number]}
 */
export function spanAt(tags, word, labels = []) {
  /** @param {number} at */
  const isJoined = (at) => continues(tags, at) && !labels[at] === !labels[at - 1];
  let [first, last] = [word, word];
  while (isJoined(first)) first -= 1;
  while (isJoined(last + 1)) last += 1;
  return [first, last];
}

/**
 * @param {number} first
 * @param {number} last
 */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

/**
 * The tags with `B-` wherever an `I-` is known to continue nothing.
 * @param {string[]} tags
 */
export const wellFormed = (tags) =>
  tags.map((tag, word) =>
    tag.startsWith("I-") && !continues(tags, word) && tags[word - 1] !== BLANK
      ? `B-${entityType(tag)}`
      : tag,
  );

/**
 * The [word, label] pairs to store when someone gives `word` a tag, or clears it with null.
 *
 * The word gets exactly that tag, but for `I-` at the start of a sentence. Other words get only
 * what follows from it:
 * - A type goes on through the rest of the word's entity, or through `last` if that is given.
 * - `I-` puts the word before, and so that word's entity, in the same entity.
 * - Labelled words that are cut off after it stay an entity of their own.
 *
 * @param {Tags} shown The labels, and the guesses for the other words.
 * @param {Tags} labels
 * @param {number} word
 * @param {string | null} tag
 * @param {number} [last] The end of a run of words that was selected.
 * @returns {[number, string | null][]}
 */
export function relabelled(shown, labels, word, tag, last) {
  const type = entityType(tag);
  const end = last ?? (type ? spanAt(shown, word, labels)[1] : word);
  const joins = Boolean(tag?.startsWith("I-")) && word > 0;
  const isSameType = entityType(shown[word - 1]) === type;
  const first = joins ? spanAt(shown, word - 1, isSameType ? [] : labels)[0] : word;
  /** @type {[number, string | null][]} */
  const pairs = range(first, end).map((at) => [
    at,
    type ? `${at > first ? "I" : "B"}-${type}` : tag && OUTSIDE,
  ]);
  const next = labels[end + 1];
  const staysJoined = last === undefined && type === entityType(next);
  if (next?.startsWith("I-") && !staysJoined) pairs.push([end + 1, `B-${entityType(next)}`]);
  return pairs.filter(([at, label]) => at >= word || label !== labels[at]);
}
