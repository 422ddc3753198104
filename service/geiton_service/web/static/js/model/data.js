// Model: importing files, and exporting the corpus.

import { exporter } from "../documents/export.js";
import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, number, time, withoutHints } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, field, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { follow, jobPanel } from "../parts/jobs.js";
import { complain, notify } from "../parts/notices.js";
import { allowed, badge, card, loaded } from "../parts/states.js";
import { inCorpusLanguage } from "../parts/text.js";
import { importResult } from "./import-report.js";
import { trayOf } from "./uploads.js";

/** @import { Page } from "../lib/page.js" */

const ENCODINGS = ["utf-8", "utf-16", "windows-1253", "iso-8859-7", "windows-1252", "windows-1254"];

/** @param {Page} page */
export function dataView(page) {
  const uploads = loaded((reload) => uploadList(page, reload));
  return h(
    "div.stack",
    card(
      "Add files",
      "Plain text or labelled files. You see how each is read before it is added.",
      allowed("admin", "Adding files", () => uploader(page, uploads.reload)),
    ),
    card("Uploads", null, uploads),
    card(
      "Erase",
      "What has been removed or taken back stays stored until it is erased.",
      allowed("admin", "Erasing", () => eraser(page)),
    ),
    card(
      "Export",
      "The corpus with its current labels. Single documents are under Documents.",
      exporter(page),
    ),
  );
}

/** @param {Page} page */
function eraser(page) {
  const panel = jobPanel(page, "erase", {
    mayCancel: false,
    show: ({ result: { sentences, uploads, versions, warnings } }) => [
      h(
        "p",
        { role: "status" },
        `Erased ${count(sentences, "removed sentence")}, ${count(uploads, "upload")} and `,
        `${count(versions.length, "version")}.`,
      ),
      warnings.map((text) => h("p.caution", text)),
    ],
  });
  const effect =
    "Those removals can no longer be undone. Versions that hold the text are deleted, and the " +
    "model is trained again if the live one does.";
  const erase = async () => {
    const question = { title: "Erase all that has been removed?", content: h("p", effect) };
    if (await ask({ ...question, confirm: "Erase", kind: "danger" })) {
      await panel.watch(await api.post(page.path("corpus/erase")));
    }
  };
  return [h("div.row", button("Erase…", erase)), panel.element];
}

/** Suggestions for any field with `list="encodings"`. */
export const encodingList = () =>
  h(
    "datalist",
    { id: "encodings" },
    ENCODINGS.map((value) => h("option", { value })),
  );

/**
 * @param {Page} page
 * @param {Action} onAdded
 */
function uploader(page, onAdded) {
  const { signal } = page;
  const tray = trayOf(page);
  const chooser = h("input.unseen", { type: "file", multiple: true });
  chooser.addEventListener("change", () => {
    tray.offer([...(chooser.files ?? [])]);
    chooser.value = "";
  });
  const zone = h("label.drop", chooser, h("b", "Drop files here"), h("span", "or choose them"));
  /** @param {DragEvent} event */
  const onDrag = (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") tray.offer([...event.dataTransfer.files]);
  };
  // Listen on the whole page, or a drop that misses the zone would make the browser open the file.
  document.addEventListener("dragover", onDrag, { signal });
  document.addEventListener("dragleave", onDrag, { signal });
  document.addEventListener("drop", onDrag, { signal });
  const paste = async () => {
    if (await askForText(page)) await onAdded();
  };
  const all = h("div");
  const drawAll = () => {
    const { ready } = tray;
    const add = () => ready.forEach((upload) => upload.add());
    fill(all, ready.length > 1 && button(`Add all ${ready.length}`, add, "primary"));
  };
  drawAll();
  tray.addEventListener("change", drawAll, { signal });
  tray.addEventListener("added", onAdded, { signal });
  return [encodingList(), zone, h("div.row", button("Paste text…", paste), all), tray.element];
}

/**
 * Ask for text, and add it to the corpus. Returns false if the user cancels.
 * @param {Page} page
 */
export function askForText(page) {
  const area = h("textarea.corpus", {
    ...inCorpusLanguage(),
    name: "text",
    rows: 8,
    required: true,
  });
  const progress = h("div");
  return ask({
    title: "Add text to the corpus",
    content: [field("Text", area), progress],
    confirm: "Add",
    abortable: true,
    async act({ text }, left) {
      const file = api.withFile(new File([text], "Pasted text"));
      const accepted = await api.post(page.path("corpus"), file, { query: { existing: "new" } });
      const cancel = () => withdraw(page, accepted).catch(complain);
      if (left.aborted) return cancel();
      left.addEventListener("abort", cancel);
      const job = await follow(page, accepted, progress, { mayCancel: false });
      fill(progress);
      if (left.aborted) return;
      if (job?.state === "failed") throw new Error(withoutHints(job.error ?? ""));
      if (job?.result) notify(`Added ${count(importResult(job).added, "new sentence")}.`);
    },
  });
}

/**
 * Cancel an import, or take it back if it has already finished.
 * @param {Page} page
 * @param {Api.Job} job
 */
async function withdraw(page, { id }) {
  await api.remove(`jobs/${id}`).catch((error) => {
    if (error.status !== 409) throw error;
  });
  const { result } = await api.get(`jobs/${id}`);
  if (result?.upload) await api.remove(page.path(`corpus/uploads/${result.upload}`));
  notify("Cancelled; the text is not in the corpus.");
}

/**
 * @param {Page} page
 * @param {Action} reload
 */
async function uploadList(page, reload) {
  const uploads = await api.all(page.path("corpus/changes"), "changes", { source: "upload" });
  if (!uploads.length) return h("p.hint", "No file has been added yet.");
  /** @param {Api.Change} upload */
  const row = (upload) => [
    h("bdi", upload.name),
    number(upload.sentences),
    time(upload.at),
    upload.undone
      ? badge("taken back")
      : session.may("admin") &&
        button("Take back…", () => askToTakeBack(page, upload, reload), "small"),
  ];
  return table("Uploaded files", ["File", "#Sentences", "Added", ""], uploads.map(row));
}

/**
 * @param {Page} page
 * @param {Api.Change} upload
 * @param {Action} onDone
 */
export async function askToTakeBack(page, upload, onDone) {
  const effect =
    "Its labels stop counting and its sentences leave the corpus, except those that people have " +
    "labelled or that another upload holds too.";
  const isDone = await ask({
    title: ["Take back ", h("bdi", upload.name), "?"],
    content: h("p", effect),
    confirm: "Take back",
    kind: "danger",
    act: async () => page.finished(await api.remove(page.path(`corpus/uploads/${upload.change}`))),
  });
  if (isDone) await onDone();
}
