// Labels as the API takes them. Each names what the person saw, so that a stale one is refused.

import { relabelled } from "../tags/spans.js";

/** The labels that giving one word a tag or lemma comes to: more than one, within an entity. */
export function editsOf({ task }, sentence, word, field, value) {
  const { id, words } = sentence;
  if (field === "lemma") {
    return [{ sentence: id, word, lemma: value, was_lemma: words[word].lemma ?? null }];
  }
  const labels = words.map(({ tag }) => tag ?? null);
  const shown = words.map(({ tag, suggestion }) => tag ?? suggestion?.tag);
  const tags = task === "entities" ? relabelled(shown, labels, word, value) : [[word, value]];
  return tags.map(([at, tag]) => ({ sentence: id, word: at, tag, was: labels[at] }));
}

/** One label for each word, from several that may each give a part of it. Later ones win. */
export function merged(edits) {
  const byWord = Map.groupBy(edits, ({ sentence, word }) => `${sentence} ${word}`);
  return [...byWord.values()].map((parts) => Object.assign({}, ...parts));
}
