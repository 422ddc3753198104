// Files on their way into the corpus. Each is previewed first, has options of its own, and goes on
// while the person looks at other views.

import * as api from "../lib/api.js";
import { offered, titles } from "../lib/capabilities.js";
import { fill, h } from "../lib/dom.js";
import { Page } from "../lib/page.js";
import { keptInTab } from "../lib/session.js";
import { ROLES } from "../documents/details.js";
import { button, checkbox, field, input, select } from "../parts/controls.js";
import { follow, mishap } from "../parts/jobs.js";
import { complain, notify } from "../parts/notices.js";
import { loading } from "../parts/states.js";
import { importReport, preview } from "./import-report.js";

const USES = { "": "Training, or as the file says", dev: ROLES.dev, test: ROLES.test };
const trays = new Map();

/** The files that this tab has been given for a model. It sends "change" and "added" events. */
export function trayOf({ model }) {
  if (!trays.has(model.id)) trays.set(model.id, new Tray(model));
  return trays.get(model.id);
}

addEventListener("beforeunload", (event) => {
  const uploads = [...trays.values()].flatMap((tray) => tray.uploads);
  if (uploads.some(({ state }) => state === "sending")) event.preventDefault();
});

class Tray extends EventTarget {
  element = h("ul.items.reports");
  uploads = [];
  #last = Promise.resolve();

  constructor(model) {
    super();
    this.page = new Page(model, new URLSearchParams(), new AbortController().signal);
    for (const { name, job } of keptInTab.get(`imports.${model.id}`) ?? []) {
      this.#hold(new Upload(this, { name })).resume(job);
    }
  }

  get ready() {
    return this.uploads.filter(({ state }) => state === "ready");
  }

  offer(files) {
    for (const file of files) this.#hold(new Upload(this, file)).preview();
  }

  /** Files go one at a time, in the order given. */
  inTurn(act) {
    return (this.#last = this.#last.then(act));
  }

  drop(upload) {
    this.uploads = this.uploads.filter((other) => other !== upload);
    upload.element.remove();
    this.changed();
  }

  changed() {
    const unread = this.uploads.filter(({ job, state }) => job && state !== "added");
    const jobs = unread.map(({ file, job }) => ({ name: file.name, job }));
    keptInTab.set(`imports.${this.page.model.id}`, jobs);
    this.dispatchEvent(new Event("change"));
  }

  #hold(upload) {
    this.uploads.push(upload);
    this.element.append(upload.element);
    return upload;
  }
}

class Upload {
  /** "reading", "ready", "refused", "sending", "importing" or "added". */
  state = "reading";
  /** The id of its import job, once there is one. */
  job = null;
  #attempt = 0;
  #outcome = h("div.stack.tight");
  #actions = h("div.row");

  /** Without its content, as after a reload, a file can only be reported on. */
  constructor(tray, file) {
    Object.assign(this, { tray, file });
    const formats = [["", "As it looks"], ...titles(offered.import_formats)];
    const encoding = input("encoding", { list: "encodings", placeholder: "utf-8" });
    this.options = h(
      "form.fields",
      { onchange: () => this.preview(), onsubmit: (event) => event.preventDefault() },
      field("Use as", select("role", USES)),
      field("Format", select("format", formats)),
      field("Encoding", encoding),
      checkbox("skip_bad", "Skip bad records"),
    );
    const title = h("div.row.spread", h("h3", h("bdi", file.name)), this.#actions);
    this.element = h(
      "li.stack.tight",
      { "aria-label": file.name },
      title,
      this.#outcome,
      this.options,
    );
  }

  preview() {
    const attempt = ++this.#attempt;
    this.job = null;
    this.#become("reading", loading("Reading…"));
    this.tray.inTurn(async () => {
      if (attempt !== this.#attempt) return;
      const job = await this.#ended(this.#send({ dry_run: true }), h("div"));
      if (attempt !== this.#attempt) return;
      if (job.state === "succeeded") this.#become("ready", preview(job.result));
      else this.#refuse(job);
    });
  }

  add() {
    const attempt = ++this.#attempt;
    this.#become("sending", loading("Sending…"));
    const started = (job) => {
      this.job = job.id;
      this.#become("importing");
      return job;
    };
    this.tray.inTurn(() => attempt === this.#attempt && this.#import(this.#send().then(started)));
  }

  resume(id) {
    this.job = id;
    this.#become("importing");
    this.#import(api.get(`jobs/${id}`));
  }

  async #import(accepted) {
    const job = await this.#ended(accepted, this.#outcome);
    if (job.state !== "succeeded") return this.#refuse(job);
    this.#become("added", importReport(this.tray.page, job.result));
    this.tray.dispatchEvent(new Event("added"));
    if (!this.element.isConnected) notify([h("bdi", this.file.name), " has been added."]);
  }

  #send(more) {
    const given = [...new FormData(this.options)].map(([name, value]) => [name, value.trim()]);
    const query = { ...Object.fromEntries(given), ...more };
    return api.post(this.tray.page.path("corpus"), api.withFile(this.file), { query });
  }

  #ended(accepted, place) {
    return accepted
      .then((job) => follow(this.tray.page, job, place))
      .catch((error) => ({ state: "failed", error: error.message }));
  }

  #refuse(job) {
    this.#become("refused", mishap(job));
    if (this.element.isConnected || job.state !== "failed") return;
    complain(new Error(`${this.file.name} was refused. The reason is under Model, Data.`));
  }

  #become(state, content) {
    this.state = state;
    const isOpen = ["reading", "ready", "refused"].includes(state);
    const discard = () => {
      this.#attempt += 1;
      this.tray.drop(this);
    };
    this.options.hidden = !isOpen || !(this.file instanceof File);
    fill(this.#outcome, content);
    fill(
      this.#actions,
      state === "ready" && button("Add", () => this.add(), "primary"),
      state === "refused" && !this.options.hidden && button("Try again", () => this.preview()),
      isOpen && button("Discard", discard),
      state === "added" && button("Dismiss", discard, "quiet"),
    );
    this.tray.changed();
  }
}
