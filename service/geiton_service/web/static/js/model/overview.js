// Model: its main figures, training, and the learning curve.

import { offered, titleOf } from "../lib/capabilities.js";
import { h } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, linkButton } from "../parts/controls.js";
import { jobPanel } from "../parts/jobs.js";
import { allowed, badge, card, empty, figures, loaded } from "../parts/states.js";
import { learningCurve, metricTitle, withoutSeen } from "./curve.js";

/** @import { Page } from "../lib/page.js" */
/** @import { JobPanel } from "../parts/jobs.js" */

const WATCH_MS = 4000;

/** @param {Page} page */
export function overview(page) {
  const standing = loaded(() => headline(page));
  const learning = allowed("annotate", "Seeing it", () => loaded(() => progress(page)));
  const { name, task, language, engine } = page.model;
  const kind = [titleOf(offered.tasks, task), language, `${engine} engine`]
    .filter(Boolean)
    .join(" · ");
  const onTrained = () =>
    Promise.all([standing.reload(), "reload" in learning && learning.reload()]);
  return h(
    "div.stack",
    card(name, kind, standing),
    session.may("annotate") && training(page, onTrained),
    card("Learning curve", "A point for each training and automatic refit.", learning),
  );
}

/**
 * A version's most reliable score, and what it was measured on.
 * @param {Api.Scores} scores
 * @returns {[number | null, string]}
 */
export function bestScore({ test, dev, held_out, test_seen, dev_seen }) {
  /** @param {number} seen */
  const but = (seen) => (seen ? `, ${withoutSeen(seen)}` : "");
  if (test !== null) return [test, `on the test sentences${but(test_seen)}`];
  if (dev !== null) return [dev, `on the dev sentences${but(dev_seen)}`];
  if (test_seen || dev_seen) return [null, "it learned from all the dev and test sentences"];
  return [held_out, held_out === null ? "not measured yet" : "on held-out training sentences"];
}

/** @param {Page} page */
async function headline(page) {
  const { live, corpus, open_requests, refits_paused, promotion } = await page.refresh();
  const version = live === null ? null : await page.get(`versions/${live}`);
  const [accuracy, basis] = version ? bestScore(version.scores) : [null, "not measured yet"];
  const lemmas = version?.scores.lemmas_test ?? version?.scores.lemmas_dev ?? null;
  const { train, dev, test } = corpus;
  const partly = train.partial ? `, and ${number(train.partial)} partly` : "";
  return [
    figures(
      [
        "Live version",
        String(live ?? "–"),
        version ? count(version.tags, "tag") : "not trained yet",
      ],
      [
        metricTitle(version?.scores.metric ?? (page.model.task === "entities" ? "f1" : "accuracy")),
        percent(accuracy),
        basis,
      ],
      lemmas !== null && ["Lemmas right", percent(lemmas)],
      ["Labelled words", number(train.labelled), `of ${number(train.words)}${partly}`],
      ["Dev words", number(dev.labelled), `and ${count(test.labelled, "test word")}`],
      ["Open requests", number(open_requests)],
    ),
    refits_paused && h("p.caution", "A rollback has paused automatic refits, until you train."),
    promotion === "manual" && h("p.hint", "New versions go live only when someone promotes them."),
  ];
}

/**
 * @param {Page} page
 * @param {Action} onDone
 */
function training(page, onDone) {
  const { words, labelled, partial } = page.model.corpus.train;
  if (!labelled && !partial && !page.model.base.length) {
    const next = words
      ? linkButton("Start annotating", page.link("annotate"), "primary")
      : linkButton("Add files", page.link("model/data"), "primary");
    return card(
      "Training",
      null,
      empty("Nothing to learn from yet", "It takes a few labels.", next),
    );
  }
  const job = jobPanel(page, "train", { show: trained, onDone, mayCancel: session.may("admin") });
  watchForRefits(page, job);
  const start = () =>
    h(
      "div.row",
      button("Train now", () => job.start(), "primary"),
    );
  const lead =
    "Answers take effect within seconds, and start refits by themselves. Train after adding " +
    "labelled files or changing settings.";
  return card("Training", lead, allowed("admin", "Training", start), job.element);
}

/**
 * @param {Page} page
 * @param {JobPanel} job
 */
async function watchForRefits(page, job) {
  // Errors are ignored, because the next poll tries again.
  do await job.resume({ onlyActive: true }).catch(() => {});
  while (await page.stays(WATCH_MS));
}

/**
 * The result of a training job.
 * @param {Api.Succeeded<"train" | "teach">} job
 */
export function trained({ result }) {
  const [accuracy, basis] = bestScore(result.scores);
  return h(
    "p",
    { role: "status" },
    h("b", `Version ${result.version} is ${result.live ? "live" : "not live"}. `),
    `It learned from ${count(result.examples, "word")}`,
    accuracy === null
      ? ". "
      : `, and scores ${result.scores.metric === "f1" ? "an entity F1 of " : ""}${percent(accuracy)} ${basis}. `,
    result.reason,
  );
}

/** @param {Page} page */
async function progress(page) {
  const {
    curve,
    metric,
    stopping,
    agreement,
    labels_until_refit: remaining,
  } = await page.get("learning");
  const signal = stopping.stop ? badge("✓ Enough labels", "good") : badge("Keep going", "accent");
  const alpha = agreement.alpha === null ? "" : ` (Krippendorff's α ${agreement.alpha.toFixed(2)})`;
  return [
    h(
      "p",
      [signal, " ", stopping.reason],
      remaining !== null &&
        remaining > 0 &&
        ` The next refit starts after ${count(remaining, "more label")}.`,
    ),
    learningCurve(curve, metric) ??
      empty("No points yet", "The curve grows each time the model is refitted."),
    agreement.words > 0 &&
      h(
        "p",
        h("b", `Annotators agree ${percent(agreement.observed)} of the time`),
        `${alpha}, on ${count(agreement.words, "word")} that several have labelled.`,
      ),
  ];
}
