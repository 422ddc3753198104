// Mends that have not been sent. They are stored by sentence and layer, so that they outlive their
// request: its skip or refusal, a reload, or a change of what is asked.

import { kept, session } from "../lib/session.js";

/**
 * A tag for a run of words, or a lemma for one. `isNew`: the tag is to join the tag set.
 * @typedef {{ first: number, last: number, field: Api.Field, value: string, isNew?: boolean }} Mend
 */

/**
 * @typedef {object} SavedDraft
 * @property {string} key
 * @property {Mend[]} mends
 * @property {string[]} words What the mends' indexes stood for.
 * @property {Record<Api.Field, (string | null)[]>} labels What the corpus had for those words.
 * @property {Api.LabelRequest} [request] The request, until it is answered or skipped.
 */

const KEPT_MS = 30 * 24 * 3600 * 1000;

/**
 * @param {Api.Model} model
 * @param {boolean} isReview
 */
const shelfOf = (model, isReview) =>
  `draft.${JSON.stringify([model.id, session.annotator, isReview])}`;

/**
 * A split or join of words gives a sentence a new id and other spaces, but leaves it its letters.
 * @param {string} text
 */
export const lettersOf = (text) => text.replace(/\s/g, "");

/**
 * @param {Api.Model} model
 * @param {Api.LabelRequest} request
 */
export const draftKey = (model, { kind, layer, text }) =>
  `${shelfOf(model, kind === "review")}${layer} ${lettersOf(text)}`;

export const drafts = {
  /**
   * @param {string} key
   * @returns {SavedDraft | null}
   */
  get: (key) => kept.get(key),

  /**
   * With its `request`, a draft is unfinished: that request comes back first, asked or not.
   * @param {SavedDraft} saved
   * @param {Api.LabelRequest} [request]
   */
  keep(saved, request) {
    if (saved.mends.length) kept.set(saved.key, { ...saved, request, at: Date.now() });
    else drafts.drop(saved);
  },

  /** @param {SavedDraft} saved */
  drop: ({ key }) => kept.remove(key),

  /**
   * The requests that were left with mends, and neither answered nor skipped.
   * @param {Api.Model} model
   * @param {boolean} isReview
   * @returns {Api.LabelRequest[]}
   */
  unfinished: (model, isReview) =>
    kept.keysUnder(shelfOf(model, isReview)).flatMap((key) => drafts.get(key)?.request ?? []),
};

for (const key of kept.keysUnder("draft.")) {
  if (kept.get(key).at < Date.now() - KEPT_MS) kept.remove(key);
}
