// The context that a view receives: its model, the URL's query, and calls to that model's routes.

import { Declined, ask } from "../parts/dialogs.js";
import * as api from "./api.js";
import { Corpus } from "./corpus.js";
import { h } from "./dom.js";
import { History } from "./history.js";
import { session } from "./session.js";
import { Watch } from "./watch.js";

const POLL_MS = 500;

export class Page {
  /**
   * `signal` aborts when the user leaves the view.
   * @param {Api.Model} model
   * @param {URLSearchParams} query
   * @param {AbortSignal} signal
   */
  constructor(model, query, signal) {
    this.model = model;
    this.query = query;
    this.signal = signal;
    this.history = new History(signal);
    this.corpus = new Corpus(this);
    this.watch = new Watch(this);
  }

  /** The layers that the model has, the main one first, and any other that the address names. */
  get layers() {
    const named = this.query.get("layer");
    return this.model.layer_details.filter((layer) => layer.in_use || layer.name === named);
  }

  /** The layer that the address names, or else the main one. */
  get layer() {
    return this.layerNamed(this.query.get("layer"));
  }

  /**
   * Gives the main layer for a name that the model lacks.
   * @param {string | null | undefined} name
   */
  layerNamed(name) {
    const layers = this.model.layer_details;
    return layers.find((layer) => layer.name === name) ?? layers[0];
  }

  /** Count the suspected errors that wait for review. */
  async reviews() {
    return (await this.get("requests", { kind: "review", limit: 1 })).total;
  }

  /**
   * @template {string} [Rest=""]
   * @param {Rest} [rest]
   */
  path(rest) {
    const path = `models/${this.model.name}${rest ? `/${rest}` : ""}`;
    return /** @type {Api.ModelPath<Rest>} */ (path);
  }

  /**
   * @param {string} view
   * @param {Record<string, string> | URLSearchParams} [query]
   */
  link(view, query) {
    const search = String(new URLSearchParams(query));
    return `#/${this.model.name}/${view}${search && "?"}${search}`;
  }

  /**
   * Change the address's query without opening the view again. An empty value removes its key.
   * @param {Record<string, string | null | undefined>} values
   */
  remember(values) {
    for (const [key, value] of Object.entries(values)) {
      if (value) this.query.set(key, value);
      else this.query.delete(key);
    }
    const address = [location.hash.split("?")[0], String(this.query)].filter(Boolean).join("?");
    if (!this.signal.aborted) history.replaceState(null, "", address);
  }

  /**
   * @template {string} Rest
   * @param {Api.Known<"GET", Api.ModelPath<Rest>, Rest>} rest
   * @param {Api.Query} [query]
   * @returns {Promise<Api.Reply<"GET", Api.ModelPath<Rest>>>}
   */
  get(rest, query) {
    return api.call("GET", this.path(rest), { query });
  }

  /**
   * Send a write under the annotator's name, by POST unless `method` is given. If the service asks
   * for confirmation, ask the user and send it again; the reply then has `confirm` set.
   * @template {string} Rest
   * @template {Api.Method} [M="POST"]
   * @param {Api.Known<M, Api.ModelPath<Rest>, Rest>} rest
   * @param {object} [body]
   * @param {M} [method]
   * @returns {Promise<Api.Reply<M, Api.ModelPath<Rest>> & { confirm?: true }>}
   */
  async record(rest, body, method) {
    const signed = { annotator: session.annotator, ...body };
    /** @param {object} body */
    const send = async (body) => {
      const reply = await api.call(method ?? "POST", this.path(rest), { body });
      await this.finished(reply);
      return reply;
    };
    try {
      return await send(signed);
    } catch (error) {
      if (!(error instanceof api.ApiError && error.isQuestion)) throw error;
      const question = { title: "Are you sure?", content: h("p", error.message), confirm: "Go on" };
      if (!(await ask(question))) throw new Declined();
      return { ...(await send({ ...signed, confirm: true })), confirm: true };
    }
  }

  /**
   * Wait for the job that a large change has left, since the counts lag until it ends.
   * @param {unknown} reply
   */
  async finished(reply) {
    const { job } = /** @type {{ job?: string | null }} */ (reply);
    while (job && (await this.stays(POLL_MS))) {
      if ((await api.get(`jobs/${job}`)).finished) return;
    }
  }

  /** @param {Api.Schemas["TagRequest"]} body */
  tag(body) {
    return api.post(this.path("tag"), body, { key: null });
  }

  /**
   * @param {Api.JobKind} kind
   * @param {object} [parameters]
   */
  startJob(kind, parameters) {
    return api.post("jobs", { kind, model: this.model.name, ...parameters });
  }

  async refresh() {
    this.model = await api.get(this.path());
    return this.model;
  }

  /**
   * Wait, then tell whether the user is still on this view.
   * @param {number} milliseconds
   */
  async stays(milliseconds) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    return !this.signal.aborted;
  }
}
