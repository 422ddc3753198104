// The requests that this annotator holds: the one on the desk, and the next few, already loaded.

import { defined } from "../lib/dom.js";
import { TagSet } from "../tags/tag-set.js";
import { draftKey, drafts } from "./drafts.js";
import { claim, release } from "./leases.js";
import { outbox } from "./outbox.js";

/** @import { Page } from "../lib/page.js" */
/** @import { SavedDraft } from "./drafts.js" */
/** @import { OutboxItem } from "./outbox.js" */

const HELD = 5;
const NAMED_WORDS = 8;
const SOON_MS = 1000;
const IDLE_MS = 10_000;

/**
 * `isBack` marks a request that undo or its draft has brought back. It stays, claimed or not.
 * @typedef {Api.LabelRequest & { isBack?: boolean }} Held
 */
/** @typedef {{ request: Held, saved: SavedDraft, answer?: Api.Answer }} Outcome Or a skip. */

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
  /**
   * The texts of sentences with an answer or an undo that the latest claim may not have seen.
   * @type {Set<string | undefined>}
   */
  #changing = new Set();
  /** @type {Map<string, TagSet>} By layer. They are loaded with the requests, to work offline. */
  #tagSets = new Map();
  /** @type {WeakMap<object, Outcome>} What each step of the page's history stands for. */
  #steps = new WeakMap();
  /** @type {string | undefined} The draft of a discarded answer, to be asked about next. */
  #recalled;
  #isClaiming = false;
  /** Whether to claim again once the current claim ends. */
  #isDue = false;
  /** @type {number | undefined} */
  #timer;

  /**
   * `kinds` are those to claim; `onChange` is called when the desk may need redrawing.
   * @param {Page} page
   * @param {TagSet} tagSet That of the main layer.
   * @param {string[]} kinds
   * @param {() => void} onChange
   */
  constructor(page, tagSet, kinds, onChange) {
    this.#tagSets.set(tagSet.layer, tagSet);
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
    const onDiscard = ({ detail }) => this.#reopen(defined(detail));
    outbox.addEventListener("discard", onDiscard, { signal });
  }

  get current() {
    return this.requests.at(0);
  }

  /** How many answers were given in this view and neither undone nor refused. */
  get answered() {
    return this.past.filter(({ request, answer }) => answer && !this.isRefused(request)).length;
  }

  /** @param {{ id: string }} request */
  isRefused({ id }) {
    return outbox.items.some((item) => item.refusal && item.request === id);
  }

  /** @param {Api.LabelRequest} request */
  tagSetOf(request) {
    return defined(this.#tagSets.get(this.#layerOf(request)));
  }

  /**
   * Answer the current request or, without an `answer`, skip it.
   * @param {SavedDraft} saved
   * @param {Api.Answer} [answer]
   */
  settle(saved, answer) {
    const outcome = { request: defined(this.current), saved, answer };
    this.#settle(outcome);
    const step = {
      about: about(outcome.request),
      undo: () => this.#unsettle(outcome),
      redo: () => this.#resettle(outcome),
    };
    this.#steps.set(step, outcome);
    this.page.history.add(step);
  }

  /** Release the held requests, so that a new selection is asked first. */
  release() {
    return release(this.page.model);
  }

  /** Put the skipped requests back in the queue. */
  async unskip() {
    await this.page.record("requests/unskip");
    this.#forget(({ answer }) => !answer);
    this.#settled = new Set([...this.#settled].filter((id) => this.#isAnswered(id)));
    await this.restart();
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
    this.#changing = new Set(outbox.waiting.flatMap(({ text }) => text ?? []));
    // An empty reply is not final while answers are still being sent.
    const isSending = outbox.waiting.length > 0;
    try {
      const count = Math.min(HELD + outbox.items.length, 1000);
      const claimed = await claim(this.page.model, this.kinds, count);
      const unfinished = this.current ? [] : this.#unfinished;
      await this.#loadTagSets([...unfinished, ...claimed.requests]);
      if (!this.current) this.requests = unfinished;
      this.#merge(claimed.requests);
      this.skipped = claimed.skipped ?? 0;
      if (claimed.refilling) this.state = "selecting";
      else this.state = isSending || this.#changing.size ? "loading" : "empty";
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

  /** @returns {Held[]} */
  get #unfinished() {
    const { model } = this.page;
    return drafts
      .unfinished(model, this.kinds.includes("review"))
      .filter(
        ({ id, layer }) => !this.#settled.has(id) && this.page.layerNamed(layer).name === layer,
      )
      .map((request) => ({ ...request, isBack: true }));
  }

  /**
   * The layer of the tags that a request shows.
   * @param {Api.LabelRequest} request
   */
  #layerOf({ asks, layer }) {
    return asks === "lemmas" ? this.page.model.task : layer;
  }

  /** @param {Api.LabelRequest[]} requests */
  async #loadTagSets(requests) {
    for (const layer of requests.map((request) => this.#layerOf(request))) {
      if (this.#tagSets.has(layer)) continue;
      if (this.page.layerNamed(layer).name !== layer) await this.page.refresh();
      this.#tagSets.set(layer, await TagSet.of(this.page, layer));
    }
  }

  /** @param {Api.LabelRequest[]} claimed */
  #merge(claimed) {
    const usable = claimed.filter(
      ({ id, text }) => !this.#settled.has(id) && !this.#changing.has(text),
    );
    const fresh = new Map(usable.map((request) => [request.id, request]));
    /** @param {Api.LabelRequest} request */
    const labelsOf = ({ labels, lemmas }) => JSON.stringify([labels, lemmas]);
    const held = this.requests.flatMap((old, place) => {
      const now = fresh.get(old.id);
      if (place > 0 && !old.isBack) return now ?? [];
      // A new guess must not replace the one being read. A new label must: a claim tells the
      // service that it has been seen.
      return now && labelsOf(now) !== labelsOf(old) ? now : old;
    });
    const ids = new Set(held.map(({ id }) => id));
    this.requests = [...held, ...usable.filter(({ id }) => !ids.has(id))];
    const recalled = this.requests.find((one) => draftKey(this.page.model, one) === this.#recalled);
    if (!recalled) return;
    this.requests = [recalled, ...this.requests.filter((request) => request !== recalled)];
    this.#recalled = undefined;
  }

  /** @param {Outcome} outcome */
  #settle(outcome) {
    const { request, saved, answer } = outcome;
    const facts = answer && { body: answer, text: request.text, draft: saved };
    outbox.add(answer ? "answer" : "skip", request.id, about(request), facts);
    if (answer) drafts.drop(saved);
    else drafts.keep(saved);
    this.#settled.add(request.id);
    this.past.push(outcome);
    this.requests = this.requests.filter(({ id }) => id !== request.id);
    if (answer) this.#outdate(request);
    if (!this.current && !(this.state instanceof Error)) this.state = "loading";
    this.onChange();
    if (!this.current) this.refill();
  }

  /** @param {Outcome} outcome */
  #resettle(outcome) {
    const { request, saved } = outcome;
    const now = drafts.get(saved.key);
    if (
      now?.request?.id === request.id &&
      JSON.stringify(now.mends) !== JSON.stringify(saved.mends)
    ) {
      throw new Error("You have mended that request since, and a redo would drop the mends.");
    }
    this.#settle(outcome);
  }

  /** @param {Outcome} outcome */
  #unsettle(outcome) {
    const { request, saved } = outcome;
    outbox.add("undo", request.id, about(request), { text: request.text });
    this.past = this.past.filter((other) => other !== outcome);
    outbox.items
      .filter((item) => item.request === request.id && item.refusal)
      .forEach((item) => outbox.discard(item));
    if (saved.mends.length) drafts.keep(saved, request);
    this.#recalled = undefined;
    this.#settled.delete(request.id);
    this.#outdate(request);
    this.requests.unshift({ ...request, isBack: true });
    this.onChange();
  }

  /**
   * Drop the loaded requests about a sentence whose labels are changing. They show what it had
   * before, and a later claim brings back those that still need an answer.
   * @param {Api.LabelRequest} request
   */
  #outdate({ text }) {
    this.#changing.add(text);
    this.requests = this.requests.filter((other) => other.text !== text);
  }

  /**
   * Forget answers or skips, which then cannot be undone.
   * @param {(outcome: Outcome) => boolean} isVoid
   */
  #forget(isVoid) {
    const voided = this.past.filter(isVoid);
    this.past = this.past.filter((outcome) => !voided.includes(outcome));
    this.page.history.drop((step) => voided.some((one) => one === this.#steps.get(step)));
  }

  /** @param {string} id */
  #isAnswered(id) {
    const isSent = this.past.some(({ request }) => request.id === id);
    return isSent || outbox.items.some((item) => item.request === id && item.action === "answer");
  }

  /** @param {OutboxItem} item */
  #reopen({ request: id, draft }) {
    if (draft?.mends.length) this.#recalled = draft.key;
    this.#settled.delete(id);
    this.#forget(({ request }) => request.id === id);
    this.refill();
  }
}

/**
 * The first words that a request asks about, as text.
 * @param {Api.LabelRequest} request
 */
export function about({ targets, words }) {
  const forms = targets.slice(0, NAMED_WORDS).map((word) => words[word].form);
  return forms.join(" ") + (targets.length > NAMED_WORDS ? " …" : "");
}
