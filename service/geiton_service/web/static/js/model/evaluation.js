// Model: scores on labelled sentences, and which tags it confuses.

import * as api from "../lib/api.js";
import { defined, fill, h } from "../lib/dom.js";
import { count, number, percent, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, field, scroller, select, table } from "../parts/controls.js";
import { jobPanel } from "../parts/jobs.js";
import { layerChooser } from "../parts/layers.js";
import { complain } from "../parts/notices.js";
import { allowed, card, empty, figures } from "../parts/states.js";
import { corpusText, tagView } from "../parts/text.js";
import { metricTitle } from "./curve.js";
import { filePicker, labelledFileFields } from "./files.js";

/** @import { Page } from "../lib/page.js" */
/** @import { JobPanel } from "../parts/jobs.js" */
/** @import { Figure } from "../parts/states.js" */

const MOST_IN_MATRIX = 25;

/** @param {Page} page */
export function evaluationView(page) {
  if (page.model.live === null) {
    return empty("There is no version to evaluate", "Train the model first.");
  }
  const job = jobPanel(page, "evaluate", {
    show: (done) => report(page, done),
    mayCancel: session.may("admin"),
  });
  job.resume().catch(complain);
  const lead = "Score the live version on labelled sentences. Only unseen ones give a fair score.";
  const start = allowed("admin", "Starting an evaluation", () => starter(page, job));
  return h("div.stack", card("Evaluate", lead, start), job.element);
}

/**
 * @param {Page} page
 * @param {JobPanel} job
 */
function starter(page, job) {
  const { corpus } = page.model;
  const roles = ["test", "dev"].filter((role) => Object.keys(corpus[role].layers).length);
  const sources = roles.map((role) => [role, `The ${role} sentences`]);
  const source = select("source", [...sources, ["file", "A labelled file"]]);
  const onCorpus = button("Evaluate", () => job.start({ role: source.value }), "primary");
  const picker = filePicker({
    label: "File",
    fields: labelledFileFields(page),
    confirm: "Evaluate",
    async send(files, options) {
      const { id } = await api.upload("POST", "files", files);
      const ended = await job.start({ ...options, file: id });
      if (ended?.state !== "failed") return;
      fill(job.element); // The picker shows why, with the ways to read the file.
      throw new api.ApiError(422, defined(ended.error));
    },
  });
  const adapt = () => (picker.hidden = !(onCorpus.hidden = source.value === "file"));
  source.addEventListener("change", adapt);
  adapt();
  return h(
    "div.stack",
    h("div.fields", { hidden: !roles.length }, field("On", source), onCorpus),
    picker,
    !roles.length &&
      h(
        "p.hint",
        "The corpus has no labelled dev or test sentences. Add some under ",
        h("a", { href: page.link("model/data") }, "Data"),
        ", or label a dev sample under ",
        h("a", { href: page.link("annotate") }, "Annotate"),
        ".",
      ),
  );
}

/**
 * @param {Page} page
 * @param {Api.Succeeded<"evaluate">} job
 */
