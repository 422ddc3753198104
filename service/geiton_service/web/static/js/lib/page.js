// One visit to one view of a model.

import * as api from "./api.js";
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
    return `#/${this.model.name}/${view}${query ? `?${new URLSearchParams(query)}` : ""}`;
  }

  get(rest, query) {
    return api.get(this.path(rest), query);
  }

  /** Change the corpus, in the annotator's name. */
  record(rest, body) {
    return api.post(this.path(rest), { annotator: session.annotator, ...body });
  }

  undo(change) {
    return this.record(`corpus/changes/${change}/undo`);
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
