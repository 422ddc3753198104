// Model: its main figures, its layers and sources of suggestions, training, and the learning curve.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number, percent } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, linkButton, table } from "../parts/controls.js";
import { jobPanel } from "../parts/jobs.js";
import { allowed, badge, card, empty, figures, following } from "../parts/states.js";
import { learningCurve, metricTitle, withoutSeen } from "./curve.js";
import { building } from "./ready.js";

/** @import { Page } from "../lib/page.js" */

/** @param {Page} page */
export function overview(page) {
  const curve = allowed("annotate", "Seeing it", () => following(page, () => progress(page)));
  return h(
    "div.stack",
    following(page, () => standing(page)),
    session.may("annotate") && training(page),
    card("Learning curve", "A point for each training and automatic refit.", curve),
  );
}

/**
 * A version's most reliable score, and what it was measured on.
 * @param {Api.Schemas["Scores"]} scores
 * @returns {[number | null, string]}
 */
function bestScore({ test = null, dev = null, held_out = null, test_seen = 0, dev_seen = 0 }) {
  /** @param {number} seen */
  const but = (seen) => (seen ? `, ${withoutSeen(seen)}` : "");
  if (test !== null) return [test, `on the test sentences${but(test_seen)}`];
  if (dev !== null) return [dev, `on the dev sentences${but(dev_seen)}`];
  if (test_seen || dev_seen) return [null, "it learned from all the dev and test sentences"];
  return [held_out, held_out === null ? "not measured yet" : "on held-out training sentences"];
}

/** @param {Page} page */
async function standing(page) {
  const { name, language, engine, live } = page.model;
  const version = live === null ? null : await page.get(`versions/${live}`, { sha256: false });
  const kind = [page.layers[0].title, language, `${engine} engine`].filter(Boolean).join(" · ");
  return [
    !version && (await building(page)),
    card(name, kind, headline(page, version)),
    page.layers.length > 1 && layers(page, version),
    page.model.suggestions.length > 0 && sources(page),
  ];
}

/**
 * @param {Page} page
 * @param {Api.Version | null} version
 */
function headline(page, version) {
  const { live, corpus, open_requests, refits_paused, promotion } = page.model;
  const [accuracy, basis] = version ? bestScore(version.scores) : [null, "not measured yet"];
  const lemmas = version?.scores.lemmas_test ?? version?.scores.lemmas_dev ?? null;
  const untrained = version ? "patterns alone" : "not trained yet";
  const { train, dev, test } = corpus;
  const patterns = Object.values(page.model.patterns).reduce((sum, size) => sum + size, 0);
  const partly = train.partial ? `, and ${number(train.partial)} partly` : "";
  return [
    figures(
      [
        "Live version",
        String(live ?? "–"),
        version?.layers.length ? count(version.tags, "tag") : untrained,
      ],
      [metricTitle(page.layers[0]), percent(accuracy), basis],
      lemmas !== null && ["Lemmas right", percent(lemmas)],
      ["Labelled words", number(train.labelled), `of ${number(train.words)}${partly}`],
      ["Dev words", number(dev.labelled), `and ${count(test.labelled, "test word")}`],
      patterns > 0 && ["Patterns", number(patterns)],
      ["Open requests", number(open_requests)],
    ),
    refits_paused && h("p.caution", "A rollback has paused automatic refits, until you train."),
    promotion === "manual" && h("p.hint", "New versions go live only when someone promotes them."),
  ];
}

/**
 * @param {Page} page
 * @param {Api.Version | null} version
 */
function layers(page, version) {
  const { train, dev, test } = page.model.corpus;
  /** @param {Api.Layer} layer */
  const row = (layer) => {
    const { name, title, main, learned, learnable } = layer;
    const [scores, patterns] = [version?.scores.layers[name], page.model.patterns[name]];
    const [score, basis] = scores ? bestScore(scores) : [null, ""];
    const unscored = learned ? "not measured yet" : "not learned yet";
    const state = score === null ? unscored : `${metricTitle(layer)} ${basis}`;
    return [
      [
        title,
        main && [" ", badge("main")],
        patterns > 0 && h("small.line", count(patterns, "pattern")),
      ],
      ...[train, dev, test].map((size) => number(size.layers[name] ?? 0)),
      [percent(score), h("small.line", learnable ? state : "switched off under Settings")],
    ];
  };
  const headings = ["Layer", "#Training", "#Dev", "#Test", "#Score"];
  const lead = "The labelled words of each, and how the live version does.";
  return card("Layers", lead, table("The layers", headings, page.layers.map(row)));
}

