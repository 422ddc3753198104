// Builds labels for the API. Each includes the value that it replaces, so a stale edit is refused.

import { relabelled } from "../tags/spans.js";

/** @import { TagSet } from "../tags/tag-set.js" */

/**
 * The labels that set one word's tag or lemma. Retagging part of an entity can take several.
 * @param {TagSet | Api.Model} subject
 * @param {Api.CorpusSentence} sentence
 * @param {number} word
 * @param {Api.Field} field
 * @param {string | null} value
 * @returns {Api.Label[]}
 */
export function editsOf(subject, sentence, word, field, value) {
  const { id, words } = sentence;
  if (field === "lemma") {
    return [{ sentence: id, word, lemma: value, was_lemma: words[word].lemma ?? null }];
  }
  const labels = words.map(({ tag }) => tag ?? null);
  const shown = words.map(({ tag, suggestion }) => tag ?? suggestion?.tag);
  const { kind } = "kind" in subject ? subject : subject.layer_details[0];
  /** @type {[number, string | null][]} */
  const tags = kind === "span" ? relabelled(shown, labels, word, value) : [[word, value]];
  return tags.map(([at, tag]) => ({ sentence: id, word: at, tag, was: labels[at] }));
}

/**
 * Merge the labels of each word into one. Later values win.
 * @param {Api.Label[]} edits
 * @returns {Api.Label[]}
 */
export function merged(edits) {
  const byWord = Map.groupBy(edits, ({ sentence, word }) => `${sentence} ${word}`);
  return [...byWord.values()].map((parts) => Object.assign({}, ...parts));
}
