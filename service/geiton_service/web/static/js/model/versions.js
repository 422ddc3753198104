// Model: its versions, and which one serves.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, number, percent, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { notify } from "../parts/notices.js";
import { badge, card, empty, lacksScope, loaded } from "../parts/states.js";
import { metricTitle, withoutSeen } from "./curve.js";

/** @import { Page } from "../lib/page.js" */

/** @type {Record<string, string>} */
const ORIGINS = { train: "Trained", automatic: "Automatic refit", upload: "Uploaded" };
const HEADINGS = ["Version", "Made", "#Examples", "#Held out", "#Dev", "#Test", ""];

/**
 * @param {number | null} value
 * @param {number} seen
 */
const score = (value, seen) => [percent(value), seen > 0 && h("small.line", withoutSeen(seen))];

/** @param {Page} page */
export const versionsView = (page) =>
  card(
    "Versions",
    page.model.promotion === "manual"
      ? "A version never changes. The live one serves until someone promotes another."
      : "A version never changes. The live one serves, and new answers are added to it.",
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
    percent(one.scores.held_out),
    score(one.scores.dev, one.scores.dev_seen),
    score(one.scores.test, one.scores.test_seen),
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
  const pause =
    " Until you next train, the answers since that version stay out and automatic refits pause." +
    " No label is lost.";
  const move = async () => {
    let live = version;
    const isMoved = await ask({
      title: `${verb}${isOlder ? " to" : ""} version ${version}?`,
      content: h("p", "It will serve every request from now on.", isOlder && pause),
      confirm: verb,
      async act() {
        live = (await api.put(page.path("aliases/live"), { version })).version;
      },
    });
    if (!isMoved) return;
    const renamed = live === version ? "" : `, with today's tag names, as version ${live}`;
    notify(`Version ${version} is live${renamed}.`);
    await reload();
  };
  return button(`${verb}…`, move, "small");
}
