// File imports. Each file is previewed first and has its own options. An import continues while
// the user is in other views.

import * as api from "../lib/api.js";
import { offered, titles } from "../lib/capabilities.js";
import { defined, fill, h } from "../lib/dom.js";
import { Page } from "../lib/page.js";
import { keptInTab } from "../lib/session.js";
import { ROLES } from "../documents/details.js";
import { button, checkbox, field, input, select, valuesOf } from "../parts/controls.js";
import { follow, isErased, mishap } from "../parts/jobs.js";
import { complain, notify } from "../parts/notices.js";
import { loading } from "../parts/states.js";
import { importReport, importResult, preview } from "./import-report.js";

const USES = { "": "Training, or as the file says", dev: ROLES.dev, test: ROLES.test };
const READINGS = {
  "": "Labels, unless a tagger wrote them",
  labels: "Labels that someone has checked",
  suggestions: "A machine's suggestions",
};
const CLASHES = {
  "": "Refuse the file",
  update: "Update that document",
  new: "Add a new document",
};
// A refusal lists each likely reading on a line, as the command's options and what they give.
const READING = /^ {2}(--.+?) {2}\((.*)\)$/gm;
const OPTION = /--([a-z-]+) (?:([^\s']+)|'(.*)')/g;
/** @type {Map<string, Tray>} */
const trays = new Map();

/**
 * This tab's list of imports for a model. It dispatches "change" and "added" events.
 * @param {Page} page
 */
export function trayOf({ model }) {
  if (!trays.has(model.id)) trays.set(model.id, new Tray(model));
  return defined(trays.get(model.id));
}

addEventListener("beforeunload", (event) => {
  const uploads = [...trays.values()].flatMap((tray) => tray.uploads);
  if (uploads.some(({ state }) => state === "sending")) event.preventDefault();
});

class Tray extends EventTarget {
  element = h("ul.items.reports");
  /** @type {Upload[]} */
  uploads = [];
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  /** @param {Api.Model} model */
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

  /** @param {File[]} files */
  offer(files) {
    for (const file of files) this.#hold(new Upload(this, file)).preview();
  }

  /**
   * Run `act` after those queued before it, so that files are sent one at a time, in order.
   * @param {Action} act
   */
  inTurn(act) {
    return (this.#last = this.#last.then(act));
  }

  /** @param {Upload} upload */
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

  /** @param {Upload} upload */
  #hold(upload) {
    this.uploads.push(upload);
    this.element.append(upload.element);
    return upload;
  }
}

class Upload {
  /**
   * @type {"reading" | "ready" | "refused" | "sending" | "importing" | "added"}
   */
  state = "reading";
  /**
   * The id of its import job, once there is one.
   * @type {string | null}
   */
  job = null;
  #attempt = 0;
  #outcome = h("div.stack.tight");
  #actions = h("div.row");

  /**
   * After a reload only the file's name is known, so its job can be followed but not restarted.
   * @param {Tray} tray
   * @param {File | { name: string }} file
   */
  constructor(tray, file) {
    this.tray = tray;
    this.file = file;
    const formats = [["", "As it looks"], ...titles(offered.import_formats)];
    const encoding = input("encoding", { list: "encodings", placeholder: "utf-8" });
    this.options = h(
      "form.fields",
      { onchange: () => this.preview(), onsubmit: (event) => event.preventDefault() },
      field("Use as", select("role", USES)),
      field("Its annotations are", select("as", READINGS)),
      field("If its id has other text", select("existing", CLASHES)),
      field("Format", select("format", formats)),
      field("Encoding", encoding),
      field("Word column", input("word_column")),
      field("Tag column", input("tag_column")),
      field("Text field", input("text_field")),
      field("Sheet", input("sheet")),
      checkbox("main_text", "Only a web page's main text"),
      checkbox("presegmented", "Each line is a sentence"),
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
      if (job.state === "succeeded") this.#become("ready", preview(importResult(job)));
      else this.#refuse(job);
    });
  }

  add() {
    const attempt = ++this.#attempt;
    this.#become("sending", loading("Sending…"));
    /** @param {Api.Job} job */
    const started = (job) => {
      this.job = job.id;
      this.#become("importing");
      return job;
    };
    this.tray.inTurn(() => attempt === this.#attempt && this.#import(this.#send().then(started)));
  }

  /** @param {string} id */
  resume(id) {
    this.job = id;
    this.#become("importing");
    this.#import(api.get(`jobs/${id}`));
  }

  /** @param {Promise<Api.Job>} accepted */
  async #import(accepted) {
    const job = await this.#ended(accepted, this.#outcome);
    if (job.state !== "succeeded") return this.#refuse(job);
    const report = isErased(job) ? "Added." : importReport(this.tray.page, importResult(job));
    this.#become("added", report);
    this.tray.dispatchEvent(new Event("added"));
    if (!this.element.isConnected) notify([h("bdi", this.file.name), " has been added."]);
  }

  /** @param {Api.Query} [more] */
  #send(more) {
    if (!(this.file instanceof File)) throw new Error("Choose the file again.");
    const given = Object.entries(valuesOf(this.options)).map(([name, value]) => [
      name,
      value.trim(),
    ]);
    const query = { ...Object.fromEntries(given), ...more };
    return api.post(this.tray.page.path("corpus"), api.withFile(this.file), { query });
  }

  /**
   * Follow a job to its end. An error in starting it is returned as a failed job.
   * @param {Promise<Api.Job>} accepted
   * @param {HTMLElement} place
   * @returns {Promise<Pick<Api.Job, "state" | "error" | "result">>}
   */
  #ended(accepted, place) {
    return accepted
      .then((job) => follow(this.tray.page, job, place))
      .then(defined)
      .catch((error) => ({ state: "failed", error: error.message, result: null }));
  }

  /** @param {Pick<Api.Job, "state" | "error">} job */
  #refuse(job) {
    const readings = this.file instanceof File ? [...(job.error ?? "").matchAll(READING)] : [];
    const choices = readings.map(([, options, shown]) =>
      button(`Read ${shown}`, () => this.#choose(options), "small"),
    );
    this.#become("refused", [mishap(job), h("div.row", choices)]);
    if (this.element.isConnected || job.state !== "failed") return;
    complain(new Error(`${this.file.name} was refused. The reason is under Model, Data.`));
  }

  /**
   * Fill in the options of a reading that a refusal has offered, and try it.
   * @param {string} options
   */
  #choose(options) {
    for (const [, name, plain, quoted] of options.matchAll(OPTION)) {
      const control = this.options.elements.namedItem(name.replace("-", "_"));
      if (control instanceof HTMLInputElement || control instanceof HTMLSelectElement) {
        control.value = plain ?? quoted.replaceAll(`'"'"'`, "'");
      }
    }
    this.preview();
  }

  /**
   * @param {Upload["state"]} state
   * @param {Content} [content]
   */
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
