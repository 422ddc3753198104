// Adding files. Each is previewed first and has its own options. An import continues while
// the user is in other views.

import * as api from "../lib/api.js";
import { defined, fill, h, randomId } from "../lib/dom.js";
import { Page } from "../lib/page.js";
import { keptInTab } from "../lib/session.js";
import { ROLES } from "../documents/details.js";
import { button, field, input, select, showField } from "../parts/controls.js";
import { Declined } from "../parts/dialogs.js";
import { follow, isErased } from "../parts/jobs.js";
import { complain, messageOf, notify } from "../parts/notices.js";
import { loading } from "../parts/states.js";
import {
  encodingField,
  fileInput,
  fillIn,
  formatFields,
  givenIn,
  layerField,
  readingOptions,
  refusal,
  sheetField,
} from "./files.js";
import { importReport, importResult, preview } from "./import-report.js";
import {
  looksLikePatterns,
  patternFields,
  patternPreview,
  patternReport,
} from "./pattern-files.js";

/** @typedef {Partial<FormValues>} Preset The options that are known of a file beforehand. */

const USES = { "": "Training, or as the file says", dev: ROLES.dev, test: ROLES.test };
const HOLDS = {
  "": "Text, and any labels in it",
  labels: "Labels that someone has checked",
  suggestions: "A machine's suggestions",
  patterns: "A list of patterns",
};
const CLASHES = {
  "": "Refuse the file",
  update: "Update that document",
  new: "Add a new document",
};
const UNSURE =
  "Geiton did not reply, so the file may have been added or not. Asking again cannot add it twice.";
/** @type {Map<string, Tray>} */
const trays = new Map();

/**
 * The files that this browser tab is adding to a model. It dispatches "change" and "added" events.
 * @param {Page} page
 * @param {string} view The title of the view that shows it.
 */
export function trayOf({ model }, view) {
  const key = `imports.${model.id}.${view}`;
  if (!trays.has(key)) trays.set(key, new Tray(model, view, key));
  const tray = defined(trays.get(key));
  tray.page.model = model;
  return tray;
}

/**
 * A place to drop or choose files, above the tray that then holds them.
 * @param {Page} page
 * @param {Tray} tray
 * @param {string} title
 * @param {Content} buttons
 * @param {Preset} [preset]
 */
