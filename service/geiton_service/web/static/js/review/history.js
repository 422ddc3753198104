// Review: every change to the corpus, and a way to undo each.

import { h } from "../lib/dom.js";
import { number, time } from "../lib/format.js";
import { session } from "../lib/session.js";
import { button, table } from "../parts/controls.js";
import { notify } from "../parts/notices.js";
import { badge, card, empty, loaded } from "../parts/states.js";
import { askToTakeBack } from "../model/data.js";

const PAGE_SIZE = 50;
const SOURCES = {
  answer: "Answered a request",
  review: "Reviewed a label",
  undo: "Undid a change",
};
const ACTIONS = {
  add: "Added a sentence",
  label: "Changed labels",
  reshape: "Split or joined",
  rename: "Renamed a tag",
  declare: "Declared the tag set",
  move: "Drew a dev sample",
};

export function historyView(page) {
  let cursor = 0;
  const list = loaded(async (reload) => {
    const { changes, next } = await page.get("corpus/changes", { cursor, limit: PAGE_SIZE });
    if (!changes.length)
      return empty("Nothing has happened yet", "Uploads and labels are listed here.");
    const turn = (to) => {
      cursor = to;
      return reload();
    };
    const row = (change) => [
      change.change,
      describe(change),
      number(change.sentences),
      change.by ?? "–",
      time(change.at),
      undoing(page, change, reload),
    ];
    return [
      table("Changes", ["#No.", "What", "#Sentences", "By", "When", ""], changes.map(row)),
      h(
        "div.row",
        cursor > 0 && button("Newer", () => turn(cursor - PAGE_SIZE)),
        next !== null && button("Older", () => turn(next)),
      ),
    ];
  });
  return card("History", "Nothing is overwritten: an undone change stays on the list.", list);
}

function describe({ source, name, actions }) {
  if (source === "upload") return ["Uploaded ", h("bdi", name)];
  return SOURCES[source] ?? ACTIONS[actions[0]] ?? source;
}

function undoing(page, change, reload) {
  const { source, actions } = change;
  if (change.undone) return badge("undone");
  if (actions.every((action) => ["undo", "move"].includes(action))) return null;
  const isWide = source === "upload" || actions.some((one) => ["rename", "declare"].includes(one));
  if (isWide && !session.may("admin")) return null;
  if (source === "upload") {
    return button("Take back…", () => askToTakeBack(page, change, reload), "small");
  }
  const undo = async () => {
    await page.undo(change.change);
    notify(`Change ${change.change} is undone.`);
    await reload();
  };
  return button("Undo", undo, "small");
}
