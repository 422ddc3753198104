// The requests that this annotator holds: the one on the desk, and the next few, already loaded.

import * as api from "../lib/api.js";
import { session } from "../lib/session.js";
import { drafts } from "./drafts.js";
import { outbox } from "./outbox.js";

const HELD = 5;
const SOON_MS = 1000;
const IDLE_MS = 10_000;

export class Queue {
  requests = [];
  /** What has been answered or skipped on this visit, for undo. */
  past = [];
  /** Why there may be no request: "loading", "selecting", "empty", or an error. */
  state = "loading";
  /** How many open requests this annotator has skipped. */
  skipped = 0;
  /** Requests dealt with here. A claim may cross with the answer, and bring one back. */
  #settled = new Set();
  #isClaiming = false;
  #isDue = false;
  #timer = null;

  /** `kinds` are those to claim; `onChange` is called when the desk may need redrawing. */
  constructor(page, kinds, onChange) {
    Object.assign(this, { page, kinds, onChange });
    for (const { action, request } of outbox.items) {
      if (action === "undo") this.#settled.delete(request);
      else this.#settled.add(request);
    }
    const { signal } = page;
    outbox.addEventListener("change", () => outbox.trouble || this.refill(), { signal });
    outbox.addEventListener("discard", ({ detail }) => this.#reopen(detail.request), { signal });
  }

  get current() {
    return this.requests[0];
  }

  /** How many answers of this visit stand: neither undone nor refused. */
  get answered() {
    const refused = outbox.items.filter((item) => item.refusal).map((item) => item.request);
    return this.past.filter(({ request, answer }) => answer && !refused.includes(request.id))
      .length;
  }

  answer({ request, answer, saved }) {
    this.#settle("answer", answer, saved);
    drafts.drop(request);
  }

  skip() {
    this.#settle("skip");
  }

  undo() {
    if (!this.past.length) return;
    const { request, saved } = this.past.at(-1);
    if (saved) drafts.keep(request, saved);
    outbox.add("undo", request.id, about(request));
    this.past.pop();
    outbox.items
      .filter((item) => item.request === request.id && item.refusal)
      .forEach((item) => outbox.discard(item));
    this.#settled.delete(request.id);
    this.requests.unshift({ ...request, isBack: true });
    this.onChange();
  }

  /** Hand back what is held, so that a new selection comes first. */
  release() {
    return this.page.record("requests/release");
  }

  /** Have what was skipped asked again. */
  async unskip() {
    await this.page.record("requests/unskip");
    this.past = this.past.filter(({ answer }) => answer);
    this.#settled = new Set([...this.#settled].filter((id) => this.#isAnswered(id)));
    await this.restart();
  }

  #isAnswered(id) {
    const isSent = this.past.some(({ request }) => request.id === id);
    return isSent || outbox.items.some((item) => item.request === id && item.action === "answer");
  }

  restart() {
    [this.requests, this.state] = [[], "loading"];
    this.onChange();
    return this.refill();
  }

  /** Claim. That also renews the leases, and brings the newest suggestions for what is held. */
  async refill() {
    this.#isDue = this.#isClaiming;
    if (this.#isClaiming || this.page.signal.aborted) return;
    this.#isClaiming = true;
    clearTimeout(this.#timer);
    // Whether anything is left to ask is known only once the answers on their way are in.
    const isSending = outbox.waiting.length > 0;
    try {
      const count = Math.min(HELD + outbox.items.length, 1000);
      const body = { annotator: session.annotator, count, resume: true, kinds: this.kinds };
      const claimed = await api.post(this.page.path("requests/claim"), body, { key: null });
      this.#merge(claimed.requests.filter(({ id }) => !this.#settled.has(id)));
      this.skipped = claimed.skipped;
      if (claimed.refilling) this.state = "selecting";
      else this.state = isSending ? "loading" : "empty";
    } catch (error) {
      this.state = error;
    }
    this.#isClaiming = false;
    if (this.page.signal.aborted) return;
    this.onChange();
    if (this.#isDue) this.refill();
    else if (!this.current) {
      this.#timer = setTimeout(() => this.refill(), this.state === "selecting" ? SOON_MS : IDLE_MS);
    }
  }

  #merge(claimed) {
    const fresh = new Map(claimed.map((request) => [request.id, request]));
    // What the person is reading, or has come back to, must not change under their eyes.
    const held = this.requests
      .map((old, place) => (place === 0 || old.isBack ? old : fresh.get(old.id)))
      .filter(Boolean);
    const ids = new Set(held.map(({ id }) => id));
    this.requests = [...held, ...claimed.filter(({ id }) => !ids.has(id))];
  }

  #settle(action, answer, saved) {
    const request = this.current;
    outbox.add(action, request.id, about(request), answer);
    this.#settled.add(request.id);
    this.past.push({ request, answer, saved });
    this.requests.shift();
    if (!this.current && !(this.state instanceof Error)) this.state = "loading";
    this.onChange();
    if (!this.current) this.refill();
  }

  #reopen(id) {
    this.#settled.delete(id);
    this.past = this.past.filter(({ request }) => request.id !== id);
    this.refill();
  }
}

export const about = ({ kind, targets, words, text }) =>
  kind === "sentence" ? text : targets.map((word) => words[word].form).join(" ");
