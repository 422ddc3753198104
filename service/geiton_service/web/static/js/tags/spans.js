// Entities as runs of words. A change to one word of an entity is a change to the entity.

import { OUTSIDE, entityType } from "./labels.js";

const continues = (tags, word) =>
  tags[word]?.startsWith("I-") && entityType(tags[word - 1]) === entityType(tags[word]);

/** The first and last word of the entity that `word` is in; the word alone if it is in none. */
export function spanAt(tags, word) {
  let [first, last] = [word, word];
  while (continues(tags, first)) first -= 1;
  while (continues(tags, last + 1)) last += 1;
  return [first, last];
}

export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);

/** Tag a run of words as one entity, or as none if `type` is null: [word, tag] pairs. */
export const marked = (first, last, type) =>
  range(first, last).map((word) => [word, type ? `${word > first ? "I" : "B"}-${type}` : OUTSIDE]);

/**
 * What giving `word` a tag comes to, as [word, tag] pairs. Another type goes to its whole entity,
 * `I-` joins it to an entity that ends before it, and an entity that loses a word starts again
 * after the gap. `tags` are those on the screen, and `labels` the ones that people have given.
 */
export function relabelled(tags, labels, word, tag) {
  const [first, last] = spanAt(tags, word);
  const type = entityType(tag);
  if (!type) {
    const next = entityType(labels[word + 1]);
    const restarts = word < last && next;
    return [[word, tag], ...(restarts ? [[word + 1, `B-${next}`]] : [])];
  }
  const joins = tag.startsWith("I-") && entityType(tags[word - 1]) === type;
  if (joins) return marked(spanAt(tags, word - 1)[0], last, type);
  return marked(type === entityType(tags[word]) ? word : first, last, type);
}
