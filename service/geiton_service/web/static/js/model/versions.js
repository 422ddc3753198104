// Model: its versions, and which one serves.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capitalised, count, number, percent, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { layerChooser } from "../parts/layers.js";
import { notify } from "../parts/notices.js";
import { badge, card, empty, following, lacksScope } from "../parts/states.js";
import { metricTitle, withoutSeen } from "./curve.js";
import { diffPanel } from "./diff.js";

/** @import { Page } from "../lib/page.js" */

/** @type {Record<string, string>} */
const ORIGINS = { train: "Trained", automatic: "Automatic refit", upload: "Uploaded" };
const HEADINGS = ["Version", "Made", "#Examples", "#Held out", "#Dev", "#Test", ""];

/**
 * @param {number | null | undefined} value
 * @param {number} [seen]
 */
const score = (value, seen = 0) => [percent(value), seen > 0 && h("small.line", withoutSeen(seen))];

/** @param {Api.Schemas["Scores"]} [scores] */
const scoresIn = ({ held_out, dev, dev_seen, test, test_seen } = {}) => [
  score(held_out),
  score(dev, dev_seen),
  score(test, test_seen),
];

/** @param {Api.Version} version */
function madeBy({ kind, refit, origin, layers, patterns }) {
  const size = Object.values(patterns).reduce((sum, own) => sum + own, 0);
  if (!layers.length) return `${count(size, "pattern")} alone`;
  const made = ORIGINS[origin] ?? capitalised(origin);
  return [
    kind === "refit" ? made : `Version ${refit} with later ${kind}`,
    size > 0 && ` (${count(size, "pattern")})`,
  ];
}

/** @param {Page} page */
export const versionsView = (page) =>
  card(
    "Versions",
    page.model.promotion === "manual"
      ? "A version never changes. The live one serves until someone promotes another."
      : "A version never changes. The live one serves, and new answers are added to it.",
    layerChooser(page, () => true),
    following(page, () => versionList(page)),
    !session.may("admin") && h("p.hint", lacksScope("admin", "Promoting or downloading one")),
  );

/** @param {Page} page */
async function versionList(page) {
  const { model, layer } = page;
  const refits = await api.all(page.path("versions"), "versions", { sha256: false });
  if (!refits.length) return empty("No versions yet", "Training makes the first.");
  const live =
    model.live === null ? null : await page.get(`versions/${model.live}`, { sha256: false });
  const isListed = !live || refits.some(({ version }) => version === live.version);
  const versions = isListed ? refits : [...refits, live];

  /** @param {Api.Version} one */
  const row = (one) => [
    [h("b", String(one.version)), one.aliases.map((name) => [" ", badge(name, "good")])],
    [madeBy(one), h("small.line", `${time(one.created)} · ${one.settings.engine}`)],
    number(one.examples),
    ...scoresIn(one.scores.layers[layer.name]),
    session.may("admin") &&
      h(
        "div.row.end",
        one.move !== "live" && mover(page, one),
        button("Download", () => api.download(page.path(`versions/${one.version}/file`)), "small"),
      ),
  ];
  return [
    table("All versions", HEADINGS, versions.sort((a, b) => b.version - a.version).map(row)),
    h("p.hint", `Scores: ${metricTitle(layer)}.`),
  ];
}

/**
 * @param {Page} page
 * @param {Api.Version} version
 */
function mover(page, { version, move: direction }) {
  const isOlder = direction === "rollback";
  const verb = isOlder ? "Roll back" : "Promote";
  const pause =
    " Until you next train, the answers since that version stay out and automatic refits pause." +
    " No label is lost.";
  const move = async () => {
    let live = version;
    const diff = page.model.live === null ? null : diffPanel(page, version);
    const isMoved = await ask({
      title: `${verb}${isOlder ? " to" : ""} version ${version}?`,
      content: [
        h("p", "It will serve every request from now on.", isOlder && pause),
        diff?.element,
      ],
      broad: diff !== null,
      confirm: verb,
      async act() {
        live = (await api.put(page.path("aliases/live"), { version })).version;
      },
    });
    diff?.stop();
    if (!isMoved) return;
    const renamed = live === version ? "" : `, with today's tag names, as version ${live}`;
    notify(`Version ${version} is live${renamed}.`);
    await page.watch.hurry();
  };
  return button(`${verb}…`, move, "small");
}
