// Model: files in, and the corpus out.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, number, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import {
  button,
  field,
  form,
  input,
  linkButton,
  select,
  submit,
  table,
} from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { follow, mishap } from "../parts/jobs.js";
import { notify } from "../parts/notices.js";
import { allowed, badge, card, loaded, loading } from "../parts/states.js";
import { inCorpusLanguage } from "../parts/text.js";

const ROLES = {
  "": "Training",
  dev: "Dev, to steer training",
  test: "Test, only to report on",
};
const ENCODINGS = ["utf-8", "utf-16", "windows-1253", "iso-8859-7", "windows-1252", "windows-1254"];
const FORMATS = { conllu: "CoNLL-U", columns: "Columns", jsonl: "JSON lines, with history" };
const PARTS = { "": "Everything", train: "Training", dev: "Dev", test: "Test" };

export function dataView(page) {
  const uploads = loaded((reload) => uploadList(page, reload));
  return h(
    "div.stack",
    card(
      "Add files",
      "CoNLL-U, columns, plain text or HTML, labelled or not. Sending a file twice changes nothing.",
      allowed("admin", "Adding files", () => uploader(page, uploads.reload)),
    ),
    card("Uploads", null, uploads),
    card("Export", "The corpus with its current labels.", exporter(page)),
  );
}

function uploader(page, onAdded) {
  const reports = h("ul.items.reports");
  const role = select("role", ROLES);
  const encoding = input("encoding", { list: "encodings", placeholder: "utf-8" });

  async function add(files) {
    const query = { role: role.value, encoding: encoding.value.trim() };
    for (const file of files) {
      const outcome = h("div.stack.tight", loading("Sending…"));
      reports.prepend(h("li.stack.tight", h("h3", h("bdi", file.name)), outcome));
      await importFile(page, file, query, outcome);
    }
    await onAdded();
  }

  const chooser = h("input.unseen", { type: "file", multiple: true });
  chooser.addEventListener("change", () => {
    add([...chooser.files]);
    chooser.value = "";
  });
  const zone = h("label.drop", chooser, h("b", "Drop files here"), h("span", "or choose them"));
  // Anywhere on the page will do: a near miss would make the browser open the file.
  for (const type of ["dragover", "dragleave", "drop"]) {
    const listener = (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type === "drop") add([...event.dataTransfer.files]);
    };
    document.addEventListener(type, listener, { signal: page.signal });
  }
  const paste = async () => {
    if (await askForText(page, role.value)) await onAdded();
  };
  return [
    h(
      "div.fields",
      field("Use as", role, "Dev and test sentences are never trained on."),
      field("Encoding", encoding, "Only for a file that is not UTF-8."),
    ),
    h(
      "datalist",
      { id: "encodings" },
      ENCODINGS.map((value) => h("option", { value })),
    ),
    zone,
    h("div.row", button("Paste text…", paste, "small")),
    reports,
  ];
}

/** Add typed or pasted text to the corpus. Tells whether the person did. */
export function askForText(page, role) {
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
    async act({ text }) {
      const file = api.withFile(new File([text], "Pasted text"));
      const accepted = await api.post(page.path("corpus"), file, { query: { role } });
      const job = await follow(page, accepted, progress, { mayCancel: false });
      fill(progress);
      if (job?.state === "failed") throw new Error(job.error);
      if (job?.result) notify(`Added ${count(job.result.added, "new sentence")}.`);
    },
  });
}

async function importFile(page, file, query, place) {
  try {
    const accepted = await api.post(page.path("corpus"), api.withFile(file), { query });
    const job = await follow(page, accepted, place);
    if (job) fill(place, job.state === "succeeded" ? importReport(page, job.result) : mishap(job));
  } catch (error) {
    fill(place, mishap({ state: "failed", error: error.message }));
  }
}

function importReport(page, report) {
  const { sentences, words, labelled, added, joined, duplicates, conflicts } = report;
  const parts = [
    `${count(sentences, "sentence")} and ${count(words, "word")}, ${number(labelled)} labelled.`,
    added > 0 && `${number(added)} new.`,
    joined > 0 && `${count(joined, "known sentence")} got labels.`,
    duplicates > 0 && `${count(duplicates, "duplicate")}.`,
    conflicts > 0 && `${count(conflicts, "label")} in conflict with the corpus.`,
  ];
  const overlap = `Both among the test sentences and outside them: ${number(report.test_overlap)}.`;
  return [
    h("p", { role: "status" }, parts.filter(Boolean).join(" ")),
    report.test_overlap > 0 && h("p.caution", overlap),
    h(
      "div.row",
      labelled > 0 && linkButton("Go on to training", page.link("model/overview"), "small"),
      labelled < words && linkButton("Start annotating", page.link("annotate"), "small"),
      conflicts > 0 && linkButton("Review the conflicts", page.link("review/errors"), "small"),
    ),
  ];
}

async function uploadList(page, reload) {
  const uploads = await api.all(page.path("corpus/changes"), "changes", { source: "upload" });
  if (!uploads.length) return h("p.hint", "No file has been added yet.");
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

export async function askToTakeBack(page, upload, onDone) {
  const effect =
    "Its labels stop counting and its sentences leave the corpus, except those that people have " +
    "labelled or that another upload holds too.";
  const isDone = await ask({
    title: ["Take back ", h("bdi", upload.name), "?"],
    content: h("p", effect),
    confirm: "Take back",
    kind: "danger",
    act: () => api.remove(page.path(`corpus/uploads/${upload.change}`)),
  });
  if (isDone) await onDone();
}

const exporter = (page) =>
  form(
    (query) => api.download(page.path("corpus"), query),
    h(
      "div.fields",
      field("Format", select("format", FORMATS)),
      field("Sentences", select("role", PARTS)),
      submit("Download", "plain"),
    ),
  );
