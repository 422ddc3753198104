// Claims and releases go one at a time. A claim that landed after a release would hold its requests
// until their leases ran out.

import * as api from "../lib/api.js";
import { session } from "../lib/session.js";

/** @type {Promise<unknown>} */
let last = Promise.resolve();

/**
 * @template T
 * @param {() => Promise<T>} work
 */
function inTurn(work) {
  const result = last.then(work);
  last = result.catch(() => {});
  return result;
}

/**
 * Claim requests, those already held first, under the name that the annotator has by then.
 * @param {Api.Model} model
 * @param {string[]} kinds
 * @param {number} count
 */
export const claim = ({ name }, kinds, count) =>
  inTurn(() => {
    const body = { annotator: session.annotator, kinds, count, resume: true };
    return api.post(`models/${name}/requests/claim`, body, { key: null });
  });

/**
 * End the annotator's leases. `then` runs before any further claim, so it may change their name.
 * @param {Api.Model | null} model
 * @param {Action} [then]
 */
export const release = (model, then) =>
  inTurn(async () => {
    if (model && session.may("annotate")) {
      await api.post(`models/${model.name}/requests/release`, { annotator: session.annotator });
    }
    then?.();
  });
