// Review: where the model goes wrong, and features that would help.

import * as api from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, percent, points, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button } from "../parts/controls.js";
import { examples } from "../parts/evidence.js";
import { jobPanel } from "../parts/jobs.js";
import { complain, notify } from "../parts/notices.js";
import { allowed, badge, card, empty } from "../parts/states.js";
import { tagView } from "../parts/text.js";

/** @import { Page } from "../lib/page.js" */

/** @param {Page} page */
export function featuresView(page) {
  const study = jobPanel(page, "suggest-features", {
    show: (job) => report(page, job),
    mayCancel: session.may("admin"),
    idle: h(
      "div.card",
      empty(
        "No suggestions yet",
        "A study tries many features on the labelled words, and lists those that pay.",
      ),
    ),
  });
  study.resume().catch(complain);
  const start = () => button("Suggest features", () => study.start(), "primary");
  return h(
    "div.stack",
    h(
      "div.row.spread",
      h("p.hint", "A feature is something to compare words by, such as the next word's ending."),
      allowed("admin", "Starting a study, or accepting a feature,", start),
    ),
    study.element,
  );
}

/**
 * @param {Page} page
 * @param {Api.Succeeded<"suggest-features">} job
 */
function report(page, { result, finished }) {
  if (!result.words) {
    return empty("Too few labels to study", "Label words in several sentences, then try again.");
  }
  const basis =
    `The classic engine tags ${percent(result.accuracy)} of ${count(result.words, "word")} ` +
    `rightly in cross-validation (${time(finished)}). ` +
    (result.engine === "classic"
      ? "Each gain comes on top of those above it."
      : `It finds the candidates. The gains are measured with this model's ${result.engine} engine.`);
  /**
   * @template T
   * @param {T[]} items
   * @param {(item: T) => Content} show
   */
  const list = (items, show) =>
    h(
      "ul.items",
      items.map((item) => h("li.stack.tight", show(item))),
    );
  /**
   * @template T
   * @param {string} title
   * @param {string | null} lead
   * @param {T[]} items
   * @param {(item: T) => Content} show
   */
  const section = (title, lead, items, show) =>
    items.length > 0 && card(title, lead, list(items, show));
  return [
    section("Suggested features", basis, result.suggestions, (one) => suggestion(page, one)) ||
      card("Suggested features", basis, h("p", "No feature that was tried would help.")),
    section(
      "Features that would not help this model",
      "They help the classic engine, but not the one that this model uses.",
      result.unconfirmed,
      (one) => h("h3", one.name),
    ),
    section(
      "Features that could go",
      "The classic engine loses nothing without them.",
      result.removable,
      (one) => removal(page, one),
    ),
    section("Word lists", "What each is worth to the classic engine.", result.word_lists, (one) =>
      summary(one),
    ),
    section("Most confused tags", null, result.confusions, confusion),
    section(
      "Words that today's features cannot tell apart",
      "Either a label is wrong, or a feature is missing.",
      result.indistinguishable,
      (group) => examples(group.examples),
    ),
  ];
}

/**
 * @param {Api.FeatureChange} change
 * @param {Content} [action]
 */
const summary = (change, action) => [
  h(
    "div.row.spread",
    h(
      "div",
      h("h3", change.name),
      h("p.hint", h("b", points(change.gain)), ` · fixes ${change.fixed}, breaks ${change.broken}`),
    ),
    action,
  ),
  change.examples.length > 0 &&
    h("details", h("summary", "Words that it fixes"), examples(change.examples)),
];

/**
 * @param {Page} page
 * @param {Api.FeatureChange} change
 */
function suggestion(page, change) {
  /** @param {Api.Schemas["Feature"]} feature */
  const same = (feature) => JSON.stringify(feature) === JSON.stringify(change.feature);
  const action = h("div.row");
  /** @param {"accept" | "remove"} verb */
  const send = async (verb) => {
    page.model = await api.post(page.path(`features/${verb}`), { feature: change.feature });
    if (verb === "accept") notify("Accepted. The next training uses it.");
    draw();
  };
  function draw() {
    const isAccepted = page.model.extra_features.some(same);
    const label = isAccepted ? "Remove" : "Accept";
    fill(
      action,
      isAccepted && badge("✓ Accepted", "good"),
      session.may("admin") && button(label, () => send(isAccepted ? "remove" : "accept")),
    );
  }
  draw();
  return summary(change, action);
}

/**
 * @param {Page} page
 * @param {Api.FeatureChange} change
 */
function removal(page, change) {
  const action = h("div.row");
  const remove = async () => {
    page.model = await api.post(page.path("features/remove"), { feature: change.feature });
    fill(action, badge("Removed"));
  };
  return summary(change, fill(action, session.may("admin") && button("Remove", remove)));
}

/** @param {Api.FeatureReport["confusions"][number]} pair */
const confusion = ({ tag, predicted, count: times, examples: list }) =>
  h(
    "details",
    h(
      "summary",
      [h("b", `${times} × `), tagView(tag, predicted)],
      [h("span.hint", " taken for "), tagView(predicted, tag)],
    ),
    examples(list),
  );
