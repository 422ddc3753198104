// Answers on their way to the service. Each is stored in the browser before it is sent, and stays
// there until the service has it. Its key makes it count once, however often it is sent.

import * as api from "../lib/api.js";
import { randomId } from "../lib/dom.js";
import { kept, session } from "../lib/session.js";

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 15_000;

class Outbox extends EventTarget {
  /** Why the last sending failed, while answers are waiting for another try. */
  trouble = null;
  #isSending = false;
  #delay = FIRST_RETRY_MS;
  #timer = null;
  #clock = 0;

  /** Oldest first. Each has a storage key of its own, so that two tabs cannot overwrite any. */
  get items() {
    return kept.keysUnder("outbox.").map(kept.get).filter(Boolean);
  }

  get waiting() {
    return this.items.filter((item) => !item.refusal);
  }

  /** Queue an `answer`, `skip` or `undo`. `about` names the words, for a person to recognise. */
  add(action, request, about, body = {}) {
    this.#clock = Math.max(Date.now(), this.#clock + 1);
    const key = `outbox.${this.#clock}.${randomId()}`;
    const signed = { signer: session.caller.name, body: { annotator: session.annotator, ...body } };
    kept.set(key, { key, action, request, about, ...signed });
    this.flush();
  }

  discard(item) {
    kept.remove(item.key);
    this.#tell("discard", item);
  }

  /** Send a refused item again, with any `changes` to its body. */
  sendAgain(item, changes) {
    const body = { ...item.body, ...changes };
    kept.set(item.key, { ...item, body, signer: session.caller.name, refusal: null });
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
      this.trouble = error.message;
      this.#timer = setTimeout(() => this.flush(), this.#delay);
      this.#delay = Math.min(2 * this.#delay, LAST_RETRY_MS);
    }
    this.#isSending = false;
    this.#tell("change");
  }

  async #send(item) {
    try {
      if (isOthers(item)) throw new Error(`It was given while ${item.signer} was signed in.`);
      await api.post(`requests/${item.request}/${item.action}`, item.body, { key: item.key });
      kept.remove(item.key);
    } catch (error) {
      if (error.isPassing) throw error;
      // A refused skip loses nobody's work.
      if (item.action === "skip") kept.remove(item.key);
      else kept.set(item.key, { ...item, refusal: error.message, isStale: error.isStale });
    }
  }

  #tell(type, item) {
    this.dispatchEvent(new CustomEvent(type, { detail: item }));
  }
}

/** Whether the token has changed hands since, so that it is not clear whose work this is. */
export const isOthers = ({ signer }) =>
  Boolean(signer) && !signer.startsWith("(") && signer !== (session.caller?.name ?? signer);

export const outbox = new Outbox();

addEventListener("online", () => outbox.flush());
