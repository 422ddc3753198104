// The corpus, or some of its documents, as a file.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { offered, titles } from "../lib/capabilities.js";
import { field, form, select, submit } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { notify } from "../parts/notices.js";
import { loaded } from "../parts/states.js";

/** @import { Page } from "../lib/page.js" */

const SPANS = "spans";
const PARTS = { "": "Everything", train: "Training", dev: "Dev", test: "Test" };
const GAPS = {
  "": "Leave them empty",
  finished: "Leave their sentences out",
  fill: "Fill them with the model's guesses",
};

const TREES = { "": "Leave it empty", true: "Write a placeholder" };

/**
 * The export's fields, a line that says what a release would leave out, and the download itself.
 * @param {Page} page
 * @param {string[]} [documents]
 */
function exporting(page, documents) {
  const ways = Object.entries(GAPS).filter(([way]) => way !== "fill" || page.model.live !== null);
  const spanning = page.layers.filter(({ kind }) => kind === "span");
  const formats = offered.export_formats.filter(({ name }) => name !== SPANS || spanning.length);
  const [format, role] = [select("format", titles(formats)), select("role", PARTS)];
  const [gaps, layer] = [select("gaps", ways), select("layer", titles(spanning), page.layer.name)];
  const forSpans = [
    field("Layer", layer, "Only sentences that are labelled throughout are written."),
  ];
  const forOthers = [
    field(
      "Words without a label",
      gaps,
      "For a release, leave them out or fill them. Guesses are marked as such.",
    ),
    field(
      "Missing syntax",
      select("placeholder_tree", TREES),
      "UD's validator needs a tree in every sentence. A placeholder is not a parse.",
    ),
  ];
  const fields = h(
    "div.export-fields",
    field("Format", format),
    field("Sentences", role),
    forOthers,
  );
  format.addEventListener("change", () => {
    for (const one of [...forSpans, ...forOthers]) one.remove();
    fields.append(...(format.value === SPANS ? forSpans : forOthers));
  });

  /** How many sentences there are and how many are left out, if any may be. */
  async function counts() {
    const isSpans = format.value === SPANS;
    if (!isSpans && gaps.value !== "finished") return null;
    const query = { format: format.value, role: role.value, document: documents };
    return page.get("corpus/counts", { ...query, layer: isSpans ? layer.value : null });
  }

  const loss = loaded(() => counts().then((size) => size && leftOut(size)));
  fields.addEventListener("change", loss.reload);

  /** @param {FormValues} values */
  async function download({ gaps: way, ...query }) {
    const size = await counts();
    if (size && size.unfinished === size.sentences) {
      throw new Error("No sentence has a whole label on every word, so the file would be empty.");
    }
    const chosen = { ...query, ...(way && { [way]: true }), document: documents };
    await api.download(page.path("corpus"), chosen);
    if (!size) return;
    const kept = count(size.sentences - size.unfinished, "sentence");
    notify(`Exported ${kept}, and left out ${number(size.unfinished)} unfinished.`);
  }

  return { fields, loss, download };
}

/** @param {Api.Schemas["ExportCounts"]} counts */
const leftOut = ({ sentences, unfinished }) =>
  h(
    unfinished ? "p.caution" : "p.hint",
    { role: "status" },
    `Unfinished, and so left out: ${number(unfinished)} of ${count(sentences, "sentence")}.`,
  );

/** @param {Page} page */
export function exporter(page) {
  const { fields, loss, download } = exporting(page);
  return form(download, h("div.fields", fields, submit("Download", "plain")), loss);
}

/**
 * `documents` are ids. An empty list exports all of them.
 * @param {Page} page
 * @param {string[]} documents
 */
export function askToExport(page, documents) {
  const { fields, loss, download } = exporting(page, documents);
  return ask({
    title: `Export ${documents.length ? count(documents.length, "document") : "all documents"}`,
    content: [fields, loss],
    confirm: "Download",
    act: download,
  });
}
