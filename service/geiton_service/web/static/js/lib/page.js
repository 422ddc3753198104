// One visit to one view of a model.

import { Declined, ask } from "../parts/dialogs.js";
import * as api from "./api.js";
import { h } from "./dom.js";
import { session } from "./session.js";

export class Page {
  /** `signal` aborts when the person leaves; `query` holds the address's parameters. */
  constructor(model, query, signal) {
    Object.assign(this, { model, query, signal });
  }

  path(rest) {
    return `models/${this.model.name}${rest ? "/" : ""}${rest ?? ""}`;
  }

  link(view, query) {
    const search = String(new URLSearchParams(query));
    return `#/${this.model.name}/${view}${search && "?"}${search}`;
  }

  get(rest, query) {
    return api.get(this.path(rest), query);
  }

  /**
   * Write in the annotator's name. Where the service has a warning, the person is asked, and the
   * reply then has `confirm` set.
   */
  async record(rest, body, send = api.post) {
    const signed = { annotator: session.annotator, ...body };
    try {
      return await send(this.path(rest), signed);
    } catch (error) {
      if (!error.isQuestion) throw error;
      const question = { title: "Are you sure?", content: h("p", error.message), confirm: "Go on" };
      if (!(await ask(question))) throw new Declined();
      return { ...(await send(this.path(rest), { ...signed, confirm: true })), confirm: true };
    }
  }

  undo(change) {
    return this.record(`corpus/changes/${change}/undo`);
  }

  /** What a notice's Undo does; nothing, if the write has changed nothing. */
  undoing(change, reload) {
    return change ? () => this.undo(change).then(() => reload()) : null;
  }

  tag(body) {
    return api.post(this.path("tag"), body, { key: null });
  }

  startJob(kind, parameters) {
    return api.post("jobs", { kind, model: this.model.name, ...parameters });
  }

  async refresh() {
    this.model = await this.get();
    return this.model;
  }

  /** Wait, and tell whether the person is still here. */
  async stays(milliseconds) {
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
    return !this.signal.aborted;
  }
}
