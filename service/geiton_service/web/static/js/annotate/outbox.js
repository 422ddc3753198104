// Unsent answers. Each is stored in the browser until the service has accepted it. Its storage key
// is also its idempotency key, so sending it twice is harmless.

import * as api from "../lib/api.js";
import { defined, randomId } from "../lib/dom.js";
import { kept, session } from "../lib/session.js";
import { messageOf } from "../parts/notices.js";
import { drafts } from "./drafts.js";

/** @import { SavedDraft } from "./drafts.js" */

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 15_000;

/**
 * @typedef {object} OutboxItem
 * @property {string} key
 * @property {"answer" | "skip" | "undo"} action
 * @property {string} request The request's id.
 * @property {string} about The request's words, for messages.
 * @property {string} signer The name of the token that was in use.
 * @property {Api.Schemas["Answer"]} body
 * @property {string} [text] The sentence whose labels it changes.
 * @property {SavedDraft} [draft] The mends in an answer.
 * @property {string | null} [refusal] The service's reason for refusing it.
 * @property {boolean} [isStale]
 */

/** Dispatches "change" after each attempt to send, and "discard" with the item as its detail. */
class Outbox extends EventTarget {
  /**
   * Why the last sending failed, while answers are waiting for another try.
   * @type {string | null}
   */
  trouble = null;
  #isSending = false;
  #delay = FIRST_RETRY_MS;
  /** @type {number | undefined} */
  #timer;
  #clock = 0;

  /**
   * Oldest first. Each has a storage key of its own, so that two tabs cannot overwrite any.
   * @returns {OutboxItem[]}
   */
  get items() {
    return kept.keysUnder("outbox.").map(kept.get).filter(Boolean);
  }

  get waiting() {
    return this.items.filter((item) => !item.refusal);
  }

  /**
   * Queue an item, and start sending.
   * @param {OutboxItem["action"]} action
   * @param {string} request
   * @param {string} about
   * @param {{ body?: Api.Answer } & Pick<OutboxItem, "text" | "draft">} [facts]
   */
  add(action, request, about, { body, ...facts } = {}) {
    this.#clock = Math.max(Date.now(), this.#clock + 1);
    const key = `outbox.${this.#clock}.${randomId()}`;
    const signed = {
      signer: defined(session.caller).name,
      body: { annotator: session.annotator, ...body },
    };
    kept.set(key, { key, action, request, about, ...facts, ...signed });
    this.flush();
  }

  /** @param {OutboxItem} item */
  discard(item) {
    kept.remove(item.key);
    this.#tell("discard", item);
  }

  /**
   * Send a refused item again, with any `changes` to its body.
   * @param {OutboxItem} item
   * @param {Partial<OutboxItem["body"]>} [changes]
   */
  sendAgain(item, changes) {
    const body = { ...item.body, ...changes };
    // The caller is unknown if the page was loaded while the service was down.
    const signer = session.caller?.name ?? item.signer;
    kept.set(item.key, { ...item, body, signer, refusal: null });
    if (item.draft?.mends.length) drafts.drop(item.draft);
    return this.flush();
  }

  /** Send in order, so that an undo never overtakes its answer. */
  async flush() {
    if (this.#isSending) return;
    this.#isSending = true;
    clearTimeout(this.#timer);
    try {
      while (this.waiting.length) await this.#send(this.waiting[0]);
      [this.trouble, this.#delay] = [null, FIRST_RETRY_MS];
    } catch (error) {
      this.trouble = messageOf(error);
      this.#timer = setTimeout(() => this.flush(), this.#delay);
      this.#delay = Math.min(2 * this.#delay, LAST_RETRY_MS);
    }
    this.#isSending = false;
    this.#tell("change");
  }

  /** @param {OutboxItem} item */
  async #send(item) {
    try {
      if (isOthers(item)) throw new Error(`It was given while ${item.signer} was signed in.`);
      await api.post(`requests/${item.request}/${item.action}`, item.body, { key: item.key });
      kept.remove(item.key);
    } catch (error) {
      if (error instanceof api.ApiError && error.isTransient) throw error;
      const isStale = error instanceof api.ApiError && error.isStale;
      // A refused skip loses nobody's work.
      if (item.action === "skip") kept.remove(item.key);
      else kept.set(item.key, { ...item, refusal: messageOf(error), isStale });
      // The mends wait for the next request about their sentence.
      if (item.draft?.mends.length) drafts.keep(item.draft);
    }
  }

  /**
   * @param {"change" | "discard"} type
   * @param {OutboxItem} [item]
   */
  #tell(type, item) {
    this.dispatchEvent(new CustomEvent(type, { detail: item }));
  }
}

/**
 * Whether the item was queued under another token than the current one.
 * @param {OutboxItem} item
 */
export const isOthers = ({ signer }) =>
  Boolean(signer) && !signer.startsWith("(") && signer !== (session.caller?.name ?? signer);

export const outbox = new Outbox();

addEventListener("online", () => outbox.flush());
