// How a file will be read, and what came of adding it.

import { offered, titleOf } from "../lib/capabilities.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { linkButton } from "../parts/controls.js";
import { cautions } from "../parts/states.js";
import { inCorpusLanguage } from "../parts/text.js";

/** @import { Page } from "../lib/page.js" */

const SAMPLE_WORDS = 25;

/**
 * The result of a successful import job.
 * @param {Pick<Api.Job, "result">} job
 */
export const importResult = (job) => /** @type {Api.ImportReport} */ (job.result);

/**
 * @param {Page} page
 * @param {Api.ImportReport} report
 * @param {Content} question
 */
export function preview(page, report, question) {
  const format = titleOf(offered.import_formats, report.files[0].format);
  /**
   * @param {string} form
   * @param {string | null} tag
   * @param {boolean} guess
   */
  const word = (form, tag, guess) =>
    h(
      "span.word",
      h("span.form", form),
      h("span.label", { dir: "ltr", title: tag, classes: { guess } }, tag?.split("|")[0] ?? "·"),
    );
  /** @param {Api.ImportReport["sample"][number]} sentence */
  const sentence = ({ forms, tags, suggestions = [] }) =>
    h(
      "div.sentence",
      inCorpusLanguage(),
      forms
        .slice(0, SAMPLE_WORDS)
        .map((form, at) => word(form, tags[at] ?? suggestions[at], !tags[at])),
      forms.length > SAMPLE_WORDS && "…",
    );
  return [
    h(
      "p",
      { role: "status" },
      h("b", "Not added yet. "),
      `It reads as ${format}: ${counts(page, report)}`,
    ),
    question,
    warningsOf(report),
    h("div.panel.stack.tight.sample", report.sample.map(sentence)),
  ];
}

/**
 * @param {Page} page
 * @param {Api.ImportReport} report
 */
export function importReport(page, report) {
  const { labelled, words, conflicts } = report;
  return [
    h("p", { role: "status" }, h("b", "Added. "), counts(page, report)),
    warningsOf(report),
    h(
      "div.row",
      labelled > 0 && linkButton("Go on to training", page.link("model/overview"), "small"),
      labelled < words && linkButton("Start annotating", page.link("annotate"), "small"),
      conflicts > 0 && linkButton("Review the conflicts", page.link("review/errors"), "small"),
    ),
  ];
}

/**
 * @param {Page} page
 * @param {Api.ImportReport} report
 */
function counts(page, report) {
  const { documents, sentences, words, labelled, lemmas, added, joined, enriched } = report;
  const { duplicates, conflicts, skipped } = report;
  /** @param {[string, number]} entry */
  const inLayer = ([name, size]) => `${count(size, "word")} (${page.layerNamed(name).title})`;
  const layers = Object.entries(report.layers).filter(([name, size]) => size && name !== "lemmas");
  const suggested = Object.entries(report.suggestions).map(inLayer).join(", ");
  return [
    `${count(sentences, "sentence")} and ${count(words, "word")}, ${number(labelled)} labelled.`,
    lemmas > 0 && `${count(lemmas, "lemma")}.`,
    layers.some(([name]) => name !== page.model.task) &&
      `Labels for ${layers.map(inLayer).join(", ")}.`,
    suggested && `Suggestions for ${suggested}.`,
    documents > 1 && `${count(documents, "document")}.`,
    added > 0 && `${count(added, "new sentence")}.`,
    joined > 0 && `Labels for ${count(joined, "known sentence")}.`,
    report.suggested > 0 && `Suggestions for ${count(report.suggested, "known sentence")}.`,
    enriched > 0 && `Syntax or comments for ${count(enriched, "known sentence")}.`,
    duplicates > 0 && `${count(duplicates, "duplicate")}.`,
    conflicts > 0 && `${count(conflicts, "label")} in conflict.`,
    skipped > 0 && `${count(skipped, "bad record")} skipped.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** @param {Api.ImportReport} report */
const warningsOf = ({ task, task_set: setsTask, test_overlap: overlap, warnings }) =>
  cautions([
    setsTask && `This file sets what the model labels: ${titleOf(offered.tasks, task)}.`,
    overlap > 0 && `Both among the test sentences and outside them: ${number(overlap)}.`,
    ...warnings,
  ]);