export function dropZone(page, tray, title, buttons, preset) {
  const { signal } = page;
  const chooser = fileInput((files) => tray.offer(files, preset));
  const zone = h("label.drop", chooser, h("b", title), h("span", "or choose them"));
  /** @param {DragEvent} event */
  const onDrag = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") tray.offer([...event.dataTransfer.files], preset);
  };
  // Listen on the whole page, or a drop that misses the zone would make the browser open the file.
  document.addEventListener("dragover", onDrag, { signal });
  document.addEventListener("dragleave", onDrag, { signal });
  document.addEventListener("drop", onDrag, { signal });
  const all = h("div");
  const drawAll = () => {
    const { ready } = tray;
    const add = () => ready.forEach((upload) => upload.add());
    fill(all, ready.length > 1 && button(`Add all ${ready.length}`, add, "primary"));
  };
  drawAll();
  tray.addEventListener("change", drawAll, { signal });
  tray.addEventListener("added", () => page.watch.hurry(), { signal });
  page.watch.add(() => (tray.page.model = page.model));
  return [zone, h("div.row", buttons, all), tray.element];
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

  /**
   * @param {Api.Model} model
   * @param {string} view
   * @param {string} key Under which its running jobs outlast a reload.
   */
  constructor(model, view, key) {
    super();
    this.view = view;
    this.key = key;
    this.page = new Page(model, new URLSearchParams(), new AbortController().signal);
    for (const { name, job } of keptInTab.get(key) ?? []) {
      this.#hold(new Upload(this, { name })).resume(job);
    }
  }

  /** Suggestions come last, so that they find their text in the corpus. */
  get ready() {
    /** @param {Upload} upload */
    const rank = ({ holds }) => Number(holds.value === "suggestions");
    return this.uploads.filter(({ state }) => state === "ready").sort((a, b) => rank(a) - rank(b));
  }

  /**
   * @param {File[]} files
   * @param {Preset} [preset]
   */
  offer(files, preset) {
    for (const file of files) this.#hold(new Upload(this, file)).begin(file, preset);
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
    keptInTab.set(this.key, jobs);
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
   * `unsure` means that no reply came to Add.
   * @type {"reading" | "ready" | "refused" | "sending" | "unsure" | "importing" | "added"}
   */
  state = "reading";
  /**
   * The id of its import job, once there is one.
   * @type {string | null}
   */
  job = null;
  #attempt = 0;
  /** The idempotency key of its Add, so that asking again cannot add it twice. */
  #key = "";
  /**
   * The stored patterns that its preview was worked out against.
   * @type {string | undefined}
   */
  #revision;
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
    this.holds = select("as", HOLDS);
    const source = input("source", { placeholder: file.name, maxlength: 200 });
    this.source = field("Who made the suggestions", source);
    // It changes nothing in the preview, and a new one would take Add from under the pointer.
    source.addEventListener("change", (event) => event.stopPropagation());
    const clash = field("If its id has other text", select("existing", CLASHES));
    this.ofCorpus = [field("Use as", select("role", USES)), h("div.group", formatFields(), clash)];
    this.ofPatterns = h("div.group", patternFields());
    this.details = readingOptions([encodingField(), sheetField(), this.ofCorpus[1]]);
    this.options = h(
      "form.stack.tight",
      { onchange: () => this.preview(), onsubmit: (event) => event.preventDefault() },
      h(
        "div.fields",
        field("What it holds", this.holds),
        this.source,
        layerField(tray.page),
        this.ofCorpus[0],
        this.ofPatterns,
      ),
      this.details,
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

  /**
   * @param {File} file
   * @param {Preset} [preset]
   */
  async begin(file, preset = {}) {
    for (const [name, value] of Object.entries(preset)) fillIn(this.options, name, value ?? "");
    const isList = !preset.as && (await looksLikePatterns(file).catch(() => false));
    if (isList) this.holds.value = "patterns";
    this.preview();
  }

  get #isPatterns() {
    return this.holds.value === "patterns";
  }

  preview() {
    const attempt = ++this.#attempt;
    [this.job, this.#key] = [null, randomId()];
    showField(this.source, this.holds.value === "suggestions");
    showField(this.ofPatterns, this.#isPatterns);
    for (const fields of this.ofCorpus) showField(fields, !this.#isPatterns);
    this.#become("reading", loading("Reading…"));
    this.tray.inTurn(async () => {
      if (attempt !== this.#attempt) return;
      try {
        const shown = await this.#dryRun();
        if (attempt === this.#attempt) this.#become("ready", shown);
      } catch (error) {
        if (attempt === this.#attempt) this.#refuse(error);
      }
    });
  }

  add() {
    const attempt = ++this.#attempt;
    this.#become("sending", loading("Sending…"));
    const { page } = this.tray;
    const adding = async () =>
      this.#isPatterns
        ? patternReport(page, await this.#sendPatterns({ expected: this.#revision }, this.#key))
        : this.#import(await this.#send({}, this.#key));
    this.tray.inTurn(() => attempt === this.#attempt && this.#conclude(adding()));
  }

  /** @param {string} id */
  resume(id) {
    this.job = id;
    this.#become("importing");
    this.#conclude(api.get(`jobs/${id}`).then((job) => this.#import(job)));
  }

  async #dryRun() {
    const { page } = this.tray;
    if (this.#isPatterns) {
      const change = await this.#sendPatterns({ dry_run: true });
      this.#revision = change.revision;
      return patternPreview(page, change);
    }
    const report = await this.#imported(await this.#send({ dry_run: true }), h("div"));
    this.details.open ||= Boolean(report?.warnings.length);
    return report && preview(page, report, this.#doubt(report));
  }

  /**
   * Nothing in most files tells a machine's guesses from labels, so the person has to.
   * @param {Api.ImportReport} report
   */
  #doubt({ layers }) {
    if (this.holds.value || !Object.keys(layers).length) return null;
    const demote = () => {
      this.holds.value = "suggestions";
      this.preview();
    };
    return h(
      "div.caution.row.spread",
      h("p", "Its annotations will count as labels, which the model takes for true."),
      button("They are only guesses", demote, "small"),
    );
  }

  /** @param {Api.Job} job */
  async #import(job) {
    this.job = job.id;
    this.#become("importing");
    const report = await this.#imported(job, this.#outcome);
    return report ? importReport(this.tray.page, report) : "Added.";
  }

  /** @param {Promise<Content>} report */
  async #conclude(report) {
    try {
      this.#become("added", await report);
    } catch (error) {
      if (!(error instanceof api.ApiError && error.isUnanswered)) return this.#refuse(error);
      this.#become("unsure", h("p.caution", { role: "alert" }, UNSURE));
      if (!this.element.isConnected) complain(new Error(`${this.file.name}: ${UNSURE}`));
      return;
    }
    this.tray.dispatchEvent(new Event("added"));
    if (!this.element.isConnected) notify([h("bdi", this.file.name), " has been added."]);
  }

  /**
   * @param {Api.Query} more
   * @param {string} [key]
   */
  #send(more, key) {
    const query = { ...givenIn(this.options), ...more };
    return api.upload("POST", this.tray.page.path("corpus"), this.#files, query, key);
  }

  /**
   * @param {Api.Query} more
   * @param {string} [key]
   */
  #sendPatterns(more, key) {
    const query = { ...givenIn(this.options), as: null, ...more };
    return api.upload("PUT", this.tray.page.path("patterns"), this.#files, query, key);
  }

  get #files() {
    if (!(this.file instanceof File)) throw new Error("Choose the file again.");
    return [this.file];
  }

  /**
   * Follow a job to its report, which is null if it has been erased.
   * @param {Api.Job} job
   * @param {HTMLElement} place
   */
  async #imported(job, place) {
    const ended = defined(await follow(this.tray.page, job, place));
    if (ended.state === "cancelled") throw new Declined();
    if (ended.state === "failed") throw new api.ApiError(422, defined(ended.error));
    return isErased(ended) ? null : importResult(ended);
  }

  /** @param {unknown} error */
  #refuse(error) {
    if (error instanceof Declined) {
      this.#become("refused", h("p.hint", { role: "status" }, "Cancelled; nothing has changed."));
      return;
    }
    const isLost = !(this.file instanceof File);
    const message = error instanceof api.ApiError && !isLost ? error.detail : messageOf(error);
    this.details.open = true;
    this.#become(
      "refused",
      refusal(message, this.options, () => this.preview()),
    );
    if (this.element.isConnected) return;
    complain(
      new Error(`${this.file.name} was refused. The reason is under Model, ${this.tray.view}.`),
    );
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
    const askAgain = () => (this.job ? this.resume(this.job) : this.add());
    this.options.hidden = !isOpen || !(this.file instanceof File);
    fill(this.#outcome, content);
    fill(
      this.#actions,
      state === "ready" && button("Add", () => this.add(), "primary"),
      state === "unsure" && button("Ask again", askAgain, "primary"),
      state === "refused" && !this.options.hidden && button("Try again", () => this.preview()),
      isOpen && button("Discard", discard),
      ["added", "unsure"].includes(state) && button("Dismiss", discard, "quiet"),
    );
    this.tray.changed();
  }
}
