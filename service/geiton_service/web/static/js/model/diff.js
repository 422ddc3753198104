// What would change if another version went live: its scores, and the words that it tags otherwise.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, number, percent, points, withoutHints } from "../lib/format.js";
import { table } from "../parts/controls.js";
import { follow, isErased } from "../parts/jobs.js";
import { badge, loading } from "../parts/states.js";
import { corpusText, tagView } from "../parts/text.js";

/** @import { Page } from "../lib/page.js" */

const LISTED_WORDS = 50;
const QUOTED_CHARACTERS = 40;
const METRICS = { accuracy: "accuracy", f1: "span F1", las: "LAS" };
const OUTCOMES = {
  fixed: ["Fixed", "good"],
  broken: ["Broken", "doubt"],
  right: ["Both right", "plain"],
  wrong: ["Both wrong", "plain"],
};

/**
 * Run a `diff` job and show its result. Nothing waits for it, and `stop` cancels it.
 * @param {Page} page
 * @param {number} to
 */
export function diffPanel(page, to) {
  const element = h("div.stack.diff", loading("Comparing it with the live version…"));
  // By its alias, since someone else may have promoted another since this page last looked.
  const started = page.startJob("diff", { versions: ["live", to], limit: LISTED_WORDS });
  let isOver = false;

  /** @param {string} cause */
  function fail(cause) {
    const message = `They were not compared. ${withoutHints(cause)} You can still go on.`;
    fill(element, h("p.caution", message));
  }

  async function show() {
    const [job, progress] = [await started, h("div")];
    fill(element, progress, h("p.hint", "Comparing it with the live version. You need not wait."));
    const ended = await follow(page, job, progress, { mayCancel: false });
    if (!ended) return;
    isOver = true;
    if (ended.state !== "succeeded") fail(ended.error ?? "The job was cancelled.");
    else if (isErased(ended)) fail("The result has been erased.");
    else fill(element, report(page, /** @type {Api.Results["diff"]} */ (ended.result)));
  }

  async function cancel() {
    const { id } = await started;
    if (!isOver) await api.remove(`jobs/${id}`);
  }

  show().catch((error) => fail(error.message));
  const stop = () => cancel().catch(() => {}); // If the job stays, it changes nothing.
  return { element, stop };
}

/**
 * @param {Page} page
 * @param {Api.Results["diff"]} diff
 */
function report(page, { versions: [from, to], layers, tokenization, notes }) {
  const names = [`Version ${from} (live)`, `Version ${to}`];
  const entries = Object.entries(layers);
  const headings = ["Layer", ...names.map((name) => `#${name}`), "Gap"];
  return [
    entries.some(([, layer]) => layer.on) && table("Scores", headings, entries.map(scoreRow)),
    notes.map((note) => h("p.hint", note)),
    entries.map(([name, layer], place) => changedWords(page, name, layer, names, place === 0)),
    changedCuts(tokenization, names),
  ];
}

/** @param {[string, Api.LayerDiff]} entry */
function scoreRow([name, { metric, on, words, scores, gap, beyond_noise }]) {
  const verdict = gap !== null && gap > 0 ? badge("Better", "good") : badge("Worse", "doubt");
  return [
    [name, on && h("small.line", `${METRICS[metric]} on ${count(words, `${on} word`)}`)],
    ...scores.map((score) => percent(score, 2)),
    gap !== null && [points(gap), " ", beyond_noise ? verdict : badge("Within noise")],
  ];
}

/**
 * @param {Page} page
 * @param {string} name
 * @param {Api.LayerDiff} layer
 * @param {string[]} names The versions' headings.
 * @param {boolean} open
 */
function changedWords(page, name, { compared, changed, fixed, broken, changes }, names, open) {
  const words = Object.values(compared).reduce((sum, own) => sum + own, 0);
  if (!words) return null;
  if (!changed) return h("p.hint", `In ${name}, none of ${count(words, "word")} changed.`);
  const judged = fixed + broken > 0 && `: ${number(fixed)} fixed, ${number(broken)} broken`;
  const isTag = page.layerNamed(name).name === name && page.layerNamed(name).kind === "tag";
  const rows = changes.map((change) => changeRow(change, isTag));
  return h(
    "details",
    { open },
    h("summary", `In ${name}, ${number(changed)} of ${count(words, "word")} changed`, judged),
    table(`Changed words in ${name}`, ["Word", ...names], rows, { wide: true }),
    changed > rows.length && h("p.hint", `${number(rows.length)} of them are shown.`),
  );
}

/**
 * @param {Api.ChangedWord} change
 * @param {boolean} isTag
 */
function changeRow({ form, before, word, after, values, heads, label, outcome, seen_by }, isTag) {
  const [left, right] = [[...before], [...after]];
  const start = left.length > QUOTED_CHARACTERS && "…";
  const end = right.length > QUOTED_CHARACTERS && "…";
  const quoted = corpusText(
    [start, left.slice(-QUOTED_CHARACTERS).join("")],
    h("mark", word),
    [right.slice(0, QUOTED_CHARACTERS).join(""), end],
  );
  /**
   * @param {string} value
   * @param {number} side
   */
  const shown = (value, side) =>
    isTag
      ? tagView(value, values[1 - side])
      : corpusText(value, heads?.[side] && ` (${heads[side]})`);
  const remarks = [
    form !== word && `the word ${form}`,
    outcome === "wrong" && `the label is ${isTag ? label?.replaceAll("|", " ") : label}`,
    seen_by.length > 0 && `learned by version ${seen_by.join(" and ")}`,
  ].filter(Boolean);
  const judged = outcome && badge(OUTCOMES[outcome][0], OUTCOMES[outcome][1]);
  return [[quoted, h("small.line", judged, " ", remarks.join("; "))], ...values.map(shown)];
}

/**
 * @param {Api.Results["diff"]["tokenization"]} tokenization
 * @param {string[]} names
 */
function changedCuts({ sentences, changed, changes }, names) {
  if (!changed) return null;
  const rows = changes.map(({ words }) => words.map((own) => corpusText(own.join(" | "))));
  const share = `${number(changed)} of ${count(sentences, "sentence")}`;
  return h(
    "details",
    h("summary", `They cut ${share} into different words`),
    table("Changed cuts", names, rows),
  );
}
