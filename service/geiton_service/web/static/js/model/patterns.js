// Model: the names and expressions that it tags with, and how each has fared.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, field, input, table } from "../parts/controls.js";
import { ask } from "../parts/dialogs.js";
import { layerChooser } from "../parts/layers.js";
import { notify } from "../parts/notices.js";
import { Pager } from "../parts/paging.js";
import { allowed, badge, card, empty, following } from "../parts/states.js";
import { fileButton } from "./files.js";
import { labelCounts, patternView } from "./pattern-files.js";
import { dropZone, trayOf } from "./uploads.js";

/** @import { Page } from "../lib/page.js" */

const PAGE_SIZE = 50;
const LEAD =
  "Names and their labels in two columns, a plain list, or a pattern file of Prodigy's or " +
  "spaCy's. The model tags with them at once, and people's labels win over them.";

/** @param {Page} page */
export function patternsView(page) {
  const preset = { as: "patterns", layer: page.query.get("layer") ?? undefined };
  const adder = () => dropZone(page, trayOf(page, "Patterns"), "Drop a list here", null, preset);
  return h(
    "div.stack",
    card("Add patterns", LEAD, allowed("admin", "Adding patterns", adder)),
    following(
      page,
      () => listing(page),
      ({ patterns }) => Object.keys(patterns),
    ),
  );
}

/** @param {Page} page */
function listing(page) {
  const layers = Object.keys(page.model.patterns);
  if (!layers.length) return null;
  if (!layers.includes(page.layer.name)) page.query.set("layer", layers[0]);
  const { name: layer, title } = page.layer;
  const pager = new Pager(PAGE_SIZE);
  const search = input("q", { type: "search", maxlength: 500 });
  const list = following(page, async () => {
    const found = await page.get("patterns", { layer, q: search.value, ...pager.query });
    return [results(found, pager), pager.buttons(found.next ?? null, list.reload)];
  });
  search.addEventListener("input", () => {
    pager.rewind();
    list.reload();
  });
  const download = () => api.download(page.path("patterns/file"), { layer });
  /** @param {File[]} files */
  const replace = (files) => {
    trayOf(page, "Patterns").offer(files, { as: "patterns", layer, add: "" });
    scrollTo(0, 0);
  };
  return [
    layerChooser(page, ({ name }) => layers.includes(name)),
    card(
      "Patterns",
      `For ${title}. Those that labels have contradicted most come first.`,
      h(
        "div.fields",
        field("Search", search),
        button("Download", download),
        session.may("admin") && [
          fileButton("Replace…", replace),
          button("Remove…", () => askToRemove(page, layer), "danger"),
        ],
      ),
      list,
    ),
  ];
}

/**
 * @param {Api.Schemas["PatternList"]} found
 * @param {Pager} pager
 */
function results({ labels = {}, live, total = 0, patterns = [] }, { offset }) {
  /** @param {Api.Schemas["ScoredPattern"]} one */
  const row = (one) => [
    [patternView(one), !one.trusted && [" ", badge("distrusted", "doubt")]],
    one.label,
    number(one.right),
    number(one.wrong),
  ];
  const range = `${number(offset + 1)}–${number(offset + patterns.length)} of ${number(total)}`;
  return [
    h("p", `In all: ${labelCounts(labels)}.`),
    !live && h("p.caution", "The live version lacks these. Under Versions, promote one with them."),
    patterns.length
      ? table("The patterns", ["Pattern", "Label", "#Right", "#Wrong"], patterns.map(row))
      : empty("No patterns", "None matches."),
    patterns.some(({ trusted }) => !trusted) &&
      h("p.hint", "A distrusted pattern has been wrong so often that it no longer changes a tag."),
    total > patterns.length && h("p.hint", range),
  ];
}

/**
 * @param {Page} page
 * @param {string} layer
 */
async function askToRemove(page, layer) {
  const { total = 0, revision: expected } = await page.get("patterns", { layer, limit: 1 });
  const isDone = await ask({
    title: `Remove ${count(total, "pattern")}?`,
    content: h("p", "Labels that people have accepted stay. Download the list first to keep it."),
    confirm: "Remove",
    kind: "danger",
    act: () => api.call("DELETE", page.path("patterns"), { query: { layer, expected } }),
  });
  if (!isDone) return;
  notify("The patterns are removed.");
  await page.watch.hurry();
}
