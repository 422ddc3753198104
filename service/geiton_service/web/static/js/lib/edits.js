// What a word of the corpus shows, and the edits that change or accept that.
// The field "tag" is that of the view's layer.

import { BLANK, entityType } from "../tags/labels.js";
import { range, relabelled, spanAt } from "../tags/spans.js";
import { LEMMAS } from "./corpus.js";

/** @import { Edit } from "./corpus.js" */
/** @import { Page } from "./page.js" */

/**
 * A word, or in a layer of spans the run of words from `index` to `last`.
 * @typedef {{ sentence: Api.CorpusSentence, index: number, last?: number }} Spot
 */

/**
 * What a machine says of a word. `source` names an upload's maker, and is absent for our model.
 * @typedef {{ value: string, source?: string, confidence?: number, isPattern?: boolean }} Guess
 */

/** @typedef {Omit<Guess, "value"> & { value: string | null, isGuess: boolean }} Shown */

/**
 * @param {Page} page
 * @param {Api.Field} field
 */
const layerOf = (page, field) => (field === "lemma" ? LEMMAS : page.layer.name);

/**
 * @param {Page} page
 * @param {Api.Field} field
 */
const isSpan = (page, field) => field === "tag" && page.layer.kind === "span";

/**
 * @param {Page} page
 * @param {Spot} spot
 * @param {Api.Field} field
 */
export const labelAt = (page, { sentence, index }, field) =>
  page.corpus.labelOf(sentence, index, layerOf(page, field));

/**
 * The uploaded suggestions for a word, from the best source first, and then the model's guess.
 * @param {Page} page
 * @param {Spot} spot
 * @param {Api.Field} field
 * @returns {Guess[]}
 */
export function guessesAt(page, { sentence, index }, field) {
  const uploaded = (sentence.suggestions ?? [])
    .filter(({ layer }) => layer === layerOf(page, field))
    .map(({ source, labels }) => ({ value: labels[index], source }));
  const { tag, lemma, confidence, decided_by: rule } = sentence.words[index].suggestion ?? {};
  const own =
    field === "tag" ? { value: tag, confidence, isPattern: rule === "pattern" } : { value: lemma };
  return [...uploaded, own].flatMap(({ value, ...rest }) =>
    value && value !== BLANK ? [{ value, ...rest }] : [],
  );
}

/**
 * A word's label, or else its first guess.
 * @param {Page} page
 * @param {Spot} spot
 * @param {Api.Field} field
 * @returns {Shown}
 */
export function shownAt(page, spot, field) {
  /** @param {number} index */
  const plain = (index) => {
    const value = labelAt(page, { ...spot, index }, field);
    if (value) return { value, isGuess: false };
    const [guess = { value: null }] = guessesAt(page, { ...spot, index }, field);
    return { ...guess, isGuess: true };
  };
  const shown = plain(spot.index);
  if (!(isSpan(page, field) && shown.isGuess && shown.value?.startsWith("I-"))) return shown;
  // A label may have taken away the start of a guessed entity. The rest then begins anew.
  const type = entityType(shown.value);
  const continues = spot.index > 0 && entityType(plain(spot.index - 1).value) === type;
  return continues ? shown : { ...shown, value: `B-${type}` };
}

/**
 * The edits that give a word a label, or clear it. In a layer of spans they may reach other words.
 * @param {Page} page
 * @param {Spot} spot
 * @param {Api.Field} field
 * @param {string | null} value
 * @param {(string | null)[]} [shown] The sentence's tags on the screen, if `shownAt` gives others.
 */
export function editsAt(page, spot, field, value, shown) {
  const { sentence, index, last = index } = spot;
  if (!isSpan(page, field)) return asEdits(page, sentence, field, [[index, value]]);
  const labels = sentence.words.map((_, index) => labelAt(page, { sentence, index }, field));
  const end = last > index ? last : undefined;
  const tags = relabelled(shown ?? tagsShown(page, sentence), labels, index, value, end);
  return asEdits(page, sentence, field, tags);
}

/**
 * The edits that give a word one of its guesses. An uploaded entity comes whole, if it can.
 * @param {Page} page
 * @param {Spot} spot
 * @param {string} value
 * @param {(string | null)[]} [shown] As for `editsAt`.
 */
export function choiceAt(page, spot, value, shown) {
  const { sentence, index, last = index } = spot;
  const offered = sentence.suggestions?.find(
    ({ layer, labels }) => layer === page.layer.name && labels[index] === value,
  );
  if (offered && isSpan(page, "tag") && last === index) {
    const words = range(...spanAt(offered.labels, index));
    /** @type {[number, string | null][]} */
    const tags = words.map((word) => [word, offered.labels[word]]);
    const edits = asEdits(page, sentence, "tag", tags);
    if (edits.every(({ was }) => !was)) return edits;
  }
  return editsAt(page, spot, "tag", value, shown);
}

/**
 * The edits that make a label of what a word shows. An entity is accepted whole.
 * @param {Page} page
 * @param {Spot} spot
 * @param {Api.Field} field
 */
export function acceptanceAt(page, spot, field) {
  const { sentence } = spot;
  const [first, last] = field === "tag" ? extentOf(page, spot) : [spot.index, spot.index];
  /** @type {[number, string | null][]} */
  const values = range(first, last).map((index) => [
    index,
    shownAt(page, { sentence, index }, field).value,
  ]);
  return asEdits(page, sentence, field, values);
}

/**
 * The first and last word of a spot, taken out to the ends of the entities that it shows.
 * @param {Page} page
 * @param {Spot} spot
 */
export function extentOf(page, { sentence, index, last = index }) {
  if (!isSpan(page, "tag")) return [index, last];
  const tags = tagsShown(page, sentence);
  return [spanAt(tags, index)[0], spanAt(tags, last)[1]];
}

/**
 * @param {Page} page
 * @param {Api.CorpusSentence} sentence
 */
const tagsShown = (page, sentence) =>
  sentence.words.map((_, index) => shownAt(page, { sentence, index }, "tag").value);

/**
 * @param {Page} page
 * @param {Api.CorpusSentence} sentence
 * @param {Api.Field} field
 * @param {[number, string | null][]} values By word.
 * @returns {Edit[]}
 */
const asEdits = (page, sentence, field, values) =>
  values
    .map(([word, value]) => {
      const was = labelAt(page, { sentence, index: word }, field);
      return { sentence: sentence.id, word, layer: layerOf(page, field), value, was };
    })
    .filter(({ value, was }) => value !== was);

/**
 * Name an edit, for the notice that it is undone.
 * @param {Spot} spot
 * @param {Api.Field} field
 */
export function nameOf({ sentence, index, last = index }, field) {
  const forms = sentence.words.slice(index, last + 1).map(({ form }) => form);
  return `${field === "tag" ? "label" : "lemma"} of “${forms.join(" ")}”`;
}
