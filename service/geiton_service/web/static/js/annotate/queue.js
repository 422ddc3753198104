// The requests that this annotator holds: the one on the desk, and the next few, already loaded.

import * as api from "../lib/api.js";
import { defined } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { drafts } from "./drafts.js";
import { outbox } from "./outbox.js";

/** @import { Page } from "../lib/page.js" */
/** @import { Draft } from "./draft.js" */
/** @import { SavedDraft } from "./drafts.js" */
/** @import { OutboxItem } from "./outbox.js" */

const HELD = 5;
const SOON_MS = 1000;
const IDLE_MS = 10_000;

/** @typedef {Api.LabelRequest & { isBack?: boolean }} Held `isBack` marks one restored by undo. */
/** @typedef {{ request: Held, answer?: Api.Answer, saved?: SavedDraft }} Outcome Or a skip. */

export class Queue {
  /** @type {Held[]} */
  requests = [];
  /**
   * What has been answered or skipped on this visit.
   * @type {Outcome[]}
   */
  past = [];
  /**
   * What to show while there is no request.
   * @type {"loading" | "selecting" | "empty" | Error}
   */
  state = "loading";
  /** How many open requests this annotator has skipped. */
  skipped = 0;
  /**
   * Ids of answered or skipped requests. A claim sent before the answer can still return them.
   * @type {Set<string>}
   */
  #settled = new Set();
  /** @type {WeakMap<object, Outcome>} What each step of the page's history stands for. */
  #steps = new WeakMap();
  #isClaiming = false;
  /** Whether to claim again once the current claim ends. */
  #isDue = false;
  /** @type {number | undefined} */
  #timer;

  /**
   * `kinds` are those to claim; `onChange` is called when the desk may need redrawing.
   * @param {Page} page
   * @param {string[]} kinds
   * @param {() => void} onChange
   */
  constructor(page, kinds, onChange) {
    this.page = page;
    this.kinds = kinds;
    this.onChange = onChange;
    for (const { action, request } of outbox.items) {
      if (action === "undo") this.#settled.delete(request);
      else this.#settled.add(request);
    }
    const { signal } = page;
    outbox.addEventListener("change", () => outbox.trouble || this.refill(), { signal });
    /** @param {CustomEventInit<OutboxItem>} event */
    const onDiscard = ({ detail }) => this.#reopen(defined(detail).request);
    outbox.addEventListener("discard", onDiscard, { signal });
  }

  get current() {
    return this.requests.at(0);
  }

  /** How many answers were given in this view and neither undone nor refused. */
  get answered() {
    const refused = outbox.items.filter((item) => item.refusal).map((item) => item.request);
    return this.past.filter(({ request, answer }) => answer && !refused.includes(request.id))
      .length;
  }

  /** @param {Draft} draft */
  answer({ request, answer, saved }) {
    this.#take({ request, answer, saved });
  }

  skip() {
    this.#take({ request: defined(this.current) });
  }

  /** @param {Outcome} outcome */
  #take(outcome) {
    this.#settle(outcome);
    const step = {
      about: about(outcome.request),
      undo: () => this.#unsettle(outcome),
      redo: () => this.#settle(outcome),
    };
    this.#steps.set(step, outcome);
    this.page.history.add(step);
  }

  /** @param {Outcome} outcome */
  #settle(outcome) {
    const { request, answer } = outcome;
    outbox.add(answer ? "answer" : "skip", request.id, about(request), answer);
    if (answer) drafts.drop(request);
    this.#settled.add(request.id);
    this.past.push(outcome);
    this.requests = this.requests.filter(({ id }) => id !== request.id);
    if (!this.current && !(this.state instanceof Error)) this.state = "loading";
    this.onChange();
    if (!this.current) this.refill();
  }

  /** @param {Outcome} outcome */
  #unsettle(outcome) {
    const { request, saved } = outcome;
    if (saved) drafts.keep(request, saved);
    outbox.add("undo", request.id, about(request));
    this.past = this.past.filter((other) => other !== outcome);
    outbox.items
      .filter((item) => item.request === request.id && item.refusal)
      .forEach((item) => outbox.discard(item));
    this.#settled.delete(request.id);
    this.requests.unshift({ ...request, isBack: true });
    this.onChange();
  }

  /**
   * Forget answers or skips, which then cannot be undone.
   * @param {(outcome: Outcome) => boolean} isVoid
   */
  #forget(isVoid) {
    const voided = new Set(this.past.filter(isVoid));
    this.past = this.past.filter((outcome) => !voided.has(outcome));
    this.page.history.drop((step) => [...voided].some((one) => one === this.#steps.get(step)));
  }

  /** Release the held requests, so that a new selection is asked first. */
  release() {
    return this.page.record("requests/release");
  }

  /** Put the skipped requests back in the queue. */
  async unskip() {
    await this.page.record("requests/unskip");
    this.#forget(({ answer }) => !answer);
    this.#settled = new Set([...this.#settled].filter((id) => this.#isAnswered(id)));
    await this.restart();
  }

  /** @param {string} id */
  #isAnswered(id) {
    const isSent = this.past.some(({ request }) => request.id === id);
    return isSent || outbox.items.some((item) => item.request === id && item.action === "answer");
  }

  restart() {
    [this.requests, this.state] = [[], "loading"];
    this.onChange();
    return this.refill();
  }

  /** Claim requests. This also renews the leases of those held, and updates their suggestions. */
  async refill() {
    this.#isDue = this.#isClaiming;
    if (this.#isClaiming || this.page.signal.aborted) return;
    this.#isClaiming = true;
    clearTimeout(this.#timer);
    // An empty reply is not final while answers are still being sent.
    const isSending = outbox.waiting.length > 0;
    try {
      const count = Math.min(HELD + outbox.items.length, 1000);
      const wanted = { kinds: this.kinds, layers: this.page.askable };
      const body = { annotator: session.annotator, count, resume: true, ...wanted };
      const claimed = await api.post(this.page.path("requests/claim"), body, { key: null });
      this.#merge(claimed.requests.filter(({ id }) => !this.#settled.has(id)));
      this.skipped = claimed.skipped ?? 0;
      if (claimed.refilling) this.state = "selecting";
      else this.state = isSending ? "loading" : "empty";
    } catch (error) {
      this.state = error instanceof Error ? error : new Error(String(error));
    }
    this.#isClaiming = false;
    if (this.page.signal.aborted) return;
    this.onChange();
    if (this.#isDue) this.refill();
    else if (!this.current) {
      this.#timer = setTimeout(() => this.refill(), this.state === "selecting" ? SOON_MS : IDLE_MS);
    }
  }

  /** @param {Api.LabelRequest[]} claimed */
  #merge(claimed) {
    const fresh = new Map(claimed.map((request) => [request.id, request]));
    // Do not update the request on screen, or one that undo has restored.
    const held = this.requests
      .map((old, place) => (place === 0 || old.isBack ? old : fresh.get(old.id)))
      .filter((request) => request !== undefined);
    const ids = new Set(held.map(({ id }) => id));
    this.requests = [...held, ...claimed.filter(({ id }) => !ids.has(id))];
  }

  /** @param {string} id */
  #reopen(id) {
    this.#settled.delete(id);
    this.#forget(({ request }) => request.id === id);
    this.refill();
  }
}

/**
 * The words that a request asks about, as text.
 * @param {Api.LabelRequest} request
 */
export const about = ({ kind, targets, words, text }) =>
  kind === "sentence" ? text : targets.map((word) => words[word].form).join(" ");