/** @param {Page} page */
function sources(page) {
  /** @param {Api.Schemas["SourceScore"]} one */
  const row = ({ source, layer, words, checked, right, missed, accuracy }) => {
    const { title, kind } = page.layerNamed(layer);
    const claims = kind === "span" ? "entities" : "words";
    const tally = checked ? `${number(right)} of ${number(checked)} ${claims}` : "none checked yet";
    return [
      h("bdi", source),
      title,
      number(words),
      [
        percent(accuracy, 0),
        h("small.line", tally, missed > 0 && `, and it missed ${number(missed)}`),
      ],
      session.may("admin") && button("Remove", () => removeSource(page, source), "small"),
    ];
  };
  const headings = ["Source", "Layer", "#Words", "#Right", ""];
  return card(
    "Suggestions",
    "How often each source has been right, where people have labelled the same words.",
    table("Sources of suggestions", headings, page.model.suggestions.map(row)),
  );
}

/**
 * @param {Page} page
 * @param {string} source
 */
function removeSource(page, source) {
  return page.corpus.change("Its suggestions are removed, in every layer.", async () => {
    const reply = await api.call("DELETE", page.path("corpus/suggestions"), { query: { source } });
    await page.finished(reply);
    return reply;
  });
}

/**
 * Follows every job that fits the model.
 * @param {Page} page
 */
export function trainingPanel(page) {
  const mayCancel = session.may("admin");
  const panel = jobPanel(page, ["train", "base"], { show: trained, mayCancel });
  panel.keepUp();
  return panel;
}

/** @param {Page} page */
function training(page) {
  const job = trainingPanel(page);
  const lead =
    "Answers take effect within seconds, and start refits by themselves. Train after adding " +
    "labelled files or changing settings.";
  const start = () =>
    h(
      "div.row",
      button("Train now", () => job.start(), "primary"),
    );
  /** @param {Api.Model} model */
  const stage = ({ corpus: { train }, base }) => ({
    hasText: train.words > 0,
    canLearn: Object.keys(train.layers).length + base.length > 0,
  });

  function next() {
    const { hasText, canLearn } = stage(page.model);
    if (canLearn) return [h("p.hint", lead), allowed("admin", "Training", start)];
    const step = hasText
      ? linkButton("Start annotating", page.link("annotate"), "primary")
      : linkButton("Add files", page.link("model/data"), "primary");
    return empty("Nothing to learn from yet", "It takes a few labels.", step);
  }

  return card("Training", null, following(page, next, stage), job.element);
}

/**
 * The result of a training job.
 * @param {Api.Succeeded<"train" | "teach" | "base">} job
 */
export function trained({ result }) {
  const [accuracy, basis] = bestScore(result.scores);
  const metric = result.scores.metric === "f1" ? "an F1 of " : "";
  return h(
    "p",
    { role: "status" },
    h("b", `Version ${result.version} is ${result.live ? "live" : "not live"}. `),
    `It learned from ${count(result.examples, "word")}`,
    accuracy === null ? ". " : `, and scores ${metric}${percent(accuracy)} ${basis}. `,
    result.reason,
  );
}

/** @param {Page} page */
async function progress(page) {
  const { curve, stopping, agreement, labels_until_refit: remaining } = await page.get("learning");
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
    learningCurve(curve, page.layers[0]) ??
      empty("No points yet", "The curve grows each time the model is refitted."),
    agreement.words > 0 &&
      h(
        "p",
        h("b", `Annotators agree ${percent(agreement.observed)} of the time`),
        `${alpha}, on ${count(agreement.words, "word")} that several have labelled.`,
      ),
  ];
}
