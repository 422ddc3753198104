// Model: its versions, and which one serves.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, number, percent, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { notify } from "../parts/notices.js";
import { badge, card, empty, lacksScope, loaded } from "../parts/states.js";
import { metricTitle } from "./curve.js";

/** @import { Page } from "../lib/page.js" */

/** @type {Record<string, string>} */
const ORIGINS = { train: "Trained", automatic: "Automatic refit", upload: "Uploaded" };
const HEADINGS = ["Version", "Made", "#Examples", "#Held out", "#Dev", "#Test", ""];

/** @param {Page} page */
export const versionsView = (page) =>
  card(
    "Versions",
    "A version never changes. The live one serves, and new answers are added to it.",
    loaded((reload) => versionList(page, reload)),
    !session.may("admin") && h("p.hint", lacksScope("admin", "Promoting or downloading one")),
  );

/**
 * @param {Page} page
 * @param {Action} reload
 */
async function versionList(page, reload) {
  const [refits, model] = await Promise.all([
    api.all(page.path("versions"), "versions"),
    page.refresh(),
  ]);
  if (!refits.length) return empty("No versions yet", "Training makes the first.");
  const live = model.live === null ? null : await page.get(`versions/${model.live}`);
  const isListed = !live || refits.some(({ version }) => version === live.version);
  const versions = isListed ? refits : [...refits, live];

  /** @param {Api.Version} one */
  const row = (one) => [
    [h("b", String(one.version)), one.aliases.map((name) => [" ", badge(name, "good")])],
    [
      one.kind === "answers"
        ? `Version ${one.refit} with later answers`
        : (ORIGINS[one.origin] ?? capitalised(one.origin)),
      h("small.line", `${time(one.created)} · ${one.settings.engine}`),
    ],
    number(one.examples),
    ...[one.scores.held_out, one.scores.dev, one.scores.test].map((score) => percent(score)),
    session.may("admin") &&
      h(
        "div.row.end",
        one.move !== "live" && mover(page, one, reload),
        button("Download", () => api.download(page.path(`versions/${one.version}/file`)), "small"),
      ),
  ];
  return [
    table("All versions", HEADINGS, versions.sort((a, b) => b.version - a.version).map(row)),
    h("p.hint", `Scores: ${metricTitle(versions[0].scores.metric)}.`),
  ];
}

/**
 * @param {Page} page
 * @param {Api.Version} version
 * @param {Action} reload
 */
function mover(page, { version, move: direction }, reload) {
  const isOlder = direction === "rollback";
  const verb = isOlder ? "Roll back" : "Promote";
  const pause = " Automatic refits pause until you next train. No label is lost.";
  const move = async () => {
    const isMoved = await ask({
      title: `${verb}${isOlder ? " to" : ""} version ${version}?`,
      content: h("p", "It will serve every request from now on.", isOlder && pause),
      confirm: verb,
      act: () => api.put(page.path("aliases/live"), { version }),
    });
    if (!isMoved) return;
    notify(`Version ${version} is live.`);
    await reload();
  };
  return button(`${verb}…`, move, "small");
}