function report(page, { result: all, finished }) {
  const { version, on, layers = {} } = all;
  // The first layer's scores come with the chief figures of the others.
  const whole = (page.layer.name !== all.layer && layers[page.layer.name]) || all;
  const layer = page.layerNamed(whole.layer);
  const { seen, unseen } = whole;
  const result = unseen ?? whole;
  const { words, known, unknown, confusions } = result;
  const { syntax = layer.kind === "arc" ? result : undefined, entities: named = result } =
    result.layers ?? {};
  const { spans, spans_by_label: byLabel } = result.spans ? result : named;
  /**
   * @param {string} title
   * @param {Api.Share | null} part
   * @returns {Figure | false}
   */
  const share = (title, part) =>
    part !== null && part.words > 0 && [title, percent(part.accuracy), count(part.words, "word")];
  const attributes = Object.entries(result.attributes).map(([name, part]) => [
    name,
    number(part.words),
    percent(part.accuracy),
  ]);
  const entities = Object.entries(byLabel).map(([label, score]) => [
    label,
    number(score.gold),
    ...[score.precision, score.recall, score.f1].map((value) => percent(value)),
  ]);
  const confused = confusions.map(({ gold, predicted, count: times, examples }) => [
    tagView(gold, predicted),
    tagView(predicted, gold),
    number(times),
    corpusText(examples.join(", ")),
  ]);
  /**
   * @param {string} title
   * @param {string[]} headings
   * @param {Content[][]} rows
   */
  const listed = (title, headings, rows) =>
    rows.length > 0 && card(title, null, table(title, headings, rows));
  return [
    layerChooser(page, ({ name, kind }) => name in layers && kind !== "lemma"),
    card(
      "Scores",
      `${layer.title}. Version ${version} on ${on}, ${time(finished)}.`,
      seen > 0 &&
        h(
          "p.caution",
          `The model has learned from ${number(seen)} of these ` +
            `${count(whole.sentences, "sentence")}, so ` +
            (unseen ? "these scores leave those out." : "it will do worse on new text."),
        ),
      figures(
        spans && [
          result.spans ? metricTitle(layer) : "Entity F1",
          percent(spans.f1),
          `${number(spans.gold)} to find`,
        ],
        layer.kind !== "arc" && ["Whole tag", percent(result.accuracy), count(words, "word")],
        result.features !== null && ["Part of speech", percent(result.upos)],
        share("Lemmas", result.lemmas),
        syntax !== undefined && ["Head (UAS)", percent(syntax.uas), count(syntax.words, "word")],
        syntax !== undefined && ["Head and relation (LAS)", percent(syntax.las)],
        share("Known words", known),
        share("New words", unknown),
      ),
    ),
    card(
      "Confusion matrix",
      "Rows are the labels; columns are what the model said.",
      matrix(result),
    ),
    listed("Commonest mistakes", ["Label", "Tagged as", "#Times", "Words"], confused),
    listed("By feature", ["Feature", "#Words", "#Accuracy"], attributes),
    listed("By entity type", ["Type", "#Entities", "#Precision", "#Recall", "#F1"], entities),
  ];
}

/** @param {Api.Evaluation} result */
function matrix(result) {
  const rows = new Map(
    Object.entries(result.matrix).map(([gold, row]) => [gold, new Map(Object.entries(row))]),
  );
  /**
   * @param {string} gold
   * @param {string} said
   */
  const cellOf = (gold, said) => rows.get(gold)?.get(said) ?? 0;
  /** @param {string} gold */
  const total = (gold) => [...(rows.get(gold)?.values() ?? [])].reduce((sum, n) => sum + n, 0);
  /** @param {string} gold */
  const errors = (gold) => total(gold) - cellOf(gold, gold);
  const every = [...new Set([...rows].flatMap(([gold, row]) => [gold, ...row.keys()]))];
  const heads = every
    .sort((a, b) => errors(b) - errors(a))
    .slice(0, MOST_IN_MATRIX)
    .sort();
  const worst = Math.max(
    1,
    ...heads.flatMap((a) => heads.map((b) => (a === b ? 0 : cellOf(a, b)))),
  );

  /**
   * @param {string} gold
   * @param {string} said
   */
  function cell(gold, said) {
    const words = cellOf(gold, said);
    const classes = { right: gold === said, wrong: gold !== said && words > 0 };
    const title = `${gold} tagged as ${said}: ${count(words, "word")}`;
    return h("td", { classes, title, "--share": words / worst }, words ? number(words) : "");
  }

  /** @param {string} gold */
  const row = (gold) =>
    h(
      "tr",
      h("th", { scope: "row" }, gold),
      heads.map((said) => cell(gold, said)),
      h("td.recall", total(gold) ? percent(cellOf(gold, gold) / total(gold), 0) : ""),
    );
  const columns = [...heads, "Right"].map((head) => h("th", { scope: "col" }, head));
  return [
    scroller(
      "The matrix",
      h("table.matrix", h("thead", h("tr", h("td"), columns)), h("tbody", heads.map(row))),
    ),
    every.length > heads.length &&
      h("p.hint", `These are the ${heads.length} tags with most mistakes, of ${every.length}.`),
  ];
}
