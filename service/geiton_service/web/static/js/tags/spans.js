// Entity spans in BIO tags. Changing one word's tag can change its whole entity.

import { OUTSIDE, entityType } from "./labels.js";

/** @typedef {(string | null | undefined)[]} Tags */

/**
 * @param {Tags} tags
 * @param {number} word
 */
const continues = (tags, word) =>
  tags[word]?.startsWith("I-") && entityType(tags[word - 1]) === entityType(tags[word]);

/**
 * The first and last word of the entity that `word` is in; the word alone if it is in none.
 * @param {Tags} tags
 * @param {number} word
 * @returns {[number, number]}
 */
export function spanAt(tags, word) {
  let [first, last] = [word, word];
  while (continues(tags, first)) first -= 1;
  while (continues(tags, last + 1)) last += 1;
  return [first, last];
}

/**
 * @param {number} first
 * @param {number} last
 */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

/**
 * Tag a run of words as one entity, or as none if `type` is null: [word, tag] pairs.
 * @param {number} first
 * @param {number} last
 * @param {string | null} type
 * @returns {[number, string][]}
 */
export const marked = (first, last, type) =>
  range(first, last).map((word) => [word, type ? `${word > first ? "I" : "B"}-${type}` : OUTSIDE]);

/**
 * The [word, tag] pairs that result from giving `word` a tag. A new type applies to the whole
 * entity. `I-` joins the word to an entity that ends just before it. If the word leaves an entity,
 * the rest of that entity starts with `B-`.
 *
 * `tags` are those shown, guesses included; `labels` are those that people have given.
 * @param {Tags} tags
 * @param {Tags} labels
 * @param {number} word
 * @param {string | null} tag
 * @returns {[number, string | null][]}
 */
export function relabelled(tags, labels, word, tag) {
  const [first, last] = spanAt(tags, word);
  const type = entityType(tag);
  if (!type) {
    const next = entityType(labels[word + 1]);
    if (word < last && next)
      return [
        [word, tag],
        [word + 1, `B-${next}`],
      ];
    return [[word, tag]];
  }
  const joins = tag?.startsWith("I-") && entityType(tags[word - 1]) === type;
  if (joins) return marked(spanAt(tags, word - 1)[0], last, type);
  return marked(type === entityType(tags[word]) ? word : first, last, type);
}
