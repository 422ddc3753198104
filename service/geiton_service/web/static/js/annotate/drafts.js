// Unfinished answers, stored by request so that they survive a skip, an undo or a reload.

import { kept, session } from "../lib/session.js";

/**
 * @typedef {object} SavedDraft
 * @property {[number, string][]} tags
 * @property {[number, string | null][]} lemmas
 * @property {number[]} changed
 * @property {boolean} addsTags
 */

const KEPT_MS = 30 * 24 * 3600 * 1000;

/** @param {Api.LabelRequest} request */
const keyOf = ({ id }) => `draft.${id}.${session.annotator}`;

export const drafts = {
  /**
   * @param {Api.LabelRequest} request
   * @returns {SavedDraft | null}
   */
  get: (request) => kept.get(keyOf(request)),
  /**
   * @param {Api.LabelRequest} request
   * @param {SavedDraft} saved
   */
  keep: (request, saved) => kept.set(keyOf(request), { ...saved, at: Date.now() }),
  /** @param {Api.LabelRequest} request */
  drop: (request) => kept.remove(keyOf(request)),
};

for (const key of kept.keysUnder("draft.")) {
  if (kept.get(key).at < Date.now() - KEPT_MS) kept.remove(key);
}
