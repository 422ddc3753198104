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
import { allowed, badge, card, cautions, following } from "../parts/states.js";
import { inCorpusLanguage } from "../parts/text.js";
import { fileButton } from "./files.js";
import { importResult } from "./import-report.js";
import { dropZone, trayOf } from "./uploads.js";

/** @import { Page } from "../lib/page.js" */

/** @param {Page} page */
export function dataView(page) {
  const uploads = following(page, () => uploadList(page));
  return h(
    "div.stack",
    card(
      "Add files",
      "Plain text, labelled files, a list of names, or another tool's guesses. You see how each " +
        "is read before it is added.",
      allowed("admin", "Adding files", () => uploader(page)),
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
      cautions(warnings),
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

/** @param {Page} page */
function uploader(page) {
  const paste = async () => {
    if (await askForText(page)) await page.watch.hurry();
  };
  const tray = trayOf(page, "Data");
  return dropZone(page, tray, "Drop files here", [
    button("Paste text…", paste),
    fileButton("Add a list of names…", (files) => tray.offer(files, { as: "patterns" })),
    fileButton("Add suggestions…", (files) => tray.offer(files, { as: "suggestions" })),
  ]);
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
      const file = new File([text], "Pasted text");
      const accepted = await api.upload("POST", page.path("corpus"), [file], { existing: "new" });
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

/** @param {Page} page */
async function uploadList(page) {
  const reload = () => page.watch.hurry();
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
