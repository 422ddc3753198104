// The corpus, or some of its documents, as a file.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { offered, titles } from "../lib/capabilities.js";
import { field, form, select, submit } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";

/** @import { Page } from "../lib/page.js" */

const PARTS = { "": "Everything", train: "Training", dev: "Dev", test: "Test" };
const GAPS = {
  "": "Leave them empty",
  finished: "Leave their sentences out",
  fill: "Fill them with the model's guesses",
};

const TREES = { "": "Leave it empty", true: "Write a placeholder" };

/** @param {Page} page */
function exportFields(page) {
  const gaps = Object.entries(GAPS).filter(([way]) => way !== "fill" || page.model.live !== null);
  return [
    field("Format", select("format", titles(offered.export_formats))),
    field("Sentences", select("role", PARTS)),
    field(
      "Words without a label",
      select("gaps", gaps),
      "For a release, leave them out or fill them. Guesses are marked as such.",
    ),
    field(
      "Missing syntax",
      select("placeholder_tree", TREES),
      "UD's validator needs a tree in every sentence. A placeholder is not a parse.",
    ),
  ];
}

/**
 * @param {Page} page
 * @param {FormValues} values
 * @param {string[]} [documents]
 */
const download = (page, { gaps, ...query }, documents) =>
  api.download(page.path("corpus"), {
    ...query,
    ...(gaps && { [gaps]: true }),
    document: documents,
  });

/** @param {Page} page */
export const exporter = (page) =>
  form(
    (values) => download(page, values),
    h("div.fields", exportFields(page), submit("Download", "plain")),
  );

/**
 * `documents` are ids. An empty list exports all of them.
 * @param {Page} page
 * @param {string[]} documents
 */
export const askToExport = (page, documents) =>
  ask({
    title: `Export ${documents.length ? count(documents.length, "document") : "all documents"}`,
    content: exportFields(page),
    confirm: "Download",
    act: (values) => download(page, values, documents),
  });
